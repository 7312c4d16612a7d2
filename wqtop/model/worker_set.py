"""Sets of workers that are cheap to compare."""

from collections.abc import Iterable, Iterator

from wqtop.model.value import Value


class WorkerSet(Value, frozen=True):
    """Some of a manager's workers, as their positions in its worker list.

    It is a bit mask, because thousands of task sizes may each be compared with thousands of workers at every reading.

    >>> list(WorkerSet.first(4) - WorkerSet.of([1, 2], 4))
    [0, 3]
    """

    bits: int = 0

    @classmethod
    def first(cls, workers: int) -> "WorkerSet":
        return cls((1 << workers) - 1)

    @classmethod
    def of(cls, positions: Iterable[int], workers: int) -> "WorkerSet":
        bits = bytearray(workers // 8 + 1)
        for position in positions:
            bits[position >> 3] |= 1 << (position & 7)
        return cls(int.from_bytes(bits, "little"))

    def __iter__(self) -> Iterator[int]:
        digits = f"{self.bits:b}"[::-1]
        position = digits.find("1")
        while position >= 0:
            yield position
            position = digits.find("1", position + 1)

    def __len__(self) -> int:
        return self.bits.bit_count()

    def __bool__(self) -> bool:
        return self.bits != 0

    def __and__(self, other: "WorkerSet") -> "WorkerSet":
        return WorkerSet(self.bits & other.bits)

    def __or__(self, other: "WorkerSet") -> "WorkerSet":
        return WorkerSet(self.bits | other.bits)

    def __sub__(self, other: "WorkerSet") -> "WorkerSet":
        return WorkerSet(self.bits & ~other.bits)


NO_WORKERS = WorkerSet()
