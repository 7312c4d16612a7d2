"""More ways in which a task hangs, and healthy tasks that resemble them. None has a success to compare with.

lab.py --stages hanging.py --settle 45 -- check.py WQTOP
"""

from __future__ import annotations

import fcntl
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path

from field import BAD, SMALL, VINE
from running import HELD, script
from stages import Queue, Stage, main

WELL = "running|busy"


def shell(text: str) -> Callable[[Queue], None]:
    return lambda q: q.submit(2, f"sh {script(text.replace('HERE', str(Path.cwd())))}", "step", **SMALL)


def python(text: str) -> Callable[[Queue], None]:
    imports = "import fcntl, os, select, socket, subprocess, sys, threading, time\n"
    return lambda q: q.submit(
        2, f"python3 -S {script(imports + text.replace('HERE', str(Path.cwd())))}", "step", **SMALL
    )


def opens_a_fifo(q: Queue) -> None:
    os.mkfifo("frames.fifo")
    shell("cd /; cat HERE/frames.fifo | wc")(q)


def waits_for_a_record_lock(q: Queue) -> None:
    HELD.append(file := Path("index.db").open("w"))  # noqa: SIM115
    fcntl.lockf(file, fcntl.LOCK_EX)
    python("fcntl.lockf(file := open('HERE/index.db', 'a'), fcntl.LOCK_EX)")(q)


def downloads_slowly(q: Queue) -> None:
    server = socket.create_server(("127.0.0.1", 0))

    def trickle() -> None:
        clients = [server.accept()[0] for _ in range(2)]
        while True:
            time.sleep(5)
            for client in clients:
                client.send(b"x")

    threading.Thread(target=trickle, daemon=True).start()
    python(f"link = socket.create_connection({server.getsockname()})\nwhile link.recv(1): pass")(q)


def deadlock() -> None:
    import threading

    print("loading the model", flush=True)
    lock = threading.Lock()
    lock.acquire()
    lock.acquire()


def python_task_hangs(q: Queue) -> None:
    task = q.api.PythonTask(deadlock)
    q.call(task, "specify_cores", "set_cores", 1)
    q.raw.submit(task)


def stops_its_library() -> None:
    import os
    import signal

    os.kill(os.getppid(), signal.SIGSTOP)


def with_library(function: Callable[[], None], calls: int) -> Callable[[Queue], None]:
    def setup(q: Queue) -> None:
        library = q.raw.create_library_from_functions("tools", function, add_env=False)
        library.set_cores(2)
        library.set_function_slots(2)
        q.raw.install_library(library)
        for _ in range(calls):
            q.raw.submit(q.api.FunctionCall("tools", function.__name__))

    return setup


def nothing() -> None:
    pass


DEADLOCK = """a, b = threading.Lock(), threading.Lock()
def both(first, second):
    with first:
        time.sleep(0.5)
        second.acquire()
for locks in (a, b), (b, a):
    threading.Thread(target=both, args=locks).start()"""
FILLS_A_PIPE = "subprocess.Popen(['seq', '1000000'], stdout=subprocess.PIPE).wait()"
READS_INPUT = "os.dup2(os.openpty()[1], 0); input('Password: ')"
STOP = int(signal.SIGSTOP)

STAGES = {
    "fifo": Stage(opens_a_fifo, BAD, "stalled", says="pipe"),
    "full-pipe": Stage(python(FILLS_A_PIPE), BAD, "stalled", says="pipe"),
    "stopped": Stage(shell(f"kill -{STOP} $$"), BAD, "stalled", says="kill -CONT"),
    "record-lock": Stage(waits_for_a_record_lock, BAD, "stalled", says=r"index\.db"),
    "deadlock": Stage(python(DEADLOCK), BAD, "stalled", says="thread"),
    "keyboard": Stage(python(READS_INPUT), BAD, "stalled", says="Password"),
    "select": Stage(python("select.select([os.pipe()[0]], [], [])"), BAD, "stalled"),
    "complains": Stage(shell("while sleep 1; do echo 'mount: no such device'; done"), BAD, "stalled", says="device"),
    "worker-stopped": Stage(shell(f"kill -{STOP} $(ps -o ppid= $PPID)"), BAD, "stalled", says="suspended"),
    "python-task": Stage(python_task_hangs, BAD, "stalled", says="loading the model"),
    "call": Stage(with_library(deadlock, 2), BAD, "stalled", says="loading the model", engines=VINE),
    "library-stopped": Stage(with_library(stops_its_library, 1), BAD, "stalled", says="suspended", engines=VINE),
    "computes": Stage(python("os.nice(19)\nwhile True: pass"), WELL, never="stalled", engines=VINE),
    "child-computes": Stage(shell("nice -n 19 md5sum /dev/zero | cat"), WELL, never="stalled", engines=VINE),
    "child-sleeps": Stage(python("subprocess.run(['sleep', '3600'], capture_output=True)"), WELL, never="stalled"),
    "trickles": Stage(downloads_slowly, WELL, never="stalled"),
    "select-with-limit": Stage(python("select.select([os.pipe()[0]], [], [], 3600)"), WELL, never="stalled"),
    "event-with-limit": Stage(python("threading.Event().wait(3600)"), WELL, never="stalled"),
    "progress": Stage(shell("for n in $(seq 999); do echo step $n; sleep 2; done"), WELL, never="stalled"),
    "long-turns": Stage(shell("flock HERE/turn.lock sleep 3600"), WELL, never="stalled"),
    "idle-library": Stage(with_library(nothing, 1), "idle", never="stalled", engines=VINE),
}

if __name__ == "__main__":
    main(STAGES)
