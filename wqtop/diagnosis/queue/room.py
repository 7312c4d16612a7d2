"""Room that workers keep having for tasks that wait."""

import math

from wqtop.model import Source, Value, WaitingGroup
from wqtop.run.pool import Ranking
from wqtop.run.run import Run

CONTESTED_SECONDS = 10  # five readings, which seldom all meet a gap


class Room(Value, frozen=True):
    """Room that workers keep having for a group of waiting tasks."""

    lasted: float | None
    """For how long none of the tasks has been sent. None while the room may be passing gaps."""
    steady: bool = True
    """A worker with room has finished nothing since the last reading."""
    moved: bool = False
    """Some of the category's tasks left the queue since the last reading."""


def unused_rooms(run: Run) -> dict[WaitingGroup, Room]:
    if not any(group.room for group in run.waiting):
        return {}
    by_age = Ranking([run.lists.age(worker.started) or 0 for worker in run.lists.workers or ()])
    return {group: room for group in run.waiting if (room := _unused_room(run, group, by_age))}


def _unused_room(run: Run, group: WaitingGroup, by_age: Ranking) -> Room | None:
    """Room that two readings have shown, or that the log of an ended run shows on an idle worker."""
    if not group.room:
        return None
    if run.ending and run.source is Source.LOG:
        return _room_at_the_end(run, group, by_age)
    room = run.history.room_of(group, run.lists)
    if room is None or room.readings < 2:  # one reading may meet the gap between two tasks
        return None
    lasted = run.at - room.since
    is_contested = not room.steady and len(run.waiting) > 1
    if is_contested and lasted < CONTESTED_SECONDS:
        return Room(None, room.steady, room.moved)  # other tasks compete, so two readings may have met two gaps
    if not room.witnessed:  # it was so when we came
        lasted = max(lasted, _oldest_possible(run, group, by_age))
    return Room(min(lasted, _since_last_sign_of_work(run, group.category)), room.steady, room.moved)


def _room_at_the_end(run: Run, group: WaitingGroup, by_age: Ranking) -> Room | None:
    workers = run.lists.workers or ()
    idle = [run.logged_workers[workers[index].address] for index in group.room if workers[index].empty]
    idle_seconds = max((run.clock - (one.last_finish or one.joined or run.clock) for one in idle), default=0)
    lasted = min(idle_seconds, _oldest_possible(run, group, by_age), _since_last_sign_of_work(run, group.category))
    return Room(lasted) if lasted >= CONTESTED_SECONDS else None


def _oldest_possible(run: Run, group: WaitingGroup, by_age: Ranking) -> float:
    """The room is no older than the workers, the tasks, or the library that they call."""
    lists = run.lists
    oldest = (lists.workers or ())[next(iter(by_age.foremost(group.room)))]
    ages = [lists.age(oldest.started) or 0, group.waited]
    if group.library:
        ages += [lists.age(running.oldest) for running in run.running_groups if running.is_library]
    return min(age for age in ages if age is not None)


def _since_last_sign_of_work(run: Run, category: str) -> float:
    """Seconds, by the log. Any retry counts: TaskVine sends a worker nothing for 15 s after it handed back a task."""
    if (log := run.log) is None:
        return math.inf
    moments: list[float | None] = [retries.last for retries in log.retries.values() if not retries.worker_left]
    if logged := log.categories.get(category):
        moments += [logged.last_dispatch, logged.last_success, logged.last_failure]
    return min((max(run.clock - moment, 0) for moment in moments if moment), default=math.inf)
