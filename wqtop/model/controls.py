"""The one value that flows back from the screen: what the user looks at and has asked for."""

from typing import Literal

from wqtop.model.value import Value


class Seek(Value, frozen=True):
    unit: Literal["seconds", "readings", "events"]
    amount: float


class Controls(Value, frozen=True):
    interval: float = 2
    paused: bool = False
    selected: str | None = None
    """The manager on which the cursor has come to rest."""
    refreshes: int = 0
    """Counts the requests to ask now; `task_fetches`, those for the selected manager's tasks at any cost."""
    task_fetches: int = 0
    speed: float = 1
    seeks: int = 0
    seek: Seek | None = None
