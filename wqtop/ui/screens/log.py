"""Every manager's events, and every source that is failing."""

from textual.app import ComposeResult

from wqtop.model import Fault
from wqtop.ui.panes.bars import failing_sources
from wqtop.ui.panes.findings import advised_command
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

    def __init__(self) -> None:
        super().__init__()
        self.events, self.sources = Events(with_managers=True), _Sources()

    def panes(self) -> ComposeResult:
        yield from (self.events, self.sources)

    def present(self) -> None:
        self.events.show(self.snapshot.events[::-1])
        faults = failing_sources(self.snapshot)
        self.sources.display = bool(faults)
        self.sources.show(faults)

    def command(self) -> str | None:
        """What the event's manager needs now, which may no longer be what it needed then."""
        event = self.events.selected
        return advised_command(self.snapshot.find(event.key)) if event else None
