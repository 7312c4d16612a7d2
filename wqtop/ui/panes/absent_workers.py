"""The Workers tab's other tables: workers that have left, and those in a batch system."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from wqtop import words
from wqtop.model.batch import SYSTEM_NAMES, Batch, Job
from wqtop.model.log import Departure, LoggedWorker
from wqtop.ui.spans import Line, plain
from wqtop.ui.widgets.columns import Column, figure, label, trouble
from wqtop.ui.widgets.table import Table

_DEPARTURES = {
    None: ("unknown", "dim"),
    Departure.LOST: ("its connection was lost", "warning"),
    Departure.IDLE: ("it idled out", "dim"),
    Departure.RELEASED: ("the manager released it", "dim"),
    Departure.WALL_TIME: ("it reached its wall time", "warning"),
    Departure.DISK: ("its disk was full", "warning"),
    Departure.SLOW: ("removed as too slow", "warning"),
    Departure.TRANSFERS: ("its transfers failed", "warning"),
    Departure.MANAGER_DISK: ("the manager's disk was full", "warning"),
}
_JOB_ROLES = {"held": "stuck", "queued": "pending", "running": "busy", "ended": "dim"}
_JOB_ORDER = list(_JOB_ROLES)


def _stayed(worker: LoggedWorker) -> float | None:
    return None if worker.joined is None or worker.left is None else worker.left - worker.joined


def _why_left(worker: LoggedWorker) -> str:
    return _DEPARTURES[worker.why_left][0]


class Departed(Table[LoggedWorker]):
    TITLE = "Left"

    def __init__(self) -> None:
        columns: list[Column[LoggedWorker]] = [
            label("HOST", lambda worker: worker.host, 9),
            label("ADDRESS", lambda worker: worker.address, 15, rank=6, role="dim"),
            label("SIZE", lambda worker: worker.size.brief(), 18, rank=5, role="dim"),
            figure("DONE", lambda worker: worker.succeeded, rank=2, width=5),
            trouble("FAILED", lambda worker: worker.failed, rank=1),
            trouble("RETRIED", lambda worker: worker.lost, rank=2),
            Column("UP", 4, lambda one, _: plain(words.age(_stayed(one)), "dim"), 3, True, lambda w: _stayed(w) or 0),
            Column("LEFT AT", 8, lambda worker, _: plain(words.time_of_day(worker.left), "dim"), rank=4),
            Column("WHY", 24, lambda worker, _: plain(*_DEPARTURES[worker.why_left]), sort=_why_left, text=_why_left),
        ]
        super().__init__(columns, id="departed")

    def key_of(self, row: LoggedWorker) -> str:
        return row.id

    def natural_order(self, rows: Sequence[LoggedWorker]) -> Sequence[LoggedWorker]:
        return sorted(rows, key=lambda worker: (-worker.failed, -(worker.left or 0)))


class ListedJob(NamedTuple):
    job: Job
    tied: bool

    @property
    def remark(self) -> str:
        job = self.job
        parts = [] if self.tied else [f"tied to no manager ({job.destination})"]
        if job.reason:
            parts.append(job.reason)
        if job.state == "queued" and job.starts:
            parts.append(f"expected at {words.time_of_day(job.starts, '%H:%M')}")
        if job.state == "running" and job.ends:
            parts.append(f"until {words.time_of_day(job.ends, '%a %H:%M')}")
        if job.state == "ended" and job.output:
            parts.append(f"see {job.output}")
        return ", ".join(parts)


def listed_jobs(batch: Batch, untied: Sequence[Job]) -> list[ListedJob]:
    """Held ones first, and last those that may be any manager's."""
    own = sorted(batch.jobs, key=lambda job: _JOB_ORDER.index(job.state))
    return [*(ListedJob(job, tied=True) for job in own), *(ListedJob(job, tied=False) for job in untied)]


def _job_state(row: ListedJob, _width: int) -> Line:
    return plain(row.job.state, _JOB_ROLES[row.job.state] if row.tied else "dim")


class Jobs(Table[ListedJob]):
    TITLE = "Batch jobs"

    def __init__(self) -> None:
        columns: list[Column[ListedJob]] = [
            label("JOB", lambda row: row.job.id, 6),
            label("SYSTEM", lambda row: SYSTEM_NAMES[row.job.system], 8, rank=4, role="dim"),
            Column("STATE", 7, _job_state, sort=lambda row: _JOB_ORDER.index(row.job.state)),
            figure("WORKERS", lambda row: row.job.count, rank=1),
            label("SIZE", lambda row: row.job.size.brief(), 18, rank=2),
            label("PARTITION", lambda row: row.job.partition, 9, rank=3, role="dim"),
            Column("WHY", 32, lambda row, _: plain(row.remark, "" if row.tied else "dim"), text=lambda row: row.remark),
        ]
        super().__init__(columns, id="jobs")

    def key_of(self, row: ListedJob) -> Hashable:
        return (row.job.system, row.job.id)

    def searched_text(self, row: ListedJob) -> str:
        return f"{super().searched_text(row)} {row.job.state}"
