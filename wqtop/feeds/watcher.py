"""Asks one manager, one request at a time, as often as it can bear."""

import asyncio
import random
from collections.abc import Callable
from typing import Protocol

from msgspec.structs import replace

from wqtop import words
from wqtop.feeds.feed import Clock, sleep_until_woken
from wqtop.feeds.pace import MAX_STALL, Pace
from wqtop.ledger.ledger import Entry
from wqtop.ledger.options import Options
from wqtop.model import Controls, Lists, ListsReading, Manager, Reading, SummaryReading, Target, Trouble
from wqtop.sources.failure import SourceError, unforeseen
from wqtop.sources.lists import with_tasks, with_workers
from wqtop.sources.manager import Answer, ManagerClient

_LONGEST_BACK_OFF = 30
_LONGEST_BACK_OFF_IF_NEVER_READ = 120
_LONGEST_LIST_REST = 10
_CROWD = 40
_SECOND_READING_SECONDS = 1.5
_INLINE_BYTES = 2**16


class WatchContext(Protocol):
    """What a watcher needs of the monitor."""

    options: Options
    controls: Controls
    clock: Clock

    @property
    def crowd(self) -> int:
        """How many managers are asked directly."""

    def entry(self, key: str) -> Entry | None: ...

    async def post(self, reading: Reading) -> int:
        """Stamps the reading with the time, and returns the bytes that recording it took."""


