"""Every manager's events, and every source that is failing."""

from textual.app import ComposeResult

from wqtop import words
from wqtop.ledger.snapshot import Event, Fault, Snapshot
from wqtop.model import Controls
from wqtop.ui.panes.status import advised_command
from wqtop.ui.screens.frame import View, failing_sources
from wqtop.ui.table import Column, Table, name_column, text_column

_ROLES = {
    "stuck": "stuck",
    **dict.fromkeys(("warning", "ended", "workers-lost"), "warning"),
    **dict.fromkeys(("cleared", "recovered", "finished"), "running"),
}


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
        event_columns: list[Column[Event]] = [
            text_column("TIME", 12, lambda event: words.time_of_day(event.at, "%a %H:%M:%S"), "dim", rank=1),
            name_column("MANAGER", 12, lambda event: event.name),
            text_column("EVENT", 24, lambda event: event.said, lambda one: _ROLES.get(one.kind, ""), widens=True),
        ]
        self.events = Table("Events", event_columns, key=lambda one: (one.at, one.key, one.text), id="events")
        self.events.if_empty = ["Nothing has happened while wqtop watched."]

    def panes(self) -> ComposeResult:
        yield from (self.events, self.sources)

    def show(self, snapshot: Snapshot, controls: Controls) -> None:
        super().show(snapshot, controls)
        self.events.show(snapshot.events[::-1])
        faults = failing_sources(snapshot)
        self.sources.display = bool(faults)
        self.sources.show(faults)

    def command(self) -> str | None:
        """The command that the event's manager needs now, which may no longer be what it needed then."""
        event = self.events.selected
        return advised_command(self.snapshot.find(event.key)) if event else None
