"""Typed values out of a record in which any key may be absent or hold anything."""

from functools import cache
from typing import Any

from wqtop.model import RESOURCES, Resources
from wqtop.sources.jx import Record

LARGEST_NUMBER = 2**63
_LONGEST_TEXT = 4_096


class Fields:
    """A record, read key by key. A value of the wrong type reads as absent, and its key is noted in `garbled`."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.garbled: list[str] = []

    def _garbled(self, key: str, value: object) -> None:
        if value is not None:
            self.garbled.append(key)

    def number(self, key: str) -> float | None:
        """A negative number is CCTools' way to say 'none'."""
        value: Any = self.record.get(key)
        if (type(value) is int or type(value) is float) and -LARGEST_NUMBER < value < LARGEST_NUMBER:
            return value if value >= 0 else None
        self._garbled(key, value)
        return None

    def count(self, *keys: str) -> int | None:
        """The first of the keys that holds a number."""
        for key in keys:
            if (value := self.number(key)) is not None:
                return int(value)
        return None

    def seconds(self, key: str) -> float | None:
        """From microseconds."""
        value = self.number(key)
        return None if value is None else value / 1e6

    def text(self, *keys: str) -> str | None:
        for key in keys:
            value = self.record.get(key)
            if isinstance(value, str):
                return value[:_LONGEST_TEXT]
            self._garbled(key, value)
        return None

    def items(self, key: str) -> list[Any]:
        value = self.record.get(key)
        if isinstance(value, list):
            return value
        self._garbled(key, value)
        return []

    def parts(self, key: str) -> list["Fields"]:
        return [Fields(item) for item in self.items(key) if isinstance(item, dict)]

    def resources(self, pattern: str = "{}") -> Resources:
        return Resources(*map(self.number, _keys(pattern)))


@cache
def _keys(pattern: str) -> tuple[str, ...]:
    return tuple(pattern.format(resource) for resource in RESOURCES)
