"""Lines as plain data: pieces of text, each with a role that the palette gives a style. Never markup."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from os.path import commonprefix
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
_MODULE_OF_A_CLASS = re.compile(r"^(?:\w+\.)+(?=[A-Z][a-zA-Z]*[a-z]\w*: )")
_ENDS_IN_A_TIME = re.compile(r"\dT\d{6}$")


def plain(text: str, role: str = "") -> Line:
    return ((words.printable(text), role),)


def badge(state: State) -> Line:
    return ((f"{GLYPHS[state]} {state.word}", state.word),)


def tone(state: State) -> str:
    """The role for text about this state: only problems colour theirs."""
    return state.word if state >= State.PENDING else ""


def text_of(line: Line) -> str:
    return "".join(text for text, _ in line)


def width_of(line: Line) -> int:
    return sum(cell_len(text) for text, _ in line)


def shortened(name: str, width: int) -> str:
    """The name without its middle, since names differ at their ends more often."""
    name = words.printable(name)
    if cell_len(name) <= width or width < 4:
        return name
    script, has_folder, _ = name.partition(" (")  # as in 'analyse.py (run3)', where the script stays whole if it can
    room_after_script = width - cell_len(script) - len(" (…")
    tail_width = room_after_script if has_folder and room_after_script > 2 else width // 2
    if _ENDS_IN_A_TIME.search(name):  # TaskVine's name for a run, of which its owner knows the folder before
        tail_width = width // 3
    return _without_middle(name, width, tail_width)


def gist(quote: str, width: int) -> str:
    """The quote in so many cells. It first loses an exception's module, then its class or else its middle."""
    quote = words.printable(quote)
    if cell_len(quote) > width:
        quote = _MODULE_OF_A_CLASS.sub("", quote)
    if cell_len(quote) <= width or width < 4:
        return quote
    _, _, message = quote.partition(": ")
    if width // 3 <= cell_len(message) < width:
        return f"…{message}"
    return _without_middle(quote, width, width // 3)


def _without_middle(text: str, width: int, tail_width: int) -> str:
    tail = set_cell_size(text[::-1], tail_width)[::-1].lstrip()
    return masking.Masked(f"{set_cell_size(text, width - 1 - cell_len(tail))}…{tail}")


def told_apart(names: Iterable[str], width: int) -> dict[str, str]:
    """Shortened names. Where that makes some look alike, they show the part in which they first differ instead."""
    alike: dict[str, list[str]] = {}
    for name in set(names):
        alike.setdefault(shortened(_script_alone(name, width), width), []).append(name)
    short = {}
    for default, group in alike.items():
        if len(group) == 1:
            short[group[0]] = default
            continue
        wholes = [words.printable(name) for name in group]
        shared = max(len(commonprefix(wholes)) - 2, 0)  # noqa: RUF071 (these are no paths)
        for name, whole in zip(group, wholes, strict=True):
            head = whole[: width // 3]
            _, has_folder, folder = whole.removesuffix(")").partition(" (")
            rest = folder if has_folder and len(head) + len(folder) < width else whole[shared:].lstrip(" (")
            short[name] = f"{head}…{rest}"
    return short


def _script_alone(name: str, width: int) -> str:
    """'analyse.py' for 'analyse.py (run3)', if the whole is too wide."""
    return name.partition(" (")[0] if cell_len(name) > width else name


def worker_name(host: str | None, address: str | None, *, shares_host: bool) -> str:
    """Its host, and its port where the host has several workers. Findings name it likewise."""
    if not (host and address):
        return host or address or words.UNKNOWN
    return f"{host}:{address.rpartition(':')[2]}" if shares_host else host


def fitted(line: Line, width: int, *, right: bool = False) -> Line:
    """Padded or cut to exactly `width` cells."""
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
    """The text as lines. `lead` begins the first line, and the others hang under it."""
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
