"""The managers in their order, with foremen under the manager that they serve."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from wqtop.ledger.entry import Entry
from wqtop.ledger.snapshot import Status, Totals
from wqtop.model import State
from wqtop.model.manager import split_endpoint


def arranged(entries: Sequence[Entry]) -> tuple[Status, ...]:
    ordered = sorted((entry.status for entry in entries), key=_rank)
    parents = _parents(entries, ordered)
    if not parents:
        return tuple(ordered)
    foremen: dict[str, list[Status]] = {}
    for one in ordered:
        if one.key in parents:
            foremen.setdefault(parents[one.key], []).append(replace(one, parent=parents[one.key]))
    rows = [member for one in ordered if one.key not in parents for member in _with_its_foremen(one, foremen)]
    in_a_circle = [replace(one, parent=None) for rest in foremen.values() for one in rest]
    return (*rows, *in_a_circle)


def _rank(status: Status) -> tuple[object, ...]:
    if status.ended:
        return (True, not status.run.mine, -_start(status), status.name, status.key)
    return (False, not status.run.mine, -status.state, -(status.tasks.waiting or 0), status.name, status.key)


def _start(status: Status) -> float:
    return status.run.manager.started or (status.run.log and status.run.log.started) or 0


def _parents(entries: Sequence[Entry], statuses: Sequence[Status]) -> dict[str, str]:
    """By a foreman's key, that of its manager. Only a foreman's record says whom it serves."""
    listings = ((entry.observed.key, entry.observed.listing) for entry in entries)
    upstream = {key: listing.manager.upstream for key, listing in listings if listing and listing.manager.upstream}
    if not upstream:
        return {}
    keys = _keys_by_place(statuses)
    return {key: keys[place] for key, place in upstream.items() if keys.get(place, key) != key}


def _keys_by_place(statuses: Sequence[Status]) -> dict[tuple[str | None, int | None], str]:
    return {(host, one.run.port): one.key for one in statuses for host in (one.run.host, split_endpoint(one.key)[0])}


def _with_its_foremen(manager: Status, foremen: dict[str, list[Status]]) -> Iterator[Status]:
    """The manager and then its foremen, depth first. Each is taken out of `foremen`."""
    ahead = [manager]
    while ahead:
        yield (one := ahead.pop())
        ahead += reversed(foremen.pop(one.key, ()))


def totals(statuses: Sequence[Status]) -> Totals:
    """The header's sums. A manager counts a foreman as a worker, and its tasks as its own; here they count once."""
    listed = {status.key for status in statuses}
    active = {status.key: status for status in statuses if not status.ended}
    roots = [status for status in statuses if status.parent not in listed]
    foremen = sum(status.parent in active for status in active.values())
    connected = _sum([status.run.manager.workers.connected for status in active.values()])
    any_ended = any(status.ended for status in statuses)
    states = Counter(status.state for status in statuses)
    return Totals(
        stuck=states[State.STUCK],
        warning=states[State.WARNING],
        pending=states[State.PENDING],
        waiting=_sum([status.tasks.waiting for status in roots if not status.ended]),
        running=_sum([status.tasks.running for status in roots if not status.ended]),
        workers=None if connected is None else max(connected - foremen, 0),
        left=sum(status.tasks.unfinished for status in roots if status.ended) if any_ended else None,
    )


def _sum(figures: list[int | None]) -> int | None:
    return None if figures and figures.count(None) == len(figures) else sum(filter(None, figures))
