"""stale, not-answering and unreachable."""

import pytest

from tests.diagnosis.scene import Watch, first, queue, running, summary, verdict, waiting, worker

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


def test_exit_right_after_the_last_tasks_is_a_finish():
    watch = Watch()
    watch.ask(queue([running(1)], [worker(tasks=1)], succeeded=50))
    assert (verdict(watch.fail("refused")), watch.told) == ("idle stale", ["finished"])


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
