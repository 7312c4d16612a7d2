"""All that a rule may look at."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from wqtop.diagnosis.history import History
from wqtop.model import Depth, Factory, Fit, Lists, Manager, Source, TaskCounts, TaskGroup, Trouble

FRESH_SECONDS = 300
"""A running manager reports every minute, so an older record says little of the present."""


@dataclass(frozen=True)
class Evidence:
    """A manager is judged as of its last reading; only the rules on silence ask how long ago that was."""

    manager: Manager
    history: History
    grace: float
    at: float
    source: Source
    """Rules ask what it is able to tell, never which one it is."""
    uptime: float | None = None
    """None for a record that does not tell, which counts as past its grace."""
    lists: Lists = field(default_factory=Lists)
    lists_lag: float = 0
    """Seconds by which the lists are older than the summary."""
    fits: tuple[Fit, ...] = ()
    factories: tuple[Factory, ...] | None = None
    route: tuple[str, ...] | None = None
    closed: bool = False
    """It used to answer, and has refused a connection since."""
    kept_us_waiting: bool = False
    """Its first answer was slow to come, though it had already sent out tasks."""
    age: float = 0
    """For how long we have asked in vain for newer figures."""
    record_age: float | None = None
    """None if no catalog has a record of it."""
    trouble: Trouble | None = None

    def is_past_grace(self, seconds: float | None) -> bool:
        """A time that is not known counts as long."""
        return seconds is None or seconds >= self.grace

    @cached_property
    def depth(self) -> Depth:
        if self.history.manager is None:
            return Depth.NOTHING
        if self.lists.workers is None:
            return Depth.SUMMARY
        return Depth.WORKERS if self.lists.groups is None else Depth.TASKS

    @cached_property
    def machines(self) -> int | None:
        """By the newer of the summary and the worker list."""
        if self.lists.workers is not None and (not self.lists_lag or self.manager.workers.machines is None):
            return sum(worker.machines for worker in self.lists.workers)
        return self.manager.workers.machines

    @cached_property
    def running_groups(self) -> list[TaskGroup]:
        return [group for group in self.lists.groups or () if group.phase == "running"]

    @cached_property
    def running_tasks(self) -> list[TaskGroup]:
        """The running groups, without libraries."""
        return [group for group in self.running_groups if not group.is_library]

    @cached_property
    def libraries(self) -> Counter[str]:
        """Running libraries by category."""
        if self.lists.groups is None:
            return Counter({one.name: one.libraries for one in self.manager.categories})
        return _tally(group for group in self.running_groups if group.is_library)

    @cached_property
    def tasks(self) -> TaskCounts:
        return without_libraries(self.manager.tasks, self.libraries.total())

    @cached_property
    def running(self) -> Counter[str]:
        """Running tasks by category, without libraries."""
        if self.lists.groups is not None:
            return _tally(self.running_tasks)
        if not self.manager.categories:
            return Counter({"": self.manager.tasks.running or 0})
        return Counter({one.name: one.tasks.running or 0 for one in self.manager.categories}) - self.libraries


def without_libraries(tasks: TaskCounts, libraries: int) -> TaskCounts:
    return replace(tasks, running=max(tasks.running - libraries, 0)) if tasks.running and libraries else tasks


def _tally(groups: Iterable[TaskGroup]) -> Counter[str]:
    tally = Counter[str]()
    for group in groups:
        tally[group.category] += group.count
    return tally
