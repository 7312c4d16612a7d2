"""Tasks that a batch system killed with their worker are lost, and the finding says why the job ended."""

import time

import pytest
from msgspec.structs import replace

from tests.batch.scene import NODE, SLURM, ClusterWatch, factory, job
from tests.diagnosis import logged
from tests.diagnosis.scene import KEY, NOW, first, found, queue, waiting
from tests.logs.written import Lines, read
from wqtop.model import Cause
from wqtop.model.batch import JobEnd
from wqtop.model.log import Departure, RunTimes
from wqtop.model.quotes import OutputReading
from wqtop.sources.batch.job_ends import job_ends_in

TIMED_OUT = job("ended", starts=NOW - 100, ends=NOW - 17, reason="TIMEOUT", ended_by="time-limit")
DESERTED = queue([waiting(3, cores=1)], counts={"joined": 1, "lost": 1})


@pytest.mark.parametrize("engine", ["vine", "wq"])
@pytest.mark.parametrize(
    ("exit_code", "leaves", "reason", "is_lost"),
    [
        (143, 60.01, "FAILURE", True),
        (15, 60.01, "FAILURE", True),
        (137, 60.01, "FAILURE", True),
        pytest.param(1, 60.01, "FAILURE", False, id="no signal"),
        pytest.param(143, 200, "FAILURE", False, id="the worker went on"),
        pytest.param(143, 60.01, "EXPLICIT", False, id="the manager released it"),
    ],
)
def test_task_that_is_killed_as_its_worker_leaves_is_lost(tmp_path, engine, exit_code, leaves, reason, is_lost):
    lines = Lines(engine)
    text = lines.start() + lines.submit(0, 1) + lines.join(1, 1) + lines.run(1, 1, 1)
    log = read(tmp_path, text + lines.finish(60, 1, 1, 59, exit_code) + lines.leave(leaves, 1, reason))
    ((key, failures),), (worker,) = log.failures.items(), log.workers.values()
    assert (failures.cause, failures.tasks, failures.recent) == (
        Cause.WORKER_ENDED if is_lost else Cause.EXIT_CODE,
        1,
        1,
    )
    assert (worker.lost, worker.failed, log.examples[1].failure) == (is_lost, not is_lost, key)
    assert log.core_seconds.evicted == 59 * is_lost


@pytest.mark.parametrize(
    ("before", "ending", "by"),
    [
        ("", " DUE TO TIME LIMIT", "time-limit"),
        ("", " DUE TO PREEMPTION", "preemption"),
        ("", " DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS", "node-failure"),
        ("", " DUE TO JOB REQUEUE", "requeue"),
        ("", " DUE to SIGNAL Terminated", "cancel"),
        ("", "", "cancel"),
        ("slurmstepd: error: Exceeded job memory limit\n", "", "memory"),
    ],
)
def test_output_of_a_job_tells_why_it_ended(before, ending, by):
    moment = time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(NOW))
    output = f"{before}slurmstepd: error: *** JOB 5 ON node1 CANCELLED AT {moment}{ending} ***\n"
    assert job_ends_in(output) == [JobEnd("slurm", "5", by, NOW)]


def test_line_with_no_time_is_no_end():
    assert job_ends_in("*** JOB 5 ON node1 CANCELLED AT noon ***") == []


def after(*jobs, state=DESERTED, **facts):
    watch = ClusterWatch()
    watch.ask(state)
    watch.jobs(*jobs, **facts)
    return first(watch.ask(state))


def test_time_limit_is_named_and_the_next_job_is_longer():
    finding = after(TIMED_OUT)
    assert finding.summary.endswith("Slurm ended their worker's job 11 at its time limit of 60 s.")
    assert (finding.cause, finding.brief) == ("worker-wall-time", "lost: job's time limit")
    assert " -t 60 " in finding.command
    assert "--wall-time 3540" in finding.command


@pytest.mark.parametrize(
    ("facts", "advice"),
    [
        ({"factories": [factory()]}, "-B '-t 60'"),
        ({"cluster": replace(SLURM, nodes=(replace(NODE, time_limit=60),))}, "No partition allows a longer job"),
    ],
)
def test_advice_on_time_suits_the_factory_and_the_partition(facts, advice):
    finding = after(TIMED_OUT, **facts)
    assert (advice in finding.advice, finding.command) == (True, None)


def test_job_that_htcondor_holds_for_its_time_is_told_as_such():
    finding = after(replace(TIMED_OUT, system="condor", state="held"))
    assert "HTCondor ended their worker's job 11 at its time limit" in finding.summary


@pytest.mark.parametrize(
    ("jobs", "state"),
    [
        pytest.param([replace(TIMED_OUT, ends=NOW - 9000)], DESERTED, id="before the run"),
        pytest.param([TIMED_OUT], queue([waiting(3, cores=1)]), id="no worker was lost"),
        pytest.param([TIMED_OUT, job(id="12")], DESERTED, id="the next is queued"),
    ],
)
def test_ended_job_that_explains_nothing_is_not_named(jobs, state):
    assert "time limit" not in after(*jobs, state=state).summary


def ended_run(end, **category):
    lost = logged.node(joined=NOW - 7300, left=NOW - 100, why_left=Departure.LOST, lost=4)
    failures = logged.failures(4, Cause.WORKER_ENDED)
    watch = ClusterWatch()
    log = logged.run(logged.category(failed=4, **category), workers=[lost], failed=[failures], exited=True)
    logged.read(log, watch, alive=False)
    return found(watch.read(OutputReading(NOW, KEY, job_ends=(end,))), "failing")


def test_ended_run_is_told_by_the_output_of_the_job():
    finding = ended_run(JobEnd("slurm", "5", "time-limit", NOW - 101))
    assert "were lost" in finding.summary
    assert "job 5 at its time limit, after 2 h" in finding.summary
    assert finding.advice.endswith("sbatch -t 480")


@pytest.mark.parametrize(
    ("exit_code", "first", "is_lost"), [(143, NOW - 1, True), (1, NOW - 1, False), (143, NOW - 500, False)]
)
def test_last_tasks_are_lost_though_the_manager_exits_before_it_misses_their_worker(exit_code, first, is_lost):
    released = logged.node(joined=NOW - 80, left=NOW, why_left=Departure.RELEASED, failed=4)
    failures = logged.failures(4, exit_code=exit_code, first=first)
    watch = ClusterWatch()
    logged.read(logged.run(logged.category(failed=4), workers=[released], failed=[failures], exited=True), watch, False)
    status = watch.read(OutputReading(NOW, KEY, job_ends=(JobEnd("slurm", "5", "time-limit", NOW - 2),)))
    summary = found(status, "failing").summary
    assert ('4 "work" tasks were lost' in summary, "time limit, after 79 s" in summary) == (is_lost, is_lost)


def test_job_that_is_long_enough_gets_a_worker_that_leaves_in_time():
    finding = ended_run(JobEnd("slurm", "5", "time-limit", NOW - 101), succeeded=4, run_times=RunTimes(60, 60, 60))
    assert "--wall-time 7" in finding.advice


def test_job_that_ended_at_another_time_is_not_blamed():
    finding = ended_run(JobEnd("slurm", "5", "time-limit", NOW - 900))
    assert (finding.cause, "time limit" in finding.summary) == ("worker-ended", False)
