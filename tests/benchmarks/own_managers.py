"""What finding one's own managers and following their logs costs. These run inside the lab."""

import json
import os
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from tests.benchmarks.figure import Figure
from tests.benchmarks.terminal import ENVIRONMENT, Terminal, rates, wqtop
from tests.servers import LOOPBACK

_APPLICATIONS = Path(__file__).parents[1] / "lab/applications.py"
_PROCESSES = 3000
_FIRST = r"\(first\)"
_DAY = 86_400


@contextmanager
def _crowd():
    with ExitStack() as stack:
        for _ in range(_PROCESSES):
            stack.callback(stack.enter_context(subprocess.Popen(["sleep", "600"])).kill)
        yield


@contextmanager
def _nameless(name):
    """A TaskVine script whose tasks wait for workers. Gives its folder."""
    folder = Path(os.environ["LAB_TRUTH"]).with_name(name)
    folder.mkdir()
    python = Path(os.environ["CCTOOLS_PREFIX"], "bin/python3")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([python, _APPLICATIONS, "script", "vine"], cwd=folder, **quiet) as manager:
        try:
            while not (folder / "port").exists():
                time.sleep(0.02)
            (folder / "pid").write_text(str(manager.pid))
            yield folder
        finally:
            manager.kill()


def _log(folder, name):
    return folder / "vine-run-info/most-recent/vine-logs" / name


def _task_lines(number, now, pid):
    """Of one task, on one of 100 workers, as TaskVine 7.16.4 writes them."""
    size = '{"memory":[1000,"MB"],"disk":[500,"MB"],"cores":[1,"cores"]}'
    times = f'{{"time_worker_start":[{now - 1:.6f},"s"],"time_worker_end":[{now:.6f},"s"],"wall_time":[1,"s"]}}'
    worker = f"worker-{number % 100:032}"
    exit_code = 0 if number % 51 else 1
    steps = (
        f"READY fit FIRST_RESOURCES 1 {size}",
        f"RUNNING {worker}  FIRST_RESOURCES {size}",
        f"WAITING_RETRIEVAL {worker} ",
        f"RETRIEVED SUCCESS  {exit_code}  {{}} {times}",
        f"DONE SUCCESS  {exit_code} ",
    )
    return "".join(f"{now * 1e6:.0f} {pid} TASK {number} {step}\n" for step in steps)


def _append_tasks(folder, numbers):
    pid = (folder / "pid").read_text()
    with _log(folder, "transactions").open("a") as log:
        log.writelines(_task_lines(number, time.time(), pid) for number in numbers)


def _connect_workers(folder):
    pid = (folder / "pid").read_text()
    with _log(folder, "transactions").open("a") as log:
        for number in range(100):
            worker = f"{time.time() * 1e6:.0f} {pid} WORKER worker-{number:032}"
            log.write(f"{worker} CONNECTION 192.0.2.{number}:5000\n")
            log.write(f'{worker} RESOURCES {{"memory":[4000,"MB"],"disk":[4000,"MB"],"cores":[4,"cores"]}}\n')


@contextmanager
def _growing(folder):
    """The lines are ours, as 100 real tasks a second would take the machine from what is measured."""
    done = threading.Event()

    def grow():
        began, written = time.monotonic(), 0
        while not done.wait(0.1):
            due = int(100 * (time.monotonic() - began))
            _append_tasks(folder, range(100 + written, 100 + due))
            written = due

    _connect_workers(folder)
    threading.Thread(target=grow, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _place(folder):
    return f"{LOOPBACK}:{(folder / 'port').read_text()}"


def _bare():
    return wqtop(local=True)


def _named(folder):
    return wqtop(_place(folder))


def _check_that_log_is_read(least_tasks):
    """A log that is not read is cheap."""
    report = json.loads(subprocess.run([*_bare(), "--json"], env=ENVIRONMENT, capture_output=True).stdout)
    counts = [sum(failure["tasks"] for failure in one["failures"] or ()) for one in report["managers"]]
    if max(counts) < least_tasks:
        raise RuntimeError("the log's failures are not in the report")


def _to_first_row(command, text):
    with Terminal(command) as terminal:
        return terminal.wait_for(text)


def _to_report(command):
    began = time.perf_counter()
    report = subprocess.run([*command, "--json"], env=ENVIRONMENT, capture_output=True, check=True).stdout
    assert json.loads(report)["managers"]
    return time.perf_counter() - began


def _in_turns(ours, peer):
    turns = [(ours(), peer()) for _ in range(5)]
    return [median(column) for column in zip(*turns, strict=True)]


def crowded():
    """A `wqtop` with no arguments finds a real nameless manager among 3,000 processes, and follows its log.

    The tasks' lines are generated. Peer: the same manager, named, with `--no-local`.
    """
    with _nameless("first") as folder, _crowd():
        first_rows = _in_turns(
            lambda: _to_first_row(_bare(), _FIRST), lambda: _to_first_row(_named(folder), "stuck|pending")
        )
        yield Figure("3,000 processes: first row", first_rows[0], "s", first_rows[1], most=1)
        with _growing(folder), Terminal(_bare()) as ours, Terminal(_named(folder)) as peer:
            ours.wait_for(_FIRST)
            time.sleep(5)
            (cpu, _), (peer_cpu, _) = rates([ours, peer], 60)
            yield Figure("  and 100 tasks a second", cpu, "%", peer_cpu, most=5)
            _check_that_log_is_read(100)
            with _nameless("second"):
                ours.press("")
                yield Figure("  a new manager is listed", ours.wait_for(r"\(second"), "s", most=10)


def long_log():
    """A `wqtop` with no arguments finds a real nameless manager with 500,000 tasks in its log, median of 5.

    The tasks' lines are generated. Peer: the same manager, named, with `--no-local`.
    """
    with _nameless("first") as folder:
        _connect_workers(folder)
        _append_tasks(folder, range(100, 500_100))
        ours, peer = _in_turns(
            lambda: _to_first_row(_bare(), _FIRST), lambda: _to_first_row(_named(folder), "stuck|pending")
        )
        yield Figure("Log of 500,000 tasks: first row", ours, "s", peer, most=1)
        ours, peer = _in_turns(lambda: _to_report(_bare()), lambda: _to_report(_named(folder)))
        _check_that_log_is_read(10)
        yield Figure("  a report takes longer by", ours - peer, "s", most=2)


def debug_log():
    """What watching adds to the debug log of a TaskVine manager that stands still. Peer: `--no-local`.

    It is taken from the 15th to the 45th second of watching.
    """
    with (
        _nameless("ours") as ours,
        _nameless("peer") as peer,
        _nameless("alone") as alone,
        Terminal(wqtop(_place(ours), local=True)),
        Terminal(_named(peer)),
    ):
        time.sleep(15)
        before = [_log(folder, "debug").stat().st_size for folder in (ours, peer, alone)]
        time.sleep(30)
        after = [_log(folder, "debug").stat().st_size for folder in (ours, peer, alone)]
    ours, peer, alone = ((b - a) * _DAY / 30 / 1e6 for a, b in zip(before, after, strict=True))
    yield Figure("Debug log, standing still", ours - alone, "MB a day", peer - alone, most=10)
