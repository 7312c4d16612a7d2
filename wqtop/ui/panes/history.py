"""The Time tab: graphs, the pace of each category, and events."""

from collections.abc import Hashable

from textual.reactive import var

from wqtop import words
from wqtop.model import CategoryStatus, Event, State, Status
from wqtop.ui import charts
from wqtop.ui.panes.categories import since_success
from wqtop.ui.panes.detail import block_width, grid
from wqtop.ui.spans import Line, joined, plain, wrapped
from wqtop.ui.widgets.columns import Column, label
from wqtop.ui.widgets.scroller import Scroller
from wqtop.ui.widgets.table import Table

_MOST_CATEGORIES = 20
_ROLES = {
    "stuck": "stuck",
    "ended": "warning",
    "workers-lost": "warning",
    "recovered": "running",
    "finished": "running",
}


class Graphs(Scroller):
    status: var[Status | None] = var(None)

    def __init__(self) -> None:
        super().__init__(id="graphs", classes="pane")
        self.entitle("Trends")

    def watch_status(self) -> None:
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        if (status := self.status) is None:
            return []
        last = ", ".join(_last_success(one, status) for one in status.categories[:_MOST_CATEGORIES])
        lines = [] if status.ended else [((" ", ""), *_pace(status))]
        lines += wrapped(last or words.UNKNOWN, width - 1, "", ((" last success: ", "dim"),))
        each = block_width(width - 1, 2)
        lines += grid(charts.trends(status, each, max((height - len(lines)) // 2 - 1, 3)), 2, each)
        return self.window(lines, width, height)


def _pace(status: Status) -> Line:
    if status.per_minute is None:
        return plain("no rate yet", "strong")
    rate = plain(f"recent average: {words.rate(status.per_minute)} done a minute", "strong")
    return joined([rate, plain(_outlook(status))]) if status.tasks.unfinished else rate


def _outlook(status: Status) -> str:
    if status.drains_in is not None:
        return f"drains in {words.duration(status.drains_in)}"
    if status.state >= State.PENDING or status.trouble:
        return "no forecast while there is a problem"
    return "a forecast needs a long, steady fall"


def _last_success(category: CategoryStatus, status: Status) -> str:
    name = words.name(category.name) or "(unknown)"
    if not category.last_success:
        return f"{name} {since_success(category, status)}"
    if status.ended:
        return f"{name} at {words.time_of_day(category.last_success, '%b %d %H:%M:%S')}"
    return f"{name} {since_success(category, status)} ago"


def _moment(event: Event, _width: int) -> Line:
    return plain(words.time_of_day(event.at, "%a %H:%M:%S"), "dim")


class Events(Table[Event]):
    TITLE = "Events"

    def __init__(self, *, with_managers: bool) -> None:
        columns: list[Column[Event]] = [
            Column("TIME", 12, _moment, rank=1),
            *([label("MANAGER", lambda event: event.name, 12)] if with_managers else []),
            Column("EVENT", 24, lambda one, _: plain(one.text, _ROLES.get(one.kind, "")), text=lambda one: one.text),
        ]
        super().__init__(columns, id="events")
        self.nothing = ["Nothing has happened while wqtop watched."]

    def key_of(self, row: Event) -> Hashable:
        return (row.at, row.key, row.kind)
