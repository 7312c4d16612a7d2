"""What a run's logs say: counts, extracted facts and a few quotes.

Times are seconds by the manager's clock. What grows is a dict, because a recording stores a longer tuple whole.
"""

from enum import IntFlag, StrEnum
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from wqtop.model.causes import Cause
from wqtop.model.failures import Failures, Rejections, Retries, Rules, SystemErrors
from wqtop.model.flow import Apps
from wqtop.model.inside import Inside
from wqtop.model.lists import TaskGroup
from wqtop.model.manager import Application, Engine
from wqtop.model.quotes import Quote
from wqtop.model.reading import Reading
from wqtop.model.resources import Resources
from wqtop.model.value import Value

RECENT_SECONDS = 300
CLOSING_SECONDS = 10
"""What happens this close to the end of a run may be part of its closing down."""
NO_ACTIVITY = ord("@")
UNKNOWN_CATEGORY = ""
"""The category of tasks that were submitted before the log began."""
TEMPORARY_FILES = "temp-*"

Moment = Annotated[float, Meta(ge=0, le=2**35)]
Seconds = Annotated[float, Meta(ge=0)]
AttemptOutcome = Literal["running", "succeeded", "failed", "lost"]
Way = Literal["sent", "received", "fetched", "unpacked"]
"""How a file was moved: the first two by the manager, the others by a worker."""


class Counts(Value, frozen=True):
    """Tasks, without libraries. A task has an outcome once it is handed to the application."""

    waiting: int = 0
    running: int = 0
    uncollected: int = 0
    """Ended on a worker, and not yet handed to the application."""
    succeeded: int = 0
    failed: int = 0
    """Non-zero exits too."""
    cancelled: int = 0
    repeated: int = 0
    """They raised, and the application submitted them again. The manager counts them as successes."""

    @property
    def left(self) -> int:
        return self.waiting + self.running + self.uncollected

    @property
    def outcomes(self) -> int:
        return self.succeeded + self.failed


class Recent(Value, frozen=True):
    """A category's latest outcomes: those within five minutes of its last, but at least 10 and at most 200."""

    succeeded: int = 0
    failed: int = 0
    since: float | None = None
    seconds: float | None = None
    """The median run time of the last 20 successes among them."""


class RunTimes(Value, frozen=True):
    """Seconds that the successes took. In a large category the first two are estimates, within 2%."""

    median: float
    p95: float
    longest: float


class Measured(Value, frozen=True):
    """Use as the resource monitor saw it, in the attempts that it watched."""

    attempts: int
    most: Resources
    given: Resources
    """The most that one of those attempts was given."""
    unused_core_seconds: float = 0
    unused_megabyte_seconds: float = 0
    """What they were given and did not use. Each is taken to have held its peak memory throughout."""


class LoggedCategory(Value, frozen=True):
    name: str
    tasks: Counts = Counts()
    recent: Recent = Recent()
    dispatched: int = 0
    exited_badly: int = 0
    """The failed tasks that the manager counts as successes."""
    last_dispatch: float | None = None
    last_success: float | None = None
    last_failure: float | None = None
    run_times: RunTimes | None = None
    early_seconds: float | None = None
    """The median run time of its first 20 successes."""
    request: Resources = Resources()
    """The most that a first attempt asked for."""
    measured: Measured | None = None
    start_times: tuple[float, float] | None = None
    """By when the first and the last kind of its waiting tasks may all start. It is 0 for those with no start time."""
    cores_given: float | None = None
    """To its latest attempt."""
    requests_differ: bool = False
    """Its tasks have asked for different amounts of cores or memory."""


class Departure(StrEnum):
    """Why a worker left."""

    LOST = "lost"
    IDLE = "idle"
    RELEASED = "released"
    WALL_TIME = "wall-time"
    DISK = "disk"
    SLOW = "slow"
    TRANSFERS = "transfers"
    MANAGER_DISK = "manager-disk"


class Arriving(Value, frozen=True):
    """A file that is on its way to a worker."""

    name: str
    since: float


