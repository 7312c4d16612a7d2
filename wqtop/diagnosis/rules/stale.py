"""A manager that has ended: how, as far as that can be told, and what it left."""

from collections.abc import Iterator
from typing import NamedTuple

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.evidence import FRESH_SECONDS, Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.model import Cause, Code, Depth, Finding, State
from wqtop.model.log import RunLog

_LAST_TASKS_SECONDS = 10
_FEW_TASKS = 100
_LAST_RECORD_SECONDS = 3
_PATIENCE_SECONDS = 10


class _End(NamedTuple):
    sign: str
    cause: Cause | None = None
    certain: bool = True
    counts_are_final: bool = False


def stale(evidence: Evidence) -> Iterator[Finding]:
    if evidence.depth is Depth.NOTHING and evidence.process_ended is None:
        return
    if (end := _in_log(evidence.log, evidence) if evidence.log else _without_log(evidence)) is None:
        return
    left = evidence.log.tasks.left if evidence.log and evidence.source.is_rebuilt else evidence.tasks.unfinished
    may_have_finished = left > 0 and not end.counts_are_final and _could_have_finished(evidence)
    yield _finding(end, left, may_have_finished, provisional=_last_record_is_awaited(end, evidence))


def _finding(end: _End, left: int, may_have_finished: bool, *, provisional: bool) -> Finding:
    verb = phrases.likely(end.cause or "ended", end.certain)
    return Finding(
        Code.STALE,
        State.WARNING if left and not may_have_finished else State.IDLE,
        _brief(verb, left, end, may_have_finished),
        f"The manager has {verb}: {end.sign}. {_outcome(left, end, may_have_finished)}",
        _advice(left, end),
        cause=end.cause,
        tasks=left,
        certain=end.certain and not may_have_finished,
        provisional=provisional,
        label="ended",
    )


def _last_record_is_awaited(end: _End, evidence: Evidence) -> bool:
    """Its catalog has not been read since, and may know how it ended."""
    if end.counts_are_final or evidence.gone_at is None or evidence.catalog_heard is None:
        return False
    return evidence.catalog_heard < evidence.gone_at and _has_only_just_gone(evidence)


def _has_only_just_gone(evidence: Evidence) -> bool:
    asked = evidence.trouble.at if evidence.trouble else evidence.at
    return evidence.gone_at is not None and asked - evidence.gone_at < _PATIENCE_SECONDS


def _in_log(log: RunLog, evidence: Evidence) -> _End | None:
    if log.exited:
        return _End("its log shows that it closed down in order", Cause.EXITED, counts_are_final=True)
    if log.progress is not None:
        return _without_log(evidence)
    if evidence.log_says_alive is False and not log.tasks.left:
        # A Python script that simply returns need not close its manager.
        return _End("its log has no closing line, so it may have returned or been killed", counts_are_final=True)
    if evidence.log_says_alive is False:
        return _End("it was killed, crashed or quit without closing its log", Cause.DIED, counts_are_final=True)
    if _has_only_just_gone(evidence):
        return None  # the rest of its log is about to be read
    if evidence.source.is_rebuilt and evidence.gone_at is None:
        return _long_quiet(log, evidence)
    return _without_log(evidence)


def _long_quiet(log: RunLog, evidence: Evidence) -> _End | None:
    """A log has no heartbeat, so its silence counts only where nothing else can tell."""
    quiet = evidence.log_clock - (log.last or 0)
    is_known_to_run = evidence.log_says_alive or evidence.process is not None or _accepts_connections(evidence)
    if is_known_to_run or quiet <= FRESH_SECONDS or evidence.has_a_fresh_record:
        return None
    sign = f"its log has no closing line, and nothing for {words.duration(quiet)}"
    return _End(sign, certain=False, counts_are_final=True)


def _without_log(evidence: Evidence) -> _End | None:
    if _accepts_connections(evidence) and evidence.process_ended is None:
        return None
    is_shut = evidence.trouble is not None or evidence.process_ended is not None
    if evidence.source.is_record and _has_released_its_workers(evidence):
        cause = Cause.EXITED if is_shut else None
        return _End("its last record shows the workers released", cause, certain=is_shut, counts_are_final=True)
    if evidence.process_ended is not None:
        return _End("its process is gone")
    if evidence.closed_at is not None:
        return _End("it no longer accepts connections")
    if evidence.age > FRESH_SECONDS:
        return _End(f"no word for {words.duration(evidence.age)}", certain=is_shut)
    return None


def _accepts_connections(evidence: Evidence) -> bool:
    """Nonsense comes from whatever took over the port."""
    if evidence.trouble is None:
        return evidence.source.is_direct and evidence.closed_at is None
    return evidence.trouble.cause in ("silent", "password")


def _has_released_its_workers(evidence: Evidence) -> bool:
    workers = evidence.manager.workers
    return workers.connected == 0 and (workers.released or 0) > evidence.history.released_before


def _could_have_finished(evidence: Evidence) -> bool:
    """An application exits within moments of its last result, so the last reading rarely shows an empty queue."""
    if not evidence.source.is_direct or _sent_no_last_record(evidence):
        return False
    effort, tasks = evidence.history.effort, evidence.tasks
    rate = effort.succeeded / effort.seconds if effort.seconds else 0
    has_only_begun = evidence.uptime is not None and evidence.uptime < _LAST_TASKS_SECONDS
    if has_only_begun and tasks.unfinished <= _FEW_TASKS:
        return True
    return (tasks.waiting or 0) <= rate * _LAST_TASKS_SECONDS


def _sent_no_last_record(evidence: Evidence) -> bool:
    """One that closes down in order reports to its catalog once more."""
    if evidence.gone_at is None or evidence.catalog_heard is None:
        return False
    return evidence.catalog_heard - evidence.gone_at > _LAST_RECORD_SECONDS


def _brief(verb: str, left: int, end: _End, may_have_finished: bool) -> str:
    if may_have_finished:
        return f"{verb}, outcome unknown"
    if not left:
        return verb
    return (
        f"{verb} with {phrases.tasks(left)} left" if end.counts_are_final else f"{verb}, {left:,} last seen unfinished"
    )


def _outcome(left: int, end: _End, may_have_finished: bool) -> str:
    if end.counts_are_final:
        return f"It left {phrases.tasks(left)} unfinished." if left else "No task was left."
    if not left:
        return "No task was unfinished at the last reading."
    seen = f"{phrases.tasks(left)} {'was' if left == 1 else 'were'} unfinished at the last reading"
    if may_have_finished:
        return f"{seen}, and may or may not have finished since."
    return f"{seen}. Nothing shows how many finished after it."


def _advice(left: int, end: _End) -> str:
    if not end.counts_are_final or not (left or end.cause):
        return "The application's output and exit status tell how it ended."
    if end.cause is Cause.DIED:
        return "Read the application's output for a crash or a kill. To outlast a logout, run it under tmux or nohup."
    if left:
        return "Read the application's output for the reason, and start it again."
    return ""


RULE = Rule(Code.STALE, stale, whole_manager=True, ends_run=True)
