"""A summary record of any engine and version, as a Manager or a Factory."""

import ipaddress
import math
import re
from collections.abc import Iterable

import msgspec

from wqtop.model import RESOURCES, Category, Engine, Factory, Manager, Resources, TaskCounts
from wqtop.model.manager import Allocation
from wqtop.sources import counters
from wqtop.sources.fields import LARGEST_NUMBER, Fields
from wqtop.sources.jx import Record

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


def read_record(record: Record, *, typed: bool = True) -> Manager | Factory | None:
    """None for the catalog's many other types. A record without a type is a manager's unless `typed`."""
    kind = Fields(record).text("type")
    if kind in FACTORY_TYPES:
        return _read_factory(record, FACTORY_TYPES[kind])
    if kind in MANAGER_TYPES or (kind is None and not typed and _describes_manager(record)):
        return read_manager(record)
    return None


def newest(records: Iterable[Manager | Factory | None]) -> tuple[tuple[Manager, ...], tuple[Factory, ...]]:
    """One record for each address and port, in a steady order. A catalog keeps a run's after the next has begun."""
    dated = sorted(filter(None, records), key=lambda known: known.reported or 0)
    by_key = {known.key: known for known in dated if known.key}
    ordered = [by_key[key] for key in sorted(by_key)]
    return (
        tuple(known for known in ordered if isinstance(known, Manager)),
        tuple(known for known in ordered if isinstance(known, Factory)),
    )


def _describes_manager(record: Record) -> bool:
    return "category" not in record and not record.keys().isdisjoint(("tasks_waiting", "tasks_running", "categories"))


def read_manager(record: Record) -> Manager:
    fields = Fields(record)
    engine = MANAGER_TYPES.get(fields.text("type") or "")
    version = fields.text("version")
    listed = _listed_categories(fields)
    categories = tuple({category.name: category for category in map(_read_category, listed)}.values())
    tasks = counters.read_tasks(fields, engine, categories)
    used = fields.resources("{}_inuse")
    resized, resent = counters.read_retries(fields, tasks)
    manager = Manager(
        record=msgspec.json.encode(record),
        project=fields.text("project"),
        owner=fields.text("owner"),
        engine=engine,
        version=version and version.removesuffix(" FINAL"),
        host=fields.text("name"),
        address=_address(fields.text("address")),
        port=_port(fields.count("port")),
        working_dir=fields.text("working_dir"),
        tls=record["ssl"] if isinstance(record.get("ssl"), bool) else None,
        started=fields.number("starttime") or fields.seconds("time_when_started"),
        reported=fields.number("lastheardfrom"),
        upstream=_upstream(fields.text("my_manager", "my_master")),
        tasks=tasks,
        submitted=fields.count("tasks_submitted"),
        dispatched=fields.count("tasks_dispatched"),
        uncollected=fields.count("tasks_with_results"),
        cancelled=fields.count("tasks_cancelled"),
        counts_failed_attempts="tasks_successful" in record,
        exhausted=fields.count("tasks_exhausted_attempts"),
        resized=resized,
        resent=resent,
        workers=counters.read_workers(fields, engine, release(version)),
        blocked_hosts=_blocked_hosts(record),
        total=fields.resources("{}_total"),
        used=used,
        cache=fields.number("inuse_cache"),
        largest=fields.resources("{}_largest"),
        requested=_requested(fields, tasks, used),
        allocation=_allocation(engine, release(version), listed),
        time=_read_time(fields),
        task_seconds=fields.seconds("time_workers_execute_good"),
        wasted_seconds=_wasted_seconds(fields),
        bytes_sent=fields.count("bytes_sent"),
        bytes_received=fields.count("bytes_received"),
        categories=categories,
        garbled=tuple(dict.fromkeys(key for part in (fields, *listed) for key in part.garbled)),
    )
    return counters.corrected(manager)


def release(version: str | None) -> tuple[int, ...] | None:
    found = re.match(r"\d{1,4}(\.\d{1,4}){1,2}", version or "")
    return tuple(map(int, found[0].split("."))) if found else None


def _address(text: str | None) -> str | None:
    """Only a plain IP address is ever connected to, or put in a command."""
    try:
        return None if not text or "%" in text else str(ipaddress.ip_address(text))
    except ValueError:
        return None


def _port(number: int | None) -> int | None:
    return number if number and number < 65_536 else None


def _upstream(text: str | None) -> tuple[str, int] | None:
    found = re.fullmatch(r"\[?(.+?)\]?:(\d{1,5})", text or "")
    return (found[1], int(found[2])) if found else None


def _blocked_hosts(record: Record) -> tuple[str, ...]:
    hosts = record.get("workers_blocked", record.get("workers_blacklisted"))  # a mere count up to 6.1
    return tuple(host for host in hosts if isinstance(host, str)) if isinstance(hosts, list) else ()


def _requested(fields: Fields, tasks: TaskCounts, used: Resources) -> Resources:
    requested = fields.resources("tasks_total_{}").minus(used)
    # Debian's build can report garbage for GPUs.
    plausible = (requested.gpus or 0) <= _MOST_GPUS_PER_TASK * (tasks.waiting or 0)
    return requested if plausible else requested._replace(gpus=None)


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


def _wasted_seconds(fields: Fields) -> float | None:
    spent, well_spent = fields.seconds("time_workers_execute"), fields.seconds("time_workers_execute_good")
    return None if spent is None or well_spent is None else max(spent - well_spent, 0)


def _listed_categories(fields: Fields) -> list[Fields]:
    """In 7.2 to 7.4, "whole queue" is a total."""
    return [part for part in fields.parts("categories") if part.text("category") not in (None, "whole queue")]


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
        measured=_marked(maxima, "~"),
        exceeded=_marked(maxima, ">"),
    )


def _first_request(category: Fields, declared: Resources) -> Resources:
    """A first allocation is padded to a share of the largest worker, so it only ever lowers what was declared."""
    first = category.record.get("first_allocation")
    if not isinstance(first, dict) or category.count("first_allocation_count") == 0:
        return declared
    tried = Fields(first).resources()
    request = Resources(*(most and min(most, amount or most) for most, amount in zip(declared, tried, strict=True)))
    if tried.cores and tried.cores % 1:  # padding gives whole cores, so this is the category's own, if only a minimum
        return request._replace(cores=tried.cores)
    return request


def _marked(maxima: list[object], mark: str) -> Resources:
    """'64000' is declared, '~3200' was seen, '>3200' was exceeded, and 'na' is unknown."""
    return Resources(*(_amount(text[1:]) if isinstance(text, str) and text[:1] == mark else None for text in maxima))


def _amount(value: object) -> float | None:
    try:
        amount = float(value) if isinstance(value, str | int | float) else math.nan
    except (ValueError, OverflowError):
        return None
    if not 0 < amount < LARGEST_NUMBER:
        return None
    return int(amount) if amount.is_integer() else amount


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
