"""What this machine knows of the listed managers: their processes, and their workers in the batch system."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from wqtop.diagnosis.batch.job_matching import Candidate, JobMatches, is_here, match_jobs
from wqtop.ledger.entry import Entry
from wqtop.ledger.observations import Observations
from wqtop.model.batch import BatchReading
from wqtop.model.local import LocalManager, ProcessesReading
from wqtop.model.manager import split_endpoint


@dataclass(frozen=True)
class ThisMachine:
    """The newest readings that concern no single manager, and each manager's share of them."""

    processes: ProcessesReading | None = None
    batch: BatchReading | None = None
    ties: JobMatches = field(default_factory=JobMatches)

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
        observed = observed.with_batch(self.ties.of(observed.key))
        return observed.with_process(self.process_at(observed.key), at) if self.processes else observed

    def tied_to(self, entries: Iterable[Entry]) -> "ThisMachine":
        candidates = [candidate for entry in entries if (candidate := candidate_of(entry))]
        return replace(
            self, ties=match_jobs(self.batch, self.processes.factories if self.processes else (), candidates)
        )

    @cached_property
    def _by_key(self) -> dict[str, LocalManager]:
        return {process.key: process for process in self.processes.managers} if self.processes else {}

    @cached_property
    def _by_port(self) -> dict[int, LocalManager]:
        return {port: one for one in self._by_key.values() for port in ((one.port,) if one.port else one.ports)}


def candidate_of(entry: Entry | None) -> Candidate | None:
    """The manager as a worker could find it, unless it has ended."""
    if entry is None or entry.status.ended:
        return None
    status, process = entry.status, entry.observed.process
    engine = status.manager.engine or (process.engine if process else None)
    hosts = tuple(host for host in (status.host, split_endpoint(status.key)[0]) if host)
    return Candidate(status.key, engine, status.manager.project, hosts, status.port, status.watched)
