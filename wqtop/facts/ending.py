"""Whether a run has ended, how, and what it left."""

from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from wqtop import words
from wqtop.facts.observations import FRESH_SECONDS
from wqtop.model import Cause, Depth, Source, Value
from wqtop.model.log import CLOSING_SECONDS, RunLog

if TYPE_CHECKING:
    from wqtop.facts.run import Run

_LAST_TASKS_SECONDS = 10
_FEW_TASKS = 100
_LAST_RECORD_SECONDS = 3
_PATIENCE_SECONDS = 10


class Ending(Value, frozen=True):
    sign: str
    """What shows it."""
    cause: Cause | None = None
    certain: bool = True
    counts_are_final: bool = False
    is_cut_short: bool = False
    """Its log ends within a line, so the run may have gone on beyond it."""
    left: int = 0
    """The tasks that were unfinished at the last that is known."""
    may_have_finished: bool = False
    """Those may have finished between the last reading and the end."""
    provisional: bool = False
    """Its catalog has not been read since, and may know how it ended."""
    settled: bool = False
    """The last figures show how the run stood, rather than how it closed down."""

    @property
    def how(self) -> Literal["exited", "died", "ended", "unknown"]:
        if not self.certain or self.may_have_finished or self.is_cut_short:
            return "unknown"
        if self.cause is None:
            return "ended"
        return "exited" if self.cause is Cause.EXITED else "died"


def ending_of(run: "Run") -> Ending | None:
    observed = run.observed
    if run.is_only_its_beginning or (run.depth is Depth.NOTHING and observed.process_ended is None):
        return None
    ending = _by_its_log(run.log, run) if run.log else _without_log(run)
    if ending is None:
        return None
    # A log also knows the tasks whose results the application never got.
    left = run.log.tasks.left if run.log and run.source is Source.LOG else run.tasks.unfinished
    catalog_heard = run.catalog_heard if observed.listing else None
    since_gone = None if catalog_heard is None or observed.gone_at is None else catalog_heard - observed.gone_at
    if ending.counts_are_final:
        return replace(ending, left=left, settled=_is_settled(run))
    # One that closes down in order reports to its catalog once more.
    sent_no_last_record = since_gone is not None and since_gone > _LAST_RECORD_SECONDS
    may_have_finished = left > 0 and not sent_no_last_record and _could_have_finished(run)
    return replace(
        ending,
        left=left,
        may_have_finished=may_have_finished,
        provisional=since_gone is not None and since_gone < 0 and _has_only_just_gone(run),
        settled=not may_have_finished and not ending.is_cut_short and _is_settled(run),
    )


def _by_its_log(log: RunLog, run: "Run") -> Ending | None:
    observed = run.observed
    if log.rules and log.rules.aborted:
        return Ending("its journal shows that Makeflow was aborted, as by ctrl-c", Cause.EXITED, counts_are_final=True)
    if log.exited:
        return Ending(Cause.EXITED.sentence, Cause.EXITED, counts_are_final=True)
    if log.progress is not None:
        return _without_log(run)
    if observed.log_says_alive is False:
        if log.end_missing:
            sign = "its log is cut short, and does not show how the run went on"
            return Ending(sign, certain=observed.gone_at is not None, is_cut_short=True)
        if log.tasks.left:
            return Ending(Cause.DIED.sentence, Cause.DIED, counts_are_final=True)
        # A Python script that simply returns need not close its manager.
        return Ending("its log has no closing line, so it may have returned or been killed", counts_are_final=True)
    if _has_only_just_gone(run):
        return None  # the rest of its log is about to be read
    if run.source is not Source.LOG or observed.gone_at is not None:
        return _without_log(run)
    # A log has no heartbeat, so its silence counts only where nothing else can tell.
    if observed.log_says_alive or run.process or _accepts_connections(run) or run.has_a_fresh_record:
        return None
    quiet = observed.log_clock(run.at) - (log.last or 0)
    if quiet <= FRESH_SECONDS:
        return None
    sign = f"its log has no closing line, and nothing for {words.duration(quiet)}"
    return Ending(sign, certain=False, counts_are_final=True)


def _without_log(run: "Run") -> Ending | None:
    observed = run.observed
    if _accepts_connections(run) and observed.process_ended is None:
        return None
    is_shut = run.trouble is not None or observed.process_ended is not None
    if run.source.is_record and _has_released_its_workers(run):
        cause = Cause.EXITED if is_shut else None
        return Ending("its last record shows the workers released", cause, certain=is_shut, counts_are_final=True)
    if observed.process_ended is not None:
        return Ending("its process is gone" if observed.process else "another run has its port")
    if observed.closed_at is not None:
        return Ending("it no longer accepts connections")
    if run.unheard_seconds > FRESH_SECONDS:
        return Ending(f"no word for {words.duration(run.unheard_seconds)}", certain=is_shut)
    return None


def _accepts_connections(run: "Run") -> bool:
    """A reply that is nonsense does not count, as it comes from whatever took over the port."""
    if run.trouble is None:
        return run.source is Source.LIVE and run.observed.closed_at is None
    return run.trouble.cause in ("silent", "password")


def _has_released_its_workers(run: "Run") -> bool:
    workers = run.manager.workers
    return workers.connected == 0 and (workers.released or 0) > run.history.released_before


def _has_only_just_gone(run: "Run") -> bool:
    gone_at = run.observed.gone_at
    asked = run.trouble.at if run.trouble else run.at
    return gone_at is not None and asked - gone_at < _PATIENCE_SECONDS


def _could_have_finished(run: "Run") -> bool:
    """An application exits within moments of its last result, so the last reading rarely shows an empty queue."""
    if run.source is not Source.LIVE:
        return False
    has_only_begun = run.uptime is not None and run.uptime < _LAST_TASKS_SECONDS
    if has_only_begun and run.tasks.unfinished <= _FEW_TASKS:
        return True
    lately = run.history.time_use
    rate = lately.succeeded / lately.seconds if lately.seconds else 0
    return (run.tasks.waiting or 0) <= rate * _LAST_TASKS_SECONDS


def _is_settled(run: "Run") -> bool:
    """A manager releases its workers as it closes down, and a batch system may kill them a moment before it."""
    log = run.log
    if log is None or run.source is not Source.LOG:
        return not _has_released_its_workers(run)
    if log.last_moment:
        return True
    closing = (log.last or 0) - CLOSING_SECONDS
    return not any(worker.left and worker.left >= closing for worker in log.workers.values())
