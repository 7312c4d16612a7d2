"""Follows logs and posts what they say: those of live managers, and those that are opened as files."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path, PurePath
from typing import TypeVar

from msgspec.structs import replace

from wqtop import words
from wqtop.feeds.feed import Publish
from wqtop.feeds.loop import Clock
from wqtop.feeds.monitor import Monitor
from wqtop.feeds.outputs import OutputPoller
from wqtop.feeds.poller import SECOND_READING_SECONDS, PollContext, Poller, retry_after
from wqtop.feeds.watcher import RequestPace
from wqtop.ledger.entry import Entry
from wqtop.model import FileReading, Source, Value
from wqtop.model.log import LogReading, RunLog
from wqtop.model.options import Options
from wqtop.run.observations import Observations
from wqtop.sources.disks import Disks
from wqtop.sources.failure import SourceError, unforeseen
from wqtop.sources.logs import runs
from wqtop.sources.logs.newest import newest
from wqtop.sources.logs.reader import Follower
from wqtop.sources.logs.runs import LogFiles

_REPORT_CPU_SECONDS = 1.3
_REPORT_SECONDS = 8
_OVERDUE_SECONDS = 10
_REPEAT_SECONDS = 10
_QUIET_SECONDS = 10
_QUIET_REST = 30
"""A round of requests adds 2 kB to TaskVine's debug log, so this makes 6 MB a day."""
_MARGIN_SECONDS = 2
_SHARED_DISK_LAG = 60
"""NFS may show a line this many seconds after another machine has written it."""
_OUTDATED = "the manager works on, but its transactions log has stopped growing, so that is not used"
_RECORDED_BYTES = 115  # each second, which is 10 MB a day

_MOST_OFFERED = 10
_NEVER = 86_400
_SEARCH_SECONDS = 5
_SEARCH_SHARE = 0.01
"""Of the time, searching takes no more than this: a folder may be large, or on a slow disk."""

T = TypeVar("T")
_Identity = tuple[Path, int, int]
"""A run's file, its offset there, and the second in which it began."""


class LogWatcher:
    """Follows one run's logs. It reads in short turns, so that a long log keeps no other waiting.

    A subclass says how the logs are found, whether their manager is alive, and when a reading is posted.
    """

    def __init__(self, key: str, disk: Executor, context: PollContext) -> None:
        self.key = key
        self.ended = False
        """The manager has ended, and its last line has been read."""
        self._disk = disk
        self._context = context
        self._follower: Follower | None = None
        self._log: RunLog | None = None
        self._turn_began = context.clock.now()

    @property
    def behind(self) -> bool:
        return self._follower is not None and self._follower.behind

    async def catch_up(self, *, eager: bool) -> None:
        """Read to the end, unless the user pauses. If `eager`, a reading is posted after every turn."""
        while True:
            self._turn_began = self._context.clock.now()
            seconds = self._seconds_of_a_turn(eager)
            alive = await asyncio.get_running_loop().run_in_executor(self._disk, self._take_turn, seconds)
            if self._log:
                await self._post(self._log, alive, eager)
            if not self.behind or self._context.controls.paused:
                return

    def close(self) -> None:
        self._disk.submit(self._close_files)  # closing a file can hang too

    def _close_files(self) -> None:
        if self._follower:
            self._follower.close()
            self._follower = None

    def _seconds_of_a_turn(self, _eager: bool) -> float:
        """How long to read before the next summary."""
        return 0.2

    def _take_turn(self, seconds: float) -> bool | None:
        """Read on for a moment, in a thread of the disk. Returns whether the manager is alive, if anything tells."""
        follower = self._follower = self._follower or self._open()
        if follower is None:
            return None
        self._log = follower.poll(seconds) or self._log
        alive = self._is_alive(follower)
        if alive is False and not follower.behind:
            self._log = follower.poll(seconds) or self._log  # what it wrote just before it ended
        self.ended = alive is False and not follower.behind
        return alive

    def _open(self) -> Follower | None:
        raise NotImplementedError

    def _is_alive(self, follower: Follower) -> bool | None:
        raise NotImplementedError

    async def _post(self, log: RunLog, alive: bool | None, eager: bool) -> None:
        raise NotImplementedError


class _Clues(Value, frozen=True):
    """What a manager has told of itself, by which its logs are found and proved to be this run's."""

    working_dir: str
    started: float
    port: int | None


class _KnownLogs(Value, frozen=True):
    """The logs that a manager's process has open."""

    pid: int
    files: LogFiles


