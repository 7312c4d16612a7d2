"""Situations that change only a name or a sentence of a finding."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.logged import account_of, category, node, read, retries, run
from tests.diagnosis.scene import NOW, TARGET, Watch, factory, first, queue, running, verdict, waiting, watched, worker
from wqtop.diagnosis.tasks.pace import overlong_after
from wqtop.explain.account import sections
from wqtop.model import Cause, Resources, Task
from wqtop.model.failures import Excess
from wqtop.model.local import LocalFactory, ProcessesReading


@pytest.mark.parametrize(
    ("pid", "listed", "story"),
    [
        (7, [], "runs here as process 7"),
        (0, [], "runs on the same machine"),
        (7, [factory(submitted=3)], "has submitted 3 workers"),
    ],
    ids=["live", "replayed", "also in the catalog"],
)
def test_factory_on_this_machine_is_told_by_what_is_known_of_it(pid, listed, story):
    watch, own = Watch(), LocalFactory(pid, "wq", "work_queue_factory", host=TARGET.host, port=TARGET.port)
    watch.catalog(queue([waiting(5, cores=1)]), factories=listed)
    assert story in first(watch.read(ProcessesReading(watch.now, "processes", factories=(own,)))).summary


def test_loop_of_tasks_whose_category_was_not_logged_names_none():
    loop = retries(9, Cause.INPUT_FETCH, category="", since_success=9)
    assert first(read(run(category("", waiting=4), workers=[node()], retried=[loop]))).categories == ()


@pytest.mark.parametrize("cause", [Cause.TIME_LIMIT, Cause.WORKER_WALL_TIME])
def test_loop_is_told_although_its_cause_has_no_wording_or_no_figure(cause):
    loop = retries(9, cause, since_success=9, excess=Excess("wall_time"))
    status = read(run(category(waiting=4), workers=[node()], retried=[loop]))
    assert (verdict(status), first(status).cause) == ("stuck retrying", cause)


def test_two_running_tasks_are_too_few_to_call_one_overlong():
    manager, lists = queue([running(2)], [worker(tasks=2)])
    tasks = tuple(Task(age, "running", "work", Resources(1), since=NOW - age) for age in (1, 900))
    assert overlong_after(watched((manager, replace(lists, tasks=tasks))).run) == {}


def test_account_of_a_run_without_libraries_does_not_count_them():
    lines = [
        line for section in sections(account_of(run(category(succeeded=3)), alive=False)) for line in section.lines
    ]
    assert [line for line in lines if line.startswith(("Workers", "Libraries"))] == ["Workers: 0 joined."]
