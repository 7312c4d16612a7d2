from collections.abc import Iterator
from math import inf

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.history import Opening, opening_key
from wqtop.diagnosis.pool import members
from wqtop.model import Finding, Fit, State

_CONTESTED_SECONDS = 10
_NEARLY_FULL = 0.75


def not_dispatched(evidence: Evidence) -> Iterator[Finding]:
    if evidence.lists.workers is None:
        yield from _from_summary(evidence)
        return
    passed_over = [(fit, opening) for fit in evidence.fits if (opening := _passed_over(fit, evidence))]
    if not passed_over:
        return
    openings = {opening_key(fit): opening for fit, opening in passed_over}
    anything_runs = evidence.running.total() > 0 or evidence.past.dispatching
    # A TaskVine task may wait for a file that any running task will produce. A manager that is working through other
    # tasks with room has simply not come to these yet.
    excused = (evidence.manager.engine == "vine" and anything_runs) or any(o.moved for o in openings.values())
    for fits in phrases.by_category(fit for fit, _ in passed_over):
        certain = all(fit.group for fit in fits)
        lasted = max(_lasted(fit, openings[opening_key(fit)], evidence) for fit in fits)
        runs = evidence.running[fits[0].category] or (anything_runs and not certain)
        stuck = not runs and not excused and lasted >= evidence.grace
        awaits_inputs = evidence.manager.engine == "vine" and anything_runs and not runs
        room = max(fit.room.bit_count() for fit in fits)
        yield phrases.about(
            fits,
            Finding(
                "not-dispatched",
                State.STUCK if stuck else State.BUSY,
                f"{phrases.subject(fits)} {'may wait for inputs' if awaits_inputs else 'has room but is not sent'}",
                f"{phrases.waiting(fits, 'wait')} although {words.count(room, 'worker')} "
                f"{'likely ' * (not certain)}{'has' if room == 1 else 'have'} room.",
                _candidates(evidence, fits),
                certain=certain,
                at_least=max(lasted, 0),
                at_most=inf,
                has_room=True,
            ),
        )


def _passed_over(fit: Fit, evidence: Evidence) -> Opening | None:
    """Room in two readings, unless it is only the gaps between tasks that flow, or a library whose slots are busy."""
    opening = evidence.past.openings.get(opening_key(fit))
    if opening is None or opening.readings < 2 or not fit.room:
        return None
    if fit.library:
        calls_run = any(group.library == fit.library and not group.is_library for group in evidence.running_groups)
        return None if calls_run or opening.moved else opening
    used, total = evidence.manager.used.cores, evidence.manager.total.cores
    full = bool(used and total and used >= _NEARLY_FULL * total)
    return None if opening.moved and (full or not opening.steady) else opening


def _lasted(fit: Fit, opening: Opening, evidence: Evidence) -> float:
    """By our readings or, if it was so when we came, by the workers' and the tasks' own times."""
    watched = evidence.at - opening.since
    if not opening.steady and phrases.count(evidence.fits) > fit.count and watched < _CONTESTED_SECONDS:
        return -1  # other tasks compete for those workers, so two readings may have met two passing gaps
    lists = evidence.lists
    workers = lists.workers or ()
    connected = max(lists.age(workers[index].started) or 0 for index in members(fit.room))
    libraries = [lists.age(group.oldest) for group in evidence.running_groups if fit.library and group.is_library]
    own = min(age for age in (connected, fit.waited, *libraries) if age is not None)
    return watched if opening.witnessed else max(watched, own)


def _from_summary(evidence: Evidence) -> Iterator[Finding]:
    manager, idle_since = evidence.manager, evidence.past.idle_since
    if not evidence.fits or not evidence.machines:
        return
    if manager.dispatched == 0 and (evidence.uptime is None or evidence.uptime >= evidence.grace):
        sign = "none has ever been sent"
    elif idle_since is not None and evidence.at - idle_since >= max(evidence.grace, _CONTESTED_SECONDS):
        sign = f"none has been sent for {words.duration(evidence.at - idle_since)}"
    else:
        return
    for fits in phrases.by_category(evidence.fits):
        yield phrases.about(
            fits,
            Finding(
                "not-dispatched",
                State.WARNING,
                f"{phrases.subject(fits)} is likely held back",
                f"{phrases.waiting(fits, 'wait')} beside {words.count(evidence.machines, 'worker')}, and {sign}: "
                "something likely holds them back.",
                _candidates(evidence, fits),
                certain=False,
            ),
        )


def _candidates(evidence: Evidence, fits: list[Fit]) -> str:
    manager = evidence.manager
    if library := next((fit.library for fit in fits if fit.library), None):
        return (
            f'Check that the library "{words.name(library)}" is installed, that its cores and memory fit a worker, '
            "and that it has finished starting."
        )
    blocked = [words.name(host) for host in manager.blocked_hosts if host != "unknown"]
    causes = [
        *([f"a blocked host ({words.listing(blocked)})"] if blocked and evidence.lists.workers is None else []),
        *(["an input that is not produced yet or was lost"] if manager.engine != "wq" else []),
        *([] if all(fit.group for fit in fits) else ["a task or library larger than any worker"]),
        "a required feature that no worker has (--feature NAME)",
        "a start time",
        "too little wall time left on the workers",
        "draining workers",
        "a concurrency limit",
        "wait-for-workers",
    ]
    return f"The manager does not say why. Look for {', '.join(causes[:-1])}, or {causes[-1]}."
