"""What moves in a run and what stands still: the pace of categories, busy workers, unused room, the manager's time."""

import math
from enum import Enum, auto
from statistics import median
from typing import TYPE_CHECKING

from wqtop.facts.history import TimeUse
from wqtop.facts.pool import members
from wqtop.model import Lists, Source, Task, TaskGroup, Value, WaitingGroup, Worker
from wqtop.model.failures import Retries
from wqtop.model.log import Arriving, RunLog

if TYPE_CHECKING:
    from wqtop.facts.run import Run

TELLING_SECONDS = 15
"""A shorter time says nothing of where a manager's time goes."""
MOSTLY = 0.6
CONTESTED_SECONDS = 10
_OVERLONG_TIMES = 5
_OVERLONG_SECONDS = 30
_SLOW_TRANSFER_SECONDS = 5
_ENOUGH_TO_COMPARE = 5
_PAUSE_SECONDS = 20


class Pace(Value, frozen=True):
    """How the tasks of one category have been finishing."""

    category: str
    waiting: int
    running: int
    succeeded: int
    usual: float
    """Seconds that a task takes."""
    longest: float
    """The most seconds that one has taken or, where that is not known, that lay between two successes."""
    since_success: float
    blur: float
    """By how many seconds `since_success` may fall short."""
    oldest: float | None
    """For how long the oldest of the running tasks has run."""
    early: float | None = None
    lately: float | None = None
    """What the first tasks took, and the latest."""


class BusyWorker(Value, frozen=True):
    """A worker that holds tasks."""

    address: str
    host: str | None
    tasks: int
    category: str | None = None
    """That of its oldest task."""
    oldest: float | None = None
    """For how long that one has run."""
    quiet: float | None = None
    """For how long it has held tasks and finished none."""
    unstarted: int = 0
    """Tasks that it had been sent and did not run, at its last report."""
    fetching: Arriving | None = None
    """The file that its unstarted tasks wait for, if that has taken a while."""


class Room(Value, frozen=True):
    """Room that workers keep having for a group of waiting tasks."""

    lasted: float | None
    """For how long none of the tasks has been sent. None while the room may be passing gaps."""
    steady: bool = True
    """A worker with room has finished nothing since the last reading."""
    moved: bool = False
    """Some of the category's tasks left the queue since the last reading."""


class WorkerState(Enum):
    GONE = auto()
    """It was connected when its manager ended."""
    BLOCKED = auto()
    FOREMAN = auto()
    BUSY = auto()
    IDLE = auto()
    IDLE_WHILE_TASKS_WAIT = auto()


def paces(run: "Run") -> list[Pace]:
    """Of the categories that have had a success."""
    if (log := _telling_log(run)) is None:
        return [pace for one in run.manager.categories if (pace := _watched_pace(one.name, one.tasks.waiting, run))]
    now = run.clock
    began = [
        (group.oldest, group.category) for group in log.groups if group.phase == "running" and not group.is_library
    ]
    began += [(worker.oldest, worker.oldest_category or "") for worker in log.connected]
    starts = {category: at for at, category in sorted((one for one in began if one[0]), reverse=True) if at}
    return [
        Pace(
            category=name,
            waiting=one.tasks.waiting,
            running=one.tasks.running,
            succeeded=one.tasks.succeeded,
            usual=one.run_times.median,
            longest=one.run_times.longest,
            since_success=now - (one.last_success or 0),
            blur=0,
            oldest=now - starts[name] if name in starts else None,
            early=one.early_seconds,
            lately=one.recent.seconds,
        )
        for name, one in log.categories.items()
        if one.run_times
    ]


