"""Sets of workers as bit masks over the worker list, so that comparing thousands takes a few steps."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence

_MOST_STORED_MASKS = 128
_LEAST_STRIDE = 16


def members(mask: int) -> Iterator[int]:
    """The positions in the worker list, in order."""
    bits = f"{mask:b}"[::-1]
    position = bits.find("1")
    while position >= 0:
        yield position
        position = bits.find("1", position + 1)


def mask_of(positions: Iterable[int], workers: int) -> int:
    bits = bytearray(workers // 8 + 1)
    for position in positions:
        bits[position >> 3] |= 1 << (position & 7)
    return int.from_bytes(bits, "little")


class Ranking:
    """Workers in the order of one amount. An unknown amount rules nothing out.

    A mask for each distinct amount would take quadratic memory, so one is stored only for every few workers.
    """

    def __init__(self, amounts: Sequence[float | None]) -> None:
        self._workers = len(amounts)
        known = {position: amount for position, amount in enumerate(amounts) if amount is not None}
        self._order = sorted(known, key=known.__getitem__)
        self._amounts = sorted(known.values())
        self._stride = max(self._workers // _MOST_STORED_MASKS, _LEAST_STRIDE)
        self._stored = [(1 << self._workers) - 1]
        for start in range(0, len(self._order), self._stride):
            self._stored.append(self._stored[-1] ^ mask_of(self._order[start : start + self._stride], self._workers))

    def at_least(self, amount: float) -> int:
        return self._from_rank(bisect_left(self._amounts, amount))

    def foremost(self, among: int) -> int:
        """Those of `among` that have the most."""
        ranks = range(len(self._amounts))
        beyond = bisect_left(ranks, True, key=lambda rank: not among & self._from_rank(rank))
        return among & self.at_least(self._amounts[beyond - 1]) if beyond else among

    def _from_rank(self, rank: int) -> int:
        stored, passed = divmod(rank, self._stride)
        if not passed:
            return self._stored[stored]
        return self._stored[stored] ^ mask_of(self._order[rank - passed : rank], self._workers)
