"""Quotes and exceptions of real runs. `runs.tar.xz` has the folders of stages in `spoken.py` and `unnamed.py`."""

import gzip
import json
import os
import pickle
import re
import tarfile
import threading
from contextlib import closing
from pathlib import Path

import pytest

from tests.logs import real
from wqtop.cli import main
from wqtop.feeds.monitor import Monitor
from wqtop.sources.logs.lines import LogFile
from wqtop.sources.recording import Recorder, Recording

CALLS, PARSL = "vine-function-call-raises", "wq-parsl-raises"


@pytest.fixture
def unpacked(tmp_path, monkeypatch):
    monkeypatch.delenv("WQTOP_NO_LOCAL")

    def unpack(name):
        with tarfile.open(Path(__file__).with_name("runs.tar.xz")) as archive:
            archive.extractall(tmp_path, [one for one in archive if one.name.startswith(name)], filter="data")
        return tmp_path / name

    return unpack


@pytest.fixture
def report(capfd):
    def call(*arguments):
        main([*map(str, arguments), "--json"])
        return json.loads(capfd.readouterr().out)["managers"][0]

    return call


def finding(manager, code):
    return next((one for one in manager["findings"] if one["code"] == code), None)


def said(manager, code):
    return [(quote["count"], quote["text"]) for quote in finding(manager, code)["quotes"]]


def rewrite(path, change):
    written = path.stat().st_mtime
    path.write_bytes(change(path.read_bytes()))
    os.utime(path, (written, written))


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        (PARSL, "failing", "KeyError: 'energy'"),
        (CALLS, "failing", "KeyError: 'energy'"),
        ("vine-java-heap", "failing", "Too small maximum heap"),
        ("wq-plain-words", "failing", "the index is older than its genome"),
        ("wq-plain-words", "failing", "sh align && touch 41.txt"),
        ("vine-dask-query", "failing", "no such table: events"),
        ("vine-dask-query", "stale", "failed permanently"),
        ("vine-library-lacks-module", "retrying", "No module named 'torchvision_extras'"),
        ("vine-read-only-results", "manager-errors", "Read-only file system"),
    ],
)
def test_finding_quotes_the_cause(name, code, words, unpacked, report):
    manager = report(unpacked(name))
    (quote,) = (one for one in finding(manager, code)["quotes"] if words in one["text"])
    assert Path(quote["file"]).is_file()
    assert (finding(manager, "manager-errors") is None) == (name != "vine-read-only-results")


@pytest.mark.parametrize(("name", "raised"), [(PARSL, 11), (CALLS, 116)])
def test_exceptions_are_failures_and_the_managers_own_counts_stay(name, raised, unpacked, report):
    manager = report(unpacked(name))
    assert (finding(manager, "failing")["cause"], finding(manager, "failing")["tasks"]) == ("exception", raised)
    assert said(manager, "failing") == [(raised, "KeyError: 'energy'")]
    assert (manager["tasks"]["done"], manager["tasks"]["failed"]) == (raised, 0)
    assert finding(manager, "hidden-errors") is None


def test_bash_apps_own_words_come_before_its_exit_code(unpacked, report):
    assert said(report(unpacked("vine-java-heap")), "failing")[0] == (13, "Too small maximum heap")


def test_parsl_app_counts_once_after_its_retries(unpacked, report):
    folder = unpacked(PARSL)
    rewrite(folder / "runinfo/000/parsl.log", lambda log: log.replace(b"failed after 0", b"will go on", 8))
    manager = report(folder)
    assert finding(manager, "failing")["summary"].startswith('3 of 3 "app" tasks raised')
    assert manager["tasks"]["done"] == 11


def with_only_app_3_failing(folder, change=lambda log: log):
    others = rb"(Task (?!3 )\d+) failed after"
    rewrite(folder / "runinfo/000/parsl.log", lambda log: change(re.sub(others, rb"\1 goes on after", log)))
    return real.only_run_in(folder)


@pytest.mark.parametrize("name", [PARSL, "vine-java-heap"])
def test_apps_exception_is_tied_to_the_task_that_the_manager_got_back_just_then(name, unpacked):
    log = with_only_app_3_failing(unpacked(name))
    (task,) = (task for task in log.examples.values() if task.failure)
    assert {quote.tasks for quote in log.quotes if quote.speaker == "task"} == {(task.id,)}
    (failures,) = log.failures.values()
    nearest = min(log.examples.values(), key=lambda one: abs((one.attempts[-1].end or 0) - failures.last))
    assert task == nearest


def test_exceptions_are_not_tied_to_tasks_once_one_could_not_be_submitted(unpacked):
    lost = (
        b"1798525050.0 ERROR: Task 0 failed after 0 retry attempts\nWorkQueueTaskFailure: task could not be created\n"
    )
    log = with_only_app_3_failing(unpacked(PARSL), lambda log: log.replace(b"\n", b"\n" + lost, 1))
    assert log.tasks.failed == 1
    assert not any(task.failure for task in log.examples.values())


def test_apps_of_another_executor_are_not_this_managers(unpacked, report):
    folder = unpacked(PARSL)
    moved = rb"(Task [0-3] will be sent to executor) \w+"
    rewrite(folder / "runinfo/000/parsl.log", lambda log: re.sub(moved, rb"\1 threads", log))
    assert finding(report(folder), "failing")["tasks"] == 7


def test_errors_are_hidden_only_where_parsl_log_cannot_be_read(unpacked, report):
    folder = unpacked(PARSL)
    assert finding(report(folder, "--no-local"), "hidden-errors")
    (folder / "runinfo/000/parsl.log").unlink()
    assert finding(report(folder), "hidden-errors")


