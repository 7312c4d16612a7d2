"""The Workers tab: those that are connected, those in a batch system, and those that have left."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis.results.bad_workers import fails_everything
from wqtop.diagnosis.workers.states import WorkerState, state_of
from wqtop.ledger.snapshot import Snapshot, Status
from wqtop.model import Resources, Worker
from wqtop.model.batch import SYSTEM_NAMES, Job
from wqtop.model.log import Departure, LoggedWorker
from wqtop.ui.charts import bar
from wqtop.ui.panes.status import Page, list_note, use_text, why_not_read
from wqtop.ui.spans import Line, plain, worker_name
from wqtop.ui.table import Column, Table, count_column, name_column, problem_column, text_column

_STATES = {
    WorkerState.GONE: ("its manager has ended", "dim"),
    WorkerState.BLOCKED: ("blocked", "stuck"),
    WorkerState.FOREMAN: ("foreman of {behind}", "dim"),
    WorkerState.BUSY: ("busy", "dim"),
    WorkerState.IDLE: ("idle", "dim"),
    WorkerState.IDLE_WHILE_TASKS_WAIT: ("idle while tasks wait", "warning"),
}
_DEPARTURES = {
    None: ("unknown", "dim"),
    Departure.LOST: ("its connection was lost", "warning"),
    Departure.IDLE: ("it had nothing to do", "dim"),
    Departure.RELEASED: ("the manager released it", "dim"),
    Departure.WALL_TIME: ("it reached its wall time", "warning"),
    Departure.DISK: ("its disk was full", "warning"),
    Departure.SLOW: ("removed as too slow", "warning"),
    Departure.TRANSFERS: ("its transfers failed", "warning"),
    Departure.MANAGER_DISK: ("the manager's disk was full", "warning"),
}
_JOB_ROLES = {"held": "stuck", "queued": "pending", "running": "busy", "ended": "dim"}
_JOB_ORDER = list(_JOB_ROLES)


class WorkersPage(Page):
    NAME = "Workers"

    def __init__(self, status: Status) -> None:
        self.connected, self.jobs, self.departed = Workers(status), Jobs(), Departed()
        super().__init__(self.connected, self.jobs, self.departed)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        held_first = sorted(status.run.batch.jobs, key=lambda job: _JOB_ORDER.index(job.state))
        jobs = [JobRow(job, tied=True) for job in held_first]
        if status.run.watched:
            jobs += [JobRow(job, tied=False) for job in snapshot.untied_jobs]
        log = status.run.log
        departed = [worker for worker in log.workers.values() if worker.left] if log else []
        self.connected.show_status(status)
        self.jobs.show(jobs)
        self.departed.show(departed)
        lengths: dict[Table[Any], int] = {
            self.connected: len(status.run.lists.workers or ()),
            self.jobs: len(jobs),
            self.departed: len(departed),
        }
        longest = max(lengths, key=lengths.__getitem__)
        for table, length in lengths.items():
            table.display = table is longest or length > 0
            table.needs_rows(None if table is longest else length)


class Workers(Table[Worker]):
    def __init__(self, status: Status) -> None:
        def use(resource: str, width: int, rank: int) -> Column[Worker]:
            def cell(worker: Worker, _width: int) -> Line:
                total = worker.size.get(resource)
                return plain(use_text(resource, worker.used.get(resource), total), "" if total else "dim")

            def total(worker: Worker) -> float:
                return worker.size.get(resource) or 0

            return Column(resource.upper(), width, cell, rank, right=True, sort=lambda one: -total(one), only_if=total)

        def cache(worker: Worker, _width: int) -> Line:
            return plain(use_text("disk", self._cache(worker), worker.size.disk))

        def state(worker: Worker) -> str:
            return self._state_and_role(worker)[0]

        columns: list[Column[Worker]] = [
            name_column(
                "HOST", 9, lambda one: worker_name(one.host, one.address, shares_host=self._on_host[one.host] > 1)
            ),
            name_column("ADDRESS", 15, lambda worker: worker.address, "dim", rank=7),
            Column("", 12, lambda one, width: bar([(one.used.cores or 0, "busy")], one.size.cores or 0, width), rank=8),
            use("cores", 5, rank=1),
            use("memory", 16, rank=3),
            use("disk", 18, rank=6),
            Column("CACHE", 18, cache, rank=2, right=True, sort=lambda one: -self._cache(one), only_if=self._cache),
            use("gpus", 4, rank=5),
            count_column("RUN", 3, lambda worker: worker.tasks, rank=2),
            count_column("ENDED", 5, lambda worker: worker.done, rank=4),
            problem_column("FAILED", self._failed, rank=1),
            text_column("UP", 4, self._uptime, "dim", rank=4, right=True, sort=lambda worker: worker.started or 0),
            Column("STATE", 21, lambda worker, _: plain(*self._state_and_role(worker)), sort=state, text=state),
        ]
        super().__init__("Workers", columns, key=lambda worker: worker.address, id="workers")
        self._status = status
        self._logged: dict[str, LoggedWorker] = {}
        self._on_host = Counter[str | None]()

    def show_status(self, status: Status) -> None:
        self._status, workers = status, status.run.lists.workers or ()
        self.if_empty = (
            why_not_read("worker", status) if status.run.lists.workers is None else ["No worker is connected."]
        )
        self._logged = status.run.logged_workers
        self._on_host = Counter(worker.host for worker in workers)
        note = list_note(status) if workers else None
        any_failed = any(worker.failed for worker in self._logged.values())
        self.set_notes(
            "reserved/total" if workers else None,
            note,
            "FAILED is newer, from the log" if note and any_failed else None,
        )
        if status.ended:
            self.show([replace(worker, used=Resources(0, 0, 0, 0), running=0) for worker in workers])
        else:
            self.show(workers)

    def natural_order(self, rows: Sequence[Worker]) -> Sequence[Worker]:
        return sorted(rows, key=lambda worker: -(self._failed(worker) or 0)) if self._logged else rows

    def _failed(self, worker: Worker) -> int | None:
        logged = self._logged.get(worker.address)
        return logged.failed if logged else None

    def _cache(self, worker: Worker) -> float:
        """In MB. Only TaskVine's manager counts a cache, and the lists do not always show it."""
        logged = self._logged.get(worker.address)
        listed = worker.disk_for_cache if self._status.run.manager.engine == "vine" else 0
        return listed or (logged.cache if logged else 0)

    def _uptime(self, worker: Worker) -> str:
        return words.age(self._status.run.lists.age(worker.started))

    def _state_and_role(self, worker: Worker) -> tuple[str, str]:
        logged = self._logged.get(worker.address)
        if logged and fails_everything(logged) and not self._status.ended:
            return f"last {logged.failed_in_a_row:,} tasks failed", "stuck"
        text, role = _STATES[state_of(worker, self._status.run)]
        return text.format(behind=words.count(worker.machines, "worker")), role


