"""Logs that are opened as files: each run in them is read, and followed for as long as it is written."""

import asyncio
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

T = TypeVar("T")


class _OpenRun:
    """One run. It holds its files open only from its first step until it has ended and been read."""

    def __init__(self, run: runs.Run, options: Options) -> None:
        self.source = run.source
        self.behind = True
        self.ended = False
        self._run = run
        self._look_at_processes = options.local
        self._follower: Follower | None = None
        self._log: RunLog | None = None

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
        self._disk = DaemonPool(1)

    def close(self) -> None:
        for run in self.following:
            self._disk.submit(run.close)  # after any read that is under way
        self._disk.shutdown()

    async def _on_disk(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._disk, work, *arguments)

    def _add(self, found: Sequence[runs.Run]) -> None:
        """A run that two paths lead to is read once."""
        distinct = {(run.files.transactions.resolve(), run.span): run for run in reversed(found)}
        newest_first = sorted(distinct.values(), key=lambda run: -(run.started or 0))
        self.following += [_OpenRun(run, self.context.options) for run in newest_first]

    async def _catch_up(self, *, show_progress: bool) -> None:
        for run in list(self.following):
            try:
                await self._read(run, show_progress)
            except SourceError as error:
                self.context.complain(run.source, str(error))
                run.ended = True
            if run.ended:
                self.following.remove(run)
                await self._on_disk(run.close)

    async def _read(self, run: _OpenRun, show_progress: bool) -> None:
        while True:
            log, alive = await self._on_disk(run.step)
            if log and (show_progress or not run.behind):
                await self.context.post(LogReading(self.context.clock.now(), run.source, log, alive))
            if not run.behind:
                return


class _NamedLogs(_RunsPoller):
    def __init__(self, context: PollContext, paths: Sequence[Path], records: Sequence[FileReading]) -> None:
        super().__init__(context)
        self._paths = paths
        self._records = records
        self._has_looked = False

    async def poll(self, *, urgent: bool) -> float:
        await self._find()
        await self._catch_up(show_progress=True)
        return self.context.controls.interval if self.following else _NEVER

    async def survey(self) -> None:
        await self._find()
        await self._catch_up(show_progress=False)

    async def _find(self) -> None:
        if self._has_looked:
            return
        self._has_looked = True
        for reading in self._records:
            await self.context.post(replace(reading, at=self.context.clock.now()))
        found = []
        for path in self._paths:
            try:
                found += await self._on_disk(runs.find_runs, path)
            except SourceError as error:
                self.context.complain(str(path), str(error))
        await self._on_disk(self._add, found)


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
