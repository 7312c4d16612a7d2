"""Runs with a log, of any size and shape, to put on the screen."""

from collections import Counter

from msgspec.structs import replace

from tests.ui.driving import demo_at
from wqtop.feeds.feed import Feed
from wqtop.ledger.ledger import Ledger
from wqtop.ledger.roster import totals
from wqtop.model.causes import Cause
from wqtop.model.failures import Failures
from wqtop.model.log import (
    NO_ACTIVITY,
    Activity,
    Attempt,
    Counts,
    Departure,
    LoggedTask,
    LoggedWorker,
    LogReading,
    RunLog,
    Slice,
    Timeline,
)
from wqtop.model.options import Options
from wqtop.run.merge import merge

START, STEP, SLICES = 1_700_000_000, 10, 400
IDLE = Activity.CONNECTED
WORKS = IDLE | Activity.RUNNING | Activity.SUCCEEDED
FAILS = IDLE | Activity.RUNNING | Activity.FAILED
EVICTED = IDLE | Activity.RUNNING | Activity.LOST
GONE = Activity(0)


def run_log(workers, activity):
    """`activity(worker, slice)` tells the story. Each worker has a host of its own, and one task in the sample."""
    stories = [[activity(row, index) for index in range(SLICES)] for row in range(workers)]
    slices = {
        index: Slice(cells="".join(chr(NO_ACTIVITY | story[index]) for story in stories)) for index in range(SLICES)
    }
    logged = [_worker(row, story) for row, story in enumerate(stories)]
    hosts = Counter({worker.host: worker.failed for worker in logged if worker.failed})
    failures = Failures("fit", Cause.EXIT_CODE, 127, "SUCCESS", hosts.total(), START, START, 0, hosts, len(hosts))
    return RunLog(
        "transactions",
        started=START,
        last=START + STEP * SLICES,
        tasks=Counts(succeeded=sum(worker.succeeded for worker in logged), failed=hosts.total()),
        failures={"exit": failures} if hosts else {},
        workers={worker.id: worker for worker in logged},
        examples={1000 + worker.row: _task(worker) for worker in logged},
        timeline=Timeline(START, STEP, slices, {worker.row: worker.host for worker in logged}),
    )


def _worker(row, story):
    left = START + STEP * story.index(EVICTED) if EVICTED in story else None
    return LoggedWorker(
        f"worker-{row}",
        f"node{row}",
        joined=START,
        left=left,
        why_left=left and Departure.WALL_TIME,
        succeeded=story.count(WORKS),
        failed=story.count(FAILS),
        row=row,
    )


def _task(worker):
    attempts = [Attempt(worker.id, worker.host, START, START + 7, "succeeded")]
    if worker.failed:
        attempts = [
            Attempt("worker-gone", "elsewhere", START, START + 2, "lost", Cause.WORKER_WALL_TIME),
            Attempt(worker.id, worker.host, START + 2, START + 3, "failed", Cause.EXIT_CODE, 127),
        ]
    return LoggedTask(1000 + worker.row, "fit", tuple(attempts), len(attempts), "exit" if worker.failed else None)


def opened(log):
    """A run that is known by its log alone, a day after its last line."""
    now = log.last + 86_400
    ledger = Ledger(Options(), now)
    ledger.apply(LogReading(now, log.path, log, alive=False))
    return Feed(ledger.snapshot(now))


def demo_manager(name):
    return next(status for status in demo_at(110).first.managers if status.name == name)


def listing(*managers):
    numbered = tuple(replace(status, key=f"host:{number}") for number, status in enumerate(managers))
    return Feed(replace(demo_at(110).first, managers=numbered, totals=totals(numbered)))


def called(status, name):
    return replace(status, name=str(name), run=replace(status.run, name_parts=name))


def showing(untied_jobs=(), findings=None, **observed):
    """The demo's first manager alone, with other evidence."""
    snapshot = demo_at(110).first
    status = snapshot.managers[0]
    observed.setdefault("log_says_alive", True)
    run = merge(replace(status.run.observed, **observed), status.run.options, status.run.catalog_heard)
    status = replace(status, run=run, findings=status.findings if findings is None else findings)
    return Feed(replace(snapshot, managers=(status,), untied_jobs=untied_jobs))
