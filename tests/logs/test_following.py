"""Logs on disk: finding them, proving them, following them and playing them again."""

import gzip
import os
import shutil
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import pytest

from tests.logs import real
from tests.logs.written import START, Lines, long_run
from wqtop.model.causes import Cause
from wqtop.model.log import Counts
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import journal, reader
from wqtop.sources.logs.reader import Follower, LogReplay, read_whole
from wqtop.sources.logs.runs import LogFiles, find_runs, is_log, logs_of_manager

LOG = Lines()
BEGINNING = LOG.start() + LOG.submit(0, 1) + LOG.submit(0, 2) + LOG.join(1, 1) + LOG.run(1, 1, 1)


def append(path: Path, text: str) -> None:
    with path.open("a") as file:
        file.write(text)


def copied(name: str, to: Path) -> Path:
    return shutil.copytree(real.folder(name), to, dirs_exist_ok=True)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "transactions").write_text(BEGINNING)
    return tmp_path / "transactions"


@pytest.fixture
def follower(path):
    with closing(Follower(LogFiles(path))) as follower:
        assert follower.poll(60).tasks == Counts(waiting=1, running=1)
        yield follower


def test_a_half_written_line_waits_for_its_end(path, follower):
    assert (follower.poll(60), follower.grown()) == (None, False)
    finish = LOG.finish(5, 1, 1, exit_code=127)
    append(path, finish[:-3])
    assert follower.grown()
    assert follower.poll(60).tasks == Counts(waiting=1, uncollected=1)
    append(path, finish[-3:])
    assert [failures.exit_code for failures in follower.poll(60).failures.values()] == [127]


def test_a_log_that_is_emptied_keeps_its_counts(path, follower):
    path.write_text("\0" * 100 + LOG.finish(5, 1, 1))
    log = follower.poll(60)
    assert (log.tasks, log.skipped) == (Counts(waiting=1, succeeded=1), 0)
    assert "was cut" in log.faults[0]


def test_a_newer_copy_in_its_place_is_not_counted_twice(path, follower):
    path.with_name("copy").write_text(BEGINNING + LOG.finish(5, 1, 1))
    path.with_name("copy").rename(path)
    log = follower.poll(60)
    assert (log.tasks, log.joined, log.faults) == (Counts(waiting=1, succeeded=1), 1, ())


def test_another_process_that_takes_over_the_log_is_not_this_manager(path, follower):
    other = Lines(pid=99, start=START + 100)
    append(path, other.start() + other.submit(0, 7))
    assert follower.poll(60) is None
    assert follower.alive() is False


def test_a_log_that_two_managers_write_is_of_no_use_for_either(path, follower):
    append(path, Lines(pid=99).run(3, 2, 1))
    with pytest.raises(SourceError, match="several managers"):
        follower.poll(60)
    (run,) = find_runs(path)
    assert "several managers" in read_whole(run.files, run.span).faults[0]


def test_a_long_log_gives_its_newest_part_first(path, monkeypatch):
    monkeypatch.setattr(reader, "NEWEST_BYTES", 50_000)
    monkeypatch.setattr(reader, "_LONG_BYTES", 50_000)
    path.write_text("".join(long_run("vine", 1000, workers=2)))
    with closing(Follower(LogFiles(path), newest_first=True)) as follower:
        first = follower.poll(0)
        assert (follower.behind, first.newest_only, first.whole, first.exited) == (True, True, False, True)
        assert 0 < first.tasks.succeeded < 100
        whole = follower.poll(60)
    assert (follower.behind, whole.whole, whole.tasks.succeeded) == (False, True, 980)


@pytest.mark.parametrize("name", ["vine-manager-disk-full", "wq-a-third-fail", "vine-url-refused"])
def test_following_as_it_grows_ends_where_reading_it_whole_does(tmp_path, name):
    (run,) = find_runs(copied(f"7.16.4/{name}", tmp_path))
    whole, text = read_whole(run.files), run.files.transactions.read_text()
    run.files.transactions.write_text("")
    with closing(Follower(run.files)) as follower:
        for start in range(0, len(text), 3001):
            append(run.files.transactions, text[start : start + 3001])
            log = follower.poll(60) or log  # noqa: F821
    assert (log.tasks, log.workers.keys(), log.departures) == (whole.tasks, whole.workers.keys(), whole.departures)
    assert [(one.cause, one.name) for one in (*log.retries.values(), *log.failures.values())] == [
        (one.cause, one.name) for one in (*whole.retries.values(), *whole.failures.values())
    ]


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc")
def test_a_log_is_alive_while_a_process_writes_it(path, follower, monkeypatch):
    monkeypatch.setattr("wqtop.sources.disks.is_local", lambda *_: True)
    with path.open("a"):
        assert follower.alive() is True
    assert follower.alive() is False


