"""Asks one manager, one request at a time, as often as it can bear."""

import asyncio
import random
from collections.abc import Callable

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis.batch.job_matching import is_loopback
from wqtop.feeds.pace import MAX_STALL, Pace
from wqtop.feeds.poller import PollContext
from wqtop.model import Lists, ListsReading, Manager, SummaryReading, Target, Trouble
from wqtop.model.manager import split_endpoint
from wqtop.sources.addresses import is_this_machine
from wqtop.sources.failure import SourceError, unforeseen
from wqtop.sources.lists import with_tasks, with_workers
from wqtop.sources.manager import Answer, ManagerClient

_LONGEST_BACK_OFF = 30
_LONGEST_BACK_OFF_IF_NEVER_READ = 120
_LONGEST_LIST_BACK_OFF = 300
_LONGEST_LIST_REST = 10
_LEAST_REST = 0.25
_MANY_MANAGERS = 40
_SECOND_READING_SECONDS = 1.5
_INLINE_BYTES = 2**16


def client_for(key: str, named: Target | None, context: PollContext) -> ManagerClient:
    """`named` is the manager as the user named it. The TLS flags are for such managers only."""

    async def mark_silent(seconds: float) -> None:
        await context.post(Trouble(context.clock.now(), key, "silent", f"no reply in {words.duration(seconds)}"))

    options = context.options
    host, port = split_endpoint(key)
    return ManagerClient(
        Target(host, port or 0),
        options.timeout,
        mark_silent,
        tls=options.tls and named is not None,
        server_name=(options.server_name or named.host) if named else None,
    )


