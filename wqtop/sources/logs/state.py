"""What is remembered while a transactions log is read, in bounded memory. Times are in microseconds."""

import re
import statistics
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from wqtop.model.causes import Cause
from wqtop.model.log import (
    NO_ACTIVITY,
    UNKNOWN_CATEGORY,
    Activity,
    Departure,
    LoggedTask,
    Measured,
    Phases,
    RunTimes,
    Slice,
    Standstill,
    Stretch,
    Timeline,
)
from wqtop.model.resources import Resources
from wqtop.sources.logs import fields
from wqtop.sources.logs.debug import DebugFacts, Why
from wqtop.sources.logs.fields import SECOND

RECENT_OUTCOMES = 200
SAMPLE_OF_RUN_TIMES = 20
BATCH = 4096
_THINNING = 32
_UNKNOWN = Resources()

Outcome = tuple[int, float | None, str | None]
"""A task's end: when, its run time in seconds if it succeeded, and its key in `RunLog.failures` if it failed."""

TASK_IDS = range(2**40)
MAX_CATEGORIES = 1000
OTHER_CATEGORIES = "(others)"
_MOST_REQUESTS = 5000
_PAGE = 64
# A category's name may hold spaces and braces, so the line is matched from its end.
_REQUEST = re.compile(rb"(.*) (FIRST|MAX)_RESOURCES (?:(\d+) )? *(\{[^{}]*\})\s*")
_WORKER_TIME = rb'"time_worker_[a-z]{3,5}":\[(\d{10}(?:\.\d{1,9})?),"s"\]'
WORKER_TIMES = re.compile(_WORKER_TIME + b"," + _WORKER_TIME).search
"""When TaskVine's worker started a task and when that ended, in either order."""

ABSENT = NO_ACTIVITY
IDLE = ABSENT | Activity.CONNECTED.value
BUSY = IDLE | Activity.RUNNING.value
SUCCEEDED, FAILED, LOST = Activity.SUCCEEDED.value, Activity.FAILED.value, Activity.LOST.value
FETCHING, RETRIEVING = Activity.FETCHING.value, Activity.RETRIEVING.value

_MOST_SLICES = 512
_OWN_ROWS = 1000
_MOST_ROWS = 5000
_OTHER_HOSTS = "(others)"
_SHORTEST_STRETCH = 10
_MOST_STRETCHES = 20

MAX_CONNECTED = 50_000
_MOST_DEPARTED = 1000
_MOST_SIZES = 50


