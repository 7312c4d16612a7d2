"""Writing and reading recordings: gzip-compressed JSON lines, each a patch on the last document of its kind."""

import gzip
import itertools
import os
import threading
import zlib
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from wqtop import masking, words
from wqtop.model import Reading, Value
from wqtop.sources.failure import SourceError, reason
from wqtop.sources.jx import LARGEST_NUMBER, MAX_DEPTH
from wqtop.sources.recording import patch
from wqtop.sources.recording.format import FORMAT, KINDS, VERSION, Decoder, Header, storable, to_document

_MAX_LINE_BYTES = 128 * 2**20
_MAX_MEMORY = 384 * 2**20
_TOO_LARGE = f"its readings would take more than {words.size(_MAX_MEMORY)} of memory"
_BYTES_FOR_A_VALUE = 64
_DEEPEST = 2 * MAX_DEPTH
_SKIM_SECONDS = 300
_AS_ZEROS = bytes.maketrans(b"123456789E", b"000000000e")
_UNREADABLE = (OSError, zlib.error, ValueError, RecursionError, msgspec.MsgspecError)

_Documents = dict[tuple[str, str], Any]
"""The last document of each kind and source."""


class Recorder:
    """Writes a new file that only its owner can read, and flushes each reading whole."""

    keeps_quotes = False
    """A recording is made to be shared, so no flag or setting changes this. Only the demo's recorder does."""

    def __init__(self, path: Path, user: str, start: float) -> None:
        try:
            self._file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", buffering=0)
        except OSError as error:
            hint = "; a recording never overwrites" if isinstance(error, FileExistsError) else ""
            raise SourceError(reason(error) + hint) from error
        self.path = path
        self.start = start
        self.failure: str | None = None
        self._lock = threading.Lock()  # a thread may still be adding when the program closes it
        self._compressor = zlib.compressobj(9, wbits=31)
        self._documents: _Documents = {}
        self._milliseconds = round(start * 1000)
        self._write(Header(FORMAT, VERSION, user, self._milliseconds / 1000))

    def add(self, reading: Reading) -> int:
        """Writes the reading, and returns the bytes that it took."""
        if self.failure:
            return 0
        kind, document = to_document(reading, keep_quotes=self.keeps_quotes)
        before = self._documents.get((kind, reading.source))
        change = patch.diff(before, document)
        if masking.mask_json(change) != change:  # seldom, so that mostly only what has changed is looked through
            change = patch.diff(masking.mask_json(before), masking.mask_json(document))
        self._documents[kind, reading.source] = document
        step = max(round(reading.at * 1000) - self._milliseconds, 0)
        self._milliseconds += step
        return self._write((step, kind, storable(masking.mask(reading.source)), change))

    def forget(self, source: str) -> None:
        """Frees what is kept of a manager that is gone. Should it return, its next line is a whole one."""
        for kind in KINDS:
            self._documents.pop((kind, source), None)

    def close(self) -> None:
        with self._lock, suppress(OSError), self._file:  # NFS reports a full disk once more on closing
            if not self.failure and not self._file.closed:
                self._store(self._compressor.flush())

    def _write(self, line: object) -> int:
        text = msgspec.json.encode(line) + b"\n"
        if len(text) >= _MAX_LINE_BYTES or _memory_for(text) > _MAX_MEMORY:
            self.failure = f"the recording stopped: {_TOO_LARGE}"
        with self._lock:
            if self.failure or self._file.closed:
                return 0
            return self._store(self._compressor.compress(text) + self._compressor.flush(zlib.Z_SYNC_FLUSH))

    def _store(self, data: bytes) -> int:
        written = 0
        try:
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError as error:
            self.failure = f"the recording stopped: {reason(error)}"
        return written


class _PastLimit(ValueError):
    """The recording may be sound, but is too large to play."""


class _Line(Value, array_like=True, frozen=True):
    step: Annotated[int, msgspec.Meta(ge=0, le=2**32)]
    """Milliseconds since the line before."""
    kind: str
    source: str
    patch: msgspec.Raw


