"""What has to be remembered of a run's earlier readings, folded into a fixed amount of memory."""

import math
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from wqtop.model import Lists, Manager, Resources, Value, WaitingGroup
from wqtop.run.resends import Resends, resends, rise

_STEP_SECONDS = 60  # a catalog's record comes this often
_STEP_OUTCOMES = 10  # a share of fewer means little
_GAP_FADING = 0.9  # one pause long ago should not excuse every later one
_FADING_SECONDS = 60  # a catalog's record comes this often
_WATCHED_WORKERS = 32  # bounds the memory
KEPT_AGES = 5  # only the latest, as the user may have changed the limit
ENOUGH_AGES = 3  # two may agree by chance
_LEAST_AGE = 5  # no batch system gives less, but a task that kills its worker does it at once
AGE_SPREAD = 0.1  # jobs with one limit differ by the time that a worker takes to start

RoomKey = tuple[str, Resources, str | None]


class Outcomes(NamedTuple):
    succeeded: int = 0
    failed: int = 0

    @property
    def total(self) -> int:
        return self.succeeded + self.failed


class OutcomeHistory(Value, frozen=True):
    """How the successes and failures of a manager, or of one category, have gone.

    The recent past moves on in steps of at least a minute and ten outcomes. It spans the last whole step, and the one
    under way.
    """

    outcomes: Outcomes = Outcomes()
    before_recent: Outcomes = Outcomes()
    before_step: Outcomes = Outcomes()
    step_began: float = 0
    last_success: float | None = None
    resumed: float | None = None
    """When it was last seen to begin running tasks after a time with none."""
    longest_gap: float = 0
    """Between two successes, lately."""
    task_seconds: float = 0
    """All the worker time that its successes may have taken: the manager does not count that by category."""

    @property
    def recent(self) -> Outcomes:
        now, start = self.outcomes, self.before_recent
        return Outcomes(max(now.succeeded - start.succeeded, 0), max(now.failed - start.failed, 0))


class TimeUse(Value, frozen=True):
    """Where a manager's time has gone and what its workers got done meanwhile, weighted towards the last minute."""

    spent: tuple[tuple[str, float], ...] = ()
    """Seconds for each of the manager's activities."""
    task_seconds: float = 0
    succeeded: float = 0
    whole_run: bool = True
    """These are the totals since the start, for lack of anything more recent."""
    under_load: bool = False
    """Tasks waited beside workers throughout."""

    @classmethod
    def since_start(cls, manager: Manager) -> "TimeUse":
        return cls(manager.time, manager.task_seconds or 0, manager.tasks.succeeded or 0)

    @property
    def seconds(self) -> float:
        return sum(seconds for _, seconds in self.spent)

    @property
    def shares(self) -> tuple[tuple[str, float], ...]:
        total = self.seconds
        return tuple((activity, seconds / total) for activity, seconds in self.spent) if total else ()

    @property
    def in_application(self) -> float:
        return dict(self.shares).get("application", 0)

    @property
    def in_transfers(self) -> float:
        shares = dict(self.shares)
        return shares.get("sending", 0) + shares.get("receiving", 0)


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


class Lifetimes(Value, frozen=True):
    """How old the workers were that have left the worker list."""

    at: float | None = None
    """The time of the last list, by the manager's clock."""
    starts: dict[str, float] = {}
    """Of the workers in that list, by address."""
    ended: tuple[tuple[float, float], ...] = ()
    """For each of the last departures, the least and the most that the worker's age can have been."""

    @property
    def common_age(self) -> float | None:
        """The age at which they all left, if there is one."""
        if len(self.ended) < ENOUGH_AGES:
            return None
        least, most = max(low for low, _ in self.ended), min(high for _, high in self.ended)
        # Wide bounds would agree with any age, so only narrow ones count.
        sharp = sum(high - low <= max(_LEAST_AGE, low / 2) for low, high in self.ended)
        agree = least <= most + max(1, AGE_SPREAD * most)
        return (least + most) / 2 if sharp >= ENOUGH_AGES and agree and least >= _LEAST_AGE else None


