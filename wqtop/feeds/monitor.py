"""Watches a live pool: runs the pollers, decides which managers are asked directly, and publishes Snapshots."""

import asyncio
import os
import resource
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from wqtop.feeds.feed import Feed, Publish, enter
from wqtop.feeds.loop import Clock
from wqtop.feeds.poller import CatalogPoller, PollContext, Poller, Schedule, retry_after
from wqtop.ledger.entry import Entry
from wqtop.ledger.ledger import Ledger
from wqtop.ledger.snapshot import Snapshot
from wqtop.model import Controls, Lists, ListsReading, Named, Reading, SummaryReading, Target, Trouble
from wqtop.model.options import Options
from wqtop.sources.disks import DaemonPool
from wqtop.sources.failure import SourceError
from wqtop.sources.read_ahead import ReadAhead

if TYPE_CHECKING:
    from wqtop.feeds.watcher import Watcher
    from wqtop.sources.recording import Recorder

_CATALOG_HEAD_START = 2  # seconds for which a named manager waits for its record
_CATALOG_PATIENCE = 3  # seconds that a report waits for the catalog, once it has managers here
_GATHER_SECONDS = 0.05  # readings that come together share one Snapshot
_BETWEEN_SNAPSHOTS = 0.4  # nobody reads a screen faster
_TICK = 1
_QUIET_TICK = 5
_PAUSED_TICK = 10
_MOST_ROWS_ON_THE_LOOP = 200  # more take so long to judge that replies would go unread

_LITTLE_PATIENCE = 5  # seconds that a report waits for a manager that it can do without
_OWN_DESCRIPTORS = 16
_ENOUGH_CONNECTIONS = 100_000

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
        recorder: "Recorder | None" = None,
        pollers: Sequence[Callable[[PollContext], Poller]] = (),
        ahead: ReadAhead | None = None,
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
        self._watchers = Watchers(self, recorder.forget if recorder else lambda _: None)
        self._catalog = CatalogPoller(self, ahead)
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
        self._wake_those_concerned(before, self.entries.get(reading.source))
        return size

    async def _with_ledger(self, work: Callable[[], T], *, quick: bool) -> T:
        """Do the work: on this loop if it is quick, and otherwise in a thread, so that replies go on being read."""
        return work() if quick else await asyncio.get_running_loop().run_in_executor(self._ledger_thread, work)

    async def _snapshot(self) -> Snapshot:
        async with self._ledger_lock:
            self._changed.clear()
            complaints, self._complaints = self._complaints, {}
            quick = len(self.entries) <= _MOST_ROWS_ON_THE_LOOP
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

    def _wake_those_concerned(self, before: Entry | None, after: Entry | None) -> None:
        """Wake the pollers and watchers that have to know of this change in a manager."""
        if before and after and after.observed.closed and not before.observed.closed:
            self._catalog_schedule.wake(urgent=True)  # its last record tells whether it finished
        if after is None or _reasons_to_ask(before) != _reasons_to_ask(after):
            self._watchers.update_soon()
        if _reasons_to_ask(before) != _reasons_to_ask(after):
            for schedule in self._schedules:
                schedule.wake(early=not schedule.poller.finds_managers)
        self._changed.set()

    async def read_once(self) -> Snapshot:
        async with asyncio.TaskGroup() as tasks:
            named = {tasks.create_task(self._read_named(target)): target.port for target in self.options.named}
            await self._find_managers()
            wanted = self._watchers.wanted()
            for key, entry in list(self.entries.items()):
                if entry.observed.named:
                    continue
                if same_port := [task for task, port in named.items() if port == entry.status.run.port]:
                    tasks.create_task(self._read_after(same_port, key))
                elif key in wanted:
                    tasks.create_task(self._watchers.read_once(key))
        last = [one for one in self._schedules if not one.poller.finds_managers]
        await asyncio.gather(*(one.read_once() for one in last if not one.poller.comes_last))
        await asyncio.gather(*(one.read_once() for one in last if one.poller.comes_last))
        return await self._snapshot()

    async def _find_managers(self) -> None:
        """Run the pollers that find managers. If some run here, a silent catalog is soon given up."""
        readings = {one: asyncio.create_task(one.read_once()) for one in self._schedules if one.poller.finds_managers}
        catalog = readings.pop(self._catalog_schedule, None)
        await asyncio.gather(*readings.values())
        if catalog is None:
            return
        found = self.options.discover and any(entry.observed.runs_here for entry in list(self.entries.values()))
        await asyncio.wait([catalog], timeout=_CATALOG_PATIENCE if found else None)
        if catalog.cancel():
            self.complain(str(self.options.catalogs[0]), f"no reply in {_CATALOG_PATIENCE} s; -C waits longer")

    async def _read_named(self, target: Target) -> None:
        key = await self._watchers.resolve(target)
        if key is None:
            return
        await self._wait_for_records_of_named()
        if key in self._watchers.wanted():
            await self._watchers.read_once(key)

    async def _read_after(self, named: list[asyncio.Task[None]], key: str) -> None:
        """Read a listed manager after the named ones with its port, since it may be one of them at another address."""
        await asyncio.wait(named)
        if key in self._watchers.wanted():
            await self._watchers.read_once(key)

    async def run(self, publish: Publish) -> None:
        async with asyncio.TaskGroup() as tasks:
            for schedule in self._schedules:
                tasks.create_task(schedule.run())
            tasks.create_task(self._run_watchers())
            await self._keep_publishing(publish)

    async def _run_watchers(self) -> None:
        await self._wait_for_records_of_named()
        await self._watchers.run()

    async def _wait_for_records_of_named(self) -> None:
        """A catalog's record says whether a manager speaks TLS or is fragile, and how long to wait for it."""
        if self.options.named and self.options.catalogs:
            await self.clock.wait(self._catalog.tried, _CATALOG_HEAD_START)

    async def follow(self, publish: Publish) -> None:
        await self.run(publish)

    async def _keep_publishing(self, publish: Publish) -> None:
        """Publish after a change, and now and then so that ages move on. The first rows do not wait for others."""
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
        """The longest wait between two Snapshots. Ages over ten seconds are shown in steps of five."""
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
    """Whether a reading is small enough to enter on the loop, with all else that is known of its manager."""
    if not isinstance(reading, Named | SummaryReading | ListsReading | Trouble):
        return False
    size = _length(entry.observed.lists) + len(entry.status.categories) if entry else 0
    if isinstance(reading, ListsReading):
        size += _length(reading.lists)
    elif isinstance(reading, SummaryReading):
        size += len(reading.manager.categories)
    return size <= 2 * _MOST_ROWS_ON_THE_LOOP


