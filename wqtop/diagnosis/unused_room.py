"""Room that workers have had for waiting tasks, followed from one reading of the lists to the next."""

from collections.abc import Sequence
from itertools import islice

from msgspec.structs import replace

from wqtop.diagnosis.worker_sets import members
from wqtop.model import Fit, Resources, TaskGroup, Value, Worker

_WATCHED_WORKERS = 32

RoomKey = tuple[str, Resources, str | None]


class UnusedRoom(Value, frozen=True):
    """Some worker has had room for the same waiting tasks in every reading since `since`."""

    since: float
    witnessed: bool
    """The reading before that had no such room, so it has not lasted longer."""
    tasks: int
    ids: tuple[int, int] | None
    """The first and the last of the tasks."""
    workers: frozenset[tuple[str, int | None]]
    """Some of the workers with room, and how many tasks each has done."""
    outcomes: int
    """How many of the category's tasks have ended."""
    readings: int = 1
    steady: bool = False
    """One of those workers has finished nothing since the last reading, so its room is no passing gap."""
    moved: bool = False
    """Some of the category's tasks left the queue since the last reading."""


def room_key(fit: Fit) -> RoomKey:
    return (fit.category, fit.size, fit.library)


def first_seen(
    fit: Fit, group: TaskGroup | None, workers: Sequence[Worker], outcomes: int, at: float, *, witnessed: bool
) -> UnusedRoom:
    with_room = (workers[index] for index in islice(members(fit.room), _WATCHED_WORKERS))
    ids = (group.first_id, group.last_id) if group and group.first_id and group.last_id else None
    return UnusedRoom(at, witnessed, fit.count, ids, frozenset((one.address, one.done) for one in with_room), outcomes)


def continued(before: UnusedRoom | None, now: UnusedRoom) -> UnusedRoom:
    if before is None or _are_other_tasks(before, now):
        return now
    moved = now.tasks < before.tasks or now.outcomes != before.outcomes
    return replace(
        now,
        since=now.since if moved else before.since,
        witnessed=moved or before.witnessed,
        readings=before.readings + 1,
        steady=bool(now.workers & before.workers),
        moved=moved,
    )


def _are_other_tasks(before: UnusedRoom, now: UnusedRoom) -> bool:
    if before.ids is None or now.ids is None:
        return False
    return now.ids[0] > before.ids[1] or now.ids[1] < before.ids[0]