class LoggedWorker(Value, frozen=True):
    id: str
    host: str
    """Its name where the debug log gives one, else its address without the port."""
    address: str | None = None
    size: Resources = Resources()
    used: Resources = Resources()
    joined: float | None = None
    left: float | None = None
    why_left: Departure | None = None
    succeeded: int = 0
    failed: int = 0
    lost: int = 0
    """Attempts that ended here without an outcome."""
    failed_in_a_row: int = 0
    """Failures since its last success."""
    main_failure: str | None = None
    """The key, in `RunLog.failures`, of the way in which it failed most."""
    running: int = 0
    libraries: int = 0
    oldest: float | None = None
    """When the oldest of its running tasks was sent."""
    oldest_category: str | None = None
    unstarted: int | None = None
    """Tasks that it had been sent and did not run, when it last reported to the debug log."""
    fetching: Arriving | None = None
    """The oldest of the files that it was told to fetch, and has not yet reported."""
    last_finish: float | None = None
    row: int | None = None
    """Its row in the timeline."""
    cache: int = 0
    """The MB in its cache, of the files of 1 MB or more that the debug log shows."""
    cached: dict[str, int] = {}
    """The MB of the three largest of those, by name. All temporary files count as one, TEMPORARY_FILES."""


class Phases(Value, frozen=True):
    """The time before, in and after execution. It includes the manager's own sending and receiving."""

    fetching: Seconds
    executing: Seconds
    retrieving: Seconds


class MovedFile(Value, frozen=True):
    name: str
    way: Way
    size: Annotated[int, Meta(ge=0)]
    """The bytes of one copy."""
    copies: int
    seconds: Seconds
    """Of all copies together."""
    quickest: Seconds
    shared: bool = False
    """The debug log shows that workers had it from each other."""


class Attempt(Value, frozen=True):
    worker: str | None
    host: str | None
    start: float | None
    end: float | None
    """None while it runs."""
    outcome: AttemptOutcome
    cause: Cause | None = None
    exit_code: int | None = None
    phases: Phases | None = None
    """Only TaskVine tells them, and only once the attempt has ended."""


class LoggedTask(Value, frozen=True):
    id: int
    category: str
    attempts: tuple[Attempt, ...]
    """The last five."""
    attempt_count: int
    failure: str | None = None
    """Its key in `RunLog.failures`, if it failed."""


class Activity(IntFlag):
    """What happened in one row during one slice of time. With none of these, no worker was there."""

    CONNECTED = 1
    RUNNING = 2
    SUCCEEDED = 4
    FAILED = 8
    LOST = 16
    """An attempt ended without an outcome."""
    FETCHING = 32
    RETRIEVING = 128
    """An attempt spent most of the slice in this phase. These two are added when it has ended."""


class Slice(Value, frozen=True):
    """The run at the end of one step of time. Outcomes and lost attempts are totals since the start."""

    waiting: int = 0
    running: int = 0
    workers: int = 0
    succeeded: int = 0
    failed: int = 0
    lost: int = 0
    cells: str = ""
    """For each row so far, the character `NO_ACTIVITY | Activity`, which is one byte in Latin-1."""
    fetching: int = 0
    retrieving: int = 0
    """Those of `running` that are known to have been in this phase."""

    def activity(self, row: int) -> Activity:
        return Activity(ord(self.cells[row]) - NO_ACTIVITY if row < len(self.cells) else 0)


class Timeline(Value, frozen=True):
    """The whole run in at most 512 slices, whose step doubles as it grows. Slice n begins at `start + n * step`."""

    start: float = 0
    step: float = 1
    slices: dict[int, Slice] = {}
    """Numbered from 0 without a gap. The last is still open."""
    hosts: dict[int, str] = {}
    """Each row's host. A row is one worker; past 1,000 rows, newcomers take over the rows of those that left."""


class Standstill(StrEnum):
    """Why no task ran."""

    NO_WORKERS = "no-workers"
    TOO_BIG = "too-big"
    CACHE_FULL = "cache-full"
    NOT_DISPATCHED = "not-dispatched"
    LIBRARIES = "libraries"
    UNCOLLECTED = "uncollected"
    NO_TASKS = "no-tasks"
    SUBMITTING = "submitting"
    TRANSFERRING = "transferring"