def _length(lists: Lists) -> int:
    return len(lists.workers or ()) + len(lists.groups or ())


class Watchers:
    """Keeps one Watcher, and so one connection at most, for each manager that is asked directly."""

    def __init__(self, context: PollContext, on_gone: Callable[[str], None]) -> None:
        self.by_key: dict[str, Watcher] = {}
        self._context = context
        self._on_gone = on_gone
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._unresolved = set(context.options.named)
        self._untried = set(context.options.named)
        self._group: asyncio.TaskGroup | None = None
        self._most_connections = _most_connections()
        self._connections = asyncio.Semaphore(self._most_connections)
        self._outdated = asyncio.Event()
        self._awake = asyncio.Event()
        self._awake.set()

    async def run(self) -> None:
        """Watch until cancelled."""
        clock = self._context.clock
        async with asyncio.TaskGroup() as self._group:
            try:
                for target in self._context.options.named:
                    self._group.create_task(self._keep_resolving(target))
                while True:
                    await clock.sleep_until_woken(self._outdated, None)
                    await clock.sleep(_GATHER_SECONDS)  # once for a burst of readings, as it looks at every manager
                    self.update()
            finally:
                self._group = None  # a group that is winding down takes no new task

    def wanted(self) -> set[str]:
        """The keys of the managers to ask directly. One that is known at two addresses is asked at one."""
        options, selected = self._context.options, self._context.controls.selected
        if options.live == "none":
            return set()
        entries = [one for one in list(self._context.entries.values()) if one.observed.named not in self._unresolved]
        named = [entry for entry in entries if entry.observed.named]

        # Until a named manager has told who it is, a record with its port may be the same one at another address.
        doubtful_ports: set[int | None] = {target.port for target in self._untried}
        for entry in named:
            if not (entry.observed.answered or entry.observed.manager.run or _has_failed(entry)):
                doubtful_ports.add(entry.status.run.port)

        listed = []
        for entry in entries:
            if entry.observed.named or entry.status.run.port in doubtful_ports or not _may_be_asked(entry):
                continue
            if options.live == "all" or entry.status.run.mine or entry.observed.key == selected:
                listed.append(entry)
        listed.sort(
            key=lambda entry: (_has_failed(entry), not self._is_running(entry.observed.key), entry.observed.key)
        )

        key_by_run: dict[object, str] = {}
        for entry in (*named, *listed):
            key_by_run.setdefault(entry.observed.manager.run or entry.observed.key, entry.observed.key)
        return {entry.observed.key for entry in named} | set(key_by_run.values())

    def update_soon(self) -> None:
        self._outdated.set()

    def update(self) -> None:
        """Start and stop watchers. One that is no longer wanted finishes its request first."""
        if self._group is None:
            return
        wanted = self.wanted() if self._awake.is_set() else set()
        queued = f"only {self._most_connections:,} of {len(wanted):,} managers can be asked at once"
        self._context.complain("ulimit -n", queued if len(wanted) > self._most_connections else None)
        for key in wanted | self.by_key.keys():
            entry = self._context.entries.get(key)
            if entry is None and not self._is_running(key):
                self.by_key.pop(key, None)
                self._tasks.pop(key, None)
                self._on_gone(key)
                continue
            watcher = self._watcher(entry) if entry else self.by_key[key]
            watcher.set_wanted(key in wanted)
            if watcher.wanted and not self._is_running(key):
                self._tasks[key] = self._group.create_task(watcher.watch())

    async def read_once(self, key: str) -> None:
        """Ask once, for a report. A request that `suspend` cuts short is made again."""
        entry, options = self._context.entries.get(key), self._context.options
        if entry is None or key in self.by_key:
            return
        watcher, patience = self._watcher(entry), options.timeout
        observed = entry.observed
        has_log = observed.process is not None and observed.process.transactions_log is not None
        can_do_without_it = observed.listing is not None or has_log or observed.named is None
        if can_do_without_it and options.lists != "all":
            patience = min(_LITTLE_PATIENCE, patience)
        async with asyncio.TaskGroup() as group:
            while key not in self._tasks or self._tasks[key].cancelled():
                await self._awake.wait()
                self._tasks[key] = group.create_task(watcher.read_once(patience))
                await asyncio.wait([self._tasks[key]])

    async def resolve(self, target: Target) -> str | None:
        """Enter a manager that the user named. Returns its key, if its name resolves."""
        from wqtop.sources.manager import resolve

        context, key = self._context, None
        try:
            key = str(await resolve(target))
        except SourceError as error:
            await context.post(Named(context.clock.now(), str(target), target))
            await context.post(Trouble(context.clock.now(), str(target), error.cause, _not_found(target, error)))
        else:
            await context.post(Named(context.clock.now(), key, target))
            self._unresolved.discard(target)
        self._untried.discard(target)
        self.update_soon()
        return key

    async def suspend(self, seconds: float) -> None:
        """Stop asking. After `seconds`, open connections are closed: an unread reply could freeze the manager."""
        self._awake.clear()
        self.update()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while any(watcher.asking for watcher in self.by_key.values()):
                    await asyncio.sleep(0.02)
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.sleep(0)  # sockets close on the loop's next turn

    def resume(self) -> None:
        self._awake.set()
        self.update()

    async def _keep_resolving(self, target: Target) -> None:
        failures = 0
        while not await self.resolve(target):
            failures += 1
            await self._context.clock.sleep(retry_after(failures))

    def _is_running(self, key: str) -> bool:
        return key in self._tasks and not self._tasks[key].done()

    def _watcher(self, entry: Entry) -> "Watcher":
        from wqtop.feeds.watcher import Watcher, client_for  # a catalog's first rows need not wait for these

        key, named = entry.observed.key, entry.observed.named
        if key not in self.by_key:
            client = client_for(key, named, self._context)
            self.by_key[key] = Watcher(key, client, self._context, self._connections, named=named is not None)
        return self.by_key[key]


