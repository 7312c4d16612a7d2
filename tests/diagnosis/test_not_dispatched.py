"""Room that is not used, and the passing gaps that look like it."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.logged import category, node, read, retries, run
from tests.diagnosis.scene import (
    KEY,
    NOW,
    Watch,
    asked,
    first,
    found,
    queue,
    report,
    running,
    summary,
    verdict,
    waiting,
    watched,
    without_tasks,
    worker,
)
from wqtop.model import Category, Resources, TaskCounts

HELD = queue([waiting(10, cores=1)], [worker()])
STUCK, PENDING, BUSY = "stuck not-dispatched", "pending not-dispatched", "busy not-dispatched"


def beside_other_work(engine="wq", *more, done=0, **fields):
    return queue(
        [waiting(10, cores=1), running(8, "other"), *more], [worker(tasks=8), worker(done=done)], engine, **fields
    )


def flowing(step, tasks, done):
    return queue([waiting(99 - step, cores=1), running(tasks)], [worker(tasks=tasks, done=done)], succeeded=step)


@pytest.mark.parametrize(
    ("tasks", "done", "held"),
    [(2, 0, True), (2, 1, False), (7, 0, False)],
    ids=["a worker is left out", "a gap between two tasks", "the pool is nearly full"],
)
def test_room_beside_tasks_that_flow_counts_only_if_it_is_large_and_stays(tasks, done, held):
    assert ("not-dispatched" in verdict(watched(flowing(0, tasks, 0), flowing(1, tasks, done)))) == held


@pytest.mark.parametrize(
    "later", [queue([waiting(9, cores=1)], [worker()]), queue([waiting(10, cores=1)], [worker()], succeeded=1)]
)
def test_task_that_leaves_the_queue_or_ends_begins_the_grace_anew(later):
    watch = asked(queue([waiting(10, cores=1)], [worker()]), later)
    assert verdict(watch.ask(later, after=100)) == PENDING
    assert verdict(watch.ask(later, after=30)) == STUCK


@pytest.mark.parametrize(("first_id", "last_id"), [(31, 40), (1, 10)], ids=["a new wave", "older tasks, sent back"])
def test_other_tasks_in_the_next_reading_have_not_been_passed_over(first_id, last_id):
    def with_ids(first, last):
        return queue([replace(waiting(10, cores=1), first_id=first, last_id=last)], [worker()])

    assert verdict(watched(with_ids(11, 20), with_ids(first_id, last_id))) == "busy"


def test_room_that_was_seen_to_appear_gets_the_grace_although_the_worker_is_old():
    assert verdict(watched(queue([], [worker()]), HELD, HELD, HELD)) == BUSY


def test_task_list_that_comes_and_goes_does_not_renew_the_grace():
    work = (Category("work", TaskCounts(10, 0), Resources(1)),)
    state = queue([waiting(10, cores=1)], [worker()], categories=work)
    assert verdict(watched(without_tasks(state), state, without_tasks(state))) == STUCK


def test_category_is_not_stuck_while_some_of_its_tasks_run():
    status = report(queue([waiting(10, cores=1), running(2)], [worker(tasks=2)], "vine"))
    assert (verdict(status), first(status).brief) == (BUSY, "has room but is not sent: work")


@pytest.mark.parametrize(
    ("engine", "expected", "brief"),
    [("wq", STUCK, "has room but is not sent: work"), ("vine", BUSY, "work may wait for inputs")],
)
def test_only_taskvine_tasks_may_wait_for_what_another_category_produces(engine, expected, brief):
    finding = first(status := report(beside_other_work(engine)))
    assert (verdict(status), finding.brief) == (expected, brief)


def test_producers_that_are_too_quick_to_be_seen_running_count_as_running():
    states = (queue([waiting(10, cores=1)], [worker()], "vine", dispatched=sent) for sent in (5, 9))
    assert verdict(watched(*states)) == BUSY


def test_without_the_task_list_any_running_task_excuses_the_wait():
    assert verdict(report(without_tasks(beside_other_work()))) == BUSY
    assert verdict(report(without_tasks(HELD))) == STUCK


def test_advice_guesses_at_no_cause():
    finding = first(report(queue([waiting(10, cores=1)], [worker()] * 2, blocked_hosts=("far",))))
    assert finding.summary == '10 "work" tasks wait although 2 workers have room.'
    assert finding.advice.startswith("The manager does not say why. To see more, start it as wqtop --run")


def test_gaps_that_other_tasks_compete_for_take_ten_seconds_to_count():
    def contested(done):
        return beside_other_work("wq", waiting(5, "other", cores=8), done=done)

    watch = asked(contested(0))
    assert found(watch.ask(contested(1)), "not-dispatched").state.word == "busy"
    assert found(watch.ask(contested(2), after=10), "not-dispatched").state.word == "stuck"
    assert found(report(contested(0)), "not-dispatched").state.word == "stuck"
    assert verdict(watched(beside_other_work(done=0), beside_other_work(done=1))) == STUCK


def test_manager_that_works_through_one_category_has_not_come_to_the_next_yet():
    states = (queue([waiting(left, "early", cores=1), waiting(10, cores=1)], [worker()]) for left in (900, 800))
    assert watched(*states).state.word == "busy"


@pytest.mark.parametrize(("age", "expected"), [(5, BUSY), (600, STUCK)], ids=["still starting", "long there"])
def test_calls_are_stuck_only_once_their_library_has_had_time_to_start(age, expected):
    library = running(1, "libraries", library="lib", is_library=True, since=NOW - age)
    status = report(queue([waiting(10, library="lib"), library], [worker(tasks=1, libraries=1)], "vine"))
    assert (verdict(status), "No worker runs their library" in first(status).advice) == (expected, False)


def test_calls_that_are_too_quick_to_be_seen_running_are_not_held_back():
    states = (queue([waiting(left, library="lib")], [worker()], "vine") for left in (900, 800))
    assert "not-dispatched" not in verdict(watched(*states))


def test_application_outside_wait_is_not_answering_rather_than_holding_tasks_back():
    log = run(category(waiting=10), workers=[node()], groups=(waiting(10, cores=1),), last=NOW - 600)
    watch = Watch()
    read(log, watch)
    watch.now += 2
    assert verdict(read(log, watch)) == STUCK
    assert (watch.fail("silent").key, verdict(watch.snapshot.managers[0])) == (KEY, "warning not-answering")


def test_manager_that_falls_silent_keeps_what_its_last_answers_showed():
    assert verdict(asked(HELD, HELD).fail("silent")) == f"{STUCK} not-answering"


@pytest.mark.parametrize(("started", "expected"), [(NOW - 600, "warning not-dispatched"), (NOW, "busy")])
def test_record_without_any_dispatch_warns_only_past_the_grace(started, expected):
    assert verdict(summary(replace_manager(HELD, started=started))) == expected


def replace_manager(state, **fields):
    return replace(state[0], **fields), state[1]


def test_record_names_blocked_hosts_but_not_one_without_a_name():
    status = summary(replace_manager(HELD, blocked_hosts=("unknown", "far")))
    assert "The manager has blocked far." in first(status).advice


def idle(sent, waits=10, workers=1, runs=0):
    groups = [*[waiting(waits, cores=1)] * bool(waits), *[running(runs)] * bool(runs)]
    return queue(groups, [worker(tasks=runs)] * workers, dispatched=sent, submitted=None)


@pytest.mark.parametrize(
    ("before", "warns"),
    [
        (idle(5), True),
        (idle(4), False),
        (idle(5, waits=0), False),
        (idle(5, workers=0), False),
        (idle(5, runs=1), False),
    ],
    ids=["idle throughout", "one was sent", "none waited", "no worker", "one ran"],
)
def test_records_warn_once_workers_have_stood_idle_beside_tasks_for_the_grace(before, warns):
    watch = Watch()
    for state in (before, idle(5), idle(5)):
        status = watch.catalog(state)
    assert any("none has been sent for 2 min" in one.summary for one in status.findings) == warns


def test_room_must_be_seen_twice():
    assert "not-dispatched" not in verdict(watched(queue([waiting(10, cores=1), running(8)], [worker(tasks=8)]), HELD))


def test_task_that_may_have_only_a_minimum_is_not_stuck_beside_a_worker_in_use():
    finding = first(report(queue([waiting(10, cores=1), running(2, "other")], [worker(tasks=2)])))
    assert finding.state.word == "busy"
    assert finding.summary.endswith("1 worker has room.")


def test_short_tasks_beside_a_library_do_not_make_its_calls_look_new():
    groups = [waiting(10, library="lib"), running(1, "libraries", library="lib", is_library=True, since=NOW - 600)]
    assert (
        found(report(queue([*groups, running(1, "other")], [worker(tasks=2)], "vine")), "not-dispatched").at_least > 600
    )


def test_stuck_only_since_the_last_task_left_the_queue():
    later = queue([waiting(9, cores=1)], [worker()])
    watch = asked(HELD, HELD, later, after=100)
    assert verdict(watch.ask(later, after=100)) == PENDING


@pytest.mark.parametrize(
    ("moments", "retried", "expected"),
    [
        pytest.param({"last_dispatch": NOW - 10}, [], BUSY, id="one was just sent"),
        pytest.param({"last_success": NOW - 10}, [], BUSY, id="one has just succeeded"),
        pytest.param({"last_failure": NOW - 10}, [], BUSY, id="one has just failed"),
        pytest.param({}, [retries(1, category="other")], BUSY, id="the worker has just handed a task back"),
        pytest.param({}, [retries(1, category="other", worker_left=True)], STUCK, id="another worker has just left"),
        pytest.param({"last_dispatch": NOW - 900, "last_success": NOW - 800}, [], STUCK, id="none has run for long"),
    ],
)
def test_room_is_no_older_than_the_logs_last_sign_of_work(moments, retried, expected):
    log = run(category(waiting=10, **moments), workers=[node()], retried=retried)
    assert verdict(read(log, asked(HELD, HELD))) == expected
