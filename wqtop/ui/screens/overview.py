"""The first screen: managers, the selected one's detail, and its categories."""

from dataclasses import dataclass
from typing import Any

from textual.app import ComposeResult
from textual.message import Message
from textual.widget import Widget

from wqtop.explain.standing import stray_job
from wqtop.ledger.snapshot import Snapshot, Status
from wqtop.model import Controls, Finding, State
from wqtop.model.batch import Job
from wqtop.settings import Settings
from wqtop.settings.hints import where_we_looked
from wqtop.ui.heights import Heights, Needs, share
from wqtop.ui.pager import Place
from wqtop.ui.panes.categories import Categories
from wqtop.ui.panes.detail import Detail, extra_lines, figure_lines, leading_lines
from wqtop.ui.panes.managers import Managers
from wqtop.ui.panes.status import advised_command, lasted, quoted_place, show_age, title_of
from wqtop.ui.screens.frame import ROOMY_HEIGHT, SHORT_HEIGHT, View
from wqtop.ui.table import (
    Table,
)
from wqtop.ui.workarounds import bind

_MARGINS = 3  # the detail pane's borders and its scrollbar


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
    MORE_KEYS = (
        ("n", "Next"),
        ("t", "Tasks"),
        ("e", "Events"),
        ("R", "Record"),
        ("L", "Look in jobs"),
        ("tab", "Pane"),
    )

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.managers, self.detail, self.categories = Managers(settings.sort), Detail(), Categories()
        self._selected: str | None = None
        self._presented: tuple[Status, ...] = ()
        self._untied_jobs: tuple[Job, ...] = ()
        self._room = 0

    def panes(self) -> ComposeResult:
        yield from (self.managers, self.detail, self.categories)

    def on_mount(self) -> None:
        if self.settings.mine:
            self.action_mine()

    def show(self, snapshot: Snapshot, controls: Controls) -> None:
        super().show(snapshot, controls)
        if snapshot.managers and snapshot.managers is self._presented and snapshot.untied_jobs == self._untied_jobs:
            if self._room != self.room_for_panes():
                self._share_height()
            show_age(self.detail.age, self.managers.selected, snapshot.at)
            return  # only the clock has moved
        self._presented, self._untied_jobs = snapshot.managers, snapshot.untied_jobs
        self.managers.note = stray_job(snapshot)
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
        room = self._room = self.room_for_panes()
        status = self.managers.selected
        heights = self._fill_panes(status, room) if status else Heights(room, 0, 0)
        panes: tuple[Widget, ...] = (self.managers, self.detail, self.categories)
        for pane, height in zip(panes, heights, strict=True):
            pane.display, pane.styles.height = height > 0, height
        if self.focused is None or not self.focused.display:
            self.set_focus(self.managers)

    def _fill_panes(self, status: Status, room: int) -> Heights:
        """Makes the detail pane's lines, and returns each pane's height with its frame."""
        width, frames = self.size.width - _MARGINS, _frames(self.size.height)
        verdict, figures = leading_lines(status, width, room), figure_lines(status, width)
        needs = Needs(len(self.managers.rows), len(verdict), len(verdict + figures), max(len(status.categories), 1))
        rows = share(room, needs, frames)
        if rows.detail < len(verdict):
            verdict = leading_lines(status, width, rows.detail)
        extras = extra_lines(status, width, spare) if (spare := room - sum(rows) - sum(frames)) > 0 else []
        self.detail.show(lambda _width, _height: verdict + figures + extras)
        rows = rows._replace(detail=rows.detail + min(len(extras), max(spare, 0)))
        return Heights(*(count and count + frame for count, frame in zip(rows, frames, strict=True)))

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


def _frames(screen_height: int) -> Heights:
    """The lines that each pane's borders and column titles take, as `wqtop.tcss` draws them."""
    if screen_height < SHORT_HEIGHT:
        return Heights(1, 0, 1)
    return Heights(2, 2, 2) if screen_height < ROOMY_HEIGHT else Heights(3, 2, 3)


def _is_problem(status: Status) -> bool:
    return status.state >= State.WARNING
