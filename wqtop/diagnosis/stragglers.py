"""Tasks that run far longer than the rest of their category."""

from collections.abc import Mapping
from statistics import median

from wqtop.model import Lists, Status, Task

_TIMES = 5
_SECONDS = 30
_ENOUGH_TO_COMPARE = 5


def overlong_after(status: Status) -> dict[str, float]:
    """For each category with something to compare with, the run time in seconds from which a task stands out."""
    usual, manager = _median_ages(status), status.manager
    for category in manager.categories:
        if manager.task_seconds and (succeeded := category.tasks.succeeded or 0) >= _ENOUGH_TO_COMPARE:
            at_most = manager.task_seconds / succeeded  # the manager does not count time by category
            usual[category.name] = min(at_most, max(usual.get(category.name, at_most), at_most / _TIMES))
    return {name: max(_SECONDS, _TIMES * seconds) for name, seconds in usual.items()}


def is_overlong(task: Task, lists: Lists, limits: Mapping[str, float]) -> bool:
    """`limits` are those of `overlong_after`."""
    if task.phase != "running" or task.category not in limits:
        return False
    return (lists.age(task.since) or 0) > limits[task.category]


def _median_ages(status: Status) -> dict[str, float]:
    ages: dict[str, list[float]] = {}
    for task in status.lists.tasks or ():
        if task.phase == "running" and not task.is_library and (age := status.lists.age(task.since)) is not None:
            ages.setdefault(task.category, []).append(age)
    return {name: median(running) for name, running in ages.items() if len(running) >= 3}
