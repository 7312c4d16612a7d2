"""Where the work is, and that a run whose work has stopped is never called well."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.diagnosis.logged import category, failures, node, read, run
from tests.diagnosis.scene import NOW, Watch, first, found, queue, report, running, verdict, waiting, worker
from tests.diagnosis.test_views import WORKER, reading, seen, task
from wqtop.model import Resources, State
from wqtop.model.failures import Rules
from wqtop.model.flow import Apps
from wqtop.model.inside import Inside
from wqtop.model.views import View, Wait
from wqtop.sources.quotes.apps import OpenApps


def parsl(launched, quiet, **counts):
    work = category(succeeded=8, last_success=NOW - quiet, **counts)
    apps = Apps(NOW - quiet, launched, held=3)
    return run(work, workers=[node()], application="parsl", application_log_read=True, apps=apps)


def makeflow(quiet, running_rules):
    rules = Rules(NOW - quiet, running_rules, complete=8, failed=0, total=20)
    return run(category(succeeded=8, last_success=NOW - quiet), workers=[node()], application="makeflow", rules=rules)


def amounts(status):
    return {stage.place: stage.amount for stage in status.flow if stage.amount}


def stopped(status):
    return [stage.place for stage in status.flow if stage.stopped]


@pytest.mark.parametrize(
    ("launched", "quiet", "expected"), [(8, 121, "stuck no-progress"), (8, 119, "idle"), (0, 3000, "idle")]
)
def test_apps_whose_results_never_reach_the_script_are_stuck_after_the_grace(launched, quiet, expected):
    status = read(parsl(launched, quiet))
    assert verdict(status) == expected
    assert stopped(status) == ["application"] * (expected != "idle")


def test_failures_do_not_hide_that_the_application_has_stopped():
    log = replace(parsl(8, 500, failed=9, last_failure=NOW - 500), failures={"0": failures(9)})
    assert [(one.code, one.place) for one in read(log).findings] == [
        ("no-progress", "application"),
        ("failing", "results"),
    ]


def test_manager_that_died_under_a_script_with_apps_out_is_a_warning():
    status = read(parsl(8, 5), alive=False)
    assert (verdict(status), first(status).place, first(status).tasks) == ("warning stale", "application", 8)


def test_queue_that_is_empty_while_apps_are_left_is_not_announced_as_finished():
    watch = Watch()
    read(parsl(2, 0, running=2), watch)
    for _ in range(3):
        watch.now += 20
        read(parsl(0, 0), watch)
    assert watch.told == []


def test_makeflow_is_well_while_a_local_rule_runs_and_not_when_none_does():
    assert verdict(read(makeflow(3000, running_rules=1))) == "running local-rule"
    status = read(makeflow(3000, running_rules=0))
    assert (verdict(status), first(status).place) == ("warning no-progress", "application")
    assert verdict(read(makeflow(100, running_rules=0))) == "idle"


@pytest.mark.parametrize(("age", "expected"), [(3600, "warning not-answering"), (30, "pending not-answering")])
def test_submitting_is_no_sign_that_tasks_move(age, expected):
    watch = Watch()
    watch.fail("silent")
    status = read(run(category(waiting=4828), started=NOW - age), watch)
    assert (verdict(status), first(status).place) == (expected, "application")
    assert "never sent one" in first(status).summary


def test_long_tasks_are_told_as_they_are_and_raise_no_alarm():
    status = report(queue([running(4, since=NOW - 720)], [worker(tasks=4)]))
    assert verdict(status) == "running long-tasks"
    assert first(status).summary == "4 tasks have run for 12 min; none has finished yet."
    assert verdict(report(queue([running(4, since=NOW - 100)], [worker(tasks=4)]))) == "running"


@pytest.mark.parametrize(("ran", "succeeded", "is_offered"), [(5, 9, True), (720, 9, False), (5, 0, False)])
def test_more_workers_are_offered_only_where_work_flows(ran, succeeded, is_offered):
    state = queue([waiting(10, cores=1), running(8, since=NOW - ran)], [worker(tasks=8)], succeeded=succeeded)
    assert bool(found(report(state), "workers-full").command) == is_offered


@pytest.mark.parametrize(("calls", "ran", "is_advised"), [(1, 5, True), (2, 5, True), (4, 5, False), (1, -4, False)])
def test_library_with_fewer_slots_than_cores_is_told_to_have_more(calls, ran, is_advised):
    library = replace(running(1, library="lib", is_library=True), size=Resources(4))
    groups = [waiting(10, library="lib"), running(calls, since=NOW - ran, library="lib"), library]
    workers = [worker(4, tasks=calls + 1, libraries=1)]
    finding = first(report(queue(groups, workers, "vine", succeeded=9, release=(7, 16, 4))))
    assert (finding.advice.endswith("library.set_function_slots(4)"), finding.command is None) == (is_advised,) * 2


def test_work_is_counted_once_at_each_place():
    groups = [waiting(7, "big", cores=64), waiting(5, cores=1), running(3)]
    status = report(queue(groups, [worker(tasks=3)], succeeded=20))
    assert amounts(status) == {"workers": 7, "queue": 5, "tasks": 3, "results": 20}
    assert stopped(status) == ["workers"]
    assert amounts(read(parsl(6, 0, running=4))) == {"application": 5, "tasks": 4, "results": 8}


@given(
    sizes=st.lists(st.sampled_from([0, 1, 4, 64]), min_size=1, max_size=3),
    cores=st.lists(st.sampled_from([0, 1, 8]), max_size=2),
    library=st.sampled_from([None, "lib"]),
    engine=st.sampled_from(["wq", "vine"]),
    succeeded=st.sampled_from([0, 50]),
)
def test_tasks_that_wait_past_the_grace_while_nothing_runs_are_never_well(sizes, cores, library, engine, succeeded):
    groups = [waiting(5, f"kind{number}", cores=size, library=library) for number, size in enumerate(sizes)]
    state = queue(groups, [worker(amount) for amount in cores], engine, succeeded=succeeded)
    status = Watch().ask(state, after=30, times=6)
    assert status.state >= State.WARNING
    assert first(status).place in ("workers", "queue")


def test_parsl_log_gives_the_apps_that_have_no_result():
    records = [
        *(f"Task {task} submitted for App fit, not waiting on any dependency" for task in range(7)),
        *(f"Parsl task {task} try 0 launched on executor Ours with executor id {task}" for task in range(5)),
        "Parsl task 5 try 0 launched on executor threads",
        "Task 0 changing state from launched to exec_done",
        "Task 1 completed (launched -> exec_done)",
        "Task 2 try 0 failed with exception of type KeyError",
        "Task 3 try 0 failed with exception of type KeyError",
        "Task 3 failed after 0 retry attempts",
    ]
    text = "".join(f"{NOW + number}.5 MainThread INFO: {record}\n" for number, record in enumerate(records)).encode()
    apps = OpenApps({b"Ours"})
    apps.read(text, len(text))
    assert apps.counted() == Apps(NOW + len(records) - 0.5, launched=1, held=2)


def process(role, doing, wait=None, seconds=200, **fields):
    return View(role, 7, "python3", doing, NOW - seconds, NOW - 900, wait=wait and Wait(wait, 7, "python3"), **fields)


@pytest.mark.parametrize(
    ("views", "expected"),
    [
        ([process("worker", "awake", worker=WORKER)], "warning stalled"),
        ([process("worker", "gone", worker=WORKER)], "warning stalled"),
        ([process("worker", "awake", worker=WORKER), task(1, "gone")], "warning stalled"),
        ([process("worker", "awake", worker=WORKER), task(1, "gone", seconds=2)], "busy workers-full"),
        ([process("worker", "awake", worker=WORKER), task(1, "computes")], "busy workers-full"),
        ([process("worker", "awake", worker=WORKER, pids=(8,))], "busy workers-full"),
        ([process("worker", "computes", worker=WORKER)], "busy workers-full"),
        ([process("worker", "awake", worker=WORKER), process("library", "awake", worker=WORKER)], "busy workers-full"),
    ],
    ids=["idle", "ended", "its task ended", "just now", "it runs", "it fetches", "it sends", "a call may run"],
)
def test_worker_that_is_counted_as_busy_and_runs_nothing_is_out_of_touch(views, expected):
    status = seen(*views)
    assert (verdict(status), first(status).place) == (expected, "workers")


@pytest.mark.parametrize(
    ("doing", "wait", "expected"),
    [
        ("suspended", "signal", "stuck no-progress"),
        ("blocked", "fifo", "warning no-progress"),
        ("blocked", "lock", "warning no-progress"),
        ("blocked", "thread", "idle"),
        ("blocked", "input", "idle"),
        ("sleeps", "clock", "idle"),
    ],
)
def test_script_that_is_halted_is_not_idle_though_its_manager_has_no_task(doing, wait, expected):
    assert verdict(seen(process("script", doing, wait), state=queue(succeeded=9))) == expected
    assert verdict(seen(process("script", doing, wait, seconds=100), state=queue(succeeded=9))) == "idle"


@pytest.mark.parametrize(("left", "expected"), [(4, "idle stale"), (16, "warning stale")])
def test_run_that_ends_with_more_tasks_than_its_pace_could_finish_is_a_warning(left, expected):
    def after(seconds, done):
        groups = [waiting(left + 8 - done, cores=1), running(4)]
        return queue(groups, [worker(4, tasks=4)], succeeded=done, started=NOW, time=(("waiting", seconds),))

    watch = Watch()
    for seconds, done in ((2, 0), (4, 4), (6, 8)):
        watch.ask(after(seconds, done))
    assert verdict(watch.fail("refused")) == expected


def test_application_that_gives_up_over_failed_tasks_has_stopped_at_the_results():
    def ended(failed):
        log = run(category(waiting=5, failed=failed), failed=[failures(failed)] * bool(failed), exited=True)
        return found(read(log, alive=False), "stale").place

    assert (ended(failed=1), ended(failed=0)) == ("results", "application")


def test_no_worker_is_offered_to_a_manager_that_has_stopped_answering():
    watch = Watch()
    watch.ask(queue([waiting(10, cores=1), running(8)], [worker(tasks=8)], succeeded=9), times=2)
    assert verdict(watch.fail("silent", after=30)) == "warning not-answering"


def test_parsl_whose_manager_was_killed_has_stopped_at_the_application_whatever_then_fails():
    log = replace(parsl(5, 1, waiting=5, failed=1), failures={"0": failures(1)}, inside=Inside(has_raised=True))
    assert found(read(log, alive=False), "stale").place == "application"


def test_halted_script_is_not_announced_as_finished_once_its_queue_has_drained():
    watch = Watch()
    watch.ask(queue([running(2)], [worker(tasks=2)]), times=2)
    watch.read(reading(process("script", "blocked", "fifo")))
    watch.ask(queue(workers=[worker()], succeeded=2), after=20, times=4)
    assert watch.told == ["warning"]
