import json
from contextlib import ExitStack
from pathlib import Path

import pytest
from msgspec.structs import replace
from rich.cells import cell_len
from textual.events import MouseScrollDown
from textual.strip import Strip

from tests.servers import FakeCatalog, FakeManager, array, closed_port, listed, silent, summary
from tests.ui.driving import Timers, demo_at, running
from wqtop.feeds.feed import Feed
from wqtop.ledger.snapshot import Snapshot
from wqtop.model.name import Name
from wqtop.ui import app as app_module
from wqtop.ui.names import told_apart
from wqtop.ui.screens.copied import continued
from wqtop.ui.screens.manual import PAGES, _rendered
from wqtop.ui.widgets import Canvas

RECORDS = Path(__file__).parent.parent / "records"
FLOWING = {"tasks_running": 4, "workers_connected": 1, "workers_joined": 1, "tasks_dispatched": 4}


def demo(**options):
    return running("--demo", feed=demo_at(110), **options)


def pool(*projects, owner="user2"):
    return [listed(summary(project=name, owner=owner, port=closed_port())) for name in projects]


async def test_first_screen_at_80x24_has_the_stuck_manager_its_category_the_cause_and_the_whole_command():
    with FakeManager.captured("7.16.4", "wq-one-category-starves") as manager:
        async with running(manager.address, "--grace=0") as user:
            await user.sees(f"work_queue_worker 127.0.0.1 {manager.port} --cores 16 --memory 1000")
            assert "✖ stuck" in user.cursor
            assert '5 "merge" tasks need 16 cores' in user.text
            assert "too big: cores" in user.text


async def test_screen_is_up_and_takes_keys_before_any_source_answers():
    with FakeCatalog() as catalog:
        catalog.reply = silent
        async with running("-C", catalog.address) as user:
            assert f"Asking the catalog at {catalog.address}" in user.text
            await user.press("p")
            assert "PAUSED" in user.lines[0]


async def test_empty_list_says_where_it_looked_and_what_to_try():
    with FakeCatalog() as catalog:
        async with running("-C", catalog.address) as user:
            await user.sees(f"No manager found in the catalog at {catalog.address}")
            assert "wqtop HOST:PORT" in user.text


async def test_failing_source_is_named_and_its_last_figures_stay():
    with FakeManager(summary(tasks_waiting=1234, **FLOWING)) as manager:
        async with running(manager.address, "-n", "0.1") as user:
            await user.sees("1,234")
            manager.replies["resources_status"] = b"<html>"
            await user.sees(f"{manager.address}: sent HTML")
            assert "1,234" in user.cursor
            manager.report(tasks_waiting=77)
            await user.until(lambda: "HTML" not in user.text and " 77 " in user.cursor)


async def test_cursor_stays_on_top_until_moved_and_then_follows_its_manager():
    with FakeManager(summary(project="a", **FLOWING)) as first, FakeManager(summary(project="b", **FLOWING)) as second:
        async with running(first.address, second.address, "-n", "0.1") as user:
            await user.until(lambda: user.text.count("► running") == 2)
            second.report(tasks_waiting=50)
            await user.until(lambda: " b " in user.cursor)
            await user.press("j")
            assert " a " in user.cursor
            first.report(tasks_waiting=900)
            await user.until(lambda: "900" in user.lines[3])
            assert user.cursor == user.lines[3]


@pytest.mark.parametrize(
    ("keys", "project"),
    [
        (["down"], "classifier"),
        (["j", "j", "k"], "classifier"),
        (["G"], "render"),
        (["pagedown", "g"], "genome"),
        (["n"] * 5, "model-search"),
        (["n"] * 6, "genome"),
        (["s", "s"], "classifier"),
        (["s", "s", "S"], "variants"),
        (["/", *"keyerror", "enter"], "spectra"),
    ],
)
async def test_keys_move_the_cursor(keys, project):
    async with demo() as user:
        await user.press(*keys)
        assert project in user.cursor
        assert f"╭─ {project} · " in user.text


async def test_filters_combine_show_in_the_title_and_are_cleared_by_escape():
    async with demo() as user:
        await user.press("!")
        assert "Managers 6 of 10 · problems" in user.text
        await user.press("u")
        assert "Managers 5 of 10 · problems · mine" in user.text
        await user.press("/", *"q[", "enter")
        assert "No row matches" in user.text
        await user.press("escape")
        assert "Managers 10 " in user.text


async def test_mouse_selects_and_scrolls():
    async with demo(size=(160, 50)) as user:
        await user.pilot.click("#managers", offset=(10, 3))
        assert "classifier" in user.cursor
        await user.pilot._post_mouse_events([MouseScrollDown], "#managers")
        assert "spectra" in user.cursor


async def test_double_click_opens_a_manager():
    async with demo() as user:
        await user.pilot.double_click("#managers", offset=(10, 3))
        await user.sees("Findings")
        assert "classifier" in user.lines[1]


