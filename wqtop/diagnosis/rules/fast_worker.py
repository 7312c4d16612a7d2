"""A worker that finishes implausibly many tasks. Without a log, non-zero exits show only as speed."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from wqtop import words
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.model import Code, Finding, Lists, State, Worker

_LEAST_TASKS = 30
_TIMES_AS_FAST = 10


class _Record(NamedTuple):
    worker: Worker
    done: int
    seconds: float
    slots: float

    @property
    def rate(self) -> float:
        """Tasks for each slot and second. The one under way counts, so that a slow worker's rate is not 0."""
        return (self.done + 1) / self.seconds / self.slots


def fast_worker(evidence: Evidence) -> Iterator[Finding]:
    if evidence.log:
        return  # it has their exit codes
    if (evidence.tasks.done or 0) < _LEAST_TASKS:
        return
    records = list(_records(evidence.lists))
    if len(records) < 2:
        return
    *others, fastest = sorted(records, key=lambda record: record.rate)
    times = fastest.rate / median(_rate_at_best(other, fastest) for other in others)
    if times >= _TIMES_AS_FAST and fastest.done >= _LEAST_TASKS:
        yield _finding(fastest.worker, times)


def _records(lists: Lists) -> Iterator[_Record]:
    for worker in lists.workers or ():
        age = lists.age(worker.started)
        if age and worker.size.cores and (worker.done or worker.tasks):
            yield _Record(worker, worker.done or 0, age, worker.size.cores)


def _rate_at_best(other: _Record, fastest: _Record) -> float:
    """It may have stood idle until the fastest came, and each of its tasks may take many cores."""
    slots = other.worker.tasks or min(other.slots, fastest.slots)
    return other._replace(seconds=min(other.seconds, fastest.seconds), slots=slots).rate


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
