"""All that has been observed of one manager, and how each kind of reading changes it."""

from msgspec.structs import replace

from wqtop.diagnosis.fit import fits
from wqtop.diagnosis.history import History, after_lists, after_summary
from wqtop.ledger.combine import OVERDUE_SECONDS, Figures, Listing, combine, newer_record
from wqtop.ledger.identity import has_restarted
from wqtop.model import Fit, Lists, ListsReading, Manager, Source, SummaryReading, Target, Trouble, Value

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
    closed: bool = False
    """It used to answer, and has refused a connection since."""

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
    def list_readings(self) -> int:
        return self.history.list_readings

    @property
    def past(self) -> History:
        return self.history

    def with_name(self, target: Target, at: float) -> "Observations":
        return replace(self, named=self.named or target, named_at=at)

    def with_listing(self, listing: Listing) -> "Observations":
        return replace(self, listing=listing, record=newer_record(self.record, listing))._combined()

    def with_trouble(self, trouble: Trouble) -> "Observations":
        closed = self.closed or (self.answered and trouble.cause == "refused")
        return replace(self, trouble=trouble, closed=closed)._combined()

    def with_summary(self, reading: SummaryReading) -> "Observations":
        answer = Figures(reading.manager, Source.LIVE, reading.at, reading.period)
        observed = replace(self, answer=answer, trouble=None)._combined()
        if not self.answered and self.named_at is not None and reading.manager.dispatched:
            observed = replace(observed, kept_us_waiting=reading.at - self.named_at >= _SLOW_SECONDS)
        return replace(observed, answered=True, closed=False)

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
        figures = combine(self.answer, self.record, answers=self.trouble is None)
        if figures is self.figures or figures.heard is None:
            return self
        observed = self._restarted(figures) if has_restarted(self.manager, figures.manager) else self
        if self._lives_behind_a_closed_port(figures):
            observed = replace(observed, closed=False, answered=False)
        lists = observed.lists if figures.source.is_direct else Lists()
        return replace(
            observed,
            figures=figures,
            lists=lists,
            fits=fits(figures.manager, lists),
            history=after_summary(observed.history, figures.manager, figures.heard),
        )

    def _restarted(self, figures: Figures) -> "Observations":
        answer = figures if figures.source.is_direct else None
        return Observations(
            self.key, self.named, listing=self.listing, record=self.record, answer=answer, trouble=self.trouble
        )

    def _lives_behind_a_closed_port(self, figures: Figures) -> bool:
        """A later record that still shows workers is no last one."""
        is_later = (figures.heard or 0) > (self.heard or 0) + OVERDUE_SECONDS
        return figures.source.is_record and is_later and bool(figures.manager.workers.connected)
