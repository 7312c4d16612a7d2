"""Waiting tasks that no connected worker can take: there is none, each is too small, or its host is blocked."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from wqtop import words
from wqtop.advice import cures, phrases
from wqtop.advice.submit import supply
from wqtop.facts.pool import capacity, members
from wqtop.facts.run import Run
from wqtop.model import RESOURCES, Cause, Code, Finding, Resources, State, WaitingGroup
from wqtop.model.causes import WORKERS_HAVE_IT, Wording
from wqtop.model.lists import by_category
from wqtop.rules.queued_workers import with_queue

_STRANGERS = 2
_YOUNG_SECONDS = 120
_RIVALS_TRIED = 100
_READ_ITS_OUTPUT = "The factory's output would tell why none has come. "


class _Story(NamedTuple):
    """What became of the workers."""

    brief: str
    full: str
    check: str = ""
    cause: Cause | None = None


def no_workers(run: Run) -> Iterator[Finding]:
    if run.machines != 0 or not run.waiting or run.is_outside_wait or run.is_spared:
        return
    story = _story(run)
    too_early = story.cause is None and run.is_first_record
    if too_early:
        full = "likely no worker has joined, though a first record never shows one"
        story = story._replace(brief="likely no worker yet", full=full)
    factories, factory_check = ("", "") if run.ending else _factories(run)
    most = Resources.most(group.size for group in run.waiting)
    gpus = f" They need up to {words.count(most.gpus, 'GPU')} each." if most.gpus else ""
    more = supply(run.waiting, run)
    finding = Finding(
        Code.NO_WORKERS,
        State.STUCK,
        story.brief,
        f"{phrases.waiting(run.waiting, 'wait')}, and {story.full}.{gpus}{factories}",
        phrases.lead_in(f"{story.check or factory_check}{more.action.capitalize()}", more.command),
        more.command,
        cause=story.cause,
        certain=not too_early,
        at_least=run.uptime if run.manager.workers.joined == 0 else None,
        just_begun=too_early,
    )
    finding = phrases.about(run.waiting, finding)
    if not run.ending:
        finding = with_queue(finding, run.waiting, run)
        yield replace(finding, advice_if_quoted=finding.advice.replace(_READ_ITS_OUTPUT, "Mend what is quoted. "))
    elif not too_early:
        yield replace(finding, advice=story.check.strip(), command=None)


def _story(run: Run) -> _Story:
    workers, other_engine = run.manager.workers, run.manager.engine_facts.other_name
    if workers.connected and run.lists.workers != ():
        return _Story("its foreman has no workers", "only foremen without any worker are connected")
    if rejected := run.rejections:
        fault = Wording(rejected.cause.sentence, rejected.cause.cure)
        if rejected.other_engine:
            fault = Wording(f"are {other_engine}'s", f"{other_engine}'s workers cannot serve this manager.")
        elif rejected.cause in WORKERS_HAVE_IT and not rejected.manager_has_it:
            fault = WORKERS_HAVE_IT[rejected.cause]
        elif rejected.cause is Cause.PROTOCOL and run.manager.version:
            fault = fault._replace(cure=f"{fault.cure[:-1]} ({words.name(run.manager.version)}).")
        full = f"workers are turned away because they {fault.sentence} ({words.count(rejected.count, 'time')})"
        return _Story(f"workers {fault.sentence}", full, f"{fault.cure} ", rejected.cause)
    if workers.joined is None:
        return _Story("no workers", "no worker is connected")
    if workers.joined:
        ways = {"idled out": workers.idled_out, "lost": workers.lost, "released": workers.released}
        ways["removed by the manager"] = (workers.dismissed or 0) + (workers.slow or 0)
        how = ", ".join(f"{amount:,} {way}" for way, amount in ways.items() if amount)
        who = "its only worker has" if workers.joined == 1 else f"its {workers.joined:,} workers have"
        return _Story("all workers have left", f"{who} left ({how})" if how else f"{who} left")

    never = f"no worker has joined in {words.duration(run.uptime)}" if run.uptime else "no worker has joined"
    brief = never if (run.uptime or 0) >= _YOUNG_SECONDS else "no worker has joined yet"
    if (workers.never_joined or 0) < _STRANGERS:
        return _Story(brief, never)
    return _Story(  # the counters cannot tell a rejected worker from a port scan or a monitor
        brief,
        f"{never}; {workers.never_joined:,} connections came and went without joining",
        f"If those were workers, check that they are not {other_engine}'s, and match its version, TLS and password. ",
    )


def _factories(run: Run) -> tuple[str, str]:
    """What its factories do, and what to check."""
    factories = run.factories
    if run.batch.factories and not factories:
        process = run.batch.factories[0].pid
        where = f"here as process {process}" if process else "on the same machine"
        return f" Its factory runs {where}.", _READ_ITS_OUTPUT
    if factories is None:
        return "", ""
    if not factories:
        return " No factory serves it.", ""
    if any(factory.shared for factory in factories):
        coming = sum(factory.to_connect or 0 for factory in factories)
        return f" Its factory serves other managers too, and has {words.count(coming, 'worker')} on the way.", ""
    if submitted := sum(factory.submitted or 0 for factory in factories):
        flag = run.manager.engine_facts.factory_debug_flag
        where = f"{flag} keeps their logs" if flag else "each writes a worker.log"
        return (
            f" Its factory has submitted {words.count(submitted, 'worker')}, of which none is connected.",
            f"Check whether the factory's jobs are queued in the batch system or die on start ({where}). ",
        )
    return " Its factory has no worker submitted.", _READ_ITS_OUTPUT


def too_big(run: Run) -> Iterator[Finding]:
    misfits = [group for group in run.waiting if group.lacking and not group.if_empty]
    # An inferred size is only an estimate, and tasks of the category that run refute it.
    misfits = [group for group in misfits if group.key or not run.running[group.category]]
    if run.ending and not run.ending.settled:  # as a run ends, its large workers may be the first to go
        misfits = list(filter(run.never_fitted, misfits))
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
            yield replace(finding, advice="Next time, lower the request or start larger workers.", command=None)
        else:
            yield with_queue(finding, groups, run)


def _no_disk(groups: list[WaitingGroup], run: Run) -> Finding:
    """A worker offers only the space that is free where it works, so neither a request nor --disk is at fault."""
    who = "its only worker has" if run.machines == 1 else "every worker has"
    return Finding(
        Code.TOO_BIG,
        State.STUCK,
        "workers have no free disk",
        f"{phrases.waiting(groups, 'wait')}, and {who} 0 MB of free disk. Every task needs some.",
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

    if None in map(largest.get, lacking):
        shortfall = "No worker is able to take them."
    elif not any(group.size.over(largest) for group in groups):
        shortfall = "Each exists on some worker, but none has them together."
    elif lacking == ("gpus",) and not largest.gpus:
        shortfall = "No worker has a GPU."
    elif "disk" in lacking and any(worker.running == 0 and worker.used.disk for worker in run.lists.workers or ()):
        shortfall = f"The largest worker has {largest.only(lacking).spelled()} beside its cache."
    else:
        shortfall = f"The largest worker has {largest.only(lacking).spelled()}."

    advice, more = "Lower the request", supply(groups, run)
    most = largest.get(lacking[0])
    if run.application and lacking in (("cores",), ("memory",)) and most:
        advice += f" ({cures.request(run, lacking[0], int(most))})"
    advice += f", or {more.fitting}"
    if "disk" in lacking:
        advice += f", where the disk has {words.number(need.disk)} MB free and room for the inputs too"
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
        f"{phrases.waiting(groups, phrases.likely('need', certain))} {amount}. {shortfall}",
        phrases.lead_in(advice, more.command),
        more.command,
        resources=lacking,
        certain=certain,
    )


def workers_blocked(run: Run) -> Iterator[Finding]:
    workers = run.lists.workers or ()
    for groups in by_category(one for one in run.waiting if one.blocked and one.blocked == one.if_empty).values():
        hosts = sorted({words.name(workers[index].host or "") for one in groups for index in members(one.blocked)})
        more = supply(groups, run)
        advice = f"Call unblock_host() in the application, or {more.action} on another host"
        if run.ending:
            advice = "Next time, start workers on hosts that the application does not block"
        command = None if run.ending else more.command
        finding = Finding(
            Code.WORKERS_BLOCKED,
            State.STUCK,
            phrases.brief(groups[0].category, "fits only blocked hosts"),
            f"{phrases.waiting(groups, 'fit')} only workers on blocked hosts: {words.listing(hosts)}.",
            phrases.lead_in(advice, command),
            command,
        )
        yield phrases.about(groups, finding)
