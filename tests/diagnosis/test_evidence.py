"""Sources that disagree or lag, and when a problem counts as having begun."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.logged import category, failures, node, read, retries, run
from tests.diagnosis.scene import (
    KEY,
    NOW,
    Watch,
    asked,
    first,
    queue,
    running,
    verdict,
    waiting,
    watched,
    without_tasks,
    worker,
)
from wqtop.model import Category, Depth, Lists, Resources, SummaryReading, TaskCounts

TOO_BIG = queue([waiting(5, cores=64)], [worker()])
NO_WORKERS = queue([waiting(5)], counts={"joined": 1})
WORKING = queue([running(8)], [worker(tasks=8)], succeeded=100)


def summary_alone(watch, state):
    watch.name()
    return watch.read(SummaryReading(watch.now + 2, KEY, state[0]))


def test_depth_is_that_of_the_lists_that_were_read():
    depths = [
        summary_alone(Watch(), WORKING).run.depth,
        watched(without_tasks(WORKING)).run.depth,
        watched(WORKING).run.depth,
    ]
    assert depths == [Depth.SUMMARY, Depth.WORKERS, Depth.TASKS]


def test_newer_of_the_summary_and_the_worker_list_tells_whether_there_are_workers():
    assert "no-workers" not in verdict(watched((NO_WORKERS[0], TOO_BIG[1])))
    assert "no-workers" not in verdict(summary_alone(asked(NO_WORKERS), queue([waiting(5)], [worker()])))


@pytest.mark.parametrize(("after", "state"), [(2, "pending"), (600, "stuck")], ids=["just now", "while we slept"])
def test_problem_gets_the_grace_only_if_it_was_seen_to_begin(after, state):
    watch = Watch()
    watch.catalog(WORKING)
    assert watch.catalog(NO_WORKERS, after=after).state.word == state


def test_problem_behind_a_first_refusal_was_not_seen_to_begin():
    watch = Watch()
    watch.fail("unreachable")
    assert verdict(watch.ask(NO_WORKERS)) == "stuck no-workers"


def test_deeper_evidence_gives_the_grace_only_to_what_the_summary_would_have_shown():
    def after_a_record(state):
        watch = Watch()
        watch.catalog(queue([waiting(5), running(8)], [worker(tasks=8)]))
        return verdict(watch.ask(state))

    manager, lists = NO_WORKERS
    assert after_a_record(TOO_BIG) == "stuck too-big"
    assert after_a_record((replace(manager, workers=TOO_BIG[0].workers), lists)) == "pending no-workers"


def test_category_that_gets_stuck_beside_another_has_its_own_grace():
    both = queue([waiting(5, cores=64), waiting(5, "new", cores=64)], [worker()])
    assert [finding.state.word for finding in watched(TOO_BIG, both).findings] == ["stuck", "pending"]


def test_record_without_categories_keeps_the_onset_of_its_problem():
    bare = queue([waiting(5)], categories=(), counts={"joined": 1})
    watch = Watch()
    for state in (NO_WORKERS, bare, bare, NO_WORKERS):
        assert verdict(watch.catalog(state)) == "stuck no-workers"


def test_problem_that_went_away_and_came_back_gets_a_new_grace():
    served = queue([waiting(5, cores=8), running(8)], [worker(tasks=8)])
    assert verdict(watched(TOO_BIG, served, TOO_BIG)) == "pending too-big"
    watch = asked(TOO_BIG)
    summary_alone(watch, WORKING)
    assert verdict(watch.ask(TOO_BIG)) == "pending too-big"


def test_summary_that_hides_a_cause_until_the_next_lists_does_not_renew_the_grace():
    assert verdict(watched(NO_WORKERS, TOO_BIG, TOO_BIG)) == "stuck too-big"


def test_stuck_since_no_earlier_than_its_tasks_were_submitted():
    assert watched(queue([waiting(5, since=NOW - 600)], engine="vine")).since == NOW - 600


def test_failing_category_hides_no_finding_of_another():
    groups = [waiting(5, cores=1), waiting(7, "other", cores=1), running(8)]
    status = watched(queue(groups, [worker(tasks=8)], failed=9))
    assert [(one.code, one.categories) for one in status.findings] == [
        ("failing", ("work",)),
        ("workers-full", ("other",)),
    ]


def test_failing_category_is_not_called_stalled_too():
    state = queue(
        [waiting(5, cores=1), running(8, since=NOW - 600)], [worker(tasks=8)], succeeded=20, failed=9, task_seconds=20
    )
    assert verdict(watched(state)) == "warning failing"


def test_failures_of_no_listed_category_hold_back_advice_on_every_category():
    listed = (Category("work", TaskCounts(5, 8), Resources(1)),)
    state = queue([waiting(5, cores=1), running(8)], [worker(tasks=8)], failed=9, categories=listed)
    assert verdict(watched(state)) == "warning failing"


def test_loop_of_one_category_explains_the_wait_of_the_others():
    lost = retries(40, since_success=40)
    groups = (waiting(5, "other", cores=8), running(8))
    pool = [node(running=8, used=Resources(8, 8000, 8000))]
    log = run(category(running=8), category("other", waiting=5), workers=pool, retried=[lost], groups=groups)
    assert verdict(read(log)) == "stuck retrying"


@pytest.mark.parametrize(
    ("exits", "whole", "succeeded"),
    [(30, True, 60), (30, False, 70), (0, True, 100)],
    ids=["a whole log counts", "a part is taken off", "without bad exits the manager's newer count stays"],
)
def test_bad_exits_are_no_successes(exits, whole, succeeded):
    work = category(running=8, succeeded=60, failed=exits, exited_badly=exits)
    status = read(run(work, start_missing=not whole), asked(WORKING))
    assert (status.tasks.succeeded, status.categories[0].tasks.succeeded) == (succeeded, succeeded)


def test_bad_exits_are_taken_off_only_once_in_a_part_of_a_log_alone():
    status = read(run(category(running=8, succeeded=60, failed=30, exited_badly=30), start_missing=True))
    assert (status.tasks.succeeded, status.categories[0].tasks.succeeded) == (60, 60)


def test_log_supplies_a_category_that_the_manager_has_dropped():
    gone, work = category("gone", failed=9), category(running=8, succeeded=100)
    state = queue([running(4), running(4, "new")], [worker(tasks=8)], succeeded=100)
    status = read(run(gone, work, failed=[failures(9, category="gone")]), asked(state))
    rows = {row.name: row.tasks.failed for row in status.categories}
    assert rows == {"gone": 9, "work": 0, "new": 0}
    assert first(status).categories == ("gone",)


@pytest.mark.parametrize(("exited", "alive"), [(True, None), (False, False), (False, None)])
def test_run_that_ended_long_ago_is_judged_as_of_its_last_line(exited, alive):
    lost = retries(40, since_success=40, last=NOW - 901)
    assert "retrying" in verdict(
        read(run(category(running=4), retried=[lost], last=NOW - 900, exited=exited), alive=alive)
    )


def test_lists_that_could_not_be_read_leave_the_summarys_verdict():
    assert verdict(watched(NO_WORKERS, (NO_WORKERS[0], Lists()))) == "stuck no-workers"


def test_log_invents_no_successes_for_a_manager_that_does_not_count_them():
    watch = asked(queue(tasks=TaskCounts(0, 8)))
    assert read(run(category(running=8), start_missing=True), watch).tasks.succeeded is None
