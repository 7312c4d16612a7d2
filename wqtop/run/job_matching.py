"""Which manager each worker job and each factory serves, and whether two host names mean one machine.

A job that fits several managers, or none, is given to none of them.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from ipaddress import ip_address

from msgspec.structs import replace

from wqtop.model import Engine, Resources, Value
from wqtop.model.batch import Batch, BatchReading, Destination, Job, Machine
from wqtop.model.local import LocalFactory, ProcessesReading
from wqtop.model.options import ProjectPattern

_LONGEST_PATTERN = 256  # bounds the time for matching
_LARGE_REPEAT = re.compile(r"\{[\d,]*\d{3}|\}.*\}.*\}")
_START_TIME_ERROR_SECONDS = 3  # both times are rounded, and from different clocks


class Candidate(Value, frozen=True):
    """A manager, with all that a worker could find it by."""

    key: str
    engine: Engine | None
    project: str | None
    hosts: tuple[str, ...]
    """Every name and address that is known for it."""
    port: int | None
    watched: bool = True
    """It is the user's own, or was named. The scheduler is asked only for the sake of these."""
    ended: float | None = None
    """The last sign of life of one that has surely ended."""


@dataclass(frozen=True)
class JobMatches:
    """The jobs and factories, divided among the managers."""

    common: Batch = field(default_factory=Batch)
    by_key: dict[str, Batch] = field(default_factory=dict)
    unmatched: tuple[Job, ...] = ()

    def of(self, key: str) -> Batch:
        return self.by_key.get(key, self.common)


def match_jobs(
    reading: BatchReading | None, processes: ProcessesReading | None, managers: Iterable[Candidate]
) -> JobMatches:
    reading = reading or BatchReading(0, "")
    factories = processes.factories if processes else ()
    known = list(managers)
    candidates = [one for one in known if one.ended is None]
    gone = _gone_by_port(known, processes, reading.machine) if processes else {}
    found_at = cache(lambda destination: managers_at(destination, candidates, reading.machine))

    jobs_of: dict[str, list[Job]] = defaultdict(list)
    unmatched = []
    for listed in reading.jobs:
        job = _completed_by_its_factory(listed, factories)
        found = found_at(job.destination)
        if not found and (its_last := gone.get(job.destination.port)) and _was_left_by(its_last, job, reading.machine):
            found = [its_last]
        if len(found) == 1:
            jobs_of[found[0].key].append(job)
        elif job.state != "ended":
            unmatched.append(job)

    factories_of: dict[str, list[LocalFactory]] = defaultdict(list)
    for factory in factories:
        for manager in found_at(_destination(factory)):
            factories_of[manager.key].append(factory)

    common = Batch(cluster=reading.cluster, machine=reading.machine)
    by_key = {}
    for manager in known:
        if (manager.watched and manager.ended is None) or manager.key in jobs_of or manager.key in factories_of:
            by_key[manager.key] = replace(
                common,
                at=reading.at if reading.cluster else None,
                jobs=tuple(jobs_of[manager.key]),
                factories=tuple(one for one in factories_of[manager.key] if manager.engine in (None, one.engine)),
                unread=reading.unread,
                awaited=reading.awaited,
            )
    return JobMatches(common, by_key, tuple(unmatched))


def managers_at(destination: Destination, managers: list[Candidate], machine: Machine) -> list[Candidate]:
    """The managers that a worker would find. Those of the other engine count only if it finds none of its own."""
    found = []
    if destination.port:
        hosts = [host for host in (destination.host, destination.address) if host]
        found = [one for one in managers if one.port == destination.port and _same_machine(hosts, one.hosts, machine)]
    elif destination.project and (pattern := _pattern(destination.project)):
        found = [one for one in managers if one.project and pattern.matches(one.project)]
    return [one for one in found if one.engine == destination.engine] or found


