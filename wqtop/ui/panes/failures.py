"""The Failures tab: what went wrong by category and cause, on which hosts, and in which attempts."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from wqtop import words
from wqtop.ledger.snapshot import Snapshot, Status
from wqtop.model.causes import Cause
from wqtop.model.failures import Failures, Retries
from wqtop.model.log import Attempt, LoggedTask, RunLog
from wqtop.ui.panes.status import NO_LOG, Page
from wqtop.ui.spans import Line, plain
from wqtop.ui.table import Column, Table, count_column, name_column, text_column

_UNITS = {"memory": " MB", "disk": " MB", "wall_time": " s"}
_OUTCOME_ROLES = {"running": "busy", "succeeded": "running", "failed": "stuck", "lost": "warning"}


class FailuresPage(Page):
    NAME = "Failures"

    def __init__(self) -> None:
        self.kinds, self.hosts, self.attempts = Kinds(), Hosts(), Attempts()
        super().__init__(self.kinds, self.hosts, self.attempts)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        if status.run.log is None:
            counted = (
                f"The manager counts {words.number(status.run.failed)} failed, without those that exited non-zero."
            )
            self.kinds.if_empty = [counted, NO_LOG]
        elif status.run.log.application == "parsl":
            hidden = "Its log shows no failure, but Parsl hides its apps' exceptions from it."
            self.kinds.if_empty = [f"{hidden} They are in {status.run.log.application_log or 'parsl.log'}."]
        else:
            self.kinds.if_empty = ["Its log shows no failure and no retry."]
        rows = _kinds(status.run.log)
        self.kinds.needs_rows(len(rows) or None)
        self.kinds.show(rows)

    def follow_cursor(self, status: Status) -> None:
        kind, log = self.kinds.selected, status.run.log
        self.hosts.show_if_any(_host_records(kind, log) if kind and log else [])
        self.attempts.display = kind is not None
        if not (kind and log):
            return
        tasks = [task for task in log.examples.values() if kind.includes(task)]
        # A host is chosen from when its table gets the focus until the causes get it back.
        if (chosen := self.hosts.selected) and self.screen.focused is not self.kinds:
            tasks = [task for task in tasks if any(attempt.host == chosen.host for attempt in task.attempts)]
        self.attempts.show_tasks(tasks, status)


def _cause_text(cause: Cause | None, exit_code: int | None = None) -> str | None:
    if cause is Cause.EXIT_CODE and exit_code is not None:
        return f"{cause.label} {exit_code}"
    return None if cause is None else cause.label


class FailureKind(NamedTuple):
    """One way of going wrong: tasks that failed, or attempts after which their task waited again."""

    key: str
    group: Failures | Retries

    @property
    def is_final(self) -> bool:
        return isinstance(self.group, Failures)

    @property
    def amount(self) -> int:
        return self.group.tasks if isinstance(self.group, Failures) else self.group.attempts

    @property
    def what(self) -> str:
        """The cause, with the limit that was exceeded or the name of the file or library."""
        group, excess = self.group, self.group.excess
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
        if self.is_final:
            return task.failure == self.key
        causes = {attempt.cause for attempt in task.attempts if attempt.outcome == "lost"}
        return task.category == self.group.category and self.group.cause in causes


def _kinds(log: RunLog | None) -> list[FailureKind]:
    """Failures before retries, each with the commonest first."""
    found = [FailureKind(*pair) for groups in (log.failures, log.retries) for pair in groups.items()] if log else []
    return sorted(found, key=lambda kind: (not kind.is_final, -kind.amount))


class Kinds(Table[FailureKind]):
    def __init__(self) -> None:
        def host_count(kind: FailureKind) -> int | None:
            return kind.group.host_count if isinstance(kind.group, Failures) else None

        final, retried = plain("failed", "stuck"), plain("retried", "warning")
        columns: list[Column[FailureKind]] = [
            count_column("COUNT", 6, lambda kind: kind.amount),
            Column("OUTCOME", 7, lambda kind, _: final if kind.is_final else retried),
            name_column("CATEGORY", 8, lambda kind: kind.group.category, rank=1),
            count_column("HOSTS", 5, host_count, rank=2),
            text_column("LAST", 8, lambda kind: words.time_of_day(kind.group.last), "dim", rank=3),
            text_column("CAUSE", 36, lambda kind: kind.what, widens=True, sort=lambda kind: kind.what),
        ]
        super().__init__("Causes", columns, key=lambda kind: (kind.is_final, kind.key), id="causes")


class HostRecord(NamedTuple):
    """How many tasks failed in one way on a host, beside all that its workers did."""

    host: str
    of_this_kind: int
    succeeded: int
    failed: int


def _host_records(kind: FailureKind, log: RunLog) -> list[HostRecord]:
    if not isinstance(kind.group, Failures):
        return []
    successes, failures = Counter[str](), Counter[str]()
    for worker in log.workers.values():
        successes[worker.host] += worker.succeeded
        failures[worker.host] += worker.failed
    worst_first = Counter(kind.group.hosts).most_common()
    return [HostRecord(host, count, successes[host], max(failures[host], count)) for host, count in worst_first]


class Hosts(Table[HostRecord]):
    def __init__(self) -> None:
        def share(record: HostRecord) -> str:
            return f"{record.failed:,} of {words.count(record.succeeded + record.failed, 'task')} failed"

        columns: list[Column[HostRecord]] = [
            count_column("COUNT", 6, lambda record: record.of_this_kind),
            name_column("HOST", 12, lambda record: record.host),
            text_column("ITS WHOLE RECORD", 24, share, lambda record: "dim" if record.succeeded else "stuck"),
        ]
        super().__init__("Hosts", columns, key=lambda record: record.host, id="hosts")


class AttemptRow(NamedTuple):
    task: LoggedTask
    number: int
    attempt: Attempt
    outcome: str
    seconds: float | None


class Attempts(Table[AttemptRow]):
    """Single tasks as the log has them, an attempt to a row. Tasks that failed come first, then the latest."""

    def __init__(self, title: str | None = None) -> None:
        def number(row: AttemptRow) -> str:
            return f"{row.number}/{row.task.attempt_count}"

        def number_cell(row: AttemptRow, _width: int) -> Line:
            return plain(number(row), "" if row.task.attempt_count > 1 else "dim")

        def start(row: AttemptRow) -> str:
            return words.time_of_day(row.attempt.start)

        def took(row: AttemptRow) -> str:
            return f"{row.seconds:.1f}s" if row.seconds is not None and row.seconds < 10 else words.age(row.seconds)

        def role(row: AttemptRow) -> str:
            return _OUTCOME_ROLES[row.attempt.outcome]

        columns: list[Column[AttemptRow]] = [
            text_column("TASK", 6, lambda row: str(row.task.id), widens=True, right=True, sort=lambda row: row.task.id),
            Column("TRY", 3, number_cell, right=True, sort=lambda row: -row.task.attempt_count, text=number),
            name_column("CATEGORY", 8, lambda row: row.task.category, rank=3),
            name_column("HOST", 9, lambda row: row.attempt.host),
            text_column("START", 8, start, "dim", rank=4, sort=lambda row: row.attempt.start or 0),
            text_column("TOOK", 5, took, rank=2, right=True, sort=lambda row: -(row.seconds or 0)),
            text_column("OUTCOME", 25, lambda row: row.outcome, role, widens=True, sort=lambda row: row.outcome),
        ]
        super().__init__("Attempts", columns, key=lambda row: (row.task.id, row.number), id="attempts")
        self._notes = [title] if title else []

    def title_notes(self) -> list[str]:
        return self._notes

    def show_tasks(self, tasks: Iterable[LoggedTask], status: Status) -> None:
        last_line = status.run.log.last if status.run.log else None
        complete = status.run.log is not None and status.run.log.all_examples
        self.set_notes(None if complete else "a sample: failed, retried, running and longest tasks")
        self.if_empty = ["There are none." if complete else "None of these tasks is in the sample."]
        reworded = {"running": "unfinished"} if status.ended else {}
        if status.run.application == "parsl":  # it hides whether its app raised
            reworded["succeeded"] = "returned"
        rows = []
        for task in sorted(tasks, key=lambda task: (task.failure is None, -task.id)):
            for number, attempt in enumerate(task.attempts, task.attempt_count - len(task.attempts) + 1):
                outcome = reworded.get(attempt.outcome, attempt.outcome)
                if cause := _cause_text(attempt.cause, attempt.exit_code):
                    outcome += f": {cause}"
                end = attempt.end or last_line
                seconds = None if end is None or attempt.start is None else end - attempt.start
                rows.append(AttemptRow(task, number, attempt, outcome, seconds))
        self.show(rows)
