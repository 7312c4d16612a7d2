import pytest

from tests.servers import array, captures
from wqtop.model import Lists, Resources
from wqtop.sources.lists import with_tasks, with_workers

REAL = captures("7.16.4")


@pytest.mark.parametrize(
    ("state", "phase"),
    [("WAITING", "waiting"), ("READY", "waiting"), ("running", "running"), ("WAITING_RETRIEVAL", "finished")],
)
def test_states_of_both_engines_are_phases(state: str, phase: str) -> None:
    assert [group.phase for group in with_tasks(Lists(), array({"state": state})).groups or ()] == [phase]


def test_zero_and_minus_one_are_no_request() -> None:
    tasks = with_tasks(Lists(), array({"taskid": 7, "cores": 0, "gpus": -1, "memory": 5})).tasks
    assert [(task.id, task.size) for task in tasks or ()] == [(7, Resources(memory=5))]


def test_foreman_fits_a_task_by_its_largest_worker() -> None:
    foreman = {"os": "foreman", "cores_total": 8, "cores_largest": 4, "workers_total": 2}
    (worker,) = with_workers(Lists(), array(foreman)).workers or ()
    assert (worker.size.cores, worker.largest, worker.machines) == (8, Resources(cores=4), 2)


def test_list_that_was_cut_off_is_not_evidence() -> None:
    lists = with_tasks(Lists(), REAL["wq-full.task_status"][:1000])
    assert lists.groups is None
    assert "cut off" in lists.faults[0]
    assert with_workers(Lists(), REAL["wq-full.worker_status"][:-5]).workers is None


def test_list_beyond_the_limit_is_refused_whole(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("wqtop.sources.lists.MAX_TASKS", 3)
    task = {"command": "awk '{print}'"}
    assert len(with_tasks(Lists(), array(*[task] * 3)).tasks or ()) == 3
    refused = with_tasks(Lists(), array(*[task] * 4))
    assert (refused.tasks, refused.groups, refused.faults) == ((), None, ("task list: more than 3 records",))


def test_list_of_only_bad_records_is_not_an_empty_list() -> None:
    assert with_workers(Lists(), b'[{"a":oops}]').workers is None
    assert with_tasks(Lists(), b'[{"a":oops}]').groups is None
    assert with_workers(Lists(), b"[]").workers == ()


@pytest.mark.parametrize("engine", ["wq", "vine"])
def test_awkward_text_arrives_intact(engine: str) -> None:
    (group,) = with_tasks(Lists(), REAL[f"{engine}-awkward-text.task_status"]).groups or ()
    assert (group.category, group.count) == ("[bold]o'clock", 3)
    assert group.command.startswith("echo 'it is \x1b[2J[/b]'")


@pytest.mark.parametrize(("running", "cache"), [(1, 300), (2, 0)])
def test_disk_that_no_listed_task_takes_is_cache_if_the_lists_agree(running: int, cache: int) -> None:
    worker = {"addrport": "a:1", "disk_total": 4000, "disk_inuse": 800, "total_tasks_running": running}
    task = {"addrport": "a:1", "state": "RUNNING", "disk": 500}
    (listed,) = with_tasks(with_workers(Lists(), array(worker)), array(task)).workers or ()
    assert listed.cache == cache


@pytest.mark.parametrize("name", [name for name in REAL if name.endswith("task_status")][::6])
def test_short_and_long_replies_read_alike(name: str) -> None:
    assert with_tasks(Lists(), REAL[name]) == with_tasks(Lists(), REAL[name] + b" " * 2**18)
