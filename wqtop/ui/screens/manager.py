"""One manager, full-screen, in tabs."""

from collections.abc import Callable, Sequence

from textual.app import ComposeResult
from textual.containers import Vertical

from wqtop import words
from wqtop.diagnosis.explain import explain
from wqtop.model import Finding, Fit, Phase, Status, Task, Worker
from wqtop.settings import Settings
from wqtop.ui.panes.findings import advised_command
from wqtop.ui.panes.headline import Headline
from wqtop.ui.panes.history import Events, Graphs
from wqtop.ui.panes.record import Record
from wqtop.ui.panes.tasks import Tasks
from wqtop.ui.panes.why import Findings, Groups, Proof
from wqtop.ui.panes.workers import Workers
from wqtop.ui.screens.base import Refused, View
from wqtop.ui.spans import badge, plain
from wqtop.ui.widgets.tabs import Tabs
from wqtop.ui.workarounds import bind

_TABS = ("Why", "Workers", "Tasks", "Time", "Record")

Subject = Finding | Fit | Worker | str
"""What a set of tasks is chosen by; a string is a category."""


class ManagerScreen(View):
    BINDINGS = [
        *(bind(str(index + 1), f"tab({index})") for index in range(len(_TABS))),
        bind("left,h", "turn(-1)"),
        bind("right,l", "turn(1)"),
        bind("t,enter", "tasks"),
    ]
    KEYS = (
        ("esc", "Back"),
        ("?", "Help"),
        ("1-5", "Tab"),
        ("enter", "Its tasks"),
        ("/", "Filter"),
        ("s", "Sort"),
        ("y", "Copy"),
    )
    MORE_KEYS = (("T", "All tasks"), ("tab", "Pane"), ("q", "Quit"))

    def __init__(self, settings: Settings, status: Status, *, tab: str, subject: Subject | None) -> None:
        super().__init__(settings)
        self.status = status
        self.tabs = Tabs(_TABS, self._turn_to_tab, _TABS.index(tab))
        self.findings, self.groups, self.proof = Findings(), Groups(), Proof()
        self.workers_table, self.tasks, self.record = Workers(), Tasks(), Record()
        self.graphs, self.events = Graphs(), Events(with_managers=False)
        self._headline = Headline()
        self._pages = (
            Vertical(self.findings, self.groups, self.proof),
            Vertical(self.workers_table),
            Vertical(self.tasks),
            Vertical(self.graphs, self.events),
            Vertical(self.record),
        )
        self._subject = subject
        self._came_from: int | None = None
        self._explained: Findings | Groups = self.findings

    def panes(self) -> ComposeResult:
        yield self._headline
        yield self.tabs
        yield from self._pages

    def on_mount(self) -> None:
        if self._subject is not None:
            self.tasks.narrow(*_tasks_of(self._subject))
        self._turn_to_tab()

    def _turn_to_tab(self) -> None:
        for index, page in enumerate(self._pages):
            page.display = index == self.tabs.active
        self.set_focus(self._pages[self.tabs.active].children[0])
        self.present()

    def present(self) -> None:
        """Only the tab in view is kept current."""
        found = self.snapshot.find(self.status.key)
        status = self.status = found or self.status
        self.tabs.beside = (*(badge(status.state) if found else plain("no longer listed", "warning")), (" ", ""))
        self._headline.show(status, self.snapshot.at)
        match _TABS[self.tabs.active]:
            case "Why":
                self.findings.needs_rows(len(status.findings))
                self.groups.needs_rows(len(status.fits))
                self.findings.show(status.findings)
                self.groups.show(status.fits)
                self._explain()
            case "Workers":
                self.workers_table.status = status
            case "Tasks":
                self.tasks.status = status
            case "Time":
                self.graphs.status = status
                events = [event for event in reversed(self.snapshot.events) if event.key == status.key]
                self.events.needs_rows(len(events))
                self.events.show(events)
            case "Record":
                self.record.status = status

    def on_table_moved(self) -> None:
        self._explain()

    def on_descendant_focus(self) -> None:
        self._explain()

    def _explain(self) -> None:
        if isinstance(self.focused, Findings | Groups):
            self._explained = self.focused
        self.proof.subject = (self.status, self._explained.selected)

    def command(self) -> str | None:
        subject = self._explained.selected if _TABS[self.tabs.active] == "Why" else None
        if isinstance(subject, Fit):
            return explain(self.status, subject).worker_command
        return subject.command if subject else advised_command(self.status)

    def action_tasks(self) -> None:
        subject = self.focused.selected if isinstance(self.focused, Findings | Groups | Workers) else None
        if isinstance(subject, Worker) and self.snapshot.playback:
            self.post_message(Refused("A recording keeps tasks by category and size, not by worker."))
        elif subject is not None:
            self.tasks.widen()
            self.tasks.rewind()
            self.tasks.narrow(*_tasks_of(subject))
            self._came_from, self.tabs.active = self.tabs.active, _TABS.index("Tasks")

    def action_tab(self, index: int) -> None:
        self._came_from, self.tabs.active = None, index

    def action_turn(self, tabs: int) -> None:
        self.action_tab(self.tabs.active + tabs)

    def action_back(self) -> None:
        """From tasks that a key led to, straight back to where it was pressed."""
        led_here = self.tasks.has_focus and not self.tasks.search
        if led_here and self._came_from is not None:
            self.tasks.widen()
            self.action_tab(self._came_from)
        elif led_here and self._subject is not None:
            self.app.pop_screen()
        else:
            super().action_back()


def _tasks_of(subject: Subject) -> tuple[str, Callable[[Task], bool]]:
    """A name for the choice, and the test."""
    match subject:
        case Finding() if subject.groups:
            groups = set(subject.groups)
            return subject.code, lambda task: task.group in groups
        case Finding():
            return subject.code, _of(subject.categories, subject.phase)
        case Worker():
            return f"on {words.name(subject.host or subject.address)}", lambda task: task.worker == subject.address
        case Fit(group=None):
            return words.name(subject.category), _of([subject.category], "waiting")
        case Fit():
            return words.name(subject.category), lambda task: task.group == subject.group
        case str():
            return words.name(subject), _of([subject], None)


def _of(categories: Sequence[str], phase: Phase | None) -> Callable[[Task], bool]:
    """No categories means any, as does no phase."""
    return lambda task: phase in (None, task.phase) and (not categories or task.category in categories)
