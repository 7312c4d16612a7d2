"""Tasks that hang, on the wire and in a log, and long tasks that do not."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.logged import category, node, read, run
from tests.diagnosis.scene import (
    NOW,
    Watch,
    asked,
    found,
    queue,
    report,
    running,
    waiting,
    watched,
    without_tasks,
    worker,
)
from wqtop.model import Resources
from wqtop.model.log import RunTimes

LONG = NOW - 600
DONE = {"succeeded": 80, "task_seconds": 80}


def stall(status):
    return found(status, "stalled")


def test_single_report_finds_a_stall_by_the_start_of_its_own_categorys_tasks():
    groups = [waiting(9, cores=1), running(4, since=LONG), running(4, "other")]
    assert stall(report(queue(groups, [worker(tasks=8)], **DONE))).categories == ("work",)


def test_records_show_a_stall_only_while_tasks_wait_and_run():
    def last(*groups):
        watch = Watch()
        return [stall(watch.catalog(queue(groups, [worker(tasks=8)] * 2, **DONE))) for _ in range(3)][-1]

    assert (last(waiting(9), running(8)).certain, last(running(8)), last(waiting(9))) == (False, None, None)


def test_task_that_has_just_started_is_no_stall_however_long_ago_the_last_success():
    def state(succeeded, since):
        return queue([waiting(9), running(8, since=since)], [worker(tasks=8)], succeeded=succeeded, task_seconds=80)

    assert not stall(asked(state(80, NOW), state(81, NOW)).ask(state(81, NOW + 600), after=600))


def test_category_that_comes_in_bursts_is_not_stalled_between_two():
    def state(succeeded):
        return queue([waiting(9), running(8, since=LONG)], [worker(tasks=8)], succeeded=succeeded, task_seconds=80)

    watch = asked(state(80), state(90), state(100), after=100)
    assert not stall(watch.ask(state(100), after=200))
    assert stall(watch.ask(state(100), after=200))


def test_failures_do_not_count_as_signs_of_progress():
    states = (queue([waiting(9), running(8, since=LONG)], [worker(tasks=8)], failed=n, **DONE) for n in (0, 1))
    assert stall(watched(*states))


@pytest.mark.parametrize(
    ("tasks", "oldest_on", "hosts"),
    [((8, 0), None, ("a",)), ((4, 4), "10.1.0.1:4000", ("b",)), ((7, 1), "10.1.0.1:4000", ())],
    ids=["the only busy one", "it has the oldest and half of all", "it has only the oldest"],
)
def test_worker_is_named_only_if_it_holds_half_of_those_that_hang(tasks, oldest_on, hosts):
    workers = [worker(tasks=count, host=host) for count, host in zip(tasks, "ab", strict=True)]
    finding = stall(report(queue([waiting(9), running(8, since=LONG, worker=oldest_on)], workers, **DONE)))
    assert (finding.hosts, "has the oldest" in finding.summary) == (hosts, bool(hosts))


def holder(host="node", **fields):
    return node(host, **{"running": 4, "oldest": LONG, "oldest_category": "work"} | fields)


def hanging(*workers, succeeded=80, waiting=9, last_success=NOW - 1, **fields):
    work = category(
        waiting=waiting, running=4, succeeded=succeeded, last_success=last_success, run_times=RunTimes(2, 3, 4)
    )
    return run(work, workers=workers, **fields)


def test_log_names_the_one_worker_that_hangs_while_the_others_go_on():
    finding = stall(read(hanging(holder("slow"), holder("quick", oldest=NOW - 1))))
    assert (finding.brief, finding.hosts) == ("slow stopped finishing", ("slow",))
    assert finding.summary == (
        'Worker slow (slow:4000) has finished nothing for 10 min, with 4 "work" tasks running '
        "(usual: 2 s). The other workers go on."
    )


def test_log_blames_the_category_when_every_worker_hangs():
    finding = stall(read(hanging(holder("a"), holder("b", address=None), last_success=LONG)))
    assert finding.brief == "work has stopped finishing"
    assert finding.summary.startswith("Workers a (a:4000) and b (id-b) have finished nothing")
    assert finding.summary.endswith("(usual: 2 s).")


@pytest.mark.parametrize(
    "log",
    [
        pytest.param(hanging(holder(), succeeded=9), id="too few successes to know the usual time"),
        pytest.param(hanging(holder(oldest_category="other")), id="a long task of another category"),
        pytest.param(hanging(holder(last_finish=NOW - 1)), id="its other slots go on"),
        pytest.param(hanging(holder(), waiting=0, last_success=LONG - 1), id="a merge after the rest"),
        pytest.param(hanging(holder(oldest=NOW - 60, oldest_category="other", unstarted=2)), id="inputs on their way"),
        pytest.param(hanging(holder(), start_missing=True), id="a part of a log"),
    ],
)
def test_log_shows_no_stall(log):
    assert not stall(read(log))


@pytest.mark.parametrize(("longest", "hangs"), [(199, True), (201, False)])
def test_task_hangs_only_after_three_times_the_longest_success(longest, hangs):
    log = hanging(holder(oldest=NOW - 600))
    work = replace(log.categories["work"], run_times=RunTimes(2, 3, longest))
    assert bool(stall(read(replace(log, categories={"work": work})))) == hangs


def test_last_tasks_hang_if_others_that_began_later_have_ended():
    assert stall(read(hanging(holder(), waiting=0)))


def test_no_worker_is_blamed_while_the_application_collects_no_results():
    watch = Watch()
    watch.fail("silent")
    assert not stall(read(hanging(holder()), watch))


def test_tasks_that_a_worker_never_starts_are_told_apart_from_those_that_hang():
    finding = stall(read(hanging(holder(unstarted=3))))
    assert (finding.brief, finding.categories) == ("3 tasks sent but not started", ("work",))


def test_several_workers_that_hang_beside_a_good_one_are_counted():
    assert stall(read(hanging(holder("a"), holder("b")))).brief == "2 workers stopped finishing"


def test_oldest_of_the_categorys_tasks_counts_whatever_its_size():
    groups = [replace(running(4, since=NOW - 40), size=Resources(2)), running(4, since=LONG)]
    assert stall(report(queue(groups, [worker(tasks=8)], **DONE)))


def test_category_that_appears_with_successes_has_had_them_just_now():
    status = watched(queue([running(8, "other")], [worker(tasks=8)]), queue(**DONE))
    assert status.run.history.of("work").last_success == NOW + 4


def test_no_worker_of_several_is_named_without_the_task_list():
    state = without_tasks(queue([waiting(9), running(8)], [worker(tasks=4)] * 2, **DONE))
    assert stall(watched(state, state, after=100)).hosts == ()


def test_workers_that_hang_are_told_with_the_time_that_holds_for_all_of_them():
    later = NOW - 300
    assert "nothing for 5 min" in stall(read(hanging(holder("a"), holder("b", oldest=later)))).summary
    finding = stall(read(hanging(holder("a", unstarted=1), holder("b", oldest=later, unstarted=1))))
    assert (finding.state.word, "nothing for 5 min" in finding.summary) == ("warning", True)


@pytest.mark.parametrize(
    ("usual", "head_start", "hangs"), [(1, 4, False), (1, 6, True), (10, 15, False), (10, 25, True)]
)
def test_task_that_began_about_when_the_others_ended_may_be_a_merge(usual, head_start, hangs):
    def state(succeeded):
        groups = [running(1, since=NOW + 4 - head_start)]
        return queue(groups, [worker(tasks=1)], succeeded=succeeded, task_seconds=usual * succeeded)

    watch = asked(state(80), state(81))
    assert bool(stall(watch.ask(state(81), after=600))) == hangs
