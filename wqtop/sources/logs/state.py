"""What is remembered of tasks and categories while a transactions log is read. Times are in microseconds."""

import statistics
from collections import Counter, deque
from dataclasses import dataclass, field

from msgspec import Struct

from wqtop.model.log import Departure, LoggedTask, Measured, RunTimes
from wqtop.model.resources import Resources
from wqtop.sources.logs.notes import Why

RECENT_OUTCOMES = 200
SAMPLE_OF_RUN_TIMES = 20
BATCH = 4096
_THINNING = 32
_UNKNOWN = Resources()

Outcome = tuple[int, float | None, str | None]
"""Its time, a success's run time where known, and a failure's key."""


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
class CategoryState:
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
    measured: Measured | None = None
    watched: bool = False
    """The monitor saw more than the first moment of some attempt."""
    durations: Durations = field(default_factory=Durations)
    outcomes: deque[Outcome] = field(default_factory=lambda: deque(maxlen=RECENT_OUTCOMES))


@dataclass(slots=True, eq=False)
class Request:
    """Shared by all the tasks of one category and size."""

    category: CategoryState
    size: Resources = _UNKNOWN
    wall_time: float | None = None
    asks_no_cores: bool = False
    waiting: int = 0
    since: int = 0
    """When a task last joined while none waited."""
    newest: int = 0


@dataclass(slots=True, eq=False)
class WorkerState:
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


class AttemptState(Struct, eq=False, gc=False):
    """A Struct is the faster to make, and a dataclass the faster to change."""

    request: Request
    worker: WorkerState | None
    start: int | None
    cores: float = 0
    given: bytes = b""
    """The rest of its RUNNING line, which is seldom needed and so not parsed."""
    end: int | None = None
    report: bytes = b""
    """The rest of its RETRIEVED line."""

    def core_time(self, now: int) -> float:
        return 0 if self.start is None else self.cores * ((self.end or now) - self.start)
