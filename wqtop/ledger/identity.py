"""Which readings are of the same manager, and when a manager leaves the list."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from msgspec import structs

from wqtop.ledger.entry import Entry
from wqtop.model import CatalogReading, Factory, FileReading, Manager, Source
from wqtop.model.batch import BatchReading
from wqtop.model.local import LocalManager, ProcessesReading
from wqtop.model.log import RunLog
from wqtop.model.manager import split_endpoint
from wqtop.model.reading import CATALOG_PORT, PUBLIC_CATALOGS
from wqtop.run.job_matching import Candidate, JobMatches, is_here, match_jobs
from wqtop.run.observations import FRESH_SECONDS, Listing, Observations, has_restarted

_STILL_ANSWERING_SECONDS = 120  # two of the reports that a manager sends to its catalog
_ENDED_KEPT = 100  # bounds the memory of a screen that is left open for weeks
_NEXT_SCAN_SECONDS = 10  # two scans of the processes, and some slack

_PUBLIC = {f"{host}:{CATALOG_PORT}" for host in PUBLIC_CATALOGS}


def key_of(manager: Manager, keys: dict[object, str], own_addresses: Collection[str]) -> str:
    """The key for a catalog's record. A manager that we know at another address keeps the key that it has."""
    if manager.run in keys:
        return keys[manager.run]
    if manager.port in keys and is_here(manager.address or "", own_addresses):
        return keys[manager.port]
    return manager.key or ""


def keys_of_our_own(known: Iterable[Observations]) -> dict[object, str]:
    """The keys of managers that were named or found here: by `Manager.run` and, on this machine, also by port."""
    keys: dict[object, str] = {}
    for one in known:
        if one.manager.run and (one.named or one.process or one.former_key):
            keys[one.manager.run] = one.key
        if one.process and one.process.port and not one.former_key:
            keys[one.process.port] = one.key
    return keys


def duplicate_key(observed: Observations) -> str | None:
    """The key of a second row that this manager's process may have got before the two were known to be one."""
    process = observed.process
    return process.key if process and process.key != observed.key and not observed.former_key else None


def is_another_run(before: Observations, now: Observations) -> bool:
    """Whether a later run has taken the port. A process that replaces its own manager is still the same run."""
    if before.process:
        return now.process is None or now.process.pid != before.process.pid
    is_later = (now.manager.started or 0) > (before.manager.started or 0)
    return has_restarted(before.manager, now.manager) and is_later and now.source is not Source.FILE


def awaits_next_scan(before: Observations, now: Observations, at: float) -> bool:
    """Whether another manager answers at a process's port, and no scan has had time to show whose it is."""
    has_same_process = before.runs_here and before.process == now.process
    is_recent = at - (before.closed_at or at) < _NEXT_SCAN_SECONDS
    return has_same_process and is_recent and has_restarted(before.manager, now.manager)


def displaced(observed: Observations, number: int, at: float) -> Observations:
    """An ended run under a new key. Its old key stays with the port, which another run has taken."""
    ended = observed.with_process(None, at) if observed.process else structs.replace(observed, process_ended=at)
    return structs.replace(ended, key=f"{observed.key} #{number}", former_key=observed.key, named=None, listing=None)


def writer_of(log: RunLog, source: Observations, known: Iterable[Observations]) -> Observations:
    """The run that wrote a log. One that lost its port while the log was being read is no longer its `source`."""

    def wrote_it(one: Observations) -> bool:
        return one.process.pid == log.pid if one.process else one.log is not None and one.log.started == log.started

    if source.opened or wrote_it(source):
        return source
    return next((one for one in known if one.former_key == source.key and wrote_it(one)), source)


def long_ended(known: Iterable[Observations]) -> list[str]:
    """The keys of the ended runs of this machine, other than the newest `_ENDED_KEPT`."""
    ended = [one for one in known if one.process_ended is not None and not one.named and not one.listing]
    ended.sort(key=lambda one: one.process_ended or 0)
    return [one.key for one in ended[:-_ENDED_KEPT]]


def same_manager_elsewhere(
    observed: Observations, answer: Manager, known: Iterable[Observations]
) -> list[Observations]:
    """The entries that a named manager turns out to be, once its answer has told who it is."""
    if not observed.named or answer.run in (None, observed.manager.run):
        return []
    return [one for one in known if one.manager.run == answer.run]


def is_named_twice(observed: Observations, twin: Observations) -> bool:
    """Whether the user named one manager twice. With different ports one is a tunnel, which can fail on its own."""
    return observed.named is not None and twin.named is not None and observed.named.port == twin.named.port


