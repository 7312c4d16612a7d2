"""Looks at the processes that each run has on this machine, and posts their views."""

import asyncio
import socket
import time
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from wqtop.feeds.poller import PollContext, Poller
from wqtop.ledger.entry import Entry
from wqtop.ledger.identity import candidate_of
from wqtop.model.batch import Machine
from wqtop.model.views import Used, View, ViewsReading
from wqtop.run.views import categories_of_tasks, views_by_manager
from wqtop.sources.processes.files import ProcFiles
from wqtop.sources.processes.proc import own_addresses
from wqtop.sources.processes.viewer import Viewer

_LEAST_SECONDS = 3
_SHARE_OF_A_CORE = 0.01
_UNCHANGED_SECONDS = 10  # a reading that repeats the last still shows that a process has stayed blocked
_SECOND_LOOK_SECONDS = 0.5
_PATIENCE_SECONDS = 5
_MOST_GONE = 5
_BYTES_A_SECOND = 100  # in a recording: under 10 MB a day


class ViewPoller(Poller):
    """Looks every few seconds, and less often where that would take over 1% of a core."""

    name = "the tasks' processes"

    def __init__(self, context: PollContext, files: ProcFiles | None = None) -> None:
        super().__init__(context)
        self._files = files or ProcFiles()
        self._viewer = Viewer(self._files)
        self._machine: Machine | None = None
        self._look: asyncio.Task[list[ViewsReading]] | None = None
        self._latest: dict[str, ViewsReading] = {}
        self._next_post: dict[str, float] = {}
        self._cost = 0.0

    async def poll(self, *, urgent: bool) -> float:
        """/proc can hang on a process that waits for a disk: then the same look is waited for again."""
        entries = [entry for entry in list(self.context.entries.values()) if self._is_wanted(entry)]
        if not entries:
            return _LEAST_SECONDS
        look = self._look = self._look or asyncio.create_task(asyncio.to_thread(self._read, entries))
        if not (await asyncio.wait([look], timeout=_PATIENCE_SECONDS))[0]:
            return _LEAST_SECONDS
        self._look = None
        for reading in look.result():
            entry = self.context.entries.get(reading.source)
            posted = (entry and entry.observed.views.get("")) or ViewsReading(0, reading.source)
            is_due = reading.views and reading.at - posted.at >= _UNCHANGED_SECONDS
            has_changed = (reading.views, reading.used) != (posted.views, posted.used)
            if (is_due or has_changed) and (urgent or reading.at >= self._next_post.get(reading.source, 0)):
                self._next_post[reading.source] = reading.at + await self.context.post(reading) / _BYTES_A_SECOND
        return max(_LEAST_SECONDS, self._cost / _SHARE_OF_A_CORE)

    async def read_once(self) -> None:
        """A first look has only each process's average since its start. A second tells whether it still computes."""
        await self.poll(urgent=True)
        if any(view.doing == "computes" for reading in self._latest.values() for view in reading.views.values()):
            await self.context.clock.sleep(_SECOND_LOOK_SECONDS)
            await self.poll(urgent=True)

    def close(self) -> None:
        self._files.disks.close()

    def _is_wanted(self, entry: Entry) -> bool:
        run, latest = entry.status.run, self._latest.get(entry.status.key)
        has_processes_left = latest is not None and any(view.doing != "gone" for view in latest.views.values())
        return run.watched and not run.is_loading and (not run.ending or has_processes_left)

    def _read(self, entries: list[Entry]) -> list[ViewsReading]:
        began, now = time.thread_time(), self.context.clock.now()
        self._machine = self._machine or Machine(socket.gethostname(), own_addresses())
        managers = [one for entry in entries if (one := candidate_of(entry))]
        of_workers = views_by_manager(self._viewer.look(now), managers, self._machine)
        self._latest = {one.status.key: self._reading(one, of_workers[one.status.key], now) for one in entries}
        self._cost = time.thread_time() - began
        return list(self._latest.values())

    def _reading(self, entry: Entry, of_workers: list[View], now: float) -> ViewsReading:
        run = entry.status.run
        found = [*of_workers, *(view for one in run.batch.factories for view in self._viewer.factory(one.pid))]
        if run.process and entry.observed.runs_here:
            found += self._viewer.application(run.process)
        is_same_run = "" in entry.observed.views  # a later run on the same port begins without
        before = (is_same_run and self._latest.get(run.key)) or ViewsReading(0, run.key)
        views = {view.key: view for view in found}
        known = {view.task: view.category for view in before.views.values() if view.category is not None}
        unknown = {view.task for view in found if view.task is not None and view.task not in known}
        known |= categories_of_tasks(entry.observed, unknown)
        views = {key: replace(view, category=known.get(view.task), is_here=True) for key, view in views.items()}
        left = [view for key, view in before.views.items() if key not in views]
        used = defaultdict(Used, before.used)
        for view in self._ended_tasks(left, views):
            used[view.category or ""] = used[view.category or ""].plus(self._viewer.used_by(view))
        return ViewsReading(now, run.key, views | {view.key: view for view in _gone(left, now)}, dict(used))

    @staticmethod
    def _ended_tasks(left: list[View], views: dict[str, View]) -> Iterator[View]:
        """Those that went with their worker did not reach their end."""
        workers = {view.worker for view in views.values() if view.role == "worker"}
        return (view for view in left if view.role == "task" and view.category is not None and view.worker in workers)


def _gone(left: list[View], now: float) -> list[View]:
    """The latest workers, factories and scripts to have ended, whose outputs may tell why."""
    gone = [
        view if view.doing == "gone" else replace(view, doing="gone", since=now, wait=None, cpu=0, memory=0, pids=())
        for view in left
        if view.role not in ("task", "library", "rule")
    ]
    return sorted(gone, key=lambda view: view.since)[-_MOST_GONE:]
