"""The timeline: workers down, merged into lanes, and time across, merged into characters."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from functools import reduce
from itertools import groupby, pairwise
from operator import or_
from typing import NamedTuple

from wqtop import words
from wqtop.model import Cause
from wqtop.model.log import NO_ACTIVITY, Activity, LoggedTask, RunLog, Timeline
from wqtop.ui.spans import Line, Span, shortened, worker_name
from wqtop.ui.table import Column, Table, count_column, problem_column

_LEGEND = "▂▄▆ run  ↓ fetch  ↑ retrieve  · idle  x some fail  X all fail  ! lost"
_BUSY_LEVELS = "▂▄▆"
_WORKING = Activity.RUNNING | Activity.SUCCEEDED | Activity.FAILED | Activity.LOST
_NOTABLE_SHARE = 0.25  # with fewer, stray failures would mark every band of a large pool
_EVICTED_SHARE = 1 / 3
_FEWEST_SLICES = 16  # zooming in further would only widen them
_TICK_CELLS = 16


class Grouping(StrEnum):
    FIT = "merged to fit"
    HOST = "by host"
    WORKER = "by worker"


class Lane(NamedTuple):
    """One line of the picture."""

    name: str
    rows: tuple[int, ...]
    """The rows of the log's timeline that it merges."""
    hosts: frozenset[str]
    succeeded: int
    failed: int

    @property
    def mostly_fails(self) -> bool:
        return self.failed > self.succeeded