async def test_y_copies_the_command_and_shows_it_whole():
    async with demo() as user:
        await user.press("y")
        assert user.app.clipboard == "vine_worker -M genome -C 127.0.0.1:9097 --cores 4 --memory 64000"
        assert user.app.clipboard in user.lines


@pytest.mark.parametrize("keys", [["enter", "tab", "j", "2"], ["e"]], ids=["another tab", "events"])
async def test_y_outside_the_why_tab_copies_what_is_advised_now(keys):
    def waiting(cores):
        return array({"task_id": 1, "state": "READY", "category": "fit", "cores": cores})

    with FakeManager(summary(tasks_waiting=1)) as manager:
        manager.replies["task_status"] = waiting(3)
        async with running(manager.address, "-n", "0.1", "--grace=0", later=Timers()) as user:
            await user.until(lambda: "--cores 3" in user.text and user.app.snapshot.events)
            await user.press(*keys)
            manager.replies["task_status"] = waiting(7)
            await user.press("r")
            await user.until(lambda: "--cores 7" in user.app.snapshot.managers[0].findings[0].command)
            await user.press("y")
            assert "--cores 7" in user.app.clipboard


async def test_ended_manager_loses_its_alarms_and_can_be_dismissed():
    with ExitStack() as stack:
        manager = stack.enter_context(FakeManager(summary(project="run")))
        async with running(manager.address, "-n", "0.1", "--grace=0", later=Timers()) as user:
            await user.sees("idle")
            manager.replies["task_status"] = array({"task_id": 1, "state": "READY", "category": "fit"})
            manager.report(tasks_waiting=1)
            await user.sees("run became stuck")
            stack.close()
            await user.until(lambda: user.app.snapshot.managers[0].ended and "stuck" not in user.text)
            assert user.lines[1].startswith("─ Managers 1")
            await user.press("d")
            assert "Managers 0" in user.text


async def test_failures_show_at_80x24_and_done_leaves_them_out_everywhere():
    counts = {"tasks_done": 108, "tasks_failed": 36, "tasks_successful": 72, "tasks_waiting": 9}
    category = {"category": "fit", "tasks_done": 72, "tasks_failed": 36, "tasks_waiting": 9}
    with FakeManager(summary(categories=[category], **counts, **FLOWING)) as manager:
        async with running(manager.address) as user:
            await user.sees("done 72, failed 36")
            assert "FAILED" in user.lines[2]
            assert " 36 " in user.cursor
            assert "done 108" not in user.text


@pytest.mark.parametrize("keys", [[], ["enter"], ["enter", "4"], ["enter", "3"]])
async def test_memory_is_in_the_decimal_units_of_cctools(keys):
    async with demo(size=(160, 50)) as user:
        await user.press(*keys)
        assert ",000 MB" in user.text or " GB" in user.text
        assert "GiB" not in user.text


async def test_rec_shows_only_while_a_recording_is_written():
    async with running(feed=Feed(Snapshot(0, recording=True))) as user:
        assert "REC" in user.lines[0]
        user.app.snapshot = Snapshot(1)
        await user.until(lambda: "REC" not in user.lines[0])


@pytest.mark.parametrize("keys", [[], ["enter"], ["enter", "4"], ["enter", "3"], ["enter", "5"]])
async def test_a_second_in_which_only_ages_change_repaints_little(keys, monkeypatch):
    cells = []
    async with demo() as user:
        await user.press(*keys)
        monkeypatch.setattr(Canvas, "render_line", lambda canvas, _: cells.append(canvas.size.width) or Strip([]))
        user.app.snapshot = replace(user.app.snapshot, at=user.app.snapshot.at + 1)
        await user.settle()
        assert 0 < sum(cells) <= 3 * 80


def test_long_command_is_broken_so_that_it_still_pastes():
    lines = continued("vine_worker -M 'my run' --cores 16 --memory 64000", 25)
    assert lines == ["vine_worker -M 'my run' \\", "--cores 16 --memory \\", "64000"]
    command = """cd 'caf'"$(printf '\\351')"' 1' && vine_factory"""
    assert continued(command, 80) == [command]


async def test_plus_and_minus_change_the_interval():
    async with running() as user:
        await user.press("+")
        assert "every 5s" in user.lines[0]
        await user.press("-", "-")
        assert "every 1s" in user.lines[0]


async def test_only_the_manager_on_which_the_cursor_rests_is_contacted():
    timers = Timers()
    with (
        FakeManager(summary(project="b", owner="user2")) as passed,
        FakeManager(summary(project="c", owner="user2")) as chosen,
        FakeCatalog(*pool("a"), listed(passed.record), listed(chosen.record)) as catalog,
    ):
        async with running("-C", catalog.address, later=timers) as user:
            await user.sees("Managers 3")
            await user.press("j", "j")
            await user.until(lambda: "╭─ c · " in user.text)
            timers.run_out()
            await user.until(lambda: chosen.requests)
            assert passed.connections == 0


