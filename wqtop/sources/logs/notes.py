"""The facts taken from a debug log, kept by task and by worker's address until the transactions log needs them."""

from collections import OrderedDict, deque
from typing import Generic, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from wqtop.model.cause import Cause
from wqtop.model.log import Application, Departure, Excess, Rejections

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_MOST_NOTES = 50_000
_MOST_TIMES = 10_000
_SECONDS_APART = 30
_PAUSE_SECONDS = 60


class Latest(OrderedDict[_Key, _Value], Generic[_Key, _Value]):
    """A dict that forgets its oldest keys."""

    def keep(self, key: _Key, value: _Value, most: int = _MOST_NOTES) -> None:
        self[key] = value
        self.move_to_end(key)
        if len(self) > most:
            self.popitem(last=False)


class Why(Struct, frozen=True, gc=False):
    """Why an attempt did not succeed."""

    cause: Cause | None = None
    name: str | None = None
    excess: Excess | None = None


class Leaving(Struct, frozen=True, gc=False):
    at: float
    departure: Departure
    why: Why = Why()


class Mishap(Struct, frozen=True, gc=False):
    """Something that went wrong on a worker, once or again and again, and names no task."""

    first: float
    last: float
    why: Why


class Notes(Struct):
    port: int | None = None
    version: str | None = None
    application: Application | None = None
    hosts: Latest[str, str] = field(default_factory=Latest)
    leaving: Latest[str, Leaving] = field(default_factory=Latest)
    mishaps: Latest[tuple[str, Cause], Mishap] = field(default_factory=Latest)
    urls: Latest[bytes, str | None] = field(default_factory=Latest)
    missing: Latest[int, str] = field(default_factory=Latest)
    """The file or library that a task lacked."""
    exhausted: Latest[tuple[int, str], Why] = field(default_factory=Latest)
    too_slow: Latest[int, Why] = field(default_factory=Latest)
    libraries: Latest[str, None] = field(default_factory=Latest)
    recoveries: Latest[int, None] = field(default_factory=Latest)
    """The tasks that make a lost temporary file again."""
    started: Latest[str, int] = field(default_factory=Latest)
    """How many tasks and libraries each worker last said that it runs."""
    _rejections: dict[str, tuple[Rejections, deque[float]]] = {}

    def add_mishap(self, at: float, address: str, cause: Cause, name: str | None) -> None:
        before = self.mishaps.get((address, cause))
        self.mishaps.keep((address, cause), Mishap(before.first if before else at, at, Why(cause, name)))

    def mishap(self, at: float, address: str, cause: Cause) -> Why | None:
        found = self.mishaps.get((address, cause))
        return found.why if found and found.first - _SECONDS_APART <= at <= found.last + _SECONDS_APART else None

    def add_rejection(self, rejected: Rejections) -> None:
        key = _key(rejected)
        times = self._rejections[key][1] if key in self._rejections else deque(maxlen=_MOST_TIMES)
        times.append(rejected.last)
        self._rejections[key] = rejected, times

    def take_back(self, rejected: Rejections) -> None:
        """A status tool, such as wqtop, tries without TLS and at once again with it."""
        last, times = self._rejections.get(_key(rejected), (None, deque()))
        if last and times and last.host == rejected.host and rejected.last - times[-1] <= 1:
            times.pop()

    def rejections(self, until: float | None) -> dict[str, Rejections]:
        """The latest series of each kind. A replay asks for those `until` its moment."""
        found = {}
        for key, (rejected, times) in self._rejections.items():
            if series := _last_series([at for at in times if until is None or at <= until]):
                found[key] = replace(rejected, count=len(series), first=series[0], last=series[-1])
        return found


def _key(rejected: Rejections) -> str:
    return f"{rejected.cause} {rejected.manager_has_it} {rejected.other_engine}"


def _last_series(times: list[float]) -> list[float]:
    pauses = [index for index in range(1, len(times)) if times[index] - times[index - 1] > _PAUSE_SECONDS]
    return times[max(pauses, default=0) :]
