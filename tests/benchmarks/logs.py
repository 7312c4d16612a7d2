"""A report on a long log, beside Python splitting its lines and beside CCTools' own readers."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median

from tests.benchmarks.figure import Figure
from tests.benchmarks.terminal import ENVIRONMENT, wqtop
from tests.logs.written import long_run

_TASKS = 300_000
_PEER_TASKS = 30_000
_SPLIT = "import sys\nfor line in open(sys.argv[1]): line.split()"
_REAL_RUN = f"""
import subprocess, ndcctools.taskvine as vine
with vine.Manager(port=0) as manager:
    for _ in range(2):
        subprocess.Popen(["vine_worker", "--cores=4", "--single-shot", "127.0.0.1", str(manager.port)])
    for _ in range({_PEER_TASKS}):
        manager.submit(vine.Task("true", cores=1))
    while not manager.empty():
        manager.wait(1)
"""


def _cost(command, folder=None):
    """CPU seconds and peak megabytes."""
    process = subprocess.Popen(
        command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def _written(folder, engine, tasks):
    path = Path(folder, "transactions")
    with path.open("w") as file:
        file.writelines(long_run(engine, tasks))
    return path


def _beside_splitting(path, runs):
    commands = wqtop("--file", path, "--json"), [sys.executable, "-c", _SPLIT, path]
    ours, split = zip(*([_cost(command) for command in commands] for _ in range(runs)), strict=True)
    return median(cpu for cpu, _ in ours), median(cpu for cpu, _ in split), max(memory for _, memory in ours)


def report():
    """A `--json` report on a generated transactions log of 300,000 tasks, median of 5.

    Peer: Python calling `split()` on each line, as text.
    """
    for engine in ("wq", "vine"):
        with tempfile.TemporaryDirectory() as folder:
            path = _written(folder, engine, _TASKS)
            ours, split, memory = _beside_splitting(path, 5)
            what = f"Log of {_TASKS:,} tasks, {engine}, {path.stat().st_size / 1e6:.0f} MB"
        yield Figure(f"{what}: CPU", ours, "s", split, times=5)
        yield Figure(f"{what}: memory", memory, "MB", most=150)


def tenfold():
    """As `log`, with 3,000,000 tasks. Peer: the mean of ten reports on 300,000.

    Those are made while the long log is read, so that both meet the same machine.
    """
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other, ThreadPoolExecutor() as pool:
        short, long = _written(one, "wq", _TASKS), _written(other, "wq", 10 * _TASKS)
        reading_long = pool.submit(_cost, wqtop("--file", long, "--json"))
        short_cpu, short_memory = zip(*(_cost(wqtop("--file", short, "--json")) for _ in range(10)), strict=True)
        long_cpu, long_memory = reading_long.result()
    yield Figure("Ten times that log: CPU", long_cpu, "s", mean(short_cpu), times=11)
    yield Figure("Ten times that log: memory", long_memory, "MB", mean(short_memory), times=3)


def peers():
    """CPU of a report on 30,000 tasks. Peers: CCTools' own readers of logs.

    `vine_parse` and wqtop read a real run, with its debug log. `vine_plot_txn_log` fails on that, and gets a
    generated log too. WQTOP_PEERS names a virtual environment with taskvine-report-tool, polars below 2,
    matplotlib and pandas.
    """
    if "WQTOP_PEERS" not in os.environ:
        yield "Skipped the other readers of logs: WQTOP_PEERS is not set."
        return
    tools, cctools = Path(os.environ["WQTOP_PEERS"], "bin"), Path(os.environ["CCTOOLS_PREFIX"], "bin")
    with tempfile.TemporaryDirectory() as folder:
        path = f"{cctools}:{os.environ['PATH']}"
        script = [shutil.which("python3", path=path), "-c", _REAL_RUN]
        subprocess.run(script, cwd=folder, env=os.environ | {"PATH": path}, check=True, capture_output=True)
        run = Path(folder, "vine-run-info/most-recent").resolve()
        parse = [tools / "vine_parse", "--logs-dir", run.parent, "--templates", run.name]
        yield _beside("Real run", run, "vine_parse", parse, folder)
        plot = [tools / "python", cctools / "vine_plot_txn_log"]
        logs = {"Real run": run / "vine-logs/transactions", "Written log": _written(folder, "vine", _PEER_TASKS)}
        for what, log in logs.items():
            yield _beside(what, log, "vine_plot_txn_log", [*plot, log, "plot.png"], folder)


def _beside(what, path, name, command, folder):
    what = f"{what} of {_PEER_TASKS:,} tasks"
    try:
        theirs, _ = _cost(command, folder)
    except subprocess.CalledProcessError:
        return f"{what}: {name} failed."
    ours = median(_cost(wqtop("--file", path, "--json"))[0] for _ in range(3))
    return Figure(f"{what}: CPU, {name}", ours, "s", theirs, times=0.1)
