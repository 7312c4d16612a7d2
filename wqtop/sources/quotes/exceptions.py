"""Turns tasks that raised an exception, but that the manager logged as successes, into failures."""

from bisect import bisect_right
from collections import Counter, defaultdict, deque

from msgspec.structs import replace

from wqtop.model.causes import Cause
from wqtop.model.failures import Failures
from wqtop.model.log import Counts, LoggedCategory, RunLog
from wqtop.sources.logs.debug import BoundedDict
from wqtop.sources.logs.failures import MOST_HOSTS

_MOST_TIMES = 10_000


class Raised:
    """Counts the tasks that raised, by category. If the log has no such category, they count for its busiest one."""

    def __init__(self) -> None:
        self.failed = Counter[str | None]()
        self.tries = Counter[str | None]()
        """Every try that raised, where the application retries by itself. `failed` counts only a task's last try."""
        self._times = defaultdict[str | None, deque[float]](lambda: deque(maxlen=_MOST_TIMES))
        self._tasks = BoundedDict[int, None]()

    def add(self, task: int | None, category: str | None, at: float, count: int = 1) -> bool:
        """Add `count` tasks, the latest being `task`. Returns False if another source has already told of that one."""
        is_new = task not in self._tasks
        if task is not None:
            self._tasks.keep(task, None)
        if new := count - (not is_new):
            self.failed[category] += new
            self._times[category] += [at] * min(new, _MOST_TIMES)
        return is_new

    def add_to(self, log: RunLog) -> RunLog:
        """The log with these tasks moved from its successes to its failures."""
        if not log.categories:
            return log
        busiest = max(log.categories.values(), key=lambda category: category.tasks.succeeded).name
        for name in self.failed | self.tries:
            log = self._with_category(log, log.categories[name if name and name in log.categories else busiest], name)
        return log

    def _with_category(self, log: RunLog, category: LoggedCategory, name: str | None) -> RunLog:
        """The log with the tasks that raised under `name` counted as failures of `category`."""
        failed = min(self.failed[name], category.tasks.succeeded)  # a source may be ahead of the transactions log
        repeated = min(max(self.tries[name] - self.failed[name], 0), category.tasks.succeeded - failed)
        times = sorted(self._times[name])[:failed]
        tasks, recent = _recounted(category.tasks, failed, repeated), category.recent
        lately = min(len(times) - bisect_right(times, (recent.since or 0) - 1), recent.succeeded)
        category = replace(
            category,
            tasks=tasks,
            recent=replace(
                recent, succeeded=min(recent.succeeded - lately, tasks.succeeded), failed=recent.failed + lately
            ),
            exited_badly=category.exited_badly + failed,
            last_success=category.last_success if tasks.succeeded else None,
            last_failure=max([category.last_failure or 0, *times[-1:]]) or None,
        )
        log = replace(
            log, tasks=_recounted(log.tasks, failed, repeated), categories={**log.categories, category.name: category}
        )
        if not failed:
            return log
        key = f"{Cause.EXCEPTION} None {category.name}"
        before = log.failures.get(key) or Failures(category.name, Cause.EXCEPTION, None, "SUCCESS", 0, times[0], 0)
        failures = replace(before, tasks=before.tasks + failed, recent=before.recent + lately, last=times[-1])
        return self._with_history(replace(log, failures={**log.failures, key: failures}), key, failed, times)

    def _with_history(self, log: RunLog, key: str, failed: int, times: list[float]) -> RunLog:
        """The log with the failures under `key` also in its timeline and, where their ids are known, its examples."""
        timeline, failures, slices = log.timeline, log.failures[key], {}
        for number, one in timeline.slices.items():
            later = len(times) - bisect_right(times, timeline.start + (number + 1) * timeline.step)
            so_far = min(failed - (later if number + 1 < len(timeline.slices) else 0), one.succeeded)
            # An exception is told a moment after its task has ended, but successes never become fewer.
            so_far = max(so_far, one.succeeded - log.tasks.succeeded - log.tasks.repeated)
            slices[number] = replace(one, succeeded=one.succeeded - so_far, failed=one.failed + so_far)
        examples, workers, hosts = dict(log.examples), dict(log.workers), Counter[str]()
        for task in log.examples.values():
            *earlier, last = task.attempts
            if task.id not in self._tasks or task.category != failures.category or last.outcome != "succeeded":
                continue
            last = replace(last, outcome="failed", cause=Cause.EXCEPTION)
            examples[task.id] = replace(task, attempts=(*earlier, last), failure=key)
            if log.all_examples and (worker := workers.get(last.worker or "")):
                hosts[worker.host] += 1
                workers[worker.id] = replace(
                    worker, succeeded=worker.succeeded - 1, failed=worker.failed + 1, main_failure=key
                )
        return replace(
            log,
            timeline=replace(timeline, slices=slices),
            examples=examples,
            workers=workers,
            failures={
                **log.failures,
                key: replace(failures, hosts=dict(hosts.most_common(MOST_HOSTS)), host_count=len(hosts)),
            },
        )


def _recounted(tasks: Counts, failed: int, repeated: int) -> Counts:
    succeeded = tasks.succeeded - failed - repeated
    return replace(tasks, succeeded=succeeded, failed=tasks.failed + failed, repeated=tasks.repeated + repeated)
