"""The healthy runs that faults are injected into: `healthy.py KIND ENGINE TASKS TRUTH`.

Each has its default settings and port. So that the truth owes nothing to wqtop or to a manager's logs, it is left in
the folder TRUTH, outside the run's own:

    started/N   task N has begun, and holds its process id
    done/N      task N has come to its end
    failed      the application has every result, and this many are failures. Only a plain script goes on after one.

Tasks read TRUTH/tasks-read, and a script reads TRUTH/application-reads after each result. That is where they can block.
"""

import os
import sys
from pathlib import Path

from applications import bindings

PORT = 9123
SECONDS = 1.5


def step(number, truth, seconds):
    """A task in Python. It is sent to the workers, so it brings its own imports."""
    import os
    import pathlib
    import time

    pathlib.Path(truth, "started", str(number)).write_text(str(os.getpid()))
    pathlib.Path(truth, "tasks-read").read_text()
    time.sleep(seconds)
    pathlib.Path(truth, "done", str(number)).touch()
    return number


def write_step(truth):
    """The same task for a shell: `sh step.sh N`."""
    lines = [
        "set -e",
        f"echo $$ > {truth}/started/$1",
        f"read line < {truth}/tasks-read",
        f"sleep {SECONDS}",
        "cat in.$1 > out.$1",
        f": > {truth}/done/$1",
    ]
    Path("step.sh").write_text("\n".join(lines) + "\n")


def write_input(number):
    Path(f"in.{number}").write_text("ACGT" * 5000)


def collect(manager, truth, has_succeeded):
    failed = 0
    while not manager.empty():
        if task := manager.wait(5):
            failed += not has_succeeded(task)
            (truth / "application-reads").read_text()
    return failed


def script(engine, tasks, truth):
    api = bindings(engine)
    manager = api.Manager() if engine == "vine" else api.WorkQueue()
    write_step(truth)
    for number in range(tasks):
        write_input(number)
        task = api.Task(f"sh step.sh {number}")
        inputs, output = ("step.sh", f"in.{number}"), f"out.{number}"
        if engine == "vine":
            task.set_cores(1)
            task.add_output(manager.declare_file(output), output)
            for name in inputs:
                task.add_input(manager.declare_file(name), name)
        else:
            task.specify_cores(1)
            task.specify_output_file(output)
            for name in inputs:
                task.specify_input_file(name)
        manager.submit(task)
    if engine == "vine":
        return collect(manager, truth, lambda task: task.successful())
    return collect(manager, truth, lambda task: task.result == 0 and task.return_status == 0)


def script_with_library(engine, tasks, truth):
    api = bindings(engine)
    manager = api.Manager()
    manager.install_library(manager.create_library_from_functions("steps", step, add_env=False))
    for number in range(tasks):
        manager.submit(api.FunctionCall("steps", "step", number, str(truth), SECONDS))
    return collect(manager, truth, lambda call: call.successful() and isinstance(call.output, int))


def parsl(engine, tasks, truth):
    import parsl
    from parsl.executors import WorkQueueExecutor
    from parsl.executors.taskvine import TaskVineExecutor, TaskVineManagerConfig
    from parsl.providers import LocalProvider

    if engine == "vine":
        manager = TaskVineManagerConfig(port=PORT, address="127.0.0.1")
        executor = TaskVineExecutor(manager_config=manager, worker_launch_method="manual")
    else:
        no_workers = LocalProvider(init_blocks=0, max_blocks=0)
        executor = WorkQueueExecutor(port=PORT, address="127.0.0.1", provider=no_workers)
    with parsl.load(parsl.Config(executors=[executor])):
        app = parsl.python_app(step)
        for future in [app(number, str(truth), SECONDS) for number in range(tasks)]:
            future.result()
            (truth / "application-reads").read_text()
    return 0


def dask(engine, tasks, truth, **options):
    import dask

    manager = bindings(engine).DaskVine()
    steps = [dask.delayed(step)(number, str(truth), SECONDS) for number in range(tasks)]
    total = dask.delayed(sum)(steps).compute(scheduler=manager.get, **options)
    if total != sum(range(tasks)):
        sys.exit(f"The total is {total!r}")
    return 0


def dask_with_library(engine, tasks, truth):
    return dask(engine, tasks, truth, task_mode="function-calls")


def makeflow(engine, tasks, truth):
    """Its last rule needs all the others, and so it has ended well if that one has run."""
    write_step(truth)
    rules = ["CORES=1"]
    for number in range(tasks):
        write_input(number)
        rules.append(f"out.{number}: step.sh in.{number}\n\tsh step.sh {number}")
    outputs = " ".join(f"out.{number}" for number in range(tasks))
    rules.append(f"total: {outputs}\n\tcat {outputs} | wc -c > total && echo 0 > {truth}/failed")
    Path("flow.mf").write_text("\n\n".join(rules) + "\n")
    os.execvp("makeflow", ["makeflow", "-T", engine, "flow.mf"])


if __name__ == "__main__":
    kind, engine, tasks, truth = sys.argv[1:]
    failures = globals()[kind.replace("-", "_")](engine, int(tasks), Path(truth))
    Path(truth, "failed").write_text(str(failures))
