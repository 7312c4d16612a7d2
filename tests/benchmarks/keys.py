"""From a cursor key to the repaint that shows the cursor on another row."""

import itertools
import time
from statistics import quantiles

from tests.benchmarks import records
from tests.benchmarks.figure import Figure
from tests.benchmarks.pool import Catalog, Managers, apart
from tests.benchmarks.starting import browsing
from tests.benchmarks.terminal import Terminal, wqtop

_BETWEEN_KEYS = 0.05
_SHIFT_TAB, _PAGE_DOWN = "\x1b[Z", "\x1b[6~"
_QUIET_SECONDS = 5
_REFRESHING_SECONDS = 9


def _p95(terminal, row, seconds, *, refreshing=False):
    """In milliseconds. A slow repaint also counts for each key that would have been typed while it lasted."""
    terminal.press("j")
    terminal.wait_for(f"▸.*?({row})")
    waits, deadline = [], time.monotonic() + seconds
    for count, key in enumerate(itertools.cycle("jjjjjkkkkk")):
        if time.monotonic() > deadline:
            return 1000 * quantiles(waits, n=20, method="inclusive")[-1]
        if refreshing and count % 5 == 0:
            terminal.press("r")
        time.sleep(_BETWEEN_KEYS)
        terminal.press(key)
        wait = terminal.wait_for(f"▸.*?(?!{terminal.match[1]})({row})", timeout=20)
        waits += [wait - missed * _BETWEEN_KEYS for missed in range(int(wait / _BETWEEN_KEYS) + 1)]


def _quiet_and_refreshing(terminal, row, mock):
    terminal.press(_PAGE_DOWN)  # at the top, a key could find the cursor with nowhere to go
    time.sleep(1)
    quiet, before = _p95(terminal, row, _QUIET_SECONDS), mock("refreshes")
    refreshing = _p95(terminal, row, _REFRESHING_SECONDS, refreshing=True)
    if mock("refreshes") == before:
        raise RuntimeError("nothing was refreshed")
    return quiet, refreshing


def _compared(what, large, small):
    yield Figure(f"Key, {what}", large[0], "ms", small[0], times=2)
    yield Figure("  during a refresh", large[1], "ms", small[1], times=2)


def _among_managers(count):
    with apart(Catalog, count, hurried=True) as catalog, Terminal(browsing(catalog)) as terminal:
        terminal.wait_for(records.PROJECT)
        return _quiet_and_refreshing(terminal, records.PROJECT, catalog)


def _among_categories(count):
    with apart(Catalog, 1, categories=count, hurried=True) as catalog, Terminal(browsing(catalog)) as terminal:
        terminal.wait_for(records.CATEGORY)
        terminal.press(_SHIFT_TAB)
        return _quiet_and_refreshing(terminal, records.CATEGORY, catalog)


def _in_tab(key, row, workers, tasks):
    with (
        apart(Managers, 1, workers=workers, tasks=tasks) as pool,
        Terminal(wqtop(pool("first"), "--all-tasks")) as terminal,
    ):
        terminal.wait_for(records.PROJECT)
        terminal.press("\r")
        terminal.wait_for("Failures")
        terminal.press(key)
        terminal.wait_for(row)
        return _quiet_and_refreshing(terminal, row, pool)


def managers():
    """The 95th percentile from `j` or `k` until the cursor is painted on another manager. Peer: 100 rows.

    It is taken over 5 s, then over 9 s of pressing `r` too. Each refresh changes half the catalog. A slow repaint
    also counts for each key that it held up. On a shared machine key times vary severalfold from run to run, the
    peer's too.
    """
    yield from _compared("10,000 managers", _among_managers(10_000), _among_managers(100))


def categories():
    """As `managers`, among the categories of one manager. Peer: 100 rows."""
    yield from _compared("5,000 categories", _among_categories(5000), _among_categories(100))


def workers():
    """As `managers`, among the workers of a manager with 100,000 tasks. Peer: 100 rows."""
    tab = ("4", records.HOST)
    yield from _compared("5,000 workers", _in_tab(*tab, 5000, 100_000), _in_tab(*tab, 100, 500))


def tasks():
    """As `managers`, among the tasks of a manager with 5,000 workers. Peer: 100 rows."""
    tab = ("3", records.COMMAND)
    yield from _compared("100,000 tasks", _in_tab(*tab, 5000, 100_000), _in_tab(*tab, 10, 100))
