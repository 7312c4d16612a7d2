"""Every cause that logs reveal, and healthy runs that resemble them. Each has shown itself after a minute.

    lab.py --stages causes.py --settle 60 -- check.py WQTOP

`field.py` has the others. A stage is left out for an engine that cannot be brought to it.
"""

from __future__ import annotations

import ctypes
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from field import (
    BAD,
    SIZE,
    SMALL,
    VINE,
    WQ,
    between_waits,
    exhausts_memory,
    finishes,
    keep_a_worker,
    killed,
    start_worker,
    submit,
    with_logs,
)
from stages import FOREVER, Queue, Stage, main

HEALTHY = "idle|running|busy"
BIG = {"cores": 8}
PAIR = ("--cores=2", *SIZE[1:])
GROW_MEMORY = "python3 -S -c \"import time; data = b'x' * 80_000_000; time.sleep(4)\""


def after(q: Queue, seconds: float, then: Callable[[], object]) -> None:
    due = [time.monotonic() + seconds]

    def act(_: Any) -> None:
        if due and time.monotonic() > due[0]:
            due.clear()
            then()

    between_waits(q, act)


def task_of(q: Queue, command: str, category: str) -> Any:
    task = q.api.Task(command)
    q.call(task, "specify_category", "set_category", category)
    q.call(task, "specify_cores", "set_cores", 1)
    return task


def a_few_wait(q: Queue) -> None:
    q.submit(6, FOREVER, "simulate", **SMALL)


def not_executable(q: Queue) -> None:
    q.submit(200, "sleep 2; touch run; ./run", "launch", **SMALL)


def killed_children(q: Queue) -> None:
    q.submit(200, "sleep 2; sh -c 'kill -KILL $$'; exit $?", "reduce", **SMALL)


def input_missing(q: Queue) -> None:
    for _ in range(12):
        submit(q, "cat in", "align", inputs=["reference.fa"], **SMALL)


def fills_its_disk(q: Queue) -> None:
    q.raw.tune("proportional-resources", 0)
    if not q.vine:
        q.raw.enable_monitoring()
    command = "sleep 2; python3 -S -c \"import time; open('f', 'wb').write(bytes(30_000_000)); time.sleep(20)\""
    q.submit(60, command, "unpack", cores=1, memory=500, disk=20)


def runs_too_long(q: Queue) -> None:
    for _ in range(100):
        task = task_of(q, FOREVER, "search")
        task.set_time_max(3) if q.vine else task.specify_running_time(3_000_000)
        q.raw.submit(task)


def misses_its_deadline(q: Queue) -> None:
    for _ in range(12):
        task = task_of(q, FOREVER, "forecast")
        q.call(task, "specify_end_time", "set_time_end", int(time.time() + 8) * 1_000_000)
        q.raw.submit(task)


def node_without_outputs(q: Queue) -> None:
    for writes in ("yes", "yes", ""):
        start_worker(q, *PAIR, WRITES=writes)
    for _ in range(300):
        submit(q, 'sleep 3; [ -z "$WRITES" ] || touch out', "render", output="frame", **SMALL)


def url_refused(q: Queue) -> None:
    url = "http://reader:hunter2@127.0.0.1:1/genome.tar?token=hunter2"
    for _ in range(4):
        task = task_of(q, "cat data", "fetch")
        if q.vine:
            task.add_input(q.raw.declare_url(url), "data")
        else:
            task.specify_url(url, "data", q.api.WORK_QUEUE_INPUT)
        q.raw.submit(task)


def nap(seconds: float) -> float:
    import time  # a library gets the function's source alone

    time.sleep(seconds)
    return seconds


def call_library(q: Queue, **options: Any) -> None:
    library = q.raw.create_library_from_functions("naps", nap, add_env=False, **options)
    library.set_cores(4)
    library.set_function_slots(4)
    q.raw.install_library(library)
    for _ in range(80):
        q.raw.submit(q.api.FunctionCall("naps", "nap", 4))


def library_exits(q: Queue) -> None:
    call_library(q, init_command="sleep 1; exit 3;")


def library_never_starts(q: Queue) -> None:
    call_library(q, init_command=f"{FOREVER};")


def input_never_arrives(q: Queue) -> None:
    """The server accepts the connection and says nothing."""
    q.server = socket.create_server(("127.0.0.1", 0))
    for _ in range(4):
        task = task_of(q, "cat data", "fetch")
        task.add_input(q.raw.declare_url(f"http://127.0.0.1:{q.server.getsockname()[1]}/data"), "data")
        q.raw.submit(task)


def retried_with_more(q: Queue, guess: dict[str, int], command: str, count: int) -> None:
    mode = "max throughput" if q.vine else q.api.WORK_QUEUE_ALLOCATION_MODE_MAX_THROUGHPUT
    q.raw.enable_monitoring()
    q.raw.tune("proportional-resources", 0)
    q.call(q.raw, "specify_category_mode", "set_category_mode", "align", mode)
    q.declare("align", **SMALL)
    first = SMALL | guess
    q.call(q.raw, "specify_category_first_allocation_guess", "set_category_first_allocation_guess", "align", first)
    q.submit(count, command, "align")


