"""Which workers could take a task of a given size. Sets of workers are bit masks, so thousands cost a few steps."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from math import inf

from wqtop.diagnosis.allocation import allocation
from wqtop.model import RESOURCES, Manager, Resources, Worker


def members(mask: int) -> Iterator[int]:
    return (index for index, bit in enumerate(reversed(bin(mask))) if bit == "1")


def capacity(worker: Worker) -> Resources:
    """The most that one task could have there. A worker with no task still gives disk to its cache."""
    if worker.largest is not None:
        return worker.largest
    return worker.size.minus(worker.used.only(["disk"])) if worker.running == 0 else worker.size


def _free(worker: Worker) -> Resources:
    if not any(worker.size):
        return Resources(0, 0, 0, 0)
    return capacity(worker) if worker.empty else worker.size.minus(worker.used)


class _Ladder:
    """The workers that have at least some amount of one resource. An unknown amount rules nothing out."""

    def __init__(self, amounts: Iterable[float | None]) -> None:
        rungs: dict[float, int] = {inf: 0}
        for index, amount in enumerate(amounts):
            rung = inf if amount is None else amount
            rungs[rung] = rungs.get(rung, 0) | 1 << index
        self._amounts = sorted(rungs)
        self._masks = [rungs[amount] for amount in self._amounts]
        for index in reversed(range(len(self._masks) - 1)):
            self._masks[index] |= self._masks[index + 1]

    def at_least(self, amount: float | None) -> int:
        return self._masks[bisect_left(self._amounts, amount or -inf)]


def _ladders(sizes: Sequence[Resources]) -> list[_Ladder]:
    return [_Ladder(size[index] for size in sizes) for index in range(len(RESOURCES))]


class Pool:
    def __init__(self, workers: Sequence[Worker], manager: Manager) -> None:
        self._workers = workers
        self._style = manager.allocation
        self._capacities = [capacity(worker) for worker in workers]
        self._frees = [_free(worker) for worker in workers]
        self._by_capacity, self._by_free = _ladders(self._capacities), _ladders(self._frees)
        blocked = set(manager.blocked_hosts)
        self.everyone = sum(1 << index for index, worker in enumerate(workers) if worker.machines)
        self.blocked = sum(1 << index for index, worker in enumerate(workers) if worker.host in blocked)

    @cached_property
    def largest(self) -> Resources:
        return Resources.most(worker.largest or worker.size for worker in self._workers)

    def enough(self, size: Resources) -> list[int]:
        """For each resource, the workers that have enough of it when empty."""
        return [self.everyone & ladder.at_least(need) for ladder, need in zip(self._by_capacity, size, strict=True)]

    def room(self, size: Resources, declared: Resources, among: int) -> tuple[int, tuple[str, ...]]:
        """Those of `among` that could start the task now, and the resource that has run out on most of the others."""
        short = Counter[str]()
        least = size if any(size) else Resources(cores=1)
        room = among
        for resource, ladder, need in zip(RESOURCES, self._by_free, least, strict=True):
            short[resource] = (among & ~ladder.at_least(need)).bit_count()
            room &= ladder.at_least(need)
        verdicts: dict[tuple[Resources, Resources], tuple[str, ...]] = {}
        for index in members(room):
            if not self._workers[index].empty:
                kind = (self._capacities[index], self._frees[index])
                if kind not in verdicts:
                    verdicts[kind] = allocation(size, kind[0], self._style, declared).over(kind[1])
                if verdicts[kind]:
                    short.update(verdicts[kind])
                    room ^= 1 << index
        # A manager pads every resource to the task's largest share, so when several run out, that one is the cause.
        shares = {
            name: (need or 0) / (most or inf) for name, need, most in zip(RESOURCES, least, self.largest, strict=True)
        }
        scarcest = max(RESOURCES, key=lambda resource: (short[resource], shares[resource]))
        return room, (scarcest,) if short[scarcest] else ()
