"""How running tasks have been finishing, by category and by worker."""

from collections.abc import Iterable
from statistics import median

from wqtop.model import Lists, Task, TaskGroup, Value
from wqtop.model.log import Arriving, RunLog
from wqtop.run.run import Run

_OVERLONG_TIMES = 5  # well beyond the spread of ordinary tasks
_OVERLONG_SECONDS = 30  # short tasks vary by more than five times
_SLOW_TRANSFER_SECONDS = 5  # a quicker one is over before anyone reads of it
_ENOUGH_TO_COMPARE = 5  # one odd task would decide a smaller average
_ENOUGH_FOR_A_MEDIAN = 3  # of two, the odd one would move it
_LEAST_UNCERTAINTY_SECONDS = 5  # over two readings, since a success shows only at the next one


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
    uncertainty_seconds: float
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


def paces(run: Run) -> list[Pace]:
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
            uncertainty_seconds=0,
            oldest=now - starts[name] if name in starts else None,
            early=one.early_seconds,
            lately=one.recent.seconds,
        )
        for name, one in log.categories.items()
        if one.run_times
    ]


def _watched_pace(name: str, waiting: int | None, run: Run) -> Pace | None:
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
        uncertainty_seconds=max(_LEAST_UNCERTAINTY_SECONDS, 2 * usual),  # tasks that began together end apart
        oldest=None if oldest is None else oldest + run.observed.lists_lag,
    )


def busy_workers(run: Run) -> list[BusyWorker]:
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
                fetching=_if_slow(worker.fetching, now) if worker.unstarted != 0 else None,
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


def hosts_of(workers: Iterable[BusyWorker]) -> tuple[str, ...]:
    return tuple(sorted({worker.host for worker in workers if worker.host}))


def running_ids(run: Run, category: str, addresses: set[str]) -> tuple[int, ...]:
    """The ids that are known of a category's running tasks, on the workers with these addresses or else on all."""
    if (log := _telling_log(run)) is None:
        groups = [group for group in run.running_tasks if group.category == category]
        return tuple(sorted({task for group in groups for task in (group.first_id, group.last_id) if task}))
    workers = {worker.id for worker in log.connected if not addresses or (worker.address or worker.id) in addresses}
    latest = (
        (task.id, task.attempts[-1]) for task in log.examples.values() if task.category == category and task.attempts
    )
    return tuple(sorted(task for task, attempt in latest if attempt.outcome == "running" and attempt.worker in workers))


def sending(run: Run) -> Arriving | None:
    """The file that the manager has been sending for a while."""
    return _if_slow(run.log.sending, run.clock) if run.log else None


def task_seconds(run: Run, category: str) -> float | None:
    """How long one of its tasks usually takes. The manager itself tells only the time of all categories."""
    logged = run.log.categories.get(category) if run.log else None
    if logged and logged.run_times:
        return logged.run_times.median
    manager = run.manager
    if any(other.name != category and other.tasks.succeeded for other in manager.categories):
        return None
    if not manager.task_seconds or not manager.tasks.succeeded:
        return None
    return manager.task_seconds / manager.tasks.succeeded


def _if_slow(file: Arriving | None, now: float) -> Arriving | None:
    return file if file and now - file.since >= _SLOW_TRANSFER_SECONDS else None


def _telling_log(run: Run) -> RunLog | None:
    """The log, if it can tell what hangs. Results are collected only inside wait(), so a silent manager's cannot."""
    return run.log if run.knows_exit_codes and not run.is_silent else None


def overlong_after(run: Run) -> dict[str, float]:
    """For each category with something to compare with, the run time in seconds from which a task stands out."""
    ages: dict[str, list[float]] = {}
    for task in run.lists.tasks or ():
        if task.phase == "running" and not task.is_library and (age := run.lists.age(task.since)) is not None:
            ages.setdefault(task.category, []).append(age)
    usual = {name: median(running) for name, running in ages.items() if len(running) >= _ENOUGH_FOR_A_MEDIAN}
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
