"""A day's recording, from the real monitor on a clock that skips its sleeps: its size, and a report on it."""

import asyncio
import gzip
import itertools
import json
import selectors
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.figure import Figure
from tests.benchmarks.pool import Managers
from tests.benchmarks.terminal import ENVIRONMENT, wqtop
from wqtop.feeds.loop import Clock
from wqtop.feeds.monitor import Monitor
from wqtop.model.options import Options
from wqtop.sources.recording import Recorder

_REAL_SECONDS = 35
_DAY = 86_400
_DECODE = "import gzip, json, sys\nfor line in gzip.open(sys.argv[1]): json.loads(line)"


class _Skipping(selectors.DefaultSelector, Clock):
    """Also the clock. With no socket open but the loop's own, nothing can happen before the next timer."""

    skipped = 0.0
    _speed = 1

    def select(self, timeout=None):
        if timeout and len(self.get_map()) == 1:
            self.skipped, timeout = self.skipped + timeout, 0
        return super().select(timeout)

    def now(self):
        return round(time.time() + self.skipped, 3)


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self, clock):
        super().__init__(clock)
        self._clock = clock

    def time(self):
        return super().time() + self._clock.skipped

    def run_in_executor(self, executor, work, *arguments):
        """At once, or the clock would skip while a thread works."""
        future = self.create_future()
        future.set_result(work(*arguments))
        return future


async def _sizes(monitor, path):
    sizes, deadline = [], time.monotonic() + _REAL_SECONDS
    running = asyncio.create_task(monitor.run(lambda _: None))
    while time.monotonic() < deadline and len(sizes) < _DAY / 60:
        await asyncio.sleep(60)
        sizes.append(path.stat().st_size)
    running.cancel()
    return sizes


def _extend_to_a_day(path):
    """Its lines are differences, so repeating the second half lets the run go on."""
    header, *lines = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
    milliseconds = 0
    with gzip.open(path, "wb") as day:
        day.write(header)
        for line in itertools.chain(lines, itertools.cycle(lines[len(lines) // 2 :])):
            milliseconds += json.loads(line)[0]
            if milliseconds > 1000 * _DAY:
                return
            day.write(line)


def _timed(command):
    began = time.monotonic()
    output = subprocess.run(command, env=ENVIRONMENT, capture_output=True, check=True).stdout
    return time.monotonic() - began, output


def _report(path):
    seconds, output = _timed(wqtop("--replay", path, "--json"))
    if errors := json.loads(output)["errors"]:
        raise RuntimeError(f"the day was not read to its end: {errors}")
    decoding, _ = _timed([sys.executable, "-c", _DECODE, path])
    return Figure("  a report on it", seconds, "s", decoding, most=5)


def recording():
    """The size of a day's recording, and the time for a report on it. Peer: Python unpacking and decoding each line.

    A mock manager has 100 workers, 1,000 tasks and 400 finished a minute, on a clock that skips sleeps. It runs for
    35 s, and the rate of the second half is extended to a day. For the report, that half's lines are repeated.
    """
    clock = _Skipping()
    pool = Managers(1, workers=100, tasks=1000, clock=clock.now)
    with tempfile.TemporaryDirectory() as folder, asyncio.Runner(loop_factory=lambda: _Loop(clock)) as runner:
        path = Path(folder, "day.wqtop")
        monitor = Monitor(Options(named=(pool.first(),)), clock, Recorder(path, "", clock.now()))
        sizes = runner.run(_sizes(monitor, path))
        monitor.close()
        _extend_to_a_day(path)
        report = _report(path)
    half = len(sizes) // 2
    per_minute = (sizes[-1] - sizes[-1 - half]) / half
    yield f"The recording ran for {len(sizes)} minutes of its clock, with {len(pool.summaries()[0]):,} summaries."
    yield Figure("Recording, one day", (sizes[-1] + per_minute * (_DAY / 60 - len(sizes))) / 1e6, "MB", most=10)
    yield report
