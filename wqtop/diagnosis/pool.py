"""Which workers could take a task of a given size."""

from collections.abc import Sequence
from functools import cached_property

from wqtop.diagnosis import allocation
from wqtop.diagnosis.worker_sets import Ranking, mask_of
from wqtop.model import RESOURCES, Category, Manager, Resources, Worker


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

    def too_little(self, size: Resources, among: int) -> dict[str, int]:
        """For each resource, those of `among` that have less than `size`."""
        return {
            resource: among & ~self.ranking(resource).at_least(need) if need and among else 0
            for resource, need in zip(RESOURCES, size, strict=True)
        }


class Pool:
    """A manager's workers, indexed so that the cost of placing a size hardly grows with their number.

    Sets of workers are the bit masks of `worker_sets`.
    """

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
    def empty(self) -> int:
        return self._those([worker.empty for worker in self.workers])

    @cached_property
    def largest(self) -> Resources:
        return Resources.most(worker.largest or worker.size for worker in self.workers)

    def room(self, size: Resources, category: Category, among: int) -> tuple[int, tuple[str, ...]]:
        """Those of `among` that could start the task now, and the resource that has run out on most of the others."""
        short = self.free.too_little(size if any(size) else Resources(cores=1), among)
        # Only the workers with room for the request say which padding is in the way.
        in_use = without(among, short) & ~self.empty
        if in_use:
            for resource, workers in self.free.too_little(allocation.least_given(size), in_use).items():
                short[resource] |= workers
            for resource in allocation.padded(size, category, self.style):
                short[resource] |= in_use & ~self._room_for_share(resource, size)
        return without(among, short), self._scarcest(size, short)

    def _scarcest(self, size: Resources, short: dict[str, int]) -> tuple[str, ...]:
        """Every resource is padded to the task's largest share, so when several run out, that one is the cause."""

        def weight(resource: str) -> tuple[int, float]:
            need, most = size.get(resource), self.largest.get(resource)
            return short[resource].bit_count(), need / most if need and most else 0

        lacking = [resource for resource in RESOURCES if short[resource]]
        return (max(lacking, key=weight),) if lacking else ()

    def _room_for_share(self, padded: str, size: Resources) -> int:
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
                allocation.largest_share(resource, whole.get(resource), free.get(resource), self.style)
                for whole, free in zip(self._shared_out, self.free.sizes, strict=True)
            ]
        return self._shares[resource]

    @cached_property
    def _shared_out(self) -> list[Resources]:
        return [allocation.shared_out(worker, self.style) for worker in self.workers]

    def _those(self, chosen: list[bool]) -> int:
        return mask_of((position for position, is_chosen in enumerate(chosen) if is_chosen), len(chosen))


def without(among: int, short: dict[str, int]) -> int:
    """Those of `among` that are short of nothing."""
    for workers in short.values():
        among &= ~workers
    return among
