"""For --wait and --failed: the runs in the current folder stand in for managers that are no longer there."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing

from msgspec.structs import replace

from wqtop.feeds.feed import Feed
from wqtop.ledger.snapshot import Status
from wqtop.model import Depth
from wqtop.report.run import run_with_signals
from wqtop.settings import Settings

OpenFeed = Callable[[Settings], Feed]
_JUST_NOW_SECONDS = 120


def is_absent(status: Status) -> bool:
    """Whether it was named, and nothing shows that a manager is or was there."""
    run = status.run
    return run.depth is Depth.NOTHING and not run.process and run.trouble is not None and run.trouble.cause != "silent"


def for_this_folder(settings: Settings) -> Settings:
    options = replace(settings.options, named=(), pinned=(), catalogs=(), discover=False, projects=None)
    return settings._replace(options=options, files=(".",))


def with_runs_here(managers: Sequence[Status], settings: Settings, open_feed: OpenFeed) -> list[Status]:
    """The managers, with the run here that had its port for each that is absent. If none was named or found, all."""
    wants_all = not managers and settings.offers_runs
    if not settings.options.local or not (wants_all or any(map(is_absent, managers))):
        return list(managers)
    with closing(open_feed(for_this_folder(settings))) as feed:
        here = run_with_signals(feed, feed.read_once()).managers
    if wants_all:
        return list(here)
    return [one for status in managers for one in (is_absent(status) and _on_port(status.run.port, here)) or [status]]


def _on_port(port: int | None, runs: Sequence[Status]) -> list[Status]:
    """Without a debug log or notes, Work Queue's port is in no file. Then only a run that has just ended is taken."""
    logs = [(status, status.run.log) for status in runs if status.run.log and status.ended]
    proven = [status for status, log in logs if log.port == port]
    return proven or [one for one, log in logs if not log.port and time.time() - (log.last or 0) < _JUST_NOW_SECONDS]
