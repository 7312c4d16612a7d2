"""What happened in the whole run, in the words of the text report."""

from rich.cells import cell_len
from textual.reactive import var

from wqtop import words
from wqtop.diagnosis.whole_run.account import account
from wqtop.diagnosis.whole_run.sections import Section, sections
from wqtop.model import Status
from wqtop.ui.panes.findings import NO_LOG
from wqtop.ui.spans import BLANK, Line, fitted, heading, joined, plain, shortened, side_by_side, wrapped
from wqtop.ui.widgets.scroller import Scroller

_COLUMN_WIDTH = 62
_GAP = 3


def account_lines(status: Status, width: int) -> list[Line]:
    """The sections flow down as many columns as the width holds."""
    if status.log is None:
        return wrapped(NO_LOG, width, "dim", ((" ", ""),))
    count = max(width // _COLUMN_WIDTH, 1)
    each = max((width - 1 - _GAP * (count - 1)) // count, 1)
    blocks = [_section(section, each) for section in sections(account(status.log, status.alive))]
    height = sum(map(len, blocks)) / count
    columns: list[list[Line]] = [[]]
    for block in blocks:
        if columns[-1] and len(columns) < count and len(columns[-1]) + len(block) / 2 > height:
            columns.append([])
        columns[-1] += [BLANK, *block] if columns[-1] and count > 1 else block
    return [((" ", ""), *line) for line in side_by_side(columns, each, _GAP)]


def _section(section: Section, width: int) -> list[Line]:
    lines = [heading(section.title, width)]
    for sentence in section.lines:
        lines += wrapped(sentence, width, "", ())
    return lines + _table(section, width) if section.header else lines


def _table(section: Section, width: int) -> list[Line]:
    """The first column is a name, and gives way to the figures."""
    rows = [[cell if isinstance(cell, str) else words.number(cell) for cell in row] for row in section.rows]
    longest, *widths = (max(map(cell_len, column)) for column in zip(section.header, *rows, strict=True))
    room = max(min(longest, width - sum(widths) - 2 * len(widths)), 4)

    def line(role: str, name: str, *figures: str) -> Line:
        cells = (fitted(plain(text, role), size, right=True) for text, size in zip(figures, widths, strict=True))
        return joined([fitted(plain(shortened(name, room), role), room), *cells], "  ")

    return [line("column", *section.header), *(line("", *row) for row in rows)]


class Account(Scroller):
    status: var[Status | None] = var(None)

    def __init__(self) -> None:
        super().__init__(id="account", classes="pane")
        self.entitle("Whole run")

    def watch_status(self) -> None:
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        return self.window(account_lines(self.status, width - 1), width, height) if self.status else []
