"""Readings in, Snapshots out. It has no clock and does no I/O, so a recording replays to the same verdicts."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from wqtop import key_priority
from wqtop.diagnosis.rules.contact import FRESH_SECONDS
from wqtop.diagnosis.verdict import Verdict, judge
from wqtop.ledger import roster, status, trend
from wqtop.ledger.events import Announced, events
from wqtop.ledger.observations import Listing, Observations
from wqtop.ledger.options import Options
from wqtop.model import (
    CatalogReading,
    Depth,
    Event,
    Factory,
    Fault,
    FileReading,
    ListsReading,
    Manager,
    Named,
    Reading,
    Snapshot,
    Status,
    SummaryReading,
    Trouble,
    Value,
)
from wqtop.model.reading import CATALOG_PORT, PUBLIC_CATALOGS

MAX_EVENTS = 1000
_OPENING_SECONDS = 10
_STILL_ANSWERING_SECONDS = 120
_DEFAULT_CATALOGS = {f"{host}:{CATALOG_PORT}" for host in PUBLIC_CATALOGS}


class Entry(Value, frozen=True):
    observed: Observations
    verdict: Verdict
    status: Status
    told: Announced


class Ledger:
    def __init__(self, options: Options, start: float) -> None:
        self.entries: dict[str, Entry] = {}
        self.event_count = 0
        self._options = options
        self._start = start
        self._faults: dict[str, tuple[Fault, ...]] = {}
        self._events: list[Event] = []
        self._catalog = str(options.catalogs[0]) if options.catalogs else None
        self._catalog_heard: float | None = None
        self._answered = False
        self._snapshot: Snapshot | None = None

    def copy(self) -> "Ledger":
        twin = copy.copy(self)
        twin.entries, twin._faults, twin._events = dict(self.entries), dict(self._faults), list(self._events)
        return twin

    def apply(self, reading: Reading) -> None:
        self._snapshot = None
        entry = self.entries.get(reading.source)
        match reading:
            case CatalogReading():
                self._read_catalog(reading)
            case FileReading():
                self._read_file(reading)
            case Named():
                if reading.source != str(reading.target):
                    self.entries.pop(str(reading.target), None)  # it stood there while its name did not resolve
                known = entry.observed if entry else Observations(reading.source)
                self._file(replace(known, named=known.named or reading.target, named_at=reading.at), reading.at)
            case SummaryReading() if entry:
                self._answered = True
                self._read_summary(entry.observed, reading)
            case ListsReading() if entry and entry.observed.answered:
                self._file(entry.observed.with_lists(reading), reading.at)
            case Trouble() if entry:
                self._file(entry.observed.with_trouble(reading), reading.at)

    def complain(self, source: str, message: str | None) -> None:
        """Report, or with None withdraw, a fault that is no reading's."""
        faults = (Fault(source, message),) if message else ()
        if self._faults.get(source, ()) != faults:
            self._faults[source], self._snapshot = faults, None

    def snapshot(self, at: float) -> Snapshot:
        if self._snapshot is None:
            del self._events[:-MAX_EVENTS]
            entries = [entry for entry in self.entries.values() if self._is_shown(entry.observed)]
            listings = ((entry.observed.key, entry.observed.listing) for entry in entries)
            upstream = {key: one.manager.upstream for key, one in listings if one and one.manager.upstream}
            managers = roster.arranged((entry.status for entry in entries), upstream)
            self._snapshot = Snapshot(
                at=at,
                managers=managers,
                totals=roster.totals(managers),
                errors=(*(fault for faults in self._faults.values() for fault in faults), *_contact_faults(entries)),
                events=tuple(self._events),
                event_count=self.event_count,
                catalog=self._catalog,
                catalog_heard=self._catalog_heard,
                answered=self._answered,
            )
        return replace(self._snapshot, at=at)

    def _is_shown(self, observed: Observations) -> bool:
        projects = self._options.projects
        if projects is None or observed.named in self._options.pinned:
            return True
        return projects.fullmatch(observed.manager.project or "") is not None

    def _file(self, observed: Observations, at: float) -> None:
        """Judge a observed afresh and keep the result."""
        before = self.entries.get(observed.key)
        same_run = before is not None and before.observed.past.first_seen == observed.past.first_seen
        evidence = status.evidence(observed, self._options, self._catalog_heard)
        verdict = judge(evidence, before.verdict if before and same_run else None)
        history = before.status.trend if before else ()
        if verdict.depth is not Depth.NOTHING:
            then = before.observed.manager.tasks.succeeded if before and same_run else None
            new = 0 if then is None else (evidence.tasks.succeeded or 0) - then
            history = trend.extended(history, observed.past.at, evidence.tasks, observed.manager.workers.connected, new)
        shown = status.status(observed, evidence, verdict, history, self._options.user)
        news = at - self._start > _OPENING_SECONDS or (
            before is not None and any(o.witnessed for o in verdict.onsets.values())
        )
        told, happened = events(
            before.told if before else Announced(), before.status if before else None, shown, at, self._options, news
        )
        self.entries[observed.key] = Entry(observed, verdict, shown, told)
        if self._is_shown(observed):
            self._events += happened
            self.event_count += len(happened)

    def _read_summary(self, observed: Observations, reading: SummaryReading) -> None:
        """A named manager may turn out to be one that is listed under another of its addresses."""
        run = reading.manager.run
        if (named := observed.named) and run and run != observed.manager.run:
            twins = [one.observed for one in self.entries.values() if one.observed.manager.run == run]
            for twin in twins:
                if twin.named is None:
                    del self.entries[twin.key]
                    observed = observed.with_listing(twin.listing) if twin.listing else observed
                elif twin.named.port == named.port:
                    del self.entries[observed.key]
                    return
        self._file(observed.with_summary(reading), reading.at)

    def _read_catalog(self, reading: CatalogReading) -> None:
        self._faults["catalog"] = tuple(Fault(*fault) for fault in reading.faults)
        self._catalog = self._catalog or reading.source
        if reading.clock is None:
            return
        at, clock = reading.at, reading.clock
        self._answered, self._catalog, self._catalog_heard = True, reading.source, at
        named = {one.observed.manager.run: key for key, one in self.entries.items() if one.observed.named}
        listed = set()
        private = None if reading.source in _DEFAULT_CATALOGS else reading.source
        serving = _factories(factory for factory in reading.factories if _is_fresh(factory, clock))
        names = Counter((one.project, one.engine) for one in reading.managers if _is_fresh(one, clock))
        for manager in reading.managers:
            key_priority.pause_for_keys()
            key = (manager.run and named.get(manager.run)) or manager.key or ""
            listed.add(key)
            before = self.entries.get(key)
            earlier = before.observed.listing if before else None
            unchanged = earlier is not None and earlier.manager.record == manager.record
            heard = earlier.heard if earlier and unchanged else at - max(clock - (manager.reported or clock), 0)
            listing = Listing(manager, heard, serving(manager), names[manager.project, manager.engine] <= 1, private)
            if not before or listing != earlier or before.told.undecided or at - heard > FRESH_SECONDS:
                self._file((before.observed if before else Observations(key)).with_listing(listing), at)
        for key in self.entries.keys() - listed:
            self._unlist(self.entries[key].observed, at)

    def _unlist(self, observed: Observations, at: float) -> None:
        if observed.trouble:
            answering = observed.trouble.cause == "silent"
        else:
            overdue = at - (observed.heard or 0) - (observed.period or 0)
            answering = observed.source == "live" and overdue < _STILL_ANSWERING_SECONDS
        if not observed.named and not answering:
            del self.entries[observed.key]
        elif observed.listing:
            self._file(replace(observed, listing=None), at)

    def _read_file(self, reading: FileReading) -> None:
        """Records of one manager, saved at different times, are its successive readings."""
        self._faults[reading.source] = tuple(Fault(reading.source, fault) for fault in reading.faults)
        self._answered |= bool(reading.managers) or not reading.faults
        serving = _factories(reading.factories)
        for manager in sorted(reading.managers, key=lambda manager: manager.reported or 0):
            key = manager.key or f"{reading.source} #{len(self.entries) + 1}"
            listing = Listing(manager, manager.reported or reading.at, serving(manager) if reading.factories else None)
            observed = self.entries[key].observed if key in self.entries else Observations(key)
            self._file(observed.with_listing(listing, "file"), reading.at)


def _is_fresh(record: Manager | Factory, clock: float) -> bool:
    return clock - (record.reported or clock) <= FRESH_SECONDS


def _factories(factories: Iterable[Factory]) -> Callable[[Manager], tuple[Factory, ...]]:
    """By the managers that each factory says it serves: its regex comes from the network, and is never run."""
    serving: dict[tuple[str, str | None, int | None], list[Factory]] = {}
    for factory in factories:
        for project, port in set(factory.serves):
            serving.setdefault((factory.engine, project, port), []).append(factory)
    return lambda manager: tuple(serving.get((manager.engine or "", manager.project, manager.port), ()))


def _contact_faults(entries: list[Entry]) -> Iterable[Fault]:
    for entry in entries:
        observed = entry.observed
        if observed.trouble:
            yield Fault(str(observed.named or observed.key), observed.trouble.message)
        yield from (Fault(str(observed.named or observed.key), fault) for fault in observed.lists.faults)
