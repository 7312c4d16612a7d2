"""The tasks of a script that failed: from the notes of `wqtop --run`, and from the results of function calls."""

from contextlib import suppress
from pathlib import Path

from wqtop.model.causes import Cause
from wqtop.model.tasks import TaskRow, Told
from wqtop.sources.failure import SourceError
from wqtop.sources.logs.debug import DebugFacts
from wqtop.sources.quotes import files
from wqtop.sources.quotes.inside import Description
from wqtop.sources.quotes.picking import Collector
from wqtop.sources.tasks.sent import users_own


def failed_tasks(noted: dict[int, Description], quoter: Collector) -> Told:
    return {
        task: TaskRow(
            command=note.command,
            cause=Cause.EXCEPTION if note.kind in ("traceback", "exception") else None,
            error=quoter.error_line(note.output) if note.command else None,  # else it shares another's text
            inputs=None if note.inputs is None else users_own(note.inputs),
        )
        for task, note in noted.items()
    }


def raised_calls(transactions: Path, debug: DebugFacts, quoter: Collector) -> Told:
    """The newest function calls that raised. Their results are deleted at an orderly exit."""
    told = {}
    for _, task, _, name in debug.results:
        if (sent := debug.sent.get(task)) is None or not sent.is_call:
            continue
        with suppress(SourceError):
            if piece := files.exception_of_call(transactions, name):
                told[task] = TaskRow(cause=Cause.EXCEPTION, error=quoter.error_line(piece.text))
    return told
