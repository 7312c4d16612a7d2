"""Sources that are read over and over, the schedule on which that happens, and the catalog as the first of them."""

import asyncio
from collections.abc import Mapping
from typing import Protocol

from msgspec.structs import replace

from wqtop.feeds.loop import Clock
from wqtop.ledger.entry import Entry
from wqtop.model import Controls, Reading
from wqtop.model.options import Options
from wqtop.sources.catalog import Catalog
from wqtop.sources.failure import unforeseen
from wqtop.sources.read_ahead import ReadAhead

SECOND_READING_SECONDS = 1.5
"""A report waits this long between its two readings, where a verdict needs two."""

_LEAST_REST = 1
_REST_AFTER_FAULT = 30
_RETRY_SECONDS = (2, 4, 8, 16, 30, 60)

_CATALOG_SECONDS = 30  # half the time between two reports of a manager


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
    """A report runs such a poller before it asks managers. Any other runs after, and whenever a manager appears."""
    comes_last = False
    """A report runs it after all others, since it needs what they have found."""

    def __init__(self, context: PollContext) -> None:
        self.context = context

    async def poll(self, *, urgent: bool) -> float:
        """One round. Returns the seconds until the next. `urgent`: the user has asked for it."""
        raise NotImplementedError

    async def read_once(self) -> None:
        """Read all that a single report needs."""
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

    async def read_once(self) -> None:
        try:
            await self.poller.read_once()
        except Exception as error:
            self._context.complain(self._source, unforeseen(error))

    async def run(self) -> None:
        clock = self._context.clock
        while True:
            urgent = self._urgent
            self._urgent = self._early = False
            try:
                wait = await self.poller.poll(urgent=urgent)
            except Exception as error:
                self._context.complain(self._source, unforeseen(error))
                wait = _REST_AFTER_FAULT
            else:
                self._context.complain(self._source, None)
            due = clock.now() + wait
            await clock.sleep(_LEAST_REST)  # however often it is asked for
            await self._wait_until(due)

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


class CatalogPoller(Poller):
    """Reads the catalog every half minute, and sooner after a failure."""

    name = "the catalog"
    finds_managers = True

    def __init__(self, context: PollContext, ahead: ReadAhead | None) -> None:
        super().__init__(context)
        options = context.options
        self._catalog = Catalog(options.catalogs, options.timeout, options.projects, options.where, options.proxies)
        self._failures = 0
        self._ahead = ahead
        self.tried = asyncio.Event()
        """It has answered or failed at least once."""

    async def poll(self, *, urgent: bool) -> float:
        reading = None
        if ahead := self._ahead:
            self._ahead, reading = None, await asyncio.to_thread(ahead.result, self._catalog)
            ahead.close()
        now = self.context.clock.now
        reading = replace(reading, at=now()) if reading else await self._catalog.read(now)
        await self.context.post(reading)
        self.tried.set()
        if reading.clock is None:
            self._failures += 1
            return retry_after(self._failures)
        self._failures = 0
        return _CATALOG_SECONDS
