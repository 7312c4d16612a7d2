"""A worker that finishes implausibly many tasks. Without a log, non-zero exits show only as speed."""

from collections.abc import Iterator
from statistics import median

from wqtop import words
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.model import Code, Finding, Lists, State, Worker

_LEAST_TASKS = 30
_TIMES_AS_FAST = 10


def fast_worker(evidence: Evidence) -> Iterator[Finding]:
    if evidence.log or (evidence.tasks.done or 0) < _LEAST_TASKS:
        return
    rates = sorted(_rates(evidence.lists), key=lambda pair: pair[0])
    if len(rates) < 2:
        return
    *others, (rate, worker) = rates
    times = rate / median(other for other, _ in others)
    if times >= _TIMES_AS_FAST and (worker.done or 0) >= _LEAST_TASKS:
        yield _finding(worker, times)


def _rates(lists: Lists) -> Iterator[tuple[float, Worker]]:
    """Tasks for each core and second. The one under way counts, so that a slow worker's rate is not 0."""
    for worker in lists.workers or ():
        age = lists.age(worker.started)
        if age and worker.size.cores and (worker.done or worker.tasks):
            yield ((worker.done or 0) + 1) / age / worker.size.cores, worker


def _finding(worker: Worker, times: float) -> Finding:
    return Finding(
        Code.FAST_WORKER,
        State.NOTE,
        f"{words.name(worker.host or worker.address)} finishes implausibly many",
        f"Worker {words.name(worker.address)} on {words.name(worker.host or words.UNKNOWN)} has finished "
        f"{words.count(worker.done or 0, 'task')}, {times:.0f} times as fast as the others.",
        "Check the exit codes of its tasks: a node that fails them at once looks like this.",
        hosts=(worker.host,) if worker.host else (),
    )


RULE = Rule(Code.FAST_WORKER, fast_worker, overruled_by=(Code.STALE,))
