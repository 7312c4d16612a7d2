"""Bars and graphs, in block characters that any font has."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median

from wqtop import words
from wqtop.ledger import trend
from wqtop.model import Sample, Status
from wqtop.ui.spans import Faded, Line, heading

Series = list[tuple[float, float | None]]

_LEVELS = " ▁▂▃▄▅▆▇█"
_GAP_SECONDS = 200
_RATE_SECONDS = 10


def bar(parts: Sequence[tuple[float, str]], total: float, width: int) -> Line:
    """The filled part is heavy and the rest is thin, so that it reads without colour."""
    spans, filled, reached = [], 0, 0.0
    for amount, role in parts:
        reached += amount
        edge = min(max(round(width * reached / total), filled + 1 if amount > 0 else filled), width) if total > 0 else 0
        spans.append(("━" * (edge - filled), role))
        filled = edge
    return (*spans, ("·" * (width - filled), "rule"))


def series(samples: Sequence[Sample], figure: Callable[[Sample], float | None]) -> Series:
    return [(sample.at, figure(sample)) for sample in samples]


def finished_per_minute(samples: Sequence[Sample]) -> Series:
    """A rate is that of the time before its sample, so it is drawn from the previous one on."""
    times = [sample.at for sample in samples]
    rates = [trend.rate(samples[max(bisect_right(times, one.at - _RATE_SECONDS) - 1, 0)], one) for one in samples]
    return list(zip(times, rates[1:] + rates[-1:], strict=True))


def _columns(points: Series, width: int) -> list[float | None]:
    """One value for each column. Where readings were missed, the graph stays empty."""
    if len(points) < 2 or width < 2:
        return [None] * (width - len(points[:1])) + [value for _, value in points[-1:]]
    times = [at for at, _ in points]
    missed = _before_gaps(times)
    indices = (
        bisect_right(times, times[0] + (times[-1] - times[0]) * x / (width - 1) + 1e-3) - 1 for x in range(width)
    )
    return [None if index in missed else points[index][1] for index in indices]


def _before_gaps(times: list[float]) -> set[int]:
    """A long run's samples are all far apart, and that is no gap."""
    steps = [later - earlier for earlier, later in pairwise(times)]
    longest = max(_GAP_SECONDS, 2 * median(steps))
    return {index for index, step in enumerate(steps) if step > longest}


def _levels(values: list[float | None], highest: int) -> list[int]:
    """In eighths of a line. Zero still shows as the lowest, to tell it from a missed reading."""
    top = max(filter(None, values), default=1)
    return [0 if value is None else max(round(highest * value / top), 1) for value in values]


def _rows(values: list[float | None], height: int, role: str) -> list[Line]:
    """The colour fades towards the floor."""
    levels = _levels(values, 8 * height - 2)
    return [
        (
            (
                "".join(_LEVELS[min(max(level - 8 * row, 0), 8)] for level in levels),
                Faded(role, 35 + 65 * (row + 1) // height),
            ),
        )
        for row in reversed(range(height))
    ]


def sparkline(points: Series, width: int) -> str:
    """Never a full block, which would run into the row above."""
    return "".join(_LEVELS[level] for level in _levels(_columns(points, width), 6)) if len(points) > 1 else ""


def graph(title: str, points: Series, now: float | None, role: str, width: int, height: int) -> list[Line]:
    """`height` includes the heading, which has the present value, the peak and the time that the graph spans."""
    if points and now is not None:
        points = [*points[:-1], (points[-1][0], now)]
    known = [value for _, value in points if value is not None]
    note = f"peak {words.rate(max(known))}" if known else "too few readings"
    if known and now is not None:
        note = f"now {words.rate(now)}, {note}"
    if known and len(title) + len(note) + 17 < width:
        note += f", over {words.duration(points[-1][0] - points[0][0])}"
    return [heading(title, width, note), *_rows(_columns(points, width), max(height - 1, 1), role)]


def trends(status: Status, width: int, height: int) -> list[list[Line]]:
    """Each ends in the figure shown beside it, but for the rate, whose figure is an average of many bars."""
    samples, tasks = status.trend, status.tasks
    graphs = (
        ("Waiting", series(samples, lambda sample: sample.waiting), tasks.waiting, "pending"),
        ("Running", series(samples, lambda sample: sample.running), tasks.running, "busy"),
        ("Done/min", finished_per_minute(samples), None, "running"),
        ("Workers", series(samples, lambda sample: sample.workers), status.manager.workers.connected, "accent"),
    )
    return [
        graph(title, points, None if status.ended else now, role, width, height) for title, points, now, role in graphs
    ]
