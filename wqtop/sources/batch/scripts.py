"""Remembers what each job's script starts, so that it is looked into once."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable, Mapping
from itertools import chain, zip_longest

from wqtop import words
from wqtop.sources.batch.client import SchedulerError
from wqtop.sources.batch.worker_command import WorkerCommand

SCRIPTS_PER_READING = 200
_FAILURES_PER_READING = 3

Read = Callable[[str], Awaitable[WorkerCommand | None]]


class Scripts:
    """Each script costs a request, so a long queue is looked into over several readings."""

    def __init__(self, seconds: float) -> None:
        self.workers: dict[str, WorkerCommand | None] = {}
        """By the script's key. None if it starts no worker."""
        self._seconds = seconds
        self._failed: set[str] = set()

    async def look_into(self, kinds: Mapping[str, Hashable], read: Read) -> list[str]:
        """`kinds` has the key of every script in the queue, and what makes its job look like others. Returns faults."""
        self.workers = {key: worker for key, worker in self.workers.items() if key in kinds}
        self._failed &= kinds.keys()
        deadline = time.monotonic() + self._seconds
        faults = []
        for key in self._next_to_read(kinds):
            if fault := await self._read(key, read):
                faults.append(fault)
                self._failed.add(key)
            if len(faults) >= _FAILURES_PER_READING or time.monotonic() > deadline:
                break
        return faults[:1]

    async def _read(self, key: str, read: Read) -> str | None:
        try:
            self.workers[key] = await asyncio.wait_for(read(key), self._seconds)
        except SchedulerError as error:
            return str(error)
        except TimeoutError:
            return f"a job's script could not be read within {words.number(self._seconds)} s"
        return None

    def _next_to_read(self, kinds: Mapping[str, Hashable]) -> list[str]:
        """One of each kind after another, so that thousands of other jobs do not hide a few workers."""
        by_kind: dict[Hashable, list[str]] = {}
        for key, kind in kinds.items():
            if key not in self.workers and key not in self._failed:
                by_kind.setdefault(kind, []).append(key)
        turns = zip_longest(*(keys[:SCRIPTS_PER_READING] for keys in by_kind.values()))
        untried = [key for key in chain.from_iterable(turns) if key is not None]
        return [*untried, *sorted(self._failed - self.workers.keys())][:SCRIPTS_PER_READING]
