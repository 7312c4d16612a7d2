"""Which workers could take a task of a given size.

Room for a request is not always room for the task, because a manager pads what it gives. A task's share of a worker is
the largest fraction that it requests of any resource, or all of it if it requests nothing. It is then given that share
of each padded resource. `Allocation` names how versions differ.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property

from wqtop.model import RESOURCES, Category, Manager, Resources, Worker
from wqtop.model.manager import Allocation
from wqtop.model.worker_set import NO_WORKERS, WorkerSet

_MOST_STORED_SETS = 128  # bounds the memory
_LEAST_STRIDE = 16  # a set of so few is quicker made than stored

_PADDED = ("cores", "memory", "disk")
_DISK_FOR_SANDBOXES = 0.75  # TaskVine keeps the rest for its cache
_HAIR = 1e-6  # against rounding errors


class Ranking:
    """Workers in the order of one amount. An unknown amount rules nothing out.

    A set for each distinct amount would take quadratic memory, so one is stored only for every few workers.
    """

    def __init__(self, amounts: Sequence[float | None]) -> None:
        self._workers = len(amounts)
        known = {position: amount for position, amount in enumerate(amounts) if amount is not None}
        self._order = sorted(known, key=known.__getitem__)
        self._amounts = sorted(known.values())
        self._stride = max(self._workers // _MOST_STORED_SETS, _LEAST_STRIDE)
        self._stored = [WorkerSet.first(self._workers)]
        for start in range(0, len(self._order), self._stride):
            self._stored.append(
                self._stored[-1] - WorkerSet.of(self._order[start : start + self._stride], self._workers)
            )

    def at_least(self, amount: float) -> WorkerSet:
        return self._from_rank(bisect_left(self._amounts, amount))

    def foremost(self, among: WorkerSet) -> WorkerSet:
        """Those of `among` that have the most."""
        ranks = range(len(self._amounts))
        beyond = bisect_left(ranks, True, key=lambda rank: not among & self._from_rank(rank))
        return among & self.at_least(self._amounts[beyond - 1]) if beyond else among

    def _from_rank(self, rank: int) -> WorkerSet:
        stored, passed = divmod(rank, self._stride)
        if not passed:
            return self._stored[stored]
        return self._stored[stored] - WorkerSet.of(self._order[rank - passed : rank], self._workers)


def capacity(worker: Worker) -> Resources:
    """The most that one task could have there. A worker with no task still gives disk to its cache."""
    if worker.largest is not None:
        return worker.largest
    if worker.running == 0 and worker.used.disk:
        return worker.size.minus(Resources(disk=worker.used.disk))
    return worker.size


def _free(worker: Worker) -> Resources:
    if not any(worker.size):
        return Resources(0, 0, 0, 0)
    return capacity(worker) if worker.empty else worker.size.minus(worker.used)


class Amounts:
    """An amount of each resource for each worker, which can be asked who has enough."""

    def __init__(self, sizes: Sequence[Resources]) -> None:
        self.sizes = sizes
        self._rankings: dict[str, Ranking] = {}

    def ranking(self, resource: str) -> Ranking:
        if resource not in self._rankings:
            index = RESOURCES.index(resource)
            self._rankings[resource] = Ranking([size[index] for size in self.sizes])
        return self._rankings[resource]

    def too_little(self, size: Resources, among: WorkerSet) -> dict[str, WorkerSet]:
        """For each resource, those of `among` that have less than `size`."""
        return {
            resource: among - self.ranking(resource).at_least(need) if need and among else NO_WORKERS
            for resource, need in zip(RESOURCES, size, strict=True)
        }


class Pool:
    """A manager's workers, indexed so that the cost of placing a size hardly grows with their number."""

    def __init__(self, workers: Sequence[Worker], manager: Manager) -> None:
        self.workers = workers
        self.style = manager.allocation
        self.capacities = Amounts([capacity(worker) for worker in workers])
        self.everyone = self._those([worker.machines > 0 for worker in workers])
        blocked = set(manager.blocked_hosts)
        self.blocked = self._those([worker.host in blocked for worker in workers])
        self._limits: dict[tuple[str, str | None], Ranking] = {}
        self._shares: dict[str, list[float | None]] = {}

    @cached_property
    def free(self) -> Amounts:
        return Amounts([_free(worker) for worker in self.workers])

    @cached_property
    def empty(self) -> WorkerSet:
        return self._those([worker.empty for worker in self.workers])

    @cached_property
    def with_tasks(self) -> WorkerSet:
        return self._those([bool(worker.tasks) for worker in self.workers])

    @cached_property
    def without_disk(self) -> WorkerSet:
        """Those that have told their size, and have no disk. Even a task that requests none needs some."""
        return self.everyone & self._those([bool(size.cores) and size.disk == 0 for size in self.capacities.sizes])

    @cached_property
    def largest(self) -> Resources:
        return Resources.most(worker.largest or worker.size for worker in self.workers)

    def room(self, size: Resources, category: Category, among: WorkerSet) -> tuple[WorkerSet, tuple[str, ...]]:
        """Those of `among` that could start the task now, and the resource that has run out on most of the others."""
        short = self.free.too_little(size if any(size) else Resources(cores=1), among)
        # Only the workers with room for the request say which padding is in the way.
        in_use = without(among, short) - self.empty
        if in_use:
            for resource, workers in self.free.too_little(_least_given(size), in_use).items():
                short[resource] |= workers
            for resource in _padded(size, category, self.style):
                short[resource] |= in_use - self._room_for_share(resource, size)
        return without(among, short), self._scarcest(size, short)

    def _scarcest(self, size: Resources, short: dict[str, WorkerSet]) -> tuple[str, ...]:
        """Every resource is padded to the task's largest share, so when several run out, that one is the cause."""

        def weight(resource: str) -> tuple[int, float]:
            need, most = size.get(resource), self.largest.get(resource)
            return len(short[resource]), need / most if need and most else 0

        lacking = [resource for resource in RESOURCES if short[resource]]
        return (max(lacking, key=weight),) if lacking else ()

    def _room_for_share(self, padded: str, size: Resources) -> WorkerSet:
        if self.style == "whole" or not any(size):
            return self._limit(padded, None).at_least(1)
        room = self.everyone
        for requested, need in zip(RESOURCES, size, strict=True):
            if need:
                room &= self._limit(padded, requested).at_least(need)
        return room

    def _limit(self, padded: str, requested: str | None) -> Ranking:
        """The most of `requested`, or else the largest share, that leaves room for the padding of `padded`."""
        if (padded, requested) not in self._limits:
            limits = self._largest_shares(padded)
            if requested is not None:
                wholes = [size.get(requested) for size in self._shared_out]
                limits = [
                    share * whole if share and whole else None for share, whole in zip(limits, wholes, strict=True)
                ]
            self._limits[padded, requested] = Ranking(limits)
        return self._limits[padded, requested]

    def _largest_shares(self, resource: str) -> list[float | None]:
        if resource not in self._shares:
            self._shares[resource] = [
                _largest_share(resource, whole.get(resource), free.get(resource), self.style)
                for whole, free in zip(self._shared_out, self.free.sizes, strict=True)
            ]
        return self._shares[resource]

    @cached_property
    def _shared_out(self) -> list[Resources]:
        return [shared_out(worker, self.style) for worker in self.workers]

    def _those(self, chosen: list[bool]) -> WorkerSet:
        return WorkerSet.of((position for position, is_chosen in enumerate(chosen) if is_chosen), len(chosen))


