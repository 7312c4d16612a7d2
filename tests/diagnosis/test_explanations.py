"""What the panes and reports are given to show: the proof of a fit, workers' states, stragglers and failures."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.logged import category, node, read, run
from tests.diagnosis.scene import NOW, asked, queue, running, summary, waiting, watched, without_tasks, worker
from wqtop.diagnosis.tasks.pace import is_overlong, overlong_after
from wqtop.diagnosis.workers.states import WorkerState, state_of
from wqtop.explain.waiting import explain, worker_sizes
from wqtop.model import Resources, Task


def explained(status):
    return explain(status, status.run.waiting[0])


@pytest.mark.parametrize(
    ("state", "title"),
    [
        (queue([waiting(2, cores=4)], [worker()]), '2 tasks of 4 cores in "work"'),
        (queue([waiting(2)], [worker()]), '2 tasks with no request in "work"'),
        (queue([waiting(2, library="lib")], [worker()], "vine"), '2 function calls to library lib in "work"'),
        (without_tasks(queue([waiting(2)], [worker()], categories=())), "2 tasks of unknown size"),
    ],
)
def test_title_says_what_the_tasks_ask_for(state, title):
    assert explained(watched(state)).title == title


@pytest.mark.parametrize(
    ("size", "workers", "sentences"),
    [
        ({"cores": 4}, [], ["No worker is connected."]),
        (
            {"cores": 4},
            [worker(), worker(host="far"), worker(2)],
            [
                "cores: rules out 1 of 3 workers",
                "2 of 3 workers would fit if empty",
                "1 of those on a blocked host",
                "1 with room now",
            ],
        ),
        (
            {"cores": 4},
            [worker(tasks=5, each=(1, 0, 0, 0), host=None), worker(3)],
            [
                "cores: rules out 1 of 2 workers",
                "1 of 2 workers would fit if empty",
                "0 with room now; out of cores",
                "nearest miss: 10.1.0.0:4000, short of 1 core",
            ],
        ),
        (
            {"cores": 10, "memory": 20_000},
            [worker(2, 30_000, host="a"), worker(9, 30_000, host="b"), worker(12, 900, host="c")],
            [
                "cores: rules out 2 of 3 workers",
                "memory: rules out 1 of 3 workers",
                "0 of 3 workers would fit if empty",
                "0 with room now",
                "nearest miss: b, short of 1 core",
            ],
        ),
    ],
    ids=["no worker", "room", "full", "too big"],
)
def test_proof_counts_the_workers_that_each_resource_rules_out(size, workers, sentences):
    assert explained(watched(queue([waiting(2, **size)], workers, blocked_hosts=("far",)))).sentences() == sentences


def test_proof_says_what_it_does_not_know():
    inferred, unread = explained(summary(queue([waiting(2)], [worker()]))).sentences()
    assert ("inferred from the summary" in inferred, unread) == (True, "The worker list was not read.")
    inflated = queue([waiting(2, cores=64, memory=16_000)], [worker()])
    assert explained(watched(inflated)).sentences()[0].endswith("hides whether they request memory.")


def test_no_worker_is_advised_for_a_request_that_no_machine_holds():
    assert explained(watched(queue([waiting(2, memory=4 * 2**30)], [worker()]))).worker_command is None


def test_workers_are_grouped_by_size_with_their_smallest_disk_and_a_foreman_by_its_workers():
    foreman = worker(64, largest=Resources(4, 8000, 900, 0), machines=3)
    status = watched(queue([], [worker(disk=700), worker(disk=600), foreman, worker(0, machines=0)]))
    assert worker_sizes(status.run) == [(Resources(4, 8000, 900, 0), 3), (Resources(8, 16_000, 600, 0), 2)]


@pytest.mark.parametrize(
    ("one", "groups", "state"),
    [
        (worker(host="far"), [], WorkerState.BLOCKED),
        (worker(largest=Resources(4)), [], WorkerState.FOREMAN),
        (worker(tasks=1), [running(1)], WorkerState.BUSY),
        (worker(), [], WorkerState.IDLE),
        (worker(), [waiting(1)], WorkerState.IDLE_WHILE_TASKS_WAIT),
    ],
)
def test_worker_has_a_state_until_its_manager_ends(one, groups, state):
    watch = asked(queue(groups, [one], blocked_hosts=("far",)))
    assert (state_of(one, watch.snapshot.managers[0].run), state_of(one, watch.fail("refused").run)) == (
        state,
        WorkerState.GONE,
    )


def task(age, phase="running", **fields):
    return Task(1, phase, "work", Resources(), since=None if age is None else NOW + 2 - age, **fields)


@pytest.mark.parametrize(
    ("others", "fields", "overlong"),
    [
        pytest.param([task(10), task(10), task(None)], {}, [900], id="beside two that run"),
        pytest.param([task(10)], {}, [], id="one is too few to compare"),
        pytest.param([task(10, "waiting"), task(10, is_library=True)] * 2, {}, [], id="no like tasks"),
        pytest.param([task(800, "waiting")], {"succeeded": 9, "task_seconds": 90}, [900], id="beside those that ended"),
        pytest.param([], {"succeeded": 2, "task_seconds": 20}, [], id="too few have ended"),
        pytest.param([], {"succeeded": 9}, [], id="their time is unknown"),
    ],
)
def test_task_is_overlong_only_beside_enough_others_of_its_category(others, fields, overlong):
    manager, lists = queue([running(1)], [worker(tasks=1)], **fields)
    status = watched((manager, replace(lists, tasks=(task(900), *others))))
    found = [one for one in status.run.lists.tasks if is_overlong(one, status.run.lists, overlong_after(status.run))]
    assert [status.run.lists.age(one.since) for one in found] == overlong


@pytest.mark.parametrize(
    ("logged", "whole", "failed"),
    [(None, True, 5), (2, True, 2), (2, False, 5), (9, False, 9)],
    ids=["no log", "a whole log", "a part with fewer", "a part with more"],
)
def test_failures_are_the_logs_unless_a_part_of_it_has_fewer(logged, whole, failed):
    watch = asked(queue([running(1), running(1, "unlogged")], [worker(tasks=2)], failed=5))
    status = watch.snapshot.managers[0]
    if logged:
        status = read(run(category(failed=logged), start_missing=not whole), watch)
    by_category = {row.name: status.run.failed_in(row.name, row.tasks) for row in status.categories}
    assert (status.run.failed, by_category) == (
        failed,
        {"work": failed, "unlogged": 0 if status.run.sees_failures else None},
    )
    assert status.run.failed_for_good == failed


def test_logged_workers_are_found_by_the_address_that_the_worker_list_shows():
    status = read(run(workers=[node("a"), node("b", address=None)]))
    assert list(status.run.logged_workers) == [one.address for one in status.run.lists.workers]
    assert watched(queue()).run.logged_workers == {}


def test_request_that_the_manager_hides_is_of_unknown_size_rather_than_none():
    status = watched(queue([waiting(2)], [worker()]))
    assert "of unknown size" in explain(status, replace(status.run.waiting[0], hidden=("cores",))).title


def test_no_nearest_miss_is_shown_while_another_worker_has_room():
    assert explained(watched(queue([waiting(2, cores=4)], [worker(), worker(tasks=8)]))).nearest_miss is None
