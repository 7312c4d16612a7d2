"""A manager's raw record: every key of its summary, as it was sent."""

import json
from collections.abc import Iterator

from textual.app import ComposeResult

from wqtop import masking
from wqtop.ui.panes.status import Headline
from wqtop.ui.screens.frame import View
from wqtop.ui.table import Column, Table, every_row, name_column, text_column

_LONGEST_VALUE = 1000


class RecordScreen(View):
    KEYS = (("esc", "Back"), ("?", "Help"), ("/", "Filter"))
    MORE_KEYS = (("q", "Quit"),)

    def __init__(self, key: str) -> None:
        super().__init__()
        columns: list[Column[tuple[str, str]]] = [
            name_column("KEY", 24, lambda entry: entry[0], "dim", insists=every_row),
            text_column("VALUE", 20, lambda entry: entry[1], widens=True),
        ]
        self._key, self._headline = key, Headline()
        self.record = Table("Record", columns, key=lambda entry: entry[0], id="record")

    def panes(self) -> ComposeResult:
        yield from (self._headline, self.record)

    def present(self) -> None:
        if (status := self.snapshot.find(self._key)) is None:
            return
        self._headline.show(status, self.snapshot.at)
        record = json.loads(status.run.manager.record)
        if status.run.factories:
            record["~factories"] = [json.loads(factory.record) for factory in status.run.factories]
        self.record.if_empty = ["A log has no summary record." if status.run.log else "It has not answered."]
        self.record.show(sorted(_flattened("", masking.mask_json(record)), key=lambda entry: "[" in entry[0]))


def _flattened(key: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for name in sorted(value):
            yield from _flattened(f"{key}.{name}" if key else name, value[name])
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _flattened(f"{key}[{index}]", item)
    elif key:
        yield key, (value if isinstance(value, str) else json.dumps(value))[:_LONGEST_VALUE]
