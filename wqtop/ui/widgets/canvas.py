"""A widget that shows Lines, and sends the terminal only the lines that changed."""

from itertools import takewhile, zip_longest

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
        self._subtitle: str | None = None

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

    def subtitle(self, subtitle: str | None) -> None:
        """As `entitle`, for the lower border."""
        if subtitle != self._subtitle:
            self._subtitle = self.border_subtitle = subtitle


def _difference(old: Line, new: Line, y: int) -> Region:
    """Up to the last span that changed. Textual would send all that is to the left of it anyway."""
    widths = {width_of(old), width_of(new)}
    same_end = takewhile(lambda pair: pair[0] == pair[1], zip(old[::-1], new[::-1], strict=False))
    unchanged = width_of(tuple(span for span, _ in same_end)) if len(widths) == 1 else 0
    return Region(0, y, max(max(widths) - unchanged, 1), 1)
