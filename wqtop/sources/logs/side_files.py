"""The files beside a run's transactions and debug logs: Makeflow's journal, the performance log, TaskVine's folders.

To add one, give `SideReading` a field, fill it in `SideFiles.reading`, and use it in `merge.py`.
"""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from wqtop.model.log import RunLog
from wqtop.model.manager import Manager
from wqtop.model.value import Value
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import lines
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.journal import Journal, Workflow
from wqtop.sources.logs.runs import LogFiles
from wqtop.sources.logs.transactions import Transactions
from wqtop.sources.quotes.beside_log import BesideLog, Spoken
from wqtop.sources.summary import read_manager

_BUFFER_BYTES = 4096  # of C's stdio
_SECONDS_APART = 2
_PERFORMANCE_SECONDS_APART = 600


class SideReading(Value, frozen=True):
    """What the side files say of one run."""

    workflow: Workflow | None
    spoken: Spoken | None
    """None unless the run is the user's own, and may be quoted."""
    performance: Manager | None
    """The times and bytes in the last row of the performance log."""
    faults: tuple[str, ...]


class SideFiles:
    """Follows the side files of one transactions log."""

    def __init__(self, files: LogFiles) -> None:
        self.ran_exit_handlers = False
        self.mark: object = None
        """A value that changes whenever they say something new, which they can while the logs stand still."""
        self._files = files
        self._journal = Journal(files)
        self._workflow: Workflow | None = None
        self._quoter: BesideLog | None = None

    def read(self, run: Transactions, *, may_have_exited: bool) -> None:
        """Read what is new. It is called once a poll, after the logs have been read."""
        if self._quoter and self._quoter.debug is not run.tasks.debug:  # another run has begun in the same log
            self._quoter = None
        if self._quoter is None and self._may_be_quoted:
            self._quoter = BesideLog(self._files, run.tasks.debug)
        self._workflow = self._journal.read(run)
        self.ran_exit_handlers = may_have_exited and self._ran_exit_handlers()
        quoted = self._quoter.read(run.pid, run.first / SECOND) if self._quoter and run.first else None
        self.mark = self._workflow, quoted

    def reading(self, log: RunLog, *, is_live: bool, is_last_in_file: bool) -> SideReading:
        """What they say of the log's run. All runs of a folder append to them, so later runs are left out."""
        workflow, performance = self._workflow, None
        if workflow and not (is_live or workflow.lacks_log) and workflow.rules.at > (log.last or 0) + _SECONDS_APART:
            workflow = None
        spoken = self._quoter.spoken(log, workflow.path if workflow else None) if self._quoter else None
        faults = spoken.faults if spoken else ()
        if self._files.performance and is_last_in_file:
            try:  # it grows with every event, so it is read only when there is a new RunLog anyway
                performance = _last_row(log, self._files.performance, self._files.allow_other_owners)
            except SourceError as error:
                faults += (f"The performance log was not read: {error}.",)
        return SideReading(workflow, spoken, performance, faults)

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


def _last_row(log: RunLog, path: Path, allow_other_owners: bool) -> Manager | None:
    """The last row of a performance log, or None if that row is not of the log's run.

    The columns differ between versions, and have the names of a summary's keys.
    """
    header = next((line for line in lines.head(path, allow_other_owners).splitlines() if line.startswith(b"#")), b"")
    names = header[1:].decode(errors="replace").split()
    tail = lines.tail(path, allow_other_owners)
    values = tail[-1].split() if tail else []
    if len(values) != len(names) or log.started is None or log.last is None:
        return None
    row = {name: int(value) for name, value in zip(names, values, strict=True) if value.isdigit() and len(value) < 19}
    if not log.started <= row.get("timestamp", 0) / SECOND <= log.last + _PERFORMANCE_SECONDS_APART:
        return None
    return read_manager({name: value for name, value in row.items() if name.startswith(("time_", "bytes_"))})
