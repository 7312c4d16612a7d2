"""Tasks that are sent again: which of that is a loop, and what is said of its cause."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.logged import category, node, read, retries, run
from tests.diagnosis.scene import (
    KEY,
    NOW,
    Watch,
    asked,
    found,
    queue,
    report,
    running,
    summary,
    waiting,
    watched,
    worker,
)
from wqtop.model import Category, Cause, ListsReading, Resources, SummaryReading, TaskCounts, TaskGroup
from wqtop.model.failures import Excess

WALL_TIME = {"cause": Cause.WORKER_WALL_TIME, "worker_left": True, "excess": Excess("wall_time", 600)}
OUTLASTING = WALL_TIME | {"since_success": 4, "seconds": 4 * 590}
LOOP = {"since_success": 40, "most": 10}


def loop(status):
    return found(status, "retrying")


def in_log(*retried, succeeded=0, last_success=None, **fields):
    work = category(running=4, succeeded=succeeded, last_success=last_success)
    return loop(read(run(work, workers=[node(running=4)], retried=retried, **fields)))


@pytest.mark.parametrize(
    ("lost", "is_loop"),
    [
        pytest.param(retries(8, **LOOP), True, id="again and again"),
        pytest.param(retries(8, **LOOP, last=NOW - 400), False, id="long ago"),
        pytest.param(retries(8, **LOOP, last=NOW - 400, seconds=8000), True, id="long ago, but attempts are long"),
        pytest.param(retries(8, **LOOP, unfinished=0), False, id="the tasks were given up"),
        pytest.param(retries(8, most=5), True, id="a few tasks loop among successes"),
        pytest.param(retries(8, most=5, recovered=9), False, id="most such tasks got through"),
        pytest.param(retries(4, since_success=4), False, id="one eviction"),
        pytest.param(retries(4, Cause.INPUT_FETCH, since_success=4), True, id="a bad URL"),
        pytest.param(retries(2, Cause.INPUT_FETCH, since_success=2), False, id="a fetch failed twice"),
        pytest.param(retries(8, Cause.INPUT_FETCH, since_success=4, recovered=9), False, id="a flaky server"),
        pytest.param(retries(8, Cause.MEMORY, **LOOP), False, id="a size is being learned"),
        pytest.param(retries(12, Cause.MEMORY, same_limit=3), True, id="no size is enough"),
        pytest.param(retries(12, Cause.MEMORY, same_limit=3, recovered=1), False, id="some size was enough"),
        pytest.param(retries(4, **OUTLASTING), True, id="tasks outlast their workers"),
        pytest.param(retries(4, **OUTLASTING | {"seconds": 40}), False, id="they began near the worker's end"),
        pytest.param(retries(4, **OUTLASTING | {"since_success": 0}), False, id="others succeeded since"),
        pytest.param(retries(4, **OUTLASTING, recovered=1), False, id="one got through"),
        pytest.param(retries(4, **OUTLASTING | {"excess": None}), False, id="the wall time is unknown"),
    ],
)
def test_log_tells_a_loop_from_bad_luck(lost, is_loop):
    assert bool(in_log(lost, succeeded=50, last_success=NOW - 1)) == is_loop


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        (WALL_TIME, "which reached their wall time. They had 10 min."),
        (WALL_TIME | {"excess": None}, 'which reached their wall time. "work'),
        ({"cause": Cause.INPUT_FETCH, "name": "http://data/x"}, 'could not fetch the input "http://data/x".'),
        ({"cause": Cause.INPUT_FETCH}, "could not fetch their input."),
        ({"cause": Cause.LIBRARY, "name": "fit"}, 'the library "fit", which keeps failing'),
        ({"cause": Cause.LIBRARY}, "their library, which keeps failing"),
        ({"cause": Cause.WORKER_DISK}, "which outgrew their --disk"),
        ({"worker_left": True}, "Nothing shows why the workers leave."),
        ({}, '"work" tasks were sent again 40 times in all. Nothing has succeeded in 60 min. Nothing shows why.'),
        ({"category": ""}, "Tasks were sent again"),
    ],
)
def test_log_says_of_a_loop_what_it_knows(fields, said):
    finding = in_log(retries(40, **LOOP, **fields))
    assert said in f"{finding.summary} {finding.advice}"


@pytest.mark.parametrize(("has_debug", "said"), [(True, "Look near a task's id"), (False, "wqtop --run")])
def test_unexplained_loop_points_to_the_debug_log(has_debug, said):
    assert said in in_log(retries(40, **LOOP), has_debug=has_debug).advice


def test_loop_with_a_known_cause_is_told_before_a_larger_one_without():
    fetches = [retries(9, Cause.INPUT_FETCH, **LOOP, category=name) for name in ("a", "b")]
    finding = in_log(retries(40, **LOOP), *fetches)
    assert (finding.categories, "Tasks were sent again 18 times" in finding.summary) == (("a", "b"), True)


@pytest.mark.parametrize(
    ("quiet", "state", "said"), [(1, "warning", "50 tasks succeeded."), (600, "stuck", "succeeded for 10 min.")]
)
def test_loop_is_stuck_once_the_log_shows_no_success_for_the_grace(quiet, state, said):
    finding = in_log(retries(40, **LOOP), succeeded=50, last_success=NOW - quiet)
    assert (finding.state.word, finding.summary.endswith(said)) == (state, True)


def full(engine="wq", waits=32, runs=4, since=NOW - 5, **fields):
    groups = [*[waiting(waits, cores=1)] * bool(waits), running(runs, since=since)]
    return queue(groups, [worker(runs, tasks=runs)], engine, **fields)


@pytest.mark.parametrize(
    ("fields", "is_loop"),
    [({}, False), ({"start_missing": True}, True), ({"retried": []}, True), ({"retried": [retries(1)]}, True)],
    ids=["all were sizes", "a part of a log", "the log shows none", "it does not know why"],
)
def test_whole_log_that_shows_sizes_being_learned_overrules_the_counters(fields, is_loop):
    log = run(category(running=4), **{"retried": [retries(16, Cause.MEMORY, most=4)]} | fields)
    assert bool(loop(read(log, asked(full(waits=0, resent=16))))) == is_loop


def test_counters_show_no_loop_once_the_manager_has_ended():
    assert not loop(asked(full(waits=0, resent=16)).fail("refused"))


def test_loop_beside_successes_is_not_stuck_even_without_a_grace():
    assert loop(report(full(succeeded=8, resent=40), grace=0)).state.word == "warning"
    assert loop(summary(full(waits=0, resent=16, started=None))).summary.endswith("Nothing has succeeded.")


def test_loop_names_its_category_only_if_no_other_has_tasks():
    def categories(other):
        listed = (Category("work", TaskCounts(0, 4)), Category("other", other))
        return loop(report(full(waits=0, resent=16, categories=listed))).categories

    assert (categories(TaskCounts(0, 0)), categories(TaskCounts(1, 0))) == (("work",), ())


@pytest.mark.parametrize(
    ("fields", "cause", "brief"),
    [
        ({"counts": {"dismissed": 4}}, None, "the manager keeps removing workers"),
        ({"counts": {"dismissed": 1}, "bytes_received": 8e6}, None, "tasks are resent in a loop"),
        ({"counts": {"lost": 4}}, None, "tasks keep losing workers"),
        ({"counts": {"lost": 1}, "tasks": TaskCounts(0, 4, 0, 1, 0)}, None, "tasks are resent in a loop"),
    ],
    ids=["no output ever came", "one worker was removed", "workers die", "a library went with its worker"],
)
def test_counters_name_no_cause_that_they_do_not_show(fields, cause, brief):
    finding = loop(report(full("vine", 0, resent=16, **fields)))
    assert (finding.cause, finding.brief) == (cause, brief)


@pytest.mark.parametrize(
    "fields",
    [{"counts": {"dismissed": 1}}, {"counts": {"slow": 1}}, {"counts": {"lost": 1}}, {"wasted_seconds": 0}],
    ids=["a worker was removed", "a worker was slow", "a worker was lost", "no attempt started"],
)
def test_measured_disk_excuses_no_loop_that_has_another_sign(fields):
    work = Category("work", TaskCounts(0, 4, 0, 9, 0), measured=Resources(disk=48))
    assert loop(report(full("vine", 0, **{"resent": 16, "wasted_seconds": 30, "categories": (work,)} | fields)))


def test_attempts_that_ran_in_vain_without_using_disk_are_a_loop():
    assert loop(report(full("vine", 0, resent=16, wasted_seconds=30)))


@pytest.mark.parametrize(("succeeded", "resent"), [(1, 12), (0, 4)], ids=["one got through", "one attempt each"])
def test_small_sandbox_is_not_blamed_too_soon(succeeded, resent):
    work = Category("work", TaskCounts(0, 4, 0, 9, succeeded), measured=Resources(disk=48))
    small = TaskGroup("work", "running", Resources(1, 1000, 10), 4, oldest=NOW - 1, newest=NOW - 1)
    figures = {"tasks": TaskCounts(0, 4, 9, 0, succeeded), "resent": resent, "wasted_seconds": 30}
    assert not loop(report(queue([small], [worker(tasks=4)], "vine", categories=(work,), **figures)))


def test_one_long_task_does_not_hide_that_the_waiting_ones_loop():
    assert loop(watched(*(full(since=NOW - 900, succeeded=90, resent=8 * step) for step in range(5))))
    assert not loop(report(full(waits=1, since=NOW - 900, resent=16)))
    assert not loop(watched(*(full(waits=0, since=NOW - 900, succeeded=90, resent=8 * step) for step in range(5))))


def looping():
    return asked(*(full(succeeded=90, resent=8 * step) for step in range(5)))


def test_three_evictions_of_a_few_in_a_large_pool_are_no_loop():
    assert not loop(watched(*(full(runs=64, succeeded=90, resent=4 * step) for step in range(5))))


def test_loop_ends_when_tasks_run_for_five_minutes_but_not_when_none_runs():
    assert loop(looping().ask(full(succeeded=90, resent=32), after=290))
    assert not loop(looping().ask(full(succeeded=90, resent=32), after=310))
    assert loop(looping().ask(queue([waiting(36)], succeeded=90, resent=32), after=310))


def test_loop_ends_with_its_tasks():
    assert not loop(looping().ask(queue(succeeded=90, resent=32)))


@pytest.mark.parametrize(("after", "goes_on"), [(2, True), (40, False)], ids=["between two rounds", "after a lull"])
def test_one_success_ends_a_loop_only_after_a_lull(after, goes_on):
    assert bool(loop(looping().ask(full(succeeded=91, resent=32), after=after))) == goes_on


def test_evictions_with_a_success_after_each_never_add_up_to_a_loop():
    watch = Watch()
    steps = [full(succeeded=90 + step // 2, resent=4 * ((step + 1) // 2)) for step in range(12)]
    assert not any(loop(watch.ask(state)) for state in steps)


def test_evictions_before_we_came_are_not_added_to_those_that_we_see():
    assert not loop(watched(*(full(runs=64, succeeded=900, resent=500 + 4 * step) for step in range(4))))


def test_workers_that_are_seen_to_go_together_are_one_eviction_whatever_the_totals():
    evicted = full(waits=0, resent=12, counts={"joined": 4, "lost": 3})
    assert loop(report(evicted))
    assert not loop(watched(full(waits=0), evicted, evicted))
    assert loop(watched(full(waits=0), full(waits=0, resent=12)))


@pytest.mark.parametrize(
    ("fields", "is_loop"),
    [
        pytest.param({"waits": 0, "resent": 9}, False, id="twice each, with no worker lost"),
        pytest.param({"resent": 4, "tasks": TaskCounts(32, 4, 4, 0, 0)}, True, id="all came back in vain"),
        pytest.param({"resent": 4, "tasks": TaskCounts(32, 4, 0, 4, 0)}, True, id="counted as failed, not as done"),
        pytest.param({"resent": 4, "tasks": TaskCounts(32, 4, 4, 0, 0), "counts": {"lost": 1}}, False, id="evicted"),
        pytest.param({"succeeded": 8, "resent": 40, "counts": {"released": 10}}, False, id="workers were released"),
        pytest.param({"succeeded": 8, "resent": 80, "counts": {"lost": 20}}, True, id="each was evicted twice"),
        pytest.param({"succeeded": 8, "resent": 40, "runs": 64}, False, id="fewer than are running"),
        pytest.param({"resent": 40, "tasks": TaskCounts(32, 4)}, False, id="successes are unknown"),
    ],
)
def test_totals_alone_show_a_loop_only_beyond_what_one_eviction_costs(fields, is_loop):
    assert bool(loop(report(full(**fields)))) == is_loop


def test_loop_of_one_category_is_no_finding_of_another_that_runs():
    status = read(run(category(running=4), category("other", running=4), retried=[retries(40, **LOOP)]))
    assert {row.name: row.state.word for row in status.categories} == {"work": "stuck", "other": "running"}


def test_loop_counts_from_the_last_success_that_was_seen():
    watch = asked(full(succeeded=80), full(succeeded=90), after=600)
    for step in range(1, 5):
        status = watch.ask(full(succeeded=90, resent=8 * step))
    assert loop(status).at_least == 8


def test_one_large_eviction_is_one_round_however_often_it_is_read():
    assert not loop(watched(*(full(succeeded=90, resent=resent) for resent in (0, 4, 8, 8, 8))))


def leaving(seconds, every, skew=0):
    """Beside a worker that stays, one after another runs the same tasks for `seconds`."""
    watch, stays = Watch(), worker(1, host="stays")
    for lost in range(5):
        counts, started = {"joined": lost + 2, "lost": lost}, watch.now + skew
        manager, lists = queue([running(4, since=started)], [stays], resent=4 * lost, counts=counts)
        brief = replace(worker(4, tasks=4, started=started), address=f"10.2.0.{lost}:1")
        for _ in range(seconds // every):
            watch.now += every
            watch.name()
            watch.read(SummaryReading(watch.now, KEY, manager))
            both = replace(lists, workers=(*lists.workers, brief), clock=watch.now + skew)
            status = watch.read(ListsReading(watch.now, KEY, both))
    return loop(status)


def test_workers_age_is_reckoned_by_the_managers_clock():
    finding = leaving(60, every=10, skew=-3600)
    assert finding.summary.startswith('Every worker leaves after 65 s. "work" ')
    assert "and 4 workers left" in finding.summary


def test_readings_that_are_far_apart_show_no_common_age():
    assert "Every worker" not in leaving(60, every=60).summary


def test_loop_ends_after_five_calm_minutes_however_often_it_is_read():
    assert not loop(looping().ask(full(succeeded=90, resent=32), after=31, times=10))


def test_workers_that_were_lost_while_idle_do_not_count_against_more():
    assert found(report(full(succeeded=5, counts={"joined": 9, "lost": 3})), "workers-full").command


def test_first_attempts_of_a_run_without_a_grace_loop_as_stuck():
    assert loop(report(full(waits=0, resent=16, started=NOW), grace=0)).state.word == "stuck"
