"""What the files around a transactions log show of the run's end, where it has no closing line."""

from contextlib import suppress

from msgspec.structs import replace

from wqtop.model.log import RunLog, Standstill, Stretch
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import debug, lines
from wqtop.sources.logs.files import LogFiles, last_lines
from wqtop.sources.logs.lines import LogFile

_BUFFER_BYTES = 4096
_SECONDS_APART = 2
_SHORTEST_WAIT = 10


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


def with_last_wait(log: RunLog, files: LogFiles) -> RunLog:
    """Without workers there are no transactions, but a manager that reports to a catalog notes that every minute."""
    if log.last is None or not log.waits_for_workers:
        return log
    until = _last_debug_time(log, files)
    if until is None or until - log.last < _SHORTEST_WAIT:
        return log
    earlier, wait = log.stretches, Stretch(log.last, until, Standstill.NO_WORKERS, log.tasks.waiting)
    if earlier and (earlier[-1].end, earlier[-1].why) == (wait.start, wait.why):
        earlier, wait = earlier[:-1], replace(wait, start=earlier[-1].start)
    waited = round(log.standstill.get(wait.why, 0) + until - log.last, 1)
    return replace(log, last=until, stretches=(*earlier, wait), standstill=log.standstill | {wait.why: waited})


def _last_debug_time(log: RunLog, files: LogFiles) -> float | None:
    if files.debug is None or log.started is None:
        return None
    with suppress(SourceError, ValueError):
        ahead = debug.zone(lines.head(files.debug, files.anyones), log.started)
        for line in reversed(last_lines(files.debug, files.anyones)):
            if (prefix := debug.PREFIX.match(line)) and int(prefix[4]) == log.pid:
                return round(debug.local_time(prefix) - ahead, 2)
    return None
