"""The selected manager on the first screen: findings first, then its figures, and always their source and age."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.reactive import var

from wqtop import words
from wqtop.ledger.snapshot import Status
from wqtop.model import RESOURCES, Depth, Manager, Source
from wqtop.ui.charts import bar, trends
from wqtop.ui.panes.failures import failure_lines
from wqtop.ui.panes.status import (
    ENGINES,
    factory_text,
    freshness,
    limit_lines,
    show_age,
    title_of,
    use_text,
    verdict_lines,
)
from wqtop.ui.panes.time import account_lines
from wqtop.ui.spans import (
    BLANK,
    GAP,
    Line,
    block_width,
    fitted,
    grid,
    heading,
    joined,
    plain,
    shortened,
    spread,
    width_of,
)
from wqtop.ui.widgets import Age, TextPane

_BLOCK_WIDTH = 35
_NARROW_BLOCK = 30
_BLOCK_HEIGHT = 6
_LEAST_GRAPH = 5
_LONGEST_BAR = 30


class Detail(TextPane):
    status: var[Status | None] = var(None)
    now: var[float] = var(0.0)

    def __init__(self) -> None:
        super().__init__("Detail", id="detail")
        self._age = Age()

    def compose(self) -> ComposeResult:
        yield self._age

    def watch_status(self, before: Status | None, status: Status | None) -> None:
        if not (before and status and before.key == status.key):
            self.top = 0
        self.set_title(title_of(status) if status else "Detail")
        self.watch_now()
        self.show(lambda width, height: body(status, width, height) if status else [])

    def watch_now(self) -> None:
        show_age(self._age, self.status, self.now)

    def draw(self, width: int, height: int) -> list[Line]:
        return [*super().draw(width, max(height - 1, 1)), freshness(self.status, width)] if self.status else []


def body(status: Status, width: int, height: int) -> list[Line]:
    lines = verdict_lines(status, width, height)
    if status.run.depth is Depth.NOTHING:
        return lines + limit_lines(status, width)
    if status.ended and status.run.log:
        lines += [BLANK] if height > 2 * _BLOCK_HEIGHT else []
        lines += account_lines(status, width)
    else:
        lines += failure_lines(status, width)
        lines += _figures(status, width, height - len(lines))
    return lines + _graphs(status, width, height - len(lines))


def _figures(status: Status, width: int, height: int) -> list[Line]:
    """Six blocks of figures, after a digest of them if the pane is small."""
    limits = limit_lines(status, width)
    spare = height - len(limits)
    is_small = spare < _BLOCK_HEIGHT or width < 2 * (_BLOCK_WIDTH + GAP)
    in_one_row = spare < 2 * _BLOCK_HEIGHT + _LEAST_GRAPH and block_width(width, 6) >= _NARROW_BLOCK
    columns = 6 if in_one_row else min(max(width // (_BLOCK_WIDTH + GAP), 1), 3)
    each = block_width(width, columns)
    blocks = [block(status, each) for block in (_tasks, _workers, _resources, _time, _data, _identity)]
    return (_digest(status, width) if is_small else []) + limits + grid(blocks, columns, each)


def _graphs(status: Status, width: int, height: int) -> list[Line]:
    """As many graphs as the room that is left can hold."""
    if height < _LEAST_GRAPH or len(status.trend) < 2:
        return []
    rows = 2 if height >= 3 * _LEAST_GRAPH else 1
    columns = 4 if rows == 1 and block_width(width, 4) >= _BLOCK_WIDTH else 2
    each = block_width(width, columns)
    return grid(trends(status, each, height // rows - 1)[: rows * columns], columns, each)


def _digest(status: Status, width: int) -> list[Line]:
    """Tasks, workers and resources in a line each."""
    workers = status.run.manager.workers
    counts = joined([_outcomes(status), _unfinished(status)])
    progress, _ = _progress(status, min(max(width - width_of(counts) - 11, 0), _LONGEST_BAR))
    turnover = _counts((workers.joined, "joined"), (workers.lost, "lost"))
    lines = {
        "tasks": joined([counts, progress], " "),
        "workers": joined([_connected_workers(status), _queued_workers(status), turnover]),
        "in use": joined(plain(f"{name} {use_text(name, used, total)}") for name, used, total in _use(status) if total),
    }
    return [fitted(((f" {name:8}", "dim"), *line), width) for name, line in lines.items() if line]


def _tasks(status: Status, width: int) -> list[Line]:
    progress, share_ended = _progress(status, width)
    pace: list[Line] = []
    if status.per_minute is not None and not status.ended:
        pace.append(((words.rate(status.per_minute), "strong"), ("/min avg", "dim")))
    if status.drains_in is not None:
        pace.append(plain(f"drains in {words.duration(status.drains_in)}", "running"))
    return [heading("Tasks", width, share_ended), progress, _unfinished(status), _outcomes(status), joined(pace)]


def _workers(status: Status, width: int) -> list[Line]:
    workers, blocked = status.run.manager.workers, len(status.run.manager.blocked_hosts)
    factories = [f"factory: {factory_text(factory)}" for factory in status.run.factories or ()]
    if not factories:  # a factory's record in the catalog says more than its process does
        factories = [
            f"factory: process {one.pid} here" if one.pid else "a factory" for one in status.run.batch.factories
        ]
    if not factories and status.run.factories is not None:
        factories = ["no factory"]
    return [
        heading("Workers", width, f"{words.count(blocked, 'host')} blocked" if blocked else ""),
        bar([(workers.busy or 0, "busy")], status.workers or 0, width),
        _connected_workers(status) or plain("none connected", "dim"),
        _counts((workers.joined, "joined"), (workers.lost, "lost"), (workers.idled_out, "idled out")),
        *filter(None, [_queued_workers(status)]),
        *(plain(text, "dim") for text in factories[:2]),
    ]


def _resources(status: Status, width: int) -> list[Line]:
    uses = [(name, (used or 0) / (total or 1), use_text(name, used, total)) for name, used, total in _use(status)]
    longest = max(len(text) for _, _, text in uses)
    gauges = [_gauge(name.ljust(7), share, text.rjust(longest), "busy", width) for name, share, text in uses]
    return [heading("Resources", width), *gauges]


def _time(status: Status, width: int) -> list[Line]:
    gauges = []
    for activity, share in sorted(status.run.history.time_use.shares, key=lambda pair: -pair[1])[:4]:
        name = activity.replace("waiting", "idle")  # on this screen it is tasks that wait
        role = "dim" if name == "idle" else "accent"
        gauges.append(_gauge(name.ljust(12), round(share, 2), words.percent(share).rjust(4), role, width))
    return [heading("Manager's time", width), *(gauges or [plain(words.UNKNOWN, "dim")])]


def _data(status: Status, width: int) -> list[Line]:
    sent, received = words.size(status.run.manager.bytes_sent), words.size(status.run.manager.bytes_received)
    return _facts(
        "Data", width, sent=sent, received=received, log=status.run.log.path if status.run.log else "none read"
    )


def _identity(status: Status, width: int) -> list[Line]:
    manager = status.run.manager
    version = " ".join(filter(None, (ENGINES[manager.engine], manager.version, "with TLS" if manager.tls else "")))
    return _facts("Manager", width, owner=manager.owner, host=status.place, folder=manager.working_dir, version=version)


def _facts(title: str, width: int, **facts: str | None) -> list[Line]:
    rows = (((name.ljust(9), "dim"), (shortened(text or words.UNKNOWN, width - 9), "")) for name, text in facts.items())
    return [heading(title, width), *rows]


def _gauge(label: str, share: float, amount: str, role: str, width: int) -> Line:
    drawn = bar([(share, role)], 1, max(width - len(label) - len(amount) - 1, 0))
    return spread(plain(label, "dim") + drawn, plain(amount), width)


def _counts(*figures: tuple[float | None, str]) -> Line:
    return joined(((words.number(n), "strong" if n else "dim"), (f" {name}", "dim")) for n, name in figures)


def _progress(status: Status, width: int) -> tuple[Line, str]:
    """A bar of all its tasks, and the share that has ended in words."""
    tasks = status.tasks
    parts = [(tasks.succeeded or 0, "running"), (status.run.failed or 0, "stuck"), (tasks.running or 0, "busy")]
    total = sum(amount for amount, _ in parts) + (tasks.waiting or 0)
    return bar(parts, total, width), f"{(total - tasks.unfinished) * 100 // total:.0f}% ended" if total else ""


def _outcomes(status: Status) -> Line:
    done, failures = _counts((status.tasks.succeeded, "done")), status.run.failed
    if not failures:
        return joined([done, _counts((failures, "failed"))])
    source = " (log)" if status.run.log and status.run.source is not Source.LOG else ""
    return joined([done, plain(f"{failures:,} failed{source}", "warning")])


def _unfinished(status: Status) -> Line:
    if status.ended:
        return _counts((status.tasks.unfinished, "left"))
    return _counts((status.tasks.waiting, "waiting"), (status.tasks.running, "running"))


def _connected_workers(status: Status) -> Line:
    workers = status.run.manager.workers
    return () if status.ended else _counts((workers.connected, "connected"), (workers.busy, "busy"))


def _queued_workers(status: Status) -> Line:
    roles = {"queued": "pending", "held": "stuck"}
    counts = {"queued": status.run.batch.count("queued"), "held": status.run.batch.count("held")}
    return joined(plain(f"{count:,} {state}", roles[state]) for state, count in counts.items() if count)


def _use(status: Status) -> Iterator[tuple[str, float | None, float | None]]:
    """Each resource, how much is in use, and how much there is."""
    manager = Manager() if status.ended else status.run.manager
    return zip(RESOURCES, manager.used, manager.total, strict=True)
