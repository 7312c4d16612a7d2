"""A message that lies over the keys for a few seconds. There is only ever one: a stack would hide the verdict."""

from collections.abc import Sequence
from typing import NamedTuple

from textual.reactive import var

from wqtop import words
from wqtop.model import Event, EventKind, Snapshot, State
from wqtop.ui.spans import Line, Shaded, fitted, wrapped
from wqtop.ui.widgets.canvas import Canvas

_ALERT_ROLES: dict[EventKind, str] = {"stuck": "stuck", "ended": "warning", "finished": "running"}
_MOST_LINES = 2


class Notice(NamedTuple):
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
    """For the last of the events that deserve one."""
    alerts = [event for event in events if event.watched and event.news and event.kind in _ALERT_ROLES]
    if not alerts:
        return None
    last = alerts[-1]
    others = f"(+{len(alerts) - 1} more: e) " if len(alerts) > 1 else ""
    text = f"{others}{words.name(last.name)} {last.text}"
    return Notice(text, 8, _ALERT_ROLES[last.kind], last.key if last.kind == "stuck" else None)


class Toast(Canvas):
    notice: var[Notice | None] = var(None)

    def watch_notice(self) -> None:
        self.display = self.notice is not None
        self.redraw()

    def on_click(self) -> None:
        self.display = False

    def draw(self, width: int, height: int) -> list[Line]:
        if self.notice is None:
            return []
        role = self.notice.role
        lines = wrapped(self.notice.text, width - 1, role, ((" ", ""),))[:_MOST_LINES]
        self.styles.height = max(len(lines), 1)
        bar = ("▌", Shaded(role, "shadow"))
        return [(bar, *((text, Shaded(role, "shadow")) for text, _ in fitted(line, width - 1))) for line in lines]
