"""Where a manager's time has gone lately, and what its workers got done meanwhile."""

import math

from wqtop.diagnosis.progress import rise, seconds_added
from wqtop.model import Manager, Value

_FADING_SECONDS = 60


class Effort(Value, frozen=True):
    """Weighted towards the last minute."""

    spent: tuple[tuple[str, float], ...] = ()
    """Seconds for each of the manager's activities."""
    task_seconds: float = 0
    succeeded: float = 0
    whole_run: bool = True
    """These are the first reading's totals, for lack of anything more recent."""
    under_load: bool = False
    """Tasks waited beside workers throughout."""

    @property
    def seconds(self) -> float:
        return sum(seconds for _, seconds in self.spent)

    @property
    def shares(self) -> tuple[tuple[str, float], ...]:
        total = self.seconds
        return tuple((activity, seconds / total) for activity, seconds in self.spent) if total else ()


def whole_run(manager: Manager) -> Effort:
    return Effort(manager.time, manager.task_seconds or 0, manager.tasks.succeeded or 0)


def effort(before: Effort, earlier: Manager | None, manager: Manager, elapsed: float) -> Effort:
    if earlier is None:
        return whole_run(manager)
    under_load = bool(earlier.tasks.waiting and manager.workers.machines)
    begins_anew = before.whole_run or under_load != before.under_load
    weight = 0 if begins_anew else math.exp(-elapsed / _FADING_SECONDS)
    kept, then = dict(before.spent), dict(earlier.time)
    return Effort(
        spent=tuple(
            (activity, kept.get(activity, 0) * weight + seconds_added(then.get(activity, now), now))
            for activity, now in manager.time
        ),
        task_seconds=before.task_seconds * weight + seconds_added(earlier.task_seconds, manager.task_seconds),
        succeeded=before.succeeded * weight + rise(earlier.tasks.succeeded, manager.tasks.succeeded),
        whole_run=False,
        under_load=under_load,
    )
