"""The files of /proc from which views are made. A copy of them from another machine can stand in."""

import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from wqtop.sources.disks import Disks
from wqtop.sources.failure import SourceError
from wqtop.sources.logs.lines import LogFile
from wqtop.sources.processes.proc import PROC, Process, ProcFolder, pids

TAIL_BYTES = 4096
_PATIENCE_SECONDS = 2
_LAST_RAN = re.compile(rb"se\.exec_start\s*:\s*([\d.]+)")


class Tail(NamedTuple):
    """The last `TAIL_BYTES` of a file, and when it was last written."""

    data: bytes
    written: float


def last_ran(sched: bytes) -> float | None:
    """When a thread last ran, from its file `sched`, in seconds by the clock of the CPU on which it ran."""
    found = _LAST_RAN.search(sched)
    return float(found[1]) / 1000 if found else None


class ProcFiles(ProcFolder):
    """This machine's."""

    def __init__(self, proc: Path = PROC) -> None:
        super().__init__(proc)
        self.architecture = os.uname().machine
        self.ticks_per_second = os.sysconf("SC_CLK_TCK")
        self.page_bytes = os.sysconf("SC_PAGE_SIZE")
        self.disks = Disks(_PATIENCE_SECONDS)
        self._proc = proc
        self._pids: set[int] = set()
        self._is_own: dict[int, bool] = {}

    def pids(self) -> list[int]:
        """Of the user's own processes. A new one may still change its owner, as a batch job does when it starts."""
        running = pids(self._proc) if self.read("uptime") else set()  # macOS has no /proc
        is_own = {pid: self._is_own[pid] if pid in self._is_own else self._owns(pid) for pid in running}
        self._is_own, self._pids = {pid: is_own[pid] for pid in running & self._pids}, running
        return [pid for pid in running if is_own[pid]]

    def tail(self, path: str) -> Tail | None:
        """The end of an open file, such as "7/fd/1". None if it is no regular one, or if its disk hangs."""
        return self.disks.read(self.link(path), partial(_tail, f"{self._proc}/{path}"))

    def cpu_clock(self, cpu: int) -> float | None:
        """The present by one CPU's clock. Each falls behind at its own rate, so this thread goes there to read it."""
        allowed = os.sched_getaffinity(0)
        try:
            os.sched_setaffinity(0, {cpu})
            return last_ran(self.read("thread-self/sched"))
        except OSError:
            return None
        finally:
            os.sched_setaffinity(0, allowed)

    def _owns(self, pid: int) -> bool:
        return Process(self._proc, pid).belongs_to(os.geteuid())


def _tail(path: str) -> Tail | None:
    """LogFile opens no pipe. That would wake a writer that waits for a reader, and a read would take its data away."""
    with suppress(SourceError), LogFile(Path(path), allow_other_owners=True) as file:
        status = file.status()
        return Tail(file.read_at(max(status.st_size - TAIL_BYTES, 0), TAIL_BYTES), status.st_mtime)
    return None
