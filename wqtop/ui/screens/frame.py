"""What surrounds the panes of every screen: the summary, failing sources, keys, notices and a copied command."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.message import Message
from textual.reactive import var
from textual.screen import ModalScreen, Screen

from wqtop import masking, words
from wqtop.ledger.snapshot import Event, EventKind, Fault, Snapshot, Status
from wqtop.model import Controls, State
from wqtop.ui.pager import Place
from wqtop.ui.spans import (
    BLANK,
    GLYPHS,
    MARGIN,
    Line,
    Shaded,
    commented,
    fitted,
    joined,
    plain,
    shortened,
    spread,
    width_of,
    wrapped,
)
from wqtop.ui.table import Table
from wqtop.ui.widgets import Age, Canvas, Hints
from wqtop.ui.workarounds import bind, drop_painted_lines

_LONGEST_FILTER = 100
_WRAPPING_SLACK = 24
_LIVE_KEYS = (("p", "Pause"), ("r", "Refresh"), ("+/-", "Interval"))
_REPLAY_KEYS = (("p", "Pause"), ("[/]", "Seek"), ("</>", "Event"), ("+/-", "Speed"), (".", "Step"))
EVENT_ROLES: dict[EventKind, str] = {
    "stuck": "stuck",
    "warning": "warning",
    "cleared": "running",
    "ended": "warning",
    "workers-lost": "warning",
    "recovered": "running",
    "finished": "running",
}
_ALERTS: tuple[EventKind, ...] = ("stuck", "warning", "ended", "finished")
_COPIED = "Sent to the clipboard. If your terminal ignores that, select it here, with Shift held down. Any key returns."
_COPIED_WITH_SECRET = "Sent to the clipboard with its secret, unless your terminal ignores that. Any key returns."


class Notice(NamedTuple):
    """A message just above the keys, for a few seconds. There is only ever one: a stack would hide the verdict."""

    text: str
    seconds: float = 3
    role: str = "strong"
    stuck_key: str | None = None
    """The manager that it calls stuck."""

    def holds(self, snapshot: Snapshot) -> bool:
        if self.stuck_key is None:
            return True
        status = snapshot.find(self.stuck_key)
        return status is not None and status.state is State.STUCK


def alert(events: Sequence[Event]) -> Notice | None:
    """A notice for the last of the events that deserve one."""
    alerts = [event for event in events if event.watched and event.news and event.kind in _ALERTS]
    if not alerts:
        return None
    last = alerts[-1]
    others = f"(+{len(alerts) - 1} more: e) " if len(alerts) > 1 else ""
    text = f"{others}{words.name(last.name)} {last.said}"
    return Notice(text, 8, EVENT_ROLES[last.kind], last.key if last.kind == "stuck" else None)


class CameToFront(Message):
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
        self._summary, self._faults, self._keys, self._toast = Summary(), Faults(), Keys(), Toast()
        self._extra_keys: Hints = ()
        self._searching: Table[Any] | None = None

    def panes(self) -> ComposeResult:
        raise NotImplementedError

    def present(self) -> None:
        """Hand `self.snapshot` to the panes."""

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
        yield from (self._keys, self._toast)

    def on_screen_resume(self) -> None:
        self.post_message(CameToFront())

    def on_screen_suspend(self) -> None:
        drop_painted_lines(self)

    def show(self, snapshot: Snapshot, controls: Controls, notice: Notice | None) -> None:
        self.snapshot = snapshot
        self._summary.show(snapshot, controls)
        self._faults.show(failing_sources(snapshot))
        self._toast.notice = notice
        self.offer_keys(self._extra_keys)
        self.present()

    def offer_keys(self, hints: Hints) -> None:
        """Shows the keys of the pane or row in view, after the first three of KEYS."""
        self._extra_keys = hints
        time = _REPLAY_KEYS if self.snapshot.playback else _LIVE_KEYS
        file = [("o", "File")] if self.place() and not self.snapshot.playback else []
        self._keys.hints = (*self.KEYS[:3], *file, *hints, *self.KEYS[3:], *time, *self.MORE_KEYS)

    def action_search(self) -> None:
        self._searching = self.searched_table()
        self._keys.typed = self._searching.search if self._searching else None

    def take(self, event: events.Key | events.Paste) -> bool:
        """Edits the filter while one is being typed. Any key that does not edit ends it, and then acts as usual."""
        if (table := self._searching) is None:
            return False
        if isinstance(event, events.Paste):
            search = table.search + event.text
        elif event.is_printable:
            search = table.search + (event.character or "")
        elif event.key in ("backspace", "ctrl+h"):
            search = table.search[:-1]
        elif event.key in ("ctrl+u", "escape"):
            search = ""
        else:
            self._searching = self._keys.typed = None
            return event.key == "enter"
        table.search = self._keys.typed = search[:_LONGEST_FILTER]
        table.rearrange()
        if isinstance(event, events.Key) and event.key == "escape":
            self._searching = self._keys.typed = None
        return True

    def action_back(self) -> None:
        table = self.searched_table()
        if table and table.narrowed:
            table.widen()
        elif len(self.app.screen_stack) > 1:
            self.app.pop_screen()


def _as_many_as_fit(parts: Sequence[Line], width: int) -> Line:
    """The parts in one line, without the last ones if they do not fit."""
    lines = (joined(parts[:count], "  ") for count in range(len(parts), 0, -1))
    return next((line for line in lines if width_of(line) <= width), parts[0])


def _clock(seconds: float) -> str:
    minutes, second = divmod(max(int(seconds), 0), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"


class Summary(Canvas):
    """The top line: totals on the left, and on the right where they come from."""

    def __init__(self) -> None:
        super().__init__()
        self._snapshot, self._controls, self._age = Snapshot(0), Controls(), Age()
        self._is_told = False

    def compose(self) -> ComposeResult:
        yield self._age

    def show(self, snapshot: Snapshot, controls: Controls) -> None:
        self._snapshot, self._controls, self._is_told = snapshot, controls, True
        heard = None if snapshot.playback else snapshot.catalog_heard
        self._age.show(None if heard is None else snapshot.at - heard)
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        if not self._is_told:  # a new screen is painted once before it gets the Snapshot
            return []
        managers, totals = self._snapshot.managers, self._snapshot.totals
        parts: list[Line] = [plain(" wqtop ", "brand"), plain(words.count(len(managers), "manager"))]
        problems = {State.STUCK: totals.stuck, State.WARNING: totals.warning, State.PENDING: totals.pending}
        parts += [plain(f"{GLYPHS[state]} {n:,} {state.word}", state.word) for state, n in problems.items() if n]
        if not all(status.ended for status in managers):
            figures = {"waiting": totals.waiting, "running": totals.running, "workers": totals.workers}
            parts += [((f"{name} ", "dim"), (words.number(amount), "strong")) for name, amount in figures.items()]
        flags = {" PAUSED ": self._controls.paused, " REC ": self._snapshot.recording}
        raised = [plain(flag, "flag") for flag, is_raised in flags.items() if is_raised]
        right = joined(raised + self._source(), " ") + MARGIN
        return [spread(_as_many_as_fit(parts, width - width_of(right) - 1), right, width)]

    def _source(self) -> list[Line]:
        snapshot, controls = self._snapshot, self._controls
        if playback := snapshot.playback:
            position = f"{_clock(snapshot.at - playback.start)}/{_clock(playback.end - playback.start)}"
            speed = () if playback.speed == 1 else plain(f"x{playback.speed:g}", "strong")
            return [plain("replay", "warning"), plain(position), speed]
        parts = []
        if controls.interval != Controls().interval:
            parts.append(plain(f"every {controls.interval:g}s", "dim"))
        if snapshot.catalog_heard is not None:
            parts.append(plain("catalog".ljust(len("catalog") + Age.WIDTH - 1), "dim"))
        elif snapshot.catalog:
            parts.append(plain("no catalog yet", "dim"))
        return parts


def failing_sources(snapshot: Snapshot) -> tuple[Fault, ...]:
    """The snapshot's errors, less those of managers that have ended and so cannot answer."""
    if not snapshot.errors:
        return ()
    ended = {status.key for status in snapshot.managers if status.ended}
    return tuple(fault for fault in snapshot.errors if fault.source not in ended)


