"""Lines as plain data: pieces of text, each with a role that the stylesheet gives a look. Never markup."""

import textwrap
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size

from wqtop import masking, words
from wqtop.model import State


class Faded(NamedTuple):
    """A role's colour at part of its strength."""

    role: str
    percent: int


class Shaded(NamedTuple):
    """A role on the background of the row under the cursor."""

    role: "Role"
    shade: str


Role = str | Faded | Shaded
Span = tuple[str, Role]
Line = tuple[Span, ...]

GLYPHS = {
    State.STUCK: "✖",
    State.WARNING: "▲",
    State.PENDING: "◐",
    State.BUSY: "●",
    State.RUNNING: "►",
    State.IDLE: "○",
    State.NOTE: "·",
}
GAP = 3
"""The space between blocks that stand side by side."""
BLANK: Line = ()
MARGIN: Line = ((" ", ""),)
INDENT: Line = (("   ", ""),)


def plain(text: str, role: str = "") -> Line:
    return ((words.printable(text), role),)


def badge(state: State, word: str | None = None) -> Line:
    return ((f"{GLYPHS[state]} {word or state.word}", state.word),)


def tone(state: State) -> str:
    """The role for text about this state: only problems colour theirs."""
    return state.word if state >= State.PENDING else ""


def text_of(line: Line) -> str:
    return "".join(text for text, _ in line)


def width_of(line: Line) -> int:
    return sum(cell_len(text) for text, _ in line)


def shortened(text: str, width: int, tail: int | None = None) -> str:
    """The text without its middle, since names differ at their ends more often. `tail` cells of its end stay.

    >>> shortened("login-node-17.example.edu", 12), shortened("login-node-17.example.edu", 12, tail=3)
    ('login…le.edu', 'login-no…edu')
    """
    text = words.printable(text)
    if cell_len(text) <= width or width < 4:
        return text
    end = set_cell_size(text[::-1], width // 2 if tail is None else tail)[::-1].lstrip()
    return masking.Masked(f"{set_cell_size(text, width - 1 - cell_len(end))}…{end}")


def worker_name(host: str | None, address: str | None, *, shares_host: bool) -> str:
    """Its host, and its port where the host has several workers. Findings name it likewise."""
    if not (host and address):
        return host or address or words.UNKNOWN
    return f"{host}:{address.rpartition(':')[2]}" if shares_host else host


def fitted(line: Line, width: int, *, right: bool = False) -> Line:
    """The line, padded or cut to exactly `width` cells.

    >>> text_of(fitted(plain("stuck"), 7)), text_of(fitted(plain("stuck"), 4))
    ('stuck  ', 'stu…')
    """
    spare = width - width_of(line)
    if spare >= 0:
        padding = ((" " * spare, ""),) if spare else ()
        return padding + line if right else line + padding
    kept: list[Span] = []
    for text, role in line:
        if (length := cell_len(text)) >= width:
            start = set_cell_size(masking.mask(text), width - 1)
            return (*kept, (masking.Masked(f"{start}…"), role)) if width > 0 else ()
        kept.append((text, role))
        width -= length
    return tuple(kept)


def wrapped(text: str, width: int, role: str = "", lead: Line = ()) -> list[Line]:
    """The text as lines. `lead` begins the first line, and the others hang under it.

    >>> [text_of(line) for line in wrapped("5 tasks need 16 cores", 16, lead=plain("* "))]
    ['* 5 tasks need', '  16 cores']
    """
    indent = width_of(lead)
    room = max(width - indent, 4)
    rows = textwrap.wrap(words.printable(text), room, break_on_hyphens=False)
    pieces = [piece for row in rows for piece in ([row] if row.isascii() else chop_cells(row, room))]
    hanging: Line = ((" " * indent, ""),)
    return [(*(hanging if index else lead), (masking.Masked(piece), role)) for index, piece in enumerate(pieces)]


def commented(text: str, width: int, role: str = "") -> list[Line]:
    """The text as a shell's comment, so that none of its lines runs if it is pasted."""
    return [((" # ", "dim"), *line) for line in wrapped(text, width - len(" # "), role)]


def spread(left: Line, right: Line, width: int) -> Line:
    """A line with one part at each end. If both do not fit, `left` is cut."""
    return fitted(left, max(width - width_of(right), 0)) + right


def first_that_fits(lines: Iterable[Line], width: int) -> Line:
    """The first of several ways to say a thing that is narrow enough, or else the last, cut."""
    line = BLANK
    for line in lines:
        if width_of(line) <= width:
            return line
    return fitted(line, width)


def joined(parts: Iterable[Line], separator: str = " · ") -> Line:
    spans = [span for part in parts if part for span in ((separator, "dim"), *part)]
    return tuple(spans[1:])


def side_by_side(blocks: Sequence[Sequence[Line]], width: int) -> list[Line]:
    """The blocks in a row after a margin, each `width` cells wide."""
    rows = zip_longest(*blocks, fillvalue=BLANK)
    return [MARGIN + joined((fitted(line, width) for line in row), " " * GAP) for row in rows]


def grid(blocks: Sequence[Sequence[Line]], columns: int, width: int) -> list[Line]:
    """Rows of `columns` blocks, with an empty line above each."""
    rows = (side_by_side(blocks[start : start + columns], width) for start in range(0, len(blocks), columns))
    return [line for row in rows for line in (MARGIN, *row)]


def block_width(width: int, columns: int) -> int:
    """How wide each of so many blocks in a row can be."""
    return max((width - 1 - GAP * (columns - 1)) // columns, 1)


def heading(title: str, width: int, note: str = "") -> Line:
    note = f" {note}" if note else ""
    return ((title, "heading"), (" " + "─" * (width - len(title) - len(note) - 1), "rule"), (note, "dim"))
