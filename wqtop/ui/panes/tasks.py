"""The Tasks tab: the manager's list and, where it has none, its log's sample."""

from collections.abc import Callable, Hashable, Sequence

from wqtop import masking, words
from wqtop.diagnosis.tasks.blocked import hung_tasks
from wqtop.diagnosis.tasks.pace import is_overlong, overlong_after
from wqtop.ledger.snapshot import Snapshot, Status
from wqtop.model import Lists, Task, TaskGroup
from wqtop.model.views import View
from wqtop.ui.panes.failures import Attempts
from wqtop.ui.panes.status import Page, is_fetched_on_request, list_note, why_not_read
from wqtop.ui.spans import Line, plain
from wqtop.ui.table import Column, Table, count_column, every_row, name_column, text_column

_ROLES = {
    "stalled": "warning",
    "overlong": "warning",
    "left": "warning",
    "running": "busy",
    "waiting": "pending",
    "finished": "dim",
    "library": "accent",
}
_ORDER = {state: index for index, state in enumerate(_ROLES)}
_LONGEST_COMMAND = 500


class TasksPage(Page):
    NAME = "Tasks"

    def __init__(self) -> None:
        self.tasks, self.attempts = Tasks(), Attempts()
        self.only_attempts = False
        super().__init__(self.tasks, self.attempts)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        self.tasks.show_status(status)
        log, lists = status.run.log, status.run.lists
        # The manager lists only what is unfinished. Its log has the rest.
        self.attempts.display = self.only_attempts or (bool(log and log.examples) and (status.ended or not lists.tasks))
        is_list_idle = self.attempts.display and lists.groups == ()
        self.tasks.display = not (is_list_idle or self.only_attempts)
        self.tasks.needs_rows(max(len(lists.groups or ()), 2) if self.attempts.display else None)
        if log and self.attempts.display:
            self.attempts.show_tasks(log.examples.values(), log, status)

    def clear_filters(self) -> None:
        """Undoes what a row on another tab has chosen."""
        self.only_attempts = False
        for table in (self.tasks, self.attempts):
            table.clear_filters()
            table.rewind()


class _GroupRow(Task, frozen=True):
    """A group's oldest task and their number, for a recording or a log, which keep only groups."""

    count: int = 1

    @classmethod
    def of(cls, group: TaskGroup) -> Task:
        shared = ("phase", "category", "size", "command", "library", "is_library", "host", "worker", "count")
        return cls(id=group.first_id, since=group.oldest, **{field: getattr(group, field) for field in shared})


