"""Measure wqtop against its targets, and print each benchmark's method and figures. Exits with 1 on a miss."""

import argparse
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from tests.benchmarks.figure import Figure, hardware, table

_ROOT = Path(__file__).parents[2]
_LAB = [sys.executable, "tests/lab/lab.py", "--stages=tests/lab/workloads.py", "--settle=3"]
_ONE_IDLE_MANAGER = ("--stages=tests/lab/stages.py", "--only=no-workers", "--engine=wq")

_COMMON_METHOD = """\
The real `wqtop` runs on a pseudo-terminal of 120x40. Unless a method says otherwise, it has `--live none --no-local`
and a mock catalog of 200 managers in another process, whose records come from real managers and each change once a
minute. "Bare" is a Textual app with a footer and a `DataTable` of 200 rows, four cells of which change every 2 s.
CPU is in percent of one core. A target with `x` is for the ratio, and any other for wqtop's own figure."""

# The function, the seconds after which it is given up, and the lab's flags if it needs real managers.
_BENCHMARKS = {
    "start": ("starting.start", 60),
    "version": ("starting.version", 60),
    "once": ("starting.once", 60),
    "scale": ("starting.scale", 120),
    "sizes": ("unlike.sizes", 120),
    "unlike": ("unlike.workers", 180),
    "watch": ("watching.watch", 120),
    "output": ("watching.output", 60),
    "silent": ("watching.silent", 90),
    "managers": ("keys.managers", 120),
    "categories": ("keys.categories", 120),
    "workers": ("keys.workers", 120),
    "tasks": ("keys.tasks", 120),
    "jobs": ("batch.jobs", 60),
    "week": ("week.week", 240),
    "recording": ("recording.recording", 90),
    "log": ("logs.report", 180),
    "log-tenfold": ("logs.tenfold", 300),
    "growth": ("logs.growth", 300),
    "home": ("logs.home", 120),
    "tables": ("after.tables", 900),
    "runs": ("after.runs", 300),
    "log-peers": ("logs.peers", 600, "--only=password", "--engine=wq"),
    "deep": ("harmless.deep", 300, "--only=deep"),
    "short-wq": ("harmless.throughput", 150, "--only=short-tasks", "--engine=wq"),
    "short-vine": ("harmless.throughput", 150, "--only=short-tasks", "--engine=vine"),
    "run-start": ("inside.start", 120, *_ONE_IDLE_MANAGER),
    "run-tasks": ("inside.throughput", 600, *_ONE_IDLE_MANAGER),
    "run-notes": ("inside.notes", 300),
    "crowded": ("own_managers.crowded", 240, *_ONE_IDLE_MANAGER),
    "views": ("views.tasks", 240, "--only=many-tasks", "--engine=wq"),
    "long-log": ("own_managers.long_log", 180, *_ONE_IDLE_MANAGER),
    "debug-log": ("own_managers.debug_log", 120, *_ONE_IDLE_MANAGER),
}


def _run(function, seconds, *lab):
    """In a process of its own, so that it can be ended and leaves nothing behind for the next."""
    command = [*([*_LAB, *lab, "--"] if lab else []), sys.executable, "-m", "tests.benchmarks.one", function]
    with subprocess.Popen(command, cwd=_ROOT, stdout=subprocess.PIPE, process_group=0) as process:
        try:
            output, _ = process.communicate(timeout=seconds)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise subprocess.SubprocessError(f"exit status {process.returncode}")
    return [msgspec.json.decode(line, type=Figure | str) for line in output.splitlines()]


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(_BENCHMARKS)}")
    names = parser.parse_args().names or _BENCHMARKS
    if unknown := [name for name in names if name not in _BENCHMARKS]:
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    print(f"{hardware()}; load {os.getloadavg()[0]:.1f} at the start.\n\n{_COMMON_METHOD}")
    missed, failed = [], []
    for name in names:
        function, seconds, *lab = _BENCHMARKS[name]
        print(f"\n## {name}\n", flush=True)
        if lab and "CCTOOLS_PREFIX" not in os.environ:
            print("Skipped: it needs real managers, and CCTOOLS_PREFIX is not set.")
            continue
        began = time.monotonic()
        try:
            method, *results = _run(function, seconds, *lab)
        except subprocess.SubprocessError as error:
            print(f"Failed: {error}.")
            failed.append(name)
            continue
        figures = [result for result in results if isinstance(result, Figure)]
        remarks = [result for result in results if isinstance(result, str)]
        print(method, table(figures), *remarks, f"Took {time.monotonic() - began:.0f} s.", sep="\n\n")
        if any(figure.met is False for figure in figures):
            missed.append(name)
    print(f"\nMissed a target: {', '.join(missed) or 'none'}. Failed: {', '.join(failed) or 'none'}.")
    return int(bool(missed or failed))


if __name__ == "__main__":
    sys.exit(main())
