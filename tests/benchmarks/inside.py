"""What `wqtop --run` costs the application. These run inside the lab."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.benchmarks.figure import Figure
from tests.inside.running import notes_in, script

_THROUGH = [str(Path(sys.executable).with_name("wqtop")), "--run"]
_APPLICATION = Path(__file__).parents[1] / "lab" / "finite.py"
_TASKS = 3000


def _in_turns(arguments, turns):
    """The seconds of each run and the numbers that it printed, as medians: through wqtop, and alone."""
    programs = Path(os.environ["CCTOOLS_PREFIX"], "bin")
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    runs = {True: [], False: []}
    for turn in range(turns):
        for through in (True, False)[:: -1 if turn % 2 else 1]:  # a drift in speed then favours neither
            command = [*_THROUGH * through, programs / "python3", *arguments]
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                began = time.perf_counter()
                done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
                runs[through].append([time.perf_counter() - began, *map(float, re.findall(rb"\d+\.\d+", done.stdout))])
    return [[median(column) for column in zip(*runs[through], strict=True)] for through in (True, False)]


def start():
    """The time of a script that only creates a manager, median of 9. Peer: the same script alone."""
    for engine, code in (("wq", "work_queue as api; api.WorkQueue(0)"), ("vine", "taskvine as api; api.Manager(0)")):
        used = "import time; print(time.process_time())"
        (ours, our_cpu), (alone, cpu_alone) = _in_turns(["-c", f"import ndcctools.{code}; {used}"], 9)
        yield Figure(f"`--run`, {engine}: more to start", 1000 * (ours - alone), "ms", 1000 * alone, most=150)
        yield Figure("  CPU", 1000 * (our_cpu - cpu_alone), "ms", 1000 * cpu_alone)


def throughput():
    """A script runs 3,000 `true` on one worker of 12 slots, median of 6. Peer: the same script alone.

    For Work Queue, that has no log.
    """
    for engine in ("wq", "vine"):
        (_, ours, our_cpu), (_, alone, cpu_alone) = _in_turns([_APPLICATION, "short", engine, str(_TASKS)], 6)
        yield Figure(f"`--run`, {engine}: tasks a second", _TASKS / ours, "", _TASKS / alone, least_times=0.97)
        yield Figure("  the manager's CPU per task", 1e6 * our_cpu / _TASKS, "µs", 1e6 * cpu_alone / _TASKS)


def notes():
    """The notes of a million tasks that need a feature and fail, each in other words. The manager is a mock."""
    code = """
        for number in range(1000000):
            word = "".join("ghijklmnop"[int(digit)] for digit in str(number))
            task = c.vine_task_create("fit " + word, "fit", 1, "." * 3000 + "\\nno sample " + word)
            c.vine_task_add_feature(task, "matlab")
            c.vine_submit(m, task)
            c.vine_wait(m, 1)
    """
    with tempfile.TemporaryDirectory() as folder:
        assert script(code, Path(folder)) == (0, "", "")
        yield Figure("`--run`, a million failures", notes_in(Path(folder)).stat().st_size / 1e6, "MB", most=5)