class _Patched(NamedTuple):
    """A line with its patch applied."""

    kind: str
    at: float
    source: str
    document: Any


class Bookmark(Value, frozen=True):
    """All that is needed to go on reading from a place in a recording."""

    offset: int
    milliseconds: int
    documents: _Documents


class Recording:
    """Reads a recording up to its last whole reading. A damaged one ends it early, and `fault` then says so."""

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
        self._documents: _Documents = {}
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
        """The readings from here on; before `skim_until`, only the last two of each kind and source in five minutes.

        Skimming reads ahead of what it yields, so a bookmark taken meanwhile is of no use.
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
                self._check_memory(_memory_for(text))
                change = _decode_patch(text, line.kind)
                document = self._documents[key] = patch.apply(self._documents.get(key), change)
                yield _Patched(line.kind, self._milliseconds / 1000, line.source, document)
        except _UNREADABLE as error:
            self._stop(error)

    def _check_memory(self, needed: int) -> None:
        """Refuses a small file that unpacks to too much. Most patches only replace, so it recounts now and then."""
        self._memory_added += needed
        if self._memory_added < _MAX_MEMORY // 4:
            return
        held = sum(_memory_for(msgspec.json.encode(document)) for document in self._documents.values())
        if held + needed > _MAX_MEMORY:
            raise _PastLimit(_TOO_LARGE)
        self._memory_added = 0

    def _lines(self) -> Iterator[_Line]:
        try:
            while (text := self._file.readline(_MAX_LINE_BYTES)).endswith(b"\n"):
                line = msgspec.json.decode(text, type=_Line)
                self._offset += len(text)
                self._milliseconds += line.step
                yield line
            if len(text) == _MAX_LINE_BYTES:
                raise _PastLimit(f"a reading is larger than {words.size(_MAX_LINE_BYTES)}")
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
    if header.format != FORMAT or header.version < 1:
        raise SourceError("not a wqtop recording")
    if header.version > VERSION:
        raise SourceError(f"written by a newer wqtop, in format {header.version}; this reads up to {VERSION}")
    return header


def _memory_for(text: bytes) -> int:
    """Roughly the bytes that this JSON takes once it is decoded, which can be 30 times its length."""
    return len(text) + _BYTES_FOR_A_VALUE * (text.count(b",") + text.count(b"{") + text.count(b"["))


def _skimmed(lines: Iterator[_Patched], until: float) -> Iterator[_Patched]:
    kept: defaultdict[tuple[str, str], deque[tuple[int, _Patched]]] = defaultdict(lambda: deque(maxlen=2))

    def release() -> list[_Patched]:
        in_order = sorted(itertools.chain.from_iterable(kept.values()))
        kept.clear()
        return [patched for _, patched in in_order]

    release_at = 0.0
    for number, patched in enumerate(lines):
        if patched.at >= until:
            yield from release()
            yield patched
            yield from lines
            return
        if patched.at >= release_at:
            yield from release()
            release_at = patched.at + _SKIM_SECONDS
        kept[patched.kind, patched.source].append((number, patched))
    yield from release()


def _decode_patch(text: bytes, kind: str) -> Any:
    """Decodes a patch, and checks what no later step will. A quick look at the text spares most patches the walk."""
    change = msgspec.json.decode(text)
    if kind in ("catalog", "summary"):  # a record has any shape, but its numbers are checked as they are read
        if text.count(b"{") + text.count(b"[") > _DEEPEST:
            _check_depth(change, _DEEPEST)
    else:  # the other documents have their shape checked, but not the size of every number
        digits = text.translate(_AS_ZEROS)
        if b"0" * 18 in digits or b"0e" in digits:
            _check_numbers(change)
    return change


def _check_depth(value: object, levels: int) -> None:
    if levels < 0:
        raise ValueError(f"nested deeper than {_DEEPEST} levels")
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            _check_depth(part, levels - 1)


def _check_numbers(value: object) -> None:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            _check_numbers(part)
    elif isinstance(value, int | float) and abs(value) >= LARGEST_NUMBER:
        raise ValueError("a number is out of range")
