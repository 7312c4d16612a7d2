"""Readings on disk: gzip-compressed JSON lines, each a patch on the one before. `docs/recordings.md` has the format."""

import gzip
import os
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from wqtop import words
from wqtop.model import (
    CatalogReading,
    Factory,
    Lists,
    ListsReading,
    Manager,
    Named,
    Reading,
    SummaryReading,
    Target,
    TaskGroup,
    Trouble,
    TroubleKind,
    Value,
    Worker,
)
from wqtop.sources import patch
from wqtop.sources.failure import SourceError, reason
from wqtop.sources.fields import LARGEST_NUMBER
from wqtop.sources.jx import MAX_DEPTH, Record
from wqtop.sources.summary import newest, read_manager, read_record

VERSION = 1
MAX_LINE_BYTES = 128 * 2**20
_FORMAT = "wqtop recording"
_TOO_LARGE = f"a reading is larger than {words.size(MAX_LINE_BYTES)}"

_Kind = Literal["catalog", "named", "summary", "lists", "trouble"]
_Moment = Annotated[float, msgspec.Meta(ge=0, le=2**35)]
_Amount = Annotated[float, msgspec.Meta(ge=0, le=2.0 * LARGEST_NUMBER)]
_Documents = dict[tuple[str, str], Any]


class _Header(Value, frozen=True):
    format: str
    version: int
    user: str = ""
    start: _Moment = 0


class _Line(Value, array_like=True, frozen=True):
    step: Annotated[int, msgspec.Meta(ge=0, le=2**32)]
    """Milliseconds since the line before."""
    kind: _Kind
    source: str
    patch: msgspec.Raw


class _Catalog(Value, frozen=True):
    clock: _Amount | None = None
    records: dict[str, Record] = msgspec.field(default_factory=dict)
    faults: tuple[tuple[str, str], ...] = ()


class _Summary(Value, frozen=True):
    record: Record
    period: _Moment | None = None


class _Lists(Value, frozen=True):
    workers: dict[str, Worker] | None = None
    groups: tuple[TaskGroup, ...] | None = None
    clock: float | None = None
    task_cost: _Amount | None = None
    faults: tuple[str, ...] = ()
    period: _Moment | None = None


class _Trouble(Value, frozen=True):
    cause: TroubleKind
    message: str


class Recorder:
    """Writes a new file that only its owner can read, and flushes each reading whole."""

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
        self._write(_Header(_FORMAT, VERSION, user, self._milliseconds / 1000))

    def add(self, reading: Reading) -> int:
        """Returns the bytes that it took."""
        if self.failure:
            return 0
        kind, content = _content(reading)
        document = msgspec.json.decode(msgspec.json.encode(content))
        change = patch.diff(self._documents.get((kind, reading.source)), document)
        self._documents[kind, reading.source] = document
        step = max(round(reading.at * 1000) - self._milliseconds, 0)
        self._milliseconds += step
        return self._write((step, kind, reading.source, change))

    def forget(self, source: str) -> None:
        """Free what is kept of a manager that is gone. Should it return, its next line is a whole one."""
        for kind in ("summary", "lists", "trouble"):
            self._documents.pop((kind, source), None)

    def close(self) -> None:
        with self._lock, suppress(OSError), self._file:  # NFS reports a full disk once more on closing
            if not self.failure and not self._file.closed:
                self._store(self._compressor.flush())

    def _write(self, line: object) -> int:
        text = msgspec.json.encode(line) + b"\n"
        if len(text) >= MAX_LINE_BYTES:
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


def _content(reading: Reading) -> tuple[_Kind, object]:
    match reading:
        case CatalogReading():
            found: list[Manager | Factory] = [*reading.managers, *reading.factories]
            records = {known.key: msgspec.Raw(known.record) for known in found}
            return "catalog", {"clock": reading.clock, "records": records, "faults": reading.faults}
        case Named():
            return "named", reading.target
        case SummaryReading():
            return "summary", {"record": msgspec.Raw(reading.manager.record), "period": reading.period}
        case ListsReading(lists=lists):
            workers = None if lists.workers is None else {worker.address: worker for worker in lists.workers}
            return "lists", _Lists(workers, lists.groups, lists.clock, lists.task_cost, lists.faults, lists.period)
        case Trouble():
            return "trouble", _Trouble(reading.cause, reading.message)
    raise TypeError(reading)


