"""A category whose tasks used to finish, and now only run."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import hung, phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.progress import Progress
from wqtop.diagnosis.rule import Rule
from wqtop.model import Category, Code, Finding, State, TaskGroup, Worker

_SUCCESSES = 10
_SECONDS = 30
_TIMES_THE_TASK = 10
_TIMES_THE_GAP = 3


def stalled(evidence: Evidence) -> Iterator[Finding]:
    if evidence.log and evidence.log.whole:
        return iter(()) if evidence.is_silent else hung.findings(evidence.log, evidence)
    return _by_our_readings(evidence)


def _by_our_readings(evidence: Evidence) -> Iterator[Finding]:
    for category in evidence.manager.categories:
        progress = evidence.history.of(category.name)
        if not evidence.running[category.name] or not _has_a_usual_time(progress):
            continue
        groups = [group for group in evidence.running_tasks if group.category == category.name]
        quiet = _since_last_success(progress, groups, evidence)
        if _is_overdue(category, progress, quiet, _longest_run(groups, evidence)):
            yield _finding(category.name, groups, quiet, evidence)


def _has_a_usual_time(progress: Progress) -> bool:
    return progress.outcomes.succeeded >= _SUCCESSES and progress.task_seconds > 0


def _usual_seconds(progress: Progress) -> float:
    return progress.task_seconds / progress.outcomes.succeeded


def _since_last_success(progress: Progress, groups: list[TaskGroup], evidence: Evidence) -> float:
    """If we saw none, the last start bounds it, as a success frees a slot. Time with nothing running is left out."""
    if progress.last_success is None:
        starts = [age for group in groups if (age := evidence.lists.age(group.newest)) is not None]
        quiet = max(evidence.at - evidence.history.first_seen, min(starts, default=0))
    else:
        quiet = evidence.at - progress.last_success
    return quiet if progress.resumed is None else min(quiet, evidence.at - progress.resumed)


def _oldest(groups: list[TaskGroup]) -> TaskGroup | None:
    return min(groups, key=lambda group: group.oldest or 0, default=None)


def _longest_run(groups: list[TaskGroup], evidence: Evidence) -> float | None:
    oldest = _oldest(groups)
    age = evidence.lists.age(oldest.oldest) if oldest else None
    return None if age is None else age + evidence.lists_lag


def _is_overdue(category: Category, progress: Progress, quiet: float, longest_run: float | None) -> bool:
    usual = _usual_seconds(progress)
    limit = max(_SECONDS, _TIMES_THE_TASK * usual, _TIMES_THE_GAP * progress.longest_gap)
    if quiet < limit:
        return False
    if longest_run is None:
        return bool(category.tasks.waiting)
    if category.tasks.waiting:
        return longest_run >= limit
    # A last task that began only when the others had ended, such as a merge, is another kind of work.
    return longest_run >= quiet + max(5, 2 * usual)


def _suspect(groups: list[TaskGroup], running: int, evidence: Evidence) -> Worker | None:
    """The only worker with any task; or that of the oldest task, if it holds half of those that hang."""
    busy = [worker for worker in evidence.lists.workers or () if worker.tasks]
    if len(busy) == 1:
        return busy[0]
    if (oldest := _oldest(groups)) is None:
        return None
    return next((one for one in busy if one.address == oldest.worker and 2 * (one.tasks or 0) >= running), None)


def _finding(category: str, groups: list[TaskGroup], quiet: float, evidence: Evidence) -> Finding:
    running, usual = evidence.running[category], _usual_seconds(evidence.history.of(category))
    suspect = _suspect(groups, running, evidence)
    culprit = f" Worker {words.name(suspect.host or '')} ({words.name(suspect.address)}) stands out." if suspect else ""
    return Finding(
        Code.STALLED,
        State.WARNING,
        f"{words.name(category)} has stopped finishing",
        f"Of {phrases.tasks(running, category)} running, none has finished for {words.duration(quiet)}; "
        f"they used to take {words.number(round(usual, 2))} s.{culprit}",
        f"See whether {'that' if suspect else 'a'} worker hangs, is suspended or waits for a file system. "
        "If you kill it, its tasks go back to the queue.",
        hosts=(suspect.host,) if suspect and suspect.host else (),
        categories=(category,),
        tasks=running,
        certain=bool(groups),
        phase="running",
        groups=tuple(group.key for group in groups),
    )


RULE = Rule(
    Code.STALLED, stalled, overruled_by=(Code.STALE, Code.NO_WORKERS, Code.RETRYING, Code.FAILING, Code.MANAGER_BOUND)
)
