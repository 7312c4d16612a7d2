"""One task, as the tables of a log list it."""

from typing import Literal

from wqtop.model.resources import Resources
from wqtop.model.value import Value

TaskOutcome = Literal["succeeded", "failed", "retried", "cancelled", "unfinished"]
"""A task is `retried` if it failed, and Parsl or Makeflow tried again with a new task."""


class TaskRow(Value, frozen=True):
    """None is for what is not known. The host, times and use are those of its last attempt."""

    id: int | None = None
    category: str | None = None
    outcome: TaskOutcome = "failed"
    exit_code: int | None = None
    attempts: int | None = None
    host: str | None = None
    start: float | None = None
    end: float | None = None
    asked: Resources = Resources()
    used: Resources = Resources()
    command: str | None = None
    # Only of one that failed:
    cause: str | None = None
    error: str | None = None
    inputs: tuple[str, ...] | None = None
    name: str | None = None
    """The name of Parsl's app, or the targets of Makeflow's rule."""
    number: int | None = None
    """The number that Parsl gives its task, or Makeflow its rule."""
    tries: int | None = None
    """How many tasks Parsl or Makeflow made of it."""


Told = dict[int, TaskRow]
"""What an application says of the tasks that failed, by the manager's ids. A negative key stands for an unknown id."""
