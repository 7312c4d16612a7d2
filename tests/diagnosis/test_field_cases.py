"""Situations from real runs in which the plain reading of the evidence misleads."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.logged import category, failures, node, read, retries, run
from tests.diagnosis.scene import NOW, Watch, first, found, queue, report, running, verdict, waiting, worker
from wqtop.model import Cause
from wqtop.model.log import Departure, LogReading
from wqtop.run.history import Lifetimes


def swallowed(*, peers_began=NOW - 500, peer_host="good", failing_for=100):
    """One node fails 300 tasks, while four that take hours run on its peer."""
    failed = failures(300, last=NOW - 500 + failing_for, hosts={"bad": 300}, host_count=1)
    bad = node("bad", failed=300, failed_in_a_row=300, main_failure="0", last_finish=failed.last)
    peer = node(peer_host, id="peer", running=4, oldest=peers_began, oldest_category="work")
    return read(run(category(running=4, failed=300), workers=[bad, peer], failed=[failed]))


def test_bad_node_is_named_before_any_long_task_has_succeeded():
    status = swallowed()
    assert (verdict(status), first(status).hosts, first(status).certain) == ("warning bad-worker", ("bad",), False)
    assert "the others failed 0 and have run 4 for far longer" in first(status).summary
    assert "block_host('bad')" in first(status).advice


def test_host_on_which_long_tasks_run_is_not_to_be_blocked():
    finding = first(swallowed(peer_host="bad"))
    assert (finding.code, "block_host" in finding.advice) == ("bad-worker", False)


@pytest.mark.parametrize(
    "fields",
    [{"peers_began": NOW - 900}, {"peers_began": NOW - 10}, {"peers_began": NOW - 60, "failing_for": 499}],
    ids=["began before the fault", "only just began", "may yet fail"],
)
def test_running_tasks_that_prove_nothing_blame_no_node(fields):
    status = swallowed(**fields)
    assert verdict(status) == "warning failing"
    assert "All ran on bad" in first(status).summary


def departing(ages, *, together=False, watch=None, lost=None, **fields):
    gone = []
    for turn, age in enumerate(ages):
        left = NOW if together else NOW - turn * (age + 3)
        gone.append(node(f"n{turn}", joined=left - age, left=left, why_left=Departure.LOST, lost=4))
    lost = lost or retries(12, worker_left=True, since_success=12)
    return found(read(run(category(waiting=100), workers=gone, retried=[lost], **fields), watch), "retrying")


@pytest.mark.parametrize(("ages", "age"), [([9, 9, 9], "9 s"), ([600, 612, 595], "10 min")])
def test_common_age_is_told_without_a_cause_since_a_task_may_kill_its_worker(ages, age):
    finding = departing(ages)
    assert finding.cause is None
    assert finding.summary.startswith(f"Every worker leaves after {age}.")


@pytest.mark.parametrize(("ages", "together"), [([600, 200, 900], False), ([600, 600], False), ([600] * 3, True)])
def test_other_departures_show_no_wall_time(ages, together):
    finding = departing(ages, together=together)
    assert (finding.cause, "Every worker" in finding.summary) == (None, False)


@pytest.mark.parametrize(("seconds", "since_success", "is_loop"), [(590, 12, True), (100, 12, False), (590, 4, False)])
def test_tasks_that_take_turns_at_outlasting_their_workers_loop(seconds, since_success, is_loop):
    """A long queue hands each new worker other tasks, so that none has lost two attempts."""
    once_each = retries(12, worker_left=True, since_success=since_success, unfinished=12, seconds=12 * seconds)
    assert (departing([600] * 3, lost=once_each) is not None) == is_loop


def test_one_late_reading_does_not_hide_a_common_age():
    assert Lifetimes(ended=((9, 18), (15, 17), (14, 18), (14, 18), (14, 16))).common_age == 15.5


def removing(**fields):
    busy = [waiting(56, cores=1), running(4)], [worker(4, tasks=4)]
    return queue(*busy, "vine", resent=52, counts={"joined": 14, "dismissed": 13}, **fields)


def test_manager_that_removes_worker_after_worker_is_told_in_a_single_report():
    status = report(removing())
    assert (verdict(status), first(status).cause) == ("stuck retrying", None)
    assert first(status).brief == "the manager keeps removing workers"


@pytest.mark.parametrize("has_debug", [False, True])
def test_counters_say_who_removed_the_workers_where_the_log_does_not(has_debug):
    watch = Watch()
    watch.ask(removing(bytes_received=8e6))
    finding = departing([5, 9, 20], watch=watch, has_debug=has_debug)
    assert (finding.cause, "The manager itself removed" in finding.summary) == (None, True)


def test_run_that_still_loops_has_not_recovered():
    watch = Watch()
    watch.ask(queue([waiting(60, cores=1, since=NOW - 900)], succeeded=3), times=3)
    manager, lists = removing(succeeded=3)
    for more in range(12):
        status = watch.ask((replace(manager, resent=52 + 4 * more), lists))
    assert (verdict(status), watch.told) == ("warning retrying", ["stuck"])


def failing(way):
    return first(read(run(category(failed=way.tasks), failed=[way])))


def test_exit_code_that_may_be_a_signal_is_explained():
    assert "signal 11, a segmentation fault" in failing(failures(9, exit_code=11)).summary
    assert "signal" not in failing(failures(9, exit_code=1)).summary


def test_last_missing_file_is_not_said_to_be_that_of_all_tasks():
    assert 'lacked an input, such as "b58"' in failing(failures(9, Cause.INPUT_MISSING, name="b58")).summary
    assert 'lacked the input "b58"' in failing(failures(1, Cause.INPUT_MISSING, name="b58")).summary


def test_tasks_whose_category_the_log_lacks_are_tallied_with_the_rest():
    ways = [failures(56, category=""), failures(4, category="default")]
    status = read(run(category("", failed=56), category("default", failed=4, succeeded=20), failed=ways))
    assert [finding.summary for finding in status.findings] == ["60 of 80 tasks exited with 1."]


def test_opened_log_is_not_judged_by_its_beginning():
    def opened(**fields):
        return Watch().read(LogReading(NOW, "run/transactions", run(category(waiting=9), name="run", **fields)))

    assert verdict(opened()) == "stuck no-workers"
    assert (verdict(opened(progress=0.01)), opened(progress=0.01).why) == ("pending", "reading its log")


def test_workers_without_a_free_core_are_not_said_to_lack_memory():
    pool = [worker(1, 2000, tasks=1, each=(1, 1500, 1000, 0)), worker(4, 2000, tasks=4, each=(1, 250, 1000, 0))]
    status = report(queue([waiting(9, cores=1, memory=1500), running(5)], pool))
    assert (first(status).resources, first(status).brief) == (("cores",), "all 5 cores reserved")


def test_run_that_may_have_finished_since_its_record_is_not_to_be_started_again():
    watch = Watch()
    watch.catalog(queue([waiting(6)]))
    finding = first(watch.fail("refused", after=50, here=True))
    assert (finding.code, "Nothing shows how many finished" in finding.summary) == ("stale", True)
    assert "start it again" not in finding.advice


def test_one_way_of_failing_among_several_does_not_stand_for_all():
    ways = [failures(tasks, exit_code=code) for tasks, code in ((12, 3), (10, 1), (10, 255))]
    assert first(read(run(category(running=4, failed=32), failed=ways))).brief == "100% fail: exit 3 and others"
