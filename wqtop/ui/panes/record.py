"""The Record tab: every key of the summary, as the manager sent it."""

import json
from collections.abc import Iterator

from textual.reactive import var

from wqtop.model import Status
from wqtop.ui.spans import plain
from wqtop.ui.widgets.columns import Column, label
from wqtop.ui.widgets.table import Table

Entry = tuple[str, str]
_LONGEST_VALUE = 1000


def _flattened(key: str, value: object) -> Iterator[Entry]:
    if isinstance(value, dict) and value:
        for name in sorted(value):
            yield from _flattened(f"{key}.{name}" if key else name, value[name])
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _flattened(f"{key}[{index}]", item)
    elif key:
        yield key, (value if isinstance(value, str) else json.dumps(value))[:_LONGEST_VALUE]


class Record(Table[Entry]):
    TITLE = "Record"

    status: var[Status | None] = var(None)

    def __init__(self) -> None:
        value: Column[Entry] = Column("VALUE", 20, lambda entry, _: plain(entry[1]), text=lambda entry: entry[1])
        super().__init__([label("KEY", lambda entry: entry[0], 24, role="dim"), value], id="record")

    def key_of(self, row: Entry) -> str:
        return row[0]

    def watch_status(self, status: Status | None) -> None:
        self.nothing = ["A log has no summary record." if status and status.log else "It has not answered."]
        record = json.loads(status.manager.record) if status else {}
        if status and status.factories:
            record["~factories"] = [json.loads(factory.record) for factory in status.factories]
        entries = _flattened("", record)
        self.show(sorted(entries, key=lambda entry: "[" in entry[0]))
