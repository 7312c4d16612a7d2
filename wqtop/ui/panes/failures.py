"""The Failures tab: what went wrong in the run's own words or else by cause, and in which attempts."""

import re
from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from textual.widget import Widget

from wqtop import words
from wqtop.diagnosis.results import causes
from wqtop.diagnosis.results.kinds import FailureKind, kinds_of
from wqtop.ledger.snapshot import Snapshot, Status
from wqtop.model.failures import Failures
from wqtop.model.log import Attempt, LoggedTask, RunLog
from wqtop.model.quotes import Quote
from wqtop.ui.names import gist
from wqtop.ui.pager import Place
from wqtop.ui.panes.status import NO_LOG, Page, place_of
from wqtop.ui.spans import MARGIN, Line, joined, plain, wrapped
from wqtop.ui.table import Column, Table, count_column, every_row, name_column, text_column
from wqtop.ui.widgets import TextPane

_LEAST_PHASE_SECONDS = 1  # moving files for less is worth no column
_OUTCOME_ROLES = {"running": "busy", "succeeded": "running", "failed": "stuck", "lost": "warning"}


class FailuresPage(Page):
    NAME = "Failures"

    def __init__(self) -> None:
        self.kinds, self.words, self.attempts = Kinds(), TextPane("Last lines", id="words"), Attempts()
        super().__init__(self.kinds, self.words, self.attempts)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        run = status.run
        if run.log is None:
            counted = f"{words.number(run.failed)} failed. The manager does not count tasks that exit non-zero."
            self.kinds.if_empty = [counted if run.failed else "Failures are unknown.", NO_LOG]
        elif run.failed is None:
            self.kinds.if_empty = ["Failures are unknown.", *status.limits]
        else:
            self.kinds.if_empty = ["Its log shows no failure and no retry."]
        rows = kinds_of(run, status.findings)
        self.kinds.needs_rows(len(rows) or None)
        self.kinds.show(rows)

    def follow_cursor(self, status: Status, focused: Widget | None) -> None:
        kind, log = self.kinds.selected, status.run.log
        quote = kind.quote if kind else None
        self.words.display = quote is not None
        if quote:
            lines = last_lines(quote, self.app.size.width - 3)
            self.words.styles.max_height = len(lines) + 2
            self.words.show(lambda _width, height: lines[-height:] if focused is not self.words else lines)
        tasks = [task for task in log.examples.values() if kind.includes(task)] if kind and log else []
        self.attempts.display = kind is not None and bool(tasks or not quote)
        if log:
            self.attempts.show_tasks(tasks, log, status)

    def place(self, status: Status) -> Place | None:
        return place_of(self.kinds.selected.quote) if self.kinds.selected else None


def last_lines(quote: Quote, width: int) -> list[Line]:
    """The lines that lead up to a quote, and its file."""
    lines: list[Line] = []
    for text, _repeats in groupby(quote.lines or (quote.text,)):
        if text.strip(" ^~"):  # Python's carets would point amiss once a line is wrapped
            lines += wrapped(text, width, "strong" if quote.text in text else "", MARGIN)
    if quote.readable_file:
        lines += wrapped(quote.file, width, "accent", plain(" in ", "dim"))
    return lines


class Kinds(Table[FailureKind]):
    def __init__(self) -> None:
        def outcome_cell(kind: FailureKind, _width: int) -> Line:
            if kind.group is None:
                return plain(kind.key, "dim")
            return plain("failed", "stuck") if kind.is_final else plain("retried", "warning")

        def category(kind: FailureKind) -> str | None:
            return words.category(kind.group.category) if kind.group else None

        def where(kind: FailureKind) -> str | None:
            if not (isinstance(kind.group, Failures) and kind.group.hosts) or kind.amount != kind.group.tasks:
                return None  # hosts are counted by cause, not by quote
            return min(kind.group.hosts) if kind.group.host_count == 1 else f"{kind.group.host_count:,} hosts"

        def last(kind: FailureKind) -> str:
            return words.time_of_day((kind.quote and kind.quote.at) or (kind.group.last if kind.group else None))

        def what_cell(kind: FailureKind, width: int) -> Line:
            if kind.quote is None:
                return plain(kind.cause) + plain("" if kind.without is None else " (no message found)", "dim")
            quote = plain(gist(kind.quote.text, width), "strong")
            has_room = kind.cause and len(kind.what) + len(kind.cause) + 3 <= width
            return joined([quote, plain(kind.cause, "dim")]) if has_room else quote

        columns: list[Column[FailureKind]] = [
            count_column("COUNT", 6, lambda kind: kind.amount),
            Column(
                "OUTCOME",
                7,
                outcome_cell,
                text=lambda kind: "" if kind.group else kind.key,
                never_truncate_if=every_row,
            ),
            name_column("CATEGORY", 8, category, rank=1, only_if=category),
            name_column("ON", 8, where, rank=2, only_if=where),
            text_column("LAST", 8, last, "dim", rank=3),
            Column(
                "WHAT",
                36,
                what_cell,
                sort=lambda kind: kind.what,
                text=lambda kind: kind.what,
                never_truncate_if=every_row,
            ),
        ]
        super().__init__("Causes", columns, key=_identity, id="causes")


