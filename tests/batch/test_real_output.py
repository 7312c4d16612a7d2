"""What real Slurms printed for the jobs of capture.py, which are numbered in its order."""

import json

import pytest

from tests.batch.capture import OUTPUTS
from wqtop.model import Resources
from wqtop.model.batch import NodeKind
from wqtop.sources.batch.reader import BatchReader


@pytest.fixture(params=["22.05.8", "26.05.3"])
def saved(request, schedulers):
    saved = json.loads((OUTPUTS / f"{request.param}.json").read_text())
    for program in ("squeue", "sinfo", "scontrol"):
        schedulers.prints(program, saved[program])
    return saved


async def read():
    reading = await BatchReader("slurm", timeout=60).read(())
    assert not reading.faults
    return reading


async def test_outputs_are_the_files_that_slurm_wrote(saved):
    outputs = [job.output for job in (await read()).jobs if job.state in ("running", "ended")]
    assert outputs.count(None) == 1
    assert sorted(filter(None, outputs)) == [file for file in saved["files"] if "/out-" not in file]


async def test_exit_codes(saved):
    assert sorted(job.exit_code for job in (await read()).jobs if job.state == "ended") == [127] * 7 + [137]


async def test_waiting_jobs(saved):
    waiting = {(job.state, job.reason, job.count) for job in (await read()).jobs if job.state in ("queued", "held")}
    assert waiting == {("held", "JobHeldUser", 30), ("queued", "BeginTime", 15), ("held", "PartitionDown", 1)}


async def test_sizes(saved):
    reading = await read()
    (running,) = (job for job in reading.jobs if job.state == "running")
    assert (running.size, running.time_limit) == (Resources(4, 64_000, None, 1), 1800)
    assert reading.cluster.nodes[0] == NodeKind(Resources(512, 1_536_000, None, 2), "batch", True, True, 3600)
