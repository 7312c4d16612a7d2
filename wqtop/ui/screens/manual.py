"""The manual, a page to a tab."""

from textual.app import ComposeResult
from textual.screen import Screen

from wqtop.ui.panes.bars import Keys
from wqtop.ui.panes.manual_page import ManualPage
from wqtop.ui.widgets.tabs import NUMBERED, Tabs
from wqtop.ui.workarounds import bind

PAGES = {
    "Keys": "screen.md",
    "Verdicts": "verdicts.md",
    "Flags": "command-line.md",
    "Sources": "sources.md",
    "Logs": "logs.md",
    "Clusters": "clusters.md",
    "JSON": "json.md",
    "Tables": "status-tools.md",
    "Replay": "recordings.md",
    "Speed": "performance.md",
    "Code": "architecture.md",
}


class Manual(Screen[None]):
    BINDINGS = [
        bind("escape", "app.pop_screen"),
        *(bind(str(index + 1), f"page({index})") for index in range(NUMBERED)),
        bind("left,h,shift+tab", "turn(-1)"),
        bind("right,l,tab", "turn(1)"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._files = list(PAGES.values())
        self.tabs, self._text = Tabs(list(PAGES), self._turn_to_page), ManualPage(self._files[0], self._follow_link)

    def compose(self) -> ComposeResult:
        yield self.tabs
        yield self._text
        yield Keys((("esc", "Back"), ("left/right", "Page"), ("up/down", "Scroll"), ("q", "Quit")))

    def _turn_to_page(self) -> None:
        self._text.page = self._files[self.tabs.active]

    def _follow_link(self, link: str) -> None:
        page = link.partition("#")[0]
        if page in self._files:
            self.action_page(self._files.index(page))

    def action_page(self, index: int) -> None:
        self.tabs.active = index

    def action_turn(self, pages: int) -> None:
        self.tabs.active += pages
