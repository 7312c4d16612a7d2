"""--wait, and which of a folder's runs it and --check judge."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from tests.logs.written import START, Lines
from tests.report.test_task_tables import write_run
from tests.servers import FakeManager, closed_port
from wqtop.sources.processes.starting import programs_in


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr("wqtop.report.wait._PATIENCE_SECONDS", 1)


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.delenv("WQTOP_NO_LOCAL")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("exit_codes", "status", "word"), [([0, 0], 0, "succeeded"), ([0, 3], 1, "failed"), ([], 3, "unknown")]
)
def test_an_ended_run_gives_its_outcome_in_one_line(wqtop, tmp_path, exit_codes, status, word):
    write_run(tmp_path, exit_codes)
    outcome = wqtop("--wait", tmp_path)
    assert (outcome.status, outcome.out.partition(":")[0], outcome.out.count("\n")) == (status, word, 1)


def test_a_run_that_left_tasks_has_failed(wqtop, tmp_path):
    log = Lines()
    (tmp_path / "log").write_text(log.start() + log.submit(1, 1) + log.end(2))
    assert wqtop("--wait", tmp_path).status == 1


@pytest.mark.parametrize("line", ["--wait ./none", "--wait --json", "--wait --demo", "--wai --nonsense"])
def test_no_error_of_wqtop_reads_as_an_outcome(wqtop, line):
    assert wqtop(*line.split()).status == 3


def test_a_manager_without_a_log_has_an_unknown_outcome(wqtop):
    with FakeManager() as manager:
        manager.report(tasks_waiting=0, tasks_running=0, tasks_on_workers=0, tasks_failed=0)

        def close_once_it_has_answered():
            while manager.requests.count("resources_status") < 3:
                time.sleep(0.05)
            manager.close()

        threading.Thread(target=close_once_it_has_answered, daemon=True).start()
        outcome = wqtop("--wait", manager.port, "-n", "0.2")
    assert (outcome.status, "only a log would show" in outcome.out) == (3, True)


def test_a_stuck_manager_ends_the_wait(wqtop):
    with FakeManager.captured("7.16.4", "wq-no-workers") as manager:
        outcome = wqtop("--wait", manager.port, "--grace", "0")
    assert (outcome.status, outcome.out.partition(":")[0]) == (2, "stuck")


@pytest.mark.parametrize("flag", ["--wait", "--check"])
def test_a_clean_rerun_clears_only_its_own_application(wqtop, tmp_path, flag):
    first, second = (tmp_path / "vine-run-info" / name / "vine-logs" for name in ("1", "2"))
    write_run(first, [3] * 4)
    write_run(second, [0], START + 100)
    assert (wqtop(flag, tmp_path).status, wqtop(flag, first).status) == (0, 1)
    write_run(tmp_path, [3] * 4, START + 50, "flow.wqlog.tr", "wq")
    assert wqtop(flag, tmp_path).status == 1


def test_runs_that_overlap_all_count(wqtop, tmp_path):
    write_run(tmp_path, [3] * 4, name="one.txn")
    write_run(tmp_path, [0], START + 2, "two.txn")
    assert wqtop("--wait", tmp_path).status == 1


def test_logs_are_found_deep_in_a_repository_or_the_depth_is_told(wqtop, tmp_path):
    assert "5 levels" in wqtop("--once", tmp_path).err
    write_run(tmp_path / "logs" / "2026" / "fit", [0])
    assert wqtop("--wait", tmp_path).status == 0


def test_a_closed_port_is_answered_only_by_the_run_that_had_it(wqtop, here):
    port = closed_port()
    write_run(here, [0])
    assert wqtop("--wait", port).status == 3
    (here / "debug").write_text(Lines().debug(0).replace("a note", f"Manager is listening on port {port}."))
    assert (wqtop("--wait", port).status, wqtop("--wait", closed_port()).status) == (0, 3)


def test_the_last_run_does_not_answer_for_an_application_that_is_starting(wqtop, here, monkeypatch):
    write_run(here, [0], time.time() - 100)
    with subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], stdin=subprocess.DEVNULL) as app:

        def crash_once_it_is_seen(folders):
            programs = programs_in(folders)
            app.kill()
            return programs

        monkeypatch.setattr("wqtop.report.wait.programs_in", crash_once_it_is_seen)
        assert wqtop("--wait", ".").status == 3


def test_the_outcome_stands_in_a_closed_pipe(tmp_path):
    write_run(tmp_path, [3])
    reading, writing = os.pipe()
    os.close(reading)
    for flag, status in (("--wait", 1), ("--failed", 0)):
        done = subprocess.run([sys.executable, "-m", "wqtop", flag, tmp_path], stdout=writing, stderr=subprocess.PIPE)
        assert (done.returncode, done.stderr) == (status, b"")
    os.close(writing)


def test_ctrl_c_is_no_outcome():
    with FakeManager() as manager:
        command = [sys.executable, "-m", "wqtop", "--wait", str(manager.port), "--grace=9999"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as waiting:
            while not manager.requests:
                time.sleep(0.05)
            waiting.send_signal(signal.SIGINT)
            assert (waiting.wait(), waiting.stdout.read()) == (130, b"")
