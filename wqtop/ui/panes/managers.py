"""The manager list."""

from wqtop import words
from wqtop.diagnosis.outcomes import failed
from wqtop.model import State, Status
from wqtop.ui import charts
from wqtop.ui.panes.headline import stuck_for
from wqtop.ui.spans import Line, badge, joined, plain, tone
from wqtop.ui.widgets.columns import Column, figure, label, only_if, trouble
from wqtop.ui.widgets.table import Table


def _name(status: Status) -> str:
    return f"└ {status.name}" if status.parent else status.name


def _runs(status: Status) -> bool:
    return not status.ended


def _trend(status: Status, width: int) -> Line:
    return ((charts.sparkline(charts.series(status.trend, lambda sample: sample.waiting), width), "rule"),)


def _source(status: Status, _width: int) -> Line:
    """No age here: on every row it would repaint the list each second. The detail pane has it."""
    if status.trouble and not status.ended:
        return plain("no reply" if status.source.is_direct else status.source, "warning")
    return plain("live+log" if status.source.is_direct and status.log else status.source, "dim")


def _why(status: Status, _width: int) -> Line:
    parts = [plain(status.why, tone(status.state) or "dim")]
    if status.trouble and status.trouble != status.why and not status.ended:
        parts.insert(1 if status.findings else 0, plain(status.trouble, "warning"))
    return joined(parts)


def _lasted(status: Status, _width: int) -> Line:
    return plain(stuck_for(status) or "", "stuck")


def _ended_at(status: Status) -> float | None:
    return status.log.last if status.ended and status.log else None


def _ended(status: Status, _width: int) -> Line:
    return plain(words.time_of_day(_ended_at(status), "%b %d %H:%M"), "dim")


def _per_minute(status: Status, _width: int) -> Line:
    rate = None if status.ended else status.per_minute
    return plain(words.rate(rate), "" if rate else "dim")


_STATE: list[Column[Status]] = [
    Column("STATE", 9, lambda status, _: badge(status.state), sort=lambda status: -status.state),
    Column("FOR", 4, _lasted, rank=7, right=True, only_if=_runs),
]
_FIGURES: list[Column[Status]] = [
    only_if(_runs, label("OWNER", lambda status: status.manager.owner, 8, rank=5, role="dim")),
    label("HOST", lambda status: status.place, 15, rank=11, role="dim"),
    Column("ENGINE", 6, lambda status, _: plain(status.manager.engine or words.UNKNOWN, "dim"), rank=12),
    only_if(_runs, figure("WAITING", lambda status: 0 if status.ended else status.tasks.waiting, rank=1)),
    Column("TREND", 10, _trend, rank=6),
    only_if(_runs, figure("RUNNING", lambda status: status.tasks.running, rank=2)),
    figure("DONE", lambda status: status.tasks.succeeded, rank=4, width=6),
    trouble("FAILED", failed, rank=1),
    trouble("LEFT", lambda status: status.tasks.unfinished if status.ended else 0, rank=5),
    Column("PER MIN", 7, _per_minute, rank=9, right=True, sort=lambda one: -(one.per_minute or 0), only_if=_runs),
    only_if(_runs, figure("WORKERS", lambda one: 0 if one.ended else one.manager.workers.connected, rank=3)),
    Column("ENDED", 12, _ended, rank=6, sort=lambda one: -(_ended_at(one) or 0), only_if=_ended_at),
    Column("SOURCE", 8, _source, rank=8),
    Column("WHY", 28, _why),
]


class Managers(Table[Status]):
    TITLE = "Managers"

    def __init__(self, sort: str) -> None:
        project = Column("PROJECT", 10, self._project, sort=lambda status: status.name.casefold(), text=_name)
        super().__init__([*_STATE, project, *_FIGURES], id="managers")
        self.sorted_by = next((one for one in self.columns[1:] if one.title == sort.upper()), None)

    def _project(self, status: Status, width: int) -> Line:
        return ((self.short_name(status, _name, width), "strong" if status.mine else ""),)

    def key_of(self, row: Status) -> str:
        return row.key

    def searched_text(self, row: Status) -> str:
        codes = " ".join(finding.code for finding in row.findings[:8])
        return f"{super().searched_text(row)} {row.state.word} {row.manager.engine} {row.why} {codes}"

    def next_problem(self) -> bool:
        count = len(self.rows)
        ahead = ((self.cursor + step) % count for step in range(1, count + 1))
        index = next((index for index in ahead if is_problem(self.rows[index])), None)
        if index is not None:
            self.go_to(index)
        return index is not None


def is_problem(status: Status) -> bool:
    return status.state >= State.WARNING
