"""The first screen's list of managers."""

import re

from wqtop import words
from wqtop.diagnosis.quotes import VAGUE_CAUSES
from wqtop.explain.standing import began, finished_well, how_long_it_took, state_word, took, when_it_began
from wqtop.ledger.snapshot import Status
from wqtop.model import Finding, State
from wqtop.model.name import Name
from wqtop.model.quotes import Quote, Speaker
from wqtop.ui import charts
from wqtop.ui.names import gist
from wqtop.ui.panes.status import standing, stuck_for
from wqtop.ui.spans import Line, badge, fitted, joined, plain, text_of, tone, width_of
from wqtop.ui.table import (
    Column,
    Table,
    count_column,
    every_row,
    failed_column,
    name_column,
    problem_column,
    text_column,
)

_STATE_WIDTH = 9
_STATE_TITLE = "STATE     PROGRESS"
_LONGEST_WHY = 200
_TASKVINES_FOLDER = re.compile(r"(?<=.)/\d{4}-\d\d-\d\dT\d{6}$")


class Managers(Table[Status]):
    """It always has what waits and runs. WHY is cut instead, since the detail pane has it whole."""

    def __init__(self, sort: str) -> None:
        def runs(status: Status) -> bool:
            return not status.ended

        def is_anothers(status: Status) -> bool:
            return not status.run.mine

        def waiting_trend(status: Status) -> charts.Series:
            return [(one.at, one.waiting) for one in status.trend if not status.ended]

        columns: list[Column[Status]] = [
            Column(
                "STATE",
                _STATE_WIDTH,
                _state_cell,
                sort=lambda one: -one.state,
                text=lambda one: text_of(_state_and_progress(one)),
                never_truncate_if=every_row,
            ),
            text_column("FOR", 4, lambda one: stuck_for(one) or "", "stuck", rank=8, right=True, only_if=stuck_for),
            Column(
                "PROJECT",
                12,
                self._project_cell,
                sort=lambda one: one.name.casefold(),
                text=lambda one: str(_listed_name(one)),
                least_share=0.125,
            ),
            name_column("OWNER", 8, lambda one: one.run.manager.owner, "dim", rank=7, only_if=is_anothers),
            name_column("HOST", 15, lambda one: one.place, "dim", rank=11, only_if=lambda one: one.place),
            text_column("ENGINE", 6, lambda one: one.run.manager.engine or words.UNKNOWN, "dim", rank=12),
            text_column("STARTED", 12, when_it_began, sort=lambda one: -(began(one) or 0), only_if=_is_dated),
            text_column(
                "TOOK", 6, how_long_it_took, rank=1, right=True, sort=lambda one: -(took(one) or 0), only_if=_is_dated
            ),
            count_column("WAITING", 7, lambda one: 0 if one.ended else one.tasks.waiting, only_if=runs),
            Column(
                "TREND",
                8,
                lambda one, width: plain(charts.sparkline(waiting_trend(one), width), "rule"),
                rank=5,
                only_if=lambda one: charts.varies(waiting_trend(one)),
            ),
            count_column("RUNNING", 7, lambda one: one.tasks.running, only_if=runs),
            count_column("DONE", 6, lambda one: one.tasks.succeeded, rank=4, only_if=lambda one: one.tasks.succeeded),
            failed_column(lambda one: one.run.failed),
            problem_column("LEFT", lambda one: one.tasks.unfinished if one.ended else 0, rank=6),
            count_column("WORKERS", 7, lambda one: one.workers, rank=3, only_if=runs),
            Column("WHY", 22, _why_cell, text=lambda one: text_of(_cause(one)), least_share=0.25),
        ]
        super().__init__("Managers", columns, key=lambda status: status.key, id="managers")
        self.sorted_by = next((one for one in columns[1:] if one.title == sort.upper()), None)
        self.note: str | None = None

    def title_notes(self) -> list[str]:
        return [self.note] if self.note else []

    def title_cell(self, column: Column[Status], width: int) -> Line:
        ((title, role),) = super().title_cell(column, width)
        return ((_STATE_TITLE if title == "STATE" and width >= len(_STATE_TITLE) else title, role),)

    def searched_text(self, row: Status) -> str:
        codes = " ".join(finding.code for finding in row.findings[:8])
        return f"{super().searched_text(row)} {row.state.word} {row.name} {row.run.manager.engine} {row.why} {codes}"

    def _project_cell(self, status: Status, width: int) -> Line:
        return ((self.short_name(status, _listed_name, width), "strong" if status.run.mine else ""),)


def _cause(status: Status, width: int = _LONGEST_WHY) -> Line:
    """The worst finding in brief, or its leading quote. STATE says that it has ended, so a fault comes before that."""
    if finished_well(status):
        return plain("finished", "dim")
    faults = [one for one in status.findings if one.state >= State.WARNING and one is not status.end]
    finding = faults[0] if faults and status.ended else next(iter(status.findings), None)
    if finding is None:
        return plain(status.why, tone(status.state) or "dim")
    quote = _telling_quote(finding)
    return plain(gist(quote.text, width) if quote else finding.brief, tone(finding.state) or "dim")


def _why_cell(status: Status, width: int) -> Line:
    parts = [_cause(status, width)]
    if status.run.trouble and status.run.trouble.message != status.why and not status.ended:
        parts.insert(1 if status.findings else 0, plain(status.run.trouble.message, "warning"))
    return joined(parts)


def _telling_quote(finding: Finding) -> Quote | None:
    """Its leading quote, unless it names a host or a cause that says more."""
    if finding.hosts or finding.cause not in VAGUE_CAUSES:
        return None
    return next((quote for quote in finding.quotes if quote.speaker is not Speaker.COMMAND), None)


def _state_and_progress(status: Status) -> Line:
    line = standing(status, _STATE_WIDTH)  # padded, so that no column moves when a time left comes or goes
    return fitted(line, max(width_of(line), len(_STATE_TITLE))) if status.progress else line


def _state_cell(status: Status, width: int) -> Line:
    line = _state_and_progress(status)
    return badge(status.state, state_word(status)) if status.progress and width_of(line) > width else line


def _is_dated(status: Status) -> bool:
    """Whether it is a past run from a folder of logs, which only its time tells from the others."""
    return status.ended and status.run.observed.opened and began(status) is not None


def _listed_name(status: Status) -> Name:
    """A foreman stands under its manager, and a time in a name is left to STARTED."""
    title, folder = status.run.name_parts
    if _is_dated(status):
        title = _TASKVINES_FOLDER.sub("", title)
    return Name(f"└ {title}" if status.parent else title, folder)
