"""Polls this machine's processes for the user's own managers and factories, and its disks for their logs."""

import asyncio
from concurrent.futures import Executor
from pathlib import PurePath

from msgspec.structs import replace

from wqtop.feeds.log_watcher import LogWatcher, place_of, whereabouts
from wqtop.feeds.loop import DaemonPool
from wqtop.feeds.poller import PollContext, Poller
from wqtop.model.local import ProcessesReading
from wqtop.sources.processes.disk import mount_points
from wqtop.sources.processes.scanner import Scanner

_SCAN_SECONDS = 4
_PATIENCE = 5
_THREADS_PER_DISK = 2
_REPORT_SECONDS = 1.3
_SECOND_READING_SECONDS = 1.5


class ProcessPoller(Poller):
    """Scans in a thread, and posts what it found whenever that has changed."""

    name = "processes"
    finds_managers = True

    def __init__(self, context: PollContext, scanner: Scanner | None = None) -> None:
        super().__init__(context)
        self._scanner = scanner or Scanner()
        self._scan: asyncio.Task[ProcessesReading | None] | None = None
        self._posted: ProcessesReading | None = None

    async def poll(self, *, urgent: bool) -> float:
        """Even /proc can hang, on a process that waits for a disk. Then the same scan is waited for again."""
        scan = self._scan = self._scan or asyncio.create_task(asyncio.to_thread(self._scanner.scan))
        await asyncio.wait([scan], timeout=_PATIENCE)
        self.context.complain("/proc", None if scan.done() else "no answer, so new managers are not found")
        if scan.done():
            self._scan = None
            await self._post(scan.result())
        stuck = self._scanner.disk.stuck
        self.context.complain("disk", f"no answer on {', '.join(stuck)}" if stuck else None)
        return _SCAN_SECONDS

    async def _post(self, found: ProcessesReading | None) -> None:
        if found is not None and found != self._posted:
            self._posted = found
            context = self.context
            await context.post(replace(found, at=context.clock.now(), lists_managers=context.options.discover))


class LogPoller(Poller):
    """Keeps a LogWatcher for each manager whose logs may be within reach. Each disk has its own threads."""

    name = "logs"

    def __init__(self, context: PollContext) -> None:
        super().__init__(context)
        self._watchers: dict[str, LogWatcher] = {}
        self._disks: dict[PurePath | None, Executor] = {}
        self._mount_points = mount_points()

    async def poll(self, *, urgent: bool) -> float:
        self._update_watchers()
        for watcher in self._watchers.values():
            watcher.begin_round(urgent=urgent)
        return self.context.controls.interval

    async def survey(self) -> None:
        """One reading, and a second where a log is all there is and a verdict needs two."""
        self._update_watchers()
        await _read_for_a_report(list(self._watchers.values()))
        doubtful = [watcher for key, watcher in self._watchers.items() if self._needs_second_reading(key)]
        if doubtful:
            await self.context.clock.sleep(_SECOND_READING_SECONDS)
            await _read_for_a_report(doubtful)

    def close(self) -> None:
        for watcher in self._watchers.values():
            watcher.close()

    def _needs_second_reading(self, key: str) -> bool:
        entry = self.context.entries.get(key)
        if entry is None or entry.observed.log is None or entry.observed.log.progress is not None:
            return False
        return entry.status.source.is_rebuilt and entry.status.needs_second_reading

    def _update_watchers(self) -> None:
        wanted = {key: where for key, entry in list(self.context.entries.items()) if (where := whereabouts(entry))}
        for key in [key for key, watcher in self._watchers.items() if watcher.where != wanted.get(key)]:
            self._watchers.pop(key).close()
        for key, where in wanted.items():
            if key not in self._watchers:
                self._watchers[key] = LogWatcher(key, where, self._disk_of(place_of(where)), self.context)

    def _disk_of(self, path: PurePath) -> Executor:
        mount_point = next((folder for folder in (path, *path.parents) if folder in self._mount_points), None)
        if mount_point not in self._disks:
            self._disks[mount_point] = DaemonPool(_THREADS_PER_DISK)
        return self._disks[mount_point]


async def _read_for_a_report(watchers: list[LogWatcher]) -> None:
    """What is not read in time is left out. A reading says itself if it is of a part of the log."""
    for watcher in watchers:
        watcher.begin_round(urgent=True)
    rounds = {watcher.round: watcher for watcher in watchers if watcher.round}
    if rounds:
        _, late = await asyncio.wait(rounds, timeout=_REPORT_SECONDS)
        for task in late:
            task.cancel()
            rounds[task].name_if_overdue(1)
