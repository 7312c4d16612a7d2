"""Tasks that hang (a whole category, on single workers, or before their start), or have slowed down."""

from collections.abc import Iterator

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.phrases import verb
from wqtop.diagnosis.tasks.blocked import MOST_IDS, with_views
from wqtop.diagnosis.tasks.pace import BusyWorker, Pace, busy_workers, hosts_of, paces, running_ids, sending
from wqtop.model import Code, Finding, State
from wqtop.run.run import Run

_SUCCESSES = 10  # fewer give no usual time to trust
_SECONDS = 30  # a worker reports as seldom as this
TIMES_THE_USUAL = 10  # uneven tasks differ by several times, and are well
_TIMES_THE_LONGEST = 3  # so that a long tail of run times is no alarm
_SLOWER_TASKS = 40  # so that the first 20 and the last 20 are different tasks
_TIMES_SLOWER = 5  # a busy machine alone can double a run time
_SLOW_SECONDS = 2  # below this, the cost of starting a task decides


def stalled(run: Run) -> Iterator[Finding]:
    if not run.tasks.running:
        return
    with_tasks = busy_workers(run)
    busy = [one for one in with_tasks if not one.fetching]
    if sending(run) or (with_tasks and not busy):  # they only wait for a file
        return
    if never_start := [one for one in busy if one.unstarted and (one.quiet or 0) >= max(run.grace, _SECONDS)]:
        yield _unstarted(never_start)
        return
    for pace in paces(run):
        if pace.succeeded < _SUCCESSES or not pace.running:
            continue
        limit = max(_SECONDS, TIMES_THE_USUAL * pace.usual, _TIMES_THE_LONGEST * pace.longest)
        if pace.oldest is not None and pace.oldest < limit:
            continue
        # A task that began only when the others had ended, such as a merge, is another kind of work.
        may_have_begun_last = pace.oldest is None or pace.oldest <= pace.since_success + pace.uncertainty_seconds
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
    summary = (
        f"{_named(hung)} {verb(run, 'have', len(hung))} finished nothing for {words.duration(quiet)}, "
        f"with {words.tasks(tasks, pace.category)} running {_usual(pace)}."
    )
    finding = _stopped(pace, summary, tasks, hung)
    if pace.since_success < quiet / 2:  # a success well after these fell quiet
        subject = words.name(hung[0].host or hung[0].address) if len(hung) == 1 else words.count(len(hung), "worker")
        summary += f" The other workers {verb(run, 'go', 2)} on."
        finding = replace(finding, brief=f"{subject} stopped finishing", summary=summary)
    return _with_tasks(finding, running_ids(run, pace.category, {one.address for one in hung}), pace, hung, run)


def _stopped_category(pace: Pace, workers: list[BusyWorker], run: Run) -> Finding:
    """It names the worker of the oldest task, if that holds half of those that hang."""
    oldest = max(workers, key=lambda one: one.oldest or 0, default=None)
    named = [oldest] if oldest and 2 * oldest.tasks >= pace.running else []
    summary = (
        f"{words.tasks(pace.running, pace.category)} {verb(run, 'run', pace.running)}, and none {verb(run, 'have')} "
        f"finished for {words.duration(pace.since_success)} {_usual(pace)}."
    )
    if named:
        summary += f" {_named(named)} {verb(run, 'have')} the oldest."
    groups = tuple(group.key for group in run.running_tasks if group.category == pace.category)
    finding = replace(_stopped(pace, summary, pace.running, named), certain=pace.oldest is not None, groups=groups)
    return _with_tasks(finding, running_ids(run, pace.category, set()), pace, workers, run)


def _stopped(pace: Pace, summary: str, tasks: int, named: list[BusyWorker]) -> Finding:
    finding = Finding(Code.STALLED, State.WARNING, phrases.brief(pace.category, "has stopped finishing"), summary, "")
    return replace(finding, hosts=hosts_of(named), categories=(pace.category,), tasks=tasks, phase="running")


def _with_tasks(finding: Finding, known: tuple[int, ...], pace: Pace, workers: list[BusyWorker], run: Run) -> Finding:
    """The finding with the `known` ids, and advice that blames the tasks or their workers only where that shows."""
    ids, summary, brief = known[:MOST_IDS], finding.summary, finding.brief
    which = f"{'task' if len(ids) == 1 else 'tasks'} {words.listing(map(str, ids))}" if ids else "a task"
    if ids:
        summary += (
            f" Among them: {which}."
            if len(ids) < (finding.tasks or 0)
            else f" {'That' if len(ids) == 1 else 'They'} {verb(run, 'be', len(ids))} {which}."
        )
    if workers and all(_went_on(worker, pace) for worker in workers):
        summary += f" Later tasks {verb(run, 'have', 2)} finished beside them."
        brief = f"{which} {words.agree(len(ids) or 1, 'hang')}" if len(ids) == finding.tasks else "some tasks hang"
        advice = f"The tasks hang, and not their workers. Run {which} by hand, to see where."
    else:
        advice = f"Nothing shows whether the tasks hang or their workers. Running {which} by hand would tell."
        if not run.ending:
            advice += " If you kill a worker, its tasks go back to the queue."
    return with_views(replace(finding, brief=brief, summary=summary, advice=advice, task_ids=ids), run)


def _unstarted(workers: list[BusyWorker]) -> Finding:
    tasks, quiet = sum(worker.unstarted for worker in workers), min(worker.quiet or 0 for worker in workers)
    return Finding(
        Code.STALLED,
        State.WARNING,
        f"{words.tasks(tasks)} sent but not started",
        f"{_named(workers)} got {words.tasks(tasks)} that had not started at the last report, and finished "
        f"nothing for {words.duration(quiet)}.",
        "A worker starts a task once it has the inputs, and disk for them. Its own log (-d all) tells which it lacks.",
        place="files",
        hosts=hosts_of(workers),
        categories=tuple(sorted({worker.category for worker in workers if worker.category})),
        tasks=tasks,
        phase="running",
    )


def _usual(pace: Pace) -> str:
    return f"(usual: {words.duration(pace.usual) if pace.usual >= 1 else 'under 1 s'})"


def _named(workers: list[BusyWorker]) -> str:
    names = (f"{words.name(worker.host or '')} ({words.name(worker.address)})" for worker in workers)
    return f"{'Worker' if len(workers) == 1 else 'Workers'} {words.listing(names, 3)}"


def slowed_down(run: Run) -> Iterator[Finding]:
    if not run.tasks.unfinished:
        return
    for pace in paces(run):
        early, lately = pace.early, pace.lately
        if not early or not lately or pace.succeeded < _SLOWER_TASKS:
            continue
        if lately >= max(_TIMES_SLOWER * early, _SLOW_SECONDS) and (pace.waiting or pace.running):
            yield Finding(
                Code.SLOWED_DOWN,
                State.NOTE,
                f"{words.name(pace.category)} is {lately / early:.0f} times slower",
                f'"{words.name(pace.category)}" tasks now take {words.number(round(lately, 1))} s; '
                f"the first ones took {words.number(round(early, 2))} s.",
                "Nothing shows why. To tell larger tasks from a slower system, time an early one again by hand.",
                categories=(pace.category,),
            )
