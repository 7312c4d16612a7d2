"""What the screens that show a Snapshot share."""

from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.message import Message
from textual.screen import Screen

from wqtop.model import Controls, Snapshot
from wqtop.ui.panes.bars import Faults, Hints, Keys, Loading, Summary, failing_sources
from wqtop.ui.panes.notice import Notice, Toast
from wqtop.ui.widgets.table import Table
from wqtop.ui.workarounds import bind, drop_painted_lines

_LONGEST_FILTER = 100
_LIVE_KEYS = (("p", "Pause"), ("r", "Refresh"), ("+/-", "Interval"))
_REPLAY_KEYS = (("p", "Pause"), ("[/]", "Seek"), ("</>", "Event"), ("+/-", "Speed"), (".", "Step"))


class Wanted(Message):
    """A screen has come to the front and needs the Snapshot."""


class Refused(Message):
    """A screen answers a key that it cannot act on."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = text


class View(Screen[None]):
    """A screen of panes between the summary line and the keys, with a filter for its tables."""

    BINDINGS = [
        bind("slash", "search"),
        bind("escape", "back"),
        bind("tab", "app.focus_next"),
        bind("shift+tab", "app.focus_previous"),
    ]
    VERTICAL_BREAKPOINTS = [(0, "-tiny"), (12, "-short"), (20, "-tall")]
    KEYS: ClassVar[Hints]
    MORE_KEYS: ClassVar[Hints]
    """Shown after the keys that steer time, where there is room."""

    def __init__(self) -> None:
        super().__init__()
        self.snapshot = Snapshot(0)
        self._summary, self._faults, self._loading = Summary(), Faults(), Loading()
        self._keys, self._toast = Keys(), Toast()
        self._offered: Hints = ()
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
        yield self._loading
        yield from self.panes()
        yield self._keys
        yield self._toast

    def on_screen_resume(self) -> None:
        self.post_message(Wanted())

    def on_screen_suspend(self) -> None:
        drop_painted_lines(self)

    def show(self, snapshot: Snapshot, controls: Controls, notice: Notice | None) -> None:
        self.snapshot = self._summary.snapshot = snapshot
        self._summary.controls, self._toast.notice = controls, notice
        self._faults.faults = failing_sources(snapshot)
        self._loading.show(snapshot)
        self.offer(self._offered)
        self.present()

    def offer(self, hints: Hints) -> None:
        """Name the keys that only what is now in view has, right after the ways out and to the manual."""
        self._offered = hints
        time = _REPLAY_KEYS if self.snapshot.playback else _LIVE_KEYS
        self._keys.hints = (*self.KEYS[:3], *hints, *self.KEYS[3:], *time, *self.MORE_KEYS)

    def action_search(self) -> None:
        self._searching = self.searched_table()
        self._keys.typed = self._searching.search if self._searching else None

    def take(self, event: events.Key | events.Paste) -> bool:
        """While a filter is being typed. Any key that is not text ends it, and then acts as usual."""
        if (table := self._searching) is None:
            return False
        key, text = event.key if isinstance(event, events.Key) else None, _text_of(event)
        search = _edited(table.search, key, text)
        if search is not None:
            table.search = self._keys.typed = search
            table.rearrange()
        if search is None or key == "escape":
            self._searching = self._keys.typed = None
        return search is not None or key == "enter"

    def action_back(self) -> None:
        table = self.searched_table()
        if table and table.narrowed:
            table.widen()
        elif len(self.app.screen_stack) > 1:
            self.app.pop_screen()


def _text_of(event: events.Key | events.Paste) -> str | None:
    if isinstance(event, events.Paste):
        return event.text
    return event.character if event.is_printable else None


def _edited(search: str, key: str | None, text: str | None) -> str | None:
    """None if the key does not edit."""
    if text is not None:
        return (search + text)[:_LONGEST_FILTER]
    if key in ("backspace", "ctrl+h"):
        return search[:-1]
    return "" if key in ("ctrl+u", "escape") else None
