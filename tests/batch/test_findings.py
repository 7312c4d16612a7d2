import pytest
from msgspec.structs import replace

from tests.batch.scene import GENOME, NODE, SLURM, ClusterWatch, factory, job, judged
from tests.diagnosis.scene import NOW, first, queue, report, running, waiting, worker
from tests.diagnosis.test_field_cases import departing
from wqtop.model import Resources
from wqtop.model.batch import Destination
from wqtop.report.text import untied_lines

BARE = queue([waiting(20, cores=1, memory=1000)])
TOO_BIG = queue([waiting(20, cores=1, memory=64_000)], [worker()])
FULL = queue([waiting(20, cores=1, memory=1000, disk=1000), running(8)], [worker(tasks=8)], succeeded=5)
LARGE = Resources(4, 64_000, None, 0)
HOURS = 3600


def said(status):
    return status.state.word, first(status).code, first(status).cause


def test_queued_workers_are_pending_with_their_reason_and_local_time():
    status = judged(BARE, job(count=3, reason="Resources", starts=NOW + HOURS))
    assert said(status) == ("pending", "no-workers", "queued")
    assert first(status).summary.endswith("3 workers wait in Slurm (Resources), expected at 00:13.")
    assert first(status).command is None


def test_no_alert_comes_before_the_scheduler_has_been_asked_or_while_workers_wait():
    watch = ClusterWatch()
    watch.jobs(cluster=None, awaited=True)
    watch.ask(BARE)
    watch.jobs(job())
    watch.ask(BARE, after=60, times=5)
    assert watch.told == []
    watch.jobs()
    watch.ask(BARE, after=60, times=3)
    assert watch.told == ["stuck"]


@pytest.mark.parametrize("long", [{"submitted": NOW - 5 * HOURS}, {"starts": NOW + 9 * HOURS, "deferred": True}])
def test_wait_of_many_hours_is_a_warning(long):
    status = judged(BARE, job(**long))
    assert (said(status), first(status).command) == (("warning", "no-workers", "queued"), "scontrol show job 11")


def test_jobs_that_were_told_to_start_later_are_not_said_to_hold_others_up():
    status = judged(BARE, job(starts=NOW + 600, deferred=True))
    assert (first(status).advice, first(status).command) == ("Wait: they were submitted to start later.", None)


def test_distant_estimate_alone_is_no_warning():
    assert said(judged(BARE, job(starts=NOW + 30 * HOURS)))[0] == "pending"


def test_held_workers_are_stuck_and_only_those_that_can_be_are_released():
    status = judged(BARE, job("held", reason="JobHeldUser", releasable=True), job("held", id="12"))
    assert (said(status), first(status).command) == (("stuck", "no-workers", "held"), "scontrol release 11")


def test_one_queued_worker_outweighs_held_ones():
    assert said(judged(BARE, job("held"), job())) == ("pending", "no-workers", "queued")


@pytest.mark.parametrize(
    ("offers", "size", "state"),
    [(LARGE, LARGE, "pending"), (Resources(), LARGE, "pending"), (Resources(), Resources(1, 1000), "stuck")],
)
def test_too_big_waits_only_for_a_worker_that_is_sure_to_fit(offers, size, state):
    assert said(judged(TOO_BIG, job(offers=offers, size=size)))[:2] == (state, "too-big")


def test_connected_small_worker_is_not_taken_for_one_on_its_way():
    status = judged(TOO_BIG, job("running", starts=NOW - 5))
    assert said(status) == ("stuck", "too-big", None)
    assert first(status).command.startswith("sbatch ")


def test_tasks_that_the_queued_workers_cannot_hold_are_stuck_alone():
    status = judged(queue([waiting(9, "small", cores=1), waiting(2, "train", cores=1, memory=64_000)]), job())
    assert (said(status), first(status).categories) == (("stuck", "no-workers", None), ("train",))
    assert "8 GB of memory against 64 GB" in first(status).summary


def test_full_workers_stay_busy_and_need_no_more_while_some_wait():
    assert first(judged(FULL)).command.startswith("sbatch ")
    status = judged(FULL, job(submitted=NOW - 9 * HOURS))
    assert (status.state.word, first(status).command) == ("busy", None)


