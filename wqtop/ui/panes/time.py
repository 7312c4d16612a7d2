"""The Time tab, with graphs, pace and events, and the Run tab, with the text report's account of the whole run."""

from functools import partial

from rich.cells import cell_len

from wqtop import words
from wqtop.explain.account import Section, account, sections
from wqtop.ledger.snapshot import CategoryStatus, Event, Snapshot, Status
from wqtop.model import State
from wqtop.ui.charts import trends
from wqtop.ui.panes.status import NO_LOG, Page, since_success
from wqtop.ui.spans import (
    BLANK,
    MARGIN,
    Line,
    block_width,
    fitted,
    grid,
    heading,
    joined,
    plain,
    shortened,
    side_by_side,
    wrapped,
)
from wqtop.ui.table import Column, Table, name_column, text_column
from wqtop.ui.widgets import TextPane

_MOST_CATEGORIES = 20
_SECTION_WIDTH = 62
_EVENT_ROLES = {
    "stuck": "stuck",
    "ended": "warning",
    "workers-lost": "warning",
    "recovered": "running",
    "finished": "running",
}


class TimePage(Page):
    NAME = "Time"

    def __init__(self) -> None:
        self.graphs, self.events = TextPane("Trends", id="graphs"), Events(with_managers=False)
        super().__init__(self.graphs, self.events)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        self.graphs.show(partial(_trend_lines, status))
        self.events.show_if_any([event for event in reversed(snapshot.events) if event.key == status.key])


def _trend_lines(status: Status, width: int, height: int) -> list[Line]:
    last = ", ".join(_last_success(one, status) for one in status.categories[:_MOST_CATEGORIES])
    lines = [] if status.ended else [MARGIN + _pace(status)]
    lines += wrapped(last or words.UNKNOWN, width, "", ((" last success: ", "dim"),))
    each = block_width(width, 2)
    return lines + grid(trends(status, each, max((height - len(lines)) // 2 - 1, 3)), 2, each)


def _pace(status: Status) -> Line:
    if status.per_minute is None:
        return plain("no rate yet", "strong")
    rate = plain(f"recent average: {words.rate(status.per_minute)} done a minute", "strong")
    if not status.tasks.unfinished:
        return rate
    if status.drains_in is not None:
        outlook = f"drains in {words.duration(status.drains_in)}"
    elif status.state >= State.PENDING or status.run.trouble:
        outlook = "no forecast while there is a problem"
    else:
        outlook = "a forecast needs a long, steady fall"
    return joined([rate, plain(outlook)])


def _last_success(category: CategoryStatus, status: Status) -> str:
    name = words.name(category.name) or "(unknown)"
    if not category.last_success:
        return f"{name} {since_success(category, status)}"
    if status.ended:
        return f"{name} at {words.time_of_day(category.last_success, '%b %d %H:%M:%S')}"
    return f"{name} {since_success(category, status)} ago"


class Events(Table[Event]):
    def __init__(self, *, with_managers: bool) -> None:
        columns: list[Column[Event]] = [
            text_column("TIME", 12, lambda event: words.time_of_day(event.at, "%a %H:%M:%S"), "dim", rank=1),
            text_column("EVENT", 24, lambda event: event.text, lambda one: _EVENT_ROLES.get(one.kind, ""), widens=True),
        ]
        if with_managers:
            columns.insert(1, name_column("MANAGER", 12, lambda event: event.name))
        super().__init__("Events", columns, key=lambda event: (event.at, event.key, event.kind), id="events")
        self.if_empty = ["Nothing has happened while wqtop watched."]


class RunPage(Page):
    NAME = "Run"

    def __init__(self) -> None:
        self.account = TextPane("Whole run", id="account")
        super().__init__(self.account)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        self.account.show(lambda width, _height: account_lines(status, width))


def account_lines(status: Status, width: int) -> list[Line]:
    """The sections of the run's account, which flow down as many columns as the width holds."""
    if (told := account(status.run)) is None:
        return wrapped(NO_LOG, width, "dim", MARGIN)
    count = max(width // _SECTION_WIDTH, 1)
    each = block_width(width, count)
    blocks = [_section_lines(section, each) for section in sections(told)]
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