def _most_connections() -> int:
    """Half of the descriptors that are left; the rest are for logs, the catalog and the screen."""
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY:
        return _ENOUGH_CONNECTIONS
    return max((limit - _OWN_DESCRIPTORS) // 2, 1)


def _not_found(target: Target, error: SourceError) -> str:
    if os.path.lexists(target.host):
        return f"{error}; for the file or folder of that name: wqtop ./{target.host}"
    if "." in target.host or ":" in target.host:
        return str(error)
    return f"{error}; for a project of that name, use -M {target.host}"


def _reasons_to_ask(entry: Entry | None) -> object:
    """All that `Watchers.wanted` looks at in an entry."""
    if entry is None:
        return None
    observed = entry.observed
    identity = (observed.named, observed.answered, observed.manager.run, entry.status.run.mine)
    return (*identity, _has_failed(entry), _may_be_asked(entry))


def _may_be_asked(entry: Entry) -> bool:
    """Whether its port is surely a manager's. Once its process has ended, anything may take the port."""
    observed = entry.observed
    if observed.has_a_stranger:
        return False
    if observed.process is None:
        return not (observed.opened or observed.former_key)
    return observed.runs_here and (observed.process.port is not None or observed.listing is not None)


def _has_failed(entry: Entry) -> bool:
    """Whether the last request failed. Silence does not count, since the connection stays open."""
    return entry.observed.trouble is not None and entry.observed.trouble.cause != "silent"
