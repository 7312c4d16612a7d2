"""The poller of views, beside a stand-in for a worker that is connected to the manager's port."""

import asyncio
import os
import signal
import socket
import subprocess
import sys

import pytest
from msgspec.structs import replace

from tests.diagnosis.scene import NOW, queue, running, worker
from wqtop.feeds.loop import Clock
from wqtop.feeds.views import ViewPoller
from wqtop.ledger.ledger import Ledger
from wqtop.model import Named, SummaryReading, Target
from wqtop.model.options import Options

WORKER = """
import os, socket, subprocess, sys
link = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
os.mkdir("t.7")
task = "import sys; held = b'x' * 50_000_000; print(flush=True); input()"
subprocess.run([sys.executable, "-Sc", task], cwd="t.7", executable=sys.argv[2])
input()
"""


class Scene:
    """What a poller needs of the Monitor, around one manager."""

    def __init__(self, port):
        self.clock, self.key = Clock(), f"127.0.0.1:{port}"
        ledger = self._ledger = Ledger(Options(), NOW)
        manager, _ = queue([running(1)], [worker(tasks=1)])
        ledger.apply(Named(NOW, self.key, Target("127.0.0.1", port)))
        ledger.apply(SummaryReading(NOW, self.key, replace(manager, address="127.0.0.1", port=port)))
        self.entries, self._poller = ledger.entries, ViewPoller(self)

    async def post(self, reading):
        self._ledger.apply(reading)
        return 0

    def views_once(self, is_awaited):
        async def poll():
            for _ in range(400):
                await self._poller.poll(urgent=True)
                if is_awaited(views := self.entries[self.key].status.run.views):
                    break
                await asyncio.sleep(0.05)
            return views

        return asyncio.run(poll())


@pytest.fixture
def working(tmp_path):
    """The scene and the worker, once its task holds its memory. The task ends at the next line of input."""
    python = os.path.realpath(sys.executable)
    (program := tmp_path / "work_queue_worker").symlink_to(python)
    with socket.create_server(("127.0.0.1", 0)) as server, (tmp_path / "worker.err").open("w") as errors:
        port, pipes = server.getsockname()[1], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
        command = [program, "-Sc", WORKER, str(port), python]
        with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, bufsize=0, **pipes) as process:
            process.stdout.readline()
            scene = Scene(port)
            assert [(view.task, view.category) for view in scene.views_once(lambda one: one.tasks).tasks] == [
                (7, "work")
            ]
            yield scene, process
            os.killpg(process.pid, signal.SIGKILL)


def test_peak_of_a_task_is_kept_past_its_end(working):
    scene, process = working
    process.stdin.write(b"\n")
    views = scene.views_once(lambda one: one.used)
    assert (views.tasks, views.used["work"].tasks) == ((), 1)
    assert 48 < views.used["work"].memory < 100


def test_killed_worker_keeps_its_output_and_its_task_has_not_ended(working):
    scene, process = working
    os.kill(process.pid, signal.SIGKILL)
    views = scene.views_once(lambda one: one.workers[0].doing == "gone")
    assert (views.workers[0].doing, views.tasks, views.used) == ("gone", (), {})
    assert views.workers[0].outputs[0].endswith("worker.err")
