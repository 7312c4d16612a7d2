"""The files that exist because of us, and whether there is room for them."""

from __future__ import annotations

import ctypes
import errno
import os
import resource
import stat
import sys

_LEAST_ROOM = 2**30
"""We look only when the application calls CCTools, so this is what it can write in between and be sure of all room."""
_LEAST_INODES = 10_000
_LARGEST_SHARE = 0.01
_MOST_BYTES = 2**28
"""For one manager, however large the disk, as a file server's quota cannot be read. It holds about 400,000 tasks."""
_QUOTACTL_FD, _GET_QUOTA, _USER, _GROUP = 443, 0x80000700, 0, 1  # from Linux's headers
LIBC = ctypes.CDLL(None)


class File:
    """A regular file of the user's own, open for appending. A link is not followed, and a FIFO is not waited for."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.number = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
        self._at_first = os.fstat(self.number)
        if self._at_first.st_uid != os.geteuid() or not stat.S_ISREG(self._at_first.st_mode):
            os.close(self.number)
            raise OSError(errno.EPERM, path)

    def status(self) -> os.stat_result:
        """It fails if the application has closed all files, after which the number may stand for one of its own."""
        status = os.fstat(self.number)
        if (status.st_dev, status.st_ino) != (self._at_first.st_dev, self._at_first.st_ino):
            raise OSError(errno.EBADF, self.path)
        return status

    def append(self, text: bytes) -> None:
        if self.status().st_size + len(text) > size_limit() or os.write(self.number, text) < len(text):
            raise OSError(errno.ENOSPC, self.path)

    def close(self) -> None:
        self.status()
        os.close(self.number)

    def give_back(self) -> None:
        """Free the space that this run took. Whoever still writes to it, as Work Queue does, then writes to nowhere."""
        os.ftruncate(self.number, min(self._at_first.st_size, self.status().st_size))
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, self.number, inheritable=False)
        os.close(nowhere)
        if not self._at_first.st_size:
            os.remove(self.path)


def size_limit() -> float:
    """That of `ulimit -f`."""
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    return float("inf") if limit == resource.RLIM_INFINITY else limit


def has_room_in(folder: str) -> bool:
    number = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        return _has_room(number, taken=0)
    finally:
        os.close(number)


def insist_on_room(files: list[File]) -> None:
    """Fails unless they may stay and grow. One that was deleted may not: its space is free only once we let go."""
    statuses = [file.status() for file in files]
    is_deleted = 0 in [status.st_nlink for status in statuses]
    if is_deleted or not _has_room(files[0].number, taken=sum([status.st_size for status in statuses])):
        raise OSError(errno.ENOSPC, files[0].path)


def _has_room(number: int, taken: int) -> bool:
    disk = os.fstatvfs(number)
    if disk.f_files and disk.f_favail < _LEAST_INODES:
        return False
    quotas = _quota_left(number, _USER, os.geteuid()), _quota_left(number, _GROUP, os.fstat(number).st_gid)
    room = min(disk.f_bavail * disk.f_frsize, size_limit(), *quotas)
    return room >= _LEAST_ROOM and taken <= min(room * _LARGEST_SHARE, _MOST_BYTES)


def _quota_left(number: int, kind: int, whose: int) -> float:
    """In bytes, on a local disk. Linux answers with the hard and soft limits in kB, and then the bytes in use."""
    quota = (ctypes.c_uint64 * 9)()
    if sys.platform == "linux":
        LIBC.syscall(_QUOTACTL_FD, number, ctypes.c_uint(_GET_QUOTA | kind), ctypes.c_uint(whose), quota)
    return float(min([limit * 1024 - quota[2] for limit in quota[:2] if limit], default="inf"))
