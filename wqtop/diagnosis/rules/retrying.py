"""Tasks that are sent to workers again and again."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.resends import CALM_SECONDS, departed
from wqtop.diagnosis.rule import Rule
from wqtop.model import Code, Finding, Manager, State

_LEARNING_ATTEMPTS = 3


def retrying(evidence: Evidence) -> Iterator[Finding]:
    resends = evidence.history.resends
    if not resends.looping or _is_learning_a_size(evidence) or _last_attempts_hold(evidence):
        return
    quiet = _since_last_success(evidence)
    brief, advice = _cause(evidence)
    lost = f", and {words.count(resends.lost, 'worker')} lost" if resends.lost else ""
    how_long = "" if quiet is None else f" for {words.duration(quiet)}"
    yield Finding(
        Code.RETRYING,
        State.STUCK if evidence.is_past_grace(quiet) else State.WARNING,
        brief,
        f"Tasks were sent again {words.count(resends.count, 'time')}{lost}. Nothing has succeeded{how_long}.",
        f"More workers will not help. {advice}",
        categories=_only_unfinished_category(evidence.manager),
        tasks=evidence.tasks.unfinished,
        at_least=quiet,
    )


def _is_learning_a_size(evidence: Evidence) -> bool:
    """That can take a task a few attempts, not all of which are counted as exhausted."""
    manager = evidence.manager
    learning = manager.resized or any(category.learning for category in manager.categories)
    if not learning or evidence.history.resends.lost:
        return False
    return manager.resent < _LEARNING_ATTEMPTS * (manager.submitted or 0)


def _last_attempts_hold(evidence: Evidence) -> bool:
    """Totals never forget, but the task list shows when the last attempt began."""
    if evidence.tasks.waiting and evidence.history.resends.rounds > 1:
        return False
    ages = [evidence.lists.age(group.newest) or 0 for group in evidence.running_groups]
    return min(ages, default=0) >= CALM_SECONDS


def _since_last_success(evidence: Evidence) -> float | None:
    if not evidence.tasks.succeeded:
        return evidence.uptime
    return evidence.at - (evidence.history.overall.last_success or evidence.history.first_seen)


def _only_unfinished_category(manager: Manager) -> tuple[str, ...]:
    names = tuple(category.name for category in manager.categories if category.tasks.unfinished)
    return names if len(names) == 1 else ()


def _cause(evidence: Evidence) -> tuple[str, str]:
    """In brief, and the advice."""
    manager = evidence.manager
    # Only a library can fail without any task leaving the queue.
    library_failed = manager.engine_facts.has_libraries and (manager.tasks.failed or 0) > departed(manager)
    if evidence.history.uses_libraries or library_failed:
        return (
            "a library keeps failing",
            "The library most likely crashes on start. Run its code by hand, and read its log in vine-run-info.",
        )
    if evidence.history.resends.lost >= 2:
        return (
            "tasks keep losing their workers",
            "A task most likely kills its worker. Run one by hand, and check its memory, disk and wall time.",
        )
    return (
        "tasks are sent again and again",
        "An input most likely cannot be fetched. Check each URL and file from a worker's host, and the debug log.",
    )


RULE = Rule(Code.RETRYING, retrying, overruled_by=(Code.STALE,), whole_manager=True, weighs_grace=True)
