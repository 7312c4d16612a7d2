"""Which manager is shown, for how long it has been so, and how fresh its figures are."""

from textual.app import ComposeResult

from wqtop import words
from wqtop.model import Status
from wqtop.ui.panes.figures import ENGINES
from wqtop.ui.spans import GLYPHS, Line, badge, joined, plain, spread, width_of
from wqtop.ui.widgets import age
from wqtop.ui.widgets.canvas import Canvas

_WIDE = 110


def title_of(status: Status) -> str:
    version = f"{ENGINES[status.manager.engine]} {words.name(status.manager.version or '')}".strip()
    return " · ".join(filter(None, (words.name(status.name), status.place and words.name(status.place), version)))


def stuck_for(status: Status) -> str | None:
    """In whole minutes, so that it seldom repaints."""
    if status.since is None or status.heard is None:
        return None
    seconds = status.heard - status.since
    if seconds < 120:
        return "<1m" if seconds < 60 else "1m"
    return words.age(seconds)


def freshness(status: Status, width: int, lead: Line = ()) -> Line:
    """Ends in room for the age that `tell_age` keeps."""
    parts = [lead]
    if lasted := stuck_for(status):
        parts.append(plain(f"{GLYPHS[status.state]} stuck for {lasted}", "stuck"))
    if status.uptime is not None:
        parts.append(plain(f"{'ran' if status.ended else 'up'} {words.duration(status.uptime)}", "dim"))
    left = ((" ", ""), *joined(parts))
    right = joined([_how_often(status), _source(status)])
    if width_of(left) + width_of(right) >= width:
        right = _source(status)
    return spread(left, ((" ", ""), *right), width)


def _how_often(status: Status) -> Line:
    if not status.period or status.ended:
        return ()
    what = "task list" if status.period == status.lists.period else "updates"
    return plain(f"{what} every {words.age(status.period)}", "dim")


def _source(status: Status) -> Line:
    if status.heard is None:
        return plain("file, no date " if status.source.is_saved else "no answer yet ", _trust(status))
    word = "answered" if status.source.is_direct else status.source
    return plain(word + " " * age.WIDTH, _trust(status))


def tell_age(widget: age.Age, status: Status | None, now: float) -> None:
    if status is None or status.dated is None:
        widget.tell(None)
    else:
        widget.tell(now - status.dated, _trust(status))


def _trust(status: Status) -> str:
    return "warning" if status.trouble and not status.ended else "dim"


class Headline(Canvas):
    def __init__(self) -> None:
        super().__init__()
        self._status: Status | None = None
        self._listed = True
        self._age = age.Age()

    def compose(self) -> ComposeResult:
        yield self._age

    def show(self, status: Status, now: float, *, listed: bool = True) -> None:
        self._status, self._listed = status, listed
        tell_age(self._age, status, now)
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        if (status := self._status) is None:
            return []
        state = () if stuck_for(status) else badge(status.state)
        state = state if self._listed else plain("no longer listed", "warning")
        name = plain(title_of(status) if width >= _WIDE else words.name(status.name), "strong")
        return [freshness(status, width, joined([name, state]))]
