"""What a process does and uses, as /proc shows it: one view for a task, a worker and the application alike."""

from typing import Annotated, Literal

from wqtop.model.batch import Destination
from wqtop.model.reading import Reading
from wqtop.model.resources import Resources
from wqtop.model.value import NotRecorded, Value

Role = Literal["task", "library", "worker", "factory", "manager", "script", "rule"]
"""`manager` holds the port, `script` is the Parsl script that started it, and `rule` is a LOCAL rule of Makeflow."""

Doing = Literal["computes", "awake", "sleeps", "blocked", "suspended", "gone"]
"""`awake` has run in the last seconds and uses little CPU. `sleeps` will wake by the clock, and `blocked` will not."""

WaitKind = Literal[
    "signal", "disk", "lock", "clock", "socket", "fifo", "pipe", "input", "poll", "other", "thread", "child"
]
"""The most telling first: of all that a task's processes wait for, its view has the earliest here."""


class Wait(Value, frozen=True):
    """What one thread waits for."""

    kind: WaitKind
    pid: int
    program: str
    on: str | None = None
    """The file, the peer's address or, for `other`, the kernel's function."""
    holder: int | None = None
    """The process that holds the lock."""
    holder_program: str | None = None
    may_time_out: bool = False
    """The system does not tell whether this wait has a time limit."""


class View(Value, frozen=True):
    """A process with its descendants, except those that have a view of their own. Times are by our clock."""

    role: Role
    pid: int
    program: str
    doing: Doing
    since: float
    """From when it has done that, at the latest."""
    started: float
    seen: float = 0
    """When it was looked at. The `Run` fills it in, from the reading."""
    wait: Wait | None = None
    pids: tuple[int, ...] = ()
    """Its descendants."""

    cpu: float = 0
    """The cores that it has used since the look before."""
    threads: float = 0
    """Its threads that ran or waited for a CPU, on average over the last half minute."""
    starved: float = 0
    """The share of their time in which they waited."""
    memory: int = 0
    peak: int = 0
    """In MB. Pages that its processes share count once for each, so both err on the high side."""

    task: int | None = None
    category: str | None = None
    reserved: Resources = Resources()
    sandbox: str | None = None
    worker: str | None = None
    """Of a worker and all that it runs: its address in the manager's list. None while it is not connected."""
    job: str | None = None
    """The batch job in which it was seen. Its pids and paths are then another machine's."""
    is_here: Annotated[bool, NotRecorded] = False
    """Its pids can be named in a command. In a replay they may be other processes' by now."""

    outputs: Annotated[tuple[str, ...], NotRecorded] = ()
    """The regular files to which it prints, the last written first."""
    written: float | None = None
    lines: Annotated[tuple[str, ...], NotRecorded] = ()
    """The last of `outputs[0]`, printable and without secrets."""
    repeats_complaint: bool = False
    """Those lines are one complaint, over and over."""

    @property
    def key(self) -> str:
        return f"{self.role} {self.pid}" if self.task is None else f"{self.role} {self.pid} {self.task}"

    @property
    def seconds(self) -> float:
        """For how long it has done what it does."""
        return max(self.seen - self.since, 0)

    @property
    def is_blocked(self) -> bool:
        """It will not go on by itself: it waits for something other than the clock, or is suspended."""
        return self.doing in ("blocked", "suspended")

    @property
    def age(self) -> float:
        return max(self.seen - self.started, 0)


class Used(Value, frozen=True):
    """What the tasks of one category used, of those that were watched to their end, whether they failed or not."""

    tasks: int = 0
    memory: int = 0
    """The highest peak, in MB."""
    cores: float = 0
    """The most that one of them used from one look to the next."""
    cpu_seconds: float = 0
    seconds: float = 0
    """Both are sums, up to each task's last look."""
    gap: float = 0
    """A task's most seconds without a look, on average. The kernel keeps a process's peak only until that ends."""

    def plus(self, other: "Used") -> "Used":
        return Used(
            tasks=self.tasks + other.tasks,
            memory=max(self.memory, other.memory),
            cores=max(self.cores, other.cores),
            cpu_seconds=round(self.cpu_seconds + other.cpu_seconds, 1),
            seconds=round(self.seconds + other.seconds, 1),
            gap=round((self.gap * self.tasks + other.gap * other.tasks) / max(self.tasks + other.tasks, 1), 2),
        )


class SeenWorker(Value, frozen=True):
    """A worker with all that it runs, before it is known whose it is."""

    view: View
    tasks: tuple[View, ...]
    """With its libraries."""
    seeks: Destination
    connections: dict[str, str]
    """Its own address in each connection, by the peer's."""


class ViewsReading(Reading, frozen=True):
    """One look at the processes of a run. `source` is the manager's key."""

    views: dict[str, View] = {}
    """By `View.key`, so that a recording's patch can name one."""
    used: dict[str, Used] = {}
    """By category."""
    job: str = ""
    """The batch job that was looked into. Empty for this machine. A reading replaces the last of the same job."""
    refusal: str | None = None
    """Why that job could not be looked into, in the batch system's words."""
