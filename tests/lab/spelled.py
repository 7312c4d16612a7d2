"""Applies wqtop's words for settings to a real application, and prints the settings that are seen to take effect.

`spelled.py APPLICATION ENGINE CELLS`, in the lab and an empty folder. CELLS is JSON: each setting's words, with VALUE
for its value. coffea's rows need a CCTOOLS_PREFIX that also has coffea 0.7.
"""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

REQUESTS = {"cores": 2, "memory": 1234, "disk": 567}
VALUES = REQUESTS | {
    "wait-for-workers": 3,  # the trial's own request counts as a worker while it lasts
    "max-workers": 3,
    "keepalive-timeout": 10,  # it is 30 s or more by default
    "attempt-schedule-depth": 5000,
    "temp-replica-count": 2,
    "function-slots": 3,
    "block-host": "'elsewhere'",
    "factory-limit": 2,
}
PLACES = r"^the app's parameter | (in|directly above) (the|their|TaskVine|WorkQueue).*"


def code(cells, *settings):
    """The words of those settings that the application has, without those that say where they go."""
    found = [re.sub(PLACES, "", cells[one]).replace("VALUE", str(VALUES[one])) for one in settings if one in cells]
    if "keepalive-timeout" in settings and "keepalive-timeout" in cells:  # or the first check comes after two minutes
        found.append(
            re.sub(PLACES, "", cells["keepalive-timeout"]).replace("timeout", "interval").replace("VALUE", "1")
        )
    return found


def keywords(pieces):
    """Keyword arguments. Dictionaries of one name are joined."""
    joined = {}
    for piece in pieces:
        for name, value in eval(f"dict({piece})").items():
            joined[name] = joined.get(name, {}) | value if isinstance(value, dict) else value
    return joined


def of_the_manager(cells):
    return code(cells, *(one for one in cells if one not in (*REQUESTS, "factory-limit", "function-slots")))


def nap(_number=0):
    import time

    time.sleep(3600)


def start_factory(api, port, cells):
    # A worker needs a port too, and the manager has narrowed the range to its own.
    os.environ.update(TCP_LOW_PORT="30000", TCP_HIGH_PORT="32767")
    factory = api.Factory("local", manager_host_port=f"127.0.0.1:{port}")
    factory.cores, factory.scratch_dir = 1, str(Path.cwd())
    exec(f"{cells['factory-limit']} = {VALUES['factory-limit']}")
    factory.start()
    return factory


def script(engine, port, cells):
    api = import_module("ndcctools.taskvine" if engine == "vine" else "ndcctools.work_queue")
    manager = api.Manager(port) if engine == "vine" else api.WorkQueue(port)
    exec("\n".join(of_the_manager(cells)))
    for _ in range(3000 * ("attempt-schedule-depth" in cells)):
        task = api.Task("true")
        task.specify_cores(64)
        manager.submit(task)
    if "function-slots" in cells:
        library = manager.create_library_from_functions("naps", nap, add_env=False)
        exec(*code(cells, "function-slots"))
        manager.install_library(library)
    if "temp-replica-count" in cells:
        task = api.Task("echo 1 >out")
        task.add_output(manager.declare_temp(), "out")
        manager.submit(task)
    for request in code(cells, *REQUESTS) or [""] * 8:
        task = api.FunctionCall("naps", "nap") if "function-slots" in cells else api.Task("sleep 3600")
        exec(request)
        manager.submit(task)
    if "factory-limit" in cells:
        _factory = start_factory(api, port, cells)
    while True:
        manager.wait(1)


def dask(_engine, port, cells):
    older_dask = "ndcctools.taskvine.compat"
    manager = import_module(older_dask if find_spec(older_dask) else "ndcctools.taskvine").DaskVine(port)
    exec("\n".join(of_the_manager(cells)))
    if "factory-limit" in cells:
        _factory = start_factory(import_module("ndcctools.taskvine"), port, cells)
    options = keywords(code(cells, *REQUESTS, "function-slots"))
    options["task_mode"] = "function-calls" if "function-slots" in cells else "tasks"
    graph = {f"nap{number}": (nap, number) for number in range(8)}
    if "temp-replica-count" in cells:  # a result that only another task needs is a temporary file
        graph = {"first": (abs, 1), "nap": (nap, "first")}
    manager.get(graph, [key for key in graph if key != "first"], **options)


def parsl(engine, port, cells):
    import parsl
    from parsl.executors import WorkQueueExecutor, taskvine
    from parsl.providers import LocalProvider

    if engine == "wq":
        executor = WorkQueueExecutor(
            port=port, address="127.0.0.1", provider=LocalProvider(init_blocks=0, max_blocks=0)
        )
    else:
        options = keywords([*of_the_manager(cells), *code(cells, "function-slots")])
        limit = dict.fromkeys(code(cells, "factory-limit"), VALUES["factory-limit"])
        executor = taskvine.TaskVineExecutor(
            worker_launch_method="factory" if limit else "manual",
            function_exec_mode="serverless" if "function-slots" in cells else "regular",
            manager_config=taskvine.TaskVineManagerConfig(port=port, address="127.0.0.1", shared_fs=True, **options),
            factory_config=taskvine.TaskVineFactoryConfig(cores=1, **limit),
        )
    parsl.load(parsl.Config(executors=[executor]))

    @parsl.python_app
    def app(parsl_resource_specification={}):  # noqa: B006
        import time

        time.sleep(3600)

    for request in code(cells, *REQUESTS) or [""] * 8:
        if request.startswith("'"):  # one key of a specification
            others = "'cores': 1, 'memory': 100, 'disk': 100, " * (engine == "wq")
            request = f"parsl_resource_specification={{{others}{request}}}"
        future = app(**keywords([request]))
    future.result()


