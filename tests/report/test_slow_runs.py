"""Where real runs lost their time, and what would shorten them. `tests/lab/slow.py` made the logs."""

import json
import shutil
import tracemalloc

import pytest

from tests.diagnosis.scene import Watch
from tests.logs import real
from tests.logs.written import START, Lines, read
from wqtop.model.log import Activity, LogReading
from wqtop.sources.logs.reader import Follower
from wqtop.sources.logs.runs import find_runs


def folder(name):
    return real.folder(f"slow-{name}" if "/" in name else f"slow-7.16.4/{name}")


@pytest.fixture
def report(wqtop):
    return lambda path: json.loads(wqtop(folder(path) if isinstance(path, str) else path, "--json").out)["managers"][0]


def copy_of(name, tmp_path):
    return shutil.copytree(folder(name), tmp_path / "run")


@pytest.mark.parametrize(
    ("name", "kind", "told"),
    [
        ("vine-download", "downloads", '"genome.tar" (1.9 MiB). Make the inputs smaller'),
        ("vine-unshared", "downloads", "5 times). Let workers copy it from each other: declare it with cache=True"),
        ("vine-unpacking", "downloads", "Each worker unpacks it"),
        ("vine-sending", "transfers", '"genome.tar" (1.9 MiB, 4 times). It sends one copy at a time'),
        ("wq-sending", "transfers", "1 of 4 workers never ran a task. If those are copies of one file"),
        ("wq-sent-once", "transfers", "shared file system"),
        ("vine-receiving", "transfers", '.dat" (1.9 MiB). Leave outputs'),
        ("vine-straggler", "stragglers", "Task 5 spent 20 s fetching on far"),
        ("vine-long-task", "stragglers", "Split that task"),
        ("vine-submitting", "application", "submitted tasks"),
        ("wq-submitting", "application", "submitted tasks"),
        ("vine-computing", "application", "left results uncollected"),
        ("vine-whole-worker", "whole-worker", "task.set_cores(1)"),
        ("wq-whole-worker", "whole-worker", "task.specify_cores(1)"),
        ("vine-late-workers", "workers", "Start the workers earlier"),
        ("vine-awaiting", "wait-for-workers", "until 5 had joined, as wait-for-workers demands"),
    ],
)
def test_change_saved_about_what_was_said(report, name, kind, told):
    before, after = report(name)["run"], report(f"{name}-cured")["run"]
    (change,) = before["changes"]
    assert change["kind"] == kind
    assert told in f"{change['evidence']} {change['advice']}"
    assert 0.65 * change["seconds"] <= before["seconds"] - after["seconds"] <= change["seconds"] + 1


@pytest.mark.parametrize("name", ["vine-well-run", "wq-well-run", "vine-unshared-cured", "vine-straggler-cured"])
def test_well_run_workload_gets_no_advice(report, wqtop, name):
    run = report(name)["run"]
    assert (run["changes"], run["stragglers"]) == ([], [])
    assert "shorten" not in wqtop(folder(name), "--once").out


@pytest.mark.parametrize("name", ["vine-guard-too-strict", "vine-manager-disk-full"])
def test_workers_that_the_manager_dropped_are_not_told_to_start_earlier(report, name):
    run = report(real.folder(f"7.16.4/{name}"))["run"]
    assert (run["time"]["no-workers"] > 40, run["changes"]) == (True, [])


@pytest.mark.parametrize(("reason", "kinds"), [("FAILURE", ["workers"]), ("XFER_ERRORS", [])])
def test_workers_whose_transfers_failed_are_not_told_to_stay(report, tmp_path, reason, kinds):
    log = Lines()
    text = log.start() + log.submit(0, 1) + log.join(0, 0) + log.leave(1, 0, reason) + log.join(60, 1)
    read(tmp_path, text + log.run(60, 1, 1) + log.finish(61, 1, 1) + log.end(61))
    assert [change["kind"] for change in report(tmp_path)["run"]["changes"]] == kinds


