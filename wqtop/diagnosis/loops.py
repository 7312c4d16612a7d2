"""Whether tasks go round in a loop and, where the evidence shows it, why."""

from statistics import median
from typing import NamedTuple

from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.resends import CALM_SECONDS
from wqtop.model import Cause, Manager
from wqtop.model.batch import Batch, Job
from wqtop.model.log import Departure, Excess, Retries, RunLog

_ATTEMPTS = 3
_ATTEMPTS_BESIDE_SUCCESSES = 5
_LEARNING_ATTEMPTS = 3
_DEPARTURES = 2
_MOST_OF_A_LIFE = 0.7
_AGES_COMPARED = 5
_LEAST_AGES = 3
_AGE_SPREAD = 0.1
_LEAST_SHARE_OF_A_JOB = 0.8
_KILL_DELAY_SECONDS = 90
_SIZES = (Cause.MEMORY, Cause.DISK)
_EVICTIONS = (None, Cause.WORKER_WALL_TIME)


class Loop(NamedTuple):
    attempts: int
    cause: Cause | None = None
    categories: tuple[str, ...] = ()
    workers_left: int | None = None
    """How many workers left meanwhile; None if some did, but not how many is known."""
    name: str | None = None
    """The URL or the library."""
    excess: Excess | None = None
    certain: bool = True
    common_age: float | None = None
    """At which the workers all leave."""
    manager_removes_workers: bool = False


def find(evidence: Evidence) -> Loop | None:
    if evidence.log and (loop := _in_log(evidence.log, evidence)):
        is_unexplained = loop.cause is None and loop.workers_left is None
        return _explained_by_departures(loop, evidence.log, evidence) if is_unexplained else loop
    if evidence.ended or _shows_only_sizes_being_learned(evidence.log):
        return None
    return _on_the_wire(evidence) if loops_on_the_wire(evidence) else None


def _shows_only_sizes_being_learned(log: RunLog | None) -> bool:
    """A whole log knows each attempt, where the counters only let one guess."""
    if log is None or not log.whole or not log.retries:
        return False
    return all(retries.cause in _SIZES for retries in log.retries.values())


def _in_log(log: RunLog, evidence: Evidence) -> Loop | None:
    looping = [one for one in log.retries.values() if _goes_on(one, evidence.log_clock) and _is_a_loop(one, log)]
    if not looping:
        return None
    worst = max(looping, key=lambda one: (one.cause is not None, one.attempts))
    alike = [one for one in looping if one.cause == worst.cause]
    return Loop(
        attempts=sum(one.attempts for one in alike),
        cause=worst.cause,
        categories=tuple(dict.fromkeys(one.category for one in alike if one.category)),
        workers_left=None if worst.worker_left else 0,
        name=worst.name,
        excess=worst.excess,
    )


def _explained_by_departures(loop: Loop, log: RunLog, evidence: Evidence) -> Loop:
    """Where no debug phrase says why the workers left, the counters or their ages may."""
    workers = evidence.manager.workers
    if (workers.dismissed or 0) >= max(_DEPARTURES, workers.lost or 0):
        return _removed_by_manager(loop, may_be_full=not log.has_debug and bool(evidence.manager.bytes_received))
    return _leaving_at(_common_age(log), loop, evidence.batch)


def _common_age(log: RunLog) -> float | None:
    """Workers that came together and went together prove nothing."""
    lives = sorted(
        (one.left, one.left - one.joined)
        for one in log.workers.values()
        if one.left and one.joined and one.lost and one.why_left is Departure.LOST
    )
    if len(lives) < _LEAST_AGES:
        return None
    ages = [age for _, age in lives[-_AGES_COMPARED:]]
    usual = median(ages)
    took_turns = lives[-1][0] - lives[0][0] > usual / 2
    return usual if took_turns and max(ages) - min(ages) <= max(1, _AGE_SPREAD * usual) else None


def _leaving_at(age: float | None, loop: Loop, batch: Batch) -> Loop:
    """A task that kills its worker does so at one age too, so it takes a job's limit to tell a wall time."""
    if age is not None and any(_ends_at(age, job) for job in batch.jobs):
        return loop._replace(cause=Cause.WORKER_WALL_TIME, common_age=age, certain=False)
    return loop._replace(common_age=age)


def _ends_at(age: float, job: Job) -> bool:
    """A worker connects after its job has started, and is killed a little after the limit."""
    limit = job.time_limit
    return limit is not None and _LEAST_SHARE_OF_A_JOB * limit <= age <= limit + _KILL_DELAY_SECONDS


def _removed_by_manager(loop: Loop, *, may_be_full: bool) -> Loop:
    if may_be_full:
        return loop._replace(cause=Cause.MANAGER_DISK, certain=False)
    return loop._replace(manager_removes_workers=True)


