"""Cores, memory, disk and GPUs."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from wqtop import words

RESOURCES = ("cores", "memory", "disk", "gpus")


def _less(amount: float | None, used: float | None) -> float | None:
    if amount is None or not used:
        return amount
    return amount - used if amount > used else 0


def _in_a_column(amount: float, resource: str) -> str:
    return f"{words.megabytes(amount)} disk" if resource == "disk" else words.megabytes(amount)


class Resources(NamedTuple):
    """Memory and disk are in MB. None is 'not requested' for a task and 'not known' for a worker."""

    cores: float | None = None
    memory: float | None = None
    disk: float | None = None
    gpus: float | None = None

    @classmethod
    def most(cls, sizes: Iterable["Resources"]) -> "Resources":
        """The largest amount of each resource."""
        columns = zip(*sizes, strict=True)
        return cls(*[max([amount for amount in column if amount is not None], default=None) for column in columns])

    def get(self, resource: str) -> float | None:
        return self[RESOURCES.index(resource)]

    def over(self, capacity: "Resources") -> tuple[str, ...]:
        """The resources of which this request needs more than `capacity` is known to have."""
        return tuple(
            resource
            for resource, need, have in zip(RESOURCES, self, capacity, strict=True)
            if need and have is not None and need > have
        )

    def minus(self, used: "Resources") -> "Resources":
        return Resources(*map(_less, self, used))

    def otherwise(self, fallback: "Resources") -> "Resources":
        """These amounts, with those of `fallback` where one is None."""
        return Resources(*(b if a is None else a for a, b in zip(self, fallback, strict=True)))

    def only(self, resources: Iterable[str]) -> "Resources":
        """These amounts, with None for all but the named resources."""
        return Resources(**{resource: self.get(resource) for resource in resources})

    def spelled(self, unit: Callable[[float], str] = words.storage) -> str:
        """For a sentence: '4 cores and 8 GB of memory'."""
        parts = self._parts(lambda amount, resource: f"{unit(amount)} of {resource}")
        return words.listing(parts) if parts else "nothing"

    def brief(self) -> str:
        """For a column: '4 cores, 8,000 MB, 500 MB disk'."""
        asked = Resources(*(amount or None for amount in self))
        return ", ".join(asked._parts(_in_a_column))

    def _parts(self, storage: Callable[[float, str], str]) -> list[str]:
        units = {"cores": "core", "gpus": "GPU"}
        return [
            words.count(amount, units[resource]) if resource in units else storage(amount, resource)
            for resource in ("cores", "gpus", "memory", "disk")
            if (amount := self.get(resource)) is not None
        ]
