"""bad-worker among pools that no lab of one machine can stage: many hosts, chance, and tasks that are at fault."""

import random

import pytest

from tests.diagnosis import logged
from tests.diagnosis.scene import NOW, Watch, asked, first, found, queue, report, running, verdict, waiting, worker
from wqtop.model import Cause
from wqtop.model.failures import Failures
from wqtop.model.log import Counts, LoggedCategory, LoggedWorker, LogReading, Recent, RunLog


def node(host, outcomes, **fields):
    """`outcomes` reads like '++-+', the latest last."""
    streak = len(outcomes) - len(outcomes.rstrip("-"))
    counts = {"succeeded": outcomes.count("+"), "failed": outcomes.count("-"), "failed_in_a_row": streak}
    times = {"joined": NOW - 600, "last_finish": NOW - 1}
    return {"host": host, "main_failure": "exit" if "-" in outcomes else None, **counts, **times, **fields}


def judged(*nodes, last_success=NOW - 1, alive=True, application=None):
    workers = {f"w{number}": LoggedWorker(f"w{number}", **one) for number, one in enumerate(nodes)}
    good, bad = (sum(one[key] for one in nodes) for key in ("succeeded", "failed"))
    tasks = Counts(running=1, succeeded=good, failed=bad)
    log = RunLog(
        "log",
        engine="vine",
        application=application,
        started=NOW - 600,
        last=NOW,
        tasks=tasks,
        categories={"work": LoggedCategory("work", tasks, Recent(good, bad), last_success=last_success)},
        failures={"exit": Failures("work", Cause.EXIT_CODE, 127, "SUCCESS", bad, NOW - 500, NOW, recent=bad)},
        workers=workers,
    )
    return Watch().read(LogReading(NOW, "log", log, alive))


GOOD = [node(f"good{number}", "+" * 20) for number in range(5)]


def test_host_without_a_good_worker_is_named_with_the_call_that_blocks_it():
    status = judged(*GOOD, node("bad", "-" * 400))
    assert (verdict(status), first(status).hosts, first(status).cause) == ("warning bad-worker", ("bad",), "exit-code")
    assert "failed 400 of 400 tasks, while the others failed 0 of 100" in first(status).summary
    assert "block_host('bad')" in first(status).advice


def test_host_that_has_a_good_worker_too_is_not_to_be_blocked():
    assert "block_host" not in first(judged(*GOOD, node("good0", "-" * 400))).advice


def test_host_is_bad_although_each_of_its_workers_fails_only_twice():
    assert first(judged(*GOOD, *[node("bad", "--", left=NOW - 1)] * 10)).hosts == ("bad",)


def test_worker_that_goes_bad_late_is_found_by_its_last_outcomes():
    assert verdict(judged(*GOOD, node("bad", "+" * 100 + "-" * 12))) == "warning bad-worker"


@pytest.mark.parametrize("share", [0.05, 0.33, 0.6])
def test_no_worker_of_700_is_blamed_for_bad_luck(share):
    chance = random.Random(share)
    records = ("".join(chance.choices("-+", [share, 1 - share], k=chance.randint(1, 40))) for _ in range(700))
    assert "bad-worker" not in verdict(judged(*(node(f"n{index}", one) for index, one in enumerate(records))))


def test_worker_is_not_blamed_when_nothing_has_succeeded_since_the_failures_began():
    assert verdict(judged(*GOOD, node("first", "-" * 40), last_success=NOW - 550)) == "warning failing"


def test_worker_is_not_blamed_for_bad_tasks_that_it_ran_before_the_others_came():
    late = [node("late", "+" * 50, joined=NOW - 100)]
    assert verdict(judged(*late, node("early", "-" * 40, last_finish=NOW - 200))) == "warning failing"


@pytest.mark.parametrize(("alive", "blamed"), [(True, False), (False, True)])
def test_bad_worker_that_left_long_ago_is_told_only_of_the_whole_run(alive, blamed):
    gone = node("bad", "-" * 15, last_finish=NOW - 400, left=NOW - 400)
    assert ("bad-worker" in verdict(judged(*GOOD, gone, alive=alive))) == blamed


