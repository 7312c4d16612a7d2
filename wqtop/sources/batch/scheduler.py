"""What all schedulers share: running their client programs, reading their jobs' scripts, and keeping their answers."""

import asyncio
import os
import shutil
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from contextlib import closing, suppress
from itertools import chain, zip_longest
from pathlib import Path

from wqtop import masking, words
from wqtop.model.batch import Job, NodeKind, System
from wqtop.sources.batch.worker_command import WorkerCommand

MAX_OUTPUT = 32 * 2**20
SCRIPTS_PER_READING = 200
_SCRIPT_FAILURES_PER_READING = 3
_FAILURES_THAT_KEEP_JOBS = 3
_READINGS_BETWEEN_NODE_LISTS = 60
_SECONDS_TO_DIE = 1
_MESSAGE_WIDTH = 160
_STDOUT, _STDERR = 1, 2


class SchedulerError(Exception):
    """A client hung, failed or printed something that cannot be read. The message names it."""


class Postponed(Exception):
    """A script is not worth a request in this reading."""


class Scheduler(ABC):
    """A batch system on this machine, and what it last said of the user's worker jobs."""

    system: System

    def __init__(self, environment: dict[str, str], timeout: float) -> None:
        self.jobs: tuple[Job, ...] = ()
        self.nodes: tuple[NodeKind, ...] = ()
        self.sampled_every: float | None = None
        self.faults: list[str] = []
        self.unread_scripts = 0
        self.answers = 0
        self._failures = 0
        self._environment = environment
        self._timeout = timeout
        self._script_workers: dict[str, WorkerCommand | None] = {}
        self._failed_scripts: set[str] = set()

    @staticmethod
    @abstractmethod
    def environment() -> dict[str, str] | None:
        """The environment for its clients, or None if they must not be run."""

    @abstractmethod
    async def read_jobs(self) -> tuple[Job, ...]:
        """The workers among the user's jobs. Raises SchedulerError, or adds to `faults` if only some are missing."""

    async def read_nodes(self) -> tuple[NodeKind, ...]:
        return ()

    async def measure(self) -> None:  # noqa: B027
        """Add to `jobs` what they have used, where the system tells that."""

    async def ask(self) -> None:
        self.faults, self.unread_scripts = [], 0
        try:
            self.jobs = await self.read_jobs()
        except SchedulerError as error:
            self.faults = [str(error)]
            self._failures += 1
            # Waiting jobs outlast a few failures, so that a slow minute raises no alarm.
            waiting = tuple(job for job in self.jobs if job.state in ("queued", "held"))
            self.jobs = waiting if self._failures <= _FAILURES_THAT_KEEP_JOBS else ()
            return
        self._failures = 0
        if self.answers % _READINGS_BETWEEN_NODE_LISTS == 0:
            try:
                self.nodes = await self.read_nodes()
            except SchedulerError as error:
                self.faults.append(str(error))
        self.answers += 1

    async def read_scripts(
        self, kinds: Mapping[str, Hashable], read: Callable[[str], Awaitable[WorkerCommand | None]]
    ) -> dict[str, WorkerCommand | None]:
        """The worker that each script starts, if any, as far as they have been read.

        `kinds` has the key of every script in the queue, and what makes its job look like others. Each script costs a
        request, so it is read once, and a long queue over several readings.
        """
        workers = self._script_workers = {key: one for key, one in self._script_workers.items() if key in kinds}
        self._failed_scripts &= kinds.keys() - workers.keys()
        by_kind: dict[Hashable, list[str]] = {}
        for key, kind in kinds.items():
            if key not in workers and key not in self._failed_scripts:
                by_kind.setdefault(kind, []).append(key)
        # One of each kind after another, so that thousands of other jobs do not hide a few workers.
        turns = zip_longest(*(_from_both_ends(keys)[:SCRIPTS_PER_READING] for keys in by_kind.values()))
        untried = [key for key in chain.from_iterable(turns) if key is not None]

        seconds = self._timeout / 2
        deadline = time.monotonic() + seconds
        faults = []
        for key in [*untried, *sorted(self._failed_scripts)][:SCRIPTS_PER_READING]:
            try:
                workers[key] = await asyncio.wait_for(read(key), seconds)
            except Postponed:
                continue
            except SchedulerError as error:
                faults.append(str(error))
            except TimeoutError:
                faults.append(f"a job's script could not be read within {words.number(seconds)} s")
            if key not in workers:
                self._failed_scripts.add(key)
            if len(faults) >= _SCRIPT_FAILURES_PER_READING or time.monotonic() > deadline:
                break
        self.faults += faults[:1]
        self.unread_scripts = len(kinds) - len(workers)
        return workers

    async def run(self, program: str, *arguments: str) -> str:
        """What a client prints. It runs without a shell, and for a limited time."""
        try:
            process, output = await asyncio.get_running_loop().subprocess_exec(
                _Output, program, *arguments, stdin=subprocess.DEVNULL, env=self._environment, start_new_session=True
            )
        except OSError as error:
            raise SchedulerError(f"{program} could not be run: {error.strerror}") from error
        with closing(process):
            try:
                await asyncio.wait_for(output.is_over.wait(), self._timeout)
            except TimeoutError as error:
                raise SchedulerError(f"{program} did not answer within {words.number(self._timeout)} s") from error
            finally:
                if not output.has_ended.is_set():
                    # The whole group, because a site's client is often a script around the real one.
                    with suppress(ProcessLookupError, PermissionError, TimeoutError):
                        os.killpg(process.get_pid(), signal.SIGKILL)
                        await asyncio.wait_for(output.has_ended.wait(), _SECONDS_TO_DIE)
        if output.is_too_long:
            raise SchedulerError(f"{program} printed more than {words.size(MAX_OUTPUT)}")
        if status := process.get_returncode():
            raise SchedulerError(f"{program} failed: {first_line(output.text(_STDERR)) or f'exit status {status}'}")
        return output.text(_STDOUT)


