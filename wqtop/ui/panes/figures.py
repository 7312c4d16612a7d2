"""A manager's figures, in blocks that the detail pane lays out."""

from collections.abc import Callable, Iterator

from wqtop import words
from wqtop.diagnosis.outcomes import failed
from wqtop.model import RESOURCES, Factory, Manager, Status
from wqtop.ui.charts import bar
from wqtop.ui.spans import Line, fitted, heading, joined, plain, shortened, spread, width_of

ENGINES = {"wq": "Work Queue", "vine": "TaskVine", None: ""}
_LABEL = 12
_LONGEST_BAR = 30


def _counts(*figures: tuple[float | None, str]) -> Line:
    return joined(
        ((words.number(amount), "strong" if amount else "dim"), (f" {name}", "dim")) for amount, name in figures
    )


def _gauge(name: str, share: float | None, amount: str, role: str, width: int, label: int, room: int) -> Line:
    drawn = bar([(share or 0, role)], 1, max(width - label - room - 1, 0))
    return spread((*plain(name.ljust(label), "dim"), *drawn), plain(amount), width)


def _progress(status: Status, width: int) -> tuple[Line, str]:
    tasks = status.tasks
    parts = [(tasks.succeeded or 0, "running"), (failed(status) or 0, "stuck"), (tasks.running or 0, "busy")]
    total = sum(amount for amount, _ in parts) + (tasks.waiting or 0)
    return bar(parts, total, width), f"{(total - tasks.unfinished) * 100 // total:.0f}% ended" if total else ""


def _outcomes(status: Status) -> Line:
    failures = failed(status)
    whence = " (log)" if status.log and not status.source.is_rebuilt else ""
    alarming = plain(f"{failures:,} failed{whence}", "warning") if failures else _counts((failures, "failed"))
    return joined([_counts((status.tasks.succeeded, "done")), alarming])


def _unfinished(status: Status) -> Line:
    tasks = status.tasks
    if status.ended:
        return _counts((tasks.unfinished, "left"))
    return _counts((tasks.waiting, "waiting"), (tasks.running, "running"))


def _present_workers(status: Status) -> Line:
    workers = status.manager.workers
    return () if status.ended else _counts((workers.connected, "connected"), (workers.busy, "busy"))


def _coming_workers(status: Status) -> Line:
    queued, held = status.batch.count("queued"), status.batch.count("held")
    return joined(
        [plain(f"{queued:,} queued", "pending") if queued else (), plain(f"{held:,} held", "stuck") if held else ()]
    )


def _use(status: Status) -> Iterator[tuple[str, float | None, float | None]]:
    """Each resource, how much is in use, and how much there is."""
    manager = Manager() if status.ended else status.manager
    return zip(RESOURCES, manager.used, manager.total, strict=True)


def digest(status: Status, width: int) -> list[Line]:
    """Tasks, workers and resources in a line each, for a short pane."""
    workers = status.manager.workers
    counts = joined([_outcomes(status), _unfinished(status)])
    progress, _ = _progress(status, min(max(width - width_of(counts) - 11, 0), _LONGEST_BAR))
    used = joined(plain(f"{name} {use_of(name, used, total)}") for name, used, total in _use(status) if total)
    lines = {
        "tasks": joined([counts, progress], " "),
        "workers": joined(
            [
                _present_workers(status),
                _coming_workers(status),
                _counts((workers.joined, "joined"), (workers.lost, "lost")),
            ]
        ),
        "in use": used,
    }
    return [fitted(((f" {name:8}", "dim"), *line), width) for name, line in lines.items() if line]


def _tasks(status: Status, width: int) -> list[Line]:
    progress, ended = _progress(status, width)
    pace = []
    if status.per_minute is not None and not status.ended:
        pace.append(((words.rate(status.per_minute), "strong"), ("/min avg", "dim")))
    lines = [heading("Tasks", width, ended), progress, _unfinished(status), _outcomes(status)]
    eta = () if status.drains_in is None else plain(f"drains in {words.duration(status.drains_in)}", "running")
    return [*lines, joined([*pace, eta])]


def factory_text(factory: Factory) -> str:
    most = f" of {factory.max_workers:,} at most" if factory.max_workers else ""
    coming = f", {factory.to_connect:,} to connect" if factory.to_connect else ""
    return f"{words.number(factory.submitted)} submitted{most}{coming}"


def _factories(status: Status) -> list[Line]:
    """Those in the catalog say more than their processes do."""
    texts = [f"factory: {factory_text(factory)}" for factory in status.factories or ()]
    texts = texts or [f"factory: process {one.pid} here" if one.pid else "a factory" for one in status.batch.factories]
    if not texts and status.factories is not None:
        texts = ["no factory"]
    return [plain(text, "dim") for text in texts]


def _workers(status: Status, width: int) -> list[Line]:
    workers, blocked = status.manager.workers, len(status.manager.blocked_hosts)
    factories = _factories(status)
    return [
        heading("Workers", width, f"{words.count(blocked, 'host')} blocked" if blocked else ""),
        bar([(workers.busy or 0, "busy")], 0 if status.ended else workers.connected or 0, width),
        _present_workers(status) or plain("none connected", "dim"),
        _counts((workers.joined, "joined"), (workers.lost, "lost"), (workers.idled_out, "idled out")),
        *filter(None, [_coming_workers(status), *factories[:2]]),
    ]


def use_of(resource: str, used: float | None, total: float | None) -> str:
    """'3/4', or '3.9/7.8 GiB' in the unit of the total."""
    if not total:
        return words.UNKNOWN if total is None else "none"
    amounts = f"{words.number(used)}/{words.number(total)}"
    return f"{amounts} MB" if resource in ("memory", "disk") else amounts


def _resources(status: Status, width: int) -> list[Line]:
    uses = [(name, (used or 0) / (total or 1), use_of(name, used, total)) for name, used, total in _use(status)]
    room = max(len(text) for _, _, text in uses)
    return [heading("Resources", width), *(_gauge(*use, "busy", width, 7, room) for use in uses)]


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
    sent, received = words.size(status.manager.bytes_sent), words.size(status.manager.bytes_received)
    return _facts("Data", width, sent=sent, received=received, log=status.log.path if status.log else "none read")


def _identity(status: Status, width: int) -> list[Line]:
    manager = status.manager
    version = " ".join(filter(None, (ENGINES[manager.engine], manager.version, "with TLS" if manager.tls else "")))
    return _facts("Manager", width, owner=manager.owner, host=status.place, folder=manager.working_dir, version=version)


BLOCKS: tuple[Callable[[Status, int], list[Line]], ...] = (_tasks, _workers, _resources, _time, _data, _identity)
