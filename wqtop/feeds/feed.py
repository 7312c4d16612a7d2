"""What the screen and the reports draw Snapshots from, and the event loop that it runs on."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from wqtop import key_priority
from wqtop.ledger.ledger import Ledger
from wqtop.model import Controls, Reading, Snapshot
from wqtop.sources.failure import unforeseen

DRAIN_ON_EXIT = 0.5
DRAIN_SECONDS = 3
"""How long Ctrl-Z waits for replies under way: a list of 100,000 tasks takes two."""

Publish = Callable[[Snapshot], None]
T = TypeVar("T")


class Feed:
    """One Snapshot that never changes. Its subclasses follow a live pool or a recording."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.first = snapshot
        """What to show until `run` has published."""

    async def survey(self) -> Snapshot:
        """One Snapshot for a report."""
        return self.first

    async def run(self, publish: Publish) -> None:
        """Publish Snapshots for a screen until cancelled. `publish` must not block."""

    async def follow(self, publish: Publish) -> None:
        """Publish Snapshots so that no event is missed, and return if there can be no more."""
        publish(self.first)

    def steer(self, controls: Controls) -> None:
        """Called on the feed's own loop."""

    async def suspend(self, seconds: float) -> None:
        """Ask nothing more, and leave no manager with a reply that nobody reads."""

    def resume(self) -> None:
        """Undo `suspend`."""

    def close(self) -> None:
        """Release what the feed holds open."""


def enter(ledger: Ledger, reading: Reading) -> None:
    """A reading that cannot be judged is named as a fault, and the feed goes on."""
    try:
        ledger.apply(reading)
    except Exception as error:
        ledger.complain(reading.source, unforeseen(error))
    else:
        ledger.complain(reading.source, None)


class _Daemons(ThreadPoolExecutor):
    """A name look-up cannot be interrupted. In a pool it would hold up the others, and the exit."""

    def submit(self, work: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        future = Future[T]()

        def run() -> None:
            key_priority.allow_pauses()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work(*arguments, **keywords))
                except BaseException as error:
                    future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future


def new_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_Daemons())
    return loop
