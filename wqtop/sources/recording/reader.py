"""Reads a recording."""

import gzip
import zlib
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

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
_SKIM_SECONDS = 300
_AS_ZEROS = bytes.maketrans(b"123456789E", b"000000000e")
_UNREADABLE = (OSError, zlib.error, ValueError, RecursionError, msgspec.MsgspecError)


class _PastLimit(ValueError):
    """The recording may be sound, and is refused all the same."""


class _Line(Value, array_like=True, frozen=True):
    step: Annotated[int, msgspec.Meta(ge=0, le=2**32)]
    """Milliseconds since the line before."""
    kind: str
    source: str
    patch: msgspec.Raw


class _Patched(NamedTuple):
    kind: str
    at: float
    source: str
    document: Any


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

    def readings(self, skim_until: float = 0) -> Iterator[Reading]:
        """Before `skim_until`, only the last two of each kind and source in every five minutes.

        Those are given late, so a bookmark is of no use while skimming.
        """
        try:
            for patched in _skimmed(self._patched(), skim_until):
                yield self._decoder.reading(*patched)
        except _UNREADABLE as error:
            self._stop(error)

    def _patched(self) -> Iterator[_Patched]:
        try:
            for line in self._lines():
                text, key = bytes(line.patch), (line.kind, line.source)
                self._check_memory(memory_for(text))
                document = self._documents[key] = patch.apply(self._documents.get(key), _decoded(text, line.kind))
                yield _Patched(line.kind, self._milliseconds / 1000, line.source, document)
        except _UNREADABLE as error:
            self._stop(error)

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


def _skimmed(documents: Iterator[_Patched], until: float) -> Iterator[_Patched]:
    kept: defaultdict[tuple[str, str], deque[tuple[int, _Patched]]] = defaultdict(lambda: deque(maxlen=2))

    def release() -> list[_Patched]:
        in_order = sorted(numbered for last_two in kept.values() for numbered in last_two)
        kept.clear()
        return [patched for _, patched in in_order]

    release_at = 0.0
    for number, patched in enumerate(documents):
        if patched.at >= until:
            yield from release()
            yield patched
            yield from documents
            return
        if patched.at >= release_at:
            yield from release()
            release_at = patched.at + _SKIM_SECONDS
        kept[patched.kind, patched.source].append((number, patched))
    yield from release()


def _decoded(text: bytes, kind: str) -> Any:
    """Records have their numbers checked field by field, and all else its shape by its type. This checks the rest."""
    change = msgspec.json.decode(text)
    if kind in KINDS_WITH_RECORDS:
        if text.count(b"{") + text.count(b"[") > _DEEPEST:
            _check_depth(change, _DEEPEST)
    else:
        digits = text.translate(_AS_ZEROS)
        if b"0" * 18 in digits or b"0e" in digits:
            _check_numbers(change)
    return change


def _parts(value: object) -> Iterable[object]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()


def _check_depth(value: object, levels: int) -> None:
    if levels < 0:
        raise ValueError(f"nested deeper than {_DEEPEST} levels")
    for part in _parts(value):
        _check_depth(part, levels - 1)


def _check_numbers(value: object) -> None:
    if isinstance(value, int | float) and abs(value) >= LARGEST_NUMBER:
        raise ValueError("a number is out of range")
    for part in _parts(value):
        _check_numbers(part)
