"""The managers in their order, with foremen under the manager that they serve."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from wqtop.model import State, Status, Totals
from wqtop.model.manager import split_endpoint


def arranged(statuses: Iterable[Status], upstream: dict[str, tuple[str, int]]) -> tuple[Status, ...]:
    """`upstream` has, by a foreman's key, the host and port at which it reaches its manager."""
    ordered = sorted(statuses, key=lambda one: (not one.mine, -one.state, -(one.tasks.waiting or 0), one.name, one.key))
    if not upstream:
        return tuple(ordered)
    places = {(host, one.port): one.key for one in ordered for host in (one.host, split_endpoint(one.key)[0])}
    parents = {key: places[place] for key, place in upstream.items() if places.get(place, key) != key}
    foremen: dict[str, list[Status]] = {}
    for one in ordered:
        if one.key in parents:
            foremen.setdefault(parents[one.key], []).append(replace(one, parent=parents[one.key]))

    def family(manager: Status) -> Iterator[Status]:
        ahead = [manager]
        while ahead:
            yield (one := ahead.pop())
            ahead += reversed(foremen.pop(one.key, ()))

    rows = [member for one in ordered if one.key not in parents for member in family(one)]
    circular = [replace(one, parent=None) for orphans in foremen.values() for one in orphans]
    return (*rows, *circular)


def totals(statuses: Sequence[Status]) -> Totals:
    """A manager counts its foreman as a worker, and the foreman's tasks as its own."""
    listed = {status.key for status in statuses}
    active = [status for status in statuses if not status.ended]
    roots = [status for status in active if status.parent not in listed]
    workers = _sum([status.manager.workers.connected for status in active])
    states = Counter(status.state for status in statuses)
    return Totals(
        stuck=states[State.STUCK],
        warning=states[State.WARNING],
        waiting=_sum([status.tasks.waiting for status in roots]),
        running=_sum([status.tasks.running for status in roots]),
        workers=workers and max(workers - (len(active) - len(roots)), 0),
    )


def _sum(figures: list[int | None]) -> int | None:
    return None if figures and figures.count(None) == len(figures) else sum(filter(None, figures))
