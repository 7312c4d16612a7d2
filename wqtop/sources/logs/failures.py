"""Why attempts failed or were tried again, and their groups. Times are in microseconds."""

from collections import Counter, deque
from itertools import islice
from typing import Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from wqtop.model.causes import Cause
from wqtop.model.failures import Excess, Failures, Retries
from wqtop.model.log import Attempt, LoggedTask
from wqtop.sources.logs import fields
from wqtop.sources.logs.debug import BoundedDict, Notes, Why
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.state import AttemptState, CategoryState

# A command that fails seldom leaves its outputs, so with these results its exit code is the cause.
_RAN_TO_ITS_END = ("SUCCESS", "OUTPUT_MISSING", "STDOUT_MISSING", "SIGNAL")

FIRST_EXAMPLES = 1000
_MOST_GROUPS = 2000
MOST_HOSTS = 20
_MOST_EXAMPLES = 20
_MOST_ATTEMPTS = 5
_MOST_RETRIED_TASKS = 50_000
_Outcome = Literal["running", "succeeded", "failed", "lost"]


def why_it_failed(now: int, task: int, attempt: AttemptState, result: str, exit_code: int, notes: Notes) -> Why:
    if result in _RAN_TO_ITS_END and exit_code:
        return Why(Cause.EXIT_CODE)
    if result in ("RESOURCE_EXHAUSTION", "SANDBOX_EXHAUSTION"):
        return _exhaustion(task, attempt, notes) or Why(fields.RESULT_CAUSES.get(result))
    if result == "MAX_WALL_TIME":
        return Why(Cause.TIME_LIMIT, excess=Excess("wall_time", attempt.request.wall_time))
    if result == "MAX_END_TIME":
        return Why(Cause.TIME_LIMIT, excess=Excess("end"))
    leaving = notes.leaving.get(attempt.address)
    if result == "OUTPUT_TRANSFER_ERROR" and leaving and leaving.why.cause is Cause.MANAGER_DISK:
        return leaving.why
    fetch = notes.worker_error(now / SECOND, attempt.address, Cause.INPUT_FETCH)
    if fetch and result in ("INPUT_MISSING", "FORSAKEN") and task not in notes.missing:
        return Why(Cause.INPUT_MISSING, fetch.name)
    cause = fields.RESULT_CAUSES.get(result)
    return Why(cause, notes.missing.get(task) if cause else None)


def why_it_waits_again(now: int, task: int, attempt: AttemptState, notes: Notes) -> Why:
    worker = attempt.worker
    if worker and worker.left is not None:
        # A manager takes the output of a library that crashed for an invalid message, and drops its worker.
        crash = notes.worker_errors.get((attempt.address, Cause.LIBRARY))
        return crash.why if crash and abs(worker.left / SECOND - crash.last) < 1 else worker.why_lost
    if attempt.end is None:
        return notes.too_slow.get(task, Why())
    library_just_ended = worker and worker.library_ended is not None and now - worker.library_ended < SECOND
    library = notes.worker_error(now / SECOND, attempt.address, Cause.LIBRARY)
    if library_just_ended and library:
        return library
    fetch = notes.worker_error(now / SECOND, attempt.address, Cause.INPUT_FETCH)
    return _exhaustion(task, attempt, notes) or fetch or library or Why(Cause.LIBRARY if library_just_ended else None)


def _exhaustion(task: int, attempt: AttemptState, notes: Notes) -> Why | None:
    """Which resource ran out: by the attempt's own line, or else by the debug log."""
    limits, _, measured = attempt.report.partition(b"}")
    if excess := fields.excess(limits, measured):
        return Why(fields.EXCESS_CAUSES.get(excess.resource), excess=excess)
    why = notes.exhausted.get((task, attempt.address))
    if why and why.excess and why.excess.limit is None:
        return replace(why, excess=replace(why.excess, limit=fields.amounts(attempt.given).get(why.excess.resource)))
    return why


class _Group(Struct, eq=False):
    category: CategoryState
    cause: Cause | None
    first: int
    last: int = 0
    count: int = 0
    name: str | None = None
    excess: Excess | None = None

    def add(self, now: int, why: Why) -> None:
        self.count += 1
        self.last = now
        self.name = why.name or self.name
        if why.excess and (self.excess is None or (why.excess.used or 0) >= (self.excess.used or 0)):
            self.excess = why.excess


class _FailureGroup(_Group):
    result: str = ""
    exit_code: int | None = None
    hosts: Counter[str] = field(default_factory=Counter)
    examples: deque[LoggedTask] = field(default_factory=lambda: deque(maxlen=_MOST_EXAMPLES))


class _RetryGroup(_Group):
    worker_left: bool = False
    since_success: int = 0
    successes_then: int = 0
    """The category's successes when `since_success` was last counted."""
    tasks: int = 0
    unfinished: int = 0
    recovered: int = 0
    most: int = 1
    same_limit: int = 0
    time: int = 0
    examples: BoundedDict[int, LoggedTask] = field(default_factory=BoundedDict)

    def lost_since_success(self) -> int:
        return self.since_success if self.successes_then == self.category.succeeded else 0


class _Retried(NamedTuple):
    group: _RetryGroup
    task: LoggedTask
    limit: float | None
    """What its last attempt had of the resource that ran out."""
    groups: tuple[_RetryGroup, ...]
    """All in which it has lost an attempt. `group` is the latest."""