@dataclass(slots=True, eq=False)
class Durations:
    """Run times in seconds. Each full batch is sorted and thinned, which keeps its quantiles."""

    batch: list[float] = field(default_factory=list)
    thinned: list[float] = field(default_factory=list)
    first: list[float] = field(default_factory=list)
    longest: float = 0

    def thin(self) -> None:
        if len(self.batch) < BATCH:
            return
        self.first = self.first or self.batch[:SAMPLE_OF_RUN_TIMES]
        self.batch.sort()
        self.longest = max(self.longest, self.batch[-1])
        self.thinned += self.batch[_THINNING // 2 :: _THINNING]
        self.batch.clear()

    def early(self) -> float | None:
        first = self.first or self.batch[:SAMPLE_OF_RUN_TIMES]
        return round(statistics.median(first), 3) if first else None

    def quantiles(self) -> RunTimes | None:
        ordered = sorted(self.batch)
        longest = max([self.longest, *ordered[-1:]])
        if self.thinned:
            ordered = sorted(self.thinned + ordered[_THINNING // 2 :: _THINNING])
        if not ordered:
            return None
        p95 = ordered[(len(ordered) * 95 + 99) // 100 - 1]
        return RunTimes(round(statistics.median(ordered), 3), round(p95, 3), round(longest, 3))


@dataclass(slots=True, eq=False)
class TrackedCategory:
    name: str
    dispatched: int = 0
    succeeded: int = 0
    failed: int = 0
    exited_badly: int = 0
    cancelled: int = 0
    last_dispatch: int | None = None
    last_cores: float | None = None
    """What its latest attempt was given. A function call is given none."""
    last_success: int | None = None
    last_failure: int | None = None
    request: Resources = _UNKNOWN
    requests_differ: bool = False
    measured: Measured | None = None
    watched: bool = False
    """Whether `measured` can be trusted: the resource monitor saw some attempt for more than its first moment."""
    durations: Durations = field(default_factory=Durations)
    outcomes: deque[Outcome] = field(default_factory=lambda: deque(maxlen=RECENT_OUTCOMES))


@dataclass(slots=True, eq=False)
class Request:
    """A category and a size, shared by all the tasks that have them."""

    category: TrackedCategory
    size: Resources = _UNKNOWN
    wall_time: float | None = None
    asks_no_cores: bool = False
    last_start: float = 0
    """The latest of its tasks' start times, in seconds. Tasks with one share no request with those without."""
    waiting: int = 0
    since: int = 0
    """When `waiting` last rose from 0. `newest` is when it last rose at all."""
    newest: int = 0


@dataclass(slots=True, eq=False)
class TrackedWorker:
    id: str
    host: str
    address: str | None
    joined: int | None
    row: int
    size: Resources = _UNKNOWN
    sized: int = 0
    """When it last changed its size."""
    left: int | None = None
    why_left: Departure | None = None
    why_lost: Why = field(default_factory=Why)
    """Why the attempts that it held were lost when it left."""
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    lost: int = 0
    succeeded_at_failure: int = 0
    failed_in_a_row: int = 0
    """As of its last failure, when it had `succeeded_at_failure` successes."""
    failures: Counter[str] = field(default_factory=Counter)
    last_finish: int | None = None
    libraries: set[int] = field(default_factory=set)
    library_ended: int | None = None
    longest_seconds: float = -1
    longest: LoggedTask | None = None
    last_failed: LoggedTask | None = None
    signalled: list[tuple["TrackedAttempt", LoggedTask]] = field(default_factory=list)
    """The tasks that a signal has just ended here."""
    held_at_last: dict[int, "TrackedAttempt"] = field(default_factory=dict)
    """The tasks and libraries that were running when it left."""

    @property
    def failure_streak(self) -> int:
        """Its failures since its last success. A success does not reset the count, to spare the reader's loop."""
        return self.failed_in_a_row if self.succeeded_at_failure == self.succeeded else 0

    def offered(self, now: int) -> float:
        """The core time that it has offered since it last changed its size."""
        return (self.size.cores or 0) * (now - self.sized)


class TrackedAttempt(Struct, eq=False, gc=False):
    """One attempt of a task. It is a Struct since that is faster to make, where a dataclass is faster to change."""

    request: Request
    worker: TrackedWorker | None
    start: int | None
    cores: float = 0
    given: bytes = b""
    """The rest of its RUNNING line, which is seldom needed and so not parsed."""
    sending: int = 0
    """How long the manager took to send its inputs, before `start`."""
    end: int | None = None
    report: bytes = b""
    """The rest of its RETRIEVED line."""
    receiving: int = 0
    """How long the manager took to receive its outputs, after `end`."""

    @property
    def address(self) -> str:
        """Its worker's address, by which the debug log's facts are kept."""
        return (self.worker.address or "") if self.worker else ""

    def core_time(self, now: int) -> float:
        return 0 if self.start is None else self.cores * ((self.end or now) - self.start)

    def phases(self) -> Phases | None:
        """In seconds. None unless its worker has told when it executed."""
        if self.start is None or self.end is None or not (told := WORKER_TIMES(self.report)):
            return None
        began, ended = sorted((float(told[1]), float(told[2])))
        waited = max((self.end - self.start) / SECOND - (ended - began), 0)
        before = began - self.start / SECOND
        if not -1 < before < waited + 1:  # the worker's clock is off, and a result seldom waits
            before = waited
        before = min(max(before, 0), waited)
        fetching, retrieving = before + self.sending / SECOND, waited - before + self.receiving / SECOND
        return Phases(round(fetching, 3), round(ended - began, 3), round(retrieving, 3))


class Waiting:
    """The tasks that wait, by id. There can be millions, so each is only one slot in a page of 64."""

    def __init__(self) -> None:
        self.count = 0
        self.categories: dict[str, TrackedCategory] = {}
        self._requests: dict[tuple[str, Resources, float | None, bool], Request] = {}
        self.by_line: dict[bytes, Request] = {}
        self._pages: dict[int, list[Request | None]] = {}

    def add(self, now: int, task: int, request: Request) -> None:
        page = self._pages.get(task // _PAGE)
        if page is None:
            if task not in TASK_IDS:
                raise ValueError("not a task")
            page = self._pages[task // _PAGE] = [None] * _PAGE
        if before := page[task % _PAGE]:
            before.waiting -= 1
        else:
            self.count += 1
        page[task % _PAGE] = request
        if not request.waiting:
            request.since = now
        request.waiting += 1
        request.newest = now

    def get(self, task: int) -> Request | None:
        page = self._pages.get(task // _PAGE)
        return page[task % _PAGE] if page else None

    def take(self, task: int) -> Request | None:
        page = self._pages.get(task // _PAGE)
        if page is None or (request := page[task % _PAGE]) is None:
            return None
        page[task % _PAGE] = None
        request.waiting -= 1
        self.count -= 1
        return request

    def items(self) -> Iterator[tuple[int, Request]]:
        for number, page in sorted(self._pages.items()):
            yield from ((number * _PAGE + slot, request) for slot, request in enumerate(page) if request)

    def requests(self) -> list[Request]:
        return [request for request in self._requests.values() if request.waiting]

    def unknown(self) -> Request:
        """The request of a task that was submitted before the log began."""
        return self._shared(self._category(UNKNOWN_CATEGORY), Resources(), None)

    def tidy(self) -> None:
        """Free the memory of old run times, and of pages on which no task waits."""
        for category in self.categories.values():
            category.durations.thin()
        if len(self._pages) > 2 * self.count // _PAGE + 1000:
            self._pages = {number: page for number, page in self._pages.items() if any(page)}

    def parse(self, line: bytes) -> Request:
        """The request in the rest of a READY line that is not yet in `by_line`. Raises ValueError if it has none."""
        if not (match := _REQUEST.fullmatch(line)):
            raise ValueError("not a request")
        name, allocation, attempt, resources = match.groups()
        category, size = self._category(fields.text(name)), fields.request(resources)
        if allocation == b"FIRST" and attempt in (None, b"1"):
            category.requests_differ |= any(category.request) and category.request[:2] != size[:2]
            category.request = Resources.most((category.request, size))
        if len(self.by_line) > 2 * _MOST_REQUESTS:
            self.by_line.clear()
            self._requests = {key: request for key, request in self._requests.items() if request.waiting}
        if len(self._requests) > _MOST_REQUESTS and (category.name, size, None, False) not in self._requests:
            size = Resources()
        amounts = fields.amounts(resources)
        request = self.by_line[line] = self._shared(category, size, amounts.get("wall_time"), "start" in amounts)
        request.last_start = max(request.last_start, amounts.get("start", 0))
        request.asks_no_cores = attempt is not None and amounts.get("cores") == 0
        return request

    def _shared(
        self, category: TrackedCategory, size: Resources, wall_time: float | None, deferred: bool = False
    ) -> Request:
        key = category.name, size, wall_time, deferred
        if key not in self._requests:
            self._requests[key] = Request(category, size, wall_time)
        return self._requests[key]

    def _category(self, name: str) -> TrackedCategory:
        if name not in self.categories and len(self.categories) >= MAX_CATEGORIES:
            name = OTHER_CATEGORIES
        if name not in self.categories:
            self.categories[name] = TrackedCategory(name)
        return self.categories[name]


@dataclass(slots=True)
class _ClosedSlice:
    """A past slice of the timeline. Its phases are filled in later, since only an attempt's end tells them."""

    counts: Slice
    cells: bytearray
    in_phase: dict[int, int]
    """How many running attempts were FETCHING, and how many RETRIEVING."""

    def merged(self, later: "_ClosedSlice") -> "_ClosedSlice":
        """Both as one. A cell has all that happened in either, but only the phases that lasted through both."""
        rows = len(later.cells)
        first, second = int.from_bytes(self.cells, "little"), int.from_bytes(later.cells, "little")
        phases = int.from_bytes(bytes([FETCHING | RETRIEVING]) * rows, "little")
        both = (first | second) & ~phases | first & second
        return _ClosedSlice(later.counts, bytearray(both.to_bytes(rows, "little")), later.in_phase)

    def frozen(self) -> Slice:
        fetching, retrieving = self.in_phase[FETCHING], self.in_phase[RETRIEVING]
        return replace(self.counts, cells=self.cells.decode("latin-1"), fetching=fetching, retrieving=retrieving)


class TimelineBuilder:
    """Builds the timeline, with a row for each worker.

    For each row, `state` is how it is now, and `activity` all that has happened in the open slice.
    """

    def __init__(self) -> None:
        self.state = bytearray()
        self.activity = bytearray()
        self.start = 0
        self._step = SECOND // 4
        self._closed: list[_ClosedSlice] = []
        self._hosts: list[str] = []
        self._vacant: dict[str, list[int]] = defaultdict(list)

    @property
    def slice_end(self) -> int:
        return self.start + (len(self._closed) + 1) * self._step

    def add_row(self, host: str) -> int:
        if len(self._hosts) >= _OWN_ROWS and self._vacant.get(host):
            row = self._vacant[host].pop()
        elif len(self._hosts) < _MOST_ROWS:
            row = len(self._hosts)
            self._hosts.append(host)
            self.state.append(ABSENT)
            self.activity.append(ABSENT)
        else:
            row = _MOST_ROWS - 1
            self._hosts[row] = _OTHER_HOSTS
        self.state[row] = IDLE
        self.activity[row] |= IDLE
        return row

    def vacate(self, row: int) -> None:
        self.state[row] = ABSENT
        if row < _MOST_ROWS - 1:
            self._vacant[self._hosts[row]].append(row)

    def advance(self, now: int, counts: Slice) -> None:
        """Close the slices that end by `now`. They all get these `counts`, since no line lies between them."""
        while now >= self.slice_end:
            self._closed.append(_ClosedSlice(counts, self.activity.copy(), {FETCHING: 0, RETRIEVING: 0}))
            self.activity[:] = self.state
            if len(self._closed) == _MOST_SLICES:
                self._closed = list(map(_ClosedSlice.merged, self._closed[::2], self._closed[1::2]))
                self._step *= 2

    def add_phase(self, phase: int, row: int, since: int, until: int, running: range) -> None:
        """Mark a phase of an attempt in the past slices. `running` is the span in which it counted as running."""
        for number in range(max(since - self.start, 0) // self._step, (until - self.start) // self._step):
            if number >= len(self._closed):
                break
            closed = self._closed[number]
            closed.in_phase[phase] += self.start + (number + 1) * self._step - 1 in running
            if until - since >= self._step / 2 and row < len(closed.cells):
                closed.cells[row] |= phase

    def timeline(self, counts: Slice) -> Timeline:
        slices = [*map(_ClosedSlice.frozen, self._closed), replace(counts, cells=self.activity.decode())]
        return Timeline(self.start / SECOND, self._step / SECOND, dict(enumerate(slices)), dict(enumerate(self._hosts)))


class Standstills:
    """The time in which no task ran, by reason."""

    def __init__(self) -> None:
        self.seconds: dict[Standstill, float] = defaultdict(float)
        self._longest: list[Stretch] = []
        self._open: Stretch | None = None
        self._submissions = 0
        self._last_submission = 0.0

    def add(self, stretch: Stretch) -> None:
        before = self._open
        if before and before.why == stretch.why and before.end == stretch.start:
            if stretch.waiting > before.waiting:
                self._submissions, self._last_submission = self._submissions + 1, stretch.start
            self._open = replace(stretch, start=before.start)
        else:
            self.close()
            self._longest, self._open = self._with_open(), stretch
        self.seconds[stretch.why] += stretch.end - stretch.start

    def close(self) -> None:
        """End the open stretch. If work began as soon as the application stopped submitting, blame the submitting.

        A manager takes in no worker and sends no task until the application calls wait().
        """
        stretch, submissions, self._submissions = self._open, self._submissions, 0
        if not submissions or stretch is None or stretch.why not in (Standstill.NO_WORKERS, Standstill.NOT_DISPATCHED):
            return
        usual_pause = (self._last_submission - stretch.start) / submissions
        if stretch.end - self._last_submission <= 1 + 2 * usual_pause and usual_pause * submissions >= 1:
            self.seconds[stretch.why] -= stretch.end - stretch.start
            self.seconds[Standstill.SUBMITTING] += stretch.end - stretch.start
            self._open = replace(stretch, why=Standstill.SUBMITTING)

    @property
    def latest(self) -> Standstill | None:
        return self._open.why if self._open else None

    def stretches(self) -> tuple[Stretch, ...]:
        return tuple(sorted(self._with_open(), key=lambda stretch: stretch.start))

    def _with_open(self) -> list[Stretch]:
        if self._open is None or self._open.end - self._open.start < _SHORTEST_STRETCH:
            return self._longest
        return sorted([*self._longest, self._open], key=lambda stretch: stretch.start - stretch.end)[:_MOST_STRETCHES]


class WorkerTracker:
    """The workers, as they come and go. Lines name one by id or by address, so `by_name` has both."""

    def __init__(self, timeline: TimelineBuilder) -> None:
        self.by_name: dict[bytes, TrackedWorker] = {}
        self.connected: dict[TrackedWorker, set[bytes]] = {}
        self.joined = 0
        self.last_join: int | None = None
        self.departures: Counter[Departure] = Counter()
        self.forgotten: dict[int, tuple[int, int]] = {}
        self._timeline = timeline
        self._connections: dict[bytes, list[TrackedWorker]] = {}
        """A worker can connect again, with its id, before the manager has noticed that it left."""
        self._departed: deque[TrackedWorker] = deque()
        self._departed_failing: deque[TrackedWorker] = deque()
        self._core_time = 0.0
        self._roomiest: list[Resources] | None = None

    def join(self, now: int, name: bytes, address: bytes, debug: DebugFacts) -> None:
        self.leave(now, address, b"", debug)
        self._add((name, address), fields.text(address), now, debug)
        self.joined += 1
        self.last_join = now

    def meet(self, name: bytes, debug: DebugFacts) -> TrackedWorker:
        """Add a worker that joined before the log began."""
        return self._add((name,), fields.text(name) if b":" in name else None, None, debug)

    def resize(self, now: int, name: bytes, size: Resources) -> None:
        if worker := self.by_name.get(name):
            self._core_time += worker.offered(now)
            worker.size, worker.sized = size, now
            self._roomiest = None

    def leave(self, now: int, name: bytes, reason: bytes, debug: DebugFacts) -> TrackedWorker | None:
        """The worker that left. None for a connection that never became a worker, such as a status request."""
        if name not in self._connections:
            return None
        worker = self._connections[name][0]
        for known in self.connected.pop(worker):
            self._connections[known].remove(worker)
            if self._connections[known]:
                self.by_name[known] = self._connections[known][-1]
            else:
                del self.by_name[known], self._connections[known]
        worker.left, self._roomiest = now, None

        # The transactions log says FAILURE for nearly everything, where the debug log knows more.
        if leaving := debug.leaving.get(worker.address or ""):
            departure, why = leaving.departure or Departure.LOST, leaving
            if why.excess and why.cause is Cause.WORKER_DISK:
                why = replace(why, excess=replace(why.excess, limit=worker.size.disk))
        else:
            departure = fields.DEPARTURES.get(reason, Departure.LOST)
            why = Why(Cause.SLOW_WORKER_GUARD if departure is Departure.SLOW else None)
        worker.why_left, worker.why_lost = departure, why
        self.departures[departure] += 1
        self._core_time += worker.offered(now)
        self._timeline.vacate(worker.row)
        self._keep_departed(worker)
        return worker

    def roomiest(self) -> list[Resources]:
        """The sizes that no other connected worker's size contains. A task that fits none of them fits no worker.

        An amount that a worker has not told is taken to be the largest that any has.
        """
        if self._roomiest is None:
            told = {worker.size for worker in self.connected}
            largest = Resources.most(told)
            sizes = [size.otherwise(largest) for size in told]
            sizes.sort(key=lambda size: [amount or 0 for amount in size], reverse=True)
            self._roomiest = []
            for position, size in enumerate(sizes):
                if len(self._roomiest) == _MOST_SIZES:  # the rest count as one worker, so no task is wrongly too big
                    self._roomiest.append(Resources.most(sizes[position:]))
                    break
                if all(size.over(other) for other in self._roomiest):
                    self._roomiest.append(size)
        return self._roomiest

    def listed(self) -> list[TrackedWorker]:
        """The connected workers and the departed ones that are kept, in order of joining."""
        everyone = [*self._departed_failing, *self._departed, *self.connected]
        return sorted(everyone, key=lambda worker: (worker.joined or 0, worker.row))

    def core_time(self, now: int) -> float:
        return self._core_time + sum(worker.offered(now) for worker in self.connected)

    def _keep_departed(self, worker: TrackedWorker) -> None:
        """Keep only so many, and those with failures the longest. Of the others, the counts are kept by row."""
        (self._departed_failing if worker.failed else self._departed).append(worker)
        if len(self._departed_failing) > _MOST_DEPARTED // 2:
            oldest = self._departed_failing.popleft()
        elif len(self._departed_failing) + len(self._departed) > _MOST_DEPARTED:
            oldest = self._departed.popleft()
        else:
            return
        succeeded, failed = self.forgotten.get(oldest.row, (0, 0))
        self.forgotten[oldest.row] = succeeded + oldest.succeeded, failed + oldest.failed

    def _add(
        self, names: tuple[bytes, ...], address: str | None, joined: int | None, debug: DebugFacts
    ) -> TrackedWorker:
        if len(self.connected) >= MAX_CONNECTED:
            raise ValueError("too many workers")
        name = fields.text(names[0])
        host = debug.hosts.get(address) or fields.host(address) if address else name
        worker = TrackedWorker(name, host, address, joined, self._timeline.add_row(host))
        self.connected[worker] = set(names)
        self._roomiest = None
        for known in set(names):
            self.by_name[known] = worker
            self._connections.setdefault(known, []).append(worker)
        return worker
