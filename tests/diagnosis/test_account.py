"""The account of runs that are too long, too varied or too damaged to stage."""

import pytest

from tests.diagnosis.logged import account_of, category, failures, retries, run
from tests.diagnosis.scene import NOW
from wqtop.diagnosis import limits
from wqtop.explain.account import sections
from wqtop.model import Cause, Resources
from wqtop.model.failures import Excess
from wqtop.model.log import CoreSeconds, Counts, Measured, RunTimes, Slice, Standstill, Stretch, Timeline

START = NOW - 3600


def told(log):
    return {section.title: section for section in sections(account_of(log, alive=True))}


def test_plain_run_has_no_empty_section_and_no_caveat():
    log = run(category(succeeded=1))
    assert (list(told(log)), list(limits.of_log(account_of(log, True).run.log))) == (
        ["The run", "Where the time went", "Categories"],
        [],
    )


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"progress": 0.1}, "Only a part"),
        ({"progress": 0.1, "newest_only": True}, "Only the newest part"),
        ({"start_missing": True}, "lacks its start"),
        ({"skipped": 2}, "2 lines of the log could not be read"),
        ({"clock_steps": 1}, "stepped back 1 time"),
        ({"tasks": Counts(waiting=3, cancelled=2)}, "2 cancelled, 3 unfinished."),
        ({"failed": [failures(2, None, result="MAX_RETRIES", category="")]}, "of unknown category: MAX_RETRIES."),
        ({"failed": [failures(2, Cause.DISK, excess=Excess("disk", 9))]}, "out of disk (limit 9 MB)."),
        ({"failed": [failures(2, Cause.INPUT_MISSING, name="x", host_count=2)]}, "input missing (x), on 2 hosts."),
        ({"failed": [failures(2)] * 9}, "exit 1. And 4 more."),
        ({"retried": [retries(2)]}, "the logs do not say why."),
        ({"retried": [retries(2, Cause.LIBRARY)]}, "library failed."),
        ({"core_seconds": CoreSeconds(900, succeeded=899)}, "100% tasks that succeeded (899 core-seconds)$"),
        ({"core_seconds": CoreSeconds(72_000)}, "100% idle (20.0 core-hours)"),
        ({"standstill": {Standstill.NO_TASKS: 900}}, "25% there were no tasks (15 min)"),
    ],
)
def test_account_tells(fields, said):
    assert said in " ".join(line for section in told(run(**fields)).values() for line in section.lines) + "$"


@pytest.mark.parametrize(("count", "last"), [(2, "From 3 min 20 s in, for 20 s"), (9, "And some shorter stretches.")])
def test_only_the_longest_standstills_are_listed(count, last):
    stretches = tuple(Stretch(START + 100 * n, START + 110 * n, Standstill.NO_TASKS) for n in range(1, count + 1))
    lines = told(run(stretches=stretches))["Nothing ran"].lines
    assert (len(lines), lines[-1].partition(":")[0]) == (min(count, 7), last)


def test_table_has_the_largest_categories_with_their_times():
    timed = category("", succeeded=99, run_times=RunTimes(0.25, 9, 600))
    table = told(run(timed, *(category(f"c{n}", waiting=1) for n in range(20))))["Categories"]
    assert (table.lines, len(table.rows)) == (("The 12 largest of 21.",), 12)
    assert table.rows[:2] == (("(unknown)", 99, 0, 0, "0.2 s", "9.0 s", "10 min"), ("c0", 0, 0, 1, None, None, None))
    assert told(run(timed))["Categories"].lines == ()


@pytest.mark.parametrize(
    ("succeeded", "failed", "advice"),
    [
        pytest.param(9, [], "2 cores and 150 MB", id="all succeeded"),
        pytest.param(9, [failures(1, Cause.MEMORY, category="other")], "2 cores and 150 MB", id="another ran out"),
        pytest.param(9, [failures(1, Cause.DISK)], "at least 2 cores and 900 MB", id="one was stopped"),
        pytest.param(0, [], "at least 2 cores and 900 MB", id="none has run to its end"),
    ],
)
def test_request_is_lowered_only_if_tasks_ran_to_their_end(succeeded, failed, advice):
    measured = Measured(9, Resources(1.5, 100), Resources())
    work = category(succeeded=succeeded, request=Resources(1, 900), measured=measured)
    (line,) = told(run(work, failed=failed))["Measured use"].lines
    assert line.endswith(f"used up to 100 MB of memory. Ask for {advice} of memory.")


@pytest.mark.parametrize(
    ("last", "steps", "is_told"),
    [(Slice(0, 1), 60, True), (Slice(9, 1), 60, False), (Slice(0, 1), 2, False)],
    ids=["one task went on for long", "others waited for workers", "a small part of the run"],
)
def test_tail_is_told_only_if_nothing_waited_and_it_took_long(last, steps, is_told):
    timeline = Timeline(START, 10, dict(enumerate([Slice(0, 40), *[last] * steps])))
    assert told(run(timeline=timeline))["Where the time went"].lines[-1].startswith("The last") == is_told
