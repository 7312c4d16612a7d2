"""One table for every pane, and its columns. It draws only the rows in view, so their number hardly matters."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Generic, TypeVar

from textual import events
from textual.geometry import Offset
from textual.message import Message

from wqtop import words
from wqtop.model.name import Name
from wqtop.ui.names import told_apart
from wqtop.ui.spans import MARGIN, Line, Shaded, fitted, plain, shortened, wrapped
from wqtop.ui.widgets import Scroller
from wqtop.ui.workarounds import bind

Row = TypeVar("Row")

FRAME = 3
"""The lines of a table that are no rows: its borders and its titles."""

_MEASURED_ROWS = 100  # columns are sized by a sample, so that 10,000 rows cost no more than 100
_LONGEST_WHOLE_TEXT = 50  # room for a cause or a short quote
_NARROW = 70  # a table that is narrower has no room to keep any text whole
_WIDE = 140  # from here on, columns are two cells apart
_TALLEST = 200  # more lines than a terminal has


@dataclass(frozen=True)
class Column(Generic[Row]):
    """How one column of a table is drawn, sized and sorted."""

    title: str
    width: int
    """Its least width."""
    cell: Callable[[Row, int], Line]
    """Is given the row, and the width that the column has."""
    rank: int = 0
    """In a narrow table the column of the highest rank is left out first. One of rank 0 always stays."""
    right: bool = False
    sort: Callable[[Row], Any] | None = None
    text: Callable[[Row], str] | None = None
    """What the filter searches. The column widens to its longest text, where there is room."""
    only_if: Callable[[Row], object] | None = None
    """The column is left out unless this holds for some row."""
    never_truncate_if: Callable[[Row], bool] | None = None
    """For the rows where this holds, other columns are left out rather than its text cut."""
    least_share: float = 0
    """The part of the table's width that is held for it, so that a long text pushes no other column out."""


def every_row(_row: object) -> bool:
    return True


def text_column(
    title: str,
    width: int,
    text: Callable[[Row], str],
    role: str | Callable[[Row], str] = "",
    *,
    widens: bool = False,
    **options: Any,
) -> Column[Row]:
    """A column of text that is cut at its end. `options` are further fields of Column."""

    def cell(row: Row, _width: int) -> Line:
        return plain(text(row), role if isinstance(role, str) else role(row))

    return Column(title, width, cell, text=text if widens else None, **options)


def name_column(
    title: str, width: int, name: Callable[[Row], str | None], role: str = "", **options: Any
) -> Column[Row]:
    """A column of names, which are cut in the middle."""

    def text(row: Row) -> str:
        return name(row) or words.UNKNOWN

    return Column(
        title, width, lambda row, room: ((shortened(text(row), room), role),), sort=text, text=text, **options
    )


def count_column(
    title: str, width: int, count: Callable[[Row], float | None], role: str = "", **options: Any
) -> Column[Row]:
    """A column of numbers, which sorts from the largest down."""

    def cell(row: Row, room: int) -> Line:
        amount = count(row)
        text = words.number(amount)
        if amount and len(text) > room:
            text = words.metric(amount)
        return ((text, role if amount else "dim"),)

    return Column(title, max(width, len(title)), cell, right=True, sort=lambda row: -(count(row) or 0), **options)


def problem_column(title: str, count: Callable[[Row], float | None], rank: int) -> Column[Row]:
    """A count of things that went wrong. It stands out, and takes no room while there are none."""
    return count_column(title, 5, count, "warning", rank=rank, only_if=count)


def failed_column(failed: Callable[[Row], int | None]) -> Column[Row]:
    """Failed tasks. It takes no room only while there are known to be none, so that unknown never reads as 0."""
    known = problem_column("FAILED", failed, rank=0)

    def cell(row: Row, room: int) -> Line:
        return plain(words.UNSEEN, "dim") if failed(row) is None else known.cell(row, room)

    return replace(known, cell=cell, only_if=lambda row: failed(row) != 0)


