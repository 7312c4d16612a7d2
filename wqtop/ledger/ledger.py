"""The list of managers, kept up to date reading by reading."""

import copy
import dataclasses
from collections.abc import Iterator

from msgspec.structs import replace

from wqtop.ledger import identity, roster
from wqtop.ledger.entry import Entry, judged
from wqtop.ledger.identity import ThisMachine, candidate_of
from wqtop.ledger.snapshot import Event, Fault, Snapshot
from wqtop.model import CatalogReading, FileReading, ListsReading, Named, Reading, Source, SummaryReading, Trouble
from wqtop.model.batch import BatchReading
from wqtop.model.local import ProcessesReading
from wqtop.model.log import LogReading
from wqtop.model.options import Options
from wqtop.model.quotes import OutputReading
from wqtop.model.views import ViewsReading
from wqtop.run.merge import merge
from wqtop.run.observations import FRESH_SECONDS, Listing, Observations

MAX_EVENTS = 1000


class Ledger:
    """Takes readings of any source, judges each manager that they concern, and gives Snapshots of the result.

    Time comes only from the readings, so the same readings always give the same verdicts and events.
    """

    def __init__(self, options: Options, start: float) -> None:
        self.entries: dict[str, Entry] = {}
        self.event_count = 0
        self._options = options
        self._start = start
        self._faults: dict[str, tuple[Fault, ...]] = {}
        self._events: list[Event] = []
        self._events_shown = 0
        self._catalog = str(options.catalogs[0]) if options.catalogs else None
        self._catalog_heard: float | None = None
        self._answered = False
        self._displaced_count = 0
        self._machine = ThisMachine()
        self._matches_are_outdated = False
        self._snapshot: Snapshot | None = None

    def copy(self) -> "Ledger":
        other = copy.copy(self)
        other.entries, other._faults, other._events = dict(self.entries), dict(self._faults), list(self._events)
        return other

    def apply(self, reading: Reading) -> None:
        self._snapshot = None
        match reading:
            case CatalogReading():
                self._read_catalog(reading)
            case FileReading():
                self._read_file(reading)
            case Named():
                self._read_name(reading)
            case ProcessesReading():
                self._read_processes(reading)
            case BatchReading():
                self._read_batch(reading)
            case _ if reading.source in self.entries:
                self._read_of_manager(self.entries[reading.source].observed, reading)
            case LogReading():
                self._read_of_manager(Observations(reading.source, opened=True), reading)
        if self._matches_are_outdated:
            self._match_jobs(reading.at)

    def complain(self, source: str, message: str | None) -> None:
        """Show a fault that no reading carries, such as a full disk. None withdraws it."""
        faults = (Fault(source, message),) if message else ()
        if self._faults.get(source, ()) != faults:
            self._faults[source], self._snapshot = faults, None

    def snapshot(self, at: float) -> Snapshot:
        if self._snapshot is None:
            unseen, self._events_shown = self.event_count - self._events_shown, self.event_count
            del self._events[: -max(MAX_EVENTS, unseen)]  # each is in one Snapshot at least
            entries = [entry for entry in self.entries.values() if self._is_shown(entry.observed)]
            managers = roster.arranged(entries)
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
                untied_jobs=self._machine.jobs.unmatched,
            )
        return replace(self._snapshot, at=at)

    def _is_shown(self, observed: Observations) -> bool:
        if observed.was_never_a_manager:
            return False
        projects = self._options.projects
        if projects is None or observed.named in self._options.pinned:
            return True
        return projects.matches(observed.manager.project or "")

    def _observed(self, key: str) -> Observations:
        return self.entries[key].observed if key in self.entries else Observations(key)

    def _all_observed(self) -> Iterator[Observations]:
        return (entry.observed for entry in self.entries.values())

    def _judge(self, observed: Observations, at: float) -> None:
        before, observed = self.entries.get(observed.key), self._machine.added_to(observed, at)
        if before and identity.awaits_next_scan(before.observed, observed, at):
            observed = replace(before.observed, closed_at=before.observed.closed_at or at)
        elif before and before.status.run.mine and identity.is_another_run(before.observed, observed):
            self._move_to_own_key(before, at)
            before = None if before.observed.process else before  # only processes tell a restart from a newcomer
        entry, happened = judged(merge(observed, self._options, self._catalog_heard), before, at, self._start)
        self.entries[observed.key] = entry
        self._drop_duplicate(observed)
        if self._machine.starts_workers and candidate_of(before) != candidate_of(entry):
            self._matches_are_outdated = True
        if happened and self._is_shown(observed):
            self._events += happened
            self.event_count += len(happened)

    def _move_to_own_key(self, entry: Entry, at: float) -> None:
        """Keep an ended run on the list, under a new key, once another run has taken its port."""
        self._displaced_count += 1
        observed = identity.displaced(entry.observed, self._displaced_count, at)
        self.entries[observed.key] = entry
        self._judge(observed, at)
        self._forget_long_ended()

    def _forget_long_ended(self) -> None:
        for key in identity.long_ended(self._all_observed()):
            del self.entries[key]

    def _drop_duplicate(self, observed: Observations) -> None:
        key = identity.duplicate_key(observed)
        if key and key in self.entries and not (self._observed(key).named or self._observed(key).listing):
            del self.entries[key]

    def _read_processes(self, reading: ProcessesReading) -> None:
        self._matches_are_outdated = self._machine.starts_workers or bool(reading.factories)
        self._machine = dataclasses.replace(self._machine, processes=reading)
        self._rejudge_changed_managers(reading.at)
        if not reading.lists_managers:
            return
        self._answered |= bool(reading.managers)
        listed = {observed.process for observed in self._all_observed() if observed.runs_here}
        for process in reading.managers:
            if process not in listed:
                self._judge(self._observed(process.key), reading.at)
        self._forget_long_ended()

    def _read_batch(self, reading: BatchReading) -> None:
        self._faults["scheduler"] = tuple(Fault(reading.source, fault) for fault in reading.faults)
        self._machine = dataclasses.replace(self._machine, batch=reading)
        self._matches_are_outdated = True

    def _match_jobs(self, at: float) -> None:
        self._machine = self._machine.with_jobs_matched(self.entries.values())
        self._rejudge_changed_managers(at)
        self._matches_are_outdated = False

    def _rejudge_changed_managers(self, at: float) -> None:
        """Judge again each manager whose process or batch jobs have changed."""
        for observed in list(self._all_observed()):
            if observed.key in self.entries and self._machine.added_to(observed, at) is not observed:
                self._judge(observed, at)

    def _read_name(self, reading: Named) -> None:
        if reading.source != str(reading.target):
            self.entries.pop(str(reading.target), None)  # it stood there while its name did not resolve
        self._judge(self._observed(reading.source).with_name(reading.target, reading.at), reading.at)

    def _read_of_manager(self, observed: Observations, reading: Reading) -> None:
        match reading:
            case SummaryReading():
                self._read_summary(observed, reading)
            case ListsReading() if observed.answered and not observed.closed:
                self._judge(observed.with_lists(reading), reading.at)
            case Trouble():
                self._judge(observed.with_trouble(reading), reading.at)
            case LogReading():
                self._answered = True
                writer = identity.writer_of(reading.log, observed, self._all_observed())
                self._judge(writer.with_log(reading), reading.at)
            case ViewsReading():
                self._judge(observed.with_views(reading), reading.at)
            case OutputReading():
                self._judge(observed.with_output(reading), reading.at)

    def _read_summary(self, observed: Observations, reading: SummaryReading) -> None:
        self._answered = True
        for twin in identity.same_manager_elsewhere(observed, reading.manager, self._all_observed()):
            if identity.is_named_twice(observed, twin):
                del self.entries[observed.key]
                return
            if twin.named is None:
                del self.entries[twin.key]
                observed = observed.with_listing(twin.listing) if twin.listing else observed
        self._judge(observed.with_summary(reading), reading.at)

    def _read_catalog(self, reading: CatalogReading) -> None:
        self._faults["catalog"] = tuple(Fault(*fault) for fault in reading.faults)
        self._catalog = self._catalog or reading.source
        for entry in [entry for entry in self.entries.values() if entry.announced.held_back_since]:
            self._judge(entry.observed, reading.at)  # what it waits for may never come
        if reading.clock is None:
            return
        self._answered, self._catalog, self._catalog_heard = True, reading.source, reading.at
        keys = identity.keys_of_our_own(self._all_observed())
        unlisted = set(self.entries)
        for listing in identity.catalog_listings(reading, reading.clock):
            key = identity.key_of(listing.manager, keys, self._machine.addresses)
            unlisted.discard(key)
            self._enter_listing(key, listing, reading.at)
        for key in unlisted & self.entries.keys():
            self._remove_listing(self.entries[key].observed, reading.at)

    def _enter_listing(self, key: str, listing: Listing, at: float) -> None:
        """Enter a catalog's record. Most are as they were last time, and need no new verdict."""
        observed = self._observed(key)
        if observed.listing and observed.listing.manager == listing.manager:
            listing = replace(listing, heard=observed.listing.heard)
        is_aging = at - listing.heard > FRESH_SECONDS
        is_gone = observed.closed or observed.process_ended is not None
        if listing != observed.listing or is_aging or is_gone or self.entries[key].announced.undecided:
            self._judge(observed.with_listing(listing), at)

    def _remove_listing(self, observed: Observations, at: float) -> None:
        if not identity.outlives_its_record(observed, at):
            del self.entries[observed.key]
        elif observed.listing and observed.listing.source is not Source.FILE:
            self._judge(replace(observed, listing=None), at)

    def _read_file(self, reading: FileReading) -> None:
        self._faults[reading.source] = tuple(Fault(reading.source, fault) for fault in reading.faults)
        self._answered |= bool(reading.managers) or not reading.faults
        for listing in identity.file_listings(reading):
            key = listing.manager.key or f"{reading.source} #{len(self.entries) + 1}"
            self._judge(self._observed(key).with_listing(listing), reading.at)


def _contact_faults(entries: list[Entry]) -> Iterator[Fault]:
    """A fault for each manager that could not be asked, or whose lists could not be read."""
    for entry in entries:
        observed = entry.observed
        if observed.former_key:
            continue
        # No source has failed where its log stands in, or where it was our own and has ended.
        is_explained = observed.source is Source.LOG or (entry.status.ended and observed.process is not None)
        if observed.trouble and not is_explained:
            yield Fault(str(observed.named or observed.key), observed.trouble.message)
        yield from (Fault(str(observed.named or observed.key), fault) for fault in observed.lists.faults)
