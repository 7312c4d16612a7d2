"""Says why attempts failed or were tried again, and groups them by that. Times are in microseconds."""

from collections import Counter, defaultdict, deque
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from wqtop.model.causes import Cause
from wqtop.model.failures import Excess, Failures, Retries
from wqtop.model.log import Attempt, AttemptOutcome, LoggedTask
from wqtop.sources.logs import fields
from wqtop.sources.logs.debug import BoundedDict, DebugFacts, Sent, Why
from wqtop.sources.logs.fields import SECOND, seconds
from wqtop.sources.logs.state import TrackedAttempt, TrackedCategory

# A command that fails seldom leaves its outputs, so with these results its exit code is the cause.
RAN_TO_ITS_END = ("SUCCESS", "OUTPUT_MISSING", "STDOUT_MISSING", "SIGNAL")

_LONGEST_ARGUMENT = 2**17  # Linux's limit, and a worker hands the shell its command as one

FIRST_EXAMPLES = 1000
_MOST_GROUPS = 2000
MOST_HOSTS = 20
_MOST_EXAMPLES = 20
_MOST_ATTEMPTS = 5
_MOST_RETRIED_TASKS = 50_000


def why_it_failed(now: int, task: int, attempt: TrackedAttempt, result: str, exit_code: int, debug: DebugFacts) -> Why:
    if result in RAN_TO_ITS_END and exit_code:
        return Why(_why_it_did_not_start(debug.sent.get(task), attempt, result, exit_code) or Cause.EXIT_CODE)
    if result in ("RESOURCE_EXHAUSTION", "SANDBOX_EXHAUSTION"):
        return _exhaustion(task, attempt, debug) or Why(fields.RESULT_CAUSES.get(result))
    if result == "MAX_WALL_TIME":
        return Why(Cause.TIME_LIMIT, excess=Excess("wall_time", attempt.request.wall_time))
    if result == "MAX_END_TIME":
        return Why(Cause.TIME_LIMIT, excess=Excess("end"))
    leaving = debug.leaving.get(attempt.address)
    if result == "OUTPUT_TRANSFER_ERROR" and leaving and leaving.cause is Cause.MANAGER_DISK:
        return leaving
    fetch = debug.worker_error(now / SECOND, attempt.address, Cause.INPUT_FETCH)
    if fetch and result in ("INPUT_MISSING", "FORSAKEN") and task not in debug.missing:
        return fetch if fetch.cause is Cause.MINI_TASK else Why(Cause.INPUT_MISSING, fetch.name)
    cause = fields.RESULT_CAUSES.get(result)
    return Why(cause, debug.missing.get(task) if cause else None)


def _why_it_did_not_start(sent: Sent | None, attempt: TrackedAttempt, result: str, exit_code: int) -> Cause | None:
    if sent is None or exit_code not in (126, 127):
        return None
    if sent.size >= _LONGEST_ARGUMENT:
        return Cause.COMMAND_TOO_LONG
    has_no_report = result == "OUTPUT_MISSING" and b'"wall_time"' not in attempt.report  # Work Queue says so itself
    return Cause.MONITOR if sent.command.startswith("./cctools-monitor ") and has_no_report else None


def why_it_waits_again(now: int, task: int, attempt: TrackedAttempt, debug: DebugFacts) -> Why:
    worker = attempt.worker
    if worker and worker.left is not None:
        # A manager takes the output of a library that crashed for an invalid message, and drops its worker.
        crash = debug.worker_errors.get((attempt.address, Cause.LIBRARY))
        return crash.why if crash and abs(worker.left / SECOND - crash.last) < 1 else worker.why_lost
    if attempt.end is None:
        return debug.too_slow.get(task, Why())
    library_just_ended = worker and worker.library_ended is not None and now - worker.library_ended < SECOND
    library = debug.worker_error(now / SECOND, attempt.address, Cause.LIBRARY)
    if library_just_ended and library:
        return library
    fetch = debug.worker_error(now / SECOND, attempt.address, Cause.INPUT_FETCH)
    return _exhaustion(task, attempt, debug) or fetch or library or Why(Cause.LIBRARY if library_just_ended else None)