def layout(columns: Sequence[Column[Row]], rows: Sequence[Row], width: int, gap: int) -> list[tuple[Column[Row], int]]:
    """The columns that fit, with their widths. The last one takes what is left."""
    longest = {id(one): max((len(one.text(row)) for row in rows), default=0) for one in columns if one.text}

    shown = [column for column in columns if column.only_if is None or any(map(column.only_if, rows))]
    narrowest = {id(column): _least_width(column, rows, width) for column in shown}
    while len(shown) > 1 and sum(narrowest[id(column)] for column in shown) + sum(_gaps(shown, gap)) > width:
        spare = max(shown[:-1], key=lambda column: column.rank)
        if not spare.rank:
            break
        shown.remove(spare)
    widths = [min(narrowest[id(column)], max(column.width, longest.get(id(column), 0))) for column in shown]
    left = width - sum(widths) - sum(_gaps(shown, gap))
    for index, column in sorted(enumerate(shown[:-1]), key=lambda pair: pair[1].rank):
        last_is_whole = longest.get(id(shown[-1]), width) <= widths[-1]
        room = left if last_is_whole else left * 2 // 3
        growth = max(min(longest.get(id(column), 0) - widths[index], room), 0)
        widths[index] += growth
        left -= growth
    widths[-1] = max(widths[-1] + left, 0)
    return list(zip(shown, widths, strict=True))


