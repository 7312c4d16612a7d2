"""From a observed to the evidence that the rules judge, and on to the Status that is shown."""

from wqtop import words
from wqtop.diagnosis import commands
from wqtop.diagnosis.categories import categories
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.verdict import Verdict
from wqtop.ledger import trend
from wqtop.ledger.observations import Observations
from wqtop.ledger.options import Options
from wqtop.model import Sample, Source, State, Status
from wqtop.model.manager import split_endpoint

_WORST_SKEW = 1800
_CONTACT = {
    "password": "It wants a password",
    "refused": "It refuses our connection",
    "unreachable": "It cannot be reached from here",
}


def evidence(observed: Observations, options: Options, catalog_heard: float | None) -> Evidence:
    """Ages run only as far as the last reading that could have brought news: a catalog that is down ends no manager."""
    listing, trouble, heard = observed.listing, observed.trouble, observed.heard or 0
    live = observed.source == "live"
    asked = trouble.at if live and trouble else catalog_heard if observed.source == "catalog" else None
    return Evidence(
        manager=observed.manager,
        past=observed.past,
        grace=options.grace,
        at=max(heard, observed.lists_heard or 0) if live else heard,
        uptime=_uptime(observed),
        lists=observed.lists,
        lists_lag=max(heard - (observed.lists_heard or heard), 0),
        fits=observed.fits,
        factories=listing.factories if listing else None,
        route=_route(observed, options),
        live=live,
        closed=observed.closed,
        kept_us_waiting=observed.kept_us_waiting,
        age=max((asked or heard) - heard, 0),
        record_age=None if listing is None else max((catalog_heard or listing.heard) - listing.heard, 0),
        trouble=trouble,
    )


def _uptime(observed: Observations) -> float | None:
    manager = observed.manager
    if manager.started is None or observed.heard is None:
        return None
    accounted = sum(seconds for _, seconds in manager.time)
    if observed.source != "live":
        uptime = None if manager.reported is None else manager.reported - manager.started
    elif observed.clock_offset is not None and abs(observed.clock_offset) < _WORST_SKEW:
        uptime = observed.heard + observed.clock_offset - manager.started
    else:
        uptime = observed.heard - manager.started
        if accounted and 30 < uptime - accounted < _WORST_SKEW:  # its clock is behind ours
            uptime = accounted
    return uptime if uptime is None or uptime >= 0 else accounted


def _address(observed: Observations) -> tuple[str | None, int | None]:
    if observed.named:
        return observed.named.host, observed.named.port
    found = observed.listing.manager if observed.listing else observed.manager
    if found.key is None and observed.source == "live":  # it has left the catalog, and still answers
        return split_endpoint(observed.key)
    return found.address, found.port


def _route(observed: Observations, options: Options) -> tuple[str, ...] | None:
    listing = observed.listing
    host, port = _address(observed)
    return commands.route(
        observed.manager,
        by_name=listing is not None and listing.unique and listing.manager.project == observed.manager.project,
        catalog=listing.catalog if listing else None,
        host=host,
        port=port,
        tls=options.tls and observed.named is not None,
        server_name=options.server_name if observed.named else None,
        password=observed.trouble is not None and observed.trouble.cause == "password",
    )


def status(observed: Observations, facts: Evidence, verdict: Verdict, history: tuple[Sample, ...], user: str) -> Status:
    manager = observed.manager
    host, port = _address(observed)
    moving = verdict.state < State.PENDING and observed.trouble is None
    return Status(
        key=observed.key,
        manager=manager,
        host=(observed.listing and observed.listing.manager.host) or host,
        port=port,
        mine=manager.owner == user,
        named=observed.named is not None,
        source=Source(observed.source),
        heard=None if observed.source == "file" and manager.reported is None else observed.heard,
        depth=verdict.depth,
        state=verdict.state,
        since=verdict.since,
        uptime=facts.uptime,
        tasks=facts.tasks,
        findings=verdict.findings,
        categories=categories(facts, verdict.findings),
        fits=observed.fits,
        lists=observed.lists,
        route=facts.route,
        factories=facts.factories,
        time_shares=observed.past.effort.shares,
        trend=history,
        per_minute=trend.per_minute(history),
        drains_in=trend.drains_in(history) if moving else None,
        trouble=observed.trouble.message if observed.trouble else None,
        limits=tuple(_limits(observed)),
        period=observed.period or observed.lists.period,
        tasks_heard=observed.tasks_heard,
        needs_second_reading=bool(observed.past.openings) or any(one.provisional for one in verdict.findings),
    )


def _limits(observed: Observations) -> list[str]:
    lists, trouble, limits = observed.lists, observed.trouble, []
    if trouble and observed.heard is not None and not observed.closed:
        why = _CONTACT.get(trouble.cause) or f"Asked directly: {trouble.message}"
        whose = "its last" if observed.source == "live" else "the catalog's"
        limits.append(f"{why}, so these are {whose} figures.")
    if lists.task_cost is not None and lists.groups is None:
        limits.append(
            f"Judged without the task list, which would stall the manager for about {lists.task_cost:.1f} s "
            "(T or --all-tasks fetches it)."
        )
    for what, period in (("Asked", observed.period), ("Its lists are read", lists.period)):
        if period:
            limits.append(f"{what} only every {words.duration(period)}, to keep the cost of watching low.")
    limits += [f"Its {fault}." for fault in lists.faults]
    if observed.manager.garbled:
        limits.append(f"Unreadable in its record: {words.listing(observed.manager.garbled)}.")
    return limits
