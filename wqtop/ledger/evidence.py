"""From a manager's observations to the evidence that the rules judge."""

from msgspec.structs import replace

from wqtop.diagnosis import commands, phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.ledger.observations import Observations
from wqtop.ledger.options import Options
from wqtop.model import Fit, Manager
from wqtop.model.log import RunLog
from wqtop.model.manager import split_endpoint

_LEAST_SKEW = 30
_WORST_SKEW = 1800


def evidence_of(observed: Observations, options: Options, catalog_heard: float | None) -> Evidence:
    listing, heard = observed.listing, observed.heard or 0
    lists_heard = observed.lists_heard or heard
    return Evidence(
        manager=observed.manager,
        history=observed.history,
        grace=options.grace,
        at=max(heard, lists_heard) if observed.source.is_direct else heard,
        source=observed.source,
        uptime=_uptime(observed),
        lists=observed.lists,
        lists_lag=max(heard - lists_heard, 0),
        fits=_as_counted(observed.fits, observed.manager),
        factories=listing.factories if listing else None,
        route=_route(observed, options),
        closed_at=observed.closed_at,
        catalog_heard=catalog_heard if listing else None,
        process=observed.process,
        process_ended=observed.process_ended,
        log=observed.log,
        log_heard=observed.log_heard,
        log_says_alive=observed.log_says_alive,
        clock_offset=observed.clock_offset or 0,
        batch=observed.batch,
        kept_us_waiting=observed.kept_us_waiting,
        age=max((_last_asked(observed, catalog_heard) or heard) - heard, 0),
        record_age=max((catalog_heard or listing.heard) - listing.heard, 0) if listing else None,
        trouble=observed.trouble,
    )


def _as_counted(fits: tuple[Fit, ...], manager: Manager) -> tuple[Fit, ...]:
    """The task list is read a moment after the summary. So that both show one number, the summary's is taken."""
    counted = {category.name: category.tasks.waiting for category in manager.categories}
    changed: dict[int, Fit] = {}
    for group in phrases.by_category(fits):
        if (waiting := counted.get(group[0].category)) is None:
            continue
        flowing = max(group, key=lambda fit: (bool(fit.if_empty), fit.count))
        count = flowing.count + waiting - phrases.count(group)
        if count > 0 and count != flowing.count:
            changed[id(flowing)] = replace(flowing, count=count)
    return tuple(changed.get(id(fit), fit) for fit in fits) if changed else fits


def _last_asked(observed: Observations, catalog_heard: float | None) -> float | None:
    """Ages run only as far as the last reading that could have brought news: a catalog that is down ends no manager."""
    if observed.source.is_saved:
        return None
    if observed.source.is_record:
        return catalog_heard
    return observed.trouble.at if observed.trouble else None


def _uptime(observed: Observations) -> float | None:
    manager, log = observed.manager, observed.log
    if observed.source.is_rebuilt and log:
        return _logged_time(log, observed.lists.clock)
    if manager.started is None or observed.heard is None:
        return None
    accounted = sum(seconds for _, seconds in manager.time)
    if observed.source.is_record:
        uptime = None if manager.reported is None else manager.reported - manager.started
    else:
        uptime = _without_skew(observed.heard - manager.started, observed.clock_offset, accounted)
    return uptime if uptime is None or uptime >= 0 else accounted


def _logged_time(log: RunLog, clock: float | None) -> float | None:
    return clock - log.started if clock and log.started and log.whole else None


def _without_skew(uptime: float, clock_offset: float | None, accounted: float) -> float:
    """`uptime` is by our clock, and `accounted` is the sum of the manager's own activities."""
    if clock_offset is not None and abs(clock_offset) < _WORST_SKEW:
        return uptime + clock_offset
    its_clock_is_behind = accounted and _LEAST_SKEW < uptime - accounted < _WORST_SKEW
    return accounted if its_clock_is_behind else uptime


def address_of(observed: Observations) -> tuple[str | None, int | None]:
    if observed.named:
        return observed.named.host, observed.named.port
    if observed.process and observed.process.port and not observed.listing:
        return observed.process.address, observed.process.port
    found = observed.listing.manager if observed.listing else observed.manager
    if found.key is None and observed.source.is_direct:  # it has left the catalog, and still answers
        return split_endpoint(observed.key)
    return found.address, found.port


def _route(observed: Observations, options: Options) -> tuple[str, ...] | None:
    listing = observed.listing
    host, port = address_of(observed)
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
