"""For how long work has stood still, and what is said of an application that holds it up."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.logged import category, failures, node, read, run
from tests.diagnosis.scene import KEY, NOW, Watch, asked, first, found, queue, report, running, verdict, waiting, worker
from tests.diagnosis.test_flow import amounts, makeflow, parsl, process
from tests.diagnosis.test_views import FULL, reading, seen, task
from wqtop.diagnosis import flow, standstill
from wqtop.model import Cause, Code, Finding, State, Trouble
from wqtop.model.failures import Rejections, Rules, SystemErrors
from wqtop.model.log import Arriving
from wqtop.model.quotes import OutputReading

ONLY_RUNS = queue([running(2, since=NOW - 900)], [worker(tasks=2)])


def quiet(status, place):
    return next(stage.quiet for stage in status.flow if stage.place == place)


def with_views(log, *views):
    watch = Watch()
    read(log, watch)
    return watch.read(reading(*views))


# The picture


def test_tasks_that_wait_for_a_file_are_counted_there_since_the_oldest_transfer_began():
    def fetching(host, seconds, **fields):
        return node(host, running=3, oldest=NOW - 90, fetching=Arriving("big.tar", NOW - seconds), **fields)

    workers = [fetching("a", 60, unstarted=1), fetching("b", 20), node("c", running=3, oldest=NOW - 90)]
    status = read(run(category(running=9, succeeded=5, failed=2), workers=workers, failed=[failures(2)]))
    assert amounts(status) == {"files": 4, "tasks": 5, "results": 7}
    assert quiet(status, "files") == 60


def test_rules_that_run_are_no_longer_held_by_makeflow():
    status = read(makeflow(300, running_rules=2))
    assert amounts(status) == {"application": 10, "tasks": 2, "results": 8}
    assert quiet(status, "application") == 300
    assert first(status).summary == "2 LOCAL rules have run for 5 min, on Makeflow's machine."


def test_rules_that_the_manager_runs_are_not_local():
    log = run(category(running=2), workers=[node()], application="makeflow", rules=Rules(NOW, 2, 0, 0, 2))
    assert amounts(read(log)) == {"tasks": 2}


def test_log_gives_the_time_since_the_latest_of_any_category():
    old = category("old", succeeded=1, last_success=NOW - 900, last_dispatch=NOW - 950)
    new = category("new", succeeded=1, failed=1, last_success=NOW - 80, last_failure=NOW - 40, last_dispatch=NOW - 99)
    status = read(run(old, new))
    assert (quiet(status, "queue"), quiet(status, "tasks"), quiet(status, "results")) == (99, 40, 40)


def test_manager_that_has_never_sent_a_task_has_stood_still_since_its_start():
    status = report(queue([waiting(5)], started=NOW - 600))
    assert (quiet(status, "queue"), quiet(status, "results")) == (status.run.uptime,) * 2


def test_without_a_log_only_the_time_that_was_watched_counts():
    def state(succeeded, runs):
        return queue([running(runs)], [worker(tasks=runs)], succeeded=succeeded)

    watch = Watch()
    status = watch.ask(state(5, 2), after=10, times=3)
    assert (quiet(status, "queue"), quiet(status, "results")) == (20, 20)
    watch.ask(state(5, 3), after=10)
    watch.ask(state(6, 2), after=10)
    status = watch.ask(state(6, 2), after=10)
    assert (quiet(status, "queue"), quiet(status, "results")) == (20, 10)


@pytest.mark.parametrize(("cause", "seconds"), [("silent", 50), ("unreachable", 0)])
@pytest.mark.parametrize("state", [queue([running(2)], [worker(tasks=2)], succeeded=5), queue([waiting(5)])])
def test_nothing_moves_while_a_manager_is_silent_but_it_may_while_it_is_out_of_reach(state, cause, seconds):
    watch = asked(state)
    before, after = watch.snapshot.managers[0], watch.fail(cause, after=50)
    assert [quiet(after, place) - quiet(before, place) for place in ("queue", "results")] == [seconds] * 2


def test_long_tasks_have_run_for_as_long_as_the_newest_of_them():
    groups = [running(1, since=NOW - 3000), running(1, "other", since=NOW - 720)]
    finding = first(report(queue(groups, [worker(tasks=2)])))
    assert (finding.brief, finding.tasks) == ("none finished in 12 min", 2)
    finding = first(Watch().ask(queue(groups, [worker(tasks=2)], succeeded=5), after=60, times=4))
    assert (finding.brief, finding.summary) == ("running for 16 min", "2 tasks have run for 16 min.")


@pytest.mark.parametrize(("usual", "expected"), [(200, "running long-tasks"), (300, "running")])
def test_work_flows_through_a_lull_of_three_times_a_tasks_usual_time(usual, expected):
    state = queue([running(2, since=NOW)], [worker(tasks=2)], succeeded=5, task_seconds=5 * usual)
    assert verdict(Watch().ask(state, after=60, times=13)) == expected


@pytest.mark.parametrize(("doing", "is_offered"), [("computes", True), ("blocked", False)])
def test_more_workers_are_offered_for_long_tasks_that_are_seen_to_move(doing, is_offered):
    assert bool(found(seen(task(1, doing)), "workers-full").command) == is_offered


@pytest.mark.parametrize(
    ("cores", "place", "why"), [(1, "queue", "although a worker has room"), (64, "workers", "and no worker takes them")]
)
def test_tasks_that_wait_in_an_idle_run_are_stuck_even_if_no_rule_knows_why(cores, place, why):
    state = queue([waiting(3, cores=cores, since=NOW - 600), waiting(2, "big", cores=64, since=NOW - 60)], [worker()])
    (finding,) = standstill.last_word(report(state).run, found=[])
    assert (finding.state, finding.place, finding.at_least) == (State.STUCK, place, 604)
    assert finding.summary == f"5 tasks wait, {why}. None has run for 10 min."


def test_work_has_not_stopped_while_the_only_workers_are_new():
    def stop(*ages):
        workers = [worker(started=NOW - age) for age in ages]
        return flow.stop_of(report(queue([waiting(3, cores=1, since=NOW - 600)], workers)).run)

    assert (stop(10), stop(10, 300)) == (None, flow.Stop("queue", 304))


def test_tasks_that_wait_behind_long_ones_have_not_stopped():
    assert verdict(Watch().ask(FULL, after=60, times=5)) == "busy workers-full"


def test_tasks_that_wait_for_their_start_time_or_a_file_have_not_stopped():
    idle = report(queue([waiting(3, cores=1, since=NOW - 600)], [worker()])).run
    by_design = (
        Finding(Code.NOT_DISPATCHED, State.BUSY, "", "", "", cause="start-time"),
        Finding(Code.TRANSFERRING, State.BUSY, "", "", ""),
    )
    assert [list(standstill.last_word(idle, [finding])) for finding in by_design] == [[], []]


def test_tasks_of_unknown_age_have_stood_still_for_as_long_as_they_were_watched():
    status = Watch().ask(queue([waiting(3, cores=1)], [worker()]), after=60, times=4)
    assert flow.stop_of(status.run) == flow.Stop("queue", 180)


def test_long_task_that_is_seen_into_is_left_to_its_view():
    assert verdict(seen(task(1, "blocked", seconds=5), state=ONLY_RUNS)) == "running"


def test_long_task_after_failures_alone_is_not_said_to_be_the_first():
    log = run(category(running=1, failed=1, last_dispatch=NOW - 600), workers=[node()], failed=[failures(1)])
    assert found(read(log), "long-tasks").summary == "1 task has run for 10 min; none has succeeded yet."


# The application


def test_makeflow_that_stands_still_is_told_with_its_rules_left():
    finding = first(read(makeflow(3000, running_rules=0)))
    assert finding.summary == "12 rules are left, and the application has moved none for 50 min."


def test_application_has_not_stopped_while_its_results_are_recent():
    assert verdict(read(replace(makeflow(100, 0), rules=Rules(NOW - 3000, 0, 8, 0, 20)))) == "idle"


def test_makeflow_whose_rules_are_all_complete_is_idle_however_long():
    assert verdict(read(replace(makeflow(3000, 0), rules=Rules(NOW - 3000, 0, 8, 0, 8)))) == "idle"


def test_blocked_script_is_told_with_what_it_waits_for_unless_that_may_time_out():
    script = process("script", "blocked", "lock")
    finding = first(seen(script, state=queue(succeeded=9)))
    assert finding.summary == "The application (pid 7) has been blocked for 3 min. It waits for a lock."
    script = replace(script, wait=replace(script.wait, may_time_out=True))
    assert verdict(seen(script, state=queue(succeeded=9))) == "idle"


BLOCKED_RULE = process("rule", "blocked", "fifo", seconds=600)


def test_local_rule_that_is_blocked_is_a_warning():
    status = with_views(makeflow(900, running_rules=1), replace(process("rule", "gone"), pid=6), BLOCKED_RULE)
    assert verdict(status) == "warning no-progress local-rule"
    assert first(status).summary.startswith("A LOCAL rule (pid 7) has used no CPU for 10 min. It waits for a named")


@pytest.mark.parametrize(
    "other",
    [
        process("rule", "computes"),
        process("rule", "blocked", "fifo", seconds=20),
        replace(BLOCKED_RULE, wait=replace(BLOCKED_RULE.wait, may_time_out=True)),
    ],
    ids=["computes", "has only begun to wait", "may time out"],
)
def test_blocked_local_rule_is_no_stop_while_another_may_go_on(other):
    status = with_views(makeflow(900, running_rules=2), BLOCKED_RULE, replace(other, pid=8))
    assert verdict(status) == "running local-rule"


def test_local_rules_are_counted_and_timed_by_their_processes_where_those_are_seen():
    old = process("rule", "computes")
    status = with_views(makeflow(900, running_rules=3), old, replace(old, pid=8, started=NOW - 300))
    assert first(status).summary == "2 LOCAL rules have run for 5 min, on Makeflow's machine."


def with_rules(seconds=300, runs=0, failed=1, complete=8, **fields):
    rules = Rules(NOW - seconds, runs, complete, failed, total=20)
    return read(replace(makeflow(seconds, runs), rules=rules, **fields))


def test_makeflow_whose_rules_wait_for_a_failed_one_is_stuck_since_the_last_one_ran():
    assert (verdict(with_rules()), with_rules().since) == ("stuck rules-left", NOW - 300)
    assert first(with_rules()).brief == "1 rule failed, 11 cannot run"
    assert verdict(with_rules(seconds=60)) == "pending rules-left"


@pytest.mark.parametrize(
    "fields", [{"seconds": 5}, {"runs": 1}, {"complete": 19}], ids=["it may be retried", "others run", "none is left"]
)
def test_failed_rule_alone_does_not_stop_makeflow(fields):
    assert not found(with_rules(**fields), "rules-left")


@pytest.mark.parametrize(("failed", "advice"), [(1, "Once the rule is fixed, run"), (0, "To go on, run")])
def test_makeflow_that_has_ended_with_rules_left_is_to_be_run_again(failed, advice):
    status = with_rules(failed=failed, exited=True)
    assert (status.state, found(status, "rules-left").advice.startswith(advice)) == (State.WARNING, True)
    assert found(status, "stale").summary == "The manager has exited."


def test_makeflow_has_finished_only_if_it_completed_its_rules_and_was_not_aborted():
    status = with_rules(failed=0, complete=20, exited=True)
    assert (verdict(status), first(status).summary) == ("idle stale", "Finished.")
    aborted = read(replace(makeflow(5, 0), rules=Rules(NOW, 0, 20, 0, 20, aborted=True)))
    assert "aborted" in first(aborted).summary


def test_apps_without_a_result_are_no_fault_once_the_manager_has_closed_in_order():
    assert verdict(read(replace(parsl(8, 5), exited=True), alive=False)) == "idle stale"


def test_log_that_is_cut_short_does_not_say_how_the_run_ended():
    finding = found(read(run(category(running=2), end_missing=True), alive=False), "stale")
    assert (finding.brief, finding.certain) == ("likely ended, its log is cut short", False)


@pytest.mark.parametrize(
    ("failed", "left", "exited", "raised", "place"),
    [
        (2, 0, True, True, "results"),
        (0, 0, True, True, "application"),
        (2, 5, False, False, "application"),
        (2, 0, True, False, None),
    ],
    ids=["it raises after failures", "it raises by itself", "it is killed", "it goes on to its end"],
)
def test_end_is_put_down_to_failed_tasks_only_if_the_application_gave_up(failed, left, exited, raised, place):
    log = run(category(waiting=left, succeeded=90, failed=failed), failed=[failures(2)] * bool(failed), exited=exited)
    watch = Watch()
    read(log, watch)
    watch.read(OutputReading(NOW, KEY, ends_in_traceback=raised))
    finding = found(read(log, watch, alive=False), "stale")
    assert (finding.place, "tasks that failed" in finding.advice) == (place, place == "results")


@pytest.mark.parametrize(("exited", "place"), [(True, "workers"), (False, "application")])
def test_application_that_gives_up_as_no_worker_can_join_has_ended_at_that_place(exited, place):
    rejected = Rejections(cause=Cause.PROTOCOL, count=9, first=NOW - 60, last=NOW)
    status = read(run(category(waiting=5), rejected=[rejected], exited=exited), alive=False)
    assert found(status, "no-workers").cause is Cause.PROTOCOL
    assert (first(status).code, first(status).place) == ("stale", place)


def test_error_of_the_managers_machine_is_told_in_the_systems_words():
    finding = first(read(run(category(waiting=5), system_errors={"EMFILE": SystemErrors(5, NOW)})))
    assert finding.brief == "manager error: Too many open files"
    assert finding.advice == "Its debug log says what it was doing."


# A silent manager


def silent(*views, state=FULL, after=2, held_back=False):
    watch = asked(state, state)
    watch.now += after
    watch.read(replace(reading(*views), at=watch.now))
    return watch.read(Trouble(watch.now, KEY, "silent", "no answer", held_back=held_back))


@pytest.mark.parametrize(("seconds", "state"), [(200, State.STUCK), (20, State.WARNING)])
def test_suspended_manager_is_stuck_after_the_grace(seconds, state):
    finding = first(silent(process("manager", "suspended", "signal", seconds=seconds)))
    assert (finding.code, finding.state, finding.command) == ("not-answering", state, "kill -CONT 7")


@pytest.mark.parametrize(("wait", "told"), [("clock", "asleep"), ("socket", "waiting for a connection")])
def test_silent_manager_is_told_with_what_its_process_waits_for(wait, told):
    finding = first(silent(process("manager", "blocked", wait)))
    assert (finding.brief, finding.summary) == (
        f"not answering: {told}",
        f"The manager has given no answer. Its process is {told}.",
    )


@pytest.mark.parametrize(
    ("view", "state", "expected"),
    [
        (task(1, "computes"), ONLY_RUNS, "running not-answering"),
        (task(1, "gone"), ONLY_RUNS, "warning not-answering"),
        (task(1, "computes"), FULL, "warning not-answering"),
        (replace(task(1, "computes"), started=NOW - 60), FULL, "busy workers-full not-answering"),
    ],
    ids=["all its tasks run", "a result lies there", "tasks wait", "one was sent lately"],
)
def test_silence_is_only_a_note_while_it_is_seen_to_hold_up_no_task(view, state, expected):
    assert verdict(silent(view, state=state)) == expected


def test_manager_whose_queue_of_connections_is_filling_gets_no_grace():
    status = silent(replace(task(1, "computes"), started=NOW - 60), held_back=True)
    assert (status.state, "wqtop adds no connection" in first(status).summary) == (State.WARNING, True)


@pytest.mark.parametrize(("age", "state"), [(100, State.PENDING), (130, State.WARNING)])
def test_fresh_record_of_a_silent_manager_that_has_sent_nothing_only_delays_the_warning(age, state):
    watch = Watch()
    watch.catalog(queue([waiting(5)], [worker()], started=NOW - age), age=age)
    assert found(watch.fail("silent"), "not-answering").state is state


def test_manager_with_long_tasks_that_has_only_just_fallen_silent_has_not_stopped():
    watch = Watch()
    for _ in range(10):
        watch.catalog(ONLY_RUNS)
    assert verdict(watch.fail("silent")) == "running not-answering"


def test_silent_manager_that_runs_none_of_its_tasks_has_stopped_however_fresh_its_record():
    watch = Watch()
    for _ in range(10):
        watch.catalog(queue([waiting(5, cores=1)], [worker()], succeeded=5))
    stop = flow.stop_of(watch.fail("silent").run)
    assert stop == flow.Stop("application", 542)


def test_silence_is_a_note_for_a_grace_after_the_last_record():
    def after(seconds):
        watch = Watch()
        watch.catalog(FULL, age=seconds)
        return found(watch.fail("silent"), "not-answering").state

    assert (after(110), after(130)) == (State.NOTE, State.WARNING)
