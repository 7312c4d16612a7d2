"""The manual, a page to a tab. Textual's own Markdown makes a widget of every table cell, and takes half a second."""

from collections.abc import Callable
from functools import lru_cache, partial
from importlib.resources import files
from itertools import pairwise

from rich.console import Console
from rich.markdown import Markdown
from rich.segment import Segment
from rich.style import Style
from rich.theme import Theme
from textual import events
from textual.app import ComposeResult
from textual.screen import Screen

from wqtop import masking
from wqtop.ui.screens.frame import keys_line
from wqtop.ui.spans import MARGIN, Line
from wqtop.ui.tabs import TabRow
from wqtop.ui.widgets import Bar, Scroller
from wqtop.ui.workarounds import bind

PAGES = {
    "Start": "start.md",
    "Keys": "screen.md",
    "Verdicts": "verdicts.md",
    "Flags": "command-line.md",
    "Sources": "sources.md",
    "Logs": "logs.md",
    "Run": "run.md",
    "Clusters": "clusters.md",
    "Secrets": "secrets.md",
    "Tables": "status-tools.md",
}
"""The pages that a user needs. The other files in `docs/` are reference, which the README lists."""

_FILES = list(PAGES.values())
_WIDEST = 110
_ROLES = {
    "h1": "heading",
    "h2": "heading",
    "h3": "strong",
    "strong": "strong",
    "code": "running",
    "link_url": "accent",
    "table.header": "column",
    "table.border": "rule",
}
_THEME = Theme({f"markdown.{name}": Style(meta={"role": role}) for name, role in _ROLES.items()})


@lru_cache(maxsize=4)
def _rendered(page: str, width: int) -> list[list[Segment]]:
    text = (files("wqtop") / "docs" / page).read_text(encoding="utf-8")
    lines = Console(width=width, theme=_THEME).render_lines(Markdown(text), pad=False)
    return [line for before, line in pairwise([[], *lines]) if _has_text(line) or _has_text(before)]


def _has_text(line: list[Segment]) -> bool:
    return any(segment.text.strip() for segment in line)


class ManualPage(Scroller):
    def __init__(self, follow_link: Callable[[str], object]) -> None:
        super().__init__()
        self._file, self._follow_link = _FILES[0], follow_link

    def show(self, file: str) -> None:
        self._file, self.top = file, 0
        self.redraw()

    def _segments(self) -> list[list[Segment]]:
        return _rendered(self._file, max(min(self.size.width - 2, _WIDEST), 1))

    def on_click(self, event: events.Click) -> None:
        lines = self._segments()
        line = lines[self.top + event.y] if self.top + event.y < len(lines) else []
        up_to_click = Segment.adjust_line_length(line, event.x)
        style = up_to_click[-1].style if up_to_click else None
        if style and style.link:
            self._follow_link(style.link)

    def draw(self, width: int, height: int) -> list[Line]:
        lines = self._segments()

        def line_at(y: int) -> Line:
            """As it is written: the manual's examples only look like secrets."""
            return MARGIN + tuple(
                (masking.Masked(one.text), one.style.meta.get("role", "") if one.style else "") for one in lines[y]
            )

        return self.window(len(lines), line_at, width, height)


class Manual(Screen[None]):
    BINDINGS = [
        bind("escape", "app.pop_screen"),
        *(bind(str(index + 1), f"page({index})") for index in range(9)),
        bind("left,h,shift+tab", "turn(-1)"),
        bind("right,l,tab", "turn(1)"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._text = ManualPage(self._follow_link)
        self.tabs = TabRow(list(PAGES))

    def compose(self) -> ComposeResult:
        yield from (self.tabs, self._text, keys := Bar(id="keys"))
        keys.show(partial(keys_line, (("esc", "Back"), ("left/right", "Page"), ("up/down", "Scroll"), ("q", "Quit"))))

    def on_mount(self) -> None:
        self.watch(self.tabs, "active", lambda: self._text.show(_FILES[self.tabs.index]), init=False)

    def _follow_link(self, link: str) -> None:
        page = link.partition("#")[0]
        if page in _FILES:
            self.action_page(_FILES.index(page))

    def action_page(self, index: int) -> None:
        self.tabs.choose(index)

    def action_turn(self, pages: int) -> None:
        self.tabs.choose(self.tabs.index + pages)
