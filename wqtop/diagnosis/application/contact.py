"""A manager that is silent, or cannot be reached."""

from collections.abc import Iterator

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis import flow
from wqtop.diagnosis.tasks.blocked import waits_for
from wqtop.model import Code, Finding, Source, State
from wqtop.run.run import Run

_QUIET_SECONDS = 10  # a manager that is too busy to answer moves tasks far more often
_RECORD_SECONDS = 90  # inside wait(), it reports once a minute
_EXIT_SECONDS = 10  # one that exits drops a request, and refuses only the next
_BLOCKED = {
    "clock": "asleep",
    "child": "waiting for a child process",
}


def not_answering(run: Run) -> Iterator[Finding]:
    """It accepts connections and gives no reply: its application is outside wait(), or it is flat out."""
    if run.trouble is None or not run.is_silent:
        return
    view, silence = run.views.manager, f"The manager has given {run.trouble.message}."
    if view and view.doing == "suspended":
        state = State.STUCK if view.seconds >= flow.patience(run) else State.WARNING
        summary, command = f"{silence} Its process is suspended.", f"kill -CONT {view.pid}"
        yield Finding(Code.NOT_ANSWERING, state, "not answering: suspended", summary, "Resume it with fg, or:", command)
        return
    if not run.tasks.unfinished and (run.is_outside_wait or flow.local_rules(run)):
        return  # an application with no task out has no reason to call wait()
    if _tasks_move(run):
        yield Finding(Code.NOT_ANSWERING, State.NOTE, "not answering", f"{silence} Its tasks have moved lately.", "")
        return

    brief, sentences = "not answering", [silence]
    if run.tasks.unfinished and run.manager.dispatched == 0:
        sentences.append(f"It has {words.tasks(run.tasks.unfinished)}, and has never sent one.")
    if view and view.wait:
        doing = _BLOCKED.get(view.wait.kind) or f"waiting for {waits_for(view.wait)}"
        brief = f"not answering: {doing}"
        sentences.append(f"Its process is {doing}.")
    elif view:
        sentences.append("Its process is not blocked.")
    if run.is_spared:
        sentences.append("wqtop adds no connection, since six that wait would keep workers out.")
    finding = Finding(Code.NOT_ANSWERING, State.WARNING, brief, " ".join(sentences), "")
    if run.is_script:  # Parsl and Makeflow call it themselves
        how = "that sooner" if view and view.wait else "wait(1) often, since wait(0) accepts no connection"
        advice = f"Tasks move only inside wait(). Have the application call {how}."
        finding = replace(finding, advice=advice)
    yield replace(finding, state=State.PENDING) if _is_too_early(run, run.trouble.at) else finding


def _is_too_early(run: Run, asked: float) -> bool:
    """Whether its log or its record shows that it has not been outside wait() for the whole grace."""
    if run.is_spared:
        return False
    if run.log:
        return not run.is_past_grace(run.uptime)
    return run.observed.listing is not None and not run.is_past_grace(asked - (run.observed.heard or 0))


def _tasks_move(run: Run) -> bool:
    """Whether something shows that tasks are sent or end, or that all it has are running and well."""
    lately = _QUIET_SECONDS if run.is_spared else max(run.grace, _QUIET_SECONDS)
    if any(view.age < lately for view in run.views.tasks):
        return True
    if run.tasks.waiting == 0 and flow.are_seen_to_move(run.views.tasks):
        return True
    if run.log:
        return bool(run.manager.dispatched) and flow.since_tasks_moved(run) < lately
    if run.observed.listing is None or run.trouble is None or run.is_spared or not run.manager.dispatched:
        return False
    return run.trouble.at - (run.observed.heard or 0) < max(run.grace, _RECORD_SECONDS)


def unreachable(run: Run) -> Iterator[Finding]:
    if (trouble := run.trouble) is None or not _is_unreachable(run):
        return
    if trouble.cause == "password":
        advice = "A manager with a password shows its figures only in its log, or in a catalog: name one with -C."
    else:
        advice = "To see whether it runs, and on which port, run wqtop on its own machine."
    message = words.printable(trouble.message)
    yield Finding(Code.UNREACHABLE, State.WARNING, message, f"{trouble.source} cannot be read: {message}.", advice)


def _is_unreachable(run: Run) -> bool:
    """It cannot be asked, and neither a record nor a log stands in."""
    if run.is_silent or run.observed.listing or run.source is Source.LOG:
        return False
    return run.unheard_seconds >= _EXIT_SECONDS
