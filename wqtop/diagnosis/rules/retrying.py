from collections.abc import Iterator
from math import inf

from wqtop import words
from wqtop.diagnosis.evidence import Evidence
from wqtop.model import Finding, State

_ROUNDS = 3


def retrying(evidence: Evidence) -> Iterator[Finding]:
    past = evidence.past
    resends = past.resends
    # Evicted workers cause resends too. It takes several rounds, and every running task twice over, to be a loop.
    if not (resends.from_start or (resends.rounds >= _ROUNDS and resends.count >= 2 * resends.peak)):
        return
    if evidence.tasks.succeeded:
        quiet = evidence.at - ((past.overall and past.overall.last_success) or past.first_seen)
    else:
        quiet = inf if evidence.uptime is None else evidence.uptime
    if past.uses_libraries:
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
    categories = [category.name for category in evidence.manager.categories if category.tasks.unfinished]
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
