import asyncio
import gzip
import io
import json
import os
import shutil
import socket
import threading
from contextlib import closing
from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from tests.batch.scene import factory
from tests.diagnosis.scene import NOW, Watch
from tests.feeds.watching import OPTIONS, SPEED, monitor, some_rounds, watching
from tests.logs import real
from tests.logs.written import Lines
from tests.servers import FakeManager, array, summary
from tests.sources.readings import KEY, START, record, round_of
from wqtop import opening, settings
from wqtop.cli import main
from wqtop.feeds.logs import LogFeed, OfferedRuns
from wqtop.feeds.loop import Clock
from wqtop.model import Named, Resources, Seek, Target
from wqtop.model.local import ProcessesReading
from wqtop.model.log import LogReading
from wqtop.sources.logs import runs
from wqtop.sources.logs.reader import Follower

FINISHED, KILLED = "7.16.4/vine-finishes", "7.16.4/vine-killed"


def log_of(name):
    return next(real.folder(name).rglob("transactions"))


def outcomes(name):
    return real.run_log(name).tasks.succeeded


@pytest.fixture
def here(tmp_path, monkeypatch):
    """The current folder, with two runs in it."""
    for name, folder in ((FINISHED, "first"), (KILLED, "second")):
        shutil.copytree(log_of(name).parent, tmp_path / "vine-run-info" / folder / "vine-logs")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def report(capfd):
    def call(*arguments):
        main([*map(str, arguments), "--json"])
        return json.loads(capfd.readouterr().out)

    return call


def opened(path):
    return LogFeed([path], [], OPTIONS, Clock(SPEED))


def succeeded(report):
    return [manager["tasks"]["succeeded"] for manager in report["managers"]]


@pytest.mark.parametrize("line", [".", "vine-run-info/", "--file vine-run-info", ". vine-run-info/first"])
def test_folder_gives_one_row_for_each_run(line, here, report):
    found = report(*line.split())
    assert sorted(succeeded(found)) == sorted([outcomes(FINISHED), outcomes(KILLED)])
    assert ({manager["source"] for manager in found["managers"]}, found["errors"]) == ({"log"}, [])


def test_replay_does_not_advise_killing_a_process_of_the_past(tmp_path, report):
    stage = [Named(START, KEY, Target("localhost", 9123)), *round_of("wq-category-too-big", START)]
    small = factory(size=Resources(memory=1000))
    readings = [ProcessesReading(START, "processes", factories=(small,)), *stage]
    (manager,) = report("--replay", record(tmp_path / "run", readings))["managers"]
    assert manager["findings"][0]["command"] is None
    assert manager["findings"][0]["advice"].startswith("Restart its factory with workers that fit. Give it --memory=")


def test_bad_host_explains_its_failures_in_every_category(tmp_path, report):
    log = Lines()
    lines = [log.start(), *(log.join(0, worker) for worker in range(3))]
    for task in range(1, 121):
        worker = task % 3
        lines += [log.submit(task, task, f"kind{task % 4}"), log.run(task, task, worker)]
        lines.append(log.finish(task + 0.5, task, worker, exit_code=int(worker == 0)))
    (tmp_path / "log").write_text("".join([*lines, log.end(122)]))
    assert [one["code"] for one in report(tmp_path)["managers"][0]["findings"]] == ["bad-worker", "stale"]


@pytest.mark.parametrize(
    ("first_worker", "codes"), [(8000, ["stale", "too-big"]), (90_000, ["stale", "not-dispatched"])]
)
def test_run_that_died_names_the_tasks_that_no_worker_ever_fitted(first_worker, codes, tmp_path, report):
    log = Lines()
    lines = [log.start(), log.join(1, 1, memory=first_worker), log.submit(2, 1, size='"memory":[64000,"MB"]')]
    (tmp_path / "log").write_text("".join([*lines, log.join(3, 2), log.leave(900, 1)]))
    found = report(tmp_path)["managers"][0]["findings"]
    assert [(one["code"], one["command"]) for one in found] == [(code, None) for code in codes]