def _watched_pace(name: str, waiting: int | None, run: "Run") -> Pace | None:
    progress = run.history.of(name)
    if not progress.outcomes.succeeded or not progress.task_seconds or not run.running[name]:
        return None
    groups = [group for group in run.running_tasks if group.category == name]
    if progress.last_success is None:  # the last start bounds it, as a success frees a slot
        starts = [age for group in groups if (age := run.lists.age(group.newest)) is not None]
        since_success = max(run.at - run.history.first_seen, min(starts, default=0))
    else:
        since_success = run.at - progress.last_success
    if progress.resumed is not None:  # time with nothing running is left out
        since_success = min(since_success, run.at - progress.resumed)
    oldest = run.lists.age(min(group.oldest or 0 for group in groups) or None) if groups else None
    usual = progress.task_seconds / progress.outcomes.succeeded
    return Pace(
        category=name,
        waiting=waiting or 0,
        running=run.running[name],
        succeeded=progress.outcomes.succeeded,
        usual=usual,
        longest=progress.longest_gap,
        since_success=since_success,
        blur=max(5, 2 * usual),
        oldest=None if oldest is None else oldest + run.lists_lag,
    )


def busy_workers(run: "Run") -> list[BusyWorker]:
    if log := _telling_log(run):
        now = run.clock
        return [
            BusyWorker(
                address=worker.address or worker.id,
                host=worker.host,
                tasks=worker.running,
                category=worker.oldest_category,
                oldest=now - worker.oldest,
                quiet=now - max(worker.oldest, worker.last_finish or 0),
                unstarted=worker.unstarted or 0,
                fetching=if_slow(worker.fetching, now) if worker.unstarted != 0 else None,
            )
            for worker in log.connected
            if worker.oldest
        ]
    # The task list names only the worker of each group's oldest task.
    newest_first = sorted(run.running_tasks, key=lambda group: -(group.oldest or 0))
    oldest_on: dict[str | None, TaskGroup] = {group.worker: group for group in newest_first}
    busy = []
    for one in run.lists.workers or ():
        if not (tasks := one.tasks):
            continue
        if group := oldest_on.get(one.address):
            busy.append(BusyWorker(one.address, one.host, tasks, group.category, run.lists.age(group.oldest)))
        else:
            busy.append(BusyWorker(one.address, one.host, tasks))
    return busy


def running_ids(run: "Run", category: str, addresses: set[str]) -> tuple[int, ...]:
    """The ids that are known of a category's running tasks, on the workers with these addresses or else on all."""
    if (log := _telling_log(run)) is None:
        groups = [group for group in run.running_tasks if group.category == category]
        return tuple(sorted({task for group in groups for task in (group.first_id, group.last_id) if task}))
    workers = {worker.id for worker in log.connected if not addresses or (worker.address or worker.id) in addresses}
    latest = (
        (task.id, task.attempts[-1]) for task in log.examples.values() if task.category == category and task.attempts
    )
    return tuple(sorted(task for task, attempt in latest if attempt.outcome == "running" and attempt.worker in workers))


def just_handed_back(run: "Run", category: str) -> Retries | None:
    """The lost attempts for which a category's tasks are about to be sent again. TaskVine first waits for 15 s."""
    for retries in run.log.retries.values() if run.log else ():
        is_recent = run.clock - retries.last < _PAUSE_SECONDS
        if retries.category == category and retries.unfinished and is_recent and not retries.worker_left:
            return retries
    return None


def if_slow(file: Arriving | None, now: float) -> Arriving | None:
    return file if file and now - file.since >= _SLOW_TRANSFER_SECONDS else None


def _telling_log(run: "Run") -> RunLog | None:
    """The log, if it can tell what hangs. Results are collected only inside wait(), so a silent manager's cannot."""
    return run.log if run.knows_exit_codes and not run.is_silent else None


def unused_room(run: "Run", group: WaitingGroup) -> Room | None:
    """Room that two readings have shown, or that the log of an ended run shows on an idle worker."""
    if not group.room:
        return None
    if run.ending and run.source is Source.LOG:
        return _room_at_the_end(run, group)
    room = run.history.room_of(group, run.lists)
    if room is None or room.readings < 2:
        return None
    lasted = run.at - room.since
    is_contested = not room.steady and len(run.waiting) > 1
    if is_contested and lasted < CONTESTED_SECONDS:
        return Room(None, room.steady, room.moved)  # other tasks compete, so two readings may have met two gaps
    if not room.witnessed:  # it was so when we came
        lasted = max(lasted, _oldest_possible(run, group))
    return Room(min(lasted, _since_last_sign_of_work(run, group.category)), room.steady, room.moved)


