"""A row of numbered tabs, without Textual's animation."""

from collections.abc import Callable, Sequence

from textual import events
from textual.reactive import var

from wqtop.ui.spans import Line, spread
from wqtop.ui.widgets.canvas import Canvas


class Tabs(Canvas):
    active: var[int] = var(0, init=False)
    beside: var[Line] = var(())
    """Stands at the right end."""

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

    def watch_beside(self) -> None:
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        self.active = next((index for index, end in enumerate(self._ends) if event.x < end), self.active)

    def draw(self, width: int, height: int) -> list[Line]:
        roomy = sum(len(name) + 4 for name in self.names) <= width
        labels = [
            f" {index + 1} {name} " if roomy or index == self.active else f" {index + 1} "
            for index, name in enumerate(self.names)
        ]
        self._ends = [sum(map(len, labels[: index + 1])) for index in range(len(labels))]
        tabs = tuple((text, "brand" if index == self.active else "dim") for index, text in enumerate(labels))
        return [tabs + spread((), self.beside, width - self._ends[-1])]
