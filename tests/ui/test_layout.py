"""The first screen is a `top`: three panes, what waits and runs, and where the work has stopped."""

import re
import shutil

import pytest
from msgspec.structs import replace

from tests.logs import real
from tests.ui.driving import demo_at, running
from tests.ui.logged import demo_manager, listing, opened
from wqtop.explain.standing import state_word, stray_job
from wqtop.ledger.snapshot import Status
from wqtop.model import Code, Finding, State
from wqtop.model.batch import Destination, Job
from wqtop.model.flow import Stage
from wqtop.model.quotes import Quote
from wqtop.report import text
from wqtop.ui.heights import Heights, Needs, share
from wqtop.ui.panes.flow import flow_line
from wqtop.ui.panes.status import finding_lines
from wqtop.ui.spans import text_of


def pool(count):
    return listing(*(demo_at(110).first.managers * count)[:count])


def with_categories(status, *names):
    return replace(status, categories=tuple(replace(status.categories[0], name=name) for name in names))


def inside(user, pane):
    """A pane's lines, without its borders."""
    region = pane.content_region
    return [line[region.x : region.right].rstrip(" ┃") for line in user.lines[region.y : region.bottom]]


def is_cut(user, pane):
    return any("┃" in line for line in user.lines[pane.region.y : pane.region.bottom])


@pytest.mark.parametrize("size", [(80, 24), (120, 40), (200, 60)], ids=str)
@pytest.mark.parametrize("count", [1, 3, 12, 40])
async def test_three_panes_always_show_and_none_is_blank_while_another_is_cut(count, size):
    async with running("--demo", feed=pool(count), size=size) as user:
        screen = user.app.screen
        panes = (screen.managers, screen.detail, screen.categories)
        assert re.search(r"[\d,]+ waiting +[\d,]+ running", user.lines[0])
        for key in ("g", "j", "j", "j", "G"):
            await user.press(key)
            (titles, *managers), detail, (_, *categories) = (inside(user, pane) for pane in panes)
            assert {"WAITING", "RUNNING"} <= set(titles.split())
            assert size[0] < 120 or {"WORKERS", "DONE", "TREND"} <= set(titles.split())
            assert len(managers) >= min(count, 5)
            assert len(categories) >= min(len(screen.managers.selected.categories), 4)
            assert screen.managers.selected.ended or " → " in detail[0]
            if any(is_cut(user, pane) for pane in panes):
                assert all(managers + detail + categories)
                assert screen.categories.region.bottom == size[1] - 1


@pytest.mark.parametrize("room", [3, 10, 22, 38])
@pytest.mark.parametrize("needs", [Needs(1, 2, 5, 1), Needs(12, 9, 12, 6), Needs(400, 30, 33, 90), Needs(1, 1, 1, 90)])
def test_room_is_used_up_or_every_pane_is_whole(room, needs):
    frames = Heights(1, 0, 1)
    heights = share(room, needs, frames)
    used = sum(lines + frame for lines, frame in zip(heights, frames, strict=True) if lines)
    assert used == room or (used < room and heights == (needs.managers, needs.detail, needs.categories))


async def test_twelve_managers_and_six_categories_leave_80x24_room_for_the_cause_and_the_command():
    async with running("--demo", feed=listing(*[with_categories(demo_manager("genome"), *"abcdef")] * 12)) as user:
        screen = user.app.screen
        assert len(inside(user, screen.managers)) >= 1 + 5
        assert [line.split()[1] for line in inside(user, screen.categories)[1:]] == list("abcd")
        assert "--memory 64000" in user.text


async def test_filtering_the_list_gives_its_room_to_the_other_panes():
    many = with_categories(demo_manager("genome"), *"abcdef")
    async with running("--demo", feed=listing(many, *[demo_manager("skim")] * 11)) as user:
        await user.press("/", *"genome", "enter")
        assert len(inside(user, user.app.screen.managers)) == 1 + 1
        assert len(inside(user, user.app.screen.categories)) == 1 + 6


