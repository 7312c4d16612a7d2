"""What is said of a manager that has ended, and what keeps a quiet one from being called ended."""

import pytest

from tests.diagnosis.logged import category, node, read, run
from tests.diagnosis.scene import (
    NOW,
    TARGET,
    Watch,
    asked,
    first,
    queue,
    running,
    summary,
    verdict,
    waiting,
    worker,
)
from wqtop.model.local import LocalManager, ProcessesReading
from wqtop.model.log import Counts

FULL = queue([waiting(10, cores=1), running(8)], [worker(tasks=8)])
LAST = queue([running(1)], [worker(tasks=1)], succeeded=50)
RELEASED = {"joined": 3, "released": 3}
PROCESS = LocalManager(7, "wq", "fit.py", "/data", address=TARGET.host, port=TARGET.port)
QUIET = run(category(running=2), workers=[node(running=2)], last=NOW - 900)


def processes(watch, *managers):
    return watch.read(ProcessesReading(watch.now + 1, "processes", managers, addresses=(TARGET.host,)))


def refused(state):
    return asked(state).fail("refused")


@pytest.mark.parametrize(
    ("end", "brief", "outcome", "advice"),
    [
        (
            lambda: refused(FULL),
            "ended, 18 last seen unfinished",
            "18 tasks were unfinished at the last reading.",
            "tell how it ended",
        ),
        (
            lambda: refused(LAST),
            "ended, outcome unknown",
            "1 task was unfinished at the last reading, and may",
            "status",
        ),
        (lambda: refused(queue()), "ended", "No task was unfinished at the last reading.", "exit status"),
        (lambda: read(run(category(succeeded=5), exited=True)), "exited", "Finished.", ""),
        (lambda: read(run(category(running=2), exited=True)), "exited with 2 tasks left", "It left 2 tasks", "output"),
        (lambda: read(QUIET, alive=False), "died with 2 tasks left", "It left 2 tasks", "output"),
    ],
)
def test_end_is_told_with_what_is_known_of_the_outcome(end, brief, outcome, advice):
    finding = first(end())
    assert (finding.brief, outcome in finding.summary, advice in finding.advice) == (brief, True, True)


def test_results_that_were_never_collected_are_left_too():
    assert first(read(run(tasks=Counts(uncollected=3), exited=True))).tasks == 3


def test_released_workers_are_an_exit_only_once_the_port_is_shut():
    watch = Watch()
    likely = first(watch.catalog(queue([waiting(10)], counts=RELEASED)))
    assert (likely.cause, likely.certain, first(watch.fail("refused")).cause) == (None, False, "exited")


def test_manager_that_released_some_workers_or_did_so_earlier_has_not_ended():
    assert not summary(queue([running(1)], [worker(tasks=1)], counts=RELEASED)).ended
    watch = Watch()
    watch.catalog(queue([running(1)], [worker(tasks=1)], counts=RELEASED))
    assert not watch.catalog(queue([waiting(1)], counts=RELEASED)).ended
    assert first(refused(queue([waiting(500)], counts=RELEASED))).cause is None


def test_old_record_of_the_last_tasks_is_not_taken_for_a_finish():
    assert verdict(summary(LAST, age=900)) == "warning stale"


@pytest.mark.parametrize("started", [NOW, None], ids=["it had only begun", "its age is unknown"])
def test_large_queue_cannot_have_finished_within_moments(started):
    assert verdict(refused(queue([waiting(500)], [worker()], started=started))) == "warning stale"


def test_queue_that_was_draining_fast_may_have_finished():
    state = queue([waiting(50), running(8)], [worker(tasks=8)], succeeded=900, time=(("waiting", 100),))
    assert verdict(refused(state)) == "idle stale"


def test_end_is_told_without_the_last_record_if_the_catalog_is_not_heard_for_long():
    watch = Watch()
    watch.catalog(FULL)
    watch.ask(FULL)
    watch.fail("refused")
    watch.fail("refused", after=15)
    assert watch.told == ["ended"]


def test_process_that_ends_before_it_ever_answered_has_ended():
    watch = Watch()
    processes(watch, PROCESS)
    assert processes(watch).ended