class Faults(Canvas):
    """The line of failing sources. It takes no room while every source answers."""

    _faults: tuple[Fault, ...] = ()

    def show(self, faults: tuple[Fault, ...]) -> None:
        self._faults, self.display = faults, bool(faults)
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        named = joined(plain(f"{fault.source}: {fault.message}", "warning") for fault in self._faults[:8])
        more = plain(f" e: all {len(self._faults):,} " if len(self._faults) > 1 else " ", "dim")
        return [spread(plain(f" {GLYPHS[State.WARNING]} ", "warning") + named, more, width)]


class Keys(Canvas):
    """The bottom line."""

    typed: var[str | None] = var(None)
    """A filter that is being typed takes the place of the keys."""

    hints: var[Hints] = var(())

    def __init__(self, hints: Hints = ()) -> None:
        super().__init__()
        self.set_reactive(Keys.hints, hints)

    def watch_typed(self) -> None:
        self.redraw()

    def watch_hints(self) -> None:
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        if self.typed is not None:
            typed = ((" / ", "key"), *plain(self.typed), ("_", "strong"))
            return [_as_many_as_fit([typed, plain("enter keeps it, esc clears it", "dim")], width)]
        parts: list[Line] = [((key, "key"), (f" {action}", "dim")) for key, action in self.hints]
        return [MARGIN + _as_many_as_fit(parts, width - 1)] if parts else []


