"""The size of a day's recording, from the real monitor on a clock that skips its sleeps."""

import asyncio
import selectors
import tempfile
import time
from pathlib import Path

from tests.benchmarks.figure import Figure
from tests.benchmarks.pool import Managers
from wqtop.feeds.clock import Clock
from wqtop.feeds.monitor import Monitor
from wqtop.ledger.options import Options
from wqtop.sources.recording import Recorder

_REAL_SECONDS = 35
_DAY = 86_400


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


def recording():
    clock = _Skipping()
    pool = Managers(1, workers=100, tasks=1000, clock=clock.now)
    with tempfile.TemporaryDirectory() as folder, asyncio.Runner(loop_factory=lambda: _Loop(clock)) as runner:
        path = Path(folder, "day.wqtop")
        monitor = Monitor(Options(named=(pool.first(),)), clock, Recorder(path, "", clock.now()))
        sizes = runner.run(_sizes(monitor, path))
        monitor.close()
    half = len(sizes) // 2
    per_minute = (sizes[-1] - sizes[-1 - half]) / half
    yield f"The recording ran for {len(sizes)} minutes of its clock, with {len(pool.summaries()[0]):,} summaries."
    yield Figure("Recording, one day", (sizes[-1] + per_minute * (_DAY / 60 - len(sizes))) / 1e6, "MB", most=10)