def _exhaustion(task: int, attempt: TrackedAttempt, debug: DebugFacts) -> Why | None:
    """Which resource ran out: by the attempt's own line, or else by the debug log."""
    limits, _, measured = attempt.report.partition(b"}")
    if excess := fields.excess(limits, measured):
        return Why(fields.EXCESS_CAUSES.get(excess.resource), excess=excess)
    why = debug.exhausted.get((task, attempt.address))
    if why and why.excess and why.excess.limit is None:
        return replace(why, excess=replace(why.excess, limit=fields.amounts(attempt.given).get(why.excess.resource)))
    return why


def failure_key(cause_or_result: str | None, exit_code: int | None, category: str) -> str:
    """The key of a group in `RunLog.failures`."""
    return f"{cause_or_result} {exit_code} {category}"


def _larger(before: Excess | None, new: Excess | None) -> Excess | None:
    return new if new and (before is None or (new.used or 0) >= (before.used or 0)) else before


class _Retried(NamedTuple):
    """An unfinished task that has lost an attempt."""

    task: LoggedTask
    limit: float | None
    """What its last attempt had of the resource that ran out."""
    latest: str
    keys: frozenset[str]
    """Of all the groups in which it has lost an attempt, with the `latest`."""


class FailureIndex:
    """Failures and retries, grouped by cause and category as they happen, with the latest tasks of each group."""

    def __init__(self) -> None:
        self.retried = BoundedDict[int, _Retried]()
        self._failures: dict[str, Failures] = {}
        self._hosts = defaultdict[str, Counter[str]](Counter)
        self._failed_tasks = defaultdict[str, deque[LoggedTask]](lambda: deque(maxlen=_MOST_EXAMPLES))
        self._retries: dict[str, Retries] = {}
        self._retried_tasks = defaultdict[str, BoundedDict[int, LoggedTask]](BoundedDict)
        self._successes: dict[str, tuple[TrackedCategory, int]] = {}
        """For each group of retries: its category, and that category's successes at the group's last attempt."""

    def as_task(
        self, task: int, attempt: TrackedAttempt, outcome: AttemptOutcome, end: int | None, cause: Cause | None = None
    ) -> LoggedTask:
        """The task with its earlier lost attempts, and this one after them."""
        worker, host = (attempt.worker.id, attempt.worker.host) if attempt.worker else (None, None)
        last = Attempt(worker, host, seconds(attempt.start), seconds(end), outcome, cause, phases=attempt.phases())
        if task not in self.retried:
            return LoggedTask(task, attempt.request.category.name, (last,), 1)
        before = self.retried[task].task
        attempts = (*before.attempts, last)[-_MOST_ATTEMPTS:]
        return LoggedTask(task, attempt.request.category.name, attempts, before.attempt_count + 1)

    def fail(self, now: int, task: int, attempt: TrackedAttempt, result: str, exit_code: int, why: Why) -> LoggedTask:
        """Count a task that has failed for good, and return it."""
        category, at = attempt.request.category.name, now / SECOND
        code = exit_code if why.cause in (Cause.EXIT_CODE, Cause.MONITOR) else None
        key = failure_key(why.cause or result, code, category)
        if key not in self._failures and len(self._failures) >= _MOST_GROUPS:
            key, code, result = failure_key(why.cause, None, category), None, "UNKNOWN"
        group = self._failures.get(key) or Failures(category, why.cause, code, result, 0, at, at)
        self._failures[key] = replace(
            group, tasks=group.tasks + 1, last=at, name=why.name or group.name, excess=_larger(group.excess, why.excess)
        )
        if attempt.worker:
            self._hosts[key][attempt.worker.host] += 1
        failed = self.as_task(task, attempt, "failed", attempt.end or now, why.cause)
        *earlier, last = failed.attempts
        failed = replace(failed, attempts=(*earlier, replace(last, exit_code=code)), failure=key)
        self._failed_tasks[key].append(failed)
        self.finish(task, failed)
        return failed

    def blame_on_worker(self, failed: LoggedTask) -> LoggedTask:
        """Move a failed task to those that were lost with their worker, and return it so."""
        *earlier, last = failed.attempts
        old_key, key = failed.failure or "", failure_key(Cause.WORKER_ENDED, None, failed.category)
        old = self._failures[old_key]
        new = self._failures.get(key) or replace(old, cause=Cause.WORKER_ENDED, exit_code=None, tasks=0, first=old.last)
        self._failures[old_key] = replace(old, tasks=old.tasks - 1)
        self._failures[key] = replace(new, tasks=new.tasks + 1, last=max(new.last, old.last))
        self._hosts[old_key] -= Counter([last.host or ""])
        self._hosts[key][last.host or ""] += 1
        lost = replace(
            failed, attempts=(*earlier, replace(last, outcome="lost", cause=Cause.WORKER_ENDED)), failure=key
        )
        if failed in self._failed_tasks[old_key]:
            self._failed_tasks[old_key].remove(failed)
        self._failed_tasks[key].append(lost)
        return lost

    def retry(self, now: int, task: int, attempt: TrackedAttempt, why: Why) -> None:
        """Count an attempt that ended without an outcome, so that its task waits again."""
        category, at = attempt.request.category, now / SECOND
        worker_left = attempt.worker is not None and attempt.worker.left is not None
        key = f"{why.cause or worker_left} {category.name}"
        retried = self.as_task(task, attempt, "lost", attempt.end or now, why.cause)
        self._retried_tasks[key].keep(task, retried, _MOST_EXAMPLES)
        limit = fields.amounts(attempt.given).get(why.excess.resource) if why.excess else None
        keys, had_no_more = frozenset[str](), False
        if before := self.retried.get(task):
            self._count_off(before)
            keys, had_no_more = before.keys, limit is not None and before.limit is not None and limit <= before.limit
        elif len(self.retried) >= _MOST_RETRIED_TASKS:
            self.finish(next(iter(self.retried)), None)
        group = self._retries.get(key) or Retries(category.name, why.cause, worker_left, 0, at, at)
        self._retries[key] = replace(
            group,
            worker_left=worker_left,
            attempts=group.attempts + 1,
            last=at,
            since_success=self._lost_since_success(key) + 1,
            unfinished=group.unfinished + 1,
            most=max(group.most, retried.attempt_count),
            name=why.name or group.name,
            excess=_larger(group.excess, why.excess),
            seconds=round(group.seconds + ((attempt.end or now) - (attempt.start or now)) / SECOND, 6),
            same_limit=group.same_limit + had_no_more,
            tasks=(group.tasks or 0) + (key not in keys),
        )
        self._successes[key] = category, category.succeeded
        self.retried[task] = _Retried(retried, limit, key, keys | {key})

    def finish(self, task: int, finished: LoggedTask | None) -> None:
        """Note the end of a task, if it was retried. `finished` is None if it is cancelled or no longer followed."""
        if (retried := self.retried.pop(task, None)) is None:
            return
        self._count_off(retried)
        if finished is None:
            return
        for key in retried.keys:
            if finished.failure is None:
                self._retries[key] = replace(self._retries[key], recovered=self._retries[key].recovered + 1)
            if task in self._retried_tasks[key]:
                self._retried_tasks[key][task] = finished

    def failures(self, recent: Counter[str]) -> dict[str, Failures]:
        groups = {}
        for key, group in self._failures.items():
            hosts = dict(self._hosts[key].most_common(MOST_HOSTS))
            groups[key] = replace(group, recent=recent[key], hosts=hosts, host_count=len(self._hosts[key]))
        return {key: group for key, group in groups.items() if group.tasks}

    def retries(self) -> dict[str, Retries]:
        return {
            key: replace(group, since_success=self._lost_since_success(key), seconds=round(group.seconds, 1))
            for key, group in self._retries.items()
        }

    def examples(self) -> list[LoggedTask]:
        retried = [task for tasks in self._retried_tasks.values() for task in tasks.values()]
        retried += [one.task for one in islice(self.retried.values(), FIRST_EXAMPLES)]
        return retried + [task for tasks in self._failed_tasks.values() for task in tasks]

    def _count_off(self, retried: _Retried) -> None:
        """Take a task from the unfinished ones of its latest group."""
        group = self._retries[retried.latest]
        self._retries[retried.latest] = replace(group, unfinished=group.unfinished - 1)

    def _lost_since_success(self, key: str) -> int:
        if key not in self._successes:
            return 0
        category, successes_then = self._successes[key]
        return self._retries[key].since_success if category.succeeded == successes_then else 0