async def test_category_without_a_name_says_so():
    feed = listing(with_categories(demo_manager("genome"), ""))
    assert any(line.startswith("(no name) ") for line in text.once(feed.first))
    async with running("--demo", feed=feed) as user:
        assert "✖ (no name) " in user.text


async def test_top_line_counts_what_the_rows_show_and_keeps_large_totals_at_80_columns():
    died = opened(real.run_log("7.16.4/wq-exhausts-memory")).first.managers[0]
    assert died.state is State.WARNING
    async with running("--demo", feed=listing(*[demo_manager("docking")] * 2, *[died] * 7), size=(160, 24)) as user:
        assert re.search("▲ 2 warning +✗ 7 ended badly", user.lines[0])
    async with running("--demo", feed=pool(2000)) as user:
        await user.press("p")
        assert re.search(r"\d{3},\d{3} waiting +\d\d,\d{3} running +PAUSED", user.lines[0])


@pytest.mark.parametrize(("cause", "word"), [("queued", "queued"), (None, "too early")])
async def test_queued_is_told_from_too_early_to_tell(cause, word):
    finding = Finding(Code.NO_WORKERS, State.PENDING, "no worker", "No worker has come.", "", cause=cause)
    status = replace(demo_manager("skim"), state=State.PENDING, findings=(finding,))
    assert state_word(replace(status, findings=())) == "unknown"
    async with running("--demo", feed=listing(status)) as user:
        assert f"◐ 1 {word}" in user.lines[0]
        assert f"◐ {word}" in user.cursor
        await user.press("enter")
        assert (user.text.count(f"◐ {word}"), "pending" in user.text) == (2, False)


def flow(monkeypatch, place, quiet, width=100, stuck=None, **amounts):
    amounts = {"application": 0, "workers": 218, "queue": 0, "files": 0, "tasks": 4, "results": 164} | amounts
    stages = tuple(Stage(one, amount, quiet, one == place) for one, amount in amounts.items())
    monkeypatch.setattr(Status, "flow", stages)
    status = demo_manager("genome")
    finding = replace(status.findings[0], place=place, tasks=stuck)
    return text_of(flow_line(replace(status, findings=(finding,), tasks=replace(status.tasks, succeeded=164)), width))


@pytest.mark.parametrize(
    ("place", "amounts", "line"),
    [
        (None, {"queue": 2}, "waiting 220 → running 4 → done 164, failed 0"),
        ("application", {"application": 101}, "[app 101, no progress for 12m] → waiting 218 → running 4"),
        ("application", {}, "[app, no progress for 12m] → waiting 218"),
        ("workers", {}, "[218 waiting for workers, none sent for 12m] → running 4"),
        ("queue", {"queue": 9}, "waiting 218 → [to send 9, none sent for 12m] → running 4"),
        ("files", {"files": 3}, "waiting 218 → [in transfer 3, none arrived for 12m] → running 4"),
        ("tasks", {"application": 101}, "app 101 → waiting 218 → [running 4, none ended for 12m] → done 164, failed 0"),
        ("results", {}, "waiting 218 → running 4 → [done 164, failed 0, none ended for 12m]"),
    ],
)
def test_flow_puts_brackets_round_the_place_where_work_has_stopped(place, amounts, line, monkeypatch):
    assert flow(monkeypatch, place, 720, **amounts).startswith(line)


def test_flow_counts_the_stuck_tasks_while_others_move(monkeypatch):
    assert flow(monkeypatch, "workers", 1, stuck=20).startswith("[218 waiting for workers, 20 stuck]")


def test_flow_of_a_large_run_is_whole_at_80_columns(monkeypatch):
    line = flow(monkeypatch, "tasks", 720, 76, application=1_101_000, workers=100_218, tasks=4000)
    assert line == "app 1.10M → waiting 100k → [running 4.00k for 12m] → done 164, failed 0"


