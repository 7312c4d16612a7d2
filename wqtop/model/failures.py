"""The ways in which tasks, attempts, connections and Makeflow's rules went wrong, whichever source tells."""

from typing import Literal

from wqtop.model.causes import Cause
from wqtop.model.value import Value

KILLED = (9, 15, 137, 143)
"""The exit codes of a task that SIGKILL or SIGTERM has ended, as a worker and as a shell report them."""


class Excess(Value, frozen=True):
    """A limit that was broken. Amounts are in MB, cores or seconds."""

    resource: Literal["cores", "memory", "disk", "gpus", "wall_time", "end"]
    limit: float | None = None
    used: float | None = None

    @property
    def unit(self) -> str:
        return {"memory": "MB", "disk": "MB", "wall_time": "s"}.get(self.resource, self.resource)


class Failures(Value, frozen=True):
    """The tasks of one category that failed in one way."""

    category: str
    cause: Cause | None
    exit_code: int | None
    """Only for the causes `exit-code` and `monitor`."""
    result: str
    """CCTools' word for it, in TaskVine's spelling, such as SUCCESS or MAX_RETRIES."""
    tasks: int
    first: float
    last: float
    recent: int = 0
    """How many are among the category's recent outcomes."""
    hosts: dict[str, int] = {}
    """The 20 hosts with the most."""
    host_count: int = 0
    name: str | None = None
    """The file or library that was last missing."""
    excess: Excess | None = None
    """The largest use seen."""


class Retries(Value, frozen=True):
    """The attempts of one category that ended without an outcome, for one reason, so that the task waited again."""

    category: str
    cause: Cause | None
    worker_left: bool
    attempts: int
    first: float
    last: float
    since_success: int = 0
    """Those since the category's last success."""
    unfinished: int = 0
    """The tasks whose latest such attempt is in this group, and that have no outcome yet."""
    recovered: int = 0
    """The tasks with an attempt in this group that went on to succeed."""
    most: int = 1
    """The most attempts that one task lost."""
    name: str | None = None
    """The URL, without credentials or query, or the library."""
    excess: Excess | None = None
    """For `worker-wall-time` and `worker-disk`, the worker's own limit."""
    seconds: float = 0
    """How long the attempts ran in all."""
    same_limit: int = 0
    """Attempts that ran out of a resource with no more of it than that task's attempt before."""
    tasks: int | None = None
    """How many lost these attempts. Older recordings lack it."""


class Rejections(Value, frozen=True):
    """Connections that were turned away for one reason, since the last pause of a minute."""

    cause: Cause
    count: int
    first: float
    last: float
    host: str | None = None
    """The last one's."""
    manager_has_it: bool | None = None
    """For `tls` and `password`: whether it is the manager that uses one."""
    other_engine: bool = False
    protocols: tuple[int, int] | None = None
    """The worker's and the manager's."""


class SystemErrors(Value, frozen=True):
    """How often the manager has met one error of the operating system."""

    count: int
    last: float


class Rules(Value, frozen=True):
    """Makeflow's count of its rules. A rule has failed once its retries are used up."""

    at: float
    """When one last changed its state."""
    running: int
    complete: int
    failed: int
    total: int
    failing: int | None = None
    """The rules whose latest try has failed, also while they are tried again."""
    aborted: bool = False

    @property
    def left(self) -> int:
        return self.total - self.complete - self.failed
