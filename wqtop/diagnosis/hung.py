"""What a log shows of tasks that hang: in a whole category, on a single worker, or before they have started."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.model import Code, Finding, State
from wqtop.model.log import LoggedCategory, LoggedWorker, RunLog

_SUCCESSES = 10
_SECONDS = 30
_TIMES_THE_TASK = 10
_TIMES_THE_LONGEST = 3


def findings(log: RunLog, evidence: Evidence) -> Iterator[Finding]:
    now = evidence.log_clock
    if unstarted := [worker for worker in log.connected if _never_starts(worker, now, evidence.grace)]:
        yield _unstarted(unstarted, now)
        return
    for category in log.categories.values():
        hung = _hung_workers(category, log, now)
        if hung and not _is_a_last_step(category, hung):
            yield _hung(category, hung, now)


def _hung_workers(category: LoggedCategory, log: RunLog, now: float) -> list[LoggedWorker]:
    if category.tasks.succeeded < _SUCCESSES or category.run_times is None:
        return []
    times = category.run_times
    limit = max(_SECONDS, _TIMES_THE_TASK * times.median, _TIMES_THE_LONGEST * times.longest)
    return [one for one in log.connected if one.oldest_category == category.name and _quiet(one, now) >= limit]


def _quiet(worker: LoggedWorker, now: float) -> float:
    """For how long it has held tasks and finished none."""
    return now - max(worker.oldest or now, worker.last_finish or 0)


def _is_a_last_step(category: LoggedCategory, hung: list[LoggedWorker]) -> bool:
    """A task that began only when the others had ended, such as a merge, is another kind of work."""
    began = min(worker.oldest or 0 for worker in hung)
    return not category.tasks.waiting and began >= (category.last_success or 0)


def _never_starts(worker: LoggedWorker, now: float, grace: float) -> bool:
    return bool(worker.unstarted) and _quiet(worker, now) >= max(grace, _SECONDS)


def _named(workers: list[LoggedWorker]) -> str:
    names = (f"{words.name(one.host)} ({words.name(one.address or one.id)})" for one in workers)
    return f"{'Worker' if len(workers) == 1 else 'Workers'} {words.listing(names, 3)}"


def _hosts(workers: list[LoggedWorker]) -> tuple[str, ...]:
    return tuple(sorted({worker.host for worker in workers}))


def _hung(category: LoggedCategory, hung: list[LoggedWorker], now: float) -> Finding:
    tasks, quiet = sum(worker.running for worker in hung), min(_quiet(worker, now) for worker in hung)
    usual = category.run_times.median if category.run_times else 0
    others_go_on = now - (category.last_success or 0) < quiet / 2
    subject = words.name(hung[0].host) if len(hung) == 1 else words.count(len(hung), "worker")
    return Finding(
        Code.STALLED,
        State.WARNING,
        f"{subject} stopped finishing" if others_go_on else f"{words.name(category.name)} has stopped finishing",
        f"{_named(hung)} {'has' if len(hung) == 1 else 'have'} finished nothing for {words.duration(quiet)}, with "
        f"{phrases.tasks(tasks, category.name)} running; they used to take {words.number(round(usual, 2))} s."
        + (" The other workers go on." if others_go_on else ""),
        "See whether the worker hangs, is suspended or waits for a file system. "
        "If you kill it, its tasks go back to the queue.",
        hosts=_hosts(hung),
        categories=(category.name,),
        tasks=tasks,
        phase="running",
    )


def _unstarted(workers: list[LoggedWorker], now: float) -> Finding:
    tasks, quiet = sum(worker.unstarted or 0 for worker in workers), min(_quiet(worker, now) for worker in workers)
    return Finding(
        Code.STALLED,
        State.WARNING,
        f"{phrases.tasks(tasks)} sent but not started",
        f"{_named(workers)} got {phrases.tasks(tasks)} that had not started at the last report, and finished "
        f"nothing for {words.duration(quiet)}.",
        "A worker starts a task once its inputs have arrived and there is disk for them. "
        "Check the inputs' sources, and that its --disk holds its cache as well.",
        hosts=_hosts(workers),
        categories=tuple(sorted({worker.oldest_category for worker in workers if worker.oldest_category})),
        tasks=tasks,
        phase="running",
    )
