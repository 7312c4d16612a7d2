"""Queues with jobs of several sizes and states, other schedulers than Slurm, and clusters of unlike nodes."""

import re
import shlex
from itertools import pairwise

import pytest
from msgspec.structs import replace

from tests.batch.scene import GENOME, NODE, SLURM, ClusterWatch, factory, job, judged
from tests.diagnosis import logged
from tests.diagnosis.scene import NOW, first, found, queue, running, waiting, worker
from wqtop.advice.submit import NodeRoute, Order, cluster_factory, order_for, route_from_a_node, submit_command
from wqtop.explain.waiting import Explainer
from wqtop.model import Category, Cause, Resources, TaskCounts, WaitingGroup
from wqtop.model.batch import Batch, Cluster, Destination, Machine, NodeKind
from wqtop.model.failures import Rejections
from wqtop.model.log import RunTimes
from wqtop.sources.summary import read_manager

SMALL, TRAIN = waiting(9, "small", cores=1), waiting(2, "train", cores=1, memory=64_000)
BARE, MIXED, TOO_BIG = queue([SMALL]), queue([SMALL, TRAIN]), queue([TRAIN], [worker()])
FULL = queue([waiting(20, cores=1, memory=1000, disk=1000), running(8)], [worker(tasks=8)], succeeded=5)
LARGE, TINY = Resources(4, 64_000, None, 0), Resources(1, 500, None, 0)
DEAD = job("ended", starts=NOW - 31, ends=NOW - 30, exit_code=127, reason="FAILED")
OLD = {"starts": NOW - 300}
VINE = replace(GENOME, engine="vine")
GPU_NODE = NodeKind(Resources(8, 32_000, None, 4), "gpu")
UNLIKE = replace(SLURM, nodes=(NODE, GPU_NODE))


@pytest.mark.parametrize(
    ("state", "jobs"),
    [
        pytest.param(FULL, [DEAD], id="one died while others work"),
        pytest.param(FULL, [job("running", **OLD)], id="the running job is the connected worker"),
        pytest.param(FULL, [job(offers=TINY)], id="a small one waits while others work"),
        pytest.param(FULL, [job(destination=VINE)], id="the other engine's, while others work"),
        pytest.param(BARE, [replace(DEAD, destination=VINE)], id="the other engine's has ended"),
        pytest.param(BARE, [job("ended")], id="cancelled before it started"),
        pytest.param(BARE, [replace(DEAD, ended_by="cancel", exit_code=143)], id="cancelled as it started"),
        pytest.param(queue([SMALL], counts={"joined": 1}), [replace(DEAD, exit_code=0)], id="it did its work quickly"),
        pytest.param(TOO_BIG, [DEAD], id="one died that was too small anyway"),
        pytest.param(MIXED, [job("running", starts=NOW - 1)], id="one starts that suits only some tasks"),
        pytest.param(
            queue([waiting(2, disk=60_000)], [worker()]),
            [job("running", offers=Resources(disk=70_000), **OLD)],
            id="the connected worker's cache has filled its disk",
        ),
    ],
)
def test_jobs_that_explain_nothing_leave_the_finding_alone(state, jobs):
    assert judged(state, *jobs).findings == judged(state).findings


def test_rejected_workers_are_not_excused_by_more_of_them_in_the_queue():
    watch = ClusterWatch()
    watch.ask(BARE)
    watch.jobs(job())
    log = logged.run(logged.category(waiting=9), rejected=[Rejections(Cause.PROTOCOL, 9, NOW - 60, NOW)])
    assert first(logged.read(log, watch)).cause == "protocol"


