"""Finds a manager's logs from what it says of itself. That comes from the network, so nothing is taken on trust."""

from contextlib import suppress
from pathlib import Path

from wqtop.sources.failure import SourceError
from wqtop.sources.logs import debug, lines, transactions
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.files import LogFiles
from wqtop.sources.logs.lines import LogFile
from wqtop.sources.logs.runs import logs_under

_SECONDS_APART = 2
_SECONDS_OF_SKEW = 600
"""A file server's clock may differ from the manager's."""


def under(working_dir: str, started: float, port: int | None) -> LogFiles | None:
    """The user's own logs whose last run began when the manager did. None if there is no such log, or several."""
    if not working_dir.startswith("/") or "\0" in working_dir:
        return None
    found = []
    with suppress(OSError, RuntimeError, UnicodeError):  # RuntimeError is a loop of links
        for log in logs_under(Path(working_dir), anyones=False, levels=0):
            with suppress(SourceError):
                if _began_at(log, started) and not _names_another_port(log, port):
                    found.append(log)
    return found[0] if len(found) == 1 else None


def _began_at(log: LogFiles, started: float) -> bool:
    with LogFile(log.transactions) as file:
        if file.status().st_mtime < started - _SECONDS_OF_SKEW:
            return False
        began = _last_start(file)
    return began is not None and abs(began - started) < _SECONDS_APART


def _last_start(file: LogFile) -> float | None:
    last = None
    while (block := file.block()) is not None:
        for start in transactions.starts(block):
            last = int(start[1]) / SECOND
            if start[0].split()[3] != b"START":  # TaskVine, whose log has one run, need not be read to its end
                return last
    return last


def _names_another_port(log: LogFiles, port: int | None) -> bool:
    """Only TaskVine's debug log is surely of one run."""
    ports = debug.taskvine_ports(lines.head(log.debug)) if log.debug else []
    return port is not None and any(named != port for named in ports)
