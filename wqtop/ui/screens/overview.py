"""The first screen: managers, the selected one's detail, and its categories."""

from dataclasses import dataclass
from math import ceil
from typing import Any

from textual.app import ComposeResult
from textual.message import Message

from wqtop import words
from wqtop.diagnosis.quotes import VAGUE_CAUSES
from wqtop.ledger.snapshot import CategoryStatus, Snapshot, Status
from wqtop.model import Controls, Finding, Source, State
from wqtop.model.name import Name
from wqtop.model.quotes import Quote, Speaker
from wqtop.settings import Settings
from wqtop.settings.hints import where_we_looked
from wqtop.ui import charts
from wqtop.ui.names import gist
from wqtop.ui.pager import Place
from wqtop.ui.panes.detail import Detail, body
from wqtop.ui.panes.status import advised_command, lasted, quoted_place, show_age, standing, stuck_for, title_of
from wqtop.ui.screens.frame import View
from wqtop.ui.spans import GLYPHS, Line, fitted, joined, plain, text_of, tone, width_of
from wqtop.ui.table import (
    FRAME,
    Column,
    Table,
    count_column,
    every_row,
    failed_column,
    name_column,
    problem_column,
    text_column,
)
from wqtop.ui.workarounds import bind

_SAMPLE = 200
_ROOM_FOR_HINTS = 5
_BORDERS = 2
_LEAST_DETAIL = 7
_STATE_WIDTH = 9
_STATE_TITLE = "STATE     PROGRESS"
_LONGEST_WHY = 200


@dataclass
class Selected(Message):
    """The cursor is on this manager. Unless `firmly`, it may only be passing."""

    key: str | None
    firmly: bool = False