def _room_at_the_end(run: "Run", group: WaitingGroup) -> Room | None:
    workers = run.lists.workers or ()
    idle = [run.logged_workers[workers[index].address] for index in members(group.room) if workers[index].empty]
    idle_seconds = max((run.clock - (one.last_finish or one.joined or run.clock) for one in idle), default=0)
    lasted = min(idle_seconds, _oldest_possible(run, group), _since_last_sign_of_work(run, group.category))
    return Room(lasted) if lasted >= CONTESTED_SECONDS else None


def _oldest_possible(run: "Run", group: WaitingGroup) -> float:
    """The room is no older than the workers, the tasks, or the library that they call."""
    lists = run.lists
    oldest = (lists.workers or ())[next(members(run.workers_by_age.foremost(group.room)))]
    ages = [lists.age(oldest.started) or 0, group.waited]
    if group.library:
        ages += [lists.age(running.oldest) for running in run.running_groups if running.is_library]
    return min(age for age in ages if age is not None)


def _since_last_sign_of_work(run: "Run", category: str) -> float:
    """Seconds, by the log. Any retry counts: TaskVine sends a worker nothing for 15 s after it handed back a task."""
    if (log := run.log) is None:
        return math.inf
    moments: list[float | None] = [retries.last for retries in log.retries.values() if not retries.worker_left]
    if logged := log.categories.get(category):
        moments += [logged.last_dispatch, logged.last_success, logged.last_failure]
    return min((max(run.clock - moment, 0) for moment in moments if moment), default=math.inf)


def time_use(run: "Run") -> TimeUse | None:
    """Where the manager's time goes while tasks wait: lately or, while that is too short, over the whole run."""
    recent = run.history.time_use
    if not recent.whole_run and recent.seconds >= TELLING_SECONDS:
        return recent if recent.under_load else None
    # The whole run includes the application's start-up, so a manager that is asked must bear it out now.
    is_borne_out = run.observed.kept_us_waiting or recent.in_transfers >= MOSTLY
    return TimeUse.since_start(run.manager) if is_borne_out or run.source is not Source.LIVE else None


def overlong_after(run: "Run") -> dict[str, float]:
    """For each category with something to compare with, the run time in seconds from which a task stands out."""
    ages: dict[str, list[float]] = {}
    for task in run.lists.tasks or ():
        if task.phase == "running" and not task.is_library and (age := run.lists.age(task.since)) is not None:
            ages.setdefault(task.category, []).append(age)
    usual = {name: median(running) for name, running in ages.items() if len(running) >= 3}
    for category in run.manager.categories:
        succeeded = category.tasks.succeeded or 0
        if run.manager.task_seconds and succeeded >= _ENOUGH_TO_COMPARE:
            at_most = run.manager.task_seconds / succeeded  # the manager does not count time by category
            usual[category.name] = min(at_most, max(usual.get(category.name, at_most), at_most / _OVERLONG_TIMES))
    return {name: max(_OVERLONG_SECONDS, _OVERLONG_TIMES * seconds) for name, seconds in usual.items()}


def is_overlong(task: Task, lists: Lists, limits: dict[str, float]) -> bool:
    """`limits` are those of `overlong_after`."""
    if task.phase != "running" or task.category not in limits:
        return False
    return (lists.age(task.since) or 0) > limits[task.category]


def state_of(worker: Worker, run: "Run") -> WorkerState:
    if run.ending:
        return WorkerState.GONE
    if worker.host in run.manager.blocked_hosts:
        return WorkerState.BLOCKED
    if worker.largest:
        return WorkerState.FOREMAN
    if not worker.empty:
        return WorkerState.BUSY
    return WorkerState.IDLE_WHILE_TASKS_WAIT if run.tasks.waiting else WorkerState.IDLE
