"""Real workloads that unfold over time, each reaching its point within about 75 s.

    lab.py --stages workloads.py --only second-wave --settle 0 -- COMMAND...

A stage's verdict is the one it should reach, not the one it starts with.
`dask` needs conda-forge's dask-core beside ndcctools; LAB_TASKS sizes `deep`.
"""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stages import FOREVER, Queue, Stage, full, main

SMALL = {"cores": 1, "memory": 1000, "disk": 500}
SIZE = ("--cores=4", "--memory=8000", "--disk=4000")
BATCH_QUEUE = ("-w0", "--timeout=5", "--wrapper=sh ../batch-queue")
VINE = ("vine",)


def start_worker(vine: bool, port: int, *flags: str, **options: Any) -> subprocess.Popen[bytes]:
    program = "vine_worker" if vine else "work_queue_worker"
    workdir = tempfile.mkdtemp(prefix="worker-", dir=Path.cwd())
    return subprocess.Popen([program, f"--workdir={workdir}", *flags, "127.0.0.1", str(port)], **options)


def serve_until(q: Queue, done: Callable[[], bool]) -> None:
    while not done():
        q.raw.wait(1)
        if q.raw.empty():  # an empty queue's wait() returns at once
            time.sleep(0.2)


def serve_for(q: Queue, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    serve_until(q, lambda: time.monotonic() >= deadline)


def replace_dead_workers(q: Queue) -> None:
    """Stand in for a batch system, which clears away what a dead job left and starts another."""
    while True:
        worker = start_worker(q.vine, q.raw.port, *SIZE, start_new_session=True)
        serve_until(q, lambda worker=worker: worker.poll() is not None)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(worker.pid, signal.SIGKILL)
        serve_for(q, 3)


def sleep_until_woken(seconds: float) -> float:
    import time  # a library gets the function's source alone

    time.sleep(seconds)
    return seconds


def makeflow(q: Queue) -> None:
    parts = [f"part.{number}" for number in range(24)]
    rules = [f"{key.upper()}={amount}" for key, amount in SMALL.items()]
    lines = ["CATEGORY=simulate", *rules, *(f"{part}:\n\tsleep 5; echo {part} > {part}\n" for part in parts)]
    lines += ["CATEGORY=merge", *rules, f"merged: {' '.join(parts)}\n\tsleep 8; cat part.* > merged\n"]
    Path("flow.mf").write_text("\n".join(lines))
    engine, port_file = sys.argv[1], sys.argv[4]
    os.execvp("makeflow", ["makeflow", "-T", engine, "-a", "-N", q.project, "-Z", port_file, "flow.mf"])


def dask_manager(q: Queue) -> None:
    q.raw = q.api.DaskVine(port=0, name=q.project)


def dask_graph(q: Queue) -> None:
    from dask import delayed

    leaves = [delayed(sleep_until_woken)(5) for _ in range(16)]
    total = delayed(sum)([delayed(sum)(leaves[start::4]) for start in range(4)])
    # DaskVine predates the expressions that Dask's own compute() hands to a scheduler.
    q.raw.get(dict(total.dask), [total.key], resources={"cores": 1}, progress_disable=True)
    q.serve()


def call_library(q: Queue, **options: Any) -> None:
    library = q.raw.create_library_from_functions("naps", sleep_until_woken, add_env=False, **options)
    library.set_cores(4)
    library.set_function_slots(4)
    q.raw.install_library(library)
    for _ in range(24):
        q.raw.submit(q.api.FunctionCall("naps", "sleep_until_woken", 5))


def load_model() -> dict[str, Any]:
    raise RuntimeError("the model is not on this worker")


def library_raises(q: Queue) -> None:
    call_library(q, library_context_info=[load_model, [], {}])


def library_crashes(q: Queue) -> None:
    """A worker outlives a library that merely exits, so this one kills it."""
    call_library(q, init_command="sleep 1; kill -KILL $PPID;")


def first_wave(q: Queue) -> None:
    Path("batch-queue").write_text('while [ -e ../crowded ]; do sleep 1; done; exec "$@"\n')
    q.submit(2, "sleep 2", "survey", cores=1)
    q.raw.wait(1)  # reports to the catalog before the factory's first look


def second_wave(q: Queue) -> None:
    """The factory's next workers are held in a batch queue, so the gap is the same on both engines."""
    serve_until(q, q.raw.empty)
    Path("crowded").touch()
    serve_for(q, 12)
    q.submit(40, FOREVER, "refine", cores=1)
    serve_for(q, 40)
    Path("crowded").unlink()
    q.serve()


def exhaust_once(q: Queue) -> None:
    mode = "max throughput" if q.vine else q.api.WORK_QUEUE_ALLOCATION_MODE_MAX_THROUGHPUT
    guess = SMALL | {"memory": 30}
    q.raw.enable_monitoring()
    q.raw.tune("proportional-resources", 0)  # or one core of four would bring a quarter of the memory
    q.call(q.raw, "specify_category_mode", "set_category_mode", "align", mode)
    q.declare("align", **SMALL)
    q.call(q.raw, "specify_category_first_allocation_guess", "set_category_first_allocation_guess", "align", guess)
    q.submit(8, "python3 -c \"import time; data = b'x' * 80_000_000; time.sleep(6)\"", "align")


def worker_killer(q: Queue) -> None:
    q.submit(3, "sleep 2; kill -KILL $PPID", "poison", **SMALL)


def bad_url(q: Queue) -> None:
    url = "http://127.0.0.1:1/data"
    for _ in range(8):
        task = q.api.Task("cat data")
        q.call(task, "specify_category", "set_category", "fetch")
        q.call(task, "specify_cores", "set_cores", 1)
        if q.vine:
            task.add_input(q.raw.declare_url(url), "data")
        else:
            task.specify_url(url, "data", q.api.WORK_QUEUE_INPUT)
        q.raw.submit(task)


def wrong_engine(q: Queue) -> None:
    full(q)
    start_worker(not q.vine, q.raw.port, *SIZE)


def half_second_tasks(q: Queue) -> None:
    q.submit(2000, "sleep 0.5", "step", **SMALL)


def wait_seldom(q: Queue) -> None:
    serve_for(q, 3)  # lets the worker join
    while True:
        time.sleep(20)
        q.raw.wait(1)


def wait_in_bursts(q: Queue) -> None:
    """Unlike a single wait(), which returns with the first result, a burst also answers status requests."""
    while True:
        serve_for(q, 2)
        time.sleep(20)


def stop_worker(q: Queue) -> None:
    worker = start_worker(q.vine, q.raw.port, *SIZE)
    serve_for(q, 15)
    worker.send_signal(signal.SIGSTOP)
    q.serve()


def password(q: Queue) -> None:
    Path("password").write_text("sesame")
    q.call(q.raw, "specify_password_file", "set_password_file", "password")
    full(q)
    start_worker(q.vine, q.raw.port, *SIZE, "--password=password")


def exit_cleanly(q: Queue) -> None:
    serve_for(q, 15)


def get_killed(q: Queue) -> None:
    serve_for(q, 15)
    signal.raise_signal(signal.SIGKILL)


def mistyped(q: Queue) -> None:
    q.submit(300, "pyhton analyse.py", "analyse", **SMALL)


def named_foreman(q: Queue) -> None:
    port = Path("foreman.port").resolve()
    start_worker(False, q.raw.port, f"--foreman-name={q.project}-rack", f"--foreman-port-file={port}", "--disk=20000")
    while not (port.exists() and port.read_text().strip()):
        time.sleep(0.02)
    for _ in range(2):
        start_worker(False, int(port.read_text()), *SIZE)
    full(q)


def deep(q: Queue) -> None:
    q.submit(int(os.environ.get("LAB_TASKS", "100000")), FOREVER, "sweep", **SMALL)


def top_up(q: Queue) -> None:
    q.submit(200, "true", "tick", **SMALL)


def replace_finished_tasks(q: Queue) -> None:
    while True:
        if q.raw.wait(1):
            q.submit(1, "true", "tick", **SMALL)


def many_tasks(q: Queue) -> None:
    q.submit(200, "n=0; while sleep 2; do echo step $((n += 1)); done", cores=1, memory=10, disk=10)


STAGES = {
    "makeflow": Stage(makeflow, "idle", "stale"),
    "dask": Stage(dask_manager, "idle", engines=VINE, run=dask_graph),
    "function-calls": Stage(call_library, "idle", engines=VINE),
    "second-wave": Stage(first_wave, "busy", workers=(), factory=BATCH_QUEUE, run=second_wave),
    "exhaust-once": Stage(exhaust_once, "idle", workers=({}, {})),
    "library-crashes": Stage(library_crashes, "stuck", "retrying", workers=(), engines=VINE, run=replace_dead_workers),
    "library-raises": Stage(library_raises, "stuck", "retrying", engines=VINE),
    "worker-killer": Stage(worker_killer, "stuck", "retrying", workers=(), run=replace_dead_workers),
    "bad-url": Stage(bad_url, "stuck", "retrying", engines=VINE),
    "bad-url-fails": Stage(bad_url, "warning", "failing", engines=("wq",)),  # Work Queue does not try again
    "wrong-engine": Stage(wrong_engine, "stuck", "no-workers", workers=()),
    "slow-application": Stage(half_second_tasks, "warning", "manager-bound", run=wait_seldom),
    "bursty-application": Stage(half_second_tasks, "warning", "manager-bound", run=wait_in_bursts),
    "stopped-worker": Stage(half_second_tasks, "warning", "stalled", "step", workers=(), run=stop_worker),
    "password": Stage(password, "busy", workers=()),
    "exits": Stage(full, "warning", "stale", run=exit_cleanly),
    "killed": Stage(full, "warning", "stale", run=get_killed),
    "instant": Stage(mistyped, "idle", "instant-tasks"),
    "named-foreman": Stage(named_foreman, "busy", "workers-full", workers=(), engines=("wq",)),
    "deep": Stage(deep, "busy", "workers-full"),
    "many-tasks": Stage(many_tasks, "running", workers=({"cores": 200},)),
    "short-tasks": Stage(top_up, "busy", workers=({}, {}, {}), run=replace_finished_tasks),
}

if __name__ == "__main__":
    main(STAGES)