@pytest.mark.parametrize(("done", "noted"), [(900, True), (90, False)], ids=["45 times as fast", "a faster node"])
def test_wire_alone_notes_a_worker_that_finishes_implausibly_many(done, noted):
    workers = [worker(tasks=8, done=20), worker(tasks=8, done=20), worker(tasks=8, done=done, host="odd")]
    status = report(queue([waiting(9, cores=1), running(24)], workers, succeeded=40 + done))
    assert verdict(status) == ("busy workers-full fast-worker" if noted else "busy workers-full")


def noted_as_fast(*workers, log=None):
    watch = asked(queue([running(1)], workers, succeeded=sum(one.done or 0 for one in workers)))
    return found(logged.read(log, watch) if log else watch.snapshot.managers[0], "fast-worker")


SLOW, FAST = worker(tasks=8, done=20), worker(tasks=8, done=900, host="odd")


@pytest.mark.parametrize(
    "workers",
    [
        pytest.param(
            [worker(tasks=8, done=90), worker(tasks=8, done=90, started=NOW - 60)], id="the others idled first"
        ),
        pytest.param([worker(64, tasks=1, done=90), worker(1, tasks=1, done=90)], id="each task takes a whole worker"),
        pytest.param([worker(64, done=90), worker(1, done=90)], id="the same, once the queue is empty"),
        pytest.param([worker(64, tasks=1, done=90), worker(32, tasks=1, done=600)], id="a faster node"),
        pytest.param([worker(), FAST], id="the others have had no task"),
        pytest.param([*[worker(tasks=8, done=1)] * 9, worker(tasks=8, done=25)], id="too few to tell"),
        pytest.param([worker(tasks=1, done=20), worker(tasks=8, done=400)], id="the other has memory for one task"),
        pytest.param([SLOW, worker(0, done=900), worker(done=900, started=NOW + 2)], id="no cores or no age yet"),
    ],
)
def test_healthy_worker_is_not_noted_as_fast(workers):
    assert not noted_as_fast(*workers)


@pytest.mark.parametrize("other", [worker(tasks=8), worker(done=20)], ids=["still at its first tasks", "idle by now"])
def test_fast_worker_is_named_by_its_host(other):
    finding = noted_as_fast(other, FAST)
    assert (finding.hosts, finding.brief) == (("odd",), "odd finishes tasks very fast")
    assert "10.1.0.1:4000 on odd has finished 900 tasks" in finding.summary


def test_speed_is_no_sign_once_a_log_has_the_exit_codes():
    assert not noted_as_fast(SLOW, FAST, log=logged.run(logged.category(running=1, succeeded=920)))


BAD = "-" * 40


@pytest.mark.parametrize(
    ("bad", "brief", "who"),
    [
        ([node("a", BAD)], "bad host a", "Host a"),
        ([node("a", BAD), node("b", BAD)], "2 bad workers", "Hosts a and b"),
        ([node("good0", BAD, address="good0:9")], "bad worker", "Worker good0:9 on good0"),
        ([node("good0", BAD)] * 2, "2 bad workers", "2 workers on good0"),
    ],
)
def test_whole_hosts_are_named_only_if_they_have_no_good_worker(bad, brief, who):
    finding = first(judged(*GOOD, *bad))
    assert (finding.brief, finding.summary.partition(" failed")[0]) == (f"{brief}: exit 127", who)
    assert ("Stop such a worker" in finding.advice) == ("good0" in who)


