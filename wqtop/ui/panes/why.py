"""The Why tab: findings, waiting tasks against the workers, and the proof for the selected row."""

from collections.abc import Sequence
from functools import partial

from textual.widget import Widget

from wqtop import words
from wqtop.explain.standing import word_for
from wqtop.explain.waiting import explain, worker_sizes
from wqtop.ledger.snapshot import Snapshot, Status
from wqtop.model import RESOURCES, Finding, WaitingGroup
from wqtop.ui.pager import Place
from wqtop.ui.panes.status import (
    Page,
    command_lines,
    finding_lines,
    limit_lines,
    list_note,
    place_of,
    verdict_lines,
)
from wqtop.ui.spans import BLANK, INDENT, MARGIN, Line, badge, heading, plain, tone, wrapped
from wqtop.ui.table import Column, Table, count_column, name_column, text_column
from wqtop.ui.widgets import TextPane

_MOST_SIZES = 12


class WhyPage(Page):
    NAME = "Why"

    def __init__(self) -> None:
        self.findings, self.groups, self.proof = Findings(), Groups(), TextPane("Proof", id="proof")
        self._explained: Findings | Groups = self.findings
        self._proved: tuple[Status, Finding | WaitingGroup | None] | None = None
        super().__init__(self.findings, self.groups, self.proof)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        self.findings.show_if_any(status.findings)
        note = "when the run ended" if status.ended else list_note(status, sum(fit.count for fit in status.run.waiting))
        rules_out = any(any(fit.ruled_out or ()) for fit in status.run.waiting)
        self.groups.set_notes("-MEM etc.: workers that are too small" if rules_out else None, note)
        self.groups.show_if_any(status.run.waiting)

    def follow_cursor(self, status: Status, focused: Widget | None) -> None:
        if isinstance(focused, Findings | Groups):
            self._explained = focused
        if self._proved != (status, self._explained.selected):
            self._proved = (status, self._explained.selected)
            self.proof.show(partial(proof, *self._proved))

    def place(self, status: Status) -> Place | None:
        finding = self.findings.selected
        return place_of(finding.quotes[0]) if finding and finding.quotes else None

    def command(self, status: Status) -> str | None:
        subject = self._explained.selected
        if isinstance(subject, WaitingGroup):
            return explain(status, subject).worker_command
        return subject.command if subject else None


class Findings(Table[Finding]):
    def __init__(self) -> None:
        columns: list[Column[Finding]] = [
            Column("STATE", 11, lambda finding, _: badge(finding.state, word_for(finding))),
            name_column("FINDING", 15, lambda finding: finding.code, rank=1),
            count_column("TASKS", 7, lambda finding: finding.tasks, rank=2),
            Column("WHY", 24, lambda one, _: plain(one.brief, tone(one.state)), text=lambda one: one.summary),
        ]
        super().__init__("Findings", columns, key=lambda finding: (finding.code, finding.category), id="findings")


class Groups(Table[WaitingGroup]):
    def __init__(self) -> None:
        def ruled_out(resource: str) -> Column[WaitingGroup]:
            title, index = "-MEM" if resource == "memory" else f"-{resource.upper()}", RESOURCES.index(resource)

            def count(fit: WaitingGroup) -> int | None:
                return fit.ruled_out[index] if fit.ruled_out else None

            return count_column(title, 4, count, rank=3, only_if=count)

        def size(fit: WaitingGroup) -> str:
            if fit.library:
                return f"library {fit.library}"
            return fit.size.brief() or ("a whole worker" if fit.key else "unknown")

        columns: list[Column[WaitingGroup]] = [
            name_column("CATEGORY", 9, lambda fit: words.category(fit.category)),
            count_column("TASKS", 6, lambda fit: fit.count, rank=1),
            *map(ruled_out, RESOURCES),
            count_column("IF EMPTY", 8, lambda fit: len(fit.if_empty) if fit.ruled_out else None, rank=2),
            count_column("ROOM", 4, lambda fit: len(fit.room) if fit.ruled_out else None, rank=2),
            text_column("SIZE", 18, size, widens=True),
        ]
        super().__init__("Waiting groups", columns, key=lambda fit: (fit.category, fit.size, fit.library), id="groups")

    def natural_order(self, rows: Sequence[WaitingGroup]) -> Sequence[WaitingGroup]:
        return sorted(rows, key=lambda fit: (bool(fit.if_empty), bool(fit.room), -fit.count))


def proof(status: Status, subject: Finding | WaitingGroup | None, width: int, height: int) -> list[Line]:
    """What shows that a finding holds, or why a group waits; then the workers that there are."""
    if isinstance(subject, WaitingGroup):
        lines = _against_workers(status, subject, width, with_commands=True)
    elif subject:
        lines = finding_lines(subject, status, width, height)
        fits = [fit for fit in status.run.waiting if fit.category in subject.categories]
        if subject.groups:
            fits = [fit for fit in fits if fit.key in subject.groups]
        if fits and subject.phase == "waiting":
            lines += _against_workers(status, fits[0], width, with_commands=False)
    else:
        lines = verdict_lines(status, width, height) + limit_lines(status, width)
    return lines if status.ended else lines + _worker_sizes(status, width)


def _against_workers(status: Status, fit: WaitingGroup, width: int, *, with_commands: bool) -> list[Line]:
    why = explain(status, fit)
    lines = wrapped(why.title, width, "strong", MARGIN)
    for sentence in why.sentences():
        lines += wrapped(sentence, width, "", INDENT)
    if with_commands and why.worker_command:
        lines += command_lines(why.worker_command, width)
        lines += wrapped(why.factory_hint, width, "dim", INDENT) + command_lines(why.factory_command, width)
    return lines


def _worker_sizes(status: Status, width: int) -> list[Line]:
    sizes = worker_sizes(status.run)
    lines = [BLANK, MARGIN + heading("Workers by size", width - 1)]
    lines += [((f"{count:>8,}  ", "strong"), (size.brief(), "")) for size, count in sizes[:_MOST_SIZES]]
    if len(sizes) > _MOST_SIZES:
        lines.append(plain(f"   and {len(sizes) - _MOST_SIZES:,} more sizes", "dim"))
    if not sizes:
        lines.append(plain("   The list was not read." if status.run.lists.workers is None else "   None.", "dim"))
    return lines
