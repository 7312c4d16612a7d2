"""The tables of work_queue_status and vine_status: their columns in their order, with the managers' own figures."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec

from wqtop.model import Status
from wqtop.report import grid
from wqtop.report.grid import Cell
from wqtop.settings import TABLES_OF_ONE_MANAGER
from wqtop.sources.jx import Record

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
        yield "[" + ",\n".join(json.dumps(record) for status in managers for record in _records(table, status)) + "]"
        return
    names_manager = table in TABLES_OF_ONE_MANAGER and (len(managers) > 1 or form == "csv")
    header = [*_COLUMNS[table], "MANAGER"] if names_manager else list(_COLUMNS[table])
    rows = [row for status in managers for row in _rows(table, status, names_manager)]
    yield from grid.as_csv(header, rows) if form == "csv" else grid.as_text(header, rows)


def has_only_a_log(status: Status) -> bool:
    return status.source.is_rebuilt and not msgspec.json.decode(status.manager.record)


def _rows(table: str, status: Status, names_manager: bool) -> Iterator[list[Cell]]:
    for record in _records(table, status):
        row = [_cell(record, title, keys) for title, keys in _COLUMNS[table].items()]
        yield [*row, status.name] if names_manager else row


def _records(table: str, status: Status) -> list[Record]:
    if table in ("workers", "tasks"):
        listed = status.lists.worker_records if table == "workers" else status.lists.task_records
        return [msgspec.json.decode(record) for record in listed]
    record: Record = msgspec.json.decode(status.manager.record)
    if table != "categories":
        return [{"name": status.host} | record if status.host else record] if record else []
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