def _where_to_look(entry: Entry) -> _KnownLogs | _Clues | None:
    """A manager's logs, or else the clues to them. None if there is no log that we could read."""
    process, manager = entry.observed.process, entry.observed.manager
    if process is None:
        if entry.status.run.mine and manager.working_dir and manager.started is not None and not entry.observed.opened:
            return _Clues(manager.working_dir, manager.started, manager.port)
        return None
    if process.transactions_log is None:
        return None
    others = (process.debug_log, process.performance_log, process.parsl_log)
    debug, performance, parsl_log = (Path(path) if path else None for path in others)
    files = LogFiles(Path(process.transactions_log), debug, performance, process.application, parsl_log)
    return _KnownLogs(process.pid, files)


class _LiveLogWatcher(LogWatcher):
    """Follows a live manager's logs in rounds, and lets them say when the manager is worth asking."""

    def __init__(self, key: str, where: _KnownLogs | _Clues, disks: Disks, context: PollContext) -> None:
        self._place = where.files.transactions if isinstance(where, _KnownLogs) else PurePath(where.working_dir)
        super().__init__(key, disks.threads(self._place), context)
        self.where = where
        self.round: asyncio.Task[None] | None = None
        self._posted: LogReading | None = None
        self._is_outdated = False
        self._before_turn = Observations(key)
        """What was known before the log was last read, all of which the log should show."""
        self._last_line: float | None = None
        self._counts_since: dict[object, float] = {}
        """The counts that the manager has given since the log last grew, and when each was first heard."""
        self._pace = RequestPace(_RECORDED_BYTES)
        self._failures = 0
        self._activity: object = None
        self._not_before = self._moved_at = self._grew_at = context.clock.now()

    @property
    def has_posted(self) -> bool:
        return self._posted is not None

    def begin_round(self, *, urgent: bool) -> None:
        """Start reading, unless the last round is under way: a hung disk holds one thread, not one for each round."""
        is_due = urgent or self._context.clock.now() >= self._not_before
        has_told_the_end = self._posted is not None and self._posted.alive is False
        is_finished = has_told_the_end and (self._manager_has_ended() or self._port_changed_hands())
        if self.round and not self.round.done():
            self.complain_if_overdue(_OVERDUE_SECONDS)
        elif is_due and not is_finished:
            self.round = asyncio.create_task(self._read(urgent))

    def move_to(self, key: str) -> None:
        self._show_fault(None)
        self.key = key

    def complain_if_overdue(self, seconds: float) -> None:
        if self._context.clock.now() - self._turn_began >= seconds:
            self._show_fault(f"no answer in {words.duration(seconds)} from the disk of {self._place}")

    def close(self) -> None:
        if self.round:
            self.round.cancel()
        super().close()
        self._show_fault(None)

    async def _read(self, urgent: bool) -> None:
        fault = None
        if entry := self._context.entries.get(self.key):
            self._before_turn = entry.observed
        try:
            await self.catch_up(eager=urgent)
        except Exception as error:
            fault = str(error) if isinstance(error, SourceError) else unforeseen(error)
        now = self._context.clock.now()
        if fault is not None or self._follower is None:
            self._failures += 1
            self._not_before = now + retry_after(self._failures)
            self._show_fault(fault)
            return
        self._failures = 0
        if self.ended:
            super().close()  # its row stays, but its files must not
        if self._is_outdated and not self.ended:
            self._show_fault(_OUTDATED)
            return
        # Each request adds to the manager's logs. While nothing moves, its answer would be the same.
        is_quiet = self._log is not None and now - self._moved_at >= _QUIET_SECONDS
        self._show_fault(None, _QUIET_REST if is_quiet else None)

    def _show_fault(self, fault: str | None, rest: float | None = None) -> None:
        """Show or withdraw a fault, and say how long the manager may be left alone."""
        self._context.complain(f"logs of {self.key}", fault)
        self._context.rest(self.key, rest)

    def _open(self) -> Follower | None:
        where = self.where
        if isinstance(where, _KnownLogs):
            return Follower(where.files, newest_first=True, pid=where.pid)
        files = runs.logs_of_manager(where.working_dir, where.started, where.port)
        return Follower(files, newest_first=True) if files else None

    def _is_alive(self, follower: Follower) -> bool | None:
        if self._manager_has_ended():  # one whose process we cannot see may only have a port that we cannot reach
            return isinstance(self.where, _Clues) and follower.is_written()
        return False if self._port_changed_hands() and follower.is_abandoned() else None

    def _port_changed_hands(self) -> bool:
        """Whether another program may have taken the port, so that we are never refused."""
        entry = self._context.entries.get(self.key)
        trouble = entry.observed.trouble if entry and entry.observed.process is None else None
        return trouble is not None and trouble.cause == "nonsense"

    def _manager_has_ended(self) -> bool:
        entry = self._context.entries.get(self.key)
        if entry is None:
            return False
        return not entry.observed.runs_here if entry.observed.process else entry.observed.gone_at is not None

    async def _post(self, log: RunLog, alive: bool | None, eager: bool) -> None:
        """Post what is new. While recording, that waits until the last reading is earned back; the end never waits."""
        now, entry = self._context.clock.now(), self._context.entries.get(self.key)
        # Not the log's length or last time: Work Queue logs our own requests.
        activity = log.tasks, log.joined, log.departures, sum(one.dispatched for one in log.categories.values())
        if activity != self._activity:
            self._activity, self._moved_at = activity, now
        self._check_if_outdated(log, now)
        if entry is None or (not self.ended and self._pace.wait(now) > 0):
            return
        reading = LogReading(0, self.key, log, False if self.ended else alive or None, self._is_outdated)
        is_news = reading != self._posted or entry.observed.log_heard is None
        # Time passes for a manager only with its readings, and one that cannot be asked has no others.
        is_stale = entry.status.run.source is Source.LOG and now - (entry.observed.log_heard or now) >= _REPEAT_SECONDS
        if is_news or eager or is_stale:
            self._posted = reading
            self._pace.recorded(await self._context.post(replace(reading, at=now)), now)

    def _check_if_outdated(self, log: RunLog, now: float) -> None:
        """A log is outdated from when the manager tells of work that it lacks, until it grows again."""
        if log.last != self._last_line:
            self._last_line, self._grew_at, self._counts_since, self._is_outdated = log.last, now, {}, False
        told = self._before_turn
        if self._is_outdated or self.behind or told.source is not Source.LIVE or told.heard is None:
            return
        if told.heard > self._grew_at + _MARGIN_SECONDS:
            self._counts_since.setdefault((told.manager.dispatched, told.manager.tasks.done), told.heard)
        changes = list(self._counts_since.values())[1:]
        if isinstance(self.where, _KnownLogs):
            newest_task = max((group.newest or 0 for group in told.lists.groups or ()), default=0)
            self._is_outdated = bool(changes) or newest_task > (log.last or 0) + _MARGIN_SECONDS
        else:
            self._is_outdated = bool(changes) and now - changes[0] > _SHARED_DISK_LAG


