"""Tasks that wait because each of them, having requested nothing, takes a whole worker."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import applications, phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.pool import capacity
from wqtop.diagnosis.rule import Rule
from wqtop.diagnosis.worker_sets import members
from wqtop.model import Code, Finding, Fit, Manager, State


def whole_worker(evidence: Evidence) -> Iterator[Finding]:
    unsized = [fit for fit in evidence.fits if not (any(fit.size) or fit.library or fit.hidden)]
    for fits in phrases.by_category(unsized):
        cores = _cores_taken(fits[0], evidence)
        if cores > 1 and _waits_its_turn(fits[0], evidence):
            yield phrases.about(fits, _finding(fits, cores, evidence))


def _waits_its_turn(fit: Fit, evidence: Evidence) -> bool:
    if evidence.running[fit.category]:
        return True
    return bool(fit.group and evidence.tasks.running and not fit.room)


def _cores_taken(fit: Fit, evidence: Evidence) -> float:
    if fit.group and evidence.lists.workers:
        return max((capacity(evidence.lists.workers[index]).cores or 0 for index in members(fit.if_empty)), default=0)
    return _cores_taken_by_summary(evidence.manager)


def _cores_taken_by_summary(manager: Manager) -> float:
    running = manager.tasks.running
    if not running or running != manager.workers.busy:
        return 0
    if manager.requested.cores != 0 or manager.requested.memory:
        return 0
    return (manager.used.cores or 0) // running


def _finding(fits: list[Fit], cores: float, evidence: Evidence) -> Finding:
    certain = phrases.are_listed(fits)
    return Finding(
        Code.WHOLE_WORKER,
        State.BUSY,
        "each task takes a whole worker",
        f"{phrases.waiting(fits, 'wait')}, {phrases.likely('because', certain)} each requested nothing "
        f"and so takes a whole worker of {words.count(cores, 'core')}.",
        f"Say what a task needs, so that several share a worker: {applications.request(evidence, 'cores', 1)}",
        certain=certain,
    )


RULE = Rule(
    Code.WHOLE_WORKER,
    whole_worker,
    overruled_by=(
        Code.STALE,
        Code.NO_WORKERS,
        Code.RETRYING,
        Code.MANAGER_BOUND,
        Code.STALLED,
        Code.NOT_DISPATCHED,
        Code.TOO_BIG,
        Code.WORKERS_BLOCKED,
    ),
)
