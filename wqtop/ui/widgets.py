"""What every pane is built from: widgets that show Lines."""

from collections.abc import Callable
from itertools import takewhile, zip_longest

from rich.segment import Segment
from textual.content import Content
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from wqtop import words
from wqtop.ui import palette
from wqtop.ui.spans import BLANK, Line, fitted, width_of
from wqtop.ui.workarounds import bind

Hints = tuple[tuple[str, str], ...]
"""Keys and what they do, the most needed first."""


class Canvas(Widget):
    """Shows the Lines that `draw` returns, and sends the terminal only those that changed."""

    def __init__(self, *children: Widget, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(*children, id=id, classes=classes)
        self._drawn: list[Line] = []
        self._drawn_size: Size | None = None
        self._title = self._subtitle = ""

    def draw(self, width: int, height: int) -> list[Line]:
        """Its content for this size."""
        raise NotImplementedError

    def redraw(self) -> None:
        """To be called when what `draw` returns may have changed."""
        width, height = self.size
        if not (width and height):
            self._drawn_size = None
            return
        self._drawn_size = self.size
        before, self._drawn = self._drawn, self.draw(width, height)[:height]
        pairs = enumerate(zip_longest(before, self._drawn, fillvalue=BLANK))
        if changed := [_changed_region(old, new, y) for y, (old, new) in pairs if old != new]:
            self.refresh(*changed)

    def on_resize(self) -> None:
        self.redraw()

    def on_show(self) -> None:
        self.redraw()

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_size != self.size:  # Textual paints a resized widget before it tells it
            self.redraw()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        base, app = self.rich_style, self.app
        line = self._drawn[y] if y < len(self._drawn) else BLANK
        segments = [Segment(words.printable(text), base + palette.style(app, role)) for text, role in line if text]
        return Strip(segments).adjust_cell_length(self.size.width, base).simplify()

    def set_title(self, title: str) -> None:
        """Sets the upper border's text. That repaints the whole pane, so an unchanged one is left alone."""
        if title != self._title:
            self._title, self.border_title = title, Content(words.printable(title))

    def set_notes(self, *notes: str | None) -> None:
        """Sets the lower border's text."""
        subtitle = " · ".join(filter(None, notes))
        if subtitle != self._subtitle:
            self._subtitle, self.border_subtitle = subtitle, Content(words.printable(subtitle)) if subtitle else None


def _changed_region(old: Line, new: Line, y: int) -> Region:
    """Line `y` up to the last span that changed. Textual would send all that is to the left of it anyway."""
    widths = {width_of(old), width_of(new)}
    same_end = takewhile(lambda pair: pair[0] == pair[1], zip(old[::-1], new[::-1], strict=False))
    unchanged = width_of(tuple(span for span, _ in same_end)) if len(widths) == 1 else 0
    return Region(0, y, max(max(widths) - unchanged, 1), 1)


class Scroller(Canvas, can_focus=True):
    """A pane that may be taller than its window."""

    BINDINGS = [
        bind("up,k", "move(-1)"),
        bind("down,j", "move(1)"),
        bind("pageup,ctrl+b", "turn(-1)"),
        bind("pagedown,ctrl+f", "turn(1)"),
        bind("home,g", "move(-1_000_000_000)"),
        bind("end,G", "move(1_000_000_000)"),
    ]
    WHEEL_LINES = 3

    top = 0

    def action_move(self, lines: int) -> None:
        self.top += lines
        self.redraw()

    def action_turn(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 1, 1))

    def on_mouse_scroll_down(self) -> None:
        self.action_move(self.WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-self.WHEEL_LINES)

    def window(self, total: int, line_at: Callable[[int], Line], width: int, height: int) -> list[Line]:
        """Those of `total` lines that are in view, with a scrollbar in the last column. No other line is made."""
        self.top = max(min(self.top, total - height), 0)
        lines = [line_at(index) for index in range(self.top, min(self.top + height, total))]
        if total <= height:
            return lines + [BLANK] * (height - total)
        length = max(height * height // total, 1)
        start = round((height - length) * self.top / (total - height))
        return [
            (*fitted(line, width - 1), ("┃", "dim") if start <= y < start + length else (" ", ""))
            for y, line in enumerate(lines)
        ]


class TextPane(Scroller):
    """A framed pane of lines, which are made again only when its content or its size changes."""

    def __init__(self, title: str, *children: Widget, id: str) -> None:
        super().__init__(*children, id=id, classes="pane")
        self.set_title(title)
        self._content: Callable[[int, int], list[Line]] = lambda _width, _height: []
        self._lines: list[Line] = []
        self._made_for: tuple[int, int] | None = None

    def show(self, content: Callable[[int, int], list[Line]]) -> None:
        """`content` makes the lines for a width and a height."""
        self._content, self._made_for = content, None
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        if self._made_for != (width, height):
            self._lines, self._made_for = self._content(width - 1, height), (width, height)
        return self.window(len(self._lines), self._lines.__getitem__, width, height)


class Bar(Canvas):
    """One line across the screen. An `Age` may lie over its right end.

    The keys are one too: Textual's Footer makes a widget of each key, which costs 0.1 s at each change of focus.
    """

    _content: Callable[[int], Line] | None = None

    def show(self, content: Callable[[int], Line]) -> None:
        """`content` makes the line for a width."""
        self._content = content
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        return [self._content(width)] if self._content else []


class Age(Canvas):
    """A source and its age, which ticks, over the bottom right corner of its parent.

    It is a widget of its own because Textual repaints a line from its widget's left edge.
    """

    WIDTH = 10
    WITH_SOURCE = 19

    def __init__(self, width: int = WIDTH, fill: str = " ") -> None:
        super().__init__()
        self.styles.width, self.styles.height, self.display = width, 1, False
        self._fill = fill
        self._line: Line = ()

    def show(self, seconds: float | None, role: str = "dim", source: str = "") -> None:
        self.display = seconds is not None or bool(source)
        if seconds is not None and seconds > 10:  # repainting each second is most of an idle screen's cost
            seconds -= seconds % 5
        age = "" if seconds is None else f"{words.age(seconds)} ago"
        self._line = ((f" {source} {age}".rstrip() + " ", role),)
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        return [((self._fill * (width - width_of(self._line)), "rule"), *self._line)]
