"""Which failures are told, and in what words; and the notes on runs that succeed."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.logged import category, failures, node, read, run
from tests.diagnosis.scene import (
    NOW,
    asked,
    factory,
    first,
    found,
    queue,
    report,
    running,
    summary,
    verdict,
    worker,
)
from wqtop.model import Category, Cause, Resources, TaskCounts
from wqtop.model.failures import Excess
from wqtop.model.log import Recent, RunTimes


def failing(*ways, alive=True, **fields):
    work = category(**{"running": 4, "failed": sum(way.tasks for way in ways if way.category == "work")} | fields)
    return read(run(work, workers=[node(running=4)], failed=ways), alive=alive)


@pytest.mark.parametrize(
    ("way", "said", "cure"),
    [
        (failures(9), "exited with 1.", "wqtop --run"),
        (failures(9, exit_code=127), "exited with 127 (a program was not found, or did not start).", "wqtop --run"),
        (failures(9, Cause.INPUT_MISSING), "lacked their input.", "Create the input"),
        (
            failures(9, Cause.INPUT_MISSING, name="http://x/y"),
            'lacked an input, such as "http://x/y".',
            "fetch it by hand",
        ),
        (failures(9, Cause.MEMORY), "ran out of memory.", "Ask for more memory."),
        (failures(9, Cause.DISK, excess=Excess("disk", 90)), "ran out of disk. Asked 90 MB.", "Ask for more disk."),
        (failures(9, Cause.DISK, excess=Excess("disk", 90, 91)), "ran out of disk. Asked 90 MB, used 91.", "disk(200)"),
        (failures(9, Cause.DISK, excess=Excess("disk", None, 80)), "ran out of disk.", "set_disk(100)"),
        (failures(9, Cause.TIME_LIMIT, excess=Excess("end", NOW)), "ran out of time.", "end time"),
    ],
)
def test_log_tells_how_tasks_failed_with_the_numbers_that_it_has(way, said, cure):
    finding = first(failing(way))
    assert (finding.summary, cure in finding.advice) == (f'9 of 9 "work" tasks {said}', True)


def test_most_frequent_way_of_the_categorys_own_is_told():
    ways = failures(3), failures(6, Cause.MEMORY), failures(50, Cause.DISK, category="other")
    assert first(failing(*ways)).summary == '9 of 9 "work" tasks failed, of which 6 ran out of memory.'


@pytest.mark.parametrize(
    ("running", "alive", "recent", "failed", "said"),
    [
        pytest.param(4, True, Recent(10, 2), 900, "2 of the last 12", id="a bad start is over"),
        pytest.param(0, True, Recent(10, 2), 900, "900 of 1,900", id="the category is done"),
        pytest.param(4, False, Recent(10, 2), 900, "900 of 1,900", id="the run has ended"),
        pytest.param(0, True, Recent(2, 10), 20, "10 of the last 12", id="it ended badly"),
        pytest.param(0, True, Recent(2, 10), 900, "900 of 1,900", id="it was bad throughout"),
        pytest.param(0, True, Recent(10, 2), 20, "20 of 1,020", id="it had a few throughout"),
    ],
)
def test_recent_outcomes_count_until_a_category_is_over(running, alive, recent, failed, said):
    way = failures(failed, recent=recent.failed)
    status = failing(way, alive=alive, running=running, succeeded=1000, recent=recent)
    assert f'{said} "work" tasks exited with 1.' in [finding.summary for finding in status.findings]


@pytest.mark.parametrize(("succeeded", "expected"), [(0, "warning failing"), (2, "idle few-failures")])
def test_one_failure_in_a_finished_run_warns_only_if_no_more_succeeded(succeeded, expected):
    assert verdict(report(queue(succeeded=succeeded, failed=1))) == expected


def test_failures_of_a_category_that_is_no_longer_listed_name_none():
    finding = first(report(queue(failed=1, categories=())))
    assert (finding.summary, finding.categories) == ("1 of 1 task failed.", ())


def working(**fields):
    return queue([running(8)], [worker(tasks=8)], **fields)


@pytest.mark.parametrize(
    ("logged", "whole", "said"),
    [(0, True, []), (0, False, ["failed"]), (9, False, ["exited with 1"])],
    ids=["the whole log has none", "the part that was read has none", "the part has some"],
)
def test_counters_give_way_to_a_log_that_is_whole_or_shows_failures(logged, whole, said):
    log = run(category(running=8, failed=logged), failed=[failures(9)] * bool(logged), start_missing=not whole)
    summaries = [finding.summary for finding in read(log, asked(working(failed=9))).findings]
    assert summaries == [f'9 of 9 "work" tasks {how}.' for how in said]


def test_early_failures_are_forgotten_while_it_runs_and_told_again_at_its_end():
    watch = asked(*(working(failed=90, succeeded=20 * step) for step in range(4)), after=70)
    assert verdict(watch.snapshot.managers[0]) == "running"
    assert found(watch.fail("refused"), "failing").summary == '90 of 150 "work" tasks failed.'


@pytest.mark.parametrize(("after", "each"), [(2, 20), (70, 1)], ids=["many within a minute", "a few in many minutes"])
def test_failures_stay_recent_for_both_a_minute_and_ten_outcomes(after, each):
    states = (working(failed=90, succeeded=each * step) for step in range(6))
    assert verdict(asked(*states, after=after).snapshot.managers[0]) == "warning failing"


def test_attempts_of_a_loop_are_not_told_as_failures_too():
    assert verdict(report(working(failed=9, resent=40))) == "stuck retrying"


def test_limit_is_taken_from_the_category_that_failed():
    other = Category("other", TaskCounts(0, 8), measured=Resources(disk=5000))
    work = Category("work", TaskCounts(0, 0, 0, 8, 0), exceeded=Resources(memory=30))
    state = queue([running(8, "other")], [worker(tasks=8)], failed=8, exhausted=8, categories=(other, work))
    assert first(report(state)).summary == '8 of 8 "work" tasks ran out of memory. Asked 30 MB.'
    assert first(report(queue(failed=8, exhausted=8, categories=()))).cause is None


@pytest.mark.parametrize(
    ("fields", "noted"),
    [({}, True), ({"early_seconds": 9}, False), ({"succeeded": 30}, False), ({"running": 0}, False)],
    ids=["ten times slower", "a little slower", "too few to compare", "the category is done"],
)
def test_tasks_that_have_slowed_down_get_a_note(fields, noted):
    work = category(**{"running": 4, "succeeded": 90, "early_seconds": 1, "recent": Recent(20, seconds=10)} | fields)
    work = replace(work, run_times=RunTimes(5, 10, 10))
    assert bool(found(read(run(work, workers=[node()])), "slowed-down")) == noted


def test_parsl_is_said_to_hide_errors_only_once_a_task_has_come_back():
    assert verdict(read(run(category(running=4), workers=[node()], application="parsl"))) == "running"


INSTANT = {"succeeded": 200, "task_seconds": 1}


@pytest.mark.parametrize(("whole", "expected"), [(True, "idle"), (False, "idle instant-tasks")])
def test_quick_tasks_get_no_note_if_a_whole_log_shows_their_exit_codes(whole, expected):
    assert verdict(read(run(category(succeeded=200), start_missing=not whole), asked(queue(**INSTANT)))) == expected


def test_a_few_quick_tasks_get_no_note():
    assert verdict(report(queue(succeeded=5, task_seconds=0.01))) == "idle"


@pytest.mark.parametrize(("other", "named"), [(0, ("work",)), (5, ())])
def test_quick_tasks_are_tied_to_a_category_only_if_no_other_has_succeeded(other, named):
    listed = (Category("work", TaskCounts(0, 0, succeeded=195)), Category("other", TaskCounts(0, 0, succeeded=other)))
    assert first(report(queue(categories=listed, **INSTANT))).categories == named


def test_resend_is_taken_for_a_library_only_in_taskvine_and_without_the_task_list():
    assert verdict(summary(queue(resent=1, **INSTANT))) == "idle instant-tasks"
    assert verdict(report(queue([], [worker()], "vine", resent=1, **INSTANT))) == "idle instant-tasks"


def test_quick_calls_get_no_note_after_their_library_has_gone():
    watch = asked(queue([running(1, library="lib", is_library=True)], [worker(tasks=1)], "vine"))
    assert verdict(watch.ask(queue(engine="vine", **INSTANT))) == "idle"


@pytest.mark.parametrize(
    ("counts", "waits", "has_factory", "said"),
    [
        ({"idled_out": 9}, 0, True, "Its factory starts more workers than there is work for: lower -W."),
        ({"idled_out": 9}, 0, False, ""),
        ({"idled_out": 9}, 5, True, ""),
        ({"lost": 9}, 0, True, "The manager does not say why they were lost. Their own output does."),
    ],
)
def test_fewer_workers_are_advised_for_churn_only_if_a_factory_starts_too_many(counts, waits, has_factory, said):
    state = queue(tasks=TaskCounts(waits, 0), counts={"joined": 9, **counts})
    assert found(summary(state, factories=[factory()] * has_factory), "worker-churn").advice == said


@pytest.mark.parametrize(
    ("way", "fields", "brief"),
    [
        (failures(9, Cause.OUTPUT_MISSING), {}, "100% fail: output missing"),
        (failures(9, None, result="MAX_RETRIES"), {"running": 0}, "100% failed: MAX_RETRIES"),
        (failures(1), {"succeeded": 900}, "under 1% fail: exit 1"),
    ],
)
def test_brief_has_the_share_and_the_way(way, fields, brief):
    assert first(failing(way, **fields)).brief == brief


@pytest.mark.parametrize(("failed", "succeeded", "state"), [(4, 0, "warning"), (4, 1, "note"), (1, 0, "note")])
def test_first_few_outcomes_warn_only_if_all_are_failures(failed, succeeded, state):
    assert first(failing(failures(failed), succeeded=succeeded)).state.word == state


def test_manager_that_ended_in_a_loop_keeps_its_failures():
    assert found(asked(working(failed=9, resent=40)).fail("refused"), "failing")


def test_way_that_is_told_of_recent_failures_is_the_recent_one():
    ways = failures(900, Cause.MEMORY, recent=0), failures(9)
    assert first(failing(*ways, succeeded=50, recent=Recent(1, 9))).cause == "exit-code"


@pytest.mark.parametrize(("early", "lately"), [(0, 10), (1, None)], ids=["instant at first", "no success lately"])
def test_slowdown_needs_two_times_to_compare(early, lately):
    work = category(running=4, succeeded=90, early_seconds=early, recent=Recent(20, seconds=lately))
    assert verdict(read(run(work, workers=[node()]))) == "running"
