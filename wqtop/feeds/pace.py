"""How often a manager may be asked. It has one thread, and dispatches nothing while it answers."""

from wqtop.model import Manager
from wqtop.sources.manager import Answer

# Of the manager's time. The promise is 2%; the rest covers what cannot be measured from outside.
_SHARE = 0.012
_SUMMARY_SHARE = 0.008
MAX_STALL = 0.2
_LONGEST_STALL = 5  # Work Queue gives up on a reply after that

# Seconds of a manager's time, as measured on CCTools 7.16.4.
_PER_REQUEST = 0.001
_PER_TASK_COUNTED = 1.7e-6
_PER_TASK_AND_CATEGORY = 1e-7
_PER_TASK_LISTED = 2e-5
_PER_BYTE = 1e-7
_SLOW_MACHINE = 4
_SOCKET_BUFFER = 2**16

# A recording may grow by 10 MB a day for each manager.
_RECORDED_SUMMARY_BYTES = 62
_RECORDED_LIST_BYTES = 42
_RECORDED_BURST = 250_000


class _Allowance:
    """Spending puts off the time of the next request by the time that it takes to earn it back."""

    def __init__(self, burst_seconds: float = 0) -> None:
        self.free_at = 0.0
        self._burst = burst_seconds

    def spend(self, seconds: float, now: float) -> None:
        self.free_at = max(self.free_at, now - self._burst) + seconds


class RequestPace:
    """The pace of one kind of request: the summary, or the lists."""

    def __init__(self, recorded_bytes: float) -> None:
        self._recorded_bytes = recorded_bytes
        self._time = _Allowance()
        self._disk = _Allowance(_RECORDED_BURST / recorded_bytes)
        self._hold = self._disk_hold = 0.0

    def spend(self, hold: float, now: float) -> None:
        self._hold = hold
        self._time.spend(hold, now)

    def recorded(self, size: int, now: float) -> None:
        self._disk_hold = size / self._recorded_bytes
        self._disk.spend(self._disk_hold, now)

    def period(self, now: float) -> float:
        """The wait after the reading in hand. It must say so itself, so it is taken to be as large as the last."""
        return max(self._time.free_at, self._disk.free_at + self._disk_hold) - now

    def wait(self, now: float, *, urgent: bool = False) -> float:
        """An urgent request may borrow one turn, so holding a key down gains nothing."""
        if urgent:
            return self._time.free_at - self._hold - now
        return max(self._time.free_at, self._disk.free_at) - now


class Pace:
    """Keeps the cost of watching one manager under 2% of its time, and its recording under 10 MB a day.

    Each answer is charged at what it cost the manager, and the next of its kind waits until that is earned back.
    """

    def __init__(self) -> None:
        self.summary = RequestPace(_RECORDED_SUMMARY_BYTES)
        self.lists = RequestPace(_RECORDED_LIST_BYTES)
        self._summary_use = 0.0
        self._per_task: float | None = None
        self._status_time: float | None = None
        self._charged = self._waited = 0.0
        self._listed = False

    def asked_summary(self, manager: Manager, answer: Answer, interval: float, now: float) -> None:
        per_task = _PER_TASK_COUNTED + _PER_TASK_AND_CATEGORY * len(manager.categories)
        arrears = self._arrears(manager)
        if self._listed and arrears:  # the lists cost far more than a summary, so the misjudgement was theirs
            self.lists.spend(arrears / (_SHARE - self._summary_use), now)
            arrears = 0
        self._listed = False
        cost = self._charge(answer, manager.tasks.unfinished * per_task) + arrears
        self.summary.spend(cost / _SUMMARY_SHARE, now)
        self._summary_use = min(cost / interval, _SUMMARY_SHARE)

    def asked_lists(self, workers: Answer | None, tasks: Answer | None, task_count: int, now: float) -> None:
        task_cost = self._charge(tasks, task_count * _PER_TASK_LISTED / 2) if tasks else 0
        if tasks and task_count >= 1000:
            self._per_task = min(task_cost / task_count, self._per_task or 1)
        self._listed = True
        cost = task_cost + (self._charge(workers, 0) if workers else 0)
        self.lists.spend(cost / (_SHARE - self._summary_use), now)

    def lost_task_list(self, manager: Manager, now: float) -> None:
        """The manager built the list, even though it never arrived."""
        self.lists.spend(min(self.task_list_cost(manager), _LONGEST_STALL) / _SHARE, now)

    def task_list_cost(self, manager: Manager) -> float:
        return manager.tasks.unfinished * max(_PER_TASK_LISTED, self._per_task or 0)

    def _charge(self, answer: Answer, expected: float) -> float:
        cost = _cost(answer, expected)
        self._charged += cost
        self._waited += answer.elapsed
        return cost

    def _arrears(self, manager: Manager) -> float:
        """What the last round cost beyond our estimate, by the manager's own account.

        That account includes its workers' messages and other watchers, so it is believed only within bounds.
        """
        before, self._status_time = self._status_time, dict(manager.time).get("status")
        spent = 0 if before is None or self._status_time is None else self._status_time - before
        arrears = max(min(spent, self._waited, _SLOW_MACHINE * self._charged) - self._charged, 0)
        self._charged = self._waited = 0
        return arrears


def _cost(answer: Answer, expected: float) -> float:
    """The time that an answer took, unless far more than such a reply needs: then the manager was busy elsewhere."""
    plausible = _SLOW_MACHINE * (_PER_REQUEST + expected + len(answer.data) * _PER_BYTE)
    held = answer.sending if len(answer.data) > _SOCKET_BUFFER else 0  # a short reply never waits for its reader
    return max(held, min(answer.elapsed, plausible))
