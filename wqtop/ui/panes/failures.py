"""The Failures tab: what went wrong in the run's own words or else by cause, and in which attempts."""

import re
from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from wqtop import words
from wqtop.diagnosis import quotes
from wqtop.diagnosis.results import causes
from wqtop.ledger.snapshot import Snapshot, Status
from wqtop.model.causes import Cause
from wqtop.model.failures import Failures, Retries
from wqtop.model.log import Attempt, LoggedTask
from wqtop.model.quotes import Quote, Speaker
from wqtop.run.run import Run
from wqtop.ui.pager import Place
from wqtop.ui.panes.status import NO_LOG, VAGUE_CAUSES, Page, place_of
from wqtop.ui.spans import MARGIN, Line, gist, joined, plain, wrapped
from wqtop.ui.table import Column, Table, count_column, every_row, name_column, text_column
from wqtop.ui.widgets import TextPane

_UNITS = {"memory": " MB", "disk": " MB", "wall_time": " s"}
_LEAST_PHASE_SECONDS = 1
_OUTCOME_ROLES = {"running": "busy", "succeeded": "running", "failed": "stuck", "lost": "warning"}


class FailuresPage(Page):
    NAME = "Failures"

    def __init__(self) -> None:
        self.kinds, self.words, self.attempts = Kinds(), TextPane("Last lines", id="words"), Attempts()
        super().__init__(self.kinds, self.words, self.attempts)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        run = status.run
        if run.log is None:
            counted = f"The manager counts {words.number(run.failed)} failed, without those that exited non-zero."
            self.kinds.if_empty = [counted if run.failed else "Failures are unknown.", NO_LOG]
        elif run.failed is None:
            self.kinds.if_empty = ["Failures are unknown.", *status.limits]
        else:
            self.kinds.if_empty = ["Its log shows no failure and no retry."]
        rows = _kinds(status)
        self.kinds.needs_rows(len(rows) or None)
        self.kinds.show(rows)

    def follow_cursor(self, status: Status) -> None:
        kind, log = self.kinds.selected, status.run.log
        quote = kind.quote if kind else None
        self.words.display = quote is not None
        if quote:
            lines = last_lines(quote, self.screen.size.width - 3)
            self.words.styles.max_height = len(lines) + 2
            self.words.show(lambda _width, height: lines[-height:] if self.screen.focused is not self.words else lines)
        tasks = [task for task in log.examples.values() if kind.includes(task)] if kind and log else []
        self.attempts.display = kind is not None and bool(tasks or not quote)
        self.attempts.show_tasks(tasks, status)

    def place(self, status: Status) -> Place | None:
        return place_of(self.kinds.selected.quote) if self.kinds.selected else None


def last_lines(quote: Quote, width: int) -> list[Line]:
    """The lines that lead up to a quote, and its file."""
    lines: list[Line] = []
    for text, _repeats in groupby(quote.lines or (quote.text,)):
        if text.strip(" ^~"):  # Python's carets would point amiss once a line is wrapped
            lines += wrapped(text, width, "strong" if quote.text in text else "", MARGIN)
    if quote.file:
        lines += wrapped(quote.file, width, "accent", plain(" in ", "dim"))
    return lines


def _cause_text(cause: Cause | None, exit_code: int | None = None) -> str | None:
    return None if cause is None else causes.label_of(cause, exit_code)


class FailureKind(NamedTuple):
    """One way of going wrong: tasks that failed, or attempts after which their task waited again."""

    key: str
    amount: int
    group: Failures | Retries | None
    """None for a quote that belongs to no task, such as a library's."""
    quote: Quote | None = None
    only: frozenset[int] | None = None
    """The tasks that said its quote, if others of the group said something else."""
    without: frozenset[int] | None = None
    """For the rest of a group that has quotes: the tasks that are listed under those."""

    @property
    def is_final(self) -> bool:
        return isinstance(self.group, Failures)

    @property
    def says_little(self) -> bool:
        return self.quote is None and self.group is not None and self.group.cause in VAGUE_CAUSES

    @property
    def what(self) -> str:
        return self.quote.text if self.quote else self.cause

    @property
    def cause(self) -> str:
        """With the limit that was exceeded, or the name of the file or library."""
        if (group := self.group) is None:
            return ""
        excess = group.excess
        if isinstance(group, Failures):
            cause = _cause_text(group.cause, group.exit_code) or group.result
        else:
            cause = _cause_text(group.cause) or ("its worker left" if group.worker_left else "cause unknown")
        if excess is None or excess.limit is None or excess.resource == "end":
            return f"{cause}: {group.name}" if group.name else cause
        unit = _UNITS.get(excess.resource, "")
        used = "" if excess.used is None else f", used {words.number(excess.used)}{unit}"
        return f"{cause}: limit {words.number(excess.limit)}{unit}{used}"

    def includes(self, task: LoggedTask) -> bool:
        if self.group is None:
            return any(attempt.outcome in ("failed", "lost") for attempt in task.attempts)
        if task.id in (self.without or ()) or (self.only is not None and task.id not in self.only):
            return False
        if self.is_final:
            return task.failure == self.key
        causes = {attempt.cause for attempt in task.attempts if attempt.outcome == "lost"}
        return task.category == self.group.category and self.group.cause in causes


