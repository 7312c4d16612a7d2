"""A manager that has ended."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis import flow, phrases, quotes
from wqtop.diagnosis.results.failing import what_fails
from wqtop.model import Code, Finding, State
from wqtop.run.run import EndSign, Run

_SIGNS: dict[EndSign, str] = {
    "aborted": "Makeflow was aborted, as by ctrl-c",
    "log closed": "",
    "log cut short": "its log is cut short, and does not show how the run went on",
    "log left open": "its log has no closing line, so it may have returned or been killed",
    "log left open with tasks": "its log breaks off",
    "log quiet": "its log has no closing line, and nothing for {quiet}",
    "workers released": "its last record shows the workers released",
    "process gone": "its process is gone",
    "port taken": "another run has its port",
    "port closed": "it no longer accepts connections",
    "unheard": "no word for {quiet}",
}


def stale(run: Run) -> Iterator[Finding]:
    if (ending := run.ending) is None:
        return
    verb, left = phrases.likely(ending.cause or "ended", ending.certain), ending.left
    apps = flow.uncollected_apps(run) if run.log and not run.log.exited else 0
    seen = f"{words.tasks(left)} {phrases.verb(run, 'be', left)} unfinished at the last reading"
    if ending.counts_are_final and left:
        brief, outcome = f"{verb} with {words.tasks(left)} left", f"It left {words.tasks(left)} unfinished."
    elif ending.counts_are_final and apps:
        brief = f"{verb} with {words.count(apps, 'app')} left"
        outcome = f"Parsl has no result for {words.count(apps, 'app')}."
    elif ending.counts_are_final:
        has_rules_left = run.makeflow_rules and run.makeflow_rules.left  # `rules-left` tells that
        brief, outcome = verb, "" if has_rules_left else "No task was left."
    elif ending.is_cut_short:
        brief, outcome = f"{verb}, its log is cut short", f"It ends with {words.tasks(left)} unfinished."
    elif ending.may_have_finished:
        brief, outcome = f"{verb}, outcome unknown", f"{seen}, and may have finished since."
    elif left:
        brief, outcome = f"{verb}, {left:,} last seen unfinished", f"{seen}. Nothing shows how many finished after it."
    else:
        brief, outcome = verb, "No task was unfinished at the last reading."

    advice = "To see why, read the application's output." if left else ""
    if not ending.counts_are_final:
        advice = "The application's output and exit status tell how it ended."
    if run.ends_in_traceback:
        brief, outcome = f"{verb} with a traceback", f"{outcome} Its output ends in a traceback."
        advice = (
            "Look first at the tasks that failed: the traceback may follow from them." if run.failed_for_good else ""
        )
    elif brief == verb and run.failed_for_good:
        failed = words.count(run.failed_for_good, what_fails(run))
        brief, outcome = f"{verb} with {failed} failed", f"{outcome} {failed} failed."
    sign = _SIGNS[ending.sign].format(quiet=words.duration(ending.quiet))
    summary = f"The manager has {verb}{sign and ': '}{sign}. {outcome.strip()}".strip()
    if brief == verb and ending.counts_are_final and ending.certain and outcome and ending.sign != "aborted":
        summary = "Finished." if ending.cause else "Ended, with no task left."
    yield Finding(
        Code.STALE,
        State.WARNING if run.ends_in_traceback or apps or (left and not ending.may_have_finished) else State.IDLE,
        brief,
        summary,
        advice,
        cause=ending.cause,
        tasks=left or apps,
        certain=ending.how != "unknown",
        provisional=ending.provisional,
        label="ended",
    )


def with_reason(finding: Finding, found: Sequence[Finding], run: Run) -> Finding:
    """The finding of an end that the application chose, at the place of failed tasks or of a warning with a cause."""
    if finding.code is not Code.STALE or run.ending is None:
        return finding
    if run.application == "parsl" and run.ending.cause == "died":  # it always closes its manager, unless that is killed
        return finding
    left_tasks = run.ending.left and run.ending.cause == "exited"
    if run.failed_for_good and (left_tasks or run.ends_in_traceback):  # one is enough, though that is no warning
        return replace(finding, place="results")
    warnings = (one for one in found if one is not finding and one.state >= State.WARNING)
    reason = next((one for one in warnings if one.cause or quotes.state_the_cause(run, one)), None)
    return replace(finding, place=reason.place) if left_tasks and reason else finding
