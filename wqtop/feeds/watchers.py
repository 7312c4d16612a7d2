"""The managers that are asked directly: finds their addresses, and starts and stops a Watcher for each."""

import asyncio
import os
import resource
from collections.abc import Callable
from contextlib import suppress

from wqtop.feeds import contacts
from wqtop.feeds.poller import PollContext, retry_after
from wqtop.feeds.watcher import Watcher, client_for
from wqtop.ledger.ledger import Entry
from wqtop.model import Named, Target, Trouble
from wqtop.sources.failure import SourceError
from wqtop.sources.manager import resolve

_LITTLE_PATIENCE = 5
_GATHER_SECONDS = 0.05
_OWN_DESCRIPTORS = 16
_ENOUGH_CONNECTIONS = 100_000


class Watchers:
    """Keeps one Watcher, and so one connection at most, for each manager that `contacts` wants asked."""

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
        context = self._context
        entries = [one for one in list(context.entries.values()) if one.observed.named not in self._unresolved]
        watched = {key for key in self._tasks if self._is_running(key)}
        return contacts.to_ask(entries, context.options, context.controls.selected, self._untried, watched)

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
                self._forget(key)
                continue
            watcher = self._watcher(entry) if entry else self.by_key[key]
            watcher.set_wanted(key in wanted)
            if watcher.wanted and not self._is_running(key):
                self._tasks[key] = self._group.create_task(watcher.watch())

    async def visit(self, key: str) -> None:
        """Ask once, for a report. A visit that `suspend` cuts short is made again."""
        entry, options = self._context.entries.get(key), self._context.options
        if entry is None or key in self.by_key:
            return
        watcher, patience = self._watcher(entry), options.timeout
        if _needs_little_patience(entry) and options.lists != "all":
            patience = min(_LITTLE_PATIENCE, patience)
        async with asyncio.TaskGroup() as group:
            while key not in self._tasks or self._tasks[key].cancelled():
                await self._awake.wait()
                self._tasks[key] = group.create_task(watcher.visit(patience))
                await asyncio.wait([self._tasks[key]])

    async def resolve(self, target: Target) -> str | None:
        """Enter a manager that the user named. Returns its key, if its name resolves."""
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
        """A connection still unanswered after `seconds` is closed: unread, its reply could freeze the manager."""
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

    def _watcher(self, entry: Entry) -> Watcher:
        key, named = entry.observed.key, entry.observed.named
        if key not in self.by_key:
            client = client_for(key, named, self._context)
            self.by_key[key] = Watcher(key, client, self._context, self._connections, named=named is not None)
        return self.by_key[key]

    def _forget(self, key: str) -> None:
        self.by_key.pop(key, None)
        self._tasks.pop(key, None)
        self._on_gone(key)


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


def _needs_little_patience(entry: Entry) -> bool:
    """Should it not answer, a record or a log can give its figures, or the user did not ask for it by name."""
    observed = entry.observed
    if observed.listing is not None or observed.named is None:
        return True
    return observed.process is not None and observed.process.transactions_log is not None
