"""How the cost of a whole report grows where no two workers, and few tasks, are alike."""

import os
import subprocess
from statistics import median

from tests.benchmarks.figure import Figure
from tests.benchmarks.pool import Managers, apart
from tests.benchmarks.terminal import ENVIRONMENT, wqtop

_RUNNING_PER_WORKER = 4
_FEW = 10


def _cost(command):
    """Milliseconds of CPU, and peak megabytes."""
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status or b'"nearest_miss": {' not in output:
        raise RuntimeError(f"{command} did not hold the tasks against the workers")
    return 1000 * (usage.ru_utime + usage.ru_stime), usage.ru_maxrss * 1024 / 1e6


def _report(workers, sizes, *flags, runs=3):
    tasks = _RUNNING_PER_WORKER * workers + sizes
    with apart(Managers, 1, workers=workers, tasks=tasks, sizes=sizes) as pool:
        costs = [_cost(wqtop(pool("first"), "--json", "--all-tasks", *flags)) for _ in range(runs)]
    return [median(column) for column in zip(*costs, strict=True)]


def sizes():
    """CPU of a `--json` report on 2,000 task sizes against 1,000 workers, median of 3. Peer: a tenth of each.

    No two mock workers have the same size.
    """
    (large, _), (small, _) = _report(1000, 2000), _report(100, 200)
    yield Figure("2,000 sizes, 1,000 workers", large, "ms", small, times=5)


def workers():
    """Peak memory of a report on 50,000 unlike workers, less that with 10. Peer: 5,000.

    The fixed cost is taken off, as it would hide any growth short of tenfold.
    """
    fixed, small, large = (_report(count, 1, "--timeout=120", runs=1)[1] for count in (_FEW, 5000, 50_000))
    yield f"A report on 50,000 unlike workers, with their 200,000 tasks, peaked at {large:.0f} MB."
    yield Figure("Memory per 1,000 of 50,000", (large - fixed) / 50, "MB", (small - fixed) / 5, times=1.2)
