"""A focusable pane that is taller than its window."""

from collections.abc import Sequence

from textual import events

from wqtop.ui.spans import BLANK, Line, fitted
from wqtop.ui.widgets.canvas import Canvas
from wqtop.ui.workarounds import bind

_FAR = 10**9
_WHEEL = 3


class Scroller(Canvas, can_focus=True):
    BINDINGS = [
        bind("up,k", "move(-1)"),
        bind("down,j", "move(1)"),
        bind("pageup,ctrl+b", "turn(-1)"),
        bind("pagedown,ctrl+f", "turn(1)"),
        bind("home,g", f"move({-_FAR})"),
        bind("end,G", f"move({_FAR})"),
    ]

    top = 0

    def action_move(self, lines: int) -> None:
        self.top += lines
        self.redraw()

    def action_turn(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 1, 1))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.action_move(_WHEEL)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.action_move(-_WHEEL)

    def visible_range(self, total: int, height: int) -> range:
        self.top = max(min(self.top, total - height), 0)
        return range(self.top, min(self.top + height, total))

    def with_scrollbar(self, lines: Sequence[Line], total: int, width: int, height: int) -> list[Line]:
        """`lines` are those in view, and leave the last column free."""
        if total <= height:
            return [*lines, *[BLANK] * (height - len(lines))]
        length = max(height * height // total, 1)
        start = round((height - length) * self.top / (total - height))
        return [
            (*fitted(line, width - 1), ("┃", "dim") if start <= y < start + length else (" ", ""))
            for y, line in enumerate(lines)
        ]

    def window(self, lines: Sequence[Line], width: int, height: int) -> list[Line]:
        return self.with_scrollbar(
            [lines[y] for y in self.visible_range(len(lines), height)], len(lines), width, height
        )
