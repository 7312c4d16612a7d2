"""Reads one run from its logs: whole, as they grow, or as a replay. All three go through `Reader`.

Every call may block on a disk, so it belongs in a thread.
"""

import copy
import os
import re
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from msgspec.structs import replace

from wqtop.model.log import LogReading, RunLog
from wqtop.sources import disks
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import debug, fields, lines
from wqtop.sources.logs.debug import DebugFacts, DebugReader
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.lines import LogFile
from wqtop.sources.logs.merge import merge
from wqtop.sources.logs.runs import FoundRun, LogFiles, Span
from wqtop.sources.logs.side_files import SideFiles
from wqtop.sources.logs.summary import summarise
from wqtop.sources.logs.transactions import Transactions
from wqtop.sources.processes import proc

NEWEST_BYTES = 4 * 2**20
MIXED = "several managers wrote to this log, as they do when they start in the same second and folder"
_EARLY_SECONDS = 2
_STAMP = re.compile(rb"^\0*(\d{16}) ", re.MULTILINE)

_LONG_BYTES = 4 * NEWEST_BYTES
_GROWING_SECONDS = 120  # a log that grew this lately has a live manager
_QUIET_SECONDS = 3600  # one that is silent for longer has none, unless a process says otherwise
_MOST_READINGS = 1000  # in one replay


class LogPosition(NamedTuple):
    """A Reader's position, with the run as it was there."""

    offset: int
    unread: bytes
    superseded: bool
    run: Transactions


