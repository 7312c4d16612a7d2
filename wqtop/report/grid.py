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

    def shown(cell: Cell) -> str:
        if isinstance(cell, str):
            return words.printable(cell) or words.UNKNOWN
        return words.number(cell) if separators or cell is None else str(cell)

    lines = [list(header), *([shown(cell) for cell in row] for row in rows)]
    widths = [max(_width(line[index]) for line in lines) for index in range(len(header))]
    numeric = [not any(isinstance(row[index], str) for row in rows) for index in range(len(header))]
    for line in lines:
        gaps = (" " * (width - _width(text)) for text, width in zip(line, widths, strict=True))
        cells = (gap + text if right else text + gap for text, gap, right in zip(line, gaps, numeric, strict=True))
        yield "  ".join(cells).rstrip()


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
