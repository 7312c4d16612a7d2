"""From a verdict to the Status that is shown."""

from msgspec.structs import replace

from wqtop.diagnosis.categories import categories
from wqtop.diagnosis.evidence import Evidence, stopped
from wqtop.diagnosis.verdict import Verdict
from wqtop.ledger import limits, trend
from wqtop.ledger.evidence import address_of
from wqtop.ledger.observations import Observations
from wqtop.ledger.options import Options
from wqtop.model import Manager, State, Status, TaskCounts


def status_of(
    observed: Observations, evidence: Evidence, verdict: Verdict, samples: trend.Samples, options: Options
) -> Status:
    manager = _manager(observed)
    address, port = address_of(observed)
    whole_run = trend.of_log(observed.log, samples.logged, evidence.log_clock)
    recent = trend.for_rates(samples.own, whole_run)
    pacing = () if verdict.ended else tuple(limits.of_polling(observed))
    return Status(
        key=observed.key,
        manager=manager,
        host=_host_name(observed) or address,
        port=port,
        mine=_is_mine(observed, options.user),
        named=observed.named is not None,
        source=observed.source,
        heard=_heard(observed),
        depth=verdict.depth,
        state=verdict.state,
        since=verdict.since,
        uptime=evidence.uptime,
        tasks=_left(evidence) if verdict.ended else evidence.tasks,
        findings=verdict.findings,
        categories=categories(evidence, verdict.findings, ended=verdict.ended),
        fits=evidence.fits,
        lists=observed.lists,
        route=evidence.route,
        factories=evidence.factories,
        time_shares=observed.history.effort.shares,
        trend=whole_run or samples.own,
        per_minute=None if verdict.ended else trend.per_minute(recent),
        drains_in=trend.drains_in(recent) if _is_moving(observed, verdict) else None,
        trouble=observed.trouble.message if observed.trouble else None,
        limits=(*limits.of_evidence(observed, ended=verdict.ended), *pacing),
        pacing=pacing,
        period=observed.figures.period or observed.lists.period,
        tasks_heard=observed.tasks_heard,
        needs_second_reading=_needs_second_reading(observed, verdict),
        end=verdict.end,
        local_name=_local_name(observed),
        application=evidence.application,
        log=observed.log,
        batch=observed.batch,
    )


def _is_moving(observed: Observations, verdict: Verdict) -> bool:
    return verdict.state < State.PENDING and observed.trouble is None and not verdict.ended


def _left(evidence: Evidence) -> TaskCounts:
    """A log also knows the tasks whose results the application never got."""
    tasks = stopped(evidence.tasks)
    return replace(tasks, waiting=evidence.log.tasks.left) if evidence.log and evidence.source.is_rebuilt else tasks


def _is_mine(observed: Observations, user: str) -> bool:
    return observed.manager.owner == user or observed.process is not None or observed.opened


def _needs_second_reading(observed: Observations, verdict: Verdict) -> bool:
    if verdict.ended:
        return False
    return bool(observed.history.unused_room) or any(finding.provisional for finding in verdict.findings)


def _manager(observed: Observations) -> Manager:
    """Its process tells the engine and the folder before it has answered."""
    manager, process = observed.manager, observed.process
    if process is None or manager.working_dir:
        return manager
    return replace(manager, engine=process.engine, working_dir=process.folder)


def _local_name(observed: Observations) -> str | None:
    if observed.process:
        return observed.process.name
    return observed.log.name if observed.log and observed.opened else None


def _host_name(observed: Observations) -> str | None:
    return observed.listing.manager.host if observed.listing else None


def _heard(observed: Observations) -> float | None:
    if observed.opened and observed.log and observed.log_says_alive is not True:
        return observed.log.last
    is_undated = observed.source.is_saved and observed.manager.reported is None
    return None if is_undated else observed.heard
