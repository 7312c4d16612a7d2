"""What every scheduler can be asked."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from wqtop.model.batch import Job, NodeKind, System
from wqtop.sources.batch.client import Client
from wqtop.sources.batch.scripts import Scripts


class Queue(NamedTuple):
    """The workers among the user's jobs."""

    jobs: tuple[Job, ...] = ()
    unread: int = 0
    faults: tuple[str, ...] = ()


class Scheduler(ABC):
    """A batch system on this machine. Its questions raise SchedulerError."""

    system: System

    def __init__(self, client: Client) -> None:
        self.client = client
        self.scripts = Scripts(client.timeout / 2)

    @staticmethod
    @abstractmethod
    def environment() -> dict[str, str] | None:
        """The environment for its clients, or None if they must not be run."""

    @abstractmethod
    async def queue(self) -> Queue: ...

    async def nodes(self) -> tuple[NodeKind, ...]:
        return ()