class History(Value, frozen=True):
    manager: Manager | None = None
    """The last summary, of the time `at`."""
    at: float = 0
    first_seen: float = 0
    overall: OutcomeHistory = OutcomeHistory()
    """All successes, and those failures that no listed category accounts for."""
    categories: dict[str, OutcomeHistory] = {}
    resends: Resends = Resends()
    time_use: TimeUse = TimeUse()
    dispatching: bool = False
    """It sent out tasks between the last two summaries."""
    last_sent: float | None = None
    last_ended: float | None = None
    """When a summary last showed that a task had been sent, and that one had ended."""
    idle_since: float | None = None
    """Since when workers have stood idle beside waiting tasks, with nothing sent."""
    released_before: int = 0
    """`workers.released` at the summary before the last."""
    list_readings: int = 0
    unused_room: dict[RoomKey, UnusedRoom] = {}
    uses_libraries: bool = False
    lifetimes: Lifetimes = Lifetimes()

    def of(self, category: str) -> OutcomeHistory:
        return self.categories.get(category, OutcomeHistory())

    def room_of(self, group: WaitingGroup, lists: Lists) -> UnusedRoom | None:
        """Where the task list is too long to fetch, the group's size may have been told otherwise before."""
        room = self.unused_room.get(room_key(group))
        if room is None and lists.task_cost is not None:
            return next((one for (category, _, _), one in self.unused_room.items() if category == group.category), None)
        return room


def room_key(group: WaitingGroup) -> RoomKey:
    return (group.category, group.size, group.library)


def after_summary(history: History, manager: Manager, at: float) -> History:
    earlier, elapsed = history.manager, max(at - history.at, 0)
    worked = _seconds_added(earlier.task_seconds if earlier else None, manager.task_seconds)
    outcomes = Outcomes(manager.tasks.succeeded or 0, manager.unlisted_failures)
    dispatching = earlier is not None and manager.dispatched != earlier.dispatched
    idle_since = None
    if manager.tasks.waiting and manager.workers.machines and manager.tasks.running == 0:
        idle_since = at if dispatching or history.idle_since is None else history.idle_since
    return replace(
        history,
        manager=manager,
        at=at,
        first_seen=history.first_seen if earlier else at,
        overall=_advanced(history.overall if earlier else None, outcomes, worked, at),
        categories=_categories(history, manager, worked, at),
        resends=resends(history.resends, earlier, manager, at, elapsed),
        time_use=_time_use(history.time_use, earlier, manager, elapsed),
        dispatching=dispatching,
        last_sent=at if dispatching else history.last_sent,
        last_ended=at if earlier and _ended(manager) != _ended(earlier) else history.last_ended,
        idle_since=idle_since,
        released_before=(earlier.workers.released or 0) if earlier else 0,
    )


def _ended(manager: Manager) -> tuple[int | None, int | None]:
    return manager.tasks.done, manager.tasks.failed


def _categories(history: History, manager: Manager, worked: float, at: float) -> dict[str, OutcomeHistory]:
    listed_before = history.manager.categories if history.manager else ()
    # A category that appears beside known ones has had all its outcomes since the last reading.
    newcomer = OutcomeHistory(step_began=at) if listed_before else None
    ran = {category.name for category in listed_before if category.tasks.running}
    categories = {}
    for category in manager.categories:
        outcomes = Outcomes(category.tasks.succeeded or 0, category.final_failures)
        progress = _advanced(history.categories.get(category.name, newcomer), outcomes, worked, at)
        if history.manager and category.tasks.running and category.name not in ran:
            progress = replace(progress, resumed=at)
        categories[category.name] = progress
    return categories


