"""The copied command, whole and without borders, for terminals that ignore the clipboard sequence."""

import re

from textual import events
from textual.app import ComposeResult
from textual.screen import ModalScreen

from wqtop import masking, words
from wqtop.ui.spans import BLANK, Line, commented, wrapped
from wqtop.ui.widgets import Canvas

_COPIED = "Sent to the clipboard. If your terminal ignores that, select it here, with Shift held down. Any key returns."
_COPIED_WITH_SECRET = "Sent to the clipboard with its secret, unless your terminal ignores that. Any key returns."


def continued(command: str, width: int) -> list[str]:
    r"""The command in lines, broken with backslashes, so that it still runs when they are pasted together.

    >>> print(*continued("vine_worker -M 'my run' --cores 16", 25), sep="\n")
    vine_worker -M 'my run' \
    --cores 16
    """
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
    def __init__(self, command: str) -> None:
        super().__init__()
        self._command = command

    def compose(self) -> ComposeResult:
        yield _CommandText(self._command)

    async def take(self, event: events.Key | events.Paste) -> bool:
        quits = isinstance(event, events.Key) and event.key in ("q", "ctrl+c")
        if not quits:
            self.app.pop_screen()
        return not quits
