"""What shows in outcomes and times: failing, retrying, stalled, manager-bound and instant-tasks."""

import pytest

from tests.diagnosis.scene import NOW, Watch, first, queue, report, running, summary, verdict, waiting, worker
from wqtop.model import Category, Resources, TaskCounts

HEALTHY = "busy workers-full"


def full(engine="wq", since=NOW - 5, **fields):
    return queue([waiting(500, cores=1), running(8, since=since)], [worker(tasks=8)], engine, **fields)


@pytest.mark.parametrize(
    ("succeeded", "failed", "expected"),
    [(0, 4, f"{HEALTHY} few-failures"), (20, 5, "warning failing"), (401, 100, f"{HEALTHY} few-failures")],
)
def test_failing_takes_five_failures_and_a_fifth_of_the_outcomes(succeeded, failed, expected):
    assert verdict(report(full(succeeded=succeeded, failed=failed))) == expected


def test_failures_show_within_minutes_after_a_long_good_run_and_clear_again():
    watch = Watch()
    for step in range(15):
        status = watch.ask(full(succeeded=10_000, failed=10 * step), after=10)
    assert verdict(status) == "warning failing"
    for step in range(15):
        status = watch.ask(full(succeeded=10_000 + 10 * step, failed=140), after=10)
    assert verdict(status) == HEALTHY


@pytest.mark.parametrize("counted", [1, 0.5, 0])
def test_one_retry_each_to_learn_a_size_is_no_warning(counted):
    watch = Watch(0)
    for tried in range(8, 400, 8):
        category = Category("work", TaskCounts(500, 8, 0, tried, 0), Resources(1, 30), learning=True)
        resized = int(tried * counted)
        figures = {"tasks": TaskCounts(500, 8, tried, 0, 0), "resized": resized, "resent": tried - resized}
        state = full("vine", categories=(category,), **figures)
        assert verdict(watch.ask(state)) == verdict(report(state)) == HEALTHY


def test_resends_without_success_warn_and_after_the_grace_are_stuck():
    watch = Watch()
    states = [watch.ask(full(succeeded=90, resent=8 * step), after=10) for step in range(14)]
    assert [verdict(status) for status in states] == [HEALTHY] * 3 + ["warning retrying"] * 9 + ["stuck retrying"] * 2
    assert first(states[-1]).command is None
    assert verdict(watch.ask(full(succeeded=120, resent=104))) == HEALTHY


def test_losing_every_worker_at_once_is_not_retrying():
    watch = Watch()
    watch.ask(full())
    assert verdict(watch.ask(queue([waiting(508)], resent=8, counts={"joined": 1, "lost": 1}))) == "pending no-workers"


def test_evictions_in_a_run_that_makes_progress_are_not_retrying():
    watch = Watch(0)
    assert {verdict(watch.ask(full(succeeded=20 * step, resent=8 * step))) for step in range(30)} == {HEALTHY}


def test_a_few_libraries_lost_from_a_large_pool_are_not_retrying():
    groups = [running(400, library="lib"), running(100, library="lib", is_library=True)]
    tasks, counts = TaskCounts(0, 500, 30, 6, 0), {"joined": 106, "lost": 6}
    state = queue(groups, [worker(tasks=5)] * 100, "vine", tasks=tasks, submitted=400, resent=130, counts=counts)
    assert verdict(report(state)) == "running"


@pytest.mark.parametrize(("ran", "expected"), [(20, "stuck retrying"), (3000, "running long-tasks")])
def test_task_that_was_often_evicted_is_cleared_by_running_for_long(ran, expected):
    state = queue([running(1, since=NOW - ran)], [worker(tasks=1)], resent=3, counts={"joined": 4, "lost": 3})
    assert verdict(report(state)) == expected


def steady_run(seconds_each):
    watch = Watch()
    for step in range(1, 11):
        watch.ask(full(succeeded=8 * step, task_seconds=8 * step * seconds_each, since=watch.now), after=seconds_each)
    return watch, full(succeeded=80, task_seconds=80 * seconds_each, since=watch.now)


