"""What the user chose, as far as the feeds and the ledger need it."""

from typing import Literal

from wqtop.model import Target, Value
from wqtop.model.batch import BatchChoice
from wqtop.model.pattern import ProjectPattern

Live = Literal["auto", "all", "none"]
WhichLists = Literal["none", "workers", "cheap", "all"]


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
