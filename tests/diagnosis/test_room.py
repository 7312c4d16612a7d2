"""Waiting tasks against the workers: too-big, workers-blocked, workers-full, whole-worker and not-dispatched."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.scene import NOW, Watch, first, queue, report, running, summary, verdict, waiting, worker
from wqtop.explain.waiting import explain
from wqtop.model import Category, Resources, TaskCounts

both_engines = pytest.mark.parametrize("engine", ["wq", "vine"])


@both_engines
@pytest.mark.parametrize("size", [{"cores": 9}, {"memory": 16_001}, {"disk": 50_001}, {"gpus": 1}])
def test_task_larger_than_every_worker_is_too_big(engine, size):
    status = report(queue([waiting(3, **size)], [worker(), worker(2, 4000)], engine))
    assert verdict(status) == "stuck too-big"
    assert (first(status).resources, first(status).tasks, first(status).certain) == (tuple(size), 3, True)


def test_resources_that_no_worker_has_together_are_named_together():
    status = report(queue([waiting(3, cores=16, memory=100_000)], [worker(32, 8000), worker(2, 256_000)]))
    assert first(status).resources == ("cores", "memory")
    assert "No one worker has all of that." in first(status).summary


def test_only_the_oversized_tasks_of_a_running_category_are_too_big():
    groups = [waiting(7, cores=1, memory=99_000), waiting(50, cores=1, memory=1000), running(8)]
    status = report(queue(groups, [worker(tasks=8)]))
    assert verdict(status) == "stuck too-big workers-full"
    assert [finding.tasks for finding in status.findings] == [7, 50]


def test_size_inflated_to_a_whole_worker_stays_out_of_the_advice():
    manager, lists = queue([waiting(2, cores=8, memory=64_000)], [worker()])
    declared = Category("work", TaskCounts(2, 0), Resources(1, 64_000))
    assert "--cores 1 --memory 64000" in first(report((replace(manager, categories=(declared,)), lists))).command


def test_cache_of_an_idle_worker_counts_against_its_disk():
    status = report(queue([waiting(1, disk=40_000)], [worker(used=Resources(0, 0, 20_000, 0))]))
    assert verdict(status) == "stuck too-big"
    assert "30 GB of disk free. Its cache takes 20 GB." in first(status).summary


def test_task_must_fit_the_largest_worker_behind_a_foreman():
    foreman = worker(64, 128_000, largest=Resources(8, 16_000, 50_000, 0), machines=8)
    assert verdict(report(queue([waiting(1, cores=12)], [foreman]))) == "stuck too-big"


def test_worker_that_has_not_said_its_size_rules_nothing_out():
    assert verdict(report(queue([waiting(1, cores=64)], [worker(size=Resources())]))) == "busy"


def test_too_big_from_a_summary_is_only_likely():
    status = summary(queue([waiting(4)], [worker()], requested=Resources(4, 400_000, 0, 0)))
    assert (verdict(status), first(status).certain) == ("stuck too-big", False)
    assert "likely" in first(status).summary


def test_running_tasks_refute_a_size_inferred_from_the_summary():
    state = queue([waiting(4), running(8)], [worker(tasks=8)], requested=Resources(4, 400_000, 0, 0))
    assert verdict(summary(state)) == "busy workers-full"


def test_category_whose_size_is_being_learned_is_not_too_big():
    learning = Category("work", TaskCounts(4, 0), Resources(1, 1000), workers_able=0, learning=True)
    assert verdict(summary(queue([waiting(4)], [worker()], "vine", succeeded=1, categories=(learning,)))) == "busy"


def test_tasks_that_fit_only_a_blocked_host_are_stuck():
    workers = [worker(gpus=2, host="gpu1"), worker()]
    status = report(queue([waiting(3, gpus=1)], workers, blocked_hosts=("gpu1",)))
    assert verdict(status) == "stuck workers-blocked"
    assert "gpu1" in first(status).summary


def test_blocked_host_is_harmless_while_another_fits():
    state = queue([waiting(3, cores=1), running(8)], [worker(host="bad"), worker(tasks=8)], blocked_hosts=("bad",))
    assert verdict(report(state)) == "busy workers-full"


@both_engines
@pytest.mark.parametrize(
    ("resource", "each"), [("cores", (4, 100, 100, 0)), ("memory", (1, 8000, 100, 0)), ("gpus", (1, 100, 100, 1))]
)
def test_full_workers_name_the_resource_that_ran_out(engine, resource, each):
    size = {name: amount for name, amount in Resources(*each)._asdict().items() if amount}
    status = report(queue([waiting(9, **size), running(2)], [worker(gpus=2, tasks=2, each=each)], engine), grace=0)
    assert (verdict(status), first(status).resources) == ("busy workers-full", (resource,))


@both_engines
def test_wide_task_behind_narrow_ones_waits_its_turn(engine):
    state = queue([waiting(1, "wide", cores=8), running(3)], [worker(tasks=3)], engine)
    assert verdict(Watch(0).ask(state, times=100)) == "busy workers-full"


def test_work_queue_rounds_a_request_up_so_apparent_room_is_none():
    state = queue([waiting(2, "wide", cores=6), running(1)], [worker(16, tasks=1, each=(9, 100, 100, 0))])
    assert verdict(report(state, grace=0)) == "busy workers-full"


def test_tasks_without_a_request_take_a_whole_worker():
    state = queue([waiting(9), running(1)], [worker(tasks=1, each=(8, 16_000, 50_000, 0))])
    assert verdict(report(state)) == "busy whole-worker"


def test_whole_worker_of_one_core_wastes_nothing():
    assert verdict(report(queue([waiting(9), running(1)], [worker(1, tasks=1)]))) == "busy workers-full"


@both_engines
def test_room_in_one_reading_is_ordinary_and_in_two_is_stuck(engine):
    watch, state = Watch(), queue([waiting(5, cores=1)], [worker()], engine)
    assert verdict(watch.ask(state)) == "busy"
    assert verdict(watch.ask(state)) == "stuck not-dispatched"


@pytest.mark.parametrize(("submitted", "joined"), [(NOW - 10, NOW - 7000), (NOW - 7000, NOW - 10)])
def test_new_tasks_or_new_workers_get_the_grace(submitted, joined):
    watch, state = Watch(), queue([waiting(5, cores=1, since=submitted)], [worker(started=joined)], "vine")
    assert verdict(watch.ask(state, times=2)) == "busy not-dispatched"
    assert verdict(watch.ask(state, times=60)) == "stuck not-dispatched"


def test_category_that_runs_under_a_limit_is_only_busy():
    state = queue([waiting(5, cores=1), running(2)], [worker(tasks=2)])
    assert verdict(report(state, grace=0)) == "busy not-dispatched"


@pytest.mark.parametrize(("engine", "state"), [("vine", "busy"), ("wq", "stuck")])
def test_only_taskvine_tasks_may_wait_for_inputs(engine, state):
    graph = queue([waiting(5, "reduce", cores=1), running(1)], [worker(tasks=1), worker()], engine)
    assert verdict(report(graph)) == f"{state} not-dispatched"


def test_running_library_produces_no_inputs():
    groups = [waiting(5, "reduce", cores=1), running(1, library="lib", is_library=True)]
    status = report(queue(groups, [worker(tasks=1, libraries=1)], "vine"))
    assert (verdict(status), status.tasks.running) == ("stuck not-dispatched", 0)


def test_function_calls_wait_for_busy_slots():
    groups = [waiting(9, library="lib"), running(4, library="lib"), running(1, library="lib", is_library=True)]
    assert verdict(report(queue(groups, [worker(tasks=5, libraries=1)], "vine"), grace=0)) == "busy workers-full"


def test_ramp_up_is_never_worse_than_pending():
    watch, young = Watch(), {"started": NOW}
    states = [watch.ask(queue([waiting(400, cores=1)], **young), times=10).state.word]
    for joined in range(1, 40):
        workers = [*[worker(tasks=8)] * joined, worker(started=watch.now)]
        groups = [waiting(400 - 8 * joined, cores=1), running(8 * joined)]
        states.append(watch.ask(queue(groups, workers, **young), after=5).state.word)
    assert states == ["pending", *["busy"] * 39]


def test_summary_with_workers_and_no_dispatch_ever_is_a_likely_warning():
    status = summary(queue([waiting(5)], [worker()]))
    assert (verdict(status), first(status).certain) == ("warning not-dispatched", False)


def test_one_summary_of_idle_workers_is_ordinary():
    assert verdict(summary(queue([waiting(5)], [worker()], succeeded=3))) == "busy"


def test_explanation_counts_what_each_resource_rules_out():
    status = report(queue([waiting(2, cores=12, memory=20_000)], [worker(), worker(16), worker(4, 64_000)]))
    why = explain(status, status.run.waiting[0])
    assert why.ruled_out == {"cores": 2, "memory": 2, "disk": 0, "gpus": 0}
    assert why.nearest_miss.short == Resources(memory=4000)
