"""The files beside a run's transactions and debug logs: Makeflow's journal, the performance log, TaskVine's folders.

They are read here alone, for live and opened runs alike. To add one, give `SideFacts` a field, fill it in
`SideFiles.read`, and put it into the RunLog in `SideFiles.add_to`.
"""

import math
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from wqtop.model.failures import Rules
from wqtop.model.log import RunLog, Standstill
from wqtop.model.value import Value
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import lines
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.journal import Journal
from wqtop.sources.logs.runs import LogFiles
from wqtop.sources.logs.transactions import Transactions
from wqtop.sources.quotes.beside_log import BesideLog
from wqtop.sources.summary import read_manager

_BUFFER_BYTES = 4096
_SECONDS_APART = 2
_PERFORMANCE_SECONDS_APART = 600


class SideFacts(Value, frozen=True):
    """What can change while the logs stand still. A change in it makes a new RunLog."""

    rules: Rules | None = None
    ran_exit_handlers: bool = False
    quotes_mark: object = None
    """It changes whenever there is something new to quote."""


class SideFiles:
    """Reads the side files of one transactions log. `facts` is what they said at the last poll."""

    def __init__(self, files: LogFiles) -> None:
        self.facts = SideFacts()
        self.quoter: BesideLog | None = None
        """None unless the run is the user's own, and may be quoted."""
        self._files = files
        self._journal = Journal(files)

    def read(self, run: Transactions, *, may_have_exited: bool) -> None:
        """Bring `facts` up to date. It is called once a poll, after the logs have been read."""
        if self.quoter and self.quoter.notes is not run.tasks.notes:  # another run has begun in the same log
            self.quoter = None
        if self.quoter is None and self._may_be_quoted:
            self.quoter = BesideLog(self._files, run.tasks.notes)
        self.facts = SideFacts(
            rules=self._journal.read(run),
            ran_exit_handlers=may_have_exited and self._ran_exit_handlers(),
            quotes_mark=self.quoter.read(run.pid, run.first / SECOND) if self.quoter and run.first else None,
        )

    def add_to(self, log: RunLog, *, is_live: bool, is_last_in_file: bool) -> RunLog:
        """The log with what the side files add. All runs of a folder append to them, so later runs are left out."""
        log = self._journal.add_to(log, is_live=is_live)
        if self.quoter:
            log = self.quoter.add_to(log, self._journal.path if log.rules else None)
        if self._files.performance and is_last_in_file:
            try:  # it grows with every event, so it is read only when there is a new RunLog anyway
                log = _with_performance(log, self._files.performance, self._files.allow_other_owners)
            except SourceError as error:
                log = replace(log, faults=(*log.faults, f"The performance log was not read: {error}."))
        return log

    @cached_property
    def _may_be_quoted(self) -> bool:
        with suppress(OSError):
            return self._files.may_be_quoted and self._files.transactions.stat().st_uid == os.getuid()
        return False

    def _ran_exit_handlers(self) -> bool:
        """Whether a TaskVine manager exited in order, although it wrote no closing line.

        Python often ends without freeing the manager, which writes that line. Any orderly exit still removes the
        folder `staging`, and flushes `taskgraph`, which until then has only whole buffers. A forked child's exit
        does the same, so nothing may have been logged since.
        """
        files = self._files
        logs = files.transactions.absolute().parent
        try:
            if (logs.parent / "staging").exists() or not (logs.parent / "library-logs").is_dir():
                return False
            with lines.LogFile(logs / "taskgraph", files.allow_other_owners) as graph:
                flushed = graph.status()
            logged = max(path.stat().st_mtime for path in (files.transactions, files.debug) if path)
        except (OSError, SourceError):
            return False
        return flushed.st_size % _BUFFER_BYTES != 0 and flushed.st_mtime > logged - _SECONDS_APART


def _with_performance(log: RunLog, path: Path, allow_other_owners: bool) -> RunLog:
    """The log with the last row of its performance log, unless that row is of another run.

    The columns differ between versions, and have the names of a summary's keys.
    """
    header = next((line for line in lines.head(path, allow_other_owners).splitlines() if line.startswith(b"#")), b"")
    names = header[1:].decode(errors="replace").split()
    tail = lines.tail(path, allow_other_owners)
    values = tail[-1].split() if tail else []
    if len(values) != len(names) or log.started is None or log.last is None:
        return log
    row = {name: int(value) for name, value in zip(names, values, strict=True) if value.isdigit() and len(value) < 19}
    if not log.started <= row.get("timestamp", 0) / SECOND <= log.last + _PERFORMANCE_SECONDS_APART:
        return log
    manager = read_manager({name: value for name, value in row.items() if name.startswith(("time_", "bytes_"))})
    if dict(manager.time).get("application", math.inf) < log.standstill.get(Standstill.SUBMITTING, 0) / 2:
        # It called wait() between its submissions, so a worker could have joined.
        log = log.with_reason(Standstill.NO_WORKERS, instead_of=Standstill.SUBMITTING, until=math.inf)
    return replace(log, manager_time=manager.time, bytes_sent=manager.bytes_sent, bytes_received=manager.bytes_received)
