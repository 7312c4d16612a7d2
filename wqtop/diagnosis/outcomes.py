"""Failures as the application met them: a manager does not count a non-zero exit, and its log does."""

from wqtop.model import CategoryStatus, Status


def failed(status: Status) -> int | None:
    return status.tasks.failed


def failed_in(category: CategoryStatus, status: Status) -> int | None:
    return category.tasks.failed
