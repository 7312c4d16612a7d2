"""Writes a recording."""

import os
import threading
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec

from wqtop.model import Reading
from wqtop.sources import patch
from wqtop.sources.failure import SourceError, reason
from wqtop.sources.recording.documents import (
    FORMAT,
    MAX_LINE_BYTES,
    MAX_MEMORY,
    NEWEST_VERSION,
    TOO_LARGE,
    Documents,
    Header,
    memory_for,
    to_document,
)
from wqtop.sources.recording.private import without_arguments


class Recorder:
    """Writes a new file that only its owner can read, and flushes each reading whole."""

    def __init__(self, path: Path, user: str, start: float, version: int = NEWEST_VERSION) -> None:
        """`version` may be 1 if only catalogs and managers are read."""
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
        self._documents: Documents = {}
        self._milliseconds = round(start * 1000)
        self._write(Header(FORMAT, version, user, self._milliseconds / 1000))

    def add(self, reading: Reading) -> int:
        """Returns the bytes that it took."""
        if self.failure:
            return 0
        kind, document = to_document(without_arguments(reading))
        change = patch.diff(self._documents.get((kind, reading.source)), document)
        self._documents[kind, reading.source] = document
        step = max(round(reading.at * 1000) - self._milliseconds, 0)
        self._milliseconds += step
        return self._write((step, kind, reading.source, change))

    def forget(self, source: str) -> None:
        """Free what is kept of a manager that is gone. Should it return, its next line is a whole one."""
        for kind in ("summary", "lists", "trouble", "log"):
            self._documents.pop((kind, source), None)

    def close(self) -> None:
        with self._lock, suppress(OSError), self._file:  # NFS reports a full disk once more on closing
            if not self.failure and not self._file.closed:
                self._store(self._compressor.flush())

    def _write(self, line: object) -> int:
        text = msgspec.json.encode(line) + b"\n"
        if len(text) >= MAX_LINE_BYTES or memory_for(text) > MAX_MEMORY:
            self.failure = f"the recording stopped: {TOO_LARGE}"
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
