"""The selected manager on the first screen: what is wrong, how far it is, and then the figures that fit."""

from wqtop import words
from wqtop.ledger.snapshot import Status
from wqtop.model import RESOURCES, Depth, Factory, Source
from wqtop.ui.charts import LEAST_GRAPH, graph_lines
from wqtop.ui.panes.status import (
    limit_lines,
    progress_line,
    use_text,
    verdict_lines,
)
from wqtop.ui.spans import BLANK, Line, fitted, joined, plain, shortened
from wqtop.ui.widgets import Age, TextPane

_LABEL_WIDTH = 10
_ROOMY_HEIGHT = 14


class Detail(TextPane):
    """Its lower border says how long the manager has run, and how fresh its figures are."""

    def __init__(self) -> None:
        self.age = Age(Age.WITH_SOURCE, fill="─")
        super().__init__("Detail", self.age, id="detail")


def body(status: Status, width: int, height: int) -> list[Line]:
    """The pane's lines. Background and graphs are added only while they fit in `height`."""
    lines = verdict_lines(status, width, height)
    if status.run.depth is Depth.NOTHING:
        return lines + limit_lines(status, width)
    gap = [BLANK] if height >= _ROOMY_HEIGHT else []
    progress = progress_line(status, width - _LABEL_WIDTH)
    figures = {"progress": progress, "tasks": _tasks(status), "workers": _workers(status), "in use": _use(status)}
    lines += gap + _labelled(figures, width)
    if len(lines) + _ROOMY_HEIGHT <= height:
        lines += _labelled(_background(status, width - _LABEL_WIDTH), width)
    lines += limit_lines(status, width)
    if status.ended and status.run.log:
        from wqtop.ui.panes.time import account_lines  # not needed for the first row of a catalog

        lines += gap + account_lines(status, width, without=["The run"])  # the lines above have told that
    if height - len(lines) >= LEAST_GRAPH:
        lines += graph_lines(status, width, height - len(lines))
    return lines


def _labelled(rows: dict[str, Line], width: int) -> list[Line]:
    return [fitted(plain(f" {label}".ljust(_LABEL_WIDTH), "dim") + row, width) for label, row in rows.items() if row]


def _figure(amount: float | None, name: str, role: str = "strong") -> Line:
    """'12 waiting', or nothing for none."""
    return ((words.number(amount), role), (f" {name}", "dim" if role == "strong" else role)) if amount else ()


def _tasks(status: Status) -> Line:
    tasks, run = status.tasks, status.run
    parts = [_figure(tasks.succeeded, "done")]
    if run.failed is None:
        parts.append(plain("failures unknown", "dim"))
    else:
        is_beside_live_figures = run.log and run.source is not Source.LOG
        parts.append(_figure(run.failed, "failed (log)" if is_beside_live_figures else "failed", "warning"))
    if status.ended:
        return joined([*parts, _figure(tasks.unfinished, "left")])
    parts += [_figure(tasks.waiting, "waiting"), _figure(tasks.running, "running")]
    if status.per_minute:
        parts.append(((words.rate(status.per_minute), "strong"), ("/min", "dim")))
    return joined(parts)


def _workers(status: Status) -> Line:
    run, workers = status.run, status.run.manager.workers
    if status.ended:
        return joined([_figure(workers.joined, "joined"), _figure(workers.lost, "lost")])
    parts = [
        plain("none connected", "dim") if workers.connected == 0 else _figure(workers.connected, "connected"),
        _figure(workers.busy, "busy"),
        _figure(run.batch.count("queued"), "queued", "pending"),
        _figure(run.batch.count("held"), "held", "stuck"),
        _figure(workers.lost, "lost"),
        _figure(workers.idled_out, "idled out"),
    ]
    if run.manager.blocked_hosts:
        parts.append(plain(f"{words.count(len(run.manager.blocked_hosts), 'host')} blocked", "warning"))
    if run.factories:  # a factory's record in the catalog says more than its process does
        parts += [plain(f"factory: {_factory_text(factory)}", "dim") for factory in run.factories[:2]]
    elif run.batch.factories:
        pid = run.batch.factories[0].pid
        parts.append(plain(f"factory: process {pid} here" if pid else "a factory", "dim"))
    return joined(parts)


def _factory_text(factory: Factory) -> str:
    most = f" of {factory.max_workers:,} at most" if factory.max_workers else ""
    coming = f", {factory.to_connect:,} to connect" if factory.to_connect else ""
    return f"{words.number(factory.submitted)} submitted{most}{coming}"


def _use(status: Status) -> Line:
    if status.ended:
        return ()
    uses = zip(RESOURCES, status.run.manager.used, status.run.manager.total, strict=True)
    return joined(((f"{name} ", "dim"), (use_text(name, used, total), "")) for name, used, total in uses if total)


def _background(status: Status, width: int) -> dict[str, Line]:
    """What only a tall pane shows."""
    run, manager = status.run, status.run.manager
    shares = sorted(run.history.time_use.shares, key=lambda pair: -pair[1])[:4]
    # On this screen it is tasks that wait.
    time = (f"{words.percent(share)} {what.replace('waiting', 'idle')}" for what, share in shares if share >= 0.01)
    moved = {"sent": manager.bytes_sent, "received": manager.bytes_received}
    return {
        "its time": joined(map(plain, time)),
        "data": joined(plain(f"{words.size(amount)} {way}") for way, amount in moved.items() if amount),
        "folder": plain(shortened(manager.working_dir, width)) if manager.working_dir else (),
        "log": plain(shortened(run.log.path, width)) if run.log else (),
    }
