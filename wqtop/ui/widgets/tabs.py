"""A row of numbered tabs, without Textual's animation."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from textual import events
from textual.reactive import var

from wqtop.ui.spans import Line
from wqtop.ui.widgets.canvas import Canvas

NUMBERED = 9
"""So many tabs have a key of their own."""


class Tabs(Canvas):
    active: var[int] = var(0, init=False)

    def __init__(self, names: Sequence[str], changed: Callable[[], object], active: int = 0) -> None:
        super().__init__()
        self.names = names
        self._changed = changed
        self.set_reactive(Tabs.active, active)
        self._ends: list[int] = []

    def validate_active(self, active: int) -> int:
        return active % len(self.names)

    def watch_active(self) -> None:
        self.redraw()
        self._changed()

    def on_click(self, event: events.Click) -> None:
        self.active = next((index for index, end in enumerate(self._ends) if event.x < end), self.active)

    def draw(self, width: int, height: int) -> list[Line]:
        styles = (self._full, self._named, self._numbered)
        choices = [[style(index) for index in range(len(self.names))] for style in styles]
        labels = next((labels for labels in choices if sum(map(len, labels)) <= width), choices[-1])
        self._ends = list(accumulate(map(len, labels)))
        return [tuple((text, "brand" if index == self.active else "dim") for index, text in enumerate(labels))]

    def _full(self, index: int) -> str:
        return f" {index + 1} {self.names[index]} " if index < NUMBERED else f" {self.names[index]} "

    def _named(self, index: int) -> str:
        return f" {self.names[index]} " if index == self.active else f" {self.names[index]}"

    def _numbered(self, index: int) -> str:
        if index == self.active:
            return self._full(index)
        return f" {index + 1} " if index < NUMBERED else " · "
