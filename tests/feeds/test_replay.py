from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.feeds.watching import OPTIONS, SPEED, Viewer, monitor, some_rounds, watching
from tests.servers import REQUESTS, FakeCatalog, FakeManager, captures, listed, summary
from tests.sources.readings import KEY, START, record, round_of, story
from wqtop.feeds import watcher
from wqtop.feeds.loop import Clock
from wqtop.feeds.player import Player
from wqtop.ledger.ledger import Ledger
from wqtop.ledger.snapshot import Snapshot
from wqtop.model import Reading, Seek, State
from wqtop.model.options import Options
from wqtop.sources.recording import Recorder, Recording

STORY = story()
ROUNDS = {stage: round_of(stage, START) for stage in ("vine-full", "vine-category-too-big")}


class StoppedClock(Clock):
    """However long a seek takes, it shows no progress, so the next Snapshot is its result."""

    def now(self) -> float:
        return START


def player(path: Path, options: Options = OPTIONS, clock: Clock | None = None) -> Player:
    return Player(Recording(path), options, clock or StoppedClock())


def verdicts(snapshot: Snapshot) -> object:
    return [(one.key, one.state, one.since, one.findings, one.categories) for one in snapshot.managers], snapshot.events


def straight_to(moment: float, readings: list[Reading] = STORY) -> Snapshot:
    ledger = Ledger(OPTIONS, START)
    for reading in readings:
        if reading.at <= moment:
            ledger.apply(reading)
    return ledger.snapshot(moment)


async def seek(viewer: Viewer, wanted: Seek) -> float:
    """Returns the seconds into the recording."""
    await viewer.until(lambda: viewer.snapshot is not viewer.feed.first)
    shown = len(viewer.snapshots)
    viewer.control(seek=wanted, seeks=viewer.controls.seeks + 1)
    await viewer.until(lambda: len(viewer.snapshots) > shown)
    return viewer.snapshot.at - START


@pytest.fixture
def recorded(tmp_path: Path) -> Path:
    return record(tmp_path / "run", STORY)


async def test_replay_gives_every_verdict_that_was_shown_live(tmp_path: Path) -> None:
    path, real = tmp_path / "run", captures("7.16.4")
    with FakeManager() as manager, FakeCatalog(listed(summary(port=1, owner="other", tasks_waiting=3))) as catalog:
        feed = monitor(
            Recorder(path, "user1", Clock().now()), named=(manager.target,), catalogs=(catalog.target,), grace=0
        )
        async with watching(feed) as live:
            for stage, state in (("full", State.BUSY), ("category-too-big", State.STUCK), ("failing", State.WARNING)):
                manager.replies = {request: real[f"vine-{stage}.{request}"] for request in REQUESTS}
                await live.until(lambda: (one := live.snapshot.find(manager.address)) and one.state is state)  # noqa: B023
            manager.close()
            await live.until(lambda: "refused" in live.errors)
    with closing(Recording(path)) as recording:
        ledger = Ledger(feed.options, recording.start)
        replayed = [verdicts(ledger.snapshot(0))]
        for reading in recording.readings():
            ledger.apply(reading)
            replayed.append(verdicts(ledger.snapshot(0)))
    assert all(verdicts(snapshot) in replayed for snapshot in live.snapshots)
    with closing(player(path, feed.options)) as replay:
        assert verdicts(await replay.read_once()) == replayed[-1]


