"""What a summary record says of a manager, its categories or a factory, and how the two engines differ."""

from typing import Literal

from wqtop.model.resources import Resources
from wqtop.model.value import Value

Engine = Literal["wq", "vine"]
Application = Literal["parsl", "makeflow", "dask", "coffea"]

COUNTED_KEY = "counted_by_wqtop"
"""Marks a summary record that was worked out from a manager's lists."""

Allocation = Literal["whole", "unrequested", "shares", "unrounded", "exact"]
"""How a manager turns a request into a part of a worker.

- whole: a task has what it requested, and all of every other resource (Work Queue up to 7.2).
- unrequested: it has what it requested, and its largest share of the rest (7.3, 7.4 and Debian 12's build).
- shares: it has its largest share, rounded up to 1/n, of every resource (Work Queue).
- unrounded: the same, without rounding (TaskVine 7.7 to 7.14).
- exact: it has what it requested itself, and its share of the rest; of the disk, less than that (TaskVine from 7.15).
"""


class EngineFacts(Value, frozen=True):
    """What an engine can do, and what it calls things. None where a record does not name its engine."""

    name: str | None = None
    other_name: str = "Work Queue"
    """The engine whose workers it rejects."""
    program: str | None = None
    """How the names of its programs begin."""
    has_libraries: bool | None = None
    """It runs libraries: tasks that nobody submits, inside which function calls run."""
    awaits_inputs: bool | None = None
    """A task can wait for an input that another task has yet to produce."""
    has_tls_sni: bool = False
    """Its workers and factories know --tls-sni."""
    factory_debug_flag: str = "-E '-d all -o worker.log'"
    """What makes its factory keep its workers' debug logs. Work Queue's did so unasked, until 2026."""
    lists_category_request: bool = False
    """A waiting task is always listed with what its category declares, and not only with its own request."""


ENGINE_FACTS: dict[Engine | None, EngineFacts] = {
    "wq": EngineFacts(
        name="Work Queue", other_name="TaskVine", program="work_queue", has_libraries=False, awaits_inputs=False
    ),
    "vine": EngineFacts(
        name="TaskVine",
        program="vine",
        has_libraries=True,
        awaits_inputs=True,
        has_tls_sni=True,
        factory_debug_flag="--debug-workers",
        lists_category_request=True,
    ),
    None: EngineFacts(),
}


class TaskCounts(Value, frozen=True):
    """`done` and `failed` are as CCTools counts them; `succeeded` means the same on every version."""

    waiting: int | None = None
    running: int | None = None
    done: int | None = None
    failed: int | None = None
    succeeded: int | None = None

    @property
    def unfinished(self) -> int:
        return (self.waiting or 0) + (self.running or 0)


class WorkerCounts(Value, frozen=True):
    """The workers that are connected, and how those that are gone have left."""

    connected: int | None = None
    busy: int | None = None
    idle: int | None = None
    joined: int | None = None
    lost: int | None = None
    """Workers that had joined, and whose connection broke."""
    idled_out: int | None = None
    released: int | None = None
    machines: int | None = None
    """Workers that can run a task: a foreman counts for those behind it."""
    slow: int | None = None
    """Removed by the manager's guard against slow workers."""
    dismissed: int | None = None
    """Removed by the manager for another reason: a transfer failed, or they stopped answering."""
    never_joined: int | None = None
    """Connections that came and went without becoming a worker."""


class Category(Value, frozen=True):
    """A named kind of task, as a summary counts it."""

    name: str
    tasks: TaskCounts
    request: Resources = Resources()
    """What the category declares for a task's first attempt. Single tasks may ask for more."""
    workers_able: int | None = None
    learning: bool = False
    """Its tasks first try less than the declared maximum, which alone decides `workers_able`."""
    measured: Resources = Resources()
    """The most that an attempt was given or seen to use, of the resources that the category does not declare."""
    exceeded: Resources = Resources()
    """Amounts, of those same resources, that an attempt was killed for exceeding."""
    retried: int = 0
    """The part of `tasks.failed` that was attempts after which the task was sent again."""
    libraries: int = 0
    """The part of `tasks.running` that the summary alone shows to be libraries."""

    @property
    def final_failures(self) -> int:
        """Tasks that failed and were not sent again."""
        return (self.tasks.failed or 0) - self.retried


