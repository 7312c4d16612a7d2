"""Where a run's work is."""

from typing import Literal

from wqtop.model.value import Value

Place = Literal["application", "workers", "queue", "files", "tasks", "results"]
"""The only places where work can stop, in the order in which it passes them. The words are public."""


class Stage(Value, frozen=True):
    """The work at one place."""

    place: Place
    amount: int
    """Tasks. At `application` it is the rules or apps that the manager lacks, and at `results` the tasks that ended."""
    quiet: float | None = None
    """For how many seconds, at least, none of it has moved on. None if nothing tells."""
    stopped: bool = False
    """The worst finding is at this place."""


class Apps(Value, frozen=True):
    """Parsl's apps that have no result yet, by parsl.log."""

    at: float
    """When one was last launched, or ended."""
    launched: int = 0
    """Handed to this manager's executor."""
    held: int = 0
    """Not launched on any executor, mostly since they wait for other apps."""
