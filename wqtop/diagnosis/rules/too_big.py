from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import commands, phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.pool import capacity
from wqtop.model import RESOURCES, Finding, Fit, Resources, State

_RIVALS = " (smaller tasks may take it first, unless these have a higher priority)"
_RIVALS_TRIED = 100


def too_big(evidence: Evidence) -> Iterator[Finding]:
    # An inferred size is only an estimate, and tasks of the category that run refute it.
    misfits = [
        fit
        for fit in evidence.fits
        if fit.lacking and not fit.if_empty and (fit.group or not evidence.running[fit.category])
    ]
    if not misfits:
        return
    manager, workers = evidence.manager, evidence.lists.workers
    if workers is None:
        largest = manager.largest.otherwise(manager.total if evidence.machines == 1 else Resources())
    else:
        largest = Resources.most(capacity(worker) for worker in workers if worker.machines)
    smaller = [fit for fit in evidence.fits if fit.if_empty][:_RIVALS_TRIED]
    for fits in phrases.by_category(misfits):
        need = Resources.most(fit.size for fit in fits)
        lacking = tuple(resource for resource in RESOURCES if any(resource in fit.lacking for fit in fits))
        certain = workers is not None and all(fit.group for fit in fits)
        kinds = words.listing(resource.replace("gpus", "GPUs") for resource in lacking)
        rivals = any(not other.size.over(need) for other in smaller)
        likely = "" if certain else "likely "
        yield phrases.about(
            fits,
            Finding(
                "too-big",
                State.STUCK,
                f"{phrases.subject(fits)} {likely}needs more {kinds}",
                f"{phrases.waiting(fits, f'{likely}need')} {'up to ' * (len(fits) > 1)}{need.only(lacking).spelled()}. "
                f"{_shortfall(fits, largest, lacking, evidence)}",
                f"Lower the request, or start a worker that fits{_RIVALS * rivals}:",
                commands.worker_command(manager, evidence.route, [need], lacking),
                resources=lacking,
                certain=certain,
            ),
        )


def _shortfall(fits: list[Fit], largest: Resources, lacking: tuple[str, ...], evidence: Evidence) -> str:
    if None in (largest.get(resource) for resource in lacking):
        return "No worker is able to take them."
    if not any(fit.size.over(largest) for fit in fits):
        return "Each exists on some worker, but none has them together."
    if lacking == ("gpus",) and not largest.gpus:
        return "No worker has a GPU."
    cached = "disk" in lacking and any(one.running == 0 and one.used.disk for one in evidence.lists.workers or ())
    return f"The largest worker has {largest.only(lacking).spelled()}{' beside its cache' * cached}."
