"""Counters as real managers gave them, and what they mean."""

import pytest

from tests.servers import captures
from wqtop.model import Resources
from wqtop.sources import jx
from wqtop.sources.summary import read_manager


def vine(version: str = "7.16.4", category: dict | None = None, **counts: int):
    tasks = {f"tasks_{name}": 0 for name in ("waiting", "running", "done", "failed")} | counts
    categories = [{"category": "work"} | category] if category else []
    return read_manager({"type": "vine_manager", "version": version, "categories": categories} | tasks)


@pytest.mark.parametrize(
    ("kind", "version", "counted", "split"),
    [
        ("wq_master", "7.16.4", {"joined": 1, "connected": 1, "lost": 2}, {"never_joined": 2}),
        ("wq_master", "7.16.4", {"joined": 5, "idled_out": 3, "lost": 2}, {"lost": 2}),
        ("wq_master", "7.16.4", {"joined": 5, "fast_aborted": 2, "lost": 1}, {"lost": 1, "slow": 2, "dismissed": 2}),
        ("vine_manager", "7.16.4", {"joined": 40, "idled_out": 40, "lost": 40}, {}),
        ("vine_manager", "7.16.4", {"joined": 5, "idled_out": 3, "lost": 9}, {"lost": 2, "never_joined": 4}),
        ("vine_manager", "7.10.0", {"joined": 5, "idled_out": 3, "released": 3, "lost": 2}, {"lost": 2}),
        ("vine_manager", "7.14.5", {"joined": 3, "idled_out": 3, "released": 3, "lost": 0}, {}),
        ("vine_manager", "7.14.6", {"joined": 3, "idled_out": 3, "lost": 3}, {}),
    ],
)
def test_each_worker_that_left_is_counted_once(kind: str, version: str, counted: dict, split: dict) -> None:
    record = {f"workers_{name}": count for name, count in counted.items()}
    workers = read_manager({"type": kind, "version": version} | record).workers
    ways = {way: getattr(workers, way) for way in ("lost", "released", "slow", "dismissed", "never_joined")}
    assert {way: count for way, count in ways.items() if count} == split


@pytest.mark.parametrize("version", ["7.10.0", "7.16.4", "7.17.1"])
def test_tasks_whose_input_is_missing_have_failed_on_every_version(version: str) -> None:
    manager = read_manager(jx.decode(captures(version)["vine-inputs-missing.resources_status"])[0])
    assert (manager.final_failures, manager.unlisted_failures, manager.tasks.succeeded) == (20, 20, 0)


def test_attempts_at_a_bad_url_are_neither_failed_tasks_nor_a_library() -> None:
    counts = {"tasks_waiting": 8, "tasks_done": 12, "tasks_failed": 12, "tasks_successful": 0}
    manager = vine("7.17.1", counts, tasks_submitted=8, tasks_dispatched=12, **counts)
    assert (manager.final_failures, manager.categories[0].final_failures) == (0, 0)
    assert (manager.resent, manager.libraries_fail) == (12, False)


def test_failures_that_no_task_accounts_for_are_those_of_a_library() -> None:
    manager = vine(
        category={"tasks_waiting": 24}, tasks_submitted=24, tasks_waiting=24, tasks_dispatched=15, tasks_failed=3
    )
    assert (manager.final_failures, manager.libraries_fail) == (0, True)


@pytest.mark.parametrize("counts", [{"tasks_failed": 9}, {"tasks_successful": 0}])
def test_cancelled_tasks_have_not_failed(counts: dict) -> None:
    assert vine(tasks_submitted=9, tasks_dispatched=0, tasks_cancelled=9, **counts).final_failures == 0


def test_sizes_that_were_seen_or_exceeded_are_kept_apart_from_requests() -> None:
    (category,) = vine(category={"max_cores": "4.500", "max_memory": ">30", "max_disk": "~48"}).categories
    assert (category.request, category.exceeded) == (Resources(cores=4.5), Resources(memory=30))
    assert category.measured == Resources(disk=48)


def test_part_of_a_core_in_a_minimum_shows_in_the_first_allocation() -> None:
    (category,) = vine(category={"first_allocation": {"cores": 4.5, "memory": 8000}}).categories
    assert (category.request, category.learning) == (Resources(cores=4.5), False)


@pytest.mark.parametrize(
    ("version", "engine", "style"),
    [
        ("debian", "wq", "unrequested"),
        ("7.16.4", "wq", "shares"),
        ("7.10.0", "vine", "unrounded"),
        ("7.17.1", "vine", "exact"),
    ],
)
def test_each_version_has_its_way_to_allocate(version: str, engine: str, style: str) -> None:
    assert read_manager(jx.decode(captures(version)[f"{engine}-full.resources_status"])[0]).allocation == style
