"""A request is called oversized only on evidence that would not get a task killed."""

import pytest
from msgspec.structs import replace

from tests.batch.scene import GENOME, SLURM, ClusterWatch, job
from tests.diagnosis import logged
from tests.diagnosis.scene import KEY, NOW, first, found, queue, running, verdict, waiting, worker
from wqtop.explain.account import sections
from wqtop.model import Cause, Resources
from wqtop.model.log import CoreSeconds, Measured, RunTimes, Slice, Timeline
from wqtop.model.views import Used, View, ViewsReading

ASKED = Resources(1, 4000, 100)
VINE = replace(GENOME, engine="vine")
SAMPLING = replace(SLURM, sampled_every=30)


def state(done=20, asked=ASKED, workers=((4, 8000),), more=(), since=NOW - 5, **fields):
    """Each worker runs two tasks, which take a minute."""
    pool = [worker(*size, tasks=2, each=(size[0] // 2, size[1] // 2, 100, 0), done=done) for size in workers]
    groups = [waiting(50, **asked._asdict()), running(2 * len(pool), since=since), *more]
    return queue(
        groups, pool, "vine", release=(7, 17), succeeded=done * len(pool), task_seconds=60 * done * len(pool), **fields
    )


def sampled(now, peak=120, age=900, cluster=SAMPLING, others=()):
    watch = ClusterWatch()
    watch.ask(now)
    watch.jobs(job("running", starts=NOW - age, peak=peak, destination=VINE), *others, cluster=cluster)
    return watch


def viewed(now, *views, **fields):
    watch = ClusterWatch()
    watch.ask(now)
    use = replace(Used(tasks=20, memory=60, cores=1, seconds=1200, gap=3), **fields)
    return watch.read(ViewsReading(watch.now, KEY, {view.key: view for view in views}, {"work": use}))


def test_oversized_takes_the_place_of_more_workers():
    status = sampled(state()).ask(state())
    assert verdict(status) == "busy oversized"
    assert "reserves 4,000 MB, and has used at most 120 MB" in first(status).summary
    assert "With 2,000 MB, 2 more would run at once" in first(status).summary
    assert first(status).advice.endswith("briefer than the 30 s between samples: task.set_memory(2000)")
    assert (first(status).resources, first(status).certain) == (("memory",), False)


@pytest.mark.parametrize(
    ("workers", "peak", "advised"),
    [
        pytest.param([(16, 8000)], 60, 500, id="no lower than fills the cores"),
        pytest.param([(16, 8000)], 900, 2000, id="twice the peak"),
        pytest.param([(4, 8000), (8, 8000)], 60, 1000, id="for the worker with the least for each core"),
    ],
)
def test_advised_size(workers, peak, advised):
    assert first(viewed(state(workers=workers), memory=peak)).advice.endswith(f"memory({advised})")


@pytest.mark.parametrize(
    ("now", "evidence"),
    [
        pytest.param(state(), {"peak": 3000}, id="the request fits"),
        pytest.param(state(), {"peak": 1500}, id="no margin would be left"),
        pytest.param(state(done=4), {}, id="few have ended"),
        pytest.param(state(), {"age": 100}, id="few samples"),
        pytest.param(state(), {"cluster": SLURM}, id="the site does not say how it samples"),
        pytest.param(state(workers=[(2, 8000)]), {}, id="the cores are full anyway"),
        pytest.param(state(more=[waiting(3, cores=1, memory=500)]), {}, id="each task has a request of its own"),
        pytest.param(state(since=NOW - 600), {}, id="a running task is unlike those that ended"),
        pytest.param(state(), {"others": [job("ended", destination=VINE, ended_by="memory")]}, id="a job has run out"),
        pytest.param(state(exhausted=1), {}, id="one has run out"),
    ],
)
def test_request_is_left_alone(now, evidence):
    assert found(sampled(now, **evidence).ask(now), "oversized") is None


def test_measured_job_may_not_be_the_connected_one():
    unmeasured = job("running", id="12", destination=VINE, starts=NOW - 900)
    assert found(sampled(state(), others=[unmeasured]).ask(state()), "oversized") is None


def test_tasks_that_ended_after_the_peak_was_read_are_no_evidence():
    assert found(sampled(state(done=1)).ask(state(done=20)), "oversized") is None


def test_tasks_that_ended_on_earlier_workers_are_no_evidence():
    manager, lists = state(done=100)
    now = manager, replace(lists, workers=(replace(lists.workers[0], done=2),))
    assert found(sampled(now).ask(now), "oversized") is None


@pytest.mark.parametrize("fields", [{"tasks": 9}, {"seconds": 40}, {"memory": 2500}, {"cores": 2}])
def test_views_of_few_brief_large_or_threaded_tasks_give_no_advice(fields):
    assert found(viewed(state()), "oversized")
    assert found(viewed(state(), **fields), "oversized") is None


def test_one_late_look_does_not_withdraw_the_advice():
    use = Used(15, 60, 1, seconds=270, gap=3).plus(Used(1, 60, 1, seconds=18, gap=17))
    assert found(viewed(state(), tasks=use.tasks, seconds=use.seconds, gap=use.gap), "oversized")
    assert use.gap < 4


def test_running_task_that_has_grown_withdraws_the_advice():
    grown = View("task", 9, "fit", "computes", NOW, NOW, peak=3000, task=1, category="work", worker="10.1.0.0:4000")
    assert found(viewed(state(), grown), "oversized") is None


def test_cores_that_are_not_used_are_oversized_too():
    status = viewed(state(asked=Resources(4, 1000, 100), workers=[(8, 16_000)]), cores=1.1)
    assert (first(status).advice.endswith(": task.set_cores(1)"), first(status).resources) == (True, ("cores",))


def monitored(**fields):
    measured = Measured(40, Resources(1, 60, 8), Resources(2, 4000, 100), 72_000, 3940 * 7200)
    category = logged.category(succeeded=40, request=ASKED, measured=measured, run_times=RunTimes(180, 180, 180))
    return logged.run(
        replace(category, cores_given=2, requests_differ=fields.pop("requests_differ", False)),
        workers=[logged.node(size=Resources(4, 8000, 9000))],
        timeline=Timeline(NOW - 3600, 360, dict.fromkeys(range(10), Slice(waiting=9, running=2, workers=1))),
        core_seconds=CoreSeconds(14_400, 14_400),
        exited=True,
        **fields,
    )


def test_account_gives_the_saving_and_what_was_not_used():
    told = logged.account_of(monitored(), alive=False)
    (change,) = told.changes
    assert (change.kind, change.seconds, change.advice) == ("oversized", 1800, "Ask for less: task.set_memory(2000)")
    (use,) = (section.lines for section in sections(told) if section.title == "Measured use")
    assert "Ask for 1 core, 2,000 MB of memory" in use[0]
    assert use[1] == "Reserved and not used: 20.0 core-hours, and 7.88 GB-hours of memory."


@pytest.mark.parametrize(
    "fields",
    [
        {"requests_differ": True},
        {"retried": [logged.retries(1, Cause.MEMORY)]},
        {"failed": [logged.failures(1, exit_code=137)]},
    ],
)
def test_log_that_shows_larger_tasks_gives_no_advice(fields):
    assert logged.account_of(monitored(**fields), alive=False).changes == []
