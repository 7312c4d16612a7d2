"""Waiting tasks that fit no worker, even an empty one."""

from collections.abc import Iterator

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis import applications, phrases
from wqtop.diagnosis.batch.queued_workers import with_queue
from wqtop.diagnosis.batch.submit import supply
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.explain import hidden_request
from wqtop.diagnosis.pool import capacity
from wqtop.diagnosis.rule import Rule
from wqtop.model import RESOURCES, Code, Finding, Fit, Resources, State

_RIVALS_TRIED = 100


def too_big(evidence: Evidence) -> Iterator[Finding]:
    misfits = [fit for fit in evidence.fits if _fits_nowhere(fit, evidence)]
    if not misfits:
        return
    largest = _largest_worker(evidence)
    smaller = [fit for fit in evidence.fits if fit.if_empty][:_RIVALS_TRIED]
    for fits in phrases.by_category(misfits):
        finding = phrases.about(fits, _finding(fits, largest, smaller, evidence))
        if not evidence.ended:
            yield with_queue(finding, fits, evidence)
        elif _never_fitted(fits, evidence):
            advice = "Next time, lower the request or start larger workers."
            yield replace(finding, state=State.WARNING, advice=advice, command=None)


def _never_fitted(fits: list[Fit], evidence: Evidence) -> bool:
    """As a run ends, its large workers may be the first to go. Only a log remembers them."""
    if evidence.log is None or not evidence.source.is_rebuilt:
        return False
    return all(fit.size.over(worker.size) for worker in evidence.log.workers.values() for fit in fits)


def _fits_nowhere(fit: Fit, evidence: Evidence) -> bool:
    if fit.if_empty or not fit.lacking:
        return False
    # An inferred size is only an estimate, and tasks of the category that run refute it.
    return fit.group is not None or not evidence.running[fit.category]


def _largest_worker(evidence: Evidence) -> Resources:
    manager, workers = evidence.manager, evidence.lists.workers
    if workers is None:
        return manager.largest.otherwise(manager.total if evidence.machines == 1 else Resources())
    return Resources.most(capacity(worker) for worker in workers if worker.machines)


def _finding(fits: list[Fit], largest: Resources, smaller: list[Fit], evidence: Evidence) -> Finding:
    need = Resources.most(fit.size for fit in fits)
    lacking = tuple(resource for resource in RESOURCES if any(resource in fit.lacking for fit in fits))
    certain = evidence.lists.workers is not None and phrases.are_listed(fits)
    amount = need.only(lacking).spelled()
    if len(fits) > 1:
        amount = f"up to {amount}"
    kinds = words.listing(map(phrases.resource, lacking))
    more = supply(fits, evidence)
    remedies = f"{_lower_request(largest, lacking, evidence)}, or {more.fitting}"
    return Finding(
        Code.TOO_BIG,
        State.STUCK,
        f"{phrases.subject(fits)} {phrases.likely('needs', certain)} more {kinds}",
        f"{phrases.waiting(fits, phrases.likely('need', certain))} {amount}. "
        f"{_shortfall(fits, largest, lacking, evidence)}",
        phrases.lead_in(_advice(remedies, fits, need, lacking, smaller), more.command),
        more.command,
        resources=lacking,
        certain=certain,
    )


def _lower_request(largest: Resources, lacking: tuple[str, ...], evidence: Evidence) -> str:
    """In the application's own words, where it is known and one figure is all that has to change."""
    most = largest.get(lacking[0])
    if evidence.application in ("makeflow", "parsl") and lacking in (("cores",), ("memory",)) and most:
        return f"Lower the request ({applications.request(evidence, lacking[0], int(most))})"
    return "Lower the request"


def _advice(advice: str, fits: list[Fit], need: Resources, lacking: tuple[str, ...], smaller: list[Fit]) -> str:
    if "disk" in lacking:
        advice += f", where the disk has {words.number(need.disk)} MB free and room for the inputs too"
    if any(not other.size.over(need) for other in smaller):
        advice += " (smaller tasks may take it first, unless these have a higher priority)"
    # A worker takes all of its machine's cores, memory and disk, but no GPU, unless it is told otherwise.
    if any("gpus" in fit.hidden for fit in fits):
        return f"{hidden_request(['gpus'])} If they do, add --gpus. {advice}"
    return advice


def _shortfall(fits: list[Fit], largest: Resources, lacking: tuple[str, ...], evidence: Evidence) -> str:
    if None in map(largest.get, lacking):
        return "No worker is able to take them."
    if not any(fit.size.over(largest) for fit in fits):
        return "Each exists on some worker, but none has them together."
    if lacking == ("gpus",) and not largest.gpus:
        return "No worker has a GPU."
    has = f"The largest worker has {largest.only(lacking).spelled()}"
    return f"{has} beside its cache." if "disk" in lacking and _a_cache_takes_disk(evidence) else f"{has}."


def _a_cache_takes_disk(evidence: Evidence) -> bool:
    return any(worker.running == 0 and worker.used.disk for worker in evidence.lists.workers or ())


RULE = Rule(Code.TOO_BIG, too_big, overruled_by=(Code.NO_WORKERS,))
