"""What surrounds the panes of every screen: the summary, failing sources and the keys."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.message import Message
from textual.screen import Screen
from textual.widget import Widget

from wqtop import words
from wqtop.ledger.snapshot import Fault, Snapshot, Status
from wqtop.model import Controls, State
from wqtop.ui.filter import Filter
from wqtop.ui.pager import Place
from wqtop.ui.spans import GLYPHS, MARGIN, Line, joined, plain, spread, width_of
from wqtop.ui.table import Table
from wqtop.ui.widgets import Age, Bar, Hints
from wqtop.ui.workarounds import bind, drop_painted_lines

_LIVE_KEYS = (("p", "Pause"), ("r", "Refresh"), ("+/-", "Interval"))
_REPLAY_KEYS = (("p", "Pause"), ("[/]", "Seek"), ("</>", "Event"), ("+/-", "Speed"), (".", "Step"))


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

    class CameToFront(Message):
        """It needs the newest Snapshot, since only the screen in front is kept current."""

    def __init__(self) -> None:
        super().__init__()
        self.snapshot = Snapshot(0)
        self._catalog_age = Age()
        self._summary, self._faults, self._keys = Bar(self._catalog_age, id="summary"), Bar(id="faults"), Bar(id="keys")
        self._extra_keys: Hints = ()
        self._filter: Filter | None = None

    def panes(self) -> ComposeResult:
        raise NotImplementedError

    def command(self) -> str | None:
        """The advised command in view."""
        return None

    def place(self) -> Place | None:
        """Where the quote or the task's output in view lies."""
        return None

    def manager(self) -> Status | None:
        """The manager in view."""
        return None

    def room_for_panes(self) -> int:
        return self.size.height - sum(line.display for line in (self._summary, self._faults, self._keys))

    def searched_table(self) -> Table[Any] | None:
        return self.focused if isinstance(self.focused, Table) else None

    def compose(self) -> ComposeResult:
        yield from (self._summary, self._faults)
        yield from self.panes()
        yield self._keys

    def on_screen_resume(self) -> None:
        self.post_message(self.CameToFront())

    def on_screen_suspend(self) -> None:
        drop_painted_lines(self)

    def show(self, snapshot: Snapshot, controls: Controls) -> None:
        """Each screen extends this, to hand the Snapshot to its panes."""
        self.snapshot = snapshot
        heard = None if snapshot.playback else snapshot.catalog_heard
        self._catalog_age.show(None if heard is None else snapshot.at - heard)
        self._summary.show(partial(_summary_line, snapshot, controls))
        faults = failing_sources(snapshot)
        self._faults.display = bool(faults)
        self._faults.show(partial(_faults_line, faults))
        self.offer_keys(self._extra_keys)

    def offer_keys(self, hints: Hints) -> None:
        """Shows the keys of the pane or row in view, after the first three of KEYS."""
        self._extra_keys = hints
        time = _REPLAY_KEYS if self.snapshot.playback else _LIVE_KEYS
        file = [("o", "File")] if self.place() and not self.snapshot.playback else []
        self._keys.show(partial(keys_line, (*self.KEYS[:3], *file, *hints, *self.KEYS[3:], *time, *self.MORE_KEYS)))

    @property
    def pane(self) -> Widget | None:
        """The pane that has the focus, or whose filter has."""
        return self._filter.table if self._filter else self.focused

    async def action_search(self) -> None:
        if table := self.searched_table():
            self._filter = Filter(table)
            await self.mount(self._filter)
            self.set_focus(self._filter)

    async def take(self, event: events.Key | events.Paste) -> bool:
        """Gives input to an open filter. A key that does not edit closes it, and then acts as usual."""
        if (typing := self._filter) is None:
            return False
        if await typing.edit(event) or isinstance(event, events.Paste):
            return True
        if event.key == "escape":
            typing.table.search_for("")
        self._filter = None
        self.set_focus(typing.table)
        await typing.remove()
        return event.key in ("enter", "escape")

    def action_back(self) -> None:
        table = self.searched_table()
        if table and table.narrowed:
            table.clear_filters()
        elif len(self.app.screen_stack) > 1:
            self.app.pop_screen()


def _as_many_as_fit(parts: Sequence[Line], width: int) -> Line:
    """The parts in one line, without the last ones if they do not fit."""
    lines = (joined(parts[:count], "  ") for count in range(len(parts), 0, -1))
    return next((line for line in lines if width_of(line) <= width), parts[0])


def _clock(seconds: float) -> str:
    """A position in a recording.

    >>> _clock(75), _clock(3725)
    ('1:15', '1:02:05')
    """
    minutes, second = divmod(max(int(seconds), 0), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"


def _summary_line(snapshot: Snapshot, controls: Controls, width: int) -> Line:
    """The top line: totals on the left, and on the right where they come from."""
    managers, totals = snapshot.managers, snapshot.totals
    parts: list[Line] = [plain(" wqtop ", "brand"), plain(words.count(len(managers), "manager"))]
    problems = {State.STUCK: totals.stuck, State.WARNING: totals.warning, State.PENDING: totals.pending}
    parts += [plain(f"{GLYPHS[state]} {n:,} {state.word}", state.word) for state, n in problems.items() if n]
    if not all(status.ended for status in managers):
        figures = {"waiting": totals.waiting, "running": totals.running, "workers": totals.workers}
        parts += [((f"{name} ", "dim"), (words.number(amount), "strong")) for name, amount in figures.items()]
    flags = {" PAUSED ": controls.paused, " REC ": snapshot.recording}
    raised = [plain(flag, "alarm") for flag, is_raised in flags.items() if is_raised]
    right = joined(raised + _source(snapshot, controls), " ") + MARGIN
    return spread(_as_many_as_fit(parts, width - width_of(right) - 1), right, width)


def _source(snapshot: Snapshot, controls: Controls) -> list[Line]:
    if playback := snapshot.playback:
        position = f"{_clock(snapshot.at - playback.start)}/{_clock(playback.end - playback.start)}"
        speed = () if playback.speed == 1 else plain(f"x{playback.speed:g}", "strong")
        return [plain("replay", "warning"), plain(position), speed]
    parts = []
    if controls.interval != Controls().interval:
        parts.append(plain(f"every {controls.interval:g}s", "dim"))
    if snapshot.catalog_heard is not None:
        parts.append(plain("catalog".ljust(len("catalog") + Age.WIDTH - 1), "dim"))  # room for its Age
    elif snapshot.catalog:
        parts.append(plain("no catalog yet", "dim"))
    return parts


def failing_sources(snapshot: Snapshot) -> tuple[Fault, ...]:
    """The snapshot's errors, less those of managers that have ended and so cannot answer."""
    if not snapshot.errors:
        return ()
    ended = {status.key for status in snapshot.managers if status.ended}
    return tuple(fault for fault in snapshot.errors if fault.source not in ended)


def _faults_line(faults: Sequence[Fault], width: int) -> Line:
    named = joined(plain(f"{fault.source}: {fault.message}", "warning") for fault in faults[:8])
    more = plain(f" e: all {len(faults):,} " if len(faults) > 1 else " ", "dim")
    return spread(plain(f" {GLYPHS[State.WARNING]} ", "warning") + named, more, width)


@lru_cache(maxsize=8)
def keys_line(hints: Hints, width: int) -> Line:
    return MARGIN + _as_many_as_fit([((key, "key"), (f" {action}", "dim")) for key, action in hints], width - 1)