@pytest.mark.parametrize(
    ("state", "jobs", "brief", "said"),
    [
        (BARE, [job(count=2)], "2 workers wait in Slurm", '9 "small" tasks wait. 2 workers wait in Slurm.'),
        (BARE, [job(starts=NOW - 99)], "1 worker waits in Slurm", "1 worker waits in Slurm."),
        (BARE, [job(starts=NOW + 108_003)], "1 worker waits in Slurm", "expected in 30 hours."),
        (BARE, [job(offers=Resources(), size=TINY), job("held")], "1 worker waits in Slurm", "in Slurm."),
        (
            FULL,
            [job(offers=Resources(), size=TINY)],
            "all 8 cores reserved",
            "cores reserved. 1 worker waits in Slurm.",
        ),
        (BARE, [replace(DEAD, exit_code=0)], "workers die at once", "within a minute of starting."),
        (queue([SMALL], counts={"joined": 1}), [DEAD], "workers die at once", "the last with exit code 127."),
        (
            MIXED,
            [job("held")],
            "queued workers are too small",
            '2 "train" tasks: 8 GB of memory against 64 GB of memory.',
        ),
    ],
)
def test_finding_tells_of_the_jobs_that_matter(state, jobs, brief, said):
    finding = first(judged(state, *jobs))
    assert finding.brief == brief
    assert finding.summary.endswith(said)


def test_worker_that_takes_its_whole_node_may_hold_more_than_its_job_asked_for():
    assert first(judged(queue([TRAIN]), job(offers=Resources(), size=TINY))).cause == "queued"


def test_workers_that_are_too_small_name_the_resource():
    assert first(judged(MIXED, job())).resources == ("memory",)


def test_start_that_is_deferred_by_a_minute_is_no_long_wait():
    assert judged(BARE, job(deferred=True, starts=NOW + 60)).state.word == "pending"


@pytest.mark.parametrize(("starter", "deaths"), [("script", 3), ("factory", 1)])
def test_new_job_excuses_the_deaths_of_a_users_script_and_a_factorys_first(starter, deaths):
    assert first(judged(BARE, *[replace(DEAD, starter=starter)] * deaths, job(submitted=NOW - 10))).cause == "queued"


def test_last_death_is_the_one_to_read():
    earlier = replace(DEAD, id="9", starts=NOW - 91, ends=NOW - 90)
    assert first(judged(BARE, earlier, DEAD)).advice == "Read the output of job 11:"


def test_job_that_seeks_localhost_is_told_so():
    lost = job("running", destination=Destination("wq", None, "localhost", 9123), **OLD)
    watch = ClusterWatch()
    watch.ask(here := queue([SMALL], host="login1"))
    watch.catalog(here, after=1)
    watch.jobs(lost)
    assert "which on a node is that node itself" in first(watch.ask(here)).summary


@pytest.mark.parametrize(
    ("one", "command"),
    [
        (job("held"), "scontrol show job 11"),
        (job("held", id="x;y"), None),
        (job("held", system="condor", id="7.0"), "condor_q -hold 7.0"),
        (job("held", system="condor", id="7.0", releasable=True), "condor_release 7.0"),
        (job(system="condor", id="7.0", submitted=NOW - 99_000), "condor_q -better-analyze 7.0"),
        (job("running", system="condor", id="7.0", **OLD), "condor_tail -stderr 7.0"),
        (replace(DEAD, system="condor", output="/home/w.err"), "tail /home/w.err"),
    ],
)
def test_command_suits_the_scheduler_and_the_jobs_state(one, command):
    assert first(judged(BARE, one)).command == command


@pytest.mark.parametrize(
    ("cluster", "size", "why"),
    [
        (UNLIKE, {"gpus": 8}, "the largest has 4 GPUs."),
        (UNLIKE, {"gpus": 1, "cores": 16}, "No node in Slurm has 16 cores and 1 GPU together."),
        (replace(UNLIKE, options=("-p", "batch")), {"gpus": 1}, "No node in partition batch could ever hold"),
        (None, {"memory": 4 * 2**30}, "looks like bytes"),
    ],
)
def test_request_that_no_node_holds_is_told_why(cluster, size, why):
    finding = first(judged(queue([waiting(2, **size)]), cluster=cluster))
    assert (why in finding.summary, finding.brief, finding.advice) == (True, "work fits no node", "Lower the request.")


