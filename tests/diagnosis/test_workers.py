"""no-workers, the grace, factories, foremen and worker-churn."""

import pytest

from tests.diagnosis.scene import NOW, Watch, factory, first, queue, report, running, summary, verdict, waiting, worker
from wqtop.ledger.snapshot import Totals

WAITING = [waiting(10, cores=2)]
FULL = queue([*WAITING, running(8)], [worker(tasks=8)])


@pytest.mark.parametrize(
    ("counts", "story"),
    [
        ({}, "no worker has joined in 2 hours"),
        ({"never_joined": 1}, "no worker has joined in 2 hours."),
        ({"never_joined": 30}, "in 2 hours; 30 connections came and went without joining"),
        ({"joined": 5, "idled_out": 3, "lost": 2}, "its 5 workers have left (3 when idle, 2 lost)"),
        ({"joined": 2, "idled_out": 2, "never_joined": 9}, "its 2 workers have left (2 when idle)"),
    ],
)
def test_no_workers_tells_what_became_of_them(counts, story):
    status = report(queue(WAITING, counts=counts))
    assert verdict(status).startswith("stuck no-workers")
    assert story in first(status).summary


def test_foreman_without_workers_is_no_worker():
    assert verdict(report(queue(WAITING, [worker(0, 0, 0, machines=0)]))) == "stuck no-workers"


def test_no_workers_and_no_tasks_is_idle():
    assert verdict(report(queue(succeeded=40))) == "idle"


def test_young_manager_is_pending_until_its_grace_ends():
    watch, state = Watch(), queue(WAITING, started=NOW)
    assert verdict(watch.ask(state, after=119)) == "pending no-workers"
    assert verdict(watch.ask(state)) == "stuck no-workers"


def test_problem_seen_to_begin_gets_the_grace():
    watch, wave = Watch(), queue(WAITING, succeeded=9, counts={"joined": 2, "idled_out": 2})
    watch.ask(queue(succeeded=9))
    assert verdict(watch.ask(wave, times=59)) == "pending no-workers"
    assert verdict(watch.ask(wave, times=2)) == "stuck no-workers"


def test_tasks_submitted_just_now_get_the_grace_in_a_single_report():
    assert verdict(report(queue([waiting(9, since=NOW - 30)], engine="vine"))) == "pending no-workers"


def test_change_of_cause_does_not_renew_the_grace():
    watch = Watch()
    since = watch.ask(queue(WAITING)).since
    status = watch.ask(queue(WAITING, [worker(1)]))
    assert verdict(status) == "stuck too-big"
    assert since <= status.since <= NOW + 2


def test_restart_renews_the_grace():
    watch = Watch()
    watch.ask(queue(WAITING))
    assert verdict(watch.ask(queue(WAITING, started=NOW))) == "pending no-workers"


def test_first_record_after_a_long_start_up_is_only_pending():
    status = summary(queue(WAITING, time=(("application", 7200), ("waiting", 0))))
    assert (verdict(status), first(status).certain) == ("pending no-workers", False)


@pytest.mark.parametrize(
    ("factories", "story"),
    [
        ([], "in 2 hours.$"),
        ([factory(submitted=20)], "submitted 20 workers, and none is connected"),
        ([factory(submitted=0)], "no worker submitted"),
        ([factory(submitted=20, reported=NOW - 900)], "in 2 hours.$"),
    ],
)
def test_no_workers_tells_what_the_factory_does(factories, story):
    assert story in first(summary(queue(WAITING), factories=factories)).summary + "$"


def test_without_a_catalog_nothing_is_said_of_factories():
    assert "factory" not in first(report(queue(WAITING))).summary


def test_full_workers_point_to_a_factory_at_its_limit():
    assert "max_workers (1)" in first(summary(FULL, factories=[factory(submitted=1, max_workers=1)])).summary


def test_foreman_follows_its_manager_and_its_tasks_count_once():
    watch = Watch()
    rack = queue([running(8)], [worker(tasks=4)] * 2, project="a-rack", port=9124, upstream=("10.0.0.1", 9123))
    watch.catalog(rack, FULL)
    assert [(one.name, one.parent) for one in watch.snapshot.managers] == [
        ("genome", None),
        ("a-rack", "10.0.0.1:9123"),
    ]
    assert watch.snapshot.totals == Totals(0, 0, waiting=10, running=8, workers=2)


def test_foremen_that_name_each_other_are_both_listed():
    watch = Watch()
    watch.catalog(queue(upstream=("10.0.0.1", 9124)), queue(port=9124, upstream=("10.0.0.1", 9123)))
    assert len(watch.snapshot.managers) == 2


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"joined": 40, "idled_out": 30, "lost": 9}, "running worker-churn"),
        ({"joined": 6, "released": 5, "never_joined": 90}, "running"),
    ],
)
def test_churn_is_a_note_on_workers_that_really_joined(counts, expected):
    assert verdict(report(queue([running(1)], [worker(tasks=1)], counts=counts))) == expected
