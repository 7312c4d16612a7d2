"""A manager that is silent, or cannot be reached."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.model import Code, Finding, State

_EXIT_SECONDS = 10
_QUIET_SECONDS = 5


def not_answering(evidence: Evidence) -> Iterator[Finding]:
    if evidence.trouble is None or evidence.trouble.cause != "silent":
        return
    if evidence.source.is_rebuilt and not evidence.tasks.unfinished:
        return  # an application with no task out has no reason to call wait()
    yield Finding(
        Code.NOT_ANSWERING,
        State.NOTE if _shows_signs_of_work(evidence) else State.WARNING,
        "not answering",
        f"The manager accepts connections but has given {evidence.trouble.message}.",
        "Tasks and workers move only inside wait(). The application is outside it, calls only wait(0), which "
        "accepts no connection, or is flat out with short tasks.",
    )


def _shows_signs_of_work(evidence: Evidence) -> bool:
    if evidence.log and evidence.log.last:
        return evidence.log_clock - evidence.log.last < max(evidence.grace, _QUIET_SECONDS)
    return evidence.has_a_fresh_record


def unreachable(evidence: Evidence) -> Iterator[Finding]:
    trouble = evidence.trouble
    if trouble is None or trouble.cause == "silent" or evidence.record_age is not None:
        return
    if evidence.source.is_rebuilt:
        return  # its log stands in
    if evidence.age < _EXIT_SECONDS:
        return  # a manager that exits drops the request under way, and refuses only the next
    if trouble.cause == "password":
        advice = "A manager with a password shows its figures only in its log, or in a catalog: name one with -C."
    else:
        advice = "Check the host and port, and that the manager runs. Behind a firewall, forward the port with ssh -L."
    message = words.printable(trouble.message)
    yield Finding(Code.UNREACHABLE, State.WARNING, message, f"{trouble.source} cannot be read: {message}.", advice)


NOT_ANSWERING = Rule(Code.NOT_ANSWERING, not_answering, overruled_by=(Code.STALE,))
UNREACHABLE = Rule(Code.UNREACHABLE, unreachable, overruled_by=(Code.STALE,))
