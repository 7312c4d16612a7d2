"""Work Queue after 7.17.1 can die of a request for its summary: how to know such a manager, and do without one.

It keeps a waiting task that was cancelled in its queue after freeing it, and aborts when it next counts its
categories. A cancel can come at any time, so the version alone decides. Its lists are safe to ask for, and
on this machine its memory is safe to read.
"""

import json
import mmap
import os
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from wqtop.model import RESOURCES, Lists, Manager, TaskCounts
from wqtop.model.manager import COUNTED_KEY
from wqtop.sources.processes.counters import read_counters
from wqtop.sources.processes.proc import PROC, Listener, Process, pids
from wqtop.sources.processes.queues import find_queue
from wqtop.sources.summary import read_manager, release

_LAST_SAFE_RELEASE = (7, 17, 1)
_FIRST_FRAGILE_PROTOCOL = 11
"""Every build from the main branch calls itself 8.0.0, and so does Debian's of 2021, which states no protocol."""
_FRAGILE_CODE = b"hash_table_foreach_ro"
"""A function that came with the check that aborts."""
_LIBRARY = re.compile(rb"/.*/_c?work_queue[^/\n]*\.so$", re.MULTILINE)
_IDENTITY = ("project", "owner", "version", "protocol", "port", "working_dir", "ssl", "starttime", "my_manager")


def is_fragile(manager: Manager) -> bool:
    """Whether a catalog's record or an earlier reply is that of a fragile manager."""
    if manager.engine != "wq" or (release(manager.version) or ()) <= _LAST_SAFE_RELEASE:
        return False
    protocol = json.loads(manager.record).get("protocol")
    return isinstance(protocol, int) and protocol >= _FIRST_FRAGILE_PROTOCOL


class FragileQueue(NamedTuple):
    """One on this machine."""

    process: Process
    address: int | None
    """In the memory of that process. None where the system forbids the look."""
    port: int

    def counters(self) -> dict[str, Any] | None:
        return read_counters(self.process, self.address, self.port) if self.address else None


def fragile_queue(listener: Listener, likely_pid: int | None) -> FragileQueue | None:
    """None unless the program that listens there is fragile. It reads that program's file, whose disk may hang."""
    for pid in sorted(pids(PROC), key=lambda pid: (pid == likely_pid, pid), reverse=True):
        process = Process(PROC, pid)
        descriptors = process.descriptors() if process.belongs_to(listener.uid) else {}
        number = next((fd for fd, target in descriptors.items() if target == f"socket:[{listener.inode}]"), None)
        if number is None:
            continue
        library = _LIBRARY.search(process.read("maps"))
        if not _holds_fragile_code(f"{PROC}/{pid}/root{os.fsdecode(library[0])}" if library else f"{PROC}/{pid}/exe"):
            return None
        address = find_queue(process, number, listener.port)
        has_taskvine = any("/vine-logs/" in target for target in descriptors.values())
        return None if has_taskvine and not address else FragileQueue(process, address, listener.port)
    return None


def _holds_fragile_code(path: str) -> bool:
    with suppress(OSError, ValueError), Path(path).open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ).find(_FRAGILE_CODE) >= 0
    return False


def counted_summary(lists: Lists, known: Manager, counters: dict[str, Any] | None) -> Manager:
    """A summary that is counted from the lists. `known`, a record or an earlier reply, says whose run it is."""
    workers, earlier = lists.workers or (), json.loads(known.record)
    counts: Counter[tuple[str, str]] = Counter()
    for group in lists.groups or ():
        counts[group.category, group.phase] += group.count
    categories: dict[str, dict[str, Any]] = {
        name: {"category": name, "tasks_waiting": counts[name, "waiting"], "tasks_running": counts[name, "running"]}
        for name in sorted({name for name, _ in counts})
    }
    busy = sum(1 for worker in workers if worker.running)
    record = {key: earlier[key] for key in _IDENTITY if key in earlier} | {
        COUNTED_KEY: True,
        "type": "wq_master",
        "categories": list(categories.values()),
        "tasks_waiting": sum(count for (_, phase), count in counts.items() if phase == "waiting"),
        "tasks_running": sum(count for (_, phase), count in counts.items() if phase == "running"),
        "workers_connected": len(workers),
        "workers_total": sum(worker.machines for worker in workers),
        "workers_busy": busy,
        "workers_idle": len(workers) - busy,
    }
    for index, resource in enumerate(RESOURCES):
        record[f"{resource}_total"] = sum(worker.size[index] or 0 for worker in workers)
        record[f"{resource}_inuse"] = sum(worker.used[index] or 0 for worker in workers)
        record[f"{resource}_largest"] = max(((one.largest or one.size)[index] or 0 for one in workers), default=0)
    if counters:  # from its memory, so nothing is missing
        del record[COUNTED_KEY]
        return _read(record | counters)
    if known.reported is None:  # only a catalog's record is ever renewed
        return _read(record)
    record["workers_blocked"] = list(known.blocked_hosts)
    # Counts that move once a minute would make a healthy run look stalled, so they serve only where most tasks fail.
    if (known.tasks.failed or 0) > (known.tasks.succeeded or 0):
        record |= _outcomes(known.tasks)
        for category in known.categories:
            categories.setdefault(category.name, {"category": category.name}).update(_outcomes(category.tasks))
        record["categories"] = list(categories.values())
    return _read(record)


def _read(record: dict[str, Any]) -> Manager:
    for category in record["categories"]:
        category["first_allocation"] = {}  # or it would pass for a manager of 2021, which divides workers otherwise
    return read_manager(record)


def _outcomes(tasks: TaskCounts) -> dict[str, int]:
    return {"tasks_done": tasks.done or 0, "tasks_failed": tasks.failed or 0}
