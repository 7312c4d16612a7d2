"""Applications that must behave alike with and without `wqtop --run`: `twins.py CASE` prints what is to be compared.

Their workers are left to end with the namespace of `observed.py`.
"""

from __future__ import annotations

import functools
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import ndcctools.taskvine as vine
import ndcctools.work_queue as wq


def start_worker(program: str, port: int) -> subprocess.Popen[bytes]:
    command = [program, "--cores=1", "--workdir", tempfile.mkdtemp(), "127.0.0.1", str(port)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def square(number: int, lines: int) -> int:
    print("step done\n" * lines, end="", flush=True)
    return number * number


def call(manager: Any, count: int, lines: int = 0, **options: str) -> int:
    library = manager.create_library_from_functions("sums", square, add_env=False, **options)
    library.set_cores(1)
    manager.install_library(library)
    start_worker("vine_worker", manager.port)
    for number in range(count):
        manager.submit(vine.FunctionCall("sums", "square", number, lines))
    done = 0
    while done < count:
        done += bool(manager.wait(5))
    return done


def one_worker_is_silent() -> object:
    manager = vine.Manager(0)
    silent = start_worker("vine_worker", manager.port)
    manager.submit(vine.Task("sleep 100"))
    while not manager.stats.tasks_on_workers:
        manager.wait(1)
    manager.wait(2)
    silent.send_signal(signal.SIGSTOP)
    return call(manager, 20)


def quiet_calls() -> object:
    """Standard error stays empty."""
    return call(vine.Manager(0), 150)


def calls_that_print() -> object:
    """The tens of megabytes that are left on the manager's disk."""
    manager = vine.Manager(0)
    call(manager, 100, 20_000, exec_mode="direct")
    return sum(file.stat().st_size for file in Path().rglob("*") if file.is_file()) // 10_000_000


def signal_handler_raises() -> object:
    """Whether any of its exceptions is lost."""

    def stop(why: str, *_: object) -> None:
        raise InterruptedError(why)

    manager, lost, dropped = vine.Manager(0), 0, []
    sys.unraisablehook = dropped.append  # Python itself drops one that is raised in __del__
    signal.signal(signal.SIGALRM, functools.partial(stop, "time is up"))
    for number in range(200):
        dropped.clear()
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.001 + number * 1e-5)
            while signal.getitimer(signal.ITIMER_REAL)[0]:
                manager.submit(vine.Task("true"))
            time.sleep(0.01)
            lost += not dropped
        except InterruptedError:
            pass
    return lost > 0


def lists_its_folder() -> object:
    Path("samples").mkdir()
    os.chdir("samples")
    wq.WorkQueue(0).submit(wq.Task("true"))
    return list(Path().iterdir())


def large_output() -> object:
    """The application never reads it."""
    queue = wq.WorkQueue(0)
    start_worker("work_queue_worker", queue.port)
    queue.submit(wq.Task("yes 'trying again' | head -c 200000000; echo '\N{CROSS MARK} failed'; exit 1"))
    while not queue.empty():
        queue.wait(5)
    return queue.stats.tasks_done


def chain_of_temporary_files() -> object:
    manager, previous = vine.Manager(0), None
    for _ in range(30_000):
        task, file = vine.Task("true"), manager.declare_temp()
        if previous:
            task.add_input(previous, "in")
        task.add_output(file, "out")
        number, previous = manager.submit(task), file
    print(number, flush=True)
    os._exit(0)  # to delete the manager takes TaskVine long


def fills_a_small_disk() -> object:
    """Its result takes all the room that there was."""
    disk = os.statvfs(".")
    queue = wq.WorkQueue(0)
    for _ in range(3000):
        queue.submit(wq.Task("true"))
    queue.wait(1)
    return Path("result").write_bytes(bytes(disk.f_bavail * disk.f_frsize))


def tasks_print_their_environment() -> object:
    """A wrapper may have started a worker on this port already."""
    queue = wq.WorkQueue(9123)
    if "HAS_WORKER" not in os.environ:
        start_worker("work_queue_worker", queue.port)
    queue.submit(wq.Task("env | cut -d= -f1 | sort; echo $PYTHONPATH"))
    while not (task := queue.wait(5)):
        pass
    return task.output


if __name__ == "__main__":
    print(globals()[sys.argv[1]]())
