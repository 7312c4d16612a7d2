"""A summary record of any engine and version, as a Manager or a Factory.

Many of a manager's counters do not mean what their names say. They are corrected here.
"""

import ipaddress
import math
import re
from collections.abc import Iterable
from typing import get_args

import msgspec
from msgspec.structs import replace

from wqtop.model import RESOURCES, Category, Engine, Factory, Manager, Resources, TaskCounts, WorkerCounts
from wqtop.model.manager import COUNTED_KEY, Allocation, Application
from wqtop.sources.jx import LARGEST_NUMBER, Fields, Record

MANAGER_TYPES: dict[str, Engine] = {"wq_master": "wq", "wq_manager": "wq", "vine_manager": "vine"}
FACTORY_TYPES: dict[str, Engine] = {"wq_factory": "wq", "vine_factory": "vine"}

_ACTIVITIES = {
    "time_application": "application",
    "time_send": "sending",
    "time_receive": "receiving",
    "time_status_msgs": "status",
    "time_internal": "internal",
    "time_polling": "waiting",
}
_MAXIMA = tuple(f"max_{resource}" for resource in RESOURCES)
_MOST_GPUS_PER_TASK = 64
_DEBIANS_RELEASE = (7, 3)  # it is from the main branch of that time, and states no protocol


def read_record(record: Record, *, typed: bool = True) -> Manager | Factory | None:
    """A manager, a factory, or None for the catalog's other types. Unless `typed`, a manager's type may be missing."""
    kind = Fields(record).text("type")
    if kind in FACTORY_TYPES:
        return _read_factory(record, FACTORY_TYPES[kind])
    if kind in MANAGER_TYPES:
        return read_manager(record)
    if kind is not None or typed:
        return None
    has_counts = "tasks_waiting" in record or "tasks_running" in record or "categories" in record
    return read_manager(record) if has_counts and "category" not in record else None


def newest(records: Iterable[Manager | Factory | None]) -> tuple[tuple[Manager, ...], tuple[Factory, ...]]:
    """The newest record of each address and port, in a steady order. A catalog also keeps those of earlier runs."""
    dated = sorted(filter(None, records), key=lambda known: known.reported or 0)
    by_key = {known.key: known for known in dated if known.key}
    ordered = [by_key[key] for key in sorted(by_key)]
    return (
        tuple(known for known in ordered if isinstance(known, Manager)),
        tuple(known for known in ordered if isinstance(known, Factory)),
    )


