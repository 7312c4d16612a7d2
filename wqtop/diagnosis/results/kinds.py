"""A run's failures and retries, grouped by what the tasks said or else by cause."""

from collections.abc import Iterable
from typing import NamedTuple

from wqtop.diagnosis import quotes
from wqtop.diagnosis.results import causes
from wqtop.model import Finding
from wqtop.model.failures import Failures, Retries
from wqtop.model.log import LoggedTask
from wqtop.model.quotes import Quote, Speaker
from wqtop.run.run import Run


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
        return self.quote is None and self.group is not None and self.group.cause in quotes.VAGUE_CAUSES

    @property
    def what(self) -> str:
        return self.quote.text if self.quote else self.cause

    @property
    def cause(self) -> str:
        """With the limit that was exceeded, or the name of the file or library."""
        if (group := self.group) is None:
            return ""
        if isinstance(group, Failures):
            label = causes.label(group)
        elif group.cause:
            label = causes.label_of(group.cause)
        else:
            label = "its worker left" if group.worker_left else "cause unknown"
        return label + causes.details(group.name, group.excess)

    def includes(self, task: LoggedTask) -> bool:
        if self.group is None:
            return any(attempt.outcome in ("failed", "lost") for attempt in task.attempts)
        if task.id in (self.without or ()) or (self.only is not None and task.id not in self.only):
            return False
        if self.is_final:
            return task.failure == self.key
        causes = {attempt.cause for attempt in task.attempts if attempt.outcome == "lost"}
        return task.category == self.group.category and self.group.cause in causes


def kinds_of(run: Run, findings: Iterable[Finding]) -> list[FailureKind]:
    """A kind for each thing that failed tasks said, for the rest of each cause, and for what others said of them."""
    failed, retried = (run.log.failures, run.log.retries) if run.log else ({}, {})
    said_by_tasks = [quote for quote in run.quotes if quote.speaker is Speaker.TASK]
    kinds: list[FailureKind] = []
    for key, failures in sorted(failed.items(), key=lambda pair: -pair[1].tasks):
        said = [quote for quote in said_by_tasks if run.log and quotes.is_said_by(quote, key, run.log)]
        said_by_tasks = [quote for quote in said_by_tasks if quote not in said]
        unquoted = failures.tasks - sum(quote.count for quote in said)
        for quote in said:
            only = None if len(said) == 1 and unquoted <= 0 else frozenset(quote.tasks)
            kinds.append(FailureKind(key, min(quote.count, failures.tasks), failures, quote, only))
        if unquoted > 0:
            quoted_tasks = frozenset(task for quote in said for task in quote.tasks)
            kinds.append(FailureKind(key, unquoted, failures, without=quoted_tasks if said else None))
    kinds += [FailureKind(key, one.attempts, one) for key, one in retried.items()]
    others = [quote for finding in findings for quote in finding.quotes]
    groups: list[Failures | Retries] = [*failed.values(), *retried.values()]
    others += [quote for group in groups for quote in quotes.of_kind(run, group)]
    for quote in others:
        if quote.speaker is not Speaker.COMMAND and all(quote.text != kind.what for kind in kinds):
            kinds.append(FailureKind(quote.speaker, quote.count, None, quote))
    return sorted(kinds, key=lambda kind: (kind.says_little, not kind.is_final, -kind.amount))
