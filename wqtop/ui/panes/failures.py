"""The Failures tab: what went wrong by category and cause, and on which hosts."""

from collections import Counter
from collections.abc import Hashable
from itertools import starmap
from typing import NamedTuple

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.outcomes import concerns_failures
from wqtop.model import Status
from wqtop.model.log import Excess, Failures, LoggedTask, Retries, RunLog
from wqtop.ui.panes.attempts import cause_text
from wqtop.ui.spans import Line, plain, wrapped
from wqtop.ui.widgets.columns import Column, figure, label
from wqtop.ui.widgets.table import Table

_UNITS = {"memory": " MB", "disk": " MB", "wall_time": " s"}


class Kind(NamedTuple):
    """One way of going wrong: tasks that failed, or attempts after which their task waited again."""

    key: str
    group: Failures | Retries

    @property
    def amount(self) -> int:
        return self.group.tasks if isinstance(self.group, Failures) else self.group.attempts

    @property
    def what(self) -> str:
        group = self.group
        if isinstance(group, Failures):
            cause = cause_text(group.cause, group.exit_code) or group.result
        else:
            cause = cause_text(group.cause) or ("its worker left" if group.worker_left else "cause unknown")
        detail = _excess_text(group.excess) or group.name
        return f"{cause}: {detail}" if detail else cause

    def includes(self, task: LoggedTask) -> bool:
        if isinstance(self.group, Failures):
            return task.failure == self.key
        causes = {attempt.cause for attempt in task.attempts if attempt.outcome == "lost"}
        return task.category == self.group.category and self.group.cause in causes


def kinds(log: RunLog) -> list[Kind]:
    """Failures before retries, each with the most first."""
    found = [*starmap(Kind, log.failures.items()), *starmap(Kind, log.retries.items())]
    return sorted(found, key=lambda kind: (isinstance(kind.group, Retries), -kind.amount))


def failure_lines(status: Status, width: int) -> list[Line]:
    """The commonest causes in a line or two, unless there is only one and a finding tells it."""
    failures = [kind for kind in kinds(status.log) if isinstance(kind.group, Failures)] if status.log else []
    told = any(concerns_failures(finding, status) for finding in status.findings)
    if not failures or (told and len(failures) == 1):
        return []
    causes = [f"{phrases.tasks(kind.amount, kind.group.category)} ({kind.what})" for kind in failures]
    return wrapped(words.listing(causes, 3), width, "", ((" failed  ", "warning"),))


def _excess_text(excess: Excess | None) -> str | None:
    if excess is None or excess.limit is None or excess.resource == "end":
        return None
    unit = _UNITS.get(excess.resource, "")
    limit = f"limit {words.number(excess.limit)}{unit}"
    return limit if excess.used is None else f"{limit}, used {words.number(excess.used)}{unit}"


def _outcome(kind: Kind, _width: int) -> Line:
    return plain("failed", "stuck") if isinstance(kind.group, Failures) else plain("retried", "warning")


def _host_count(kind: Kind) -> int | None:
    return kind.group.host_count if isinstance(kind.group, Failures) else None


class Kinds(Table[Kind]):
    TITLE = "Causes"

    def __init__(self) -> None:
        columns: list[Column[Kind]] = [
            figure("COUNT", lambda kind: kind.amount, width=6),
            Column("OUTCOME", 7, _outcome),
            label("CATEGORY", lambda kind: kind.group.category, 8, rank=1),
            figure("HOSTS", _host_count, rank=2, width=5),
            Column("LAST", 8, lambda kind, _: plain(words.time_of_day(kind.group.last), "dim"), rank=3),
            Column("CAUSE", 36, lambda kind, _: plain(kind.what), sort=lambda k: k.what, text=lambda k: k.what),
        ]
        super().__init__(columns, id="causes")

    def key_of(self, row: Kind) -> Hashable:
        return (type(row.group), row.key)


class HostRecord(NamedTuple):
    host: str
    of_this_kind: int
    succeeded: int
    failed: int


def host_records(kind: Kind | None, log: RunLog) -> list[HostRecord]:
    """Where tasks failed in this way, beside all that the workers there did."""
    if kind is None or not isinstance(kind.group, Failures):
        return []
    succeeded, failed = Counter[str](), Counter[str]()
    for worker in log.workers.values():
        succeeded[worker.host] += worker.succeeded
        failed[worker.host] += worker.failed
    worst_first = Counter(kind.group.hosts).most_common()
    return [HostRecord(host, count, succeeded[host], max(failed[host], count)) for host, count in worst_first]


def _share(record: HostRecord, _width: int) -> Line:
    ended = record.succeeded + record.failed
    return plain(f"{record.failed:,} of {words.count(ended, 'task')} failed", "dim" if record.succeeded else "stuck")


class Hosts(Table[HostRecord]):
    TITLE = "Hosts"

    def __init__(self) -> None:
        columns: list[Column[HostRecord]] = [
            figure("COUNT", lambda record: record.of_this_kind, width=6),
            label("HOST", lambda record: record.host, 12),
            Column("ITS WHOLE RECORD", 24, _share),
        ]
        super().__init__(columns, id="hosts")

    def key_of(self, row: HostRecord) -> str:
        return row.host