def test_impossible_tasks_leave_the_command_for_the_others():
    finding = first(judged(queue([SMALL, waiting(2, "huge", memory=200_000)])))
    assert (finding.command[:6], "could ever hold 2" in finding.summary) == ("sbatch", True)


def test_tasks_that_fit_only_a_worker_from_outside_the_cluster_just_wait():
    outsider = worker(memory=500_000, tasks=1, each=(8, 400_000, 0, 0))
    status = judged(queue([waiting(2, cores=8, memory=400_000), running(1)], [outsider]))
    assert (status.state.word, first(status).advice) == ("busy", "No more workers of that size can be submitted.")


def order(cluster, *sizes, seconds=None):
    return order_for([WaitingGroup("work", size, 10 + index) for index, size in enumerate(sizes)], cluster, seconds)


def test_tasks_that_need_unlike_nodes_get_workers_for_the_most():
    both = order(UNLIKE, Resources(1, 64_000), Resources(1, gpus=1))
    assert (both.partition, both.size.gpus, both.size.memory) == ("gpu", 1, 2000)
    assert order(SLURM, Resources(1, 64_000), Resources(2)).size.memory == 64_000


def test_partition_is_named_only_if_neither_the_default_nor_the_sites_will_do():
    assert order(UNLIKE, Resources(1)).partition is None
    assert order(replace(UNLIKE, options=("-p", "gpu")), Resources(1)).partition is None


def test_plainest_partition_that_allows_the_time_is_chosen():
    long, fat = NodeKind(Resources(32, 128_000), "long"), NodeKind(Resources(32, 900_000), "fat", time_limit=99_000)
    cluster = replace(SLURM, nodes=(GPU_NODE, fat, long, NODE))
    assert [order(cluster, Resources(1), seconds=time).partition for time in (3600, 9000)] == [None, "long"]


@pytest.mark.parametrize(
    ("node", "task", "size"),
    [
        pytest.param(Resources(2, 1000), Resources(), Resources(2, 1000, 4000), id="no more than a small node has"),
        pytest.param(Resources(), Resources(), Resources(4, 8000, 4000), id="a node of unknown size"),
        pytest.param(Resources(32), Resources(memory=8000, disk=100), Resources(4, 32_000, 4800), id="memory and disk"),
    ],
)
def test_worker_is_sized_for_its_tasks_and_its_node(node, task, size):
    assert order(replace(SLURM, nodes=(NodeKind(node),)), task).size == size


@pytest.mark.parametrize(
    ("system", "record", "part"),
    [
        ("slurm", {"version": "7.10.0"}, "-T slurm"),
        ("slurm", {}, "--gres=gpu:1"),
        ("uge", {"version": "7.10.0"}, "-T sge"),
        ("uge", {"version": "7.16.4"}, "-T uge"),
        pytest.param("uge", {"version": "8.0.0 DEVELOPMENT"}, "-T sge", id="Debian"),
        pytest.param("uge", {"version": "8.0.0 DEVELOPMENT", "protocol": 11}, "-T uge", id="the newest source"),
        ("uge", {}, "-T uge"),
        ("uge", {}, "-l gpu=1"),
        ("condor", {}, "--disk 4000"),
    ],
)
def test_factory_command_suits_the_scheduler_and_the_version(system, record, part):
    status = judged(queue([waiting(2, cores=1, gpus=1)], release=read_manager(record).release), cluster=Cluster(system))
    assert part in cluster_factory(status.run, status.run.waiting[0])


@pytest.mark.parametrize("cluster", [None, SLURM, Cluster("uge")])
@pytest.mark.parametrize(
    ("engine", "release", "disk", "offered", "is_told"),
    [
        ("vine", (7, 16), 600, None, True),
        ("vine", (7, 16), 300, 200, True),
        ("vine", (7, 16), 300, None, False),
        ("vine", (7, 6), 600, None, False),
        ("wq", (7, 16), 600, None, False),
    ],
)
def test_worker_offers_all_its_disk_where_tasks_may_need_that(cluster, engine, release, disk, offered, is_told):
    workers = [worker(disk=offered)] if offered else []
    status = judged(queue([waiting(2, cores=1, disk=disk)], workers, engine, release=release), cluster=cluster)
    explained = Explainer(status).explain(status.run.waiting[0])
    commands = (first(status).command, explained.worker_command, explained.factory_command)
    assert [bool(re.search("--disk-percent[ =]100", command)) for command in commands] == [is_told] * 3


