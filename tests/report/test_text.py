"""The figures and the commands in --once and --explain."""

import re
import shlex

import pytest
from msgspec.structs import replace

from tests.diagnosis.scene import Watch, asked, queue, waiting, worker
from tests.logs.written import START, Lines
from wqtop.ledger import roster
from wqtop.ledger.snapshot import Snapshot
from wqtop.report import text


def write_run(path, start=START):
    """One task succeeds, two fail and four are left."""
    log = Lines(start=start)
    lines = [log.start(), *(log.submit(1, task) for task in range(1, 8)), log.join(2, 1)]
    for task, exit_code in ((1, 0), (2, 3), (3, 3)):
        lines += [log.run(2 + task, task, 1), log.finish(2.5 + task, task, 1, 0.5, exit_code)]
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join([*lines, log.end(9)]))


def first_row(lines):
    return dict(zip(*(re.split(r"  +", line) for line in lines[2:4]), strict=True))


def test_tasks_of_a_run_that_ended_are_left_in_the_totals_and_in_its_row(wqtop, tmp_path):
    write_run(tmp_path / "log")
    lines = wqtop(tmp_path, "--once").out.splitlines()
    assert lines[0].endswith("; left 4")
    assert first_row(lines).items() >= {"DONE": "1", "FAILED": "2", "LEFT": "4"}.items()
    explained = wqtop(tmp_path, "--explain").out
    assert "Tasks were left waiting at 1 that ended." in explained
    assert "When it ended:" in explained


def test_manager_that_runs_has_nothing_left_and_is_counted_while_pending():
    lines = list(text.once(asked(queue(failed=1), queue([waiting(5)], failed=1)).snapshot))
    assert lines[0] == "1 manager, 0 stuck, 0 warning, 1 too early; waiting 5, running 0, workers 0"
    assert first_row(lines).items() >= {"WAITING": "5", "FAILED": "1"}.items()
    assert not any("LEFT" in line for line in lines)


@pytest.mark.parametrize(
    ("names", "figures"),
    [
        (["manager", "foreman"], "waiting 5, running 0, workers 1"),
        (["foreman"], "waiting 5, running 0, workers 1"),
        (["ended manager", "ended foreman"], "left 5"),
        (["ended foreman"], "left 5"),
        (["ended manager", "foreman"], "waiting 0, running 0, workers 1, left 5"),
    ],
)
def test_foremans_tasks_and_workers_count_once_whether_or_not_its_manager_is_listed(names, figures):
    manager = asked(queue([waiting(5)], [worker()])).snapshot.managers[0]
    known = {"manager": manager, "foreman": replace(manager, key="foreman:9123", parent=manager.key)}
    gone = asked(queue([waiting(5)], [worker()])).fail("refused").run
    known |= {f"ended {name}": replace(status, run=gone) for name, status in known.items()}
    managers = tuple(known[name] for name in names)
    assert next(text.once(Snapshot(0, managers, roster.totals(managers)))).endswith(f"; {figures}")


def test_released_columns_keep_their_places():
    lines = list(text.once(asked(queue([waiting(5)])).snapshot))
    managers, categories = (" ".join(line.split()) for line in lines if "WAITING" in line)
    assert managers.startswith("STATE PROJECT OWNER WAITING RUNNING DONE WORKERS SOURCE WHY")
    assert categories.startswith("CATEGORY STATE WAITING RUNNING DONE FAILED NEEDS")


def test_command_for_another_runs_account_gives_it(wqtop, tmp_path, monkeypatch):
    write_run(tmp_path / "old one" / "log", START - 100)
    write_run(tmp_path / "new" / "log")
    monkeypatch.chdir(tmp_path)
    command = wqtop(".", "--once").out.splitlines()[-1].partition(": wqtop ")[2]
    other = wqtop(*shlex.split(command)).out
    assert "Log: old one/log" in other
    assert "The details above" not in other


@pytest.mark.parametrize(
    "state",
    [queue([waiting(5, name, cores=1) for name in "abcd"]), queue([waiting(5, cores=16)], [worker()])],
    ids=["like categories", "too big"],
)
def test_explanation_gives_each_command_once(state):
    watch = Watch()
    watch.ask(state, times=2)
    explained = "\n".join(text.explanation(watch.snapshot))
    assert re.findall(r"work_queue_(\w+)", explained) == ["worker", "factory"]
