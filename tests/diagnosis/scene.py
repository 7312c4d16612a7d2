"""Made-up managers whose summary and lists agree, judged by the same fold as real readings."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from wqtop.ledger.ledger import Ledger
from wqtop.ledger.snapshot import Snapshot, Status
from wqtop.model import (
    CatalogReading,
    Category,
    Engine,
    Factory,
    Finding,
    Lists,
    ListsReading,
    Manager,
    Named,
    Reading,
    Resources,
    SummaryReading,
    Target,
    TaskCounts,
    TaskGroup,
    Trouble,
    Worker,
    WorkerCounts,
)
from wqtop.model.options import Options
from wqtop.sources.summary import corrected

NOW = 1_700_000_000
LONG_AGO = NOW - 7200
TARGET = Target("10.0.0.1", 9123)
KEY = str(TARGET)

Queue = tuple[Manager, Lists]


def worker(cores=8, memory=16_000, disk=50_000, gpus=0, *, tasks=0, each=(1, 1000, 1000, 0), **fields: Any) -> Worker:
    """It runs `tasks` tasks of the size `each`."""
    used = Resources(*(tasks * amount for amount in each))
    size = Resources(cores, memory, disk, gpus)
    return replace(Worker("", "node", size, used, running=tasks, done=0, started=LONG_AGO), **fields)


def waiting(count, category="work", *, since=None, library=None, **size: float) -> TaskGroup:
    ids = {"first_id": 1, "last_id": count}
    return TaskGroup(category, "waiting", Resources(**size), count, library, oldest=since, newest=since, **ids)


def running(count, category="work", *, since=NOW - 5, **fields: Any) -> TaskGroup:
    return TaskGroup(category, "running", Resources(1, 1000, 1000), count, oldest=since, newest=since, **fields)


def queue(
    groups: Sequence[TaskGroup] = (),
    workers: Sequence[Worker] = (),
    engine: Engine = "wq",
    *,
    succeeded: int = 0,
    failed: int = 0,
    counts: dict[str, int] | None = None,
    **fields: Any,
) -> Queue:
    """Outcomes belong to the category "work". `counts` overrides the summary's WorkerCounts."""

    def tally(name: str | None) -> TaskCounts:
        ours = [group for group in groups if name in (None, group.category)]
        waits, runs = (sum(one.count for one in ours if one.phase == phase) for phase in ("waiting", "running"))
        good, bad = (succeeded, failed) if name in (None, "work") else (0, 0)
        return TaskCounts(waits, runs, good + bad, bad, good)

    def summed(sizes: list[Resources]) -> Resources:
        return Resources(*(sum(size[index] or 0 for size in sizes) for index in range(4)))

    names = dict.fromkeys([*(group.category for group in groups), *["work"] * bool(succeeded or failed)])
    tasks, busy = tally(None), sum(bool(one.running) for one in workers)
    machines = sum(one.machines for one in workers)
    present = WorkerCounts(len(workers), busy, len(workers) - busy, len(workers), 0, 0, 0, machines)
    manager = Manager(
        project="genome",
        owner="user1",
        engine=engine,
        address=TARGET.host,
        port=TARGET.port,
        started=LONG_AGO,
        tasks=tasks,
        submitted=tasks.unfinished + succeeded + failed,
        dispatched=tasks.running + succeeded + failed + fields.get("resent", 0),
        workers=replace(present, **counts or {}),
        total=summed([one.size for one in workers]),
        used=summed([one.used for one in workers]),
        largest=Resources.most(one.size for one in workers) if engine == "wq" else Resources(),
        allocation="exact" if engine == "vine" else "shares",
        categories=tuple(Category(name, tally(name)) for name in names),
    )
    listed = tuple(replace(one, address=f"10.1.0.{index}:4000") for index, one in enumerate(workers))
    return corrected(replace(manager, **fields)), Lists(listed, tuple(groups))


def factory(**fields: Any) -> Factory:
    return Factory(b"{}", "factory", "wq", serves=(("genome", TARGET.port),), **fields)


class Watch:
    """Each method lets `after` seconds pass, takes one reading and returns the manager's Status."""

    def __init__(self, grace: float = 120) -> None:
        self.now = NOW
        self._ledger = Ledger(Options(user="user1", grace=grace), NOW)

    @property
    def snapshot(self) -> Snapshot:
        return self._ledger.snapshot(self.now)

    @property
    def told(self) -> list[str]:
        return [event.kind for event in self.snapshot.events]

    def name(self) -> None:
        if KEY not in self._ledger.entries:
            self._ledger.apply(Named(self.now, KEY, TARGET))

    def read(self, reading: Reading) -> Status | None:
        self.now = max(self.now, reading.at)
        self._ledger.apply(reading)
        return next(iter(self.snapshot.managers), None)

    def ask(self, state: Queue, after: float = 2, times: int = 1) -> Status:
        manager, lists = state
        for _ in range(times):
            self.now += after
            self.name()
            self._ledger.apply(SummaryReading(self.now, KEY, manager))
            self._ledger.apply(ListsReading(self.now, KEY, replace(lists, clock=self.now)))
        return self.snapshot.managers[0]

    def fail(self, cause: str, after: float = 2, here: bool = False) -> Status:
        self.now += after
        self.name()
        self._ledger.apply(Trouble(self.now, KEY, cause, cause, here))
        return self.snapshot.managers[0]

    def catalog(self, *states: Queue, factories: Sequence[Factory] = (), after: float = 60, age: float = 0) -> Status:
        self.now += after
        reported = self.now - age
        managers = tuple(replace(one, reported=reported) for one, _ in states)
        self._ledger.apply(CatalogReading(self.now, "catalog:9097", self.now, managers, tuple(factories)))
        return self.snapshot.managers[0]


def report(state: Queue, grace: float = 120) -> Status:
    """Two readings, as a one-shot report takes."""
    return Watch(grace).ask(state, times=2)


def summary(state: Queue, **options: Any) -> Status:
    return Watch().catalog(state, **options)


def verdict(status: Status) -> str:
    """'stuck too-big workers-full'."""
    return " ".join([status.state.word, *(finding.code for finding in status.findings)])


def first(status: Status) -> Finding:
    return status.findings[0]


def found(status: Status, code: str) -> Finding | None:
    return next((finding for finding in status.findings if finding.code == code), None)


def asked(*states: Queue, after: float = 2, grace: float = 120) -> Watch:
    watch = Watch(grace)
    for state in states:
        watch.ask(state, after)
    return watch


def watched(*states: Queue, after: float = 2, grace: float = 120) -> Status:
    """After one reading of each."""
    return asked(*states, after=after, grace=grace).snapshot.managers[0]


def without_tasks(state: Queue) -> Queue:
    """As when the task list is too long to fetch."""
    return state[0], replace(state[1], groups=None)
