"""Cores, memory, disk and GPUs."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from wqtop import words

RESOURCES = ("cores", "memory", "disk", "gpus")


class Resources(NamedTuple):
    """Memory and disk are in MB. None is 'not requested' for a task and 'not known' for a worker."""

    cores: float | None = None
    memory: float | None = None
    disk: float | None = None
    gpus: float | None = None

    @classmethod
    def most(cls, sizes: Iterable["Resources"]) -> "Resources":
        """The largest amount of each resource."""
        return cls(*(max((a for a in amounts if a is not None), default=None) for amounts in zip(*sizes, strict=True)))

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
        return Resources(*(None if a is None else max(a - (b or 0), 0) for a, b in zip(self, used, strict=True)))

    def otherwise(self, fallback: "Resources") -> "Resources":
        return Resources(*(b if a is None else a for a, b in zip(self, fallback, strict=True)))

    def only(self, resources: Iterable[str]) -> "Resources":
        return Resources(**{resource: self.get(resource) for resource in resources})

    def spelled(self) -> str:
        """For a sentence, in the MB that a worker's flags take: '4 cores and 8,000 MB of memory'."""
        parts = self._parts(lambda amount, resource: f"{words.number(amount)} MB of {resource}")
        return words.listing(parts) if parts else "nothing"

    def brief(self) -> str:
        """For a column: '4 cores, 7.8 GiB, 500 MiB disk'."""
        asked = Resources(*(amount or None for amount in self))
        return ", ".join(asked._parts(lambda amount, kind: words.megabytes(amount) + " disk" * (kind == "disk")))

    def _parts(self, storage: Callable[[float, str], str]) -> list[str]:
        units = {"cores": "core", "gpus": "GPU"}
        return [
            words.count(amount, units[resource]) if resource in units else storage(amount, resource)
            for resource in ("cores", "gpus", "memory", "disk")
            if (amount := self.get(resource)) is not None
        ]
