"""Tasks that are sent again and again and, where the evidence shows it, why."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from wqtop import words
from wqtop.advice import applications
from wqtop.diagnosis import phrases, quotes
from wqtop.diagnosis.results import causes
from wqtop.model import Cause, Code, Finding, State
from wqtop.model.failures import Excess, Failures, Retries
from wqtop.model.flow import Place
from wqtop.model.log import Departure, RunLog
from wqtop.run.history import AGE_SPREAD, ENOUGH_AGES, KEPT_AGES
from wqtop.run.resends import CALM_SECONDS
from wqtop.run.run import Run

_LEAST_QUIET = 10  # five readings without a success
_ATTEMPTS = 3  # two evictions in a row happen to healthy runs
_ATTEMPTS_BESIDE_SUCCESSES = 5  # more, since the run as a whole gets on
_LEARNING_ATTEMPTS = 3  # a first size, a larger one, and the whole worker
_DEPARTURES = 2  # one worker may leave for any reason
_MOST_OF_A_LIFE = 0.7  # the rest goes to connecting and fetching
_LEAST_SHARE_OF_A_JOB = 0.8  # a worker takes a while to start within its job
_KILL_DELAY_SECONDS = 90  # Slurm looks at limits about once a minute, and then waits 30 s
_SIZES = (Cause.MEMORY, Cause.DISK)
_EVICTIONS = (None, Cause.WORKER_WALL_TIME)


class Loop(NamedTuple):
    attempts: int
    cause: Cause | None = None
    categories: tuple[str, ...] = ()
    """That with the most attempts first."""
    workers_left: int | None = None
    """How many workers left meanwhile; None if some did, but not how many is known."""
    name: str | None = None
    """The URL or the library."""
    excess: Excess | None = None
    certain: bool = True
    common_age: float | None = None
    """At which the workers all leave."""
    manager_removes_workers: bool = False


def retrying(run: Run) -> Iterator[Finding]:
    if (loop := loop_of(run)) is None:
        return
    quiet, succeeded = seconds_without_success(run), run.tasks.succeeded
    # However short the grace, a run is not stuck between two successes.
    others_succeed = bool(succeeded) and quiet is not None and quiet < _LEAST_QUIET
    if not succeeded:
        successes = "Nothing has succeeded." if quiet is None else f"Nothing has succeeded in {words.duration(quiet)}."
    elif others_succeed or quiet is None:
        successes = f"{words.tasks(succeeded)} succeeded."
    else:
        successes = f"Nothing has succeeded for {words.duration(quiet)}."
    subject = f'"{words.name(loop.categories[0])}" tasks' if len(loop.categories) == 1 else "Tasks"
    left = f", and {words.count(loop.workers_left, 'worker')} left" if loop.workers_left else ""
    brief, why, advice = _explained(loop, loop.cause, run) if loop.cause else _unexplained(loop, run)
    finding = Finding(
        Code.RETRYING,
        State.STUCK if run.is_past_grace(quiet) and not others_succeed else State.WARNING,
        brief,
        f"{why} {subject} were sent again {words.count(loop.attempts, 'time')} in all{left}. {successes}".strip(),
        advice,
        cause=loop.cause,
        place=_place(loop),
        categories=loop.categories,
        tasks=run.tasks.unfinished,
        certain=loop.certain,
        at_least=quiet,
    )
    if loop.cause:
        yield causes.with_cure(finding, _as_failures(loop), run)
    elif quotes.state_the_cause(run, finding):
        yield replace(finding, advice="")
    elif run.knows_why_attempts_end:
        yield finding
    else:
        yield applications.with_rerun(finding, run, "the manager's own reasons")


def _place(loop: Loop) -> Place:
    if loop.cause in (Cause.INPUT_FETCH, Cause.MINI_TASK, Cause.MANAGER_DISK):
        return "files"
    if loop.cause in (*_SIZES, Cause.LIBRARY) or loop.workers_left == 0:
        return "results"
    return "workers"


def seconds_without_success(run: Run) -> float | None:
    """As far as we know: without a log, a success before our first reading has no time."""
    if run.log and run.log.last_success:
        return max(run.clock - run.log.last_success, 0)
    if not run.tasks.succeeded:
        return run.uptime
    return run.at - (run.history.overall.last_success or run.history.first_seen)


def _as_failures(loop: Loop) -> Failures:
    category = loop.categories[0] if loop.categories else ""
    return Failures(category, loop.cause, None, "", 1, 0, 0, name=loop.name, excess=loop.excess)


def _explained(loop: Loop, cause: Cause, run: Run) -> tuple[str, str, str]:
    """The brief and the reason of a loop whose cause is known, and no advice yet."""
    tasks_limit = loop.excess if cause in _SIZES else None  # any other is the worker's
    why = f"Tasks {phrases.likely(causes.sentence(replace(_as_failures(loop), excess=tasks_limit), run), loop.certain)}"
    if loop.common_age is not None:
        why += f" Every worker leaves after {words.duration(loop.common_age)}, near its job's time limit."
    elif cause in (Cause.WORKER_WALL_TIME, Cause.KEEPALIVE) and loop.excess and loop.excess.limit:
        why += f" They had {words.duration(loop.excess.limit)}."
    return f"resent: {phrases.likely(causes.label_of(cause), loop.certain)}", why, ""


def _unexplained(loop: Loop, run: Run) -> tuple[str, str, str]:
    """The brief, what is known, and what would tell more."""
    unknown = "Look near a task's id in the debug log." if run.knows_why_attempts_end else "Nothing shows why."
    if loop.manager_removes_workers:
        return "the manager keeps removing workers", "The manager itself removed their workers.", unknown
    if loop.common_age is not None or loop.workers_left is None or loop.workers_left >= _DEPARTURES:
        age = "" if loop.common_age is None else f"Every worker leaves after {words.duration(loop.common_age)}."
        advice = "Nothing shows why the workers leave. A worker's own output would tell."
        return "tasks keep losing workers", age, advice
    return "tasks are resent in a loop", "", unknown


def loop_of(run: Run) -> Loop | None:
    log = run.log
    if log and (loop := _logged(log, run)):
        return loop
    if run.ending and not run.ending.settled:
        return None
    if log and log.whole and log.retries and all(retries.cause in _SIZES for retries in log.retries.values()):
        return None  # sizes are being learned: a whole log knows each attempt, where the counters only let one guess
    return _counted(run) if counters_show_loop(run) else None


def _logged(log: RunLog, run: Run) -> Loop | None:
    looping = [retries for retries in log.retries.values() if _is_a_loop(retries, log, run.clock)]
    if not looping:
        return None
    worst = max(looping, key=lambda one: (one.cause is not None, one.attempts))
    alike = [one for one in looping if one.cause == worst.cause]
    loop = Loop(
        attempts=sum(one.attempts for one in alike),
        cause=worst.cause,
        categories=tuple(dict.fromkeys(one.category for one in (worst, *alike) if one.category)),
        workers_left=None if worst.worker_left else 0,
        name=worst.name,
        excess=worst.excess,
    )
    if worst.cause is not None or not worst.worker_left:
        return loop
    # No debug line says why the workers left, but the counters or their ages may.
    workers = run.manager.workers
    if (workers.dismissed or 0) >= max(_DEPARTURES, workers.lost or 0):
        return loop._replace(manager_removes_workers=True)
    return _leaving_at(_common_age(log), loop, run)


def _is_a_loop(retries: Retries, log: RunLog, now: float) -> bool:
    if not retries.unfinished:
        return False
    attempt_seconds = retries.seconds / retries.attempts
    if now - retries.last >= max(CALM_SECONDS, 2 * attempt_seconds):
        return False  # its tasks have since run for longer than the lost attempts did
    if retries.cause in _SIZES:  # a size that is being learned takes a few attempts
        failed_alike = retries.same_limit + (retries.most >= _ATTEMPTS)  # the first attempt repeats no limit
        return failed_alike >= _ATTEMPTS and not retries.recovered
    few_recover = retries.recovered < retries.unfinished
    if retries.most >= _ATTEMPTS_BESIDE_SUCCESSES and few_recover:
        return True
    none_succeeded = retries.since_success == retries.attempts and not retries.recovered
    life = _workers_life(retries, log)
    if none_succeeded and life and attempt_seconds >= _MOST_OF_A_LIFE * life:
        return True  # most of a worker's life was not enough, and the next worker will do no better
    if retries.cause in _EVICTIONS:  # one eviction, however large, costs each task one attempt
        return retries.since_success >= max(_ATTEMPTS, 2 * retries.unfinished)
    return retries.since_success >= _ATTEMPTS and few_recover


def _workers_life(retries: Retries, log: RunLog) -> float | None:
    if retries.cause is Cause.WORKER_WALL_TIME:
        return retries.excess.limit if retries.excess else None
    return _common_age(log) if retries.worker_left and retries.cause is None else None


def _common_age(log: RunLog) -> float | None:
    """The age at which the last workers were all lost, unless they came together and went together."""
    lost = [worker for worker in log.workers.values() if worker.lost and worker.why_left is Departure.LOST]
    lives = sorted((worker.left, worker.left - worker.joined) for worker in lost if worker.left and worker.joined)
    if len(lives) < ENOUGH_AGES:
        return None
    ages = [age for _, age in lives[-KEPT_AGES:]]
    usual = median(ages)
    took_turns = lives[-1][0] - lives[0][0] > usual / 2  # one eviction ends all at nearly the same moment
    return usual if took_turns and max(ages) - min(ages) <= max(1, AGE_SPREAD * usual) else None


def _leaving_at(age: float | None, loop: Loop, run: Run) -> Loop:
    """A task that kills its worker does so at one age too, so it takes a job's limit to tell a wall time."""
    limits = {job.time_limit for job in run.batch.jobs}
    # A worker connects after its job has started, and is killed a little after the limit.
    if age and any(limit and _LEAST_SHARE_OF_A_JOB * limit <= age <= limit + _KILL_DELAY_SECONDS for limit in limits):
        return loop._replace(cause=Cause.WORKER_WALL_TIME, common_age=age, certain=False)
    return loop._replace(common_age=age)


