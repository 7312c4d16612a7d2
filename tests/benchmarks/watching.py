"""What an open screen costs while nobody touches it."""

import time
from contextlib import ExitStack
from itertools import pairwise
from statistics import median

from tests.benchmarks.figure import Figure
from tests.benchmarks.pool import Catalog, Managers, apart
from tests.benchmarks.records import PROJECT
from tests.benchmarks.starting import BARE, browsing
from tests.benchmarks.terminal import Terminal, rates, wqtop

_COPIES = 3
_INTERVAL = 2


def _opened(stack, command):
    terminal = stack.enter_context(Terminal(command))
    terminal.wait_for(PROJECT)
    return terminal


def watch():
    """Twice 32 s of an open screen, each with one catalog refresh, median of 3 processes. Peer: bare.

    The first refresh also imports httpx. Output is from the 15 s before the first refresh.
    """
    with apart(Catalog, 200) as catalog, ExitStack() as stack:
        commands = (BARE, browsing(catalog), browsing(catalog))
        terminals = [_opened(stack, command) for command in commands for _ in range(_COPIES)]
        for terminal in terminals[_COPIES : 2 * _COPIES]:
            terminal.press("p")
            terminal.wait_for("PAUSED")
        time.sleep(2)
        early = rates(terminals, 15)
        refreshed_early = catalog("refreshes") - 2 * _COPIES
        middle, late = rates(terminals, 17), rates(terminals, 32)
        if refreshed_early or catalog("refreshes") < 4 * _COPIES:
            raise RuntimeError("the catalog was not refreshed every 30 s")
        bare, _, ours = _by_command([terminal.peak_megabytes() for terminal in terminals])
    yield Figure("Peak memory", ours, "MB", bare, times=1.5)
    bare, _, ours = _by_command([(15 * a[0] + 17 * b[0]) / 32 for a, b in zip(early, middle, strict=True)])
    yield Figure("CPU, watching, first 32 s", ours, "%", bare, times=0.15)
    bare, paused, ours = _by_command([cpu for cpu, _ in late])
    yield Figure("CPU, watching, from then on", ours, "%", bare, times=0.15)
    yield Figure("CPU, paused", paused, "%", bare, most=0.25)  # Textual's wait for keys alone takes about half of that
    bare, _, ours = _by_command([sent for _, sent in early])
    yield Figure("Output, only ages change", ours, "B/s", bare, most=500)


def _by_command(figures):
    return [median(figures[first : first + _COPIES]) for first in range(0, len(figures), _COPIES)]


def output():
    """Bytes sent to the terminal in 20 s, with 10 busy mock managers asked directly. Peer: `top -d 2`.

    The peer's output depends on what the machine is running.
    """
    with apart(Managers, 10) as pool, Terminal(["top", "-d", str(_INTERVAL)]) as top, ExitStack() as stack:
        ours = _opened(stack, wqtop("--catalog", pool("address"), "--live", "all"))
        time.sleep(6)
        (_, sent), (_, by_top) = rates([ours, top], 20)
    yield Figure("Output, 10 live managers", sent, "B/s", by_top)


def silent():
    """The longest time, in 36 s, between two summaries of any manager that answers. Peer: the interval.

    Of 200 managers, 20 never answer. Each has 10 workers and 100 tasks.
    """
    with apart(Managers, 200, silent=20) as pool, ExitStack() as stack:
        ours = _opened(stack, wqtop("--catalog", pool("address"), "--live", "all"))
        began = time.time()
        [(cpu, _)] = rates([ours], 36)  # beyond the time-out, after which the silent ones are reported
        ended = time.time()
        gaps = [b - a for times in pool("summaries") for a, b in pairwise(sorted([began, *times, ended]))]
    yield Figure("200 live, 20 silent: age", max(gaps), "s", _INTERVAL, times=1.25)
    yield Figure("200 live, 20 silent: CPU", cpu, "%", most=20)
