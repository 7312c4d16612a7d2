"""One manager, full-screen, in tabs."""

from collections.abc import Callable

from textual.app import ComposeResult

from wqtop import words
from wqtop.diagnosis.results.kinds import FailureKind
from wqtop.ledger.snapshot import Snapshot, Status
from wqtop.model import Controls, Finding, Task, WaitingGroup, Worker
from wqtop.model.log import LoggedTask, LoggedWorker
from wqtop.ui.pager import Place
from wqtop.ui.panes.failures import AttemptRow, FailuresPage
from wqtop.ui.panes.status import Page
from wqtop.ui.panes.tasks import TasksPage
from wqtop.ui.panes.time import TimePage
from wqtop.ui.panes.timeline import Lane
from wqtop.ui.panes.why import WhyPage
from wqtop.ui.panes.workers import WorkersPage
from wqtop.ui.screens.one_manager import ManagerView
from wqtop.ui.screens.task import TaskScreen
from wqtop.ui.table import Table
from wqtop.ui.tabs import TabRow
from wqtop.ui.workarounds import bind

Subject = Finding | WaitingGroup | Worker | str
"""What a set of tasks is chosen by; a string is a category."""


class ManagerScreen(ManagerView):
    """Turns the pages, and leads from a row on one of them to its tasks."""

    BINDINGS = [
        *(bind(str(index + 1), f"tab({index})") for index in range(5)),
        bind("left,h", "turn(-1)"),
        bind("right,l", "turn(1)"),
        bind("t,enter", "tasks"),
    ]
    KEYS = (
        ("esc", "Back"),
        ("?", "Help"),
        ("enter", "Open"),
        ("tab", "Pane"),
        ("y", "Copy"),
        ("/", "Filter"),
        ("s", "Sort"),
    )
    MORE_KEYS = (("R", "Record"), ("T", "All tasks"), ("q", "Quit"))

    def __init__(self, status: Status, subject: Subject | None = None, *, on_tasks: bool = False) -> None:
        super().__init__(status)
        self._tasks, self._failures, self._time = TasksPage(), FailuresPage(), TimePage()
        self._pages = [WhyPage(), self._failures, self._tasks, WorkersPage(status), self._time]
        first = self._page_for(subject) if on_tasks else self._pages[0]
        self.tabs = TabRow([f"{n} {page.NAME}" for n, page in enumerate(self._pages, 1)], self._pages.index(first))
        self._subject = subject
        self._came_from: int | None = None

    @property
    def page(self) -> Page:
        return self._pages[self.tabs.index]

    def panes(self) -> ComposeResult:
        yield from (self.headline, self.tabs, *self._pages)

    def on_mount(self) -> None:
        if self._subject is not None and self.page is self._tasks:
            self._tasks.tasks.toggle_filter(*_tasks_of(self._subject))
        self.watch(self.tabs, "active", self._turn_to_tab)

    def _turn_to_tab(self) -> None:
        for page in self._pages:
            page.display = page is self.page
        self.set_focus(None)
        self._show_page()

    def show(self, snapshot: Snapshot, controls: Controls) -> None:
        super().show(snapshot, controls)
        self._show_page()

    def _show_page(self) -> None:
        self.page.show(self.status, self.snapshot)
        if self.focused is None or not self.focused.display:
            self.set_focus(next((pane for pane in self.page.children if pane.display), None))  # none while it closes
        self._follow_cursor()

    def on_table_moved(self) -> None:
        self._follow_cursor()

    def on_descendant_focus(self) -> None:
        self._follow_cursor()

    def _follow_cursor(self) -> None:
        self.page.follow_cursor(self.status, self.pane)
        self.offer_keys(self.page.hints())

    def command(self) -> str | None:
        return self.page.command(self.status)

    def place(self) -> Place | None:
        return self.page.place(self.status)

    async def action_tasks(self) -> None:
        row = self.focused.selected if isinstance(self.focused, Table) else None
        if isinstance(row, Task | AttemptRow):
            await self.app.push_screen(TaskScreen(self.status, row if isinstance(row, Task) else row.task))
        elif logged := self._logged_tasks_of(row):
            self._lead_to_attempts(*logged)
        elif isinstance(row, Worker) and self.status.run.lists.tasks is None:
            self.notify("It is not known which tasks this worker runs.")
        elif isinstance(row, Finding | WaitingGroup | Worker):
            self._tasks.clear_filters()
            if (page := self._page_for(row)) is self._tasks:
                self._tasks.tasks.toggle_filter(*_tasks_of(row))
            self._lead_to(page)

    def _lead_to_attempts(self, title: str, is_wanted: Callable[[LoggedTask], bool]) -> None:
        log = self.status.run.log
        if not (log and any(map(is_wanted, log.examples.values()))):
            self.notify("wqtop keeps a sample of the log's tasks, and none of these is in it.")
            return
        self._tasks.clear_filters()
        self._tasks.only_attempts = True
        self._tasks.attempts.toggle_filter(title, lambda attempt: is_wanted(attempt.task))
        self._lead_to(self._tasks)

    def _lead_to(self, page: Page) -> None:
        self._came_from = self.tabs.index
        self.tabs.choose(self._pages.index(page))

    def _page_for(self, subject: Subject | None) -> Page:
        """The page with its tasks. Those that have failed are no longer in the manager's list."""
        is_past = isinstance(subject, Finding) and self.status.run.has_attempts_that_ended_by(subject.cause)
        return self._failures if is_past else self._tasks

    def _logged_tasks_of(self, row: object) -> tuple[str, Callable[[LoggedTask], bool]] | None:
        """A title and a test for the tasks behind a row, if only the log knows them."""
        match row:
            case Lane():
                return f"on {row.name}", self._time.timeline.tasks_in_view(row)
            case FailureKind():
                return words.name(row.what), row.includes
            case LoggedWorker():
                return f"on {row.host}", lambda task: any(one.worker == row.id for one in task.attempts)
            case Worker() if self.status.run.lists.tasks is None:
                return self._logged_tasks_of(self.status.run.logged_workers.get(row.address))
        return None

    def action_tab(self, index: int) -> None:
        self._tasks.only_attempts = False
        self._tasks.attempts.clear_filters()
        self._came_from = None
        self.tabs.choose(index)

    def action_turn(self, direction: int) -> None:
        if self.page is self._time and self._time.timeline.zoomed:
            self._time.timeline.pan(direction)
        else:
            self.action_tab(self.tabs.index + direction)

    def action_back(self) -> None:
        """Clears a filter, or leaves the tasks that a key led to for the place where it was pressed."""
        table = self.searched_table()
        if table and table.search:
            super().action_back()
        elif self._came_from is not None:
            self._tasks.clear_filters()
            self.action_tab(self._came_from)
        elif self._subject is not None:
            self.app.pop_screen()
        else:
            super().action_back()


def _tasks_of(subject: Subject) -> tuple[str, Callable[[Task], bool]]:
    """A title and a test for the subject's tasks in the manager's list."""
    match subject:
        case Finding() if subject.groups:
            groups = set(subject.groups)
            return subject.code, lambda task: task.group in groups
        case Finding(phase=phase, categories=named):
            return subject.code, lambda task: phase in (None, task.phase) and (not named or task.category in named)
        case Worker():
            return f"on {words.name(subject.host or subject.address)}", lambda task: task.worker == subject.address
        case WaitingGroup(key=None, category=category):
            return words.name(category), lambda task: task.phase == "waiting" and task.category == category
        case WaitingGroup():
            return words.name(subject.category), lambda task: task.group == subject.key
        case str():
            return words.name(subject), lambda task: task.category == subject
