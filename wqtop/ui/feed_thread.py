"""Runs a feed on a loop of its own. The screen's loop blocks when the terminal does; this one never waits for it."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from wqtop.feeds.feed import DRAIN_ON_EXIT, DRAIN_SECONDS, Feed
from wqtop.feeds.loop import new_loop
from wqtop.ledger.snapshot import Snapshot
from wqtop.model import Controls


class FeedThread:
    """The only link between the screen and a feed. Every public method but `run` is called from the screen's side."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self.latest = feed.first
        self._unread = False
        self._announce: Callable[[], object] = lambda: None
        self._loop = new_loop()
        self._stopping = asyncio.Event()
        self._idle = threading.Event()
        self._idle.set()

    def run(self, announce: Callable[[], object]) -> None:
        """Blocks until `stop`. `announce` is called when there is a Snapshot to take."""
        self._announce = announce

        async def follow() -> None:
            async with asyncio.TaskGroup() as tasks:
                following = tasks.create_task(self._feed.run(self._publish))
                await self._stopping.wait()
                await self._feed.suspend(DRAIN_ON_EXIT)
                following.cancel()

        self._idle.clear()
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(follow())
        finally:
            self._idle.set()

    def _publish(self, snapshot: Snapshot) -> None:
        """A Snapshot that is not taken is replaced by the next, and announced only once."""
        self.latest = snapshot
        if not self._unread:
            self._unread = True
            self._announce()

    def take(self) -> Snapshot:
        self._unread = False
        return self.latest

    def steer(self, controls: Controls) -> None:
        self._call(lambda: self._feed.steer(controls))

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Waits until no reply is under way, and asks nothing until the block ends."""
        if not self._idle.is_set():
            with suppress(TimeoutError):
                draining = asyncio.run_coroutine_threadsafe(self._feed.suspend(DRAIN_SECONDS), self._loop)
                draining.result(DRAIN_SECONDS + 1)
        yield
        self._call(self._feed.resume)

    def stop(self) -> None:
        self._call(self._stopping.set)

    def wait(self) -> None:
        self._idle.wait()

    def _call(self, action: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(action)
