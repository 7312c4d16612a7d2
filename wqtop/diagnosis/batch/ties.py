"""Which manager each worker job and factory serves. A job that fits several managers, or none, excuses none."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache

from msgspec.structs import replace

from wqtop.diagnosis.batch.hosts import same_machine
from wqtop.model import Engine, Value
from wqtop.model.batch import Batch, BatchReading, Destination, Job, Machine
from wqtop.model.local import LocalFactory
from wqtop.model.pattern import ProjectPattern

_LONGEST_PATTERN = 256
_START_ERROR_SECONDS = 3
_LARGE_REPEAT = re.compile(r"\{[\d,]*\d{3}|\}.*\}.*\}")


class Candidate(Value, frozen=True):
    """A manager that has not ended, as a worker could find it."""

    key: str
    engine: Engine | None
    project: str | None
    hosts: tuple[str, ...]
    """Every name and address that is known for it."""
    port: int | None
    watched: bool = True
    """It is the user's own, or named: the scheduler is asked only for the sake of these."""


@dataclass(frozen=True)
class Ties:
    """The batch system, divided among the managers."""

    common: Batch = field(default_factory=Batch)
    by_key: dict[str, Batch] = field(default_factory=dict)
    untied: tuple[Job, ...] = ()

    def of(self, key: str) -> Batch:
        return self.by_key.get(key, self.common)


def tie(reading: BatchReading | None, factories: Sequence[LocalFactory], managers: Iterable[Candidate]) -> Ties:
    reading = reading or BatchReading(0, "")
    candidates = list(managers)

    @cache
    def sought(destination: Destination) -> list[Candidate]:
        return _sought(destination, candidates, reading.machine)

    jobs: dict[str | None, list[Job]] = {}
    for job in (_through_its_factory(job, factories) for job in reading.jobs):
        found = sought(job.destination)
        jobs.setdefault(found[0].key if len(found) == 1 else None, []).append(job)
    serving: dict[str, list[LocalFactory]] = {}
    for factory in factories:
        for manager in sought(_destination(factory)):
            serving.setdefault(manager.key, []).append(factory)
    common = Batch(cluster=reading.cluster, machine=reading.machine)
    by_key = {
        manager.key: _share(common, reading, manager, jobs.get(manager.key, ()), serving.get(manager.key, ()))
        for manager in candidates
        if manager.watched or manager.key in jobs or manager.key in serving
    }
    return Ties(common, by_key, tuple(job for job in jobs.get(None, ()) if job.state != "ended"))


def _share(
    common: Batch, reading: BatchReading, manager: Candidate, jobs: Iterable[Job], factories: Iterable[LocalFactory]
) -> Batch:
    return replace(
        common,
        at=reading.at if reading.cluster else None,
        jobs=tuple(jobs),
        factories=tuple(factory for factory in factories if manager.engine in (None, factory.engine)),
        unread=reading.unread,
        awaited=reading.awaited,
    )


def _destination(factory: LocalFactory) -> Destination:
    return Destination(factory.engine, factory.project, factory.host, factory.port)


def _through_its_factory(job: Job, factories: Sequence[LocalFactory]) -> Job:
    """Slurm shows only the folder of a factory's job. Factories that were started in one place share that folder."""
    if job.folder is None or job.destination.engine:
        return job
    owners = [factory for factory in factories if factory.scratch == job.folder]
    if len(owners) > 1:
        owners = [factory for factory in owners if _could_have_submitted(factory, job)]
    if len({_destination(factory) for factory in owners}) != 1:
        return job
    factory = owners[0]
    # The factory's size may have been changed since, and the job's own request then says what its worker was told.
    told = job.size.only(name for name in ("cores", "memory") if factory.size.get(name))
    return replace(job, destination=_destination(factory), offers=told.otherwise(factory.size).otherwise(job.offers))


def _could_have_submitted(factory: LocalFactory, job: Job) -> bool:
    """Slurm may round the cores up, but leaves the memory as it was asked for."""
    enough_cores = (job.size.cores or 1) >= (factory.size.cores or 1)
    was_running = (factory.started or 0) - _START_ERROR_SECONDS <= (job.submitted or 0)
    same_memory = factory.size.memory in (None, job.size.memory)
    return factory.batch_type == job.system and was_running and enough_cores and same_memory


def _sought(destination: Destination, managers: list[Candidate], machine: Machine) -> list[Candidate]:
    """Those of the worker's own engine if there are any. Otherwise the user has mistaken the engine."""
    if destination.port:
        hosts = [host for host in (destination.host, destination.address) if host]
        found = [one for one in managers if one.port == destination.port and same_machine(hosts, one.hosts, machine)]
    elif destination.project:
        found = _named(destination.project, managers)
    else:
        return []
    return [one for one in found if one.engine == destination.engine] or found


def _named(project: str, managers: list[Candidate]) -> list[Candidate]:
    pattern = _pattern(project)
    return [one for one in managers if pattern and one.project and pattern.matches(one.project)]


@lru_cache(maxsize=256)
def _pattern(project: str) -> ProjectPattern | None:
    if len(project) > _LONGEST_PATTERN or _LARGE_REPEAT.search(project):  # compiling unrolls every repeat
        return None
    try:
        return ProjectPattern(project)
    except ValueError:
        return None
