"""Workers that are short of work because the manager's one thread is busy with something else."""

from collections.abc import Iterator
from functools import reduce
from operator import or_

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.effort import Effort, whole_run
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.diagnosis.worker_sets import members
from wqtop.model import Code, Finding, Fit, State

_SECONDS = 15
_RECENT_SHARE = 0.6
_WHOLE_RUN_SHARE = 0.8
_IDLE_SHARE = 0.25
_UNDERUSED = 0.4


def manager_bound(evidence: Evidence) -> Iterator[Finding]:
    fits = [fit for fit in evidence.fits if _some_worker_would_do(fit)]
    if not fits:
        return
    effort = _telling_effort(evidence)
    if effort is None or not _is_held_up(effort):
        return
    if idleness := _idle_workers(fits, evidence) or _underused_workers(fits, evidence, effort):
        yield phrases.about(fits, _finding(fits, effort, idleness))


def _some_worker_would_do(fit: Fit) -> bool:
    if fit.ruled_out is None:
        return not fit.lacking
    return fit.if_empty != fit.blocked


def _telling_effort(evidence: Evidence) -> Effort | None:
    """The recent past or, while that is too short, the whole run."""
    recent = evidence.history.effort
    if not recent.whole_run and recent.seconds >= _SECONDS:
        return recent if recent.under_load else None
    if not evidence.source.is_direct:
        return whole_run(evidence.manager)
    # The whole run includes the application's start-up, so a manager that is asked must bear it out now.
    borne_out = evidence.kept_us_waiting or _in_transfers(recent) >= _RECENT_SHARE
    return whole_run(evidence.manager) if borne_out else None


def _in_application(effort: Effort) -> float:
    return dict(effort.shares).get("application", 0)


def _in_transfers(effort: Effort) -> float:
    shares = dict(effort.shares)
    return shares.get("sending", 0) + shares.get("receiving", 0)


def _is_held_up(effort: Effort) -> bool:
    limit = _WHOLE_RUN_SHARE if effort.whole_run else _RECENT_SHARE
    return effort.seconds >= _SECONDS and _in_application(effort) + _in_transfers(effort) >= limit


def _idle_workers(fits: list[Fit], evidence: Evidence) -> str | None:
    workers = evidence.manager.workers
    idle = (workers.idle or 0) - _idle_and_of_no_use(fits, evidence)
    if idle >= max(_IDLE_SHARE * (workers.connected or 0), 1):
        return f"{words.count(idle, 'worker')} {words.agree(idle, 'stand')} idle"
    return None


def _idle_and_of_no_use(fits: list[Fit], evidence: Evidence) -> int:
    """Too small or blocked, they would stand idle under any manager."""
    able = set(members(reduce(or_, (fit.if_empty & ~fit.blocked for fit in fits))))
    return sum(worker.empty and index not in able for index, worker in enumerate(evidence.lists.workers or ()))


def _underused_workers(fits: list[Fit], evidence: Evidence, effort: Effort) -> str | None:
    """A worker whose results have not been collected still counts as busy, so the time that tasks took must tell."""
    manager = evidence.manager
    if manager.task_seconds is None or not effort.succeeded:
        return None
    slots = max(evidence.tasks.running or 0, (evidence.machines or 0) - _idle_and_of_no_use(fits, evidence), 1)
    if effort.succeeded + (manager.uncollected or 0) < slots / 2:
        return None  # most tasks are still at work, and their time is counted only when they end
    use = effort.task_seconds / (effort.seconds * slots)
    return f"the workers work only {words.percent(use)} of the time" if use < _UNDERUSED else None


def _finding(fits: list[Fit], effort: Effort, idleness: str) -> Finding:
    if _in_application(effort) >= _in_transfers(effort):
        where, share = "the application", _in_application(effort)
        advice = "Call wait() more often and move slow work out of that loop: tasks move only inside wait()."
    else:
        where, share = "transfers", _in_transfers(effort)
        advice = "Cache shared inputs, move less data per task, or make tasks longer. More workers will not help."
    certain = not effort.whole_run
    return Finding(
        Code.MANAGER_BOUND,
        State.WARNING,
        f"manager is {phrases.likely('held up', certain)} by {where}",
        f"{phrases.waiting(fits, 'wait')} and {idleness}, {phrases.likely('because', certain)} "
        f"{words.percent(share)} of the manager's time goes to {where}.",
        advice,
        certain=certain,
        provisional=not certain,
    )


RULE = Rule(Code.MANAGER_BOUND, manager_bound, overruled_by=(Code.STALE, Code.NO_WORKERS, Code.RETRYING))
