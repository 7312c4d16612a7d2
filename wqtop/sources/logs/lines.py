"""One log on disk, read in blocks of whole lines while it grows."""

import codecs
import gzip
import os
import stat
import zlib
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
_HEAD_BYTES = 4096


class LogFile:
    """Opens only a regular file, and only the user's own unless `anyones`. Every failure is a SourceError."""

    def __init__(self, path: Path, anyones: bool = False) -> None:
        self.path = path
        self.offset = 0
        """Where the next block begins, in unpacked bytes."""
        self.end_of_block = 0
        self.too_long = 0
        self.fault: str | None = None
        self._in_a_line = False
        try:
            self._raw = _open(path, anyones)
            self._head = os.pread(self._raw.fileno(), _HEAD_BYTES, 0)
        except OSError as error:
            raise SourceError(f"{path.name}: {reason(error)}") from error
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
        try:
            return os.fstat(self._raw.fileno())
        except OSError as error:
            raise SourceError(f"{self.path.name}: {reason(error)}") from error

    @property
    def size(self) -> int:
        return self.status().st_size

    @property
    def position(self) -> int:
        """How much of `size` has been read."""
        return self._raw.tell()

    def rewritten(self) -> bool:
        """It was truncated, or begins otherwise than it did."""
        try:
            before, self._head = self._head, os.pread(self._raw.fileno(), _HEAD_BYTES, 0)
        except OSError as error:
            raise SourceError(f"{self.path.name}: {reason(error)}") from error
        return not self._head.startswith(before) or self.size < self.position

    def replaced(self) -> bool:
        """Another file has taken its name, as after rsync."""
        try:
            return not os.path.samestat(self.path.stat(), self.status())
        except OSError:
            return False

    def seek(self, offset: int) -> None:
        """`offset` is the start of a line."""
        try:
            self._file.seek(0)  # also clears the error of a packed file that was cut short
            self._file.seek(offset)
        except (OSError, EOFError, zlib.error) as error:
            raise SourceError(f"{self.path.name}: {reason(error)}") from error
        self.offset, self.unfinished, self._in_a_line = offset, b"", False

    def seek_to_last(self, byte_count: int) -> None:
        """Go to the first line that begins in the last bytes. A packed file can only be read from its start."""
        if not self.packed and self.size > byte_count:
            self.seek(self.size - byte_count)
            self._in_a_line = True

    def block(self, end: int | None = None) -> bytes | None:
        """The next whole lines before `end`, which may be none at all. None once there is nothing more to read."""
        room = BLOCK_BYTES if end is None else min(end - self.offset - len(self.unfinished), BLOCK_BYTES)
        fresh = self._read(room) if room > 0 else b""
        if not fresh:
            return None
        lines = self._take_lines(fresh)
        start = self._start_of_text(lines)
        self.end_of_block = self.offset = self.offset + len(lines)
        if lines:
            self._in_a_line = False
        if self._in_a_line or len(self.unfinished) > MAX_LINE_BYTES:
            self._drop_unfinished()
        return lines[start:]

    def _take_lines(self, fresh: bytes) -> bytes:
        """Those that the fresh bytes complete. The rest stays unfinished."""
        cut = fresh.rfind(b"\n") + 1
        if not cut:
            self.unfinished += fresh
            return b""
        lines = self.unfinished + memoryview(fresh)[:cut]  # a slice of bytes would be copied twice
        self.unfinished = fresh[cut:]
        return lines

    def _start_of_text(self, lines: bytes) -> int:
        if self._in_a_line:
            return lines.find(b"\n") + 1
        return len(codecs.BOM_UTF8) if self.offset == 0 and lines.startswith(codecs.BOM_UTF8) else 0

    def _drop_unfinished(self) -> None:
        if not self._in_a_line:
            self.too_long += 1
        self.offset += len(self.unfinished)
        self.unfinished, self._in_a_line = b"", True

    def _read(self, byte_count: int) -> bytes:
        if not self.packed:
            try:
                return self._raw.read(byte_count)
            except OSError as error:
                raise SourceError(f"{self.path.name}: {reason(error)}") from error
        self._check_unpacked_size()
        try:
            return b"" if self.fault else cast(gzip.GzipFile, self._file).read1(byte_count)
        except EOFError:
            self.fault = f"{self.path.name} is cut short."
        except (OSError, zlib.error):
            self.fault = f"{self.path.name} is damaged after {words.size(self.offset)}."
        return b""

    def _check_unpacked_size(self) -> None:
        if self.offset > MAX_UNPACKED_BYTES:
            raise SourceError(f"{self.path.name} unpacks to more than {words.size(MAX_UNPACKED_BYTES)}")
        if self.offset > max(MAX_PACKING * self.position, 2**24):
            raise SourceError(f"{self.path.name} unpacks to more than {MAX_PACKING} times its size")


def _open(path: Path, anyones: bool) -> BinaryIO:
    _check(path, path.stat(), anyones)  # opening a device can itself have an effect
    file = os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb", buffering=0)
    try:
        _check(path, os.fstat(file.fileno()), anyones)
    except SourceError:
        file.close()
        raise
    return file


def _check(path: Path, status: os.stat_result, anyones: bool) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise SourceError(f"{path.name} is not a regular file")
    if not anyones and status.st_uid != os.getuid():
        raise SourceError(f"{path.name} belongs to another user")


def head(path: Path, anyones: bool = False) -> bytes:
    """The first lines: enough to tell what kind of log it is, and of which run."""
    with LogFile(path, anyones) as file:
        lines = b""
        while len(lines) < 2**14 and (block := file.block(2**17)) is not None:
            lines += block
        return lines
