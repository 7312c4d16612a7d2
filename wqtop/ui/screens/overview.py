"""The first screen: managers, the selected one's detail, and its categories."""

from typing import Any

from textual.app import ComposeResult
from textual.message import Message
from textual.reactive import var

from wqtop import words
from wqtop.ledger.snapshot import CategoryStatus, Status
from wqtop.model import Finding, Source, State
from wqtop.settings import Settings
from wqtop.settings.hints import where_we_looked
from wqtop.ui import charts
from wqtop.ui.panes.detail import Detail
from wqtop.ui.panes.status import advised_command, since_success, stuck_for
from wqtop.ui.screens.frame import Refused, View
from wqtop.ui.spans import GLYPHS, Line, badge, joined, plain, tone
from wqtop.ui.table import Column, Table, count_column, name_column, problem_column, text_column
from wqtop.ui.workarounds import bind

_SAMPLE = 200
_ROOM_FOR_HINTS = 5


class Selected(Message):
    """The cursor is on this manager. Unless `firmly`, it may only be passing."""

    def __init__(self, key: str | None, *, firmly: bool = False) -> None:
        super().__init__()
        self.key = key
        self.firmly = firmly


class Dismissed(Message):
    def __init__(self, key: str) -> None:
        super().__init__()
        self.key = key


class Overview(View):
    BINDINGS = [
        bind("exclamation_mark", "problems"),
        bind("u", "mine"),
        bind("n", "next_problem"),
        bind("enter", "open"),
        bind("t", "tasks"),
        bind("d,delete", "dismiss_ended"),
    ]
    KEYS = (
        ("q", "Quit"),
        ("?", "Help"),
        ("enter", "Open"),
        ("/", "Filter"),
        ("s", "Sort"),
        ("!", "Problems"),
        ("y", "Copy"),
        ("u", "Mine"),
    )
    MORE_KEYS = (("n", "Next"), ("t", "Tasks"), ("e", "Events"), ("tab", "Pane"))

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.managers, self.detail, self.categories = Managers(settings.sort), Detail(), Categories()
        self._selected: str | None = None
        self._presented: tuple[Status, ...] = ()

    def panes(self) -> ComposeResult:
        yield from (self.managers, self.detail, self.categories)

    def on_mount(self) -> None:
        if self.settings.mine:
            self.action_mine()

    def present(self) -> None:
        snapshot = self.snapshot
        self.detail.now = snapshot.at
        untied = sum(job.count for job in snapshot.untied_jobs if job.state != "ended")
        self.managers.set_notes(f"{words.count(untied, 'batch worker')} tied to no manager" if untied else None)
        if snapshot.managers and snapshot.managers is self._presented:
            return  # only the clock has moved
        self._presented = snapshot.managers
        self.managers.if_empty = () if snapshot.managers else where_we_looked(self.settings, snapshot)
        self.managers.needs_rows(len(snapshot.managers) or _ROOM_FOR_HINTS)
        # Sized for the manager with the most, so that the panes stand still while the cursor moves.
        self.categories.needs_rows(max((len(one.categories) for one in snapshot.managers[:_SAMPLE]), default=1))
        only_accounts = snapshot.managers and all(one.ended and one.run.log for one in snapshot.managers)
        self.categories.set_class(bool(only_accounts), "-in-account")
        self.managers.show(snapshot.managers)
        self._follow_cursor()

    def on_table_moved(self) -> None:
        self._follow_cursor()

    def _follow_cursor(self) -> None:
        status = self.detail.status = self.categories.status = self.managers.selected
        self.offer_keys((("d", "Dismiss"),) if status and status.ended else ())
        if (key := status.key if status else None) != self._selected:
            self._selected = key
            self.post_message(Selected(key))

    def searched_table(self) -> Table[Any]:
        return super().searched_table() or self.managers

    def _finding(self) -> Finding | None:
        """The selected category's finding if that pane has the focus, else the manager's worst."""
        if self.categories.has_focus and (category := self.categories.selected):
            return category.finding
        status = self.managers.selected
        return status.findings[0] if status and status.findings else None

    def command(self) -> str | None:
        if not self.categories.has_focus:
            return advised_command(self.managers.selected)
        finding = self._finding()
        return finding.command if finding else None

    async def action_open(self) -> None:
        if self.categories.has_focus:
            await self.action_tasks()
        else:
            await self._open(None, on_tasks=False)

    async def action_tasks(self) -> None:
        category = self.categories.selected if self.categories.has_focus else None
        await self._open(category.name if category else self._finding(), on_tasks=True)

    async def _open(self, subject: Finding | str | None, *, on_tasks: bool) -> None:
        from wqtop.ui.screens.manager import ManagerScreen  # not needed for the first paint

        if status := self.managers.selected:
            self.managers.go_to(self.managers.cursor)
            self.post_message(Selected(status.key, firmly=True))
            await self.app.push_screen(ManagerScreen(status, subject, on_tasks=on_tasks))

    def action_problems(self) -> None:
        self.managers.narrow("problems", _is_problem)

    def action_mine(self) -> None:
        self.managers.narrow("mine", lambda status: status.run.watched)

    def action_next_problem(self) -> None:
        rows, cursor = self.managers.rows, self.managers.cursor
        for index in (*range(cursor + 1, len(rows)), *range(len(rows))):
            if _is_problem(rows[index]):
                self.managers.go_to(index)
                return
        self.post_message(Refused("No manager is stuck or has a warning."))

    def action_dismiss_ended(self) -> None:
        status = self.managers.selected
        if status and status.ended:
            self.post_message(Dismissed(status.key))
        else:
            self.post_message(Refused("Only a manager that has ended can be dismissed."))