def _least_width(column: Column[Row], rows: Sequence[Row], table_width: int) -> int:
    """An untruncated column gets at most half the width, up to 50 cells."""
    if not (column.never_truncate_if and column.text) or table_width < _NARROW:
        return max(column.width, int(table_width * column.least_share))
    longest = max((len(column.text(row)) for row in rows if column.never_truncate_if(row)), default=0)
    return max(column.width, min(longest, table_width // 2, _LONGEST_WHOLE_TEXT))


def cells(columns: Sequence[tuple[Column[Row], int]], content: Callable[[Column[Row], int], Line], gap: int) -> Line:
    """One line of the table, with what `content` gives for each column and its width."""
    gaps = _gaps([column for column, _ in columns], gap)
    return tuple(
        span
        for (column, width), before in zip(columns, gaps, strict=True)
        for span in ((" " * before, ""), *fitted(content(column, width), width, right=column.right))
    )


def _gaps(columns: Sequence[Column[Row]], gap: int) -> list[int]:
    """The space before each column. A figure and the text after it would run together with less than two."""
    return [0, *(2 if left.right and not right.right else gap for left, right in pairwise(columns))]


class Table(Scroller, Generic[Row]):
    """Rows that can be filtered and sorted, under a cursor.

    The cursor stays on the top row until the user moves it, and from then on follows its row.
    """

    BINDINGS = [bind("s", "sort"), bind("S", "reverse")]

    class Moved(Message):
        """The row under the cursor is another one or has changed, or the number of rows has."""

    def __init__(self, title: str, columns: Sequence[Column[Row]], *, key: Callable[[Row], Hashable], id: str) -> None:
        """`key` tells which row is the same one after an update."""
        super().__init__(id=id, classes="pane")
        self._heading, self.key_of = title, key
        self.columns = columns
        self.rows: Sequence[Row] = ()
        self.cursor = 0
        self.search = ""
        self.sorted_by: Column[Row] | None = None
        self.if_empty: Sequence[str] = ()
        """What an empty table says."""
        self._all: Sequence[Row] = ()
        self._conditions: dict[str, Callable[[Row], bool]] = {}
        self._reversed = False
        self._followed: Hashable = None
        self._layout: list[tuple[Column[Row], int]] = []
        self._layout_width = 0
        self._last_click: Offset | None = None
        self._short_names: dict[Name, str] = {}

    def searched_text(self, row: Row) -> str:
        return " ".join(column.text(row) for column in self.columns if column.text)

    def natural_order(self, rows: Sequence[Row]) -> Sequence[Row]:
        """The order while the user has chosen none."""
        return rows

    def counted(self) -> str:
        return f"{len(self.rows):,} of {len(self._all):,}" if self.narrowed else f"{len(self.rows):,}"

    def title_notes(self) -> list[str]:
        return []

    def short_name(self, row: Row, name_of: Callable[[Row], Name], width: int) -> str:
        """The row's name, cut so that it still differs from the names of the rows around it."""
        name = name_of(row)
        if len(whole := str(name)) <= width and whole.isascii():
            return words.printable(whole)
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
        """Filters and sorts the rows, finds the cursor's row among them, and redraws."""
        before = self.selected, len(self.rows)
        self._all, self.rows, self._layout_width = rows, self._filtered_and_sorted(rows), 0
        self.cursor = self._index_of_followed_row()
        self._update_title()
        self.redraw()
        if (self.selected, len(self.rows)) != before:
            self.post_message(self.Moved())

    def show_if_any(self, rows: Sequence[Row]) -> None:
        """Take no more room than these rows need, and none without any."""
        self.display = bool(rows)
        self.needs_rows(len(rows))
        self.show(rows)

    def needs_rows(self, count: int | None) -> None:
        """Leave any further height to the other panes. None asks for all that there is."""
        self.styles.max_height = FRAME + (_TALLEST if count is None else min(max(count, 1), _TALLEST))

    def toggle_filter(self, name: str, condition: Callable[[Row], bool]) -> None:
        """Add a named condition, or drop it if it is there."""
        if not self._conditions.pop(name, None):
            self._conditions[name] = condition
        self.show(self._all)

    def clear_filters(self) -> None:
        self.search, self._conditions = "", {}
        self.show(self._all)

    def search_for(self, search: str) -> None:
        """Keep the rows that have every one of these words."""
        self.search = search
        self.show(self._all)

    def _filtered_and_sorted(self, rows: Sequence[Row]) -> Sequence[Row]:
        for condition in self._conditions.values():
            rows = [row for row in rows if condition(row)]
        for word in self.search.casefold().split():
            rows = [row for row in rows if word in self.searched_text(row).casefold()]
        order = self.sorted_by and self.sorted_by.sort
        rows = sorted(rows, key=order) if order else self.natural_order(rows)
        return rows[::-1] if self._reversed else rows

    def _index_of_followed_row(self) -> int:
        """If that row is gone, the cursor stays where it is."""
        if self._followed is None or not self.rows:
            return 0
        cursor = min(self.cursor, len(self.rows) - 1)
        if self.key_of(self.rows[cursor]) == self._followed:
            return cursor
        return next((index for index, row in enumerate(self.rows) if self.key_of(row) == self._followed), cursor)

    def _update_title(self) -> None:
        parts = [f"{self._heading} {self.counted()}", *self._conditions]
        if self.search:
            parts.append(f"/{self.search}")
        if self.sorted_by:
            parts.append(f"by {self.sorted_by.title.lower()}")
        if self._reversed:
            parts.append("reversed")
        title = " · ".join(parts + self.title_notes())
        self.set_title(title if self.styles.border_left[0] else f" {title} ")  # Textual pads it only beside a corner

    def on_resize(self) -> None:
        self._update_title()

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
        self.show(self._all)

    def action_reverse(self) -> None:
        self._reversed = not self._reversed
        self.show(self._all)

    def on_click(self, event: events.Click) -> None:
        spot = event.get_content_offset(self)
        if not (spot and 0 < spot.y <= len(self.rows) - self.top):
            return
        first_click, self._last_click = self._last_click, event.screen_offset
        if event.chain == 2 and first_click == event.screen_offset:  # the first may have hit a notification instead
            self.app.simulate_key("enter")  # on the row that it chose, though the table may have scrolled since
        else:
            self.go_to(self.top + spot.y - 1)

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        if not self.rows:
            reasons = ["No row matches. esc clears the filter."] if self._all and self.narrowed else self.if_empty
            return [line for reason in reasons for line in wrapped(reason, width, "dim", MARGIN)]
        gap = 1 if width < _WIDE else 2
        if self._layout_width != width:
            sample = [*self.rows[:height], *self.rows[:: len(self.rows) // _MEASURED_ROWS + 1]]
            self._layout, self._layout_width = layout(self.columns, sample, width - 2, gap), width
            self._short_names = {}
        titles = [MARGIN + cells(self._layout, self.title_cell, gap)] if height > 1 else []
        room = height - len(titles)
        self.top = min(max(self.top, self.cursor - room + 1), self.cursor)
        return titles + self.window(len(self.rows), lambda index: self._row(index, gap), width, room)

    def title_cell(self, column: Column[Row], _width: int) -> Line:
        return ((column.title, "heading" if column is self.sorted_by else "column"),)

    def _row(self, index: int, gap: int) -> Line:
        line = cells(self._layout, lambda column, width: column.cell(self.rows[index], width), gap)
        if index != self.cursor:
            return MARGIN + line
        shade = "cursor" if self.has_focus else "shadow"
        return tuple((text, Shaded(role, shade)) for text, role in (("▸", "accent"), *line))
