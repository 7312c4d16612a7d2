"""Single tasks as the log has them, an attempt to a row."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from wqtop import words
from wqtop.model import Status
from wqtop.model.cause import Cause
from wqtop.model.log import Attempt, LoggedTask
from wqtop.ui.spans import Line, plain
from wqtop.ui.widgets.columns import Column, label
from wqtop.ui.widgets.table import Table

_ROLES = {"running": "busy", "succeeded": "running", "failed": "stuck", "lost": "warning"}
_CAUSES = {
    Cause.INPUT_MISSING: "input missing",
    Cause.OUTPUT_MISSING: "output missing",
    Cause.MEMORY: "out of memory",
    Cause.DISK: "out of disk",
    Cause.TIME_LIMIT: "out of time",
    Cause.INPUT_FETCH: "input not fetched",
    Cause.LIBRARY: "library failed",
    Cause.MANAGER_DISK: "manager's disk full",
    Cause.WORKER_DISK: "worker's disk full",
    Cause.WORKER_WALL_TIME: "worker's wall time",
    Cause.SLOW_WORKER_GUARD: "stopped as too slow",
}


def cause_text(cause: Cause | None, exit_code: int | None = None) -> str | None:
    if cause is Cause.EXIT_CODE and exit_code is not None:
        return f"exit code {exit_code}"
    return None if cause is None else _CAUSES.get(cause, cause)


class Try(NamedTuple):
    task: LoggedTask
    number: int
    attempt: Attempt


def _count(row: Try) -> str:
    return f"{row.number}/{row.task.attempt_count}"


def _number(row: Try, _width: int) -> Line:
    return plain(_count(row), "" if row.task.attempt_count > 1 else "dim")


def _start(row: Try, _width: int) -> Line:
    return plain(words.time_of_day(row.attempt.start), "dim")


class Attempts(Table[Try]):
    """Tasks that failed come first, then the latest."""

    TITLE = "Attempts"

    def __init__(self, choice: str | None = None) -> None:
        super().__init__(
            [
                Column(
                    "TASK",
                    6,
                    lambda row, _: plain(str(row.task.id)),
                    right=True,
                    sort=lambda row: row.task.id,
                    text=lambda row: str(row.task.id),
                ),
                Column("TRY", 3, _number, right=True, sort=lambda row: -row.task.attempt_count, text=_count),
                label("CATEGORY", lambda row: row.task.category, 8, rank=3),
                label("HOST", lambda row: row.attempt.host, 9),
                Column("START", 8, _start, rank=4, sort=lambda row: row.attempt.start or 0),
                Column("TOOK", 5, self._took_cell, rank=2, right=True, sort=lambda row: -(self._took(row) or 0)),
                Column("OUTCOME", 25, self._outcome_cell, sort=self._outcome, text=self._outcome),
            ],
            id="attempts",
        )
        self._choice = choice
        self._last: float | None = None
        self._reworded: dict[str, str] = {}

    def key_of(self, row: Try) -> Hashable:
        return (row.task.id, row.number)

    def title_notes(self) -> list[str]:
        return [self._choice] if self._choice else []

    def show_tasks(self, tasks: Iterable[LoggedTask], status: Status) -> None:
        self._last = status.log.last if status.log else None
        complete = status.log is not None and status.log.all_examples
        self.subtitle(None if complete else "a sample: failed, retried, running and longest tasks")
        self.nothing = ["There are none." if complete else "None of these tasks is in the sample."]
        self._reworded = {"running": "unfinished"} if status.ended else {}
        if status.application == "parsl":  # it hides whether its app raised
            self._reworded["succeeded"] = "returned"
        rows = [
            Try(task, number, attempt)
            for task in sorted(tasks, key=lambda task: (task.failure is None, -task.id))
            for number, attempt in enumerate(task.attempts, task.attempt_count - len(task.attempts) + 1)
        ]
        self.show(rows)

    def _took(self, row: Try) -> float | None:
        end = row.attempt.end or self._last
        return None if end is None or row.attempt.start is None else end - row.attempt.start

    def _took_cell(self, row: Try, _width: int) -> Line:
        seconds = self._took(row)
        return plain(f"{seconds:.1f}s" if seconds is not None and seconds < 10 else words.age(seconds))

    def _outcome(self, row: Try) -> str:
        attempt = row.attempt
        outcome = self._reworded.get(attempt.outcome, attempt.outcome)
        cause = cause_text(attempt.cause, attempt.exit_code)
        return f"{outcome}: {cause}" if cause else outcome

    def _outcome_cell(self, row: Try, _width: int) -> Line:
        return plain(self._outcome(row), _ROLES[row.attempt.outcome])
