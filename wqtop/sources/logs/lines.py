"""One log on disk, read in blocks of whole lines while it grows."""

import codecs
import fcntl
import gzip
import os
import re
import signal
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from wqtop import words
from wqtop.sources.failure import SourceError, reason

MAX_LINE_BYTES = 2**16
MAX_UNPACKED_BYTES = 32 * 2**30
MAX_PACKING = 200
"""Real logs shrink about 15 times, so a file that shrank far more is no log."""
BLOCK_BYTES = 2**16
"""Small enough to stay in the processor's cache."""
_GZIP = b"\x1f\x8b"
HEAD_BYTES = 2**14
_FIRST_BYTES = 4096
_TAIL_BYTES = 8192
_LINE_AFTER_BARE_CR = re.compile(rb"\r\d{16} +\d+ ")


class RefusedLog(SourceError):
    """It is a log, but one that wqtop does not read."""


class LogFile:
    """An open log, plain or gzipped. Every failure is a SourceError.

    It must be a regular file, and the user's own unless `allow_other_owners`.
    """

    def __init__(self, path: Path, allow_other_owners: bool = False) -> None:
        self.path = path
        self.offset = 0
        """Where the next block begins, in unpacked bytes."""
        self.end_of_block = 0
        self.too_long = 0
        """How many lines were dropped for their length."""
        self.fault: str | None = None
        self._skipping_a_line = False
        with _naming(path):
            self._raw = _open(path, allow_other_owners)
            self._head = os.pread(self._raw.fileno(), _FIRST_BYTES, 0)
        self.packed = self._head.startswith(_GZIP)
        self._file = cast(BinaryIO, gzip.GzipFile(fileobj=self._raw)) if self.packed else self._raw
        self.unfinished = b""
        """The beginning of a line whose end has not been read."""

    def __enter__(self) -> "LogFile":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()
        self._raw.close()

    def status(self) -> os.stat_result:
        with _naming(self.path):
            return os.fstat(self._raw.fileno())

    @property
    def size(self) -> int:
        return self.status().st_size

    @property
    def position(self) -> int:
        """How much of `size` has been read."""
        return self._raw.tell()

    def read_at(self, offset: int, byte_count: int) -> bytes:
        """The bytes as they are stored, whatever they hold."""
        with _naming(self.path):
            return os.pread(self._raw.fileno(), byte_count, offset)

    def is_open_for_writing(self) -> bool:
        """Whether any process of this machine has it so, even in another container. False if the system will not tell.

        The kernel then refuses a lease. One that it grants is given back at once, and has kept no writer waiting.
        """
        try:
            fcntl.fcntl(self._raw, fcntl.F_SETSIG, signal.SIGURG)  # the default, if a writer came now, would end us
            fcntl.fcntl(self._raw, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(self._raw, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except (OSError, AttributeError) as error:  # only Linux has leases
            return isinstance(error, BlockingIOError)
        return False

    def rewritten(self) -> bool:
        """Whether it was truncated, or begins otherwise than it did."""
        with _naming(self.path):
            before, self._head = self._head, os.pread(self._raw.fileno(), _FIRST_BYTES, 0)
        return not self._head.startswith(before) or self.size < self.position

    def replaced(self) -> bool:
        """Whether another file has taken its name, as after rsync. An empty one is a stand-in after `mv`."""
        try:
            named = self.path.stat()
            return named.st_size > 0 and not os.path.samestat(named, self.status())
        except OSError:
            return False

    def seek(self, offset: int) -> None:
        """Go to `offset`, which is the start of a line."""
        with _naming(self.path):
            self._file.seek(0)  # also clears the error of a packed file that was cut short
            self._file.seek(offset)
        self.offset, self.unfinished, self._skipping_a_line = offset, b"", False

    def seek_to_last(self, byte_count: int) -> None:
        """Go to the first line that begins in the last bytes. A packed file can only be read from its start."""
        if not self.packed and self.size > byte_count:
            self.seek(self.size - byte_count)
            self._skipping_a_line = True

    def block(self, end: int | None = None) -> bytes | None:
        """The next whole lines before `end`, which may be none at all. None once there is nothing more to read."""
        room = BLOCK_BYTES if end is None else min(end - self.offset - len(self.unfinished), BLOCK_BYTES)
        fresh = self._read(room) if room > 0 else b""
        if not fresh:
            return None
        lines, start = b"", 0
        if cut := fresh.rfind(b"\n") + 1:
            lines = self.unfinished + memoryview(fresh)[:cut]  # a slice of bytes would be copied twice
            if self._skipping_a_line:
                start = lines.find(b"\n") + 1
            elif self.offset == 0 and lines.startswith(codecs.BOM_UTF8):
                start = len(codecs.BOM_UTF8)
            self.unfinished, self._skipping_a_line = fresh[cut:], False
        elif self.offset == 0 and _LINE_AFTER_BARE_CR.search(fresh):
            raise RefusedLog(f"the lines of {self.path.name} end in CR alone; convert them with: tr '\\r' '\\n'")
        else:
            self.unfinished += fresh
        self.end_of_block = self.offset = self.offset + len(lines)
        if self._skipping_a_line or len(self.unfinished) > MAX_LINE_BYTES:
            self.too_long += not self._skipping_a_line
            self.offset += len(self.unfinished)
            self.unfinished, self._skipping_a_line = b"", True
        return lines[start:]

    def _read(self, byte_count: int) -> bytes:
        if not self.packed:
            with _naming(self.path):
                return self._raw.read(byte_count)
        if self.offset > MAX_UNPACKED_BYTES:
            raise SourceError(f"{self.path.name} unpacks to more than {words.size(MAX_UNPACKED_BYTES)}")
        if self.offset > max(MAX_PACKING * self.position, 2**24):
            raise SourceError(f"{self.path.name} unpacks to more than {MAX_PACKING} times its size")
        try:
            return b"" if self.fault else cast(gzip.GzipFile, self._file).read1(byte_count)
        except EOFError:
            self.fault = f"{self.path.name} is cut short."
        except (OSError, zlib.error):
            self.fault = f"{self.path.name} is damaged after {words.size(self.offset)}."
        return b""


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Turn a failure to read into a SourceError that names the file."""
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        raise SourceError(f"{path.name}: {reason(error)}") from error


def _open(path: Path, allow_other_owners: bool) -> BinaryIO:
    _check(path, path.stat(), allow_other_owners)  # opening a device can itself have an effect
    file = os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb", buffering=0)
    try:
        _check(path, os.fstat(file.fileno()), allow_other_owners)
    except SourceError:
        file.close()
        raise
    return file


def _check(path: Path, status: os.stat_result, allow_other_owners: bool) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise SourceError(f"{path.name} is not a regular file")
    if not allow_other_owners and status.st_uid != os.getuid():
        raise SourceError(f"{path.name} belongs to another user")


def head(path: Path, allow_other_owners: bool = False, byte_count: int = HEAD_BYTES) -> bytes:
    """The first lines: enough to tell what kind of log it is, and of which run."""
    with LogFile(path, allow_other_owners) as file:
        lines = b""
        while len(lines) < byte_count and (block := file.block(byte_count + 2 * BLOCK_BYTES)) is not None:
            lines += block
        return lines


def tail(path: Path, allow_other_owners: bool) -> list[bytes]:
    """The last lines."""
    with LogFile(path, allow_other_owners) as file:
        file.seek_to_last(_TAIL_BYTES)
        text = b""
        while (block := file.block()) is not None:
            text = (text + block)[-_TAIL_BYTES:]
    return text.splitlines()