@pytest.mark.parametrize("name", [CALLS, "wq-plain-words", "vine-read-only-results"])
def test_no_local_and_another_users_files_give_no_quote(name, unpacked, report, monkeypatch):
    folder = unpacked(name)
    assert not any(one["quotes"] for one in report(folder, "--no-local")["findings"])
    monkeypatch.setattr(os, "getuid", lambda: folder.stat().st_uid + 1)
    assert not any(one["quotes"] for one in report(folder)["findings"])


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_results_are_never_unpickled_and_a_pipe_is_not_opened(unpacked, report, tmp_path):
    folder = unpacked(CALLS)
    good, pipe, *_ = folder.glob("vine-run-info/2*/staging/outputs/*")
    good.write_bytes(pickle.dumps({"Result": Touches(tmp_path / "ran"), "Success": True}, protocol=5))
    pipe.unlink()
    os.mkfifo(pipe)
    manager = report(folder)
    assert finding(manager, "failing")["tasks"] == 114
    assert any(limit.startswith("1 result not checked for exceptions.") for limit in manager["limits"])
    assert not (tmp_path / "ran").exists()


def test_huge_output_and_result_are_read_only_at_their_ends(unpacked, report, monkeypatch):
    flow, calls = unpacked("wq-plain-words"), unpacked(CALLS)
    (flow / "log").rename(output := flow / "run.out")
    for path, head in ((output, 0), (next(calls.glob("vine-run-info/2*/staging/outputs/*")), 64)):
        data, written = path.read_bytes(), path.stat().st_mtime
        with path.open("wb") as file:
            file.write(data[:head])
            file.seek(10 * 2**30)
            file.write(b"\n" + data[head:])
        os.utime(path, (written, written))
    asked, read_at = [], LogFile.read_at
    monkeypatch.setattr(LogFile, "read_at", lambda file, at, count: asked.append(count) or read_at(file, at, count))
    assert said(report(flow), "failing")[0][1] == "the index is older than its genome"
    assert said(report(calls), "failing")[0] == (116, "KeyError: 'energy'")
    assert sum(asked) < 2**23


def test_value_from_a_tasks_environment_is_left_out(unpacked, report):
    folder = unpacked(CALLS)
    (debug,) = folder.glob("vine-run-info/2*/vine-logs/debug")
    rewrite(debug, lambda log: re.sub(rb"(.*tx to .*: )cores .*\n", rb"\g<0>\1env 12\nFIELD=energy\n", log, count=1))
    assert said(report(folder), "failing") == [(116, "KeyError: '[masked]'")]


def test_run_whose_output_ends_in_a_traceback_has_not_simply_exited(unpacked, report):
    ended = finding(report(unpacked("vine-dask-query")), "stale")
    assert (ended["state"], ended["summary"].endswith("Its output ends in a traceback.")) == ("warning", True)


@pytest.mark.parametrize("name", [PARSL, "vine-dask-query", "vine-read-only-results"])
def test_recording_has_no_quote_and_replays_to_the_same_verdicts(name, unpacked, report, tmp_path, monkeypatch):
    def verdicts(manager):
        return [(one["code"], one["cause"], one["state"], one["summary"]) for one in manager["findings"]]

    readings, post = [], Monitor.post
    monkeypatch.setattr(Monitor, "post", lambda feed, reading: readings.append(reading) or post(feed, reading))
    live = report(unpacked(name))
    with closing(Recorder(path := tmp_path / "run.wqtop", "user1", readings[0].at)) as recorder:
        for reading in readings:
            recorder.add(reading)
    assert verdicts(report("--replay", path)) == verdicts(live)
    quoted = [quote["text"] for one in live["findings"] for quote in one["quotes"]]
    assert quoted
    assert not any(text.encode() in gzip.decompress(path.read_bytes()) for text in quoted)
    with closing(Recording(path)) as recording:
        assert not any(getattr(getattr(one, "log", one), "quotes", ()) for one in recording.readings())


def test_no_stored_log_has_errors_of_the_system_without_a_cause():
    assert [name for name in real.names() if real.run_log(name).system_errors] == []


def test_failures_are_unknown_once_the_results_of_calls_are_gone(unpacked, capfd):
    folder = unpacked(CALLS)
    for result in list(folder.glob("vine-run-info/2*/staging/outputs/*")):
        result.unlink()
    main([str(folder), "--once"])
    assert re.search(r" 116 +\? +184 ", capfd.readouterr().out)


def test_output_on_a_hung_disk_costs_a_report_only_its_quotes(unpacked, report, monkeypatch):
    answers = threading.Event()
    monkeypatch.setattr("wqtop.feeds.outputs.written_between", lambda *_: answers.wait() and [])
    try:
        manager = report(unpacked("vine-dask-query"))
    finally:
        answers.set()
    assert (finding(manager, "failing")["cause"], said(manager, "stale")) == ("exit-code", [])


def test_account_does_not_credit_apps_that_raised_as_successes(unpacked, capfd):
    main([str(unpacked(PARSL)), "--explain"])
    told = capfd.readouterr().out
    assert "tasks that raised" in told
    assert "tasks that succeeded" not in told


def test_app_that_raised_is_at_no_time_a_success_in_the_timeline(unpacked):
    folder = unpacked(PARSL)
    late = rb"(?m)^\d{10}(?=\..* failed after)"
    rewrite(folder / "runinfo/000/parsl.log", lambda log: re.sub(late, lambda at: b"%d" % (int(at[0]) + 2), log))
    assert {one.succeeded for one in real.only_run_in(folder).timeline.slices.values()} == {0}
