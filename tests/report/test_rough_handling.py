"""The real process, under tight limits, with broken streams, and stopped in the middle of a reply."""

import json
import os
import pwd
import signal
import subprocess
import threading
import time
from contextlib import ExitStack

import pytest

from tests.servers import FakeCatalog, FakeManager, array, closed_port, listed, summary
from tests.terminal import WQTOP

STUCK = {"tasks_waiting": 9}
ME = pwd.getpwuid(os.getuid()).pw_name


def in_shell(line, *arguments, **streams):
    """In `line`, "$@" is wqtop with the arguments."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    command = ["bash", "-c", line, "bash", *WQTOP, *map(str, arguments)]
    return subprocess.run(command, text=True, timeout=120, check=False, **streams)


@pytest.fixture
def stuck(tmp_path):
    (tmp_path / "saved").write_bytes(array(summary(**STUCK)))
    return tmp_path / "saved"


@pytest.mark.parametrize("limit", ["-v 1000000", "-n 24"])
def test_check_counts_every_manager_under_a_tight_limit(limit):
    reply = array(summary(**STUCK, padding=[[]] * 20_000))  # long enough to be read in a thread

    def slowly(link):
        time.sleep(0.1)  # so that the requests overlap
        link.sendall(reply)

    with ExitStack() as stack:
        managers = [stack.enter_context(FakeManager()) for _ in range(40)]
        for manager in managers:
            manager.replies["resources_status"] = slowly
        line = f'ulimit {limit}; MALLOC_ARENA_MAX=512 "$@"'  # as glibc sets it for 64 cores
        done = in_shell(line, "--check", *(f"localhost:{one.port}" for one in managers))
    assert (done.returncode, done.stderr) == (2, "")
    assert "stuck=40 " in done.stdout


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full", ">&- 2>&- <&-"])
def test_check_exits_with_its_verdict_or_3_wherever_its_line_goes(redirection, stuck):
    assert in_shell(f'"$@" {redirection}', "--check", "--file", stuck).returncode == 2
    assert in_shell(f'"$@" {redirection}', "--chec", "--nonsense").returncode == 3


def test_check_into_a_closed_pipe_keeps_its_verdict(stuck):
    reading, writing = os.pipe()
    os.close(reading)
    done = in_shell('"$@"', "--check", "--file", stuck, stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (2, "")


def test_fault_of_our_own_is_no_verdict(wqtop, monkeypatch, stuck):
    monkeypatch.setattr("wqtop.report.check.check", lambda *_: 1 / 0)
    outcome = wqtop("--check", "--file", stuck)
    assert (outcome.status, "internal error (ZeroDivisionError" in outcome.out) == (3, True)


@pytest.mark.parametrize(("redirection", "cause"), [(">&-", "bad file descriptor"), (">/dev/full", "no space left")])
def test_report_that_cannot_be_written_says_so_in_one_line(redirection, cause, stuck):
    done = in_shell(f'"$@" {redirection}', "--file", stuck)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert f"cannot write: {cause}" in done.stderr


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full", "<&-"])
def test_json_stays_whole_whatever_became_of_the_other_streams(redirection, stuck):
    done = in_shell(f'"$@" {redirection}', "--json", "--file", stuck, "--file", "-", stdin=subprocess.DEVNULL)
    report = json.loads(done.stdout)
    assert (done.returncode, len(report["managers"]), len(report["errors"])) == (0, 1, 1)


def test_follow_ends_with_its_reader_although_no_event_comes():
    with FakeManager() as manager:
        done = in_shell('set -o pipefail; "$@" | true', "--follow", manager.address)
    assert (done.returncode, done.stderr) == (0, "")


def test_follow_drops_no_event_of_a_burst(wqtop, tmp_path):
    records = [listed(summary(port=port, owner="user1" if port <= 5 else "other", **STUCK)) for port in range(1, 1501)]
    (tmp_path / "saved").write_bytes(array(*records))
    assert len(wqtop("--follow", "--file", tmp_path / "saved").out.splitlines()) == 1500
    assert len(wqtop("--follow", "--mine", "--file", tmp_path / "saved").out.splitlines()) == 5


def test_time_for_which_wqtop_was_stopped_is_not_blamed_on_the_manager(tmp_path):
    reply, stopped = array(summary(**STUCK)), threading.Event()

    def stop_it_halfway(link):
        link.sendall(reply[:20])
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOWAIT)
        stopped.set()
        time.sleep(3.5)
        process.send_signal(signal.SIGCONT)
        link.sendall(reply[20:])

    with FakeManager() as manager:
        manager.replies["resources_status"] = stop_it_halfway
        command = [*WQTOP, manager.address, "-Q", "--timeout=3", "-o", tmp_path / "log"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            assert (process.wait(60), stopped.is_set()) == (0, True)
    assert float((tmp_path / "log").read_text().split()[-2]) < 3


def test_mine_goes_by_the_user_id_and_not_by_the_environment():
    owners = {ME: "own", "user2": "theirs"}
    records = [listed(summary(port=closed_port(), owner=owner, project=name)) for owner, name in owners.items()]
    with FakeCatalog(*records) as catalog:
        done = in_shell('USER=user2 LOGNAME=user2 "$@"', "--mine", "--json", "--live=none", "-C", catalog.address)
    assert [one["project"] for one in json.loads(done.stdout)["managers"]] == ["own"]
