"""A manager's figures, in blocks that the detail pane lays out."""

from collections.abc import Callable

from wqtop import words
from wqtop.model import RESOURCES, Factory, Status
from wqtop.ui.charts import bar
from wqtop.ui.spans import Line, heading, joined, plain, shortened, spread

ENGINES = {"wq": "Work Queue", "vine": "TaskVine", None: ""}
_LABEL = 12
_AMOUNT = 15


def _counts(*figures: tuple[float | None, str]) -> Line:
    return joined(
        ((words.number(amount), "strong" if amount else "dim"), (f" {name}", "dim")) for amount, name in figures
    )


def _gauge(name: str, share: float | None, amount: str, role: str, width: int, label: int, room: int) -> Line:
    drawn = bar([(share or 0, role)], 1, max(width - label - room - 1, 0))
    return spread((*plain(name.ljust(label), "dim"), *drawn), plain(amount), width)


def _progress(status: Status, width: int) -> tuple[Line, str]:
    tasks = status.tasks
    parts = [(tasks.succeeded or 0, "running"), (tasks.failed or 0, "stuck"), (tasks.running or 0, "busy")]
    total = sum(amount for amount, _ in parts) + (tasks.waiting or 0)
    return bar(parts, total, width), f"{(total - tasks.unfinished) * 100 // total:.0f}% ended" if total else ""


def digest(status: Status, width: int) -> list[Line]:
    """Tasks, workers and resources in a line each, for a short pane."""
    tasks, manager, workers = status.tasks, status.manager, status.manager.workers
    each = max((width - 58) // 2, 0)
    gauges = [
        (
            (f"{name:8}" if name == "cores" else f"{name} ", "dim"),
            *bar([(used or 0, "busy")], total, 0 if name == "gpus" else each),
            (f" {use_of(name, used, total)}", ""),
        )
        for name, used, total in zip(RESOURCES, manager.used, manager.total, strict=True)
        if total and name != "disk"
    ]
    counts = _counts((tasks.done, "done"), (tasks.running, "running"), (tasks.waiting, "waiting"))
    eta = [] if status.drains_in is None else [plain(f"{words.age(status.drains_in)} left", "running")]
    hired = _counts(
        (workers.connected, "connected"), (workers.busy, "busy"), (workers.joined, "joined"), (workers.lost, "lost")
    )
    lines = [
        (("tasks   ", "dim"), *_progress(status, each)[0], (" ", ""), *joined([counts, *eta])),
        (("workers ", "dim"), *hired),
        joined(gauges, "   "),
    ]
    return [((" ", ""), *line) for line in lines if line]


def _tasks(status: Status, width: int) -> list[Line]:
    tasks = status.tasks
    progress, ended = _progress(status, width)
    pace = [] if status.per_minute is None else [_counts((round(status.per_minute, 1), "finish a minute"))]
    eta = [] if status.drains_in is None else [plain(f"drains in {words.duration(status.drains_in)}", "running")]
    return [
        heading("Tasks", width, ended),
        progress,
        _counts((tasks.waiting, "waiting"), (tasks.running, "running")),
        _counts((tasks.done, "done"), (tasks.failed, "failed")),
        joined([*pace, *eta]),
    ]


def factory_text(factory: Factory) -> str:
    most = f" of {factory.max_workers:,} at most" if factory.max_workers else ""
    coming = f", {factory.to_connect:,} to connect" if factory.to_connect else ""
    return f"{words.number(factory.submitted)} submitted{most}{coming}"


def _workers(status: Status, width: int) -> list[Line]:
    workers, blocked = status.manager.workers, len(status.manager.blocked_hosts)
    factories = [plain(f"factory: {factory_text(factory)}", "dim") for factory in status.factories or ()]
    return [
        heading("Workers", width, f"{words.count(blocked, 'host')} blocked" if blocked else ""),
        bar([(workers.busy or 0, "busy")], workers.connected or 0, width),
        _counts((workers.connected, "connected"), (workers.busy, "busy")),
        _counts((workers.joined, "joined"), (workers.lost, "lost"), (workers.idled_out, "idled out")),
        *(factories[:2] or ([] if status.factories is None else [plain("no factory", "dim")])),
    ]


def use_of(resource: str, used: float | None, total: float | None) -> str:
    """'3/4', or '3.9/7.8 GiB' in the unit of the total."""
    if not total:
        return words.UNKNOWN if total is None else "none"
    if resource in ("cores", "gpus"):
        return f"{words.number(used)}/{words.number(total)}"
    scale, unit = next((pair for pair in ((2**20, "TiB"), (2**10, "GiB")) if total >= pair[0]), (1, "MiB"))
    digits = 1 if total < 100 * scale and scale > 1 else 0
    return f"{words.UNKNOWN if used is None else f'{used / scale:.{digits}f}'}/{total / scale:.{digits}f} {unit}"


def _resources(status: Status, width: int) -> list[Line]:
    lines = [heading("Resources", width)]
    for resource, used, total in zip(RESOURCES, status.manager.used, status.manager.total, strict=True):
        share = used / total if used and total else 0
        lines.append(_gauge(resource, share, use_of(resource, used, total), "busy", width, 7, _AMOUNT))
    return lines


def _time(status: Status, width: int) -> list[Line]:
    named = ((name.replace("waiting", "idle"), share) for name, share in status.time_shares)  # tasks "wait" here
    shares = sorted(named, key=lambda pair: -pair[1])[:4]
    gauges = [
        _gauge(name, round(share, 2), words.percent(share), "dim" if name == "idle" else "accent", width, _LABEL, 4)
        for name, share in shares
    ]
    return [heading("Manager's time", width), *(gauges or [plain(words.UNKNOWN, "dim")])]


def _facts(title: str, width: int, **facts: str | None) -> list[Line]:
    rows = (((name.ljust(9), "dim"), (shortened(text or words.UNKNOWN, width - 9), "")) for name, text in facts.items())
    return [heading(title, width), *rows]


def _data(status: Status, width: int) -> list[Line]:
    return _facts(
        "Data", width, sent=words.size(status.manager.bytes_sent), received=words.size(status.manager.bytes_received)
    )


def _identity(status: Status, width: int) -> list[Line]:
    manager = status.manager
    version = " ".join(filter(None, (ENGINES[manager.engine], manager.version, "with TLS" if manager.tls else "")))
    return _facts("Manager", width, owner=manager.owner, host=status.place, folder=manager.working_dir, version=version)


BLOCKS: tuple[Callable[[Status, int], list[Line]], ...] = (_tasks, _workers, _resources, _time, _data, _identity)