def cure(need, **fields):
    return first(judged(queue([waiting(2, **need)], [worker()]), factories=[factory(**fields)], cluster=UNLIKE)).command


def test_corrected_factory_keeps_its_own_options_and_place():
    options = (("--batch-type", "slurm"), ("--batch-options", "-A lab"))
    command = cure({"gpus": 1}, options=options, project=None, host=GENOME.host, port=GENOME.port)
    assert "'--batch-options=-A lab -p gpu --gres=gpu:1'" in command
    assert command.endswith(" 10.0.0.1 9123")


def test_corrected_factory_gets_room_for_its_cache_and_no_options_of_another_scheduler():
    command = cure(
        {"disk": 60_000, "gpus": 1}, size=Resources(disk=1000), batch_type="condor", folder=None, scratch=None
    )
    assert ("--disk=120000" in command, "gres" in command, "cd " in command, "scratch" in command) == (
        True,
        *[False] * 3,
    )


@pytest.mark.parametrize("fields", [{"size": Resources(gpus=1)}, {"config_file": "/unreadable"}])
def test_factory_that_may_give_its_workers_a_gpu_is_not_corrected(fields):
    assert cure({"gpus": 1}, **fields).startswith("sbatch ")


def test_factory_without_workers_yet_is_told_to_be_too_small():
    assert first(judged(queue([TRAIN]), factories=[factory()])).brief == "its factory's workers are too small"


SOON, LATE = job("running", ends=NOW + 600, **OLD), job("running", ends=NOW + 9000, **OLD)


def timed(seconds=2400, **fields):
    manager, lists = FULL
    return replace(manager, tasks=replace(manager.tasks, succeeded=4), task_seconds=4 * seconds, **fields), lists


@pytest.mark.parametrize(
    ("state", "jobs", "warns"),
    [
        pytest.param(timed(), [SOON, LATE, LATE], False, id="one of three ends soon"),
        pytest.param(timed(), [SOON, *[replace(LATE, offers=TINY)] * 2], True, id="the others are too small"),
        pytest.param(timed(5), [replace(SOON, ends=NOW + 5)], False, id="tasks of seconds lose little"),
        pytest.param(timed(categories=(Category("x", TaskCounts(succeeded=1)),)), [SOON], False, id="another's time"),
        pytest.param(timed(categories=(Category("x", TaskCounts(succeeded=0)),)), [SOON], True, id="only its own time"),
        pytest.param(timed(categories=(Category("work", TaskCounts(20, succeeded=4)),)), [SOON], True, id="listed"),
    ],
)
def test_expiry_is_a_warning_only_if_it_will_cost_these_tasks_much(state, jobs, warns):
    assert bool(found(judged(state, *jobs), "workers-expiring")) == warns


def test_log_gives_the_time_of_the_category_itself():
    watch = ClusterWatch()
    watch.ask(FULL)
    watch.jobs(SOON)
    assert not found(logged.read(logged.run(logged.category(waiting=20)), watch), "workers-expiring")
    work = logged.category(waiting=20, running=8, succeeded=4, run_times=RunTimes(2400, 2400, 2400))
    finding = found(logged.read(logged.run(work), watch), "workers-expiring")
    assert 'within 9 min, and a "work" task takes 40 min' in finding.summary


