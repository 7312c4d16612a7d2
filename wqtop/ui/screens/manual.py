"""The manual, a page to a tab."""

from importlib.resources import files

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Markdown

from wqtop.ui.panes.bars import Keys
from wqtop.ui.widgets.tabs import Tabs

PAGES = {
    "Keys": "screen.md",
    "Verdicts": "verdicts.md",
    "Flags": "command-line.md",
    "Tools": "status-tools.md",
    "Sources": "sources.md",
    "Replay": "recordings.md",
    "Speed": "performance.md",
    "Code": "architecture.md",
}


class _Page(VerticalScroll):
    BINDINGS = [
        Binding("j", "scroll_down"),
        Binding("k", "scroll_up"),
        Binding("g", "scroll_home"),
        Binding("G", "scroll_end"),
    ]


class Manual(Screen[None]):
    BINDINGS = [
        Binding("escape,question_mark", "dismiss"),
        *(Binding(str(index + 1), f"page({index})") for index in range(len(PAGES))),
        Binding("left,h,shift+tab", "turn(-1)", priority=True),
        Binding("right,l,tab", "turn(1)", priority=True),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.tabs, self._text = Tabs(list(PAGES)), Markdown(open_links=False)

    def compose(self) -> ComposeResult:
        yield self.tabs
        yield _Page(self._text)
        yield Keys("esc Back, left/right Page, up/down Scroll, q Quit")

    async def on_mount(self) -> None:
        await self.on_tabs_changed()

    async def on_tabs_changed(self) -> None:
        page = list(PAGES.values())[self.tabs.active]
        await self._text.update((files("wqtop") / "docs" / page).read_text(encoding="utf-8"))
        self.query_one(_Page).scroll_home(animate=False)

    def on_markdown_link_clicked(self, event: Markdown.LinkClicked) -> None:
        page = event.href.partition("#")[0]
        if page in PAGES.values():
            self.action_page(list(PAGES.values()).index(page))

    def action_page(self, index: int) -> None:
        self.tabs.active = index

    def action_turn(self, pages: int) -> None:
        self.tabs.active += pages
