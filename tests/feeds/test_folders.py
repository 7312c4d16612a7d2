"""Folders that are large, odd or partly closed, and files that cannot be read: nothing is left out in silence."""

import json
import os
import subprocess
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock, patch

import pytest

from tests.feeds.watching import monitor, watching
from tests.logs.written import START, Lines
from tests.servers import array, summary
from wqtop import opening, settings, words
from wqtop.cli import main
from wqtop.feeds.logs import OfferedRuns
from wqtop.sources.logs import runs

LATIN_1 = os.fsdecode(b"caf\xe9 d'\xe9t\xe9")


def whole_run(began=0):
    log = Lines("wq", start=START + began)
    return log.start() + log.submit(1, 1) + log.end(2)


def write(path, text=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(whole_run() if text is None else text)
    return path


@pytest.fixture
def report(capfd):
    def call(*arguments):
        """The logs that have a row, and the errors."""
        main([*map(str, arguments), "--json"])
        found = json.loads(capfd.readouterr().out)
        return [one["log"] for one in found["managers"]], [one["message"] for one in found["errors"]]

    return call


def test_newest_of_many_parsl_runs_come_first_whatever_their_names_and_dates(tmp_path):
    for number in reversed(range(1200)):  # as a copy may have written them
        write(tmp_path / f"runinfo/{number:03}/WorkQueueExecutor/transaction_log", whole_run(10 * number))
        write(tmp_path / f"runinfo/{number:03}/parsl.log", "")
    search = runs.Search(tmp_path)
    assert [run.span.name for run in search.changed_runs()] == [f"{tmp_path.name}/{n}" for n in range(1199, 999, -1)]
    assert search.changed_runs() == []
    assert list(search.left_out.values()) == [
        "only the newest 200 runs are listed; to see another, name its folder or log"
    ]


@pytest.mark.parametrize(("count", "is_told"), [(200, False), (201, True)])
def test_too_many_runs_in_one_log_are_told(tmp_path, count, is_told):
    search = runs.Search(write(tmp_path / "log", "".join(whole_run(10 * number) for number in range(count))))
    found = search.changed_runs()
    assert (len(found), found[0].started, any(search.left_out.values())) == (200, START + 10 * (count - 1), is_told)


@pytest.mark.parametrize("place", ["vine-run-info/a/vine-logs/transactions", "a/run.out"])
def test_run_is_found_beside_thousands_of_folders(tmp_path, report, place):
    log = write(tmp_path / place)
    for number in range(2100):
        (tmp_path / f"z{number}").mkdir()
    assert report(tmp_path) == ([str(log)], [])


def test_cap_on_folders_spares_the_likeliest_and_is_told(tmp_path, report, monkeypatch):
    monkeypatch.setattr(runs, "_MOST_FOLDERS", 5)
    log = write(tmp_path / "vine-run-info/a/vine-logs/transactions")
    for number in range(10):
        (tmp_path / f"z{number}").mkdir()
    assert report(tmp_path) == ([str(log)], ["only 5 folders were searched"])


@pytest.mark.parametrize("name", ["transactions", "zz.out"])
def test_log_and_its_debug_log_are_found_beside_hundreds_of_statistics(tmp_path, name):
    log, debug = write(tmp_path / name), write(tmp_path / "zzz", "2026/03/02 09:15:00.10 manager[1]wq: hello\n")
    for number in range(300):
        write(tmp_path / f"{number}.stats", "# timestamp workers_connected\n")
    assert [(run.files.transactions, run.files.debug) for run in runs.find_runs(tmp_path)] == [(log, debug)]


def test_cap_on_files_spares_the_newest_and_is_told(tmp_path, report, monkeypatch):
    monkeypatch.setattr(runs, "_MOST_OTHER_FILES", 2)
    for name in "abcd":
        os.utime(write(tmp_path / name, "data\n"), (1000, 1000))
    told = "of 5 files without 'transactions' in their name, only 2 were opened"
    log = write(tmp_path / "e")
    assert report(tmp_path) == ([str(log)], [told])
    os.utime(log, (1, 1))
    assert report(tmp_path) == ([], [f"no transactions log in what was searched: {told}"])


@pytest.mark.parametrize("holder", ["my-runs", "genome/my-runs"])
def test_taskvine_folder_of_another_name_is_found(tmp_path, report, holder):
    log = write(tmp_path / holder / "2026-03-02T091500/vine-logs/transactions")
    (tmp_path / holder / "most-recent").symlink_to(log.parents[1])
    (tmp_path / "circle").symlink_to("circle")
    assert report(tmp_path) == ([str(log)], [])


@pytest.mark.parametrize("closed", ["runinfo/001", "runinfo/001/transaction_log"])
def test_run_that_may_not_be_read_is_named(tmp_path, report, monkeypatch, closed):
    def guarded(call):
        def unless_closed(path, *arguments, **keywords):
            if Path(path) == tmp_path / closed:
                raise PermissionError(13, "")
            return call(path, *arguments, **keywords)

        return unless_closed

    log, _ = (write(tmp_path / f"runinfo/{number}/transaction_log") for number in ("000", "001"))
    with monkeypatch.context() as patched:  # root may read anything
        patched.setattr(os, "scandir", guarded(os.scandir))
        patched.setattr(os, "open", guarded(os.open))
        patched.setattr(os, "access", lambda path, mode: mode == os.F_OK or path != tmp_path / closed)
        told = f"permission denied for {tmp_path / closed}"
        assert report(tmp_path) == ([str(log)], [told])
        log.unlink()
        assert report(tmp_path) == ([], [f"no transactions log in what was searched: {told}"])


async def test_screen_opens_before_a_large_folder_is_searched_and_searches_it_once(tmp_path, monkeypatch):
    write(tmp_path / "transactions")
    monkeypatch.setattr("wqtop.opening._SECONDS_BEFORE_PAINTING", 0)
    monkeypatch.setattr(os, "scandir", listing := Mock(wraps=os.scandir))
    with closing(opening.open_feed(settings.read([str(tmp_path)], {}, terminal=True))) as feed:
        assert (listing.call_count, feed.first.errors) == (0, ())
        with patch.object(runs.Finder, "logs_at", autospec=True, side_effect=runs.Finder.logs_at) as searching:
            assert len((await feed.read_once()).managers) == searching.call_count == 1


async def test_screen_says_that_it_offers_only_the_newest_runs(tmp_path, monkeypatch):
    for number in range(11):
        write(tmp_path / f"{number}.tr", whole_run(10 * number))
    monkeypatch.chdir(tmp_path)
    async with watching(monitor(pollers=[OfferedRuns])) as viewer:
        await viewer.until(lambda: len(viewer.waiting) == 10 and "only the newest 10 runs" in viewer.errors)
    assert "0.tr" not in [status.run.log.path for status in viewer.snapshot.managers]


@pytest.mark.parametrize("named", ["", "transactions"])
def test_log_whose_lines_end_in_cr_is_refused_with_the_cause(tmp_path, report, named):
    write(tmp_path / "transactions", whole_run().replace("\n", "\r"))
    told = r"the lines of transactions end in CR alone; convert them with: tr '\r' '\n'"
    assert report(tmp_path / named) == ([], [told])


def test_replay_of_a_folder_whose_logs_are_all_refused_gives_the_cause(tmp_path, report):
    for name in "ab":
        write(tmp_path / name, whole_run().replace("\n", "\r"))
    assert "end in CR alone" in report("--replay", tmp_path)[1][0]


def test_plain_log_past_the_limit_is_refused(tmp_path, report):
    os.truncate(write(tmp_path / "transactions"), 33 * 2**30)
    assert report(tmp_path) == ([], ["transactions is larger than 32.0 GiB"])
    other = write(tmp_path / "other")
    assert report(tmp_path) == ([str(other)], ["transactions is larger than 32.0 GiB"])


def test_pipe_without_a_writer_is_refused(tmp_path, report, monkeypatch):
    monkeypatch.setattr("wqtop.sources.file._SECONDS_FOR_A_WRITER", 0.01)
    os.mkfifo(tmp_path / "pipe")
    assert report(tmp_path / "pipe") == ([], ["nothing writes to this pipe"])


@pytest.mark.parametrize(
    ("text", "told"), [(whole_run(), "a log cannot be read from a pipe"), ("[", "the pipe did not end in 1 s")]
)
def test_pipe_that_never_ends_is_refused(report, text, told):
    reading, writing = os.pipe()
    with os.fdopen(reading), os.fdopen(writing, "w") as pipe:
        print(text, file=pipe, flush=True)
        assert report("--file", f"/dev/fd/{reading}", "--timeout=1")[1][0].startswith(told)


def test_records_are_read_from_a_pipe(report):
    reading, writing = os.pipe()
    with os.fdopen(reading):
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(array(summary()))
        assert report("--file", f"/dev/fd/{reading}") == ([None], [])


def test_name_that_is_not_utf8_is_whole_in_json_and_in_an_advised_command(tmp_path, report, capfd):
    older = write(tmp_path / LATIN_1 / "transactions")
    newer = write(tmp_path / "transactions", whole_run(100))
    assert sorted(report(tmp_path)[0]) == [str(older), str(newer)]
    main([str(tmp_path), "--once"])
    command = capfd.readouterr().out.partition("folder or log: wqtop ")[2].partition(" --once")[0]
    assert subprocess.run(["sh", "-c", f"cat {command}"], capture_output=True, text=True).stdout == whole_run()
    assert words.printable(command) == command


def test_log_is_found_under_a_working_directory_whose_name_the_reply_has_garbled(tmp_path):
    log = write(tmp_path / LATIN_1 / "transactions")
    os.utime(log, (START, START))
    replied = os.fsencode(log.parent).decode(errors="replace")
    assert runs.logs_of_manager(replied, START, None).transactions == log
