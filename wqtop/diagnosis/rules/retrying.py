from collections.abc import Iterator
from math import inf

from wqtop import words
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.progress import CALM_SECONDS
from wqtop.model import Finding, State

_LEARNING_ATTEMPTS = 3


def retrying(evidence: Evidence) -> Iterator[Finding]:
    past, manager = evidence.past, evidence.manager
    resends = past.resends
    if not _loops(evidence):
        return
    if evidence.tasks.succeeded:
        quiet = evidence.at - ((past.overall and past.overall.last_success) or past.first_seen)
    else:
        quiet = inf if evidence.uptime is None else evidence.uptime
    # Only a library can fail without any task leaving the queue.
    departed = max((manager.submitted or 0) - manager.tasks.unfinished, 0)
    if past.uses_libraries or (manager.engine == "vine" and (manager.tasks.failed or 0) > departed):
        brief = "a library keeps failing"
        advice = "The library most likely crashes on start. Run its code by hand, and read its log in vine-run-info."
    elif resends.lost >= 2:
        brief = "tasks keep losing their workers"
        advice = "A task most likely kills its worker. Run one by hand, and check its memory, disk and wall time."
    else:
        brief = "tasks are sent again and again"
        advice = (
            "An input most likely cannot be fetched. Check each URL and file from a worker's host, and the debug log."
        )
    lost = f", and {words.count(resends.lost, 'worker')} lost" if resends.lost else ""
    categories = [category.name for category in manager.categories if category.tasks.unfinished]
    yield Finding(
        "retrying",
        State.STUCK if quiet >= evidence.grace else State.WARNING,
        brief,
        f"Tasks were sent again {words.count(resends.count, 'time')}{lost}. "
        f"Nothing has succeeded{'' if quiet == inf else f' for {words.duration(quiet)}'}.",
        f"More workers will not help. {advice}",
        categories=tuple(categories) if len(categories) == 1 else (),
        tasks=evidence.tasks.unfinished,
        at_least=None if quiet == inf else quiet,
        at_most=inf,
    )


def _loops(evidence: Evidence) -> bool:
    manager, resends = evidence.manager, evidence.past.resends
    if not resends.looping:
        return False
    # Learning a size can take a task a few attempts, and TaskVine does not count every one of them as exhausted.
    learning = manager.resized or any(category.learning for category in manager.categories)
    if learning and not resends.lost and manager.resent < _LEARNING_ATTEMPTS * (manager.submitted or 0):
        return False
    # Totals never forget, but the task list shows when the last attempt began.
    ages = [evidence.lists.age(group.newest) or 0 for group in evidence.running_groups]
    return bool(evidence.tasks.waiting and resends.rounds > 1) or min(ages, default=0) < CALM_SECONDS