@dataclass
class Dismissed(Message):
    key: str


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
        ("y", "Copy"),
        ("/", "Filter"),
        ("s", "Sort"),
        ("!", "Problems"),
        ("u", "Mine"),
    )
    MORE_KEYS = (("n", "Next"), ("t", "Tasks"), ("e", "Events"), ("R", "Record"), ("tab", "Pane"))

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.managers, self.detail, self.categories = Managers(settings.sort), Detail(), Categories()
        self._selected: str | None = None
        self._presented: tuple[Status, ...] = ()
        self._room = 0

    def panes(self) -> ComposeResult:
        yield from (self.managers, self.detail, self.categories)

    def on_mount(self) -> None:
        if self.settings.mine:
            self.action_mine()

    def show(self, snapshot: Snapshot, controls: Controls) -> None:
        super().show(snapshot, controls)
        untied = sum(job.count for job in snapshot.untied_jobs if job.state != "ended")
        self.managers.set_notes(f"{words.count(untied, 'batch worker')} tied to no manager" if untied else None)
        if snapshot.managers and snapshot.managers is self._presented:
            if self._room != self.room_for_panes():
                self._share_height()
            show_age(self.detail.age, self.managers.selected, snapshot.at)
            return  # only the clock has moved
        self._presented = snapshot.managers
        self.managers.if_empty = () if snapshot.managers else where_we_looked(self.settings, snapshot)
        self.managers.show(snapshot.managers)
        self._follow_cursor()

    def on_table_moved(self) -> None:
        self._follow_cursor()

    def _follow_cursor(self) -> None:
        status = self.managers.selected
        self.offer_keys((("d", "Dismiss"),) if status and status.ended else ())
        if (key := status.key if status else None) != self._selected:
            self._selected, self.detail.top = key, 0
            self.categories.rewind()
            self.post_message(Selected(key))
        self.categories.show_status(status)
        self.detail.set_title(title_of(status) if status else "")
        self.detail.set_notes(lasted(status) if status else None)
        show_age(self.detail.age, status, self.snapshot.at)
        self._share_height()

    def on_resize(self) -> None:
        self._share_height()

    def _share_height(self) -> None:
        """Gives each pane the lines that it needs. The list stands still, since its height ignores the cursor."""
        managers, status = self.snapshot.managers, self.managers.selected
        width, room = self.size.width - _BORDERS - 1, self.room_for_panes()
        self._room = room
        has_much_to_tell = any(_is_problem(one) or len(one.categories) > 1 for one in managers[:_SAMPLE])
        most = ceil(room / 2 if has_much_to_tell else room * 2 / 3)
        if not managers or room - most < _BORDERS + 2:
            most = room
        list_height = min(FRAME + (len(managers) or _ROOM_FOR_HINTS), most)
        self.managers.styles.height = list_height
        room -= list_height

        # A single category would only repeat its manager, and the account of an ended run has its own table of them.
        has_categories = status and len(status.categories) > 1 and not (status.ended and status.run.log)
        categories_height = 0
        if status and has_categories and room > _LEAST_DETAIL + FRAME:
            categories_height = min(FRAME + len(status.categories), room - _LEAST_DETAIL, room // 2)
        self.categories.display = categories_height > 0
        self.categories.styles.height = categories_height
        room -= categories_height

        self.detail.display = status is not None and room > _BORDERS
        if status and self.detail.display:
            lines = body(status, width, room - _BORDERS)
            self.detail.styles.height = min(len(lines) + _BORDERS, room)
            self.detail.show(lambda _width, _height: lines)
        if self.focused is None or not self.focused.display:
            self.set_focus(self.managers)

    def manager(self) -> Status | None:
        return self.managers.selected

    def place(self) -> Place | None:
        return quoted_place(self.managers.selected)

    def searched_table(self) -> Table[Any]:
        return super().searched_table() or self.managers

    def _finding(self) -> Finding | None:
        """The selected category's finding if that pane has the focus, else the manager's worst."""
        if self.pane is self.categories and (category := self.categories.selected):
            return category.finding
        status = self.managers.selected
        return status.findings[0] if status and status.findings else None

    def command(self) -> str | None:
        if self.pane is not self.categories:
            return advised_command(self.managers.selected)
        finding = self._finding()
        return finding.command if finding else None

    async def action_open(self) -> None:
        if self.pane is self.categories:
            await self.action_tasks()
        else:
            await self._open(None, on_tasks=False)

    async def action_tasks(self) -> None:
        category = self.categories.selected if self.pane is self.categories else None
        await self._open(category.name if category else self._finding(), on_tasks=True)

    async def _open(self, subject: Finding | str | None, *, on_tasks: bool) -> None:
        from wqtop.ui.screens.manager import ManagerScreen  # not needed for the first paint

        if status := self.managers.selected:
            self.managers.go_to(self.managers.cursor)
            self.post_message(Selected(status.key, firmly=True))
            await self.app.push_screen(ManagerScreen(status, subject, on_tasks=on_tasks))

    def action_problems(self) -> None:
        self.managers.toggle_filter("problems", _is_problem)

    def action_mine(self) -> None:
        self.managers.toggle_filter("mine", lambda status: status.run.watched)

    def action_next_problem(self) -> None:
        rows, cursor = self.managers.rows, self.managers.cursor
        for index in (*range(cursor + 1, len(rows)), *range(len(rows))):
            if _is_problem(rows[index]):
                self.managers.go_to(index)
                return
        self.notify("No manager is stuck or has a warning.")

    def action_dismiss_ended(self) -> None:
        status = self.managers.selected
        if status and status.ended:
            self.post_message(Dismissed(status.key))
        else:
            self.notify("Only a manager that has ended can be dismissed.")


class Managers(Table[Status]):
    def __init__(self, sort: str) -> None:
        def runs(status: Status) -> bool:
            return not status.ended

        def ended_at(status: Status) -> float | None:
            return status.run.heard if status.ended and status.run.source is Source.LOG else None

        def is_anothers(status: Status) -> bool:
            return not status.run.mine

        def state(status: Status) -> Line:
            line = standing(status, _STATE_WIDTH)  # padded, so that no column moves when a time left comes or goes
            return fitted(line, max(width_of(line), len(_STATE_TITLE))) if status.progress else line

        def waiting_trend(status: Status) -> charts.Series:
            return [(one.at, one.waiting) for one in status.trend if not status.ended]

        columns: list[Column[Status]] = [
            Column(
                "STATE",
                _STATE_WIDTH,
                lambda one, _: state(one),
                sort=lambda one: -one.state,
                text=lambda one: text_of(state(one)),
                never_truncate_if=every_row,
            ),
            text_column("FOR", 4, lambda one: stuck_for(one) or "", "stuck", rank=7, right=True, only_if=stuck_for),
            Column(
                "PROJECT",
                12,
                self._project_cell,
                sort=lambda one: one.name.casefold(),
                text=lambda one: str(_indented_name(one)),
                least_share=0.125,
            ),
            name_column("OWNER", 8, lambda one: one.run.manager.owner, "dim", rank=5, only_if=is_anothers),
            name_column("HOST", 15, lambda one: one.place, "dim", rank=11, only_if=lambda one: one.place),
            text_column("ENGINE", 6, lambda one: one.run.manager.engine or words.UNKNOWN, "dim", rank=12),
            count_column("WAITING", 7, lambda one: 0 if one.ended else one.tasks.waiting, rank=2, only_if=runs),
            Column(
                "TREND",
                10,
                lambda one, width: plain(charts.sparkline(waiting_trend(one), width), "rule"),
                rank=6,
                only_if=lambda one: charts.varies(waiting_trend(one)),
            ),
            count_column("RUNNING", 7, lambda one: one.tasks.running, rank=3, only_if=runs),
            count_column("DONE", 6, lambda one: one.tasks.succeeded, rank=4, only_if=lambda one: one.tasks.succeeded),
            failed_column(lambda one: one.run.failed),
            problem_column("LEFT", lambda one: one.tasks.unfinished if one.ended else 0, rank=5),
            count_column("WORKERS", 7, lambda one: one.workers, rank=4, only_if=runs),
            Column(
                "ENDED",
                12,
                lambda one, _: plain(words.time_of_day(ended_at(one), "%b %d %H:%M"), "dim"),
                rank=6,
                sort=lambda one: -(ended_at(one) or 0),
                only_if=ended_at,
            ),
            Column("WHY", 22, _why_cell, text=lambda one: text_of(_cause(one)), never_truncate_if=_has_a_fault),
        ]
        super().__init__("Managers", columns, key=lambda status: status.key, id="managers")
        self.sorted_by = next((one for one in columns[1:] if one.title == sort.upper()), None)

    def title_cell(self, column: Column[Status], width: int) -> Line:
        ((title, role),) = super().title_cell(column, width)
        return ((_STATE_TITLE if title == "STATE" and width >= len(_STATE_TITLE) else title, role),)

    def searched_text(self, row: Status) -> str:
        codes = " ".join(finding.code for finding in row.findings[:8])
        return f"{super().searched_text(row)} {row.state.word} {row.run.manager.engine} {row.why} {codes}"

    def _project_cell(self, status: Status, width: int) -> Line:
        return ((self.short_name(status, _indented_name, width), "strong" if status.run.mine else ""),)


def _cause(status: Status, width: int = _LONGEST_WHY) -> Line:
    """The worst finding in brief, or its leading quote. STATE says that it has ended, so a fault comes before that."""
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


def _has_a_fault(status: Status) -> bool:
    return any(finding.state >= State.PENDING or finding.quotes for finding in status.findings)


def _indented_name(status: Status) -> Name:
    name = status.run.name_parts
    return Name(f"└ {name.title}", name.folder) if status.parent else name


def _is_problem(status: Status) -> bool:
    return status.state >= State.WARNING


def _category(category: CategoryStatus) -> str:
    return words.category(category.name)


def _needs(category: CategoryStatus) -> str:
    """What its waiting tasks ask for; only the part that is in the way, if its finding names one."""
    if category.needs and category.finding and category.finding.resources and not category.library:
        return category.needs.only(category.finding.resources).brief() or category.asks
    return category.asks


class Categories(Table[CategoryStatus]):
    status: Status | None = None

    def __init__(self) -> None:
        def runs(_category: CategoryStatus) -> bool:
            return not (self.status and self.status.ended)

        def waits(category: CategoryStatus) -> bool:
            return bool(category.tasks.waiting)

        columns: list[Column[CategoryStatus]] = [
            Column("  CATEGORY", 11, self._name_cell, sort=_category, text=lambda one: f"  {_category(one)}"),
            count_column("WAITING", 7, lambda one: one.tasks.waiting, rank=1, only_if=runs),
            count_column("RUNNING", 7, lambda one: one.tasks.running, rank=2, only_if=runs),
            problem_column("LEFT", lambda one: 0 if runs(one) else one.tasks.unfinished, rank=1),
            count_column("DONE", 4, lambda one: one.tasks.succeeded, rank=5, only_if=lambda one: one.tasks.succeeded),
            failed_column(lambda one: self.status.run.failed_in(one.name, one.tasks) if self.status else None),
            text_column("NEEDS", 5, _needs, widens=True, rank=3, never_truncate_if=waits, only_if=waits),
            Column("FITS", 4, self._fits_cell, rank=4, right=True, only_if=lambda one: one.fits is not None),
            text_column("WHY", 15, self._why, lambda one: tone(one.state) or "dim", widens=True),
        ]
        super().__init__("Categories", columns, key=lambda category: category.name, id="categories")

    def show_status(self, status: Status | None) -> None:
        self.status = status
        self.show(status.categories if status else ())

    def _name_cell(self, category: CategoryStatus, width: int) -> Line:
        name = self.short_name(category, lambda one: Name(_category(one)), width - 2)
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
