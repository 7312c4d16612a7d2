"""What a long batch queue costs, beside Python splitting the same listing into its fields."""

import asyncio
import os
import tempfile
import time
from pathlib import Path

from tests.batch.scene import ClusterWatch, job
from tests.batch.schedulers import Schedulers, row
from tests.benchmarks.figure import Figure
from tests.diagnosis.scene import queue, waiting
from wqtop.sources.batch.reader import BatchReader

JOBS = 10_000


def _milliseconds(work):
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def jobs():
    """CPU for 10,000 Slurm jobs from a mock `squeue`. Peer: Python splitting the same listing."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(PATH=folder, SLURM_CONF=os.devnull)
        Path(folder, "vine_worker").touch()
        Schedulers(Path(folder)).slurm(*(row(n + 1, Command="./slurm.wrapper", WorkDir=folder) for n in range(JOBS)))
        listing = Path(folder, "squeue.txt").read_text()
        peer = _milliseconds(lambda: [line.split("\x1f") for line in listing.split("\n")])
        reading = _milliseconds(lambda: asyncio.run(BatchReader("slurm").read(())))
    yield Figure(f"CPU to read {JOBS:,} Slurm jobs, once a minute", reading, "ms", peer)
    watch, state = ClusterWatch(), queue([waiting(20, cores=1)])
    watch.ask(state)
    watch.jobs(*(job(id=str(number)) for number in range(JOBS)))
    yield Figure(f"CPU to judge a manager with {JOBS:,} jobs", _milliseconds(lambda: watch.ask(state)), "ms", peer)