class Stretch(Value, frozen=True):
    start: float
    end: float
    why: Standstill
    waiting: int = 0
    workers: int = 0


class CoreSeconds(Value, frozen=True):
    """What the workers offered, and what the attempts held of it."""

    offered: Seconds = 0
    succeeded: Seconds = 0
    failed: Seconds = 0
    evicted: Seconds = 0
    """By attempts whose worker left."""
    retried: Seconds = 0
    """By the other attempts without an outcome."""
    unfinished: Seconds = 0
    libraries: Seconds = 0
    """Function calls hold no cores of their own."""


class Libraries(Value, frozen=True):
    """Copies of libraries on workers. One also exits when it is evicted to make room."""

    sent: int = 0
    started: int = 0
    exited: int = 0


class Recoveries(Value, frozen=True):
    """The tasks that TaskVine submitted itself, to make lost temporary files again. They count as no outcome."""

    tasks: int
    core_seconds: Seconds
    """Held by those that have ended."""
    rounds: tuple[float, ...] = ()
    """Since the last success, the times at which the most often lost file was to be made again."""


class LastMoment(Value, frozen=True):
    """A run before its last workers left, and their tasks went back to the queue, as they do when it closes down."""

    workers: dict[str, LoggedWorker]
    """Those workers."""
    groups: tuple[TaskGroup, ...]


