"""Applications that run to their end, with some tasks that fail: `finished.py KIND ENGINE`.

Each writes what it saw itself to `counts.json`.
"""

import json
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

COMMANDS = ["true"] * 9 + ["exit 3"] * 2 + ["no-such-program"]


def start_worker(engine, port):
    program = "vine_worker" if engine == "vine" else "work_queue_worker"
    Path("worker-1").mkdir()
    flags = ["--cores=4", "--memory=4000", "--disk=4000", "--single-shot", f"--workdir={Path('worker-1').resolve()}"]
    return subprocess.Popen([program, *flags, "127.0.0.1", str(port)])


def script(engine):
    api = import_module("ndcctools.taskvine" if engine == "vine" else "ndcctools.work_queue")
    logs = {"transactions_log": "run.txn", "stats_log": "run.stats", "debug_log": "run.debug"}
    manager = api.Manager(port=0) if engine == "vine" else api.WorkQueue(port=0, **logs)
    start_worker(engine, manager.port)
    for command in COMMANDS:
        manager.submit(api.Task(command))
    outcomes = []
    while not manager.empty():
        if task := manager.wait(1):
            outcomes.append((task.exit_code if engine == "vine" else task.return_status) == 0)
    return outcomes


def makeflow(engine):
    rules = (f"out.{number}:\n\t{command} && touch out.{number}\n" for number, command in enumerate(COMMANDS))
    Path("flow.mf").write_text("\n".join(rules))
    process = subprocess.Popen(["makeflow", "-T", engine, "-Z", "port", "--retry-count=0", "flow.mf"])
    while not (Path("port").exists() and Path("port").read_text().strip()):
        time.sleep(0.02)
    start_worker(engine, int(Path("port").read_text()))
    process.wait()
    changes = [line.split() for line in Path("flow.mf.makeflowlog").read_text().splitlines() if line[0] != "#"]
    return [state == "2" for _, _, state, *_ in changes if state in ("2", "3")]


def parsl(engine):
    """No app raises an exception, since Parsl would hide it from the logs."""
    import parsl
    from parsl.executors import WorkQueueExecutor
    from parsl.executors.taskvine import TaskVineExecutor, TaskVineManagerConfig

    @parsl.bash_app
    def step(command):
        return command

    vine = engine == "vine"
    executor = TaskVineExecutor(manager_config=TaskVineManagerConfig(port=0)) if vine else WorkQueueExecutor(port=0)
    with parsl.load(parsl.Config(executors=[executor])):
        return [future.exception() is None for future in [step("true") for _ in range(3)]]


if __name__ == "__main__":
    kind, engine = sys.argv[1:]
    outcomes = {"script": script, "makeflow": makeflow, "parsl": parsl}[kind](engine)
    Path("counts.json").write_text(json.dumps({"succeeded": sum(outcomes), "failed": outcomes.count(False)}))
