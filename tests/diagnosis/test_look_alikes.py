"""Runs that differ from a known fault in one fact, and must not be given its explanation."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.logged import category, failures, node, read, retries, run
from tests.diagnosis.scene import NOW, asked, first, found, queue, report, running, verdict, waiting, worker
from tests.diagnosis.test_field_cases import departing, removing
from wqtop.model import Cause, Resources
from wqtop.model.failures import Rejections
from wqtop.model.log import Departure, RunTimes

FAILED = failures(300, last=NOW - 400, hosts={"bad": 300})
BAD = node("bad", failed=300, failed_in_a_row=300, main_failure="0", last_finish=FAILED.last)
PEER = node("good", running=4, oldest=NOW - 500, oldest_category="work")


def beside_long_tasks(*workers, failed=FAILED):
    return read(run(category(running=4, failed=failed.tasks), workers=workers, failed=[failed]))


@pytest.mark.parametrize(
    "workers",
    [
        pytest.param([BAD, replace(PEER, failed=1)], id="the peer has failed one too"),
        pytest.param([BAD, replace(PEER, oldest_category="other")], id="the peer runs another category"),
        pytest.param([BAD, replace(PEER, oldest=None)], id="the start of the peer's tasks is unknown"),
        pytest.param([replace(BAD, succeeded=1), PEER], id="the node has had a success"),
        pytest.param([replace(BAD, main_failure=None), PEER], id="the way in which it fails was not kept"),
        pytest.param([replace(BAD, failed=5, failed_in_a_row=5), PEER], id="it had few of the failures"),
    ],
)
def test_long_tasks_elsewhere_do_not_always_put_the_blame_on_a_node(workers):
    assert verdict(beside_long_tasks(*workers)) == "warning failing"


@pytest.mark.parametrize(
    ("peer", "failed"),
    [
        pytest.param(PEER, replace(FAILED, hosts={"bad": 200, "worse": 100}), id="they ran on two hosts"),
        pytest.param(PEER, failures(1, hosts={"bad": 1}), id="one failure is on one host anyway"),
        pytest.param(replace(PEER, host="bad"), FAILED, id="there is no other host"),
        pytest.param(replace(PEER, oldest_category="other"), FAILED, id="the other host runs other tasks"),
    ],
)
def test_host_of_the_failures_is_told_only_if_it_stands_out(peer, failed):
    assert "All ran on" not in first(beside_long_tasks(peer, failed=failed)).summary


@pytest.mark.parametrize(("hosts", "advice"), [(["a"], "Block it in"), (["a", "b"], "Block them in")])
def test_advice_to_block_agrees_with_the_number_of_hosts(hosts, advice):
    assert advice in first(beside_long_tasks(*(replace(BAD, id=host, host=host) for host in hosts), PEER)).advice


@pytest.mark.parametrize(
    ("joined", "hosts", "expected"),
    [
        pytest.param(NOW - 502, 1, "warning bad-worker", id="it has failed since it joined"),
        pytest.param(NOW - 900, 1, "warning failing", id="it stood idle until these tasks came"),
        pytest.param(NOW - 502, 2, "warning failing", id="they fail on another new host too"),
    ],
)
def test_tasks_that_began_long_before_the_failures_count_only_against_one_new_host(joined, hosts, expected):
    workers = replace(BAD, joined=joined), replace(PEER, oldest=NOW - 2000)
    assert verdict(beside_long_tasks(*workers, failed=replace(FAILED, host_count=hosts))) == expected


@pytest.mark.parametrize(("took", "certain"), [(60, True), (2000, False)])
def test_node_is_only_likely_bad_until_a_task_succeeds_that_was_sent_after_the_first_failure(took, certain):
    work = category(running=4, succeeded=4, failed=300, run_times=RunTimes(took, took, took))
    finding = first(read(run(work, workers=[BAD, replace(PEER, succeeded=4)], failed=[FAILED])))
    assert (finding.code, finding.certain) == ("bad-worker", certain)
    assert finding.brief.startswith("likely bad host") == ("first see that one succeeds" in finding.advice) != certain


@pytest.mark.parametrize(
    "fields",
    [{"cause": Cause.LIBRARY, "worker_left": True}, {"worker_left": False}],
    ids=["the log names another cause", "the workers outlived the attempts"],
)
def test_workers_that_leave_at_one_age_do_not_explain_attempts_that_were_lost_otherwise(fields):
    finding = departing([600] * 3, lost=retries(12, since_success=12, **fields))
    assert (finding.cause, "Every worker" in finding.summary) == (fields.get("cause"), False)


@pytest.mark.parametrize(
    "fields",
    [{"cause": Cause.LIBRARY, "worker_left": True, "attempts": 1}, {"worker_left": False, "attempts": 1}],
    ids=["the log names another cause", "the worker outlived the attempt"],
)
def test_one_attempt_as_long_as_a_workers_life_is_no_loop_if_it_was_lost_otherwise(fields):
    assert departing([600] * 3, lost=retries(since_success=1, unfinished=1, seconds=590, **fields)) is None


@pytest.mark.parametrize(
    "fields",
    [{"joined": None}, {"lost": 0}, {"why_left": None}],
    ids=["they joined before the log begins", "they held no task", "they were not lost"],
)
def test_some_departures_at_one_age_show_no_common_age(fields):
    ends = (NOW, NOW - 603, NOW - 1206)
    gone = [node(f"n{left}", joined=left - 600, left=left, why_left=Departure.LOST, lost=4) for left in ends]
    lost = retries(12, worker_left=True, since_success=12)
    status = read(run(category(waiting=100), workers=[replace(one, **fields) for one in gone], retried=[lost]))
    assert "Every worker" not in found(status, "retrying").summary


def test_manager_is_not_said_to_remove_the_workers_if_far_more_were_lost():
    watch = asked(queue([waiting(56, cores=1)], counts={"joined": 53, "dismissed": 13, "lost": 40}))
    assert "The manager itself" not in departing([5, 9, 20], watch=watch).summary


def test_disk_of_a_manager_that_has_received_nothing_is_not_suspected():
    assert departing([5, 9, 20], watch=asked(removing(bytes_received=0))).cause is None


def test_large_pool_that_lost_a_few_tasks_with_removed_workers_does_not_loop():
    state = queue([running(400)], [worker(400, tasks=400)], "vine", resent=52, counts={"joined": 14, "dismissed": 13})
    assert not found(report(state), "retrying")


def test_cores_are_not_the_shortage_while_some_are_free():
    pool = [worker(8, 2000, tasks=1, each=(1, 1500, 1000, 0))]
    assert first(report(queue([waiting(9, cores=1, memory=1500), running(1)], pool))).resources == ("memory",)


def test_workflow_whose_tasks_lack_two_resources_is_given_no_single_figure_to_set():
    work = category(waiting=2, request=Resources(16, 64_000))
    watch = asked(queue([waiting(2, cores=16, memory=64_000)], [worker()]))
    assert first(read(run(work, application="makeflow"), watch)).advice.startswith("Lower the request, or")


def test_five_failures_beside_two_long_tasks_may_be_chance():
    unlucky = replace(BAD, failed=5, failed_in_a_row=5)
    failed = failures(5, last=NOW - 499, hosts={"bad": 5})
    assert verdict(beside_long_tasks(unlucky, replace(PEER, running=2), failed=failed)) == "warning failing"


@pytest.mark.parametrize("log", [None, run(category(waiting=2), start_missing=True)], ids=["no log", "a part of one"])
def test_tasks_that_were_too_big_at_the_last_answer_stay_so_after_the_end(log):
    watch = asked(queue([waiting(2, cores=1, memory=64_000)], [worker()]))
    if log:
        read(log, watch)
    watch.fail("refused")
    assert verdict(watch.fail("refused", after=15)) == "warning stale too-big"


def test_ended_run_whose_workers_were_turned_away_is_not_stuck_and_needs_no_worker():
    log = run(category(waiting=9), rejected=[Rejections(Cause.PROTOCOL, 9, NOW - 60, NOW)])
    finding = found(read(log, alive=False), "no-workers")
    assert (finding.state.word, "worker:" in finding.advice, finding.command) == ("warning", False, None)


def test_cores_are_not_the_shortage_where_the_summary_does_not_count_them():
    pool = [worker(8, 2000, tasks=1, each=(1, 1500, 1000, 0))]
    state = queue([waiting(9, cores=1, memory=1500), running(1)], pool, total=Resources(), used=Resources())
    assert first(report(state)).resources == ("memory",)


def test_log_without_a_closing_line_or_a_task_left_gets_one_line():
    finding = first(read(run(category(succeeded=9)), alive=False))
    assert (finding.summary, finding.advice) == ("Ended, with no task left.", "")


def test_manager_whose_port_refuses_has_not_ended_while_its_log_is_written():
    watch = asked(queue([waiting(2, cores=1)], [worker()]))
    watch.fail("refused")
    watch.fail("refused", after=15)
    assert not read(run(category(running=2)), watch, alive=True).ended
