"""A manager's workers and tasks. Times are seconds by the manager's own clock."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta

from wqtop.model.resources import Resources
from wqtop.model.value import Redacted, Value
from wqtop.model.worker_set import NO_WORKERS, WorkerSet

Phase = Literal["waiting", "running", "finished"]
GroupKey = tuple[str, Phase, Resources, str | None, bool]
Count = Annotated[int, Meta(ge=0)]

_PROGRAM = re.compile(r"[\w./+-]+(?=\s|$)")


def program_only(command: str) -> str:
    """The command without its arguments. One that begins with anything but a path, such as TOKEN=x, is left out."""
    if not command or _PROGRAM.fullmatch(command):
        return command
    program = _PROGRAM.match(command)
    return f"{program[0]} ..." if program else "..."


class Worker(Value, frozen=True):
    """A connected worker or foreman."""

    address: str
    host: str | None = None
    size: Resources = Resources()
    used: Resources = Resources()
    largest: Resources | None = None
    """Only for a foreman, whose `size` is a sum: the most that one task can have."""
    machines: Count = 1
    running: Count | None = None
    libraries: Count = 0
    done: Count | None = None
    started: float | None = None
    cache: Count = 0
    """The part of `used.disk` that its running tasks do not account for, where the task list shows it."""

    @property
    def empty(self) -> bool:
        """No task holds room here: an idle library is evicted when its room is needed."""
        return not any(self.used.only(("cores", "memory", "gpus"))) if self.running is None else not self.tasks

    @property
    def disk_for_cache(self) -> float:
        """The MB that its cache takes. That is all the disk in use, while nothing runs there."""
        return (self.used.disk or 0) if self.running == 0 else self.cache

    @property
    def tasks(self) -> int | None:
        return None if self.running is None else max(self.running - self.libraries, 0)


class Task(Value, frozen=True):
    id: int | None
    phase: Phase
    category: str
    size: Resources
    """What a waiting task asks for, or what a running one was given."""
    command: str = ""
    library: str | None = None
    """The library that it is, or whose function it calls."""
    is_library: bool = False
    host: str | None = None
    worker: str | None = None
    since: float | None = None
    """When it was submitted or, once it runs, sent to its worker."""

    @property
    def group(self) -> GroupKey:
        return (self.category, self.phase, self.size, self.library, self.is_library)


class TaskGroup(Value, frozen=True):
    """Tasks of one category, phase and size."""

    category: str
    phase: Phase
    size: Resources
    count: Annotated[int, Meta(ge=1)]
    library: str | None = None
    is_library: bool = False
    first_id: int | None = None
    last_id: int | None = None
    oldest: float | None = None
    newest: float | None = None
    command: Annotated[str, Redacted(program_only)] = ""
    """`command`, `host` and `worker` are those of the oldest task."""
    host: str | None = None
    worker: str | None = None

    @property
    def key(self) -> GroupKey:
        return (self.category, self.phase, self.size, self.library, self.is_library)


class Lists(Value, frozen=True):
    """One reading of a manager's workers and tasks."""

    workers: tuple[Worker, ...] | None = None
    groups: tuple[TaskGroup, ...] | None = None
    """None unless the whole task list was read."""
    tasks: tuple[Task, ...] | None = None
    """None in a recording, which keeps only the groups."""
    clock: float | None = None
    task_cost: float | None = None
    """For a task list too long to fetch unasked, the seconds that it would stall the manager."""
    faults: tuple[str, ...] = ()
    period: float | None = None
    """Seconds between readings, if they are spaced out beyond the interval to spare the manager."""
    worker_records: tuple[bytes, ...] = ()
    task_records: tuple[bytes, ...] = ()
    """The records as valid JSON, kept only for the reports that print them."""

    def age(self, moment: float | None) -> float | None:
        return None if moment is None or self.clock is None else max(self.clock - moment, 0)


class WaitingGroup(Value, frozen=True):
    """Waiting tasks of one category and size, against the connected workers.

    Its sets of workers are empty where only a summary was read.
    """

    category: str
    size: Resources
    count: int
    library: str | None = None
    key: GroupKey | None = None
    """That of its `TaskGroup`. None if the size was inferred from the summary."""
    waited: float | None = None
    ruled_out: tuple[int, ...] | None = None
    """For each resource, how many workers have too little of it."""
    if_empty: WorkerSet = NO_WORKERS
    blocked: WorkerSet = NO_WORKERS
    """Those of `if_empty` that are on blocked hosts."""
    room: WorkerSet = NO_WORKERS
    lacking: tuple[str, ...] = ()
    """Why none fits or, if some do, what ran out on them."""
    hidden: tuple[str, ...] = ()
    """Resources that they may or may not request: while no worker fits, the manager lists a whole worker's."""
    may_need_whole_worker: bool = False
    """No worker with room is empty, and the size may be only a minimum, with which a task waits for one that is."""


def by_category(groups: Iterable[WaitingGroup]) -> dict[str, list[WaitingGroup]]:
    grouped: dict[str, list[WaitingGroup]] = {}
    for group in groups:
        grouped.setdefault(group.category, []).append(group)
    return grouped


def task_count(groups: Iterable[WaitingGroup]) -> int:
    return sum(group.count for group in groups)