@pytest.mark.parametrize(
    ("nodes", "is_blamed"),
    [
        pytest.param([*GOOD, node("flaky", "---+" * 30)], True, id="it fails most, and never five in a row"),
        pytest.param([node("a", "+"), node("b", "-" * 400)], False, id="one success elsewhere may be luck"),
        pytest.param([node("a", "+++"), node("b", "-" * 400)], True, id="a black hole leaves the others few"),
        pytest.param([node("a", "++-" * 300), node("b", "+--+-" * 400)], False, id="all fail many, and one a few more"),
        pytest.param([node("a", "++-" * 300), node("b", "-" * 400)], True, id="all fail many, and one fails all"),
        pytest.param([node("a", "+++++-" * 50), node("b", "+" * 900 + "-" * 5)], False, id="a streak of the best one"),
        pytest.param([*GOOD, node("b", "+" * 9000 + "-" * 12)], True, id="it went bad after a very long time"),
        pytest.param([*GOOD, node("a", BAD + "+", last_finish=NOW - 400)], False, id="it failed only long ago"),
        pytest.param([node("a", "+" * 900), node("b", "-" * 4), node("c", "-" * 4)], False, id="four failures"),
        pytest.param([node("a", "+--" * 3 + "+" * 9), node("b", "+" * 99 + "-" * 6)], False, id="a streak by chance"),
        pytest.param([*GOOD, node("a", BAD, last_finish=NOW - 400)], True, id="it waits for the next tasks"),
    ],
)
def test_record_is_held_against_a_worker_only_if_it_is_far_worse_than_the_others(nodes, is_blamed):
    assert ("bad-worker" in verdict(judged(*nodes))) == is_blamed


def pool(suspect, *categories, last_failure=NOW - 1):
    good = logged.node("good", succeeded=100, last_finish=NOW - 1)
    bad = logged.node("10.1.0.0", **{"failed": 60, "main_failure": "0", "last_finish": NOW - 1} | suspect)
    return logged.run(*categories, workers=[good, bad], failed=[logged.failures(60, last=last_failure)])


def test_only_worker_that_can_take_a_category_is_not_blamed_for_its_failures():
    work, other = logged.category(running=1, succeeded=20, failed=60), logged.category("cpu", succeeded=100)
    assert verdict(logged.read(pool({"succeeded": 20}, work, other))) == "warning failing"


def test_worker_that_swallowed_a_series_of_bad_tasks_is_cleared_by_its_later_successes():
    work = logged.category(running=1, succeeded=120, failed=60)
    assert verdict(logged.read(pool({"succeeded": 20}, work, last_failure=NOW - 495))) == "warning failing"


def beside_the_manager(**fields):
    state = queue([waiting(9, cores=1), running(16)], [worker(tasks=8, host="bad"), worker(tasks=8)], **fields)
    work = logged.category(waiting=9, running=16, succeeded=100, failed=60)
    logged.read(pool({"failed_in_a_row": 60}, work), watch := asked(state))
    return watch


def test_host_is_to_be_blocked_by_the_name_that_the_manager_knows():
    assert "block_host('bad')" in first(beside_the_manager().snapshot.managers[0]).advice


def test_host_that_has_been_blocked_is_only_a_note_and_more_workers_are_not_advised():
    (status,) = beside_the_manager(blocked_hosts=("bad",)).snapshot.managers
    assert (verdict(status), first(status).command) == ("busy workers-full bad-worker", None)
    assert found(status, "bad-worker").summary.endswith("It is blocked now.")


def test_blocked_host_is_a_warning_again_in_the_account_of_a_run_that_has_ended():
    watch = beside_the_manager(blocked_hosts=("bad",))
    watch.fail("refused")
    assert found(watch.fail("refused", after=15), "bad-worker").state.word == "warning"


def test_worker_that_fails_again_after_a_pause_has_not_got_over_it():
    work = logged.category(running=1, succeeded=100, failed=60)
    assert found(logged.read(pool({"failed_in_a_row": 9}, work, last_failure=NOW - 495)), "bad-worker")


def test_host_whose_only_worker_went_bad_late_is_to_be_blocked():
    assert first(judged(*GOOD, node("bad", "+" * 100 + "-" * 12))).brief.startswith("bad host")
