"""Managers whose worker and tasks have sizes drawn at random, to hold "has room" against what is dispatched.

Each has one worker, part of which is in use, and a category for each drawn request. In it waits a task that needs a
missing feature. Once the file `release` exists, a short task without the feature joins each of those, and
`dispatched.json` then lists the categories in which that one ran.
"""

from __future__ import annotations

import json
import random
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from stages import FOREVER, Queue, Stage, main

SEEDS = range(5)
REQUESTS = 40
CACHED_MB = 20
_IDLE_WAITS = 3
# Debian's old build, which has no such package, does not show the GPUs that a category declares.
DECLARABLE = ("cores", "memory", "disk", "gpus") if find_spec("ndcctools") else ("cores", "memory", "disk")

Size = dict[str, int]


def worker_size(seed: int) -> Size:
    draw = random.Random(seed)
    cores, gpus = draw.choice([3, 4, 6, 7, 12, 16]), draw.choice([0, 2, 3])
    return {"cores": cores, "memory": draw.randint(3000, 20_000), "disk": draw.randint(150, 400), "gpus": gpus}


def request(draw: random.Random, worker: Size, most: float, chance: float) -> Size:
    """Each resource with that chance, and up to that part of the worker's."""
    amounts = {name: draw.randint(1, max(int(whole * most), 1)) for name, whole in worker.items() if whole}
    return {name: amount for name, amount in amounts.items() if draw.random() < chance}


def occupy(q: Queue, size: Size) -> None:
    task = q.api.Task(FOREVER)
    for name, amount in size.items():
        q.call(task, f"specify_{name}", f"set_{name}", amount)
    if q.vine:
        Path("input").write_bytes(bytes(CACHED_MB * 2**20))
        task.add_input(q.raw.declare_file("input", cache=True), "input")
    q.raw.submit(task)
    while not q.raw.stats.tasks_on_workers:
        q.raw.wait(1)
    if q.vine:  # it counts a new input twice, until another task comes or goes
        q.submit(1, "true", cores=1, memory=1, disk=1)
        while not q.raw.wait(1):
            pass


def hold_requests(q: Queue, draw: random.Random, worker: Size) -> dict[str, Size]:
    """Returns what the tasks of each category request themselves. The category declares the rest."""
    own = {}
    for number in range(REQUESTS):
        category, size = f"size-{number}", request(draw, worker, draw.choice([0.4, 0.7, 1.1]), 0.55)
        declared = {name: amount for name, amount in size.items() if draw.random() < 0.3 and name in DECLARABLE}
        q.declare(category, **declared)
        own[category] = {name: amount for name, amount in size.items() if name not in declared}
        q.submit(1, FOREVER, category, feature="missing", **own[category])
    return own


def categories_that_run(q: Queue) -> list[str]:
    ran, idle_waits = [], 0
    while idle_waits < _IDLE_WAITS:
        if task := q.raw.wait(1):
            ran.append(task.category)
        idle_waits = 0 if task or q.raw.stats.tasks_on_workers > 1 else idle_waits + 1
    return ran


def run(seed: int, q: Queue) -> None:
    draw, worker = random.Random(f"tasks {seed}"), worker_size(seed)
    running = {"cores": 1} | request(draw, worker, 0.45, 0.7)
    occupy(q, running | {"disk": CACHED_MB + 5 + running.get("disk", 0)})  # an input counts in the sandbox too
    own = hold_requests(q, draw, worker)
    Path("held").touch()
    while not Path("release").exists():
        q.raw.wait(1)
    for category, size in own.items():
        q.submit(1, "true", category, **size)
    Path("dispatched").write_text(json.dumps(categories_that_run(q)))
    Path("dispatched").rename("dispatched.json")
    q.serve()


STAGES = {
    f"seed-{seed}": Stage(lambda _: None, "busy", workers=(worker_size(seed),), run=partial(run, seed))
    for seed in SEEDS
}

if __name__ == "__main__":
    main(STAGES)