class Watcher:
    """Reads one manager in rounds: its summary, then its lists of workers and tasks if they are due.

    A round waits for the interval, for what the `Pace` demands, and after a failure for longer each time.
    """

    def __init__(
        self, key: str, client: ManagerClient, context: PollContext, connections: asyncio.Semaphore, *, named: bool
    ) -> None:
        """`connections` is shared by all watchers, and counts the descriptors that they may use."""
        self._connections = connections
        self._wants_password = False
        self._started_when_asked: float | None = None
        self.wanted = True
        self.asking = False
        self._key = key
        self._client = client
        self._context = context
        self._clock = context.clock
        self._named = named
        self._pace = Pace()
        self._alarm = asyncio.Event()
        self._urgent = self._all_tasks = self._answered = False
        self._failures = self._list_failures = 0
        self._asked_at = self._listed_at = 0.0
        self._rest: float | None = None
        self._counters_when_listed: object = None
        self._stagger = random.uniform(0.5, 1)

    def wake(self, *, urgent: bool = False, all_tasks: bool = False) -> None:
        """Look at the controls again. `urgent` asks as soon as the pace allows, `all_tasks` also for any task list."""
        self._urgent |= urgent or all_tasks
        self._all_tasks |= all_tasks
        self._alarm.set()

    def set_wanted(self, wanted: bool) -> None:
        if wanted != self.wanted:
            self.wanted = wanted
            self.wake()

    def rest(self, seconds: float | None) -> None:
        """Leave at least so long between rounds, unless the user asks."""
        if seconds != self._rest:
            self._rest = seconds
            self.wake()

    async def watch(self) -> None:
        """Returns once it is no longer wanted, but never in the middle of a request."""
        while self.wanted:
            if self._context.controls.paused and not self._urgent:
                await self._clock.sleep_until_woken(self._alarm, None)
            elif (wait := self._seconds_to_next_round()) > 0:
                await self._clock.sleep_until_woken(self._alarm, wait)
            else:
                urgent, self._urgent = self._urgent, False
                await self._round(urgent=urgent)

    async def visit(self, patience: float) -> None:
        """One reading for a report, and a second only if a verdict needs it."""
        self._client.patience = patience
        await self._round(urgent=True)
        if self._context.options.lists in ("cheap", "all") and self._needs_second_reading():
            await self._clock.sleep(_SECOND_READING_SECONDS)
            await self._round(urgent=True)

    @property
    def _is_visit(self) -> bool:
        return self._client.patience is not None

    def _needs_second_reading(self) -> bool:
        entry = self._context.entries.get(self._key)
        if entry is None or self._failures or self._context.options.keep_records:
            return False
        return entry.status.needs_second_reading

    def _seconds_to_next_round(self) -> float:
        now, interval = self._clock.now(), self._context.controls.interval
        if self._urgent:
            return max(self._pace.summary.wait(now, urgent=True), self._asked_at + _LEAST_REST - now)
        if self._wants_password and not self._has_restarted():
            return interval
        if self._failures:
            longest = _LONGEST_BACK_OFF if self._named or self._answered else _LONGEST_BACK_OFF_IF_NEVER_READ
            return self._asked_at + max(_backed_off(interval, self._failures - 1, longest), interval) - now
        # On a common beat, the answers of many managers share one repaint.
        next_beat = (self._asked_at // interval + 1) * interval
        return max(self._pace.summary.wait(now), next_beat - now, self._asked_at + (self._rest or 0) - now)

    def _started(self) -> float | None:
        entry = self._context.entries.get(self._key)
        return entry.observed.manager.started if entry else None

    def _has_restarted(self) -> bool:
        """As a catalog or a log tells. Until then a manager that wants a password would only log another failure."""
        self._started_when_asked = self._started_when_asked or self._started()
        return self._started() not in (None, self._started_when_asked)

    async def _round(self, *, urgent: bool) -> None:
        async with self._connections:
            if self.wanted:
                await self._ask(urgent=urgent)

    async def _ask(self, *, urgent: bool) -> None:
        self._wants_password, self._started_when_asked = False, self._started()
        self.asking = True
        self._asked_at = self._clock.now()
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
        self._failures += 1
        self._wants_password = error.cause == "password"
        self._asked_at = self._clock.now()
        here = error.cause == "refused" and self._is_on_this_machine()
        await self._context.post(Trouble(self._asked_at, self._key, error.cause, str(error), here))

    def _is_on_this_machine(self) -> bool:
        """In a catalog's record, a loopback address stands for the catalog's machine."""
        host, _ = split_endpoint(self._key)
        entry = self._context.entries.get(self._key)
        only_listed = entry is not None and not (entry.observed.named or entry.observed.process)
        if only_listed and is_loopback(host):
            return all(is_this_machine(catalog.host) for catalog in self._context.options.catalogs)
        return is_this_machine(host)

    async def _read_summary(self) -> Manager:
        entry = self._context.entries.get(self._key)
        listing = entry and entry.observed.listing
        manager, answer = await self._client.summary(listing.manager if listing else None)
        self._answered, now = True, self._clock.now()
        self._pace.asked_summary(manager, answer, self._context.controls.interval, now)
        period = max(self._pace.summary.period(now), self._rest or 0)
        reading = SummaryReading(now, self._key, manager, round(period) if self._is_slow(period) else None)
        self._pace.summary.recorded(await self._context.post(reading), now)
        return manager

    def _lists_are_due(self, manager: Manager, urgent: bool) -> bool:
        if self._key not in self._context.entries or self._context.options.lists == "none":
            return False
        now = self._clock.now()
        if urgent:
            return self._is_visit or self._pace.lists.wait(now, urgent=True) <= 0
        return self._pace.lists.wait(now) <= 0 and now - self._listed_at >= self._list_rest(manager)

    def _list_rest(self, manager: Manager) -> float:
        """The seconds to leave between two readings of the lists, whatever the pace would allow."""
        back_off = 0.0
        if self._list_failures:
            back_off = _backed_off(self._context.controls.interval, self._list_failures, _LONGEST_LIST_BACK_OFF)
        if not self._has_two_lists():
            return back_off
        if _counters(manager) == self._counters_when_listed:
            return max(back_off, _LONGEST_LIST_REST)
        return max(back_off, self._rest_among_many())

    def _has_two_lists(self) -> bool:
        """Some verdicts need two readings, so the lists rest only after those."""
        entry = self._context.entries.get(self._key)
        return entry is not None and entry.observed.list_readings >= 2 and entry.observed.lists.workers is not None

    def _rest_among_many(self) -> float:
        """Reading every list of hundreds of managers each round would take a third of a core, all in one burst."""
        count, controls = self._context.managers_asked, self._context.controls
        if count <= _MANY_MANAGERS or self._key == controls.selected:
            return 0
        return min(controls.interval * count / _MANY_MANAGERS, _LONGEST_LIST_REST) * self._stagger

    def _wants_tasks(self, cost: float) -> bool:
        wanted = self._context.options.lists
        return self._all_tasks or wanted == "all" or (wanted == "cheap" and cost <= MAX_STALL)

    async def _read_lists(self, manager: Manager) -> None:
        cost = self._pace.task_list_cost(manager)
        wants_tasks = self._wants_tasks(cost)
        lists = Lists(task_cost=None if wants_tasks else round(cost, 1))
        workers = tasks = None
        try:
            workers = await self._client.workers()
            if not self.wanted:
                return  # half a reading would weaken the verdict that stays on show
            if wants_tasks:
                self._all_tasks = False
                tasks = await self._client.tasks()
        except SourceError as error:
            lists = replace(lists, faults=(f"{'task' if workers else 'worker'} list: {error}",))
        now = self._clock.now()
        self._pace.asked_lists(workers, tasks, manager.tasks.unfinished, now)
        if workers and wants_tasks and not tasks:
            self._pace.lost_task_list(manager, now)
        lists = await self._parse(with_tasks, await self._parse(with_workers, lists, workers), tasks)
        self._counters_when_listed, self._listed_at = _counters(manager), now
        await self._post_lists(lists, wants_tasks)

    async def _post_lists(self, lists: Lists, wants_tasks: bool) -> None:
        is_whole = lists.workers is not None and (lists.groups is not None or not wants_tasks)
        self._list_failures = 0 if is_whole else self._list_failures + 1
        period = self._pace.lists.period(self._listed_at)
        if self._is_slow(period / 2):  # to skip every other round is not worth telling
            lists = replace(lists, period=round(period))
        size = await self._context.post(ListsReading(self._clock.now(), self._key, lists))
        self._pace.lists.recorded(size, self._listed_at)

    async def _parse(self, read: Callable[..., Lists], lists: Lists, answer: Answer | None) -> Lists:
        if answer is None:
            return lists
        keep = self._context.options.keep_records
        if len(answer.data) < _INLINE_BYTES:
            return read(lists, answer.data, keep_records=keep)
        return await asyncio.to_thread(read, lists, answer.data, keep_records=keep)

    def _is_slow(self, period: float) -> bool:
        return period > self._context.controls.interval + 0.5 and not self._is_visit


def _backed_off(interval: float, failures: int, longest: float) -> float:
    return min(interval * 2.0 ** min(failures, 16), longest)


def _counters(manager: Manager) -> object:
    """While these stand still, so do the lists."""
    return (manager.started, manager.tasks, manager.dispatched, manager.workers, manager.used, manager.blocked_hosts)
