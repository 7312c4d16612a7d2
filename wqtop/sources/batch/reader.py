"""One reading from whichever batch systems this machine has."""

import asyncio
import socket
import time
from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from wqtop.model import Target
from wqtop.model.batch import BatchChoice, BatchReading, Cluster, Job, Machine, NodeKind, System
from wqtop.sources.batch.client import Client, SchedulerError
from wqtop.sources.batch.condor import Condor
from wqtop.sources.batch.scheduler import Queue, Scheduler
from wqtop.sources.batch.slurm import Slurm
from wqtop.sources.failure import SourceError
from wqtop.sources.manager import resolve
from wqtop.sources.processes.sockets import own_addresses

SOURCE = "batch"
TIMEOUT = 10
_MISSES_BRIDGED = 3
_READINGS_BETWEEN_NODE_LISTS = 60
_MAX_HOSTS = 20
_LOOK_UP_SECONDS = 2


class _Watched:
    """A scheduler and its last answers. Waiting jobs outlast a few failures, so that a slow minute raises no alarm."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.queue = Queue()
        self.nodes: tuple[NodeKind, ...] = ()
        self.faults: list[str] = []
        self._answers = 0
        self._misses = 0

    @property
    def has_answered(self) -> bool:
        return self._answers > 0

    async def ask(self) -> None:
        try:
            self.queue = await self.scheduler.queue()
        except SchedulerError as error:
            self.faults = [str(error)]
            self._misses += 1
            waiting = tuple(job for job in self.queue.jobs if job.state in ("queued", "held"))
            self.queue = Queue(waiting) if self._misses <= _MISSES_BRIDGED else Queue()
            return
        self.faults, self._misses = list(self.queue.faults), 0
        if self._answers % _READINGS_BETWEEN_NODE_LISTS == 0:
            await self._ask_for_nodes()
        self._answers += 1

    async def _ask_for_nodes(self) -> None:
        try:
            self.nodes = await self.scheduler.nodes()
        except SchedulerError as error:
            self.faults.append(str(error))


class BatchReader:
    """Asks the schedulers each time that it is read: its caller keeps the pace. Making one looks at the disk."""

    def __init__(self, choice: BatchChoice, options: tuple[str, ...] = (), timeout: float = TIMEOUT) -> None:
        self._named: System | None = None if choice == "auto" or choice == "none" else choice
        self._options = options
        self._watched = [
            _Watched(kind(Client(environment, timeout)))
            for kind in (Slurm, Condor)
            if choice in ("auto", kind.system) and (environment := kind.environment()) is not None
        ]
        self._machine = Machine(socket.gethostname(), own_addresses())
        self._addresses: dict[str, str | None] = {}

    @property
    def has_scheduler(self) -> bool:
        return bool(self._watched)

    def unasked(self) -> BatchReading:
        """What is known without a question to any scheduler."""
        return BatchReading(0, SOURCE, self._cluster(), replace(self._machine, utc_offset=time.localtime().tm_gmtoff))

    async def read(self, ports: Collection[int | None]) -> BatchReading:
        """`ports` are those of the listed managers: the host that a job names is looked up only for these."""
        await asyncio.gather(*(one.ask() for one in self._watched))
        jobs = [job for one in self._watched for job in one.queue.jobs]
        await asyncio.gather(*map(self._look_up, self._new_hosts(jobs, ports)))
        return replace(
            self.unasked(),
            jobs=tuple(map(self._with_address, jobs)),
            unread=sum(one.queue.unread for one in self._watched),
            faults=tuple(fault for one in self._watched for fault in one.faults),
        )

    def _cluster(self) -> Cluster | None:
        """Of two that answer, the one that has more of the user's workers."""
        answering = [one for one in self._watched if one.has_answered]
        if not answering:
            return Cluster(self._named, self._options) if self._named else None
        busiest = max(answering, key=lambda one: len(one.queue.jobs))
        return Cluster(busiest.scheduler.system, self._options, busiest.nodes)

    def _new_hosts(self, jobs: list[Job], ports: Collection[int | None]) -> list[str]:
        hosts = {job.destination.host for job in jobs if job.destination.port in ports}
        return sorted(host for host in hosts if host and host not in self._addresses)[:_MAX_HOSTS]

    async def _look_up(self, host: str) -> None:
        self._addresses[host] = None
        with suppress(SourceError, TimeoutError):
            self._addresses[host] = (await asyncio.wait_for(resolve(Target(host, 0)), _LOOK_UP_SECONDS)).host

    def _with_address(self, job: Job) -> Job:
        address = self._addresses.get(job.destination.host or "")
        return replace(job, destination=replace(job.destination, address=address)) if address else job
