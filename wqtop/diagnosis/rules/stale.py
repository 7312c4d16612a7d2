"""A manager that has ended."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.evidence import FRESH_SECONDS, Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.model import Code, Depth, Finding, State

_LAST_TASKS_SECONDS = 10


def stale(evidence: Evidence) -> Iterator[Finding]:
    if not (sign := _sign_of_the_end(evidence)):
        return
    left = evidence.tasks.unfinished
    if left and evidence.source.is_direct and _about_to_finish(evidence):
        left, outcome = 0, "Its last tasks were running, and most likely finished."
    else:
        outcome = f"It left {words.count(left, 'task')} unfinished." if left else "No tasks were left."
    certain = _is_shut(evidence)
    yield Finding(
        Code.STALE,
        State.WARNING if left else State.IDLE,
        f"ended with {words.count(left, 'task')} left" if left else "ended",
        f"The manager has {phrases.likely('ended', certain)}: {sign}. {outcome}",
        "Read the application's output for the reason, and start it again." if left else "Nothing to do.",
        tasks=left,
        certain=certain,
    )


def _sign_of_the_end(evidence: Evidence) -> str | None:
    if evidence.depth is Depth.NOTHING or _is_alive(evidence):
        return None
    if evidence.closed_at is not None:
        return "it no longer accepts connections"
    if evidence.age > FRESH_SECONDS:
        return f"no word for {words.duration(evidence.age)}"
    if evidence.source.is_record and _has_released_its_workers(evidence):
        return "its last record shows the workers released"
    return None


def _is_shut(evidence: Evidence) -> bool:
    """Nonsense comes from whatever took over the port."""
    trouble = evidence.trouble
    return evidence.closed_at is not None or (trouble is not None and trouble.cause not in ("silent", "password"))


def _is_alive(evidence: Evidence) -> bool:
    """It answers, or at least accepts connections."""
    return not _is_shut(evidence) and (evidence.trouble is not None or evidence.source.is_direct)


def _has_released_its_workers(evidence: Evidence) -> bool:
    workers = evidence.manager.workers
    return workers.connected == 0 and (workers.released or 0) > evidence.history.released_before


def _about_to_finish(evidence: Evidence) -> bool:
    """An application exits within moments of its last result, so the last reading rarely shows an empty queue."""
    effort, tasks = evidence.history.effort, evidence.tasks
    rate = effort.succeeded / effort.seconds if effort.seconds else 0
    return bool(tasks.succeeded) and (tasks.waiting or 0) <= rate * _LAST_TASKS_SECONDS


RULE = Rule(Code.STALE, stale, whole_manager=True, ends_run=True)