def _gone_by_port(
    managers: list[Candidate], processes: ProcessesReading, machine: Machine
) -> dict[int | None, Candidate]:
    """The last manager to have ended on each port of this machine that no manager holds, and no factory serves."""
    taken = {port for one in processes.managers for port in (one.port, *one.ports)}
    taken |= {None, *(factory.port for factory in processes.factories)}
    ended = sorted((one for one in managers if one.ended and one.port not in taken), key=lambda one: one.ended or 0)
    return {one.port: one for one in ended if not one.hosts or _is_this_machine(one.hosts, machine)}


def _was_left_by(manager: Candidate, job: Job, machine: Machine) -> bool:
    """Whether a job that seeks this manager's port can be meant for no other."""
    host, address = job.destination.host or "", job.destination.address or ""
    seeks_its_own_node = is_loopback(host)
    if job.state == "ended" or job.starter == "factory" or seeks_its_own_node:
        return False
    is_for_a_later_run = job.submitted is None or job.submitted > (manager.ended or 0)
    is_its_engine = manager.engine == job.destination.engine
    return is_its_engine and not is_for_a_later_run and _is_this_machine([host, address], machine)


@lru_cache(maxsize=256)
def _pattern(project: str) -> ProjectPattern | None:
    if len(project) > _LONGEST_PATTERN or _LARGE_REPEAT.search(project):  # compiling unrolls every repeat
        return None
    try:
        return ProjectPattern(project)
    except ValueError:
        return None


# Factories


def factory_offers(factory: LocalFactory) -> Resources:
    """The size that its workers claim. They claim no GPU unless they are told to."""
    if factory.config_file and not factory.configured:  # the file could not be read, and may tell them anything
        return factory.size
    return factory.size._replace(gpus=factory.size.gpus or 0)


def _destination(factory: LocalFactory) -> Destination:
    return Destination(factory.engine, factory.project, factory.host, factory.port)


def _completed_by_its_factory(job: Job, factories: Sequence[LocalFactory]) -> Job:
    """The job with its factory's destination and size, because Slurm shows only the folder of such a job."""
    if not job.folder or job.destination.engine is not None:
        return job
    owners = [factory for factory in factories if factory.scratch == job.folder]
    if len(owners) > 1:  # factories that were started in one place share their folder
        owners = [factory for factory in owners if _could_have_submitted(factory, job)]
    if len({_destination(factory) for factory in owners}) != 1:
        return job
    factory = owners[0]
    # The factory's size may have been changed since, and the job's own request then says what its worker was told.
    told = job.size.only(name for name in ("cores", "memory") if factory.size.get(name))
    return replace(job, destination=_destination(factory), offers=told.otherwise(factory_offers(factory)))


def _could_have_submitted(factory: LocalFactory, job: Job) -> bool:
    was_running = (factory.started or 0) - _START_TIME_ERROR_SECONDS <= (job.submitted or 0)
    enough_cores = (job.size.cores or 1) >= (factory.size.cores or 1)  # Slurm may round them up
    same_memory = factory.size.memory in (None, job.size.memory)
    return factory.batch_type == job.system and was_running and enough_cores and same_memory


# Hosts


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower().partition(".")[0] == "localhost"


def is_here(host: str, own_addresses: Collection[str]) -> bool:
    return host in own_addresses or is_loopback(host)


def _is_this_machine(hosts: Sequence[str], machine: Machine) -> bool:
    return any(is_here(host, machine.addresses) or _same_name(host, machine.host or "") for host in hosts if host)


def _same_machine(some: Sequence[str], others: Sequence[str], this_machine: Machine) -> bool:
    """Whether two lists of names and addresses belong to one machine."""
    if _is_this_machine(some, this_machine) and _is_this_machine(others, this_machine):
        return True
    return any(_same_name(one, other) for one in some for other in others)


def _same_name(one: str, other: str) -> bool:
    """login1 is login1.example.org, but login1.example.org is not login1.example.com."""
    one, other = one.lower(), other.lower()
    return one == other or one == other.partition(".")[0] or other == one.partition(".")[0]
