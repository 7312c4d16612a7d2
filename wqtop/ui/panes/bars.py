"""The single lines around the panes: summary, failing sources and keys."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.reactive import var

from wqtop import words
from wqtop.model import Controls, Fault, Snapshot, State
from wqtop.ui.charts import bar
from wqtop.ui.spans import GLYPHS, Line, joined, plain, shortened, spread, width_of
from wqtop.ui.widgets import age
from wqtop.ui.widgets.canvas import Canvas

Hints = tuple[tuple[str, str], ...]
"""Keys and what they do, the most needed first."""


def _as_many_as_fit(parts: Sequence[Line], width: int) -> Line:
    """The last parts give way."""
    lines = (joined(parts[:count], "  ") for count in range(len(parts), 0, -1))
    return next((line for line in lines if width_of(line) <= width), parts[0])


def _clock(seconds: float) -> str:
    minutes, second = divmod(max(int(seconds), 0), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"


class Summary(Canvas):
    snapshot: var[Snapshot] = var(Snapshot(0))
    controls: var[Controls] = var(Controls())

    def __init__(self) -> None:
        super().__init__()
        self._age = age.Age()

    def compose(self) -> ComposeResult:
        yield self._age

    def watch_snapshot(self, snapshot: Snapshot) -> None:
        heard = None if snapshot.playback else snapshot.catalog_heard
        self._age.tell(None if heard is None else snapshot.at - heard)
        self.redraw()

    def watch_controls(self) -> None:
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        totals = self.snapshot.totals
        right = (*joined([*self._flags(), *self._source()], " "), (" ", ""))
        problems = ((State.STUCK, totals.stuck), (State.WARNING, totals.warning), (State.PENDING, totals.pending))
        figures = [("waiting", totals.waiting), ("running", totals.running), ("workers", totals.workers)]
        if all(status.ended for status in self.snapshot.managers):
            figures = []
        parts: list[Line] = [
            ((" wqtop ", "brand"),),
            plain(words.count(len(self.snapshot.managers), "manager")),
            *(((f"{GLYPHS[state]} {count:,} {state.word}", state.word),) for state, count in problems if count),
            *(((f"{name} ", "dim"), (words.number(amount), "strong")) for name, amount in figures),
        ]
        return [spread(_as_many_as_fit(parts, width - width_of(right) - 1), right, width)]

    def _flags(self) -> list[Line]:
        flags = {" PAUSED ": self.controls.paused, " REC ": self.snapshot.recording}
        return [plain(flag, "flag") for flag, raised in flags.items() if raised]

    def _source(self) -> list[Line]:
        snapshot, controls = self.snapshot, self.controls
        if playback := snapshot.playback:
            position = f"{_clock(snapshot.at - playback.start)}/{_clock(playback.end - playback.start)}"
            speed = () if playback.speed == 1 else plain(f"x{playback.speed:g}", "strong")
            return [plain("replay", "warning"), plain(position), speed]
        parts = []
        if controls.interval != Controls().interval:
            parts.append(plain(f"every {controls.interval:g}s", "dim"))
        if snapshot.catalog_heard is not None:
            parts.append(plain("catalog".ljust(len("catalog") + age.WIDTH - 1), "dim"))
        elif snapshot.catalog:
            parts.append(plain("no catalog yet", "dim"))
        return parts


def failing_sources(snapshot: Snapshot) -> tuple[Fault, ...]:
    """That a manager which has ended gives no answer is not a fault."""
    if not snapshot.errors:
        return ()
    ended = {status.key for status in snapshot.managers if status.ended}
    return tuple(fault for fault in snapshot.errors if fault.source not in ended)


class Faults(Canvas):
    """Takes no room while every source answers."""

    faults: var[tuple[Fault, ...]] = var(())

    def watch_faults(self) -> None:
        self.display = bool(self.faults)
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        named = joined(plain(f"{fault.source}: {fault.message}", "warning") for fault in self.faults[:8])
        more = plain(f" e: all {len(self.faults):,} " if len(self.faults) > 1 else " ", "dim")
        return [spread((*plain(f" {GLYPHS[State.WARNING]} ", "warning"), *named), more, width)]


class Loading(Canvas):
    """A progress bar for as long as a log is being read."""

    progress: var[tuple[str, float] | None] = var(None)

    def show(self, snapshot: Snapshot) -> None:
        shares = ((one.name, one.log.progress) for one in snapshot.managers if one.log)
        self.progress = next(((name, share) for name, share in shares if share is not None), None)

    def watch_progress(self) -> None:
        self.display = self.progress is not None
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        if self.progress is None:
            return []
        name, share = self.progress
        text = plain(f" Reading the log of {shortened(name, width // 3)} ")
        drawn = bar([(share, "accent")], 1, max(width - width_of(text) - 6, 0))
        return [spread((*text, *drawn), plain(f"{int(share * 100)}% ", "strong"), width)]


class Keys(Canvas):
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
        return [((" ", ""), *_as_many_as_fit(parts, width - 1))] if parts else []
