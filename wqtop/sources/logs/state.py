"""What is remembered of tasks and categories while a transactions log is read. Times are in microseconds."""

import statistics
from collections import Counter, deque

from msgspec import Struct, field

from wqtop.model.log import Departure, LoggedTask, Measured, RunTimes
from wqtop.model.resources import Resources
from wqtop.sources.logs.notes import Why

RECENT_OUTCOMES = 200
SAMPLE_OF_RUN_TIMES = 20
BATCH = 4096
_THINNING = 32

Outcome = tuple[int, float | None, str | None]
"""Its time, a success's run time where known, and a failure's key."""


class Durations(Struct):
    """Run times in seconds. Each full batch is sorted and thinned, which keeps its quantiles."""

    batch: list[float] = []
    thinned: list[float] = []
    first: list[float] = []
    longest: float = 0

    def thin(self) -> None:
        if not self.batch:
            return
        self.first = self.first or self.batch[:SAMPLE_OF_RUN_TIMES]
        self.batch.sort()
        self.longest = max(self.longest, self.batch[-1])
        self.thinned += self.batch[_THINNING // 2 :: _THINNING]
        self.thinned.sort()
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


class CategoryState(Struct, eq=False):
    name: str
    dispatched: int = 0
    succeeded: int = 0
    failed: int = 0
    exited_badly: int = 0
    cancelled: int = 0
    last_dispatch: int | None = None
    last_success: int | None = None
    last_failure: int | None = None
    request: Resources = Resources()
    measured: Measured | None = None
    durations: Durations = field(default_factory=Durations)
    outcomes: deque[Outcome] = field(default_factory=lambda: deque(maxlen=RECENT_OUTCOMES))


class Request(Struct, eq=False, gc=False):
    """Shared by all the tasks of one category and size."""

    category: CategoryState
    size: Resources = Resources()
    wall_time: float | None = None
    waiting: int = 0
    since: int = 0
    """When a task last joined while none waited."""
    newest: int = 0


class WorkerState(Struct, eq=False):
    id: str
    host: str
    address: str | None
    joined: int | None
    row: int
    size: Resources = Resources()
    sized: int = 0
    """When it last changed its size."""
    left: int | None = None
    why_left: Departure | None = None
    why_lost: Why = Why()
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
    library_ended: int | None = None
    longest_seconds: float = -1
    longest: LoggedTask | None = None
    last_failed: LoggedTask | None = None


class AttemptState(Struct, eq=False, gc=False):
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
