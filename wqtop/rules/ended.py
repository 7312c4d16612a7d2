"""A manager that has ended, is silent or cannot be reached, and a Makeflow that will not complete its rules."""

from collections.abc import Iterator

from wqtop import words
from wqtop.advice import phrases
from wqtop.facts.run import Run
from wqtop.model import Cause, Code, Finding, State

_QUIET_SECONDS = 10  # before a retry, a rule is also written down as failed
_BLOCKED = {
    "sleep": "asleep",
    "lock": "waiting for a lock or a thread",
    "child": "waiting for a child process",
    "disk": "waiting for a disk",
    "suspended": "suspended",
    "blocked": "blocked",
}
_RUN_AGAIN = "run the same makeflow command again. It keeps the rules that are complete."


def stale(run: Run) -> Iterator[Finding]:
    if (ending := run.ending) is None:
        return
    verb, left = phrases.likely(ending.cause.label if ending.cause else "ended", ending.certain), ending.left
    seen = f"{phrases.tasks(left)} {'was' if left == 1 else 'were'} unfinished at the last reading"
    if ending.counts_are_final and left:
        brief, outcome = f"{verb} with {phrases.tasks(left)} left", f"It left {phrases.tasks(left)} unfinished."
    elif ending.counts_are_final:
        has_rules_left = run.makeflow_rules and run.makeflow_rules.left  # `rules-left` tells that
        brief, outcome = verb, "" if has_rules_left else "No task was left."
    elif ending.is_cut_short:
        brief, outcome = f"{verb}, its log is cut short", f"Unfinished where it breaks off: {phrases.tasks(left)}."
    elif ending.may_have_finished:
        brief, outcome = f"{verb}, outcome unknown", f"{seen}, and may or may not have finished since."
    elif left:
        brief, outcome = f"{verb}, {left:,} last seen unfinished", f"{seen}. Nothing shows how many finished after it."
    else:
        brief, outcome = verb, "No task was unfinished at the last reading."

    advice = "The application's output and exit status tell how it ended."
    if ending.counts_are_final and left:
        advice = (ending.cause or Cause.EXITED).cure
    elif ending.counts_are_final and ending.cause:
        advice = ""
    if run.ends_in_traceback:
        brief, outcome = f"{verb} with a traceback", f"{outcome} Its output ends in a traceback."
        if run.failed_for_good:
            advice = "Mend what failed first: the traceback may only follow from that."
        elif left or (run.inside and run.inside.has_raised):
            advice = "Mend what the traceback names, and start it again."
        else:
            advice = "Unless the application caught it, mend what the traceback names and start it again."
    elif brief == verb and run.failed_for_good:
        failed = words.count(run.failed_for_good, run.what_fails)
        brief, outcome = f"{verb} with {failed} failed", f"{outcome} {failed} failed."
    yield Finding(
        Code.STALE,
        State.WARNING if run.ends_in_traceback or (left and not ending.may_have_finished) else State.IDLE,
        brief,
        f"The manager has {verb}: {ending.sign}. {outcome.strip()}".strip(),
        advice,
        cause=ending.cause,
        tasks=left,
        certain=ending.how != "unknown",
        provisional=ending.provisional,
        label="ended",
    )


def not_answering(run: Run) -> Iterator[Finding]:
    if run.trouble is None or not run.is_silent:
        return
    if run.is_outside_wait and not run.tasks.unfinished and not run.is_spared:
        return  # an application with no task out has no reason to call wait()
    doing = run.process.doing if run.process else None
    brief, news = "not answering", ""
    advice = "Tasks and workers move only inside wait(). "
    if doing in _BLOCKED:
        brief, news = f"not answering: {_BLOCKED[doing]}", f" Its process is {_BLOCKED[doing]}."
        advice += (
            "Resume it with fg or kill -CONT." if doing == "suspended" else "Have the application call that sooner."
        )
    elif run.shows_signs_of_work and not run.is_spared:
        advice += "It shows signs of work, as one does that is flat out with short tasks."
    elif doing:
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
        State.NOTE if run.shows_signs_of_work and not run.is_spared else State.WARNING,
        brief,
        f"The manager accepts connections but has given {run.trouble.message}.{news}",
        advice,
    )


def unreachable(run: Run) -> Iterator[Finding]:
    if (trouble := run.trouble) is None or not run.is_unreachable:
        return
    if trouble.cause == "password":
        advice = "A manager with a password shows its figures only in its log, or in a catalog: name one with -C."
    else:
        advice = "Check the host and port, and that the manager runs. Behind a firewall, forward the port with ssh -L."
    message = words.printable(trouble.message)
    yield Finding(Code.UNREACHABLE, State.WARNING, message, f"{trouble.source} cannot be read: {message}.", advice)


def rules_left(run: Run) -> Iterator[Finding]:
    """Makeflow waits for ever for rules whose inputs a failed rule was to make. Its manager's queue is then empty."""
    rules = run.makeflow_rules
    if rules is None or rules.complete == rules.total:
        return
    total, quiet = words.count(rules.total, "rule"), run.clock - rules.at
    counts = f"Makeflow has completed {rules.complete:,} of {total}: {rules.failed:,} failed, {rules.left:,} left."
    if run.ending:
        advice = f"Mend what failed, and {_RUN_AGAIN}" if rules.failed else f"To go on, {_RUN_AGAIN}"
        yield Finding(Code.RULES_LEFT, State.WARNING, f"{rules.complete:,} of {total} complete", counts, advice)
    elif rules.failed and rules.left and not rules.running and quiet >= _QUIET_SECONDS:
        yield Finding(
            Code.RULES_LEFT,
            State.STUCK,
            f"{words.count(rules.failed, 'rule')} failed, {rules.left:,} cannot run",
            f"{counts} None has run for {words.duration(quiet)}, and it does not exit.",
            f"Stop it with ctrl-c, mend what failed, and {_RUN_AGAIN}",
            at_least=quiet,
            at_most=quiet,
        )
