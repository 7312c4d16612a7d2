"""What a manager's counters show of tasks that are sent more than once, from one summary to the next."""

from wqtop.model import Manager, Value

CALM_SECONDS = 300
"""A loop has ended once tasks have run this long without a resend."""

_ONE_ROUND_SECONDS = 10  # the tasks of one eviction are all sent again within this
_LULL_SECONDS = 30  # twice TaskVine's pause before it sends a task again
_ROUNDS = 3  # two evictions in a row happen to healthy runs


class Resends(Value, frozen=True):
    """Repeated dispatches since tasks last succeeded faster than they were resent."""

    count: int = 0
    rounds: int = 0
    """Readings at which the count had risen: losing every worker at once is one round."""
    peak: int = 0
    """The most tasks that ran at once."""
    lost: int = 0
    dismissed: int = 0
    slow: int = 0
    """Workers that left meanwhile, in each of the ways that `WorkerCounts` tells apart."""
    last: float = 0
    from_start: bool = False
    """The totals alone show a loop."""

    @property
    def looping(self) -> bool:
        """Evicted workers cause resends too. A loop takes several rounds, and every running task twice over."""
        return self.from_start or (self.rounds >= _ROUNDS and self.count >= 2 * self.peak)


def rise(earlier: float | None, later: float | None) -> int:
    """By how much a counter has grown. One that is unknown counts as 0."""
    return max(int((later or 0) - (earlier or 0)), 0)


def resends(before: Resends, earlier: Manager | None, manager: Manager, at: float, elapsed: float) -> Resends:
    if not manager.tasks.unfinished:
        return Resends()
    running, workers = manager.tasks.running or 0, manager.workers
    if earlier is None:
        loops = _totals_show_loop(manager)
        if not manager.resent or (manager.tasks.succeeded != 0 and not loops):
            return Resends(peak=running)
        lost, dismissed, slow = (count or 0 for count in (workers.lost, workers.dismissed, workers.slow))
        return Resends(manager.resent, 1, running, lost, dismissed, slow, at, loops)

    resent = rise(earlier.resent, manager.resent)
    succeeded = rise(earlier.tasks.succeeded, manager.tasks.succeeded)
    between_rounds = before.looping and at - before.last < _LULL_SECONDS
    is_an_odd_success = between_rounds and 2 * succeeded < before.peak  # most of a round still came back
    has_calmed = running > 0 and not resent and at - before.last > CALM_SECONDS
    if has_calmed or (succeeded > resent and not is_an_odd_success):
        return Resends(peak=running, last=at)

    lost = rise(earlier.workers.lost, workers.lost)
    # Totals cannot tell workers that died in turn from workers evicted together, but close readings can.
    is_one_eviction = lost > 0 and elapsed < _ONE_ROUND_SECONDS
    confirms_loop = resent > 0 and not is_one_eviction and _totals_show_loop(manager)
    return Resends(
        count=before.count + resent,
        rounds=before.rounds + bool(resent),
        peak=max(before.peak, running, resent),
        lost=before.lost + lost,
        dismissed=before.dismissed + rise(earlier.workers.dismissed, workers.dismissed),
        slow=before.slow + rise(earlier.workers.slow, workers.slow),
        last=at if resent else before.last,
        from_start=before.from_start or confirms_loop,
    )


def _totals_show_loop(manager: Manager) -> bool:
    tasks, workers, resent = manager.tasks, manager.workers, manager.resent
    running = tasks.running or 0
    beyond_one_eviction = resent > 2 * tasks.unfinished  # which costs each task one attempt at most
    if tasks.succeeded is None:
        return False
    if tasks.succeeded:
        dwarf_successes = resent >= _ROUNDS * max(tasks.succeeded, running, _ROUNDS)  # such as 52 sent and 8 done
        was_evicted = workers.lost or workers.released
        return dwarf_successes and (beyond_one_eviction or not was_evicted)
    if resent >= _ROUNDS * tasks.unfinished:
        return True
    if (workers.dismissed or 0) >= _ROUNDS and resent >= _ROUNDS * max(running, _ROUNDS):
        return True  # a manager removes one worker at a time, so this was no single eviction
    if (workers.lost or 0) >= _ROUNDS and beyond_one_eviction:
        return True
    came_back = max((tasks.done or 0) - manager.resized, tasks.failed or 0)
    left_the_queue = rise(tasks.unfinished, manager.submitted)
    # Every running task has come back, and too many for chance. A lost worker explains a few more.
    return min(resent, came_back - left_the_queue) >= max(5 if workers.lost else 3, running)
