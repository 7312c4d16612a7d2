"""A cause is named only where the evidence shows it, and advice fits the application and the state of its run."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.logged import category, failures, node, read, retries, run
from tests.diagnosis.scene import (
    KEY,
    NOW,
    TARGET,
    Watch,
    factory,
    first,
    found,
    queue,
    report,
    running,
    verdict,
    waiting,
    watched,
    worker,
)
from wqtop.diagnosis.phrases import brief
from wqtop.model import Category, Cause, Resources, TaskCounts, Trouble
from wqtop.model.failures import Excess, Rules
from wqtop.model.local import Launch, LocalFactory, LocalManager, ProcessesReading
from wqtop.model.log import Attempt, LoggedTask, RunTimes
from wqtop.report import text

AGAIN = "wqtop --run python fit.py"
HELD = queue([waiting(10, cores=1)], [worker()], "vine")


def on_this_machine(*factories, **fields):
    watch = Watch()
    process = LocalManager(7, "vine", "fit.py", "/data", None, TARGET.host, TARGET.port, launch=Launch(AGAIN))
    watch.read(ProcessesReading(NOW, "processes", (replace(process, **fields),), factories, addresses=(TARGET.host,)))
    return watch


def beside_log(state, log):
    watch = Watch()
    watch.name()
    read(log, watch)
    return watch.ask(state, times=2)


@pytest.mark.parametrize(("has_log", "failed", "cell"), [(False, None, "?"), (True, 0, "0")])
def test_failures_that_cannot_be_seen_are_unknown(has_log, failed, cell):
    watch = Watch()
    status = watch.ask(queue(succeeded=9))
    if has_log:
        status = read(run(category(succeeded=9)), watch)
    assert (status.run.failed, status.run.failed_for_good, status.tasks.failed) == (failed, failed, 0)
    assert list(text.once(watch.snapshot))[3].split()[-1] == cell


def test_failures_that_the_manager_counts_are_shown_without_a_log():
    assert report(queue(succeeded=90, failed=2)).run.failed == 2


def test_hidden_output_is_shown_by_the_users_own_command():
    finding = first(read(run(category(failed=9), failed=[failures(9)]), on_this_machine()))
    assert (finding.command, "task.output" in finding.advice) == (AGAIN, False)


@pytest.mark.parametrize(("kept", "command"), [(False, AGAIN), (True, None)])
def test_library_that_crashes_is_not_to_be_installed_nor_its_log_turned_on_twice(kept, command):
    crashes = retries(40, Cause.LIBRARY, name="fit", since_success=40)
    finding = first(read(run(category(waiting=4), retried=[crashes], keeps_library_logs=kept), on_this_machine()))
    assert (finding.command, "library-logs" in finding.advice, "nstall" in finding.advice) == (command, kept, False)


@pytest.mark.parametrize(("crashed", "advice"), [("fit", "To see its output"), ("other", "Correct the name")])
def test_calls_that_fail_need_their_library_installed_only_if_it_never_ran(crashed, advice):
    lost = retries(4, Cause.LIBRARY, name=crashed, unfinished=0)
    log = run(category(failed=9), failed=[failures(9, Cause.LIBRARY, name="fit")], retried=[lost])
    assert first(read(log)).advice.startswith(advice)


@pytest.mark.parametrize(
    ("application", "call"),
    [(None, ': manager.tune("keepalive-timeout", 900)'), ("makeflow", ": makeflow --keepalive-timeout=900")],
)
def test_workers_dropped_by_the_keepalive_check_need_longer_to_answer(application, call):
    dropped = retries(8, Cause.KEEPALIVE, since_success=8, excess=Excess("wall_time", 30))
    finding = first(read(run(category(waiting=4), retried=[dropped], application=application)))
    assert "keepalive check. They had 30 s." in finding.summary
    assert finding.advice.endswith(f"longer to answer{call}")


@pytest.mark.parametrize("engine", ["wq", "vine"])
@pytest.mark.parametrize("size", [{}, {"cores": 1}, {"cores": 1, "disk": 50}])
def test_worker_with_no_disk_has_no_room(engine, size):
    status = report(queue([waiting(20, **size)], [worker(disk=0)], engine))
    assert (verdict(status), first(status).resources, first(status).command) == ("stuck too-big", ("disk",), None)
    assert "its only worker has 0 MB of free disk" in first(status).summary
    assert "has room" not in first(status).summary + first(status).advice


def test_worker_with_no_disk_does_not_hide_that_the_others_are_full():
    state = queue([waiting(20, cores=1), running(8)], [worker(disk=0), worker(tasks=8)])
    assert verdict(report(state)) == "busy workers-full"


@pytest.mark.parametrize(
    ("last_finish", "brief", "advice"),
    [
        (NOW - 500, "tasks 4 and 12 hang", "The tasks hang, and not their workers."),
        (NOW - 600, "work has stopped finishing", "Nothing shows whether"),
    ],
    ids=["their worker went on", "it stopped with them"],
)
def test_tasks_that_hang_are_named_and_a_worker_that_went_on_is_not_blamed(last_finish, brief, advice):
    attempt = Attempt("id-node", "node", NOW - 600, None, "running")
    examples = {task: LoggedTask(task, "work", (attempt,), 1) for task in (12, 4)}
    examples[5] = LoggedTask(5, "work", (replace(attempt, outcome="succeeded"),), 1)
    work = category(running=2, succeeded=38, run_times=RunTimes(1, 1, 1), last_success=last_finish - 1, waiting=1)
    host = node(running=2, oldest=NOW - 600, oldest_category="work", last_finish=last_finish)
    finding = found(read(run(work, workers=[host], examples=examples)), "stalled")
    assert (finding.task_ids, finding.brief, finding.advice.startswith(advice)) == ((4, 12), brief, True)
    assert "They are tasks 4 and 12." in finding.summary


def behind(large, engine="wq"):
    return queue([waiting(large, "large", cores=16), waiting(200, "small", cores=1)], [worker()], engine)


@pytest.mark.parametrize(
    ("large", "engine", "cause"), [(3000, "wq", "queue-order"), (20, "wq", None), (3000, "vine", None)]
)
def test_work_queue_does_not_reach_tasks_behind_many_that_fit_nowhere(large, engine, cause):
    finding = found(report(behind(large, engine)), "not-dispatched")
    assert (finding.cause, "have the manager look further" in finding.advice) == (cause, bool(cause))


@pytest.mark.parametrize("log_comes_first", [True, False])
def test_log_gives_the_sizes_where_the_task_list_is_too_long_to_fetch(log_comes_first):
    manager, lists = behind(3000)
    state = manager, replace(lists, groups=None, task_cost=0.3)
    log = run(category("large", waiting=3000), category("small", waiting=200), groups=lists.groups)
    watch = Watch()
    watch.ask(state, times=2)
    status = beside_log(state, log) if log_comes_first else read(log, watch)
    assert [(one.code, one.category, one.cause) for one in status.findings] == [
        ("too-big", "large", None),
        ("not-dispatched", "small", "queue-order"),
    ]


def test_categorys_own_request_counts_where_the_log_has_only_the_largest_workers_size():
    declared = (Category("work", TaskCounts(3000, 0), Resources(memory=64_000)),)
    manager, lists = queue([waiting(3000, memory=16_000)], [worker()], categories=declared)
    log = run(category(waiting=3000), groups=lists.groups)
    assert "64 GB" in first(beside_log((manager, replace(lists, groups=None, task_cost=0.3)), log)).summary


@pytest.mark.parametrize(
    ("starts", "cause"),
    [
        ((NOW + 3000, NOW + 3000), "start-time"),
        ((0, NOW + 3000), None),
        ((NOW - 9, NOW - 9), None),
        ((0, 0), None),
        (None, None),
    ],
    ids=["all have one", "some have one", "it has passed", "none has one", "not known"],
)
def test_start_time_is_named_only_where_the_log_shows_it(starts, cause):
    status = beside_log(HELD, run(category(waiting=10, start_times=starts)))
    assert (first(status).cause, status.state.word) == (cause, "busy" if cause else "stuck")
    assert ("start time" in first(status).advice) == bool(cause)


@pytest.mark.parametrize(("activity", "code"), [("waiting", "not-dispatched"), ("internal", "workers-full")])
def test_tasks_that_flow_on_one_core_of_eight_do_not_wait_for_room(activity, code):
    def flowing(step):
        groups = [waiting(99 - step, cores=1), running(1)]
        return queue(groups, [worker(tasks=1, done=step)], succeeded=step, time=((activity, 2.0 * step),))

    finding = first(watched(flowing(1), flowing(2)))
    assert (finding.code, "for room" in finding.summary) == (code, False)


@pytest.mark.parametrize(
    ("attempts", "code", "said"),
    [(2, "not-dispatched", "to be sent again, after 2 lost attempts (out of disk)"), (3, "retrying", "out of disk")],
)
def test_task_that_keeps_running_out_of_disk_is_not_said_to_have_room(attempts, code, said):
    lost = retries(attempts, Cause.DISK, unfinished=1, most=attempts, same_limit=attempts - 1)
    finding = first(
        beside_log(queue([waiting(1, cores=1)], [worker()], "vine"), run(category(waiting=1), retried=[lost]))
    )
    assert (finding.code, said in finding.summary, "has room" in finding.summary) == (code, True, False)


@pytest.mark.parametrize(
    ("tries", "rules", "code", "said"),
    [(6, 1, "few-failures", '1 of 12 "work" rules exited'), (30, 10, "failing", '10 of 21 "work" rules exited')],
)
def test_makeflows_rule_counts_once_however_often_it_is_tried(tries, rules, code, said):
    work, journal = category(running=1, succeeded=11, failed=tries), Rules(NOW, 1, 11, 0, 40, failing=rules)
    status = read(run(work, failed=[failures(tries)], application="makeflow", rules=journal))
    assert (first(status).code, first(status).summary.startswith(said), status.run.failed) == (code, True, rules)


def test_tasks_that_share_a_worker_are_not_said_to_take_a_whole_one():
    assert verdict(report(queue([waiting(50), running(8)], [worker(tasks=8)]))) == "busy workers-full"


@pytest.mark.parametrize(
    ("application", "configured", "where"),
    [
        ("parsl", ("max-workers",), "raise max_workers in TaskVineFactoryConfig."),
        (None, ("max-workers",), "factory.max_workers."),
        ("parsl", (), "raise -W."),
    ],
)
def test_factorys_limit_is_raised_where_it_was_set(application, configured, where):
    local = LocalFactory(8, "vine", "vine_factory", configured=configured, project="genome")
    watch = on_this_machine(local, application=application)
    state = queue([waiting(9, cores=1), running(8)], [worker(tasks=8)], "vine")
    watch.catalog(state, factories=[replace(factory(submitted=1, max_workers=1), engine="vine")], after=0)
    assert first(watch.ask(state)).summary.endswith(where)


@pytest.mark.parametrize(
    ("doing", "said", "blames_wait_0"),
    [("lock", "waiting for a lock", False), ("suspended", "is suspended", False), ("awake", "is not blocked", True)],
)
def test_blocked_application_is_told_from_one_that_only_polls(doing, said, blames_wait_0):
    finding = first(on_this_machine(doing=doing).read(Trouble(NOW + 5, KEY, "silent", "no reply in 5 s")))
    assert (said in finding.summary, "wait(0)" in finding.advice) == (True, blames_wait_0)


@pytest.mark.parametrize(
    ("application", "bad_host", "advice"),
    [(None, "bad", "Next time, block it"), ("makeflow", "bad", "Next time, exclude it"), (None, "good", "Before the")],
)
def test_advice_on_an_ended_run_is_for_the_next(application, bad_host, advice):
    bad = node(bad_host, id="bad", failed=30, failed_in_a_row=30, main_failure="0", last_finish=NOW - 1)
    work = category(succeeded=60, failed=30)
    log = run(work, workers=[node("good", succeeded=60), bad], failed=[failures(30)], application=application)
    assert found(read(replace(log, exited=True), alive=False), "bad-worker").advice.startswith(advice)


def test_calls_that_wait_for_a_slot_are_not_told_that_a_worker_has_room():
    groups = [waiting(10, library="lib"), running(4, library="lib"), running(1, library="lib", is_library=True)]
    assert first(report(queue(groups, [worker(tasks=5, libraries=1)], "vine", succeeded=9))).advice.startswith(
        "To go faster"
    )


def test_brief_puts_a_long_category_last():
    assert brief("assemble", "needs more memory") == "assemble needs more memory"
    assert brief("assemble-the-genome", "needs more memory") == "needs more memory: assemble-the-genome"