async def test_manager_that_becomes_stuck_raises_a_toast_and_rings(monkeypatch):
    rung = []
    monkeypatch.setattr(app_module.Wqtop, "bell", lambda _: rung.append(True))
    with FakeManager(summary(project="[red]run")) as manager:
        async with running(manager.address, "-n", "0.1", "--grace=0", "--bell") as user:
            await user.sees("idle")
            manager.replies["task_status"] = array({"task_id": 1, "state": "READY", "category": "fit"})
            manager.report(tasks_waiting=1)
            await user.sees("[red]run became stuck")
            assert rung == [True]


@pytest.mark.parametrize(
    "name",
    [
        "\x1b[2J\x1b]0;title\x07",
        "[/bold][link=x]@click",
        "数据" * 30,
        "abc\u202edef שלום",
        "a\r\nb\tc\x9b",
        "❤\ufe0f\u200d🔥",
    ],
)
async def test_text_from_the_network_stays_text_and_keeps_the_columns(name, tmp_path):
    record = summary(
        project=name,
        owner=name,
        version=name,
        tasks_waiting=777,
        categories=[{"category": name, "tasks_waiting": 777}],
    )
    (tmp_path / "saved").write_text(json.dumps([record, summary(project="plain", owner="x", tasks_waiting=555)]))
    async with running("--file", tmp_path / "saved", size=(120, 30)) as user:
        columns = {
            cell_len(line[: line.index(count)]) for line, count in zip(user.lines[3:5], ("777", "555"), strict=True)
        }
        assert len(columns) == 1
        for keys in ([], ["enter"], ["R"]):
            await user.press(*keys)
            assert all(line.isprintable() and not set(line) & set("שלום\ufe0f") for line in user.lines)
            assert {cell_len(line) for line in user.lines if line.startswith(("│", "╭"))} == {120}


def test_long_names_keep_what_tells_them_apart():
    names = [Name(f"workflow_user2_run3_{kind}_20250206_0949") for kind in ("muons", "electrons")]
    assert [short[:15] for _, short in sorted(told_apart(names, 16).items())] == ["workf…3_electro", "workf…3_muons_2"]


@pytest.mark.parametrize("page", sorted(RECORDS.glob("*.txt")), ids=lambda page: page.stem)
async def test_every_figure_of_a_saved_record_can_be_seen(page):
    async with running("--file", page, size=(120, 160)) as user:
        await user.press("R")
        rows = [line.strip("│▸┃ ").split(None, 1) for line in user.lines]
        for line in page.read_text().splitlines():
            key, *value = [cell.strip() for cell in line.strip("| ").split("|")]
            if value and not value[0].startswith("["):
                assert [key, value[0]] in rows
        assert any(row[:1] == ["categories[0].tasks_waiting"] for row in rows)


@pytest.mark.parametrize("size", [(20, 5), (39, 11), (60, 15), (250, 70)])
async def test_every_view_survives_a_resize(size):
    async with demo() as user:
        await user.pilot.resize_terminal(*size)
        await user.settle()
        assert "stuck" in user.text
        await user.press("enter", "2", "3", "enter", "escape", "4", "5", "R", "escape", "escape")
        await user.press("e", "escape", "y", "space", "?", "escape")
        await user.pilot.resize_terminal(80, 24)
        await user.sees("--memory 64000")


async def test_help_shows_every_page_of_the_manual():
    docs = Path(app_module.__file__).parent.parent / "docs"
    async with demo() as user:
        await user.press("?")
        for page in PAGES.values():
            await user.sees((docs / page).read_text().splitlines()[0].removeprefix("# "))
            await user.press("right")


@pytest.mark.parametrize("page", PAGES.values())
def test_manual_loses_no_word_at_80_columns(page):
    assert "…" not in "".join(segment.text for line in _rendered(page, 78) for segment in line)


async def test_link_in_the_manual_leads_to_its_page():
    async with demo(size=(100, 200)) as user:
        await user.press("?", "2")
        y, line = next((y, line) for y, line in enumerate(user.lines) if "Verdicts explains" in line)
        await user.pilot.click(offset=(line.index("Verdicts"), y))
        await user.until(lambda: "Verdicts" in [line.strip(" ┃") for line in user.lines[1:3]])  # Rich 14 frames it


async def test_replay_says_that_it_is_a_recording_and_seeks():
    async with running("--demo") as user:
        await user.sees("replay ")
        await user.press("p", "{")
        await user.sees("replay 0:00")
        await user.press("]", "]")
        await user.sees("replay 1:00")
        await user.press("}")
        await user.until(lambda: "force-fit" in user.text and "no worker" not in user.text)
        await user.press("+")
        await user.sees("x2")
