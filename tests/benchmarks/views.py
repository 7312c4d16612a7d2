"""What looking at local tasks costs. This runs inside the lab."""

import json
import os
import subprocess
import time
from pathlib import Path

from tests.benchmarks.figure import Figure
from tests.benchmarks.terminal import ENVIRONMENT, Terminal, rates, wqtop
from tests.servers import LOOPBACK

TASKS = 200


def _tasks_seen(command):
    report = json.loads(subprocess.run([*command, "--json"], env=ENVIRONMENT, capture_output=True).stdout)
    return sum(view["role"] == "task" for manager in report["managers"] for view in manager["processes"])


def tasks():
    """`wqtop --follow` for 60 s beside a real worker with 200 tasks, each a shell that prints a line every 2 s.

    Peers: the same with `--no-local`, which looks at no process; and `top` on the same processes.
    """
    place = f"{LOOPBACK}:{json.loads(Path(os.environ['LAB_TRUTH']).read_text())[0]['port']}"
    while _tasks_seen(wqtop(place, local=True)) < TASKS:
        time.sleep(2)
    ours, blind = wqtop(place, "--follow", local=True), wqtop(place, "--follow")
    with Terminal(ours) as looking, Terminal(blind) as not_looking, Terminal(["top", "-d3"]) as top:
        time.sleep(10)
        (with_views, _), (without, _), (of_top, _) = rates([looking, not_looking, top], 60)
    yield Figure("CPU with the views", with_views, "%", without)
    yield Figure(f"CPU added by looking at {TASKS} tasks, beside top", with_views - without, "%", of_top, most=2)
