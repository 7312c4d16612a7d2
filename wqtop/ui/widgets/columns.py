"""A table's columns, and which of them fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Generic, TypeVar

import humanize

from wqtop import words
from wqtop.ui.spans import Line, fitted, shortened

Row = TypeVar("Row")


@dataclass(frozen=True)
class Column(Generic[Row]):
    title: str
    width: int
    cell: Callable[[Row, int], Line]
    """Is given the row, and the width that the column has."""
    rank: int = 0
    """The highest rank gives way first, and 0 last."""
    right: bool = False
    sort: Callable[[Row], Any] | None = None
    text: Callable[[Row], str] | None = None
    """Set for a column that widens to its longest text, where there is room."""
    only_if: Callable[[Row], object] | None = None
    """Set for a column that is left out unless this holds for some row."""


def figure(title: str, value: Callable[[Row], float | None], rank: int = 0, width: int = 7) -> Column[Row]:
    """Sorts from the largest down."""

    def cell(row: Row, width: int) -> Line:
        amount = value(row)
        text = words.number(amount)
        if amount and len(text) > width:
            text = humanize.metric(amount).replace(" ", "")
        return ((text, "" if amount else "dim"),)

    return Column(title, max(width, len(title)), cell, rank, True, lambda row: -(value(row) or 0))


def only_if(condition: Callable[[Row], object], column: Column[Row]) -> Column[Row]:
    return replace(column, only_if=condition)


def trouble(title: str, value: Callable[[Row], float | None], rank: int = 0, role: str = "warning") -> Column[Row]:
    """A count of things that went wrong. It stands out, and takes no room while there are none."""
    column = figure(title, value, rank, width=5)

    def cell(row: Row, width: int) -> Line:
        return tuple((text, role if value(row) else "dim") for text, _ in column.cell(row, width))

    return replace(column, cell=cell, only_if=value)


def label(title: str, text: Callable[[Row], str | None], width: int, rank: int = 0, role: str = "") -> Column[Row]:
    def known(row: Row) -> str:
        return text(row) or words.UNKNOWN

    return Column(title, width, lambda row, room: ((shortened(known(row), room), role),), rank, sort=known, text=known)


def layout(columns: Sequence[Column[Row]], rows: Sequence[Row], width: int, gap: int) -> list[tuple[Column[Row], int]]:
    """The columns that fit, with their widths. The last one takes what is left."""
    longest = {id(one): max((len(one.text(row)) for row in rows), default=0) for one in columns if one.text}

    def least(column: Column[Row]) -> int:
        """A name that no other column outranks may claim a quarter of the table."""
        wish = min(longest.get(id(column), 0), width // 4) if column.rank == 0 and column is not columns[-1] else 0
        return max(column.width, wish)

    shown = _with_content(columns, rows)
    while len(shown) > 1 and sum(map(least, shown)) + sum(_gaps(shown, gap)) > width:
        spare = max(shown[:-1], key=lambda column: column.rank)
        if not spare.rank:
            break
        shown.remove(spare)
    widths = [least(column) for column in shown]
    left = width - sum(widths) - sum(_gaps(shown, gap))
    for index, column in sorted(enumerate(shown[:-1]), key=lambda pair: pair[1].rank):
        growth = max(min(longest.get(id(column), 0) - widths[index], left * 2 // 3), 0)
        widths[index] += growth
        left -= growth
    widths[-1] = max(widths[-1] + left, 0)
    return list(zip(shown, widths, strict=True))


def _with_content(columns: Sequence[Column[Row]], rows: Sequence[Row]) -> list[Column[Row]]:
    return [column for column in columns if column.only_if is None or any(map(column.only_if, rows))]


def cells(columns: Sequence[tuple[Column[Row], int]], content: Callable[[Column[Row], int], Line], gap: int) -> Line:
    gaps = _gaps([column for column, _ in columns], gap)
    return tuple(
        span
        for (column, width), before in zip(columns, gaps, strict=True)
        for span in ((" " * before, ""), *fitted(content(column, width), width, right=column.right))
    )


def _gaps(columns: Sequence[Column[Row]], gap: int) -> list[int]:
    """Before each column. A figure and the text after it would run together with less than two."""
    return [0, *(2 if left.right and not right.right else gap for left, right in pairwise(columns))]
