"""What the diagnosis concludes."""

from enum import IntEnum, StrEnum

from wqtop.model.flow import Place
from wqtop.model.lists import GroupKey, Phase
from wqtop.model.manager import TaskCounts
from wqtop.model.quotes import Quote
from wqtop.model.value import Value


class State(IntEnum):
    """From best to worst. Only a finding can be a NOTE, which leaves its manager's state alone."""

    NOTE = 0
    IDLE = 1
    RUNNING = 2
    BUSY = 3
    PENDING = 4
    WARNING = 5
    STUCK = 6

    @classmethod
    def of(cls, tasks: TaskCounts) -> "State":
        """The state when nothing is found."""
        if tasks.waiting is None and not tasks.running:
            return cls.PENDING  # for all we know, tasks wait
        return cls.BUSY if tasks.waiting else cls.RUNNING if tasks.running else cls.IDLE

    @property
    def word(self) -> str:
        return self.name.lower()


class Depth(IntEnum):
    """How much evidence there is."""

    NOTHING = 0
    SUMMARY = 1
    WORKERS = 2
    TASKS = 3


class Code(StrEnum):
    """What a finding says is happening. The words are public."""

    STALE = "stale"
    UNREACHABLE = "unreachable"
    RETRYING = "retrying"
    NO_WORKERS = "no-workers"
    TOO_BIG = "too-big"
    WORKERS_BLOCKED = "workers-blocked"
    FAILING = "failing"
    MANAGER_BOUND = "manager-bound"
    STALLED = "stalled"
    TRANSFERRING = "transferring"
    NOT_DISPATCHED = "not-dispatched"
    WHOLE_WORKER = "whole-worker"
    WORKERS_FULL = "workers-full"
    NOT_ANSWERING = "not-answering"
    INSTANT_TASKS = "instant-tasks"
    WORKER_CHURN = "worker-churn"
    BAD_WORKER = "bad-worker"
    WORKERS_EXPIRING = "workers-expiring"
    WORKERS_LEFT = "workers-left"
    FEW_FAILURES = "few-failures"
    FAST_WORKER = "fast-worker"
    SLOWED_DOWN = "slowed-down"
    HIDDEN_ERRORS = "hidden-errors"
    RULES_LEFT = "rules-left"
    MANAGER_ERRORS = "manager-errors"
    NO_PROGRESS = "no-progress"
    LONG_TASKS = "long-tasks"
    TRACEBACK = "traceback"
    LOCAL_RULE = "local-rule"
    FILES_LOST = "files-lost"
    OVERSUBSCRIBED = "oversubscribed"
    OVERSIZED = "oversized"


class Finding(Value, frozen=True):
    """One thing that a rule has found, and what to do about it."""

    code: Code
    state: State
    brief: str
    """A few words, for a WHY column."""
    summary: str
    advice: str
    command: str | None = None
    cause: str | None = None
    """The public word for why it is happening, if the evidence shows that."""
    place: Place | None = None
    """Where the work has stopped, or waits. `judge` fills in its rule's usual place."""
    hosts: tuple[str, ...] = ()
    """Where the workers run that it names."""
    categories: tuple[str, ...] = ()
    """Empty if it concerns the manager as a whole."""
    tasks: int | None = None
    resources: tuple[str, ...] = ()
    certain: bool = True
    phase: Phase | None = None
    groups: tuple[GroupKey, ...] = ()
    at_least: float | None = None
    at_most: float | None = None
    """Bounds, in seconds, that the evidence itself puts on how long it has lasted."""
    just_begun: bool = False
    """The evidence is from the problem's first moment."""
    provisional: bool = False
    """A second reading could confirm or refute it."""
    has_room: bool = False
    """A worker with room does not take these tasks, so another of their size would not either."""
    label: str | None = None
    """A word or two for a narrow column, where the code is too long."""
    task_ids: tuple[int, ...] = ()
    """The tasks that it names, whose commands are then quoted."""
    quotes: tuple[Quote, ...] = ()
    """The run's own words on it, the best first. No rule sets them: `judge` does."""

    @property
    def category(self) -> str | None:
        return self.categories[0] if len(self.categories) == 1 else None

    @property
    def full_advice(self) -> str:
        return f"{self.advice} {self.command}" if self.command else self.advice