class LogPoller(Poller):
    """Follows the logs of each live manager whose logs may be within reach."""

    name = "logs"

    def __init__(self, context: PollContext) -> None:
        super().__init__(context)
        self._watchers: dict[str, _LiveLogWatcher] = {}
        self._disks = Disks()

    async def poll(self, *, urgent: bool) -> float:
        self._update_watchers()
        for watcher in self._watchers.values():
            watcher.begin_round(urgent=urgent)
        return self.context.controls.interval

    async def read_once(self) -> None:
        """One reading, and a second where a log is all there is and a verdict needs two."""
        self._update_watchers()
        await _read_for_a_report(list(self._watchers.values()))
        doubtful = []
        for key, watcher in self._watchers.items():
            entry = self.context.entries.get(key)
            if entry is None or entry.observed.log is None or entry.observed.log.progress is not None:
                continue
            if entry.status.run.source is Source.LOG and entry.status.needs_second_reading:
                doubtful.append(watcher)
        if doubtful:
            await self.context.clock.sleep(SECOND_READING_SECONDS)
            await _read_for_a_report(doubtful)

    def close(self) -> None:
        for watcher in self._watchers.values():
            watcher.close()
        self._disks.close()

    def _update_watchers(self) -> None:
        wanted = {key: where for key, entry in list(self.context.entries.items()) if (where := _where_to_look(entry))}
        for key in wanted.keys() - self._watchers.keys():  # a run that has lost its port takes its watcher along
            former = self.context.entries[key].observed.former_key if key in self.context.entries else None
            if former in self._watchers and self._watchers[former].where == wanted[key]:
                self._watchers[key] = self._watchers.pop(former)
                self._watchers[key].move_to(key)
        for key, watcher in list(self._watchers.items()):
            if watcher.where != wanted.get(key):
                self._watchers.pop(key).close()
        for key, where in wanted.items():
            if key not in self._watchers:
                self._watchers[key] = _LiveLogWatcher(key, where, self._disks, self.context)


async def _read_for_a_report(watchers: list[_LiveLogWatcher]) -> None:
    """Read what can be read in a short time. A reading of a part of a log says so itself."""
    for watcher in watchers:
        watcher.begin_round(urgent=True)
    rounds = {watcher.round: watcher for watcher in watchers if watcher.round}
    if rounds:
        # The limit is on CPU time, so that a busy login node reads as much as an idle one.
        enough, deadline = time.process_time() + _REPORT_CPU_SECONDS, time.monotonic() + _REPORT_SECONDS
        late = set(rounds)
        while late and time.monotonic() < deadline:
            if time.process_time() >= enough and all(rounds[task].has_posted for task in late):
                break
            _, late = await asyncio.wait(late, timeout=0.1)
        for task in late:
            task.cancel()
            rounds[task].complain_if_overdue(1)


