"""Jobs, factories and managers of which a fact is missing, or that come in an unusual mix."""

import pytest
from msgspec.structs import replace

from tests.batch.scene import NODE, SLURM, ClusterWatch, factory, job, judged
from tests.batch.test_mixed_queues import BARE, DEAD, FULL, SMALL, SOON, TINY, TOO_BIG, TRAIN, order, timed
from tests.diagnosis.scene import NOW, first, found, queue, running, waiting, worker
from wqtop.advice.submit import route_from_a_node
from wqtop.model import Resources, TaskCounts
from wqtop.model.batch import Batch, Cluster, Destination, NodeKind


def test_running_job_without_a_start_time_is_given_time_to_connect():
    assert first(judged(BARE, job("running"))).brief == "workers are starting"


@pytest.mark.parametrize("missing", ["starts", "ends"])
def test_ended_job_whose_run_time_is_unknown_did_not_die_at_once(missing):
    assert judged(BARE, replace(DEAD, **{missing: None})).findings == judged(BARE).findings


def test_wait_is_put_down_to_a_deferred_start_only_if_every_job_has_one():
    later = job(deferred=True, starts=NOW + 60)
    assert first(judged(BARE, later)).advice == "Wait: they were submitted to start later."
    assert first(judged(BARE, later, job())).advice == "Wait: more would only queue too."


@pytest.mark.parametrize(
    "jobs",
    [[job(submitted=None)] * 2, [job(deferred=True)]],
    ids=["no time of submission", "deferred to an unknown time"],
)
def test_wait_of_unknown_length_is_not_a_long_one(jobs):
    assert judged(BARE, *jobs).state.word == "pending"


def test_jobs_that_each_lack_another_resource_are_too_small_without_figures():
    jobs = job(offers=Resources(16, 1000)), job(offers=Resources(1, 64_000))
    assert first(judged(queue([waiting(2, cores=8, memory=32_000)]), *jobs)).summary.endswith('for 2 "work" tasks.')


def test_queued_job_that_lacks_even_more_does_not_change_what_the_connected_workers_lack():
    state = queue([waiting(2, cores=4, memory=64_000)], [worker()])
    finding = first(judged(state, job(offers=TINY)))
    assert (finding.brief, finding.resources) == ("queued workers are too small", ("memory",))


def test_jobs_held_in_two_schedulers_are_not_released_by_one_command():
    held = job("held", releasable=True)
    assert first(judged(BARE, held, replace(held, system="condor", id="7.0"))).command == "scontrol release 11"


def test_new_factory_does_not_make_a_busy_manager_pending():
    assert judged(FULL, factories=[factory(size=Resources(8, 16_000, 50_000), started=NOW)]).state.word == "busy"


def test_new_factory_on_the_login_node_is_no_excuse_if_its_workers_are_too_small():
    assert judged(queue([TRAIN]), factories=[factory(batch_type="local", started=NOW)]).state.word == "stuck"


@pytest.mark.parametrize(
    ("state", "changes"),
    [
        (TOO_BIG, "--memory=64000"),
        (queue([TRAIN, running(3)], [worker(tasks=3)]), "--memory=64000, --min-workers=2, --max-workers=3"),
        (queue([waiting(2, gpus=1)], [worker()]), "--gpus=1, --gres=gpu:1 among its --batch-options"),
    ],
)
def test_factory_in_a_replay_gets_the_changes_and_no_command(state, changes):
    finding = first(judged(state, factories=[factory(pid=None, options=())], cluster=Cluster("slurm")))
    assert finding.advice.endswith(f"Give it {changes} and a new --scratch-dir.")
    assert finding.command is None


def test_factory_that_cannot_be_given_a_new_command_is_not_to_be_killed():
    assert first(judged(TOO_BIG, factories=[factory(folder="/home/\x1b[2J")])).command is None


