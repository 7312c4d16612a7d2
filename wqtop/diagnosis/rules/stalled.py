from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.progress import Progress
from wqtop.model import Finding, State, TaskGroup

_SUCCESSES = 10
_SECONDS = 30
_TIMES_THE_TASK = 10
_TIMES_THE_GAP = 3


def stalled(evidence: Evidence) -> Iterator[Finding]:
    for category in evidence.manager.categories:
        progress, running = evidence.past.categories.get(category.name), evidence.running[category.name]
        if not progress or progress.succeeded < _SUCCESSES or not running or not progress.task_seconds:
            continue
        usual = progress.task_seconds / progress.succeeded
        limit = max(_SECONDS, _TIMES_THE_TASK * usual, _TIMES_THE_GAP * progress.longest_gap)
        groups = [
            group for group in evidence.running_groups if group.category == category.name and not group.is_library
        ]
        oldest = min(groups, key=lambda group: group.oldest or 0, default=None)
        longest = _longest_run(oldest, evidence)
        quiet = min(_quiet(progress, groups, evidence), evidence.at - progress.resumed)
        if quiet < limit or (longest is not None and longest < limit):
            continue
        # A last task that began only when the others had ended, such as a merge, is another kind of work.
        if not category.tasks.waiting and (longest is None or longest < quiet + max(5, 2 * usual)):
            continue
        suspect = _suspect(oldest, running, evidence)
        culprit = f" Worker {suspect} stands out." if suspect else ""
        yield Finding(
            "stalled",
            State.WARNING,
            f"{words.name(category.name)} has stopped finishing",
            f"Of {phrases.tasks(running, category.name)} running, none has finished for {words.duration(quiet)}; "
            f"they used to take {words.number(round(usual, 2))} s.{culprit}",
            f"See whether {'that' if suspect else 'a'} worker hangs, is suspended or waits for a file system. "
            "If you kill it, its tasks go back to the queue.",
            categories=(category.name,),
            tasks=running,
            certain=bool(groups),
            phase="running",
            groups=tuple(group.key for group in groups),
        )


def _longest_run(oldest: TaskGroup | None, evidence: Evidence) -> float | None:
    age = evidence.lists.age(oldest.oldest) if oldest else None
    return None if age is None else age + evidence.lists_lag


def _quiet(progress: Progress, groups: list[TaskGroup], evidence: Evidence) -> float:
    """Seconds since the last success. If we saw none, the last start bounds it, as a success frees a slot."""
    if progress.last_success is not None:
        return evidence.at - progress.last_success
    starts = [age for group in groups if (age := evidence.lists.age(group.newest)) is not None]
    return max(evidence.at - evidence.past.first_seen, min(starts, default=0))


def _suspect(oldest: TaskGroup | None, running: int, evidence: Evidence) -> str | None:
    """The worker of the oldest task, if it holds half of those that hang; or the only one with any task."""
    busy = [worker for worker in evidence.lists.workers or () if worker.tasks]
    for worker in busy:
        if len(busy) == 1 or (oldest and worker.address == oldest.worker and 2 * (worker.tasks or 0) >= running):
            return f"{words.name(worker.host or '')} ({words.name(worker.address)})"
    return None
