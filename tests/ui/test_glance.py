"""A glance tells how far a run is, or what went wrong; a few keys lead down to the error."""

import re
import sys

import pytest
from msgspec.structs import replace

from tests.logs import real
from tests.logs.written import Lines
from tests.terminal import Terminal
from tests.ui.driving import demo_at, running
from tests.ui.logged import FAILS, WORKS, called, demo_manager, listing, opened, run_log, showing
from wqtop.ledger.progress import Outcome, Progress
from wqtop.model import Cause, Code, Finding, State
from wqtop.model.log import Activity, Phases
from wqtop.model.name import Name
from wqtop.model.quotes import Quote, Speaker
from wqtop.ui.names import gist
from wqtop.ui.pager import PagerError, Place, pager_command, run_pager

TRACEBACK = ('File "fit.py", line 3, in app', "KeyError: 'energy'")
KEY_ERROR = Quote(TRACEBACK[-1], 300, "/runs/parsl.log", offset=4, lines=TRACEBACK, tasks=(1001,), category="fit")
NO_FILE = Quote("[red]no such file: in.dat", 100, "/runs/b.err", tasks=(1002,), category="fit")


def failing():
    """Tasks 1001 and 1002 failed in the same way, and said different things."""
    log = run_log(3, lambda worker, index: FAILS if worker and index < 200 else WORKS)
    log = replace(log, quotes=(KEY_ERROR, NO_FILE), commands={1001: Quote("python fit.py 7", speaker=Speaker.COMMAND)})
    summary = "400 tasks failed. " * 8
    finding = Finding(Code.FAILING, State.WARNING, "fail", summary, "Advice.", cause=Cause.EXIT_CODE, quotes=log.quotes)
    return showing(log=log, findings=(finding,))


async def test_row_has_share_and_time_left_or_an_outcome_that_differs_without_colour():
    healthy = replace(demo_manager("skim"), progress=Progress(620, 1000, "tasks", 14 * 60))
    ended = opened(real.run_log("7.16.4/wq-exhausts-memory")).first.managers[0]
    outcomes = (Outcome("done", "900 done"), Outcome("failed", "16 failed"))
    async with running(feed=listing(healthy, ended, *(replace(ended, outcome=one) for one in outcomes))) as user:
        starts = ("● busy    62% ~14m", "✗ died", "✓ 900 done", "✗ 16 failed")
        assert [line[1 : 1 + len(start)] for line, start in zip(user.lines[3:], starts, strict=False)] == list(starts)
        assert "620 of 1,000 finished, about 14 min left" in user.text


async def test_healthy_run_gets_no_advice_but_y_still_copies_its_command():
    async with running(feed=listing(demo_manager("skim"))) as user:
        assert "work_queue_worker" not in user.text
        await user.press("y")
        assert user.app.clipboard.startswith("work_queue_worker")


def test_long_exception_loses_its_module_and_then_its_middle():
    quote = "json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)"
    assert gist(quote, 36) == "JSONDecodeError: Expect…n 1 (char 0)"


async def test_long_quote_leaves_a_wide_screen_room_for_the_name():
    status = failing().first.managers[0]
    finding = replace(status.findings[0], quotes=(Quote("ValueError: " + "long " * 40),))
    status = called(replace(status, findings=(finding,)), Name("simulate.py", "campaign-3"))
    async with running(feed=listing(status), size=(200, 60)) as user:
        assert status.name in user.cursor


async def test_long_name_pushes_no_column_out():
    async def titles(name):
        async with running(feed=listing(called(demo_manager("genome"), Name(name)))) as user:
            return user.lines[2].split()

    assert await titles("a" * 200) == await titles("a")


@pytest.mark.parametrize("size", [(60, 15), (80, 24), (200, 60)])
async def test_failures_that_cannot_be_seen_are_never_zero(size):
    async with running(feed=listing(demo_manager("skim")), size=size) as user:
        assert user.cursor[user.lines[2].index("FAILED") + 5] == "?"
        assert re.search(r"done \d+, (failures unknown|failed \?)", user.text)


