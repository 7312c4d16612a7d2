"""How old the workers were that have left the worker list."""

from wqtop.model import Lists, Value

_KEPT = 5
_ENOUGH = 3
_LEAST_AGE = 5  # no batch system gives less, but a task that kills its worker does it at once
_SPREAD = 0.1


class Lifetimes(Value, frozen=True):
    at: float | None = None
    """The time of the last list, by the manager's clock."""
    starts: dict[str, float] = {}
    """Of the workers in that list, by address."""
    ended: tuple[tuple[float, float], ...] = ()
    """For each of the last departures, the least and the most that the worker's age can have been."""

    @property
    def common_age(self) -> float | None:
        """The age at which they all left, if there is one."""
        if len(self.ended) < _ENOUGH:
            return None
        least, most = max(low for low, _ in self.ended), min(high for _, high in self.ended)
        sharp = sum(high - low <= max(_LEAST_AGE, low / 2) for low, high in self.ended)
        agree = least <= most + max(1, _SPREAD * most)
        return (least + most) / 2 if sharp >= _ENOUGH and agree and least >= _LEAST_AGE else None


def lifetimes(before: Lifetimes, lists: Lists, at: float) -> Lifetimes:
    if lists.workers is None:
        return before
    now = at if lists.clock is None else lists.clock
    starts = {worker.address: worker.started for worker in lists.workers if worker.started}
    gone = [start for address, start in before.starts.items() if address not in starts]
    if not gone or before.at is None:
        return Lifetimes(now, starts, before.ended)
    # Workers that came together and went together prove nothing, so each list adds one departure at most.
    return Lifetimes(now, starts, (*before.ended, (before.at - gone[0], now - gone[0]))[-_KEPT:])
