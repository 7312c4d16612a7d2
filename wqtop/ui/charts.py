"""Bars and graphs, in block characters that any font has."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from math import ceil
from statistics import median

from wqtop import words
from wqtop.ledger import trend
from wqtop.ledger.snapshot import Status
from wqtop.ledger.trend import Sample
from wqtop.ui.spans import Faded, Line, block_width, grid, heading

Series = list[tuple[float, float | None]]

LEAST_GRAPH = 5
"""The lines that a graph needs, with its heading and the empty line above it."""

_TALLEST_GRAPH = 11
_NARROWEST_GRAPH = 35
_LEVELS = " ▁▂▃▄▅▆▇█"
_CONSTANT_SHARE = 0.95
_GAP_SECONDS = 200
_RATE_SECONDS = 10


def bar(parts: Sequence[tuple[float, str]], total: float, width: int) -> Line:
    """A bar of several amounts, each with a role. The filled part is heavy, so that it reads without colour."""
    spans, filled, reached = [], 0, 0.0
    for amount, role in parts:
        reached += amount
        edge = min(max(round(width * reached / total), filled + 1 if amount > 0 else filled), width) if total > 0 else 0
        spans.append(("━" * (edge - filled), role))
        filled = edge
    return (*spans, ("·" * (width - filled), "rule"))


def finished_per_minute(samples: Sequence[Sample]) -> Series:
    """The rate between samples, each drawn from the earlier one on."""
    times = [sample.at for sample in samples]
    rates = [trend.rate(samples[max(bisect_right(times, one.at - _RATE_SECONDS) - 1, 0)], one) for one in samples]
    return list(zip(times, rates[1:] + rates[-1:], strict=True))


def _resampled(points: Series, width: int) -> list[float | None]:
    """One value for each column. Where readings were missed, the graph stays empty."""
    if len(points) < 2 or width < 2:
        return [None] * (width - len(points[:1])) + [value for _, value in points[-1:]]
    times = [at for at, _ in points]
    steps = [later - earlier for earlier, later in pairwise(times)]
    longest_step = max(_GAP_SECONDS, 2 * median(steps))  # a long run's samples are all far apart, and that is no gap
    before_gaps = {index for index, step in enumerate(steps) if step > longest_step}
    moments = (times[0] + (times[-1] - times[0]) * x / (width - 1) + 1e-3 for x in range(width))
    indices = (bisect_right(times, moment) - 1 for moment in moments)
    return [None if index in before_gaps else points[index][1] for index in indices]


def _levels(points: Series, width: int, highest: int) -> list[int]:
    """Each column's height in eighths of a line. Zero still shows as the lowest, to tell it from a missed reading."""
    values = _resampled(points, width)
    top = max(filter(None, values), default=1)
    return [0 if value is None else max(round(highest * value / top), 1) for value in values]


def varies(points: Series) -> bool:
    """Whether a graph would show more than one figure does. The rise from zero and a rare blip do not count."""
    values = Counter(value for _, value in points[len(points) // 10 :] if value is not None)
    return max(values.values(), default=0) < _CONSTANT_SHARE * values.total()


def sparkline(points: Series, width: int) -> str:
    """A graph of one line. It never has a full block, which would run into the row above."""
    return "".join(_LEVELS[level] for level in _levels(points, width, 6)) if varies(points) else ""


def graph(title: str, points: Series, now: float | None, role: str, width: int, height: int) -> list[Line]:
    """A heading with the present value, the peak and the time spanned, above bars that fade downwards."""
    if points and now is not None:
        points = [*points[:-1], (points[-1][0], now)]
    known = [value for _, value in points if value is not None]
    note = f"peak {words.rate(max(known))}" if known else "too few readings"
    if known and now is not None:
        note = f"now {words.rate(now)}, {note}"
    if known and len(title) + len(note) + 17 < width:
        note += f", over {words.duration(points[-1][0] - points[0][0])}"
    lines, rows = [heading(title, width, note)], max(height - 1, 1)
    levels = _levels(points, width, 8 * rows - 2)
    for row in reversed(range(rows)):
        blocks = "".join(_LEVELS[min(max(level - 8 * row, 0), 8)] for level in levels)
        lines.append(((blocks, Faded(role, 35 + 65 * (row + 1) // rows)),))
    return lines


def graph_lines(status: Status, width: int, height: int) -> list[Line]:
    """Graphs of those figures that have changed, as many as fit. The rate is an average, and so has no `now`."""
    samples, tasks = status.trend, status.tasks
    graphs: tuple[tuple[str, Series, float | None, str], ...] = (
        ("Waiting", [(one.at, one.waiting) for one in samples], tasks.waiting, "pending"),
        ("Done/min", finished_per_minute(samples), None, "running"),
        ("Running", [(one.at, one.running) for one in samples], tasks.running, "busy"),
        ("Workers", [(one.at, one.workers) for one in samples], status.run.manager.workers.connected, "accent"),
    )
    changing = [(title, points, now, role) for title, points, now, role in graphs if varies(points)]
    if not changing:
        return []
    columns = min(ceil(len(changing) / max(height // _TALLEST_GRAPH, 1)), max(width // _NARROWEST_GRAPH, 1))
    if (len(changing), columns) == (4, 3):
        columns = 2
    rows = max(min(ceil(len(changing) / columns), height // LEAST_GRAPH), 1)
    each_width, each_height = block_width(width, columns), min(height // rows, _TALLEST_GRAPH) - 1
    blocks = [
        graph(title, points, None if status.ended else now, role, each_width, each_height)
        for title, points, now, role in changing[: rows * columns]
    ]
    return grid(blocks, columns, each_width)
