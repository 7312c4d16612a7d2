"""The Why tab: findings, waiting tasks against the workers, and the proof for the selected row."""

from collections.abc import Hashable, Sequence

from textual.reactive import var

from wqtop import words
from wqtop.diagnosis.explain import explain, worker_sizes
from wqtop.model import RESOURCES, Finding, Fit, Status
from wqtop.ui.panes.figures import factory_text
from wqtop.ui.panes.findings import command_lines, finding_lines, limit_lines, verdict_lines
from wqtop.ui.spans import BLANK, Line, badge, heading, plain, tone, wrapped
from wqtop.ui.widgets.columns import Column, figure, label
from wqtop.ui.widgets.scroller import Scroller
from wqtop.ui.widgets.table import Table

_MOST_SIZES = 12
_INDENT: Line = (("   ", ""),)


class Findings(Table[Finding]):
    TITLE = "Findings"

    def __init__(self) -> None:
        columns: list[Column[Finding]] = [
            Column("STATE", 9, lambda finding, _: badge(finding.state)),
            label("FINDING", lambda finding: finding.code, 15, rank=1),
            figure("TASKS", lambda finding: finding.tasks, rank=2),
            Column("WHY", 24, lambda one, _: plain(one.brief, tone(one.state)), text=lambda one: one.summary),
        ]
        super().__init__(columns, id="findings")
        self.nothing = ["None."]

    def key_of(self, row: Finding) -> Hashable:
        return (row.code, row.category)


def _size(fit: Fit) -> str:
    if fit.library:
        return f"library {fit.library}"
    return fit.size.brief() or ("a whole worker" if fit.group else "unknown")


def _ruled_out(resource: str) -> Column[Fit]:
    index = RESOURCES.index(resource)
    title = {"cores": "CORES", "memory": "MEM", "disk": "DISK", "gpus": "GPUS"}[resource]
    return figure(f"-{title}", lambda fit: fit.ruled_out[index] if fit.ruled_out else None, rank=3, width=4)


class Groups(Table[Fit]):
    TITLE = "Waiting groups"
    LEGEND = "-MEM: workers that memory rules out"

    def __init__(self) -> None:
        columns: list[Column[Fit]] = [
            label("CATEGORY", lambda fit: fit.category, 9),
            figure("TASKS", lambda fit: fit.count, rank=1, width=6),
            *map(_ruled_out, RESOURCES),
            figure("IF EMPTY", lambda fit: fit.if_empty.bit_count() if fit.ruled_out else None, rank=2),
            figure("ROOM", lambda fit: fit.room.bit_count() if fit.ruled_out else None, rank=2, width=4),
            Column("SIZE", 18, lambda fit, _: plain(_size(fit)), text=_size),
        ]
        super().__init__(columns, id="groups")
        self.nothing = ["No task waits."]

    def key_of(self, row: Fit) -> Hashable:
        return (row.category, row.size, row.library)

    def natural_order(self, rows: Sequence[Fit]) -> Sequence[Fit]:
        return sorted(rows, key=lambda fit: (bool(fit.if_empty), bool(fit.room), -fit.count))


class Proof(Scroller):
    subject: var[tuple[Status, Finding | Fit | None] | None] = var(None)

    def __init__(self) -> None:
        super().__init__(id="proof", classes="pane")
        self.entitle("Proof")
        self._lines: list[Line] = []
        self._width = 0

    def watch_subject(self) -> None:
        self._width = 0
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        if self.subject and self._width != width:
            self._lines, self._width = proof(*self.subject, width - 1, height), width
        return self.window(self._lines, width, height)


def proof(status: Status, subject: Finding | Fit | None, width: int, height: int) -> list[Line]:
    if isinstance(subject, Fit):
        lines = _against_workers(status, subject, width, with_commands=True)
    elif subject:
        lines = finding_lines(subject, width, height)
        if fit := _first_group_of(subject, status):
            lines += _against_workers(status, fit, width, with_commands=False)
    else:
        lines = verdict_lines(status, width, height) + limit_lines(status, width)
    return lines if status.ended else lines + _worker_sizes(status, width) + _factories(status, width)


def _first_group_of(finding: Finding, status: Status) -> Fit | None:
    if finding.phase != "waiting":
        return None
    fits = (fit for fit in status.fits if fit.group in finding.groups or not finding.groups)
    return next((fit for fit in fits if fit.category in finding.categories), None)


def _against_workers(status: Status, fit: Fit, width: int, *, with_commands: bool) -> list[Line]:
    why = explain(status, fit)
    lines = wrapped(why.title, width, "strong", ((" ", ""),))
    for sentence in why.sentences():
        lines += wrapped(sentence, width, "", _INDENT)
    if with_commands and why.worker_command:
        lines += command_lines(why.worker_command, width)
        lines += wrapped(why.factory_hint, width, "dim", _INDENT) + command_lines(why.factory_command, width)
    return lines


def _worker_sizes(status: Status, width: int) -> list[Line]:
    sizes = worker_sizes(status)
    lines: list[Line] = [BLANK, ((" ", ""), *heading("Workers by size", width - 1))]
    lines += [((f"{count:>8,}  ", "strong"), (size.brief(), "")) for size, count in sizes[:_MOST_SIZES]]
    if len(sizes) > _MOST_SIZES:
        lines.append(plain(f"   and {len(sizes) - _MOST_SIZES:,} more sizes", "dim"))
    if not sizes:
        lines.append(plain("   The list was not read." if status.lists.workers is None else "   None.", "dim"))
    return lines


def _factories(status: Status, width: int) -> list[Line]:
    lines: list[Line] = [BLANK, ((" ", ""), *heading("Factories", width - 1))]
    for factory in status.factories or ():
        where = f"{words.name(factory.owner or '')} on {words.name(factory.host or '')}"
        lines += wrapped(f"{where}: {words.number(factory.needed)} needed, {factory_text(factory)}", width, "", _INDENT)
    if not status.factories:
        lines.append(plain("   Only a catalog can tell." if status.factories is None else "   None.", "dim"))
    return lines
