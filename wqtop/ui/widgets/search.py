"""The line on which a filter is typed."""

from typing import Any

from textual.binding import Binding
from textual.widgets import Input

from wqtop.ui.widgets.table import Table


class Search(Input):
    BINDINGS = [Binding("escape", "leave(False)"), Binding("enter,up,down,tab", "leave(True)")]

    def __init__(self, table: Table[Any]) -> None:
        hint = f"filter {table.TITLE.lower()}: enter keeps it, esc clears it"
        super().__init__(table.search, placeholder=hint, compact=True, max_length=200, select_on_focus=False)
        self.cursor_blink = False
        self._table = table

    def on_input_changed(self, event: Input.Changed) -> None:
        self._search(event.value)

    def action_leave(self, keep: bool) -> None:
        self._search(self.value if keep else "")
        self._table.focus()

    def on_blur(self) -> None:
        self.remove()

    def _search(self, text: str) -> None:
        if text != self._table.search:
            self._table.search = text
            self._table.rearrange()
