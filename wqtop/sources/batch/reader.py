"""One reading from whichever batch systems this machine has."""

import asyncio
import socket
import time
from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from wqtop.model import Target
from wqtop.model.batch import BatchChoice, BatchReading, Cluster, Job, Machine, System
from wqtop.sources.batch.condor import Condor
from wqtop.sources.batch.slurm import Slurm
from wqtop.sources.failure import SourceError
from wqtop.sources.manager import resolve
from wqtop.sources.processes.proc import own_addresses

SOURCE = "batch"
TIMEOUT = 10
_MAX_HOSTS = 20
_LOOK_UP_SECONDS = 2


class BatchReader:
    """Asks the schedulers on every `read`, so its caller keeps the pace. Creating one looks at the disk."""

    def __init__(self, choice: BatchChoice, options: tuple[str, ...] = (), timeout: float = TIMEOUT) -> None:
        self._named: System | None = None if choice == "auto" or choice == "none" else choice
        self._options = options
        self._schedulers = [
            kind(environment, timeout)
            for kind in (Slurm, Condor)
            if choice in ("auto", kind.system) and (environment := kind.environment()) is not None
        ]
        self._machine = Machine(socket.gethostname(), own_addresses())
        self._addresses: dict[str, str | None] = {}

    @property
    def has_scheduler(self) -> bool:
        return bool(self._schedulers)

    def unasked(self) -> BatchReading:
        """What is known without a question to any scheduler."""
        cluster = Cluster(self._named, self._options) if self._named else None
        if answering := [one for one in self._schedulers if one.answers]:
            busiest = max(answering, key=lambda one: len(one.jobs))
            cluster = Cluster(busiest.system, self._options, busiest.nodes, busiest.sampled_every)
        return BatchReading(0, SOURCE, cluster, replace(self._machine, utc_offset=time.localtime().tm_gmtoff))

    async def read(self, ports: Collection[int | None], *, measure: bool = False) -> BatchReading:
        """The user's worker jobs. The host that a job names is looked up only if its port is among `ports`."""
        await asyncio.gather(*(one.ask() for one in self._schedulers))
        await asyncio.gather(*(one.measure() for one in self._schedulers if measure))
        jobs = [job for one in self._schedulers for job in one.jobs]
        hosts = {job.destination.host for job in jobs if job.destination.port in ports}
        new_hosts = sorted(host for host in hosts if host and host not in self._addresses)
        await asyncio.gather(*map(self._look_up, new_hosts[:_MAX_HOSTS]))
        return replace(
            self.unasked(),
            jobs=tuple(map(self._with_address, jobs)),
            unread=sum(one.unread_scripts for one in self._schedulers),
            faults=tuple(fault for one in self._schedulers for fault in one.faults),
        )

    async def _look_up(self, host: str) -> None:
        self._addresses[host] = None
        with suppress(SourceError, TimeoutError):
            self._addresses[host] = (await asyncio.wait_for(resolve(Target(host, 0)), _LOOK_UP_SECONDS)).host

    def _with_address(self, job: Job) -> Job:
        address = self._addresses.get(job.destination.host or "")
        return replace(job, destination=replace(job.destination, address=address)) if address else job
