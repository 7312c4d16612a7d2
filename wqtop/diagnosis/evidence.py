"""All that a rule may look at."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from wqtop.diagnosis.history import History
from wqtop.diagnosis.worker_sets import Ranking
from wqtop.model import Depth, Factory, Fit, Lists, Manager, Source, TaskCounts, TaskGroup, Trouble
from wqtop.model.batch import Batch
from wqtop.model.local import LocalManager
from wqtop.model.log import Application, Counts, RunLog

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
    closed_at: float | None = None
    """When it was found to refuse connections, where that cannot be a firewall's doing."""
    kept_us_waiting: bool = False
    """Its first answer was slow to come, though it had already sent out tasks."""
    age: float = 0
    """For how long we have asked in vain for newer figures."""
    record_age: float | None = None
    """None if no catalog has a record of it."""
    catalog_heard: float | None = None
    """When the catalog that has its record was last read."""
    trouble: Trouble | None = None
    process: LocalManager | None = None
    process_ended: float | None = None
    log: RunLog | None = None
    log_heard: float | None = None
    log_says_alive: bool | None = None
    clock_offset: float = 0
    """The manager's clock less ours."""
    batch: Batch = field(default_factory=Batch)
    ended: bool = False
    """An earlier rule has found that the manager has ended, so the later ones judge its whole run."""

    @property
    def application(self) -> Application | None:
        return (self.process and self.process.application) or (self.log and self.log.application) or None

    @property
    def gone_at(self) -> float | None:
        """When its process or its port was found gone."""
        return self.process_ended or self.closed_at

    @property
    def has_a_fresh_record(self) -> bool:
        return self.record_age is not None and self.record_age <= FRESH_SECONDS

    @property
    def is_silent(self) -> bool:
        return self.trouble is not None and self.trouble.cause == "silent"

    @property
    def log_clock(self) -> float:
        """The present by the clock of its log, which stops when the manager ends."""
        last = (self.log and self.log.last) or 0
        has_stopped = self.gone_at or self.log_says_alive is False
        if has_stopped or self.ended or (self.log and self.log.exited):
            return last
        return max((self.log_heard or self.at) + self.clock_offset, self.at + self.clock_offset, last)

    def is_past_grace(self, seconds: float | None) -> bool:
        """A time that is not known counts as long."""
        return seconds is None or seconds >= self.grace

    @cached_property
    def workers_by_age(self) -> Ranking:
        return Ranking([self.lists.age(worker.started) or 0 for worker in self.lists.workers or ()])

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
        tasks = without_libraries(self.manager.tasks, self.libraries.total())
        if self.log is None or self.source.is_rebuilt:
            return tasks
        exited_badly = sum(category.exited_badly for category in self.log.categories.values())
        return without_bad_exits(tasks, self.log.tasks if self.log.whole else None, exited_badly)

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


def without_bad_exits(tasks: TaskCounts, whole_log: Counts | None, exited_badly: int) -> TaskCounts:
    """The manager counts a non-zero exit as a success. A part of a log shows only some of them."""
    if whole_log is not None and exited_badly:
        return replace(tasks, succeeded=whole_log.succeeded)
    return replace(tasks, succeeded=max(tasks.succeeded - exited_badly, 0)) if tasks.succeeded else tasks


def stopped(tasks: TaskCounts) -> TaskCounts:
    """Nothing runs once the manager has ended: what did is among the tasks that were left."""
    return replace(tasks, waiting=tasks.unfinished, running=0) if tasks.running else tasks


def _tally(groups: Iterable[TaskGroup]) -> Counter[str]:
    tally = Counter[str]()
    for group in groups:
        tally[group.category] += group.count
    return tally