def _advanced(before: OutcomeHistory | None, outcomes: Outcomes, worked: float, at: float) -> OutcomeHistory:
    """`worked` is the manager's worker time since the last reading. `before` is None at the first one."""
    if before is None:
        return OutcomeHistory(outcomes, before_step=outcomes, step_began=at, task_seconds=worked)
    if outcomes == before.outcomes:
        return before
    now = replace(before, outcomes=outcomes)
    if at - before.step_began >= _STEP_SECONDS and outcomes.total - before.before_step.total >= _STEP_OUTCOMES:
        now = replace(now, before_recent=before.before_step, before_step=outcomes, step_began=at)
    if outcomes.succeeded <= before.outcomes.succeeded:
        return now
    gap = 0 if before.last_success is None else at - before.last_success
    longest_gap = max(gap, before.longest_gap * _GAP_FADING)
    return replace(now, last_success=at, longest_gap=longest_gap, task_seconds=before.task_seconds + worked)


def _time_use(before: TimeUse, earlier: Manager | None, manager: Manager, elapsed: float) -> TimeUse:
    if earlier is None:
        return TimeUse.since_start(manager)
    under_load = bool(earlier.tasks.waiting and manager.workers.machines)
    begins_anew = before.whole_run or under_load != before.under_load
    weight = 0 if begins_anew else math.exp(-elapsed / _FADING_SECONDS)
    kept, then = dict(before.spent), dict(earlier.time)
    return TimeUse(
        spent=tuple(
            (activity, kept.get(activity, 0) * weight + _seconds_added(then.get(activity, now), now))
            for activity, now in manager.time
        ),
        task_seconds=before.task_seconds * weight + _seconds_added(earlier.task_seconds, manager.task_seconds),
        succeeded=before.succeeded * weight + rise(earlier.tasks.succeeded, manager.tasks.succeeded),
        whole_run=False,
        under_load=under_load,
    )


def _seconds_added(earlier: float | None, later: float | None) -> float:
    return max((later or 0) - (earlier or 0), 0)


def after_lists(history: History, lists: Lists, waiting: tuple[WaitingGroup, ...], at: float) -> History:
    listed = {group.key: group for group in lists.groups or ()}
    workers = lists.workers or ()
    rooms = {}
    for group in waiting:
        if not group.room:
            continue
        tasks = listed.get(group.key) if group.key else None
        with_room = (workers[index] for index in islice(group.room, _WATCHED_WORKERS))
        room = UnusedRoom(
            since=at,
            witnessed=history.list_readings > 0,
            tasks=group.count,
            ids=(tasks.first_id, tasks.last_id) if tasks and tasks.first_id and tasks.last_id else None,
            workers=frozenset((worker.address, worker.done) for worker in with_room),
            outcomes=history.of(group.category).outcomes.total,
        )
        rooms[room_key(group)] = _continued(history.room_of(group, lists), room)
    return replace(
        history,
        list_readings=history.list_readings + 1,
        unused_room=rooms,
        lifetimes=_lifetimes(history.lifetimes, lists, at),
        uses_libraries=history.uses_libraries or any(group.library for group in listed.values()),
    )


def _continued(before: UnusedRoom | None, now: UnusedRoom) -> UnusedRoom:
    if before is None:
        return now
    if before.ids and now.ids and (now.ids[0] > before.ids[1] or now.ids[1] < before.ids[0]):
        return now  # these are other tasks
    moved = now.tasks < before.tasks or now.outcomes != before.outcomes
    return replace(
        now,
        since=now.since if moved else before.since,
        witnessed=moved or before.witnessed,
        readings=before.readings + 1,
        steady=bool(now.workers & before.workers),
        moved=moved,
    )


def _lifetimes(before: Lifetimes, lists: Lists, at: float) -> Lifetimes:
    if lists.workers is None:
        return before
    now = at if lists.clock is None else lists.clock
    starts = {worker.address: worker.started for worker in lists.workers if worker.started}
    gone = [start for address, start in before.starts.items() if address not in starts]
    if not gone or before.at is None:
        return Lifetimes(now, starts, before.ended)
    # Workers that came together and went together prove nothing, so each list adds one departure at most.
    return Lifetimes(now, starts, (*before.ended, (before.at - gone[0], now - gone[0]))[-KEPT_AGES:])