async def test_first_screen_shows_the_leading_quote_with_its_count_and_file_among_twelve_managers():
    async with running(feed=listing(*failing().first.managers * 12)) as user:
        assert "KeyError: 'energy'" in user.cursor
        assert "300× KeyError: 'energy'  /runs/parsl.log" in user.text


async def test_demo_shows_a_quote_at_80x24():
    async with running("--demo", feed=demo_at(140)) as user:
        assert "KeyError: 'energy'" in user.text
        await user.press("/", *"spectra", "enter")
        assert re.search(r"\d+× KeyError: 'energy'  runinfo/000/parsl.log", user.text)


async def test_failures_are_grouped_by_quote_and_lead_to_the_task_and_its_last_lines():
    async with running("--demo", feed=failing()) as user:
        await user.press("enter", "2")
        assert re.search(r"300 +failed .*KeyError: 'energy'.*\n.*100 +failed .*\[red\]no such file", user.text)
        assert set(re.findall(r"(\d{4}) +\d/2", user.text)) == {"1001"}
        await user.press("shift+tab", "enter")
        for fact in ("Task 1001", "python fit.py 7", "failed: exit 127, on node1", *TRACEBACK, "in /runs/parsl.log"):
            assert fact in user.text
        await user.press("o")
        assert "A replay opens no file." in user.lines[-2]


async def test_tasks_of_a_run_that_finished_are_listed():
    async with running(feed=opened(run_log(3, lambda *_: WORKS))) as user:
        await user.press("enter", "3")
        assert "Attempts 3" in user.text
        assert "no tasks" not in user.text


async def test_fetching_and_retrieving_show_in_the_timeline_and_the_attempts():
    log = run_log(1, lambda _, index: WORKS | (Activity.FETCHING if index < 200 else Activity.RETRIEVING))
    task = log.examples[1000]
    task = replace(task, attempts=(replace(task.attempts[0], phases=Phases(4, 2, 1)),))
    async with running(feed=opened(replace(log, examples={1000: task}))) as user:
        await user.press("enter", "5")
        assert re.search("↓{20,}↑{20,}", user.text)
        await user.press("3")
        assert re.search(r"4\.0s +2\.0s +1\.0s", user.cursor)


def test_pager_gets_the_path_and_its_own_flags_as_arguments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "-a; $(b).log").write_text("one\ntwo\nthree\n")
    monkeypatch.setenv("PAGER", "true -x '$HOME;'")
    assert pager_command(Place(path.name, "three")) == ["true", "-x", "$HOME;", "+3", str(path)]


@pytest.mark.parametrize(
    ("pager", "file", "message"),
    [
        ("no-such-pager", __file__, 'pager "no-such-pager" was not found'),
        ("true '", __file__, "PAGER cannot be read: no closing quotation"),
        ("true", "/no/such/file", "no such file here: /no/such/file"),
        ("true", "/dev/null", "no such file here"),
    ],
)
def test_missing_pager_or_file_is_named(pager, file, message, monkeypatch):
    monkeypatch.setenv("PAGER", pager)
    with pytest.raises(PagerError, match=message):
        pager_command(Place(file))


def test_pager_that_fails_is_reported():
    assert run_pager(["false"]) == 'The pager "false" ended with status 1.'


def test_pager_takes_the_terminal_and_ctrl_c_and_the_screen_comes_back(tmp_path):
    lines = Lines()
    log = tmp_path / "transactions"
    log.write_text(lines.start() + lines.join(0, 1) + lines.submit(0, 7) + lines.run(0, 7, 1) + lines.finish(1, 7, 1))
    (pager := tmp_path / "pager").write_text('#!/bin/sh\necho "paging $1"\nread key\n')
    pager.chmod(0o755)
    with Terminal(sys.executable, "-m", "wqtop", "--file", log, environment={"PAGER": str(pager)}) as terminal:
        terminal.sees("1 done")
        terminal.type("\r3")
        terminal.sees("Attempts 1")
        terminal.type("\r")
        terminal.sees("o File")
        terminal.type("o")
        terminal.sees("paging +/ TASK 7")
        terminal.clear()
        terminal.type("\x03")
        terminal.sees("try 1")
        terminal.type("q")
        assert terminal.exit_status() == 0
        assert terminal.restored
