"""Advice has to help: it names the true limit, and promises no more than its command can do."""

import pytest

from tests.diagnosis.scene import Watch, first, queue, running, summary, waiting, worker
from wqtop.advice import commands
from wqtop.advice.route import route_to
from wqtop.explain.waiting import explain
from wqtop.model import Manager, Resources


def test_alert_waits_for_the_lists_that_give_its_command_the_sizes():
    watch = Watch(grace=0)
    watch.ask(queue([waiting(3, "a", cores=8), waiting(3, "b", gpus=1)]))
    (event,) = watch.snapshot.events
    assert event.command.endswith("--cores 8 --gpus 1")


@pytest.mark.parametrize("engine", ["wq", "vine"])
@pytest.mark.parametrize(
    ("listed", "flags", "hidden"),
    [
        (Resources(64, 16_000, 50_000, 4), "--gpus 4", ("cores", "memory", "disk")),
        (Resources(1, 64_000, 500, 2), "--cores 1 --memory 64000", ("gpus",)),
        (Resources(64, 64_000, 500, 2), "--memory 64000", ("cores", "gpus")),
        (Resources(65, 1000, 500), "--cores 65 --memory 1000", ()),
    ],
)
def test_sizes_that_a_manager_inflated_are_not_advised(engine, listed, flags, hidden):
    status = Watch().ask(queue([waiting(3, **listed._asdict())], [worker(64, gpus=2), worker(2)], engine))
    assert (first(status).command.partition(" 9123 ")[2], status.run.waiting[0].hidden) == (flags, hidden)
    assert ("add --gpus" in first(status).advice) == ("gpus" in hidden)


def test_request_for_a_gpu_inflates_nothing_where_no_worker_has_one():
    status = Watch().ask(queue([waiting(3, cores=8, gpus=1)], [worker()]))
    assert first(status).command.endswith("--cores 8 --gpus 1")


@pytest.mark.parametrize("engine", ["wq", "vine"])
def test_inflated_sum_in_a_summary_is_not_advised(engine):
    requested = Resources(3 * 64, 3 * 64_000, 3 * 50_000, 3 * 2)
    status = summary(queue([waiting(3)], [worker(64, gpus=2), worker(2)], engine, requested=requested))
    assert first(status).command.endswith("catalog:9097 --memory 64000")
    assert first(status).resources == ("memory",)


@pytest.mark.parametrize("disk", [2, 70_000])
def test_no_advised_worker_is_kept_from_its_disk(disk):
    status = Watch().ask(queue([waiting(3, cores=16, disk=disk)], [worker()]))
    why = explain(status, status.run.waiting[0])
    assert "--disk" not in f"{first(status).command} {why.worker_command} {why.factory_command}"
    assert ("70,000 MB free" in first(status).advice) == (disk == 70_000)


@pytest.mark.parametrize(("engine", "named"), [("wq", False), ("vine", True)])
def test_only_taskvine_is_given_a_server_name(engine, named):
    way = route_to(Manager(engine=engine), by_name=False, catalog=None, host="a", port=1, server_name="b")
    assert ("--tls-sni=b" in way) is named


def test_manager_in_an_ipv6_catalog_is_reached_by_address():
    manager = Manager(project="genome", engine="vine")
    way = route_to(manager, by_name=True, catalog="[::1]:9097", host="::1", port=9123)
    assert commands.worker_command(manager, way, []) == "env CCTOOLS_IP_MODE=AUTO vine_worker ::1 9123"


def test_resource_that_ran_out_is_the_one_of_which_a_task_takes_the_largest_share():
    padded = worker(tasks=2, each=(4, 8000, 25_000, 0))
    (finding,) = Watch().ask(queue([waiting(9, cores=1, memory=6000), running(2)], [padded])).findings
    assert finding.resources == ("memory",)


def test_workers_are_not_called_full_with_figures_that_say_otherwise():
    pool = [worker(cores=1, tasks=1), worker(disk=10)]
    (finding,) = Watch().ask(queue([waiting(9, cores=1, disk=1000), running(1)], pool)).findings
    assert "no worker that fits has their share of cores free" in finding.summary


def test_unsized_tasks_behind_sized_ones_wait_for_a_whole_worker():
    (finding,) = Watch().ask(queue([waiting(9, "unsized"), running(1)], [worker(tasks=1)])).findings
    assert (finding.code, finding.category) == ("whole-worker", "unsized")


@pytest.mark.parametrize(("cores", "hinted"), [(1, True), (8, False)])
def test_tasks_overtaken_by_later_ones_of_their_size_get_a_hint(cores, hinted):
    groups = [waiting(4, "licensed", cores=cores), running(8, first_id=600)]
    (finding,) = Watch().ask(queue(groups, [worker(tasks=8)], succeeded=500)).findings
    assert (finding.code, "may not take them either" in finding.advice) == ("workers-full", hinted)


@pytest.mark.parametrize(("others", "warned"), [([], False), ([waiting(9, "small", cores=1)], True)])
def test_too_big_warns_when_smaller_tasks_could_take_the_new_worker(others, warned):
    status = Watch().ask(queue([waiting(5, cores=16), running(8), *others], [worker(tasks=8)]))
    assert ("smaller tasks may take it first" in status.findings[0].advice) is warned


def test_no_worker_is_advised_for_tasks_that_a_worker_with_room_does_not_take():
    status = Watch().ask(queue([waiting(5, cores=1)], [worker()]), times=2)
    assert explain(status, status.run.waiting[0]).worker_command is None


@pytest.mark.parametrize(("connected", "limits"), [(0, "-w 1 -W 10"), (2, "-w 3 -W 12"), (200, "-w 10 -W 210")])
def test_factory_is_told_to_go_beyond_the_workers_that_are_connected(connected, limits):
    status = Watch().ask(queue([waiting(1, cores=16)], [worker()] * connected))
    assert limits in explain(status, status.run.waiting[0]).factory_command


def test_tiny_request_is_not_advised_a_tiny_worker():
    assert first(Watch().ask(queue([waiting(3, cores=1, memory=30)]))).command.endswith("--cores 1 --memory 1000")
