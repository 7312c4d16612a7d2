import json
from typing import Any

import pytest

from tests.servers import captures, listed, summary
from wqtop.model import Factory, Manager, Resources, TaskCounts
from wqtop.sources.summary import read_manager, read_record

REAL = json.loads(captures("7.16.4")["wq-full.resources_status"])[0]


def test_lean_record_leaves_unknown_what_it_lacks() -> None:
    manager = read_manager(
        {"type": "wq_master", "tasks_waiting": 5, "tasks_running": 2, "tasks_complete": 7, "workers": 1}
    )
    assert manager.tasks == TaskCounts(waiting=5, running=2, done=7, failed=None, succeeded=7)
    assert (manager.workers.connected, manager.total, manager.categories) == (1, Resources(), ())


def test_version_6_key_names_are_understood() -> None:
    manager = read_manager({"type": "wq_master", "my_master": "10.0.0.1:9123", "workers_blacklisted": ["node1"]})
    assert (manager.engine, manager.upstream, manager.blocked_hosts) == ("wq", ("10.0.0.1", 9123), ("node1",))
    assert read_manager({"workers_blacklisted": 3}).blocked_hosts == ()


def test_whole_queue_is_no_category() -> None:
    categories = [{"category": name, "tasks_waiting": 3} for name in ("whole queue", "fit")]
    manager = read_manager({"categories": categories})
    assert ([one.name for one in manager.categories], manager.tasks.waiting) == (["fit"], 3)


@pytest.mark.parametrize(("text", "declared"), [("64000", 64_000), ("~3200", None), (">3200", None), ("na", None)])
def test_only_a_plain_maximum_is_a_request(text: str, declared: int | None) -> None:
    assert (
        read_manager({"categories": [{"category": "a", "max_memory": text}]}).categories[0].request.memory == declared
    )


def test_work_queue_counts_tasks_on_workers_as_running() -> None:
    assert read_manager({"type": "wq_master", "tasks_running": 0, "tasks_on_workers": 4}).tasks.running == 4


def test_garbage_gpu_total_is_unknown() -> None:
    assert read_manager(summary(tasks_waiting=2, tasks_total_gpus=94_000_000_000)).requested.gpus is None


def test_other_types_are_ignored_and_factories_kept() -> None:
    assert read_record({"type": "chirp", "tasks_waiting": 1}) is None
    factory = read_record({"type": "vine_factory", "port": -42, "managers": [{"project": "a", "port": 1}]})
    assert isinstance(factory, Factory)
    assert factory.serves == (("a", 1),)


@pytest.mark.parametrize("address", ["example.edu", "127.0.0.1; reboot", "-C", "fe80::1%eth0", ""])
def test_only_a_plain_ip_address_is_an_address(address: str) -> None:
    assert read_manager(listed(summary(port=9123), address)).key is None


@pytest.mark.parametrize("bad", ["many", [1], {"a": 1}, True, 10**30, float("inf"), float("nan"), -1, None])
def test_bad_field_costs_only_itself(bad: Any) -> None:
    good = read_manager(REAL)
    for key in REAL.keys() - {"type"}:
        manager = read_record(REAL | {key: bad})
        assert isinstance(manager, Manager)
        assert key == "project" or manager.project == good.project
        assert manager.tasks.waiting == good.tasks.waiting
        json.loads(manager.record)


def test_unreadable_field_is_named() -> None:
    manager = read_manager(summary(tasks_waiting="many"))
    assert (manager.tasks.waiting, manager.garbled) == (None, ("tasks_waiting",))


def test_nothing_succeeded_if_tasks_failed_and_no_category_is_listed() -> None:
    assert read_manager({"tasks_done": 80, "tasks_failed": 40, "categories": []}).tasks.succeeded == 0
