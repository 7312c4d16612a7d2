"""One task, down to its error: its command, size, attempts and last lines, and where the rest lies."""

from functools import partial

from msgspec.structs import asdict
from textual.app import ComposeResult

from wqtop import masking, words
from wqtop.diagnosis import quotes
from wqtop.ledger.snapshot import Status
from wqtop.model import Task
from wqtop.model.log import LoggedTask
from wqtop.model.quotes import Quote
from wqtop.ui.pager import Place
from wqtop.ui.panes.failures import attempt_rows, last_lines, short_time
from wqtop.ui.panes.status import place_of
from wqtop.ui.screens.one_manager import ManagerView
from wqtop.ui.spans import BLANK, MARGIN, Line, heading, plain, wrapped
from wqtop.ui.widgets import TextPane

_LONGEST_COMMAND = 2000


class TaskScreen(ManagerView):
    """It keeps the task as it was when opened, since the manager's list and the log's sample soon move on."""

    KEYS = (("esc", "Back"), ("?", "Help"), ("up/down", "Scroll"))
    MORE_KEYS = (("q", "Quit"),)

    def __init__(self, status: Status, task: Task | LoggedTask) -> None:
        super().__init__(status)
        self._task_id = task.id
        self._quote = quotes.last_words(status.run, task.id or 0, None if isinstance(task, Task) else task.failure)
        title = f"Task {words.UNKNOWN if task.id is None else task.id} · {words.name(task.category)}"
        self._pane = TextPane(title.removesuffix(" · "), id="task")
        self._pane.show(partial(_task_lines, status, task, self._quote))

    def panes(self) -> ComposeResult:
        yield from (self.headline, self._pane)

    def place(self) -> Place | None:
        log = self.status.run.log
        in_log = Place(log.path, search=f" TASK {self._task_id} ") if log and self._task_id is not None else None
        return place_of(self._quote) or in_log


def _fact(label: str, text: str, width: int, role: str = "") -> list[Line]:
    return wrapped(text, width, role, plain(f" {label:9}", "dim"))


def _task_lines(status: Status, task: Task | LoggedTask, quote: Quote | None, width: int, _height: int) -> list[Line]:
    run, log = status.run, status.run.log
    listed = task if isinstance(task, Task) else next((one for one in run.lists.tasks or () if one.id == task.id), None)
    logged = task if isinstance(task, LoggedTask) else log and log.examples.get(task.id or 0)

    command = (listed and listed.command) or quotes.command_of(run, task.id or 0)
    if command:
        lines = _fact("command", masking.cut(command, _LONGEST_COMMAND), width, "strong")
    else:
        lines = _fact("command", "not known", width, "dim")
    if listed:
        lines += _fact("size", listed.size.brief() or "no request", width)
    elif log and task.category in log.categories and (request := log.categories[task.category].request.brief()):
        lines += _fact("size", f"{request} (the most that its category asked for)", width)
    if listed and not (logged and listed.phase == "running"):
        where = f" on {listed.host}" if listed.host else ""
        since = f" since {words.time_of_day(listed.since)}" if listed.since else ""
        lines += _fact("state", f"{'left' if status.ended else listed.phase}{where}{since}", width)
    for row in attempt_rows(logged, log, status) if logged and log else ():
        attempt = row.attempt
        lines += _fact(f"try {row.number}", f"{row.outcome}, on {attempt.host or 'an unknown host'}", width, row.role)
        times = f"sent at {words.time_of_day(attempt.start, '%b %d %H:%M:%S')}, {'took' if attempt.end else 'for'}"
        lines += _fact("", f"{times} {row.took}", width)
        if attempt.phases:
            phases = (f"{name} {short_time(seconds)}" for name, seconds in asdict(attempt.phases).items())
            lines += _fact("", ", ".join(phases), width)

    if quote:
        is_its_own = task.id in quote.tasks and quote.count == 1
        note = "" if is_its_own else "of the latest such failure"
        return [*lines, BLANK, MARGIN + heading("Last lines", width - 1, note), *last_lines(quote, width)]
    if logged and logged.failure:
        lines += _fact("output", "not in any file that wqtop reads", width, "dim")
    return lines + (_fact("log", log.path, width, "accent") if log else [])
