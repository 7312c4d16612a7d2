"""The selected manager: findings first, then its figures, and always their source and age."""

from textual.app import ComposeResult
from textual.reactive import var

from wqtop.model import Depth, Status
from wqtop.ui import charts
from wqtop.ui.panes.account import account_lines
from wqtop.ui.panes.failures import failure_lines
from wqtop.ui.panes.figures import BLOCKS, digest
from wqtop.ui.panes.findings import limit_lines, verdict_lines
from wqtop.ui.panes.headline import freshness, tell_age, title_of
from wqtop.ui.spans import BLANK, Line, side_by_side
from wqtop.ui.widgets import age
from wqtop.ui.widgets.scroller import Scroller

_BLOCK_WIDTH = 35
_GAP = 3
_NARROW_BLOCK = 30
_BLOCK_HEIGHT = 6
_LEAST_GRAPH = 5


def grid(blocks: list[list[Line]], columns: int, width: int) -> list[Line]:
    rows = (side_by_side(blocks[start : start + columns], width, _GAP) for start in range(0, len(blocks), columns))
    return [((" ", ""), *line) for row in rows for line in (BLANK, *row)]


def block_width(width: int, columns: int) -> int:
    return max((width - 1 - _GAP * (columns - 1)) // columns, 1)


class Detail(Scroller):
    status: var[Status | None] = var(None)
    now: var[float] = var(0.0)

    def __init__(self) -> None:
        super().__init__(id="detail", classes="pane")
        self._body: list[Line] = []
        self._body_size = (0, 0)
        self._age = age.Age()

    def compose(self) -> ComposeResult:
        yield self._age

    def watch_status(self, before: Status | None, status: Status | None) -> None:
        if not (before and status and before.key == status.key):
            self.top = 0
        self._body_size = (0, 0)
        self.entitle(title_of(status) if status else "Detail")
        self.watch_now()
        self.redraw()

    def watch_now(self) -> None:
        tell_age(self._age, self.status, self.now)

    def draw(self, width: int, height: int) -> list[Line]:
        if self.status is None:
            return []
        room = max(height - 1, 1)
        if self._body_size != (width, room):
            self._body, self._body_size = body(self.status, width - 1, room), (width, room)
        return [*self.window(self._body, width, room), freshness(self.status, width)]


def body(status: Status, width: int, height: int) -> list[Line]:
    lines = verdict_lines(status, width, height)
    if status.depth is Depth.NOTHING:
        return lines + limit_lines(status, width)
    if status.ended and status.log:
        lines += [BLANK] if height > 2 * _BLOCK_HEIGHT else []
        lines += account_lines(status, width)
    else:
        lines += failure_lines(status, width)
        lines += _figures(status, width, height - len(lines))
    return lines + _graphs(status, width, height - len(lines))


def _figures(status: Status, width: int, height: int) -> list[Line]:
    limits = limit_lines(status, width)
    spare = height - len(limits)
    short = digest(status, width) if spare < _BLOCK_HEIGHT or width < 2 * (_BLOCK_WIDTH + _GAP) else []
    in_one_row = spare < 2 * _BLOCK_HEIGHT + _LEAST_GRAPH and block_width(width, 6) >= _NARROW_BLOCK
    columns = 6 if in_one_row else min(max(width // (_BLOCK_WIDTH + _GAP), 1), 3)
    each = block_width(width, columns)
    return short + limits + grid([block(status, each) for block in BLOCKS], columns, each)


def _graphs(status: Status, width: int, height: int) -> list[Line]:
    """As many as the room that is left can hold."""
    if height < _LEAST_GRAPH or len(status.trend) < 2:
        return []
    rows = 2 if height >= 3 * _LEAST_GRAPH else 1
    columns = 4 if rows == 1 and block_width(width, 4) >= _BLOCK_WIDTH else 2
    each = block_width(width, columns)
    return grid(charts.trends(status, each, height // rows - 1)[: rows * columns], columns, each)