def _read_header(file: gzip.GzipFile) -> _Header:
    try:
        header = msgspec.json.decode(file.readline(4096), type=_Header)
    except (OSError, EOFError, zlib.error, ValueError, msgspec.MsgspecError, RecursionError):
        raise SourceError("not a wqtop recording") from None
    if header.format != _FORMAT:
        raise SourceError("not a wqtop recording")
    if header.version != VERSION:
        raise SourceError(f"recording format {header.version} needs a newer wqtop; this one reads format {VERSION}")
    return header


class Bookmark(Value, frozen=True):
    offset: int
    milliseconds: int
    documents: _Documents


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
        self._documents: _Documents = {}
        self._records: dict[str, tuple[Record, Manager | Factory | None]] = {}
        self._offset = self._file.tell()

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
                change = msgspec.json.decode(line.patch)
                _check_bounds(change, 2 * MAX_DEPTH, line.kind == "lists")
                document = patch.apply(self._documents.get((line.kind, line.source)), change)
                reading = self._reading(line, document)
            except (ValueError, RecursionError, msgspec.MsgspecError) as error:
                self._damaged(error)
                return
            self._documents[line.kind, line.source] = document
            yield reading

    def _lines(self) -> Iterator[_Line]:
        try:
            while (text := self._file.readline(MAX_LINE_BYTES)).endswith(b"\n"):
                line = msgspec.json.decode(text, type=_Line)
                self._offset += len(text)
                self._milliseconds += line.step
                yield line
            if len(text) == MAX_LINE_BYTES:
                raise ValueError(_TOO_LARGE)
        except EOFError:
            return  # the recorder was killed, or is still at work
        except (OSError, zlib.error, ValueError, RecursionError, msgspec.MsgspecError) as error:
            self._damaged(error)

    def _damaged(self, error: Exception) -> None:
        self.fault = f"damaged after {words.duration(self._milliseconds / 1000 - self.start)}: {reason(error)}"

    def _reading(self, line: _Line, document: Any) -> Reading:
        at, source = self._milliseconds / 1000, line.source
        match line.kind:
            case "catalog":
                catalog = msgspec.convert(document, _Catalog)
                managers, factories = newest(self._catalog_records(catalog.records))
                return CatalogReading(at, source, catalog.clock, managers, factories, catalog.faults)
            case "named":
                return Named(at, source, msgspec.convert(document, Target))
            case "summary":
                summary = msgspec.convert(document, _Summary)
                return SummaryReading(at, source, read_manager(summary.record), summary.period)
            case "lists":
                saved = msgspec.convert(document, _Lists)
                workers = None if saved.workers is None else tuple(saved.workers[key] for key in sorted(saved.workers))
                lists = Lists(workers, saved.groups, None, saved.clock, saved.task_cost, saved.faults, saved.period)
                return ListsReading(at, source, lists)
            case "trouble":
                trouble = msgspec.convert(document, _Trouble)
                return Trouble(at, source, trouble.cause, trouble.message)

    def _catalog_records(self, records: dict[str, Record]) -> list[Manager | Factory | None]:
        before = self._records
        self._records = {
            key: before[key] if key in before and before[key][0] == record else (record, read_record(record))
            for key, record in records.items()
        }
        return [known for _, known in self._records.values()]


def _check_bounds(value: object, depth: int, numbers: bool) -> None:
    """Records have their numbers checked field by field; the lists are taken as they are."""
    if depth < 0:
        raise ValueError(f"nested deeper than {2 * MAX_DEPTH} levels")
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            _check_bounds(part, depth - 1, numbers)
    elif numbers and isinstance(value, int | float) and abs(value) >= LARGEST_NUMBER:
        raise ValueError("a number is out of range")
