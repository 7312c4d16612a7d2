"""What the screens that show a Snapshot share."""

from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.message import Message
from textual.screen import Screen
from textual.widget import Widget

from wqtop.model import Controls, Snapshot
from wqtop.settings import Settings
from wqtop.ui.keys import bind
from wqtop.ui.panes.bars import Faults, Keys, Summary
from wqtop.ui.widgets.table import Table

_LONGEST_FILTER = 100
_LIVE_KEYS = "p Pause, r Refresh, +/- Interval"
_REPLAY_KEYS = "p Pause, [/] Seek, </> Event, +/- Speed, . Step"


class Wanted(Message):
    """A screen has come to the front and needs the Snapshot."""


class View(Screen[None]):
    BINDINGS = [
        bind("slash", "search"),
        bind("escape", "back"),
        bind("tab", "app.focus_next"),
        bind("shift+tab", "app.focus_previous"),
    ]
    VERTICAL_BREAKPOINTS = [(0, "-tiny"), (12, "-short"), (20, "-tall")]
    KEYS: ClassVar[str]

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.snapshot = Snapshot(0)
        self._summary, self._faults = Summary(saving=settings.record is not None), Faults()
        self._keys = Keys(self.KEYS.format(time=_REPLAY_KEYS if settings.replay else _LIVE_KEYS))
        self._searching: Table[Any] | None = None

    def panes(self) -> ComposeResult:
        raise NotImplementedError

    def present(self) -> None:
        """Hand `self.snapshot` to the panes."""

    def command(self) -> str | None:
        """The advised command in view."""
        return None

    def searched_table(self) -> Table[Any] | None:
        return self.focused if isinstance(self.focused, Table) else None

    def compose(self) -> ComposeResult:
        yield self._summary
        yield self._faults
        yield from self.panes()
        yield self._keys

    def on_screen_resume(self) -> None:
        self.post_message(Wanted())

    def on_screen_suspend(self) -> None:
        """Textual keeps the painted lines of its last thousand widgets, even closed ones. A refresh drops them."""
        for widget in self.walk_children(Widget, with_self=True):
            widget.refresh()

    def show(self, snapshot: Snapshot, controls: Controls) -> None:
        self.snapshot = self._summary.snapshot = snapshot
        self._summary.controls, self._faults.faults = controls, snapshot.errors
        self.present()

    def action_search(self) -> None:
        self._searching = self.searched_table()
        self._keys.typed = self._searching.search if self._searching else None

    def take(self, event: events.Key | events.Paste) -> bool:
        """While a filter is being typed. Any key that is not text ends it, and then acts as usual."""
        if (table := self._searching) is None:
            return False
        name = event.key if isinstance(event, events.Key) else None
        text = event.text if isinstance(event, events.Paste) else event.character if event.is_printable else None
        if text is None and name not in ("backspace", "ctrl+h", "ctrl+u", "escape"):
            self._searching = self._keys.typed = None
            return name == "enter"
        erased = "" if name in ("ctrl+u", "escape") else table.search[:-1]
        table.search = erased if text is None else (table.search + text)[:_LONGEST_FILTER]
        table.rearrange()
        self._searching, self._keys.typed = (None, None) if name == "escape" else (table, table.search)
        return True

    def action_back(self) -> None:
        table = self.searched_table()
        if table and table.narrowed:
            table.widen()
        elif len(self.app.screen_stack) > 1:
            self.app.pop_screen()