def outlives_its_record(observed: Observations, at: float) -> bool:
    """Whether a manager stays on the list although the catalog does not have it."""
    if observed.named or observed.process or observed.opened or observed.former_key or observed.source is Source.FILE:
        return True
    if observed.trouble:
        return observed.trouble.cause == "silent"
    if observed.source is not Source.LIVE:
        return False
    overdue = at - (observed.heard or 0) - (observed.figures.period or 0)
    return overdue < _STILL_ANSWERING_SECONDS


def catalog_listings(reading: CatalogReading, clock: float) -> Iterator[Listing]:
    """A listing for each manager. `clock` is the catalog's time, by which its records are aged."""

    def age(record: Manager | Factory) -> float:
        return max(clock - (record.reported or clock), 0)

    serving = _factories(factory for factory in reading.factories if age(factory) <= FRESH_SECONDS)
    namesakes = Counter((one.project, one.engine) for one in reading.managers if age(one) <= FRESH_SECONDS)
    catalog = None if reading.source in _PUBLIC else reading.source
    for manager in reading.managers:
        unique = namesakes[manager.project, manager.engine] <= 1
        yield Listing(manager, reading.at - age(manager), Source.CATALOG, serving(manager), unique, catalog)


def file_listings(reading: FileReading) -> Iterator[Listing]:
    """A listing for each record, oldest first: one manager's records from different times are its readings."""
    serving = _factories(reading.factories)
    for manager in sorted(reading.managers, key=lambda manager: manager.reported or 0):
        factories = serving(manager) if reading.factories else None
        yield Listing(manager, manager.reported or reading.at, Source.FILE, factories)


def _factories(factories: Iterable[Factory]) -> Callable[[Manager], tuple[Factory, ...]]:
    """Finds a manager's factories by whom they say they serve. Their regex is from the network, and is never run."""
    serving: dict[tuple[str | None, str | None, int | None], list[Factory]] = {}
    for factory in factories:
        for project, port in set(factory.serves):
            serving.setdefault((factory.engine, project, port), []).append(factory)
    return lambda manager: tuple(serving.get((manager.engine, manager.project, manager.port), ()))


@dataclass(frozen=True)
class ThisMachine:
    """The user's processes and batch jobs, and which manager each belongs to."""

    processes: ProcessesReading | None = None
    batch: BatchReading | None = None
    jobs: JobMatches = field(default_factory=JobMatches)

    @property
    def addresses(self) -> tuple[str, ...]:
        return self.processes.addresses if self.processes else ()

    @property
    def starts_workers(self) -> bool:
        """There is a batch system or a factory, whose workers have to be tied to managers."""
        return self.batch is not None or bool(self.processes and self.processes.factories)

    def process_at(self, key: str) -> LocalManager | None:
        if not self._by_key:
            return None
        host, port = split_endpoint(key)
        if key not in self._by_key and port in self._by_port and is_here(host, self.addresses):
            return self._by_port[port]
        return self._by_key.get(key)

    def added_to(self, observed: Observations, at: float) -> Observations:
        observed = observed.with_batch(self.jobs.of(observed.key))
        return observed.with_process(self.process_at(observed.key), at) if self.processes else observed

    def with_jobs_matched(self, entries: Iterable[Entry]) -> "ThisMachine":
        candidates = [candidate for entry in entries if (candidate := candidate_of(entry))]
        return replace(self, jobs=match_jobs(self.batch, self.processes, candidates))

    @cached_property
    def _by_key(self) -> dict[str, LocalManager]:
        return {process.key: process for process in self.processes.managers} if self.processes else {}

    @cached_property
    def _by_port(self) -> dict[int, LocalManager]:
        return {port: one for one in self._by_key.values() for port in ((one.port,) if one.port else one.ports)}


def candidate_of(entry: Entry | None) -> Candidate | None:
    """What a worker's job could know the manager by. None for an ended run, unless the time of its end is known."""
    if entry is None or (entry.status.ended and entry.status.run.gone_since is None):
        return None
    status, run, process = entry.status, entry.status.run, entry.observed.process
    engine = run.manager.engine or (process.engine if process else None)
    hosts = tuple(host for host in (run.host, split_endpoint(status.key)[0]) if host)
    if entry.observed.opened:  # its key is a path, and a log names no host
        hosts = ()
    return Candidate(status.key, engine, run.manager.project, hosts, run.port, run.watched, run.gone_since)
