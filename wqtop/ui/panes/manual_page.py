"""A page of the manual as lines. Textual's own Markdown makes a widget of every table cell, and takes half a second."""

from collections.abc import Callable
from functools import lru_cache
from importlib.resources import files
from itertools import pairwise

from rich.console import Console
from rich.markdown import Markdown
from rich.segment import Segment
from rich.style import Style
from rich.theme import Theme
from textual import events
from textual.reactive import var

from wqtop.ui.spans import Line
from wqtop.ui.widgets.scroller import Scroller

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


def _role(segment: Segment) -> str:
    return str(segment.style.meta.get("role", "")) if segment.style else ""


class ManualPage(Scroller):
    page: var[str] = var("", init=False)

    def __init__(self, page: str, follow_link: Callable[[str], object]) -> None:
        super().__init__()
        self.set_reactive(ManualPage.page, page)
        self._follow_link = follow_link

    def watch_page(self) -> None:
        self.top = 0
        self.redraw()

    def _segments(self) -> list[list[Segment]]:
        return _rendered(self.page, max(min(self.size.width - 2, _WIDEST), 1))

    def on_click(self, event: events.Click) -> None:
        lines = self._segments()
        line = lines[self.top + event.y] if self.top + event.y < len(lines) else []
        up_to_click = Segment.adjust_line_length(line, event.x)
        style = up_to_click[-1].style if up_to_click else None
        if style and style.link:
            self._follow_link(style.link)

    def draw(self, width: int, height: int) -> list[Line]:
        lines = self._segments()
        shown: list[Line] = [
            ((" ", ""), *((segment.text, _role(segment)) for segment in lines[y]))
            for y in self.visible_range(len(lines), height)
        ]
        return self.with_scrollbar(shown, len(lines), width, height)
