"""The tabs that show a manager's log and its batch jobs."""

import re

import pytest
from msgspec.structs import replace

from tests.logs import real
from tests.logs.written import Lines, read
from tests.ui.driving import demo_at, running
from tests.ui.logged import EVICTED, FAILS, GONE, IDLE, WORKS, opened, run_log, showing
from tests.ui.test_rough_handling import handle_roughly
from wqtop.model.batch import Batch, Destination, Job
from wqtop.ui.panes.timeline import Grouping
from wqtop.ui.panes.timeline import lanes as fitted_lanes


def watching(**evidence):
    return running("--demo", feed=showing(**evidence))


def one_bad_node(worker, _slice):
    return FAILS if worker == 5 else WORKS


def lanes(user):
    """The pictures of the timeline, without the columns before them."""
    top = user.app.screen.query_one("#timeline").region.y
    left = user.lines[top + 1].index("│", 1)
    return [line[left:-1].rstrip("┃ ") for line in user.lines[top + 2 : -2] if line.strip("│ ")]


async def test_bad_node_among_700_has_the_first_line_to_itself():
    async with watching(log=run_log(700, one_bad_node)) as user:
        await user.press("enter", "5")
        bad, *others = lanes(user)
        assert "700 workers" in user.text
        await user.press("tab")
        assert "node5 " in user.cursor
        assert set(bad) == {"X"}
        assert set("".join(others)) == {"▆"}
        await user.press("enter")
        assert re.findall(r"(\d+) +(\d/\d)", user.text) == [("1005", "1/2"), ("1005", "2/2")]
        assert "failed: exit 127" in user.text


async def test_mass_eviction_is_a_stripe_and_a_long_tail_a_single_line():
    def story(worker, index):
        if worker % 2 and index >= 100:
            return EVICTED if index == 100 else GONE
        return WORKS if index < 200 or worker == 300 else IDLE

    async with watching(log=run_log(700, story)) as user:
        await user.press("enter", "5")
        assert len({lane.index("!") for lane in lanes(user)}) == 1
        assert sorted(lane[-1] for lane in lanes(user))[-2:] == ["·", "▂"]
        assert all(lane.startswith("▆") for lane in lanes(user))


async def test_workers_that_leave_one_by_one_are_no_eviction():
    def story(worker, index):
        leaves = 100 + worker % 40 * 3
        return WORKS if index < leaves else EVICTED if index == leaves else GONE

    async with watching(log=run_log(700, story)) as user:
        await user.press("enter", "5")
        assert set("".join(lanes(user))) == set("▆▄▂")


def test_timeline_counts_the_tasks_of_more_workers_than_are_remembered(tmp_path):
    lines = Lines()
    text = lines.start()
    for at in range(1300):
        text += lines.join(at, at) + lines.submit(at, at) + lines.run(at, at, at)
        text += lines.finish(at + 0.5, at, at, exit_code=at % 2) + lines.leave(at + 0.6, at)
    log = read(tmp_path, text)
    shown = fitted_lanes(log, Grouping.FIT, 17)
    assert len(log.workers) == 1000
    assert (sum(lane.succeeded for lane in shown), sum(lane.failed for lane in shown)) == (650, 650)


async def test_timeline_zooms_moves_and_lists_single_workers():
    async with watching(log=run_log(40, lambda _, index: FAILS if index < 100 else WORKS)) as user:
        await user.press("enter", "5", "z")
        assert "X" not in "".join(lanes(user))
        await user.press("z", *["left"] * 12)
        assert set("".join(lanes(user))) == {"X"}
        await user.press("Z", "Z", "b", "b", "tab", "G")
        assert "node39" in user.cursor
        await user.press("left")
        assert "╭─ Workers" in user.text


