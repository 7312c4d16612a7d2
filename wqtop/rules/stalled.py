"""Tasks that hang: in a whole category, on single workers, or before they have started."""

from collections.abc import Iterator

from wqtop import words
from wqtop.advice import phrases
from wqtop.facts.activity import BusyWorker, Pace
from wqtop.facts.run import Run
from wqtop.model import Code, Finding, State

_SUCCESSES = 10
_SECONDS = 30
_TIMES_THE_USUAL = 10
_TIMES_THE_LONGEST = 3


def stalled(run: Run) -> Iterator[Finding]:
    if not run.tasks.running:
        return
    busy = run.busy_workers
    if never_start := [one for one in busy if one.unstarted and (one.quiet or 0) >= max(run.grace, _SECONDS)]:
        yield _unstarted(never_start)
        return
    for pace in run.paces:
        if pace.succeeded < _SUCCESSES or not pace.running:
            continue
        limit = max(_SECONDS, _TIMES_THE_USUAL * pace.usual, _TIMES_THE_LONGEST * pace.longest)
        if pace.oldest is not None and pace.oldest < limit:
            continue
        # A task that began only when the others had ended, such as a merge, is another kind of work.
        may_have_begun_last = pace.oldest is None or pace.oldest <= pace.since_success + pace.blur
        if may_have_begun_last and not pace.waiting:
            continue
        hung = [one for one in busy if one.category == pace.category and (one.quiet or 0) >= limit]
        if hung:
            yield _hung_workers(pace, hung)
        elif pace.since_success >= limit:
            yield _stopped_category(pace, busy, run)


def _hung_workers(pace: Pace, hung: list[BusyWorker]) -> Finding:
    tasks, quiet = sum(worker.tasks for worker in hung), min(worker.quiet or 0 for worker in hung)
    others_go_on = pace.since_success < quiet / 2
    subject = words.name(hung[0].host or hung[0].address) if len(hung) == 1 else words.count(len(hung), "worker")
    return Finding(
        Code.STALLED,
        State.WARNING,
        f"{subject} stopped finishing" if others_go_on else f"{words.name(pace.category)} has stopped finishing",
        f"{_named(hung)} {'has' if len(hung) == 1 else 'have'} finished nothing for {words.duration(quiet)}, with "
        f"{phrases.tasks(tasks, pace.category)} running; they used to take {words.number(round(pace.usual, 2))} s."
        + (" The other workers go on." if others_go_on else ""),
        _advice("the"),
        hosts=_hosts(hung),
        categories=(pace.category,),
        tasks=tasks,
        phase="running",
    )


def _stopped_category(pace: Pace, busy: list[BusyWorker], run: Run) -> Finding:
    """The suspect is the only worker with any task, or that of the oldest task if it holds half of those that hang."""
    oldest = max((one for one in busy if one.category == pace.category), key=lambda one: one.oldest or 0, default=None)
    suspects = busy if len(busy) == 1 else [oldest] if oldest and 2 * oldest.tasks >= pace.running else []
    return Finding(
        Code.STALLED,
        State.WARNING,
        f"{words.name(pace.category)} has stopped finishing",
        f"Of {phrases.tasks(pace.running, pace.category)} running, none has finished for "
        f"{words.duration(pace.since_success)}; they used to take {words.number(round(pace.usual, 2))} s."
        + (f" {_named(suspects)} stands out." if suspects else ""),
        _advice("that" if suspects else "a"),
        hosts=_hosts(suspects),
        categories=(pace.category,),
        tasks=pace.running,
        certain=pace.oldest is not None,
        phase="running",
        groups=tuple(group.key for group in run.running_tasks if group.category == pace.category),
    )


def _unstarted(workers: list[BusyWorker]) -> Finding:
    tasks, quiet = sum(worker.unstarted for worker in workers), min(worker.quiet or 0 for worker in workers)
    return Finding(
        Code.STALLED,
        State.WARNING,
        f"{phrases.tasks(tasks)} sent but not started",
        f"{_named(workers)} got {phrases.tasks(tasks)} that had not started at the last report, and finished "
        f"nothing for {words.duration(quiet)}.",
        "A worker starts a task once its inputs have arrived and there is disk for them. "
        "Check the inputs' sources, and that its --disk holds its cache as well.",
        hosts=_hosts(workers),
        categories=tuple(sorted({worker.category for worker in workers if worker.category})),
        tasks=tasks,
        phase="running",
    )


def _advice(which: str) -> str:
    return (
        f"See whether {which} worker hangs, is suspended or waits for a file system. "
        "If you kill it, its tasks go back to the queue."
    )


def _named(workers: list[BusyWorker]) -> str:
    names = (f"{words.name(worker.host or '')} ({words.name(worker.address)})" for worker in workers)
    return f"{'Worker' if len(workers) == 1 else 'Workers'} {words.listing(names, 3)}"


def _hosts(workers: list[BusyWorker]) -> tuple[str, ...]:
    return tuple(sorted({worker.host for worker in workers if worker.host}))
