"""Watches a live pool."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from wqtop.feeds.catalog import CatalogPoller
from wqtop.feeds.clock import Clock
from wqtop.feeds.contacts import contact_facts
from wqtop.feeds.feed import Feed, Publish, enter
from wqtop.feeds.loop import DaemonPool
from wqtop.feeds.poller import PollContext, Poller, Schedule
from wqtop.feeds.watchers import Watchers
from wqtop.ledger.ledger import Entry, Ledger
from wqtop.ledger.options import Options
from wqtop.model import Controls, Lists, ListsReading, Named, Reading, Snapshot, SummaryReading, Target, Trouble
from wqtop.sources.recording import Recorder

_CATALOG_HEAD_START = 2
_CATALOG_PATIENCE = 3
_GATHER_SECONDS = 0.05
_BETWEEN_SNAPSHOTS = 0.4
_TICK = 1
_QUIET_TICK = 5
_PAUSED_TICK = 10
_FEW = 200

T = TypeVar("T")


class Monitor(Feed):
    """The feed of a live pool.

    It runs the pollers (the catalog's, and those that it is given) and a Watcher for each manager that is asked
    directly. They `post` their readings to it. It enters them in the ledger and the recording, one at a time, and
    publishes the ledger's Snapshots.
    """

    def __init__(
        self,
        options: Options,
        clock: Clock,
        recorder: Recorder | None = None,
        pollers: Sequence[Callable[[PollContext], Poller]] = (),
    ) -> None:
        self.options = options
        self.clock = clock
        self.controls = Controls(options.interval)
        self._recorder = recorder
        self._ledger = Ledger(options, recorder.start if recorder else clock.now())
        self._complaints: dict[str, str | None] = {}
        super().__init__(self._ledger_snapshot({}))
        self._ledger_thread = DaemonPool(1)
        self._ledger_lock = asyncio.Lock()
        self._changed = asyncio.Event()
        self._watchers = Watchers(self, self._forget)
        self._catalog = CatalogPoller(self)
        self._catalog_schedule = Schedule(self._catalog)
        self._schedules = [self._catalog_schedule] if options.catalogs else []
        self._schedules += [Schedule(make(self)) for make in pollers]

    @property
    def entries(self) -> Mapping[str, Entry]:
        return self._ledger.entries

    @property
    def managers_asked(self) -> int:
        return len(self._watchers.by_key)

    async def post(self, reading: Reading) -> int:
        return await asyncio.shield(self._post(reading))  # a reading is applied whole, or the ledger would be torn

    def complain(self, source: str, message: str | None) -> None:
        self._complaints[source] = message

    def rest(self, key: str, seconds: float | None) -> None:
        if watcher := self._watchers.by_key.get(key):
            watcher.rest(seconds)

    async def _post(self, reading: Reading) -> int:
        async with self._ledger_lock:
            before = self.entries.get(reading.source)
            quick = self._recorder is None and _is_quick(reading, before)  # a disk may hang
            size = await self._with_ledger(lambda: self._enter(reading), quick=quick)
        self._react(before, self.entries.get(reading.source))
        return size

    async def _with_ledger(self, work: Callable[[], T], *, quick: bool) -> T:
        """Only quick work is done on this loop, which has to keep reading the replies."""
        return work() if quick else await asyncio.get_running_loop().run_in_executor(self._ledger_thread, work)

    async def _snapshot(self) -> Snapshot:
        async with self._ledger_lock:
            self._changed.clear()
            complaints, self._complaints = self._complaints, {}
            quick = len(self.entries) <= _FEW
            return await self._with_ledger(lambda: self._ledger_snapshot(complaints), quick=quick)

    def _ledger_snapshot(self, complaints: dict[str, str | None]) -> Snapshot:
        for source, message in complaints.items():
            self._ledger.complain(source, message)
        if (pattern := self.options.projects) and pattern.too_slow:
            self._ledger.complain("-M", pattern.complaint)
        recording = self._recorder is not None and self._recorder.failure is None
        return replace(self._ledger.snapshot(self.clock.now()), recording=recording)

    def _enter(self, reading: Reading) -> int:
        enter(self._ledger, reading)
        if self._recorder is None:
            return 0
        size = self._recorder.add(reading)
        self._ledger.complain(str(self._recorder.path), self._recorder.failure)
        return size

    def _react(self, before: Entry | None, after: Entry | None) -> None:
        """Tell the others what a reading has changed."""
        if before and after and after.observed.closed and not before.observed.closed:
            self._catalog_schedule.wake(urgent=True)  # its last record tells whether it finished
        if after is None or contact_facts(before) != contact_facts(after):
            self._watchers.update_soon()
        if contact_facts(before) != contact_facts(after):
            for schedule in self._schedules:
                schedule.wake(early=not schedule.poller.finds_managers)
        self._changed.set()

    def _forget(self, key: str) -> None:
        if self._recorder:
            self._recorder.forget(key)

    async def survey(self) -> Snapshot:
        async with asyncio.TaskGroup() as tasks:
            named = {tasks.create_task(self._visit_named(target)): target.port for target in self.options.named}
            await self._find_managers()
            wanted = self._watchers.wanted()
            for key, entry in list(self.entries.items()):
                if entry.observed.named:
                    continue
                if same_port := [task for task, port in named.items() if port == entry.status.port]:
                    tasks.create_task(self._visit_after(same_port, key))
                elif key in wanted:
                    tasks.create_task(self._watchers.visit(key))
        await asyncio.gather(*(one.survey() for one in self._schedules if not one.poller.finds_managers))
        return await self._snapshot()

    async def _find_managers(self) -> None:
        """A firewall may hide the catalog. A report on the managers of this machine does not wait long for it."""
        surveys = {one: asyncio.create_task(one.survey()) for one in self._schedules if one.poller.finds_managers}
        catalog = surveys.pop(self._catalog_schedule, None)
        await asyncio.gather(*surveys.values())
        if catalog is None:
            return
        found = self.options.discover and any(entry.observed.runs_here for entry in list(self.entries.values()))
        await asyncio.wait([catalog], timeout=_CATALOG_PATIENCE if found else None)
        if catalog.cancel():
            self.complain(str(self.options.catalogs[0]), f"no reply in {_CATALOG_PATIENCE} s; -C waits longer")

    async def _visit_named(self, target: Target) -> None:
        key = await self._watchers.resolve(target)
        if key is None:
            return
        if self.options.catalogs:  # its record says whether the manager speaks TLS, and how long to wait for it
            await self.clock.wait(self._catalog.tried, _CATALOG_HEAD_START)
        await self._visit_if_wanted(key)

    async def _visit_after(self, visits: list[asyncio.Task[None]], key: str) -> None:
        await asyncio.wait(visits)  # it may be a named manager at another of its addresses
        await self._visit_if_wanted(key)

    async def _visit_if_wanted(self, key: str) -> None:
        if key in self._watchers.wanted():
            await self._watchers.visit(key)

    async def run(self, publish: Publish) -> None:
        async with asyncio.TaskGroup() as tasks:
            for schedule in self._schedules:
                tasks.create_task(schedule.run())
            tasks.create_task(self._watchers.run())
            await self._keep_publishing(publish)

    async def follow(self, publish: Publish) -> None:
        await self.run(publish)

    async def _keep_publishing(self, publish: Publish) -> None:
        """After a change, and now and then so that ages move on. The first rows are not kept waiting for others."""
        has_rows, changed_at = False, self.clock.now()
        while True:
            await self.clock.wait(self._changed, self._tick(self.clock.now() - changed_at))
            if self._changed.is_set():
                changed_at = self.clock.now()
            if has_rows:
                await self.clock.sleep(_GATHER_SECONDS)
            snapshot = await self._snapshot()
            publish(snapshot)
            has_rows = bool(snapshot.managers)
            if has_rows:
                await self.clock.sleep(_BETWEEN_SNAPSHOTS)

    def _tick(self, quiet_seconds: float) -> float:
        """Ages over ten seconds are shown in steps of five."""
        if self.controls.paused:
            return _PAUSED_TICK
        return (_QUIET_TICK if quiet_seconds > 10 else _TICK) - _BETWEEN_SNAPSHOTS - _GATHER_SECONDS

    def steer(self, controls: Controls) -> None:
        before, self.controls = self.controls, controls
        refresh = controls.refreshes != before.refreshes
        all_tasks = controls.task_fetches != before.task_fetches
        self._watchers.update()
        for schedule in self._schedules:
            schedule.wake(urgent=refresh)
        if (controls.paused, controls.interval) != (before.paused, before.interval):
            for watcher in self._watchers.by_key.values():
                watcher.wake()
            self._changed.set()
        if (refresh or all_tasks) and controls.selected in self._watchers.by_key:
            self._watchers.by_key[controls.selected].wake(urgent=True, all_tasks=all_tasks)

    async def suspend(self, seconds: float) -> None:
        await self._watchers.suspend(seconds)

    def resume(self) -> None:
        self._watchers.resume()

    def close(self) -> None:
        for schedule in self._schedules:
            schedule.poller.close()
        self._ledger_thread.shutdown()
        if self._recorder:
            self._recorder.close()


def _is_quick(reading: Reading, entry: Entry | None) -> bool:
    """Any reading has its manager judged afresh, with all that is known of it."""
    if not isinstance(reading, Named | SummaryReading | ListsReading | Trouble):
        return False
    size = _length(entry.observed.lists) + len(entry.status.categories) if entry else 0
    if isinstance(reading, ListsReading):
        size += _length(reading.lists)
    elif isinstance(reading, SummaryReading):
        size += len(reading.manager.categories)
    return size <= 2 * _FEW


def _length(lists: Lists) -> int:
    return len(lists.workers or ()) + len(lists.groups or ())