@pytest.mark.parametrize(("seconds_each", "patience"), [(1, 30), (60, 600)])
def test_category_is_stalled_once_it_is_quiet_far_longer_than_its_tasks_took(seconds_each, patience):
    watch, hung = steady_run(seconds_each)
    assert verdict(watch.ask(hung, after=patience - 2)) == HEALTHY
    status = watch.ask(hung, after=4)
    assert verdict(status) == "warning stalled"
    assert "Worker node" in first(status).summary


def test_long_last_task_that_began_after_the_others_is_not_stalled():
    watch, _ = steady_run(1)
    merge = queue([running(1, since=watch.now)], [worker(tasks=1)], succeeded=88, task_seconds=88)
    assert verdict(watch.ask(merge, times=200)) == "running long-tasks"


def spent(seconds, activity, share, use):
    time = ((activity, seconds * share), ("waiting", seconds * (1 - share)))
    return full(time=time, succeeded=int(seconds), task_seconds=8 * seconds * use)


@pytest.mark.parametrize(("activity", "culprit"), [("application", "the application"), ("sending", "transfers")])
def test_manager_is_bound_when_workers_idle_while_its_time_goes_elsewhere(activity, culprit):
    watch = Watch()
    for step in range(1, 5):
        status = watch.ask(spent(10 * step, activity, 0.9, use=0.1), after=10)
    assert (verdict(status), first(status).certain) == ("warning manager-bound", True)
    assert culprit in first(status).summary


def test_busy_application_is_harmless_while_the_workers_work():
    watch = Watch()
    assert {verdict(watch.ask(spent(20 * step, "application", 0.95, 0.9), after=20)) for step in range(9)} == {HEALTHY}


def test_long_start_up_of_the_application_is_not_manager_bound():
    assert verdict(Watch().ask(spent(600, "application", 0.95, use=0.05))) == HEALTHY


def test_slow_first_answer_bears_out_what_the_whole_run_suggests():
    watch = Watch()
    watch.name()
    status = watch.ask(spent(600, "application", 0.95, use=0.05), after=15)
    assert (verdict(status), first(status).certain) == ("warning manager-bound", False)


@pytest.mark.parametrize(("seconds", "expected"), [(1, "idle instant-tasks"), (100, "idle")])
def test_tasks_that_end_within_milliseconds_get_a_note(seconds, expected):
    assert verdict(report(queue(succeeded=200, task_seconds=seconds))) == expected


def test_quick_function_calls_get_no_note_and_their_library_is_not_work():
    library = running(1, library="lib", is_library=True)
    state = queue([library], [worker(tasks=1)], "vine", succeeded=200, submitted=200, task_seconds=1, resent=1)
    assert verdict(report(state)) == verdict(summary(state)) == "idle"


def test_time_without_workers_does_not_count_as_a_stall():
    watch, done = Watch(), {"succeeded": 80, "task_seconds": 800}
    watch.catalog(full(**done))
    for _ in range(10):
        watch.catalog(queue([waiting(508)], **done))
    assert verdict(watch.catalog(full(**done))) == HEALTHY


def test_odd_success_does_not_make_retrying_flap():
    watch = Watch()
    states = [watch.ask(full(succeeded=90 + step // 13, resent=8 * (step // 3))).state.word for step in range(90)]
    assert set(states[states.index("warning") :]) == {"warning"}


@pytest.mark.parametrize(("resent", "expected"), [(13, "running"), (24, "stuck retrying")])
def test_learning_a_size_excuses_a_few_attempts_for_each_task_but_no_loop(resent, expected):
    tasks = TaskCounts(0, 8, resent + 4, 0, 0)
    state = queue([running(8)], [worker(tasks=8)], "vine", tasks=tasks, resized=4, resent=resent)
    assert verdict(report(state)) == expected
