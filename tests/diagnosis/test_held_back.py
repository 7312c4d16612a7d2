"""The causes that the notes of `wqtop --run` show, and what looks like them."""

import pytest

from tests.batch.scene import ClusterWatch
from tests.diagnosis import logged
from tests.diagnosis.scene import Watch, found, queue, running, verdict, waiting, worker
from wqtop.model import Cause, Resources, State
from wqtop.model.batch import Cluster, NodeKind
from wqtop.model.inside import Inside, Need

MATLAB = Need("work", 8, ("matlab",))


def judged(*needs, waits=8, runs=0, workers=None, engine="vine", expire=None, watch=None, **inside):
    groups = [waiting(waits, cores=1), *[running(runs)] * bool(runs)]
    state = queue(groups, [worker(tasks=runs)] if workers is None else workers, engine)
    watch = watch or Watch(grace=0)
    watch.ask(state, times=2)
    work = logged.category(waiting=waits, running=runs)
    log = logged.run(work, inside=Inside(needs, **inside), workers_expire=expire, has_debug=engine == "vine")
    logged.read(log, watch)
    return watch.ask(state)


def causes(status):
    return [(one.cause, one.tasks, one.state) for one in status.findings if one.code == "not-dispatched"]


def test_feature_that_no_worker_has_is_stuck_although_other_tasks_of_the_category_run():
    status = judged(MATLAB, runs=3)
    assert causes(status) == [("feature", 8, State.STUCK)]
    assert status.findings[0].summary == '8 "work" tasks need the feature matlab, which no worker has.'
    assert status.findings[0].command.endswith(" --feature matlab")


def test_full_worker_may_have_the_feature():
    status = judged(Need("work", 16, ("matlab",)), runs=8, workers=[worker(tasks=8), worker()])
    assert causes(status) == [("feature", 8, State.BUSY)]
    assert "which no worker with room has" in status.findings[0].summary


@pytest.mark.parametrize("runs", [2, 20])
def test_feature_whose_tasks_all_run_is_not_blamed(runs):
    status = judged(Need("work", runs, ("avx",)), MATLAB, runs=runs, workers=[worker(32, 64_000, tasks=runs)])
    assert causes(status) == [("feature", 8, State.STUCK)]
    assert "avx" not in status.findings[0].full_advice


def test_tasks_that_the_notes_do_not_explain_are_still_told():
    assert causes(judged(MATLAB, waits=50)) == [("feature", 8, State.STUCK), (None, 50, State.STUCK)]


def test_nothing_is_inferred_of_workers_that_may_be_draining():
    assert causes(judged(MATLAB, drains_workers=True)) == [(None, 8, State.STUCK)]


def test_what_the_notes_rule_out_is_not_listed_and_run_is_not_advised_again():
    advice = judged().findings[0].full_advice
    assert [word for word in ("feature", "wait-for-workers", "concurrency", "--run") if word in advice] == []


def test_feature_stays_one_word_in_the_command():
    assert judged(Need("work", 8, ("a; rm x",))).findings[0].command.endswith(" --feature 'a; rm x'")


def test_first_worker_is_advised_with_the_feature():
    assert found(judged(MATLAB, workers=[]), "no-workers").command.endswith(" --feature matlab")


@pytest.mark.parametrize(
    ("engine", "expire", "cause", "certain"),
    [("vine", True, "time-left", True), ("vine", False, None, True), ("wq", None, "time-left", False)],
)
def test_least_running_time_is_the_cause_only_if_workers_may_expire(engine, expire, cause, certain):
    finding = judged(Need("work", 8, seconds=7200), engine=engine, expire=expire).findings[0]
    assert (finding.cause, finding.certain) == (cause, certain)


@pytest.mark.parametrize("cores", [2, 8])
def test_at_a_concurrency_limit_no_more_workers_are_advised_even_if_all_are_full(cores):
    status = judged(runs=2, workers=[worker(cores, tasks=2)], limits={"work": 2})
    assert [(one.cause, one.state, one.command) for one in status.findings] == [("concurrency-limit", State.BUSY, None)]


@pytest.mark.parametrize(("hours", "command"), [(1, None), (3, " -t 180 "), (9, " -t 240 ")])
def test_job_is_advised_only_if_a_partition_allows_the_least_running_time(hours, command):
    watch = ClusterWatch(grace=0)
    watch.jobs(cluster=Cluster("slurm", nodes=(NodeKind(Resources(8, 16_000), "all", True, time_limit=hours * 3600),)))
    finding = judged(Need("work", 8, seconds=7200), expire=True, watch=watch).findings[0]
    assert command in finding.command if command else finding.command is None


def test_limit_that_is_not_reached_is_no_cause():
    assert verdict(judged(runs=2, workers=[worker(2, tasks=2)], limits={"work": 50})) == "busy workers-full"


def test_wait_for_workers_holds_only_until_a_task_has_been_sent():
    assert causes(judged(workers_awaited=4)) == [("wait-for-workers", 8, State.STUCK)]
    assert causes(judged(runs=1, workers_awaited=4)) == [(None, 8, State.BUSY)]


@pytest.mark.parametrize(
    ("need", "runs", "state", "words"),
    [
        (Need("work", 8, awaits="failed", producer=1), 1, State.STUCK, "that task 1 was to make; it failed"),
        (Need("work", 8, ("matlab",), awaits="unfinished"), 1, State.BUSY, "that another task has yet to make"),
        (Need("work", 8, awaits="unfinished"), 0, State.STUCK, "that no task is making"),
    ],
)
def test_awaited_file_tells_of_its_producer(need, runs, state, words):
    status = judged(need, runs=runs)
    assert causes(status) == [("input-not-produced", 8, state)]
    assert words in status.findings[0].summary


def test_library_is_the_cause_only_if_it_was_never_installed():
    calls = Need("work", 8, library="tabels")
    assert causes(judged(calls, libraries=("tables",))) == [(Cause.LIBRARY, 8, State.STUCK)]
    assert causes(judged(calls, libraries=("tabels",))) == [(None, 8, State.STUCK)]
