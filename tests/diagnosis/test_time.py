"""Events, trends, rates and the estimate of when the queue drains."""

import pytest

from tests.diagnosis.logged import category, read, run
from tests.diagnosis.scene import NOW, Watch, factory, queue, running, waiting, worker
from wqtop.model.log import Slice, Timeline

STUCK = queue([waiting(10, cores=1)])


def flowing(succeeded=0, total=10_000, workers=1, **fields):
    groups = [waiting(total - succeeded, cores=1), running(8 * workers)]
    return queue(groups, [worker(tasks=8)] * workers, succeeded=succeeded, **fields)


def test_state_that_flaps_is_told_once():
    watch = Watch(0)
    for _ in range(50):
        watch.ask(STUCK)
        watch.ask(flowing())
    assert watch.told == ["stuck"]
    watch.ask(flowing(), times=10)
    assert watch.told == ["stuck", "recovered"]


def test_relapse_is_held_back_but_not_lost():
    watch = Watch(0)
    watch.ask(STUCK)
    watch.ask(flowing(), times=10)
    watch.ask(STUCK, after=10, times=50)
    assert watch.told == ["stuck", "recovered"]
    watch.ask(STUCK, after=10, times=200)
    assert watch.told == ["stuck", "recovered", "stuck"]


def test_queue_that_empties_by_failing_has_not_recovered():
    watch = Watch()
    watch.ask(STUCK)
    watch.ask(queue(failed=10), times=20)
    assert watch.told == ["stuck", "warning", "finished"]


def test_manager_that_was_idle_all_along_does_not_finish():
    watch = Watch()
    watch.ask(queue(succeeded=5), times=20)
    assert watch.told == []


def test_lull_between_the_waves_of_a_factory_is_no_finish():
    watch = Watch()
    for state in (flowing(), queue(succeeded=9), queue(succeeded=9), flowing(9)):
        watch.catalog(state, factories=[factory()])
    assert watch.told == []


@pytest.mark.parametrize(
    ("left", "counts", "told"),
    [(10, {"lost": 40}, ["lost 40 workers"]), (49, {"lost": 1}, []), (10, {"idled_out": 40}, [])],
)
def test_only_a_real_loss_of_many_workers_is_told(left, counts, told):
    watch = Watch()
    watch.ask(flowing(workers=50))
    watch.ask(flowing(workers=left, counts={"joined": 50, **counts}), times=5)
    assert [event.text for event in watch.snapshot.events] == told


def test_steady_flow_gives_its_rate_and_an_estimate():
    watch = Watch()
    for step in range(100):
        status = watch.ask(flowing(10 * step))
    assert status.per_minute == pytest.approx(300)
    assert status.progress.seconds_left == pytest.approx((10_000 - 990 + 8) / 5)


@pytest.mark.parametrize(
    "done_and_total", [lambda step: (10 * step, 500 + 10 * step), lambda step: (10 * min(step, 70),)]
)
def test_queue_that_is_topped_up_or_has_stopped_gets_no_estimate(done_and_total):
    watch = Watch()
    for step in range(100):
        status = watch.ask(flowing(*done_and_total(step)))
    assert status.progress.seconds_left is None


def test_restart_is_told_and_yields_no_absurd_rate():
    watch = Watch()
    rates = [watch.ask(flowing(5000 + 10 * step)).per_minute for step in range(30)]
    rates += [watch.ask(flowing(10 * step, started=NOW + 60)).per_minute for step in range(30)]
    assert watch.told == ["ended", "restarted"]
    assert all(250 < rate <= 300 for rate in rates[3:])


def test_restart_with_fewer_tasks_is_no_sudden_progress():
    watch = Watch()
    for step in range(25):
        watch.ask(flowing(10 * step))
    for step in range(60):
        status = watch.ask(flowing(10 * step, total=9500, started=NOW + 50))
        left = status.progress.seconds_left
        assert left is None or left == pytest.approx((9508 - 10 * step) / 5, rel=0.1)


def test_gap_spreads_its_tasks_over_its_length():
    watch = Watch()
    watch.ask(flowing(), times=5)
    assert watch.ask(flowing(3000), after=3000).per_minute == pytest.approx(60, rel=0.01)


def test_trend_keeps_an_hour_in_a_bounded_number_of_samples():
    trend = Watch().ask(flowing(), after=10, times=800).trend
    assert len(trend) <= 180
    assert 3600 <= trend[-1].at - trend[0].at < 4000


def logged_for(slices, step, start=NOW - 1000):
    timeline = Timeline(start, step, {number: Slice(succeeded=number * step) for number in range(slices)})
    return run(category(running=1), timeline=timeline, last=start + (slices - 0.5) * step)


@pytest.mark.parametrize(
    "later",
    [logged_for(12, 1), logged_for(12, 2), logged_for(4, 1), logged_for(12, 1, NOW - 500)],
    ids=["it has grown", "its step has doubled", "it was cut short", "another run"],
)
def test_graph_of_a_log_does_not_depend_on_earlier_readings(later):
    read(logged_for(10, 1), watch := Watch())
    assert read(later, watch).trend == read(later).trend
    assert [one.finished for one in read(later).trend[:3]] == [0, later.timeline.step, 2 * later.timeline.step]


def test_samples_of_a_log_are_made_once():
    watch = Watch()
    assert read(logged_for(10, 1), watch).trend[0] is read(logged_for(12, 1), watch).trend[0]
