"""Worth knowing, but no change of state."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.model import Code, Depth, Finding, State

_CHURN_JOINED = 5
_INSTANT_TASKS = 20
_INSTANT_SECONDS = 0.05


def worker_churn(evidence: Evidence) -> Iterator[Finding]:
    workers = evidence.manager.workers
    joined, idled_out, lost = workers.joined or 0, workers.idled_out or 0, phrases.really_lost(workers)
    if joined < _CHURN_JOINED or 2 * (idled_out + lost) <= joined:
        return
    yield Finding(
        Code.WORKER_CHURN,
        State.NOTE,
        "workers come and go",
        f"Of {joined:,} workers that joined, {idled_out:,} idled out and {lost:,} were lost.",
        "More workers are started than there is work for: lower the factory's -w or -W."
        if idled_out >= lost
        else "Check the batch system's wall time and preemption, and the workers' memory.",
    )


def instant_tasks(evidence: Evidence) -> Iterator[Finding]:
    manager = evidence.manager
    succeeded = manager.tasks.succeeded or 0
    if succeeded < _INSTANT_TASKS or not manager.task_seconds or manager.task_seconds > succeeded * _INSTANT_SECONDS:
        return
    if _may_be_function_calls(evidence):
        return  # they are meant to be quick
    finished = [category.name for category in manager.categories if category.tasks.succeeded]
    milliseconds = words.number(round(1000 * manager.task_seconds / succeeded, 1))
    yield Finding(
        Code.INSTANT_TASKS,
        State.NOTE,
        f"tasks end within {milliseconds} ms",
        f'{succeeded:,} tasks "succeeded" in {milliseconds} ms each on average, as a mistyped command does.',
        "Check a task's exit code and output: the manager does not count a non-zero exit status as failure.",
        categories=tuple(finished) if len(finished) == 1 else (),
        tasks=succeeded,
    )


def _may_be_function_calls(evidence: Evidence) -> bool:
    """A library shows in the task list, or as a dispatch that nobody submitted."""
    if evidence.manager.engine_facts.has_libraries is False:
        return False
    return evidence.history.uses_libraries or (evidence.depth < Depth.TASKS and evidence.manager.resent > 0)


INSTANT_TASKS = Rule(Code.INSTANT_TASKS, instant_tasks, overruled_by=(Code.STALE,))
WORKER_CHURN = Rule(Code.WORKER_CHURN, worker_churn, overruled_by=(Code.STALE, Code.RETRYING))
