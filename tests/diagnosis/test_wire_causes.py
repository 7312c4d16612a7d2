"""The few causes that the counters and lists show without a log, and advice that would make things worse."""

import pytest

from tests.diagnosis.scene import NOW, Watch, first, queue, report, running, verdict, waiting, worker
from wqtop.model import Category, Resources, TaskCounts, TaskGroup


def full(engine="wq", waits=32, **fields):
    return queue([waiting(waits, cores=1), running(4)], [worker(4, tasks=4)], engine, **fields)


@pytest.mark.parametrize(("exhausted", "seen", "cause"), [(8, 3000, "memory"), (0, 3000, None), (8, 900, None)])
def test_failures_are_blamed_on_memory_only_if_exhausted_and_seen_to_use_more(exhausted, seen, cause):
    work = Category("work", TaskCounts(32, 4, 0, 8, 0), measured=Resources(memory=seen, disk=8))
    finding = first(report(full(failed=8, exhausted=exhausted, categories=(work,))))
    assert (finding.code, finding.cause) == ("failing", cause)
    assert ("Asked 1,000 MB, used 3,000." in finding.summary) == bool(cause)


def test_totals_that_show_a_loop_are_told_in_a_single_report():
    status = report(
        full("vine", 28, succeeded=8, resent=40, bytes_received=8e6, counts={"joined": 11, "dismissed": 10})
    )
    assert (verdict(status), first(status).cause, first(status).certain) == ("warning retrying", None, True)


def test_one_mass_eviction_after_a_few_successes_is_no_loop():
    state = full(waits=496, succeeded=8, resent=500, counts={"joined": 126, "lost": 125})
    assert verdict(report(state)) == "busy workers-full worker-churn"


@pytest.mark.parametrize(("resent", "found"), [(8, False), (20, True)])
def test_tasks_that_each_lost_two_workers_loop_though_one_eviction_does_not(resent, found):
    state = full(waits=4, resent=resent, counts={"joined": 6, "lost": 5})
    assert ("retrying" in verdict(report(state))) == found


def test_workers_removed_as_slow_name_the_guard():
    assert first(report(full(waits=1, resent=15, counts={"joined": 6, "slow": 5}))).cause == "slow-worker-guard"


def lives(watch, ages):
    for lost, age in enumerate(ages):
        counts, started = {"joined": lost + 1, "lost": lost}, watch.now
        busy = queue([running(4, since=started)], [worker(4, tasks=4, started=started)], resent=4 * lost, counts=counts)
        watch.ask(busy, times=age // 2)
        status = watch.ask(queue([waiting(4)], resent=4 * lost + 4, counts=counts | {"lost": lost + 1}))
    return status


@pytest.mark.parametrize(
    ("ages", "is_told"),
    [([60, 60, 60], True), ([60, 20, 90], False), ([2, 2, 2, 2], False)],
    ids=["one age", "any age", "killed by the first task"],
)
def test_age_is_told_only_if_the_workers_all_leave_at_it(ages, is_told):
    finding = first(lives(Watch(), ages))
    assert (finding.code, finding.cause, "Every worker leaves" in finding.summary) == ("retrying", None, is_told)


@pytest.mark.parametrize(("asked", "expected"), [(10, "stuck retrying"), (200, "running")])
def test_tasks_that_outgrow_their_sandbox_loop_only_if_it_cannot_grow(asked, expected):
    work = Category("work", TaskCounts(0, 3, 0, 9, 0), measured=Resources(disk=48))
    sized = TaskGroup("work", "running", Resources(1, 1000, asked), 3, oldest=NOW - 1, newest=NOW - 1)
    status = report(queue([sized], [worker(tasks=3)], "vine", resent=9, wasted_seconds=30, categories=(work,)))
    assert verdict(status) == expected
    assert [finding.cause for finding in status.findings] == ["disk"] * (asked == 10)


def test_no_more_workers_are_advised_beside_failures():
    assert first(report(full(succeeded=100))).command
    assert first(report(full(succeeded=100, failed=2))).command is None


def test_no_more_workers_are_advised_while_workers_keep_dying():
    watch = Watch()
    watch.ask(full(succeeded=100))
    finding = first(watch.ask(full(succeeded=100, resent=8, counts={"joined": 3, "lost": 2})))
    assert (finding.code, finding.command) == ("workers-full", None)


def test_finding_and_summary_show_one_count_although_the_list_is_read_later():
    manager, _ = full(waits=192)
    status = Watch().ask((manager, full(waits=188)[1]))
    assert (status.tasks.waiting, first(status).tasks, status.run.waiting[0].count) == (192, 192, 192)
