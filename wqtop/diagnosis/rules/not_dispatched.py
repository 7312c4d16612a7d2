"""Tasks that are not sent although a worker has room. A manager does not say why."""

import math
from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.diagnosis.unused_room import UnusedRoom, room_key
from wqtop.diagnosis.worker_sets import members
from wqtop.model import Code, Finding, Fit, State

_CONTESTED_SECONDS = 10
_NEARLY_FULL = 0.75
_HIDDEN_CAUSES = (
    "a required feature that no worker has (--feature NAME)",
    "a start time",
    "too little wall time left on the workers",
    "draining workers",
    "a concurrency limit",
    "wait-for-workers",
)


def not_dispatched(evidence: Evidence) -> Iterator[Finding]:
    if evidence.is_silent and evidence.source.is_rebuilt:
        return  # nothing is sent outside wait(), which `not-answering` tells
    if evidence.lists.workers is None:
        yield from _from_summary(evidence)
        return
    passed_over = [fit for fit in evidence.fits if _is_passed_over(fit, evidence)]
    # A manager that is working through other tasks with room has simply not come to the rest yet.
    catching_up = any(_room(fit, evidence).moved for fit in passed_over)
    for fits in phrases.by_category(passed_over):
        yield phrases.about(fits, _finding(fits, catching_up, evidence))


def _room(fit: Fit, evidence: Evidence) -> UnusedRoom:
    return evidence.history.unused_room[room_key(fit)]


def _is_passed_over(fit: Fit, evidence: Evidence) -> bool:
    """Room in two readings, unless it is only the gaps between tasks that flow, or a library whose slots are busy."""
    room = evidence.history.unused_room.get(room_key(fit))
    if not fit.room or room is None or room.readings < 2:
        return False
    if fit.library:
        return not room.moved and not any(group.library == fit.library for group in evidence.running_tasks)
    if room.moved:
        return room.steady and not _is_nearly_full(evidence)
    return True


def _is_nearly_full(evidence: Evidence) -> bool:
    used, total = evidence.manager.used.cores, evidence.manager.total.cores
    return bool(used and total and used >= _NEARLY_FULL * total)


def _anything_runs(evidence: Evidence) -> bool:
    return evidence.running.total() > 0 or evidence.history.dispatching


def _category_runs(fits: list[Fit], evidence: Evidence) -> bool:
    if evidence.running[fits[0].category]:
        return True
    return _anything_runs(evidence) and not phrases.are_listed(fits)  # without the task list, any task may be theirs


def _may_wait_for_inputs(evidence: Evidence) -> bool:
    """Any running task may be about to produce the file that they need."""
    return bool(evidence.manager.engine_facts.awaits_inputs) and _anything_runs(evidence)


def _state(fits: list[Fit], lasted: float | None, evidence: Evidence) -> State:
    if _category_runs(fits, evidence) or _may_wait_for_inputs(evidence):
        return State.BUSY
    if all(fit.may_need_whole_worker for fit in fits):
        return State.BUSY
    return State.STUCK if lasted is not None and lasted >= evidence.grace else State.BUSY


def _lasted(fit: Fit, evidence: Evidence) -> float | None:
    """By our readings or, if it was so when we came, by the workers' and the tasks' own times."""
    room = _room(fit, evidence)
    watched = evidence.at - room.since
    is_contested = not room.steady and len(evidence.fits) > 1
    if is_contested and watched < _CONTESTED_SECONDS:
        return None  # other tasks compete for those workers, so two readings may have met two passing gaps
    lasted = watched if room.witnessed else max(watched, _by_their_own_times(fit, evidence))
    return min(lasted, _since_last_sign_of_work(fit.category, evidence))


def _since_last_sign_of_work(name: str, evidence: Evidence) -> float:
    """By the log. TaskVine sends a worker nothing for 15 s after it has handed back a task of any category."""
    if (log := evidence.log) is None:
        return math.inf
    moments: list[float | None] = [retries.last for retries in log.retries.values() if not retries.worker_left]
    if category := log.categories.get(name):
        moments += [category.last_dispatch, category.last_success, category.last_failure]
    return min((max(evidence.log_clock - moment, 0) for moment in moments if moment), default=math.inf)


