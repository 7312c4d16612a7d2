"""Every manager's events, and every source that is failing."""

from textual.app import ComposeResult

from wqtop.ledger.snapshot import Fault
from wqtop.ui.panes.status import advised_command
from wqtop.ui.panes.time import Events
from wqtop.ui.screens.frame import View, failing_sources
from wqtop.ui.table import Column, Table, name_column, text_column


class EventsScreen(View):
    KEYS = (("esc", "Back"), ("?", "Help"), ("/", "Filter"), ("y", "Copy"))
    MORE_KEYS = (("tab", "Pane"), ("q", "Quit"))

    def __init__(self) -> None:
        super().__init__()
        columns: list[Column[Fault]] = [
            name_column("SOURCE", 16, lambda fault: fault.source),
            text_column("WHY", 30, lambda fault: fault.message, "warning", widens=True),
        ]
        self.sources = Table("Failing sources", columns, key=lambda fault: fault, id="sources")
        self.events = Events(with_managers=True)

    def panes(self) -> ComposeResult:
        yield from (self.events, self.sources)

    def present(self) -> None:
        self.events.show(self.snapshot.events[::-1])
        faults = failing_sources(self.snapshot)
        self.sources.display = bool(faults)
        self.sources.show(faults)

    def command(self) -> str | None:
        """The command that the event's manager needs now, which may no longer be what it needed then."""
        event = self.events.selected
        return advised_command(self.snapshot.find(event.key)) if event else None
