"""What a single worker is doing."""

from enum import Enum, auto

from wqtop.model import Status, Worker
from wqtop.model.log import LoggedWorker

_NO_CHANCE = 5


class WorkerState(Enum):
    GONE = auto()
    """It was connected when its manager ended."""
    BLOCKED = auto()
    FOREMAN = auto()
    BUSY = auto()
    IDLE = auto()
    IDLE_WHILE_TASKS_WAIT = auto()


def fails_everything(worker: LoggedWorker) -> bool:
    return worker.failed_in_a_row >= _NO_CHANCE


def state_of(worker: Worker, status: Status) -> WorkerState:
    if status.ended:
        return WorkerState.GONE
    if worker.host in status.manager.blocked_hosts:
        return WorkerState.BLOCKED
    if worker.largest:
        return WorkerState.FOREMAN
    if not worker.empty:
        return WorkerState.BUSY
    return WorkerState.IDLE_WHILE_TASKS_WAIT if status.tasks.waiting else WorkerState.IDLE
