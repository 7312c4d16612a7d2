"""The line in which a table's filter is typed."""

from typing import Any

from rich.highlighter import Highlighter
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.widgets import Input

from wqtop import words
from wqtop.ui.table import Table

_LONGEST = 100
_EDITING_ACTIONS = {
    binding.key: binding.action
    for binding in Binding.make_bindings(Input.BINDINGS)
    if binding.action.startswith(("cursor", "delete", "home", "end"))
}


class _Printable(Highlighter):
    def highlight(self, text: Text) -> None:
        text.plain = words.printable(text.plain)


class Filter(Input):
    """It lies over the keys while it is open, and narrows its table with each letter."""

    def __init__(self, table: Table[Any]) -> None:
        hint = " Type words to filter by; enter keeps them, esc clears them"
        super().__init__(table.search, hint, _Printable(), max_length=_LONGEST, select_on_focus=False, compact=True)
        self.table = table

    async def edit(self, event: events.Key | events.Paste) -> bool:
        """Applies the input at once, and says whether it was an edit. See `workarounds.bind` for the hurry."""
        if isinstance(event, events.Paste):
            self.insert_text_at_cursor(" ".join(event.text.split())[:_LONGEST])
        elif event.character and event.is_printable:
            self.insert_text_at_cursor(event.character)
        elif event.key in _EDITING_ACTIONS:
            await self.run_action(_EDITING_ACTIONS[event.key])
        else:
            return False
        self.table.search_for(self.value)
        return True
