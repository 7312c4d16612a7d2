"""The manual, a page to a tab."""

from importlib.resources import files

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Markdown

from wqtop.ui.panes.bars import Keys
from wqtop.ui.widgets.tabs import NUMBERED, Tabs
from wqtop.ui.workarounds import bind

PAGES = {
    "Keys": "screen.md",
    "Verdicts": "verdicts.md",
    "Flags": "command-line.md",
    "Local": "own-managers.md",
    "Logs": "logs.md",
    "Cluster": "clusters.md",
    "Tools": "status-tools.md",
    "Sources": "sources.md",
    "Replay": "recordings.md",
    "Speed": "performance.md",
    "Code": "architecture.md",
}


class _Page(VerticalScroll):
    BINDINGS = [
        bind("j", "scroll_down"),
        bind("k", "scroll_up"),
        bind("g", "scroll_home"),
        bind("G", "scroll_end"),
    ]


class Manual(Screen[None]):
    BINDINGS = [
        bind("escape", "app.pop_screen"),
        *(bind(str(index + 1), f"page({index})") for index in range(NUMBERED)),
        bind("left,h,shift+tab", "turn(-1)"),
        bind("right,l,tab", "turn(1)"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.tabs, self._text = Tabs(list(PAGES), lambda: self.call_later(self._load)), Markdown(open_links=False)

    def compose(self) -> ComposeResult:
        yield self.tabs
        yield _Page(self._text)
        yield Keys((("esc", "Back"), ("left/right", "Page"), ("up/down", "Scroll"), ("q", "Quit")))

    async def on_mount(self) -> None:
        await self._load()

    async def _load(self) -> None:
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