class Reader:
    """Reads a transactions log and its debug log, a block at a time.

    Debug lines explain the transactions that follow them, so the debug log is always read to its end first.

    With a `span` it reads that run alone. Without one it reads on to the run of `pid`, or else the file's last, and
    then stays with that run's process: another that takes over the file is another manager.
    """

    def __init__(self, files: LogFiles, span: Span | None, newest_only: bool = False, pid: int | None = None) -> None:
        self.files = files
        self.file = LogFile(files.transactions, files.allow_other_owners)
        self.run = Transactions(DebugFacts())
        self.side_files = SideFiles(files)
        self.changes = 0
        """Goes up whenever a block has been read."""
        self.superseded = False
        """Another manager has begun to write the file."""
        self._span, self._newest_only, self._pid = span, newest_only, pid
        self._may_restart = span is None
        self._name = span.name if span else None
        self._end_is_in_doubt = span is not None and span.end is None
        self._debug_file: LogFile | None = None
        self.debug: DebugReader | None = None
        self._proven_zone: float | None = None
        self._faults: dict[str, None] = {}
        self._unread = b""
        self._explained = 0
        """How far the transactions log may be read: its size when the debug log was last read to its end."""
        self._at_end = self._caught_up = self._shares_debug = False
        if newest_only:
            self.file.seek_to_last(NEWEST_BYTES)
        elif span:
            self.file.seek(span.begin)

    def close(self) -> None:
        self.file.close()
        self._close_debug()

    def read(self, deadline: float | None = None) -> bool:
        """Read what has been written, or stop at the `deadline`. Returns whether it came to the end."""
        self._notice_rewriting()
        while self._step(None):
            if deadline is not None and time.monotonic() > deadline:
                return False
        return True

    def read_until(self, moment: float) -> None:
        """Read the transactions up to that moment of the run."""
        while self._step(moment):
            pass

    def read_side_files(self) -> None:
        may_have_exited = self._at_end and not self.superseded and not self._has_closing_line
        self.side_files.read(self.run, may_have_exited=may_have_exited)

    def bookmark(self) -> LogPosition:
        return LogPosition(self.file.offset, self._unread, self.superseded, _copy(self.run))

    def go_to(self, bookmark: LogPosition) -> None:
        self.file.seek(bookmark.offset)
        self._unread, self.superseded, self.run = bookmark.unread, bookmark.superseded, _copy(bookmark.run)

    def _notice_rewriting(self) -> None:
        """Start again if the file was cut or replaced. What was counted stays, unless the new text begins a run."""
        if self.file.replaced():
            fresh = LogFile(self.files.transactions, self.files.allow_other_owners)
            self.file.close()
            self.file, self._explained = fresh, 0
        elif self.file.rewritten():
            self.file.seek(0)
            self._explained = 0
        else:
            return
        if self._span:
            self._span, self._may_restart = Span(), True
        self._faults["The transactions log was cut while it was being read."] = None

    def _step(self, until: float | None) -> bool:
        """Read one block, of either log. False if there was none."""
        if self.superseded:
            return False
        if self._unread:
            return self._read_debug() or self._read_unread(until)
        if self.file.position >= self._explained:
            size = self.file.size
            if self._read_debug():
                return True
            self._explained = size
        end = self._span.end if self._span else None
        if end is None and not self.file.packed:
            end = self._explained
        block = self.file.block(end)
        self._at_end = block is None
        if block is None:
            self._caught_up = True
            return False
        self._unread = block
        return self._read_unread(until)

    def _read_unread(self, until: float | None) -> bool:
        """Read the transactions in hand. False if it stopped at a line that is later than `until`."""
        if self.run.pid is None and (first := fields.LINE.search(self._unread)):
            self._begin(first)
            return True
        cut = len(self._unread)
        if until is not None:
            last_stamp = until * SECOND - self.run.shift + 1
            cut = next((line.start() for line in _STAMP.finditer(self._unread) if int(line[1]) > last_stamp), cut)
        due, self._unread = self._unread[:cut], self._unread[cut:]
        another_run = self.run.read(due)
        self.changes += 1
        if not another_run:
            return not self._unread
        start = fields.starts(another_run)[0]
        has_its_run = self._caught_up or self.run.pid == self._pid
        is_another_process = has_its_run and int(start[2]) != self.run.pid
        if is_another_process or not self._may_restart:
            self.superseded = True
        else:
            self._begin(start)
            self._unread = another_run + self._unread
        return True

    def _read_debug(self) -> bool:
        if self.debug is None or self._debug_file is None:
            return False
        try:
            if self._debug_file.rewritten():
                self._debug_file.seek(0)
                self.debug.skip()
            block = self._debug_file.block()
            if block is not None:
                self.debug.read(block, newest=self._debug_file.size - self._debug_file.position < NEWEST_BYTES)
                self.changes += 1
        except SourceError as error:
            self._faults[f"The debug log was not read: {error}."] = None
            self._close_debug()
            return False
        return block is not None

    def progress(self) -> float:
        opened = [file for file in (self.file, self._debug_file) if file]
        return min(sum(file.position for file in opened) / max(sum(file.size for file in opened), 1), 0.99)

    @property
    def is_mixed(self) -> bool:
        """Whether several managers wrote to these logs at once."""
        return self.run.has_other_writer or (self._shares_debug and not self._span)

    def log(self, until: float | None = None) -> RunLog:
        """The run as far as it has been read. A replay gives `until`: the side files tell only of the end."""
        if until is None and self.exited:
            self.run.tasks.finish_retrieved(self.run.now)
        files, log = self.files, summarise(self.run, str(self.files.transactions), until)
        faults = [*self._faults, *(file.fault for file in (self.file, self._debug_file) if file and file.fault)]
        if self.is_mixed:
            faults.append(f"The counts may be wrong: {MIXED}.")
        log = replace(
            log,
            name=self._name,
            application=files.application or log.application,
            application_log=str(files.application_log) if files.application_log else None,
            has_debug=self.debug is not None and self.debug.matched,
            skipped=log.skipped + self.file.too_long,
            faults=tuple(faults),
        )
        if until is not None:
            return log
        # A line without its end may be cut anywhere, and so is not read. A live manager is about to finish it.
        is_cut = self._at_end and self._span is not None and not self.exited and bool(self.file.unfinished.strip())
        log = replace(log, exited=self.exited, skipped=log.skipped + is_cut)
        is_live = self._span is None and not self.superseded
        is_last_in_file = not self.superseded and not (self._span and self._span.end)
        return merge(log, self.side_files.reading(log, is_live=is_live, is_last_in_file=is_last_in_file))

    def log_to_its_end(self) -> RunLog:
        """The run, once all of it has been read. Where it has no closing line, its end is found by other signs."""
        if not self._end_is_in_doubt or self.superseded or self._has_closing_line:
            return self.log()
        # A manager writes whole lines, so not even a kill leaves half of one.
        if self.file.fault is not None or self.file.unfinished.strip(b" \r\0"):
            return replace(self.log(), exited=False, end_missing=True)
        # A manager that only waits logs no transactions. A line without an event takes the run to its last debug line.
        run, heard = self.run, self._last_debug_time()
        has_more = self.file.size > self.file.position
        if heard is not None and not has_more and heard * SECOND + run.shift > run.now + SECOND:
            run.read(b"%d %d APPLICATION\n" % (heard * SECOND, run.pid or 0))
        return self.log()

    def _last_debug_time(self) -> float | None:
        """When the manager last wrote to its debug log. One that reports to a catalog does so every minute."""
        if self.files.debug is None or not self.run.has_start or self._proven_zone is None:
            return None  # a wrong zone would add hours to the run
        with suppress(SourceError):
            for line in reversed(lines.tail(self.files.debug, self.files.allow_other_owners)):
                if (prefix := debug.PREFIX.match(line)) and int(prefix[4]) == self.run.pid:
                    written = debug.local_time(prefix)
                    return None if written is None else written - self._proven_zone
        return None

    @property
    def exited(self) -> bool:
        return self._has_closing_line or self.side_files.ran_exit_handlers

    @property
    def _has_closing_line(self) -> bool:
        return self.run.exited or bool(fields.END.match(self.file.unfinished))

    def _begin(self, first: re.Match[bytes]) -> None:
        """Start afresh, with the run whose first line this is."""
        self._close_debug()
        self._faults.clear()
        self.debug = self._open_debug(int(first[1]) / SECOND, int(first[2]))
        self.run = Transactions(self.debug.facts if self.debug else DebugFacts())
        self.run.pid = int(first[2])

    def _open_debug(self, started: float, pid: int) -> DebugReader | None:
        if self.files.debug is None:
            return None
        try:
            head = lines.head(self.files.debug, self.files.allow_other_owners)
            oldest = fields.LINE.search(lines.head(self.files.transactions, self.files.allow_other_owners))
            self._debug_file = LogFile(self.files.debug, self.files.allow_other_owners)
        except SourceError as error:
            self._faults[f"The debug log was not read: {error}."] = None
            return None
        self._shares_debug = len(debug.listening_ports(head, "vine")) > 1
        file_began = int(oldest[1]) / SECOND if oldest else started
        since = (file_began if self._newest_only else started) - _EARLY_SECONDS
        has_start = oldest is not None and bool(fields.starts(oldest.string))
        until = self._span.next_start if self._span else None
        self._proven_zone = debug.proven_zone(head, file_began)
        ahead = time.localtime(file_began).tm_gmtoff if self._proven_zone is None else self._proven_zone
        reader = DebugReader(pid, ahead, since if has_start else None, until)
        if self._newest_only and self._debug_file.size > 2 * NEWEST_BYTES:
            reader.read(head, newest=False)
            reader.skip()
            self._debug_file.seek_to_last(2 * NEWEST_BYTES)
        return reader

    def _close_debug(self) -> None:
        if self._debug_file:
            self._debug_file.close()
            self._debug_file = None


