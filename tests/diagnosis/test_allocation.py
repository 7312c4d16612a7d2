"""What a manager gives a task, which decides whether it has room. tests/live/test_room.py asks real managers."""

import random

import pytest
from msgspec.structs import replace

from tests.diagnosis.scene import Watch, first, queue, report, running, verdict, waiting, worker
from wqtop.model import Category, Resources, TaskCounts
from wqtop.model.worker_set import WorkerSet
from wqtop.run.placement import groups_still_hold, waiting_groups
from wqtop.run.pool import Ranking


def placed(size, one_worker, style, **category):
    categories = (Category("work", TaskCounts(1), **category),)
    (fit,) = waiting_groups(*queue([waiting(1, **size)], [one_worker], "vine", allocation=style, categories=categories))
    return fit


@pytest.mark.parametrize(("style", "has_room"), [("shares", False), ("unrounded", True), ("exact", True)])
def test_only_work_queue_rounds_three_cores_of_four_up(style, has_room):
    assert bool(placed({"cores": 3}, worker(4, tasks=1), style).room) is has_room


@pytest.mark.parametrize(("taken", "cache", "lacking"), [(3250, 0, ()), (3251, 0, ("disk",)), (3400, 800, ())])
def test_taskvine_gives_three_quarters_of_a_share_of_the_disk_beside_the_cache(taken, cache, lacking):
    in_use = worker(4, disk=4000, tasks=1, each=(1, 1000, taken, 0), cache=cache)
    assert placed({"cores": 1}, in_use, "exact").lacking == lacking


@pytest.mark.parametrize(("measured", "has_room"), [(None, True), (750, False)])
def test_disk_that_an_earlier_sandbox_held_is_no_request(measured, has_room):
    in_use = worker(4, disk=4000, tasks=1, each=(1, 1000, 3500, 0))
    assert bool(placed({"cores": 1, "disk": 2}, in_use, "exact", measured=Resources(disk=measured)).room) is has_room


@pytest.mark.parametrize(("style", "has_room"), [("whole", False), ("unrequested", True)])
def test_oldest_managers_give_all_of_what_was_not_requested(style, has_room):
    assert bool(placed({"cores": 1}, worker(tasks=1), style).room) is has_room


def test_four_and_a_half_cores_do_not_fit_four():
    declared = (Category("work", TaskCounts(3, 0), Resources(cores=4.5)),)
    status = report(queue([waiting(3, cores=4, memory=16_000, disk=50_000)], [worker(4)], categories=declared))
    assert (verdict(status), first(status).resources) == ("stuck too-big", ("cores",))
    assert "4.5 cores" in first(status).summary
    assert first(status).command.endswith(" 9123 --cores 5")


@pytest.mark.parametrize(
    ("declared", "others", "doubtful"), [(None, [], True), (1, [], False), (None, [worker()], False)]
)
def test_size_may_be_only_a_minimum_until_a_maximum_or_an_empty_worker_says_otherwise(declared, others, doubtful):
    categories = (Category("merge", TaskCounts(5, 0), Resources(cores=declared)),)
    state = queue([waiting(5, "merge", cores=1), running(1)], [worker(tasks=1), *others], categories=categories)
    assert Watch().ask(state).run.waiting[0].may_need_whole_worker is doubtful


def test_fits_hold_through_a_summary_unless_it_changes_what_may_run_where():
    manager, lists = queue([waiting(5, cores=1)], [worker()])
    assert groups_still_hold(manager, replace(manager, dispatched=99), lists)
    assert not groups_still_hold(manager, replace(manager, blocked_hosts=("node",)), lists)
    assert not groups_still_hold(manager, manager, replace(lists, groups=None))


@pytest.mark.parametrize("workers", [0, 1, 16, 17, 5000])
def test_ranking_finds_the_same_workers_as_looking_at_each(workers):
    draw = random.Random(workers)
    amounts = [draw.choice([None, *draw.sample(range(300), 9)]) for _ in range(workers)]
    ranking = Ranking(amounts)
    for least in range(0, 310, 31):
        enough = [position for position, amount in enumerate(amounts) if amount is None or amount >= least]
        assert list(ranking.at_least(least)) == enough
        if short := {position: amounts[position] for position in set(range(workers)) - set(enough)}:
            foremost = ranking.foremost(WorkerSet.of(short, workers))
            assert {short[position] for position in foremost} == {max(short.values())}