@pytest.mark.parametrize(
    ("jobs", "facts", "advice"),
    [
        ([job()], {}, "1 worker waits in Slurm, to take their place."),
        ([], {"factories": [factory()]}, "Its factory will replace them."),
        ([], {"cluster": Cluster("slurm")}, "with more time:"),
        ([], {"cluster": replace(SLURM, nodes=(replace(NODE, time_limit=None),))}, "with more time:"),
    ],
    ids=["others are queued", "a factory runs", "the nodes are unknown", "they have no limit"],
)
def test_expiring_workers_are_to_be_replaced_only_if_nothing_does_so_yet(jobs, facts, advice):
    assert advice in found(judged(timed(), SOON, *jobs, **facts), "workers-expiring").advice


@pytest.mark.parametrize(
    ("cluster", "engine", "size", "has", "lacks"),
    [
        (Cluster("uge"), "wq", {"cores": 1}, "| qsub -S", ("gpu", " -t ")),
        (Cluster("condor"), "wq", {"cores": 1}, "condor_submit_workers --cores", (" -E ",)),
        (replace(SLURM, nodes=(replace(GPU_NODE, partition="a;b"),)), "wq", {"gpus": 1}, "sbatch", ("a;b",)),
    ],
)
def test_submission_has_no_option_that_it_does_not_need_or_cannot_trust(cluster, engine, size, has, lacks):
    command = first(judged(queue([waiting(1, **size)], engine=engine), cluster=cluster)).command
    assert (has in command, [part for part in lacks if part in command]) == (True, [])


def test_condors_script_passes_the_server_name_on_to_the_worker():
    route = NodeRoute(("--ssl", "--tls-sni=wq.example"), ("login1", "9123"))
    command = submit_command(queue(engine="vine")[0], route, Order(Resources(1), 1), Cluster("condor"))
    assert command == "vine_submit_workers -T condor --ssl --cores 1 -E --tls-sni=wq.example login1 9123 1"


@pytest.mark.parametrize(("host", "named"), [("localhost", "10.0.0.9"), ("a b", "10.0.0.9"), ("login1", "login1")])
def test_workers_are_sent_to_a_name_of_this_machine_that_a_node_can_use(host, named):
    batch = Batch(machine=Machine(host, ("127.0.0.1", "10.0.0.9")))
    assert route_from_a_node(("localhost", "9123"), BARE[0], batch).place == (named, "9123")


@pytest.mark.parametrize(
    ("cluster", "passed_on"), [(Cluster("uge"), None), (Cluster("condor", ("a=1", "b=2")), r"a=1\nb=2")]
)
def test_factory_passes_on_only_the_sites_options(cluster, passed_on):
    status = judged(BARE, cluster=cluster)
    arguments = shlex.split(cluster_factory(status.run, status.run.waiting[0]))
    assert (dict(pairwise(arguments)).get("-B"), "--disk" in arguments) == (passed_on, cluster.system == "condor")


@pytest.mark.parametrize(("tasks", "advice"), [(1, "Submit a worker:"), (20, "Submit 3 workers:")])
def test_advice_counts_the_workers_of_its_command(tasks, advice):
    assert first(judged(queue([waiting(tasks, cores=1)]))).advice == advice


def test_record_that_names_no_engine_gets_no_submission():
    assert first(judged(queue([SMALL], engine=None))).command is None


def test_factory_is_corrected_only_for_tasks_that_are_stuck():
    assert first(judged(FULL, factories=[factory(size=TINY)])).command.startswith("sbatch ")


def test_local_factory_is_corrected_where_there_is_no_cluster():
    assert "--memory=64000" in first(judged(TOO_BIG, factories=[factory(batch_type="local")], cluster=None)).command


def test_factory_whose_file_names_no_gpu_is_corrected():
    assert "--gpus=1" in cure({"gpus": 1}, config_file="/home/f.json", configured=("memory",))


def test_factory_with_a_control_character_in_its_arguments_gets_no_command():
    assert "\x1b" not in (cure({"memory": 64_000}, folder="/home/\x1b[2J") or "")


def test_factory_of_the_other_engine_is_not_this_managers():
    assert judged(BARE, factories=[factory(engine="vine")]).run.batch.factories == ()