class Manager(Value, frozen=True):
    """One summary, from a catalog, a file or the manager itself."""

    record: bytes = b"{}"
    """The whole record as valid JSON, to show and to save. No verdict depends on it."""
    project: str | None = None
    owner: str | None = None
    engine: Engine | None = None
    version: str | None = None
    release: tuple[int, ...] | None = None
    """The release whose programs it has. Debian's build of 2021 and the newest source both call themselves 8.0.0."""
    framework: Application | None = None
    """The application, if it names itself. Only TaskVine lets it."""
    host: str | None = None
    address: str | None = None
    port: int | None = None
    working_dir: str | None = None
    tls: bool | None = None
    started: float | None = None
    reported: float | None = None
    """When a catalog last heard from it, by the catalog's clock."""
    upstream: tuple[str, int] | None = None
    """For a foreman, the host and port of its own manager."""
    tasks: TaskCounts = TaskCounts()
    submitted: int | None = None
    dispatched: int | None = None
    uncollected: int | None = None
    """Tasks that have ended, whose results the manager has not fetched."""
    cancelled: int | None = None
    recoveries: int = 0
    """The tasks that it submitted itself, to make lost temporary files again. All its counts include them."""
    counts_failed_attempts: bool = False
    """`tasks.failed` includes attempts that were retried, as in TaskVine from 7.17, and later each failure twice."""
    exhausted: int | None = None
    """Attempts that were killed for exceeding a resource, whether or not they were retried."""
    resized: int = 0
    """Attempts that ran out of a resource and were retried with more. A category counts them as failed."""
    resent: int = 0
    """Dispatches beyond one for each task, those that were resized aside."""
    overcounted_failures: int = 0
    """By how much `tasks.failed` exceeds `final_failures`. Negative where it misses some."""
    libraries_fail: bool = False
    """The counts show failures that can only be those of libraries."""
    workers: WorkerCounts = WorkerCounts()
    blocked_hosts: tuple[str, ...] = ()
    total: Resources = Resources()
    used: Resources = Resources()
    cache: float | None = None
    """The part of `used.disk` that the workers' caches take."""
    largest: Resources = Resources()
    requested: Resources = Resources()
    """The sum of what the waiting tasks ask for."""
    allocation: Allocation = "shares"
    time: tuple[tuple[str, float], ...] = ()
    """Seconds that the manager spent on each activity."""
    task_seconds: float | None = None
    """Seconds that workers spent on the tasks that succeeded."""
    wasted_seconds: float | None = None
    """Seconds that workers spent on attempts that failed. An attempt whose input is missing never starts."""
    bytes_sent: int | None = None
    bytes_received: int | None = None
    categories: tuple[Category, ...] = ()
    garbled: tuple[str, ...] = ()
    """Keys whose values made no sense."""
    is_counted: bool = False
    """It was worked out from the lists, since to ask for it could crash the manager."""

    @property
    def engine_facts(self) -> EngineFacts:
        return ENGINE_FACTS[self.engine]

    @property
    def final_failures(self) -> int | None:
        """Tasks that failed and were not sent again."""
        return None if self.tasks.failed is None else self.tasks.failed - self.overcounted_failures

    @property
    def unlisted_failures(self) -> int:
        """Failures in categories that are no longer listed, as one is not once all its tasks have failed."""
        return max((self.final_failures or 0) - sum(category.tasks.failed or 0 for category in self.categories), 0)

    @property
    def key(self) -> str | None:
        """A manager is its address and port."""
        return endpoint(self.address, self.port) if self.address and self.port else None

    @property
    def run(self) -> tuple[object, ...] | None:
        """What tells one run from every other, at whichever of its addresses it is reached."""
        return None if self.started is None else (self.started, self.port, self.project, self.owner, self.working_dir)


class Factory(Value, frozen=True):
    """A program that starts workers for one or more managers."""

    record: bytes
    key: str
    engine: Engine
    host: str | None = None
    owner: str | None = None
    reported: float | None = None
    serves: tuple[tuple[str | None, int | None], ...] = ()
    """The project and port of each manager or foreman."""
    needed: int | None = None
    submitted: int | None = None
    to_connect: int | None = None
    max_workers: int | None = None

    @property
    def shared(self) -> bool:
        """Its figures cover other managers too."""
        return len(self.serves) > 1


def split_endpoint(key: str) -> tuple[str, int | None]:
    host, _, port = key.rpartition(":")
    return host.strip("[]"), int(port) if port.isdecimal() and len(port) <= 5 else None


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
