"""Tasks that are sent to workers more than once, and whether that amounts to a loop."""

from wqtop.diagnosis.progress import rise
from wqtop.model import Manager, Value

CALM_SECONDS = 300
"""A loop has ended once tasks have run this long without a resend."""

_ONE_ROUND_SECONDS = 10
_LULL_SECONDS = 30
_ROUNDS = 3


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


def resends(before: Resends, earlier: Manager | None, manager: Manager, at: float, elapsed: float) -> Resends:
    if not manager.tasks.unfinished:
        return Resends()
    if earlier is None:
        return _from_totals(manager, at)
    running = manager.tasks.running or 0
    resent = rise(earlier.resent, manager.resent)
    succeeded = rise(earlier.tasks.succeeded, manager.tasks.succeeded)
    if _successes_prevail(before, succeeded, resent, at) or _has_calmed(before, running, resent, at):
        return Resends(peak=running, last=at)
    lost = rise(earlier.workers.lost, manager.workers.lost)
    return Resends(
        count=before.count + resent,
        rounds=before.rounds + bool(resent),
        peak=max(before.peak, running, resent),
        lost=before.lost + lost,
        dismissed=before.dismissed + rise(earlier.workers.dismissed, manager.workers.dismissed),
        slow=before.slow + rise(earlier.workers.slow, manager.workers.slow),
        last=at if resent else before.last,
        from_start=before.from_start or _confirms_loop(manager, resent, lost, elapsed),
    )


def _from_totals(manager: Manager, at: float) -> Resends:
    running, workers = manager.tasks.running or 0, manager.workers
    loops = _totals_show_loop(manager)
    if not manager.resent or (manager.tasks.succeeded != 0 and not loops):
        return Resends(peak=running)
    lost, dismissed, slow = (count or 0 for count in (workers.lost, workers.dismissed, workers.slow))
    return Resends(manager.resent, 1, running, lost, dismissed, slow, at, loops)


def _successes_prevail(before: Resends, succeeded: int, resent: int, at: float) -> bool:
    between_rounds = before.looping and at - before.last < _LULL_SECONDS
    if between_rounds and 2 * succeeded < before.peak:
        return False  # the odd success does not end a loop
    return succeeded > resent


def _has_calmed(before: Resends, running: int, resent: int, at: float) -> bool:
    return running > 0 and not resent and at - before.last > CALM_SECONDS


def _confirms_loop(manager: Manager, resent: int, lost: int, elapsed: float) -> bool:
    # Totals cannot tell workers that died in turn from workers evicted together, but close readings can.
    one_eviction = lost > 0 and elapsed < _ONE_ROUND_SECONDS
    return resent > 0 and not one_eviction and _totals_show_loop(manager)


def _totals_show_loop(manager: Manager) -> bool:
    """Either every task was sent several times, or attempts came back in vain and their tasks are still queued."""
    tasks = manager.tasks
    if tasks.succeeded != 0:
        return _resends_dwarf_successes(manager)
    if manager.resent >= _ROUNDS * tasks.unfinished or _keeps_removing_workers(manager):
        return True
    if (manager.workers.lost or 0) >= _ROUNDS and manager.resent > 2 * tasks.unfinished:
        return True  # one eviction costs each task one attempt at most
    return _attempts_came_back_in_vain(manager)


def _attempts_came_back_in_vain(manager: Manager) -> bool:
    """More have ended than tasks have left the queue."""
    tasks = manager.tasks
    came_back = max((tasks.done or 0) - manager.resized, tasks.failed or 0)
    in_vain = came_back - _departed(manager)
    enough = max(5 if manager.workers.lost else 3, tasks.running or 0)
    return min(manager.resent, in_vain) >= enough


def _keeps_removing_workers(manager: Manager) -> bool:
    """A manager removes one worker at a time, so these were no single eviction."""
    several_rounds = _ROUNDS * max(manager.tasks.running or 0, _ROUNDS)
    return (manager.workers.dismissed or 0) >= _ROUNDS and manager.resent >= several_rounds


def _resends_dwarf_successes(manager: Manager) -> bool:
    """Such as 52 sent, 8 done and 4 running."""
    tasks = manager.tasks
    if tasks.succeeded is None or manager.resent < _ROUNDS * max(tasks.succeeded, tasks.running or 0, _ROUNDS):
        return False
    was_evicted = manager.workers.lost or manager.workers.released
    return manager.resent > 2 * tasks.unfinished or not was_evicted


def _departed(manager: Manager) -> int:
    """Tasks that have left the queue, whatever their result."""
    return rise(manager.tasks.unfinished, manager.submitted)