class Managers(Table[Status]):
    def __init__(self, sort: str) -> None:
        def runs(status: Status) -> bool:
            return not status.ended

        def ended_at(status: Status) -> float | None:
            return status.run.log.last if status.ended and status.run.log else None

        columns: list[Column[Status]] = [
            Column("STATE", 9, lambda one, _: badge(one.state), sort=lambda one: -one.state),
            text_column("FOR", 4, lambda one: stuck_for(one) or "", "stuck", rank=7, right=True, only_if=runs),
            Column("PROJECT", 10, self._project_cell, sort=lambda one: one.name.casefold(), text=_indented_name),
            name_column("OWNER", 8, lambda one: one.run.manager.owner, "dim", rank=5, only_if=runs),
            name_column("HOST", 15, lambda one: one.place, "dim", rank=11),
            text_column("ENGINE", 6, lambda one: one.run.manager.engine or words.UNKNOWN, "dim", rank=12),
            count_column("WAITING", 7, lambda one: 0 if one.ended else one.tasks.waiting, rank=1, only_if=runs),
            Column("TREND", 10, self._trend_cell, rank=6),
            count_column("RUNNING", 7, lambda one: one.tasks.running, rank=2, only_if=runs),
            count_column("DONE", 6, lambda one: one.tasks.succeeded, rank=4),
            problem_column("FAILED", lambda status: status.run.failed, rank=1),
            problem_column("LEFT", lambda one: one.tasks.unfinished if one.ended else 0, rank=5),
            Column("PER MIN", 7, self._rate_cell, 9, right=True, sort=lambda one: -(one.per_minute or 0), only_if=runs),
            count_column("WORKERS", 7, lambda one: one.workers, rank=3, only_if=runs),
            Column(
                "ENDED",
                12,
                lambda one, _: plain(words.time_of_day(ended_at(one), "%b %d %H:%M"), "dim"),
                rank=6,
                sort=lambda one: -(ended_at(one) or 0),
                only_if=ended_at,
            ),
            Column("SOURCE", 8, self._source_cell, rank=8),
            Column("WHY", 28, self._why_cell),
        ]
        super().__init__("Managers", columns, key=lambda status: status.key, id="managers")
        self.sorted_by = next((one for one in columns[1:] if one.title == sort.upper()), None)

    def searched_text(self, row: Status) -> str:
        codes = " ".join(finding.code for finding in row.findings[:8])
        return f"{super().searched_text(row)} {row.state.word} {row.run.manager.engine} {row.why} {codes}"

    def _project_cell(self, status: Status, width: int) -> Line:
        return ((self.short_name(status, _indented_name, width), "strong" if status.run.mine else ""),)

    def _trend_cell(self, status: Status, width: int) -> Line:
        return ((charts.sparkline([(one.at, one.waiting) for one in status.trend], width), "rule"),)

    def _rate_cell(self, status: Status, _width: int) -> Line:
        rate = None if status.ended else status.per_minute
        return plain(words.rate(rate), "" if rate else "dim")

    def _source_cell(self, status: Status, _width: int) -> Line:
        """The source without its age, which would repaint the list each second. The detail pane has that."""
        if status.run.trouble and not status.ended:
            return plain("no reply" if status.run.source is Source.LIVE else status.run.source, "warning")
        return plain("live+log" if status.run.source is Source.LIVE and status.run.log else status.run.source, "dim")

    def _why_cell(self, status: Status, _width: int) -> Line:
        parts = [plain(status.why, tone(status.state) or "dim")]
        if status.run.trouble and status.run.trouble.message != status.why and not status.ended:
            parts.insert(1 if status.findings else 0, plain(status.run.trouble.message, "warning"))
        return joined(parts)


