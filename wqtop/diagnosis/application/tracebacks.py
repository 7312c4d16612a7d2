"""A traceback that did not end the application."""

from collections.abc import Iterator

from wqtop.model import Code, Finding, State
from wqtop.run.run import Run


def traceback(run: Run) -> Iterator[Finding]:
    """Only a note: an application may catch an exception, or do without a thread."""
    kind = run.observed.output.traceback if run.observed.output else None
    if kind == "thread":
        brief, summary = "a thread has died", "A thread or child process of the application has died of an exception."
    elif kind == "printed" and not run.ending and not run.failed:  # with failed tasks, it is likely one of theirs
        brief, summary = "printed a traceback", "The application has printed a traceback, and has not exited."
    else:
        return
    yield Finding(Code.TRACEBACK, State.NOTE, brief, summary, "")
