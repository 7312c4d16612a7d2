"""A look inside a job. The stand-in for srun runs the real script, on this machine."""

import shutil
import subprocess
import time

import pytest
from msgspec.structs import replace

from tests.batch.scene import ClusterWatch, job
from tests.diagnosis.scene import KEY, NOW, first, found, queue, running, worker
from wqtop.diagnosis.tasks.look import jobs_to_look_into
from wqtop.model.views import View, ViewsReading, Wait
from wqtop.sources.batch.look import copy_of_node, workers_in
from wqtop.sources.batch.scheduler import SchedulerError

LONG = queue([running(2, since=NOW - 900)], [worker(tasks=2, host="node7.example.org")])
HUNG = View(
    "task",
    9,
    "fit",
    "blocked",
    NOW - 900,
    NOW - 900,
    wait=Wait("pipe", 9, "fit"),
    task=1,
    worker="10.1.0.0:4000",
    job="11",
)


@pytest.fixture
def task_at_a_pipe(tmp_path):
    """A shell under a worker's name, whose child prints lines that look like the script's own, and then blocks."""
    shutil.copy("/bin/sh", tmp_path / "vine_worker")
    sandbox = tmp_path / "task.7"
    sandbox.mkdir()
    task = r"printf 'uptime:0 0\nwaiting for a licence\n'; read line"
    worker = subprocess.Popen(
        [tmp_path / "vine_worker", "-c", 'exec 3<&0; /bin/sh -c "$0" <&3 >out; true', task],
        cwd=sandbox,
        stdin=subprocess.PIPE,
        env={"SLURM_JOB_ID": "11", "MEMORY": "500", "API_TOKEN": "hunter2hunter2"},
    )
    with worker:
        while not ((sandbox / "out").exists() and (sandbox / "out").read_text()):
            time.sleep(0.05)
        yield worker


async def test_script_shows_a_tasks_last_line_and_no_other_variable(schedulers, task_at_a_pipe):
    schedulers.program("srun", 'while [ "$1" != /bin/sh ]; do shift; done; exec "$@"')
    copy = await copy_of_node(11, 60)
    (seen,) = (one for one in workers_in(copy, time.time()) if one.view.pid == task_at_a_pipe.pid)
    (task,) = seen.tasks
    assert (task.task, task.job, task.reserved.memory) == (7, "11", 500)
    assert task.lines == ("uptime:0 0", "waiting for a licence")
    assert "API_TOKEN=" not in copy


async def test_step_is_not_sized_by_the_job_that_wqtop_runs_in(schedulers, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "64")
    schedulers.program("srun", "env")
    assert "SLURM_NTASKS" not in await copy_of_node(11, 60)


@pytest.mark.parametrize(
    ("body", "seconds", "told"),
    [
        ("echo 'srun: error: Access/permission denied' >&2; exit 1", 60, "Access/permission denied"),
        ("sleep 60", 0.2, "did not answer within 0.2 s"),
        ("echo welcome", 60, "something unexpected"),
    ],
)
async def test_look_that_fails_says_why(schedulers, body, seconds, told):
    schedulers.program("srun", body)
    with pytest.raises(SchedulerError, match=told):
        workers_in(await copy_of_node(11, seconds), NOW)


def watching(*jobs):
    watch = ClusterWatch()
    watch.ask(LONG)
    watch.jobs(*jobs)
    watch.ask(LONG)
    return watch


@pytest.mark.parametrize(
    ("system", "command"), [("slurm", "wqtop 10.0.0.1:9123 --once --look"), ("condor", "condor_ssh_to_job 11")]
)
def test_tasks_out_of_sight_get_the_way_to_see_them(system, command):
    assert first(watching(job("running", system=system)).ask(LONG)).command == command


def test_no_look_is_offered_without_a_running_job():
    assert first(watching(job("queued")).ask(LONG)).command is None


def test_one_job_on_each_node_is_looked_into_and_that_of_the_finding_first():
    hosts = ("node1", "node7", "node7", "node2")
    status = watching(*(job("running", id=str(n), host=host) for n, host in enumerate(hosts))).ask(LONG)
    finding = replace(first(status), hosts=("node7.example.org",), phase="running")
    assert [one.host for one in jobs_to_look_into(status.run, [finding])] == ["node7", "node2", "node1"]


def test_refusal_is_quoted_and_changes_no_state():
    watch = watching(job("running"))
    before = watch.ask(LONG)
    after = watch.read(ViewsReading(watch.now, KEY, job="11", refusal="srun failed: Access/permission denied"))
    assert after.limits == ("Looked into job 11 in vain: srun failed: Access/permission denied.",)
    assert (after.state, first(after).command) == (before.state, None)


def test_what_a_look_saw_is_dropped_once_it_is_old():
    watch = watching(job("running"))
    assert found(watch.read(ViewsReading(watch.now, KEY, {HUNG.key: HUNG}, job="11")), "stalled")
    assert found(watch.ask(LONG, after=200), "stalled")
    assert not found(watch.ask(LONG, after=200), "stalled")
