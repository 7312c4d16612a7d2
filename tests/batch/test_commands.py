import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.batch.scene import MACHINE, NODE, SLURM, ClusterWatch, factory, job, judged
from tests.diagnosis.scene import NOW, first, queue, running, waiting, worker
from wqtop.advice.submit import can_hold, order_for, route_from_a_node
from wqtop.explain.waiting import explain
from wqtop.model import Manager, Resources, WaitingGroup
from wqtop.model.batch import Batch, Cluster, NodeKind

GPU_NODE = NodeKind(Resources(8, 64_000, None, 4), "gpu")
MIXED = replace(SLURM, nodes=(NODE, GPU_NODE))


@pytest.mark.parametrize(
    ("backlog", "task", "size", "count"),
    [
        (5000, Resources(1, 1000), (8, 8000), 10),
        (20, Resources(1, 1000), (8, 8000), 3),
        (2, Resources(1, 1000), (2, 2000), 1),
        (20, Resources(1), (8, 16_000), 3),
        (20, Resources(3, 10_000), (6, 20_000), 10),
        (20, Resources(1, 64_000), (1, 64_000), 5),
        (20, Resources(32), (32, 64_000), 2),
        (20, Resources(gpus=1), (4, 8000), 4),
        (3, Resources(), (4, 8000), 3),
    ],
)
def test_order_fits_the_backlog_and_is_modest(backlog, task, size, count):
    order = order_for([WaitingGroup("work", task, backlog)], MIXED)
    assert (order.size[:2], order.count) == (size, count)


SIZES = st.builds(Resources, st.none() | st.integers(1, 32), st.none() | st.integers(1, 128_000), st.none(), st.none())


@given(SIZES, st.integers(1, 32), st.integers(100, 128_000), st.integers(1, 10**6))
def test_ordered_worker_holds_the_task_and_fits_the_node(task, cores, memory, backlog):
    node = replace(NODE, size=Resources(cores, memory))
    if can_hold([node], task):
        order = order_for([WaitingGroup("work", task, backlog)], Cluster("slurm", nodes=(node,)))
        assert not task.over(order.size) and not order.size.over(node.size)
        assert 1 <= order.count <= min(backlog, 10)


def advised(cluster, engine="wq"):
    status = judged(queue([waiting(2, cores=2, memory=3000, gpus=1)], engine=engine), cluster=cluster)
    return first(status).command, explain(status, status.run.waiting[0])


WORKER = "work_queue_worker 10.0.0.1 9123 --cores 2 --memory 3000 --gpus 1"


def test_slurm_is_told_the_size_and_the_partition_that_has_it():
    command, why = advised(MIXED)
    assert command == f"sbatch -J worker -a 1-2 -c 2 --mem 3000 -p gpu --gres=gpu:1 --wrap '{WORKER}'"
    assert why.worker_command == WORKER
    assert " -T slurm " in why.factory_command and why.factory_command.endswith("-B '-p gpu --gres=gpu:1'")


def test_sites_options_are_passed_on_and_its_partition_is_kept():
    assert advised(replace(MIXED, options=("-pgpu", "-A", "my lab")))[0].startswith(
        "sbatch -J worker -pgpu -A 'my lab' -a 1-2 "
    )
    assert advised(replace(MIXED, options=("--partition=batch",)))[0] is None


def test_condor_goes_through_the_submit_script():
    command, why = advised(Cluster("condor", ("a=b",)), "vine")
    assert command == (
        "vine_submit_workers -T condor --cores 2 --memory 3000 --disk 4000 -E '--gpus 1'"
        " --class-ad a=b --class-ad request_gpus=1 10.0.0.1 9123 2"
    )
    assert " -T condor " in why.factory_command


def test_uge_gets_the_worker_as_its_script(schedulers):
    schedulers.program("qsub", "cat")
    pasted = subprocess.run(["/bin/sh", "-c", advised(Cluster("uge"))[0]], capture_output=True, text=True, check=True)
    assert pasted.stdout == f"{WORKER}\n"
    assert schedulers.calls() == ["qsub -S /bin/sh -V -cwd -t 1-2 -pe smp 2 -l h_vmem=1500M,gpu=1"]


def test_name_reaches_the_worker_through_both_shells(schedulers):
    schedulers.program("sbatch", 'for last; do :; done; PATH=$PWD /bin/sh -c "$last"')
    schedulers.program("work_queue_worker", 'printf %s "$2"')
    watch = ClusterWatch()
    watch.jobs()
    command = first(watch.catalog(queue([waiting(2, cores=1)], project="my run.1"))).command
    assert subprocess.run(["/bin/sh", "-c", command], capture_output=True, text=True).stdout == "my run[.]1"


@pytest.mark.parametrize(
    ("route", "from_a_node"),
    [
        (("localhost", "9123", "--ssl"), ("login1", "9123", "--ssl")),
        (("login2", "9123"), ("login2", "9123")),
        (("-M", "genome"), ("-M", "genome")),
        (("-M", "genome", "-C", "head:9097"), ("-M", "genome", "-C", "head:9097")),
        (("-M", "genome", "-C", "127.0.0.1:9097", "--ssl"), ("login1", "9123", "--ssl")),
    ],
)
def test_no_node_is_sent_to_a_loopback_address(route, from_a_node):
    assert route_from_a_node(route, Manager(port=9123), Batch(machine=MACHINE)).arguments == from_a_node


AWKWARD_NAME = "it's my $HOME; run *"


def test_advised_tail_shows_an_output_file_of_any_name(tmp_path):
    output = tmp_path / AWKWARD_NAME
    output.write_text("no such manager\n")
    status = judged(queue([waiting(2, cores=1)]), job("running", starts=NOW - 300, output=str(output)))
    pasted = subprocess.run(["/bin/sh", "-c", first(status).command], capture_output=True, text=True)
    assert pasted.stdout == "no such manager\n"


def test_advised_factory_starts_in_a_folder_of_any_name(tmp_path, schedulers):
    folder = tmp_path / AWKWARD_NAME
    folder.mkdir()
    schedulers.program("work_queue_factory", 'printf %s "$OLDPWD"')
    busy = queue([waiting(2, "large", cores=1, memory=64_000), running(3)], [worker(tasks=3)])
    command = first(judged(busy, factories=[factory(folder=str(folder))])).command
    assert command.startswith("cd ")  # and so kills nothing
    assert subprocess.run(["/bin/sh", "-c", command], capture_output=True, text=True).stdout == str(folder)
