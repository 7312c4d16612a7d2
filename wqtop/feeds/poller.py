"""What a source needs to be polled by the Monitor, and the schedule on which that happens."""

import asyncio
from collections.abc import Mapping
from typing import Protocol

from wqtop.feeds.clock import Clock
from wqtop.ledger.ledger import Entry
from wqtop.ledger.options import Options
from wqtop.model import Controls, Reading
from wqtop.sources.failure import unforeseen

_LEAST_REST = 1
_REST_AFTER_FAULT = 30
_RETRY_SECONDS = (2, 4, 8, 16, 30, 60)


class PollContext(Protocol):
    """What pollers and watchers need of the Monitor."""

    options: Options
    controls: Controls
    clock: Clock

    @property
    def entries(self) -> Mapping[str, Entry]:
        """The managers by key. A thread may be changing it, so take `list(entries.values())` to go through them."""

    @property
    def managers_asked(self) -> int:
        """How many are asked directly."""

    async def post(self, reading: Reading) -> int:
        """Enter a reading that was made just now. Returns the bytes that recording it took."""

    def complain(self, source: str, message: str | None) -> None:
        """Show, or with None withdraw, a fault that no reading carries."""

    def rest(self, key: str, seconds: float | None) -> None:
        """Ask that manager at most every so many seconds, or with None at the usual pace again."""


class Poller:
    """A source that is read over and over, such as the catalog. It posts its readings to the context."""

    name = "poller"
    """The source under which a fault of our own is shown."""
    finds_managers = False
    """Then a report runs it before managers are asked. Any other runs after, and whenever a manager appears."""

    def __init__(self, context: PollContext) -> None:
        self.context = context

    async def poll(self, *, urgent: bool) -> float:
        """One round. Returns the seconds until the next. `urgent`: the user has asked for it."""
        raise NotImplementedError

    async def survey(self) -> None:
        """All that a single report needs."""
        await self.poll(urgent=True)

    def close(self) -> None:
        """Release what it holds open."""


class Schedule:
    """Runs one poller when it is due or asked for. A fault of our own costs only that round."""

    def __init__(self, poller: Poller) -> None:
        self.poller = poller
        self._context = poller.context
        self._source = f"reading {poller.name}"
        self._alarm = asyncio.Event()
        self._urgent = False
        self._early = False

    def wake(self, *, urgent: bool = False, early: bool = False) -> None:
        """Look at the controls again. An `early` round is made before it is due, an `urgent` one even while paused."""
        self._urgent |= urgent
        self._early |= early
        self._alarm.set()

    async def survey(self) -> None:
        try:
            await self.poller.survey()
        except Exception as error:
            self._context.complain(self._source, unforeseen(error))

    async def run(self) -> None:
        clock = self._context.clock
        while True:
            wait = await self._poll()
            due = clock.now() + wait
            await clock.sleep(_LEAST_REST)  # however often it is asked for
            await self._wait_until(due)

    async def _poll(self) -> float:
        urgent = self._urgent
        self._urgent = self._early = False
        try:
            wait = await self.poller.poll(urgent=urgent)
        except Exception as error:
            self._context.complain(self._source, unforeseen(error))
            return _REST_AFTER_FAULT
        self._context.complain(self._source, None)
        return wait

    async def _wait_until(self, due: float) -> None:
        clock = self._context.clock
        while not self._urgent:
            if self._context.controls.paused:
                await clock.sleep_until_woken(self._alarm, None)
            elif self._early or clock.now() >= due:
                return
            else:
                await clock.sleep_until_woken(self._alarm, due - clock.now())


def retry_after(failures: int) -> float:
    """The seconds to wait after so many failures in a row."""
    return _RETRY_SECONDS[min(failures, len(_RETRY_SECONDS)) - 1]
