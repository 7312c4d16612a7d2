"""What each worker is doing, in one word."""

from enum import Enum, auto

from wqtop.model import Worker
from wqtop.run.run import Run


class WorkerState(Enum):
    GONE = auto()
    """It was connected when its manager ended."""
    BLOCKED = auto()
    FOREMAN = auto()
    BUSY = auto()
    IDLE = auto()
    IDLE_WHILE_TASKS_WAIT = auto()


def state_of(worker: Worker, run: Run) -> WorkerState:
    if run.ending:
        return WorkerState.GONE
    if worker.host in run.manager.blocked_hosts:
        return WorkerState.BLOCKED
    if worker.largest:
        return WorkerState.FOREMAN
    if not worker.empty:
        return WorkerState.BUSY
    return WorkerState.IDLE_WHILE_TASKS_WAIT if run.tasks.waiting else WorkerState.IDLE
