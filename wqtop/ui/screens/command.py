"""The copied command, whole and without borders, for terminals that ignore the clipboard sequence."""

import shlex

from textual import events
from textual.app import ComposeResult
from textual.screen import ModalScreen

from wqtop.ui.spans import BLANK, Line, wrapped
from wqtop.ui.widgets.canvas import Canvas

_HINT = "Sent to the clipboard. If your terminal ignores that, select it here, with Shift held down. Any key returns."


def continued(command: str, width: int) -> list[str]:
    """Broken with backslashes, so that it still runs when the lines are pasted together."""
    lines = [""]
    for word in map(shlex.quote, shlex.split(command)):
        if lines[-1] and len(lines[-1]) + len(word) + 1 > width:
            lines[-1] += "\\"
            lines.append("")
        lines[-1] += f"{word} "
    return [line.rstrip() for line in lines]


class _Text(Canvas):
    def __init__(self, command: str) -> None:
        super().__init__(id="copied")
        self._command = command

    def draw(self, width: int, height: int) -> list[Line]:
        command = [line for text in continued(self._command, width - 1) for line in wrapped(text, width, "command", ())]
        lines = [*command, BLANK, *wrapped(_HINT, width, "dim", ())]
        self.styles.height = len(lines) + 2
        return lines


class Copied(ModalScreen[None]):
    def __init__(self, command: str) -> None:
        super().__init__()
        self._command = command

    def compose(self) -> ComposeResult:
        yield _Text(self._command)

    def take(self, event: events.Key | events.Paste) -> bool:
        quits = isinstance(event, events.Key) and event.key in ("q", "ctrl+c")
        if not quits:
            self.app.pop_screen()
        return not quits
