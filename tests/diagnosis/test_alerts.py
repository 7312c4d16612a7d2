"""Warnings as events, events that wait for their evidence, and runs that have one port in turn."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.logged import category, failures, read, run
from tests.diagnosis.scene import KEY, NOW, TARGET, Watch, queue, running, waiting, worker
from tests.diagnosis.test_own_managers import FULL, HERE, PROCESS, processes
from wqtop.model import CatalogReading, Cause, ListsReading, SummaryReading
from wqtop.model.failures import Rejections, Rules
from wqtop.model.log import Counts, LogReading
from wqtop.model.quotes import OutputReading, Quote, Speaker
from wqtop.report import check, document, text

WITH_LOG = replace(PROCESS, transactions_log="log")
NO_WORKERS = queue([waiting(10, cores=1)])
ALL_FAILED = run(category(failed=12), failed=[failures(12)], started=NOW + 1, last=NOW + 3, exited=True)


def texts(watch):
    return [(event.name, event.text) for event in watch.snapshot.events]


def answer(watch, state, after=1):
    watch.read(SummaryReading(watch.now + after, HERE, state[0]))
    return watch.read(ListsReading(watch.now, HERE, replace(state[1], clock=watch.now)))


def log(watch, content, alive=None, key=HERE):
    return watch.read(LogReading(watch.now + 1, key, content, alive))


def busy(succeeded=0, failed=0):
    return queue([waiting(500, cores=1), running(8)], [worker(tasks=8)], succeeded=succeeded, failed=failed)


def test_warning_is_told_once_and_so_is_its_recovery():
    watch = Watch()
    for step in range(30):
        watch.ask(busy(failed=10 * step))
    assert watch.told == ["warning"]
    for step in range(200):
        watch.ask(busy(succeeded=100 * step, failed=290))
    assert watch.told == ["warning", "cleared"]


def test_warning_that_gives_way_to_another_has_not_cleared():
    watch = Watch()
    watch.ask(busy(failed=100), times=3)
    for step in range(1, 200):
        status = watch.ask(queue([waiting(5), running(8)], [worker(tasks=8)], succeeded=100 * step, failed=100))
        status = watch.fail("silent", after=1) if step > 3 else status
    assert ("failing" in [one.code for one in status.findings], status.state.word) == (False, "warning")
    assert watch.told == ["warning", "warning"]


def test_warning_that_ends_with_the_queue_has_not_cleared():
    watch = Watch()
    watch.ask(busy(failed=100), times=3)
    watch.ask(queue(succeeded=10_000, failed=100), times=100)
    assert watch.told == ["warning", "finished"]


def test_warning_that_a_long_log_reveals_is_no_news_and_does_not_clear_while_it_loads():
    watch = Watch()
    watch.ask(busy(), times=10)
    failing = run(category(failed=300, running=8), failed=[failures(300)])
    read(replace(failing, progress=0.1, newest_only=True), watch)
    for _ in range(10):
        watch.ask(busy())
        read(run(category(running=8), progress=0.5), watch)
    read(failing, watch)
    assert [(event.kind, event.news) for event in watch.snapshot.events] == [("warning", False)]


def test_warning_comes_with_its_quote():
    watch = Watch()
    quote = Quote("KeyError: 'energy'", 12, "parsl.log", category="work")
    read(run(category(failed=12, running=4), failed=[failures(12)], quotes=(quote,)), watch)
    [event] = watch.snapshot.events
    assert "KeyError: 'energy'" in text.event(event)
    assert "KeyError: 'energy'" in check.check(watch.snapshot.managers, (), "")[1]
    assert document.event(event)["quotes"] == [{"text": "KeyError: 'energy'", "count": 12, "file": "parsl.log"}]


def test_end_waits_for_the_traceback_in_the_output():
    watch = Watch()
    processes(watch, replace(WITH_LOG, outputs=("nohup.out",)))
    log(watch, run(category(running=2)))
    processes(watch)
    log(watch, run(category(succeeded=2), exited=True), alive=False)
    raised = Quote("KeyError: 'energy'", file="nohup.out", speaker=Speaker.EXIT)
    status = watch.read(OutputReading(watch.now + 1, HERE, (raised,), ends_in_traceback=True))
    [event] = watch.snapshot.events
    assert (event.kind, event.text, event.quotes) == ("ended", "exited with a traceback", (raised,))
    assert status.outcome.kind == "failed"


def test_first_event_waits_for_the_log_that_names_its_cause():
    watch = Watch()
    processes(watch, WITH_LOG)
    assert (answer(watch, NO_WORKERS).state.word, watch.told) == ("stuck", [])
    knocks = Rejections(Cause.TLS, 20, NOW - 60, NOW, manager_has_it=True)
    log(watch, run(category(waiting=10), rejected=[knocks], has_debug=True))
    [event] = watch.snapshot.events
    assert "TLS" in event.text


def test_event_is_told_although_its_log_never_comes():
    watch = Watch()
    processes(watch, WITH_LOG)
    answer(watch, NO_WORKERS)
    watch.read(CatalogReading(watch.now + 11, "catalog:9097"))
    assert watch.told == ["stuck"]


def test_end_waits_for_a_log_that_has_not_been_read_yet():
    watch = Watch()
    processes(watch, WITH_LOG)
    answer(watch, queue([running(2)], [worker(tasks=2)]))
    processes(watch)
    log(watch, run(category(succeeded=2), exited=True), alive=False)
    assert texts(watch) == [("genome", "finished: 2 succeeded, 0 failed")]


def test_run_of_a_few_seconds_in_which_all_failed_is_told():
    watch = Watch()
    processes(watch, WITH_LOG)
    processes(watch)
    for _ in range(2):
        log(watch, ALL_FAILED, alive=False)
        watch.now += 1000
    assert [(event.kind, event.news) for event in watch.snapshot.events] == [("warning", True), ("finished", True)]
    assert texts(watch)[1] == ("fit.py (genome)", "finished: 0 succeeded, 12 failed")


def test_makeflow_with_rules_left_has_not_finished():
    watch = Watch()
    read(run(category(running=2), rules=Rules(NOW, 2, 0, 0, 3)), watch)
    blocked = run(category(succeeded=1, failed=1), rules=Rules(NOW, 0, 1, 1, 3))
    for _ in range(30):
        watch.now += 10
        read(blocked, watch)
    read(replace(blocked, exited=True), watch, alive=False)
    assert ("finished" in watch.told, "stuck" in watch.told) == (False, True)
    assert texts(watch)[-1][1] == "ended with 1 rule left"


def test_cancelled_tasks_are_told():
    watch = Watch()
    read(run(category(running=10)), watch)
    read(run(tasks=Counts(cancelled=10), exited=True), watch, alive=False)
    assert texts(watch)[-1][1] == "finished: 0 succeeded, 0 failed, 10 cancelled"


def test_failures_that_cannot_be_seen_are_not_told_as_none():
    watch = Watch()
    watch.ask(busy())
    watch.ask(queue(succeeded=16), times=10)
    assert texts(watch) == [("genome", "finished: 16 done, failures unknown")]


@pytest.mark.parametrize("answers_first", [False, True], ids=["scan first", "answer first"])
def test_six_runs_on_one_port_each_tell_their_own_end(answers_first):
    watch, expected, last_log = Watch(), [], None
    for number in range(1, 7):
        began = watch.now + 1
        state = queue([running(8)], [worker(tasks=8)], project=None, started=began)
        if answers_first and last_log:
            answer(watch, state)
        processes(watch, replace(WITH_LOG, pid=number, name=f"run{number}.py"))
        if last_log:  # it was being read when the port changed hands
            log(watch, last_log, alive=False)
        answer(watch, state)
        last_log = run(category(running=8), pid=number, started=began)
        log(watch, last_log)
        if number % 2:
            last_log = run(category(succeeded=8), pid=number, started=began, exited=True)
        expected.append(
            (f"run{number}.py", "finished: 8 succeeded, 0 failed" if number % 2 else "died with 8 tasks left")
        )
    processes(watch)
    log(watch, last_log, alive=False)
    assert texts(watch) == expected
    assert [one.outcome.kind for one in watch.snapshot.managers] == ["died", "done"] * 3
    told = [document.event(event) for event in watch.snapshot.events]
    assert [(one["manager"], one["pid"]) for one in told] == [(HERE, pid) for pid in range(1, 7)]


@pytest.mark.parametrize("had_answered", [False, True])
def test_dead_run_keeps_its_row_when_a_stranger_takes_its_port(had_answered):
    watch = Watch()
    processes(watch, WITH_LOG)
    if had_answered:
        answer(watch, FULL)
    processes(watch)
    log(watch, run(category(running=8)), alive=False)
    for _ in range(2):
        watch.catalog(queue(project="other", owner="user2", started=NOW + 30))
    rows = [(one.key, one.run.mine, one.outcome and one.outcome.kind, one.run.port) for one in watch.snapshot.managers]
    assert rows == [(KEY, False, None, TARGET.port), (f"{HERE} #1", True, "died", TARGET.port)]


def test_process_that_replaces_its_manager_has_restarted():
    watch = Watch()
    processes(watch, PROCESS)
    answer(watch, queue())
    for _ in range(8):
        status = answer(watch, queue([running(8)], [worker(tasks=8)], started=NOW + 2), after=2)
    assert (watch.told, len(watch.snapshot.managers), status.tasks.running) == (["restarted"], 1, 8)