class RunLog(Value, frozen=True):
    """One run of a manager, as far as its logs have been read."""

    path: str
    """Of the transactions log."""
    name: str | None = None
    """What to call a run that was opened as a file."""
    engine: Engine | None = None
    pid: int | None = None
    port: int | None = None
    version: str | None = None
    application: Application | None = None
    application_log: str | None = None
    """Where Parsl's own log is."""
    started: Moment | None = None
    """The time of the first line that was read."""
    last: Moment | None = None
    """The time of the last one, or of the debug log's last if an opened run has no closing line."""
    exited: bool = False
    """It wrote its closing line, or left other signs of an orderly exit."""
    start_missing: bool = False
    """The log begins in the middle of the run, so that the counts are too low."""
    end_missing: bool = False
    """The file was cut short, so the run may have gone on."""
    progress: float | None = None
    """While the log is still being read, the share that has been. The counts are then of a part."""
    newest_only: bool = False
    """The part is the end of the log, rather than its beginning."""
    skipped: int = 0
    """Lines that made no sense."""
    clock_steps: int = 0
    """Times that the clock stepped back. Later times are shifted, so that they never do."""
    has_debug: bool = False
    faults: tuple[str, ...] = ()
    """Sentences on what could not be read."""
    tasks: Counts = Counts()
    categories: dict[str, LoggedCategory] = {}
    failures: dict[str, Failures] = {}
    retries: dict[str, Retries] = {}
    rejections: dict[str, Rejections] = {}
    workers: dict[str, LoggedWorker] = {}
    """By id: all that are connected, and up to 1,000 that left, among which those with failures stay longest."""
    forgotten: dict[int, tuple[int, int]] = {}
    """By row of the timeline: the tasks that succeeded and failed on the other workers that left."""
    joined: int = 0
    last_join: float | None = None
    workers_expire: bool | None = None
    """Whether any worker has told of a time at which it will end. None if the debug log does not say."""
    departures: dict[Departure, int] = {}
    libraries: Libraries = Libraries()
    keeps_library_logs: bool = False
    rules: Rules | None = None
    apps: Apps | None = None
    groups: tuple[TaskGroup, ...] = ()
    """The unfinished tasks. Where the `oldest` of those that wait is not known, it is the `newest`."""
    last_moment: LastMoment | None = None
    examples: dict[int, LoggedTask] = {}
    """By id: the first 1,000 and last 20 to finish, the latest of each failure and retry, each worker's longest."""
    all_examples: bool = False
    """They are all the tasks that have been sent to a worker and were not cancelled."""
    timeline: Timeline = Timeline()
    stretches: tuple[Stretch, ...] = ()
    """The 20 longest in which no task ran for 10 s or more, in order of time. The last may be going on."""
    standstill: dict[Standstill, Seconds] = {}
    """All the seconds in which no task ran."""
    core_seconds: CoreSeconds = CoreSeconds()
    phases: Phases | None = None
    """`core_seconds.succeeded`, split."""
    files: tuple[MovedFile, ...] = ()
    """The 10 whose copies took longest, the costliest first."""
    transfer_seconds: Seconds = 0
    """In which the manager sent or received files, and so did nothing else."""
    sending: Arriving | None = None
    """The file that the manager is in the middle of sending."""
    awaited_workers: int | None = None
    """The setting wait-for-workers, once the debug log says that so many have come."""
    max_workers: int | None = None
    """The setting max-workers, once the debug log says that it has kept a worker out."""
    recoveries: Recoveries | None = None
    manager_time: tuple[tuple[str, float], ...] = ()
    """From the performance log, as `Manager.time`."""
    bytes_sent: int | None = None
    bytes_received: int | None = None
    inside: Inside | None = None
    """None unless it runs through `wqtop --run`."""
    application_log_read: bool = False
    unseen_results: int = 0
    """The function calls that may have raised, since their results were in no file, gone, or too many."""
    system_errors: dict[str, SystemErrors] = {}
    """By their names, such as EMFILE: those that the manager has met, and that no other cause accounts for."""
    quotes: tuple[Quote, ...] = ()
    commands: dict[int, Quote] = {}
    """By id, of the latest tasks that failed and the oldest that run. Like `quotes`, a recording lacks them."""

    @property
    def connected(self) -> list[LoggedWorker]:
        return [worker for worker in self.workers.values() if worker.left is None]

    def before_closing(self) -> "RunLog":
        """With the workers and unfinished tasks of its last moment."""
        if (moment := self.last_moment) is None:
            return self

        def counted(tasks: Counts, category: str | None = None) -> Counts:
            running = sum(
                one.count for one in moment.groups if one.phase == "running" and category in (None, one.category)
            )
            return replace(tasks, waiting=tasks.waiting + tasks.running - running, running=running)

        categories = {name: replace(one, tasks=counted(one.tasks, name)) for name, one in self.categories.items()}
        workers = self.workers | moment.workers
        return replace(self, tasks=counted(self.tasks), categories=categories, workers=workers, groups=moment.groups)

    def with_reason(self, why: Standstill, *, instead_of: Standstill, until: float) -> "RunLog":
        """With another reason for a standstill up to that time, where a file beside the log knows better."""
        moved = round(max(min(self.standstill.get(instead_of, 0), until - (self.started or 0)), 0), 1)
        changed = {why: self.standstill.get(why, 0) + moved, instead_of: self.standstill.get(instead_of, 0) - moved}
        stretches = (
            replace(one, why=why) if one.why is instead_of and one.start < until else one for one in self.stretches
        )
        return replace(self, standstill=self.standstill | changed, stretches=tuple(stretches)) if moved else self

    @property
    def seconds(self) -> float:
        """From its first line to its last."""
        return (self.last or 0) - (self.started or 0)

    @property
    def whole(self) -> bool:
        """The counts are those of the whole run."""
        return self.progress is None and not self.start_missing

    @property
    def waits_for_workers(self) -> bool:
        """All of its unfinished tasks wait, and no worker is there."""
        return 0 < self.tasks.waiting == self.tasks.left and not self.connected

    @property
    def last_success(self) -> float | None:
        return max((one.last_success for one in self.categories.values() if one.last_success), default=None)

    @property
    def recent(self) -> Recent:
        """Summed over the categories that had an outcome within five minutes of the run's last."""
        ends = {name: max(one.last_success or 0, one.last_failure or 0) for name, one in self.categories.items()}
        horizon = max(ends.values(), default=0) - RECENT_SECONDS
        parts = [self.categories[name].recent for name, end in ends.items() if end >= horizon]
        since = min((part.since for part in parts if part.since), default=None)
        return Recent(sum(part.succeeded for part in parts), sum(part.failed for part in parts), since)


class LogReading(Reading, frozen=True):
    """`source` is the manager's key or, for a log that was opened as a file, its path and run."""

    log: RunLog
    alive: bool | None = None
    """Whether the manager still runs, where the one who read the log could tell."""
    is_outdated: bool = False
    """The manager has gone on working, and the log shows none of it."""
