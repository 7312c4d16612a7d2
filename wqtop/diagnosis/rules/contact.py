"""A manager that has ended, is silent, or cannot be reached."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis.evidence import Evidence
from wqtop.model import Finding, State

FRESH_SECONDS = 300
_LAST_GASP_SECONDS = 10


def stale(evidence: Evidence) -> Iterator[Finding]:
    manager, trouble = evidence.manager, evidence.trouble
    # Nonsense comes from whatever took over the port.
    shut = evidence.closed or (trouble is not None and trouble.cause not in ("silent", "password"))
    if evidence.past.manager is None or (not shut and (trouble or evidence.live)):
        return
    released = manager.workers.connected == 0 and (manager.workers.released or 0) > evidence.past.released_before
    if evidence.closed:
        sign = "it no longer accepts connections"
    elif evidence.age > FRESH_SECONDS:
        sign = f"no word for {words.duration(evidence.age)}"
    elif released and not evidence.live:
        sign = "its last record shows the workers released"
    else:
        return
    left = evidence.tasks.unfinished
    if evidence.live and left and _about_to_finish(evidence):
        left, outcome = 0, "Its last tasks were running, and most likely finished."
    else:
        outcome = f"It left {words.count(left, 'task')} unfinished." if left else "No tasks were left."
    yield Finding(
        "stale",
        State.WARNING if left else State.IDLE,
        f"ended with {words.count(left, 'task')} left" if left else "ended",
        f"The manager has {'' if shut else 'likely '}ended: {sign}. {outcome}",
        "Read the application's output for the reason, and start it again." if left else "Nothing to do.",
        tasks=left,
        certain=shut,
    )


def _about_to_finish(evidence: Evidence) -> bool:
    """An application exits within moments of its last result, so the last reading rarely shows an empty queue."""
    effort, tasks = evidence.past.effort, evidence.tasks
    rate = effort.succeeded / effort.seconds if effort.seconds else 0
    return bool(tasks.succeeded) and (tasks.waiting or 0) <= rate * _LAST_GASP_SECONDS


def not_answering(evidence: Evidence) -> Iterator[Finding]:
    if evidence.trouble is None or evidence.trouble.cause != "silent":
        return
    fresh = evidence.record_age is not None and evidence.record_age <= FRESH_SECONDS
    yield Finding(
        "not-answering",
        State.NOTE if fresh else State.WARNING,
        "not answering",
        f"The manager accepts connections but has given {evidence.trouble.message}.",
        "Its application is outside wait(), where no task is sent or collected, or it is flat out with short tasks.",
    )


def unreachable(evidence: Evidence) -> Iterator[Finding]:
    trouble = evidence.trouble
    if trouble is None or trouble.cause == "silent" or evidence.record_age is not None:
        return
    if evidence.depth and evidence.age < _LAST_GASP_SECONDS:
        return  # a manager that exits drops the request under way, and refuses only the next
    if trouble.cause == "password":
        advice = "A manager with a password shows its figures only through a catalog: name one with -C."
    else:
        advice = "Check the host and port, and that the manager runs. Behind a firewall, forward the port with ssh -L."
    message = words.printable(trouble.message)
    yield Finding("unreachable", State.WARNING, message, f"{trouble.source} cannot be read: {message}.", advice)
