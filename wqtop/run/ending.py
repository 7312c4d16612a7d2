"""Whether a run has ended, how, and what it left."""

from msgspec.structs import replace

from wqtop.model import Depth, Source
from wqtop.model.log import CLOSING_SECONDS, RunLog
from wqtop.run.observations import FRESH_SECONDS
from wqtop.run.run import Ending, Run

_LAST_TASKS_SECONDS = 10.0  # the usual gap between our last reading and an exit
_TIMES_THE_PACE = 2  # the last tasks may go faster
_FEW_TASKS = 100  # a manager can finish so many within a second
_LAST_RECORD_SECONDS = 3  # for a last record to reach the catalog
_PATIENCE_SECONDS = 10  # for the log and the catalog to be read once more


def ending_of(run: Run) -> Ending | None:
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


def _by_its_log(log: RunLog, run: Run) -> Ending | None:
    observed = run.observed
    if log.rules and log.rules.aborted:
        return Ending("aborted", "exited", counts_are_final=True)
    if log.exited:
        return Ending("log closed", "exited", counts_are_final=True)
    if observed.log_says_alive and (observed.log_heard or 0) >= (observed.gone_at or 0):
        return None
    if log.progress is not None:
        return _without_log(run)
    if observed.log_says_alive is False:
        if log.end_missing:
            return Ending("log cut short", certain=observed.gone_at is not None)
        if log.tasks.left:
            return Ending("log left open with tasks", "died", counts_are_final=True)
        # A Python script that simply returns need not close its manager.
        return Ending("log left open", counts_are_final=True)
    if _has_only_just_gone(run):
        return None  # the rest of its log is about to be read
    if run.source is not Source.LOG or observed.gone_at is not None:
        return _without_log(run)
    # A log has no heartbeat, so its silence counts only where nothing else can tell.
    if run.process or _accepts_connections(run) or run.has_a_fresh_record:
        return None
    quiet = observed.log_clock(run.at) - (log.last or 0)
    if quiet <= FRESH_SECONDS:
        return None
    return Ending("log quiet", certain=False, counts_are_final=True, quiet=quiet)


def _without_log(run: Run) -> Ending | None:
    observed = run.observed
    if _accepts_connections(run) and observed.process_ended is None:
        return None
    is_shut = run.trouble is not None or observed.process_ended is not None
    if run.source.is_record and _has_released_its_workers(run):
        return Ending("workers released", "exited" if is_shut else None, certain=is_shut, counts_are_final=True)
    if observed.process_ended is not None:
        return Ending("process gone" if observed.process else "port taken")
    if observed.closed_at is not None:
        return Ending("port closed")
    if run.unheard_seconds > FRESH_SECONDS:
        return Ending("unheard", certain=is_shut, quiet=run.unheard_seconds)
    return None


def _accepts_connections(run: Run) -> bool:
    """A reply that is nonsense does not count, as it comes from whatever took over the port."""
    if run.trouble is None:
        return run.source is Source.LIVE and run.observed.closed_at is None
    return run.trouble.cause in ("silent", "password")


def _has_released_its_workers(run: Run) -> bool:
    workers = run.manager.workers
    return workers.connected == 0 and (workers.released or 0) > run.history.released_before


def _has_only_just_gone(run: Run) -> bool:
    gone_at = run.observed.gone_at
    asked = run.trouble.at if run.trouble else run.at
    return gone_at is not None and asked - gone_at < _PATIENCE_SECONDS


def _could_have_finished(run: Run) -> bool:
    """An application exits within moments of its last result, so the last reading rarely shows an empty queue."""
    if run.source is not Source.LIVE:
        return False
    has_a_pace = run.history.overall.longest_gap > 0  # two readings have shown successes
    has_only_begun = run.uptime is not None and run.uptime < _LAST_TASKS_SECONDS
    if has_only_begun and not has_a_pace and run.tasks.unfinished <= _FEW_TASKS:
        return True
    lately = run.history.time_use
    rate = lately.succeeded / lately.seconds if lately.seconds else 0
    unseen = _LAST_TASKS_SECONDS
    if has_a_pace and (signs := [at for at in (run.observed.closed_at, run.observed.process_ended) if at]):
        unseen = min(unseen, _TIMES_THE_PACE * max(min(signs) - run.at, 1))
    return (run.tasks.waiting or 0) <= rate * unseen


def _is_settled(run: Run) -> bool:
    """A manager releases its workers as it closes down, and a batch system may kill them a moment before it."""
    log = run.log
    if log is None or run.source is not Source.LOG:
        return not _has_released_its_workers(run)
    if log.last_moment:
        return True
    closing = (log.last or 0) - CLOSING_SECONDS
    return not any(worker.left and worker.left >= closing for worker in log.workers.values())
