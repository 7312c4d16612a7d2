import csv
import io

import pytest

from tests.logs.written import long_run
from tests.servers import CAPTURES, FakeManager, array, summary


def parsed(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("version", CAPTURES)
@pytest.mark.parametrize(
    ("flag", "rows", "expected"),
    [
        ("-Q", 1, {"PROJECT": "wq-full", "WAITING": "36", "RUNNING": "4", "COMPLETE": "0", "WORKERS": "1"}),
        ("-W", 1, {"RUNNING": "4", "CORE_USE": "4", "CORE_ALL": "4", "MEM_ALL": "8000"}),
        ("-T", 40, {"COMMAND": "sleep 3600", "CATEGORY": "simulate", "PRIORITY": "0"}),
        ("-R", 1, {"CORES": "4", "MEM(GB)": "7"}),
        ("--capacity", 1, {"TASKS": "10", "MEMORY": "5120"}),
    ],
)
def test_tables_hold_the_managers_own_figures(wqtop, version, flag, rows, expected):
    with FakeManager.captured(version, "wq-full") as manager:
        table = parsed(wqtop("127.0.0.1", manager.port, flag, "--csv").out)
        text = wqtop("127.0.0.1", manager.port, flag).out.splitlines()
        records = wqtop("127.0.0.1", manager.port, flag, "-l").json
    assert len(table) == len(text) - 1 == len(records) == rows
    assert table[-1].items() >= expected.items()


def test_categories_table_shows_what_is_declared(wqtop):
    with FakeManager.captured("7.16.4", "vine-category-too-big") as manager:
        (row,) = parsed(wqtop(manager.address, "--able-workers", "--csv").out)
    assert (row["CATEGORY"], row["WAITING"], row["FIT-WORKERS"], row["MAX-MEMORY"]) == ("assemble", "20", "0", "64000")


def test_raw_records_are_valid_json_though_the_manager_sent_jx(wqtop):
    with FakeManager.captured("7.16.4", "wq-awkward-text") as manager:
        assert wqtop(manager.address, "-l").json[0]["project"] == "wq-lab's-[red]run[/]"


@pytest.mark.parametrize("text", ["=1+1", "+cmd", "-2", "@SUM(A1)", " =1", "\t=1", "\r=1", 'a",=1', "a\n=1"])
def test_no_text_becomes_a_formula_or_another_cell(wqtop, text):
    with FakeManager(summary(project=text, tasks_waiting=3)) as manager:
        (row,) = parsed(wqtop(manager.address, "--csv").out)
    assert row["PROJECT"].lstrip()[0] not in "=+-@"
    assert row["WAITING"] == "3"


def test_list_that_was_cut_off_is_an_error_not_a_short_table(wqtop):
    with FakeManager() as manager:
        manager.replies["task_status"] = array({"taskid": 1}, {"taskid": 2})[:-9]
        outcome = wqtop(manager.address, "-T")
    assert (outcome.status, outcome.out) == (1, "")
    assert "cut off" in outcome.err


def test_negative_priority_is_a_number_in_csv_and_a_formula_is_not(wqtop):
    tasks = [{"task_id": n, "state": "READY", "priority": text} for n, text in enumerate(("-5", "2.5", "-1+2"))]
    with FakeManager() as manager:
        manager.replies["task_status"] = array(*tasks)
        lines = wqtop(manager.address, "-T", "--csv").out.splitlines()
    assert [line.split(",")[2] for line in lines[1:]] == ["-5", "2.5", '"\'-1+2"']


@pytest.mark.parametrize("flag", ["-Q", "-A", "-R", "--capacity"])
def test_table_says_why_a_log_has_no_row(wqtop, tmp_path, flag):
    (tmp_path / "log").write_text("".join(long_run("vine", tasks=10, workers=2)))
    outcome = wqtop(tmp_path, flag)
    assert (outcome.status, len(outcome.out.splitlines())) == (0, 1)
    assert "a log lacks this table; --once" in outcome.err
