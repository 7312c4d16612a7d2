"""The first screen: managers, the selected one's detail, and its categories."""

from typing import Any

from textual.app import ComposeResult
from textual.message import Message

from wqtop import words
from wqtop.model import Finding, Snapshot, Status
from wqtop.settings import Settings
from wqtop.settings.hints import where_we_looked
from wqtop.ui.panes.categories import Categories
from wqtop.ui.panes.detail import Detail
from wqtop.ui.panes.findings import advised_command
from wqtop.ui.panes.managers import Managers, is_problem
from wqtop.ui.screens.base import Refused, View
from wqtop.ui.widgets.table import Table
from wqtop.ui.workarounds import bind

_SAMPLE = 200
_ROOM_FOR_HINTS = 5
_ENDED_KEYS = (("d", "Dismiss"),)


def _untied(snapshot: Snapshot) -> str | None:
    workers = sum(job.count for job in snapshot.untied_jobs if job.state != "ended")
    return f"{words.count(workers, 'batch worker')} tied to no manager" if workers else None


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
        self.managers.subtitle(_untied(snapshot))
        if snapshot.managers and snapshot.managers is self._presented:
            return  # only the clock has moved
        self._presented = snapshot.managers
        self.managers.nothing = () if snapshot.managers else where_we_looked(self.settings, snapshot)
        self.managers.needs_rows(len(snapshot.managers) or _ROOM_FOR_HINTS)
        # Sized for the manager with the most, so that the panes stand still while the cursor moves.
        self.categories.needs_rows(max((len(one.categories) for one in snapshot.managers[:_SAMPLE]), default=1))
        only_accounts = snapshot.managers and all(one.ended and one.log for one in snapshot.managers)
        self.categories.set_class(bool(only_accounts), "-in-account")
        self.managers.show(snapshot.managers)
        self._follow_cursor()

    def on_table_moved(self) -> None:
        self._follow_cursor()

    def _follow_cursor(self) -> None:
        status = self.detail.status = self.categories.status = self.managers.selected
        self.offer(_ENDED_KEYS if status and status.ended else ())
        if (key := status.key if status else None) != self._selected:
            self._selected = key
            self.post_message(Selected(key))

    def searched_table(self) -> Table[Any]:
        return super().searched_table() or self.managers

    def _finding(self) -> Finding | None:
        """The selected category's if that pane has the focus, else the manager's worst."""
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
        await (self.action_tasks() if self.categories.has_focus else self._open(None, on_tasks=False))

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
        self.managers.narrow("problems", is_problem)

    def action_mine(self) -> None:
        self.managers.narrow("mine", lambda status: status.watched)

    def action_next_problem(self) -> None:
        if not self.managers.next_problem():
            self.post_message(Refused("No manager is stuck or has a warning."))

    def action_dismiss_ended(self) -> None:
        status = self.managers.selected
        if status and status.ended:
            self.post_message(Dismissed(status.key))
        else:
            self.post_message(Refused("Only a manager that has ended can be dismissed."))
