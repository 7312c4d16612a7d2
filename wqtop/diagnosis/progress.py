"""What earlier summaries say about the work of a manager or a category."""

import math

from msgspec.structs import replace

from wqtop.model import Manager, Value

_RECENT_SECONDS = 60
_RECENT_OUTCOMES = 10
CALM_SECONDS = 300
_ONE_ROUND_SECONDS = 10
_LULL_SECONDS = 30
_ROUNDS = 3


class Progress(Value, frozen=True):
    """Outcomes count as recent until both a minute and ten more outcomes have passed twice."""

    succeeded: int = 0
    failed: int = 0
    base: tuple[int, int] = (0, 0)
    mark: tuple[int, int] = (0, 0)
    marked: float = 0
    last_success: float | None = None
    resumed: float = -math.inf
    """When it was last seen to begin running tasks after a time with none."""
    longest_gap: float = 0
    task_seconds: float = 0
    """All the worker time that its successes may have taken: the manager does not count that by category."""

    @property
    def recent(self) -> tuple[int, int]:
        return max(self.succeeded - self.base[0], 0), max(self.failed - self.base[1], 0)


def advanced(before: Progress | None, succeeded: int, failed: int, task_seconds: float, at: float) -> Progress:
    """`task_seconds` is the manager's worker time since the last reading. `before` is None at the first one."""
    if before is None:
        return Progress(succeeded, failed, mark=(succeeded, failed), marked=at, task_seconds=task_seconds)
    if (succeeded, failed) == (before.succeeded, before.failed):
        return before
    now = replace(before, succeeded=succeeded, failed=failed)
    if succeeded > before.succeeded:
        gap = 0 if before.last_success is None else at - before.last_success
        longest = max(gap, before.longest_gap * 0.9)  # one pause long ago should not excuse every later one
        now = replace(now, last_success=at, longest_gap=longest, task_seconds=before.task_seconds + task_seconds)
    if at - before.marked >= _RECENT_SECONDS and succeeded + failed - sum(before.mark) >= _RECENT_OUTCOMES:
        now = replace(now, base=before.mark, mark=(succeeded, failed), marked=at)
    return now


class Resends(Value, frozen=True):
    """Repeated dispatches since tasks last succeeded faster than they were resent."""

    count: int = 0
    rounds: int = 0
    """Readings at which the count had risen: losing every worker at once is one round."""
    peak: int = 0
    """The most tasks that ran at once."""
    lost: int = 0
    last: float = 0
    from_start: bool = False
    """Nothing has ever succeeded, and the totals alone show a loop."""

    @property
    def looping(self) -> bool:
        """Evicted workers cause resends too. A loop takes several rounds, and every running task twice over."""
        return self.from_start or (self.rounds >= _ROUNDS and self.count >= 2 * self.peak)


def resends(before: Resends, earlier: Manager | None, manager: Manager, at: float, elapsed: float) -> Resends:
    running = manager.tasks.running or 0
    if not manager.tasks.unfinished:
        return Resends()
    if earlier is None:
        if manager.tasks.succeeded != 0 or not manager.resent:
            return Resends(peak=running)
        return Resends(manager.resent, 1, running, manager.workers.lost or 0, at, _bounces(manager))
    resent = max(manager.resent - earlier.resent, 0)
    succeeded = (manager.tasks.succeeded or 0) - (earlier.tasks.succeeded or 0)
    calm = running and at - before.last > CALM_SECONDS
    # The odd success between two rounds does not end a loop.
    odd = before.looping and 2 * succeeded < before.peak and at - before.last < _LULL_SECONDS
    if (succeeded > resent and not odd) or (calm and not resent):
        return Resends(peak=running, last=at)
    lost = max((manager.workers.lost or 0) - (earlier.workers.lost or 0), 0)
    # Totals cannot tell workers that died in turn from workers evicted together, but close readings can.
    one_eviction = lost and elapsed < _ONE_ROUND_SECONDS
    return Resends(
        count=before.count + resent,
        rounds=before.rounds + bool(resent),
        peak=max(before.peak, running, resent),
        lost=before.lost + lost,
        last=at if resent else before.last,
        from_start=before.from_start or (resent > 0 and not one_eviction and _bounces(manager)),
    )


def _bounces(manager: Manager) -> bool:
    """Either every task was sent several times, or attempts came back in vain and their tasks are still queued."""
    tasks = manager.tasks
    departed = max((manager.submitted or 0) - tasks.unfinished, 0)
    in_vain = max((tasks.done or 0) - manager.resized, tasks.failed or 0) - departed
    enough = max(5 if manager.workers.lost else 3, tasks.running or 0)
    return tasks.succeeded == 0 and (manager.resent >= 3 * tasks.unfinished or min(manager.resent, in_vain) >= enough)


class Effort(Value, frozen=True):
    """Where the time went, weighted towards the last minute."""

    spent: tuple[tuple[str, float], ...] = ()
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
    if earlier is None or not earlier.time:
        return whole_run(manager)
    under_load = bool(earlier.tasks.waiting and manager.workers.machines)
    keep = 0 if before.whole_run or under_load != before.under_load else math.exp(-elapsed / _RECENT_SECONDS)
    kept, then = dict(before.spent), dict(earlier.time)
    return Effort(
        spent=tuple((what, kept.get(what, 0) * keep + max(now - then.get(what, now), 0)) for what, now in manager.time),
        task_seconds=before.task_seconds * keep + max((manager.task_seconds or 0) - (earlier.task_seconds or 0), 0),
        succeeded=before.succeeded * keep + max((manager.tasks.succeeded or 0) - (earlier.tasks.succeeded or 0), 0),
        whole_run=False,
        under_load=under_load,
    )