def as_attempt(
    attempt: AttemptState, end: int | None, outcome: _Outcome, cause: Cause | None = None, exit_code: int | None = None
) -> Attempt:
    worker, host = (attempt.worker.id, attempt.worker.host) if attempt.worker else (None, None)
    start = fields.seconds(attempt.start)
    return Attempt(worker, host, start, fields.seconds(end), outcome, cause, exit_code, attempt.phases())


class FailureIndex:
    """Failures and retries, grouped by cause and category as they happen, with the latest tasks of each group."""

    def __init__(self) -> None:
        self.retried: BoundedDict[int, _Retried] = BoundedDict()
        """The unfinished tasks that have lost an attempt."""
        self._failures: dict[str, _FailureGroup] = {}
        self._retries: dict[str, _RetryGroup] = {}

    def with_attempt(self, task: int, category: str, attempt: Attempt, failure: str | None = None) -> LoggedTask:
        """The task with its earlier lost attempts, and this one after them."""
        if task not in self.retried:
            return LoggedTask(task, category, (attempt,), 1, failure)
        before = self.retried[task].task
        attempts = (*before.attempts, attempt)[-_MOST_ATTEMPTS:]
        return LoggedTask(task, category, attempts, before.attempt_count + 1, failure)

    def fail(self, now: int, task: int, attempt: AttemptState, result: str, exit_code: int, why: Why) -> LoggedTask:
        category = attempt.request.category
        code = exit_code if why.cause is Cause.EXIT_CODE else None
        key = f"{why.cause or result} {code} {category.name}"
        if key not in self._failures and len(self._failures) >= _MOST_GROUPS:
            key, code, result = f"{why.cause} None {category.name}", None, "UNKNOWN"
        if key not in self._failures:
            self._failures[key] = _FailureGroup(category, why.cause, now, result=result, exit_code=code)
        group = self._failures[key]
        group.add(now, why)
        if attempt.worker:
            group.hosts[attempt.worker.host] += 1
        last = as_attempt(attempt, attempt.end or now, "failed", why.cause, code)
        failed = self.with_attempt(task, category.name, last, key)
        group.examples.append(failed)
        self.finish(task, failed)
        return failed

    def retry(self, now: int, task: int, attempt: AttemptState, why: Why) -> None:
        category = attempt.request.category
        worker_left = attempt.worker is not None and attempt.worker.left is not None
        key = f"{why.cause or worker_left} {category.name}"
        if key not in self._retries:
            self._retries[key] = _RetryGroup(category, why.cause, now)
        group = self._retries[key]
        group.worker_left = worker_left
        group.add(now, why)
        group.since_success = group.lost_since_success() + 1
        group.successes_then = category.succeeded
        group.time += (attempt.end or now) - (attempt.start or now)
        retried = self.with_attempt(task, category.name, as_attempt(attempt, attempt.end or now, "lost", why.cause))
        group.most = max(group.most, retried.attempt_count)
        group.examples.keep(task, retried, _MOST_EXAMPLES)
        limit = fields.amounts(attempt.given).get(why.excess.resource) if why.excess else None
        if before := self.retried.get(task):
            before.group.unfinished -= 1
            group.same_limit += limit is not None and before.limit is not None and limit <= before.limit
        elif len(self.retried) >= _MOST_RETRIED_TASKS:
            self.finish(next(iter(self.retried)), None)
        groups = before.groups if before else ()
        if group not in groups:
            group.tasks += 1
            groups += (group,)
        group.unfinished += 1
        self.retried[task] = _Retried(group, retried, limit, groups)

    def finish(self, task: int, finished: LoggedTask | None) -> None:
        """Close a retried task's account. `finished` is None if it was cancelled or is no longer followed."""
        if task not in self.retried:
            return
        retried = self.retried.pop(task)
        retried.group.unfinished -= 1
        if finished is None:
            return
        for group in retried.groups:
            group.recovered += finished.failure is None
            if task in group.examples:
                group.examples[task] = finished

    def failures(self, recent: Counter[str]) -> dict[str, Failures]:
        return {
            key: Failures(
                category=group.category.name,
                cause=group.cause,
                exit_code=group.exit_code,
                result=group.result,
                tasks=group.count,
                first=group.first / SECOND,
                last=group.last / SECOND,
                recent=recent[key],
                hosts=dict(group.hosts.most_common(MOST_HOSTS)),
                host_count=len(group.hosts),
                name=group.name,
                excess=group.excess,
            )
            for key, group in self._failures.items()
        }

    def retries(self) -> dict[str, Retries]:
        return {
            key: Retries(
                category=group.category.name,
                cause=group.cause,
                worker_left=group.worker_left,
                attempts=group.count,
                first=group.first / SECOND,
                last=group.last / SECOND,
                since_success=group.lost_since_success(),
                unfinished=group.unfinished,
                recovered=group.recovered,
                most=group.most,
                name=group.name,
                excess=group.excess,
                seconds=round(group.time / SECOND, 1),
                same_limit=group.same_limit,
                tasks=group.tasks,
            )
            for key, group in self._retries.items()
        }

    def examples(self) -> list[LoggedTask]:
        retried = [task for group in self._retries.values() for task in group.examples.values()]
        retried += [one.task for one in islice(self.retried.values(), FIRST_EXAMPLES)]
        return retried + [task for group in self._failures.values() for task in group.examples]
