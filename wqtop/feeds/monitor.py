"""Watches a live pool: one task for the catalog, and one for each manager that is asked directly."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from wqtop.feeds import contacts
from wqtop.feeds.feed import Clock, Feed, Publish, enter, sleep_until_woken
from wqtop.feeds.watcher import Watcher
from wqtop.ledger.ledger import Entry, Ledger
from wqtop.ledger.options import Options
from wqtop.model import CatalogReading, Controls, ListsReading, Named, Reading, Snapshot, Target, Trouble
from wqtop.model.manager import split_endpoint
from wqtop.sources.catalog import Catalog
from wqtop.sources.failure import SourceError
from wqtop.sources.manager import resolve
from wqtop.sources.recording import Recorder

CATALOG_SECONDS = 30
_RETRY_SECONDS = (2, 4, 8, 16, 30, 60)
_CATALOG_REST = 1
_CATALOG_HEAD_START = 2
_PATIENCE_WITH_RECORD = 5
_GATHER_SECONDS = 0.05
_BETWEEN_SNAPSHOTS = 0.4
_PAUSED_TICK = 10


class Monitor(Feed):
    def __init__(self, options: Options, clock: Clock, recorder: Recorder | None = None) -> None:
        self.options = options
        self.clock = clock
        self.controls = Controls(options.interval)
        self._recorder = recorder
        self._ledger = Ledger(options, recorder.start if recorder else clock.now())
        super().__init__(self._ledger.snapshot(clock.now()))
        self._catalog = Catalog(options.catalogs, options.timeout, options.projects, options.where)
        self._unresolved = set(options.named)
        self._untried = set(options.named)
        self._watchers: dict[str, Watcher] = {}
        self._watching: dict[str, asyncio.Task[None]] = {}
        self._tasks: asyncio.TaskGroup | None = None
        self._awake = asyncio.Event()
        self._awake.set()
        self._writing = asyncio.Lock()
        self._changed, self._catalog_alarm, self._catalog_tried = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._catalog_wanted = self._reconciling = False

    def entry(self, key: str) -> Entry | None:
        return self._ledger.entries.get(key)

    @property
    def crowd(self) -> int:
        return len(self._watching)

    async def post(self, reading: Reading) -> int:
        return await asyncio.shield(self._post(reading))  # a reading is applied whole, or the ledger would be torn

    async def _post(self, reading: Reading) -> int:
        async with self._writing:
            reading = replace(reading, at=self.clock.now())
            before = self.entry(reading.source)
            # Long work, and a disk that may hang, go to a thread, so that this loop keeps reading the replies.
            heavy = self._recorder is not None or _is_long(reading)
            size = await asyncio.to_thread(self._enter, reading) if heavy else self._enter(reading)
        after = self.entry(reading.source)
        if before and after and after.observed.closed and not before.observed.closed:
            self._ask_catalog()  # its last record tells whether it finished
        if not before or not after or contacts.standing(before) != contacts.standing(after):
            self._reconcile_soon()
        self._changed.set()
        return size

    def _enter(self, reading: Reading) -> int:
        enter(self._ledger, reading)
        if self._recorder is None:
            return 0
        size = self._recorder.add(reading)
        self._ledger.complain(str(self._recorder.path), self._recorder.failure)
        return size

    async def survey(self) -> Snapshot:
        async def named(target: Target) -> None:
            if key := await self._name(target):
                await self._give_catalog_a_head_start()
                await visit_if_wanted(key)

        async def after(twins: list[asyncio.Task[None]], key: str) -> None:
            await asyncio.wait(twins)  # it may be a named manager at another of its addresses
            await visit_if_wanted(key)

        async def visit_if_wanted(key: str) -> None:
            if key in self._wanted():
                await self._visit(key, tasks)

        async with asyncio.TaskGroup() as tasks:
            visits = {tasks.create_task(named(target)): target.port for target in self.options.named}
            if self.options.catalogs:
                await self._read_catalog()
            wanted = self._wanted()
            for key, entry in list(self._ledger.entries.items()):
                if entry.observed.named:
                    continue
                if twins := [task for task, port in visits.items() if port == entry.status.port]:
                    tasks.create_task(after(twins, key))
                elif key in wanted:
                    tasks.create_task(self._visit(key, tasks))
        return self._ledger.snapshot(self.clock.now())

    async def _visit(self, key: str, tasks: asyncio.TaskGroup) -> None:
        """A visit that `suspend` cuts short is made again."""
        entry = self.entry(key)
        if entry is None or key in self._watchers:
            return
        watcher, timeout = self._watcher(entry), self.options.timeout
        on_record = entry.observed.listing and self.options.lists != "all"
        while key not in self._watching or self._watching[key].cancelled():
            await self._awake.wait()
            patience = min(_PATIENCE_WITH_RECORD, timeout) if on_record else timeout
            self._watching[key] = tasks.create_task(watcher.visit(patience))
            await asyncio.wait([self._watching[key]])

    async def run(self, publish: Publish) -> None:
        async with asyncio.TaskGroup() as self._tasks:
            if self.options.catalogs:
                self._tasks.create_task(self._follow_catalog())
            for target in self.options.named:
                self._tasks.create_task(self._keep_naming(target))
            try:
                await self._publish(publish)
            finally:
                self._tasks = None  # a group that is winding down takes no new task

    async def follow(self, publish: Publish) -> None:
        await self.run(publish)

    async def _publish(self, publish: Publish) -> None:
        """After a change, and each second so that ages move on. The first rows are not kept waiting for others."""
        rows_shown = False
        while True:
            await sleep_until_woken(
                self._changed, _PAUSED_TICK if self.controls.paused else 1 - _BETWEEN_SNAPSHOTS - _GATHER_SECONDS
            )
            await asyncio.sleep(_GATHER_SECONDS * rows_shown)
            async with self._writing:
                self._changed.clear()
                publish(snapshot := self._ledger.snapshot(self.clock.now()))
            rows_shown = bool(snapshot.answered or snapshot.errors)
            await asyncio.sleep(_BETWEEN_SNAPSHOTS * rows_shown)

    def steer(self, controls: Controls) -> None:
        before, self.controls = self.controls, controls
        refresh, all_tasks = controls.refreshes != before.refreshes, controls.task_fetches != before.task_fetches
        self._reconcile()
        if refresh:
            self._ask_catalog()
        if (controls.paused, controls.interval) != (before.paused, before.interval):
            for watcher in self._watchers.values():
                watcher.wake()
            self._catalog_alarm.set()
            self._changed.set()
        if (refresh or all_tasks) and controls.selected in self._watchers:
            self._watchers[controls.selected].wake(urgent=True, all_tasks=all_tasks)

    async def suspend(self, seconds: float) -> None:
        """A connection still unanswered after `seconds` is closed: unread, its reply could freeze the manager."""
        self._awake.clear()
        self._reconcile()
        deadline = self.clock.now() + seconds
        while any(watcher.asking for watcher in self._watchers.values()) and self.clock.now() < deadline:
            await asyncio.sleep(0.02)
        for task in (tasks := list(self._watching.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.sleep(0)  # sockets close on the loop's next turn

    def resume(self) -> None:
        self._awake.set()
        self._reconcile()

    def close(self) -> None:
        if self._recorder:
            self._recorder.close()

    def _ask_catalog(self) -> None:
        self._catalog_wanted = True
        self._catalog_alarm.set()

    async def _read_catalog(self) -> bool:
        reading = await self._catalog.read()
        await self.post(reading)
        self._catalog_tried.set()
        return reading.clock is not None

    async def _follow_catalog(self) -> None:
        failures = 0
        while True:
            failures = 0 if await self._read_catalog() else failures + 1
            due = self.clock.now() + (_retry_in(failures) if failures else CATALOG_SECONDS)
            await asyncio.sleep(_CATALOG_REST)  # however often it is asked for
            while not self._catalog_wanted and (self.controls.paused or self.clock.now() < due):
                await sleep_until_woken(self._catalog_alarm, None if self.controls.paused else due - self.clock.now())
            self._catalog_wanted = False

    async def _give_catalog_a_head_start(self) -> None:
        """Its record says whether the manager speaks TLS, and how long a report should wait for it."""
        if self.options.catalogs:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._catalog_tried.wait(), _CATALOG_HEAD_START)

    async def _name(self, target: Target) -> str | None:
        """Returns the manager's key, if its name resolves."""
        key = None
        try:
            key = str(await resolve(target))
        except SourceError as error:
            await self.post(Named(0, str(target), target))
            await self.post(Trouble(0, str(target), error.cause, str(error)))
        else:
            await self.post(Named(0, key, target))
            self._unresolved.discard(target)
        self._untried.discard(target)
        self._reconcile_soon()
        return key

    async def _keep_naming(self, target: Target) -> None:
        failures = 0
        while not await self._name(target):
            failures += 1
            await asyncio.sleep(_retry_in(failures))

    def _wanted(self) -> set[str]:
        entries = [one for one in list(self._ledger.entries.values()) if one.observed.named not in self._unresolved]
        watched = {key for key, task in self._watching.items() if not task.done()}
        return contacts.to_ask(entries, self.options, self.controls.selected, self._untried, watched)

    def _watcher(self, entry: Entry) -> Watcher:
        observed = entry.observed
        if observed.key not in self._watchers:
            host, port = split_endpoint(observed.key)
            self._watchers[observed.key] = Watcher(observed.key, Target(host, port or 0), self, named=observed.named)
        return self._watchers[observed.key]

    def _reconcile_soon(self) -> None:
        """Once for a burst of readings, as each time takes a look at every manager."""
        if self._tasks and not self._reconciling:
            self._reconciling = True
            asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._reconcile)

    def _reconcile(self) -> None:
        """Start and stop watchers. One that is no longer wanted finishes its request first."""
        self._reconciling = False
        if self._tasks is None:
            return
        wanted = self._wanted() if self._awake.is_set() else set()
        for key in wanted | self._watchers.keys():
            entry, running = self.entry(key), key in self._watching and not self._watching[key].done()
            if entry is None and not running:
                self._forget(key)
                continue
            watcher = self._watcher(entry) if entry else self._watchers[key]
            if watcher.wanted != (key in wanted):
                watcher.wanted = key in wanted
                watcher.wake()
            if watcher.wanted and not running:
                self._watching[key] = self._tasks.create_task(watcher.watch())

    def _forget(self, key: str) -> None:
        self._watchers.pop(key, None)
        self._watching.pop(key, None)
        if self._recorder:
            self._recorder.forget(key)


def _retry_in(failures: int) -> float:
    return _RETRY_SECONDS[min(failures, len(_RETRY_SECONDS)) - 1]


def _is_long(reading: Reading) -> bool:
    if isinstance(reading, ListsReading):
        return len(reading.lists.workers or ()) + len(reading.lists.groups or ()) > 200
    return isinstance(reading, CatalogReading)