async def test_flow_reads_in_ascii():
    async with running("--demo", "--ascii", feed=listing(demo_manager("genome"))) as user:
        assert re.search(r"\[\d+ waiting for workers, 20 stuck\] > running \d+ > done \d+, failed 0", user.text)


async def test_demo_has_a_hung_task_and_an_oversized_request():
    async with running("--demo", feed=demo_at(110)) as user:
        await user.press("/", *"climate", "enter")
        assert re.search(r"\[running 4, none ended for \w+\]", user.text)
        assert "lock on results.db" in " ".join(user.text.replace("│", "").split())
        await user.press("escape", "/", *"variants", "enter")
        assert "Ask for less" in user.text
        assert re.search(r"call .* 4,000 MB +1\d\d MB", user.text)


async def test_short_screen_still_lists_a_cause_of_failure():
    async with running("--demo", feed=listing(demo_manager("spectra")), size=(100, 17)) as user:
        await user.press("enter", "2")
        assert re.search("failed +fit .*KeyError", user.cursor)


async def test_run_that_ended_well_gets_one_line():
    feed = opened(real.run_log("7.16.4/wq-finishes"))
    assert sum(line.startswith("  Finished: 6 tasks done in ") for line in text.once(feed.first)) == 1
    async with running(feed=feed) as user:
        (line,) = inside(user, user.app.screen.detail)
        assert re.fullmatch(r" ✓ Finished: 6 tasks done in \d+ s\.", line)


async def test_runs_in_a_folder_show_when_they_began_and_how_long_they_took(tmp_path):
    for name in ("vine-finishes", "vine-outgrows-memory"):
        shutil.copytree(real.folder(f"7.16.4/{name}"), tmp_path / "week", dirs_exist_ok=True)
    async with running(tmp_path / "week") as user:
        await user.until(lambda: sum(status.ended for status in user.app.snapshot.managers) == 2)
        newer, older = inside(user, user.app.screen.managers)[1:]
        assert re.search(r"✗ died +week +Dec 25 19:30 +1m00s ", newer)
        assert re.search(r"✓ 6 done +week +Dec 25 19:08 +20s ", older)
        assert re.search(r"Dec 25 19:30 +1m00s\n", "\n".join(text.once(user.app.snapshot)))


@pytest.mark.parametrize(
    ("file", "shown"),
    [
        ("/data/fit/vine-run-info/2026-03-01T101500/vine-logs/debug", "  .../vine-logs/debug"),
        ("/data/fit/vine-run-info/2026-03-01T101500/staging/outputs/77725993-08d8-4823-ae41-6a6a76174e03", ""),
    ],
)
def test_file_of_a_quote_is_brief_and_never_a_staging_path(file, shown):
    status, quote = demo_manager("genome"), Quote("KeyError: 'energy'", 3, file)
    finding = replace(status.findings[0], quotes=(quote,))
    assert f"   3× KeyError: 'energy'{shown}" in map(text_of, finding_lines(finding, status, 77, 20))
    assert quote.line == f"3× KeyError: 'energy'{shown}"
    assert "staging" not in "".join(text.once(listing(replace(status, findings=(finding,))).first))


@pytest.mark.parametrize(
    ("destinations", "said"),
    [
        ([Destination(project="genmoe")], 'Job 6 looks for "genmoe". Did you mean "genome"?'),
        ([Destination(project="other")] * 3, 'Job 6 looks for "other". (+2 jobs)'),
        ([Destination(project="genome")], 'Job 6 looks for "genome".'),
        ([Destination(host="login1", port=9123)], "Job 6 looks for login1:9123."),
    ],
)
def test_job_that_fits_no_manager_says_what_it_looks_for(destinations, said):
    jobs = tuple(Job("slurm", str(6 + index), "running", one) for index, one in enumerate(destinations))
    assert stray_job(replace(demo_at(110).first, untied_jobs=jobs)) == said