def test_running_job_has_a_minute_to_connect():
    assert said(judged(BARE, job("running", starts=NOW - 10))) == ("pending", "no-workers", "queued")
    status = judged(BARE, job("running", starts=NOW - 300), job())
    assert (said(status), first(status).command) == (("stuck", "no-workers", None), "tail /home/slurm-11.out")


def test_large_worker_that_runs_beside_small_connected_ones_is_not_connecting():
    assert first(judged(TOO_BIG, job("running", starts=NOW - 300, offers=LARGE))).command == "tail /home/slurm-11.out"
    untold = job("running", starts=NOW - 300, offers=Resources(), size=LARGE)
    assert first(judged(TOO_BIG, untold)).command.startswith("sbatch ")


DEAD = job("ended", starts=NOW - 31, ends=NOW - 30, exit_code=127, reason="FAILED")


def test_workers_that_die_at_once_are_named_though_others_still_wait():
    status = judged(BARE, DEAD, job())
    assert status.state.word == "stuck"
    assert "exit code 127" in first(status).summary


def test_death_is_forgiven_once_the_user_has_submitted_again_but_not_a_factorys_third():
    again = job(submitted=NOW - 10)
    assert said(judged(BARE, DEAD, again))[2] == "queued"
    status = judged(BARE, *[replace(DEAD, starter="factory", output=None, exit_code=None)] * 3, again)
    assert (first(status).brief, first(status).command[:9]) == ("workers die at once", "sbatch -J")


@pytest.mark.parametrize("other", [{"starts": NOW - 900}, {"starts": NOW - 9001, "ends": NOW - 9000}])
def test_job_that_ran_long_or_before_this_run_did_not_die_at_once(other):
    assert first(judged(BARE, replace(DEAD, **other))) == first(judged(BARE))


def test_other_engines_workers_excuse_nothing():
    status = judged(BARE, job(destination=replace(GENOME, engine="vine")))
    assert said(status) == ("stuck", "no-workers", "protocol")


def test_spent_allocation_is_named():
    found = first(judged(BARE, job("held", reason="AssocGrpBillingMinutes")))
    assert (found.state.word, found.command) == ("stuck", "scontrol show job 11")
    assert found.advice.startswith("Their allocation has too little left")


def test_untied_job_is_shown_and_excuses_nothing():
    watch = ClusterWatch()
    watch.jobs(stray := job(destination=Destination("wq", "other")))
    assert said(watch.ask(BARE)) == ("stuck", "no-workers", None)
    assert watch.snapshot.untied_jobs == (stray,)
    assert list(untied_lines(watch.snapshot.untied_jobs))[-1] == '  1 worker queued in Slurm. Job 11 looks for "other".'


def test_small_factory_is_cured_by_its_own_command():
    assert first(judged(TOO_BIG, factories=[factory()])).command == (
        "kill 77; cd /home && work_queue_factory --batch-type=slurm --manager-name=genome --ssl --memory=64000"
        " --scratch-dir=/home/scratch-77"
    )


@pytest.mark.parametrize(
    ("state", "size", "age", "expected"),
    [
        (BARE, 8000, 20, "pending"),
        (TOO_BIG, 64_000, 20, "pending"),
        (TOO_BIG, None, 20, "stuck"),
        (BARE, 8000, 600, "stuck"),
    ],
)
def test_factory_that_has_just_started_is_given_time_to_submit(state, size, age, expected):
    status = judged(state, factories=[factory(size=Resources(memory=size), started=NOW - age)])
    assert (status.state.word, first(status).command is None) == (expected, expected == "pending")


@pytest.mark.parametrize(("grace", "cluster"), [(0, SLURM), (120, None)])
def test_new_factory_is_no_excuse_without_a_grace_or_a_batch_system(grace, cluster):
    watch = ClusterWatch(grace)
    watch.jobs(cluster=cluster, factories=[factory(started=NOW)])
    assert watch.ask(BARE).state.word == "stuck"


def test_factory_whose_workers_are_busy_is_left_running():
    busy = queue([waiting(2, "large", cores=1, memory=64_000), running(6)], [worker(tasks=3)] * 2)
    command = first(judged(busy, factories=[factory()])).command
    assert command.startswith("cd /home && ") and "--memory=64000 --min-workers=3 --max-workers=4" in command


def test_no_second_factory_is_given_a_large_minimum():
    crowded = queue([waiting(2, "large", cores=1, memory=64_000), running(50)], [worker(tasks=1)] * 50)
    assert first(judged(crowded, factories=[factory()])).command.startswith("sbatch ")


