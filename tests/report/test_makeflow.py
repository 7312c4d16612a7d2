"""What Makeflow's journal adds. Its lines are in the form of 7.16.4 and 7.10.0."""

import json

import pytest

from tests.diagnosis.scene import NOW, Watch
from tests.logs.written import START, Lines
from wqtop.model.failures import Rules
from wqtop.model.log import LogReading, RunLog
from wqtop.sources.logs.reader import Follower
from wqtop.sources.logs.runs import LogFiles


def state(at, waiting=0, running=0, complete=0, failed=0, aborted=0):
    counts = (waiting, running, complete, failed, aborted)
    return f"{round((START + at) * 1e6)} 1 2 7 {' '.join(map(str, counts))} {sum(counts)}\n# FILE 1 out 2 0\n"


def one_task(start=0, engine="wq", closed=True):
    log = Lines(engine, 4321 + start, START + start)
    text = log.start() + log.submit(0, 1) + log.join(1, 0) + log.run(1, 1, 0) + log.finish(2, 1, 0)
    return text + log.end(3) if closed else text


def write(folder, transactions, journal):
    (folder / "flow.mf.wqlog.tr").write_text(transactions)
    (folder / "flow.mf.makeflowlog").write_text(journal)


def rules_of_each_run(wqtop, path):
    return [one["run"]["rules"] for one in json.loads(wqtop(path, "--json").out)["managers"]]


def test_run_with_rules_left_is_a_warning_though_no_task_was_left(wqtop, tmp_path):
    write(tmp_path, one_task(), state(2.5, waiting=2, complete=1, failed=1))
    outcome = wqtop(tmp_path, "--check")
    assert (outcome.status, "1 of 4 rules complete" in outcome.out) == (1, True)
    text = wqtop(tmp_path, "--once").out
    assert "Makeflow's rules: 1 complete, 1 failed, 2 left." in text
    assert "Once the rule is fixed, run the same makeflow command again." in text


def test_complete_workflow_has_no_finding_but_its_end(wqtop, tmp_path):
    write(tmp_path, one_task(), state(2.5, complete=4))
    assert wqtop(tmp_path, "--check").status == 0
    assert "\n  Finished: " in wqtop(tmp_path, "--once").out


def test_each_run_gets_its_own_part_of_the_journal(wqtop, tmp_path):
    journal = state(2.5, complete=1, failed=1) + f"# COMPLETED {START + 3}000000\n"
    journal += state(4.1, waiting=1, complete=1) + state(6.5, complete=2)
    write(tmp_path, one_task() + one_task(4), journal)
    assert rules_of_each_run(wqtop, tmp_path / "flow.mf.makeflowlog") == [
        {"complete": 2, "failed": 0, "left": 0},
        {"complete": 1, "failed": 1, "left": 0},
    ]


@pytest.mark.parametrize("first_ends", [f"# ABORTED {START + 3}000000\n", ""], ids=["ctrl-c", "killed"])
def test_rules_that_a_resumed_makeflow_resets_belong_to_neither_run(first_ends, wqtop, tmp_path):
    journal = f"# STARTED {START}000000\n" + state(2.5, complete=1, failed=1) + first_ends
    journal += state(40.02, waiting=1, complete=1).replace(" 1 2 7 ", " 1 0 7 ")
    journal += f"# STARTED {START + 40}030000\n" + state(42.5, complete=2)
    write(tmp_path, one_task(closed=bool(first_ends)) + one_task(40), journal)
    assert rules_of_each_run(wqtop, tmp_path) == [
        {"complete": 2, "failed": 0, "left": 0},
        {"complete": 1, "failed": 1, "left": 0},
    ]


@pytest.mark.parametrize(
    "journal",
    [state(-50, failed=1), state(2, running=1) + state(90, failed=1), "", "nonsense\n", state(2, complete=12)[:-18]],
    ids=["an earlier run's", "a later run's", "empty", "no journal", "cut"],
)
def test_journal_that_does_not_show_this_runs_end_is_not_used(wqtop, tmp_path, journal):
    write(tmp_path, one_task(closed=False), journal)
    assert rules_of_each_run(wqtop, tmp_path) == [None]


def test_journal_is_read_whole_and_counts_a_rule_that_keeps_failing_once(tmp_path):
    tries = f"{START + 1}000000 4 3 7 0 0 1 1 0 2\n{START + 1}000000 4 1 8 0 1 1 0 0 2\n" * 6
    write(tmp_path, one_task(closed=False), tries + "# FILE 1 out 2 0\n" * 10_000)
    follower = Follower(LogFiles(tmp_path / "flow.mf.wqlog.tr", application="makeflow"))
    assert follower.poll().rules == Rules(START + 1, running=1, complete=1, failed=0, total=2, failing=1)
    follower.close()


def test_journal_with_crlf_reads_the_same(wqtop, tmp_path):
    write(tmp_path, one_task(), state(2.5, complete=1, aborted=1).replace("\n", "\r\n"))
    assert rules_of_each_run(wqtop, tmp_path) == [{"complete": 1, "failed": 0, "left": 1}]


@pytest.mark.parametrize(
    ("program", "journals", "is_used"), [("makeflow", "a", True), ("makeflow", "ab", False), ("vine", "a", False)]
)
def test_taskvine_run_gets_the_journal_only_if_it_is_surely_its_own(wqtop, tmp_path, program, journals, is_used):
    logs = tmp_path / "vine-run-info" / "run" / "vine-logs"
    logs.mkdir(parents=True)
    (logs / "transactions").write_text(one_task(engine="vine"))
    (logs / "debug").write_text(Lines().debug(0).replace("]vine:", f"]{program}:"))
    for name in journals:
        (tmp_path / f"{name}.makeflowlog").write_text(state(2.5, complete=1))
    assert (rules_of_each_run(wqtop, tmp_path) != [None]) == is_used


def test_follower_sees_a_change_of_the_journal_alone(tmp_path):
    write(tmp_path, one_task(closed=False), state(1, running=1))
    follower = Follower(LogFiles(tmp_path / "flow.mf.wqlog.tr", application="makeflow"))
    assert follower.poll().rules.running == 1
    (tmp_path / "flow.mf.makeflowlog").write_text(state(1, running=1) + state(60, failed=1))
    assert follower.poll().rules.failed == 1
    follower.close()


@pytest.mark.parametrize(
    ("rules", "word"),
    [
        (Rules(NOW - 500, running=0, complete=1, failed=1, total=3), "stuck"),
        (Rules(NOW - 30, running=0, complete=1, failed=1, total=3), "pending"),
        (Rules(NOW - 1, running=0, complete=1, failed=1, total=3), "idle"),
        (Rules(NOW - 500, running=1, complete=1, failed=1, total=4), "running"),
        (Rules(NOW - 500, running=0, complete=1, failed=0, total=3), "warning"),
        (Rules(NOW - 500, running=0, complete=1, failed=1, total=2), "idle"),
    ],
    ids=["hangs", "within the grace", "about to retry", "a local rule runs", "none failed", "about to exit"],
)
def test_running_makeflow_is_stuck_only_when_nothing_can_run(rules, word):
    log = RunLog("flow.mf.wqlog.tr", started=NOW - 900, last=rules.at, application="makeflow", rules=rules)
    assert Watch().read(LogReading(NOW, "flow", log, alive=True)).state.word == word
