"""A manager's raw record: every key of its summary, as it was sent."""

import json
from collections.abc import Iterator

from textual.app import ComposeResult

from wqtop import masking
from wqtop.ledger.snapshot import Snapshot, Status
from wqtop.model import Controls, Source
from wqtop.ui.screens.one_manager import ManagerView
from wqtop.ui.table import Column, Table, every_row, name_column, text_column

_LONGEST_VALUE = 1000


class RecordScreen(ManagerView):
    KEYS = (("esc", "Back"), ("?", "Help"), ("/", "Filter"))
    MORE_KEYS = (("q", "Quit"),)

    def __init__(self, status: Status) -> None:
        super().__init__(status)
        columns: list[Column[tuple[str, str]]] = [
            name_column("KEY", 24, lambda entry: entry[0], "dim", never_truncate_if=every_row),
            text_column("VALUE", 20, lambda entry: entry[1], widens=True),
        ]
        self.record = Table("Record", columns, key=lambda entry: entry[0], id="record")

    def panes(self) -> ComposeResult:
        yield from (self.headline, self.record)

    def show(self, snapshot: Snapshot, controls: Controls) -> None:
        super().show(snapshot, controls)
        run = self.status.run
        record = json.loads(run.manager.record)
        if run.factories:
            record["~factories"] = [json.loads(factory.record) for factory in run.factories]
        self.record.if_empty = ["A log has no summary record." if run.source is Source.LOG else "It has not answered."]
        self.record.show(sorted(_flattened("", masking.mask_json(record)), key=lambda entry: "[" in entry[0]))


def _flattened(key: str, value: object) -> Iterator[tuple[str, str]]:
    """Each value with its path.

    >>> list(_flattened("", {"port": 9123, "categories": [{"name": "fit"}]}))
    [('categories[0].name', 'fit'), ('port', '9123')]
    """
    if isinstance(value, dict) and value:
        for name in sorted(value):
            yield from _flattened(f"{key}.{name}" if key else name, value[name])
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _flattened(f"{key}[{index}]", item)
    elif key:
        yield key, (value if isinstance(value, str) else json.dumps(value))[:_LONGEST_VALUE]
