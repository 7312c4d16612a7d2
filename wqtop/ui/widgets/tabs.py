"""A row of numbered tabs, without Textual's animation."""

from collections.abc import Callable, Sequence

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
        numbers = [str(index + 1) if index < NUMBERED else "" for index in range(len(self.names))]
        full = [f" {f'{number} {name}'.lstrip()} " for number, name in zip(numbers, self.names, strict=True)]
        named = [f" {name}" if index != self.active else f" {name} " for index, name in enumerate(self.names)]
        numbered = [
            full[index] if index == self.active else f" {number or '·'} " for index, number in enumerate(numbers)
        ]
        labels = next((labels for labels in (full, named) if sum(map(len, labels)) <= width), numbered)
        self._ends = [sum(map(len, labels[: index + 1])) for index in range(len(labels))]
        tabs = tuple((text, "brand" if index == self.active else "dim") for index, text in enumerate(labels))
        return [tabs]