class _OpenedLogWatcher(LogWatcher):
    """Follows one run of a log that was opened as a file. Only the logs and their writer tell whether it is alive."""

    def __init__(self, run: runs.FoundRun, disks: Disks, context: PollContext) -> None:
        self.run = run
        self._real_path = run.files.transactions.resolve()
        super().__init__(run.source, disks.threads(self._real_path), context)

    @property
    def identity(self) -> _Identity:
        started = self._log.started if self._log else self.run.started  # it may be found before its first line
        return self._real_path, self.run.span.begin, int(started or 0)

    def _seconds_of_a_turn(self, eager: bool) -> float:
        """Short for a screen, which wants its first row soon. A report needs only the last summary."""
        if not eager:
            return 10
        return 0.4 if self._follower else 0.05

    def _open(self) -> Follower:
        return Follower(replace(self.run.files, may_be_quoted=self._context.options.local), self.run.span)

    def _is_alive(self, follower: Follower) -> bool | None:
        return follower.alive(look_at_processes=self._context.options.local)

    async def _post(self, log: RunLog, alive: bool | None, eager: bool) -> None:
        if eager or not self.behind:
            await self._context.post(LogReading(self._context.clock.now(), self.key, log, alive))


class _RunsPoller(Poller):
    """Reads runs one after the other, and then follows those that have not ended."""

    name = "the logs"
    finds_managers = True

    def __init__(self, context: PollContext) -> None:
        super().__init__(context)
        self.following: list[_OpenedLogWatcher] = []
        self._added: set[_Identity] = set()
        self._keys: set[str] = set()
        self._disks = Disks()

    def close(self) -> None:
        for watcher in self.following:
            watcher.close()
        self._disks.close()

    async def _on_disk(self, path: Path, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._disks.threads(path), work, *arguments)

    def _add(self, found: Sequence[runs.FoundRun]) -> None:
        """Follow these runs, the newest first. One that two paths or two searches lead to is read once."""
        for run in sorted(found, key=lambda run: -(run.started or 0)):
            watcher = _OpenedLogWatcher(run, self._disks, self.context)
            if watcher.identity in self._added:
                continue
            if watcher.key in self._keys:  # it has overwritten the log of a run that keeps its row
                watcher.key += f" from {run.started}"
            self._added.add(watcher.identity)
            self._keys.add(watcher.key)
            self.following.append(watcher)

    async def _catch_up(self, *, show_progress: bool) -> None:
        for watcher in list(self.following):
            try:
                await watcher.catch_up(eager=show_progress)
            except SourceError as error:
                self.context.complain(watcher.key, str(error))
                watcher.ended = True
            if watcher.ended:
                self.following.remove(watcher)
                self._added.add(watcher.identity)
                watcher.close()


class _NamedLogs(_RunsPoller):
    """The runs at the paths that the user named. A screen also gets those that begin later."""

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

    async def read_once(self) -> None:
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
        followed = {watcher.run.files.transactions for watcher in self.following}
        for search in self._searches:
            try:
                changed = await self._on_disk(search.path, search.changed_runs, followed)
                found += (
                    await self._on_disk(search.path, newest, changed) if self.context.options.newest_only else changed
                )
            except SourceError as error:
                self.context.complain(str(search.path), str(error))
            else:
                for path, why in search.left_out.items():
                    self.context.complain(path, why)
        await self._on_disk(Path(), self._add, found)
        rest = (time.monotonic() - began) / _SEARCH_SHARE
        self._next_search = self.context.clock.now() + max(rest, _SEARCH_SECONDS)


class LogFeed(Monitor):
    """The feed of `--file`, where that names logs. It contacts nothing. `records` are the other files' readings."""

    def __init__(self, paths: Sequence[Path], records: Sequence[FileReading], options: Options, clock: Clock) -> None:
        self._logs = _NamedLogs(self, paths, records)
        outputs = [OutputPoller] if options.local else []
        super().__init__(replace(options, live="none"), clock, pollers=[lambda _: self._logs, *outputs])

    async def follow(self, publish: Publish) -> None:
        """Publish until every run has ended."""
        while True:
            publish(await self.read_once())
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
        if self._rounds == 2 and not any(entry.status.run.watched for entry in list(self.context.entries.values())):
            await self._on_disk(Path(), self._add_runs_here)
        await self._catch_up(show_progress=True)
        return self.context.controls.interval if self.following else _NEVER

    def _add_runs_here(self) -> None:
        search = runs.Search(Path(), allow_other_owners=False, most=_MOST_OFFERED)
        with suppress(SourceError):  # nobody has asked for this folder
            self._add(search.changed_runs())
            for path, why in search.left_out.items():
                self.context.complain(path, why)


def logs_here() -> list[Path]:
    """The user's transactions logs in and below the current folder."""
    return runs.Finder(allow_other_owners=False).logs_under(Path(), levels=1)
