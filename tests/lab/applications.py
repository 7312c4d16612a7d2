"""Applications as users write them, none with a project name: `applications.py KIND ENGINE [COMMAND]`.

Each writes the port of its manager to the file `port`, and goes on until it is ended.
"""

import gc
import http.server
import os
import socket
import sys
import threading
import time
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path


def bindings(engine):
    package = "ndcctools." if find_spec("ndcctools") else ""  # Debian's old build has none
    return import_module(package + ("taskvine" if engine == "vine" else "work_queue"))


def create(engine, **logs):
    return bindings(engine).Manager(port=0) if engine == "vine" else bindings(engine).WorkQueue(port=0, **logs)


def serve(engine, command, *managers):
    for manager in managers:
        for _ in range(5):
            manager.submit(bindings(engine).Task(command))
    Path("port").write_text(" ".join(str(manager.port) for manager in managers))
    while True:
        for manager in managers:
            manager.wait(1)
        if managers[0].empty():  # an empty queue's wait() returns at once
            time.sleep(0.2)


def script(engine, command):
    serve(engine, command, create(engine))


def logged(engine, command):
    serve(engine, command, create(engine, transactions_log="a.txt", stats_log="b.txt", debug_log="c.txt"))


def two(engine, command):
    first = create(engine)
    time.sleep(1.1)  # within one second, TaskVine gives both the same folder
    serve(engine, command, first, create(engine))


def forked(engine, command):
    manager = create(engine)
    if os.fork() == 0:
        time.sleep(3600)
    serve(engine, command, manager)


def open_decoys():
    """Ports that nobody accepts on, so that the kernel's queue shows any connection that was ever made."""
    web = http.server.HTTPServer(("0.0.0.0", 0), http.server.BaseHTTPRequestHandler)
    event_loop = socket.create_server(("0.0.0.0", 0), backlog=100)
    private = socket.create_server(("127.0.0.1", 0), backlog=5)
    event_loop.setblocking(False)
    private.setblocking(False)
    return [web.socket, event_loop, private]


def open_look_alike():
    look_alike = socket.create_server(("0.0.0.0", 0), backlog=5)
    look_alike.setblocking(False)
    return look_alike


def publish(decoys):
    Path("decoys").write_text(" ".join(str(decoy.getsockname()[1]) for decoy in decoys))


def decoy(engine, command):
    publish(_kept := open_decoys())
    script(engine, command)


def look_alike(engine, command):
    publish(_kept := [open_look_alike()])
    script(engine, command)


def only_imports(engine, _):
    bindings(engine)
    publish(_kept := open_decoys())
    Path("port").write_text("0")
    time.sleep(3600)


def imports_and_listens(engine, _):
    bindings(engine)
    publish(_kept := [open_look_alike()])
    Path("port").write_text("0")
    time.sleep(3600)


def cancels(engine, command):
    manager = create(engine)
    tasks = [manager.submit(bindings(engine).Task(command)) for _ in range(5)]
    manager.wait(1)
    manager.cancel_by_taskid(tasks[2])
    Path("port").write_text(str(manager.port))
    while True:
        manager.wait(1)


def threaded(engine, command):
    threading.Thread(target=script, args=(engine, command)).start()


def outside_wait(engine, command):
    """Calls wait() only once there is a file `go`."""
    manager = create(engine)
    manager.submit(bindings(engine).Task(command))
    Path("port").write_text(str(manager.port))
    while not Path("go").exists():
        time.sleep(0.1)
    serve(engine, command, manager)


def awaits_workers(engine, command):
    manager = create(engine)
    manager.tune("wait-for-workers", 2)
    serve(engine, command, manager)


def deleted_without_log(engine, command):
    deleted(engine, command, debug_log=None)


def deleted(engine, _, debug_log="debug"):
    """A queue that has come and gone, and then a look-alike."""
    create(engine, debug_log=debug_log)
    gc.collect()
    publish(_kept := [open_look_alike()])
    Path("port").write_text("0")
    time.sleep(3600)


def parsl(engine, command):
    import parsl
    from parsl.executors import WorkQueueExecutor
    from parsl.executors.taskvine import TaskVineExecutor

    @parsl.bash_app
    def step(command):
        return command

    parsl.load(parsl.Config(executors=[TaskVineExecutor() if engine == "vine" else WorkQueueExecutor()]))
    _futures = [step(command) for _ in range(5)]
    Path("port").write_text("9123")
    time.sleep(3600)


def dask(engine, _):
    import dask

    manager = bindings(engine).DaskVine(port=0)
    Path("port").write_text(str(manager.port))
    dask.compute(*(dask.delayed(time.sleep)(600 + number) for number in range(5)), scheduler=manager.get)


def makeflow(engine, command):
    rules = (f"out.{number}:\n\t{command} && touch out.{number}\n" for number in range(5))
    Path("blast.mf").write_text("\n".join(rules))
    os.execvp("makeflow", ["makeflow", "-T", engine, "-Z", "port", "blast.mf"])


if __name__ == "__main__":
    kind, engine, *rest = sys.argv[1:]
    globals()[kind.replace("-", "_")](engine, rest[0] if rest else "sleep 3600")