def outgrows_memory_once(q: Queue) -> None:
    """Healthy: the second attempt has enough."""
    retried_with_more(q, {"memory": 30}, GROW_MEMORY, 6)


def outgrows_memory_again(q: Queue) -> None:
    """Healthy: task after task loses its first attempt, and the second ones are still running."""
    retried_with_more(q, {"memory": 30}, f"sleep 2; {GROW_MEMORY}; {FOREVER}", 8)


def fills_the_worker(q: Queue) -> None:
    """The tasks write beside their sandboxes, so that it is the worker that breaks its limit."""
    q.submit(2, "head -c 40000000 /dev/zero >../cache/big.$$; sleep 600", "stage", cores=1)
    keep_a_worker(q, *SIZE[:2], "--disk=20")


def guard_too_strict(q: Queue) -> None:
    q.call(q.raw, "activate_fast_abort", "enable_disconnect_slow_workers", 2)
    q.submit(12, "sleep 0.5", **SMALL)
    keep_a_worker(q, *SIZE)
    serve = q.serve

    def short_ones_first() -> None:
        while not q.raw.empty():
            q.raw.wait(1)
        q.submit(3, "sleep 100", **SMALL)
        serve()

    q.serve = short_ones_first


def set_password(q: Queue) -> None:
    Path("password").write_text("sesame")
    q.call(q.raw, "specify_password_file", "set_password_file", "password")


def wrong_password(q: Queue) -> None:
    set_password(q)
    a_few_wait(q)
    Path("guess").write_text("barley")
    keep_a_worker(q, *SIZE, "--password=guess")


def unwanted_password(q: Queue) -> None:
    a_few_wait(q)
    Path("guess").write_text("barley")
    keep_a_worker(q, *SIZE, "--password=guess")


def unwanted_tls(q: Queue) -> None:
    a_few_wait(q)
    keep_a_worker(q, *SIZE, "--ssl")


def other_engine(q: Queue) -> None:
    a_few_wait(q)
    program = "work_queue_worker" if q.vine else "vine_worker"
    Path("worker-other").mkdir()
    subprocess.Popen([program, f"--workdir={Path('worker-other').resolve()}", *SIZE, "127.0.0.1", str(q.raw.port)])


def old_protocol(q: Queue) -> None:
    """Greets the manager as a worker of an earlier version does."""
    a_few_wait(q)
    greeting = f"{'taskvine' if q.vine else 'workqueue'} 3 node7 Linux x86_64 7.0.0\n".encode()
    q.greeters = [socket.create_connection(("127.0.0.1", q.raw.port)) for _ in range(3)]
    for greeter in q.greeters:
        greeter.sendall(greeting)


def one_worker_hangs(q: Queue) -> None:
    workers = [start_worker(q, *PAIR) for _ in range(3)]
    q.submit(400, "sleep 1.5", "step", **SMALL)
    after(q, 8, lambda: workers[0].send_signal(signal.SIGSTOP))


def slows_down(q: Queue) -> None:
    q.submit(40, "sleep 0.3", "query", **SMALL)
    after(q, 8, lambda: q.submit(200, "sleep 7", "query", **SMALL))


def rare_failures(q: Queue) -> None:
    for number in range(200):
        q.submit(1, "sleep 2" if number % 25 else "sleep 2; exit 1", "fit", **SMALL)


def one_eviction(q: Queue) -> None:
    workers = [start_worker(q, *PAIR) for _ in range(3)]
    q.submit(200, "sleep 4", "simulate", **SMALL)
    after(q, 14, lambda: os.killpg(workers[0].pid, signal.SIGKILL))


def uneven_nodes(q: Queue) -> None:
    for seconds in ("0.7", "5", "6"):
        start_worker(q, *PAIR, SECONDS_A_TASK=seconds)
    q.submit(400, "sleep $SECONDS_A_TASK", "simulate", **SMALL)


def stray_connections(q: Queue) -> None:
    """A browser's requests reach a manager that has its workers."""
    q.submit(100, "sleep 4", "simulate", **SMALL)
    q.visitors = [socket.create_connection(("127.0.0.1", q.raw.port)) for _ in range(3)]
    for visitor in q.visitors:
        visitor.sendall(b"HELO example\n")


def idles_out(q: Queue) -> None:
    q.submit(4, "sleep 1", "survey", **SMALL)
    start_worker(q, *SIZE, "--idle-timeout=5", "--single-shot")


def cancels(q: Queue) -> None:
    q.submit(8, "sleep 12", "a name {with} spaces é", **SMALL)
    after(q, 6, lambda: [q.call(q.raw, "cancel_by_taskid", "cancel_by_task_id", number) for number in (1, 8)])


def exits_early(q: Queue) -> None:
    q.submit(2, "sleep 1", "simulate", **SMALL)
    a_few_wait(q)

    def serve() -> None:
        end = time.monotonic() + 15
        while time.monotonic() < end:
            q.raw.wait(1)
        if q.vine:  # with tasks left, TaskVine closes down in order only at the end of a `with`
            with q.raw:
                pass

    q.serve = serve