class Toast(Canvas):
    notice: var[Notice | None] = var(None)

    def watch_notice(self) -> None:
        self._reveal(self.notice is not None)
        self.redraw()

    def on_click(self) -> None:
        self._reveal(False)

    def _reveal(self, is_shown: bool) -> None:
        self.display = is_shown
        if isinstance(self.parent, Screen):
            self.parent.set_class(is_shown, "-toast")  # an age that lies on a border would show through

    def draw(self, width: int, height: int) -> list[Line]:
        if self.notice is None:
            return []
        role = self.notice.role
        lines = wrapped(shortened(self.notice.text, 2 * width - _WRAPPING_SLACK), width - 1, role, MARGIN)[:2]
        self.styles.height = max(len(lines), 1)
        shaded = Shaded(role, "shadow")
        return [(("▌", shaded), *((text, shaded) for text, _ in fitted(line, width - 1))) for line in lines]


def continued(command: str, width: int) -> list[str]:
    """The command in lines, broken with backslashes, so that it still runs when they are pasted together."""
    lines = [""]
    for word in re.findall(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|\S)+""", command):  # each with its quotes
        if lines[-1] and len(lines[-1]) + len(word) + 1 > width:
            lines[-1] += "\\"
            lines.append("")
        lines[-1] += f"{word} "
    return [line.rstrip() for line in lines]


class _CommandText(Canvas):
    def __init__(self, command: str) -> None:
        super().__init__(id="copied")
        self._command = command

    def draw(self, width: int, height: int) -> list[Line]:
        shown = words.advised(self._command)
        if shown == self._command:
            parts = map(masking.Masked, continued(shown, width - 1))
            command, note = [line for part in parts for line in wrapped(part, width, "command")], _COPIED
        else:
            command, note = commented(shown.removeprefix("# "), width), _COPIED_WITH_SECRET
        lines = [*command, BLANK, *wrapped(note, width, "dim")]
        self.styles.height = len(lines) + 2
        return lines


class Copied(ModalScreen[None]):
    """The copied command, whole and without borders, for terminals that ignore the clipboard sequence."""

    def __init__(self, command: str) -> None:
        super().__init__()
        self._command = command

    def compose(self) -> ComposeResult:
        yield _CommandText(self._command)

    def take(self, event: events.Key | events.Paste) -> bool:
        quits = isinstance(event, events.Key) and event.key in ("q", "ctrl+c")
        if not quits:
            self.app.pop_screen()
        return not quits