def test_copied_folder_does_not_lead_back_to_the_original(here, report):
    (here / "vine-run-info/most-recent").symlink_to(here / "vine-run-info/second")
    shutil.copytree(here / "vine-run-info", here / ".copy/vine-run-info", symlinks=True)
    assert len(report(here / ".copy")["managers"]) == 2
    assert succeeded(report("vine-run-info/most-recent")) == [outcomes(KILLED)]


def test_long_tail_is_told_by_its_stragglers_and_to_the_minute(tmp_path, capfd):
    log = Lines()
    lines = [log.start(), *(log.join(0, worker) for worker in range(100))]
    lines += [log.submit(0, task + 1) + log.run(0, task + 1, task) for task in range(100)]
    for task, end in enumerate([1000] * 90 + [1300] * 8 + [9700] * 2):
        lines.append(log.finish(end + task / 100, task + 1, task, end))
    (tmp_path / "log").write_text("".join([*lines, log.end(9702)]))
    main([str(tmp_path), "--once"])
    text = capfd.readouterr().out
    assert "It exited after 2 h 41 min." in text
    assert "went on 2 tasks at a time." in text


def test_of_too_many_runs_the_newest_are_kept_whatever_their_names(tmp_path, report, monkeypatch):
    monkeypatch.setattr("wqtop.sources.logs.runs.MAX_RUNS", 1)
    for name, began in (("a", 1000), ("b", 3000), ("c", 2000)):
        (tmp_path / name).write_text(Lines(start=START + began).start())
        os.utime(tmp_path / name, (began, began))
    found = report(tmp_path)
    assert [manager["log"] for manager in found["managers"]] == [str(tmp_path / "b")]
    assert found["errors"][0]["message"].startswith("only the newest 1 runs are listed")


def test_log_that_is_refused_is_named_beside_the_others(here, report):
    (here / "bomb.gz").write_bytes(gzip.compress(Lines().start().encode() + bytes(100 << 20)))
    found = report(".")
    assert [error["source"] for error in found["errors"]] == ["bomb.gz"]
    assert sorted(succeeded(found)) == sorted([outcomes(FINISHED), outcomes(KILLED)])


def test_row_of_a_dead_run_names_what_went_wrong_before(tmp_path, capfd):
    log = Lines()
    lines = [log.start(), log.join(0, 1), *(log.submit(0, task) for task in range(1, 20))]
    lines += [log.run(task, task, 1) + log.finish(task + 0.5, task, 1, exit_code=3) for task in range(1, 10)]
    (tmp_path / "log").write_text("".join(lines))
    main([str(tmp_path), "--once"])
    assert "  died; 100% failed: exit 3  " in capfd.readouterr().out.splitlines()[3]


def test_reading_an_old_log_bit_by_bit_makes_no_events():
    watch, log = Watch(), real.run_log(KILLED)
    watch.read(LogReading(NOW, "log", replace(log, progress=0.5), None))
    assert watch.read(LogReading(NOW + 1, "log", log, False)).ended
    assert watch.told == []


def test_log_from_a_pipe_is_told_to_be_a_file(capfd, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(log_of(FINISHED).read_bytes())))
    assert main(["--file", "-", "--once"]) == 1
    assert "a log cannot be read from a pipe" in capfd.readouterr().err


def test_folder_given_as_a_host_leads_to_the_path(here, capfd, monkeypatch):
    monkeypatch.setattr("socket.getaddrinfo", Mock(side_effect=socket.gaierror))
    assert main(["vine-run-info", "--once"]) == 1
    assert "wqtop ./vine-run-info" in capfd.readouterr().err


def test_packed_log_under_any_name_is_read_beside_saved_records(tmp_path, report):
    (tmp_path / "packed").write_bytes(gzip.compress(log_of(FINISHED).read_bytes()))
    (tmp_path / "saved").write_bytes(array(summary()))
    found = report(tmp_path / "packed", tmp_path / "saved", tmp_path / "absent")
    assert sorted(manager["source"] for manager in found["managers"]) == ["file", "log"]
    assert [error["message"] for error in found["errors"]] == ["no such file or directory"]