def _from_both_ends(keys: list[str]) -> list[str]:
    """The first, the last, the second and so on: workers are mostly submitted before or after a batch of other jobs."""
    return list(dict.fromkeys(chain.from_iterable(zip(keys, reversed(keys), strict=True))))


class _Output(asyncio.SubprocessProtocol):
    """Collects what a program prints, until it ends or has printed too much."""

    def __init__(self) -> None:
        self.is_over = asyncio.Event()
        self.has_ended = asyncio.Event()
        self.is_too_long = False
        self._data = {_STDOUT: bytearray(), _STDERR: bytearray()}

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._data[fd] += data
        if len(self._data[fd]) > MAX_OUTPUT:
            self.is_too_long = True
            self.is_over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.has_ended.set()
        self.is_over.set()

    def text(self, fd: int) -> str:
        return self._data[fd].decode(errors="replace")


def first_line(text: str) -> str:
    return words.printable(masking.cut(text.strip().partition("\n")[0], _MESSAGE_WIDTH))


def configured_environment(program: str, variable: str, usual_files: Iterable[str]) -> dict[str, str] | None:
    """The environment to run `program` in, or None if it is absent or would search the network for a configuration.

    `variable` names its configuration file. Those of `usual_files` that are relative begin where it is installed.
    """
    found = shutil.which(program)
    if found is None:
        return None
    environment = dict(os.environ)
    if named := environment.get(variable):
        return environment if os.access(named, os.R_OK) else None
    prefix = Path(found).resolve().parent.parent
    if any(os.access(prefix / file, os.R_OK) for file in usual_files):
        return environment
    # A site's script may bring its own configuration. If it does not, an empty one keeps the client off the network.
    with suppress(OSError), Path(found).open("rb") as file:
        if file.read(2) == b"#!":
            return environment | {variable: os.devnull}
    return None
