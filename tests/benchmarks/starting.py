"""The time to the first rows and to a report, and how cost grows with the catalog."""

import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from tests.benchmarks.figure import Figure
from tests.benchmarks.pool import Catalog, apart
from tests.benchmarks.records import PROJECT
from tests.benchmarks.terminal import ENVIRONMENT, Terminal, wqtop

BARE = [sys.executable, str(Path(__file__).with_name("bare.py"))]
_FEW = 10


def browsing(catalog):
    return wqtop("--catalog", catalog("address"), "--live", "none")


def _medians(measure, commands, runs):
    """In turns, so that a slow spell of the machine falls on all alike. The first turn only warms the caches."""
    turns = [[measure(command) for command in commands] for _ in range(1 + runs)]
    return [median(column) for column in zip(*turns[1:], strict=True)]


def _first_rows(command):
    with Terminal(command) as terminal:
        return terminal.wait_for(PROJECT)


def start():
    """The time until a row is painted, median of 7. Peer: bare."""
    with apart(Catalog, 200) as catalog:
        ours, bare = _medians(_first_rows, (browsing(catalog), BARE), 7)
    yield Figure("Start to first rows", 1000 * ours, "ms", 1000 * bare, times=1.4)


def _cpu_seconds(command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, env=ENVIRONMENT, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def version():
    """The CPU time of `--version`, median of 7. Peer: `python -c pass`."""
    ours, python = _medians(_cpu_seconds, (wqtop("--version"), [sys.executable, "-c", "pass"]), 7)
    yield Figure("`--version`, CPU", 1000 * ours, "ms", 1000 * python, most=100)


def _whole_run(command):
    began = time.perf_counter()
    subprocess.run(command, env=ENVIRONMENT, check=True, capture_output=True)
    return time.perf_counter() - began


def once():
    """The whole run of `--once`, median of 7. Peer: `python -c "import httpx; httpx.Client()"`."""
    with apart(Catalog, 200) as catalog:
        report = [*browsing(catalog), "--once"]
        ours, client = _medians(_whole_run, (report, [sys.executable, "-c", "import httpx; httpx.Client()"]), 7)
        traced = [sys.executable, "-X", "importtime", "-m", "wqtop", *report[1:]]
        imports = subprocess.run(traced, env=ENVIRONMENT, check=True, capture_output=True, text=True).stderr
    yield Figure("`--once`", 1000 * ours, "ms", 1000 * client, times=2)
    yield Figure("`--once`, Textual imports", imports.count(" textual"), "", most=0)


def _cost_of_listing(managers):
    runs = []
    with apart(Catalog, managers) as catalog:
        for _ in range(3):
            with Terminal(browsing(catalog)) as terminal:
                terminal.wait_for(PROJECT)
                runs.append((1000 * terminal.cpu_seconds(), terminal.peak_megabytes()))
    return [median(column) for column in zip(*runs, strict=True)]


def scale():
    """CPU and peak memory until the first rows of 10,000 managers, median of 3. Peer: 1,000 managers.

    Linear growth gives a ratio of 1. The cost with 10 managers is taken off, as it would hide growth short of tenfold.
    """
    fixed, small, large = map(_cost_of_listing, (_FEW, 1000, 10_000))
    for index, (what, unit) in enumerate((("CPU", "ms"), ("Memory", "MB"))):
        at_1000 = (small[index] - fixed[index]) * 1000 / (1000 - _FEW)
        at_10000 = (large[index] - fixed[index]) * 1000 / (10_000 - _FEW)
        yield Figure(f"{what} per 1,000 of 10,000", at_10000, unit, at_1000, times=1.2)