class Lanes(Table[Lane]):
    """Shows the whole run until it is zoomed. A window that is at the end of a growing run stays there."""

    def __init__(self) -> None:
        self._chart: Column[Lane] = Column("", 20, self._picture_cell)
        columns: list[Column[Lane]] = [
            Column("WORKERS", 11, self._name_cell, sort=lambda one: one.name, text=lambda one: shortened(one.name, 18)),
            count_column("DONE", 5, lambda lane: lane.succeeded, rank=2, only_if=lambda _: not self._has_exceptions()),
            problem_column("FAILED", lambda lane: lane.failed, rank=1),
            self._chart,
        ]
        super().__init__("Timeline", columns, key=lambda lane: lane.rows[0], id="timeline")
        self.set_notes(_LEGEND)
        self._log = RunLog("")
        self._grouping = Grouping.FIT
        self._share = 1.0
        """How much of the run is in view; `_offset` is the share before it."""
        self._offset = 0.0
        self._columns: list[bytes] = []
        self._pictures: dict[tuple[int, ...], Line] = {}

    @property
    def zoomed(self) -> bool:
        return self._share < 1

    def searched_text(self, row: Lane) -> str:
        return " ".join([row.name, *row.hosts])

    def title_notes(self) -> list[str]:
        begin, end = self._period()
        span = words.duration(end - begin)
        return [self._grouping, f"{span} of the run" if self.zoomed else f"all {span}"]

    def counted(self) -> str:
        return words.count(sum(len(lane.rows) for lane in self.rows), "worker")

    def show_log(self, log: RunLog) -> None:
        if log is not self._log:
            self._log = log
            self._rebuild()

    def on_resize(self) -> None:
        self._rebuild()

    def regroup(self) -> None:
        groupings = list(Grouping)
        self._grouping = groupings[(groupings.index(self._grouping) + 1) % len(groupings)]
        self.rewind()
        self._rebuild()

    def zoom(self, factor: float) -> None:
        """Zooms about the middle, unless the end of the run is in view: that stays, since the news is there."""
        share = min(self._share * factor, 1)
        if factor < 1 and self._slice_count() * share < _FEWEST_SLICES:
            return
        at_end = self._offset + self._share >= 1
        self._look_at(1 - share if at_end else self._offset + (self._share - share) / 2, share)

    def pan(self, direction: int) -> None:
        self._look_at(self._offset + direction * self._share / 4, self._share)

    def tasks_in_view(self, lane: Lane) -> Callable[[LoggedTask], bool]:
        """A test for the tasks with an attempt on this line."""
        rows = set(lane.rows)
        workers = {worker.id for worker in self._log.workers.values() if worker.row in rows}
        begin, end = self._period()
        return lambda task: any(
            one.worker in workers and (one.start or begin) <= end and (one.end or end) >= begin for one in task.attempts
        )

    def _look_at(self, offset: float, share: float) -> None:
        self._offset, self._share = max(min(offset, 1 - share), 0), share
        self._rebuild()

    def _rebuild(self) -> None:
        self._columns, self._pictures = [], {}
        self.show(lanes(self._log, self._grouping, max(self.size.height - 1, 1)))

    def _has_exceptions(self) -> bool:
        """A worker's record counts a task that raised as a success."""
        return any(one.cause is Cause.EXCEPTION for one in self._log.failures.values())

    def _slice_count(self) -> int:
        return len(self._log.timeline.slices)

    def _slices_in_view(self) -> range:
        count = self._slice_count()
        return range(int(count * self._offset), round(count * (self._offset + self._share)))

    def _period(self) -> tuple[float, float]:
        timeline, window = self._log.timeline, self._slices_in_view()
        end = timeline.start + window.stop * timeline.step
        return timeline.start + window.start * timeline.step, min(end, self._log.last or end)

    def _name_cell(self, lane: Lane, width: int) -> Line:
        return ((shortened(lane.name, width), "stuck" if lane.mostly_fails else ""),)

    def _picture_cell(self, lane: Lane, width: int) -> Line:
        if not width:
            return ()
        if len(self._columns) != width:
            self._columns, self._pictures = _activity_columns(self._log.timeline, self._slices_in_view(), width), {}
        if lane.rows not in self._pictures:
            self._pictures[lane.rows] = _picture(lane, self._columns)
        return self._pictures[lane.rows]

    def title_cell(self, column: Column[Lane], width: int) -> Line:
        if column is not self._chart:
            return super().title_cell(column, width)
        begin, end = self._period()
        pattern = "%H:%M:%S"
        if end - begin >= 86_400:
            pattern = "%a %H:%M"
        elif end - begin >= 1800:
            pattern = "%H:%M"
        ticks = range(0, width - _TICK_CELLS // 2 - 2, _TICK_CELLS)
        labels = (f"│{words.time_of_day(begin + (end - begin) * x / width, pattern)}" for x in ticks)
        return (("".join(label.ljust(_TICK_CELLS) for label in labels).rstrip(), "dim"),)


def lanes(log: RunLog, grouping: Grouping, height: int) -> list[Lane]:
    """The lines of the picture. Those that mostly fail come first, the others in the order of joining."""
    workers = _worker_lanes(log)
    if grouping is Grouping.WORKER or (grouping is Grouping.FIT and len(workers) <= height):
        return _failing_first(workers)
    if grouping is Grouping.HOST:
        return _failing_first(_by_host(workers))
    # The worst hosts get a line each, so that no band of good workers hides them.
    failing = _by_host([lane for lane in workers if lane.mostly_fails])
    others = [lane for lane in workers if not lane.mostly_fails]
    if not others:
        return _fitted(workers, height)
    alone, top = height // 3, _failing_first(failing)
    if len(top) > alone:
        top[alone:] = [_merged(top[alone:])]
    return top + _fitted(others, max(height - len(top), 1))


def _worker_lanes(log: RunLog) -> list[Lane]:
    succeeded, failed = Counter[int | None](), Counter[int | None]()
    for row, outcomes in log.forgotten.items():
        succeeded[row], failed[row] = outcomes
    for worker in log.workers.values():
        succeeded[worker.row] += worker.succeeded
        failed[worker.row] += worker.failed
    addresses = {worker.row: worker.address for worker in log.workers.values()}
    on_host = Counter(log.timeline.hosts.values())

    def lane(row: int, host: str) -> Lane:
        name = worker_name(host, addresses.get(row), shares_host=on_host[host] > 1)
        return Lane(name, (row,), frozenset([host]), succeeded[row], failed[row])

    return [lane(row, host) for row, host in sorted(log.timeline.hosts.items())]


def _failing_first(lanes: Iterable[Lane]) -> list[Lane]:
    return sorted(lanes, key=lambda lane: -lane.failed if lane.mostly_fails else 0)


def _fitted(workers: list[Lane], height: int) -> list[Lane]:
    """A line to a host if that fills a good part of the height; else bands of workers."""
    hosts = _by_host(workers)
    if len(workers) > height and height // 3 <= len(hosts) <= height:
        return hosts
    bands = min(len(workers), height)
    edges = [len(workers) * band // bands for band in range(bands + 1)] if bands else []
    return [_merged(workers[start:end]) for start, end in pairwise(edges)]


def _by_host(workers: Iterable[Lane]) -> list[Lane]:
    together: dict[frozenset[str], list[Lane]] = {}
    for lane in workers:
        together.setdefault(lane.hosts, []).append(lane)
    return [_merged(group) for group in together.values()]


def _merged(lanes: Sequence[Lane]) -> Lane:
    if len(lanes) == 1:
        return lanes[0]
    rows = tuple(row for lane in lanes for row in lane.rows)
    hosts = frozenset[str]().union(*(lane.hosts for lane in lanes))
    name = words.count(len(rows), "worker") if len(hosts) > 1 else f"{min(hosts)} x{len(rows)}"
    return Lane(name, rows, hosts, sum(lane.succeeded for lane in lanes), sum(lane.failed for lane in lanes))


def _activity_columns(timeline: Timeline, window: range, width: int) -> list[bytes]:
    """For each character across, a byte for each row, with all that happened in the slices which it covers."""
    rows = max(timeline.hosts, default=-1) + 1
    cells = [int.from_bytes(timeline.slices[index].cells.encode("latin-1")[:rows], "little") for index in window]
    edges = [len(cells) * x // width for x in range(width + 1)]
    return [
        reduce(or_, cells[edges[x] : max(edges[x + 1], edges[x] + 1)], 0).to_bytes(rows, "little") for x in range(width)
    ]


def _picture(lane: Lane, columns: Iterable[bytes]) -> Line:
    cells = [Counter(column[row] & ~NO_ACTIVITY for row in lane.rows) for column in columns]
    most_present = max(len(lane.rows) - activities[0] for activities in cells)
    most_working = max(_count_with(activities, _WORKING) for activities in cells)
    marks = (_mark(activities, most_present, most_working) for activities in cells)
    return tuple((glyph * len(list(run)), role) for (glyph, role), run in groupby(marks))


def _count_with(activities: Counter[int], wanted: Activity, without: int = 0) -> int:
    return sum(count for bits, count in activities.items() if bits & wanted.value and not bits & without)


def _mark(activities: Counter[int], most_present: int, most_working: int) -> Span:
    """One character of a lane. Failures show once they reach a quarter of its working workers.

    Losses are set against the band at its busiest, or workers that leave one by one would look like an eviction.
    """
    working = _count_with(activities, _WORKING)
    if not working:
        return ("·", "dim") if _count_with(activities, Activity.CONNECTED) else (" ", "")
    if _count_with(activities, Activity.LOST) >= most_working * _EVICTED_SHARE:
        return ("!", "alarm")
    if _count_with(activities, Activity.FAILED, without=Activity.SUCCEEDED.value) > working / 2:
        return ("X", "stuck")
    if _count_with(activities, Activity.FAILED) >= working * _NOTABLE_SHARE:
        return ("x", "warning")
    if _count_with(activities, Activity.FETCHING) > working / 2:
        return ("↓", "pending")
    if _count_with(activities, Activity.RETRIEVING) > working / 2:
        return ("↑", "pending")
    return (_BUSY_LEVELS[(len(_BUSY_LEVELS) * working - 1) // most_present], "busy")