def _copy(run: Transactions) -> Transactions:
    """A copy that shares the debug log's facts, which in a replay are complete from the start."""
    return copy.deepcopy(run, {id(run.tasks.debug): run.tasks.debug})


def read_whole(files: LogFiles, run: Span | None = None) -> RunLog:
    with closing(Reader(files, run)) as reader:
        reader.read()
        reader.read_side_files()
        return reader.log_to_its_end()


class Follower:
    """Gives a RunLog whenever the logs say something new. Raises SourceError if they cannot be read.

    With `newest_first`, a long log's end is read and followed at once, until the whole has been read as well.
    """

    def __init__(
        self, files: LogFiles, run: Span | None = None, newest_first: bool = False, pid: int | None = None
    ) -> None:
        self.behind = True
        """There is more to read right now."""
        self._whole = Reader(files, run, pid=pid)
        self._newest: Reader | None = None
        if newest_first and not self._whole.file.packed:
            size = self._whole.file.size
            with suppress(OSError):
                size += files.debug.stat().st_size // 4 if files.debug else 0
            if size > _LONG_BYTES:
                self._newest = Reader(files, None, newest_only=True)
        self._span = run
        self._log: RunLog | None = None
        self._changes: tuple[object, ...] = ()
        self._size = 0
        self._read_whole = False
        self._grew: float | None = None
        self._writer: int | None = None
        self._sought_writer = False

    def close(self) -> None:
        self._whole.close()
        if self._newest:
            self._newest.close()

    def grown(self) -> bool:
        """Whether the transactions log has changed since the last poll."""
        return self._whole.file.size != self._size

    def poll(self, budget: float = 0.5) -> RunLog | None:
        """Read for about `budget` seconds at most. Returns the run, or None if there is nothing new."""
        deadline = time.monotonic() + budget
        if self._read_whole and self.grown():
            self._grew = time.monotonic()
        self._size = self._whole.file.size
        if self._newest:
            self._newest.read()
        self.behind = not self._whole.read(deadline)
        if self._span is None and self._whole.is_mixed:
            raise SourceError(MIXED)
        if not self.behind:
            self._read_whole = True
            if self._newest:
                self._newest.close()
                self._newest = None
        shown = self._newest or self._whole
        shown.read_side_files()
        changes = (self._whole.changes, self.behind, shown.changes, shown.exited, shown.side_files.mark)
        if changes == self._changes:
            return None
        self._changes, before, self._log = changes, self._log, self._current()
        return None if self._log == before else self._log

    def alive(self, look_at_processes: bool = True) -> bool | None:
        """Whether the manager of a log that was opened as a file still runs, or None if nothing tells."""
        whole = self._whole
        if whole.exited or whole.superseded or whole.file.packed or (self._span and self._span.end):
            return False
        if not self._read_whole:
            return None
        if look_at_processes and self._has_writer():
            return True
        grew_lately = self._grew is not None and time.monotonic() - self._grew < _GROWING_SECONDS
        if grew_lately and self._writer is None:  # a writer that was known has by now ended, however lately it wrote
            return True
        if look_at_processes and self._writer_would_be_seen():
            return False
        return False if time.time() - whole.run.now / SECOND > _QUIET_SECONDS else None

    def is_written(self) -> bool:
        """Whether some process has the log open, and its run has not closed it."""
        return not (self._whole.exited or self._whole.superseded) and self._has_writer()

    def is_abandoned(self) -> bool:
        """Whether no process writes the log, on a disk where we would see one."""
        return self._writer_would_be_seen() and not self._has_writer()

    def _writer_would_be_seen(self) -> bool:
        file = self._whole.file
        return os.getuid() in (0, file.status().st_uid) and disks.is_local(file.path)

    def _has_writer(self) -> bool:
        status, pid = self._whole.file.status(), self._writer or self._whole.run.pid
        if pid and proc.Process(proc.PROC, pid).writes(status):
            self._writer = pid
            return True
        if not self._sought_writer and not self._writer:
            # In a container, a manager has another process id than the one that its log gives.
            self._sought_writer, self._writer = True, proc.find_writer(status)
            if self._writer:
                return True
        return not self._writer and disks.is_local(self._whole.file.path) and self._whole.file.is_open_for_writing()

    def _current(self) -> RunLog:
        if self._read_whole:
            return self._whole.log() if self.behind else self._whole.log_to_its_end()
        progress = round(self._whole.progress(), 2)
        if self._newest is None:
            return replace(self._whole.log(), progress=progress)
        log = self._newest.log()
        engine = log.engine or self._whole.run.engine
        return replace(log, engine=engine, progress=progress, newest_only=log.start_missing, start_missing=False)