def _identity(kind: FailureKind) -> Hashable:
    """What stays while a row is updated. A quote's numbers change, since it shows the latest of its lines."""
    return kind.is_final, kind.key, kind.quote and re.sub(r"\S*[\d/]\S*", "", kind.quote.text)


class AttemptRow(NamedTuple):
    """One try of a task, counted from 1."""

    task: LoggedTask
    number: int
    attempt: Attempt
    outcome: str
    seconds: float | None

    @property
    def took(self) -> str:
        return short_time(self.seconds)

    @property
    def role(self) -> str:
        return _OUTCOME_ROLES[self.attempt.outcome]


def short_time(seconds: float | None) -> str:
    """A duration for a column, with tenths where they matter.

    >>> short_time(0.42), short_time(75)
    ('0.4s', '75s')
    """
    return f"{seconds:.1f}s" if seconds is not None and seconds < 10 else words.age(seconds)


def attempt_rows(task: LoggedTask, log: RunLog, status: Status) -> Iterator[AttemptRow]:
    reworded = {"running": "unfinished"} if status.ended else {}
    if status.run.application == "parsl":  # an app's exception cannot always be tied to the manager's task
        reworded["succeeded"] = "returned"
    for number, attempt in enumerate(task.attempts, task.attempt_count - len(task.attempts) + 1):
        outcome = reworded.get(attempt.outcome, attempt.outcome)
        if attempt.cause:
            outcome += f": {causes.label_of(attempt.cause, attempt.exit_code)}"
        end = attempt.end or (log.last if status.ended else status.run.clock)
        seconds = None if end is None or attempt.start is None else end - attempt.start
        if seconds is not None and outcome == "running" and (view := status.run.views.of_task(task.id)):
            seconds = max(seconds, view.age)  # its process may have been seen since the log was read
        yield AttemptRow(task, number, attempt, outcome, seconds)


class Attempts(Table[AttemptRow]):
    """Single tasks as the log has them, an attempt to a row. Tasks that failed come first, then the latest."""

    def __init__(self) -> None:
        def number(row: AttemptRow) -> str:
            return f"{row.number}/{row.task.attempt_count}"

        def start(row: AttemptRow) -> str:
            return words.time_of_day(row.attempt.start)

        def category(row: AttemptRow) -> str:
            return words.category(row.task.category)

        def was_retried(row: AttemptRow) -> bool:
            return row.task.attempt_count > 1

        def moves_files(row: AttemptRow) -> bool:
            phases = row.attempt.phases
            return phases is not None and phases.fetching + phases.retrieving >= _LEAST_PHASE_SECONDS

        def phase_column(title: str, phase: str) -> Column[AttemptRow]:
            def seconds(row: AttemptRow) -> float | None:
                return getattr(row.attempt.phases, phase, None)

            return Column(
                title,
                max(len(title), 5),
                lambda row, _: plain(short_time(seconds(row)), "dim"),
                rank=3,
                right=True,
                sort=lambda row: -(seconds(row) or 0),
                only_if=moves_files,
            )

        columns: list[Column[AttemptRow]] = [
            text_column("TASK", 6, lambda row: str(row.task.id), widens=True, right=True, sort=lambda row: row.task.id),
            text_column("TRY", 3, number, widens=True, sort=lambda row: -row.task.attempt_count, only_if=was_retried),
            name_column("CATEGORY", 8, category, rank=2, only_if=category),
            name_column("HOST", 9, lambda row: row.attempt.host),
            text_column("START", 8, start, "dim", rank=4, sort=lambda row: row.attempt.start or 0),
            text_column("TOOK", 5, lambda row: row.took, rank=2, right=True, sort=lambda row: -(row.seconds or 0)),
            phase_column("FETCH", "fetching"),
            phase_column("EXEC", "executing"),
            phase_column("RETRIEVE", "retrieving"),
            text_column(
                "OUTCOME", 20, lambda row: row.outcome, lambda row: row.role, widens=True, sort=lambda row: row.outcome
            ),
        ]
        super().__init__("Attempts", columns, key=lambda row: (row.task.id, row.number), id="attempts")

    def show_tasks(self, tasks: Iterable[LoggedTask], log: RunLog, status: Status) -> None:
        self.set_notes(None if log.all_examples else "a sample: failed, retried, running and longest tasks")
        self.if_empty = ["There are none." if log.all_examples else "None of these tasks is in the sample."]
        rows = (row for task in tasks for row in attempt_rows(task, log, status))
        self.show(sorted(rows, key=lambda row: (row.task.failure is None, -(row.task.attempts[-1].start or 0))))
