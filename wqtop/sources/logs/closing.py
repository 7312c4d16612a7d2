"""What the files around a transactions log show of the run's end, where it has no closing line."""

from contextlib import suppress
from pathlib import Path

from wqtop.sources.failure import SourceError
from wqtop.sources.logs import debug, lines, transactions
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.files import LogFiles, last_lines
from wqtop.sources.logs.lines import LogFile

_BUFFER_BYTES = 4096
_SECONDS_APART = 2
_OPENED_WITHIN_SECONDS = 120


def ran_its_exit_handlers(files: LogFiles) -> bool:
    """Python often ends without freeing TaskVine's manager, which writes that line. Any orderly exit still removes
    the folder `staging`, and flushes `taskgraph`, which until then has only whole buffers.

    A forked child's exit does the same, so nothing may have been logged since.
    """
    logs = files.transactions.absolute().parent
    try:
        if (logs.parent / "staging").exists() or not (logs.parent / "library-logs").is_dir():
            return False
        with LogFile(logs / "taskgraph", files.anyones) as graph:
            flushed = graph.status()
        logged = max(path.stat().st_mtime for path in (files.transactions, files.debug) if path)
    except (OSError, SourceError):
        return False
    return flushed.st_size % _BUFFER_BYTES != 0 and flushed.st_mtime > logged - _SECONDS_APART


def is_cut_short(file: LogFile) -> bool:
    """For a log that has been read to its end. A manager writes whole lines, so not even a kill leaves half of one."""
    return file.fault is not None or bool(file.unfinished.strip(b" \r\0"))


def last_debug_time(files: LogFiles, pid: int) -> float | None:
    """When that process last wrote to its debug log. A manager that reports to a catalog does so every minute."""
    if files.debug is None:
        return None
    with suppress(SourceError, ValueError):
        prefixes = filter(None, map(debug.PREFIX.match, reversed(last_lines(files.debug, files.anyones))))
        last = next((prefix for prefix in prefixes if int(prefix[4]) == pid), None)
        if last and (ahead := _proven_zone(files.debug, files)) is not None:
            return debug.local_time(last) - ahead
    return None


def _proven_zone(debug_log: Path, files: LogFiles) -> float | None:
    """None unless both logs begin at one time, since a wrong zone would add hours to the run."""
    head = lines.head(debug_log, files.anyones)
    first_note = debug.PREFIX.search(head)
    first_line = transactions.LINE.search(lines.head(files.transactions, files.anyones))
    if not first_note or not first_line:
        return None
    began = int(first_line[1]) / SECOND
    ahead = debug.zone(head, began)
    return ahead if abs(debug.local_time(first_note) - ahead - began) < _OPENED_WITHIN_SECONDS else None