def test_a_log_is_alive_while_a_process_that_cannot_be_seen_writes_it(path, follower, monkeypatch, tmp_path):
    monkeypatch.setattr("wqtop.sources.disks.is_local", lambda *_: True)
    monkeypatch.setattr("wqtop.sources.processes.proc.PROC", tmp_path / "another namespace")
    with path.open("a"):
        assert (follower.alive(), follower.is_abandoned()) == (True, False)
    assert follower.alive() is False


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc")
@pytest.mark.parametrize(("file_system", "alive"), [("ext4", False), ("nfs", None), ("nfs4", None), ("lustre", None)])
def test_only_on_a_local_disk_has_a_log_without_a_writer_ended(path, follower, monkeypatch, file_system, alive):
    table = path.with_name("mounts")
    table.write_text(f"a / xfs rw 0 0\nb {path.parent} xfs rw 0 0\nc {path.parent} {file_system} rw 0 0\n")
    monkeypatch.setattr("wqtop.sources.disks._MOUNT_TABLE", table)
    monkeypatch.setattr(reader.time, "time", lambda: START + 60)
    assert (follower.alive(), follower.is_abandoned()) == (alive, alive is False)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("No space left on device", Cause.MANAGER_DISK),
        ("Disk quota exceeded", Cause.MANAGER_DISK),
        ("Permission denied", None),
    ],
)
def test_an_output_that_the_manager_has_no_room_to_write_is_blamed_on_its_disk(path, error, cause):
    said = (f"Could not write file out/1: {error}", "Failed to receive output from worker node (10.0.0.1:40001).")
    path.with_name("debug").write_text(LOG.debug(0) + "".join(LOG.debug(5).replace("a note", one) for one in said))
    append(path, LOG.leave(5, 1) + LOG.submit(5, 1))
    (retries,) = read_whole(LogFiles(path, path.with_name("debug"))).retries.values()
    assert (retries.cause, retries.name) == (cause, cause and "out/1")


@pytest.mark.parametrize(("written", "sent"), [(-100, None), (2, 500), (5000, None)])
def test_a_performance_row_of_another_run_is_left_out(path, written, sent):
    performance = path.with_name("performance")
    performance.write_text(f"# timestamp workers_connected bytes_sent\n{(START + written) * 10**6} 1 500\n")
    assert read_whole(LogFiles(path, performance=performance)).bytes_sent == sent


def test_each_line_of_makeflows_journal_is_read_once(path, monkeypatch):
    log = path.rename(path.with_name("flow.wqlog.tr"))
    path.with_name("flow.makeflowlog").write_text(f"{(START + 1) * 10**6} 0 1 7 1 1 0 0 0 2\n")
    monkeypatch.setattr(journal, "Rules", reading := Mock(wraps=journal.Rules))
    with closing(Follower(LogFiles(log, application="makeflow"))) as follower:
        assert (follower.poll(60).rules.total, follower.poll(60), reading.call_count) == (2, None, 1)


def test_a_manager_on_a_shared_disk_has_not_died_while_its_debug_log_goes_on(path, monkeypatch):
    monkeypatch.setattr(reader.time, "time", lambda: START + 7210)
    path.write_text(LOG.start() + LOG.submit(0, 1))
    path.with_name("debug").write_text(LOG.debug(0) + LOG.debug(7200))
    (run,) = find_runs(path)
    with closing(Follower(run.files, run.span)) as follower:
        follower.poll(60)
        assert follower.alive(look_at_processes=False) is None


def test_only_the_users_own_regular_files_are_opened(tmp_path, path, monkeypatch):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(SourceError, match="pipe is not a regular file"):
        Follower(LogFiles(tmp_path / "pipe"))
    assert read_whole(LogFiles(path, debug=tmp_path / "pipe")).faults == (
        "The debug log was not read: pipe is not a regular file.",
    )
    monkeypatch.setattr(os, "getuid", lambda: path.stat().st_uid + 1)
    with pytest.raises(SourceError, match="belongs to another user"):
        Follower(LogFiles(path))
    assert logs_of_manager(str(tmp_path), START, None) is None
    assert len(find_runs(path)) == 1


@pytest.mark.parametrize("name", ["vine-script", "wq-script", "vine-parsl", "wq-parsl", "wq-makeflow"])
def test_logs_under_a_working_directory_must_be_of_that_run(tmp_path, name):
    log = real.run_log(f"7.16.4/{name}")
    home = str(copied(f"7.16.4/{name}", tmp_path))
    for file in tmp_path.rglob("*"):
        os.utime(file, (log.last, log.last))
    assert logs_of_manager(home, log.started - 0.3, log.port).transactions.name == Path(log.path).name
    assert logs_of_manager(home, log.started + 30, log.port) is None
    assert (logs_of_manager(home, log.started, 1) is None) == (log.engine == "vine")


@pytest.mark.parametrize("folder", ["", ".", "/nowhere", "/\0", "/" + "x" * 5000, "/\ud800"])
def test_a_working_directory_that_makes_no_sense_has_no_logs(folder):
    assert logs_of_manager(folder, START, 9123) is None


