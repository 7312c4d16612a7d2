"""Failures as the application met them: a manager does not count a non-zero exit, and its log does."""

from wqtop.model import CategoryStatus, Finding, Status
from wqtop.model.log import LoggedWorker, RunLog


def failed(status: Status) -> int | None:
    """Without a log it is the manager's count, which can include attempts that were retried."""
    return _of_run(status.tasks.failed, status.log)


def failed_for_good(status: Status) -> int | None:
    return _of_run(status.manager.final_failures, status.log)


def _of_run(counted: int | None, log: RunLog | None) -> int | None:
    return _best(counted, log.tasks.failed, log) if log else counted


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