def _by_their_own_times(fit: Fit, evidence: Evidence) -> float:
    """The room is no older than the workers, the tasks, or the library that they call."""
    lists = evidence.lists
    workers = lists.workers or ()
    oldest = workers[next(members(evidence.workers_by_age.foremost(fit.room)))]
    ages = [lists.age(oldest.started) or 0, fit.waited]
    if fit.library:
        ages += [lists.age(group.oldest) for group in evidence.running_groups if group.is_library]
    return min(age for age in ages if age is not None)


def _finding(fits: list[Fit], catching_up: bool, evidence: Evidence) -> Finding:
    lasted = max((seconds for fit in fits if (seconds := _lasted(fit, evidence)) is not None), default=None)
    certain = phrases.are_listed(fits)
    awaits_inputs = _may_wait_for_inputs(evidence) and not _category_runs(fits, evidence)
    workers = max(fit.room.bit_count() for fit in fits)
    have = phrases.likely("has" if workers == 1 else "have", certain)
    return Finding(
        Code.NOT_DISPATCHED,
        State.BUSY if catching_up else _state(fits, lasted, evidence),
        f"{phrases.subject(fits)} {'may wait for inputs' if awaits_inputs else 'has room but is not sent'}",
        f"{phrases.waiting(fits, 'wait')} although {words.count(workers, 'worker')} {have} room.",
        _candidates(evidence, fits),
        certain=certain,
        at_least=lasted,
        has_room=True,
    )


def _from_summary(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.machines or not (sign := _sign_in_summary(evidence)):
        return
    for fits in phrases.by_category(evidence.fits):
        yield phrases.about(
            fits,
            Finding(
                Code.NOT_DISPATCHED,
                State.WARNING,
                f"{phrases.subject(fits)} is likely held back",
                f"{phrases.waiting(fits, 'wait')} beside {words.count(evidence.machines, 'worker')}, and {sign}: "
                "something likely holds them back.",
                _candidates(evidence, fits),
                certain=False,
            ),
        )


def _sign_in_summary(evidence: Evidence) -> str | None:
    if evidence.manager.dispatched == 0 and evidence.is_past_grace(evidence.uptime):
        return "none has ever been sent"
    idle_since = evidence.history.idle_since
    if idle_since is not None and evidence.at - idle_since >= max(evidence.grace, _CONTESTED_SECONDS):
        return f"none has been sent for {words.duration(evidence.at - idle_since)}"
    return None


def _candidates(evidence: Evidence, fits: list[Fit]) -> str:
    if library := next((fit.library for fit in fits if fit.library), None):
        return (
            f'Check that the library "{words.name(library)}" is installed, that its cores and memory fit a worker, '
            "and that it has finished starting."
        )
    *causes, last = *_causes_not_ruled_out(evidence, fits), *_HIDDEN_CAUSES
    return f"The manager does not say why. Look for {', '.join(causes)}, or {last}."


def _causes_not_ruled_out(evidence: Evidence, fits: list[Fit]) -> Iterator[str]:
    blocked = [words.name(host) for host in evidence.manager.blocked_hosts if host != "unknown"]
    if blocked and evidence.lists.workers is None:
        yield f"a blocked host ({words.listing(blocked)})"
    if evidence.manager.engine_facts.awaits_inputs is not False:
        yield "an input that is not produced yet or was lost"
    if any(fit.may_need_whole_worker for fit in fits):
        yield "a category with only a minimum, whose tasks each wait for an empty worker"
    if not phrases.are_listed(fits):
        yield "a task or library larger than any worker"


RULE = Rule(
    Code.NOT_DISPATCHED,
    not_dispatched,
    overruled_by=(Code.STALE, Code.NO_WORKERS, Code.RETRYING, Code.MANAGER_BOUND, Code.TOO_BIG, Code.WORKERS_BLOCKED),
    weighs_grace=True,
)
