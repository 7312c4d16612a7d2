"""Runs a scheduler's client program: without a shell, for a limited time, and only if it has a configuration."""

import asyncio
import os
import shutil
import signal
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from wqtop import words

MAX_OUTPUT = 32 * 2**20
_CHUNK = 2**16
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
            process = await asyncio.create_subprocess_exec(
                program,
                *arguments,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                env=self.environment,
                start_new_session=True,
            )
        except OSError as error:
            raise SchedulerError(f"{program} could not be run: {error.strerror}") from error
        assert process.stdout and process.stderr
        try:
            async with asyncio.timeout(self.timeout):
                output, complaint = await asyncio.gather(_read(process.stdout, program), _read(process.stderr, program))
                status = await process.wait()
        except TimeoutError as error:
            raise SchedulerError(f"{program} did not answer within {words.number(self.timeout)} s") from error
        finally:
            await _end(process)
        if status:
            raise SchedulerError(f"{program} failed: {first_line(complaint) or f'exit status {status}'}")
        return output


async def _read(stream: asyncio.StreamReader, program: str) -> str:
    data = bytearray()
    while chunk := await stream.read(_CHUNK):
        data += chunk
        if len(data) > MAX_OUTPUT:
            raise SchedulerError(f"{program} printed more than {words.size(MAX_OUTPUT)}")
    return data.decode(errors="replace")


async def _end(process: asyncio.subprocess.Process) -> None:
    """The whole group, because a site's client is often a script around the real one."""
    assert process.stdout and process.stderr
    if process.returncode is not None and process.stdout.at_eof() and process.stderr.at_eof():
        return
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    with suppress(TimeoutError, RuntimeError):
        await asyncio.wait_for(process.communicate(), 1)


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
