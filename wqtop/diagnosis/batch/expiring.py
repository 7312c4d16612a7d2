"""Connected workers whose jobs end sooner than a task takes."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.batch import jobs
from wqtop.diagnosis.batch.order import usable_nodes
from wqtop.diagnosis.batch.supply import supply
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.model import Code, Finding, Fit, State
from wqtop.model.batch import Job
from wqtop.model.cause import Cause

_WORTH_A_WARNING_SECONDS = 10
_TASKS_PER_JOB = 4
_LEAST_JOB_SECONDS = 3600


def workers_expiring(evidence: Evidence) -> Iterator[Finding]:
    running = evidence.batch.in_state("running")
    if not running or not evidence.machines:
        return
    # Only waiting tasks: those that already run may well end in time.
    for fits in phrases.by_category(evidence.fits):
        seconds = _task_seconds(fits[0].category, evidence)
        if seconds is None or seconds < _WORTH_A_WARNING_SECONDS:
            continue
        if short := _mostly_ending(running, fits, evidence.at + seconds):
            yield phrases.about(fits, _finding(fits, short, seconds, evidence))


def _mostly_ending(running: list[Job], fits: list[Fit], before: float) -> list[Job]:
    """Empty unless they are half of those that could take these tasks: in a large pool a few are always ending."""
    rooms = {room for room in {job.offers for job in running} if any(not fit.size.over(room) for fit in fits)}
    able = [job for job in running if job.offers in rooms]
    ending = [job for job in able if job.ends_before(before)]
    return ending if 2 * len(ending) >= len(able) else []


def _task_seconds(category: str, evidence: Evidence) -> float | None:
    """The manager itself tells only the time of all categories together."""
    logged = evidence.log.categories.get(category) if evidence.log else None
    if logged and logged.run_times:
        return logged.run_times.median
    manager = evidence.manager
    if any(other.name != category and other.tasks.succeeded for other in manager.categories):
        return None
    return manager.task_seconds / manager.tasks.succeeded if manager.task_seconds and manager.tasks.succeeded else None


def _finding(fits: list[Fit], short: list[Job], seconds: float, evidence: Evidence) -> Finding:
    left = words.duration(max(job.seconds_left(evidence.at) or 0 for job in short))
    category = f'"{words.name(fits[0].category)}" task' if fits[0].category else "task"
    advice, command = _advice(fits, seconds, evidence)
    return Finding(
        Code.WORKERS_EXPIRING,
        State.WARNING,
        f"workers end within {left}",
        f"{jobs.workers(short, 'reaches its', 'reach their')} time limit in {jobs.system(short)} within {left}, "
        f"and a {category} takes {words.duration(seconds)}. What they start now will be lost.",
        phrases.lead_in(advice, command),
        command,
        cause=Cause.WORKER_WALL_TIME,
        label="expiring",
    )


def _advice(fits: list[Fit], seconds: float, evidence: Evidence) -> tuple[str, str | None]:
    batch = evidence.batch
    nodes = usable_nodes(batch.cluster) if batch.cluster else []
    if nodes and all(node.time_limit and node.time_limit < seconds for node in nodes):
        return "No partition allows a job that long: make the tasks shorter", None
    if queued := batch.in_state("queued"):
        return f"{jobs.waiting(queued, batch)}, to take their place", None
    if batch.factories:
        return "Its factory will replace them. A longer time limit in its -B would lose fewer tasks", None
    more = supply(fits, evidence, seconds=max(_TASKS_PER_JOB * seconds, _LEAST_JOB_SECONDS))
    return f"{more.action.capitalize()} with more time", more.command


RULE = Rule(Code.WORKERS_EXPIRING, workers_expiring, overruled_by=(Code.STALE, Code.NO_WORKERS))
