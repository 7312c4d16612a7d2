"""One table for every pane. It draws only the rows in view, so their number hardly matters."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, ClassVar, Generic

from textual import events
from textual.message import Message

from wqtop import words
from wqtop.ui.spans import Line, Shaded, told_apart, wrapped
from wqtop.ui.widgets.columns import Column, Row, cells, layout
from wqtop.ui.widgets.scroller import Scroller
from wqtop.ui.workarounds import bind

_SORTED_AT_ONCE = 2000
_MEASURED_ROWS = 100
_FRAME = 3
_TALLEST = 200


class Table(Scroller, Generic[Row]):
    """The cursor stays on the top row until the user moves it, and from then on follows its row."""

    BINDINGS = [bind("s", "sort"), bind("S", "reverse")]
    TITLE: ClassVar[str] = ""

    class Moved(Message):
        """The row under the cursor is another one, or has changed."""

    class Arranged(Message, bubble=False):
        def __init__(self, rows: Sequence[Any]) -> None:
            super().__init__()
            self.rows = rows

    def __init__(self, columns: Sequence[Column[Row]], *, id: str | None = None) -> None:
        super().__init__(id=id, classes="pane")
        self.columns = columns
        self.rows: Sequence[Row] = ()
        self.cursor = 0
        self.search = ""
        self.sorted_by: Column[Row] | None = None
        self.nothing: Sequence[str] = ()
        """What an empty table says."""
        self._all: Sequence[Row] = ()
        self._conditions: dict[str, Callable[[Row], bool]] = {}
        self._reversed = self._arranging = self._outdated = False
        self._followed: Hashable = None
        self._layout: list[tuple[Column[Row], int]] = []
        self._layout_width = 0
        self._short_names: dict[str, str] = {}

    def key_of(self, row: Row) -> Hashable:
        raise NotImplementedError

    def searched_text(self, row: Row) -> str:
        return " ".join(column.text(row) for column in self.columns if column.text)

    def natural_order(self, rows: Sequence[Row]) -> Sequence[Row]:
        return rows

    def counted(self) -> str:
        return f"{len(self.rows):,} of {len(self._all):,}" if self.narrowed else f"{len(self.rows):,}"

    def title_notes(self) -> list[str]:
        return []

    def short_name(self, row: Row, name_of: Callable[[Row], str], width: int) -> str:
        """Cut so that it still differs from the names of the rows around it."""
        if len(name := name_of(row)) <= width and name.isascii():
            return words.printable(name)
        if name not in self._short_names:
            nearby = self.rows[max(self.top - _MEASURED_ROWS // 2, 0) : self.top + _MEASURED_ROWS]
            self._short_names = told_apart(map(name_of, (row, *nearby)), width)
        return self._short_names[name]

    @property
    def selected(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def narrowed(self) -> bool:
        return bool(self.search or self._conditions)

    def show(self, rows: Sequence[Row]) -> None:
        if rows and rows is self._all:
            self.redraw()
        else:
            self._all = rows
            self.rearrange()

    def show_if_any(self, rows: Sequence[Row]) -> None:
        """Take no more room than these rows need, and none without any."""
        self.display = bool(rows)
        self.needs_rows(len(rows))
        self.show(rows)

    def needs_rows(self, count: int | None) -> None:
        """Leave any further height to the other panes. None asks for all that there is."""
        self.styles.max_height = _FRAME + (_TALLEST if count is None else min(max(count, 1), _TALLEST))

    def narrow(self, name: str, condition: Callable[[Row], bool]) -> None:
        """Add a named condition, or drop it if it is there."""
        if not self._conditions.pop(name, None):
            self._conditions[name] = condition
        self.rearrange()

    def widen(self) -> None:
        self.search, self._conditions = "", {}
        self.rearrange()

    def rearrange(self) -> None:
        """Many rows are filtered and sorted in a thread, one job at a time, so that keys do not wait."""
        job = partial(self._arranged, self._all, self.search.casefold().split(), [*self._conditions.values()])
        if self._arranging:
            self._outdated = True
        elif len(self._all) <= _SORTED_AT_ONCE:
            self._take(job())
        else:
            self._arranging = True
            self.run_worker(lambda: self.post_message(self.Arranged(job())), thread=True)

    def _arranged(
        self, rows: Sequence[Row], terms: list[str], conditions: list[Callable[[Row], bool]]
    ) -> Sequence[Row]:
        for condition in conditions:
            rows = [row for row in rows if condition(row)]
        for term in terms:
            rows = [row for row in rows if term in self.searched_text(row).casefold()]
        order = self.sorted_by and self.sorted_by.sort
        rows = sorted(rows, key=order) if order else self.natural_order(rows)
        return rows[::-1] if self._reversed else rows

    def on_table_arranged(self, message: Arranged) -> None:
        self._arranging = False
        self._take(message.rows)
        if self._outdated:
            self._outdated = False
            self.rearrange()

    def _take(self, rows: Sequence[Row]) -> None:
        before, self.rows, self._layout_width = self.selected, rows, 0
        cursor = 0 if self._followed is None else max(min(self.cursor, len(rows) - 1), 0)
        if self._followed is not None and rows and self.key_of(rows[cursor]) != self._followed:
            cursor = next((index for index, row in enumerate(rows) if self.key_of(row) == self._followed), cursor)
        self.cursor = cursor
        self.entitle(self._full_title())
        self.redraw()
        if self.selected != before:
            self.post_message(self.Moved())

    def _full_title(self) -> str:
        parts = [f"{self.TITLE} {self.counted()}", *self.title_notes(), *self._conditions]
        if self.search:
            parts.append(f"/{self.search}")
        if self.sorted_by:
            parts.append(f"by {self.sorted_by.title.lower()}")
        if self._reversed:
            parts.append("reversed")
        return " · ".join(parts)

    def go_to(self, index: int) -> None:
        if self.rows:
            self.cursor = max(min(index, len(self.rows) - 1), 0)
            self._followed = self.key_of(self.rows[self.cursor])
            self.redraw()
            self.post_message(self.Moved())

    def rewind(self) -> None:
        """Let the cursor go back to the top row."""
        self._followed = None

    def action_move(self, lines: int) -> None:
        self.go_to(self.cursor + lines)

    def action_sort(self) -> None:
        orders = [None, *(column for column in self.columns if column.sort)]
        self.sorted_by, self._reversed = orders[(orders.index(self.sorted_by) + 1) % len(orders)], False
        self.rearrange()

    def action_reverse(self) -> None:
        self._reversed = not self._reversed
        self.rearrange()

    def on_click(self, event: events.Click) -> None:
        spot = event.get_content_offset(self)
        if spot and 0 < spot.y <= len(self.rows) - self.top:
            self.go_to(self.top + spot.y - 1)
            if event.chain == 2:
                self.app.simulate_key("enter")

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        if not self.rows:
            reasons = ["Nothing passes the filter; esc clears it."] if self._all and self.narrowed else self.nothing
            return [line for reason in reasons for line in wrapped(reason, width, "dim", ((" ", ""),))]
        gap = 1 if width < 100 else 2
        if self._layout_width != width:
            sample = [*self.rows[:height], *self.rows[:: len(self.rows) // _MEASURED_ROWS + 1]]
            self._layout, self._layout_width = layout(self.columns, sample, width - 2, gap), width
            self._short_names = {}
        titles = [((" ", ""), *cells(self._layout, self.title_cell, gap))] if height > 1 else []
        room = height - len(titles)
        self.top = min(max(self.top, self.cursor - room + 1), self.cursor)
        body = [self._row(index, gap) for index in self.visible_range(len(self.rows), room)]
        return titles + self.with_scrollbar(body, len(self.rows), width, room)

    def title_cell(self, column: Column[Row], _width: int) -> Line:
        return ((column.title, "heading" if column is self.sorted_by else "column"),)

    def _row(self, index: int, gap: int) -> Line:
        line = cells(self._layout, lambda column, width: column.cell(self.rows[index], width), gap)
        if index != self.cursor:
            return ((" ", ""), *line)
        shade = "cursor" if self.has_focus else "shadow"
        return tuple((text, Shaded(role, shade)) for text, role in (("▸", "accent"), *line))
