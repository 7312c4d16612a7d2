"""From a dossier to the evidence that the rules judge, and on to the Status that is shown."""

from wqtop import words
from wqtop.diagnosis import commands
from wqtop.diagnosis.categories import categories
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.verdict import Verdict
from wqtop.model import Sample, State, Status
from wqtop.model.manager import split_endpoint
from wqtop.monitor import trend
from wqtop.monitor.dossier import Dossier
from wqtop.monitor.options import Options

_WORST_SKEW = 1800
_CONTACT = {
    "password": "It wants a password",
    "refused": "It refuses our connection",
    "unreachable": "It cannot be reached from here",
}


def evidence(dossier: Dossier, options: Options, catalog_heard: float | None) -> Evidence:
    """Ages run only as far as the last reading that could have brought news: a catalog that is down ends no manager."""
    listing, trouble, heard = dossier.listing, dossier.trouble, dossier.heard or 0
    live = dossier.source == "live"
    asked = trouble.at if live and trouble else catalog_heard if dossier.source == "catalog" else None
    return Evidence(
        manager=dossier.manager,
        past=dossier.past,
        grace=options.grace,
        at=max(heard, dossier.lists_heard or 0) if live else heard,
        uptime=_uptime(dossier),
        lists=dossier.lists,
        lists_lag=max(heard - (dossier.lists_heard or heard), 0),
        fits=dossier.fits,
        factories=listing.factories if listing else None,
        route=_route(dossier, options),
        live=live,
        closed=dossier.closed,
        kept_us_waiting=dossier.kept_us_waiting,
        age=max((asked or heard) - heard, 0),
        record_age=None if listing is None else max((catalog_heard or listing.heard) - listing.heard, 0),
        trouble=trouble,
    )


def _uptime(dossier: Dossier) -> float | None:
    manager = dossier.manager
    if manager.started is None or dossier.heard is None:
        return None
    accounted = sum(seconds for _, seconds in manager.time)
    if dossier.source != "live":
        uptime = None if manager.reported is None else manager.reported - manager.started
    elif dossier.clock_offset is not None and abs(dossier.clock_offset) < _WORST_SKEW:
        uptime = dossier.heard + dossier.clock_offset - manager.started
    else:
        uptime = dossier.heard - manager.started
        if accounted and 30 < uptime - accounted < _WORST_SKEW:  # its clock is behind ours
            uptime = accounted
    return uptime if uptime is None or uptime >= 0 else accounted


def _address(dossier: Dossier) -> tuple[str | None, int | None]:
    if dossier.named:
        return dossier.named.host, dossier.named.port
    found = dossier.listing.manager if dossier.listing else dossier.manager
    if found.key is None and dossier.source == "live":  # it has left the catalog, and still answers
        return split_endpoint(dossier.key)
    return found.address, found.port


def _route(dossier: Dossier, options: Options) -> tuple[str, ...] | None:
    listing = dossier.listing
    host, port = _address(dossier)
    return commands.route(
        dossier.manager,
        by_name=listing is not None and listing.unique and listing.manager.project == dossier.manager.project,
        catalog=listing.catalog if listing else None,
        host=host,
        port=port,
        tls=options.tls and dossier.named is not None,
        server_name=options.server_name if dossier.named else None,
        password=dossier.trouble is not None and dossier.trouble.cause == "password",
    )


def status(dossier: Dossier, facts: Evidence, verdict: Verdict, history: tuple[Sample, ...], user: str) -> Status:
    manager = dossier.manager
    host, port = _address(dossier)
    moving = verdict.state < State.PENDING and dossier.trouble is None
    return Status(
        key=dossier.key,
        manager=manager,
        host=(dossier.listing and dossier.listing.manager.host) or host,
        port=port,
        mine=manager.owner == user,
        named=dossier.named is not None,
        source=dossier.source,
        heard=None if dossier.source == "file" and manager.reported is None else dossier.heard,
        depth=verdict.depth,
        state=verdict.state,
        since=verdict.since,
        uptime=facts.uptime,
        tasks=facts.tasks,
        findings=verdict.findings,
        categories=categories(facts, verdict.findings),
        fits=dossier.fits,
        lists=dossier.lists,
        route=facts.route,
        factories=facts.factories,
        time_shares=dossier.past.effort.shares,
        trend=history,
        per_minute=trend.per_minute(history),
        drains_in=trend.drains_in(history) if moving else None,
        trouble=dossier.trouble.message if dossier.trouble else None,
        limits=tuple(_limits(dossier)),
        period=dossier.period or dossier.lists.period,
        tasks_heard=dossier.tasks_heard,
    )


def _limits(dossier: Dossier) -> list[str]:
    lists, trouble, limits = dossier.lists, dossier.trouble, []
    if trouble and dossier.heard is not None and not dossier.closed:
        why = _CONTACT.get(trouble.cause) or f"Asked directly: {trouble.message}"
        whose = "its last" if dossier.source == "live" else "the catalog's"
        limits.append(f"{why}, so these are {whose} figures.")
    if lists.task_cost is not None and lists.groups is None:
        limits.append(
            f"Judged without the task list, which would stall the manager for about {lists.task_cost:.1f} s "
            "(T or --all-tasks fetches it)."
        )
    for what, period in (("Asked", dossier.period), ("Its lists are read", lists.period)):
        if period:
            limits.append(f"{what} only every {words.duration(period)}, to keep the cost of watching low.")
    limits += [f"Its {fault}." for fault in lists.faults]
    if dossier.manager.garbled:
        limits.append(f"Unreadable in its record: {words.listing(dossier.manager.garbled)}.")
    return limits
