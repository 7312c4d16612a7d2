"""A run's tasks, counted once. The summary, the task list and the log each count in a way of their own."""

import math
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from wqtop.model import Category, Source, TaskCounts, TaskGroup, WaitingGroup
from wqtop.model.lists import by_category, task_count
from wqtop.model.log import Counts, LoggedCategory, RunLog
from wqtop.run.logged import category_of
from wqtop.run.observations import Observations


def libraries_and_running(observed: Observations, running: list[TaskGroup]) -> tuple[Counter[str], Counter[str]]:
    """The libraries that run, and the other tasks that do, each by category."""
    if observed.lists.groups is not None:
        libraries = _by_category(group for group in running if group.is_library)
        return libraries, _by_category(group for group in running if not group.is_library)
    listed = observed.manager.categories
    if not listed:
        return Counter(), Counter({"": observed.manager.tasks.running or 0})
    libraries = Counter({one.name: one.libraries for one in listed if one.libraries})
    return libraries, Counter({one.name: one.tasks.running or 0 for one in listed}) - libraries


def waiting(observed: Observations) -> tuple[WaitingGroup, ...]:
    """The task list is read a moment after the summary. So that both show one number, the summary's is taken."""
    groups = observed.waiting
    counted = {category.name: category.tasks.waiting for category in observed.manager.categories}
    changed: dict[int, WaitingGroup] = {}
    for name, of_category in by_category(groups).items():
        if (total := counted.get(name)) is None:
            continue
        flowing = max(of_category, key=lambda group: (bool(group.if_empty), group.count))
        count = flowing.count + total - task_count(of_category)
        if count > 0 and count != flowing.count:
            changed[id(flowing)] = replace(flowing, count=count)
    return tuple(changed.get(id(group), group) for group in groups) if changed else groups


def tasks(observed: Observations, libraries: Counter[str]) -> TaskCounts:
    counted, log = _without_libraries(observed.manager.tasks, libraries.total()), observed.log
    if observed.source is Source.LOG:
        return counted
    manager = observed.manager
    if manager.counts_failed_attempts:
        counted = replace(counted, failed=manager.final_failures)
    if manager.recoveries and counted.succeeded:  # while a recovery is unfinished, the task that it repeats is not done
        counted = replace(counted, succeeded=max(counted.succeeded - manager.recoveries, 0))
    if log is None:
        return counted
    exited_badly = sum(category.exited_badly for category in log.categories.values())
    return _without_bad_exits(counted, LoggedCategory("", log.tasks, exited_badly=exited_badly), log)


def categories(
    observed: Observations, libraries: Counter[str], groups: tuple[WaitingGroup, ...], running: Counter[str]
) -> list[Category]:
    """The task list and the log supply those that the summary leaves out."""
    listed = {one.name: one for one in observed.manager.categories}
    for name in libraries.keys() & listed.keys():
        listed[name] = replace(listed[name], tasks=_without_libraries(listed[name].tasks, libraries[name]))
    if observed.lists.groups is not None:
        that_wait = by_category(groups)
        for name in (running.keys() | that_wait.keys()) - listed.keys():
            listed[name] = Category(name, TaskCounts(task_count(that_wait.get(name, [])), running[name]))
    if (log := observed.log) and observed.source is not Source.LOG:
        for name, logged in log.categories.items():
            if name in listed:
                listed[name] = replace(listed[name], tasks=_without_bad_exits(listed[name].tasks, logged, log))
            else:  # a manager no longer lists a category once all its tasks have failed
                listed[name] = category_of(logged)
    return list(listed.values())


def failed(counted: int | None, logged: Counts | None, log: RunLog | None, sees_all: bool) -> int | None:
    """The failed tasks. Unless it `sees_all` that is only a lower bound, and then None in place of 0."""
    amount = in_rules(logged.failed, log) if log and logged else 0
    if log is None or logged is None or not log.whole:
        amount = max(counted or 0, amount)
    return amount if amount or sees_all else None


def in_rules(failed_tasks: int, log: RunLog) -> int:
    """For Makeflow, the rules that so many failed tasks stand for: it makes a new task for each try."""
    if log.rules is None or log.rules.failing is None or not log.tasks.failed:
        return failed_tasks
    return min(math.ceil(failed_tasks * log.rules.failing / log.tasks.failed), failed_tasks)


def _without_bad_exits(counted: TaskCounts, logged: LoggedCategory, log: RunLog) -> TaskCounts:
    """The manager counts a non-zero exit, and a recovery task, as a success. A part of a log shows only some."""
    if log.whole and (logged.exited_badly or logged.tasks.repeated or log.recoveries):
        return replace(counted, succeeded=logged.tasks.succeeded)
    if not counted.succeeded:
        return counted
    return replace(counted, succeeded=max(counted.succeeded - logged.exited_badly, 0))


def _without_libraries(counted: TaskCounts, libraries: int) -> TaskCounts:
    if not counted.running or not libraries:
        return counted
    return replace(counted, running=max(counted.running - libraries, 0))


def _by_category(groups: Iterable[TaskGroup]) -> Counter[str]:
    amounts = Counter[str]()
    for group in groups:
        amounts[group.category] += group.count
    return amounts
