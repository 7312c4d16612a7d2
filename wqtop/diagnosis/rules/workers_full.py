"""Tasks that only wait their turn."""

from collections.abc import Iterator
from math import inf

from wqtop import words
from wqtop.diagnosis import commands, phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.pool import capacity, members
from wqtop.model import RESOURCES, Finding, Fit, State

_FULL = 0.9
_BRIEF = 40
_SLOTS = "library slots"


def whole_worker(evidence: Evidence) -> Iterator[Finding]:
    unsized = [fit for fit in evidence.fits if not any(fit.size) and not fit.library]
    for fits in phrases.by_category(unsized):
        fit = fits[0]
        cores = _cores_taken(fit, evidence)
        if cores > 1 and (evidence.running[fit.category] or (fit.group and evidence.tasks.running and not fit.room)):
            yield phrases.about(
                fits,
                Finding(
                    "whole-worker",
                    State.BUSY,
                    "each task takes a whole worker",
                    f"{phrases.waiting(fits, 'wait')}, {'likely ' * (not fit.group)}because each requested nothing "
                    f"and so takes a whole worker of {words.count(cores, 'core')}.",
                    "Say what a task needs, so that several share a worker: "
                    f"task.{'set' if evidence.manager.engine == 'vine' else 'specify'}_cores(1)",
                    certain=fit.group is not None,
                ),
            )


def _cores_taken(fit: Fit, evidence: Evidence) -> float:
    manager = evidence.manager
    if fit.group and evidence.lists.workers:
        return max((capacity(evidence.lists.workers[index]).cores or 0 for index in members(fit.if_empty)), default=0)
    running = manager.tasks.running
    one_each = running and running == manager.workers.busy and manager.requested.cores == 0
    return (manager.used.cores or 0) // running if running and one_each and not manager.requested.memory else 0


def workers_full(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.tasks.running and not evidence.past.dispatching:
        return
    by_resource: dict[str, list[Fit]] = {}
    in_summary = _exhausted_in_summary(evidence)
    for fit in evidence.fits:
        if fit.library:
            resource: str | None = _SLOTS
        elif fit.ruled_out is None or fit.room:
            resource = in_summary
        else:
            resource = fit.lacking[0] if fit.lacking and fit.if_empty else None
        if resource is not None:
            by_resource.setdefault(resource, []).append(fit)
    for resource, fits in by_resource.items():
        certain = all(fit.ruled_out for fit in fits)
        use = _use(resource, evidence)
        yield phrases.about(
            fits,
            Finding(
                "workers-full",
                State.BUSY,
                use if len(use) < _BRIEF else f"out of {resource}",
                f"{phrases.waiting(fits, 'wait' if certain else 'likely wait')} for room: {use}.{_factories(evidence)}",
                f"{_overtaken(fits, evidence) or 'Nothing is wrong.'} To go faster, add a worker:",
                commands.worker_command(evidence.manager, evidence.route, (fit.size for fit in fits)),
                resources=(resource,) if resource in RESOURCES else (),
                certain=certain,
                label="full" if resource in RESOURCES else None,
            ),
        )


def _overtaken(fits: list[Fit], evidence: Evidence) -> str | None:
    """Later tasks that are no smaller keep starting, while these never have. Full workers hide why."""
    groups = {group.key: group for group in evidence.lists.groups or ()}
    latest = max(evidence.running_groups, key=lambda group: group.first_id or 0, default=None)
    for fit in fits:
        group, progress = groups.get(fit.group) if fit.group else None, evidence.past.categories.get(fit.category)
        if (
            not (group and latest and any(fit.size))
            or evidence.running[fit.category]
            or (progress and progress.succeeded)
        ):
            continue
        earlier = (group.last_id or inf) < (latest.first_id or 0)
        if earlier and evidence.tasks.succeeded and not fit.size.over(latest.size):
            return (
                f"{phrases.tasks(fit.count, fit.category)} came before some that run and are no smaller. "
                "Unless priority explains that, look for a missing feature or input."
            )
    return None


def _exhausted_in_summary(evidence: Evidence) -> str | None:
    """The resource that is used up; '' if the workers are busy but the figures name none; None if they have room."""
    manager = evidence.manager
    for resource, used, total in zip(RESOURCES, manager.used, manager.total, strict=True):
        if used and total and used >= _FULL * total:
            return resource
    flowing = evidence.past.dispatching and not manager.workers.idle
    return "" if flowing or manager.used.cores is None else None


def _use(resource: str, evidence: Evidence) -> str:
    if resource not in RESOURCES:
        return f"all {resource} are busy" if resource else "the workers are busy"
    used, total = evidence.manager.used.get(resource), evidence.manager.total.get(resource)
    if (
        not used or not total or used < _FULL * total
    ):  # what is free lies in small pieces, or on workers that do not fit
        return f"no worker that fits has their share of {resource.replace('gpus', 'GPUs')} free"
    whole = evidence.manager.total.only([resource]).spelled()
    return f"{'all ' * (total > 1)}{whole} in use" if used >= total else f"{words.number(used)} of {whole} in use"


def _factories(evidence: Evidence) -> str:
    factories = evidence.factories or ()
    for factory in factories:
        if factory.max_workers and (factory.submitted or 0) >= factory.max_workers:
            return f" Its factory is at max_workers ({factory.max_workers:,}), which -W raises."
    coming = sum(factory.to_connect or 0 for factory in factories)
    return f" Its factory has {words.count(coming, 'worker')} on the way." if coming else ""