def counters_show_loop(run: Run) -> bool:
    resends = run.history.resends
    if not resends.looping or _is_learning_a_size(run):
        return False
    if run.tasks.waiting and resends.rounds > 1:
        return True
    # Totals never forget, but the task list shows when the last attempt began.
    return min((run.lists.age(group.newest) or 0 for group in run.running_groups), default=0) < CALM_SECONDS


def _is_learning_a_size(run: Run) -> bool:
    """Whether the resends are the few that learning a size takes, not all of which are counted as exhausted."""
    manager = run.manager
    if run.history.resends.lost:
        return False
    workers_stayed = not manager.workers.dismissed and not manager.workers.slow
    if workers_stayed and manager.wasted_seconds and any(one.measured.disk for one in manager.categories):
        return _too_little_disk(run) is None  # attempts ran in vain, and had their sandboxes measured
    learning = manager.resized or any(category.learning for category in manager.categories)
    return bool(learning) and manager.resent < _LEARNING_ATTEMPTS * (manager.submitted or 0)


def _too_little_disk(run: Run) -> Excess | None:
    """The disk that tasks named for themselves and outgrow. Any other sandbox grows with each attempt."""
    if run.manager.resent < _LEARNING_ATTEMPTS * (run.manager.tasks.running or 1):
        return None
    used = {one.name: one.measured.disk or 0 for one in run.manager.categories if not one.tasks.succeeded}
    for group in run.lists.groups or ():
        if group.size.disk and group.size.disk < used.get(group.category, 0):
            return Excess("disk", group.size.disk, used[group.category])
    return None


def _counted(run: Run) -> Loop:
    manager, resends = run.manager, run.history.resends
    unfinished = tuple(category.name for category in manager.categories if category.tasks.unfinished)
    loop = Loop(resends.count, categories=unfinished if len(unfinished) == 1 else (), workers_left=resends.lost)
    if resends.lost >= _DEPARTURES:
        return _leaving_at(run.history.lifetimes.common_age, loop, run)
    if resends.slow >= _DEPARTURES:
        return loop._replace(cause=Cause.SLOW_WORKER_GUARD)
    if resends.dismissed >= _DEPARTURES:
        return loop._replace(workers_left=resends.dismissed, manager_removes_workers=True)
    if excess := _too_little_disk(run):
        return loop._replace(cause=Cause.DISK, excess=excess)
    return loop._replace(cause=Cause.LIBRARY) if manager.libraries_fail and not resends.lost else loop
