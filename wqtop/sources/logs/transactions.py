"""Reads one run's transactions log, of either engine, and follows each task in it. Times are in microseconds."""

import io
import math
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import suppress

from msgspec.structs import replace

from wqtop.model.causes import Cause
from wqtop.model.failures import KILLED
from wqtop.model.log import Departure, LoggedTask, Measured, Phases, Slice, Standstill, Stretch
from wqtop.model.manager import Engine
from wqtop.model.resources import Resources
from wqtop.sources.logs import fields
from wqtop.sources.logs.debug import DebugFacts, Why
from wqtop.sources.logs.failures import FIRST_EXAMPLES, FailureIndex, why_it_failed, why_it_waits_again
from wqtop.sources.logs.fields import MEGABYTE, SECOND
from wqtop.sources.logs.lines import MAX_LINE_BYTES
from wqtop.sources.logs.state import (
    BATCH,
    BUSY,
    FAILED,
    FETCHING,
    IDLE,
    LOST,
    RETRIEVING,
    SUCCEEDED,
    TASK_IDS,
    WORKER_TIMES,
    Request,
    Standstills,
    TimelineBuilder,
    TrackedAttempt,
    TrackedCategory,
    TrackedWorker,
    Waiting,
    WorkerTracker,
)
from wqtop.sources.logs.transfers import Transfers

_IGNORED = frozenset((b"CATEGORY", b"TRANSFER", b"APPLICATION", b"DUTY"))
_STAMPS = range(10**15, 10**16)
_LONGEST_SILENCE = 366 * 86_400 * SECOND
TICK, _TICK_DIGITS = 10_000, 12
"""Times are cut to 10 ms, so that a line whose first digits are those of the line before needs no parsing."""
_AFTER_DIGITS = b":"

MAX_RUNNING = 500_000
_WALL_TIME = re.compile(rb'"wall_time":\[(\d{1,10}\.?\d{0,6})\d*,').search
"""Before 7.14, TaskVine gives a wall time only under the monitor."""
_BRIEF_WAIT = 50_000  # five ticks: a shorter wait cannot be told from rounding
_MOST_LAST = 20
_CORES_BYTES = 27  # a RUNNING line ends with its cores, so these last bytes serve as their key
_SIGNAL_TO_DEPARTURE = 10 * SECOND  # a worker leaves in milliseconds, but a manager notices only inside wait()
_MOST_SIGNALLED = 512  # more than a worker has cores
_MONITOR_SECONDS = 5  # the resource monitor's default interval
LIBRARY = Request(TrackedCategory("library"))
_LIBRARY_EXITS = ("LIBRARY_EXIT", "SUCCESS", "SIGNAL")
"""Before 7.9, a library that exits has the result of a task that does."""


