"""What the screens that show a Snapshot share."""

from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.message import Message
from textual.screen import Screen

from wqtop.model import Snapshot, Wishes
from wqtop.settings import Settings
from wqtop.ui.panes.bars import Faults, Keys, Summary
from wqtop.ui.widgets.table import Table

_LIVE_KEYS = "p Pause, r Refresh, +/- Interval"
_REPLAY_KEYS = "p Pause, [/] Seek, </> Event, +/- Speed, . Step"


class Wanted(Message):
    """A screen has come to the front and needs the Snapshot."""


class View(Screen[None]):
    BINDINGS = [Binding("slash", "search"), Binding("escape", "back")]
    VERTICAL_BREAKPOINTS = [(0, "-tiny"), (12, "-short"), (20, "-tall")]
    KEYS: ClassVar[str]

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.snapshot = Snapshot(0)
        self._summary, self._faults = Summary(), Faults()
        self._summary.saving = settings.record is not None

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
        yield Keys(self.KEYS.format(time=_REPLAY_KEYS if self.settings.replay else _LIVE_KEYS))

    def on_screen_resume(self) -> None:
        self.post_message(Wanted())

    def show(self, snapshot: Snapshot, wishes: Wishes) -> None:
        self.snapshot = self._summary.snapshot = snapshot
        self._summary.wishes, self._faults.faults = wishes, snapshot.errors
        self.present()

    def action_search(self) -> None:
        from wqtop.ui.widgets.search import Search  # Textual's Input is slow to import

        if table := self.searched_table():
            self.mount(search := Search(table))
            self.set_focus(search)

    def action_back(self) -> None:
        table = self.searched_table()
        if table and table.narrowed:
            table.widen()
        elif len(self.app.screen_stack) > 1:
            self.app.pop_screen()
