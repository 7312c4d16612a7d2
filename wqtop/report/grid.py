"""Rows as aligned text or as CSV. Neither cuts anything off."""

import csv
import io
import unicodedata
from collections.abc import Iterator, Sequence

from wqtop import words

Cell = str | float | None
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def as_text(header: Sequence[str], rows: Sequence[Sequence[Cell]], *, separators: bool = False) -> Iterator[str]:
    """Numbers stand to the right. Without `separators` they are bare, for awk."""
    columns = [_column(title, [row[index] for row in rows], separators) for index, title in enumerate(header)]
    for line in zip(*columns, strict=True):
        yield "  ".join(line).rstrip()


def _column(title: str, cells: list[Cell], separators: bool) -> list[str]:
    texts = [title, *(_shown(cell, separators) for cell in cells)]
    width = max(map(_width, texts))
    if any(isinstance(cell, str) for cell in cells):
        return [text + " " * (width - _width(text)) for text in texts]
    return [text.rjust(width) for text in texts]


def _shown(cell: Cell, separators: bool) -> str:
    if isinstance(cell, str):
        return words.printable(cell) or words.UNKNOWN
    return words.number(cell) if separators or cell is None else str(cell)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.category(c) in ("Mn", "Me") else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text
    )


def as_csv(header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Iterator[str]:
    """Text is always quoted, so that no separator in it begins a cell, and never begins like a formula."""
    for row in (header, *rows):
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="").writerow(map(_defused, row))
        yield line.getvalue()


def _defused(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    text = words.printable(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
