"""A manager's worker and task lists, of either engine."""

import sys
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from wqtop import masking
from wqtop.model import GroupKey, Lists, Phase, Resources, Task, TaskGroup, Worker
from wqtop.sources.jx import Fields, Record, Reply

MAX_WORKERS = 200_000
MAX_TASKS = 2_000_000

# Old managers write a running task's state in lower case. WAITING_RETRIEVAL and all later states are finished tasks.
_PHASES: dict[str, Phase] = {"WAITING": "waiting", "READY": "waiting", "INITIAL": "waiting", "RUNNING": "running"}
_SAMPLE_COMMAND = 200
_SHORT_REPLY_BYTES = 2**18
_FLAT_RECORDS = msgspec.json.Decoder(list[dict[str, str | int | float | None]])


def _records(data: bytes | bytearray, reply: Reply, most: int) -> Iterable[Record]:
    """The reply's records. Most replies are short and plain JSON, which is several times faster to decode whole."""
    if len(data) <= _SHORT_REPLY_BYTES and data.count(b"{") <= most and rb"\u" not in data:
        with suppress(ValueError, msgspec.MsgspecError):
            return _FLAT_RECORDS.decode(data)
    return reply.records_unless_too_many()


def with_workers(lists: Lists, data: bytes | bytearray, *, keep_records: bool = False) -> Lists:
    """`lists` with the workers of a reply to worker_status."""
    reply = Reply(data, MAX_WORKERS)
    workers: dict[str, Worker] = {}
    records, clock = [], lists.clock
    for record in _records(data, reply, MAX_WORKERS):
        fields = Fields(record)
        worker = _read_worker(fields, len(workers))
        workers.setdefault(worker.address, worker)
        clock = fields.seconds("current_time") or clock
        if keep_records:
            records.append(msgspec.json.encode(record))
    reply.require_some(workers)
    return replace(
        lists,
        workers=None if reply.unfinished else tuple(workers[address] for address in sorted(workers)),
        clock=clock,
        faults=lists.faults + tuple(f"worker list: {fault}" for fault in reply.faults),
        worker_records=tuple(records),
    )


def _read_worker(fields: Fields, index: int) -> Worker:
    foreman = fields.text("os") == "foreman"
    size = fields.resources("{}_total")
    started = fields.seconds("start_time")
    return Worker(
        address=fields.text("address_port", "addrport") or f"#{index + 1}",
        host=fields.text("hostname"),
        size=size if any(size) or foreman else Resources(),  # a new worker has yet to say its size
        used=fields.resources("{}_inuse"),
        largest=fields.resources("{}_largest").otherwise(size) if foreman else None,
        machines=(fields.count("workers_total") or int(bool(size.cores))) if foreman else 1,
        running=fields.count("total_tasks_running"),
        done=fields.count("total_tasks_complete"),
        started=int(started) if started else None,
    )


def with_tasks(lists: Lists, data: bytes | bytearray, *, keep_records: bool = False) -> Lists:
    """`lists` with the tasks of a reply to task_status, and with what they tell about its workers."""
    reply = Reply(data, MAX_TASKS)
    tasks, records, clock = [], [], lists.clock
    sizes: dict[Resources, Resources] = {}
    for record in _records(data, reply, MAX_TASKS):
        fields = Fields(record)
        tasks.append(_read_task(fields, sizes))
        clock = fields.seconds("current_time") or clock
        if keep_records:
            records.append(msgspec.json.encode(record))
    reply.require_some(tasks)
    return replace(
        lists,
        workers=lists.workers and _with_their_tasks(lists.workers, tasks),
        groups=None if reply.unfinished else grouped(tasks),
        tasks=tuple(tasks),
        clock=clock,
        faults=lists.faults + tuple(f"task list: {fault}" for fault in reply.faults),
        task_records=tuple(records),
    )


def _with_their_tasks(workers: tuple[Worker, ...], tasks: list[Task]) -> tuple[Worker, ...]:
    held: dict[str, list[Task]] = {}
    for task in tasks:
        if task.worker:
            held.setdefault(task.worker, []).append(task)
    return tuple(_holding(worker, held[worker.address]) if worker.address in held else worker for worker in workers)


def _holding(worker: Worker, tasks: list[Task]) -> Worker:
    """The worker with what its tasks show: its libraries, and how much of its disk is cache."""
    libraries = sum(task.is_library for task in tasks)
    sandboxes = sum(task.size.disk or 0 for task in tasks)
    # The two lists are from different moments, and old managers do not list what a task was given.
    accounted_for = len(tasks) == worker.running and sandboxes
    cache = max(int((worker.used.disk or 0) - sandboxes), 0) if accounted_for else 0
    return replace(worker, libraries=libraries, cache=cache)


def _read_task(fields: Fields, sizes: dict[Resources, Resources]) -> Task:
    """One task. It shares its size and category with the others, since there can be a million."""
    phase = _PHASES.get((fields.text("state") or "").upper(), "finished")
    listed = fields.resources()
    if listed not in sizes:
        sizes[listed] = Resources(*(amount or None for amount in listed))  # 0 and -1 both mean "not requested"
    provides = fields.text("provides_library")
    since = fields.seconds("time_when_submitted" if phase == "waiting" else "time_when_commit_start")
    return Task(
        id=fields.count("task_id", "taskid"),
        phase=phase,
        category=sys.intern(fields.text("category") or "default"),
        size=sizes[listed],
        command=fields.text("command") or "",
        library=provides or fields.text("needs_library"),
        is_library=provides is not None,
        host=fields.text("host"),
        worker=fields.text("addrport", "address_port"),
        since=int(since) if since else None,
    )


def grouped(tasks: Iterable[Task]) -> tuple[TaskGroup, ...]:
    members: dict[GroupKey, list[Task]] = {}
    for task in tasks:
        members.setdefault(task.group, []).append(task)
    # A steady order keeps a recording's changes small.
    return tuple(sorted(map(_group, members.values()), key=lambda group: str(group.key)))


def _group(tasks: list[Task]) -> TaskGroup:
    oldest = min(tasks, key=lambda task: (task.since or 0, task.id or 0))
    ids = [task.id for task in tasks if task.id is not None]
    return TaskGroup(
        category=oldest.category,
        phase=oldest.phase,
        size=oldest.size,
        count=len(tasks),
        library=oldest.library,
        is_library=oldest.is_library,
        first_id=min(ids, default=None),
        last_id=max(ids, default=None),
        oldest=oldest.since,
        newest=max(task.since or 0 for task in tasks) or None,
        command=masking.cut(oldest.command, _SAMPLE_COMMAND),
        host=oldest.host,
        worker=oldest.worker,
    )
