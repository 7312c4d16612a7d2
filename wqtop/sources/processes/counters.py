"""A Work Queue's own counters, read from the memory of its process, for one that must not be asked for them.

The layout is that of the source after 7.17.1 on a 64-bit machine. Another layout fails the checks, and gives nothing.
"""

import os
import struct
import time
from collections.abc import Iterator
from typing import Any

from wqtop.sources.processes.proc import Process

_QUEUE = struct.Struct("=Qi12x4096x64xQ16xQ8xQ")  # name, port, blocked hosts, categories, counters
_CATEGORY = struct.Struct("=120xQ")  # its counters
_TABLE = struct.Struct("=8xi4xQ")  # the number of buckets, and their address
_ENTRY = struct.Struct("=QQ8xQi")  # key, value, the next entry, and whether it is deleted
_FLAG = struct.Struct("=i")
_COUNTERS = struct.Struct("=20x5I4xI10I14Q")
_NAMES = (
    *("workers_joined", "workers_removed", "workers_released", "workers_idled_out", "workers_fast_aborted"),
    *("workers_lost", "tasks_waiting", "tasks_on_workers", "tasks_running", "tasks_with_results", "tasks_submitted"),
    *("tasks_dispatched", "tasks_done", "tasks_failed", "tasks_cancelled", "tasks_exhausted_attempts"),
    *("time_when_started", "time_send", "time_receive", "time_send_good", "time_receive_good", "time_status_msgs"),
    *("time_internal", "time_polling", "time_application", "time_workers_execute", "time_workers_execute_good"),
    *("time_workers_execute_exhaustion", "bytes_sent", "bytes_received"),
)
_UNFINISHED = ("tasks_waiting", "tasks_on_workers", "tasks_running", "tasks_with_results")
"""Only the categories keep these up to date."""
_OF_A_CATEGORY = (*_UNFINISHED, "tasks_done", "tasks_failed")
_LONGEST_NAME = 1024
_MOST_ENTRIES = 10_000  # a table may change while it is read, and then lead anywhere
_EARLIEST_START = 1.7e9  # 2023, before that source was written


def read_counters(process: Process, address: int, port: int) -> dict[str, Any] | None:
    """Part of a summary record, of the queue at this address. None if it cannot be read, or makes no sense."""
    try:
        with process.memory() as memory:
            return _record(memory.fileno(), address, port)
    except (OSError, OverflowError, ValueError, struct.error):
        return None


def _record(memory: int, address: int, port: int) -> dict[str, Any] | None:
    name, its_port, blocked, categories, counters = _read(memory, address, _QUEUE)
    record: dict[str, Any] = _counters(memory, counters)
    listed: list[dict[str, Any]] = []
    for category, value in _entries(memory, categories):
        own = _counters(memory, *_read(memory, value, _CATEGORY))
        if own["tasks_waiting"] or own["tasks_on_workers"] or own["tasks_done"]:  # as a summary lists them
            listed.append({"category": category} | {key: own[key] for key in _OF_A_CATEGORY})
    record |= {key: sum(one[key] for one in listed) for key in _UNFINISHED}
    # The manager goes on meanwhile. Read last, this cannot make a new task look like one that was sent again.
    record["tasks_submitted"] = _counters(memory, counters)["tasks_submitted"]
    started = record["time_when_started"] // 10**6
    if its_port != port or not _EARLIEST_START < started <= time.time():
        return None
    if record["tasks_waiting"] + sum(one["tasks_done"] for one in listed) > record["tasks_submitted"] + 1:
        return None  # one may be half submitted
    hosts = [host for host, value in _entries(memory, blocked) if _read(memory, value, _FLAG)[0]]
    record |= {"categories": listed, "workers_blocked": hosts, "starttime": started, "port": port}
    return record | {"project": _text(memory, name)} if name else record


def _counters(memory: int, address: int) -> dict[str, int]:
    return dict(zip(_NAMES, _read(memory, address, _COUNTERS), strict=True))


def _entries(memory: int, table: int) -> Iterator[tuple[str, int]]:
    """The key of each entry of a hash table, and the address of its value."""
    count, buckets = _read(memory, table, _TABLE)
    if count > _MOST_ENTRIES:
        raise ValueError("too large a table")
    unread = list(filter(None, _read(memory, buckets, struct.Struct(f"={count}Q"))))
    for _ in range(_MOST_ENTRIES):
        if not unread:
            return
        key, value, following, is_deleted = _read(memory, unread.pop(), _ENTRY)
        unread += filter(None, [following])
        if not is_deleted:
            yield _text(memory, key), value
    raise ValueError("no end to the table")


def _text(memory: int, address: int) -> str:
    return os.pread(memory, _LONGEST_NAME, address).partition(b"\0")[0].decode(errors="replace")


def _read(memory: int, address: int, layout: struct.Struct) -> tuple[int, ...]:
    return layout.unpack(os.pread(memory, layout.size, address))
