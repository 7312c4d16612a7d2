"""Views of real processes, under a stand-in for a worker."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import time

import pytest

from wqtop.model import Resources
from wqtop.sources.processes.files import ProcFiles
from wqtop.sources.processes.viewer import Viewer

WORKER = """
import os, subprocess, sys
os.mkdir("task.7")
variables = os.environ | {"CORES": "2", "MEMORY": "500", "TMPDIR": os.path.abspath("task.7/.tmp")}
subprocess.run(sys.argv[1], shell=True, cwd="task.7", env=variables, stdout=open("task.7/out", "w"))
"""
IMPORTS = "import fcntl, os, select, socket, threading, time"


class HiddenCalls(ProcFiles):
    """As where only root may see a system call's arguments."""

    def read(self, path):
        return b"" if path.endswith("/syscall") else super().read(path)


class Task:
    def __init__(self, folder):
        self.folder, self.worker = folder, None

    def start(self, command):
        program = self.folder / "vine_worker"
        program.symlink_to(os.path.realpath(sys.executable))
        self.worker = subprocess.Popen([program, "-Sc", WORKER, command], cwd=self.folder, start_new_session=True)
        return self

    def python(self, code):
        (self.folder / "code.py").write_text(f"{IMPORTS}\n{code}")
        return self.start(f"{sys.executable} -S ../code.py")

    def seen(self, viewer, now):
        return next((task for one in viewer.look(now) if one.view.pid == self.worker.pid for task in one.tasks), None)

    def view(self, is_awaited, files=ProcFiles):
        """The first view that is awaited, or else the last. Ten seconds seem to pass between two looks."""
        viewer, now = Viewer(files()), time.time()
        for _ in range(400):
            time.sleep(0.05)
            if (view := self.seen(viewer, now := now + 10)) and is_awaited(view):
                break
        return view

    def waiting_for(self, kind, files=ProcFiles):
        return self.view(lambda view: view.wait and view.wait.kind == kind, files)


@pytest.fixture
def task(tmp_path):
    yield (task := Task(tmp_path))
    os.killpg(task.worker.pid, signal.SIGKILL)
    task.worker.wait()


@pytest.mark.parametrize(
    ("code", "doing", "kind"),
    [
        ("time.sleep(99)", "sleeps", "clock"),
        ("select.select([os.pipe()[0]], [], [], 99)", "sleeps", "clock"),
        ("threading.Event().wait(99)", "sleeps", "clock"),
        ("os.popen('sleep 99').read()", "sleeps", "clock"),
        ("threading.Thread(target=time.sleep, args=[99]).start()", "sleeps", "clock"),
        ("select.select([os.pipe()[0]], [], [])", "blocked", "poll"),
        ("select.epoll().poll()", "blocked", "poll"),
        ("threading.Event().wait()", "blocked", "thread"),
        ("os.read(os.pipe()[0], 1)", "blocked", "pipe"),
        ("os.mkfifo('fifo'); open('fifo')", "blocked", "fifo"),
        ("os.read(os.openpty()[1], 1)", "blocked", "input"),
        ("threading.Thread(target=time.sleep, args=[99]).start(); os.read(os.pipe()[0], 1)", "blocked", "pipe"),
        ("os.kill(os.getpid(), 19)", "suspended", "signal"),
    ],
)
def test_view_tells_what_a_task_waits_for(task, code, doing, kind):
    view = task.python(code).waiting_for(kind)
    assert (view.doing, view.wait.kind, view.wait.may_time_out) == (doing, kind, False)


@pytest.mark.parametrize("files", [ProcFiles, HiddenCalls])
@pytest.mark.parametrize("lock", ["flock", "lockf"])
def test_lock_is_named_with_its_holder(task, lock, files):
    with (task.folder / "results.lock").open("w") as file:
        getattr(fcntl, lock)(file, fcntl.LOCK_EX)
        task.python(f"fcntl.{lock}(file := open('../results.lock', 'a'), fcntl.LOCK_EX)")
        wait = task.waiting_for("lock", files).wait
    assert (wait.on, wait.holder) == (file.name, os.getpid())


def test_holder_is_the_shell_that_was_left_the_lock(task):
    view = task.start("(flock 9; flock the.lock true; :) 9> the.lock").waiting_for("lock")
    assert (view.wait.holder_program, view.wait.holder in view.pids) == ("sh", True)


@pytest.mark.parametrize("files", [ProcFiles, HiddenCalls])
def test_silent_peer_is_named(task, files):
    with socket.create_server(("127.0.0.1", 0)) as server:
        host, port = server.getsockname()
        view = task.python(f"socket.create_connection({host, port}).recv(1)").waiting_for("socket", files)
    assert view.wait.on == f"{host}:{port}"


def test_hidden_time_limit_is_not_taken_for_none(task):
    assert task.python("threading.Event().wait(99)").waiting_for("thread", HiddenCalls).wait.may_time_out


def test_one_look_tells_for_how_long_a_task_has_been_blocked(task):
    task.python("time.sleep(1); open('began', 'w'); os.read(os.pipe()[0], 1)").waiting_for("pipe")
    time.sleep(3.2)
    view = task.seen(Viewer(ProcFiles()), time.time())
    assert view.doing == "blocked"
    assert view.since == pytest.approx((task.folder / "task.7/began").stat().st_mtime, abs=0.8)


def test_task_computes_while_its_child_does(task):
    view = task.start("md5sum /dev/zero | cat").view(lambda view: view.doing == "computes" and len(view.pids) == 2)
    assert (view.doing, view.wait, len(view.pids)) == ("computes", None, 2)


def test_task_that_has_left_its_sandbox_is_known_with_what_it_reserved(task):
    view = task.start("cd /; sleep 99").waiting_for("clock")
    assert (view.task, view.sandbox, view.reserved[:2]) == (7, str(task.folder / "task.7"), Resources(2, 500)[:2])


def test_peak_outlasts_the_memory(task):
    view = task.python("b'x' * 80_000_000 * len(os.sep); time.sleep(99)").waiting_for("clock")
    assert view.memory < 40 < 76 < view.peak


def test_last_lines_come_from_where_the_command_sends_them_without_secrets(task):
    view = task.start("(echo one; echo API_TOKEN=hunter2abcdef; sleep 99) > own.log").waiting_for("clock")
    assert view.lines == ("one", "API_TOKEN=[masked]")
    assert view.outputs[0].endswith("own.log")


@pytest.mark.parametrize(("line", "repeats"), [("try $n: connection refused", True), ("step $n", False)])
def test_one_complaint_over_and_over_is_a_fact(task, line, repeats):
    view = task.start(f"for n in $(seq 9); do echo {line}; done; sleep 99").waiting_for("clock")
    assert view.repeats_complaint is repeats


def test_output_that_is_a_fifo_keeps_its_data(task):
    os.mkfifo(fifo := task.folder / "fifo")
    reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    assert task.start("(echo kept; sleep 99) > ../fifo").waiting_for("clock").lines == ()
    assert os.read(reader, 99) == b"kept\n"
    os.close(reader)


def test_system_without_proc_has_no_workers(tmp_path):
    assert Viewer(ProcFiles(tmp_path / "none")).look(time.time()) == []