@pytest.mark.parametrize("has_library", [False, True])
def test_wait_for_a_library_is_not_put_down_to_inputs(report, tmp_path, has_library):
    log = Lines()
    text = log.start() + log.submit(0, 1) + log.join(0, 0) + log.run(0, 1, 0)
    read(tmp_path, text + log.line(1, "LIBRARY 9 STARTED w") * has_library + log.finish(21, 1, 0) + log.end(21))
    assert [change["kind"] for change in report(tmp_path)["run"]["changes"]] == ["downloads"] * (not has_library)


def test_file_that_workers_already_share_is_not_told_to_be_shared(report):
    (change,) = report("7.10.0/vine-unshared-cured")["run"]["changes"]
    assert "cache=True" not in change["advice"]


@pytest.mark.parametrize("flag", ["--once", "--explain"])
def test_download_is_not_running(wqtop, report, flag):
    text = wqtop(folder("vine-download"), flag).out
    assert text.index("What would shorten it\n  At most 20 s") < text.index("The run\n")
    assert "95% tasks waited for their inputs (20 s)" in text
    run = report("vine-download")["run"]
    assert run["phases"] == pytest.approx({"fetching": 20.3, "executing": 1, "retrieving": 0}, abs=0.1)
    assert sum(run["phases"].values()) == pytest.approx(run["core_seconds"]["succeeded"], abs=0.2)
    assert run["time"]["running"] > 21
    assert run["files"] == [
        {"name": "genome.tar", "way": "fetched", "copies": 1, "megabytes": 1.9, "seconds": pytest.approx(20.3, abs=0.2)}
    ]


