"""Asks one manager, one request at a time, as often as it can bear.

A manager has one thread, and dispatches nothing while it answers.
"""

import asyncio
import random
import time
from collections.abc import Callable

from msgspec.structs import replace

from wqtop import words
from wqtop.feeds.poller import SECOND_READING_SECONDS, PollContext
from wqtop.model import Lists, ListsReading, Manager, SummaryReading, Target, Trouble
from wqtop.model.manager import split_endpoint
from wqtop.run.job_matching import is_loopback
from wqtop.sources.failure import NoManager, SourceError, unforeseen
from wqtop.sources.fragile import counted_summary
from wqtop.sources.listen_queue import HeldBack
from wqtop.sources.lists import with_tasks, with_workers
from wqtop.sources.manager import Answer, ManagerClient, is_this_machine

# Of the manager's time. The promise is 2%; the rest covers what cannot be measured from outside.
_SHARE = 0.012
_SUMMARY_SHARE = 0.008
MAX_STALL = 0.2  # a task list that would take longer is fetched only on request
_LONGEST_STALL = 5  # Work Queue gives up on a reply after that

# Seconds of a manager's time, as measured on CCTools 7.16.4.
_PER_REQUEST = 0.001
_PER_TASK_COUNTED = 1.7e-6
_PER_TASK_AND_CATEGORY = 1e-7
_PER_TASK_LISTED = 2e-5
_PER_BYTE = 1e-7
_SLOW_MACHINE = 4  # times these figures are still believed
_SOCKET_BUFFER = 2**16  # a shorter reply fits in the kernel's buffer

# A recording may grow by 10 MB a day for each manager.
_RECORDED_SUMMARY_BYTES = 62
_RECORDED_LIST_BYTES = 42
_RECORDED_BURST = 250_000

_LONGEST_BACK_OFF = 30
_LONGEST_BACK_OFF_IF_NEVER_READ = 120
_LONGEST_LIST_BACK_OFF = 300
_UNCHANGED_LIST_REST = 10
_LEAST_REST = 0.25  # between two rounds, however fast the user asks
_MANY_MANAGERS = 40  # with more, the lists are read in turns
_LISTS_A_SECOND = 10  # of all managers together; a list costs us about three times what a summary does
_LONGEST_TURN = 30  # seconds: two readings still fit in half the usual grace
_INLINE_BYTES = 2**16  # a shorter reply is parsed on the loop, in a few milliseconds


class _Allowance:
    """An amount that refills with time. Spending puts off the next request until it has been earned back."""

    def __init__(self, burst_seconds: float = 0) -> None:
        self.free_at = 0.0
        self._burst = burst_seconds

    def spend(self, seconds: float, now: float) -> None:
        self.free_at = max(self.free_at, now - self._burst) + seconds


class RequestPace:
    """When the next request of one kind is due, to keep within the manager's time and the recording's size."""

    def __init__(self, recorded_bytes: float) -> None:
        self._recorded_bytes = recorded_bytes
        self._time = _Allowance()
        self._disk = _Allowance(_RECORDED_BURST / recorded_bytes)
        self._last_cost = self._last_disk_cost = 0.0

    def spend(self, seconds: float, now: float) -> None:
        self._last_cost = seconds
        self._time.spend(seconds, now)

    def recorded(self, size: int, now: float) -> None:
        self._last_disk_cost = size / self._recorded_bytes
        self._disk.spend(self._last_disk_cost, now)

    def period(self, now: float) -> float:
        """The seconds until the next request, for a reading to tell before it is recorded.

        Its size is not yet known, so it is taken to be as large as the last.
        """
        return max(self._time.free_at, self._disk.free_at + self._last_disk_cost) - now

    def wait(self, now: float, *, urgent: bool = False) -> float:
        """The seconds until a request may be made. An urgent one borrows one turn: holding a key gains nothing."""
        if urgent:
            return self._time.free_at - self._last_cost - now
        return max(self._time.free_at, self._disk.free_at) - now


