"""What each source has to say of a manager's figures, and which of them to go by."""

from msgspec.structs import replace

from wqtop.model import Factory, Manager, Source, Value
from wqtop.model.log import RunLog
from wqtop.model.rebuilt import manager_of

OVERDUE_SECONDS = 20
_ROUNDING_SECONDS = 1.5  # a record's time is rounded down


class Figures(Value, frozen=True):
    """A manager's summary as one source gave it."""

    manager: Manager = Manager()
    source: Source = Source.LIVE
    heard: float | None = None
    """When they were current. None before any source has spoken."""
    period: float | None = None
    """Seconds between direct readings, if they are spaced out beyond the interval."""


class Listing(Value, frozen=True):
    """What a catalog, or a file, says of a manager."""

    manager: Manager
    heard: float
    source: Source = Source.CATALOG
    factories: tuple[Factory, ...] | None = None
    unique: bool = True
    """No other manager has its project name."""
    catalog: str | None = None
    """Where a worker must look for it, unless that is CCTools' default."""


def newer_record(record: Figures | None, listing: Listing) -> Figures:
    """A backup catalog, or a second file, can be behind the one before."""
    if record is None:
        return Figures(listing.manager, listing.source, listing.heard)
    if listing.manager == record.manager or listing.heard < (record.heard or 0) - _ROUNDING_SECONDS:
        return record
    return Figures(listing.manager, listing.source, listing.heard)


def combine(
    answer: Figures | None, record: Figures | None, log: RunLog | None, log_heard: float | None, *, answers: bool
) -> Figures:
    """The manager's own answer comes first, its log second and a record last. `answers`: it can be asked."""
    wire = _newer(answer, record, answers=answers)
    if log is None or not _stands_in(log, wire, answers=answers):
        return wire
    return Figures(_with_identity(manager_of(log), wire.manager), Source.LOG, log_heard)


def _newer(answer: Figures | None, record: Figures | None, *, answers: bool) -> Figures:
    if answer is None:
        return record or Figures()
    if record is None or _is_behind(record.manager, answer.manager):
        return answer
    # While it answers, its next answer is about to replace whatever a record could add.
    margin = (answer.period or 0) + OVERDUE_SECONDS if answers else -_ROUNDING_SECONDS
    return record if (record.heard or 0) >= (answer.heard or 0) + margin else answer


def _is_behind(recorded: Manager, answered: Manager) -> bool:
    return recorded.run == answered.run and (recorded.dispatched or 0) < (answered.dispatched or 0)


def _stands_in(log: RunLog, wire: Figures, *, answers: bool) -> bool:
    """A part of a log counts too few tasks, so it serves only for lack of anything else, or to tell the end."""
    if wire.heard is None:
        return True
    if log.exited and log.progress is None:
        return True
    return log.whole and not answers


def _with_identity(rebuilt: Manager, told: Manager) -> Manager:
    """A log does not say whose run it is. Its first line is not the start time that the manager reports either."""
    return replace(
        rebuilt,
        record=told.record,
        project=told.project,
        owner=told.owner,
        engine=told.engine or rebuilt.engine,
        version=told.version or rebuilt.version,
        host=told.host,
        address=told.address,
        port=told.port or rebuilt.port,
        working_dir=told.working_dir,
        tls=told.tls,
        started=told.started,
        allocation=told.allocation,
    )
