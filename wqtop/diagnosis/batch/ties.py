"""Which manager each worker job and factory serves. A job that fits several managers, or none, excuses none."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache

from msgspec.structs import replace

from wqtop.diagnosis.batch.factories import offers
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


_Search = Callable[[Destination], list[Candidate]]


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

    jobs = _jobs_by_manager((_through_its_factory(job, factories) for job in reading.jobs), sought)
    serving = _factories_by_manager(factories, sought)
    common = Batch(cluster=reading.cluster, machine=reading.machine)
    by_key = {
        manager.key: _share(common, reading, manager, jobs.get(manager.key, ()), serving.get(manager.key, ()))
        for manager in candidates
        if manager.watched or manager.key in jobs or manager.key in serving
    }
    return Ties(common, by_key, tuple(job for job in jobs.get(None, ()) if job.state != "ended"))


def _jobs_by_manager(jobs: Iterable[Job], sought: _Search) -> dict[str | None, list[Job]]:
    """Under None are those that fit no manager, or several."""
    found: dict[str | None, list[Job]] = {}
    for job in jobs:
        managers = sought(job.destination)
        found.setdefault(managers[0].key if len(managers) == 1 else None, []).append(job)
    return found


def _factories_by_manager(factories: Iterable[LocalFactory], sought: _Search) -> dict[str, list[LocalFactory]]:
    found: dict[str, list[LocalFactory]] = {}
    for factory in factories:
        for manager in sought(_destination(factory)):
            found.setdefault(manager.key, []).append(factory)
    return found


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
    """Slurm shows only the folder of a factory's job."""
    factory = _submitter(job, factories) if job.folder and job.destination.engine is None else None
    if factory is None:
        return job
    # The factory's size may have been changed since, and the job's own request then says what its worker was told.
    told = job.size.only(name for name in ("cores", "memory") if factory.size.get(name))
    return replace(job, destination=_destination(factory), offers=told.otherwise(offers(factory)))


def _submitter(job: Job, factories: Sequence[LocalFactory]) -> LocalFactory | None:
    """Factories that were started in one place share their folder."""
    owners = [factory for factory in factories if factory.scratch == job.folder]
    if len(owners) > 1:
        owners = [factory for factory in owners if _could_have_submitted(factory, job)]
    return owners[0] if len(set(map(_destination, owners))) == 1 else None


def _could_have_submitted(factory: LocalFactory, job: Job) -> bool:
    """Slurm may round the cores up, but leaves the memory as it was asked for."""
    enough_cores = (job.size.cores or 1) >= (factory.size.cores or 1)
    was_running = (factory.started or 0) - _START_ERROR_SECONDS <= (job.submitted or 0)
    same_memory = factory.size.memory in (None, job.size.memory)
    return factory.batch_type == job.system and was_running and enough_cores and same_memory


def _sought(destination: Destination, managers: list[Candidate], machine: Machine) -> list[Candidate]:
    """Those of the worker's own engine if there are any. Otherwise the user has mistaken the engine."""
    found = _at(destination, managers, machine) if destination.port else _named(destination.project, managers)
    return [one for one in found if one.engine == destination.engine] or found


def _at(destination: Destination, managers: list[Candidate], machine: Machine) -> list[Candidate]:
    hosts = [host for host in (destination.host, destination.address) if host]
    return [one for one in managers if one.port == destination.port and same_machine(hosts, one.hosts, machine)]


def _named(project: str | None, managers: list[Candidate]) -> list[Candidate]:
    pattern = _pattern(project) if project else None
    return [one for one in managers if pattern and one.project and pattern.matches(one.project)]


@lru_cache(maxsize=256)
def _pattern(project: str) -> ProjectPattern | None:
    if len(project) > _LONGEST_PATTERN or _LARGE_REPEAT.search(project):  # compiling unrolls every repeat
        return None
    try:
        return ProjectPattern(project)
    except ValueError:
        return None
