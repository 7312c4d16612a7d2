"""The counts and times that findings give, where sources disagree or several things are told at once."""

import pytest

from tests.diagnosis.logged import category, failures, node, read, run
from tests.diagnosis.scene import NOW, Watch, first, found, queue, report, running, verdict, waiting, worker
from tests.diagnosis.test_views import seen, task
from wqtop.model.log import Arriving


@pytest.mark.parametrize("other", [waiting(50, cores=64), waiting(3, cores=2)], ids=["too big", "smaller"])
def test_tasks_sent_between_summary_and_list_are_counted_with_the_largest_group_that_can_run(other):
    manager, _ = queue([other, waiting(12, cores=1), running(8)], [worker(tasks=8)])
    _, lists = queue([other, waiting(10, cores=1), running(8)], [worker(tasks=8)])
    assert sorted(group.count for group in report((manager, lists)).run.waiting) == sorted([other.count, 12])


@pytest.mark.parametrize(("counted", "succeeded"), [(10, 6), (3, 0)])
def test_bad_exits_in_a_part_of_a_log_are_taken_from_the_successes_down_to_none(counted, succeeded):
    watch = Watch()
    watch.ask(queue([running(1)], [worker(tasks=1)], succeeded=counted))
    log = run(category(running=1, failed=4, exited_badly=4), failed=[failures(4)], start_missing=True)
    assert read(log, watch).run.tasks.succeeded == succeeded


@pytest.mark.parametrize(("seconds", "expected"), [(600, "busy transferring"), (1260, "warning stalled")])
def test_fetch_is_told_since_the_oldest_began_and_is_a_warning_after_ten_graces(seconds, expected):
    workers = [
        node(host, running=1, oldest=NOW - 1300, fetching=Arriving("big.tar", NOW - age))
        for host, age in (("a", seconds), ("b", 10))
    ]
    status = read(run(category(running=2), workers=workers))
    assert verdict(status) == expected
    assert first(status).summary.endswith(f"began to fetch up to {seconds // 60} min ago.")


def test_file_that_the_manager_sends_is_told_with_its_time():
    status = read(run(category(running=1), workers=[node()], sending=Arriving("big.tar", NOW - 300)))
    assert first(status).summary.startswith('The manager has been sending "big.tar" for 5 min')


def test_capped_manager_is_told_to_double_its_limit_and_not_to_start_a_worker():
    watch = Watch()
    watch.ask(queue([waiting(9, cores=1), running(16)], [worker(tasks=8)] * 2, "vine", succeeded=9), times=2)
    finding = found(read(run(category(waiting=9, running=16, succeeded=9), max_workers=2), watch), "workers-full")
    assert (finding.cause, finding.command) == ("max-workers", None)
    assert '"max-workers", 4' in finding.advice


def test_more_workers_are_not_offered_while_most_running_tasks_are_blocked():
    finding = found(seen(task(1, "computes"), task(2, "blocked"), task(3, "blocked")), "workers-full")
    assert (finding.command, finding.advice.startswith("2 of 3 tasks that run are blocked")) == (None, True)


def test_instant_tasks_are_told_with_their_milliseconds():
    status = report(queue([running(1)], [worker(tasks=1)], succeeded=100, task_seconds=0.4))
    assert " 4 ms" in found(status, "instant-tasks").summary


def test_worker_that_is_advised_is_told_of_the_gpus_that_tasks_need():
    assert "up to 2 GPUs each" in first(report(queue([waiting(5, gpus=2)]))).summary


def test_run_is_stuck_since_its_first_category_was():
    early, late = waiting(5, "early", cores=64), waiting(5, "late", memory=99_000)
    watch = Watch()
    since = watch.ask(queue([early], [worker()]), after=60, times=5).since
    status = watch.ask(queue([early, late], [worker()]), after=60, times=5)
    assert (verdict(status), status.since) == ("stuck too-big too-big", since)
