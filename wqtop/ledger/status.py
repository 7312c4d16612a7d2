"""From a verdict to the Status that is shown."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis.categories import categories
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.verdict import Verdict
from wqtop.ledger import trend
from wqtop.ledger.evidence import address_of
from wqtop.ledger.observations import Observations
from wqtop.ledger.options import Options
from wqtop.model import Sample, State, Status, Trouble

_CONTACT = {
    "password": "It wants a password",
    "refused": "It refuses our connection",
    "unreachable": "It cannot be reached from here",
}


def status_of(
    observed: Observations, evidence: Evidence, verdict: Verdict, samples: tuple[Sample, ...], options: Options
) -> Status:
    manager = observed.manager
    address, port = address_of(observed)
    is_moving = verdict.state < State.PENDING and observed.trouble is None
    return Status(
        key=observed.key,
        manager=manager,
        host=_host_name(observed) or address,
        port=port,
        mine=manager.owner == options.user,
        named=observed.named is not None,
        source=observed.source,
        heard=_heard(observed),
        depth=verdict.depth,
        state=verdict.state,
        since=verdict.since,
        uptime=evidence.uptime,
        tasks=evidence.tasks,
        findings=verdict.findings,
        categories=categories(evidence, verdict.findings),
        fits=observed.fits,
        lists=observed.lists,
        route=evidence.route,
        factories=evidence.factories,
        time_shares=observed.history.effort.shares,
        trend=samples,
        per_minute=trend.per_minute(samples),
        drains_in=trend.drains_in(samples) if is_moving else None,
        trouble=observed.trouble.message if observed.trouble else None,
        limits=tuple(_limits(observed)),
        period=observed.figures.period or observed.lists.period,
        tasks_heard=observed.tasks_heard,
        needs_second_reading=bool(observed.history.unused_room) or any(one.provisional for one in verdict.findings),
        ended=verdict.ended,
    )


def _host_name(observed: Observations) -> str | None:
    return observed.listing.manager.host if observed.listing else None


def _heard(observed: Observations) -> float | None:
    is_undated = observed.source.is_saved and observed.manager.reported is None
    return None if is_undated else observed.heard


def _limits(observed: Observations) -> Iterator[str]:
    lists = observed.lists
    if observed.trouble and observed.heard is not None and not observed.closed:
        yield _whose_figures(observed, observed.trouble)
    if lists.task_cost is not None and lists.groups is None:
        yield (
            f"Judged without the task list, which would stall the manager for about {lists.task_cost:.1f} s "
            "(T or --all-tasks fetches it)."
        )
    for what, period in (("Asked", observed.figures.period), ("Its lists are read", lists.period)):
        if period:
            yield f"{what} only every {words.duration(period)}, to keep the cost of watching low."
    yield from (f"Its {fault}." for fault in lists.faults)
    if observed.manager.garbled:
        yield f"Unreadable in its record: {words.listing(observed.manager.garbled)}."


def _whose_figures(observed: Observations, trouble: Trouble) -> str:
    why = _CONTACT.get(trouble.cause) or f"Asked directly: {trouble.message}"
    whose = "its last" if observed.source.is_direct else "the catalog's"
    return f"{why}, so these are {whose} figures."