def _kinds(status: Status) -> list[FailureKind]:
    """A row for each thing that failed tasks said, for the rest of each cause, and for what others said of them."""
    run = status.run
    failed, retried = (run.log.failures, run.log.retries) if run.log else ({}, {})
    said_by_tasks = [quote for quote in run.quotes if quote.speaker is Speaker.TASK]
    kinds: list[FailureKind] = []
    for key, failures in sorted(failed.items(), key=lambda pair: -pair[1].tasks):
        said = [quote for quote in said_by_tasks if _is_of(quote, key, run)]
        said_by_tasks = [quote for quote in said_by_tasks if quote not in said]
        unquoted = failures.tasks - sum(quote.count for quote in said)
        for quote in said:
            only = None if len(said) == 1 and unquoted <= 0 else frozenset(quote.tasks)
            kinds.append(FailureKind(key, min(quote.count, failures.tasks), failures, quote, only))
        if unquoted > 0:
            quoted_tasks = frozenset(task for quote in said for task in quote.tasks)
            kinds.append(FailureKind(key, unquoted, failures, without=quoted_tasks if said else None))
    kinds += [FailureKind(key, one.attempts, one) for key, one in retried.items()]
    others = [quote for finding in status.findings for quote in finding.quotes]
    groups: list[Failures | Retries] = [*failed.values(), *retried.values()]
    others += [quote for group in groups for quote in quotes.of_kind(run, group)]
    for quote in others:
        if quote.speaker is not Speaker.COMMAND and all(quote.text != kind.what for kind in kinds):
            kinds.append(FailureKind(quote.speaker, quote.count, None, quote))
    return sorted(kinds, key=lambda kind: (kind.says_little, not kind.is_final, -kind.amount))


def _is_of(quote: Quote, key: str, run: Run) -> bool:
    """Whether tasks that failed in this way said it: by the tasks where the log has them, or else by category."""
    if run.log is None:
        return False
    ways = {run.log.examples[task].failure for task in quote.tasks if task in run.log.examples} - {None}
    if ways:
        return key in ways
    return quote.category == run.log.failures[key].category or quote.category not in run.log.categories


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
                return plain(kind.cause) + plain("" if kind.without is None else " (the rest, without a quote)", "dim")
            quote = plain(gist(kind.quote.text, width), "strong")
            has_room = kind.cause and len(kind.what) + len(kind.cause) + 3 <= width
            return joined([quote, plain(kind.cause, "dim")]) if has_room else quote

        columns: list[Column[FailureKind]] = [
            count_column("COUNT", 6, lambda kind: kind.amount),
            Column("OUTCOME", 7, outcome_cell, text=lambda kind: "" if kind.group else kind.key, insists=every_row),
            name_column("CATEGORY", 8, category, rank=1, only_if=category),
            name_column("ON", 8, where, rank=2, only_if=where),
            text_column("LAST", 8, last, "dim", rank=3),
            Column("WHAT", 36, what_cell, sort=lambda kind: kind.what, text=lambda kind: kind.what, insists=every_row),
        ]
        super().__init__("Causes", columns, key=_identity, id="causes")


def _identity(kind: FailureKind) -> Hashable:
    """What stays while a row is updated. A quote's numbers change, since it shows the latest of its lines."""
    return kind.is_final, kind.key, kind.quote and re.sub(r"\S*[\d/]\S*", "", kind.quote.text)


class AttemptRow(NamedTuple):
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
    return f"{seconds:.1f}s" if seconds is not None and seconds < 10 else words.age(seconds)


def attempt_rows(task: LoggedTask, status: Status) -> Iterator[AttemptRow]:
    last_line = status.run.log.last if status.run.log else None
    reworded = {"running": "unfinished"} if status.ended else {}
    if status.run.application == "parsl":  # an app's exception cannot always be tied to the manager's task
        reworded["succeeded"] = "returned"
    for number, attempt in enumerate(task.attempts, task.attempt_count - len(task.attempts) + 1):
        outcome = reworded.get(attempt.outcome, attempt.outcome)
        if cause := _cause_text(attempt.cause, attempt.exit_code):
            outcome += f": {cause}"
        end = attempt.end or last_line
        seconds = None if end is None or attempt.start is None else end - attempt.start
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

    def show_tasks(self, tasks: Iterable[LoggedTask], status: Status) -> None:
        complete = status.run.log is not None and status.run.log.all_examples
        self.set_notes(None if complete else "a sample: failed, retried, running and longest tasks")
        self.if_empty = ["There are none." if complete else "None of these tasks is in the sample."]
        rows = (row for task in tasks for row in attempt_rows(task, status))
        self.show(sorted(rows, key=lambda row: (row.task.failure is None, -(row.task.attempts[-1].start or 0))))
