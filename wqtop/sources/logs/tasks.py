"""Follows each task from one state to the next. Times are in microseconds.

The five public steps run for every task, so they do the least they can and leave all that is rare to other methods.
"""

import re
from collections import defaultdict

from wqtop.model.log import Departure, LoggedTask, Measured
from wqtop.model.resources import Resources
from wqtop.sources.logs import fields, reasons
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.notes import Notes
from wqtop.sources.logs.setbacks import FIRST_EXAMPLES, Setbacks, as_attempt
from wqtop.sources.logs.state import BATCH, AttemptState, CategoryState, Request, WorkerState
from wqtop.sources.logs.timeline import BUSY, FAILED, IDLE, LOST, SUCCEEDED, TimelineBuilder
from wqtop.sources.logs.waiting import TASK_IDS, Waiting
from wqtop.sources.logs.workers import Workers

MAX_RUNNING = 500_000
_WALL_TIME = re.compile(rb'"wall_time":\[(\d{1,10}\.?\d{0,6})\d*,').search
_WORKER_TIME = rb'"time_worker_[a-z]{3,5}":\[(\d{10}(?:\.\d{1,9})?),"s"\]'
_WORKER_TIMES = re.compile(_WORKER_TIME + b"," + _WORKER_TIME).search
"""A start and an end, in either order. Before 7.14, TaskVine gives a wall time only under the monitor."""
_CORES_BYTES = 27
_MONITOR_SECONDS = 5
_LIBRARY = Request(CategoryState("library"))
_LIBRARY_EXITS = ("LIBRARY_EXIT", "SUCCESS", "SIGNAL")
"""Before 7.9, a library that exits has the result of a task that does."""


