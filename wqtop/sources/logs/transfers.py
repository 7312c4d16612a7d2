"""The files that a run moved, and what each cost, in bounded memory. Times are in microseconds."""

import re

from msgspec import Struct

from wqtop.model.log import MovedFile, Way
from wqtop.sources.logs import fields
from wqtop.sources.logs.debug import DebugFacts
from wqtop.sources.logs.fields import MEGABYTE, SECOND
from wqtop.sources.logs.state import WorkerTracker

_SMALL, _SMALL_DIGITS = 100_000, 5
"""A copy is not counted if it has at most this many bytes, and took at most this many microseconds."""
_STAMP_DIGITS = 16
_MOST_KEPT = 5000
_MOST_LISTED = 10
_OUTPUTS = (b"file-rnd-", b"buffer-rnd-", b"temp-")
"""How outputs' cache names begin. They are skipped: a worker announces one like a download, with the task's time."""
_CACHE_NAME = re.compile(rb"(?:file|buffer|url|task|temp)-(?:meta|md5|rnd)-")


class _Copies(Struct, gc=False):
    count: int
    time: int
    quickest: int


class Transfers:
    """Reads the lines of transfers. Files that have the same name and size are taken to be one."""

    def __init__(self, workers: WorkerTracker) -> None:
        self.unclaimed = 0
        """The manager's transfer time that belongs to no task yet. The next task to be sent or retrieved takes it."""
        self._files: dict[tuple[Way, bytes, int], _Copies] = {}
        self._workers = workers

    def by_manager(self, line: bytes) -> None:
        """Read the rest of a TRANSFER line of TaskVine's."""
        what, size, took, start = line.rsplit(None, 3)
        if len(start) < _STAMP_DIGITS:  # early in 2023, the line ended with megabytes and seconds
            direction, _, name = (what + b" " + size).partition(b" ")
            self._add_in_megabytes(direction, name, took, start)
        elif (time := int(took)) > 0:
            if time > _SMALL or len(size) > _SMALL_DIGITS:
                direction, _, name = what.partition(b" ")
                self._add(("sent" if direction == b"INPUT" else "received", name, int(size)), time)
            self.unclaimed += time

    def by_work_queue(self, direction: bytes, line: bytes) -> None:
        """Read the rest of a TRANSFER line of Work Queue's, from after the task."""
        _, megabytes, seconds, name = line.split(None, 3)
        self._add_in_megabytes(direction, name.rstrip(), megabytes, seconds)

    def by_worker(self, worker: bytes, stamp: bytes, line: bytes) -> None:
        """Read the rest of a CACHE_UPDATE line: a worker has downloaded a file, unpacked it, or had it from a peer."""
        if line.startswith(_OUTPUTS):
            return
        name, size, took, *start = line.split()
        byte_count = int(size) if start else round(float(size) * MEGABYTE)
        time = int(took) if start else round(float(took) * SECOND)
        if time and (byte_count > _SMALL or time > _SMALL) and not self._had_it(worker, int(stamp) - time):
            self._add(("unpacked" if name.startswith(b"task-") else "fetched", name, byte_count), time)

    def costliest(self, debug: DebugFacts) -> tuple[MovedFile, ...]:
        # Before 7.11, a file has its own name where the manager sends it, and its cache name where a peer does.
        plain_names = {size: name for way, name, size in self._files if way == "sent" and not _CACHE_NAME.match(name)}
        files = []
        for (way, name, size), copies in self._by_cost()[:_MOST_LISTED]:
            plain_name = plain_names.get(size, name) if way == "fetched" else name
            shown = debug.file_names.get(name) or fields.text(plain_name)
            seconds, quickest = round(copies.time / SECOND, 1), round(copies.quickest / SECOND, 1)
            files.append(MovedFile(shown, way, size, copies.count, seconds, quickest, name in debug.shared))
        return tuple(files)

    def _had_it(self, name: bytes, began: int) -> bool:
        """Whether a copy began before its worker joined. As it connects, a worker announces all that it has kept."""
        worker = self._workers.by_name.get(name)
        return began < (worker.joined or 0) if worker else name == b"(null)"

    def _add_in_megabytes(self, direction: bytes, name: bytes, megabytes: bytes, seconds: bytes) -> None:
        byte_count, time = int(float(megabytes) * MEGABYTE), int(float(seconds) * SECOND)
        if byte_count > _SMALL or time > _SMALL:
            self._add(("sent" if direction == b"INPUT" else "received", name, byte_count), time)
        if time > 0:
            self.unclaimed += time

    def _add(self, key: tuple[Way, bytes, int], time: int) -> None:
        if not (0 <= time < 2**45 and 0 <= key[2] < 2**60):
            raise ValueError("not a transfer")
        if copies := self._files.get(key):
            copies.count += 1
            copies.time += time
            copies.quickest = min(copies.quickest, time)
            return
        if len(self._files) >= _MOST_KEPT:
            self._files = dict(self._by_cost()[: _MOST_KEPT // 10])
        self._files[key] = _Copies(1, time, time)

    def _by_cost(self) -> list[tuple[tuple[Way, bytes, int], _Copies]]:
        return sorted(self._files.items(), key=lambda item: item[1].time, reverse=True)
