"""Everything that the screen and the reports show, at one moment."""

from enum import StrEnum
from typing import Literal

from wqtop.model.batch import Batch, Job
from wqtop.model.finding import Depth, Finding, State
from wqtop.model.fit import Fit
from wqtop.model.lists import Lists
from wqtop.model.log import Application, RunLog
from wqtop.model.manager import Factory, Manager, TaskCounts, endpoint
from wqtop.model.resources import Resources
from wqtop.model.value import Value

EventKind = Literal["stuck", "recovered", "finished", "ended", "restarted", "workers-lost"]


class Source(StrEnum):
    """Where a manager's figures come from. The words are public."""

    LIVE = "live"
    CATALOG = "catalog"
    FILE = "file"
    LOG = "log"

    @property
    def is_direct(self) -> bool:
        """The manager gave them when we asked, and can be asked again."""
        return self is Source.LIVE

    @property
    def is_record(self) -> bool:
        """They are a report that the manager sent out when it chose to, a minute apart at best."""
        return self in (Source.CATALOG, Source.FILE)

    @property
    def is_rebuilt(self) -> bool:
        """They were counted from the manager's log, and lack what only the manager knows."""
        return self is Source.LOG

    @property
    def is_saved(self) -> bool:
        """No newer ones will come."""
        return self is Source.FILE


class Fault(Value, frozen=True):
    source: str
    message: str


class Event(Value, frozen=True):
    at: float
    key: str
    name: str
    kind: EventKind
    text: str
    project: str | None
    watched: bool
    news: bool
    """It happened while we watched, rather than being so when we began."""
    command: str | None = None


class Sample(Value, frozen=True):
    at: float
    waiting: int | None
    running: int | None
    workers: int | None
    finished: int | None
    """Tasks that have succeeded since the first sample, across restarts."""


class CategoryStatus(Value, frozen=True):
    name: str
    state: State
    tasks: TaskCounts
    needs: Resources | None
    library: bool
    """Its waiting tasks are function calls."""
    fits: int | None
    """Workers that could take its most demanding waiting task, if they were empty."""
    finding: Finding | None
    last_success: float | None

    @property
    def asks(self) -> str:
        if self.library:
            return "a library slot"
        return "-" if self.needs is None else self.needs.brief() or "a whole worker"


class Status(Value, frozen=True):
    """A manager and the verdict on it."""

    key: str
    manager: Manager
    host: str | None
    port: int | None
    mine: bool
    named: bool
    source: Source
    heard: float | None
    """When the figures were current."""
    depth: Depth
    state: State
    since: float | None
    """When it became stuck, at the latest."""
    uptime: float | None
    tasks: TaskCounts
    """Without libraries and, in `succeeded`, without the non-zero exits that a log shows."""
    findings: tuple[Finding, ...]
    categories: tuple[CategoryStatus, ...]
    fits: tuple[Fit, ...]
    lists: Lists
    route: tuple[str, ...] | None
    """The arguments with which a worker finds this manager."""
    factories: tuple[Factory, ...] | None
    """None if no catalog could say."""
    time_shares: tuple[tuple[str, float], ...]
    trend: tuple[Sample, ...] = ()
    per_minute: float | None = None
    drains_in: float | None = None
    trouble: str | None = None
    """Why the last direct request failed."""
    limits: tuple[str, ...] = ()
    """Sentences on what the evidence lacks, and why."""
    period: float | None = None
    tasks_heard: float | None = None
    parent: str | None = None
    """For a foreman, the key of its manager."""
    needs_second_reading: bool = False
    """One more reading could change the verdict, so a single report should take it."""
    end: Finding | None = None
    """The one of `findings` which says that it has ended."""
    pacing: tuple[str, ...] = ()
    """Those of `limits` that only say how seldom it is asked."""
    local_name: str | None = None
    """What to call it if it has no project name: its script and folder, or its log."""
    application: Application | None = None
    log: RunLog | None = None
    batch: Batch = Batch()

    @property
    def name(self) -> str:
        return self.manager.project or self.local_name or self.key

    @property
    def watched(self) -> bool:
        """The user's own, or named."""
        return self.mine or self.named

    @property
    def place(self) -> str | None:
        return endpoint(self.host, self.port) if self.host and self.port else self.host

    @property
    def workers(self) -> int | None:
        """How many are connected now."""
        return 0 if self.ended else self.manager.workers.connected

    @property
    def ended(self) -> bool:
        return self.end is not None

    @property
    def dated(self) -> float | None:
        """The time of its figures. Those of a run that has ended are as old as its log, whenever that is read."""
        if self.ended and self.source.is_rebuilt and self.log:
            return self.log.last or self.heard
        return self.heard

    @property
    def alive(self) -> bool | None:
        """None if it has only likely ended."""
        if self.end is None:
            return True
        return False if self.end.certain else None

    @property
    def why(self) -> str:
        match self.findings:
            case [end, fault, *_] if end == self.end and end.certain and fault.state >= State.WARNING:
                return f"{end.cause or 'ended'}; {fault.brief}"
            case [worst, *_]:
                return worst.brief
        if self.depth is Depth.NOTHING:
            return "no answer yet" if self.port else "its port is not known"
        if self.state is State.PENDING:
            is_loading = self.log is not None and self.log.progress is not None
            return "reading its log" if is_loading else "its counts are unknown"
        return {State.BUSY: "tasks wait their turn", State.RUNNING: "nothing waits"}.get(self.state, "no tasks")


class Totals(Value, frozen=True):
    """Sums over the listed managers, with a foreman's tasks counted once. Only `left` is of those that ended."""

    stuck: int = 0
    warning: int = 0
    waiting: int | None = None
    running: int | None = None
    workers: int | None = None
    pending: int = 0
    left: int | None = None
    """None if no manager has ended."""


class Playback(Value, frozen=True):
    start: float
    end: float
    speed: float


class Snapshot(Value, frozen=True):
    at: float
    managers: tuple[Status, ...] = ()
    """The user's own first, then the worst, then by tasks waiting. Foremen follow their manager; the ended are last."""
    totals: Totals = Totals()
    errors: tuple[Fault, ...] = ()
    events: tuple[Event, ...] = ()
    """The latest ones, oldest first."""
    event_count: int = 0
    catalog: str | None = None
    catalog_heard: float | None = None
    answered: bool = False
    """Some source has been read."""
    playback: Playback | None = None
    recording: bool = False
    """The readings are being written to a file."""
    untied_jobs: tuple[Job, ...] = ()
    """Workers in the batch system that cannot be tied to one manager."""

    def events_since(self, count: int) -> tuple[Event, ...]:
        """Those that came after the first `count`."""
        return self.events[count - self.event_count :] if count < self.event_count else ()

    def find(self, key: str | None) -> Status | None:
        return next((status for status in self.managers if status.key == key), None)

    def age(self, status: Status) -> float | None:
        return None if status.dated is None else max(self.at - status.dated, 0)