def without(among: WorkerSet, short: dict[str, WorkerSet]) -> WorkerSet:
    """Those of `among` that are short of nothing."""
    for workers in short.values():
        among -= workers
    return among


def _least_given(size: Resources) -> Resources:
    """Whatever it requests, a task takes a little of everything; only a task on GPUs can do without a core."""
    cores = None if _takes_no_core(size) else max(size.cores or 0, 1)
    return Resources(cores, size.memory or 1, size.disk or 1, size.gpus)


def _padded(size: Resources, category: Category, style: Allocation) -> tuple[str, ...]:
    """The resources of which the task is given its share, rather than what it requested."""
    resources = _PADDED[1:] if _takes_no_core(size) else _PADDED
    if style in ("whole", "unrequested"):
        return tuple(resource for resource in resources if not size.get(resource))
    if style == "exact":
        return tuple(resource for resource in resources if not _is_own_request(resource, size, category))
    return resources


def shared_out(worker: Worker, style: Allocation) -> Resources:
    """The amounts of which shares are taken."""
    size = worker.largest or worker.size
    cache = worker.disk_for_cache
    return size.minus(Resources(disk=cache)) if style == "exact" and cache else size


def _largest_share(resource: str, whole: float | None, free: float | None, style: Allocation) -> float | None:
    """The largest share whose padding fits into what is free of one resource. None if it sets no limit."""
    if not whole or free is None:
        return None
    if style == "exact" and resource == "disk":
        free /= _DISK_FOR_SANDBOXES
    share = (math.floor(free) + 1 - _HAIR) / whole  # what is given is rounded down
    if style == "shares":  # a share is rounded up to 1/n
        return 1 / (math.ceil(1 / share) - _HAIR / whole)
    return share


def _takes_no_core(size: Resources) -> bool:
    return bool(size.gpus) and not size.cores


def _is_own_request(resource: str, size: Resources, category: Category) -> bool:
    amount = size.get(resource)
    if not amount or amount == category.request.get(resource):
        return False
    # Once a task has ended, those that request no disk are listed with what its sandbox held.
    return resource != "disk" or amount >= (category.measured.disk or 0)
