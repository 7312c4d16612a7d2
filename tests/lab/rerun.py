"""Applications that process the files named on their command line: `rerun.py KIND ENGINE FILE...`.

A file's first word says what its task does: `good` succeeds, `bad` fails, `flaky` fails only the first time, and `slow`
takes 3 s. $PORT is the manager's port, and $PROJECT its name.
"""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

PORT, PROJECT = int(os.environ.get("PORT", "9123")), os.environ.get("PROJECT")
ENVIRONMENT = dict(os.environ)
"""As it is before a manager sets TCP_LOW_PORT and TCP_HIGH_PORT, which would leave a worker no port of its own."""
FIT = f"""#!/bin/sh
read word rest < "$1"
case $word in
  bad) echo "fit: cannot parse $rest" >&2; exit 3;;
  flaky) mkdir "{Path.cwd()}/tried-$rest" && echo "fit: connection refused" && exit 4;;
  slow) sleep 3;;
esac
echo fitted
"""


def start_worker(engine, port):
    program = "vine_worker" if engine == "vine" else "work_queue_worker"
    flags = ["--cores=4", "--memory=4000", "--disk=4000", "--single-shot", "--timeout=30"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.Popen([program, *flags, "127.0.0.1", str(port)], env=ENVIRONMENT, **quiet)


def script(engine, files):
    api = import_module("ndcctools.taskvine" if engine == "vine" else "ndcctools.work_queue")
    manager = (api.Manager if engine == "vine" else api.WorkQueue)(port=PORT, name=PROJECT)
    start_worker(engine, manager.port)
    for file in files:
        task = api.Task("./fit.sh in.txt --token hunter2hunter2")
        for path, name in (("fit.sh", "fit.sh"), (file, "in.txt")):
            if engine == "vine":
                task.add_input(manager.declare_file(path), name)
            else:
                task.specify_input_file(path, name)
        (task.set_cores if engine == "vine" else task.specify_cores)(1)
        manager.submit(task)
    while not manager.empty():
        manager.wait(1)


def makeflow(engine, files):
    rules = (f"{file}.out: fit.sh {file}\n\t./fit.sh {file} && touch {file}.out\n" for file in files)
    Path("flow.mf").write_text("CATEGORY=fit\nCORES=1\n" + "\n".join(rules))
    process = subprocess.Popen(["makeflow", "-T", engine, "-p", str(PORT), "--retry-count=1", "flow.mf"])
    start_worker(engine, PORT)
    process.wait()


def parsl(engine, files):
    import parsl
    from parsl.executors import WorkQueueExecutor
    from parsl.executors.taskvine import TaskVineExecutor, TaskVineManagerConfig
    from parsl.providers import LocalProvider

    @parsl.bash_app
    def fit(inputs=(), stderr=parsl.AUTO_LOGNAME):
        return f"./fit.sh '{inputs[0].filepath}'"

    @parsl.python_app
    def parse(inputs=()):
        with open(inputs[0].filepath) as file:  # noqa: PTH123 - an app has none of this module's names
            word, rest = file.read().split(maxsplit=1)
        if word == "bad":
            raise KeyError(rest.strip())

    if engine == "vine":
        executor = TaskVineExecutor(manager_config=TaskVineManagerConfig(port=PORT), worker_launch_method="manual")
    else:
        executor = WorkQueueExecutor(port=PORT, provider=LocalProvider(init_blocks=0, max_blocks=0))
    with parsl.load(parsl.Config(executors=[executor], retries=1)):
        start_worker(engine, PORT)
        apps = {file: parse if file.endswith("c.txt") else fit for file in files}
        futures = [app(inputs=[parsl.File(file), parsl.File("fit.sh")]) for file, app in apps.items()]
        for future in futures:
            future.exception()


if __name__ == "__main__":
    kind, engine, *files = sys.argv[1:]
    Path("fit.sh").write_text(FIT)
    Path("fit.sh").chmod(0o755)
    {"script": script, "makeflow": makeflow, "parsl": parsl}[kind](engine, files)