class Transactions:
    """The state of one run, after the lines that it has been given."""

    def __init__(self, debug: DebugFacts) -> None:
        self.tasks = TaskTracker(debug)
        self.standstills = Standstills()
        self.engine: Engine | None = None
        self.pid: int | None = None
        self.first: int | None = None
        self.now = 0
        self.has_start = self.exited = False
        self.skipped = self.clock_steps = 0
        self.shift = 0
        """What is added to the lines' times, so that they never step back."""
        self.has_other_writer = False
        self._pid = b""
        self._slice_end = 0
        self._counted_still = 0

    def read(self, block: bytes) -> bytes:
        """Read a block of lines. Stops where another run begins, and returns the rest."""
        if b"\r" in block or b"\0" in block:  # zero bytes are left where a log was emptied while its manager wrote on
            block = block.translate(None, b"\r\0")
        lines = io.BytesIO(block)
        another_start = self._read_lines(lines)
        self.tasks.waiting.tidy()
        return another_start + lines.read()

    def _read_lines(self, lines: Iterable[bytes]) -> bytes:
        """Read lines until one begins another run, and return that. Nearly all of a log's time is spent here."""
        tasks, running, transfers = self.tasks, self.tasks.running, self.tasks.transfers
        steps: dict[bytes, Callable[[int, int, bytes], None]] = {
            b"READY": tasks.wait,
            b"WAITING": tasks.wait,
            b"RUNNING": tasks.run,
            b"WAITING_RETRIEVAL": tasks.end,
            b"RETRIEVED": tasks.retrieve,
            b"DONE": tasks.finish,
        }
        now, tick, next_tick = self.now, b"", b""
        for line in lines:
            try:
                stamp, pid, kind, subject, state, rest = line.split(None, 5)
                if kind != b"TASK":
                    if state == b"TRANSFER":
                        transfers.by_manager(rest)
                    elif kind == b"TRANSFER":
                        transfers.by_work_queue(subject, rest)
                    elif state == b"CACHE_UPDATE":
                        transfers.by_worker(subject, stamp, rest)
                    elif kind not in _IGNORED:
                        raise ValueError("a rarer line")
                    continue
                if not tick < stamp < next_tick:
                    tick = stamp[:_TICK_DIGITS]
                    now, next_tick = int(tick) * TICK + self.shift, tick + _AFTER_DIGITS
                    if running and self.now <= now < self._slice_end and pid == self._pid:
                        self.now = now
                    else:
                        now = self._advance(stamp, pid, kind)
                steps[state](now, int(subject), rest)
            except (ValueError, KeyError, OverflowError):
                if self.first is not None and fields.START.match(line):
                    return line
                self._read_other(line)
                next_tick = b""
        return b""

    def counts(self) -> Slice:
        tasks = self.tasks
        workers = len(tasks.workers.connected)
        return Slice(tasks.waiting.count, len(tasks.running), workers, tasks.succeeded, tasks.failed, tasks.lost)

    def _read_other(self, line: bytes) -> None:
        """Read any line that is not one of a task's five usual steps. One that makes no sense is counted."""
        if line.startswith(b"#") or not line.strip():
            return
        try:
            if len(line) > MAX_LINE_BYTES:
                raise ValueError("too long")
            stamp, pid, kind, *words = line.split()
            self._read_event(self._advance(stamp, pid, kind), kind, words)
        except ValueError:
            self.skipped += 1

    def _read_event(self, now: int, kind: bytes, words: list[bytes]) -> None:
        match kind, words:
            case b"WORKER", _:
                self._read_worker(now, words)
            case b"MANAGER" | b"MASTER", _ if b"START" in words:
                self.has_start = True
                self.engine = "wq" if words[0] == b"START" else "vine"  # TaskVine repeats its process id first
                self.tasks.sees_every_submission = self.engine == "vine"
            case b"MANAGER" | b"MASTER", _ if b"END" in words:
                self.exited = True
            case b"LIBRARY", [task, b"SENT", *_]:
                self.tasks.mark_as_library(now, int(task))
            case b"LIBRARY", [task, b"STARTED", *_]:
                self.tasks.start_library(now, int(task))
            case b"TASK", [task, b"CANCELED" | b"CANCELLED", *_]:
                self.tasks.cancel(now, int(task))
            case b"TASK", [task, b"WAITING_RETRIEVAL"]:
                self.tasks.end(now, int(task))
            case (b"TASK", [_, b"INITIAL" | b"UNKNOWN"]) | (b"LIBRARY", _):
                pass
            case _ if kind not in _IGNORED:
                raise ValueError("an unknown line")

    def _read_worker(self, now: int, words: list[bytes]) -> None:
        workers, debug = self.tasks.workers, self.tasks.debug
        match words:
            case [name, b"CONNECTION", address] | [name, address, b"CONNECTION"]:
                workers.join(now, name, address, debug)
            case [name, b"RESOURCES", *size]:
                workers.resize(now, name, fields.size(b"".join(size)))
            case [name, b"DISCONNECTION", reason] | [_, name, b"DISCONNECTION", reason]:
                if worker := workers.leave(now, name, reason, debug):
                    self.tasks.end_libraries(now, worker)
                    self.tasks.lose_signalled(worker)
            case [_, b"TRANSFER" | b"CACHE_UPDATE", *_]:
                pass  # in a form that is not known, which changes no count
            case [_, b"CACHE-UPDATE", *_]:  # before its first release, TaskVine wrote all else as Work Queue does
                self.engine = "vine"
            case _:
                raise ValueError("an unknown line")

    def _advance(self, stamp: bytes, pid: bytes, kind: bytes) -> int:
        """Account for the time that has passed, before the line at its end changes anything."""
        if int(stamp) not in _STAMPS or not kind.isupper():
            raise ValueError("not a line of the log")
        now = int(stamp) // TICK * TICK + self.shift
        if self.first is None:
            self.pid, self._pid = int(pid[:9]), pid
            self.first = self.now = self._counted_still = self.tasks.timeline.start = now
        if abs(now - self.now) > _LONGEST_SILENCE:
            raise ValueError("not a time in this run")
        if pid != self._pid and pid.isdigit():
            self.has_other_writer = True
        elif now < self.now - SECOND:
            self.shift += self.now - now
            self.clock_steps += 1
        self.now = now = max(now, self.now)
        if self.tasks.running:
            self.standstills.close()
        else:
            self._count_standstill(now)
        if now >= self._slice_end:
            self.tasks.timeline.advance(now, self.counts())
            self._slice_end = self.tasks.timeline.slice_end
        return now

    def _count_standstill(self, now: int) -> None:
        tasks = self.tasks
        since, self._counted_still = max(self._counted_still, tasks.still_since), now
        transfers_began = now - tasks.transfers.unclaimed if tasks.transfers.unclaimed > _BRIEF_WAIT else now
        waiting, workers = tasks.waiting.count, len(tasks.workers.connected)
        if transfers_began > since:
            why = self._why_still((since + now) // 2, compare_sizes=now - since >= SECOND)  # too slow for every line
            self.standstills.add(Stretch(since / SECOND, transfers_began / SECOND, why, waiting, workers))
        if now > (since := max(since, transfers_began)):
            self.standstills.add(Stretch(since / SECOND, now / SECOND, Standstill.TRANSFERRING, waiting, workers))

    def _why_still(self, at: int, compare_sizes: bool) -> Standstill:
        """Why no task runs."""
        tasks = self.tasks
        if tasks.ended:
            return Standstill.UNCOLLECTED
        if not tasks.waiting.count:
            return Standstill.NO_TASKS
        if not tasks.workers.connected:
            return Standstill.NO_WORKERS
        if tasks.starting:
            return Standstill.LIBRARIES
        if compare_sizes:
            sizes = tasks.workers.roomiest()
            too_big = all(request.size.over(size) for request in tasks.waiting.requests() for size in sizes)
        else:
            too_big = self.standstills.latest is Standstill.TOO_BIG
        if too_big:
            return Standstill.TOO_BIG
        is_full = self._caches_are_full(at) if compare_sizes else self.standstills.latest is Standstill.CACHE_FULL
        return Standstill.CACHE_FULL if is_full else Standstill.NOT_DISPATCHED

    def _caches_are_full(self, at: int) -> bool:
        """Whether at that time, each waiting task asked for more disk than any worker had beside its cache."""
        least = min(request.size.disk or 0 for request in self.tasks.waiting.requests())
        caches = self.tasks.debug.caches(at / SECOND) if least else {}
        return all(
            one.address in caches and (one.size.disk or math.inf) - caches[one.address].total() / MEGABYTE < least
            for one in self.tasks.workers.connected
        )


class TaskTracker:
    """The tasks. Each is in `waiting`, `running` or `ended` until the application has it, and is then only counted.

    `wait`, `run`, `end`, `retrieve` and `finish` run for every task, so they leave all that is rare to other methods.
    """

    def __init__(self, debug: DebugFacts) -> None:
        self.debug = debug
        self.timeline = TimelineBuilder()
        self.workers = WorkerTracker(self.timeline)
        self.waiting = Waiting()
        self.failure_index = FailureIndex()
        self.running: dict[int, TrackedAttempt] = {}
        self.ended: dict[int, TrackedAttempt] = {}
        self.libraries: dict[int, TrackedAttempt] = {}
        self.libraries_sent = self.libraries_started = self.libraries_exited = 0
        self.starting: set[int] = set()
        """The libraries that have been sent and have not started."""
        self.sees_every_submission = False
        """In a TaskVine log that has its start, only a library runs without having waited."""
        self.first_finished: list[LoggedTask] = []
        self.still_since = 0
        """When the last running task ended."""
        self.succeeded = self.failed = self.lost = 0
        self.last_succeeded: deque[tuple[int, TrackedAttempt]] = deque(maxlen=_MOST_LAST)
        self.transfers = Transfers(self.workers)
        self.transfer_time = 0
        self.good_core_time = self.recovery_core_time = 0.0
        self.executing_core_seconds = self.retrieving_core_seconds = 0.0
        """The parts of `good_core_time` that are not fetching."""
        self.other_core_time: dict[str, float] = defaultdict(float)
        self.on_outcome: Callable[[int, TrackedAttempt, str, int | None, Why | None], None] | None = None
        """Is told each task's id, last attempt, result, exit code and cause. Successes are then not counted."""
        self._cores: dict[bytes, float] = {}

    def wait(self, now: int, task: int, line: bytes) -> None:
        request = self.waiting.by_line.get(line) or self.waiting.parse(line)
        if task in self.running or task in self.ended:
            self._lose(now, task)
        self.waiting.add(now, task, request)

    def run(self, now: int, task: int, line: bytes) -> None:
        name = line.partition(b" ")[0]
        worker = self.workers.by_name.get(name) or self.workers.meet(name, self.debug)
        cores = self._cores.get(line[-_CORES_BYTES:])
        if cores is None:
            cores = self._read_cores(line)
        request = self.waiting.take(task) or self._never_waited(now, task)
        sending, self.transfers.unclaimed = self.transfers.unclaimed, 0
        self.transfer_time += sending
        if request is LIBRARY:
            self._add_library(task, TrackedAttempt(request, worker, now, cores, line))
            return
        self.running[task] = TrackedAttempt(request, worker, now, cores, line, sending)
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
        receiving, self.transfers.unclaimed = self.transfers.unclaimed, 0
        self.transfer_time += receiving
        if attempt := self.ended.get(task) or self._end_early(now, task):
            attempt.report, attempt.receiving = line, receiving

    def finish(self, now: int, task: int, line: bytes) -> None:
        if line[:11] != b"SUCCESS  0 " or task not in self.ended or task in self.debug.recoveries:
            self._finish_otherwise(now, task, line)
            return
        attempt = self.ended.pop(task)
        if self.on_outcome:
            self.on_outcome(task, attempt, "SUCCESS", 0, None)
            self.failure_index.finish(task, None)
            return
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
        elif ends := WORKER_TIMES(attempt.report):
            seconds = abs(float(ends[2]) - float(ends[1]))
        else:  # the lines' own times include transfers, and the wait for a manager that was busy
            seconds = held / SECOND
        self.executing_core_seconds += attempt.cores * seconds
        waited = held + attempt.sending + attempt.receiving - seconds * SECOND
        if waited > _BRIEF_WAIT and (phases := self._draw_phases(attempt)):
            self.good_core_time += attempt.cores * (attempt.sending + attempt.receiving)
            self.retrieving_core_seconds += attempt.cores * phases.retrieving
        self.last_succeeded.append((task, attempt))
        category.outcomes.append((now, seconds, None))
        category.durations.batch.append(seconds)
        worker.succeeded += 1
        worker.last_finish = now
        self.timeline.activity[worker.row] |= SUCCEEDED
        if seconds > worker.longest_seconds or self.succeeded <= FIRST_EXAMPLES or task in self.failure_index.retried:
            self._keep_example(task, attempt, worker, seconds)
        if timed and b'"cpu_time"' in attempt.report:
            _measure(attempt)

    def cancel(self, now: int, task: int) -> None:
        """Count a task as cancelled, and only once: Work Queue writes this line twice."""
        self.end(now, task)
        attempt = self.ended.pop(task, None)
        if request := attempt.request if attempt else self.waiting.take(task):
            request.category.cancelled += 1
            if self.on_outcome:
                self.on_outcome(task, attempt or TrackedAttempt(request, None, None), "CANCELLED", None, None)
        if attempt:
            self.other_core_time["unfinished"] += attempt.core_time(now)
        self.failure_index.finish(task, None)

    def finish_retrieved(self, now: int) -> None:
        """Count the results that a manager had when it exited. An application can use one without a DONE line.

        TaskVine's futures do. Before 7.11, a cancelled task's result is UNKNOWN.
        """
        for task, attempt in list(self.ended.items()):
            with suppress(ValueError):
                if attempt.report.startswith(b"UNKNOWN"):
                    self.cancel(now, task)
                elif attempt.report:
                    self.finish(now, task, attempt.report)

    def mark_as_library(self, now: int, task: int) -> None:
        """Turn a running task into the library that it is. In 7.5, or without the log's start, only this line tells.

        7.9 and 7.10 write the same line for a function call, but before that runs.
        """
        if attempt := self.running.get(task):
            self.end(now, task)
            del self.ended[task]
            attempt.request.category.dispatched -= 1
            self._add_library(task, replace(attempt, request=LIBRARY, end=None))

    def start_library(self, now: int, task: int) -> None:
        self.mark_as_library(now, task)
        self.starting.discard(task)
        self.libraries_started += 1

    def end_libraries(self, now: int, worker: TrackedWorker) -> None:
        """End the libraries of a worker that has left. Before 7.7, no line does."""
        for task in list(worker.libraries):
            worker.held_at_last[task] = self.libraries[task]
            self._end_library(now, task)

    def _draw_phases(self, attempt: TrackedAttempt) -> Phases | None:
        """Add an attempt's fetching and retrieving to the timeline. Returns its phases, if they are known."""
        phases = attempt.phases()
        if phases and attempt.worker and attempt.start and attempt.end:
            sent, received = attempt.start - attempt.sending, attempt.end + attempt.receiving
            row, running = attempt.worker.row, range(attempt.start, attempt.end)
            self.timeline.add_phase(FETCHING, row, sent, sent + int(phases.fetching * SECOND), running)
            self.timeline.add_phase(RETRIEVING, row, received - int(phases.retrieving * SECOND), received, running)
        return phases

    def _add_library(self, task: int, library: TrackedAttempt) -> None:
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
        """The request of a task that runs although it was not seen to wait."""
        if task not in TASK_IDS or len(self.running) + len(self.ended) + len(self.libraries) >= MAX_RUNNING:
            raise ValueError("not a task that can be followed")
        if task in self.running or task in self.ended:
            return self._lose(now, task)
        return LIBRARY if self.sees_every_submission else self.waiting.unknown()

    def _end_library(self, now: int, task: int) -> None:
        self.starting.discard(task)
        if (library := self.libraries.get(task)) and library.worker and library.end is None:
            library.end = library.worker.library_ended = now
            library.worker.libraries.discard(task)

    def _end_early(self, now: int, task: int) -> TrackedAttempt | None:
        """The attempt of a task that the manager ended, or that ended before the log began. None for a library."""
        self.end(now, task)
        if task not in self.libraries and task not in self.ended:
            request = self.waiting.take(task) or self._never_waited(now, task)
            if request is not LIBRARY:
                self.ended[task] = TrackedAttempt(request, None, None)
        return self.ended.get(task)

    def _finish_otherwise(self, now: int, task: int, line: bytes) -> None:
        """Read a DONE line that is not a plain success."""
        result, exit_code = fields.outcome(line.partition(b"{")[0][:80])
        attempt = self.ended.get(task) or self._end_early(now, task)
        if attempt is None or result == "LIBRARY_EXIT":
            self.libraries_exited += result in _LIBRARY_EXITS
            if library := self.libraries.pop(task, None):
                self.other_core_time["libraries"] += library.core_time(now)
            self.ended.pop(task, None)
        elif task in self.debug.recoveries:  # the manager's own task, of which the application hears nothing
            del self.ended[task]
            self.other_core_time["retried"] += attempt.core_time(now)
            self.recovery_core_time += attempt.core_time(now)
            finished = self.failure_index.as_task(task, attempt, "succeeded", attempt.end)
            self.failure_index.finish(task, finished if (result, exit_code) == ("SUCCESS", 0) else None)
        elif result == "SUCCESS" and exit_code == 0:
            self.finish(now, task, b"SUCCESS  0 ")
        elif result == "CANCELLED":
            self.cancel(now, task)
        else:
            self._fail(now, task, result, exit_code)

    def _fail(self, now: int, task: int, result: str, exit_code: int) -> None:
        attempt = self.ended.pop(task)
        why = why_it_failed(now, task, attempt, result, exit_code, self.debug)
        if self.on_outcome:
            self.on_outcome(task, attempt, result, exit_code, why)
        failed = self.failure_index.fail(now, task, attempt, result, exit_code, why)
        if len(self.first_finished) < FIRST_EXAMPLES:
            self.first_finished.append(failed)
        category = attempt.request.category
        self.failed += 1
        category.failed += 1
        category.exited_badly += result == "SUCCESS"
        category.last_failure = now
        category.outcomes.append((now, None, failed.failure))
        self.other_core_time["failed"] += attempt.core_time(now)
        self._draw_phases(attempt)
        _measure(attempt)
        if (worker := attempt.worker) and failed.failure:
            worker.failed_in_a_row, worker.succeeded_at_failure = worker.failure_streak + 1, worker.succeeded
            worker.failed += 1
            worker.failures[failed.failure] += 1
            worker.last_finish, worker.last_failed = now, failed
            self.timeline.activity[worker.row] |= FAILED
            if why.cause is Cause.EXIT_CODE and exit_code in KILLED:
                worker.signalled = [*_ended_lately(worker, attempt.end or now)[-_MOST_SIGNALLED:], (attempt, failed)]
                self.lose_signalled(worker)

    def lose_signalled(self, worker: TrackedWorker) -> None:
        """Count the tasks that a signal ended just before their worker was lost as lost with it.

        A batch system signals all of a job's processes at once, and the worker may still report its tasks' deaths.
        """
        if worker.left is None or worker.why_left is not Departure.LOST:
            return
        for attempt, failed in _ended_lately(worker, worker.left):
            lost, outcomes = self.failure_index.blame_on_worker(failed), attempt.request.category.outcomes
            places = [place for place, outcome in enumerate(outcomes) if outcome[2] == failed.failure]
            for place in places[-1:]:
                outcomes[place] = (outcomes[place][0], None, lost.failure)
            self.first_finished = [lost if one is failed else one for one in self.first_finished]
            worker.failures -= Counter([failed.failure or ""])
            worker.failed, worker.lost, worker.last_failed = worker.failed - 1, worker.lost + 1, lost
            worker.failed_in_a_row = max(worker.failed_in_a_row - 1, 0)
            self.other_core_time["failed"] -= attempt.core_time(worker.left)
            self.other_core_time["evicted"] += attempt.core_time(worker.left)
        worker.signalled = []

    def _lose(self, now: int, task: int) -> Request:
        """Count the attempt of a task that waits or runs again as lost. Returns the task's request."""
        attempt = self.running.get(task) or self.ended[task]
        why = why_it_waits_again(now, task, attempt, self.debug)
        if attempt.worker and attempt.worker.left:
            attempt.worker.held_at_last[task] = attempt
        self.end(now, task)
        del self.ended[task]
        worker = attempt.worker
        if worker and worker.why_left is Departure.RELEASED:  # as a manager does to all its workers when it exits
            self.other_core_time["unfinished"] += attempt.core_time(now)
            return attempt.request
        self.lost += 1
        self.failure_index.retry(now, task, attempt, why)
        self.other_core_time["evicted" if worker and worker.left else "retried"] += attempt.core_time(now)
        _measure(attempt)
        if worker:
            worker.lost += 1
            self.timeline.activity[worker.row] |= LOST
        return attempt.request

    def _keep_example(self, task: int, attempt: TrackedAttempt, worker: TrackedWorker, seconds: float) -> None:
        finished = self.failure_index.as_task(task, attempt, "succeeded", attempt.end)
        self.failure_index.finish(task, finished)
        if len(self.first_finished) < FIRST_EXAMPLES:
            self.first_finished.append(finished)
        if seconds > worker.longest_seconds:
            worker.longest_seconds, worker.longest = seconds, finished


def _ended_lately(worker: TrackedWorker, now: int) -> list[tuple[TrackedAttempt, LoggedTask]]:
    return [one for one in worker.signalled if now - (one[0].end or 0) <= _SIGNAL_TO_DEPARTURE]


def _measure(attempt: TrackedAttempt) -> None:
    """Add what the monitor measured to the category.

    Only the monitor reports CPU time. Without it, TaskVine gives the allocation as if it had been measured.
    """
    if b'"cpu_time"' not in attempt.report:
        return
    category = attempt.request.category
    limits, _, measured = attempt.report.partition(b"}")
    used, given, amounts = fields.size(measured), fields.size(attempt.given), fields.amounts(measured)
    seconds = amounts.get("wall_time", 0)
    if not category.watched:
        # The monitor looks as a task starts, and then every few seconds. A task that was shorter seems to use nothing.
        category.watched = seconds > _MONITOR_SECONDS or fields.excess(limits) is not None
    before = category.measured or Measured(0, used, given)
    most, most_given = Resources.most((before.most, used)), Resources.most((before.given, given))
    category.measured = Measured(
        before.attempts + 1,
        most,
        most_given,
        round(before.unused_core_seconds + max((given.cores or 0) * seconds - amounts.get("cpu_time", 0), 0), 1),
        round(before.unused_megabyte_seconds + max((given.memory or 0) - (used.memory or 0), 0) * seconds),
    )
