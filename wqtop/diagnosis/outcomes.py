"""Failures as the application met them: a manager does not count a non-zero exit, and its log does."""

from wqtop.model import CategoryStatus, Finding, Status
from wqtop.model.log import LoggedWorker, RunLog


def failed(status: Status) -> int | None:
    log = status.log
    return _best(status.tasks.failed, log.tasks.failed, log) if log else status.tasks.failed


def failed_in(category: CategoryStatus, status: Status) -> int | None:
    log = status.log
    if log is None or category.name not in log.categories:
        return category.tasks.failed
    return _best(category.tasks.failed, log.categories[category.name].tasks.failed, log)


def _best(counted: int | None, logged: int, log: RunLog) -> int:
    """A part of the log gives only a lower bound."""
    return logged if log.whole else max(counted or 0, logged)


def concerns_failures(finding: Finding, status: Status) -> bool:
    """It is about attempts that the log saw go wrong, rather than tasks that wait or run."""
    if status.log is None or finding.cause is None:
        return False
    causes = {one.cause for one in status.log.failures.values()} | {one.cause for one in status.log.retries.values()}
    return finding.cause in causes


def logged_workers(status: Status) -> dict[str, LoggedWorker]:
    """What the log knows of the connected workers, by the address that they have in the worker list."""
    return {worker.address or worker.id: worker for worker in status.log.connected} if status.log else {}
