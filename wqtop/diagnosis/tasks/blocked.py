"""What the views of running tasks show: that they are blocked and on what, or that their worker or library is."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.tasks.pace import paces
from wqtop.model import Code, Finding, State
from wqtop.model.views import View, Wait, WaitKind
from wqtop.run.run import Run

BLOCKED_SECONDS = 30  # a shorter wait is usual for a server's answer or a busy disk
_UNSURE_SECONDS = 600  # a time limit is seldom longer
_TIMES_THE_LONGEST = 2  # a task that succeeded may have waited for all of its time
IDLE_THREADS = 0.1  # waking to try again and print a line takes less
MOST_IDS = 4  # as many as fit in a sentence

_WAITS_FOR: dict[WaitKind, tuple[str, str]] = {
    "signal": ("a signal to go on", ""),
    "disk": ("a disk", "the disk of {}"),
    "lock": ("a lock", "a lock on {}"),
    "clock": ("the clock", ""),
    "socket": ("a connection", "the connection to {}"),
    "fifo": ("a named pipe that no other process opens", ""),
    "pipe": ("a pipe", "the pipe {}"),
    "input": ("the keyboard", ""),
    "poll": ("input", "input, with a connection open to {}"),
    "thread": ("a lock or a thread", ""),
    "child": ("a child process or a signal", ""),
    "other": ("something that the system does not name", "the kernel, in {}"),
}
"""Without and with `Wait.on`."""
_TOO_LONG_FOR_A_BRIEF = ("fifo", "child", "other")


def waits_for(wait: Wait) -> str:
    """What follows "waits for".

    >>> waits_for(Wait("lock", 9, "flock", "/data/results.lock", 4127, "python3"))
    'a lock on results.lock, held by python3 (pid 4127)'
    """
    plain, named = _WAITS_FOR[wait.kind]
    text = named.format(words.name(PurePath(wait.on).name)) if wait.on and named else plain
    return f"{text}, held by {_process(wait.holder_program, wait.holder)}" if wait.holder else text


def doing(view: View) -> str:
    """What follows "it": 'computes', 'is suspended', 'waits for a pipe'."""
    if view.doing == "blocked" and view.wait:
        return f"waits for {waits_for(view.wait)}"
    moves = {"computes": "computes", "awake": "is awake, and uses little CPU", "sleeps": "sleeps by the clock"}
    return moves.get(view.doing, f"is {view.doing}")


def hung_tasks(run: Run) -> list[View]:
    """The running tasks that have been blocked for too long, or do nothing but repeat a complaint."""
    longest = {pace.category: pace.longest for pace in paces(run)} if run.views.tasks else {}
    moving = {pid for view in run.views.tasks if not view.is_blocked for pid in (view.pid, *view.pids)}
    hung = []
    for view in run.views.tasks:
        limit = max(run.grace, BLOCKED_SECONDS, _TIMES_THE_LONGEST * longest.get(view.category or "", 0))
        if view.wait is None or not view.is_blocked:
            is_hung = _only_complains(view) and view.age >= limit
        elif view.wait.holder in moving or view.wait.holder in (view.pid, *view.pids):
            is_hung = False  # it waits for its turn
        else:
            is_hung = view.seconds >= (max(limit, _UNSURE_SECONDS) if view.wait.may_time_out else limit)
        if is_hung:
            hung.append(view)
    return hung


def _only_complains(view: View) -> bool:
    still_writes = view.written is not None and view.seen - view.written < _UNSURE_SECONDS
    return view.repeats_complaint and still_writes and view.doing != "computes" and view.threads <= IDLE_THREADS


def blocked(run: Run) -> Iterator[Finding]:
    """One finding for each category and kind of wait. Tasks whose worker has stopped are left to `stopped_hosts`."""
    stopped = {view.worker for view in _stopped_hosts(run) if view.role == "worker"}
    alike = defaultdict[object, list[View]](list)
    for view in hung_tasks(run):
        if view.worker not in stopped:
            alike[view.category, view.wait.kind if view.wait and view.is_blocked else None].append(view)
    for views in alike.values():
        yield _about(views, _blocked(views, run) if views[0].is_blocked else _complaining(views, run), run)


def _blocked(views: list[View], run: Run) -> Finding:
    count, waits = len(views), [view.wait for view in views if view.wait]
    subject = f"{words.tasks(count, views[0].category)} {phrases.verb(run, 'have', count)}"
    lasted = words.duration(min(view.seconds for view in views))
    if waits[0].kind == "signal":
        command = _command("kill -CONT", (wait.pid for wait in waits), views)
        advice = phrases.lead_in(f"Resume {'it' if count == 1 else 'them'}", command)
        brief, summary = "is suspended", f"{subject} been suspended for {lasted}."
    else:
        is_one_wait = len({waits_for(wait) for wait in waits}) == 1
        who = "It waits" if count == 1 else "They wait" if is_one_wait else f"Task {views[0].task} waits"
        brief = "is blocked" if waits[0].kind in _TOO_LONG_FOR_A_BRIEF else f"waits for {_WAITS_FOR[waits[0].kind][0]}"
        summary = f"{subject} used no CPU for {lasted}. {who} for {waits_for(waits[0])}."
        advice, command = next_look(views[0]), None
        if holder := waits[0].holder:
            command = _command("ps -f -p", [holder], views)
            advice = "The lock is free once that process lets go of it, or ends." + " To see it:" * bool(command)
    return Finding(
        Code.STALLED, State.WARNING, phrases.brief(views[0].category or "a task", brief), summary, advice, command
    )


def _complaining(views: list[View], run: Run) -> Finding:
    count = len(views)
    return Finding(
        Code.STALLED,
        State.WARNING,
        phrases.brief(views[0].category or "a task", "repeats an error"),
        f"{words.tasks(count, views[0].category)} {phrases.verb(run, 'print', count)} one error over and over, and "
        f"{phrases.verb(run, 'use', count)} almost no CPU, after {words.duration(min(view.age for view in views))}.",
        next_look(views[0]),
    )


def stopped_hosts(run: Run) -> Iterator[Finding]:
    """Workers and libraries that are suspended or wait for a disk, so that their tasks cannot end."""
    alike = defaultdict[object, list[View]](list)
    for view in _stopped_hosts(run):
        alike[view.role, view.doing].append(view)
    for views in alike.values():
        addresses, first = {view.worker for view in views}, views[0]
        tasks = sum(worker.tasks or 0 for worker in run.lists.workers or () if worker.address in addresses)
        theirs = {view.category for view in run.views.tasks if view.worker in addresses and view.category}
        pids = [view.wait.pid for view in views if view.wait]
        names = words.listing((f"pid {pid}" for pid in pids), 3)
        subject = f"A {first.role}" if len(views) == 1 else f"{len(views):,} {first.role.replace('y', 'ie')}s"
        state = "suspended" if first.doing == "suspended" else "waiting for a disk"
        command = _command("kill -CONT", pids, views) if first.doing == "suspended" else None
        yield Finding(
            Code.STALLED,
            State.WARNING,
            f"{subject.lower()} {phrases.verb(run, 'be', len(views))} {state}",
            f"{subject} ({names}) {phrases.verb(run, 'have', len(views))} been {state} for "
            f"{words.duration(min(view.seconds for view in views))}, with {words.tasks(tasks)} running there.",
            f"Resume {'it' if len(views) == 1 else 'them'}:" if command else "No result comes from there meanwhile.",
            command,
            place="workers" if first.role == "worker" else "tasks",
            hosts=_hosts(views, run),
            categories=tuple(sorted(theirs or {group.category for group in run.running_tasks})),
            tasks=tasks,
            phase="running",
        )


def _stopped_hosts(run: Run) -> list[View]:
    hosts = [
        view
        for view in (*run.views.workers, *run.views.libraries)
        if view.wait and view.wait.kind in ("signal", "disk") and view.seconds >= max(run.grace, BLOCKED_SECONDS)
    ]
    return [view for view in hosts if any(one.address == view.worker and one.tasks for one in run.lists.workers or ())]


def with_views(finding: Finding, run: Run) -> Finding:
    """A finding on tasks that take far longer than usual, with what they are seen to do."""
    views = [view for view in run.views.tasks if view.task in finding.task_ids]
    if not views or run.ending:
        return finding
    if all(view.doing == "computes" for view in views):
        summary = f"{finding.summary} {'It still computes' if len(views) == 1 else 'They still compute'}."
        brief = phrases.brief(finding.category or "", "takes longer")
        advice = next_look(views[0])
        return replace(finding, code=Code.SLOWED_DOWN, state=State.NOTE, brief=brief, summary=summary, advice=advice)
    view = next(view for view in views if view.doing != "computes")
    if view.doing == "gone":
        return replace(finding, summary=f"{finding.summary} Task {view.task} has ended, and its worker has not told.")
    return replace(finding, summary=f"{finding.summary} Task {view.task} {doing(view)}.", advice=next_look(view))


def _about(views: list[View], finding: Finding, run: Run) -> Finding:
    ids = tuple(view.task for view in views[:MOST_IDS] if view.task is not None)
    categories = (views[0].category,) if views[0].category else ()
    return replace(
        finding, hosts=_hosts(views, run), categories=categories, tasks=len(views), phase="running", task_ids=ids
    )


def next_look(view: View) -> str:
    where = f" in batch job {words.name(view.job)}" if view.job else ""
    process = _process(view.wait.program, view.wait.pid) if view.wait else _process(view.program, view.pid)
    return f"Look at {process}{where}, of task {view.task}. Its files are in {words.printable(view.sandbox or '')}."


def _command(program: str, pids: Iterable[int], views: Sequence[View]) -> str | None:
    return f"{program} {' '.join(map(str, pids))}" if all(view.is_here for view in views) else None


def _process(program: str | None, pid: int) -> str:
    return f"{words.name(program)} (pid {pid})" if program else f"pid {pid}"


def _hosts(views: list[View], run: Run) -> tuple[str, ...]:
    addresses = {view.worker for view in views}
    return tuple(sorted({one.host for one in run.lists.workers or () if one.host and one.address in addresses}))
