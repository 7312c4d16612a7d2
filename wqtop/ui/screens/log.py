"""Every manager's events, and every source that is failing."""

from textual.app import ComposeResult

from wqtop.model import Fault
from wqtop.settings import Settings
from wqtop.ui.panes.history import Events
from wqtop.ui.screens.base import View
from wqtop.ui.spans import plain
from wqtop.ui.widgets.columns import Column, label
from wqtop.ui.widgets.table import Table


class _Sources(Table[Fault]):
    TITLE = "Failing sources"

    def __init__(self) -> None:
        why: Column[Fault] = Column(
            "WHY", 30, lambda one, _: plain(one.message, "warning"), text=lambda one: one.message
        )
        super().__init__([label("SOURCE", lambda fault: fault.source, 16), why], id="sources")

    def key_of(self, row: Fault) -> Fault:
        return row


class Log(View):
    KEYS = (("esc", "Back"), ("?", "Help"), ("/", "Filter"), ("y", "Copy"))
    MORE_KEYS = (("tab", "Pane"), ("q", "Quit"))

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.events, self.sources = Events(with_managers=True), _Sources()

    def panes(self) -> ComposeResult:
        yield from (self.events, self.sources)

    def present(self) -> None:
        self.events.show(self.snapshot.events[::-1])
        self.sources.display = bool(self.snapshot.errors)
        self.sources.show(self.snapshot.errors)

    def command(self) -> str | None:
        event = self.events.selected
        return event.command if event else None