def test_job_that_has_ended_is_not_listed_as_untied():
    watch = ClusterWatch()
    watch.jobs(replace(DEAD, destination=Destination("wq", "other")))
    assert watch.snapshot.untied_jobs == ()


@pytest.mark.parametrize(("jobs", "factories"), [([job()], []), ([], [factory()])])
def test_someone_elses_manager_gets_the_workers_that_the_user_sends_it(jobs, factories):
    watch = ClusterWatch()
    watch.jobs(*jobs, factories=factories)
    batch = watch.catalog(queue([SMALL], owner="user2")).run.batch
    assert (len(batch.jobs), len(batch.factories)) == (len(jobs), len(factories))


@pytest.mark.parametrize("other", [{"batch_type": "local"}, {"size": Resources(64, 8000)}], ids=["local", "larger"])
def test_factorys_job_offers_what_it_asked_for_and_is_told_from_a_neighbours(other):
    its = job(destination=Destination(), folder="/home/scratch", offers=Resources())
    (tied,) = judged(BARE, its, factories=[factory(), factory(project="other", **other)]).run.batch.jobs
    assert tied.offers == Resources(None, 8000, None, 0)
    (older,) = judged(BARE, replace(its, size=LARGE), factories=[factory()]).run.batch.jobs
    assert older.offers.memory == 64_000


@pytest.mark.parametrize(("state", "one", "label"), [(BARE, job("held"), "held"), (FULL, job(), "full")])
def test_narrow_column_names_the_queue_only_for_tasks_that_are_stuck(state, one, label):
    assert first(judged(state, one)).label == label


def test_long_wait_is_that_of_the_job_that_was_submitted_first():
    assert first(judged(BARE, job(), job(id="7", submitted=NOW - 99_000))).command == "scontrol show job 7"


@pytest.mark.parametrize(
    "one", [job("held", id="x", releasable=True), job("running", system="condor", id="x;y", output="/w.err", **OLD)]
)
def test_job_whose_id_is_no_number_is_in_no_command(one):
    assert not re.search("release|x;y", first(judged(BARE, one)).command or "")


def test_small_factory_beside_connected_workers_keeps_the_word_on_what_is_lacking():
    assert first(judged(TOO_BIG, factories=[factory()])).brief == "train needs more memory"


def test_busy_factory_with_a_file_gets_no_twin_that_would_read_the_same_size():
    configured = factory(config_file="/home/f.json", configured=("memory",))
    busy = queue([TRAIN, running(3)], [worker(tasks=3)])
    assert first(judged(busy, factories=[configured])).command.startswith("sbatch ")


def test_tasks_of_two_categories_that_are_left_out_are_not_given_one_name():
    state = queue([TRAIN, waiting(3, "fit", cores=8)])
    assert "too small for 5 tasks:" in first(judged(state, job())).summary


def test_job_whose_command_names_its_manager_keeps_it_in_a_factorys_folder():
    elsewhere = job(destination=Destination("wq", "other"), folder="/home/scratch")
    assert judged(BARE, elsewhere, factories=[factory()]).run.batch.jobs == ()


def test_job_without_a_folder_is_not_that_of_a_factory_without_one():
    assert judged(BARE, job(destination=Destination()), factories=[factory(scratch=None)]).run.batch.jobs == ()


@pytest.mark.parametrize(
    ("pattern", "quoted"), [("a[.]b", """ "work_queue_worker -M 'a[.]b' --cores 1\""""), ("$x", " 'work_queue_worker ")]
)
def test_worker_is_in_double_quotes_only_if_a_shell_would_expand_nothing(pattern, quoted):
    assert f"--wrap{quoted}" in submit_command(BARE[0], NodeRoute(("-M", pattern)), Order(Resources(1, 0), 1), SLURM)


def test_task_time_that_is_not_known_yet_gives_no_warning_of_expiry():
    assert not found(judged(queue([SMALL, running(8)], [worker(tasks=8)], task_seconds=0), SOON), "workers-expiring")