class JobRow(NamedTuple):
    job: Job
    tied: bool
    """False if it may be any manager's."""

    @property
    def remark(self) -> str:
        job = self.job
        parts = [] if self.tied else [f"may be another manager's: it looks for {job.destination}"]
        if job.reason:
            parts.append(job.reason)
        if job.state == "queued" and job.starts:
            parts.append(f"expected at {words.time_of_day(job.starts, '%H:%M')}")
        if job.state == "running" and job.ends:
            parts.append(f"until {words.time_of_day(job.ends, '%a %H:%M')}")
        if job.state == "ended" and job.output:
            parts.append(f"see {job.output}")
        return ", ".join(parts)


class Jobs(Table[JobRow]):
    def __init__(self) -> None:
        def role(row: JobRow) -> str:
            return _JOB_ROLES[row.job.state] if row.tied else "dim"

        columns: list[Column[JobRow]] = [
            name_column("JOB", 6, lambda row: row.job.id),
            name_column("SYSTEM", 8, lambda row: SYSTEM_NAMES[row.job.system], "dim", rank=4),
            text_column("STATE", 7, lambda row: row.job.state, role, sort=lambda row: _JOB_ORDER.index(row.job.state)),
            count_column("WORKERS", 7, lambda row: row.job.count, rank=1),
            name_column("SIZE", 18, lambda row: row.job.size.brief(), rank=2),
            name_column("PARTITION", 9, lambda row: row.job.partition, "dim", rank=3),
            text_column("WHY", 32, lambda row: row.remark, lambda row: "" if row.tied else "dim", widens=True),
        ]
        super().__init__("Batch jobs", columns, key=lambda row: (row.job.system, row.job.id), id="jobs")

    def searched_text(self, row: JobRow) -> str:
        return f"{super().searched_text(row)} {row.job.state}"


class Departed(Table[LoggedWorker]):
    def __init__(self) -> None:
        def stayed(worker: LoggedWorker) -> float | None:
            return None if worker.joined is None or worker.left is None else worker.left - worker.joined

        def why(worker: LoggedWorker) -> str:
            return _DEPARTURES[worker.why_left][0]

        columns: list[Column[LoggedWorker]] = [
            name_column("HOST", 9, lambda worker: worker.host),
            name_column("ADDRESS", 15, lambda worker: worker.address, "dim", rank=6),
            name_column("SIZE", 18, lambda worker: worker.size.brief(), "dim", rank=5),
            count_column("DONE", 5, lambda worker: worker.succeeded, rank=2),
            problem_column("FAILED", lambda worker: worker.failed, rank=1),
            problem_column("RETRIED", lambda worker: worker.lost, rank=2),
            text_column(
                "UP", 4, lambda w: words.age(stayed(w)), "dim", rank=3, right=True, sort=lambda w: stayed(w) or 0
            ),
            text_column("LEFT AT", 8, lambda worker: words.time_of_day(worker.left), "dim", rank=4),
            text_column("WHY", 24, why, lambda worker: _DEPARTURES[worker.why_left][1], widens=True, sort=why),
        ]
        super().__init__("Workers that left", columns, key=lambda worker: worker.id, id="departed")

    def natural_order(self, rows: Sequence[LoggedWorker]) -> Sequence[LoggedWorker]:
        return sorted(rows, key=lambda worker: (-worker.failed, -(worker.left or 0)))