def test_factory_with_a_file_is_cured_there():
    found = first(judged(TOO_BIG, factories=[factory(config_file="/home/f.json", configured=("memory",))]))
    assert found.advice.startswith('Set "memory": 64000 in /home/f.json, then restart')
    assert "64000" not in found.command


def test_factory_of_this_machine_is_named_though_no_catalog_knows_it():
    assert "Its factory runs here as process 77" in first(judged(BARE, factories=[factory()])).summary


def test_factory_of_local_workers_is_not_enlarged_on_a_login_node():
    assert first(judged(TOO_BIG, factories=[factory(batch_type="local")])).command.startswith("sbatch ")


@pytest.mark.parametrize(
    ("size", "why"),
    [
        ({"memory": 200_000}, "the largest has 128 GB of memory"),
        ({"gpus": 1}, "none has a GPU"),
        ({"memory": 4 * 2**30}, "looks like bytes: that would be 4,096 MB"),
    ],
)
def test_request_that_no_node_could_hold_gets_no_command(size, why):
    found = first(judged(queue([waiting(2, **size)]), job(offers=Resources())))
    assert (found.state.word, found.command) == ("stuck", None)
    assert why in found.summary


def test_impossible_tasks_stay_stuck_while_the_others_wait_for_workers():
    status = judged(queue([waiting(9, "small", cores=1), waiting(2, "huge", memory=200_000)]), job())
    assert (status.state.word, first(status).categories) == ("stuck", ("huge",))


def expiring(left, task_seconds, **facts):
    state = (replace(FULL[0], tasks=replace(FULL[0].tasks, succeeded=4), task_seconds=4 * task_seconds), FULL[1])
    status = judged(state, job("running", starts=NOW - 900, ends=NOW + left), **facts)
    return next((found for found in status.findings if found.code == "workers-expiring"), None)


def test_workers_with_less_time_left_than_a_task_takes_are_a_warning():
    assert expiring(left=3000, task_seconds=2400) is None
    found = expiring(left=600, task_seconds=2400)
    assert (found.state.word, found.cause) == ("warning", "worker-wall-time")
    assert " -t 120 " in found.command


def test_no_longer_job_is_advised_where_none_is_allowed():
    assert expiring(600, 2400, cluster=replace(SLURM, nodes=(replace(NODE, time_limit=1800),))).command is None


def test_scheduler_that_has_not_answered_changes_nothing():
    assert judged(BARE, cluster=None, faults=("squeue failed",)).findings == report(BARE).findings


@pytest.mark.parametrize("state", ["queued", "held", "running"])
def test_jobs_text_stays_text(state):
    hostile = "\x1b[2J$(id)\n"
    found = first(
        judged(BARE, job(state, id=hostile, reason=hostile, output=hostile, releasable=True, starts=NOW - 99))
    )
    assert (found.brief + found.summary + found.advice).isprintable()
    assert "$(id)" not in (found.command or "")


@pytest.mark.parametrize(
    ("state", "reason", "seconds", "cause"),
    [
        pytest.param("running", None, 600, "worker-wall-time", id="that is their jobs' limit"),
        pytest.param("ended", "TIMEOUT", 620, "worker-wall-time", id="a job was ended for it"),
        pytest.param("running", None, HOURS, None, id="their jobs may run for far longer"),
        pytest.param("running", None, 60, None, id="that job is not one of theirs"),
        pytest.param("ended", "FAILED", 600, None, id="a job ended with its worker"),
    ],
)
def test_workers_that_leave_at_one_age_reach_a_wall_time_only_if_a_job_shows_it(state, reason, seconds, cause):
    watch = ClusterWatch()
    watch.ask(BARE)
    watch.jobs(job(state, reason=reason, starts=NOW - 30, ends=NOW - 30 + seconds))
    finding = departing([600, 612, 595], watch=watch)
    assert (finding.cause, finding.certain) == (cause, cause is None)


def test_waiting_for_the_queue_does_not_begin_the_grace_anew():
    watch, state = ClusterWatch(), queue([waiting(10, cores=1)])
    watch.jobs(cluster=None, awaited=True)
    assert watch.ask(state).state.word == "pending"
    watch.jobs()
    assert (watch.ask(state).state.word, watch.told) == ("stuck", ["stuck"])
