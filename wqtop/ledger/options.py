import re
from typing import Literal

from wqtop.model import Target, Value


class Options(Value, frozen=True):
    """What to watch and how to judge it."""

    user: str = ""
    named: tuple[Target, ...] = ()
    pinned: tuple[Target, ...] = ()
    """Those of `named` that a flag names: `projects` does not apply to them."""
    catalogs: tuple[Target, ...] = ()
    projects: re.Pattern[str] | None = None
    where: str | None = None
    live: Literal["auto", "all", "none"] = "auto"
    lists: Literal["none", "workers", "cheap", "all"] = "cheap"
    """Which lists to fetch: `cheap` leaves out a task list that would stall the manager."""
    keep_records: bool = False
    interval: float = 2
    timeout: float = 30
    grace: float = 120
    tls: bool = False
    server_name: str | None = None