def read_manager(record: Record) -> Manager:
    fields = Fields(record)
    engine = MANAGER_TYPES.get(fields.text("type") or "")
    version = fields.text("version")
    numbered = release(version)
    # In 7.2 to 7.4, "whole queue" is a total and no category.
    listed = [part for part in fields.parts("categories") if part.text("category") not in (None, "whole queue")]
    categories = tuple({category.name: category for category in map(_read_category, listed)}.values())
    tasks = _read_tasks(fields, engine, categories)
    used = fields.resources("{}_inuse")
    resized, resent = _read_retries(fields, tasks)
    port = fields.count("port")
    upstream = re.fullmatch(r"\[?(.+?)\]?:(\d{1,5})", fields.text("my_manager", "my_master") or "")
    blocked = record.get("workers_blocked", record.get("workers_blacklisted"))  # a mere count up to 6.1
    requested = fields.resources("tasks_total_{}").minus(used)
    if (requested.gpus or 0) > _MOST_GPUS_PER_TASK * (tasks.waiting or 0):  # Debian's build can report garbage
        requested = requested._replace(gpus=None)
    spent, well_spent = fields.seconds("time_workers_execute"), fields.seconds("time_workers_execute_good")
    manager = Manager(
        record=msgspec.json.encode(record),
        project=fields.text("project"),
        owner=fields.text("owner"),
        engine=engine,
        version=version and version.removesuffix(" FINAL"),
        release=_DEBIANS_RELEASE if numbered == (8, 0, 0) and "protocol" not in record else numbered,
        framework=next((name for name in get_args(Application) if name == record.get("framework")), None),
        host=fields.text("name"),
        address=_address(fields.text("address")),
        port=port if port and port < 65_536 else None,
        working_dir=fields.text("working_dir"),
        tls=record["ssl"] if isinstance(record.get("ssl"), bool) else None,
        started=fields.number("starttime") or fields.seconds("time_when_started"),
        reported=fields.number("lastheardfrom"),
        upstream=(upstream[1], int(upstream[2])) if upstream else None,
        tasks=tasks,
        submitted=fields.count("tasks_submitted"),
        dispatched=fields.count("tasks_dispatched"),
        uncollected=fields.count("tasks_with_results"),
        cancelled=fields.count("tasks_cancelled"),
        recoveries=fields.count("tasks_recovery") or 0,
        counts_failed_attempts="tasks_successful" in record,
        exhausted=fields.count("tasks_exhausted_attempts"),
        resized=resized,
        resent=resent,
        workers=_read_workers(fields, engine, numbered),
        blocked_hosts=tuple(host for host in blocked if isinstance(host, str)) if isinstance(blocked, list) else (),
        total=fields.resources("{}_total"),
        used=used,
        cache=fields.number("inuse_cache"),
        largest=fields.resources("{}_largest"),
        requested=requested,
        allocation=_allocation(engine, numbered, listed),
        time=_read_time(fields),
        task_seconds=well_spent,
        wasted_seconds=None if spent is None or well_spent is None else max(spent - well_spent, 0),
        bytes_sent=fields.count("bytes_sent"),
        bytes_received=fields.count("bytes_received"),
        categories=categories,
        garbled=tuple(dict.fromkeys(key for part in (fields, *listed) for key in part.garbled)),
        is_counted=COUNTED_KEY in record,
    )
    return corrected(manager)


def release(version: str | None) -> tuple[int, ...] | None:
    """A version as numbers, such as (7, 16, 4)."""
    found = re.match(r"\d{1,4}(\.\d{1,4}){1,2}", version or "")
    return tuple(map(int, found[0].split("."))) if found else None


def _address(text: str | None) -> str | None:
    """The text if it is a plain IP address. Nothing else is ever connected to, or put in a command."""
    try:
        return None if not text or "%" in text else str(ipaddress.ip_address(text))
    except ValueError:
        return None


def _allocation(engine: Engine | None, version: tuple[int, ...] | None, categories: list[Fields]) -> Allocation:
    if engine == "vine":
        if version is None or version >= (7, 15):
            return "exact"
        return "unrounded" if version >= (7, 7) else "shares"
    if version is not None and version < (7, 3):
        return "whole"
    # Debian's build of 2021 calls itself 8.0, so the keys tell more than the version.
    return "unrequested" if categories and "first_allocation" not in categories[0].record else "shares"


def _read_time(fields: Fields) -> tuple[tuple[str, float], ...]:
    spent = {word: seconds for key, word in _ACTIVITIES.items() if (seconds := fields.seconds(key)) is not None}
    if "sending" in spent and (scheduling := fields.seconds("time_scheduling")):
        spent["scheduling"] = min(scheduling, spent["sending"])
        spent["sending"] -= spent["scheduling"]
    return tuple(spent.items())


def _read_category(fields: Fields) -> Category:
    maxima = [fields.record.get(key) for key in _MAXIMA]
    declared = Resources(*map(_amount, maxima))
    request = _first_request(fields, declared)
    # Work Queue's tasks_running lags, and TaskVine's tasks_on_workers is one short.
    running = [count for key in ("tasks_running", "tasks_on_workers") if (count := fields.count(key)) is not None]
    return Category(
        name=fields.text("category") or "",
        tasks=TaskCounts(
            waiting=fields.count("tasks_waiting"),
            running=max(running, default=None),
            done=fields.count("tasks_done"),
            failed=fields.count("tasks_failed"),
            succeeded=fields.count("tasks_successful", "tasks_done"),
        ),
        request=request,
        workers_able=fields.count("workers_able"),
        learning=any(most and most != first for most, first in zip(declared, request, strict=True)),
        measured=_amounts_marked(maxima, "~"),
        exceeded=_amounts_marked(maxima, ">"),
    )


