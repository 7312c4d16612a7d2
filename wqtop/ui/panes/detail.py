"""The selected manager on the first screen: what is wrong, how far it is, and then the figures that fit."""

from wqtop import words
from wqtop.explain.standing import finished_well
from wqtop.ledger.snapshot import Status
from wqtop.model import RESOURCES, Depth, Factory
from wqtop.ui.charts import LEAST_GRAPH, graph_lines
from wqtop.ui.panes.flow import flow_line
from wqtop.ui.panes.status import (
    limit_lines,
    progress_line,
    use_text,
    verdict_lines,
)
from wqtop.ui.spans import BLANK, MARGIN, Line, fitted, joined, plain, shortened
from wqtop.ui.widgets import Age, TextPane

_LABEL_WIDTH = 10
_ROOMY_HEIGHT = 14  # so that a screen of 24 lines says no more than a glance takes in


class Detail(TextPane):
    """Its lower border says how long the manager has run, and how fresh its figures are."""

    def __init__(self) -> None:
        self.age = Age(Age.WITH_SOURCE, fill="─")
        super().__init__("Detail", self.age, id="detail")


def leading_lines(status: Status, width: int, height: int) -> list[Line]:
    """Where its work is, and the verdict, of which what matters most lies within `height`."""
    if status.run.depth is Depth.NOTHING or finished_well(status):
        return verdict_lines(status, width, height)
    return [MARGIN + flow_line(status, width - 1), *verdict_lines(status, width, height - 1)]


def figure_lines(status: Status, width: int) -> list[Line]:
    """Its figures, and what the evidence lacks."""
    if status.run.depth is Depth.NOTHING or finished_well(status):
        return limit_lines(status, width)
    progress = progress_line(status, width - _LABEL_WIDTH)
    figures = {"progress": progress, "workers": _workers(status), "reserved": _reserved(status)}
    return _labelled(figures, width) + limit_lines(status, width)


def extra_lines(status: Status, width: int, height: int) -> list[Line]:
    """For the lines that no pane needs: the account of an ended run, background and graphs."""
    if status.run.depth is Depth.NOTHING or (finished_well(status) and height < _ROOMY_HEIGHT):
        return []
    lines = []
    if height >= _ROOMY_HEIGHT and not finished_well(status):
        lines += _labelled(_background(status, width - _LABEL_WIDTH), width)
    if status.ended and status.run.log and height >= _ROOMY_HEIGHT:
        from wqtop.ui.panes.time import account_lines  # not needed for the first row of a catalog

        lines += [BLANK, *account_lines(status, width, without=["The run", "Categories"])]  # the screen tells those
    if height - len(lines) >= LEAST_GRAPH:
        lines += graph_lines(status, width, height - len(lines))
    return lines


def _labelled(rows: dict[str, Line], width: int) -> list[Line]:
    return [fitted(plain(f" {label}".ljust(_LABEL_WIDTH), "dim") + row, width) for label, row in rows.items() if row]


def _figure(amount: float | None, name: str, role: str = "strong") -> Line:
    """'12 waiting', or nothing for none."""
    return ((words.number(amount), role), (f" {name}", "dim" if role == "strong" else role)) if amount else ()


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
        _figure(workers.idled_out, "left when idle"),
    ]
    if run.manager.blocked_hosts:
        parts.append(plain(f"{words.count(len(run.manager.blocked_hosts), 'host')} blocked", "warning"))
    if run.factories:  # a factory's record in the catalog says more than its process does
        parts += [plain(f"factory: {_factory_text(factory)}", "dim") for factory in run.factories[:2]]
    elif run.batch.factories:
        pid = run.batch.factories[0].pid
        parts.append(plain(f"a factory (pid {pid})" if pid else "a factory", "dim"))
    return joined(parts)


def _factory_text(factory: Factory) -> str:
    most = f" of {factory.max_workers:,} at most" if factory.max_workers else ""
    coming = f", {factory.to_connect:,} to connect" if factory.to_connect else ""
    return f"{words.number(factory.submitted)} submitted{most}{coming}"


def _reserved(status: Status) -> Line:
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
        "manager": joined(map(plain, time)),
        "data": joined(plain(f"{words.size(amount)} {way}") for way, amount in moved.items() if amount),
        "folder": plain(shortened(manager.working_dir, width)) if manager.working_dir else (),
        "log": plain(shortened(run.log.path, width)) if run.log else (),
    }
