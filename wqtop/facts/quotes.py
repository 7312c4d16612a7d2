"""Which of a run's own words belong to a task, a kind of failure or a finding."""

from typing import TYPE_CHECKING

from wqtop.model import Finding
from wqtop.model.failures import Failures, Retries
from wqtop.model.quotes import Quote, Speaker

if TYPE_CHECKING:
    from wqtop.facts.run import Run


def of_task(run: "Run", task: int) -> list[Quote]:
    return [quote for quote in run.quotes if task in quote.tasks and quote.speaker is not Speaker.COMMAND]


def command_of(run: "Run", task: int) -> str | None:
    return run.log.commands.get(task) if run.log else None


def of_kind(run: "Run", kind: Failures | Retries) -> list[Quote]:
    """The best first."""
    return [quote for quote in run.quotes if quote.category == kind.category]


def of_finding(run: "Run", finding: Finding) -> tuple[Quote, ...]:
    """The best first."""
    return tuple(quote for quote in run.quotes if set(quote.tasks) & set(finding.task_ids))