class Tasks:
    """A task is in `waiting`, `running` or `ended` until it is handed to the application, and then only counted."""

    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self.timeline = TimelineBuilder()
        self.workers = Workers(self.timeline)
        self.waiting = Waiting()
        self.setbacks = Setbacks()
        self.running: dict[int, AttemptState] = {}
        self.ended: dict[int, AttemptState] = {}
        self.libraries: dict[int, AttemptState] = {}
        self.libraries_sent = self.libraries_started = self.libraries_exited = 0
        self.starting: set[int] = set()
        """The libraries that have been sent and have not started."""
        self.sees_every_submission = False
        """In a TaskVine log that has its start, only a library runs without having waited."""
        self.first_finished: list[LoggedTask] = []
        self.still_since = 0
        """When the last running task ended."""
        self.succeeded = self.failed = self.lost = 0
        self.good_core_time = 0.0
        self.other_core_time: dict[str, float] = defaultdict(float)
        self._cores: dict[bytes, float] = {}

    def wait(self, now: int, task: int, line: bytes) -> None:
        request = self.waiting.by_line.get(line) or self.waiting.parse(line)
        if task in self.running or task in self.ended:
            self._lose(now, task)
        self.waiting.add(now, task, request)

    def run(self, now: int, task: int, line: bytes) -> None:
        name = line.partition(b" ")[0]
        worker = self.workers.by_name.get(name) or self.workers.meet(name, self.notes)
        cores = self._cores.get(line[-_CORES_BYTES:])
        if cores is None:
            cores = self._read_cores(line)
        request = self.waiting.take(task) or self._never_waited(now, task)
        if request is _LIBRARY:
            self._add_library(task, AttemptState(request, worker, now, cores, line))
            return
        self.running[task] = AttemptState(request, worker, now, cores, line)
        category = request.category
        category.dispatched += 1
        category.last_dispatch = now
        category.last_cores = cores
        worker.running += 1
        if worker.running == 1:
            self.timeline.state[worker.row] = BUSY
            self.timeline.activity[worker.row] |= BUSY

    def end(self, now: int, task: int, _: bytes = b"") -> None:
        attempt = self.running.pop(task, None)
        if attempt is None:
            self._end_library(now, task)
            return
        attempt.end = self.still_since = now
        self.ended[task] = attempt
        if worker := attempt.worker:
            worker.running -= 1
            if not worker.running and worker.left is None:
                self.timeline.state[worker.row] = IDLE

    def retrieve(self, now: int, task: int, line: bytes) -> None:
        if attempt := self.ended.get(task) or self._end_early(now, task):
            attempt.report = line

    def finish(self, now: int, task: int, line: bytes) -> None:
        if line[:11] != b"SUCCESS  0 " or task not in self.ended or task in self.notes.recoveries:
            self._finish_otherwise(now, task, line)
            return
        attempt = self.ended.pop(task)
        category, worker = attempt.request.category, attempt.worker
        self.succeeded += 1
        category.succeeded += 1
        category.last_success = now
        if worker is None or attempt.start is None or attempt.end is None:
            category.outcomes.append((now, None, None))
            return
        held = attempt.end - attempt.start
        self.good_core_time += attempt.cores * held
        timed = _WALL_TIME(attempt.report)
        if timed:
            seconds = float(timed[1])
        elif ends := _WORKER_TIMES(attempt.report):
            seconds = abs(float(ends[2]) - float(ends[1]))
        else:  # the lines' own times include transfers, and the wait for a manager that was busy
            seconds = held / SECOND
        category.outcomes.append((now, seconds, None))
        category.durations.batch.append(seconds)
        worker.succeeded += 1
        worker.last_finish = now
        self.timeline.activity[worker.row] |= SUCCEEDED
        if seconds > worker.longest_seconds or self.succeeded <= FIRST_EXAMPLES or task in self.setbacks.retried:
            self._remember(task, attempt, worker, seconds)
        if timed and b'"cpu_time"' in attempt.report:
            _measure(attempt)

    def cancel(self, now: int, task: int) -> None:
        """Work Queue writes this line twice."""
        self.end(now, task)
        attempt = self.ended.pop(task, None)
        if request := attempt.request if attempt else self.waiting.take(task):
            request.category.cancelled += 1
        if attempt:
            self.other_core_time["unfinished"] += attempt.core_time(now)
        self.setbacks.finish(task, None)

    def note_library(self, now: int, task: int) -> None:
        """In 7.5, and in a log without its start, a library has until now been taken for a task.

        7.9 and 7.10 write the same line for a function call, but before that runs.
        """
        if attempt := self.running.get(task):
            self.end(now, task)
            del self.ended[task]
            attempt.request.category.dispatched -= 1
            self._add_library(task, AttemptState(_LIBRARY, attempt.worker, attempt.start, attempt.cores, attempt.given))

    def start_library(self, now: int, task: int) -> None:
        self.note_library(now, task)
        self.starting.discard(task)
        self.libraries_started += 1

    def end_libraries(self, now: int, worker: WorkerState) -> None:
        """Before 7.7, no line ends the libraries of a worker that has left."""
        for task in list(worker.libraries):
            self._end_library(now, task)

    def _add_library(self, task: int, library: AttemptState) -> None:
        self.libraries[task] = library
        self.starting.add(task)
        self.libraries_sent += 1
        if library.worker:
            library.worker.libraries.add(task)

    def _read_cores(self, line: bytes) -> float:
        cores = fields.size(line).cores or 0
        if b'"cores":[' in line[-_CORES_BYTES:] and len(self._cores) < BATCH:
            self._cores[line[-_CORES_BYTES:]] = cores
        return cores

    def _never_waited(self, now: int, task: int) -> Request:
        if task not in TASK_IDS or len(self.running) + len(self.ended) + len(self.libraries) >= MAX_RUNNING:
            raise ValueError("not a task that can be followed")
        if task in self.running or task in self.ended:
            return self._lose(now, task)
        return _LIBRARY if self.sees_every_submission else self.waiting.unknown()

    def _end_library(self, now: int, task: int) -> None:
        self.starting.discard(task)
        if (library := self.libraries.get(task)) and library.worker and library.end is None:
            library.end = library.worker.library_ended = now
            library.worker.libraries.discard(task)

    def _end_early(self, now: int, task: int) -> AttemptState | None:
        """The manager ended the task itself, or the log begins after the task did. None for a library."""
        self.end(now, task)
        if task not in self.libraries and task not in self.ended:
            request = self.waiting.take(task) or self._never_waited(now, task)
            if request is not _LIBRARY:
                self.ended[task] = AttemptState(request, None, None)
        return self.ended.get(task)

    def _finish_otherwise(self, now: int, task: int, line: bytes) -> None:
        result, exit_code = fields.outcome(line.partition(b"{")[0][:80])
        attempt = self.ended.get(task) or self._end_early(now, task)
        if attempt is None or result == "LIBRARY_EXIT":
            self.libraries_exited += result in _LIBRARY_EXITS
            if library := self.libraries.pop(task, None):
                self.other_core_time["libraries"] += library.core_time(now)
            self.ended.pop(task, None)
        elif task in self.notes.recoveries:
            self._finish_recovery(now, task, succeeded=(result, exit_code) == ("SUCCESS", 0))
        elif result == "SUCCESS" and exit_code == 0:
            self.finish(now, task, b"SUCCESS  0 ")
        elif result == "CANCELLED":
            self.cancel(now, task)
        else:
            self._fail(now, task, result, exit_code)

    def _finish_recovery(self, now: int, task: int, succeeded: bool) -> None:
        """The task is the manager's own, and the application hears nothing of it."""
        attempt = self.ended.pop(task)
        self.other_core_time["retried"] += attempt.core_time(now)
        last = as_attempt(attempt, attempt.end, "succeeded")
        finished = self.setbacks.with_attempt(task, attempt.request.category.name, last)
        self.setbacks.finish(task, finished if succeeded else None)

    def _fail(self, now: int, task: int, result: str, exit_code: int) -> None:
        attempt = self.ended.pop(task)
        why = reasons.why_it_failed(now, task, attempt, result, exit_code, self.notes)
        failed = self.setbacks.fail(now, task, attempt, result, exit_code, why)
        self._keep(failed)
        category = attempt.request.category
        self.failed += 1
        category.failed += 1
        category.exited_badly += result == "SUCCESS"
        category.last_failure = now
        category.outcomes.append((now, None, failed.failure))
        self.other_core_time["failed"] += attempt.core_time(now)
        _measure(attempt)
        if (worker := attempt.worker) and failed.failure:
            in_a_row = worker.failed_in_a_row if worker.succeeded_at_failure == worker.succeeded else 0
            worker.failed_in_a_row, worker.succeeded_at_failure = in_a_row + 1, worker.succeeded
            worker.failed += 1
            worker.failures[failed.failure] += 1
            worker.last_finish, worker.last_failed = now, failed
            self.timeline.activity[worker.row] |= FAILED

    def _lose(self, now: int, task: int) -> Request:
        attempt = self.running.get(task) or self.ended[task]
        why = reasons.why_it_waits_again(now, task, attempt, self.notes)
        self.end(now, task)
        del self.ended[task]
        worker = attempt.worker
        if worker and worker.why_left is Departure.RELEASED:  # as a manager does to all its workers when it exits
            self.other_core_time["unfinished"] += attempt.core_time(now)
            return attempt.request
        self.lost += 1
        self.setbacks.retry(now, task, attempt, why)
        self.other_core_time["evicted" if worker and worker.left else "retried"] += attempt.core_time(now)
        _measure(attempt)
        if worker:
            worker.lost += 1
            self.timeline.activity[worker.row] |= LOST
        return attempt.request

    def _keep(self, finished: LoggedTask) -> None:
        if len(self.first_finished) < FIRST_EXAMPLES:
            self.first_finished.append(finished)

    def _remember(self, task: int, attempt: AttemptState, worker: WorkerState, seconds: float) -> None:
        last = as_attempt(attempt, attempt.end, "succeeded")
        finished = self.setbacks.with_attempt(task, attempt.request.category.name, last)
        self.setbacks.finish(task, finished)
        self._keep(finished)
        if seconds > worker.longest_seconds:
            worker.longest_seconds, worker.longest = seconds, finished


def _measure(attempt: AttemptState) -> None:
    """Without the monitor, which alone reports CPU time, TaskVine gives the allocation as if it had been measured."""
    if b'"cpu_time"' not in attempt.report:
        return
    category = attempt.request.category
    limits, _, measured = attempt.report.partition(b"}")
    used, given = fields.size(measured), fields.size(attempt.given)
    category.watched = category.watched or _was_watched(limits, measured)
    before = category.measured or Measured(0, used, given)
    most, most_given = Resources.most((before.most, used)), Resources.most((before.given, given))
    category.measured = Measured(before.attempts + 1, most, most_given)


def _was_watched(limits: bytes, measured: bytes) -> bool:
    """The monitor looks as a task starts, and then every few seconds. A task that was shorter seems to use nothing."""
    if fields.excess(limits):
        return True
    return fields.amounts(measured).get("wall_time", 0) > _MONITOR_SECONDS
