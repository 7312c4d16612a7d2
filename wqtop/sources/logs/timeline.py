"""Builds the timeline and the stretches without a running task, in bounded memory. Times are in microseconds."""

from collections import defaultdict

from msgspec.structs import replace

from wqtop.model.log import NO_ACTIVITY, Activity, Slice, Standstill, Stretch, Timeline
from wqtop.sources.logs.fields import SECOND

ABSENT = NO_ACTIVITY
IDLE = ABSENT | Activity.CONNECTED.value
BUSY = IDLE | Activity.RUNNING.value
SUCCEEDED, FAILED, LOST = Activity.SUCCEEDED.value, Activity.FAILED.value, Activity.LOST.value

_MOST_SLICES = 512
_OWN_ROWS = 1000
_MOST_ROWS = 5000
_OTHER_HOSTS = "(others)"
_SHORTEST_STRETCH = 10
_MOST_STRETCHES = 20


class TimelineBuilder:
    """For each row, `state` is how it is now, and `activity` all that has happened in the open slice."""

    def __init__(self) -> None:
        self.state = bytearray()
        self.activity = bytearray()
        self.start = 0
        self._step = SECOND // 4
        self._closed: list[Slice] = []
        self._hosts: list[str] = []
        self._vacant: dict[str, list[int]] = defaultdict(list)

    @property
    def slice_end(self) -> int:
        return self.start + (len(self._closed) + 1) * self._step

    def add_row(self, host: str) -> int:
        if len(self._hosts) >= _OWN_ROWS and self._vacant.get(host):
            row = self._vacant[host].pop()
        elif len(self._hosts) < _MOST_ROWS:
            row = len(self._hosts)
            self._hosts.append(host)
            self.state.append(ABSENT)
            self.activity.append(ABSENT)
        else:
            row = _MOST_ROWS - 1
            self._hosts[row] = _OTHER_HOSTS
        self.state[row] = IDLE
        self.activity[row] |= IDLE
        return row

    def vacate(self, row: int) -> None:
        self.state[row] = ABSENT
        if row < _MOST_ROWS - 1:
            self._vacant[self._hosts[row]].append(row)

    def advance(self, now: int, counts: Slice) -> None:
        """Close the slices that end by `now`. Nothing has changed since the open one began to have these `counts`."""
        while now >= self.slice_end:
            self._closed.append(replace(counts, cells=self.activity.decode()))
            self.activity[:] = self.state
            if len(self._closed) == _MOST_SLICES:
                self._closed = list(map(_merged, self._closed[::2], self._closed[1::2]))
                self._step *= 2

    def timeline(self, counts: Slice) -> Timeline:
        slices = [*self._closed, replace(counts, cells=self.activity.decode())]
        return Timeline(self.start / SECOND, self._step / SECOND, dict(enumerate(slices)), dict(enumerate(self._hosts)))


def _merged(first: Slice, second: Slice) -> Slice:
    both = int.from_bytes(first.cells.encode(), "little") | int.from_bytes(second.cells.encode(), "little")
    return replace(second, cells=both.to_bytes(len(second.cells), "little").decode())


class Standstills:
    """The time in which no task ran, by reason."""

    def __init__(self) -> None:
        self.seconds: dict[Standstill, float] = defaultdict(float)
        self._longest: list[Stretch] = []
        self._open: Stretch | None = None

    def add(self, stretch: Stretch) -> None:
        self.seconds[stretch.why] += stretch.end - stretch.start
        if self._open and self._open.why == stretch.why and self._open.end == stretch.start:
            self._open = replace(stretch, start=self._open.start)
        else:
            self._longest, self._open = self._with_open(), stretch

    @property
    def latest(self) -> Standstill | None:
        return self._open.why if self._open else None

    def stretches(self) -> tuple[Stretch, ...]:
        return tuple(sorted(self._with_open(), key=lambda stretch: stretch.start))

    def _with_open(self) -> list[Stretch]:
        if self._open is None or self._open.end - self._open.start < _SHORTEST_STRETCH:
            return self._longest
        return sorted([*self._longest, self._open], key=lambda stretch: stretch.start - stretch.end)[:_MOST_STRETCHES]
