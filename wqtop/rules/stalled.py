"""Tasks that hang: in a whole category, on single workers, or before they have started."""

from collections.abc import Iterator

from msgspec.structs import replace

from wqtop import words
from wqtop.advice import phrases
from wqtop.facts.activity import BusyWorker, Pace, running_ids
from wqtop.facts.run import Run
from wqtop.model import Code, Finding, State

_SUCCESSES = 10
_SECONDS = 30
_TIMES_THE_USUAL = 10
_TIMES_THE_LONGEST = 3
_MOST_IDS = 4


def stalled(run: Run) -> Iterator[Finding]:
    if not run.tasks.running:
        return
    busy = [one for one in run.busy_workers if not one.fetching]
    if run.sending or (run.busy_workers and not busy):  # they only wait for a file
        return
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
        theirs = [one for one in busy if one.category == pace.category]
        quiet = [one for one in theirs if (one.quiet or 0) >= limit]
        if frozen := [one for one in quiet if not _went_on(one, pace)]:
            yield _hung_workers(pace, frozen, run)
        elif pace.since_success >= limit:
            yield _stopped_category(pace, busy if len(busy) == 1 else theirs, run)
        elif quiet:
            yield _hung_workers(pace, quiet, run)


def _went_on(worker: BusyWorker, pace: Pace) -> bool:
    """Whether it finished other tasks after its oldest was overdue, so that the worker itself does not hang."""
    if worker.oldest is None or worker.quiet is None:
        return False
    return worker.oldest - worker.quiet > _TIMES_THE_LONGEST * pace.longest


def _hung_workers(pace: Pace, hung: list[BusyWorker], run: Run) -> Finding:
    tasks, quiet = sum(worker.tasks for worker in hung), min(worker.quiet or 0 for worker in hung)
    others_go_on = pace.since_success < quiet / 2
    subject = words.name(hung[0].host or hung[0].address) if len(hung) == 1 else words.count(len(hung), "worker")
    finding = Finding(
        Code.STALLED,
        State.WARNING,
        f"{subject} stopped finishing" if others_go_on else phrases.brief(pace.category, "has stopped finishing"),
        f"{_named(hung)} {'has' if len(hung) == 1 else 'have'} finished nothing for "
        f"{words.duration(quiet)}, with {phrases.tasks(tasks, pace.category)} running; they used to take "
        f"{words.number(round(pace.usual, 2))} s." + (" The other workers go on." if others_go_on else ""),
        "",
        hosts=_hosts(hung),
        categories=(pace.category,),
        tasks=tasks,
        phase="running",
        task_ids=running_ids(run, pace.category, {worker.address for worker in hung}),
    )
    return _with_tasks(finding, pace, hung, run)


def _stopped_category(pace: Pace, workers: list[BusyWorker], run: Run) -> Finding:
    """It names the worker of the oldest task, if that holds half of those that hang."""
    oldest = max(workers, key=lambda one: one.oldest or 0, default=None)
    named = [oldest] if oldest and 2 * oldest.tasks >= pace.running else []
    finding = Finding(
        Code.STALLED,
        State.WARNING,
        phrases.brief(pace.category, "has stopped finishing"),
        f"Of {phrases.tasks(pace.running, pace.category)} running, none has finished for "
        f"{words.duration(pace.since_success)}; they used to take {words.number(round(pace.usual, 2))} s."
        + (f" {_named(named)} has the oldest." if named else ""),
        "",
        hosts=_hosts(named),
        categories=(pace.category,),
        tasks=pace.running,
        certain=pace.oldest is not None,
        phase="running",
        groups=tuple(group.key for group in run.running_tasks if group.category == pace.category),
        task_ids=running_ids(run, pace.category, set()),
    )
    return _with_tasks(finding, pace, workers, run)


def _with_tasks(finding: Finding, pace: Pace, workers: list[BusyWorker], run: Run) -> Finding:
    """The finding with its tasks' ids, and advice that blames them or their workers only where that shows."""
    ids, summary, brief = finding.task_ids[:_MOST_IDS], finding.summary, finding.brief
    which = f"{'task' if len(ids) == 1 else 'tasks'} {words.listing(map(str, ids))}" if ids else "a task"
    if ids:
        summary += (
            f" Among them: {which}."
            if len(ids) < (finding.tasks or 0)
            else f" {'That is' if len(ids) == 1 else 'They are'} {which}."
        )
    if workers and all(_went_on(worker, pace) for worker in workers):
        summary += " Later tasks have finished beside them."
        brief = f"{which} {words.agree(len(ids) or 1, 'hang')}" if len(ids) == finding.tasks else "some tasks hang"
        advice = f"The tasks hang, and not their workers. Run {which} by hand, to see where."
    else:
        advice = f"Nothing shows whether the tasks hang or their workers. Running {which} by hand would tell."
        if not run.ending:
            advice += " If you kill a worker, its tasks go back to the queue."
    return replace(finding, brief=brief, summary=summary, advice=advice, task_ids=ids)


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


def _named(workers: list[BusyWorker]) -> str:
    names = (f"{words.name(worker.host or '')} ({words.name(worker.address)})" for worker in workers)
    return f"{'Worker' if len(workers) == 1 else 'Workers'} {words.listing(names, 3)}"


def _hosts(workers: list[BusyWorker]) -> tuple[str, ...]:
    return tuple(sorted({worker.host for worker in workers if worker.host}))
