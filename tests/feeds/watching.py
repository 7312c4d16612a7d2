"""Runs a feed as a screen would."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from msgspec.structs import replace

from wqtop.feeds.feed import Feed
from wqtop.feeds.loop import Clock
from wqtop.feeds.monitor import Monitor
from wqtop.feeds.poller import PollContext, Poller
from wqtop.ledger.snapshot import Snapshot, Status
from wqtop.model import Controls
from wqtop.model.options import Options
from wqtop.sources.recording import Recorder

SPEED = 50
INTERVAL = 2
OPTIONS = Options(user="user1", interval=INTERVAL, timeout=20)


def monitor(
    recorder: Recorder | None = None,
    pollers: Sequence[Callable[[PollContext], Poller]] = (),
    speed: float = SPEED,
    **options: Any,
) -> Monitor:
    """Its schedule is the real one, on a fast clock. `timeout` is the network's, and so in real seconds."""
    return Monitor(replace(OPTIONS, **options), Clock(speed), recorder, pollers)


class Viewer:
    def __init__(self, feed: Feed) -> None:
        self.feed = feed
        self.snapshots = [feed.first]
        self.controls = Controls(INTERVAL)
        self.task = asyncio.create_task(feed.run(self.snapshots.append))

    @property
    def snapshot(self) -> Snapshot:
        return self.snapshots[-1]

    @property
    def status(self) -> Status:
        return self.snapshot.managers[0]

    @property
    def waiting(self) -> list[int | None]:
        return [status.run.manager.tasks.waiting for status in self.snapshot.managers]

    @property
    def errors(self) -> str:
        return "\n".join(f"{fault.source}: {fault.message}" for fault in self.snapshot.errors)

    def control(self, **changes: Any) -> None:
        self.controls = replace(self.controls, **changes)
        self.feed.steer(self.controls)

    async def until(self, holds: Callable[[], object]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(60):
                while not holds() and not self.task.done():
                    await asyncio.sleep(0.005)
        if self.task.done():
            self.task.result()
        assert holds(), (self.waiting, self.errors)


@asynccontextmanager
async def watching(feed: Feed) -> AsyncIterator[Viewer]:
    viewer = Viewer(feed)
    try:
        yield viewer
    finally:
        viewer.task.cancel()
        with suppress(asyncio.CancelledError):
            await viewer.task
        feed.close()


async def some_rounds() -> None:
    """Time for what must not happen."""
    await asyncio.sleep(6 * INTERVAL / SPEED)
