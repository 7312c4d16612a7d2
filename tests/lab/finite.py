"""Applications that bring their own worker, print their results and end on an exception: `finite.py KIND ENGINE`."""

import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from applications import bindings, create


def invert(number):
    return 1 / number


@contextmanager
def worker(engine, port, cores=2):
    program = "vine_worker" if engine == "vine" else "work_queue_worker"
    command = [program, f"--cores={cores}", "--memory=1000", "--disk=1000", "--workdir=worker", "127.0.0.1", str(port)]
    Path("worker").mkdir()  # TaskVine's worker removes it
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def script(engine):
    """Its last task shows whether the notes are loaded there too."""
    api, manager = bindings(engine), create(engine)
    inert = f"python3 -c 'import sys, {api.__name__}; print(\"wqtop_notes\" in sys.modules)'"
    with worker(engine, manager.port):
        for command in ("echo 42", "echo 'no sample 7' >&2; exit 3", inert):
            manager.submit(api.Task(command))
            while not (task := manager.wait(5)):
                pass
            print(task.output.strip())


def short(engine, count):
    """Prints the seconds that as many `true` take, and the manager's CPU seconds."""
    api, manager = bindings(engine), create(engine)

    def run(tasks):
        for _ in range(tasks):
            task = api.Task("true")
            (task.set_cores if engine == "vine" else task.specify_cores)(1)
            manager.submit(task)
        while not manager.empty():
            manager.wait(5)

    with worker(engine, manager.port, cores=12):
        run(1)  # the worker has then joined
        began, cpu = time.perf_counter(), time.process_time()
        run(int(count))
        print(time.perf_counter() - began, time.process_time() - cpu)


def futures(engine):
    executor = bindings(engine).FuturesExecutor(port=0, factory=False)
    with worker(engine, executor.manager.port):
        for number in (4, 0):
            try:
                print(repr(executor.submit(invert, number).result()))
            except ZeroDivisionError as error:
                print(repr(error))


def dask(engine):
    import dask

    manager = bindings(engine).DaskVine(port=0)
    with worker(engine, manager.port):
        for number in (4, 0):
            print(dask.delayed(invert)(number).compute(scheduler=manager.get, retries=1, progress_disable=True))


def parsl(engine):
    import parsl
    from parsl.executors import WorkQueueExecutor
    from parsl.executors.taskvine import TaskVineExecutor, TaskVineManagerConfig
    from parsl.providers import LocalProvider

    port = 9300 + (engine == "vine")
    if engine == "vine":
        executor = TaskVineExecutor(worker_launch_method="manual", manager_config=TaskVineManagerConfig(port=port))
    else:
        executor = WorkQueueExecutor(port=port, provider=LocalProvider(init_blocks=0, max_blocks=0))

    @parsl.python_app
    def invert(number):
        return 1 / number

    with parsl.load(parsl.Config(executors=[executor])), worker(engine, port):
        good, bad = invert(4), invert(0)
        print(good.result(), repr(bad.exception()))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
    raise LookupError("no year 2024")
