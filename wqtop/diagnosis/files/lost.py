"""Temporary files that were lost with their workers. TaskVine makes them again, by tasks of its own."""

from wqtop import words
from wqtop.run.run import Run


def done_again(run: Run) -> str:
    """The sentence on its recovery tasks, if it has any."""
    logged = run.log.recoveries if run.log else None
    tasks = max(logged.tasks if logged else 0, run.manager.recoveries)
    if not tasks:
        return ""
    cost = (
        f", in {words.count(round(logged.core_seconds), 'core-second')}" if logged and logged.core_seconds >= 1 else ""
    )
    return f"{words.tasks(tasks)} had to run again{cost}, to replace temporary files that were lost with their workers."