def _goes_on(retries: Retries, now: float) -> bool:
    """A loop is over once its tasks have run for longer than the attempts did that were lost."""
    return now - retries.last < max(CALM_SECONDS, 2 * retries.seconds / retries.attempts)


def _is_a_loop(retries: Retries, log: RunLog) -> bool:
    if not retries.unfinished:
        return False
    if retries.cause in _SIZES:  # a size that is being learned takes a few attempts
        return retries.same_limit >= _ATTEMPTS and not retries.recovered
    if retries.most >= _ATTEMPTS_BESIDE_SUCCESSES and retries.recovered < retries.unfinished:
        return True
    if _outlasts_workers(retries, _workers_life(retries, log)):
        return True
    if retries.cause in _EVICTIONS:  # one eviction, however large, costs each task one attempt
        return retries.since_success >= max(_ATTEMPTS, 2 * retries.unfinished)
    return retries.since_success >= _ATTEMPTS and retries.recovered < retries.unfinished


def _workers_life(retries: Retries, log: RunLog) -> float | None:
    if retries.cause is Cause.WORKER_WALL_TIME:
        return retries.excess.limit if retries.excess else None
    return _common_age(log) if retries.worker_left and retries.cause is None else None


def _outlasts_workers(retries: Retries, life: float | None) -> bool:
    """The tasks had most of a worker's life, and that was not enough for any: the next worker will do no better."""
    if not life:
        return False
    had_most_of_it = retries.seconds / retries.attempts >= _MOST_OF_A_LIFE * life
    return had_most_of_it and retries.since_success == retries.attempts and not retries.recovered


def loops_on_the_wire(evidence: Evidence) -> bool:
    return evidence.history.resends.looping and not _is_learning_a_size(evidence) and not _last_attempts_hold(evidence)


def _is_learning_a_size(evidence: Evidence) -> bool:
    """That can take a task a few attempts, not all of which are counted as exhausted."""
    manager = evidence.manager
    if evidence.history.resends.lost:
        return False
    if _outgrows_sandboxes(manager):
        return _too_little_disk(evidence) is None
    learning = manager.resized or any(category.learning for category in manager.categories)
    return bool(learning) and manager.resent < _LEARNING_ATTEMPTS * (manager.submitted or 0)


def _outgrows_sandboxes(manager: Manager) -> bool:
    """Attempts ran in vain and had their disk measured, on workers that stayed."""
    stayed = not manager.workers.dismissed and not manager.workers.slow
    return stayed and bool(manager.wasted_seconds) and any(one.measured.disk for one in manager.categories)


def _too_little_disk(evidence: Evidence) -> Excess | None:
    """A sandbox grows with each attempt, unless the task itself has named its size."""
    used = {one.name: one.measured.disk or 0 for one in evidence.manager.categories if not one.tasks.succeeded}
    for group in evidence.lists.groups or ():
        if group.size.disk and group.size.disk < used.get(group.category, 0) and _all_were_resent(evidence.manager):
            return Excess("disk", group.size.disk, used[group.category])
    return None


def _all_were_resent(manager: Manager) -> bool:
    return manager.resent >= _LEARNING_ATTEMPTS * (manager.tasks.running or 1)


def _last_attempts_hold(evidence: Evidence) -> bool:
    """Totals never forget, but the task list shows when the last attempt began."""
    if evidence.tasks.waiting and evidence.history.resends.rounds > 1:
        return False
    ages = [evidence.lists.age(group.newest) or 0 for group in evidence.running_groups]
    return min(ages, default=0) >= CALM_SECONDS


def _on_the_wire(evidence: Evidence) -> Loop:
    manager, resends = evidence.manager, evidence.history.resends
    unfinished = tuple(category.name for category in manager.categories if category.tasks.unfinished)
    loop = Loop(resends.count, categories=unfinished if len(unfinished) == 1 else (), workers_left=resends.lost)
    if resends.lost >= _DEPARTURES:
        return _leaving_at(evidence.history.lifetimes.common_age, loop, evidence.batch)
    if resends.slow >= _DEPARTURES:
        return loop._replace(cause=Cause.SLOW_WORKER_GUARD)
    if resends.dismissed >= _DEPARTURES:
        loop = loop._replace(workers_left=resends.dismissed)
        return _removed_by_manager(loop, may_be_full=bool(manager.bytes_received))
    if excess := _too_little_disk(evidence):
        return loop._replace(cause=Cause.DISK, excess=excess)
    return loop._replace(cause=Cause.LIBRARY) if manager.libraries_fail and not resends.lost else loop
