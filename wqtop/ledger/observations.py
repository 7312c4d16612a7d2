"""All that has been observed of one manager, and how each kind of reading changes it."""

from msgspec.structs import replace

from wqtop.diagnosis.fit import fits, fits_still_hold
from wqtop.diagnosis.history import History, after_lists, after_summary
from wqtop.ledger.combine import OVERDUE_SECONDS, Figures, Listing, combine, newer_record
from wqtop.ledger.identity import has_restarted
from wqtop.model import Fit, Lists, ListsReading, Manager, Source, SummaryReading, Target, Trouble, Value
from wqtop.model.batch import Batch
from wqtop.model.local import LocalManager
from wqtop.model.log import LogReading, RunLog
from wqtop.model.rebuilt import lists_of

_SLOW_SECONDS = 5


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
    log: RunLog | None = None
    log_heard: float | None = None
    log_says_alive: bool | None = None
    opened: bool = False
    """The user opened its log as a file."""
    batch: Batch = Batch()

    # What follows
    figures: Figures = Figures()
    fits: tuple[Fit, ...] = ()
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
    def answers(self) -> bool:
        """Nothing says that it cannot be asked."""
        return self.trouble is None and self.process_ended is None and self.log_says_alive is not False

    @property
    def runs_here(self) -> bool:
        return self.process is not None and self.process_ended is None

    def with_name(self, target: Target, at: float) -> "Observations":
        return replace(self, named=self.named or target, named_at=at)

    def with_listing(self, listing: Listing) -> "Observations":
        return replace(self, listing=listing, record=newer_record(self.record, listing))._combined()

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
        if self.process and self.process.pid != process.pid:
            return replace(self._restarted(), process=process, process_ended=None, record=None, trouble=None)
        if process == self.process and self.runs_here:
            return self
        return replace(self, process=process, process_ended=None)

    def with_batch(self, batch: Batch) -> "Observations":
        return self if batch == self.batch else replace(self, batch=batch)

    def with_log(self, reading: LogReading) -> "Observations":
        return replace(self, log=reading.log, log_heard=reading.at, log_says_alive=reading.alive)._combined()

    def with_summary(self, reading: SummaryReading) -> "Observations":
        answer = Figures(reading.manager, Source.LIVE, reading.at, reading.period)
        observed = replace(self, answer=answer, trouble=None, closed_at=None)._combined()
        if not self.answered and self.named_at is not None and reading.manager.dispatched:
            observed = replace(observed, kept_us_waiting=reading.at - self.named_at >= _SLOW_SECONDS)
        return replace(observed, answered=True)

    def with_lists(self, reading: ListsReading) -> "Observations":
        lists, at = reading.lists, reading.at
        placed = fits(self.manager, lists)
        keeps_tasks = lists.task_cost is not None and self.lists.tasks is not None  # the user asked for those rows
        return replace(
            self,
            lists=replace(lists, tasks=self.lists.tasks) if keeps_tasks else lists,
            lists_heard=at,
            tasks_heard=self.tasks_heard if keeps_tasks else at,
            clock_offset=self.clock_offset if lists.clock is None else lists.clock - at,
            trouble=None,
            fits=placed,
            history=after_lists(self.history, lists, placed, at),
        )

    def _combined(self) -> "Observations":
        figures = combine(self.answer, self.record, self.log, self.log_heard, answers=self.answers)
        if figures is self.figures or figures.heard is None:
            return self
        if has_restarted(self.manager, figures.manager):
            answer = self.answer if self.answer and self.answer.manager.run == figures.manager.run else None
            return replace(self._restarted(), answer=answer)._combined()
        observed = self._with_figures(figures, figures.heard)
        if self._lives_behind_a_closed_port(figures):
            return replace(observed, closed_at=None, answered=False, reports_while_closed=self.closed)
        return observed

    def _with_figures(self, figures: Figures, heard: float) -> "Observations":
        # A log counts in other ways than the manager, so the counts of one cannot be compared with the other's.
        is_comparable = figures.source.is_rebuilt == self.source.is_rebuilt
        history = after_summary(self.history if is_comparable else History(), figures.manager, heard)
        if figures.source.is_rebuilt and self.log:
            return replace(self, figures=figures, history=history)._with_lists_of_log(self.log, heard)
        lists = self.lists if figures.source.is_direct and is_comparable else Lists()
        is_unchanged = lists is self.lists and fits_still_hold(self.manager, figures.manager, lists)
        placed = self.fits if is_unchanged else fits(figures.manager, lists)
        return replace(self, figures=figures, lists=lists, fits=placed, history=history)

    def _with_lists_of_log(self, log: RunLog, at: float) -> "Observations":
        has_ended = log.exited or self.log_says_alive is False or self.process_ended is not None
        lists = lists_of(log, None if has_ended else at)
        placed = fits(self.manager, lists)
        return replace(
            self, lists=lists, lists_heard=at, fits=placed, history=after_lists(self.history, lists, placed, at)
        )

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

    def _lives_behind_a_closed_port(self, figures: Figures) -> bool:
        """A later record that still shows workers is no last one."""
        is_later = (figures.heard or 0) > (self.heard or 0) + OVERDUE_SECONDS
        return figures.source.is_record and is_later and bool(figures.manager.workers.connected)
