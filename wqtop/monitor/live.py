"""Watches a live pool: one task for the catalog, and one for each manager that is asked directly."""

import asyncio

from msgspec.structs import replace

from wqtop.model import CatalogReading, ListsReading, Named, Reading, Snapshot, Target, Trouble, Wishes
from wqtop.model.manager import split_endpoint
from wqtop.monitor.feed import Clock, Feed, Publish, nap
from wqtop.monitor.ledger import Entry, Ledger
from wqtop.monitor.options import Options
from wqtop.monitor.watcher import Watcher
from wqtop.sources.catalog import Catalog
from wqtop.sources.failure import SourceError
from wqtop.sources.manager import resolve
from wqtop.sources.recording import Recorder

CATALOG_SECONDS = 30
_RETRY_SECONDS = (2, 4, 8, 16, 30, 60)
_CATALOG_HEAD_START = 2
_PATIENCE_WITH_RECORD = 5
_GATHER_SECONDS = 0.05
_BETWEEN_SNAPSHOTS = 0.4
_PAUSED_TICK = 10


class Monitor(Feed):
    def __init__(self, options: Options, clock: Clock, recorder: Recorder | None = None) -> None:
        self.options = options
        self.clock = clock
        self.wishes = Wishes(options.interval)
        self._recorder = recorder
        self._ledger = Ledger(options, recorder.start if recorder else clock.now())
        super().__init__(self._ledger.snapshot(clock.now()))
        self._catalog = Catalog(options.catalogs, options.timeout, options.projects, options.where)
        self._addresses: dict[str, Target] = {}
        self._watchers: dict[str, Watcher] = {}
        self._watching: dict[str, asyncio.Task[None]] = {}
        self._tasks: asyncio.TaskGroup | None = None
        self._hushed = False
        self._writing = asyncio.Lock()
        self._changed, self._catalog_alarm, self._catalog_tried = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._catalog_wanted = False

    def entry(self, key: str) -> Entry | None:
        return self._ledger.entries.get(key)

    async def post(self, reading: Reading) -> int:
        return await asyncio.shield(self._post(reading))  # a reading is applied whole, or the ledger would be torn

    async def _post(self, reading: Reading) -> int:
        async with self._writing:
            reading = replace(reading, at=self.clock.now())
            before = self.entry(reading.source)
            # Long work goes to a thread, so that this loop keeps reading the managers' replies.
            heavy = isinstance(reading, CatalogReading) or (isinstance(reading, ListsReading) and _is_long(reading))
            size = await asyncio.to_thread(self._enter, reading) if heavy else self._enter(reading)
        after = self.entry(reading.source)
        if before and after and after.dossier.closed and not before.dossier.closed:
            self._ask_catalog()  # its last record tells whether it finished
        if (
            not before
            or not after
            or before.dossier.heard is None
            or (isinstance(reading, Trouble) and not before.dossier.trouble)
        ):
            self._reconcile()
        self._changed.set()
        return size

    def _enter(self, reading: Reading) -> int:
        self._ledger.apply(reading)
        if self._recorder is None:
            return 0
        size = self._recorder.add(reading)
        self._ledger.complain(str(self._recorder.path), self._recorder.failure)
        return size

    async def survey(self) -> Snapshot:
        async def named(target: Target) -> None:
            if await self._name(target):
                await self._give_catalog_a_head_start()
                await visit(str(self._addresses[str(target)]))

        async def visit(key: str) -> None:
            entry = self.entry(key)
            if entry and key not in self._watchers and self._is_wanted(entry, set()):
                on_record = entry.dossier.listing and self.options.lists != "all"
                patience = min(_PATIENCE_WITH_RECORD, self.options.timeout) if on_record else self.options.timeout
                await self._watcher(entry).visit(patience)

        async with asyncio.TaskGroup() as tasks:
            visits = {tasks.create_task(named(target)): target.port for target in self.options.named}
            if self.options.catalogs:
                await self._read_catalog()

            async def listed(key: str, port: int | None) -> None:
                if twins := [task for task, named_port in visits.items() if named_port == port]:
                    await asyncio.wait(twins)  # it may be a named manager at another of its addresses
                await visit(key)

            for key, entry in list(self._ledger.entries.items()):
                if not entry.dossier.named and self._is_wanted(entry, set()):
                    tasks.create_task(listed(key, entry.status.port))
        return self._ledger.snapshot(self.clock.now())

    async def run(self, publish: Publish) -> None:
        try:
            async with asyncio.TaskGroup() as self._tasks:
                if self.options.catalogs:
                    self._tasks.create_task(self._follow_catalog())
                for target in self.options.named:
                    self._tasks.create_task(self._keep_naming(target))
                await self._publish(publish)
        finally:
            self._tasks = None

    async def follow(self, publish: Publish) -> None:
        await self.run(publish)

    async def _publish(self, publish: Publish) -> None:
        """After a change, and each second so that ages move on."""
        while True:
            await nap(self._changed, _PAUSED_TICK if self.wishes.paused else 1 - _BETWEEN_SNAPSHOTS - _GATHER_SECONDS)
            await asyncio.sleep(_GATHER_SECONDS)
            async with self._writing:
                self._changed.clear()
                publish(self._ledger.snapshot(self.clock.now()))
            await asyncio.sleep(_BETWEEN_SNAPSHOTS)

    def steer(self, wishes: Wishes) -> None:
        before, self.wishes = self.wishes, wishes
        refresh, all_tasks = wishes.refreshes != before.refreshes, wishes.task_fetches != before.task_fetches
        self._reconcile()
        if refresh:
            self._ask_catalog()
        if (wishes.paused, wishes.interval) != (before.paused, before.interval):
            for watcher in self._watchers.values():
                watcher.wake()
            self._catalog_alarm.set()
            self._changed.set()
        if (refresh or all_tasks) and wishes.selected in self._watchers:
            self._watchers[wishes.selected].wake(urgent=True, all_tasks=all_tasks)

    async def hush(self, seconds: float) -> None:
        """A connection still unanswered after `seconds` is closed: unread, its reply could freeze the manager."""
        self._hushed = True
        self._reconcile()
        deadline = self.clock.now() + seconds
        while any(watcher.asking for watcher in self._watchers.values()) and self.clock.now() < deadline:
            await asyncio.sleep(0.02)
        for task in (tasks := list(self._watching.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.sleep(0)  # sockets close on the loop's next turn

    def resume(self) -> None:
        self._hushed = False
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
            self._reconcile()
            due = self.clock.now() + (_retry_in(failures) if failures else CATALOG_SECONDS)
            await asyncio.sleep(1)  # however often it is asked for
            while not self._catalog_wanted and (self.wishes.paused or self.clock.now() < due):
                await nap(self._catalog_alarm, None if self.wishes.paused else due - self.clock.now())
            self._catalog_wanted = False

    async def _give_catalog_a_head_start(self) -> None:
        """Its record says whether the manager speaks TLS, and how long a report should wait for it."""
        if self.options.catalogs:
            await asyncio.wait([asyncio.ensure_future(self._catalog_tried.wait())], timeout=_CATALOG_HEAD_START)

    async def _name(self, target: Target) -> bool:
        try:
            address = await resolve(target)
        except SourceError as error:
            await self.post(Named(0, str(target), target))
            await self.post(Trouble(0, str(target), error.cause, str(error)))
            return False
        self._addresses[str(target)] = address
        await self.post(Named(0, str(address), target))
        return True

    async def _keep_naming(self, target: Target) -> None:
        failures = 0
        while not await self._name(target):
            failures += 1
            await asyncio.sleep(_retry_in(failures))
        self._reconcile()

    def _is_wanted(self, entry: Entry, unsettled_ports: set[int]) -> bool:
        dossier, status = entry.dossier, entry.status
        if self.options.live == "none" or self._hushed:
            return False
        if dossier.named:
            return str(dossier.named) in self._addresses
        chosen = self.options.live == "all" or status.mine or dossier.key == self.wishes.selected
        return chosen and status.port not in unsettled_ports

    def _watcher(self, entry: Entry) -> Watcher:
        dossier = entry.dossier
        if dossier.key not in self._watchers:
            host, port = split_endpoint(dossier.key)
            self._watchers[dossier.key] = Watcher(dossier.key, Target(host, port or 0), self, named=dossier.named)
        return self._watchers[dossier.key]

    def _reconcile(self) -> None:
        """Start and stop watchers. One that is merely no longer wanted finishes its request first."""
        if self._tasks is None:
            return
        entries = dict(self._ledger.entries)
        # Until a named manager has answered, a record with its port may be the same one at another address.
        settled = {one.dossier.named for one in entries.values() if one.dossier.answered or one.dossier.trouble}
        named = {one.dossier.named for one in entries.values()} - settled
        unsettled = {target.port for target in named if target}
        for key in self._watchers.keys() - entries.keys():
            del self._watchers[key]
            if task := self._watching.pop(key, None):
                task.cancel()
            if self._recorder:
                self._recorder.forget(key)
        for key, entry in entries.items():
            wanted = self._is_wanted(entry, unsettled)
            if wanted or key in self._watchers:
                watcher = self._watcher(entry)
                if watcher.wanted != wanted:
                    watcher.wanted = wanted
                    watcher.wake()
                if wanted and (key not in self._watching or self._watching[key].done()):
                    self._watching[key] = self._tasks.create_task(watcher.watch())


def _retry_in(failures: int) -> float:
    return _RETRY_SECONDS[min(failures, len(_RETRY_SECONDS)) - 1]


def _is_long(reading: ListsReading) -> bool:
    return len(reading.lists.workers or ()) + len(reading.lists.groups or ()) > 200
