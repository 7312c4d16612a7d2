"""A live run's share done and time left, an ended run's outcome, and the names that their owner knows."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.logged import category, failures, node, read, run
from tests.diagnosis.scene import NOW, Watch, first, queue, report, running, summary, waiting, worker
from tests.diagnosis.test_own_managers import PROCESS, processes
from wqtop import words
from wqtop.ledger.progress import Progress
from wqtop.model.failures import Rules
from wqtop.model.log import Counts, Slice, Timeline
from wqtop.report import document

PARSL = "parsl-vine-0b1f6c1e-52c5-4a53-9d0e-7a073466c3a6"


def first_frame(ended_by, submitted_by, seconds=200, **fields):
    """Of a run on 8 slots that began `seconds` ago. The functions give the tasks by each second."""
    slices = {
        second: Slice(submitted_by(second + 1) - ended_by(second + 1) - 8, 8, 1, ended_by(second + 1))
        for second in range(seconds)
    }
    now = slices[seconds - 1]
    work = category(waiting=now.waiting, running=8, succeeded=now.succeeded)
    timeline = Timeline(NOW - seconds, 1, slices)
    workers = [node(running=8, used=node().size)]
    return read(run(work, workers=workers, timeline=timeline, started=NOW - seconds, **fields)).progress


def test_first_frame_has_the_share_and_the_time_left():
    progress = first_frame(lambda second: 2 * second, lambda _: 1000)
    assert (progress.brief, progress.sentence) == ("40% ~5m", "400 of 1,000 finished, about 5 min left")
    assert progress.seconds_left == pytest.approx(300, rel=0.01)


@pytest.mark.parametrize("seconds", range(125, 240, 19))
def test_time_left_does_not_swing_with_waves(seconds):
    progress = first_frame(lambda second: second // 60 * 8, lambda _: 80, seconds)
    assert progress.seconds_left == pytest.approx(600 - seconds, abs=1)


@pytest.mark.parametrize(
    ("ended_by", "submitted_by"),
    [
        (lambda second: 2 * second, lambda second: 1000 + second),
        (lambda second: 2 * second, lambda second: 100 + 5 * second),
        (lambda second: 2 * min(second, 150), lambda _: 1000),
        (lambda second: second // 70, lambda _: 1000),
    ],
    ids=["submitting slowly", "submitting fast", "stopped", "too few have ended"],
)
def test_no_time_is_shown_where_none_can_be_known(ended_by, submitted_by):
    progress = first_frame(ended_by, submitted_by)
    assert (progress.done, progress.seconds_left) == (ended_by(200), None)


def test_makeflow_counts_the_rules_that_are_no_tasks_yet():
    rules = Rules(NOW, 8, 400, 0, 1000)
    progress = first_frame(lambda second: 2 * second, lambda second: 100 + 2 * second, rules=rules)
    assert progress.sentence == "400 of 1,000 rules finished, about 5 min left"


@pytest.mark.parametrize(("seconds", "shown"), [(99, "99s"), (100, "2m"), (160, "3m"), (6000, "2h"), (10_000, "3h")])
def test_time_left_is_rounded_to_the_nearest_and_the_share_down(seconds, shown):
    assert Progress(999, 1000, "tasks", seconds).brief == f"99% ~{shown}"


@pytest.mark.parametrize(
    ("log", "kind", "brief"),
    [
        (run(category(succeeded=900), exited=True), "done", "900 done"),
        (run(category(succeeded=884, failed=16), failed=[failures(16)], exited=True), "failed", "16 failed"),
        (run(category(waiting=20), exited=True), "failed", "20 left"),
        (run(category(running=8)), "died", "died"),
        (run(category(running=8), end_missing=True), "unknown", "unknown"),
        (run(tasks=Counts(cancelled=10), exited=True), "unknown", "10 cancelled"),
        (run(category(succeeded=16), application="parsl", exited=True), "unknown", "16 done"),
        (run(category(succeeded=3, failed=1), rules=Rules(NOW, 0, 3, 0, 3), exited=True), "done", "3 done"),
        (run(category(succeeded=1), rules=Rules(NOW, 0, 1, 1, 3), exited=True), "failed", "1 failed"),
    ],
)
def test_ended_run_has_an_outcome_and_no_progress(log, kind, brief):
    status = read(log, alive=False)
    assert (status.outcome.kind, status.outcome.brief, status.progress) == (kind, brief, None)


def test_parsl_is_called_by_its_script_or_folder_and_keeps_its_project():
    watch, state = Watch(), queue([running(8)], [worker(tasks=8)], project=PARSL, working_dir="/data/genome")
    assert summary(state).name == "parsl (genome)"
    processes(watch, replace(PROCESS, application="parsl"))
    watch.catalog(state)
    [manager] = document.report(watch.snapshot)["managers"]
    assert (manager["name"], manager["project"]) == ("fit.py (genome)", PARSL)


@pytest.mark.parametrize(
    ("category_name", "known"),
    [
        ("<function load at 0x7f12b039f7e0>", "load"),
        ("<function_main.<locals>.look_at_it_at_0x7f12>", "look_at_it"),
        ("<function_<lambda>_at_0x7f12>", "<lambda>"),
        ("<built-in_function_sum>", "sum"),
        ("functools.partial(<function_load_at_0x7f12>,_a=1)", "load"),
        ("<bound_method_Fit.sum_of_squares_of_<Fit_object_at_0x7f12>>", "sum_of_squares"),
        ("function load", "function load"),
    ],
)
def test_category_of_a_function_is_called_by_its_name(category_name, known):
    assert words.category(category_name) == known


def test_findings_say_the_function_and_keep_the_category():
    name = "<function_load_at_0x7f12b039f7e0>"
    finding = first(report(queue([waiting(10, name, cores=64)], [worker()])))
    assert (finding.summary.startswith('10 "load" tasks'), finding.categories) == (True, (name,))