def test_log_that_is_still_being_read_does_not_show_a_death():
    assert not read(run(category(running=2), progress=0.5), alive=False).ended


@pytest.mark.parametrize(
    "sign",
    [
        pytest.param(lambda watch: processes(watch, PROCESS), id="its process runs"),
        pytest.param(lambda watch: watch.fail("password"), id="it accepts connections"),
        pytest.param(lambda watch: (watch.catalog(FULL), watch.fail("unreachable")), id="it reports to a catalog"),
        pytest.param(lambda watch: watch.ask(FULL), id="it answers"),
    ],
)
def test_quiet_log_is_no_end_beside_a_sign_of_life(sign):
    sign(watch := Watch())
    assert not read(QUIET, watch, alive=None).ended


def test_quiet_log_is_no_end_if_its_writer_runs_but_is_beside_an_old_record():
    assert not read(QUIET, alive=True).ended
    watch = Watch()
    watch.catalog(FULL, age=900)
    watch.fail("unreachable")
    assert read(QUIET, watch, alive=None).ended


def test_closed_port_is_the_end_although_the_log_has_only_just_gone_quiet():
    watch = asked(FULL)
    watch.fail("refused")
    assert not read(run(category(running=2)), watch, alive=None).ended
    assert watch.fail("refused", after=15).ended


@pytest.mark.parametrize(("cause", "advice"), [("password", "only in its log"), ("refused", "on its own machine")])
def test_advice_on_an_unreachable_manager_suits_the_cause(cause, advice):
    assert advice in first(Watch().fail(cause)).advice


def test_silence_is_told_of_a_manager_that_may_have_got_tasks_since_it_answered():
    assert verdict(asked(queue()).fail("silent")) == "warning not-answering"


def test_script_that_returns_without_closing_its_log_is_not_said_to_have_died():
    assert first(read(run(category(succeeded=5)), alive=False)).cause is None


def test_manager_whose_first_connection_fails_is_unreachable_at_once_but_not_beside_its_log():
    watch = Watch()
    assert verdict(watch.fail("unreachable")) == "warning unreachable"
    read(run(category(running=2), workers=[node(running=2)]), watch)
    assert verdict(watch.fail("unreachable", after=60)) == "running"


def test_manager_that_had_no_workers_and_falls_silent_still_has_none():
    assert verdict(asked(queue([waiting(5)])).fail("silent")) == "stuck no-workers not-answering"


def test_manager_with_a_password_is_not_silent():
    watch = Watch()
    watch.fail("password")
    assert verdict(read(run(category(waiting=5), groups=(waiting(5),)), watch)) == "stuck no-workers"


def test_process_that_has_only_just_gone_is_no_end_before_the_rest_of_its_log():
    watch = asked(FULL)
    processes(watch, PROCESS)
    read(run(category(running=2), last=NOW - 900), watch, alive=None)
    processes(watch)
    assert not read(QUIET, watch, alive=None).ended


def test_part_of_a_log_does_not_tell_how_many_tasks_were_left():
    watch = asked(FULL)
    assert first(read(run(category(running=2), start_missing=True), watch, alive=False)).tasks == 18


def test_last_record_after_the_process_has_gone_is_a_certain_exit():
    watch = Watch()
    watch.catalog(FULL)
    processes(watch, PROCESS)
    processes(watch)
    assert first(watch.catalog(queue(counts=RELEASED))).cause == "exited"


def test_run_that_left_nothing_gets_no_advice_to_start_again():
    assert first(read(run(category(succeeded=5), exited=True))).advice == ""


def test_old_record_is_an_end_beside_a_part_of_a_log_whose_writer_is_unknown():
    watch = Watch()
    watch.catalog(FULL, age=900, after=1)
    assert "no word for" in first(read(run(category(running=2), start_missing=True), watch, alive=None)).summary


def test_death_that_a_part_of_a_log_shows_is_no_possible_finish():
    assert verdict(read(run(category(running=1), start_missing=True), asked(LAST), alive=False)) == "warning stale"