def _first_request(category: Fields, declared: Resources) -> Resources:
    """What a task's first attempt asks for.

    The first allocation is padded to a share of the largest worker, so it counts only where it is less than declared.
    """
    first = category.record.get("first_allocation")
    if not isinstance(first, dict) or category.count("first_allocation_count") == 0:
        return declared
    tried = Fields(first).resources()
    request = Resources(*(most and min(most, amount or most) for most, amount in zip(declared, tried, strict=True)))
    if tried.cores and tried.cores % 1:  # padding gives whole cores, so this is the category's own, if only a minimum
        return request._replace(cores=tried.cores)
    return request


def _amounts_marked(maxima: list[object], mark: str) -> Resources:
    """The amounts with this mark: '~3200' was seen and '>3200' exceeded, while '64000' is declared and 'na' unknown."""
    return Resources(*(_amount(text[1:]) if isinstance(text, str) and text[:1] == mark else None for text in maxima))


def _amount(value: object) -> float | None:
    try:
        amount = float(value) if isinstance(value, str | int | float) else math.nan
    except (ValueError, OverflowError):
        return None
    if not 0 < amount < LARGEST_NUMBER:
        return None
    return int(amount) if amount.is_integer() else amount


def _read_tasks(fields: Fields, engine: Engine | None, categories: tuple[Category, ...]) -> TaskCounts:
    """The manager's own counts or, where it gives none, the sum over its categories."""

    def or_summed(reported: int | None, figure: str) -> int | None:
        if reported is not None:
            return reported
        known = [value for category in categories if (value := getattr(category.tasks, figure)) is not None]
        return sum(known) if known else None

    done, failed = fields.count("tasks_done", "tasks_complete"), fields.count("tasks_failed")
    succeeded = or_summed(fields.count("tasks_successful"), "succeeded")
    if succeeded is None and failed and fields.record.get("categories") == []:
        succeeded = 0  # a category with a success is always listed
    if succeeded is None and done is not None:
        # tasks_done counts every attempt that came back, and tasks_failed only a task's last.
        succeeded = max(done - (failed or 0) - (fields.count("tasks_exhausted_attempts") or 0), 0)
    # Work Queue's tasks_running lags, and is 0 behind a foreman.
    running = ("tasks_running", "tasks_on_workers") if engine == "vine" else ("tasks_on_workers", "tasks_running")
    return TaskCounts(
        waiting=or_summed(fields.count("tasks_waiting"), "waiting"),
        running=or_summed(fields.count(*running), "running"),
        done=or_summed(done, "done"),
        failed=or_summed(failed, "failed"),
        succeeded=succeeded,
    )


def _read_retries(fields: Fields, tasks: TaskCounts) -> tuple[int, int]:
    """Attempts that were resized, and other repeated dispatches. CCTools counts neither, but its figures imply them."""
    exhausted = fields.count("tasks_exhausted_attempts") or 0
    submitted, dispatched = fields.count("tasks_submitted"), fields.count("tasks_dispatched")
    if submitted is None or dispatched is None or tasks.waiting is None:
        return exhausted, 0
    sent_at_least_once = max(submitted - tasks.waiting - (fields.count("tasks_cancelled") or 0), 0)
    repeats = max(dispatched - sent_at_least_once, 0)
    resized = min(exhausted, repeats)
    return resized, repeats - resized


