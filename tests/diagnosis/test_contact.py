"""stale, not-answering and unreachable."""

import pytest

from tests.diagnosis.scene import NOW, Watch, first, queue, running, summary, verdict, waiting, worker
from wqtop.model import FileReading, TaskCounts

FULL = queue([waiting(10, cores=1), running(8)], [worker(tasks=8)])


@pytest.mark.parametrize(("age", "expected"), [(290, "busy workers-full"), (310, "warning stale")])
def test_five_minutes_without_a_record_is_likely_the_end(age, expected):
    assert verdict(summary(FULL, age=age)) == expected


def test_old_record_without_tasks_is_idle():
    assert verdict(summary(queue(succeeded=9), age=900)) == "idle stale"


def test_last_record_of_a_clean_exit_is_stale_and_not_no_workers():
    assert verdict(summary(queue([waiting(10)], counts={"joined": 3, "released": 3}))) == "warning stale"


def test_manager_that_answers_is_not_stale_however_old_its_record():
    watch = Watch()
    watch.catalog(FULL, age=900)
    assert verdict(watch.ask(FULL)) == "busy workers-full"


def test_manager_that_stops_accepting_connections_has_ended():
    watch = Watch()
    watch.ask(FULL)
    assert verdict(watch.fail("nonsense")) == "busy workers-full"
    status = watch.fail("refused")
    assert (verdict(status), first(status).tasks, first(status).certain) == ("warning stale", 18, True)


@pytest.mark.parametrize(
    "last_seen",
    [queue([running(1)], [worker(tasks=1)], succeeded=50), queue([waiting(3)], [worker()], started=NOW)],
    ids=["its last tasks ran", "a short script had only begun"],
)
def test_wire_alone_cannot_tell_a_finish_from_a_kill(last_seen):
    watch = Watch()
    watch.ask(last_seen)
    status = watch.fail("refused")
    assert (verdict(status), status.why, watch.told) == ("idle stale", "ended, outcome unknown", ["ended"])
    assert (first(status).cause, first(status).certain, status.tasks.running) == (None, False, 0)


def test_listed_manager_that_ends_without_a_last_record_is_a_warning():
    watch, last_tasks = Watch(), queue([running(1)], [worker(tasks=1)], succeeded=50)
    watch.catalog(last_tasks)
    watch.ask(last_tasks)
    watch.fail("refused")
    assert watch.told == []
    assert (verdict(watch.catalog(last_tasks, after=30, age=34)), watch.told) == ("warning stale", ["ended"])


def test_refusal_on_this_very_machine_is_the_end():
    watch = Watch()
    watch.catalog(FULL)
    status = watch.fail("refused", here=True)
    assert (verdict(status), first(status).command) == ("warning stale", None)


def test_manager_that_goes_on_reporting_behind_a_closed_port_has_not_ended():
    watch = Watch()
    watch.catalog(FULL)
    watch.fail("refused", here=True)
    watch.catalog(FULL)
    assert verdict(watch.fail("refused", here=True)) == "busy workers-full"


def test_ended_manager_keeps_its_failures_and_sorts_last():
    watch = Watch()
    watch.catalog(queue(succeeded=3, failed=9, counts={"joined": 1, "released": 1}), queue(port=1))
    assert [verdict(one) for one in watch.snapshot.managers] == ["idle", "warning failing stale"]


def test_record_whose_counts_are_unknown_is_not_idle():
    status = summary(queue(tasks=TaskCounts()))
    assert (verdict(status), status.why) == ("pending", "its counts are unknown")


def test_catalog_refresh_keeps_a_manager_that_came_from_a_file():
    watch = Watch()
    watch.read(FileReading(NOW, "saved", (queue(port=1)[0],)))
    watch.catalog(FULL)
    assert len(watch.snapshot.managers) == 2


@pytest.mark.parametrize(("age", "state"), [(10, "busy"), (600, "warning")])
def test_silence_is_a_note_while_the_record_is_fresh(age, state):
    watch = Watch()
    watch.catalog(FULL, age=age)
    status = watch.fail("silent")
    assert status.state.word == state
    assert "not-answering" in verdict(status)


@pytest.mark.parametrize("cause", ["refused", "unreachable", "password"])
def test_named_manager_without_a_record_is_unreachable(cause):
    assert verdict(Watch().fail(cause)) == "warning unreachable"


def test_manager_that_stays_out_of_reach_becomes_unreachable():
    watch = Watch()
    watch.ask(FULL)
    assert first(watch.fail("unreachable", after=30)).code == "unreachable"


@pytest.mark.parametrize("cause", ["refused", "unreachable", "password"])
def test_firewall_or_password_only_limits_the_evidence_of_a_listed_manager(cause):
    watch = Watch()
    watch.catalog(FULL)
    status = watch.fail(cause)
    assert verdict(status) == "busy workers-full"
    assert "the catalog's figures" in status.limits[0]
