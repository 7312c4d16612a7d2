"""Reads one run from its transactions log and the logs beside it, a block at a time."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from wqtop.model.log import Rules, RunLog
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import closing, debug, lines, makeflow, performance, transactions
from wqtop.sources.logs.debug import DebugReader
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.files import LogFiles
from wqtop.sources.logs.lines import LogFile
from wqtop.sources.logs.notes import Notes
from wqtop.sources.logs.runs import Span
from wqtop.sources.logs.summary import summarise
from wqtop.sources.logs.transactions import Transactions

NEWEST_BYTES = 4 * 2**20
MIXED = "several managers wrote to this log, as they do when they start in the same second and folder"
_EARLY_SECONDS = 2


class Reader:
    """Debug lines explain the transactions that follow them, so the debug log is always read to its end first.

    With a `span` it reads that run alone. Without one it reads on to the file's last run, and then stays with
    that run's process: another that takes over the file is another manager.
    """

    def __init__(self, files: LogFiles, span: Span | None, newest_only: bool = False) -> None:
        self.files = files
        self.file = LogFile(files.transactions, files.anyones)
        self.run = Transactions(Notes())
        self.changes = 0
        self.superseded = False
        self._span, self._newest_only = span, newest_only
        self._may_restart = span is None
        self._name = span.name if span else None
        self._debug_file: LogFile | None = None
        self._debug: DebugReader | None = None
        self._faults: dict[str, None] = {}
        self._unread = b""
        self._explained = 0
        """The size that the transactions log had when the debug log was last read to its end."""
        self._at_end = self._caught_up = self._shares_debug = False
        if newest_only:
            self.file.seek_to_last(NEWEST_BYTES)
        elif span:
            self.file.seek(span.begin)

    def close(self) -> None:
        self.file.close()
        self._close_debug()

    def notice_rewriting(self) -> None:
        """What was counted stays, unless the new text begins a run."""
        if self.file.replaced():
            fresh = LogFile(self.files.transactions, self.files.anyones)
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

    def step(self) -> bool:
        """Read one block. False if there was none."""
        if self.superseded:
            return False
        if self._unread:
            return self.read_debug() or self._read_unread()
        if self.file.position >= self._explained:
            size = self.file.size
            if self.read_debug():
                return True
            self._explained = size
        block = self.file.block(self._end())
        self._at_end = block is None
        if block is None:
            self._caught_up = True
            return False
        self._unread = block
        return self._read_unread()

    def read_debug(self) -> bool:
        if self._debug is None or self._debug_file is None:
            return False
        try:
            if self._debug_file.rewritten():
                self._debug_file.seek(0)
                self._debug.skip()
            block = self._debug_file.block()
            if block is not None:
                self._debug.read(block, newest=self._debug_file.size - self._debug_file.position < NEWEST_BYTES)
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
        return self.run.has_other_writer or (self._shares_debug and not self._span)

    def log(self, until: float | None = None) -> RunLog:
        files, log = self.files, summarise(self.run, str(self.files.transactions), until)
        if until is None:
            log = replace(self._with_performance(self._with_last_line(log)), rules=self.rules())
        return replace(
            log,
            name=self._name,
            application=files.application or log.application,
            application_log=str(files.application_log) if files.application_log else None,
            has_debug=self._debug is not None and self._debug.matched,
            skipped=log.skipped + self.file.too_long,
            faults=tuple(self._all_faults()),
        )

    def rules(self) -> Rules | None:
        in_debug = self._debug.notes.application if self._debug else None
        if "makeflow" not in (self.files.application, in_debug) or self._journal is None:
            return None
        is_the_latest = self._span is None and not self.superseded
        return makeflow.rules_of(self.run, self._journal, self.files.anyones, is_the_latest)

    @cached_property
    def _journal(self) -> Path | None:
        return makeflow.journal_of(self.files.transactions)

    @property
    def has_closing_line(self) -> bool:
        return self.run.exited or bool(transactions.END.match(self.file.unfinished))

    @property
    def exited(self) -> bool:
        if self.has_closing_line:
            return True
        return self._at_end and not self.superseded and closing.ran_its_exit_handlers(self.files)

    def _with_last_line(self, log: RunLog) -> RunLog:
        """A line without its end may be cut anywhere, and so is not read. A live manager is about to finish it."""
        exited = self.exited
        is_cut = self._at_end and self._span is not None and not exited and bool(self.file.unfinished.strip())
        return replace(log, exited=exited, skipped=log.skipped + is_cut)

    def _with_performance(self, log: RunLog) -> RunLog:
        if self.files.performance is None or self.superseded or (self._span and self._span.end):
            return log
        try:
            return performance.with_performance(log, performance.last_row(self.files.performance, self.files.anyones))
        except SourceError as error:
            self._faults[f"The performance log was not read: {error}."] = None
            return log

    def _all_faults(self) -> Iterator[str]:
        yield from self._faults
        yield from (file.fault for file in (self.file, self._debug_file) if file and file.fault)
        if self.is_mixed:
            yield f"The counts may be wrong: {MIXED}."

    def begin(self, first: re.Match[bytes]) -> None:
        """Start afresh, with the run whose first line this is."""
        self._close_debug()
        self._faults.clear()
        self._debug = self._open_debug(int(first[1]) / SECOND, int(first[2]))
        self.run = Transactions(self._debug.notes if self._debug else Notes())
        self.run.pid = int(first[2])

    def _end(self) -> int | None:
        if self._span and self._span.end is not None:
            return self._span.end
        return None if self.file.packed else self._explained

    def _read_unread(self) -> bool:
        block, self._unread = self._unread, b""
        if self.run.pid is None and (first := transactions.LINE.search(block)):
            self.begin(first)
            self._unread = block
            return True
        rest = self.run.read(block)
        self.changes += 1
        if rest:
            self._begin_another(rest)
        return True

    def _begin_another(self, block: bytes) -> None:
        start = transactions.starts(block)[0]
        is_another_process = self._caught_up and int(start[2]) != self.run.pid
        if is_another_process or not self._may_restart:
            self.superseded = True
        else:
            self.begin(start)
            self._unread = block

    def _open_debug(self, started: float, pid: int) -> DebugReader | None:
        if self.files.debug is None:
            return None
        try:
            head = lines.head(self.files.debug, self.files.anyones)
            oldest = transactions.LINE.search(lines.head(self.files.transactions, self.files.anyones))
            self._debug_file = LogFile(self.files.debug, self.files.anyones)
        except SourceError as error:
            self._faults[f"The debug log was not read: {error}."] = None
            return None
        self._shares_debug = len(debug.taskvine_ports(head)) > 1
        file_began = int(oldest[1]) / SECOND if oldest else started
        since = (file_began if self._newest_only else started) - _EARLY_SECONDS
        has_start = oldest is not None and bool(transactions.starts(oldest.string))
        until = self._span.next_start if self._span else None
        reader = DebugReader(pid, debug.zone(head, file_began), since if has_start else None, until)
        if self._newest_only and self._debug_file.size > 2 * NEWEST_BYTES:
            reader.read(head, newest=False)
            reader.skip()
            self._debug_file.seek_to_last(2 * NEWEST_BYTES)
        return reader

    def _close_debug(self) -> None:
        if self._debug_file:
            self._debug_file.close()
            self._debug_file = None
