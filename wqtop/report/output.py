"""Writes a report's lines, unbuffered: a thread that a full pipe blocks must hold no lock that the exit needs."""

import os
import sys
from collections.abc import Iterable

from wqtop import process
from wqtop.model import Fault
from wqtop.sources.failure import reason


class CannotWrite(Exception):
    """Standard output is closed or full. A reader that has left is no failure, and raises BrokenPipeError."""


def write(lines: Iterable[str]) -> None:
    data = memoryview("".join(f"{line}\n" for line in lines).encode(sys.stdout.encoding, "backslashreplace"))
    try:
        while data:
            data = data[os.write(1, data) :]
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CannotWrite(reason(error)) from error


def complain(faults: Iterable[Fault]) -> None:
    for fault in faults:
        process.warn(f"wqtop: {fault.source}: {fault.message}")
