"""Keeps wqtop's connections from filling a manager's listen queue.

A manager accepts connections only inside wait(). Until then each stays in the queue, even if its client has hung
up, and six of them keep workers out. On this machine the queue's length can be read. For a manager elsewhere,
every wqtop of the user counts its unanswered requests in one folder.
"""

import errno
import os
import socket
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from wqtop import words
from wqtop.model import Target
from wqtop.sources.failure import SourceError
from wqtop.sources.processes.proc import PROC, Listener, listeners

_PAUSES = (0, 0, 60, 3600, 6 * 3600, 24 * 3600)
"""The seconds to wait before the next request, by how many are unanswered: at most 3 in an hour, and 5 in a day."""
_SHARED_FOLDER = "/tmp"  # before $TMPDIR, which cron, a login and a batch job each set differently


class HeldBack(SourceError):
    """The manager was not asked, since earlier connections still wait for it. The message says which."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "silent")


def local_listener(target: Target) -> Listener | None:
    """The socket that a connection to an address of this machine would reach."""
    found = listeners(PROC, target.port)
    by_address = {one.address: one for one in found}
    wildcards = ("::",) if ":" in target.host else ("0.0.0.0", "::")
    return next((by_address[address] for address in (target.host, *wildcards) if address in by_address), None)


@contextmanager
def empty_queue(target: Target) -> Iterator[Listener | None]:
    """A lock to hold while connecting to a local port. Raises HeldBack if it is taken, or a connection waits there.

    The lock is a socket's abstract name, which all users share, needs no file and ends with its process.
    """
    with socket.socket(socket.AF_UNIX) as lock:
        try:
            lock.bind(f"\0wqtop-{target.port}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise HeldBack("no reply to another wqtop") from None
        if (listener := local_listener(target)) and listener.waiting:
            raise HeldBack(f"no reply to {words.count(listener.waiting, 'earlier connection')}")
        yield listener


class Unanswered:
    """The requests that may still wait at one manager, as an empty file for each.

    A file is made before its connection, so that a wqtop that is killed has counted too.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._ours: Path | None = None
        self._earlier: list[Path] = []

    def add(self, last_in_wait: float, *, insist: bool) -> None:
        """Count one more, or raise HeldBack. Those from before `last_in_wait` have been accepted since."""
        stem = f"{_own_folder()}/{self._name}"
        times = _times_of_files(stem)
        waiting = [made for made in times.values() if made > last_in_wait]
        left = _PAUSES[min(len(waiting), len(_PAUSES) - 1)] - abs(time.time() - max(waiting, default=0))
        if left > 0 and not insist:
            requests = words.count(len(waiting), "earlier request")
            raise HeldBack(f"no reply to {requests}, so it is not asked for {words.duration(max(left, 1))}")
        ours = Path(next(path for number in count() if (path := f"{stem}-{number}") not in times))
        try:
            ours.touch(0o600, exist_ok=False)
        except FileExistsError:
            raise HeldBack("no reply to another wqtop") from None
        self._ours, self._earlier = ours, list(map(Path, times))

    def withdraw(self) -> None:
        """Stop counting our request, which never reached the queue."""
        _remove([self._ours] if self._ours else [])

    def clear(self) -> None:
        """Stop counting our request and all before it: ours was answered or refused, so none still waits."""
        _remove(self._earlier)
        self.withdraw()


def _times_of_files(stem: str) -> dict[str, float]:
    """When each of STEM-0, STEM-1 and so on was made. They are tried by name, since the folder may hold thousands."""
    times = {}
    for number in count():
        try:
            times[f"{stem}-{number}"] = os.lstat(f"{stem}-{number}").st_mtime
        except FileNotFoundError:
            if number + 1 >= len(_PAUSES):  # before that, it may be the gap of a withdrawn request
                break
    return times


def note_as_fragile(name: str) -> None:
    """Tell later calls not to ask this manager for its summary. See `fragile`."""
    with suppress(OSError):
        (_own_folder() / f"fragile-{name}").touch(0o600)


def was_noted_as_fragile(name: str) -> bool:
    """A note holds for a day, since another program may take the port."""
    with suppress(OSError):
        return time.time() - (_own_folder() / f"fragile-{name}").stat().st_mtime < _PAUSES[-1]
    return False


def name_of(target: Target, listener: Listener | None) -> str:
    """What a manager's files are named after. On this machine, a later manager on its port gets another name."""
    return f"socket{listener.inode}-{target.port}" if listener else f"{target.host}-{target.port}"


def _own_folder() -> Path:
    """A folder that only this user can write. Raises OSError if there is none."""
    for parent in (_SHARED_FOLDER, os.environ.get("TMPDIR") or _SHARED_FOLDER):
        folder = Path(parent, f"wqtop-{os.geteuid()}")
        with suppress(OSError):
            if not os.path.lexists(folder):
                folder.mkdir(0o700, exist_ok=True)
            found = folder.lstat()
            is_private = found.st_uid == os.geteuid() and found.st_mode & 0o022 == 0
            if stat.S_ISDIR(found.st_mode) and is_private and os.access(folder, os.W_OK):
                return folder
    raise PermissionError(errno.EACCES, "no folder")


def _remove(paths: list[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()
