"""A manager whose own work holds up its workers, and the runs that only look so."""

import pytest

from tests.diagnosis.scene import Watch, asked, found, queue, running, summary, waiting, watched, worker

BUSY, IDLE, SMALL = worker(tasks=8), worker(), worker(memory=500)


def after(seconds, workers=(BUSY,), *, held=None, activity="application", waits=500, use=0.9, memory=1000, **fields):
    """Of its `seconds`, the manager spent `held` on the activity."""
    held = 0.9 * seconds if held is None else held
    runs = sum(one.running for one in workers)
    groups = [*[waiting(waits, cores=1, memory=memory)] * bool(waits), *[running(runs)] * bool(runs)]
    time = ((activity, held), ("waiting", seconds - held))
    return queue(groups, workers, **{"time": time, "succeeded": seconds, "task_seconds": runs * seconds * use} | fields)


def bound(*states):
    return found(watched(*states, after=20), "manager-bound")


def lately(*workers, **fields):
    return bound(after(100, *workers, **fields), after(120, *workers, **fields))


@pytest.mark.parametrize(
    ("workers", "is_bound"),
    [([BUSY, IDLE], True), ([BUSY] * 9 + [IDLE], False), ([BUSY] + [SMALL] * 30, False), ([], False)],
    ids=["half are idle", "one of ten is", "the idle ones are too small", "there is none"],
)
def test_idle_workers_count_if_they_are_many_and_could_take_the_tasks(workers, is_bound):
    assert bool(lately(workers)) == is_bound


def test_workers_on_a_blocked_host_are_idle_whatever_the_manager_does():
    assert not lately([BUSY, worker(host="far")], blocked_hosts=("far",))


def test_tasks_that_fit_no_worker_are_not_held_up_by_the_manager():
    assert not lately(memory=99_000, use=0.1)


@pytest.mark.parametrize(
    ("later", "is_bound"),
    [({"succeeded": 100}, False), ({"succeeded": 101}, False), ({"succeeded": 101, "uncollected": 7}, True)],
    ids=["no long task has ended", "the first has", "the others wait to be collected"],
)
def test_time_of_tasks_that_are_still_at_work_is_not_taken_for_idleness(later, is_bound):
    assert bool(bound(after(100, use=0.01), after(120, use=0.01, **later))) == is_bound


def test_old_manager_that_does_not_count_task_time_is_not_said_to_underuse_its_workers():
    assert not lately(task_seconds=None)


def test_time_in_the_application_before_any_task_waited_is_forgotten():
    start_up = [after(seconds, [IDLE], held=seconds, waits=0) for seconds in (100, 200)]
    submitted = after(300, [IDLE], held=300)
    assert not bound(*start_up, submitted)
    assert not bound(*start_up, submitted, after(320, [IDLE], held=300))
    assert not bound(submitted, after(320, [IDLE], held=300))


@pytest.mark.parametrize(
    ("seconds", "held", "is_bound"),
    [(600, 540, True), (600, 420, False), (10, 9, False)],
    ids=["nine tenths", "seven tenths, with its start-up", "too short to tell"],
)
def test_single_record_needs_four_fifths_of_a_long_enough_run(seconds, held, is_bound):
    assert bool(found(summary(after(seconds, held=held, use=0.1)), "manager-bound")) == is_bound


def test_seven_tenths_of_the_recent_past_are_enough():
    assert bound(after(100, held=0, use=0.1), after(120, held=14, use=0.1)).certain


def test_two_quick_readings_of_transfers_bear_out_the_whole_run():
    watch = asked(after(600, activity="sending", use=0.1))
    assert found(watch.ask(after(602, activity="sending", use=0.1)), "manager-bound").certain is False


def test_record_blames_the_size_of_tasks_before_the_manager():
    watch = Watch()
    state = after(600, [IDLE], memory=99_000, requested=(500, 500 * 99_000, 0, 0))
    assert [finding.code for finding in watch.catalog(state).findings] == ["too-big"]


def test_time_in_the_application_before_any_worker_came_is_forgotten():
    alone = [after(seconds, [], held=seconds) for seconds in (100, 200, 300)]
    assert not bound(*alone, after(320, [IDLE], held=300))


def test_shares_of_time_are_those_of_the_recent_past():
    status = watched(after(600, waits=0), after(620, waits=0, held=540), after=20)
    assert dict(status.run.history.time_use.shares) == {"application": 0, "waiting": 1}


def test_record_of_a_busy_application_is_harmless_while_the_workers_work():
    assert not found(summary(after(600)), "manager-bound")


def test_worker_that_is_busy_with_smaller_tasks_does_not_offset_an_idle_one():
    assert lately([worker(memory=500, tasks=1, each=(1, 100, 100, 0)), IDLE])


def test_workers_that_run_short_tasks_now_and_then_are_underused_although_none_runs_just_now():
    def state(seconds):
        return after(seconds, [IDLE] * 8, task_seconds=seconds, counts={"idle": 0, "busy": 8})

    assert "only 12% of the time" in bound(state(100), state(120)).summary


def test_workers_are_not_said_to_work_none_of_the_time_before_any_result_is_collected():
    assert not bound(after(100, use=0, succeeded=0), after(120, use=0, succeeded=0, uncollected=8))