def _read_workers(fields: Fields, engine: Engine | None, version: tuple[int, ...] | None) -> WorkerCounts:
    connected, machines = fields.count("workers_connected", "workers"), fields.count("workers_total")
    joined, lost = fields.count("workers_joined"), fields.count("workers_lost")
    idled_out, released = fields.count("workers_idled_out"), fields.count("workers_released")
    slow = fields.count("workers_slow", "workers_fast_aborted")

    # TaskVine counts a worker that idled out a second time: as released from 7.8, and as lost from 7.14.6.
    if engine == "vine" and idled_out:
        if version is None or version >= (7, 14, 6):
            lost = lost and max(lost - idled_out, 0)
        elif version >= (7, 8):
            released = released and max(released - idled_out, 0)

    # workers_lost counts every connection that broke. Only as many can have been workers as are unaccounted for.
    dismissed = never_joined = None
    if lost is not None and joined is not None:
        gone = max(joined - sum(count or 0 for count in (connected, idled_out, released, slow)), 0)
        dismissed, never_joined = max(gone - lost, 0), max(lost - gone, 0)
        lost = min(lost, gone)

    return WorkerCounts(
        connected=connected,
        busy=fields.count("workers_busy"),
        idle=fields.count("workers_idle"),
        joined=joined,
        lost=lost,
        idled_out=idled_out,
        released=released,
        machines=machines if machines is not None and connected and not fields.number("cores_total") else connected,
        slow=slow,
        dismissed=dismissed,
        never_joined=never_joined,
    )


def corrected(manager: Manager) -> Manager:
    """The manager with the fields that say which part of its counts is retried attempts or libraries."""
    tasks, submitted = manager.tasks, manager.submitted or 0
    has_libraries = bool(manager.engine_facts.has_libraries)
    # Where attempts are not counted, only a library can fail without any task leaving the queue.
    left_the_queue = max(submitted - tasks.unfinished, 0) + (manager.cancelled or 0)
    libraries_fail = has_libraries and not manager.counts_failed_attempts and (tasks.failed or 0) > left_the_queue
    # Nobody submits a library, so libraries are what runs once every task has succeeded.
    only_libraries_run = has_libraries and 0 < submitted <= (tasks.succeeded or 0)
    manager = replace(manager, overcounted_failures=_overcounted_failures(manager), libraries_fail=libraries_fail)

    categories = []
    for category in manager.categories:
        # A category counts attempts that were retried as failed; the manager counts only a task's last.
        counted = category.tasks.failed or 0
        final = max(counted - manager.resized, 0)
        if manager.final_failures is not None:
            final = min(final, manager.final_failures)
        libraries = (category.tasks.running or 0) if only_libraries_run else 0
        categories.append(replace(category, retried=counted - final, libraries=libraries))
    return replace(manager, categories=tuple(categories))


def _overcounted_failures(manager: Manager) -> int:
    """By how much TaskVine's tasks_failed exceeds the tasks that are gone and did not succeed."""
    tasks = manager.tasks
    if not manager.engine_facts.has_libraries or tasks.failed is None:
        return 0
    not_failed = (tasks.unfinished, manager.uncollected, tasks.succeeded, manager.cancelled)
    truly_failed = max((manager.submitted or 0) - sum(count or 0 for count in not_failed), 0)
    if manager.counts_failed_attempts:  # then it also misses the tasks whose input was missing
        return 0 if manager.submitted is None else tasks.failed - truly_failed
    # Older versions count what was cancelled, and a library that was lost with its worker.
    cancelled = min(manager.cancelled or 0, tasks.failed)
    if manager.resent and manager.categories and manager.submitted:
        return max(tasks.failed - truly_failed, cancelled)
    return cancelled


def _read_factory(record: Record, engine: Engine) -> Factory:
    fields = Fields(record)
    served = [*fields.parts("managers"), *fields.parts("masters"), *fields.parts("foremen")]
    return Factory(
        record=msgspec.json.encode(record),
        key=f"{fields.text('address')} {record.get('port')!s:.20}",  # its port is a negative stand-in
        engine=engine,
        host=fields.text("name", "address"),
        owner=fields.text("owner"),
        reported=fields.number("lastheardfrom"),
        serves=tuple((manager.text("project"), manager.count("port")) for manager in served),
        needed=fields.count("workers_needed"),
        submitted=fields.count("workers_submitted"),
        to_connect=fields.count("workers_to_connect"),
        max_workers=fields.count("max_workers"),
    )