class LogReplay:
    """Plays a log as the readings that following it would have given.

    They are evenly spaced, and at least a second apart. The last one says that the manager has ended.
    """

    def __init__(self, run: FoundRun) -> None:
        if run.started is None:
            raise SourceError("the log has no lines to replay")
        self.name, self.user, self.start = run.source, "", run.started
        self.fault: str | None = None
        self._run = run
        self._reader = Reader(run.files, run.span)
        self._at: float | None = None
        self._whole: RunLog | None = None

    def close(self) -> None:
        self._reader.close()

    def end(self) -> float:
        whole = self._whole = self._whole or read_whole(self._run.files, self._run.span)
        return max([whole.last or self.start, *(rejections.last for rejections in whole.rejections.values())]) + 1

    def bookmark(self) -> tuple[float | None, LogPosition]:
        return self._at, self._reader.bookmark()

    def go_to(self, bookmark: tuple[float | None, LogPosition]) -> None:
        self._at, position = bookmark
        self._reader.go_to(position)

    def readings(self, skim_until: float = 0) -> Iterator[LogReading]:
        """The readings from here on. Each holds the whole past, so those before `skim_until` are left out."""
        try:
            end = self.end()
            step = max((end - self.start) / _MOST_READINGS, 1)
            while self._at != end:
                at = self._at = self.start if self._at is None else min(max(self._at + step, skim_until), end)
                if at == end and self._whole:
                    yield LogReading(at, self._run.source, self._whole, alive=False)
                else:
                    self._reader.read_until(at)
                    yield LogReading(at, self._run.source, self._reader.log(until=at), alive=True)
        except SourceError as error:
            self.fault = str(error)
