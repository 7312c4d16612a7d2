"""The proof behind a verdict: each group of waiting tasks against the workers."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from wqtop import words
from wqtop.advice import commands
from wqtop.advice.route import Route, route_of
from wqtop.advice.submit import cluster_factory, features_needed, servable
from wqtop.diagnosis.phrases import hidden_request
from wqtop.ledger.snapshot import Status
from wqtop.model import RESOURCES, Resources, Value, WaitingGroup, Worker
from wqtop.model.batch import SYSTEM_NAMES
from wqtop.model.worker_set import WorkerSet
from wqtop.run.pool import Amounts, Pool, without
from wqtop.run.run import Run

FACTORY_HINT = "A factory for them (after -T, put your batch system: condor, slurm, uge):"


class Miss(Value, frozen=True):
    worker: Worker
    short: Resources
    """How much more of each resource it would need."""


class Explanation(Value, frozen=True):
    """One group of waiting tasks against the workers, in figures and in words."""

    group: WaitingGroup
    workers: int | None
    ruled_out: dict[str, int] | None
    nearest_miss: Miss | None
    worker_command: str | None
    factory_command: str | None
    factory_hint: str = FACTORY_HINT

    @property
    def title(self) -> str:
        what = "function call" if self.group.library else "task"
        asks = (
            f"to library {words.name(self.group.library)}" if self.group.library else f"of {self.group.size.spelled()}"
        )
        if asks == "of nothing":
            asks = "with no request" if self.group.key and not self.group.hidden else "of unknown size"
        category = f' in "{words.name(self.group.category)}"' if self.group.category else ""
        return f"{words.count(self.group.count, what)} {asks}{category}"

    def sentences(self) -> list[str]:
        lines = [] if self.group.key else ["The size is inferred from the summary; single tasks may ask for more."]
        if self.group.hidden:
            lines.append(hidden_request(self.group.hidden))
        if self.workers is None:
            return [*lines, "The worker list was not read."]
        if not self.workers:
            return [*lines, "No worker is connected."]
        return [*lines, *self._against(words.count(self.workers, "worker"))]

    def _against(self, workers: str) -> Iterator[str]:
        group = self.group
        for resource, ruled_out in (self.ruled_out or {}).items():
            if ruled_out:
                yield f"{resource}: rules out {ruled_out:,} of {workers}"
        yield f"{len(group.if_empty):,} of {workers} would fit if empty"
        if group.blocked:
            yield f"{len(group.blocked):,} of those on a blocked host"
        ran_out = f"; out of {words.listing(group.lacking)}" if group.if_empty and group.lacking else ""
        yield f"{len(group.room):,} {'with no call running' if group.library else 'with room'} now{ran_out}"
        if miss := self.nearest_miss:
            where = words.name(miss.worker.host or miss.worker.address)
            yield f"nearest miss: {where}, short of {miss.short.spelled()}"


def explain(status: Status, group: WaitingGroup) -> Explanation:
    return Explainer(status).explain(group)


class Explainer:
    """Explains any number of one manager's waiting groups, and indexes its workers only once."""

    def __init__(self, status: Status) -> None:
        self._run = status.run
        self._route = route_of(status.run)
        self._pool = Pool(status.run.lists.workers or (), status.run.manager)
        self._held_back = {key for finding in status.findings if finding.has_room for key in finding.groups}

    def explain(self, group: WaitingGroup) -> Explanation:
        if group.library:  # nothing tells how many calls a library takes at once
            group = replace(group, room=group.room - self._pool.with_tasks)
        would_help = group.key not in self._held_back and servable([group], self._run.batch.cluster)
        route = self._route if would_help else None
        features = commands.feature_flags(features_needed(self._run, [group]))
        disk = commands.disk_flags(self._run.manager, [group])
        factory, hint = self._factory(group, route, features)
        return Explanation(
            group=group,
            workers=None if group.ruled_out is None else len(self._pool.everyone),
            ruled_out=dict(zip(RESOURCES, group.ruled_out, strict=True)) if group.ruled_out else None,
            nearest_miss=None if group.room or (group.library and group.if_empty) else self._nearest_miss(group),
            worker_command=commands.worker_command(self._run.manager, route, [group.size], [*features, *disk]),
            factory_command=factory,
            factory_hint=hint,
        )

    def _factory(self, group: WaitingGroup, route: Route | None, features: list[str]) -> tuple[str | None, str]:
        """The command, and the words that lead into it."""
        cluster = self._run.batch.cluster
        if cluster and route:
            return cluster_factory(self._run, group), f"A factory for them, in {SYSTEM_NAMES[cluster.system]}:"
        extra = [*features, *commands.disk_flags(self._run.manager, [group], for_factory=True)]
        return commands.factory_command(self._run.manager, route, [group.size], extra=extra), FACTORY_HINT

    def _nearest_miss(self, group: WaitingGroup) -> Miss | None:
        """A worker that lacks only a small part of the request: when empty if none fits, otherwise as it is now."""
        pool = self._pool
        offers, among = (pool.free, group.if_empty) if group.if_empty else (pool.capacities, pool.everyone)
        short = {resource: workers for resource, workers in offers.too_little(group.size, among).items() if workers}
        among -= without(among, short)
        misses = []
        for first in short:
            position = _closest(offers, {first: short[first]} | short, among)
            has = offers.sizes[position]
            misses.append(Miss(pool.workers[position], group.size.minus(has).only(group.size.over(has))))
        return min(misses, key=lambda miss: _part_missing(miss.short, group.size), default=None)


def _closest(offers: Amounts, short: dict[str, WorkerSet], among: WorkerSet) -> int:
    """Keeps the workers with enough of each resource in turn and then, where none had, those with the most."""
    unmet = []
    for resource, workers in short.items():
        if among - workers:
            among -= workers
        else:
            unmet.append(resource)
    for resource in unmet:
        among = offers.ranking(resource).foremost(among)
    return min(among)


def _part_missing(short: Resources, size: Resources) -> float:
    return sum(missing / need for missing, need in zip(short, size, strict=True) if missing and need)


def worker_sizes(run: Run) -> list[tuple[Resources, int]]:
    """Workers by size, the most common first. Disks differ from host to host, so each size shows its smallest."""
    counts = Counter[Resources]()
    disks: dict[Resources, float | None] = {}
    for worker in run.lists.workers or ():
        size = worker.largest or worker.size
        kind = size._replace(disk=None)
        counts[kind] += worker.machines
        disks[kind] = min((disk for disk in (disks.get(kind), size.disk) if disk is not None), default=None)
    return [(kind._replace(disk=disks[kind]), count) for kind, count in counts.most_common() if count]
