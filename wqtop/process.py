"""The process itself: its limits, and standard streams that may be closed or full."""

import gc
import io
import os
import resource
import sys
from contextlib import suppress

from wqtop import words

# A full collection over 10,000 managers stops every thread, and frozen values leave it little to find.
_COLLECT_AFTER = (10_000, 20, 50)
_STACK_BYTES = 2 * 2**20
_M_ARENA_MAX = -8


def open_closed_streams() -> None:
    """Else a socket or a recording would get their descriptors, and receive what is printed.

    Standard output is opened for reading, so that a write to it still fails.
    """
    if sys.stdin is None:
        sys.stdin = open(_null_as(0, os.O_RDONLY), closefd=False)  # noqa: SIM115
    if sys.stdout is None:
        sys.stdout = open(_null_as(1, os.O_RDONLY), "w", closefd=False)  # noqa: SIM115
    if sys.stderr is None:
        sys.stderr = open(_null_as(2, os.O_WRONLY), "w", closefd=False)  # noqa: SIM115


def set_encoding(encoding: str) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def warn(message: str) -> None:
    """One line on standard error. If that cannot be written, nothing else is lost."""
    with suppress(OSError):
        os.write(2, f"{words.printable(message)}\n".encode(sys.stderr.encoding, "backslashreplace"))


def discard_unwritable() -> None:
    """Else Python's last flush would fail again, aloud, and change the exit status."""
    for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            _null_as(descriptor, os.O_WRONLY)


def tune() -> None:
    # Threads that parse long replies must hand the interpreter back quickly to those that read keys and sockets.
    sys.setswitchinterval(0.0005)
    gc.set_threshold(*_COLLECT_AFTER)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        _spare_address_space()


def _spare_address_space() -> None:
    """`ulimit -v` counts what is merely reserved: with glibc, 8 MB of stack and 64 MB of heap for each thread."""
    import threading  # --version does without it

    threading.stack_size(_STACK_BYTES)
    with suppress(ImportError, AttributeError, OSError):
        import ctypes

        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _null_as(descriptor: int, mode: int) -> int:
    null = os.open(os.devnull, mode)
    if null != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
    return descriptor
