"""The Time tab: where the run's time goes, its graphs, and what each worker did."""

from collections.abc import Collection
from functools import partial

from rich.cells import cell_len

from wqtop import words
from wqtop.explain.account import Section, account, sections
from wqtop.ledger.snapshot import Snapshot, Status
from wqtop.ui.charts import LEAST_GRAPH, graph_lines
from wqtop.ui.panes.status import NO_LOG, Page, progress_line
from wqtop.ui.panes.timeline import Lanes
from wqtop.ui.spans import (
    BLANK,
    MARGIN,
    Line,
    block_width,
    fitted,
    heading,
    joined,
    plain,
    shortened,
    side_by_side,
    wrapped,
)
from wqtop.ui.widgets import Hints, TextPane
from wqtop.ui.workarounds import bind

_SECTION_WIDTH = 62


class TimePage(Page):
    NAME = "Time"
    BINDINGS = [bind("z", "zoom(0.5)"), bind("Z", "zoom(2)"), bind("b", "group")]

    def __init__(self) -> None:
        self.account, self.timeline = TextPane("Whole run", id="account"), Lanes()
        super().__init__(self.account, self.timeline)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        self.account.show(partial(_time_lines, status))
        log = status.run.log
        self.timeline.display = bool(log and log.timeline.hosts)
        if log:
            self.timeline.needs_rows(len(log.timeline.hosts))
            self.timeline.show_log(log)

    def hints(self) -> Hints:
        move = [("left/right", "Move")] if self.timeline.zoomed else []
        return (("z/Z", "Zoom"), *move, ("b", "Group")) if self.timeline.display else ()

    def action_zoom(self, factor: float) -> None:
        self.timeline.zoom(factor)

    def action_group(self) -> None:
        self.timeline.regroup()


def _time_lines(status: Status, width: int, height: int) -> list[Line]:
    progress = progress_line(status, width - 1)
    without_log = ([MARGIN + progress] if progress else []) + wrapped(NO_LOG, width, "dim", MARGIN)
    lines = account_lines(status, width) or without_log
    return lines + graph_lines(status, width, max(height - len(lines), 2 * LEAST_GRAPH))


def account_lines(status: Status, width: int, without: Collection[str] = ()) -> list[Line]:
    """The sections of the run's account, which flow down as many columns as the width holds. None without a log."""
    if (told := account(status.run)) is None:
        return []
    count = max(width // _SECTION_WIDTH, 1)
    each = block_width(width, count)
    blocks = [_section_lines(section, each) for section in sections(told) if section.title not in without]
    height = sum(map(len, blocks)) / count
    columns: list[list[Line]] = [[]]
    for block in blocks:
        if columns[-1] and len(columns) < count and len(columns[-1]) + len(block) / 2 > height:
            columns.append([])
        columns[-1] += [BLANK, *block] if columns[-1] and count > 1 else block
    return side_by_side(columns, each)


def _section_lines(section: Section, width: int) -> list[Line]:
    """Its heading, sentences and table. The table's first column is a name, and gives way to the figures."""
    lines = [heading(section.title, width)]
    for sentence in section.lines:
        lines += wrapped(sentence, width)
    if not section.header:
        return lines
    rows = [[cell if isinstance(cell, str) else words.number(cell) for cell in row] for row in section.rows]
    longest, *widths = (max(map(cell_len, column)) for column in zip(section.header, *rows, strict=True))
    room = max(min(longest, width - sum(widths) - 2 * len(widths)), 4)

    def line(role: str, name: str, *figures: str) -> Line:
        cells = (fitted(plain(text, role), size, right=True) for text, size in zip(figures, widths, strict=True))
        return joined([fitted(plain(shortened(name, room), role), room), *cells], "  ")

    return [*lines, line("column", *section.header), *(line("", *row) for row in rows)]
