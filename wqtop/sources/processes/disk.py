"""Reads from disks that may hang, as a shared one does while its server is away."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path, PurePath
from typing import TypeVar

T = TypeVar("T")

_MOST_STUCK = 2
_HEAD_BYTES = 2**16


class Disk:
    """A read cannot be interrupted, so each has a thread, which is left behind if it takes too long."""

    def __init__(self, patience: float = 0.5) -> None:
        self._patience = patience
        self._stuck: dict[str, Callable[[], bool]] = {}

    @property
    def stuck(self) -> list[str]:
        """The places whose reads have still not returned."""
        return [place for place, done in self._stuck.items() if not done()]

    def read(self, place: str, work: Callable[[], T]) -> T | None:
        """None if `work` has not ended in time, or was not begun because earlier work is stuck."""
        self._stuck = {stuck: self._stuck[stuck] for stuck in self.stuck}
        if place in self._stuck or len(self._stuck) >= _MOST_STUCK:
            return None
        result = Future[T]()

        def run() -> None:
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)

        try:
            threading.Thread(target=run, daemon=True).start()
        except RuntimeError:  # a limit on processes or on address space
            return None
        if wait([result], self._patience).done:
            return result.result()
        self._stuck[place] = result.done
        return None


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


def mount_points(proc: Path = Path("/proc")) -> set[PurePath]:
    """From the kernel's table, which touches no disk."""
    with suppress(OSError):
        lines = (proc / "self/mounts").read_text(errors="replace").splitlines()
        return {PurePath(line.split(" ")[1].replace("\\040", " ")) for line in lines}
    return set()
