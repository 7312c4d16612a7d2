"""The Workers tab."""

from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

from msgspec.structs import replace
from textual.reactive import var

from wqtop import words
from wqtop.diagnosis.outcomes import logged_workers
from wqtop.diagnosis.worker_state import WorkerState, fails_everything, state_of
from wqtop.model import Resources, Status, Worker
from wqtop.model.log import LoggedWorker
from wqtop.ui.charts import bar
from wqtop.ui.panes.figures import use_of
from wqtop.ui.panes.list_age import list_age, notes
from wqtop.ui.spans import Line, plain, worker_name
from wqtop.ui.widgets.columns import Column, figure, label, trouble
from wqtop.ui.widgets.table import Table

_STATES = {
    WorkerState.GONE: ("its manager has ended", "dim"),
    WorkerState.BLOCKED: ("blocked", "stuck"),
    WorkerState.FOREMAN: ("foreman of {behind}", "dim"),
    WorkerState.BUSY: ("busy", "dim"),
    WorkerState.IDLE: ("idle", "dim"),
    WorkerState.IDLE_WHILE_TASKS_WAIT: ("idle while tasks wait", "warning"),
}


def _use(resource: str, width: int, rank: int) -> Column[Worker]:
    def cell(worker: Worker, _width: int) -> Line:
        total = worker.size.get(resource)
        return plain(use_of(resource, worker.used.get(resource), total), "" if total else "dim")

    return Column(resource.upper(), width, cell, rank, True, lambda worker: -(worker.size.get(resource) or 0))


def _load(worker: Worker, width: int) -> Line:
    return bar([(worker.used.cores or 0, "busy")], worker.size.cores or 0, width)


class Workers(Table[Worker]):
    TITLE = "Workers"

    status: var[Status | None] = var(None)

    def __init__(self) -> None:
        super().__init__(
            [
                label("HOST", self._host, 9),
                label("ADDRESS", lambda worker: worker.address, 15, rank=7, role="dim"),
                Column("", 12, _load, rank=8),
                _use("cores", 5, 1),
                _use("memory", 16, 3),
                _use("disk", 18, 6),
                _use("gpus", 4, 5),
                figure("RUN", lambda worker: worker.tasks, rank=2, width=3),
                figure("ENDED", lambda worker: worker.done, rank=4, width=5),
                trouble("FAILED", self._failed, rank=1),
                Column("UP", 4, self._uptime, rank=4, right=True, sort=lambda worker: worker.started or 0),
                Column("STATE", 21, self._state_cell, sort=self._state, text=self._state),
            ],
            id="workers",
        )
        self._logged: dict[str, LoggedWorker] = {}
        self._on_host = Counter[str | None]()

    def key_of(self, row: Worker) -> str:
        return row.address

    def watch_status(self, status: Status | None) -> None:
        if status is None:
            return
        workers = status.lists.workers or ()
        self.nothing = not_read("worker", status) if status.lists.workers is None else ["No worker is connected."]
        self._logged = logged_workers(status)
        self.subtitle(self._caveat(status) if workers else None)
        self._on_host = Counter(map(attrgetter("host"), workers))
        if status.ended:
            self.show([replace(worker, used=Resources(0, 0, 0, 0), running=0) for worker in workers])
        else:
            self.show(list(workers) if self._logged else workers)  # a new list is sorted again, by its failures

    def _caveat(self, status: Status) -> str | None:
        age = list_age(status)
        any_failed = any(worker.failed for worker in self._logged.values())
        return notes(age, "FAILED is newer, from the log") if age and any_failed else age

    def _host(self, worker: Worker) -> str:
        return worker_name(worker.host, worker.address, shares_host=self._on_host[worker.host] > 1)

    def natural_order(self, rows: Sequence[Worker]) -> Sequence[Worker]:
        return sorted(rows, key=lambda worker: -(self._failed(worker) or 0)) if self._logged else rows

    def _failed(self, worker: Worker) -> int | None:
        logged = self._logged.get(worker.address)
        return logged.failed if logged else None

    def _uptime(self, worker: Worker, _width: int) -> Line:
        return plain(words.age(self.status.lists.age(worker.started) if self.status else None), "dim")

    def _state(self, worker: Worker) -> str:
        return self._described(worker)[0]

    def _state_cell(self, worker: Worker, _width: int) -> Line:
        return plain(*self._described(worker))

    def _described(self, worker: Worker) -> tuple[str, str]:
        logged = self._logged.get(worker.address)
        if logged and fails_everything(logged) and not (self.status and self.status.ended):
            return f"failed its last {logged.failed_in_a_row:,}", "stuck"
        text, role = _STATES[state_of(worker, self.status)] if self.status else (words.UNKNOWN, "dim")
        return text.format(behind=words.count(worker.machines, "worker")), role


def not_read(what: str, status: Status | None) -> list[str]:
    reasons = status.limits if status else ()
    return [f"The {what} list has not been read.", *(reasons or ["Only a manager that is asked directly gives it."])]
