"""Tells a TaskVine program that came to its end without a closing line from one that was killed."""

from wqtop.sources.failure import SourceError
from wqtop.sources.logs.files import LogFiles
from wqtop.sources.logs.lines import LogFile

_BUFFER_BYTES = 4096
_SECONDS_APART = 2


def ran_its_exit_handlers(files: LogFiles) -> bool:
    """Python often ends without freeing the manager, which would write that line. Any orderly exit still removes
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
