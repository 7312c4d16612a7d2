"""Why an attempt failed or was tried again, from its own lines and the debug log's notes."""

from msgspec.structs import replace

from wqtop.model.cause import Cause
from wqtop.model.log import Excess
from wqtop.sources.logs import fields
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.notes import Notes, Why
from wqtop.sources.logs.state import AttemptState

# A command that fails seldom leaves its outputs, so with these results its exit code is the cause.
_RAN_TO_ITS_END = ("SUCCESS", "OUTPUT_MISSING", "STDOUT_MISSING", "SIGNAL")
_EXIT_CODE = Why(Cause.EXIT_CODE)


def why_it_failed(now: int, task: int, attempt: AttemptState, result: str, exit_code: int, notes: Notes) -> Why:
    if result in _RAN_TO_ITS_END and exit_code:
        return _EXIT_CODE
    if result in ("RESOURCE_EXHAUSTION", "SANDBOX_EXHAUSTION"):
        return _exhaustion(task, attempt, notes) or Why(fields.RESULT_CAUSES.get(result))
    if result == "MAX_WALL_TIME":
        return Why(Cause.TIME_LIMIT, excess=Excess("wall_time", attempt.request.wall_time))
    if result == "MAX_END_TIME":
        return Why(Cause.TIME_LIMIT, excess=Excess("end"))
    leaving = notes.leaving.get(_address(attempt))
    if result == "OUTPUT_TRANSFER_ERROR" and leaving and leaving.why.cause is Cause.MANAGER_DISK:
        return leaving.why
    fetch = _mishap(now, attempt, Cause.INPUT_FETCH, notes)
    if fetch and result in ("INPUT_MISSING", "FORSAKEN") and task not in notes.missing:
        return Why(Cause.INPUT_MISSING, fetch.name)
    cause = fields.RESULT_CAUSES.get(result)
    return Why(cause, notes.missing.get(task) if cause else None)


def why_it_waits_again(now: int, task: int, attempt: AttemptState, notes: Notes) -> Why:
    if attempt.worker and attempt.worker.left is not None:
        return attempt.worker.why_lost
    if attempt.end is None:
        return notes.too_slow.get(task, Why())
    library = _mishap(now, attempt, Cause.LIBRARY, notes)
    if _library_just_ended(now, attempt) and library:
        return library
    if why := _exhaustion(task, attempt, notes) or _mishap(now, attempt, Cause.INPUT_FETCH, notes) or library:
        return why
    return Why(Cause.LIBRARY if _library_just_ended(now, attempt) else None)


def _library_just_ended(now: int, attempt: AttemptState) -> bool:
    ended = attempt.worker.library_ended if attempt.worker else None
    return ended is not None and now - ended < SECOND


def _mishap(now: int, attempt: AttemptState, cause: Cause, notes: Notes) -> Why | None:
    return notes.mishap(now / SECOND, _address(attempt), cause)


def _address(attempt: AttemptState) -> str:
    return (attempt.worker.address or "") if attempt.worker else ""


def _exhaustion(task: int, attempt: AttemptState, notes: Notes) -> Why | None:
    limits, _, measured = attempt.report.partition(b"}")
    if excess := fields.excess(limits, measured):
        return Why(fields.EXCESS_CAUSES.get(excess.resource), excess=excess)
    why = notes.exhausted.get((task, _address(attempt)))
    if why and why.excess and why.excess.limit is None:
        return replace(why, excess=replace(why.excess, limit=fields.amounts(attempt.given).get(why.excess.resource)))
    return why
