"""Counts the tasks that raised an exception, but that the manager logged as successes."""

from collections import Counter, defaultdict, deque

from wqtop.sources.logs.debug import BoundedDict

_MOST_TIMES = 10_000


class Raised:
    """The tasks that raised, by category. Parsl's log, the notes of --run and calls' results all add to it."""

    def __init__(self) -> None:
        self.failed = Counter[str | None]()
        self.tries = Counter[str | None]()
        """Every try that raised, where the application retries by itself. `failed` counts only a task's last try."""
        self.times = defaultdict[str | None, deque[float]](lambda: deque(maxlen=_MOST_TIMES))
        self.tasks = BoundedDict[int, None]()

    def add(self, task: int | None, category: str | None, at: float, count: int = 1) -> bool:
        """Add `count` tasks, the latest being `task`. Returns False if another source has already told of that one."""
        is_new = task not in self.tasks
        if task is not None:
            self.tasks.keep(task, None)
        if new := count - (not is_new):
            self.failed[category] += new
            self.times[category] += [at] * min(new, _MOST_TIMES)
        return is_new
