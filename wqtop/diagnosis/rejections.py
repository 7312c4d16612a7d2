"""Connections that a manager turned away, by its debug log: why, and what to change."""

from wqtop import words
from wqtop.diagnosis.evidence import Evidence
from wqtop.model import Cause
from wqtop.model.log import Rejections

_SECONDS = 900
"""A rejected worker keeps knocking for its idle time-out."""
_KNOCKS = 4
_KNOCK_SECONDS = 12  # a worker waits 8 s at most between two attempts


def current(evidence: Evidence) -> Rejections | None:
    """The most frequent kind, of those since a worker last joined."""
    log = evidence.log
    if log is None:
        return None
    since = max(log.last_join or 0, evidence.log_clock - _SECONDS)
    kinds = [one for one in log.rejections.values() if one.last >= since and _is_a_worker(one)]
    return max(kinds, key=lambda one: one.count, default=None)


def _is_a_worker(rejections: Rejections) -> bool:
    """A status request, our own too, fails on a password or TLS just as a worker does. But a worker keeps knocking."""
    if rejections.cause is Cause.PROTOCOL:
        return True
    return rejections.count >= _KNOCKS and (rejections.last - rejections.first) / rejections.count <= _KNOCK_SECONDS


def wording(rejections: Rejections, evidence: Evidence) -> tuple[str, str]:
    """What is wrong with the workers, and what to do."""
    if rejections.cause is Cause.TLS:
        if rejections.manager_has_it:
            return "lack TLS", "The manager uses TLS, so its workers need --ssl."
        return "use TLS", "The manager does not use TLS, so its workers must not have --ssl."
    if rejections.cause is Cause.PASSWORD:
        if rejections.manager_has_it:
            return "lack the password", "Give the workers the manager's password file with -P."
        return "have a password", "The manager has no password, so its workers must not have -P."
    if rejections.other_engine:
        other = evidence.manager.engine_facts.other_name
        return f"are {other}'s", f"{other}'s workers cannot serve this manager."
    version = f" ({words.name(evidence.manager.version)})" if evidence.manager.version else ""
    return "are of another version", f"Use workers of the manager's version of CCTools{version}."