def coffea(engine, port, cells):
    from coffea import processor

    class Nothing(processor.ProcessorABC):
        process = postprocess = nap

    kind = processor.TaskVineExecutor if engine == "vine" else processor.WorkQueueExecutor
    executor = kind(port=port, filepath=str(Path.cwd()), **keywords(code(cells, *cells)))
    processor.Runner(executor=executor)({"data": ["events.root"]}, treename="Events", processor_instance=Nothing())


def makeflow(engine, port, cells, name="flow.mf"):
    if name == "flow.mf":
        text = "".join(f"{request}\nout{n}:\n\tsleep 3600\n" for n, request in enumerate(code(cells, *REQUESTS)))
    else:
        rule = '{"command": "sleep 3600", "outputs": ["out%d"], "resources": {%s}}'
        text = '{"rules": [' + ", ".join(rule % each for each in enumerate(code(cells, *REQUESTS))) + "]}"
    Path(name).write_text(text)
    flags = [flag.removeprefix("makeflow ") for flag in of_the_manager(cells)] + ["--jx"] * (name != "flow.mf")
    os.execvp("makeflow", ["makeflow", "-T", engine, "-p", str(port), *flags, name])


def jx(engine, port, cells):
    makeflow(engine, port, cells, "flow.jx")


class Trial:
    """One run of the application, seen from outside."""

    def __init__(self, application, engine, cells):
        self.engine, self.port = engine, 20_000 + os.getpid()
        self.start(sys.executable, __file__, application, engine, json.dumps(cells), self.port)

    def start(self, *command):
        with Path("log").open("a") as log:
            return subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)

    def add_worker(self):
        program = "vine_worker" if self.engine == "vine" else "work_queue_worker"
        return self.start(program, "--single-shot", "--cores=4", "--memory=8000", "--disk=4000", "127.0.0.1", self.port)

    def ask(self, what):
        with suppress(OSError, ValueError), socket.create_connection(("127.0.0.1", self.port)) as link:
            link.sendall(f"{what}_status\n".encode())
            return json.loads(link.makefile().read().replace("\\'", "'"))
        return []

    def count(self, name):
        return next(iter(self.ask("resources")), {}).get(name, 0)

    def calls(self):
        return sum(task["state"] == "RUNNING" and "needs_library" in task for task in self.ask("task"))


def soon(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.5)
    return True


def stays(count, value):
    return soon(lambda: count() == value, 120) and not soon(lambda: count() != value, 3)


def effects(trial, cells):
    """Each setting, and whether it took effect."""
    soon(lambda: trial.count("tasks_waiting"), 240)
    if "factory-limit" in cells:
        yield "factory-limit", stays(lambda: trial.count("workers_connected"), VALUES["factory-limit"])
        return
    if "temp-replica-count" in cells:
        trial.add_worker(), trial.add_worker()
        yield "temp-replica-count", soon(lambda: len(list(Path().glob("worker-*/cache/temp-*.meta"))) == 2)
        return
    if "attempt-schedule-depth" in cells:
        trial.add_worker()
        yield "attempt-schedule-depth", soon(lambda: trial.count("tasks_dispatched"))
        return
    if "function-slots" in cells:
        trial.add_worker()
        yield "function-slots", stays(trial.calls, VALUES["function-slots"])
        return
    for name, amount in REQUESTS.items():
        yield name, soon(lambda name=name, amount=amount: any(one.get(name) == amount for one in trial.ask("task")), 15)
    yield "block-host", trial.count("workers_blocked") == ["elsewhere"]
    workers = [trial.add_worker()]
    soon(lambda: trial.count("cores_total"))
    is_held = not soon(lambda: trial.count("tasks_dispatched"), 3)
    workers += [trial.add_worker(), trial.add_worker()]
    is_sent = soon(lambda: trial.count("tasks_dispatched"))
    yield "wait-for-workers", is_held and is_sent
    if "max-workers" in cells:
        soon(lambda: trial.count("workers_connected") == 3)
        extra = trial.add_worker()
        yield "max-workers", soon(lambda: extra.poll() is not None, 30) and trial.count("workers_connected") == 3
    if "keepalive-timeout" in cells:
        soon(lambda: trial.count("workers_connected") == 3)
        workers[0].send_signal(signal.SIGSTOP)
        yield "keepalive-timeout", soon(lambda: trial.count("workers_connected") == 2, 28)


if __name__ == "__main__":
    application, engine, cells = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
    if sys.argv[4:]:
        globals()[application](engine, int(sys.argv[4]), cells)
    else:
        seen = effects(Trial(application, engine, cells), cells)
        print(json.dumps([setting for setting, took_effect in seen if took_effect and setting in cells]))