def test_phases_are_in_the_attempt_and_the_timeline():
    log = real.run_log("slow-7.16.4/vine-download")
    (task,) = log.examples.values()
    assert (round(task.attempts[0].phases.fetching), round(task.attempts[0].phases.executing)) == (20, 1)
    cells = [one.activity(0) for one in log.timeline.slices.values()]
    assert round(sum(Activity.FETCHING in cell for cell in cells) * log.timeline.step) == 20
    received = real.run_log("slow-7.16.4/vine-receiving").timeline.slices
    assert Activity.RETRIEVING in received[len(received) // 2].activity(0)


def test_work_queue_tells_no_phases(report):
    assert report("wq-well-run")["run"]["phases"] is None


@pytest.mark.parametrize("skew", [-300, 300])
def test_worker_whose_clock_is_off_still_fetched(tmp_path, skew):
    log, off = Lines(), Lines(start=START + skew)
    finish = log.finish(21, 1, 0).replace(log._report(20, 21), off._report(20, 21))
    phases = read(tmp_path, log.start() + log.submit(0, 1) + log.join(0, 0) + log.run(0, 1, 0) + finish).phases
    assert (phases.fetching, phases.executing, phases.retrieving) == (20, 1, 0)


def test_straggler_is_named_with_its_host_and_phase(report):
    expected = {"task": 5, "host": "far", "phase": "fetching", "seconds": pytest.approx(20, abs=0.5)}
    assert report("vine-straggler")["run"]["stragglers"] == [expected]


def test_stragglers_host_is_blocked_only_if_there_is_another(report):
    assert "block_host('far')" in report("vine-straggler")["run"]["changes"][0]["advice"]
    assert "host" not in report("vine-long-task")["run"]["changes"][0]["advice"]


def test_long_task_that_begins_after_the_others_is_no_straggler(report, tmp_path):
    log = Lines()
    text = log.start() + log.join(0, 0) + "".join(log.submit(0, task) + log.run(0, task, 0) for task in (1, 2, 3, 4))
    text += "".join(log.finish(5, task, 0, 5) for task in (1, 2, 3, 4))
    read(tmp_path, text + log.submit(5, 5) + log.run(5.1, 5, 0) + log.finish(65, 5, 0, 59.9) + log.end(65))
    assert report(tmp_path)["run"]["stragglers"] == []


@pytest.mark.parametrize("engine", ["vine", "wq"])
def test_slow_loop_of_submit_is_no_wait_for_workers(report, engine):
    time = report(f"{engine}-submitting")["run"]["time"]
    assert (time["submitting"], time.get("no-workers", 0)) == (20, 0)


def test_worker_that_comes_long_after_the_submissions_was_waited_for(tmp_path):
    log = Lines()
    text = (
        log.start() + "".join(log.submit(5 * task, task) for task in range(4)) + log.join(200, 0) + log.run(200, 1, 0)
    )
    assert read(tmp_path, text + log.finish(201, 1, 0)).standstill == {"no-workers": 200}


def test_application_that_waited_between_submissions_was_not_submitting(report, tmp_path):
    (performance,) = copy_of("vine-submitting", tmp_path).rglob("performance")
    header, *_, last = performance.read_text().splitlines()
    row = dict(zip(header[1:].split(), last.split(), strict=True)) | {"time_application": "1000"}
    performance.write_text(f"{header}\n{' '.join(row.values())}\n")
    time = report(tmp_path / "run")["run"]["time"]
    assert (time["submitting"], time["no-workers"]) == (0, 20)


def test_wait_for_workers_is_only_likely_without_the_debug_log(report, tmp_path):
    next(copy_of("vine-awaiting", tmp_path).rglob("debug")).unlink()
    (change,) = report(tmp_path / "run")["run"]["changes"]
    assert change["evidence"] == "Workers were idle for 16 s, until 5 had joined, likely because of wait-for-workers."


@pytest.mark.parametrize("name", ["wq-busy-end", "7.10.0/vine-busy-end"])
def test_run_that_closed_down_busy_is_shown_with_its_workers(wqtop, report, name):
    text = wqtop(folder(name), "--explain").out
    assert "2 workers of 2 cores" in text
    assert '5 tasks of 1 core in "default"\n    2 of 2 workers would fit if empty\n    0 with room now' in text
    manager = report(name)
    assert [finding["code"] for finding in manager["findings"]] == ["stale"]
    assert (manager["tasks"]["waiting"], manager["tasks"]["running"], manager["workers"]) == (9, 0, 0)


def test_worker_that_runs_a_call_is_not_said_to_have_room(wqtop, tmp_path):
    log, nothing = Lines(), '"memory":[0,"MB"],"disk":[0,"MB"],"gpus":[0,"gpus"],"cores":[0,"cores"]'
    text = log.start() + "".join(log.submit(0, task, size=nothing) for task in range(1, 6))
    text += "".join(log.join(1, worker) + log.run(1, 10 + worker, worker) for worker in range(3))
    read(tmp_path, text + log.run(2, 1, 0) + log.run(2, 2, 1))
    assert "3 of 3 workers would fit if empty\n    1 with no call running now" in wqtop(tmp_path, "--explain").out


@pytest.mark.parametrize("name", ["vine-futures", "7.10.0/vine-futures"])
def test_futures_that_were_retrieved_or_cancelled_are_not_left(wqtop, report, name):
    tasks = report(name)["run"]["tasks"]
    assert (tasks["failed"], tasks["cancelled"], tasks["left"]) == (0, 1, 0)
    assert wqtop(folder(name), "--check").status == 0


def test_workers_that_fail_all_their_tasks_alike_are_weighed_together(report, tmp_path):
    log = Lines()
    tasks = [(worker, 10 * worker + number) for number in range(3) for worker in range(40)]
    text = log.start() + "".join(log.join(0, worker) for worker in range(40))
    text += "".join(log.submit(1, task) + log.run(1 + at / 50, task, worker) for at, (worker, task) in enumerate(tasks))
    text += "".join(log.finish(50, task, worker, 40, exit_code=2) for worker, task in tasks if worker < 8)
    text += "".join(log.finish(60, task, worker, 55) for worker, task in tasks if worker >= 8)
    read(tmp_path, text + log.end(61))
    finding = report(tmp_path)["findings"][0]
    assert (finding["code"], len(finding["hosts"]), finding["certain"]) == ("bad-worker", 8, True)


def test_makeflow_waited_for_its_first_worker(report):
    time = report("wq-makeflow")["run"]["time"]
    assert (time["no-workers"], time["no-tasks"]) == (12, 0)


def test_makeflow_that_never_got_a_worker_left_its_rules_waiting(report, tmp_path):
    run = copy_of("wq-makeflow", tmp_path)
    cut_before(run / "flow.mf.wqlog.tr", "  CONNECTION\n")
    cut_before(run / "flow.mf.makeflowlog", " 99 2 1 ")
    assert report(run)["run"]["tasks"]["left"] == 100


@pytest.mark.parametrize("name", ["wq-makeflow-aborted", "vine-makeflow-aborted"])
def test_aborted_makeflow_is_told_by_a_journal_of_any_name(wqtop, name):
    text = wqtop(folder(name), "--once").out
    assert "Makeflow was aborted" in text
    assert "in order" not in text
    assert "Makeflow's rules: 1 complete, 0 failed, 99 left." in text


@pytest.mark.parametrize("named", ["", "progress.log"])
def test_journal_alone_is_a_run(report, tmp_path, named):
    shutil.copy(folder("wq-makeflow-aborted") / "progress.log", tmp_path)
    run = report(tmp_path / named)["run"]
    assert (run["ending"], run["seconds"], run["rules"]) == ("exited", 27, {"complete": 1, "failed": 0, "left": 99})
    assert run["skipped_lines"] == 0


def cut_before(path, words):
    text = path.read_text()
    path.write_text(text[: text.rindex("\n", 0, text.index(words)) + 1])


@pytest.mark.parametrize(
    ("name", "transaction", "debug", "seconds", "verdict"),
    [
        ("vine-download", "CACHE_UPDATE url", ": cache-update", 100, ("busy", "1 task waits for genome.tar")),
        ("vine-download", "CACHE_UPDATE url", ": cache-update", 700, ("warning", "1 task waits for genome.tar")),
        ("vine-download", " WAITING_RETRIEVAL worker-", ": complete", 10, None),
        ("vine-sending", "TRANSFER INPUT file", ") received ", 100, ("busy", "sending genome.tar")),
        ("wq-sending", "TRANSFER INPUT 1", ") received ", 100, ("busy", "sending genome.tar")),
    ],
)
def test_live_tasks_are_said_to_wait_for_their_file(tmp_path, name, transaction, debug, seconds, verdict):
    files = find_runs(copy_of(name, tmp_path))[0].files
    cut_before(files.transactions, transaction)
    cut_before(files.debug, debug)
    (files.transactions.parent.parent / "staging").mkdir(exist_ok=True)
    follower = Follower(files)
    log = follower.poll(budget=60)
    follower.close()
    status = Watch(grace=60).read(LogReading(log.last + seconds, "run", log, alive=True))
    findings = [(one.state.word, one.brief) for one in status.findings if one.code != "manager-bound"]
    assert findings == ([verdict] if verdict else [])


def test_memory_does_not_grow_with_the_number_of_files(tmp_path):
    log = Lines()

    def peak(files):
        sent = [log.transfer(1, 1, 0, "INPUT", f"part-{number}", 10**6, 0.01) for number in range(files)]
        sent[::1000] = [log.transfer(1, 1, 0, "INPUT", "a genome", 10**9, 2)] * (files // 1000)
        (tmp_path / "log").write_text(log.start() + log.join(0, 0) + "".join(sent))
        tracemalloc.start()
        follower = Follower(find_runs(tmp_path / "log")[0].files)
        costliest = follower.poll(budget=600).files[0]
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        follower.close()
        assert (costliest.name, costliest.copies) == ("a genome", files // 1000)
        return most

    few = peak(10_000)
    assert peak(40_000) < 1.3 * few


@pytest.mark.parametrize("rest", ["x -5 -99999999 1", "x 1e999 nan", f"x {'9' * 400} {'9' * 400} 1", "x", "x inf 1.0"])
def test_transfer_that_makes_no_sense_changes_nothing(report, tmp_path, rest):
    log = Lines()
    odd = "".join(log.line(1, f"WORKER w {what} {rest}") for what in ("TRANSFER INPUT", "CACHE_UPDATE"))
    read(tmp_path, log.start() + log.submit(0, 1) + log.join(0, 0) + odd + log.run(1, 1, 0) + log.finish(2, 1, 0))
    run = report(tmp_path)["run"]
    assert (run["files"], run["phases"]) == ([], {"fetching": 0, "executing": 1, "retrieving": 0})
