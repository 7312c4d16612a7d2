"""Tasks that run far longer than the rest of their category."""

from statistics import median

from wqtop.model import Status

_TIMES = 5
_SECONDS = 30
_ENOUGH_TO_COMPARE = 5


def overlong_after(status: Status) -> dict[str, float]:
    """For each category with something to compare with, the run time in seconds from which a task stands out."""
    lists, manager = status.lists, status.manager
    ages: dict[str, list[float]] = {}
    for task in lists.tasks or ():
        if task.phase == "running" and not task.is_library and (age := lists.age(task.since)) is not None:
            ages.setdefault(task.category, []).append(age)
    usual = {name: median(running) for name, running in ages.items() if len(running) >= 3}
    for category in manager.categories:
        if manager.task_seconds and (succeeded := category.tasks.succeeded or 0) >= _ENOUGH_TO_COMPARE:
            at_most = manager.task_seconds / succeeded  # the manager does not count time by category
            usual[category.name] = min(at_most, max(usual.get(category.name, at_most), at_most / _TIMES))
    return {name: max(_SECONDS, _TIMES * seconds) for name, seconds in usual.items()}
