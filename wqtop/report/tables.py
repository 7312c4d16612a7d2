"""The tables of work_queue_status and vine_status, with the managers' own figures; and any rows as text or CSV."""

import csv
import io
import json
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec

from wqtop import masking, words
from wqtop.ledger.snapshot import Status
from wqtop.model import Source
from wqtop.settings import TABLES_OF_ONE_MANAGER
from wqtop.sources.jx import Record

Cell = str | float | None
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")

# A column's title, and the keys under which the engines and versions report it.
_COLUMNS: dict[str, dict[str, tuple[str, ...]]] = {
    "managers": {
        "PROJECT": ("project",),
        "HOST": ("name",),
        "PORT": ("port",),
        "WAITING": ("tasks_waiting",),
        "RUNNING": ("tasks_running",),
        "COMPLETE": ("tasks_complete", "tasks_done"),
        "WORKERS": ("workers", "workers_connected"),
        "OWNER": ("owner",),
        "TYPE": ("type",),
    },
    "workers": {
        "HOST": ("hostname",),
        "ADDRESS": ("address_port", "addrport"),
        "COMPLETED": ("total_tasks_complete",),
        "RUNNING": ("total_tasks_running",),
        "CORE_USE": ("cores_inuse",),
        "CORE_ALL": ("cores_total",),
        "MEM_USE": ("memory_inuse",),
        "MEM_ALL": ("memory_total",),
        "DISK_USE": ("disk_inuse",),
        "DISK_ALL": ("disk_total",),
        "GPUS_USE": ("gpus_inuse",),
        "GPUS_ALL": ("gpus_total",),
    },
    "tasks": {
        "ID": ("taskid", "task_id"),
        "STATE": ("state",),
        "PRIORITY": ("priority",),
        "HOST": ("host",),
        "COMMAND": ("command",),
        "CORES": ("cores",),
        "MEMORY": ("memory",),
        "DISK": ("disk",),
        "GPUS": ("gpus",),
        "CATEGORY": ("category",),
    },
    "categories": {
        "CATEGORY": ("category",),
        "DISPATCHED": ("tasks_on_workers",),
        "WAITING": ("tasks_waiting",),
        "COMPLETE": ("tasks_done",),
        "FIT-WORKERS": ("workers_able",),
        "MAX-CORES": ("max_cores",),
        "MAX-MEMORY": ("max_memory",),
        "MAX-DISK": ("max_disk",),
        "MAX-GPUS": ("max_gpus",),
    },
    "resources": {
        "MANAGER": ("project",),
        "CORES": ("cores_total",),
        "CORES_INUSE": ("cores_inuse",),
        "MEM(GB)": ("memory_total",),
        "MEM_INUSE(GB)": ("memory_inuse",),
        "GPUS": ("gpus_total",),
        "GPUS_INUSE": ("gpus_inuse",),
    },
    "capacity": {
        "MANAGER": ("project",),
        "TASKS": ("capacity_tasks",),
        "CORES": ("capacity_cores",),
        "MEMORY": ("capacity_memory",),
        "DISK": ("capacity_disk",),
    },
}


def lines(table: str, managers: Sequence[Status], form: str) -> Iterator[str]:
    if form == "json":
        records = ",\n".join(as_json(record) for status in managers for record in _records(table, status))
        yield masking.Masked(f"[{records}]")
        return
    names_manager = table in TABLES_OF_ONE_MANAGER and (len(managers) > 1 or form == "csv")
    header = [*_COLUMNS[table], "MANAGER"] if names_manager else list(_COLUMNS[table])
    rows = []
    for status in managers:
        for record in _records(table, status):
            row = [_cell(record, title, keys) for title, keys in _COLUMNS[table].items()]
            rows.append([*row, status.name] if names_manager else row)
    yield from as_csv(header, rows) if form == "csv" else as_text(header, rows)


def has_only_a_log(status: Status) -> bool:
    return status.run.source is Source.LOG and not msgspec.json.decode(status.run.manager.record)


def _records(table: str, status: Status) -> list[Record]:
    if table in ("workers", "tasks"):
        listed = status.run.lists.worker_records if table == "workers" else status.run.lists.task_records
        return [msgspec.json.decode(record) for record in listed]
    record: Record = msgspec.json.decode(status.run.manager.record)
    if table != "categories":
        host = {"name": status.run.host} if status.run.host else {}
        return [host | record] if record else []
    categories = record.get("categories")
    return [one for one in categories if isinstance(one, dict)] if isinstance(categories, list) else []


def _cell(record: Record, title: str, keys: Sequence[str]) -> Cell:
    value = next((record[key] for key in keys if key in record), None)
    if title == "PRIORITY" and isinstance(value, str):  # the one number that managers send as text
        with suppress(ValueError, msgspec.MsgspecError):
            value = msgspec.json.decode(value, type=int | float)
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 2**63:
        return int(round(value / 1024, 1)) if title.endswith("(GB)") else value
    return value if isinstance(value, str) else None


def as_json(value: object, indent: int | None = None) -> str:
    """Masked text by text, since a mask over the whole could take a quotation mark with it."""
    return masking.Masked(json.dumps(masking.mask_json(value), indent=indent))


def as_text(header: Sequence[str], rows: Sequence[Sequence[Cell]], *, separators: bool = False) -> Iterator[str]:
    """Aligned lines, with nothing cut off. Numbers stand to the right; without `separators` they are bare, for awk."""

    def shown(cell: Cell) -> str:
        if isinstance(cell, str):
            return words.printable(cell) or words.UNKNOWN
        return words.number(cell) if separators or cell is None else str(cell)

    columns = []
    for index, title in enumerate(header):
        texts = [title, *(shown(row[index]) for row in rows)]
        width = max(map(_width, texts))
        is_text = any(isinstance(row[index], str) and row[index] != words.UNSEEN for row in rows)
        columns.append([text + " " * (width - _width(text)) if is_text else text.rjust(width) for text in texts])
    for line in zip(*columns, strict=True):
        yield masking.Masked("  ".join(line).rstrip())


def _width(text: str) -> int:
    """In a terminal's cells."""
    if text.isascii():
        return len(text)
    spacing = (char for char in text if unicodedata.category(char) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def as_csv(header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Iterator[str]:
    """Lines of CSV. Text is always quoted, whatever the reader's separator, and never begins like a formula."""
    for row in (header, *rows):
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="").writerow(map(without_formula, row))
        yield masking.Masked(line.getvalue())


def without_formula(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    text = words.printable(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
