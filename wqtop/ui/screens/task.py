"""One task, down to its error: its command, size, attempts and last lines, and where the rest lies."""

from functools import partial

from msgspec.structs import asdict
from textual.app import ComposeResult

from wqtop import masking, words
from wqtop.diagnosis import quotes
from wqtop.diagnosis.tasks.blocked import doing
from wqtop.ledger.snapshot import Snapshot, Status
from wqtop.model import Controls, Task
from wqtop.model.log import LoggedTask
from wqtop.model.quotes import Quote
from wqtop.model.views import View
from wqtop.run.run import Run
from wqtop.ui.pager import Place
from wqtop.ui.panes.failures import attempt_rows, last_lines, short_time
from wqtop.ui.panes.status import place_of
from wqtop.ui.screens.one_manager import ManagerView
from wqtop.ui.spans import BLANK, MARGIN, Line, heading, plain, wrapped
from wqtop.ui.widgets import TextPane

_LONGEST_COMMAND = 2000


class TaskScreen(ManagerView):
    """It follows the task, and keeps what it last knew once the manager's list and the log's sample have moved on."""

    KEYS = (("esc", "Back"), ("?", "Help"), ("up/down", "Scroll"))
    MORE_KEYS = (("q", "Quit"),)

    def __init__(self, status: Status, task: Task | LoggedTask) -> None:
        super().__init__(status)
        self._task_id, self._shown = task.id, task
        title = f"Task {words.UNKNOWN if task.id is None else task.id} · {words.name(task.category)}"
        self._pane = TextPane(title.removesuffix(" · "), id="task")
        self._quote: Quote | None = None
        self._follow()

    def show(self, snapshot: Snapshot, controls: Controls) -> None:
        super().show(snapshot, controls)
        self._follow()

    def _follow(self) -> None:
        run, number = self.status.run, self._task_id or 0
        logged = run.log.examples.get(number) if run.log else None
        if run.lists.tasks is not None or isinstance(self._shown, LoggedTask):
            self._shown = _listed(run, number) or logged or self._shown
        view, failure = run.views.of_task(number), logged.failure if logged else None
        if view and view.lines:
            self._quote = Quote(view.lines[-1], file=view.outputs[0], lines=view.lines, tasks=(number,))
        else:
            self._quote = quotes.last_words(run, number, failure) or self._quote
        self._pane.show(partial(_task_lines, self.status, self._shown, self._quote))

    def panes(self) -> ComposeResult:
        yield from (self.headline, self._pane)

    def place(self) -> Place | None:
        log, view = self.status.run.log, self.status.run.views.of_task(self._task_id)
        if view and view.outputs and view.is_here:
            return Place(view.outputs[0])
        in_log = Place(log.path, search=f" TASK {self._task_id} ") if log and self._task_id is not None else None
        return place_of(self._quote) or in_log


def _listed(run: Run, task: int | None) -> Task | None:
    return next((one for one in run.lists.tasks or () if one.id == task), None)


def _view_lines(view: View, width: int) -> list[Line]:
    """What its processes do and use."""
    cores, memory = view.reserved.cores, view.reserved.memory
    cpu = f"{words.number(view.cpu)} of {words.count(cores, 'core')}" if cores else words.count(view.cpu, "core")
    if view.threads >= 2 or view.starved:
        cpu += f"; {words.count(round(view.threads), 'busy thread')}, {words.percent(view.starved)} short of a CPU"
    used = f"{view.memory:,} of {words.megabytes(memory)}" if memory else words.megabytes(view.memory)
    lasted = f", for {words.duration(view.seconds)}" if view.wait else ""
    return [
        *_fact("now", doing(view) + lasted, width, "warning" if view.is_blocked else ""),
        *_fact("CPU", cpu, width),
        *_fact("memory", f"{used}; peak {words.megabytes(view.peak)}", width),
        *_fact("process", f"{view.program} (pid {view.pid}){f' in job {view.job}' if view.job else ''}", width),
        *_fact("sandbox", view.sandbox or words.UNKNOWN, width, "accent"),
    ]


def _fact(label: str, text: str, width: int, role: str = "") -> list[Line]:
    return wrapped(text, width, role, plain(f" {label:9}", "dim"))


def _task_lines(status: Status, task: Task | LoggedTask, quote: Quote | None, width: int, _height: int) -> list[Line]:
    run, log = status.run, status.run.log
    listed = task if isinstance(task, Task) else _listed(run, task.id)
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
    if listed and run.lists.tasks is not None and not _listed(run, task.id):
        lines += _fact("state", "no longer listed", width, "dim")
    elif listed and not (logged and listed.phase == "running"):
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
    if view := run.views.of_task(task.id):
        lines += _view_lines(view, width)

    if quote:
        return [*lines, BLANK, MARGIN + heading("Last lines", width - 1), *last_lines(quote, width)]
    if logged and logged.failure:
        lines += _fact("output", "not found", width, "dim")
    return lines + (_fact("log", log.path, width, "accent") if log else [])