@pytest.mark.parametrize("flag", ["--file", "--replay"])
def test_folder_without_a_log_is_refused_before_a_screen_opens(flag, tmp_path, monkeypatch):
    monkeypatch.setattr("wqtop.opening._SECONDS_BEFORE_PAINTING", 60)
    feed = opening.open_feed(settings.read([flag, str(tmp_path)], {}, terminal=True))
    assert "no transactions log here" in feed.first.errors[0].message


def test_parsl_that_started_no_manager_is_pointed_to_its_newest_log(tmp_path, report):
    for age, name in enumerate(("001", "000")):
        (tmp_path / "runinfo" / name).mkdir(parents=True)
        (log := tmp_path / "runinfo" / name / "parsl.log").touch()
        os.utime(log, (NOW - age, NOW - age))
    assert report(tmp_path)["errors"][0]["message"].endswith("runinfo/001/parsl.log")


async def test_growing_log_is_followed_through_a_half_written_line_to_its_end(tmp_path):
    data, path, snapshots = log_of(FINISHED).read_bytes(), tmp_path / "log", []
    middle = data.index(b" DONE ") + 3
    path.write_bytes(data[:middle])
    with closing(opened(path)) as feed, pytest.MonkeyPatch.context() as patch:
        patch.setattr("wqtop.sources.logs.reader._QUIET_SECONDS", 10**10)  # its lines are old
        following = asyncio.create_task(feed.follow(snapshots.append))
        while len(snapshots) < 2 and not following.done():
            await asyncio.sleep(0.01)
        with path.open("ab") as file:
            file.write(data[middle:])
        await asyncio.wait_for(following, 60)
    (before,), (after,) = snapshots[0].managers, snapshots[-1].managers
    assert (before.run.log.tasks.succeeded, before.run.log.exited) == (0, False)
    assert (after.run.log.tasks.succeeded, after.run.log.skipped, after.run.log.exited) == (outcomes(FINISHED), 0, True)


async def test_lines_written_just_before_the_manager_was_seen_to_end_are_read(tmp_path, monkeypatch):
    log, path = Lines(), tmp_path / "log"
    path.write_text(log.start() + log.submit(0, 1))

    def write_and_end(*_, **__):
        with path.open("a") as file:
            file.write(log.submit(1, 2))
        return False

    monkeypatch.setattr(Follower, "alive", write_and_end)
    with closing(opened(path)) as feed:
        (manager,) = (await feed.read_once()).managers
    assert manager.tasks.waiting == 2


def whole_run(began, tasks):
    log = Lines("wq", pid=began, start=START + began)
    return log.start() + "".join(log.submit(1, task + 1) for task in range(tasks)) + log.end(2)


@pytest.mark.parametrize(("name", "mode"), [("other", "w"), ("log", "a"), ("log", "w")])
async def test_run_that_begins_later_gets_a_row_of_its_own(name, mode, tmp_path):
    (tmp_path / "log").write_text(whole_run(100, tasks=1))
    os.utime(tmp_path / "log", (0, 0))
    async with watching(opened(tmp_path)) as viewer:
        await viewer.until(lambda: viewer.waiting == [1])
        with (tmp_path / name).open(mode) as file:
            file.write(whole_run(200, tasks=2))
        await viewer.until(lambda: 2 in viewer.waiting)
        await some_rounds()
    assert (sorted(viewer.waiting), viewer.errors) == ([1, 2], "")


async def test_search_that_is_not_due_is_made_on_request_and_reads_no_log_again(here, monkeypatch):
    monkeypatch.setattr("wqtop.feeds.logs._SEARCH_SECONDS", 10**6)
    async with watching(opened(here)) as viewer:
        await viewer.until(lambda: len(viewer.waiting) == 2)
        monkeypatch.setattr(runs, "runs_in", reading := Mock(wraps=runs.runs_in))
        (here / "log").write_text(whole_run(100, tasks=1))
        await some_rounds()
        assert len(viewer.waiting) == 2
        viewer.control(refreshes=1)
        await viewer.until(lambda: len(viewer.waiting) == 3)
    assert reading.call_count == 1


