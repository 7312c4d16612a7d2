"""The Tasks tab."""

from collections.abc import Hashable, Sequence

from textual.reactive import var

from wqtop import words
from wqtop.diagnosis.stragglers import is_overlong, overlong_after
from wqtop.model import Lists, Status, Task, TaskGroup
from wqtop.ui.panes.list_age import is_fetched_on_request, list_age, notes, read_apart
from wqtop.ui.panes.workers import not_read
from wqtop.ui.spans import Line, plain
from wqtop.ui.widgets.columns import Column, figure, label, only_if
from wqtop.ui.widgets.table import Table

_ROLES = {
    "overlong": "warning",
    "left": "warning",
    "running": "busy",
    "waiting": "pending",
    "finished": "dim",
    "library": "accent",
}
_ORDER = {state: index for index, state in enumerate(_ROLES)}
_LONGEST_COMMAND = 500


class _Several(Task, frozen=True):
    """A recording keeps only groups. Each is shown as its oldest task, and their number."""

    count: int = 1


def _stand_in(group: TaskGroup) -> Task:
    return _Several(
        group.first_id,
        group.phase,
        group.category,
        group.size,
        group.command,
        group.library,
        group.is_library,
        group.host,
        group.worker,
        group.oldest,
        group.count,
    )


def _id(task: Task, _width: int) -> Line:
    return plain(words.UNKNOWN if task.id is None else str(task.id), "dim")


def _count(task: Task) -> int | None:
    return task.count if isinstance(task, _Several) else None


def _is_single(task: Task) -> bool:
    return not isinstance(task, _Several)


def _size(task: Task) -> str:
    if task.library and not task.is_library:
        return f"in {task.library}"
    return task.size.brief() or "no request"


def _command(task: Task) -> str:
    return f"{task.library}: {task.command[:_LONGEST_COMMAND]}" if task.is_library else task.command[:_LONGEST_COMMAND]


def _caveat(status: Status) -> str | None:
    lists = status.lists
    if is_fetched_on_request(status) and status.heard and status.tasks_heard:
        return f"as of {words.duration(status.heard - status.tasks_heard)} ago; T reads it again"
    if lists.groups is None:
        return None if lists.tasks is None else "the list was cut off"
    waiting = (group for group in lists.groups if group.phase == "waiting" and not group.is_library)
    return list_age(status) or read_apart(sum(group.count for group in waiting), status)


def _is_grouped(lists: Lists) -> bool:
    return lists.tasks is None and bool(lists.groups)


class Tasks(Table[Task]):
    TITLE = "Tasks"

    status: var[Status | None] = var(None)

    def __init__(self) -> None:
        super().__init__(
            [
                Column("ID", 7, _id, right=True, sort=lambda task: task.id or 0, only_if=_is_single),
                only_if(_count, figure("TASKS", _count)),
                Column("STATE", 8, lambda task, _: plain(state := self._state(task), _ROLES[state])),
                Column("FOR", 4, self._age, rank=1, right=True, sort=_oldest_first),
                label("CATEGORY", lambda task: task.category, 9, rank=2),
                Column("SIZE", 17, lambda task, _: plain(_size(task)), 4, sort=_bulk, text=_size),
                label("HOST", lambda task: task.host, 8, rank=3, role="dim"),
                Column("COMMAND", 16, lambda task, _: plain(_command(task)), sort=_command),
            ],
            id="tasks",
        )
        self._lists = Lists()
        self._limits: dict[str, float] = {}

    def key_of(self, row: Task) -> Hashable:
        return row.group if isinstance(row, _Several) else row.id

    def counted(self) -> str:
        if not _is_grouped(self._lists):
            return super().counted()
        return f"in {super().counted()} {'group' if len(self._all) == 1 else 'groups'}"

    def searched_text(self, row: Task) -> str:
        return f"{row.id} {self._state(row)} {row.category} {row.host or ''} {row.library or ''} {row.command}"

    def natural_order(self, rows: Sequence[Task]) -> Sequence[Task]:
        return sorted(rows, key=lambda task: (_ORDER[self._state(task)], task.id or 0))

    def watch_status(self, status: Status | None) -> None:
        lists = status.lists if status else Lists()
        self.nothing = ["There are no tasks."] if lists.groups is not None else not_read("task", status)
        if status and lists is not self._lists:
            self._lists, self._limits = lists, overlong_after(status)
            self.show(tuple(map(_stand_in, lists.groups or ())) if lists.tasks is None else lists.tasks)
        if status:
            self.subtitle(notes("a row shows its oldest task" if _is_grouped(lists) else None, _caveat(status)))
        self.redraw()

    def _state(self, task: Task) -> str:
        if task.is_library:
            return "library"
        if self.status and self.status.ended:
            return "left"
        return "overlong" if is_overlong(task, self._lists, self._limits) else task.phase

    def _age(self, task: Task, _width: int) -> Line:
        return plain(words.age(self._lists.age(task.since)), "warning" if self._state(task) == "overlong" else "dim")


def _oldest_first(task: Task) -> tuple[bool, float]:
    return not task.since, task.since or 0


def _bulk(task: Task) -> tuple[float, ...]:
    return tuple(-(amount or 0) for amount in task.size)
