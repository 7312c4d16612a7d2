"""What only the application knows, as `wqtop --run` notes it."""

from typing import Literal

from wqtop.model.value import Value


class Need(Value, frozen=True):
    """The unfinished tasks of one category that need the same besides room."""

    category: str = ""
    count: int = 0
    features: tuple[str, ...] = ()
    seconds: int = 0
    """Their least running time."""
    library: str | None = None
    awaits: Literal["unfinished", "failed"] | None = None
    """They need a file from a task that is so."""
    producer: int | None = None
    """The id of the one that failed."""


class Inside(Value, frozen=True):
    needs: tuple[Need, ...] = ()
    limits: dict[str, int] = {}
    """By category: how many of its tasks may run at once."""
    libraries: tuple[str, ...] = ()
    """Those that are installed."""
    workers_awaited: int = 0
    drains_workers: bool = False
    has_raised: bool = False
    """The application ended with an uncaught exception."""
