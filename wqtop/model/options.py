"""What the user chose: on the command line, and then on the screen."""

import functools
from typing import Literal

from wqtop.model.batch import BatchChoice
from wqtop.model.reading import Target
from wqtop.model.value import Value

_MATCH_SECONDS = 0.2
_MATCH_SECONDS_ONCE_TOO_SLOW = 0.001

Live = Literal["auto", "all", "none"]
WhichLists = Literal["none", "workers", "cheap", "all"]


class ProjectPattern:
    """A regular expression for project names, as CCTools takes them: POSIX, and matched against the whole name.

    One such as `(a|aa)+b` can take years on a name. That name then does not match, and `too_slow` is set.
    """

    def __init__(self, pattern: str) -> None:
        """Raises ValueError if it is no regular expression."""
        import regex  # slow to import, and seldom needed

        try:
            self._compiled = regex.compile(pattern)
        except (regex.error, OverflowError, RecursionError, MemoryError) as error:
            raise ValueError(str(error) or "too large") from None
        self.pattern = pattern
        self.too_slow = False
        self.matches = functools.lru_cache(maxsize=100_000)(self._matches)

    @property
    def complaint(self) -> str:
        return f"{self.pattern!r} takes more than {_MATCH_SECONDS} s on some project's name: write it more simply"

    def _matches(self, name: str) -> bool:
        patience = _MATCH_SECONDS_ONCE_TOO_SLOW if self.too_slow else _MATCH_SECONDS
        try:
            return self._compiled.fullmatch(name, timeout=patience) is not None
        except (TimeoutError, MemoryError):
            self.too_slow = True
            return False


class Options(Value, frozen=True):
    """What to watch and how to judge it."""

    user: str = ""
    named: tuple[Target, ...] = ()
    pinned: tuple[Target, ...] = ()
    """Those of `named` that a flag names: `projects` does not apply to them."""
    catalogs: tuple[Target, ...] = ()
    proxies: tuple[str, ...] = ()
    """The URLs through which to try a catalog that cannot be reached directly."""
    projects: ProjectPattern | None = None
    where: str | None = None
    live: Live = "auto"
    lists: WhichLists = "cheap"
    """Which lists to fetch: `cheap` leaves out a task list that would stall the manager."""
    keep_records: bool = False
    newest_only: bool = False
    """Of the runs in a folder, leave out those that a rerun has superseded."""
    interval: float = 2
    timeout: float = 30
    grace: float = 120
    tls: bool = False
    server_name: str | None = None
    local: bool = False
    """This machine may be read: its processes, the managers' logs and its batch system."""
    discover: bool = False
    """The user's own managers on this machine are listed too."""
    batch: BatchChoice = "none"
    """The batch system that workers are submitted to; `auto` is whichever answers."""
    batch_options: tuple[str, ...] = ()
    """The site's own options for submitting a job, such as a partition."""
    look: bool = False
    """Look inside the batch jobs of running tasks, once."""


class Seek(Value, frozen=True):
    unit: Literal["seconds", "readings", "events"]
    amount: float


class Controls(Value, frozen=True):
    """The one value that flows back from the screen: what the user looks at and has asked for."""

    interval: float = 2
    paused: bool = False
    selected: str | None = None
    """The manager on which the cursor has come to rest."""
    refreshes: int = 0
    """Counts the requests to ask now; `task_fetches`, those for the selected manager's tasks at any cost."""
    task_fetches: int = 0
    looks: int = 0
    """Counts the requests to look inside the selected manager's batch jobs."""
    speed: float = 1
    seeks: int = 0
    seek: Seek | None = None
