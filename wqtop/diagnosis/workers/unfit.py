"""Workers are connected, but each is too small for the tasks, or its host is blocked."""

from collections.abc import Iterator

from msgspec.structs import replace

from wqtop import words
from wqtop.advice import applications
from wqtop.advice.spellings import spelling
from wqtop.advice.submit import supply
from wqtop.diagnosis import phrases
from wqtop.diagnosis.files.caches import with_full_cache
from wqtop.diagnosis.phrases import verb
from wqtop.diagnosis.workers.batch_queue import with_queue
from wqtop.diagnosis.workers.capped import with_cap
from wqtop.model import RESOURCES, Code, Finding, Resources, State, WaitingGroup
from wqtop.model.lists import by_category
from wqtop.model.worker_set import WorkerSet
from wqtop.run.pool import Amounts, capacity, without
from wqtop.run.run import Run

_RIVALS_TRIED = 100  # bounds the work among thousands of sizes


def too_big(run: Run) -> Iterator[Finding]:
    misfits = [group for group in run.waiting if group.lacking and not group.if_empty]
    # An inferred size is only an estimate, and tasks of the category that run refute it.
    misfits = [group for group in misfits if group.key or not run.running[group.category]]
    if run.ending and not run.ending.settled:  # as a run ends, its large workers may be the first to go
        misfits = _never_fitted(misfits, run)
    if not misfits:
        return
    if run.lists.workers is None:
        largest = run.manager.largest.otherwise(run.manager.total if run.machines == 1 else Resources())
    else:
        largest = Resources.most(capacity(worker) for worker in run.lists.workers if worker.machines)
    smaller = [group for group in run.waiting if group.if_empty][:_RIVALS_TRIED]
    for groups in by_category(misfits).values():
        if largest.disk == 0 and all(group.lacking == ("disk",) for group in groups):
            yield phrases.about(groups, _no_disk(groups, run))
            continue
        finding = phrases.about(groups, _too_big(groups, largest, smaller, run))
        if run.ending:
            finding = replace(finding, advice="Next time, lower the request or start larger workers.", command=None)
        else:
            finding = with_cap(with_queue(finding, groups, run), run)
        yield with_full_cache(finding, groups, run)


def _never_fitted(groups: list[WaitingGroup], run: Run) -> list[WaitingGroup]:
    """Those for which the log shows that no worker of the whole run was large enough."""
    if run.log is None or not run.log.workers:
        return []
    sizes = Amounts([worker.size for worker in run.log.workers.values()])
    everyone = WorkerSet.first(len(run.log.workers))
    return [group for group in groups if not without(everyone, sizes.too_little(group.size, everyone))]


def _no_disk(groups: list[WaitingGroup], run: Run) -> Finding:
    """A worker offers only the space that is free where it works, so neither a request nor --disk is at fault."""
    who = "its only worker" if run.machines == 1 else "every worker"
    return Finding(
        Code.TOO_BIG,
        State.STUCK,
        "workers have no free disk",
        f"{phrases.waiting(run, groups)}, and {who} {verb(run, 'have')} 0 MB of free disk. "
        f"Every task {verb(run, 'need')} some.",
        f"{'Next time, start' if run.ending else 'Start'} workers with a --workdir on a disk with free space.",
        resources=("disk",),
    )


def _too_big(groups: list[WaitingGroup], largest: Resources, smaller: list[WaitingGroup], run: Run) -> Finding:
    need = Resources.most(group.size for group in groups)
    lacking = tuple(resource for resource in RESOURCES if any(resource in group.lacking for group in groups))
    certain = run.lists.workers is not None and phrases.are_listed(groups)
    if "disk" in lacking and not need.disk:  # as any task does
        need = need._replace(disk=1)
    amount = f"{'up to ' if len(groups) > 1 else ''}{need.only(lacking).spelled()}"

    has = verb(run, "have")
    if None in map(largest.get, lacking):
        shortfall = f"No worker {verb(run, 'be')} able to take them."
    elif not any(group.size.over(largest) for group in groups):
        shortfall = f"No one worker {has} all of that."
    elif lacking == ("gpus",) and not largest.gpus:
        shortfall = f"No worker {has} a GPU."
    elif "disk" in lacking and any(worker.running == 0 and worker.used.disk for worker in run.lists.workers or ()):
        shortfall = f"The largest worker {has} {largest.only(lacking).spelled()} free."
    else:
        shortfall = f"The largest worker {has} {largest.only(lacking).spelled()}."

    advice, more = "Lower the request", supply(groups, run)
    most = largest.get(lacking[0])
    if run.application and lacking in (("cores",), ("memory",)) and most:
        advice += f" ({applications.request(run, lacking[0], int(most))})"
    advice += f", or {more.fitting}"
    if "disk" in lacking:
        advice += f", where the disk has {words.megabytes(need.disk)} free and room for the inputs too"
    if any(not other.size.over(need) for other in smaller):
        advice += " (smaller tasks may take it first, unless these have a higher priority)"
    # A worker takes all of its machine's cores, memory and disk, but no GPU, unless it is told otherwise.
    if any("gpus" in group.hidden for group in groups):
        advice = f"{phrases.hidden_request(['gpus'])} If they do, add --gpus. {advice}"

    kinds = words.listing(map(phrases.resource, lacking))
    return Finding(
        Code.TOO_BIG,
        State.STUCK,
        phrases.brief(groups[0].category, phrases.likely(f"needs more {kinds}", certain)),
        f"{phrases.waiting(run, groups, 'need', certain)} {amount}. {shortfall}",
        phrases.lead_in(advice, more.command),
        more.command,
        resources=lacking,
        certain=certain,
    )


def workers_blocked(run: Run) -> Iterator[Finding]:
    workers = run.lists.workers or ()
    for groups in by_category(one for one in run.waiting if one.blocked and one.blocked == one.if_empty).values():
        hosts = sorted({words.name(workers[index].host or "") for one in groups for index in one.blocked})
        more = supply(groups, run)
        unblock = "Call unblock_host()" if spelling(run, "block-host") else "Unblock the host"
        advice = f"{unblock} in the application, or {more.action} on another host"
        if run.ending:
            advice = "Next time, start workers on hosts that the application does not block"
        command = None if run.ending else more.command
        finding = Finding(
            Code.WORKERS_BLOCKED,
            State.STUCK,
            phrases.brief(groups[0].category, "fits only blocked hosts"),
            f"{phrases.waiting(run, groups, 'fit')} only workers on blocked hosts: {words.listing(hosts)}.",
            phrases.lead_in(advice, command),
            command,
        )
        yield phrases.about(groups, with_cap(finding, run))
