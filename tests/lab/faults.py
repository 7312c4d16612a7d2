"""What a seed picks: a healthy run, a fault and its moment. And where each fault stops the work, if it does.

The places follow from where work is left, and not from what wqtop says:

    application   rules or apps are left that the manager lacks, results lie uncollected, or it is outside wait()
    workers       tasks wait, and no worker that answers could take them
    queue         tasks wait, and a worker could take them
    files         inputs or outputs are on their way, or lost
    tasks         tasks run
    results       tasks end, and do not succeed
"""

from __future__ import annotations

import random
from dataclasses import dataclass

RUNS = (
    ("script", "wq"),
    ("script", "vine"),
    ("script-with-library", "vine"),
    ("parsl", "wq"),
    ("parsl", "vine"),
    ("makeflow", "wq"),
    ("makeflow", "vine"),
    ("dask", "vine"),
    ("dask-with-library", "vine"),
)
ACTIONS = {
    "application": ("stop", "kill", "block"),
    "manager": ("stop", "kill"),
    "factory": ("stop", "kill"),
    "worker": ("stop", "kill"),
    "library": ("stop", "kill"),
    "task": ("stop", "kill", "block"),
    "manager-disk": ("fill",),
    "worker-disk": ("fill",),
    "connection": ("cut", "block"),
}
SHARE_WITHOUT_FAULT = 0.12
WORKER_CORES = 2


@dataclass(frozen=True)
class Plan:
    seed: int
    kind: str
    engine: str
    workers: int
    has_factory: bool
    tasks: int
    target: str | None
    action: str | None
    after_tasks: int  # the moment is counted in tasks done, so that load does not move it
    after_seconds: float

    def __str__(self) -> str:
        workers = f"{self.workers} {'by factory' if self.has_factory else 'by hand'}"
        fault = f"{self.action} {self.target} at {self.after_tasks}/{self.tasks}" if self.target else "no fault"
        return f"{self.seed:>4} {self.kind + ' ' + self.engine:<24} {workers:<12} {fault:<26}"


def plan_of(seed: int) -> Plan:
    chance = random.Random(seed)
    kind, engine = chance.choice(RUNS)
    workers = chance.choice((1, 2))
    has_factory = chance.random() < 1 / 3
    tasks = 18 if kind in ("parsl", "dask") else 28  # each task of these two starts a Python, which costs CPU
    faults = [(target, action) for target in targets(kind, has_factory) for action in actions(kind, target)]
    target, action = chance.choice(faults)
    if chance.random() < SHARE_WITHOUT_FAULT:
        target = action = None
    after_tasks = chance.randint(1, tasks - 3 * workers * WORKER_CORES)  # so that some tasks still wait
    return Plan(seed, kind, engine, workers, has_factory, tasks, target, action, after_tasks, chance.random())


def targets(kind: str, has_factory: bool) -> list[str]:
    is_there = {
        "manager": kind == "parsl",  # elsewhere the application's process is the manager
        "factory": has_factory,
        "library": kind.endswith("library"),
    }
    return [target for target in ACTIONS if is_there.get(target, True)]


def actions(kind: str, target: str) -> tuple[str, ...]:
    if target == "application" and kind.startswith(("makeflow", "dask")):
        return ("stop", "kill")  # no code of the user's runs between their results
    return ACTIONS[target]


def right_places(plan: Plan, has_ended: bool) -> set[str]:
    """Where the work of an unfinished run has stopped. It `has_ended` if the application is gone, and else it hangs."""
    if plan.target in ("application", "manager"):
        # Nothing calls wait(), or nothing takes the results. What workers and tasks then do only follows from that.
        return {"application"}
    if plan.target == "manager-disk":
        # Outputs arrive and cannot be kept. All but a plain script also write there for themselves (a journal,
        # pickled calls), and so may be the first to fail.
        return {"files"} if (plan.kind, has_ended) == ("script", False) else {"files", "application"}
    if has_ended:
        # The application was not touched, so it gave up over a task that failed, or whose output was lost.
        return {"results", "files"} if plan.target == "worker-disk" else {"results"}
    if plan.target == "worker-disk":
        # Either inputs cannot be stored, or the worker leaves or has no disk to offer.
        return {"files", "workers"}
    if plan.target == "task":
        return {"tasks"}
    if plan.target == "library":
        # A stopped library holds calls that count as running. After a kill, they may instead wait beside a free worker.
        return {"tasks"} if plan.action == "stop" else {"tasks", "queue"}
    if (plan.target, plan.action, plan.workers) == ("worker", "stop", 2):
        # The other worker empties the queue. What is left counts as running, on a worker that does not answer.
        return {"tasks", "workers"}
    # A worker, the factory or the network: tasks still wait, and no worker answers.
    return {"workers"}
