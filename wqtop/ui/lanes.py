"""The timeline's picture: workers merged into lines, and slices of time into characters."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import reduce
from itertools import groupby
from operator import or_
from typing import NamedTuple

from wqtop import words
from wqtop.model.log import NO_ACTIVITY, Activity, RunLog, Timeline
from wqtop.ui.spans import Line, Span, worker_name

LEGEND = "▂▄▆ running  · idle  x some fail  X all fail  ! lost"

_BUSY_LEVELS = "▂▄▆"
_WORKING = Activity.RUNNING | Activity.SUCCEEDED | Activity.FAILED | Activity.LOST
_NOTABLE_SHARE = 0.25
_EVICTED_SHARE = 1 / 3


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


def lanes(log: RunLog, grouping: Grouping, height: int) -> list[Lane]:
    """Those that mostly fail come first, and the others in the order in which they joined."""
    workers = _worker_lanes(log)
    if grouping is Grouping.WORKER or (grouping is Grouping.FIT and len(workers) <= height):
        return _failing_first(workers)
    if grouping is Grouping.HOST:
        return _failing_first(_by_host(workers))
    return _failing_apart(workers, height)


def _failing_apart(workers: list[Lane], height: int) -> list[Lane]:
    """The worst hosts get a line each, so that no band of good workers hides them."""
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
    return _banded(workers, height)


def _by_host(workers: Iterable[Lane]) -> list[Lane]:
    together: dict[frozenset[str], list[Lane]] = {}
    for lane in workers:
        together.setdefault(lane.hosts, []).append(lane)
    return [_merged(group) for group in together.values()]


def _banded(lanes: Sequence[Lane], height: int) -> list[Lane]:
    bands = min(len(lanes), height)
    return [_merged(lanes[len(lanes) * band // bands : len(lanes) * (band + 1) // bands]) for band in range(bands)]


def _merged(lanes: Sequence[Lane]) -> Lane:
    if len(lanes) == 1:
        return lanes[0]
    rows = tuple(row for lane in lanes for row in lane.rows)
    hosts = frozenset[str]().union(*(lane.hosts for lane in lanes))
    name = words.count(len(rows), "worker") if len(hosts) > 1 else f"{min(hosts)} x{len(rows)}"
    return Lane(name, rows, hosts, sum(lane.succeeded for lane in lanes), sum(lane.failed for lane in lanes))


def columns(timeline: Timeline, window: range, width: int) -> list[bytes]:
    """For each character across, a byte for each row, with all that happened in the slices which it covers."""
    rows = max(timeline.hosts, default=-1) + 1
    cells = [int.from_bytes(timeline.slices[index].cells.encode()[:rows], "little") for index in window]
    edges = [len(cells) * x // width for x in range(width + 1)]
    return [
        reduce(or_, cells[edges[x] : max(edges[x + 1], edges[x] + 1)], 0).to_bytes(rows, "little") for x in range(width)
    ]


def picture(lane: Lane, columns: Iterable[bytes]) -> Line:
    cells = [Counter(column[row] & ~NO_ACTIVITY for row in lane.rows) for column in columns]
    most_present = max(len(lane.rows) - activities[0] for activities in cells)
    most_working = max(_having(activities, _WORKING) for activities in cells)
    marks = (_mark(activities, most_present, most_working) for activities in cells)
    return tuple((glyph * len(list(run)), role) for (glyph, role), run in groupby(marks))


def _having(activities: Counter[int], wanted: Activity, without: int = 0) -> int:
    return sum(count for bits, count in activities.items() if bits & wanted.value and not bits & without)


def _mark(activities: Counter[int], most_present: int, most_working: int) -> Span:
    """In a band, failures show once they reach a quarter of the workers that work. FAILED counts the rest.

    Losses are set against the band at its busiest, or workers that leave one by one would look like an eviction.
    """
    working = _having(activities, _WORKING)
    if not working:
        return ("·", "dim") if _having(activities, Activity.CONNECTED) else (" ", "")
    if _having(activities, Activity.LOST) >= most_working * _EVICTED_SHARE:
        return ("!", "alarm")
    if _having(activities, Activity.FAILED, without=Activity.SUCCEEDED.value) > working / 2:
        return ("X", "stuck")
    if _having(activities, Activity.FAILED) >= working * _NOTABLE_SHARE:
        return ("x", "warning")
    return (_BUSY_LEVELS[(len(_BUSY_LEVELS) * working - 1) // most_present], "busy")
