"""Follows one manager's logs, and lets them say when the manager is worth asking."""

import asyncio
from concurrent.futures import Executor
from pathlib import Path, PurePath

from wqtop import words
from wqtop.feeds.pace import RequestPace
from wqtop.feeds.poller import PollContext, retry_after
from wqtop.ledger.ledger import Entry
from wqtop.model import Value
from wqtop.model.log import LogReading, RunLog
from wqtop.sources.failure import SourceError, unforeseen
from wqtop.sources.logs import locate
from wqtop.sources.logs.files import LogFiles
from wqtop.sources.logs.follower import Follower

_TURN_SECONDS = 0.2
_OVERDUE_SECONDS = 10
_REPEAT_SECONDS = 10
_LEAST_REST = 5
_LONGEST_REST = 20
_RECORDED_BYTES = 115  # each second, which is 10 MB a day


class Search(Value, frozen=True):
    """What a manager has told of itself, by which its logs are found and proved to be this run's."""

    working_dir: str
    started: float
    port: int | None


class Opened(Value, frozen=True):
    """The logs that a manager's process has open."""

    pid: int
    files: LogFiles


def whereabouts(entry: Entry) -> Opened | Search | None:
    """None if there is no log that we could read."""
    process, manager = entry.observed.process, entry.observed.manager
    if process is None:
        if entry.status.mine and manager.working_dir and manager.started is not None and not entry.observed.opened:
            return Search(manager.working_dir, manager.started, manager.port)
        return None
    if process.transactions_log is None:
        return None
    others = (process.debug_log, process.performance_log, process.parsl_log)
    debug, performance, parsl_log = (Path(path) if path else None for path in others)
    files = LogFiles(Path(process.transactions_log), debug, performance, process.application, parsl_log)
    return Opened(process.pid, files)


class LogWatcher:
    """Reads one manager's logs in rounds, in the threads of their disk."""

    def __init__(self, key: str, where: Opened | Search, disk: Executor, context: PollContext) -> None:
        self.where = where
        self.round: asyncio.Task[None] | None = None
        self._key = key
        self._disk = disk
        self._context = context
        self._source = f"logs of {key}"
        self._follower: Follower | None = None
        self._log: RunLog | None = None
        self._posted: tuple[RunLog | None, bool] = (None, False)
        self._pace = RequestPace(_RECORDED_BYTES)
        self._abandoned = False
        self._failures = 0
        self._not_before = self._waiting_since = self._moved_at = context.clock.now()

    def begin_round(self, *, urgent: bool) -> None:
        """Unless the last is still under way: a hung disk holds one thread, not one for each round."""
        now = self._context.clock.now()
        if self.round and not self.round.done():
            self.name_if_overdue(_OVERDUE_SECONDS)
        elif (urgent or now >= self._not_before) and not self._is_finished():
            self.round = asyncio.create_task(self._read(urgent))

    def name_if_overdue(self, seconds: float) -> None:
        if self._context.clock.now() - self._waiting_since >= seconds:
            self._complain(f"no answer in {words.duration(seconds)} from the disk of {place_of(self.where)}")

    def close(self) -> None:
        if self.round:
            self.round.cancel()
        self._disk.submit(self._release)  # closing a file can hang too
        self._context.complain(self._source, None)
        self._context.rest(self._key, None)

    async def _read(self, urgent: bool) -> None:
        try:
            await self._catch_up(urgent)
        except Exception as error:
            self._complain(str(error) if isinstance(error, SourceError) else unforeseen(error))
            self._back_off()
            return
        self._context.complain(self._source, None)
        if self._follower is None:
            self._back_off()
        else:
            self._failures = 0
            self._context.rest(self._key, self._rest())

    async def _catch_up(self, urgent: bool) -> None:
        """In short turns, so that a long log keeps no other waiting, and its newest part is shown first."""
        while True:
            ended = self._has_ended()  # if so before the read, then the read has its last line
            self._waiting_since = self._context.clock.now()
            self._note(await asyncio.get_running_loop().run_in_executor(self._disk, self._take_turn))
            behind = self._follower is not None and self._follower.behind
            ended = ended or self._abandoned
            await self._post(ended=ended and not behind, again=urgent)
            if not behind or self._context.controls.paused:
                return

    def _take_turn(self) -> RunLog | None:
        if self._follower is None and (files := self._find()):
            self._follower = Follower(files, newest_first=True)
        if self._follower is None:
            return None
        self._abandoned = self._port_has_changed_hands() and self._follower.is_abandoned()
        return self._follower.poll(_TURN_SECONDS)

    def _port_has_changed_hands(self) -> bool:
        """Another program may have taken it, so that we are never refused."""
        entry = self._context.entries.get(self._key)
        trouble = entry.observed.trouble if entry and entry.observed.process is None else None
        return trouble is not None and trouble.cause == "nonsense"

    def _find(self) -> LogFiles | None:
        where = self.where
        return where.files if isinstance(where, Opened) else locate.under(where.working_dir, where.started, where.port)

    def _release(self) -> None:
        if self._follower:
            self._follower.close()

    def _note(self, log: RunLog | None) -> None:
        if log is None:
            return
        if self._log is None or _activity(log) != _activity(self._log):
            self._moved_at = self._context.clock.now()
        self._log = log

    async def _post(self, *, ended: bool, again: bool) -> None:
        """While recording, it waits until the last reading's bytes are earned back. The end never waits."""
        now, entry = self._context.clock.now(), self._context.entries.get(self._key)
        if self._log is None or entry is None:
            return
        is_news = self._posted != (self._log, ended) or entry.observed.log is None
        if (is_news or again or _needs_repeating(entry, now)) and (ended or self._pace.wait(now) <= 0):
            self._posted = (self._log, ended)
            size = await self._context.post(LogReading(now, self._key, self._log, alive=False if ended else None))
            self._pace.recorded(size, now)

    def _rest(self) -> float | None:
        """Each request adds to the manager's logs. While nothing moves, its answer would be the same."""
        rest = min((self._context.clock.now() - self._moved_at) / 2, _LONGEST_REST)
        return rest if self._log and rest >= _LEAST_REST else None

    def _has_ended(self) -> bool:
        entry = self._context.entries.get(self._key)
        if entry is None:
            return False
        return not entry.observed.runs_here if entry.observed.process else entry.observed.closed

    def _is_finished(self) -> bool:
        return self._posted[1] and self._has_ended()

    def _back_off(self) -> None:
        self._failures += 1
        self._not_before = self._context.clock.now() + retry_after(self._failures)

    def _complain(self, message: str) -> None:
        self._context.complain(self._source, message)
        self._context.rest(self._key, None)


def place_of(where: Opened | Search) -> PurePath:
    return where.files.transactions if isinstance(where, Opened) else PurePath(where.working_dir)


def _needs_repeating(entry: Entry, now: float) -> bool:
    """Time passes for a manager only with its readings, and one that cannot be asked has no others."""
    return entry.status.source.is_rebuilt and now - (entry.observed.log_heard or now) >= _REPEAT_SECONDS


def _activity(log: RunLog) -> object:
    """Not the log's length or last time: Work Queue logs our own requests."""
    return log.tasks, log.joined, log.departures, sum(category.dispatched for category in log.categories.values())