def test_busy_local_factory_gets_a_second_one_where_there_is_no_cluster():
    busy = queue([TRAIN, running(3)], [worker(tasks=3)])
    command = first(judged(busy, factories=[factory(batch_type="local")], cluster=None)).command
    assert "--memory=64000 --min-workers=2" in command


def expiring(state, one=SOON):
    return found(judged(state, one), "workers-expiring")


def test_jobs_are_not_said_to_expire_while_no_worker_is_known_to_be_connected():
    manager, lists = timed()
    assert not expiring(
        (replace(manager, workers=replace(manager.workers, machines=None)), replace(lists, workers=None))
    )


@pytest.mark.parametrize(
    ("seconds", "succeeded"), [(None, 4), (9600, 0)], ids=["the manager tells no times", "every task has failed"]
)
def test_jobs_are_not_said_to_expire_without_the_time_of_a_task_that_succeeded(seconds, succeeded):
    manager, lists = FULL
    manager = replace(manager, tasks=replace(manager.tasks, succeeded=succeeded), task_seconds=seconds)
    assert not expiring((manager, lists))


def with_long_tasks(group, one_worker):
    return queue([group, running(8)], [one_worker], tasks=TaskCounts(20, 8, 4, 0, 4), task_seconds=9600)


def test_expiry_speaks_of_plain_tasks_if_they_have_no_category():
    assert "and a task takes 40 min" in expiring(with_long_tasks(waiting(20, "", cores=1), worker(tasks=8))).summary


def test_expiring_workers_get_no_submission_that_no_node_could_hold():
    state = with_long_tasks(waiting(20, cores=1, memory=400_000), worker(memory=500_000, tasks=8))
    assert expiring(state, replace(SOON, offers=Resources())).command is None


def test_tasks_that_name_only_their_memory_get_a_core_each():
    assert order(SLURM, Resources(memory=16_000)).size.cores == 2


def test_node_that_tells_only_its_memory_gets_the_usual_worker():
    cluster = replace(SLURM, nodes=(NodeKind(NODE.size.only(["memory"])),))
    assert order(cluster, Resources()).size == Resources(4, 8000, 4000)


def test_record_without_a_port_is_still_sought_by_name_in_a_catalog_on_this_machine():
    by_name = ("-M", "genome", "-C", "localhost:9097")
    assert route_from_a_node(by_name, replace(BARE[0], port=None), Batch()).arguments == by_name


def test_manager_with_neither_a_name_nor_a_port_gets_no_submission():
    watch = ClusterWatch()
    watch.jobs()
    finding = first(watch.catalog(queue([SMALL], project=None, port=None)))
    assert (finding.code, finding.command) == ("no-workers", None)


@pytest.mark.parametrize(
    ("owner", "cluster", "is_known"),
    [("user1", SLURM, True), ("user2", SLURM, False), ("user1", None, False)],
    ids=["the user's own", "someone else's", "no scheduler answered"],
)
def test_no_jobs_counts_as_an_empty_queue_only_where_the_scheduler_could_show_them(owner, cluster, is_known):
    watch = ClusterWatch()
    watch.jobs(cluster=cluster)
    assert (watch.catalog(queue([SMALL], owner=owner)).run.batch.at is not None) == is_known


def test_job_belongs_to_the_factory_of_its_size_that_ran_when_it_was_submitted():
    its = job(destination=Destination(), folder="/home/scratch")
    ours = factory(size=Resources(4, 8000), started=NOW - 900)
    later = replace(ours, project="other", started=NOW - 60)
    assert judged(BARE, its, factories=[ours, later]).run.batch.count("queued") == 1


def test_second_factory_may_start_more_workers_where_the_nodes_are_small():
    busy = queue([waiting(6, "train", cores=1, memory=10_000), running(3)], [worker(memory=8000, tasks=3)])
    small_nodes = replace(SLURM, nodes=(replace(NODE, size=Resources(4, 12_000)),))
    assert "--max-workers=7" in first(judged(busy, factories=[factory()], cluster=small_nodes)).command
