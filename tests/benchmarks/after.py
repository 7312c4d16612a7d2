"""The tables of a long log, and a folder of many runs."""

import json
import tempfile
from pathlib import Path
from statistics import median

from tests.benchmarks.figure import Figure
from tests.benchmarks.logs import cost
from tests.benchmarks.terminal import wqtop
from tests.logs.written import START, Lines, long_run, sending

_TASKS = 300_000
_RUNS, _FAILURES = 50, 2000


def tables():
    """`-T` and `--failed` on a generated log of 300,000 tasks with their transfers, of which 6,000 fail.

    TaskVine's has a debug log with each task's command and input. Peer: a `--json` report on the same logs.
    """
    for engine in ("wq", "vine"):
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, "transactions").open("w") as file:
                file.writelines(long_run(engine, _TASKS))
            if engine == "vine":
                with Path(folder, "debug").open("w") as file:
                    file.writelines(sending(task, f"./fit {task}.dat", f"{task}.dat") for task in range(1, _TASKS + 1))
            calls = ("--json", "-T", "-T --csv", "-T --json", "--failed")
            peer, *ours = (cost(wqtop(folder, *call.split())) for call in calls)
        for call, (cpu, memory) in zip(calls[1:], ours, strict=True):
            yield Figure(f"{engine}, {call}: CPU", cpu, "s", peer[0], times=2)
            yield Figure(f"{engine}, {call}: memory", memory, "MB", peer[1], times=2)


def _runs_with_notes(folder, count):
    with Path(folder, "transactions").open("w") as log, Path(folder, "transactions.wqtop-notes").open("w") as notes:
        for run in range(count):
            lines = Lines("wq", pid=100 + run, start=START + 100 * run)
            log.write(lines.start() + lines.join(0, 1) + lines.submit(1, 1) + lines.run(1, 1, 1))
            log.write(lines.finish(2, 1, 1, exit_code=1) + lines.end(3))
            noted = [{"format": "wqtop notes", "version": 1, "pid": lines.pid, "at": lines.began}]
            for task in range(_FAILURES):
                noted.append({"index": task, "kind": "failure", "output": f"cannot read {task}.dat", "command": "fit"})
                noted.append([task, 1, task, lines.began + 2])
            notes.writelines(json.dumps(line) + "\n" for line in noted)


def runs():
    """CPU of a `--json` report on 50 runs in one log, with 2,000 failures each in one file of notes. Median of 3.

    Peer: 5 such runs.
    """

    def cpu(count):
        with tempfile.TemporaryDirectory() as folder:
            _runs_with_notes(folder, count)
            return median(cost(wqtop(folder, "--json", local=True))[0] for _ in range(3))

    yield Figure(f"{_RUNS} runs that share their notes", cpu(_RUNS), "s", cpu(5), times=10)
