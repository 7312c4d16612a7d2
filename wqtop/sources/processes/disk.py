"""Reads from disks that may hang, as a shared one does while its server is away."""

import os
from typing import TypeVar

T = TypeVar("T")

_MOST_STUCK = 2
_HEAD_BYTES = 2**16


def head(path: str) -> bytes:
    """The start of a file, or nothing if it cannot be read."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        return b""
    try:
        return os.pread(descriptor, _HEAD_BYTES, 0)  # unlike read(), it takes nothing out of a pipe
    except OSError:
        return b""
    finally:
        os.close(descriptor)
