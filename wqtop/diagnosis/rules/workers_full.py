"""Tasks that only wait their turn."""

from collections.abc import Iterator
from enum import Enum

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.batch.queued_workers import with_queue
from wqtop.diagnosis.batch.submit import supply
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.diagnosis.rules import failing, whole_worker
from wqtop.model import RESOURCES, Code, Finding, Fit, Manager, State, TaskGroup

_FULL = 0.9
_LOST_WORKERS = 2
_LONGEST_BRIEF = 39


class _Busy(Enum):
    """What tasks wait for, where it is no single resource."""

    SLOTS = "all library slots are busy"
    WORKERS = "the workers are busy"


_Shortage = str | _Busy
"""A string is the resource that has run out."""


def workers_full(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.tasks.running and not evidence.history.dispatching:
        return
    in_summary = _shortage_in_summary(evidence)
    by_shortage: dict[_Shortage, list[Fit]] = {}
    for fit in evidence.fits:
        if shortage := _shortage(fit, in_summary, evidence.manager):
            by_shortage.setdefault(shortage, []).append(fit)
    for shortage, fits in by_shortage.items():
        yield with_queue(phrases.about(fits, _finding(fits, shortage, evidence)), fits, evidence)


def _shortage(fit: Fit, in_summary: _Shortage | None, manager: Manager) -> _Shortage | None:
    if fit.library:
        return _Busy.SLOTS
    if fit.ruled_out is None or fit.room:
        return in_summary
    return _scarcest(fit.lacking[0], manager) if fit.lacking and fit.if_empty else None


def _scarcest(lacking: str, manager: Manager) -> str:
    """While no core is free, it is beside the point that another resource is free only in small pieces."""
    no_core_is_free = bool(manager.total.cores) and manager.used.cores == manager.total.cores
    return "cores" if no_core_is_free and not _is_used_up(lacking, manager) else lacking


def _shortage_in_summary(evidence: Evidence) -> _Shortage | None:
    """None if the workers have room."""
    manager = evidence.manager
    for resource in RESOURCES:
        if _is_used_up(resource, manager):
            return resource
    flowing = evidence.history.dispatching and not manager.workers.idle
    return _Busy.WORKERS if flowing or manager.used.cores is None else None


def _is_used_up(resource: str, manager: Manager) -> bool:
    used, total = manager.used.get(resource), manager.total.get(resource)
    return bool(used and total and used >= _FULL * total)


def _finding(fits: list[Fit], shortage: _Shortage, evidence: Evidence) -> Finding:
    certain = all(fit.ruled_out for fit in fits)
    resources = () if isinstance(shortage, _Busy) else (shortage,)
    use = shortage.value if isinstance(shortage, _Busy) else _use(shortage, evidence.manager)
    advice, command = _reason_against_more_workers(fits, evidence), None
    if advice is None:
        more = supply(fits, evidence)
        advice, command = phrases.lead_in(f"To go faster, add {more.workers}", more.command), more.command
    return Finding(
        Code.WORKERS_FULL,
        State.BUSY,
        use if len(use) <= _LONGEST_BRIEF else f"tasks wait for free {shortage}",
        f"{phrases.waiting(fits, phrases.likely('wait', certain))} for room: {use}.{_factories(evidence)}",
        advice,
        command,
        resources=resources,
        certain=certain,
        label="full" if resources else None,
    )


def _reason_against_more_workers(fits: list[Fit], evidence: Evidence) -> str | None:
    if failing.any_fail(evidence):
        return "Some tasks fail: look into that before adding workers."
    if (gone := evidence.history.resends.lost + evidence.history.resends.dismissed) >= _LOST_WORKERS:
        return f"{gone:,} workers were lost with their tasks: find out why before adding more."
    if any(fit.room for fit in fits) or (evidence.lists.workers is None and evidence.manager.workers.idle):
        return "A worker has room at this moment, so another may not help."
    return _overtaken(fits, evidence)


def _use(resource: str, manager: Manager) -> str:
    if not _is_used_up(resource, manager):  # what is free lies in small pieces, or on workers that do not fit
        return f"no worker that fits has their share of {phrases.resource(resource)} free"
    used, total = manager.used.get(resource) or 0, manager.total.get(resource) or 0
    whole = manager.total.only([resource]).spelled()
    if used < total:
        return f"{words.number(used)} of {whole} in use"
    return f"all {whole} in use" if total > 1 else f"{whole} in use"


def _overtaken(fits: list[Fit], evidence: Evidence) -> str | None:
    """Later tasks that are no smaller keep starting, while these never have. Full workers hide why."""
    latest = max(evidence.running_groups, key=lambda group: group.first_id or 0, default=None)
    if latest is None or not evidence.tasks.succeeded:
        return None
    last_ids = {group.key: group.last_id for group in evidence.lists.groups or ()}
    for fit in fits:
        if fit.group and _never_started(fit, evidence) and _came_before(fit, last_ids[fit.group], latest):
            return (
                f"{phrases.tasks(fit.count, fit.category)} came before some that run and are no smaller. "
                "Unless priority explains that, look for a missing feature or input."
            )
    return None


def _never_started(fit: Fit, evidence: Evidence) -> bool:
    return not evidence.running[fit.category] and not evidence.history.of(fit.category).outcomes.succeeded


def _came_before(fit: Fit, last_id: int | None, running: TaskGroup) -> bool:
    """And would have fitted where those run."""
    if not last_id or last_id >= (running.first_id or 0):
        return False
    return any(fit.size) and not fit.size.over(running.size)


def _factories(evidence: Evidence) -> str:
    factories = evidence.factories or ()
    for factory in factories:
        if factory.max_workers and (factory.submitted or 0) >= factory.max_workers:
            return f" Its factory is at max_workers ({factory.max_workers:,}), which -W raises."
    coming = sum(factory.to_connect or 0 for factory in factories)
    return f" Its factory has {words.count(coming, 'worker')} on the way." if coming else ""


RULE = Rule(
    Code.WORKERS_FULL,
    workers_full,
    overruled_by=(
        *whole_worker.RULE.overruled_by,
        Code.FAILING,
        Code.BAD_WORKER,
        Code.WORKERS_EXPIRING,
        Code.WHOLE_WORKER,
    ),
)
