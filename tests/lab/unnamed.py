"""Faults for which wqtop has no rule, but whose cause some file of the run states. It needs gcc, g++, java and perl.

lab.py --stages unnamed.py --settle 60 -- check.py WQTOP
"""

from __future__ import annotations

import contextlib
import os
import resource
import subprocess
import sys
from pathlib import Path

from field import BAD, SIZE, SMALL, VINE, WQ, between_waits, keep_a_worker
from spoken import become, run_makeflow, run_parsl
from stages import FOREVER, Queue, Stage, main


def compiled(name: str, compiler: str, source: str, *flags: str) -> Path:
    Path(name).write_text(source)
    subprocess.run([compiler, name, "-o", Path(name).stem, *flags], check=True)
    return Path(Path(name).stem).resolve()


def java_heap(q: Queue) -> None:
    run_parsl(q, "@parsl.bash_app\ndef app(number, stderr=parsl.AUTO_LOGNAME):\n    return 'java -Xmx1k -version 1>&2'")


def parsl_lacks_module(q: Queue) -> None:
    """The app comes from a module that only the manager's folder has."""
    Path("fitting.py").write_text("def fit(number):\n    return number\n")
    run_parsl(q, "import fitting\napp = parsl.python_app(fitting.fit)")


def shared_library(q: Queue) -> None:
    library = compiled("libsolver.c", "gcc", "int solve(void) { return 0; }", "-shared", "-Wl,-soname,libsolver.so.3")
    program = compiled("solve.c", "gcc", "int solve(void); int main(void) { return solve(); }", str(library))
    run_makeflow(q, "solve", [f"{n}.txt:\n\tsleep 2; {program} > {n}.txt\n" for n in range(100)])


def plain_words(q: Queue) -> None:
    Path("align").write_text("sleep 2; echo 'loading reads'; echo 'the index is older than its genome'; exit 2")
    run_makeflow(q, "align", [f"{n}.txt: align\n\tsh align && touch {n}.txt\n" for n in range(100)])


def cpp_throws(q: Queue) -> None:
    """The application prints each failed task's output."""
    source = '#include <stdexcept>\nint main() { throw std::runtime_error("mesh has negative volume"); }'
    q.submit(400, f"sleep 1; {compiled('mesh.cc', 'g++', source)}", "mesh", **SMALL)
    between_waits(q, lambda task: task and print(f"task {task.id}: {task.exit_code}\n{task.output}", flush=True))


def factory_cannot_submit(q: Queue) -> None:
    """A plain script, without a log, whose factory is told to use a batch system that is not there."""
    q.submit(20, FOREVER, **SMALL)
    with Path("factory.out").open("w") as out:
        command = ["work_queue_factory", "-Tuge", "-w1", f"--scratch-dir={Path.cwd()}/f", "127.0.0.1", str(q.raw.port)]
        subprocess.Popen(command, stdout=out, stderr=out)


def read_only_results(q: Queue) -> None:
    Path("results").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "ro", "tmpfs", "results"], check=True)
    for number in range(200):
        task = q.api.Task("sleep 1; date > out")
        task.add_output(q.raw.declare_file(f"results/{number}"), "out")
        task.set_cores(1)
        q.raw.submit(task)
    keep_a_worker(q, *SIZE)


def leaks_files(q: Queue) -> None:
    """The application keeps files open until the manager can open none."""
    for number in range(400):
        task = q.api.Task("sleep 1; date > out")
        task.add_output(q.raw.declare_file(f"{number}.dat"), "out")
        task.set_cores(1)
        q.raw.submit(task)
    resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24))

    def leak(task: object) -> None:
        with contextlib.suppress(OSError):
            os.open(os.devnull, os.O_RDONLY)

    between_waits(q, leak)


def load_model() -> None:
    import torchvision_extras  # noqa: F401


def parse(text: str) -> object:
    import json
    import time

    time.sleep(1)
    try:
        return json.loads(text)
    except ValueError as error:
        raise RuntimeError("bad sample sheet\nsee the manual") from error


def calls(q: Queue, **options: object) -> None:
    q.raw.install_library(q.raw.create_library_from_functions("sheets", parse, add_env=False, **options))
    for _ in range(300):
        q.raw.submit(q.api.FunctionCall("sheets", "parse", "{'a': 1}"))


def library_lacks_module(q: Queue) -> None:
    q.raw.tune("watch-library-logfiles", 1)
    calls(q, library_context_info=[load_model, [], {}])


DASK = """
import sqlite3, time, dask, ndcctools.taskvine as vine
time.sleep(3)  # or its logs could not be told from those of the manager that has handed it the port
def count(number):
    return sqlite3.connect(":memory:").execute("select * from events").fetchall()
manager = vine.DaskVine(port={port}, name="{project}")
counts = [dask.delayed(count)(number) for number in range(2)]
dask.compute(*counts, scheduler=manager.get, retries=1, resources={{"cores": 1}})
"""


def dask_query(q: Queue) -> None:
    Path("analyse.py").write_text(DASK.format(port=q.raw.port, project=q.raw.name))
    become(q, sys.executable, "analyse.py")


STAGES = {
    "java-heap": Stage(java_heap, BAD, "failing", engines=VINE, says="Too small maximum heap"),
    "parsl-lacks-module": Stage(parsl_lacks_module, BAD, "failing", engines=WQ, says="No module named 'fitting'"),
    "shared-library": Stage(shared_library, BAD, "failing", engines=WQ, says="libsolver.so.3: cannot open"),
    "plain-words": Stage(plain_words, BAD, "failing", engines=WQ, says="older than its genome"),
    "cpp-throws": Stage(cpp_throws, BAD, "failing", engines=VINE, says="negative volume"),
    "factory-cannot-submit": Stage(factory_cannot_submit, BAD, "no-workers", workers=(), engines=WQ, says="qsub"),
    "read-only-results": Stage(read_only_results, BAD, workers=(), engines=VINE, says="Read-only file system"),
    "leaks-files": Stage(leaks_files, BAD, engines=VINE, says="Too many open files"),
    "library-lacks-module": Stage(library_lacks_module, BAD, engines=VINE, says="No module named 'torchvision_extras'"),
    "chained-exception": Stage(calls, BAD, "failing", engines=VINE, says="Expecting property name"),
    "dask-query": Stage(dask_query, BAD, engines=VINE, says="no such table: events"),
}

if __name__ == "__main__":
    main(STAGES)
