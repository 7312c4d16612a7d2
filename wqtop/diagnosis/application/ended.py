"""A manager that has ended."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import flow, phrases
from wqtop.diagnosis.results.failing import what_fails
from wqtop.model import Code, Finding, State
from wqtop.run.run import EndSign, Run

_SIGNS: dict[EndSign, str] = {
    "aborted": "its journal shows that Makeflow was aborted, as by ctrl-c",
    "log closed": "its log shows that it closed down in order",
    "log cut short": "its log is cut short, and does not show how the run went on",
    "log left open": "its log has no closing line, so it may have returned or been killed",
    "log left open with tasks": "it was killed, crashed or quit without closing its log",
    "log quiet": "its log has no closing line, and nothing for {quiet}",
    "workers released": "its last record shows the workers released",
    "process gone": "its process is gone",
    "port taken": "another run has its port",
    "port closed": "it no longer accepts connections",
    "unheard": "no word for {quiet}",
}
_AFTER_AN_EXIT = "Read the application's output for the reason, and start it again."
_AFTER_A_DEATH = "Read the application's output for a crash or a kill. To outlast a logout, run it under tmux or nohup."


def stale(run: Run) -> Iterator[Finding]:
    if (ending := run.ending) is None:
        return
    verb, left = phrases.likely(ending.cause or "ended", ending.certain), ending.left
    apps = flow.uncollected_apps(run) if run.log and not run.log.exited else 0
    seen = f"{words.tasks(left)} {'was' if left == 1 else 'were'} unfinished at the last reading"
    if ending.counts_are_final and left:
        brief, outcome = f"{verb} with {words.tasks(left)} left", f"It left {words.tasks(left)} unfinished."
    elif ending.counts_are_final and apps:
        brief = f"{verb} with {words.count(apps, 'app')} left"
        outcome = f"Parsl has no result for {words.count(apps, 'app')}."
    elif ending.counts_are_final:
        has_rules_left = run.makeflow_rules and run.makeflow_rules.left  # `rules-left` tells that
        brief, outcome = verb, "" if has_rules_left else "No task was left."
    elif ending.is_cut_short:
        brief, outcome = f"{verb}, its log is cut short", f"Unfinished where it breaks off: {words.tasks(left)}."
    elif ending.may_have_finished:
        brief, outcome = f"{verb}, outcome unknown", f"{seen}, and may or may not have finished since."
    elif left:
        brief, outcome = f"{verb}, {left:,} last seen unfinished", f"{seen}. Nothing shows how many finished after it."
    else:
        brief, outcome = verb, "No task was unfinished at the last reading."

    advice = "The application's output and exit status tell how it ended."
    if ending.counts_are_final and left:
        advice = _AFTER_A_DEATH if ending.cause == "died" else _AFTER_AN_EXIT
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
        failed = words.count(run.failed_for_good, what_fails(run))
        brief, outcome = f"{verb} with {failed} failed", f"{outcome} {failed} failed."
    sign = _SIGNS[ending.sign].format(quiet=words.duration(ending.quiet))
    yield Finding(
        Code.STALE,
        State.WARNING if run.ends_in_traceback or apps or (left and not ending.may_have_finished) else State.IDLE,
        brief,
        f"The manager has {verb}: {sign}. {outcome.strip()}".strip(),
        advice,
        cause=ending.cause,
        tasks=left or apps,
        certain=ending.how != "unknown",
        provisional=ending.provisional,
        label="ended",
    )
