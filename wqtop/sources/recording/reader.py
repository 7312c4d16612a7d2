"""Reads a recording."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec

from wqtop import words
from wqtop.model import Reading, Value
from wqtop.sources import patch
from wqtop.sources.failure import SourceError, reason
from wqtop.sources.fields import LARGEST_NUMBER
from wqtop.sources.jx import MAX_DEPTH
from wqtop.sources.recording.documents import (
    FORMAT,
    KINDS_WITH_RECORDS,
    MAX_LINE_BYTES,
    MAX_MEMORY,
    NEWEST_VERSION,
    TOO_LARGE,
    Decoder,
    Documents,
    Header,
    memory_for,
)

_DEEPEST = 2 * MAX_DEPTH
_RECOUNT_AFTER = MAX_MEMORY // 4
_UNREADABLE = (OSError, zlib.error, ValueError, RecursionError, msgspec.MsgspecError)


class _PastLimit(ValueError):
    """The recording may be sound, and is refused all the same."""


class _Line(Value, array_like=True, frozen=True):
    step: Annotated[int, msgspec.Meta(ge=0, le=2**32)]
    """Milliseconds since the line before."""
    kind: str
    source: str
    patch: msgspec.Raw


class Bookmark(Value, frozen=True):
    offset: int
    milliseconds: int
    documents: Documents


class Recording:
    """Reads up to the last whole reading. A damaged one ends the recording, and `fault` says so."""

    def __init__(self, path: Path) -> None:
        try:
            if path.is_fifo():
                raise SourceError("a pipe cannot be replayed; save it to a file first")
            self._file = gzip.GzipFile(path, "rb")
        except OSError as error:
            raise SourceError(reason(error)) from error
        try:
            header = _read_header(self._file)
        except SourceError:
            self.close()
            raise
        self.name = str(path)
        self.user = header.user
        self.start = header.start
        self.fault: str | None = None
        self._milliseconds = round(header.start * 1000)
        self._documents: Documents = {}
        self._decoder = Decoder()
        self._offset = self._file.tell()
        self._memory_added = 0

    def close(self) -> None:
        self._file.close()

    def bookmark(self) -> Bookmark:
        return Bookmark(self._offset, self._milliseconds, dict(self._documents))

    def go_to(self, bookmark: Bookmark) -> None:
        self._file.seek(0)  # also clears the error of a file that was cut short
        self._file.seek(bookmark.offset)
        self._offset, self._milliseconds = bookmark.offset, bookmark.milliseconds
        self._documents = dict(bookmark.documents)

    def end(self) -> float:
        """The time of the last reading."""
        here = self.bookmark()
        for _ in self._lines():
            pass
        end = self._milliseconds / 1000
        self.go_to(here)
        return end

    def readings(self) -> Iterator[Reading]:
        for line in self._lines():
            try:
                reading = self._read(line)
            except _UNREADABLE as error:
                self._stop(error)
                return
            yield reading

    def _read(self, line: _Line) -> Reading:
        text = bytes(line.patch)
        self._check_memory(memory_for(text))
        change = msgspec.json.decode(text)
        _check_bounds(change, _DEEPEST, numbers=line.kind not in KINDS_WITH_RECORDS)
        document = patch.apply(self._documents.get((line.kind, line.source)), change)
        reading = self._decoder.reading(line.kind, self._milliseconds / 1000, line.source, document)
        self._documents[line.kind, line.source] = document
        return reading

    def _check_memory(self, needed: int) -> None:
        """A small file can unpack to any size. Most patches replace what was there, so the sum is counted anew."""
        self._memory_added += needed
        if self._memory_added < _RECOUNT_AFTER:
            return
        held = sum(memory_for(msgspec.json.encode(document)) for document in self._documents.values())
        if held + needed > MAX_MEMORY:
            raise _PastLimit(TOO_LARGE)
        self._memory_added = 0

    def _lines(self) -> Iterator[_Line]:
        try:
            while (text := self._file.readline(MAX_LINE_BYTES)).endswith(b"\n"):
                line = msgspec.json.decode(text, type=_Line)
                self._offset += len(text)
                self._milliseconds += line.step
                yield line
            if len(text) == MAX_LINE_BYTES:
                raise _PastLimit(f"a reading is larger than {words.size(MAX_LINE_BYTES)}")
        except EOFError:
            return  # the recorder was killed, or is still at work
        except _UNREADABLE as error:
            self._stop(error)

    def _stop(self, error: Exception) -> None:
        what = "refused" if isinstance(error, _PastLimit) else "damaged"
        self.fault = f"{what} after {words.duration(self._milliseconds / 1000 - self.start)}: {reason(error)}"


def _read_header(file: gzip.GzipFile) -> Header:
    try:
        header = msgspec.json.decode(file.readline(4096), type=Header)
    except (*_UNREADABLE, EOFError):
        raise SourceError("not a wqtop recording") from None
    if header.format != FORMAT:
        raise SourceError("not a wqtop recording")
    if not 1 <= header.version <= NEWEST_VERSION:
        raise SourceError(f"recording format {header.version} needs a newer wqtop than this one")
    return header


def _check_bounds(value: object, depth: int, *, numbers: bool) -> None:
    """Records have their numbers checked field by field; all else is taken as it is."""
    if depth < 0:
        raise ValueError(f"nested deeper than {_DEEPEST} levels")
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            _check_bounds(part, depth - 1, numbers=numbers)
    elif numbers and isinstance(value, int | float) and abs(value) >= LARGEST_NUMBER:
        raise ValueError("a number is out of range")
