"""The proof behind a verdict: each group of waiting tasks against the workers."""

from collections import Counter
from collections.abc import Iterable, Iterator

from wqtop import words
from wqtop.diagnosis import commands
from wqtop.diagnosis.batch.submit import cluster_factory, servable
from wqtop.diagnosis.pool import Amounts, Pool, without
from wqtop.diagnosis.worker_sets import members
from wqtop.model import RESOURCES, Fit, Resources, Status, Value, Worker
from wqtop.model.batch import SYSTEM_NAMES

FACTORY_HINT = "A factory for them (after -T, put your batch system: condor, slurm, uge):"


class Miss(Value, frozen=True):
    worker: Worker
    short: Resources
    """How much more of each resource it would need."""


class Explanation(Value, frozen=True):
    """One group of waiting tasks against the workers, in figures and in words."""

    fit: Fit
    workers: int | None
    ruled_out: dict[str, int] | None
    nearest_miss: Miss | None
    worker_command: str | None
    factory_command: str | None
    factory_hint: str = FACTORY_HINT

    @property
    def title(self) -> str:
        what = "function call" if self.fit.library else "task"
        asks = f"to library {words.name(self.fit.library)}" if self.fit.library else f"of {self.fit.size.spelled()}"
        if asks == "of nothing":
            asks = "with no request" if self.fit.group and not self.fit.hidden else "of unknown size"
        category = f' in "{words.name(self.fit.category)}"' if self.fit.category else ""
        return f"{words.count(self.fit.count, what)} {asks}{category}"

    def sentences(self) -> list[str]:
        lines = [] if self.fit.group else ["The size is inferred from the summary; single tasks may ask for more."]
        if self.fit.hidden:
            lines.append(hidden_request(self.fit.hidden))
        if self.workers is None:
            return [*lines, "The worker list was not read."]
        if not self.workers:
            return [*lines, "No worker is connected."]
        return [*lines, *self._against(words.count(self.workers, "worker"))]

    def _against(self, workers: str) -> Iterator[str]:
        fit = self.fit
        for resource, ruled_out in (self.ruled_out or {}).items():
            if ruled_out:
                yield f"{resource}: rules out {ruled_out:,} of {workers}"
        yield f"{fit.if_empty.bit_count():,} of {workers} would fit if empty"
        if fit.blocked:
            yield f"{fit.blocked.bit_count():,} of those on a blocked host"
        ran_out = f"; out of {words.listing(fit.lacking)}" if fit.if_empty and fit.lacking else ""
        yield f"{fit.room.bit_count():,} with room now{ran_out}"
        if miss := self.nearest_miss:
            where = words.name(miss.worker.host or miss.worker.address)
            yield f"nearest miss: {where}, short of {miss.short.spelled()}"


def hidden_request(resources: Iterable[str]) -> str:
    kinds = words.listing(resource.replace("gpus", "GPUs") for resource in resources)
    return f"Until a worker fits, the manager hides whether they request {kinds}."


def explain(status: Status, fit: Fit) -> Explanation:
    return Explainer(status).explain(fit)


class Explainer:
    """Explains any number of one manager's fits, and indexes its workers only once."""

    def __init__(self, status: Status) -> None:
        self._status = status
        self._pool = Pool(status.lists.workers or (), status.manager)
        self._held_back = {group for finding in status.findings if finding.has_room for group in finding.groups}

    def explain(self, fit: Fit) -> Explanation:
        would_help = fit.group not in self._held_back and servable([fit], self._status.batch.cluster)
        route = self._status.route if would_help else None
        factory, hint = self._factory(fit, route)
        return Explanation(
            fit=fit,
            workers=None if fit.ruled_out is None else self._pool.everyone.bit_count(),
            ruled_out=dict(zip(RESOURCES, fit.ruled_out, strict=True)) if fit.ruled_out else None,
            nearest_miss=None if fit.room else self._nearest_miss(fit),
            worker_command=commands.worker_command(self._status.manager, route, [fit.size]),
            factory_command=factory,
            factory_hint=hint,
        )

    def _factory(self, fit: Fit, route: commands.Route | None) -> tuple[str | None, str]:
        """The command, and the words that lead into it."""
        cluster = self._status.batch.cluster
        if cluster and route:
            return cluster_factory(self._status, fit), f"A factory for them, in {SYSTEM_NAMES[cluster.system]}:"
        return commands.factory_command(self._status.manager, route, [fit.size]), FACTORY_HINT

    def _nearest_miss(self, fit: Fit) -> Miss | None:
        """A worker that lacks only a small part of the request: when empty if none fits, otherwise as it is now."""
        pool = self._pool
        offers, among = (pool.free, fit.if_empty) if fit.if_empty else (pool.capacities, pool.everyone)
        short = {resource: workers for resource, workers in offers.too_little(fit.size, among).items() if workers}
        among &= ~without(among, short)
        misses = []
        for first in short:
            position = _closest(offers, {first: short[first]} | short, among)
            has = offers.sizes[position]
            misses.append(Miss(pool.workers[position], fit.size.minus(has).only(fit.size.over(has))))
        return min(misses, key=lambda miss: _part_missing(miss.short, fit.size), default=None)


def _closest(offers: Amounts, short: dict[str, int], among: int) -> int:
    """Keeps the workers with enough of each resource in turn and then, where none had, those with the most."""
    unmet = []
    for resource, workers in short.items():
        if among & ~workers:
            among &= ~workers
        else:
            unmet.append(resource)
    for resource in unmet:
        among = offers.ranking(resource).foremost(among)
    return next(members(among))


def _part_missing(short: Resources, size: Resources) -> float:
    return sum(missing / need for missing, need in zip(short, size, strict=True) if missing and need)


def worker_sizes(status: Status) -> list[tuple[Resources, int]]:
    """Workers by size, the most common first. Disks differ from host to host, so each size shows its smallest."""
    counts = Counter[Resources]()
    disks: dict[Resources, float | None] = {}
    for worker in status.lists.workers or ():
        size = worker.largest or worker.size
        kind = size._replace(disk=None)
        counts[kind] += worker.machines
        disks[kind] = min((disk for disk in (disks.get(kind), size.disk) if disk is not None), default=None)
    return [(kind._replace(disk=disks[kind]), count) for kind, count in counts.most_common() if count]
