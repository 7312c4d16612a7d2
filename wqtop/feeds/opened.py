"""Logs that are opened as files: each run in them is read, and followed for as long as it is written."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from wqtop.feeds.clock import Clock
from wqtop.feeds.feed import Publish
from wqtop.feeds.loop import DaemonPool
from wqtop.feeds.monitor import Monitor
from wqtop.feeds.poller import PollContext, Poller
from wqtop.ledger.options import Options
from wqtop.model import FileReading, Snapshot
from wqtop.model.log import LogReading, RunLog
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import runs
from wqtop.sources.logs.follower import Follower

_FIRST_STEP_SECONDS = 0.05
_STEP_SECONDS = 0.4
_MOST_OFFERED = 10
_NEVER = 86_400
_SEARCH_SECONDS = 5
_SEARCH_SHARE = 0.01
"""Of the time, searching takes no more than this: a folder may be large, or on a slow disk."""

T = TypeVar("T")
_Identity = tuple[Path, int, int]


class _OpenRun:
    """One run. It holds its files open only from its first step until it has ended and been read."""

    def __init__(self, run: runs.Run, options: Options) -> None:
        self.source = run.source
        self.path = run.files.transactions
        self.behind = True
        self.ended = False
        self._run = run
        self._look_at_processes = options.local
        self._follower: Follower | None = None
        self._log: RunLog | None = None
        self._real_path = self.path.resolve()

    @property
    def identity(self) -> _Identity:
        """A log that was found before its first line learns its start later."""
        started = self._log.started if self._log else self._run.started
        return self._real_path, self._run.span.begin, int(started or 0)

    def step(self) -> tuple[RunLog | None, bool | None]:
        """Reads on for a moment. Returns all that is known, and whether the manager still runs."""
        seconds = _STEP_SECONDS if self._follower else _FIRST_STEP_SECONDS
        self._follower = self._follower or Follower(self._run.files, self._run.span)
        self._log = self._follower.poll(seconds) or self._log
        self.behind = self._follower.behind
        alive = self._follower.alive(self._look_at_processes)
        if alive is False and not self.behind:
            self._log = self._follower.poll(seconds) or self._log  # what it wrote just before it ended
            self.behind = self._follower.behind
            self.ended = not self.behind
        return self._log, alive

    def close(self) -> None:
        if self._follower:
            self._follower.close()
            self._follower = None


class _RunsPoller(Poller):
    """Reads runs one after the other, and then follows those that have not ended."""

    name = "the logs"
    finds_managers = True

    def __init__(self, context: PollContext) -> None:
        super().__init__(context)
        self.following: list[_OpenRun] = []
        self._added: set[_Identity] = set()
        self._sources: set[str] = set()
        self._disk = DaemonPool(1)

    def close(self) -> None:
        for run in self.following:
            self._disk.submit(run.close)  # after any read that is under way
        self._disk.shutdown()

    async def _on_disk(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._disk, work, *arguments)

    def _add(self, found: Sequence[runs.Run]) -> None:
        """A run that two paths or two searches lead to is read once."""
        for run in sorted(found, key=lambda run: -(run.started or 0)):
            opened = _OpenRun(run, self.context.options)
            if opened.identity in self._added:
                continue
            if opened.source in self._sources:  # it has overwritten the log of a run that keeps its row
                opened.source += f" from {run.started}"
            self._added.add(opened.identity)
            self._sources.add(opened.source)
            self.following.append(opened)

    async def _catch_up(self, *, show_progress: bool) -> None:
        for run in list(self.following):
            try:
                await self._read(run, show_progress)
            except SourceError as error:
                self.context.complain(run.source, str(error))
                run.ended = True
            if run.ended:
                self.following.remove(run)
                self._added.add(run.identity)
                await self._on_disk(run.close)

    async def _read(self, run: _OpenRun, show_progress: bool) -> None:
        while True:
            log, alive = await self._on_disk(run.step)
            if log and (show_progress or not run.behind):
                await self.context.post(LogReading(self.context.clock.now(), run.source, log, alive))
            if not run.behind:
                return


class _NamedLogs(_RunsPoller):
    """A screen also gets the runs that begin later. A report has those that were there at first."""

    def __init__(self, context: PollContext, paths: Sequence[Path], records: Sequence[FileReading]) -> None:
        super().__init__(context)
        self._searches = [runs.Search(path) for path in paths]
        self._records = records
        self._has_begun = False
        self._next_search = 0.0

    async def poll(self, *, urgent: bool) -> float:
        clock = self.context.clock
        if not self._has_begun:
            await self._begin()
        elif urgent or clock.now() >= self._next_search:
            await self._search()
        await self._catch_up(show_progress=True)
        return self.context.controls.interval if self.following else self._next_search - clock.now()

    async def survey(self) -> None:
        if not self._has_begun:
            await self._begin()
        await self._catch_up(show_progress=False)

    async def _begin(self) -> None:
        self._has_begun = True
        for reading in self._records:
            await self.context.post(replace(reading, at=self.context.clock.now()))
        await self._search()

    async def _search(self) -> None:
        began, found = time.monotonic(), []
        followed = {run.path for run in self.following}
        for search in self._searches:
            try:
                found += await self._on_disk(search.changed_runs, followed)
            except SourceError as error:
                self.context.complain(str(search.path), str(error))
            else:
                self.context.complain(str(search.path), None)
        await self._on_disk(self._add, found)
        rest = (time.monotonic() - began) / _SEARCH_SHARE
        self._next_search = self.context.clock.now() + max(rest, _SEARCH_SECONDS)


class OpenedLogs(Monitor):
    """The feed of `--file`, where that names logs. It contacts nothing. `records` are the other files' readings."""

    def __init__(self, paths: Sequence[Path], records: Sequence[FileReading], options: Options, clock: Clock) -> None:
        self._logs = _NamedLogs(self, paths, records)
        super().__init__(replace(options, live="none"), clock, pollers=[lambda _: self._logs])

    async def follow(self, publish: Publish) -> None:
        """Until every run has ended."""
        while True:
            snapshot: Snapshot = await self.survey()
            publish(snapshot)
            if not self._logs.following:
                return
            await self.clock.sleep(self.options.interval)


class OfferedRuns(_RunsPoller):
    """On the screen of a bare `wqtop` that finds no manager of the user's: the newest runs in the current folder."""

    def __init__(self, context: PollContext) -> None:
        super().__init__(context)
        self._rounds = 0

    async def poll(self, *, urgent: bool) -> float:
        self._rounds += 1
        if self._rounds == 1:
            return 0  # managers come first
        if self._rounds == 2 and not any(entry.status.watched for entry in list(self.context.entries.values())):
            await self._on_disk(lambda: self._add(list(islice(_runs_here(), _MOST_OFFERED))))
        await self._catch_up(show_progress=True)
        return self.context.controls.interval if self.following else _NEVER


def _runs_here() -> Iterator[runs.Run]:
    for log in runs.last_written_first(runs.logs_under(Path(), anyones=False)):
        with suppress(SourceError):
            yield from reversed(runs.runs_in(log))


def logs_here() -> list[Path]:
    """The user's transactions logs in and below the current folder."""
    return [log.transactions for log in islice(runs.logs_under(Path(), anyones=False), _MOST_OFFERED)]