async def test_snapshot_says_when_recording_slows_the_polling(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(watcher, "_RECORDED_BURST", 1)
    monkeypatch.setattr(watcher, "_RECORDED_SUMMARY_BYTES", 3)
    with FakeManager() as manager:
        async with watching(monitor(Recorder(tmp_path / "run", "", Clock().now()), named=(manager.target,))) as viewer:
            await viewer.until(lambda: viewer.waiting and "only every" in " ".join(viewer.status.limits))


async def test_watching_goes_on_when_the_recording_stops(tmp_path: Path) -> None:
    recorder = Recorder(tmp_path / "run", "", Clock().now())
    with FakeManager(summary(tasks_waiting=5)) as manager:
        async with watching(monitor(recorder, named=(manager.target,))) as viewer:
            await viewer.until(lambda: viewer.waiting == [5] and viewer.snapshot.recording)
            recorder.failure = "the recording stopped: no space left on device"
            manager.report(tasks_waiting=6)
            await viewer.until(lambda: viewer.waiting == [6] and "no space left" in viewer.errors)
            assert not viewer.snapshot.recording


async def test_seeking_back_and_forth_shows_what_playing_straight_would(recorded: Path) -> None:
    async with watching(player(recorded)) as viewer:
        viewer.control(paused=True)
        for amount, moment in ((300, 300), (-245, 55), (500, 555), (-5, 550), (-1e9, 0), (1e9, 600), (-375, 225)):
            assert await seek(viewer, Seek("seconds", amount)) == moment
            assert verdicts(viewer.snapshot) == verdicts(straight_to(START + moment))


async def test_step_moves_by_one_round_of_readings_either_way(recorded: Path) -> None:
    async with watching(player(recorded)) as viewer:
        viewer.control(paused=True)
        heard = []
        for direction in (1, 1, 1, -1, -1, 1):
            await seek(viewer, Seek("readings", direction))
            status = viewer.snapshot.find(KEY)
            heard.append(status and status.run.heard and status.run.heard - START)
    assert heard == [10, 20, 30, 20, 10, 20]


async def test_next_and_previous_event(recorded: Path) -> None:
    moments = sorted({event.at - START for event in straight_to(START + 600).events})
    assert len(moments) >= 3
    async with watching(player(recorded)) as viewer:
        viewer.control(paused=True)
        assert [await seek(viewer, Seek("events", 1)) for _ in moments] == moments
        assert [await seek(viewer, Seek("events", -1)) for _ in moments] == [*reversed(moments[:-1]), 0]


async def test_pause_holds_and_speed_runs_to_the_end(recorded: Path) -> None:
    end = verdicts(straight_to(START + 600))
    async with watching(player(recorded, clock=Clock(SPEED))) as viewer:
        viewer.control(paused=True)
        await some_rounds()
        assert viewer.snapshot.at == START
        viewer.control(paused=False, speed=5000)
        await viewer.until(lambda: verdicts(viewer.snapshot) == end and viewer.snapshot.at == START + 600)


async def test_recording_that_was_cut_short_can_be_sought_in(recorded: Path) -> None:
    recorded.write_bytes(recorded.read_bytes()[:-200])
    async with watching(player(recorded)) as viewer:
        viewer.control(paused=True)
        end = await seek(viewer, Seek("seconds", 1e9))
        assert await seek(viewer, Seek("seconds", 150 - end)) == 150
        assert verdicts(viewer.snapshot) == verdicts(straight_to(START + 150))
        assert not viewer.errors


async def test_report_on_hours_of_readings_skims_them_and_ends_as_playing_them_all_does(tmp_path: Path) -> None:
    gone = [replace(one, source="10.0.0.2:1") for one in STORY[1:]]
    readings = [*gone, replace(STORY[1], at=START + 600)]
    for seconds in range(600, 7200, 10):
        stage = "vine-category-too-big" if seconds > 3000 else "vine-full"
        readings += [replace(one, at=START + seconds) for one in ROUNDS[stage]]
    with closing(player(record(tmp_path / "run", readings))) as replay:
        skimmed = await replay.read_once()
    with closing(Recording(tmp_path / "run")) as recording:
        assert len(list(recording.readings(skim_until=START + 7200))) < len(readings) / 10
    whole = straight_to(START + 7200, readings)
    assert [(one.key, one.state, one.tasks) for one in skimmed.managers] == [
        (one.key, one.state, one.tasks) for one in whole.managers
    ]
    assert skimmed.managers[0].since == pytest.approx(whole.managers[0].since, abs=300)
