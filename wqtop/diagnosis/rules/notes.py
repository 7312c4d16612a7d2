"""Worth knowing, but no change of state."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import applications
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.model import Code, Depth, Finding, State

_CHURN_JOINED = 5
_INSTANT_TASKS = 20
_INSTANT_SECONDS = 0.05
_SLOWER_TASKS = 40
_TIMES_SLOWER = 5
_SLOW_SECONDS = 2


def worker_churn(evidence: Evidence) -> Iterator[Finding]:
    workers = evidence.manager.workers
    joined, idled_out, lost = workers.joined or 0, workers.idled_out or 0, workers.lost or 0
    if joined < _CHURN_JOINED or 2 * (idled_out + lost) <= joined:
        return
    yield Finding(
        Code.WORKER_CHURN,
        State.NOTE,
        "workers come and go",
        f"Of {joined:,} workers that joined, {idled_out:,} idled out and {lost:,} were lost.",
        _against_idling(evidence)
        if idled_out >= lost
        else "Check the batch system's wall time and preemption, and the workers' memory.",
    )


def _against_idling(evidence: Evidence) -> str:
    if evidence.tasks.waiting:
        return "A worker idles out when it is sent nothing: either no task waited then, or none that it could take."
    return "If a factory starts more workers than there is work for, lower its -w or -W."


def instant_tasks(evidence: Evidence) -> Iterator[Finding]:
    manager = evidence.manager
    succeeded = manager.tasks.succeeded or 0
    if succeeded < _INSTANT_TASKS or not manager.task_seconds or manager.task_seconds > succeeded * _INSTANT_SECONDS:
        return
    if _may_be_function_calls(evidence):
        return  # they are meant to be quick
    if evidence.log and evidence.log.whole:
        return  # it has their exit codes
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


def slowed_down(evidence: Evidence) -> Iterator[Finding]:
    if evidence.log is None:
        return
    for category in evidence.log.categories.values():
        early, lately = category.early_seconds, category.recent.seconds
        if not early or not lately or category.tasks.succeeded < _SLOWER_TASKS:
            continue
        if lately >= max(_TIMES_SLOWER * early, _SLOW_SECONDS) and category.tasks.left:
            yield Finding(
                Code.SLOWED_DOWN,
                State.NOTE,
                f"{words.name(category.name)} is {lately / early:.0f} times slower",
                f'"{words.name(category.name)}" tasks now take {words.number(round(lately, 1))} s; '
                f"the first ones took {words.number(round(early, 2))} s.",
                "Unless the later tasks are larger, look for a loaded file system or server that they share.",
                categories=(category.name,),
            )


def hidden_errors(evidence: Evidence) -> Iterator[Finding]:
    """Parsl catches an app's exception, and hands it back as the result of a task that succeeded."""
    if evidence.application == "parsl" and evidence.tasks.succeeded:
        yield Finding(
            Code.HIDDEN_ERRORS,
            State.NOTE,
            "app errors show only in parsl.log",
            f"{words.count(evidence.tasks.succeeded, 'task')} came back. Parsl hides its apps' exceptions from the "
            f"manager, so whether they worked is only in {applications.parsl_log(evidence)}.",
            "Search it for Traceback.",
        )


SLOWED_DOWN = Rule(Code.SLOWED_DOWN, slowed_down, overruled_by=(Code.STALE,))
HIDDEN_ERRORS = Rule(Code.HIDDEN_ERRORS, hidden_errors)
INSTANT_TASKS = Rule(Code.INSTANT_TASKS, instant_tasks, overruled_by=(Code.STALE,))
WORKER_CHURN = Rule(Code.WORKER_CHURN, worker_churn, overruled_by=(Code.STALE, Code.RETRYING))