def test_a_folder_gives_each_run_once_and_the_newest_first(tmp_path):
    home = tmp_path / "genome"
    for name in ("vine-finishes", "vine-script", "wq-parsl"):
        copied(f"7.16.4/{name}", home)
    older, newer = sorted((home / "vine-run-info").iterdir())
    (home / "vine-run-info/most-recent").symlink_to(newer)
    names = ["genome/000", f"genome/{newer.name}", f"genome/{older.name}"]
    assert [run.span.name for run in find_runs(home)] == [run.span.name for run in find_runs(tmp_path)] == names
    assert [run.span.name for run in find_runs(home / "vine-run-info")] == names[1:]
    assert [run.span.name for run in find_runs(older)] == [
        run.span.name for run in find_runs(older / "vine-logs/debug")
    ]


def test_each_run_in_a_file_has_its_own_part_of_both_logs(tmp_path):
    for kind in ("transactions", "debug"):
        parts = [
            (real.folder(f"7.16.4/wq-{stage}") / kind).read_bytes() for stage in ("short-lived-workers", "url-fails")
        ]
        (tmp_path / f"{kind}.gz").write_bytes(gzip.compress(b"".join(parts)))
    second, first = (read_whole(run.files, run.span) for run in find_runs(tmp_path))
    assert (first.name[-2:], second.name[-2:]) == ("#1", "#2")
    assert ([one.cause for one in first.retries.values()], first.failures) == ([Cause.WORKER_WALL_TIME], {})
    assert ([one.name for one in second.failures.values()], second.retries) == (["http://127.0.0.1:1/genome.tar"], {})


def test_a_debug_log_from_another_time_zone_or_run(tmp_path):
    (run,) = find_runs(copied("7.16.4/wq-wrong-password", tmp_path))
    here, text = read_whole(run.files), run.files.debug.read_bytes()
    run.files.debug.write_bytes(text.replace(b"/25 19:", b"/26 04:"))
    assert read_whole(run.files).rejections == here.rejections
    run.files.debug.write_bytes(text.replace(b"[%d]" % here.pid, b"[1]"))
    assert (read_whole(run.files).rejections, read_whole(run.files).has_debug) == ({}, False)


def test_a_status_tool_that_tries_again_with_tls_was_not_turned_away(path):
    knocks = [(0, "failed"), (1, "completed"), (2, "failed"), (4, "failed"), (30, "failed"), (30, "completed")]
    line = "2026/12/25 12:00:{:02}.00 vine_manager[4321]vine: worker 10.0.0.1:5 {} ssl connection\n"
    path.with_name("debug").write_text("".join(line.format(*knock) for knock in knocks))
    (turned,) = read_whole(LogFiles(path, path.with_name("debug"))).rejections.values()
    assert (turned.count, turned.first - START, turned.last - START) == (2, 2, 4)


def test_what_is_no_transactions_log_says_what_is_needed(tmp_path):
    with pytest.raises(SourceError, match="transactions_log="):
        find_runs(tmp_path)
    for kind in ("debug", "stats"):
        alone = shutil.copy(real.folder(f"7.16.4/wq-script/run.{kind}"), tmp_path)
        with pytest.raises(SourceError, match="needs the run's transactions log"):
            find_runs(Path(alone))
    (tmp_path / "saved.json").write_text("[]")
    assert not is_log(tmp_path / "saved.json")


def test_a_replay_ends_as_the_log_does_and_repeats_itself_from_a_bookmark():
    (run,) = find_runs(real.folder("7.16.4/wq-short-lived-workers"))
    with closing(LogReplay(run)) as replay:
        readings = replay.readings()
        early = [next(readings) for _ in range(12)]
        bookmark = replay.bookmark()
        rest = list(readings)
        replay.go_to(bookmark)
        assert list(replay.readings()) == rest
    assert [reading.log.joined for reading in (early[-1], rest[-1])] == [1, 5]
    assert [reading.alive for reading in rest[-2:]] == [True, False]
    assert rest[-1].log.retries == read_whole(run.files, run.span).retries


def test_an_exit_without_a_closing_line_is_told_from_a_kill_and_from_a_childs_exit(tmp_path):
    assert not real.run_log("7.16.4/vine-terminated").exited
    (run,) = find_runs(copied("7.16.4/vine-ends-unclosed", tmp_path))
    assert b" END " not in run.files.transactions.read_bytes().rpartition(b"#")[2]
    staging = run.files.transactions.parent.with_name("staging")
    staging.mkdir()
    with closing(Follower(run.files)) as follower:
        assert not follower.poll(60).exited
        staging.rmdir()
        assert follower.poll(60).exited
        os.utime(run.files.debug)
        assert not follower.poll(60).exited


def test_an_archive_is_no_log_whatever_lies_beside_it(tmp_path, path):
    archive = Path(shutil.make_archive(str(tmp_path / "run"), "gztar", real.folder("7.16.4/wq-finishes")))
    assert is_log(archive)
    with pytest.raises(SourceError, match="unpack this archive"):
        find_runs(archive)
    assert [run.files for run in find_runs(tmp_path)] == [LogFiles(path, allow_other_owners=True)]


def test_a_run_is_found_by_its_process_although_the_next_has_appended_its_own(path):
    other = Lines(pid=99, start=START + 100)
    append(path, other.start() + other.submit(0, 7))
    with closing(Follower(LogFiles(path), pid=LOG.pid)) as follower:
        assert follower.poll(60).tasks == Counts(waiting=1, running=1)