def ends_unclosed(q: Queue) -> None:
    """The script comes to its end, but its manager is never freed and so writes no closing line."""
    finishes(q)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(q.raw))


def terminated(q: Queue) -> None:
    q.submit(2, "sleep 1", "simulate", **SMALL)
    a_few_wait(q)
    after(q, 10, lambda: signal.raise_signal(signal.SIGTERM))


def sandbox_grows_slowly(q: Queue) -> None:
    """Healthy: the tasks outgrow one sandbox after another, and then fit."""
    q.submit(2, "head -c 3000000 /dev/zero >f; sleep 6", "grow", cores=1)


def loses_a_temporary_file(q: Queue) -> None:
    """Healthy: the manager makes the file again, with a task of its own."""
    first = start_worker(q, *SIZE)
    file, producer, consumer = q.raw.declare_temp(), task_of(q, "echo 1 >out", "make"), task_of(q, "cat in", "use")
    producer.add_output(file, "out")
    consumer.add_input(file, "in")
    q.raw.submit(producer)

    def evict() -> None:
        os.killpg(first.pid, signal.SIGKILL)
        start_worker(q, *SIZE)
        q.raw.submit(consumer)

    after(q, 8, evict)


def failing(setup: Callable[[Queue], None], category: str, cause: str, **options: Any) -> Stage:
    return Stage(setup, BAD, "failing", category, cause=cause, **options)


def retrying(setup: Callable[[Queue], None], cause: str, **options: Any) -> Stage:
    return Stage(setup, BAD, "retrying", cause=cause, **options)


def turned_away(setup: Callable[[Queue], None], cause: str) -> Stage:
    return Stage(setup, "stuck", "no-workers", workers=(), cause=cause)


STAGES = with_logs(
    {
        "not-executable": failing(not_executable, "launch", "exit-code"),
        "killed-children": failing(killed_children, "reduce", "exit-code"),
        "input-missing": failing(input_missing, "align", "input-missing"),
        "fills-its-disk": failing(fills_its_disk, "unpack", "disk", engines=WQ),
        "fills-its-sandbox": retrying(fills_its_disk, "disk", engines=VINE),
        "runs-too-long": failing(runs_too_long, "search", "time-limit"),
        "misses-its-deadline": failing(misses_its_deadline, "forecast", "time-limit"),
        "exhausts-memory": failing(exhausts_memory, "histogram", "memory", engines=VINE),
        "url-fails": failing(url_refused, "fetch", "input-missing", engines=WQ),
        "node-without-outputs": Stage(
            node_without_outputs, "warning", "bad-worker", workers=(), cause="output-missing"
        ),
        "url-refused": retrying(url_refused, "input-fetch", engines=VINE),
        "library-exits": retrying(library_exits, "library", engines=VINE),
        "outgrows-memory": Stage(outgrows_memory_again, HEALTHY, workers=(BIG,)),
        "fills-the-worker": retrying(fills_the_worker, "worker-disk", workers=()),
        "guard-too-strict": retrying(guard_too_strict, "slow-worker-guard", workers=()),
        "wrong-password": turned_away(wrong_password, "password"),
        "unwanted-password": turned_away(unwanted_password, "password"),
        "unwanted-tls": turned_away(unwanted_tls, "tls"),
        "other-engine": turned_away(other_engine, "protocol"),
        "old-protocol": turned_away(old_protocol, "protocol"),
        "killed": Stage(killed, "warning", "stale", engines=WQ, cause="died"),
        "finishes": Stage(finishes, "idle", "stale", engines=WQ, cause="exited"),
        "exits-early": Stage(exits_early, "warning", "stale", cause="exited"),
        "ends-unclosed": Stage(ends_unclosed, "idle", "stale", engines=VINE, cause="exited"),
        "terminated": Stage(terminated, "warning", "stale", cause="died"),
        "sandbox-grows-slowly": Stage(sandbox_grows_slowly, HEALTHY, workers=({"cores": 8, "disk": 20},), engines=VINE),
        "loses-a-temporary-file": Stage(loses_a_temporary_file, "idle", workers=(), engines=VINE),
        "one-worker-hangs": Stage(one_worker_hangs, "warning", "stalled", workers=()),
        "input-never-arrives": Stage(input_never_arrives, BAD, "stalled", engines=VINE),
        "library-never-starts": Stage(library_never_starts, BAD, "stalled", engines=VINE),
        "slows-down": Stage(slows_down, HEALTHY),
        "function-calls": Stage(call_library, HEALTHY, engines=VINE),
        "outgrows-memory-once": Stage(outgrows_memory_once, HEALTHY, engines=WQ),
        "rare-failures": Stage(rare_failures, HEALTHY),
        "one-eviction": Stage(one_eviction, HEALTHY, workers=()),
        "uneven-nodes": Stage(uneven_nodes, HEALTHY, workers=()),
        "stray-connections": Stage(stray_connections, HEALTHY),
        "idles-out": Stage(idles_out, "idle", workers=()),
        "cancels": Stage(cancels, "idle", in_catalog=False, engines=VINE),
    }
)

if __name__ == "__main__":
    main(STAGES)
