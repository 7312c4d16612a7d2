"""Textual's tabs, chosen by their place in the row."""

from textual.content import Content
from textual.widgets import Tab, Tabs


class TabRow(Tabs, can_focus=False):
    """It never has the focus, so that the keys stay with the panes. Its screen binds those that choose a tab."""

    def __init__(self, labels: list[str], first: int = 0) -> None:
        self._ids = [f"tab-{index}" for index in range(len(labels))]
        self._first = self._ids[first]
        tabs = (Tab(Content(label), id=id) for label, id in zip(labels, self._ids, strict=True))
        super().__init__(*tabs, active=self._first)

    @property
    def index(self) -> int:
        return self._ids.index(self.active or self._first)

    def choose(self, index: int) -> None:
        """The first tab comes after the last."""
        self.active = self._ids[index % len(self._ids)]