class Budget:
    """Keeps the cost of watching one manager under 2% of its time, and its recording under 10 MB a day.

    Each answer is charged at what it cost the manager, and the next of its kind waits until that is earned back.
    """

    def __init__(self) -> None:
        self.summary = RequestPace(_RECORDED_SUMMARY_BYTES)
        self.lists = RequestPace(_RECORDED_LIST_BYTES)
        self._summary_use = 0.0
        self._per_task: float | None = None
        self._status_time: float | None = None
        self._charged = self._waited = 0.0
        self._listed = False

    def asked_summary(self, manager: Manager, answer: Answer, interval: float, now: float) -> None:
        per_task = _PER_TASK_COUNTED + _PER_TASK_AND_CATEGORY * len(manager.categories)
        undercharged = self._undercharged(manager)
        if self._listed and undercharged:  # the lists cost far more than a summary, so the misjudgement was theirs
            self.lists.spend(undercharged / (_SHARE - self._summary_use), now)
            undercharged = 0
        self._listed = False
        cost = self._charge(answer, manager.tasks.unfinished * per_task) + undercharged
        self.summary.spend(cost / _SUMMARY_SHARE, now)
        self._summary_use = min(cost / interval, _SUMMARY_SHARE)

    def asked_lists(self, workers: Answer | None, tasks: Answer | None, task_count: int, now: float) -> None:
        task_cost = self._charge(tasks, task_count * _PER_TASK_LISTED / 2) if tasks else 0
        if tasks and task_count >= 1000:
            self._per_task = min(task_cost / task_count, self._per_task or 1)
        self._listed = True
        cost = task_cost + (self._charge(workers, 0) if workers else 0)
        self.lists.spend(cost / (_SHARE - self._summary_use), now)

    def lost_task_list(self, manager: Manager, now: float) -> None:
        """Charge for a task list that never arrived, since the manager built it all the same."""
        self.lists.spend(min(self.task_list_cost(manager), _LONGEST_STALL) / _SHARE, now)

    def task_list_cost(self, manager: Manager) -> float:
        return manager.tasks.unfinished * max(_PER_TASK_LISTED, self._per_task or 0)

    def _charge(self, answer: Answer, expected: float) -> float:
        """What an answer cost the manager: the time it took, capped, since the manager may have been busy elsewhere."""
        plausible = _SLOW_MACHINE * (_PER_REQUEST + expected + len(answer.data) * _PER_BYTE)
        held = answer.sending if len(answer.data) > _SOCKET_BUFFER else 0  # a short reply never waits for its reader
        cost = max(held, min(answer.elapsed, plausible))
        self._charged += cost
        self._waited += answer.elapsed
        return cost

    def _undercharged(self, manager: Manager) -> float:
        """What the last round cost beyond our estimate, by the manager's own account.

        That account includes its workers' messages and other watchers, so it is believed only within bounds.
        """
        before, self._status_time = self._status_time, dict(manager.time).get("status")
        spent = 0 if before is None or self._status_time is None else self._status_time - before
        undercharged = max(min(spent, self._waited, _SLOW_MACHINE * self._charged) - self._charged, 0)
        self._charged = self._waited = 0
        return undercharged


