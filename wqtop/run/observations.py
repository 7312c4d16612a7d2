"""All that has been observed of one manager, and how each kind of reading changes it."""

import math

from msgspec.structs import replace

from wqtop.model import (
    Factory,
    Lists,
    ListsReading,
    Manager,
    Source,
    SummaryReading,
    Target,
    Trouble,
    Value,
    WaitingGroup,
)
from wqtop.model.batch import Batch
from wqtop.model.local import LocalManager
from wqtop.model.log import LogReading, RunLog
from wqtop.model.quotes import OutputReading
from wqtop.model.views import ViewsReading
from wqtop.run import logged
from wqtop.run.history import History, after_lists, after_summary
from wqtop.run.placement import as_listed, groups_still_hold, waiting_groups

FRESH_SECONDS = 300
"""A running manager reports every minute, so an older record says little of the present."""
_OVERDUE_SECONDS = 20  # ten readings at the default interval
_ROUNDING_SECONDS = 1.5  # a record's time is rounded down
_SLOW_SECONDS = 5  # inside wait(), a manager answers within a second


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


class Observations(Value, frozen=True):
    """The newest observation from each source, and what follows from them together.

    Each `with_...` method stores one observation and ends in `_combined`.
    """

    key: str

    # From the user
    named: Target | None = None
    named_at: float | None = None

    # From a catalog or a file
    listing: Listing | None = None
    record: Figures | None = None
    """The newest listing's figures, which stay when the manager leaves the catalog."""

    # From the manager itself
    answer: Figures | None = None
    lists: Lists = Lists()
    lists_heard: float | None = None
    tasks_heard: float | None = None
    clock_offset: float | None = None
    """The manager's clock less ours, once a list has shown it."""
    trouble: Trouble | None = None
    answered: bool = False
    kept_us_waiting: bool = False
    """Its first answer was slow in coming, as from an application that seldom calls wait()."""
    closed_at: float | None = None
    """When it was found to refuse connections, where that cannot be a firewall's doing."""
    reports_while_closed: bool = False

    # From this machine
    process: LocalManager | None = None
    process_ended: float | None = None
    former_key: str | None = None
    """The key that it had until another run took its port."""
    log: RunLog | None = None
    log_heard: float | None = None
    log_says_alive: bool | None = None
    opened: bool = False
    """The user opened its log as a file."""
    batch: Batch = Batch()
    ended_in_measured_jobs: dict[str, int] = {}
    """By category: how many tasks had surely succeeded in the jobs that have a peak, when that was read."""
    output: OutputReading | None = None
    views: dict[str, ViewsReading] = {}
    """By `ViewsReading.job`."""

    # What follows
    figures: Figures = Figures()
    waiting: tuple[WaitingGroup, ...] = ()
    history: History = History()

    @property
    def manager(self) -> Manager:
        return self.figures.manager

    @property
    def source(self) -> Source:
        return self.figures.source

    @property
    def heard(self) -> float | None:
        return self.figures.heard

    @property
    def closed(self) -> bool:
        return self.closed_at is not None

    @property
    def list_readings(self) -> int:
        return self.history.list_readings

    @property
    def lists_lag(self) -> float:
        """Seconds by which the lists are older than the summary."""
        heard = self.heard or 0
        return max(heard - (self.lists_heard or heard), 0)

    @property
    def answers(self) -> bool:
        """Nothing says that it cannot be asked."""
        return self.trouble is None and self.process_ended is None and self.log_says_alive is not False

    @property
    def runs_here(self) -> bool:
        return self.process is not None and self.process_ended is None

    @property
    def has_a_stranger(self) -> bool:
        """Its port has answered as no manager, and nothing says that one has started there since."""
        if self.trouble is None or not self.trouble.stranger or (self.runs_here and self.answered):
            return False
        return (self.manager.started or 0) < self.trouble.at

    @property
    def was_never_a_manager(self) -> bool:
        """Its process only looked like a manager's."""
        return self.has_a_stranger and self.heard is None and self.named is None

    @property
    def gone_at(self) -> float | None:
        """When its process or its port was found gone."""
        return self.process_ended or self.closed_at

    def log_clock(self, at: float) -> float:
        """The time of the latest reading, by the manager's clock."""
        latest = max(self.log_heard or at, at) + (self.clock_offset or 0)
        return max(latest, (self.log and self.log.last) or 0)

    def with_name(self, target: Target, at: float) -> "Observations":
        return replace(self, named=self.named or target, named_at=at)

    def with_listing(self, listing: Listing) -> "Observations":
        record = self.record
        # A backup catalog, or a second file, can be behind the one before.
        is_behind = record is not None and listing.heard < (record.heard or 0) - _ROUNDING_SECONDS
        if record is None or (listing.manager != record.manager and not is_behind):
            record = Figures(listing.manager, listing.source, listing.heard)
        return replace(self, listing=listing, record=record)._combined()

    def with_trouble(self, trouble: Trouble) -> "Observations":
        can_be_reached = self.answered or (trouble.here and not self.reports_while_closed)
        if trouble.cause == "refused" and can_be_reached and not self.closed:
            return replace(self, trouble=trouble, closed_at=trouble.at)._combined()
        if trouble.cause in ("silent", "password"):  # something accepts connections there again
            return replace(self, trouble=trouble, closed_at=None)._combined()
        return replace(self, trouble=trouble)._combined()

    def with_process(self, process: LocalManager | None, at: float) -> "Observations":
        """None if no process holds its port now."""
        if process is None:
            return replace(self, process_ended=at)._combined() if self.runs_here else self
        if self.process and (self.process.pid != process.pid or (self.has_a_stranger and not self.runs_here)):
            return Observations(self.key, self.named, process=process, batch=self.batch)
        if process == self.process and self.runs_here:
            return self
        return replace(self, process=process, process_ended=None)

    def with_batch(self, batch: Batch) -> "Observations":
        if batch == self.batch:
            return self
        ended = self.ended_in_measured_jobs if batch.at == self.batch.at else self._ended_in(batch)
        return replace(self, batch=batch, ended_in_measured_jobs=ended)

    def _ended_in(self, batch: Batch) -> dict[str, int]:
        """Nothing tells which worker a job runs, or which categories a worker has finished. So the least is assumed."""
        done = sorted(worker.done or 0 for worker in self.lists.workers or ())
        unconnected = max(batch.count("running") - len(done), 0)
        measured = sum(job.peak is not None for job in batch.jobs) - unconnected
        elsewhere = (self.manager.tasks.done or 0) - sum(done[: max(measured, 0)])
        counts = {one.name: (one.tasks.succeeded or 0) - max(elsewhere, 0) for one in self.manager.categories}
        return {name: count for name, count in counts.items() if count > 0}

    def with_output(self, reading: OutputReading) -> "Observations":
        return replace(self, output=reading)

    def with_views(self, reading: ViewsReading) -> "Observations":
        return replace(self, views=self.views | {reading.job: reading})

    def with_log(self, reading: LogReading) -> "Observations":
        log = None if reading.is_outdated else reading.log
        observed = replace(self, log=log, log_heard=reading.at, log_says_alive=reading.alive)._combined()
        if observed.lists.task_cost is None:
            return observed
        return replace(observed, waiting=observed._placed(observed.manager, observed.lists))

    def with_summary(self, reading: SummaryReading) -> "Observations":
        answer = Figures(reading.manager, Source.LIVE, reading.at, reading.period)
        observed = replace(self, answer=answer, trouble=None, closed_at=None)._combined()
        if not self.answered and self.named_at is not None and reading.manager.dispatched:
            observed = replace(observed, kept_us_waiting=reading.at - self.named_at >= _SLOW_SECONDS)
        return replace(observed, answered=True)

    def with_lists(self, reading: ListsReading) -> "Observations":
        lists, at = reading.lists, reading.at
        placed = self._placed(self.manager, lists)
        keeps_tasks = lists.task_cost is not None and self.lists.tasks is not None  # the user asked for those rows
        return replace(
            self,
            lists=replace(lists, tasks=self.lists.tasks) if keeps_tasks else lists,
            lists_heard=at,
            tasks_heard=self.tasks_heard if keeps_tasks else at,
            clock_offset=self.clock_offset if lists.clock is None else lists.clock - at,
            trouble=None,
            waiting=placed,
            history=after_lists(self.history, lists, placed, at),
        )

    def _placed(self, manager: Manager, lists: Lists) -> tuple[WaitingGroup, ...]:
        """The waiting tasks. Where the task list was too long to fetch, the log gives their sizes."""
        if lists.task_cost is not None and self.log and self.log.whole:
            lists = replace(lists, groups=as_listed(self.log.groups, manager))
        return waiting_groups(manager, lists)

    def _combined(self) -> "Observations":
        figures = self._best_figures()
        if figures is self.figures or figures.heard is None:
            return self
        began_after_its_end = (figures.manager.started or 0) > (self.process_ended or math.inf)
        if began_after_its_end or has_restarted(self.manager, figures.manager):
            answer = self.answer if self.answer and self.answer.manager.run == figures.manager.run else None
            return replace(self._restarted(), answer=answer)._combined()
        observed = self._with_figures(figures, figures.heard)
        is_later = figures.heard > (self.heard or 0) + _OVERDUE_SECONDS
        if figures.source.is_record and is_later and figures.manager.workers.connected:  # so it is no last record
            return replace(observed, closed_at=None, answered=False, reports_while_closed=self.closed)
        return observed

    def _with_figures(self, figures: Figures, heard: float) -> "Observations":
        # A log counts in other ways than the manager, so the counts of one cannot be compared with the other's.
        is_comparable = (figures.source is Source.LOG) == (self.source is Source.LOG)
        history = after_summary(self.history if is_comparable else History(), figures.manager, heard)
        if figures.source is Source.LOG and self.log:
            return replace(self, figures=figures, history=history)._with_lists_of_log(self.log, heard)
        lists = self.lists if figures.source is Source.LIVE and is_comparable else Lists()
        is_unchanged = lists is self.lists and groups_still_hold(self.manager, figures.manager, lists)
        placed = self.waiting if is_unchanged else self._placed(figures.manager, lists)
        return replace(self, figures=figures, lists=lists, waiting=placed, history=history)

    def _with_lists_of_log(self, log: RunLog, at: float) -> "Observations":
        log, has_ended = self._as_it_stood(log), self._is_over(log)
        lists = Lists(tuple(map(logged.worker, log.connected)), log.groups, clock=log.last if has_ended else at)
        placed = waiting_groups(self.manager, lists)
        return replace(
            self, lists=lists, lists_heard=at, waiting=placed, history=after_lists(self.history, lists, placed, at)
        )

    def _is_over(self, log: RunLog) -> bool:
        return log.exited or self.log_says_alive is False or self.process_ended is not None

    def _as_it_stood(self, log: RunLog) -> RunLog:
        return log.before_closing() if self._is_over(log) else log

    def _restarted(self) -> "Observations":
        """Without what was observed of the run before."""
        return Observations(
            self.key,
            self.named,
            listing=self.listing,
            record=self.record,
            trouble=self.trouble,
            process=self.process if self.runs_here else None,
            batch=self.batch,
        )

    def _best_figures(self) -> Figures:
        """The manager's own answer comes first, its log second and a record last."""
        wire, log = self._newer_of_answer_and_record(), self.log
        if log is None:
            return wire
        # A part of a log counts too few tasks, so it serves only for lack of anything else, or to tell the end.
        tells_the_end = log.exited and log.progress is None
        if wire.heard is None or tells_the_end or (log.whole and not self.answers):
            return Figures(logged.summary(self._as_it_stood(log), wire.manager), Source.LOG, self.log_heard)
        if wire.manager.is_counted and log.whole:  # the lists lack all that has ended
            of_log = logged.summary(log, wire.manager)
            return replace(wire, manager=replace(of_log, blocked_hosts=wire.manager.blocked_hosts))
        return wire

    def _newer_of_answer_and_record(self) -> Figures:
        answer, record = self.answer, self.record
        if answer is None or record is None:
            return answer or record or Figures()
        is_same_run = record.manager.run == answer.manager.run
        if is_same_run and (record.manager.dispatched or 0) < (answer.manager.dispatched or 0):
            return answer
        # While it answers, its next answer is about to replace whatever a record could add.
        margin = (answer.period or 0) + _OVERDUE_SECONDS if self.answers else -_ROUNDING_SECONDS
        return record if (record.heard or 0) >= (answer.heard or 0) + margin else answer


def has_restarted(earlier: Manager, later: Manager) -> bool:
    """Whether another run has taken the same address and port."""
    return None not in (earlier.started, later.started) and earlier.started != later.started
