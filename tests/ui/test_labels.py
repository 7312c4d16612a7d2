"""Each figure says what it is, and where two differ, how."""

import re

import pytest
from msgspec.structs import replace

from tests.ui.driving import demo_at, running
from tests.ui.logged import FAILS, run_log, showing
from wqtop.ledger.trend import Sample
from wqtop.ui.charts import finished_per_minute, graph, graph_lines
from wqtop.ui.spans import text_of


def demo(seconds=110):
    return running("--demo", feed=demo_at(seconds))


def genome():
    return demo_at(110).first.managers[0]


async def test_top_line_counts_pending_managers():
    async with running("--demo", feed=demo_at(50), size=(120, 40)) as user:
        assert "1 too early" in user.lines[0]


@pytest.mark.parametrize("tab", "134")
async def test_old_list_says_how_old_it_is(tab):
    async with running("--demo", feed=showing(tasks_heard=genome().run.heard - 55.2)) as user:
        await user.press("enter", tab)
        assert "list is 55 s older than the totals" in user.text
    async with running("--demo", feed=showing(tasks_heard=genome().run.heard)) as user:
        await user.press("enter", tab)
        assert "older than" not in user.text


async def test_failures_from_the_log_are_marked_beside_live_figures():
    log = run_log(1, lambda *_: FAILS)
    async with running("--demo", feed=showing(log=log, tasks_heard=genome().run.heard - 55), size=(120, 40)) as user:
        assert re.search(r"failed \d+ \(log\)", user.text)
        await user.press("enter", "4")
        assert "FAILED is newer, from the log" in user.text


async def test_lower_border_says_how_long_it_has_been_stuck_and_how_fresh_the_figures_are():
    async with demo() as user:
        assert re.search(r"╰─ stuck for 1m · up \w+ ─+ answered \d+s ago ─╯", user.text)
        assert "every" not in user.text


async def test_groups_of_tasks_have_a_count_and_no_id():
    async with demo() as user:
        await user.press("enter", "3")
        assert "Tasks in 4 groups" in user.lines[3]
        assert user.lines[4].split()[1:3] == ["TASKS", "STATE"]
        assert len(re.findall(r"│. +[\d,]+  (?:running|waiting)", user.text)) == 4


def test_graph_ends_in_the_value_that_it_calls_now():
    title, bars = graph("Waiting", [(0, 8), (1, 8), (2, 8)], 0, "busy", 30, 2)
    assert "now 0, peak 8" in "".join(text for text, _ in title)
    assert bars[0][0].endswith("▆▁")


def test_rate_graph_is_at_zero_all_through_a_quiet_time():
    samples = [Sample(at, 0, 0, 1, finished) for at, finished in ((0, 0), (10, 20), (70, 20))]
    assert finished_per_minute(samples) == [(0, 120), (10, 0), (70, 0)]


async def test_average_rate_is_not_called_now_and_a_constant_has_no_graph():
    async with running("--demo", feed=demo_at(110), size=(200, 60)) as user:
        assert re.search(r"Done/min ─+ peak", user.text)
    steady = tuple(Sample(10 * step, 100 - step, 8, 2, step) for step in range(9))
    drawn = "".join(map(text_of, graph_lines(replace(genome(), trend=steady), 200, 40)))
    assert [title for title in ("Waiting", "Running", "Workers") if title in drawn] == ["Waiting"]


async def test_why_tab_at_80x24_shows_four_findings():
    status = genome()
    findings = tuple(replace(status.findings[0], categories=(name,), brief=f"brief {name}") for name in "abcd")
    async with running("--demo", feed=showing(findings=findings, waiting=status.run.waiting[:1])) as user:
        await user.press("enter")
        assert re.findall(r"brief (\w)", user.text) == list("abcd")