async def test_failures_lead_from_the_cause_to_the_attempts():
    async with watching(log=run_log(8, lambda worker, index: FAILS if index < 50 * (worker - 5) else WORKS)) as user:
        await user.press("enter", "2")
        assert re.search(r"150 +failed +fit +2 hosts .*exit 127", user.cursor)
        assert "Attempts 4" in user.text
        await user.press("enter", "/", *"node6", "enter")
        assert re.findall(r"(\d{4}) +\d/2", user.text) == ["1006"]
        await user.press("enter")
        assert "lost: worker's wall time, on elsewhere" in user.text


async def test_finding_about_failures_leads_to_the_failures_tab_and_back():
    async with running("--demo", feed=demo_at(110)) as user:
        await user.press("/", *"docking", "enter", "t")
        assert "dock: not found" in user.cursor
        await user.press("escape", "enter", "enter")
        assert "Causes 2" in user.text
        await user.press("escape")
        assert "bad-worker" in user.cursor


async def test_workers_that_left_say_why_and_lead_to_their_tasks():
    async with watching(log=run_log(3, lambda worker, index: EVICTED if (worker, index) == (2, 9) else WORKS)) as user:
        await user.press("enter", "4", "tab")
        assert re.search(r"node2 .* 399 .*it reached its wall time", user.cursor)
        await user.press("enter")
        assert "1002" in user.cursor


@pytest.mark.parametrize("tab", "25")
async def test_tabs_that_need_a_log_say_so(tab):
    async with watching(log=None) as user:
        await user.press("enter", tab)
        assert "This needs the manager's log" in user.text


async def test_run_that_died_shows_its_cause_its_account_and_nothing_as_running():
    log = real.run_log("7.16.4/wq-exhausts-memory")
    async with running(feed=opened(log)) as user:
        assert "Asked 30 MB" in user.text
        assert f"left {log.tasks.left} → done 0, failed {log.tasks.failed}" in user.text
        assert not re.search("waiting|running", user.text, re.IGNORECASE)
        await user.press("enter", "4")
        assert re.search(r" 0/4 .*its manager has ended", user.cursor)
        await user.press("3")
        assert "running" not in "".join(user.lines[:-2])
        await user.pilot.resize_terminal(200, 60)
        await user.press("5")
        assert re.search(r"Waiting ─+ peak \d", user.text)
        await user.press("2")
        assert "out of memory (limit 30 MB, used" in user.cursor


async def test_graphs_of_a_run_of_weeks_have_no_holes():
    log = run_log(1, one_bad_node)
    slices = {index: replace(one, waiting=1000 - index) for index, one in log.timeline.slices.items()}
    weeks = replace(
        log, last=log.started + 3600 * len(slices), timeline=replace(log.timeline, step=3600, slices=slices)
    )
    async with running(feed=opened(weeks)) as user:
        await user.press("enter", "5")
        assert "█" * 30 in user.text


async def test_log_that_is_being_read_has_a_progress_bar():
    async with watching(log=replace(run_log(1, one_bad_node), progress=0.42)) as user:
        await user.pilot.resize_terminal(80, 40)
        await user.sees("reading its log: 42%  ━")


async def test_batch_workers_are_counted_and_listed_and_untied_ones_marked():
    jobs = (Job("slurm", "71", "queued", count=3, reason="Resources"), Job("slurm", "72", "held", reason="[b]\x1b"))
    untied = (Job("slurm", "90", "queued", Destination(project="other")),)
    async with watching(batch=Batch(jobs=jobs), untied_jobs=untied, findings=()) as user:
        assert "3 queued · 1 held" in user.text
        assert 'Job 90 looks for "other".' in user.text
        await user.press("enter", "4")
        assert re.search(r"72 +held .*\[b\]\\x1b.*\n.*71 +queued +3 .*Resources.*\n.*90 .*may be another", user.text)


async def test_random_keys_clicks_and_resizes_on_a_logged_run():
    async with watching(log=run_log(60, one_bad_node), batch=Batch(jobs=(Job("slurm", "1", "held"),))) as user:
        await user.press("enter", "5")
        await handle_roughly(user, 3, 120)
