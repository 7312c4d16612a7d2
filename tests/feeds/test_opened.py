import asyncio
import gzip
import json
import shutil
import threading
from contextlib import closing

import pytest
from msgspec.structs import replace

from tests.feeds.watching import OPTIONS, SPEED, monitor, some_rounds, watching
from tests.logs import real
from tests.servers import FakeManager, array, summary
from wqtop import opening, settings
from wqtop.cli import main
from wqtop.feeds.clock import Clock
from wqtop.feeds.opened import OfferedRuns, OpenedLogs
from wqtop.model import Seek
from wqtop.sources.logs.follower import Follower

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
    return OpenedLogs([path], [], OPTIONS, Clock(SPEED))


def succeeded(report):
    return [manager["tasks"]["succeeded"] for manager in report["managers"]]


@pytest.mark.parametrize("line", [".", "vine-run-info/", "--file vine-run-info", ". vine-run-info/first"])
def test_folder_gives_one_row_for_each_run(line, here, report):
    found = report(*line.split())
    assert sorted(succeeded(found)) == sorted([outcomes(FINISHED), outcomes(KILLED)])
    assert ({manager["source"] for manager in found["managers"]}, found["errors"]) == ({"log"}, [])


def test_packed_log_under_any_name_is_read_beside_saved_records(tmp_path, report):
    (tmp_path / "packed").write_bytes(gzip.compress(log_of(FINISHED).read_bytes()))
    (tmp_path / "saved").write_bytes(array(summary()))
    found = report(tmp_path / "packed", tmp_path / "saved", tmp_path / "absent")
    assert sorted(manager["source"] for manager in found["managers"]) == ["file", "log"]
    assert [error["message"] for error in found["errors"]] == ["no such file or directory"]


@pytest.mark.parametrize("flag", ["--file", "--replay"])
def test_folder_without_a_log_is_refused_before_a_screen_opens(flag, tmp_path):
    feed = opening.open_feed(settings.read([flag, str(tmp_path)], {}, terminal=True))
    assert "no transactions log here" in feed.first.errors[0].message


async def test_growing_log_is_followed_through_a_half_written_line_to_its_end(tmp_path):
    data, path, snapshots = log_of(FINISHED).read_bytes(), tmp_path / "log", []
    middle = data.index(b" DONE ") + 3
    path.write_bytes(data[:middle])
    with closing(opened(path)) as feed, pytest.MonkeyPatch.context() as patch:
        patch.setattr("wqtop.sources.logs.follower._QUIET_SECONDS", 10**10)  # its lines are old
        following = asyncio.create_task(feed.follow(snapshots.append))
        while len(snapshots) < 2 and not following.done():
            await asyncio.sleep(0.01)
        with path.open("ab") as file:
            file.write(data[middle:])
        await asyncio.wait_for(following, 60)
    (before,), (after,) = snapshots[0].managers, snapshots[-1].managers
    assert (before.log.tasks.succeeded, before.log.exited) == (0, False)
    assert (after.log.tasks.succeeded, after.log.skipped, after.log.exited) == (outcomes(FINISHED), 0, True)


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
    assert (viewer.status.log.progress, len(steps)) == (0.25, 2)
    released.set()


async def test_log_replays_with_seeking_and_ends_as_when_it_is_opened():
    with closing(opened(log_of(FINISHED))) as feed:
        (whole,) = (await feed.survey()).managers
    async with watching(
        opening.open_feed(settings.read(["--replay", str(log_of(FINISHED))], {}, terminal=True))
    ) as viewer:
        viewer.control(paused=True, seek=Seek("seconds", 1e9), seeks=1)
        await viewer.until(lambda: viewer.waiting and viewer.status.log.exited)
        assert (viewer.status.tasks, viewer.status.state) == (whole.tasks, whole.state)
        viewer.control(seek=Seek("seconds", -1e9), seeks=2)
        await viewer.until(lambda: viewer.waiting and not viewer.status.log.exited)
        assert viewer.status.log.tasks.succeeded == 0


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
    monkeypatch.setattr("wqtop.feeds.machine.pollers", lambda options: [])
    main(["--once"])
    said = capfd.readouterr().err
    assert "No manager of yours found on this machine. Could not read the catalog" in said
    assert "vine-run-info/first/vine-logs/transactions. To see what happened: wqtop ." in said


def test_follow_ends_at_once_on_a_log_that_no_process_here_writes(here, capfd, monkeypatch):
    monkeypatch.delenv("WQTOP_NO_LOCAL")
    monkeypatch.setattr("wqtop.sources.logs.writer.writer_would_be_seen", lambda *_: True)  # on whatever disk
    monkeypatch.setattr("wqtop.sources.logs.follower._QUIET_SECONDS", 10**10)
    assert main(["vine-run-info/second", "--follow"]) == 0
