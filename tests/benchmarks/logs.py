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
from tests.benchmarks.terminal import ENVIRONMENT, Terminal, wqtop
from tests.logs.written import START, Lines, long_run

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


def cost(command, folder=None):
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
    ours, split = zip(*([cost(command) for command in commands] for _ in range(runs)), strict=True)
    return median(cpu for cpu, _ in ours), median(cpu for cpu, _ in split), max(memory for _, memory in ours)


def report():
    """A `--json` report on a generated transactions log of 300,000 tasks and their transfers, median of 5.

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
        reading_long = pool.submit(cost, wqtop("--file", long, "--json"))
        short_cpu, short_memory = zip(*(cost(wqtop("--file", short, "--json")) for _ in range(10)), strict=True)
        long_cpu, long_memory = reading_long.result()
    yield Figure("Ten times that log: CPU", long_cpu, "s", mean(short_cpu), times=11)
    yield Figure("Ten times that log: memory", long_memory, "MB", mean(short_memory), times=3)


def _unlike_sizes(folder, count):
    """A run that died with so many workers, and as many tasks that fit none, each of a size of its own."""
    log = Lines()
    lines = [log.start(), *(log.join(1, worker, memory=1000 + worker) for worker in range(count))]
    lines += [log.submit(2, task + 1, size=f'"memory":[{100_000 + task},"MB"]') for task in range(count)]
    Path(folder, "transactions").write_text("".join([*lines, log.join(900, count)]))


def _parsl_runs(folder, count):
    for number in range(count):
        log, runinfo = Lines(start=START + 10 * number), Path(folder, "runinfo")
        logs = runinfo / f"TaskVineExecutor/{number}/vine-logs"
        for made in (logs, runinfo / f"{number:03}"):
            made.mkdir(parents=True)
        (runinfo / f"{number:03}/parsl.log").touch()
        (logs / "transactions").write_text(log.start() + log.submit(1, 1) + log.end(2))


def growth():
    """CPU of a `--json` report beyond that on the least input, median of 3. Peer: a fifth of the input."""

    def cpu(write, count):
        with tempfile.TemporaryDirectory() as folder:
            write(folder, count)
            return median(cost(wqtop("--file", folder, "--json"))[0] for _ in range(3))

    inputs = (("task sizes and workers", _unlike_sizes, 5000), *(("Parsl runs", _parsl_runs, n) for n in (200, 1000)))
    for what, write, count in inputs:
        least = cpu(write, 1)
        yield Figure(f"{count:,} {what}", cpu(write, count) - least, "s", cpu(write, count // 5) - least, times=6)


def home():
    """From the start of `wqtop FOLDER` to its first screen, beside 100,000 files. Median of 5. Peer: one run alone."""

    def first_screen(folder):
        with Terminal(wqtop("--file", folder)) as terminal:
            return terminal.wait_for("(?i)quit")

    with tempfile.TemporaryDirectory() as large, tempfile.TemporaryDirectory() as small:
        for number in range(100_000):
            Path(large, str(number // 200)).mkdir(exist_ok=True)
            Path(large, f"{number // 200}/{number}.dat").touch()
        for folder in (large, small):
            _parsl_runs(folder, 1)
        ours, peer = zip(*((first_screen(large), first_screen(small)) for _ in range(5)), strict=True)
    yield Figure("Home of 100,000 files: first screen", median(ours), "s", median(peer), times=2)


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
        theirs, _ = cost(command, folder)
    except subprocess.CalledProcessError:
        return f"{what}: {name} failed."
    ours = median(cost(wqtop("--file", path, "--json"))[0] for _ in range(3))
    return Figure(f"{what}: CPU, {name}", ours, "s", theirs, times=0.1)
