"""What surrounds the panes of every screen: the summary, failing sources and the keys."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.message import Message
from textual.screen import Screen
from textual.widget import Widget

from wqtop import words
from wqtop.explain.standing import state_word
from wqtop.ledger.snapshot import Fault, Snapshot, Status
from wqtop.model import Controls, State
from wqtop.ui.filter import Filter
from wqtop.ui.pager import Place
from wqtop.ui.spans import GLYPHS, MARGIN, Line, badge, first_that_fits, joined, plain, spread, width_of
from wqtop.ui.table import Table
from wqtop.ui.widgets import Age, Bar, Hints
from wqtop.ui.workarounds import bind, drop_painted_lines

SHORT_HEIGHT, ROOMY_HEIGHT = 12, 30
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
    VERTICAL_BREAKPOINTS = [(0, "-tiny"), (SHORT_HEIGHT, "-short"), (20, "-tall"), (ROOMY_HEIGHT, "-roomy")]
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
        self._counts = _counts(self.snapshot)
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
        if snapshot.managers is not self.snapshot.managers:
            self._counts = _counts(snapshot)
        self.snapshot = snapshot
        heard = None if snapshot.playback else snapshot.catalog_heard
        self._catalog_age.show(None if heard is None else snapshot.at - heard)
        self._summary.show(partial(_summary_line, self._counts, snapshot, controls))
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


def _clock(seconds: float) -> str:
    """A position in a recording.

    >>> _clock(75), _clock(3725)
    ('1:15', '1:02:05')
    """
    minutes, second = divmod(max(int(seconds), 0), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"


def _counts(snapshot: Snapshot) -> list[tuple[int, Line]]:
    """The parts of the top line, with ranks as columns have. States are counted as the rows show them."""
    live = [status for status in snapshot.managers if not status.ended]
    parts = [(3, plain(" wqtop ", "brand")), (6, plain(words.count(len(snapshot.managers), "manager")))]
    states = Counter((one.state, state_word(one)) for one in live if one.state >= State.PENDING)
    for (state, word), count in sorted(states.items(), reverse=True):
        rank = {State.STUCK: 1, State.WARNING: 2}.get(state, 4)
        parts.append((rank, badge(state, f"{count:,} {word}")))
    if failed := sum(one.outcome is not None and one.outcome.kind in ("failed", "died") for one in snapshot.managers):
        parts.append((5, plain(f"✗ {failed:,} ended badly", "warning")))
    if live:
        totals = snapshot.totals
        figures = ((0, totals.waiting, "waiting"), (0, totals.running, "running"), (7, totals.workers, "workers"))
        for rank, amount, name in figures:
            noun = "worker" if (amount, name) == (1, "workers") else name
            parts.append((rank, ((words.number(amount), "strong"), (f" {noun}", "dim"))))
    return parts


def _summary_line(counts: list[tuple[int, Line]], snapshot: Snapshot, controls: Controls, width: int) -> Line:
    """The top line: counts on the left, and on the right where they come from."""
    flags = {" PAUSED ": controls.paused, " REC ": snapshot.recording}
    raised = [plain(flag, "alarm") for flag, is_raised in flags.items() if is_raised]
    right = joined(raised + _source(snapshot, controls), " ") + MARGIN
    ranks = sorted({rank for rank, _ in counts}, reverse=True)
    ways = (joined((part for rank, part in counts if rank <= most), "  ") for most in ranks)
    ways_with_margin = (way if way[0][1] == "brand" else MARGIN + way for way in ways)
    return spread(first_that_fits(ways_with_margin, width - width_of(right) - 2), right, width)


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
    """As many of the keys as fit."""
    parts: list[Line] = [((key, "key"), (f" {action}", "dim")) for key, action in hints]
    return first_that_fits((MARGIN + joined(parts[:count], "  ") for count in range(len(parts), 0, -1)), width)
