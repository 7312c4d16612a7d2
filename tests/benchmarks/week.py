"""The ledger's memory over a week in which managers come and go."""

import gc
import os
import sys

from tests.benchmarks import records
from tests.benchmarks.figure import Figure
from tests.benchmarks.terminal import peak_megabytes
from tests.servers import STARTED
from wqtop.ledger.ledger import Ledger
from wqtop.model import CatalogReading, Lists, ListsReading, SummaryReading
from wqtop.model.options import Options
from wqtop.sources.lists import with_tasks, with_workers
from wqtop.sources.summary import read_manager

_PLACES = 6
_LIFE_MINUTES = 90
_DAY_MINUTES = 24 * 60


def _readings(minute, at):
    """Each place holds one manager after another. One more stays all week, and is read directly."""
    lives = (divmod(minute + place * _LIFE_MINUTES // _PLACES, _LIFE_MINUTES) for place in range(_PLACES))
    listed = [records.listed(1 + life * _PLACES + place, age, at) for place, (life, age) in enumerate(lives)]
    busy = records.Busy(0, workers=2, tasks=12, clock=lambda: at)
    lasting = read_manager(records.listed(0, 0, at) | busy.summary())
    yield CatalogReading(at, "catalog", at, (lasting, *map(read_manager, listed)))
    yield SummaryReading(at + 1, lasting.key, lasting)
    lists = with_tasks(with_workers(Lists(), records.array(busy.workers())), records.array(busy.tasks()))
    yield ListsReading(at + 2, lasting.key, lists)


def week():
    """Memory after a week in which the ledger gets a reading each minute. Peer: the first day.

    The readings are of one live manager, and of six listed ones that are replaced every 90 minutes. This covers what
    the monitor remembers, not the sockets or the screen.
    """
    ledger, days = Ledger(Options(user="user0"), STARTED), []
    for minute in range(7 * _DAY_MINUTES):
        at = STARTED + 60 * minute
        for reading in _readings(minute, at):
            ledger.apply(reading)
        ledger.snapshot(at)
        if (minute + 1) % _DAY_MINUTES == 0:
            gc.collect()
            days.append((peak_megabytes(os.getpid()), sys.getallocatedblocks()))
    megabytes, blocks = zip(*days, strict=True)
    yield f"Peak MB by day: {', '.join(f'{day:.1f}' for day in megabytes)}."
    yield Figure("Memory, day 7 to day 1", megabytes[-1], "MB", megabytes[0], times=1.05)
    yield Figure("  allocated blocks", blocks[-1], "", blocks[0], times=1.02)