def client_for(key: str, named: Target | None, context: PollContext) -> ManagerClient:
    """A client for the manager at `key`. The TLS flags apply only to one that the user `named`."""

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

    A round waits for the interval, for what the `Budget` demands, and after a failure for longer each time.
    """

    def __init__(
        self, key: str, client: ManagerClient, context: PollContext, connections: asyncio.Semaphore, *, named: bool
    ) -> None:
        """`connections` is shared by all watchers, and counts the descriptors that they may use."""
        self._connections = connections
        self._wants_password = False
        self._started_when_asked: float | None = None
        self._pid_when_asked: int | None = None
        self.wanted = True
        self.asking = False
        self._key = key
        self._client = client
        self._context = context
        self._clock = context.clock
        self._named = named
        self._budget = Budget()
        self._alarm = asyncio.Event()
        self._urgent = self._all_tasks = self._answered = False
        self._failures = self._list_failures = 0
        self._asked_at = self._listed_at = 0.0
        self._rest: float | None = None
        self._activity_when_listed: object = None
        self._stagger = random.uniform(0.75, 1.25)  # or all lists would be read in one burst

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

    async def read_once(self, patience: float) -> None:
        """One reading for a report, and a second only if a verdict needs it."""
        self._client.patience = patience
        await self._round(urgent=True)
        entry, options = self._context.entries.get(self._key), self._context.options
        if entry is None or entry.observed.trouble or options.keep_records:
            return
        if options.lists in ("cheap", "all") and entry.status.needs_second_reading:
            await self._clock.sleep(SECOND_READING_SECONDS)
            await self._round(urgent=True)

    @property
    def _is_for_a_report(self) -> bool:
        return self._client.patience is not None

    def _seconds_to_next_round(self) -> float:
        now, interval = self._clock.now(), self._context.controls.interval
        if self._urgent:
            return max(self._budget.summary.wait(now, urgent=True), self._asked_at + _LEAST_REST - now)
        if self._pid_when_asked not in (None, self._pid()):  # another run has the port, and has not failed us
            self._failures, self._wants_password = 0, False
        if self._wants_password:  # it would only log another failure, until a catalog or a log tells of a restart
            self._started_when_asked = self._started_when_asked or self._started()
            if self._started() in (None, self._started_when_asked):
                return interval
        if self._failures:
            longest = _LONGEST_BACK_OFF if self._named or self._answered else _LONGEST_BACK_OFF_IF_NEVER_READ
            return self._asked_at + max(_backed_off(interval, self._failures - 1, longest), interval) - now
        # On a common beat, the answers of many managers share one repaint.
        next_beat = (self._asked_at // interval + 1) * interval
        return max(self._budget.summary.wait(now), next_beat - now, self._asked_at + (self._rest or 0) - now)

    def _pid(self) -> int | None:
        entry = self._context.entries.get(self._key)
        return entry.status.run.pid if entry else None

    def _started(self) -> float | None:
        entry = self._context.entries.get(self._key)
        return entry.observed.manager.started if entry else None

    async def _round(self, *, urgent: bool) -> None:
        async with self._connections:
            if not self.wanted:
                return
            self._wants_password, self._started_when_asked = False, self._started()
            self._pid_when_asked = self._pid()
            self._client.ignores_unanswered = urgent and not self._is_for_a_report
            self.asking = True
            self._asked_at = self._clock.now()
            try:
                await self._read(urgent=urgent)
            except SourceError as error:
                await self._fail(error)
            except Exception as error:
                await self._fail(SourceError(unforeseen(error)))
            else:
                self._failures = 0
            finally:
                self.asking = False

    async def _fail(self, error: SourceError) -> None:
        held_back = isinstance(error, HeldBack)
        self._failures = 0 if held_back else self._failures + 1  # to look again costs the manager nothing
        self._wants_password = error.cause == "password"
        self._asked_at = self._clock.now()
        here = error.cause == "refused" and self._is_on_this_machine()
        is_stranger = isinstance(error, NoManager)
        trouble = Trouble(self._asked_at, self._key, error.cause, str(error), here, is_stranger, held_back)
        await self._context.post(trouble)

    def _is_on_this_machine(self) -> bool:
        """Whether the manager runs here. In a catalog's record, a loopback address stands for the catalog's machine."""
        host, _ = split_endpoint(self._key)
        entry = self._context.entries.get(self._key)
        only_listed = entry is not None and not (entry.observed.named or entry.observed.process)
        if only_listed and is_loopback(host):
            return all(is_this_machine(catalog.host) for catalog in self._context.options.catalogs)
        return is_this_machine(host)

    async def _read(self, *, urgent: bool) -> None:
        entry = self._context.entries.get(self._key)
        listing = entry.observed.listing if entry else None
        record = listing.manager if listing else None
        if listing:  # a manager reports only from inside wait()
            self._client.last_in_wait = time.time() - (self._clock.now() - listing.heard)
        reply = entry.observed.answer if entry and not entry.observed.closed else None
        known = record or (reply.manager if reply else None)
        if await self._client.is_fragile(known, may_read_processes=self._context.options.local, pid=self._pid()):
            await self._read_only_lists(record, known or Manager())
            return
        manager = await self._read_summary(record)
        if self.wanted and self._lists_are_due(manager, urgent):
            await self._read_lists(manager)

    async def _read_only_lists(self, record: Manager | None, known: Manager) -> None:
        """A round without the summary, which is counted from the lists instead. They then set the pace."""
        workers, tasks = await self._client.workers_first(record), await self._client.tasks()
        lists = await self._parse(with_tasks, await self._parse(with_workers, Lists(), workers), tasks)
        manager, now = counted_summary(lists, known, await self._client.counters()), self._clock.now()
        self._budget.asked_lists(workers, tasks, manager.tasks.unfinished, now)
        period = self._budget.lists.period(now)
        self._budget.summary.spend(period, now)
        if lists.workers is None or lists.groups is None:
            raise SourceError("; ".join(lists.faults))
        self._answered, period = True, max(period, self._rest or 0)
        await self._context.post(
            SummaryReading(now, self._key, manager, round(period) if self._is_slow(period) else None)
        )
        self._budget.lists.recorded(await self._context.post(ListsReading(now, self._key, lists)), now)

    async def _read_summary(self, record: Manager | None) -> Manager:
        manager, answer = await self._client.summary(record)
        self._answered, now = True, self._clock.now()
        self._budget.asked_summary(manager, answer, self._context.controls.interval, now)
        period = max(self._budget.summary.period(now), self._rest or 0)
        reading = SummaryReading(now, self._key, manager, round(period) if self._is_slow(period) else None)
        self._budget.summary.recorded(await self._context.post(reading), now)
        return manager

    def _lists_are_due(self, manager: Manager, urgent: bool) -> bool:
        if self._key not in self._context.entries or self._context.options.lists == "none":
            return False
        now = self._clock.now()
        if urgent:
            return self._is_for_a_report or self._budget.lists.wait(now, urgent=True) <= 0
        return self._budget.lists.wait(now) <= 0 and now - self._listed_at >= self._list_rest(manager)

    def _list_rest(self, manager: Manager) -> float:
        """The seconds to leave between two readings of the lists, whatever the pace would allow."""
        controls, entry = self._context.controls, self._context.entries.get(self._key)
        back_off = 0.0
        if self._list_failures:
            back_off = _backed_off(controls.interval, self._list_failures, _LONGEST_LIST_BACK_OFF)
        if entry is None or entry.observed.list_readings < 2 or entry.observed.lists.workers is None:
            return back_off  # some verdicts need two readings, so the lists rest only after those
        rests = [back_off]
        if _activity(manager) == self._activity_when_listed:
            rests.append(_UNCHANGED_LIST_REST)
        count = self._context.managers_asked
        if count > _MANY_MANAGERS and self._key != controls.selected:
            rests.append(min(count / _LISTS_A_SECOND, _LONGEST_TURN) * self._stagger)
        return max(rests)

    async def _read_lists(self, manager: Manager) -> None:
        cost = self._budget.task_list_cost(manager)
        wanted = self._context.options.lists
        wants_tasks = self._all_tasks or wanted == "all" or (wanted == "cheap" and cost <= MAX_STALL)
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
        self._budget.asked_lists(workers, tasks, manager.tasks.unfinished, now)
        if workers and wants_tasks and not tasks:
            self._budget.lost_task_list(manager, now)
        lists = await self._parse(with_tasks, await self._parse(with_workers, lists, workers), tasks)
        self._activity_when_listed, self._listed_at = _activity(manager), now

        is_whole = lists.workers is not None and (lists.groups is not None or not wants_tasks)
        self._list_failures = 0 if is_whole else self._list_failures + 1
        period = self._budget.lists.period(now)
        if self._is_slow(period / 2):  # to skip every other round is not worth telling
            lists = replace(lists, period=round(period))
        size = await self._context.post(ListsReading(self._clock.now(), self._key, lists))
        self._budget.lists.recorded(size, now)

    async def _parse(self, read: Callable[..., Lists], lists: Lists, answer: Answer | None) -> Lists:
        if answer is None:
            return lists
        keep = self._context.options.keep_records
        if len(answer.data) < _INLINE_BYTES:
            return read(lists, answer.data, keep_records=keep)
        return await asyncio.to_thread(read, lists, answer.data, keep_records=keep)

    def _is_slow(self, period: float) -> bool:
        return period > self._context.controls.interval + 0.5 and not self._is_for_a_report


def _backed_off(interval: float, failures: int, longest: float) -> float:
    return min(interval * 2.0 ** min(failures, 16), longest)


def _activity(manager: Manager) -> object:
    """The figures of a summary that move whenever the lists do."""
    return (manager.started, manager.tasks, manager.dispatched, manager.workers, manager.used, manager.blocked_hosts)
