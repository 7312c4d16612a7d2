"""Managers, workers and logs of which a fact is missing, or that come in an unusual mix."""

import pytest
from msgspec.structs import replace

from tests.diagnosis import logged
from tests.diagnosis.scene import NOW, asked, first, found, queue, report, running, verdict, waiting, worker
from wqtop.model import Category, Lists, Manager, Resources, Source, TaskCounts
from wqtop.model.options import Options
from wqtop.run.history import History
from wqtop.run.merge import merge
from wqtop.run.observations import Figures, Observations

QUIET = logged.run(logged.category(running=1), last=NOW - 600)


def merged(manager=None, **observed):
    manager = manager or queue()[0]
    figures = Figures(manager, Source.LIVE, NOW)
    return merge(Observations("key", figures=figures, history=History(manager), **observed), Options())


@pytest.mark.parametrize(
    "facts",
    [
        pytest.param({"log": QUIET, "process_ended": NOW}, id="its process is gone"),
        pytest.param({"log": QUIET, "closed_at": NOW}, id="its port is closed"),
        pytest.param({"log": QUIET, "log_says_alive": False}, id="nothing holds its log open"),
        pytest.param({"log": replace(QUIET, exited=True)}, id="its log has a closing line"),
    ],
)
def test_time_in_a_log_stops_at_its_last_line_once_the_manager_is_gone(facts):
    assert merged(**facts).clock == NOW - 600


def test_time_in_a_log_runs_on_while_the_manager_is_too_busy_to_answer():
    assert merged(log=QUIET, log_heard=NOW + 90).clock == NOW + 90


def test_older_worker_list_counts_the_machines_if_the_summary_does_not():
    manager, _ = queue()
    manager = replace(manager, workers=replace(manager.workers, machines=None))
    assert merged(manager, lists=Lists((worker(),)), lists_heard=NOW - 30).machines == 1


def test_task_counts_that_are_unknown_stay_so_beside_a_library_and_after_the_end():
    assert merged(Manager(categories=(Category("work", TaskCounts(), libraries=1),))).tasks == TaskCounts()


def test_worker_that_has_just_joined_does_not_excuse_one_that_has_long_had_room():
    state = queue([waiting(9, cores=1, since=NOW - 900)], [worker(started=NOW), worker()])
    assert verdict(report(state)) == "stuck not-dispatched"


def placed(group, *workers, engine="wq"):
    (fit,) = report(queue([group], workers, engine)).run.waiting
    return fit


def test_worker_that_holds_only_an_idle_library_has_room():
    assert placed(waiting(1, cores=4), worker(tasks=1, each=(8, 16_000, 0, 0), libraries=1), engine="vine").room


def test_worker_that_has_not_told_its_size_has_no_room_even_for_a_task_that_requests_nothing():
    assert not placed(waiting(1), worker(0, 0, 0)).room


def test_memory_that_a_busy_worker_does_not_report_rules_nothing_out():
    assert placed(waiting(1, cores=1, memory=1000), worker(memory=None, tasks=1)).room


def test_what_a_full_foreman_lacks_most_is_judged_by_its_workers_and_not_by_their_sum():
    largest = Resources(4, 16_000, 50_000, 0)
    foreman = worker(64, 64_000, tasks=16, each=(4, 4000, 0, 0), largest=largest, machines=16)
    assert placed(waiting(1, cores=2, memory=4000), foreman).lacking == ("cores",)


def test_finding_is_about_past_failures_only_if_the_log_has_its_cause():
    failing = logged.category(running=1, failed=60)
    status = logged.read(logged.run(failing, failed=[logged.failures(60)], retried=[logged.retries(1)]))
    assert status.run.has_attempts_that_ended_by(first(status).cause)
    assert not status.run.has_attempts_that_ended_by(None)
    assert not status.run.has_attempts_that_ended_by("queued")
    assert not merged().has_attempts_that_ended_by(first(status).cause)


def with_bad_workers(*hosts, elsewhere=0, **fields):
    """Each has failed 60 tasks, and the worker on the host "good" has failed `elsewhere`."""
    good = logged.node("good", id="first", succeeded=400, failed=elsewhere, main_failure="0", last_finish=NOW - 1)
    bad = [logged.node(host, failed=60, failed_in_a_row=60, main_failure="0", last_finish=NOW - 1) for host in hosts]
    by_host = {"good": elsewhere} | dict.fromkeys(hosts, 60)
    total = sum(by_host.values())
    work = logged.category(running=1, succeeded=400, failed=total)
    return logged.run(work, workers=[good, *bad], failed=[logged.failures(total, hosts=by_host)], **fields)


def test_bad_host_does_not_account_for_the_failures_on_other_hosts():
    assert verdict(logged.read(with_bad_workers("bad", elsewhere=50))) == "warning bad-worker failing"


def test_bad_worker_beside_a_good_one_on_its_host_accounts_for_its_own_failures():
    assert verdict(logged.read(with_bad_workers("good"))) == "warning bad-worker"


def test_two_hosts_that_have_been_blocked_are_told_in_the_plural():
    watch = asked(queue([running(1)], [worker(tasks=1)], blocked_hosts=("a", "b")))
    assert found(logged.read(with_bad_workers("a", "b"), watch), "bad-worker").summary.endswith("They are blocked now.")


def test_host_is_not_said_to_be_blocked_now_once_the_manager_has_died():
    watch = asked(queue([running(1)], [worker(tasks=1)], blocked_hosts=("a",)))
    status = logged.read(with_bad_workers("a", start_missing=True), watch, alive=False)
    assert (status.run.manager.blocked_hosts, found(status, "bad-worker").state.word) == (("a",), "warning")


def test_worker_that_is_listed_without_a_name_is_to_be_blocked_by_its_address():
    watch = asked(queue([running(1)], [worker(tasks=1, host=None)]))
    assert "block_host('10.1.0.0')" in found(logged.read(with_bad_workers("10.1.0.0"), watch), "bad-worker").advice
