"""From findings to a verdict: what overrules what, since when it is stuck, and how it is told after the end."""

import pytest

from tests.diagnosis.logged import category, failures, node, read, run
from tests.diagnosis.scene import NOW, Watch, first, found, queue, report, running, verdict, waiting, worker
from tests.diagnosis.test_flow import makeflow, parsl, process
from tests.diagnosis.test_views import seen
from tests.quotes.test_findings import with_traceback
from wqtop.model import State

TOO_BIG = waiting(5, "big", cores=64, since=NOW - 900)


def test_finding_on_one_category_leaves_the_other_waiting_tasks_their_own():
    status = report(queue([TOO_BIG, waiting(9, cores=1), running(8)], [worker(tasks=8)], succeeded=9))
    assert [(one.code, one.categories, one.tasks) for one in status.findings] == [
        ("too-big", ("big",), 5),
        ("workers-full", ("work",), 9),
    ]


def test_cause_that_changes_does_not_begin_the_wait_anew():
    watch = Watch()
    watch.ask(queue([], [worker()]))
    began = watch.now + 60
    watch.ask(queue([waiting(5, "big", cores=64)], [worker()]), after=60, times=4)
    status = watch.ask(queue([waiting(5, "big", cores=64)], counts={"joined": 1, "lost": 1}))
    assert (verdict(status), status.since) == ("stuck no-workers", began)


def test_tasks_that_were_served_for_a_while_get_the_grace_again():
    watch = Watch()
    watch.ask(queue([waiting(5, cores=16)], [worker()]), after=60, times=4)
    watch.ask(queue([waiting(4, cores=16), running(1)], [worker(16, tasks=1)]))
    assert first(watch.ask(queue([waiting(4, cores=16)], [worker()], succeeded=1))).state is State.PENDING


def test_application_that_has_stopped_is_stuck_since_it_last_moved():
    assert read(parsl(8, 500)).since == NOW - 500


def test_makeflow_with_a_local_rule_is_running_although_its_manager_is_silent():
    watch = Watch()
    watch.fail("silent")
    assert verdict(read(makeflow(300, running_rules=1), watch)) == "running local-rule"


def test_local_rule_does_not_outlast_makeflow():
    status = read(makeflow(300, running_rules=1), alive=False)
    assert [stage.amount for stage in status.flow if stage.place == "tasks"] == [0]


def test_traceback_stays_a_note_beside_a_fault_that_lies_elsewhere():
    log = run(category(running=8, succeeded=5, failed=50), workers=[node()], failed=[failures(50)])
    assert verdict(with_traceback(log, "thread")) == "warning failing traceback"


def test_printed_traceback_is_not_said_to_be_outlived_by_a_run_that_has_ended():
    assert not found(with_traceback(run(category(succeeded=5), exited=True), "printed"), "traceback")


@pytest.mark.parametrize(
    ("state", "code"),
    [
        (queue([TOO_BIG], [worker()]), "too-big"),
        (queue([waiting(5, cores=1)], [worker(host="far")], blocked_hosts=("far",)), "workers-blocked"),
    ],
)
def test_problem_of_a_run_that_has_ended_is_told_in_the_past_and_starts_no_worker(state, code):
    watch = Watch()
    assert found(watch.ask(state, after=60, times=4), code).command
    finding = found(watch.fail("refused"), code)
    assert (finding.state, finding.command) == (State.WARNING, None)
    assert finding.summary.startswith("At its end, 5 ")
    assert finding.advice.startswith("Next time, ")


def test_every_category_with_tasks_left_shares_the_state_of_a_stopped_application():
    status = seen(process("script", "suspended", "signal"), state=queue([running(2)], [worker(tasks=2)]))
    assert [(row.name, row.state) for row in status.categories] == [("work", State.STUCK)]
