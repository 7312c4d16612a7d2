"""Follows a run's logs as they grow. Every call may block on a disk, so it belongs in a thread."""

import time

from msgspec.structs import replace

from wqtop.model.log import RunLog
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import closing, writer
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.files import LogFiles
from wqtop.sources.logs.reader import MIXED, NEWEST_BYTES, Reader
from wqtop.sources.logs.runs import Span

_LONG_BYTES = 4 * NEWEST_BYTES
_GROWING_SECONDS = 120
_QUIET_SECONDS = 3600


class Follower:
    """Gives a RunLog whenever the logs say something new. Raises SourceError if they cannot be read.

    With `newest_first`, a long log's end is read and followed at once, until the whole has been read as well.
    """

    def __init__(self, files: LogFiles, run: Span | None = None, newest_first: bool = False) -> None:
        self.behind = True
        """There is more to read right now."""
        self._whole = Reader(files, run)
        self._newest = Reader(files, None, newest_only=True) if newest_first and self._is_long(files) else None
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
        """The transactions log has changed since the last poll."""
        return self._whole.file.size != self._size

    def poll(self, budget: float = 0.5) -> RunLog | None:
        """Reads for about `budget` seconds at most. None if there is nothing new."""
        deadline = time.monotonic() + budget
        if self._read_whole and self.grown():
            self._grew = time.monotonic()
        self._size = self._whole.file.size
        if self._newest:
            _read(self._newest, None)
        self.behind = not _read(self._whole, deadline)
        if self._span is None and self._whole.is_mixed:
            raise SourceError(MIXED)
        if not self.behind:
            self._read_whole = True
            if self._newest:
                self._newest.close()
                self._newest = None
        newest = self._newest.changes if self._newest else 0
        changes = (self._whole.changes, self.behind, self._whole.exited, self._whole.rules(), newest)
        if changes == self._changes:
            return None
        self._changes, before, self._log = changes, self._log, self._current()
        return None if self._log == before else self._log

    def alive(self, look_at_processes: bool = True) -> bool | None:
        """Whether the manager of a log that was opened as a file still runs, or None if nothing tells."""
        if self._is_over():
            return False
        if not self._read_whole:
            return None
        if (look_at_processes and self._has_writer()) or self._grows():
            return True
        file = self._whole.file
        if look_at_processes and writer.writer_would_be_seen(file.path, file.status()):
            return False
        return False if time.time() - self._whole.run.now / SECOND > _QUIET_SECONDS else None

    def is_abandoned(self) -> bool:
        """No process writes it, on a disk where we would see one."""
        file = self._whole.file
        return writer.writer_would_be_seen(file.path, file.status()) and not self._has_writer()

    def _is_over(self) -> bool:
        whole = self._whole
        return whole.exited or whole.superseded or whole.file.packed or bool(self._span and self._span.end)

    def _grows(self) -> bool:
        """Of no weight once its writer is known, since that one has then ended."""
        return self._writer is None and self._grew is not None and time.monotonic() - self._grew < _GROWING_SECONDS

    def _has_writer(self) -> bool:
        status, pid = self._whole.file.status(), self._writer or self._whole.run.pid
        if pid and writer.writes(pid, status):
            self._writer = pid
            return True
        if self._sought_writer or self._writer:
            return False
        self._sought_writer, self._writer = True, writer.find_writer(status)
        return self._writer is not None

    def _current(self) -> RunLog:
        if self._read_whole:
            return self._whole.log() if self.behind else _with_its_end(self._whole, self._span)
        progress = round(self._whole.progress(), 2)
        if self._newest is None:
            return replace(self._whole.log(), progress=progress)
        log = self._newest.log()
        engine = log.engine or self._whole.run.engine
        return replace(log, engine=engine, progress=progress, newest_only=log.start_missing, start_missing=False)

    def _is_long(self, files: LogFiles) -> bool:
        try:
            debug_size = files.debug.stat().st_size if files.debug else 0
        except OSError:
            debug_size = 0
        return not self._whole.file.packed and self._whole.file.size + debug_size // 4 > _LONG_BYTES


def _read(reader: Reader, deadline: float | None) -> bool:
    """True if it came to the end."""
    reader.notice_rewriting()
    while reader.step():
        if deadline is not None and time.monotonic() > deadline:
            return False
    return True


def _with_its_end(reader: Reader, run: Span | None) -> RunLog:
    """Only the last run of a log that was opened as a file has an end that is in doubt."""
    if run is None or run.end is not None or reader.superseded:
        return reader.log()
    if reader.has_closing_line:
        return reader.log()
    if closing.is_cut_short(reader.file):
        return replace(reader.log(), exited=False, end_missing=True)
    _pass_the_quiet_time(reader)
    return reader.log()


def _pass_the_quiet_time(reader: Reader) -> None:
    """A manager that only waits logs no transactions. A line without an event takes the run to its last debug line."""
    run = reader.run
    if not run.has_start or run.pid is None:
        return
    heard = closing.last_debug_time(reader.files, run.pid)
    if heard is None or reader.file.size > reader.file.position:
        return
    if heard * SECOND + run.shift > run.now + SECOND:
        run.read(b"%d %d APPLICATION\n" % (heard * SECOND, run.pid))


def read_whole(files: LogFiles, run: Span | None = None) -> RunLog:
    reader = Reader(files, run)
    try:
        _read(reader, None)
        return _with_its_end(reader, run)
    finally:
        reader.close()
