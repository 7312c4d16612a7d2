"""Runs a scheduler's client program: without a shell, for a limited time, and only if it has a configuration."""

import asyncio
import os
import shutil
import signal
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from wqtop import words

MAX_OUTPUT = 32 * 2**20
_STDOUT, _STDERR = 1, 2
_SECONDS_TO_DIE = 1
_MESSAGE_WIDTH = 160


class SchedulerError(Exception):
    """A client hung, failed or printed something that cannot be read. The message names it."""


@dataclass(frozen=True)
class Client:
    """How the programs of one scheduler are run."""

    environment: dict[str, str] = field(repr=False)
    timeout: float

    async def run(self, program: str, *arguments: str) -> str:
        try:
            process, output = await asyncio.get_running_loop().subprocess_exec(
                _Output, program, *arguments, stdin=subprocess.DEVNULL, env=self.environment, start_new_session=True
            )
        except OSError as error:
            raise SchedulerError(f"{program} could not be run: {error.strerror}") from error
        try:
            await asyncio.wait_for(output.is_over.wait(), self.timeout)
        except TimeoutError as error:
            raise SchedulerError(f"{program} did not answer within {words.number(self.timeout)} s") from error
        finally:
            await _end(process, output)
        if output.is_too_long:
            raise SchedulerError(f"{program} printed more than {words.size(MAX_OUTPUT)}")
        if status := process.get_returncode():
            raise SchedulerError(f"{program} failed: {first_line(output.text(_STDERR)) or f'exit status {status}'}")
        return output.text(_STDOUT)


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


async def _end(process: asyncio.SubprocessTransport, output: _Output) -> None:
    """The whole group, because a site's client is often a script around the real one."""
    try:
        if not output.has_ended.is_set():
            with suppress(ProcessLookupError, PermissionError, TimeoutError):
                os.killpg(process.get_pid(), signal.SIGKILL)
                await asyncio.wait_for(output.has_ended.wait(), _SECONDS_TO_DIE)
    finally:
        process.close()


def first_line(text: str) -> str:
    return words.printable(text.strip().partition("\n")[0][:_MESSAGE_WIDTH])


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
    return environment | {variable: os.devnull} if _is_script(Path(found)) else None


def _is_script(program: Path) -> bool:
    try:
        with program.open("rb") as file:
            return file.read(2) == b"#!"
    except OSError:
        return False