def _indented_name(status: Status) -> str:
    return f"└ {status.name}" if status.parent else status.name


def _is_problem(status: Status) -> bool:
    return status.state >= State.WARNING


class Categories(Table[CategoryStatus]):
    status: var[Status | None] = var(None)

    def __init__(self) -> None:
        def runs(_category: CategoryStatus) -> bool:
            return not (self.status and self.status.ended)

        columns: list[Column[CategoryStatus]] = [
            Column("  CATEGORY", 11, self._name_cell, sort=lambda one: one.name, text=lambda one: f"  {one.name}"),
            text_column("STATE", 7, lambda one: one.state.word, lambda one: one.state.word, rank=7),
            count_column("WAITING", 7, lambda one: one.tasks.waiting, rank=1, only_if=runs),
            count_column("RUNNING", 7, lambda one: one.tasks.running, rank=2, only_if=runs),
            problem_column("LEFT", lambda one: 0 if runs(one) else one.tasks.unfinished, rank=1),
            count_column("DONE", 4, lambda one: one.tasks.succeeded, rank=5),
            problem_column(
                "FAILED", lambda one: self.status.run.failed_in(one.name, one.tasks) if self.status else None, rank=1
            ),
            text_column(
                "LAST OK", 7, lambda one: since_success(one, self.status), "dim", rank=8, right=True, only_if=runs
            ),
            text_column("NEEDS", 18, lambda one: one.asks, widens=True, rank=3),
            Column("FITS", 4, self._fits_cell, rank=4, right=True),
            text_column("WHY", 15, self._why, lambda one: tone(one.state) or "dim", widens=True),
        ]
        super().__init__("Categories", columns, key=lambda category: category.name, id="categories")

    def watch_status(self, before: Status | None, status: Status | None) -> None:
        if not (before and status and before.key == status.key):
            self.rewind()
        self.if_empty = ["It lists no categories."] if status else []
        self.show(status.categories if status else ())

    def _name_cell(self, category: CategoryStatus, width: int) -> Line:
        name = self.short_name(category, lambda one: one.name, width - 2)
        return ((f"{GLYPHS[category.state]} ", category.state.word), (name, ""))

    def _fits_cell(self, category: CategoryStatus, _width: int) -> Line:
        if category.fits is None:
            return plain(words.UNKNOWN, "dim")
        workers = self.status.run.manager.workers.connected if self.status else None
        text = f"{category.fits}/{words.UNKNOWN if workers is None else workers}"
        return plain(text, "" if category.fits else "stuck")

    def _why(self, category: CategoryStatus) -> str:
        finding = category.finding
        if finding is None:
            return category.state.word
        what = finding.label or finding.code.replace("-", " ")
        return f"{what}: {', '.join(finding.resources)}" if finding.resources else what
