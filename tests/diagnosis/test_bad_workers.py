"""bad-worker among pools that no lab of one machine can stage: many hosts, chance, and tasks that are at fault."""

import random

import pytest

from tests.diagnosis.scene import NOW, Watch, first, queue, report, running, verdict, waiting, worker
from wqtop.model import Cause
from wqtop.model.log import Counts, Failures, LoggedCategory, LoggedWorker, LogReading, Recent, RunLog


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
        "vine",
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