class Tasks(Table[Task]):
    def __init__(self) -> None:
        def count(task: Task) -> int | None:
            return task.count if isinstance(task, _GroupRow) else None

        def key(task: Task) -> Hashable:
            return task.group if isinstance(task, _GroupRow) else task.id

        def id_cell(task: Task, _width: int) -> Line:
            return plain(words.UNKNOWN if task.id is None else str(task.id), "dim")

        def size(task: Task) -> str:
            return f"in {task.library}" if task.library and not task.is_library else task.size.brief() or "no request"

        def largest_first(task: Task) -> list[float]:
            return [-(amount or 0) for amount in task.size]

        def command(task: Task) -> str:
            return (f"{task.library}: " if task.is_library else "") + masking.cut(task.command, _LONGEST_COMMAND)

        columns: list[Column[Task]] = [
            Column(
                "ID", 7, id_cell, right=True, sort=lambda task: task.id or 0, only_if=lambda one: count(one) is None
            ),
            count_column("TASKS", 7, count, only_if=count),
            text_column("STATE", 8, self._state_text, lambda task: _ROLES[self._state(task)]),
            Column("FOR", 4, self._age_cell, rank=1, right=True, sort=lambda task: (not task.since, task.since or 0)),
            name_column("CATEGORY", 9, lambda task: words.category(task.category), rank=2),
            self._use_column("CPU", 6, lambda view: (round(view.cpu, 1), view.reserved.cores)),
            self._use_column("MEMORY MB", 11, lambda view: (view.memory, view.reserved.memory)),
            text_column("SIZE", 10, size, widens=True, rank=4, sort=largest_first, never_truncate_if=every_row),
            name_column("HOST", 9, lambda task: task.host, "dim", rank=3),
            text_column("COMMAND", 16, command, sort=command, only_if=command),
        ]
        super().__init__("Tasks", columns, key=key, id="tasks")
        self._lists, self._has_ended = Lists(), False
        self._overlong_after: dict[str, float] = {}
        self._views: dict[int | None, View] = {}
        self._hung: set[int | None] = set()

    def _view(self, task: Task) -> View | None:
        return self._views.get(task.id) if task.phase == "running" else None

    def _use_column(self, title: str, width: int, use: Callable[[View], tuple[float, float | None]]) -> Column[Task]:
        """What a task uses and what it has reserved, as in "62/4,000", where its process can be seen."""

        def text(task: Task) -> str:
            amounts = use(view) if (view := self._view(task)) else ()
            return "/".join(words.number(amount) for amount in amounts if amount is not None)

        def most_first(task: Task) -> float:
            return -use(view)[0] if (view := self._view(task)) else 1

        return text_column(title, width, text, rank=2, right=True, sort=most_first, only_if=self._view)

    @property
    def _is_grouped(self) -> bool:
        return self._lists.tasks is None and bool(self._lists.groups)

    def counted(self) -> str:
        if not self._is_grouped:
            return super().counted()
        return f"in {super().counted()} {'group' if len(self._all) == 1 else 'groups'}"

    def searched_text(self, row: Task) -> str:
        states = f"{self._state(row)} {self._state_text(row)}"
        return f"{row.id} {states} {row.category} {row.host or ''} {row.library or ''} {row.command}"

    def natural_order(self, rows: Sequence[Task]) -> Sequence[Task]:
        return sorted(rows, key=lambda task: (_ORDER[self._state(task)], task.id or 0))

    def show_status(self, status: Status) -> None:
        lists, self._has_ended = status.run.lists, status.ended
        self.if_empty = [_none_listed(status)] if lists.groups is not None else why_not_read("task", status)
        seen_before = self._views.keys(), self._hung
        self._views = {view.task: view for view in (*status.run.views.tasks, *status.run.views.libraries)}
        self._hung = {view.task for view in hung_tasks(status.run)}
        if lists is not self._lists or seen_before != (self._views.keys(), self._hung):
            self._lists, self._overlong_after = lists, overlong_after(status.run)
            self.show(tuple(map(_GroupRow.of, lists.groups or ())) if lists.tasks is None else lists.tasks)
        self.set_notes("a row shows its oldest task" if self._is_grouped else None, _caveat(status))
        self.redraw()

    def _state(self, task: Task) -> str:
        if task.is_library:
            return "library"
        if self._has_ended:
            return "left"
        if task.id in self._hung:
            return "stalled"
        return "overlong" if is_overlong(task, self._lists, self._overlong_after) else task.phase

    def _state_text(self, task: Task) -> str:
        """For a task that simply runs, what it is seen to do."""
        state, view = self._state(task), self._view(task)
        return view.doing.replace("suspended", "stopped") if view and state == "running" else state

    def _age_cell(self, task: Task, _width: int) -> Line:
        seconds = self._lists.age(task.since)
        if (view := self._view(task)) and view.doing != "gone":  # a quiet manager's list is read far less often
            seconds = max(seconds or 0, view.age)
        return plain(words.age(seconds), "warning" if self._state(task) == "overlong" else "dim")


def _none_listed(status: Status) -> str:
    if ended := (status.tasks.succeeded or 0) + (status.run.failed or 0):
        return f"{words.count(ended, 'task')} ended, and none is left. Only a log lists tasks that have ended."
    return "No task waits or runs."


def _caveat(status: Status) -> str | None:
    lists = status.run.lists
    if is_fetched_on_request(status) and status.run.heard and status.run.tasks_heard:
        return f"as of {words.duration(status.run.heard - status.run.tasks_heard)} ago; T reads it again"
    if lists.groups is None:
        return None if lists.tasks is None else "the list was cut off"
    waiting = (group for group in lists.groups if group.phase == "waiting" and not group.is_library)
    return list_note(status, sum(group.count for group in waiting))
