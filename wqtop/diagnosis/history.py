"""What the rules need to remember of one run of a manager, folded from its readings."""

from itertools import islice

from msgspec.structs import replace

from wqtop.diagnosis.pool import members
from wqtop.diagnosis.progress import Effort, Progress, Resends, advanced, effort, resends
from wqtop.model import Fit, Lists, Manager, Resources, Value

_WATCHED_WORKERS = 32

OpeningKey = tuple[str, Resources, str | None]


class Opening(Value, frozen=True):
    """Some worker has had room for the same waiting tasks in every reading since `since`."""

    since: float
    witnessed: bool
    """The reading before that had no such room, so it has not lasted longer."""
    readings: int
    count: int
    ids: tuple[int, int] | None
    workers: frozenset[tuple[str, int | None]]
    """Some of the workers with room, and how many tasks each has done."""
    steady: bool = False
    """One of them has finished nothing since the last reading, so its room is no passing gap."""
    moved: bool = False
    """Some of the category's tasks left the queue since the last reading."""
    outcomes: int = 0


class History(Value, frozen=True):
    manager: Manager | None = None
    at: float = 0
    first_seen: float = 0
    overall: Progress | None = None
    categories: dict[str, Progress] = {}
    resends: Resends = Resends()
    effort: Effort = Effort()
    dispatching: bool = False
    """It sent out tasks between the last two summaries."""
    idle_since: float | None = None
    """Since when workers have stood idle beside waiting tasks, with nothing sent."""
    released_before: int = 0
    """`workers_released` at the summary before the last."""
    list_readings: int = 0
    openings: dict[OpeningKey, Opening] = {}
    uses_libraries: bool = False


def after_summary(past: History, manager: Manager, at: float) -> History:
    earlier, elapsed = past.manager, max(at - past.at, 0)
    worked = max((manager.task_seconds or 0) - ((earlier and earlier.task_seconds) or 0), 0)
    final_failures = _final_failures(manager)
    ran = {one.name for one in earlier.categories if one.tasks.running} if earlier else set()
    categories = {}
    for category in manager.categories:
        # A category counts attempts that were retried as failed; the manager counts only a task's last.
        failed = max((category.tasks.failed or 0) - manager.resized, 0)
        failed = failed if final_failures is None else min(failed, final_failures)
        before = past.categories.get(category.name, Progress(marked=at) if earlier and earlier.categories else None)
        progress = advanced(before, category.tasks.succeeded or 0, failed, worked, at)
        resumed = earlier and category.tasks.running and category.name not in ran
        categories[category.name] = replace(progress, resumed=at) if resumed else progress
    unlisted_failures = max((final_failures or 0) - sum(one.tasks.failed or 0 for one in manager.categories), 0)
    dispatching = earlier is not None and manager.dispatched != earlier.dispatched
    idle = manager.tasks.waiting and manager.workers.machines and manager.tasks.running == 0
    return replace(
        past,
        manager=replace(manager, record=b"{}"),
        at=at,
        first_seen=past.first_seen if earlier else at,
        overall=advanced(past.overall, manager.tasks.succeeded or 0, unlisted_failures, worked, at),
        categories=categories,
        resends=resends(past.resends, earlier, manager, at, elapsed),
        effort=effort(past.effort, earlier, manager, elapsed),
        dispatching=dispatching,
        idle_since=None if not idle else at if dispatching or past.idle_since is None else past.idle_since,
        released_before=(earlier and earlier.workers.released) or 0,
    )


def _final_failures(manager: Manager) -> int | None:
    """TaskVine counts a library that was lost with its worker as failed, though no task has left the queue."""
    tasks = manager.tasks
    if not (manager.engine == "vine" and manager.resent and manager.categories and manager.submitted and tasks.failed):
        return tasks.failed
    return min(tasks.failed, max(manager.submitted - tasks.unfinished - (tasks.succeeded or 0), 0))


def after_lists(past: History, lists: Lists, fits: tuple[Fit, ...], at: float) -> History:
    groups = {group.key: group for group in lists.groups or ()}
    workers = lists.workers or ()
    openings = {}
    for fit in fits:
        if not fit.room:
            continue
        group = groups.get(fit.group) if fit.group else None
        progress = past.categories.get(fit.category, Progress())
        roomy = (workers[index] for index in islice(members(fit.room), _WATCHED_WORKERS))
        opening = Opening(
            since=at,
            witnessed=past.list_readings > 0,
            readings=1,
            count=fit.count,
            ids=(group.first_id, group.last_id) if group and group.first_id and group.last_id else None,
            workers=frozenset((worker.address, worker.done) for worker in roomy),
            outcomes=progress.succeeded + progress.failed,
        )
        openings[opening_key(fit)] = _continued(past.openings.get(opening_key(fit)), opening)
    return replace(
        past,
        list_readings=past.list_readings + 1,
        openings=openings,
        uses_libraries=past.uses_libraries or any(group.library for group in groups.values()),
    )


def opening_key(fit: Fit) -> OpeningKey:
    return (fit.category, fit.size, fit.library)


def _continued(before: Opening | None, now: Opening) -> Opening:
    if before is None or (before.ids and now.ids and (now.ids[0] > before.ids[1] or now.ids[1] < before.ids[0])):
        return now
    moved = now.count < before.count or now.outcomes != before.outcomes
    return replace(
        now,
        since=now.since if moved else before.since,
        witnessed=moved or before.witnessed,
        readings=before.readings + 1,
        steady=bool(now.workers & before.workers),
        moved=moved,
    )
