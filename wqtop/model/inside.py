"""What only the application knows, as `wqtop --run` notes it."""

from typing import Literal

from wqtop.model.value import Value


class Need(Value, frozen=True):
    """Unfinished tasks of one category that have the same needs, other than room on a worker."""

    category: str = ""
    count: int = 0
    features: tuple[str, ...] = ()
    seconds: int = 0
    """Their least running time."""
    library: str | None = None
    awaits: Literal["unfinished", "failed"] | None = None
    """Set if they wait for a file: the state of the task that is to make it."""
    producer: int | None = None
    """That task's id, if it failed."""


class Inside(Value, frozen=True):
    """The notes of one run, as far as they can decide a verdict."""

    needs: tuple[Need, ...] = ()
    limits: dict[str, int] = {}
    """By category: how many of its tasks may run at once."""
    libraries: tuple[str, ...] = ()
    """Those that are installed."""
    workers_awaited: int = 0
    drains_workers: bool = False
    has_raised: bool = False
    """The application ended with an uncaught exception."""
