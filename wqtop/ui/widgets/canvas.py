"""A widget that shows Lines, and sends the terminal only the cells that changed."""

from itertools import zip_longest

from rich.segment import Segment
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from wqtop import words
from wqtop.ui import palette
from wqtop.ui.spans import BLANK, Line, width_of


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._drawn: list[Line] = []
        self._title = ""

    def draw(self, width: int, height: int) -> list[Line]:
        raise NotImplementedError

    def redraw(self) -> None:
        width, height = self.size
        if not (width and height):
            return
        before, self._drawn = self._drawn, self.draw(width, height)[:height]
        pairs = enumerate(zip_longest(before, self._drawn, fillvalue=BLANK))
        if changed := [_difference(old, new, y) for y, (old, new) in pairs if old != new]:
            self.refresh(*changed)

    def on_resize(self) -> None:
        self.redraw()

    def on_show(self) -> None:
        self.redraw()

    def render_line(self, y: int) -> Strip:
        base, theme = self.rich_style, self.app.theme
        line = self._drawn[y] if y < len(self._drawn) else BLANK
        segments = [Segment(words.printable(text), base + palette.style(theme, role)) for text, role in line if text]
        return Strip(segments).adjust_cell_length(self.size.width, base).simplify()

    def entitle(self, title: str) -> None:
        """A new title repaints the whole pane, so an unchanged one is left alone."""
        if title != self._title:
            self._title, self.border_title = title, Content(words.printable(title))


def _difference(old: Line, new: Line, y: int) -> Region:
    def same(these: Line, those: Line) -> int:
        length = next(
            (i for i, (a, b) in enumerate(zip(these, those, strict=False)) if a != b), min(len(these), len(those))
        )
        return width_of(these[:length])

    start, widths = same(old, new), {width_of(old), width_of(new)}
    end = max(widths) - (same(old[::-1], new[::-1]) if len(widths) == 1 else 0)
    return Region(start, y, max(end - start, 1), 1)