async def test_log_that_was_found_before_its_first_line_has_one_row(tmp_path, monkeypatch):
    monkeypatch.setattr("wqtop.sources.logs.reader._QUIET_SECONDS", 10**10)
    (tmp_path / "log").write_text("# time manager_pid MANAGER START|END\n")
    async with watching(opened(tmp_path)) as viewer:
        await viewer.until(lambda: viewer.waiting)
        with (tmp_path / "log").open("a") as file:
            file.write(whole_run(100, tasks=1))
        await viewer.until(lambda: viewer.waiting == [1])
        viewer.control(refreshes=1)
        await some_rounds()
    assert viewer.waiting == [1]


async def test_screen_sees_progress_and_can_quit_while_the_disk_hangs(monkeypatch):
    released, steps = threading.Event(), []

    def poll(follower, budget):
        steps.append(budget)
        if len(steps) > 1:
            released.wait(60)
        return replace(real.run_log(FINISHED), exited=False, progress=0.25)

    monkeypatch.setattr(Follower, "poll", poll)
    async with watching(opened(log_of(FINISHED))) as viewer:
        await viewer.until(lambda: viewer.waiting and len(steps) == 2)
    assert (viewer.status.run.log.progress, len(steps)) == (0.25, 2)
    released.set()


async def test_log_replays_with_seeking_and_ends_as_when_it_is_opened():
    with closing(opened(log_of(FINISHED))) as feed:
        (whole,) = (await feed.read_once()).managers
    async with watching(
        opening.open_feed(settings.read(["--replay", str(log_of(FINISHED))], {}, terminal=True))
    ) as viewer:
        viewer.control(paused=True, seek=Seek("seconds", 1e9), seeks=1)
        await viewer.until(lambda: viewer.waiting and viewer.status.run.log.exited)
        assert (viewer.status.tasks, viewer.status.state) == (whole.tasks, whole.state)
        viewer.control(seek=Seek("seconds", -1e9), seeks=2)
        await viewer.until(lambda: viewer.waiting and not viewer.status.run.log.exited)
        assert viewer.status.run.log.tasks.succeeded == 0


async def test_screen_offers_the_runs_here_only_for_want_of_a_manager(here):
    async with watching(monitor(pollers=[OfferedRuns], live="all")) as viewer:
        await viewer.until(lambda: len(viewer.waiting) == 2)
        viewer.control(selected=viewer.status.key, refreshes=1)
        await some_rounds()
        assert (viewer.feed.managers_asked, viewer.errors) == (0, "")
    with FakeManager() as manager:
        async with watching(monitor(pollers=[OfferedRuns], named=(manager.target,), speed=5)) as viewer:
            viewer.control(interval=0.5)
            await viewer.until(lambda: manager.requests.count("resources_status") > 5)
    assert len(viewer.waiting) == 1


def test_bare_report_names_the_logs_here(here, capfd, monkeypatch):
    monkeypatch.delenv("WQTOP_NO_LOCAL")
    monkeypatch.setattr("wqtop.feeds.local.pollers", lambda options: [])
    main(["--once"])
    said = capfd.readouterr().err
    assert "No manager of yours found on this machine. Could not read the catalog" in said
    assert "vine-run-info/second/vine-logs/transactions. To see what happened: wqtop ." in said


def test_follow_ends_at_once_on_a_log_that_no_process_here_writes(here, capfd, monkeypatch):
    monkeypatch.delenv("WQTOP_NO_LOCAL")
    monkeypatch.setattr("wqtop.sources.disks.is_local", lambda *_: True)  # on whatever disk
    monkeypatch.setattr("wqtop.sources.logs.reader._QUIET_SECONDS", 10**10)
    assert main(["vine-run-info/second", "--follow"]) == 0
