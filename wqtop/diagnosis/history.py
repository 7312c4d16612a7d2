"""What the rules need to remember of one run of a manager, folded from its readings."""

from msgspec.structs import replace

from wqtop.diagnosis import unused_room
from wqtop.diagnosis.effort import Effort, effort
from wqtop.diagnosis.lifetimes import Lifetimes, lifetimes
from wqtop.diagnosis.progress import Outcomes, Progress, RecentWindow, advanced, seconds_added
from wqtop.diagnosis.resends import Resends, resends
from wqtop.diagnosis.unused_room import RoomKey, UnusedRoom, room_key
from wqtop.model import Fit, Lists, Manager, Value


class History(Value, frozen=True):
    """A fixed amount of memory stands for all the earlier readings of a run."""

    manager: Manager | None = None
    """The last summary, of the time `at`."""
    at: float = 0
    first_seen: float = 0
    overall: Progress = Progress()
    """All successes, and those failures that no listed category accounts for."""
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
    unused_room: dict[RoomKey, UnusedRoom] = {}
    uses_libraries: bool = False
    lifetimes: Lifetimes = Lifetimes()

    def of(self, category: str) -> Progress:
        return self.categories.get(category, Progress())


def after_summary(history: History, manager: Manager, at: float) -> History:
    earlier, elapsed = history.manager, max(at - history.at, 0)
    worked = seconds_added(earlier.task_seconds if earlier else None, manager.task_seconds)
    outcomes = Outcomes(manager.tasks.succeeded or 0, manager.unlisted_failures)
    dispatching = earlier is not None and manager.dispatched != earlier.dispatched
    return replace(
        history,
        manager=manager,
        at=at,
        first_seen=history.first_seen if earlier else at,
        overall=advanced(history.overall if earlier else None, outcomes, worked, at),
        categories=_categories(history, manager, worked, at),
        resends=resends(history.resends, earlier, manager, at, elapsed),
        effort=effort(history.effort, earlier, manager, elapsed),
        dispatching=dispatching,
        idle_since=_idle_since(history, manager, dispatching, at),
        released_before=(earlier.workers.released or 0) if earlier else 0,
    )


def _categories(history: History, manager: Manager, worked: float, at: float) -> dict[str, Progress]:
    listed_before = history.manager.categories if history.manager else ()
    # A category that appears beside known ones has had all its outcomes since the last reading.
    newcomer = Progress(window=RecentWindow(step_began=at)) if listed_before else None
    ran = {category.name for category in listed_before if category.tasks.running}
    categories = {}
    for category in manager.categories:
        outcomes = Outcomes(category.tasks.succeeded or 0, category.final_failures)
        progress = advanced(history.categories.get(category.name, newcomer), outcomes, worked, at)
        if history.manager and category.tasks.running and category.name not in ran:
            progress = replace(progress, resumed=at)
        categories[category.name] = progress
    return categories


def _idle_since(history: History, manager: Manager, dispatching: bool, at: float) -> float | None:
    stands_idle = manager.tasks.waiting and manager.workers.machines and manager.tasks.running == 0
    if not stands_idle:
        return None
    return at if dispatching or history.idle_since is None else history.idle_since


def after_lists(history: History, lists: Lists, fits: tuple[Fit, ...], at: float) -> History:
    groups = {group.key: group for group in lists.groups or ()}
    rooms = {}
    for fit in fits:
        if not fit.room:
            continue
        group = groups.get(fit.group) if fit.group else None
        outcomes = history.of(fit.category).outcomes.total
        room = unused_room.first_seen(
            fit, group, lists.workers or (), outcomes, at, witnessed=history.list_readings > 0
        )
        rooms[room_key(fit)] = unused_room.continued(history.unused_room.get(room_key(fit)), room)
    return replace(
        history,
        list_readings=history.list_readings + 1,
        unused_room=rooms,
        lifetimes=lifetimes(history.lifetimes, lists, at),
        uses_libraries=history.uses_libraries or any(group.library for group in groups.values()),
    )
