"""A manager that is silent, or cannot be reached."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis.tasks.blocked import waits_for
from wqtop.model import Code, Finding, Source, State
from wqtop.run.run import Run

_QUIET_SECONDS = 5  # a manager that works logs something far more often
_EXIT_SECONDS = 10  # one that exits drops a request, and refuses only the next
_BLOCKED = {
    "clock": "asleep",
    "child": "waiting for a child process",
    "signal": "suspended",
}


def not_answering(run: Run) -> Iterator[Finding]:
    if run.trouble is None or not run.is_silent:
        return
    if run.is_outside_wait and not run.tasks.unfinished and not run.is_spared:
        return  # an application with no task out has no reason to call wait()
    view = run.views.manager
    brief, news = "not answering", ""
    advice = "Tasks and workers move only inside wait(). "
    if view and view.wait:
        state = _BLOCKED.get(view.wait.kind) or f"waiting for {waits_for(view.wait)}"
        brief, news = f"not answering: {state}", f" Its process is {state}."
        advice += (
            "Resume it with fg or kill -CONT."
            if view.doing == "suspended"
            else "Have the application call that sooner."
        )
    elif _shows_signs_of_work(run) and not run.is_spared:
        advice += "It shows signs of work, as one does that is flat out with short tasks."
    elif view:
        news = " Its process is not blocked."
        advice += "The application does other work, or calls only wait(0), which accepts no connection: use wait(1)."
    else:
        advice += (
            "Nothing shows whether the application is outside it, or calls only wait(0), which accepts no connection."
        )
    if run.is_spared:
        news += " wqtop adds no connection, since six that wait would keep workers out."
    yield Finding(
        Code.NOT_ANSWERING,
        State.NOTE if _shows_signs_of_work(run) and not run.is_spared else State.WARNING,
        brief,
        f"The manager accepts connections but has given {run.trouble.message}.{news}",
        advice,
    )


def unreachable(run: Run) -> Iterator[Finding]:
    if (trouble := run.trouble) is None or not _is_unreachable(run):
        return
    if trouble.cause == "password":
        advice = "A manager with a password shows its figures only in its log, or in a catalog: name one with -C."
    else:
        advice = "Check the host and port, and that the manager runs. Behind a firewall, forward the port with ssh -L."
    message = words.printable(trouble.message)
    yield Finding(Code.UNREACHABLE, State.WARNING, message, f"{trouble.source} cannot be read: {message}.", advice)


def _shows_signs_of_work(run: Run) -> bool:
    if run.log and run.log.last:
        return run.clock - run.log.last < max(run.grace, _QUIET_SECONDS)
    return run.has_a_fresh_record


def _is_unreachable(run: Run) -> bool:
    """It cannot be asked, and neither a record nor a log stands in."""
    if run.is_silent or run.observed.listing or run.source is Source.LOG:
        return False
    return run.unheard_seconds >= _EXIT_SECONDS