class Watcher:
    def __init__(self, key: str, target: Target, context: WatchContext, *, named: Target | None) -> None:
        options = context.options
        self._key = key
        self._context = context
        self._named = named is not None
        self._client = ManagerClient(
            target,
            options.timeout,
            self._mark_silent,
            tls=options.tls and self._named,
            server_name=(options.server_name or named.host) if named else None,
        )
        self._pace = Pace()
        self._alarm = asyncio.Event()
        self._urgent = self._all_tasks = self._answered = False
        self._failures = self._list_failures = 0
        self._asked = self._listed = self._retry_lists = 0.0
        self._counters: object = None
        self._stagger = random.uniform(0.5, 1)
        self.wanted = True
        self.asking = False

    def wake(self, *, urgent: bool = False, all_tasks: bool = False) -> None:
        self._urgent |= urgent or all_tasks
        self._all_tasks |= all_tasks
        self._alarm.set()

    async def watch(self) -> None:
        """Returns once it is no longer wanted, but never in the middle of a request."""
        while self.wanted:
            if self._context.controls.paused and not self._urgent:
                await sleep_until_woken(self._alarm, None)
            elif (wait := self._wait()) > 0:
                await sleep_until_woken(self._alarm, wait)
            else:
                urgent, self._urgent = self._urgent, False
                await self._round(urgent=urgent)

    async def visit(self, patience: float) -> None:
        """One reading for a report, and a second only if a verdict needs it."""
        self._client.patience = patience
        await self._round(urgent=True)
        if self._context.options.lists in ("cheap", "all") and self._needs_second_reading():
            await asyncio.sleep(_SECOND_READING_SECONDS)
            await self._round(urgent=True)

    def _needs_second_reading(self) -> bool:
        entry = self._context.entry(self._key)
        if entry is None or self._failures or self._context.options.keep_records:
            return False
        doubtful = any(finding.code == "manager-bound" and not finding.certain for finding in entry.status.findings)
        return doubtful or bool(entry.observed.past.openings)

    def _wait(self) -> float:
        now, interval = self._context.clock.now(), self._context.controls.interval
        if self._urgent:
            return max(self._pace.summary.wait(now, urgent=True), self._asked + 0.25 - now)
        if self._failures:
            longest = _LONGEST_BACK_OFF if self._named or self._answered else _LONGEST_BACK_OFF_IF_NEVER_READ
            return self._asked + max(_backed_off(interval, self._failures - 1, longest), interval) - now
        # On a common beat, the answers of many managers share one repaint.
        return max(self._pace.summary.wait(now), (self._asked // interval + 1) * interval - now)

    async def _round(self, *, urgent: bool) -> None:
        self.asking, self._asked = True, self._context.clock.now()
        try:
            manager = await self._read_summary()
            if self.wanted and self._lists_are_due(manager, urgent):
                await self._read_lists(manager)
        except SourceError as error:
            await self._fail(error)
        except Exception as error:
            await self._fail(SourceError(unforeseen(error)))
        else:
            self._failures = 0
        finally:
            self.asking = False

    async def _fail(self, error: SourceError) -> None:
        self._failures, self._asked = self._failures + 1, self._context.clock.now()
        await self._context.post(Trouble(0, self._key, error.cause, str(error)))

    async def _read_summary(self) -> Manager:
        context = self._context
        entry = context.entry(self._key)
        listing = entry and entry.observed.listing
        manager, answer = await self._client.summary(listing.manager if listing else None)
        self._answered, now = True, context.clock.now()
        self._pace.asked_summary(manager, answer, context.controls.interval, now)
        reading = SummaryReading(0, self._key, manager, self._slowed(self._pace.summary.period(now)))
        self._pace.summary.recorded(await context.post(reading), now)
        return manager

    def _lists_are_due(self, manager: Manager, urgent: bool) -> bool:
        entry, now = self._context.entry(self._key), self._context.clock.now()
        if entry is None or self._context.options.lists == "none":
            return False
        if urgent:
            return self._client.patience is not None or self._pace.lists.wait(now, urgent=True) <= 0
        settled = entry.observed.past.list_readings >= 2 and entry.observed.lists.workers is not None
        rest = _LONGEST_LIST_REST if _counters(manager) == self._counters else self._rest_in_a_crowd()
        return (
            not (settled and now - self._listed < rest) and self._pace.lists.wait(now) <= 0 and now >= self._retry_lists
        )

    def _rest_in_a_crowd(self) -> float:
        """Reading every list of hundreds of managers each round would take a third of a core, all in one burst."""
        if self._context.crowd <= _CROWD or self._key == self._context.controls.selected:
            return 0
        return min(self._context.controls.interval * self._context.crowd / _CROWD, _LONGEST_LIST_REST) * self._stagger

    async def _read_lists(self, manager: Manager) -> None:
        context = self._context
        cost = self._pace.task_list_cost(manager)
        wants_tasks = (
            context.options.lists == "all"
            or self._all_tasks
            or (context.options.lists == "cheap" and cost <= MAX_STALL)
        )
        lists = Lists(task_cost=None if wants_tasks else round(cost, 1))
        workers = tasks = None
        try:
            workers = await self._client.workers()
            if not self.wanted:
                return  # half a reading would weaken the verdict that stays on show
            self._all_tasks &= not wants_tasks
            tasks = await self._client.tasks() if wants_tasks else None
        except SourceError as error:
            lists = replace(lists, faults=(f"{'task' if workers else 'worker'} list: {error}",))
        now = context.clock.now()
        self._pace.asked_lists(workers, tasks, manager.tasks.unfinished, now)
        if workers and wants_tasks and not tasks:
            self._pace.lost_task_list(manager, now)
        for answer, read in ((workers, with_workers), (tasks, with_tasks)):
            if answer:
                lists = await self._parse(read, lists, answer)
        whole = lists.workers is not None and (lists.groups is not None or not wants_tasks)
        self._list_failures = 0 if whole else self._list_failures + 1
        self._retry_lists = 0 if whole else now + _backed_off(context.controls.interval, self._list_failures, 300)
        self._counters, self._listed = _counters(manager), now
        period = self._pace.lists.period(now)
        lists = replace(lists, period=self._slowed(period / 2) and round(period))
        self._pace.lists.recorded(await context.post(ListsReading(0, self._key, lists)), now)

    async def _parse(self, read: Callable[..., Lists], lists: Lists, answer: Answer) -> Lists:
        keep = self._context.options.keep_records
        if len(answer.data) < _INLINE_BYTES:
            return read(lists, answer.data, keep_records=keep)
        return await asyncio.to_thread(read, lists, answer.data, keep_records=keep)

    def _slowed(self, wait: float) -> float | None:
        return round(wait) if wait > self._context.controls.interval + 0.5 and self._client.patience is None else None

    async def _mark_silent(self, seconds: float) -> None:
        await self._context.post(Trouble(0, self._key, "silent", f"no reply in {words.duration(seconds)}"))


def _backed_off(interval: float, failures: int, longest: float) -> float:
    return min(interval * 2.0 ** min(failures, 16), longest)


def _counters(manager: Manager) -> object:
    """While these stand still, so do the lists."""
    return (manager.started, manager.tasks, manager.dispatched, manager.workers, manager.used, manager.blocked_hosts)
