"""A manager that is silent, or cannot be reached."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis.evidence import FRESH_SECONDS, Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.model import Code, Finding, State

_EXIT_SECONDS = 10


def not_answering(evidence: Evidence) -> Iterator[Finding]:
    if evidence.trouble is None or evidence.trouble.cause != "silent":
        return
    fresh = evidence.record_age is not None and evidence.record_age <= FRESH_SECONDS
    yield Finding(
        Code.NOT_ANSWERING,
        State.NOTE if fresh else State.WARNING,
        "not answering",
        f"The manager accepts connections but has given {evidence.trouble.message}.",
        "Its application is outside wait(), where no task is sent or collected, or it is flat out with short tasks.",
    )


def unreachable(evidence: Evidence) -> Iterator[Finding]:
    trouble = evidence.trouble
    if trouble is None or trouble.cause == "silent" or evidence.record_age is not None:
        return
    if evidence.depth and evidence.age < _EXIT_SECONDS:
        return  # a manager that exits drops the request under way, and refuses only the next
    if trouble.cause == "password":
        advice = "A manager with a password shows its figures only through a catalog: name one with -C."
    else:
        advice = "Check the host and port, and that the manager runs. Behind a firewall, forward the port with ssh -L."
    message = words.printable(trouble.message)
    yield Finding(Code.UNREACHABLE, State.WARNING, message, f"{trouble.source} cannot be read: {message}.", advice)


NOT_ANSWERING = Rule(Code.NOT_ANSWERING, not_answering, overruled_by=(Code.STALE,))
UNREACHABLE = Rule(Code.UNREACHABLE, unreachable, overruled_by=(Code.STALE,))
