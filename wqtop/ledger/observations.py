"""All that is known of one manager, and how each kind of reading changes it."""

from typing import Literal

from msgspec.structs import replace

from wqtop.diagnosis.fit import fits
from wqtop.diagnosis.history import History, after_lists, after_summary
from wqtop.model import Factory, Fit, Lists, ListsReading, Manager, SummaryReading, Target, Trouble, Value

_OVERDUE_SECONDS = 20
_SLOW_SECONDS = 5
_WHOLE_SECONDS = 1.5  # lastheardfrom is rounded down


class Listing(Value, frozen=True):
    """What a catalog, or a file, says of a manager."""

    manager: Manager
    heard: float
    factories: tuple[Factory, ...] | None = None
    unique: bool = True
    """No other manager has its project name."""
    catalog: str | None = None
    """Where a worker must look for it, unless that is CCTools' default."""


class Observations(Value, frozen=True):
    key: str
    named: Target | None = None
    listing: Listing | None = None
    manager: Manager = Manager()
    source: Literal["live", "catalog", "file"] = "live"
    heard: float | None = None
    period: float | None = None
    lists: Lists = Lists()
    lists_heard: float | None = None
    tasks_heard: float | None = None
    clock_offset: float | None = None
    """The manager's clock less ours, once a list has shown it."""
    trouble: Trouble | None = None
    answered: bool = False
    named_at: float | None = None
    kept_us_waiting: bool = False
    """Its first answer was slow in coming, as from an application that seldom calls wait()."""
    closed: bool = False
    """It used to answer, and has refused a connection since."""
    fits: tuple[Fit, ...] = ()
    past: History = History()

    @property
    def list_readings(self) -> int:
        return self.past.list_readings

    def with_listing(self, listing: Listing, source: Literal["catalog", "file"] = "catalog") -> "Observations":
        return replace(self, listing=listing)._caught_up(source)

    def with_trouble(self, trouble: Trouble) -> "Observations":
        closed = self.closed or (self.answered and trouble.cause == "refused")
        return replace(self, trouble=trouble, closed=closed)._caught_up("catalog")

    def with_summary(self, reading: SummaryReading) -> "Observations":
        known = self._with_figures(reading.manager, reading.at, self.lists)
        if not self.answered and self.named_at is not None and reading.manager.dispatched:
            known = replace(known, kept_us_waiting=reading.at - self.named_at >= _SLOW_SECONDS)
        return replace(known, source="live", period=reading.period, trouble=None, answered=True, closed=False)

    def with_lists(self, reading: ListsReading) -> "Observations":
        lists, at = reading.lists, reading.at
        placed = fits(self.manager, lists)
        kept = lists.task_cost is not None and self.lists.tasks is not None  # rows that the user asked for stay
        return replace(
            self,
            lists=replace(lists, tasks=self.lists.tasks) if kept else lists,
            lists_heard=at,
            tasks_heard=self.tasks_heard if kept else at,
            clock_offset=self.clock_offset if lists.clock is None else lists.clock - at,
            trouble=None,
            fits=placed,
            past=after_lists(self.past, lists, placed, at),
        )

    def _caught_up(self, source: Literal["catalog", "file"]) -> "Observations":
        """Take the listing's figures if they are the newest, and direct readings are not about to replace them."""
        listing = self.listing
        if listing is None or listing.manager.record == self.manager.record:
            return self
        if self.heard is not None:
            if self.source == "live":
                margin = -_WHOLE_SECONDS if self.trouble else (self.period or 0) + _OVERDUE_SECONDS
                behind = (listing.manager.dispatched or 0) < (self.manager.dispatched or 0)
                if listing.heard < self.heard + margin or (behind and listing.manager.run == self.manager.run):
                    return self
            elif listing.heard < self.heard - _WHOLE_SECONDS:
                return self
        known = replace(self._with_figures(listing.manager, listing.heard, Lists()), source=source, period=None)
        if listing.manager.workers.connected and listing.heard > (self.heard or 0) + _OVERDUE_SECONDS:
            return replace(known, closed=False, answered=False)  # it lives on behind a port that has closed to us
        return known

    def _with_figures(self, manager: Manager, at: float, lists: Lists) -> "Observations":
        known = self
        if None not in (manager.started, self.manager.started) and manager.started != self.manager.started:
            known, lists = Observations(self.key, self.named, self.listing, trouble=self.trouble), Lists()
        past = after_summary(known.past, manager, at)
        return replace(known, manager=manager, heard=at, lists=lists, fits=fits(manager, lists), past=past)
