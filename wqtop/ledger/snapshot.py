"""Everything that the screen and the reports show, at one moment."""

from typing import Literal

from msgspec.structs import replace

from wqtop.diagnosis import limits
from wqtop.diagnosis.flow import flow_of
from wqtop.ledger.progress import Outcome, Progress
from wqtop.ledger.trend import Sample
from wqtop.model.batch import Job
from wqtop.model.finding import Code, Depth, Finding, State
from wqtop.model.flow import Stage
from wqtop.model.manager import TaskCounts, endpoint
from wqtop.model.quotes import Quote
from wqtop.model.resources import Resources
from wqtop.model.value import Value
from wqtop.run.run import Run

EventKind = Literal["stuck", "recovered", "warning", "cleared", "finished", "ended", "restarted", "workers-lost"]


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
    quotes: tuple[Quote, ...] = ()
    former_key: str | None = None
    pid: int | None = None
    """Of a manager on this machine. It tells apart the runs that have had one port."""

    @property
    def said(self) -> str:
        """Its text, and the run's own words on it."""
        return f"{self.text} [{self.quotes[0].line}]" if self.quotes else self.text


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

    @property
    def asks(self) -> str:
        if self.library:
            return "a library slot"
        return "-" if self.needs is None else self.needs.brief() or "a whole worker"


class Status(Value, frozen=True):
    """A run and the verdict on it."""

    key: str
    name: str
    run: Run
    state: State
    findings: tuple[Finding, ...]
    """The worst first."""
    since: float | None
    """When it became stuck, at the latest."""
    tasks: TaskCounts
    """Those of the run. Nothing runs once it has ended, and all that it left counts as waiting."""
    categories: tuple[CategoryStatus, ...]
    trend: tuple[Sample, ...] = ()
    per_minute: float | None = None
    progress: Progress | None = None
    outcome: Outcome | None = None
    parent: str | None = None
    """For a foreman, the key of its manager."""

    @property
    def ended(self) -> bool:
        return self.run.ending is not None

    @property
    def end(self) -> Finding | None:
        """The finding which says that it has ended."""
        return next((finding for finding in self.findings if finding.code is Code.STALE), None)

    @property
    def flow(self) -> tuple[Stage, ...]:
        """Its work at each of the six places, in their order."""
        troubles = (one.place for one in self.findings if one.place and one.state >= State.PENDING)
        stopped_at = next(troubles, None)
        return tuple(replace(stage, stopped=stage.place == stopped_at) for stage in flow_of(self.run))

    @property
    def limits(self) -> tuple[str, ...]:
        """Sentences on what the evidence lacks, and on how seldom the manager is asked."""
        return limits.of_evidence(self.run) + limits.of_pacing(self.run)

    @property
    def place(self) -> str | None:
        host, port = self.run.host, self.run.port
        return endpoint(host, port) if host and port else host

    @property
    def stuck_seconds(self) -> float | None:
        return None if self.since is None or self.run.heard is None else self.run.heard - self.since

    @property
    def workers(self) -> int | None:
        """How many are connected now."""
        return 0 if self.ended else self.run.manager.workers.connected

    @property
    def needs_second_reading(self) -> bool:
        """One more reading could change the verdict, so a single report should take it."""
        if self.ended:
            return False
        return bool(self.run.history.unused_room) or any(finding.provisional for finding in self.findings)

    @property
    def why(self) -> str:
        match self.findings:
            case [end, fault, *_] if end.code is Code.STALE and end.certain and fault.state >= State.WARNING:
                return f"{end.cause or 'ended'}; {fault.brief}"
            case [worst, *_]:
                return worst.brief
        if self.run.depth is Depth.NOTHING:
            return "no answer yet" if self.run.port else "its port is not known"
        if self.state is State.PENDING:
            is_loading = self.run.log is not None and self.run.log.progress is not None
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
        return None if status.run.heard is None else max(self.at - status.run.heard, 0)
