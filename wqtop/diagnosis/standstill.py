"""What is said of work that does not move, where no rule knows why."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis import flow
from wqtop.diagnosis.phrases import verb
from wqtop.diagnosis.tasks.blocked import doing, next_look
from wqtop.model import Code, Finding, State
from wqtop.run.run import Run

_LONG_SECONDS = 60  # nobody asks about a younger task
_WAITS_BY_DESIGN = (Code.TRANSFERRING, "start-time")


def last_word(run: Run, found: Sequence[Finding]) -> Iterator[Finding]:
    """What the picture shows beyond the findings that the rules have `found`."""
    stop = flow.stop_of(run)
    if stop and not any(_accounts_for(stop, finding) for finding in found):
        yield replace(_in_words(stop, run), place=stop.place, at_least=stop.seconds)
    elif flow.tasks_only_rest(run) and all(finding.state < State.PENDING for finding in found):
        yield from _resting_tasks(run)
    elif all(finding.state is State.NOTE for finding in found):
        yield from _long_tasks(run)


def _accounts_for(stop: flow.Stop, finding: Finding) -> bool:
    if finding.state in (State.PENDING, State.STUCK) or finding.code in (Code.RETRYING, Code.UNREACHABLE):
        return True
    if finding.state is State.WARNING and finding.place == stop.place:
        return True
    return finding.code in _WAITS_BY_DESIGN or finding.cause in _WAITS_BY_DESIGN


def _in_words(stop: flow.Stop, run: Run) -> Finding:
    """It is `stuck` where the work lies in an idle run, and a warning where something under way may yet deliver."""
    lasted, waiting = words.duration(stop.seconds), run.tasks.waiting or 0
    if stop.place == "application":
        return _of_application(lasted, run)
    room = "although a worker has room" if stop.place == "queue" else "and no worker takes them"
    summary = f"{words.tasks(waiting)} {words.agree(waiting, 'wait')}, {room}. None has run for {lasted}."
    return _finding(State.STUCK, f"nothing has moved for {lasted}", summary)


def _of_application(lasted: str, run: Run) -> Finding:
    if (view := flow.halted_application(run)) and view.doing == "suspended":
        summary = f"The application (pid {view.pid}) has been suspended for {lasted}."
        finding = _finding(State.STUCK, "the application is suspended", summary)
        return replace(finding, advice="Resume it:", command=f"kill -CONT {view.pid}")
    if view:
        summary = f"The application (pid {view.pid}) has been blocked for {lasted}. It {doing(view)}."
        return _finding(State.WARNING, "the application is blocked", summary)
    if rule := next((view for view in run.views.rules if view.doing != "gone"), None):
        summary = f"A LOCAL rule (pid {rule.pid}) has used no CPU for {lasted}. It {doing(rule)}."
        return _finding(State.WARNING, "a LOCAL rule is blocked", summary)
    if (apps := flow.uncollected_apps(run)) and not run.tasks.unfinished:
        summary = (
            f"Parsl has no result for {words.count(apps, 'app')} that it launched, and the manager has no task. "
            f"Nothing has moved for {lasted}."
        )
        return _finding(State.STUCK, f"no result for {words.count(apps, 'app')}", summary)
    left = run.tasks.unfinished or (run.makeflow_rules.left if run.makeflow_rules else 0)
    what = words.count(left, "task" if run.tasks.unfinished else "rule")
    summary = f"{what} {verb(run, 'be', left)} left, and the application has moved none for {lasted}."
    return _finding(State.WARNING, "the application has stopped", summary)


def _finding(state: State, brief: str, summary: str) -> Finding:
    return Finding(Code.NO_PROGRESS, state, brief, summary, advice="")


def _resting_tasks(run: Run) -> Iterator[Finding]:
    """A task may rightly wait for long, as for a job of its own. So this is no alarm."""
    if not flow.is_flowing(run):
        view = max(run.views.tasks, key=lambda view: view.age)
        brief = f"none finished in {words.duration(flow.since_tasks_moved(run))}"
        summary = f"{how_long_tasks_have_run(run)} Task {view.task} {doing(view)}."
        yield Finding(
            Code.LONG_TASKS, State.NOTE, brief, summary, next_look(view), place="tasks", tasks=len(run.views.tasks)
        )


def _long_tasks(run: Run) -> Iterator[Finding]:
    """Tasks that have run for long, and cannot be seen into. That is no fault, and no sign of health either."""
    if not run.tasks.running or run.views.tasks or run.is_silent or flow.is_flowing(run):
        return
    seconds = flow.since_newest_started(run)
    if seconds >= max(run.grace, _LONG_SECONDS):
        brief = f"{'running for' if run.tasks.done else 'none finished in'} {words.duration(seconds)}"
        summary = how_long_tasks_have_run(run)
        yield Finding(Code.LONG_TASKS, State.NOTE, brief, summary, "", place="tasks", tasks=run.tasks.running)


def how_long_tasks_have_run(run: Run) -> str:
    """All that is known of running tasks that are not seen to move."""
    running, seconds = run.tasks.running or 0, flow.since_newest_started(run)
    none = f"has {'succeeded' if run.tasks.done else 'finished'} yet"
    if run.tasks.succeeded:
        none = f"has finished for {words.duration(flow.since_tasks_moved(run))}"
    if not running or seconds < 1:
        return f"No task {none}."
    have_run = f"{words.tasks(running)} {verb(run, 'have', running)} run for {words.duration(seconds)}"
    return f"{have_run}." if run.tasks.succeeded else f"{have_run}; none {none}."
