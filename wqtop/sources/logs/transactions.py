"""Reads the lines of one run's transactions log, of either engine. Times are in microseconds."""

import io
import re
from collections.abc import Callable, Iterable

import stringzilla

from wqtop.model.log import Slice, Standstill, Stretch
from wqtop.model.manager import Engine
from wqtop.model.resources import Resources
from wqtop.sources.logs import fields
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.lines import MAX_LINE_BYTES
from wqtop.sources.logs.notes import Notes
from wqtop.sources.logs.tasks import Tasks
from wqtop.sources.logs.timeline import Standstills

LINE = re.compile(rb"^(\d{16}) +(\d{1,9}) +(?:TASK|WORKER|MANAGER|MASTER|CATEGORY|LIBRARY|TRANSFER) ", re.MULTILINE)
_START = re.compile(rb"(\d{16}) +(\d{1,9}) +(?:MANAGER|MASTER) (?:\d+ )?START\b")
END = re.compile(rb"\d{16} +\d+ +(?:MANAGER|MASTER) (?:\d+ )?END\b")
_IGNORED = frozenset((b"CATEGORY", b"TRANSFER", b"CACHE_UPDATE", b"APPLICATION", b"DUTY"))
_STAMPS = range(10**15, 10**16)
_LONGEST_SILENCE = 366 * 86_400 * SECOND
_TICK, _TICK_DIGITS = 10_000, 12
"""Times are cut to 10 ms, so that a line whose first digits are those of the line before needs no parsing."""
_AFTER_DIGITS = b":"


def starts(block: bytes) -> list[re.Match[bytes]]:
    """The lines with which a run begins. Their groups are the time and the process."""
    found, at = [], stringzilla.find(block, b" START")
    while at >= 0:
        if start := _START.match(block, block.rfind(b"\n", 0, at) + 1):
            found.append(start)
        at = stringzilla.find(block, b" START", block.index(b"\n", at))
    return found


def split(block: bytes) -> io.BytesIO:
    """Zero bytes are what is left of a log that was emptied while its manager wrote on."""
    return io.BytesIO(block.translate(None, b"\r\0") if b"\r" in block or b"\0" in block else block)


class _AnotherRunError(Exception):
    def __init__(self, line: bytes) -> None:
        self.line = line


class Transactions:
    """The state of one run, after the lines that it has been given."""

    def __init__(self, notes: Notes) -> None:
        self.tasks = Tasks(notes)
        self.standstills = Standstills()
        self.engine: Engine | None = None
        self.pid: int | None = None
        self.first: int | None = None
        self.now = 0
        self.has_start = self.exited = False
        self.skipped = self.clock_steps = 0
        self.shift = 0
        """What is added to the lines' times, so that they never step back."""
        self.has_other_writer = False
        self._pid = b""
        self._slice_end = 0
        self._counted_still = 0

    def read(self, block: bytes) -> bytes:
        """Stops where another run begins, and returns the rest."""
        lines = split(block)
        try:
            self.read_lines(lines)
        except _AnotherRunError as another:
            return another.line + lines.read()
        return b""

    def read_lines(self, lines: Iterable[bytes]) -> None:
        """Nearly all the time that a log takes is spent in this loop."""
        tasks, running = self.tasks, self.tasks.running
        steps: dict[bytes, Callable[[int, int, bytes], None]] = {
            b"READY": tasks.wait,
            b"WAITING": tasks.wait,
            b"RUNNING": tasks.run,
            b"WAITING_RETRIEVAL": tasks.end,
            b"RETRIEVED": tasks.retrieve,
            b"DONE": tasks.finish,
        }
        now, tick, next_tick = self.now, b"", b""
        for line in lines:
            try:
                stamp, pid, kind, subject, state, rest = line.split(None, 5)
                if kind != b"TASK":
                    if state not in _IGNORED and kind not in _IGNORED:
                        self._read_other(line)
                        next_tick = b""
                    continue
                if not tick < stamp < next_tick:
                    tick = stamp[:_TICK_DIGITS]
                    now, next_tick = int(tick) * _TICK + self.shift, tick + _AFTER_DIGITS
                    if running and self.now <= now < self._slice_end and pid == self._pid:
                        self.now = now
                    else:
                        now = self._advance(stamp, pid, kind)
                steps[state](now, int(subject), rest)
            except (ValueError, KeyError):
                self._read_other(line)
                next_tick = b""
        tasks.waiting.tidy()

    def counts(self) -> Slice:
        tasks = self.tasks
        workers = len(tasks.workers.connected)
        return Slice(tasks.waiting.count, len(tasks.running), workers, tasks.succeeded, tasks.failed, tasks.lost)

    def _read_other(self, line: bytes) -> None:
        if line.startswith(b"#") or not line.strip():
            return
        if self.first is not None and _START.match(line):
            raise _AnotherRunError(line)
        try:
            if len(line) > MAX_LINE_BYTES:
                raise ValueError("too long")
            stamp, pid, kind, *words = line.split()
            self._read_event(self._advance(stamp, pid, kind), kind, words)
        except ValueError:
            self.skipped += 1

    def _read_event(self, now: int, kind: bytes, words: list[bytes]) -> None:
        match kind, words:
            case b"WORKER", _:
                self._read_worker(now, words)
            case b"MANAGER" | b"MASTER", _:
                self._read_manager(words)
            case b"LIBRARY", [task, b"SENT", *_]:
                self.tasks.note_library(now, int(task))
            case b"LIBRARY", [task, b"STARTED", *_]:
                self.tasks.start_library(now, int(task))
            case b"TASK", [task, b"CANCELED" | b"CANCELLED", *_]:
                self.tasks.cancel(now, int(task))
            case b"TASK", [task, b"WAITING_RETRIEVAL"]:
                self.tasks.end(now, int(task))
            case (b"TASK", [_, b"INITIAL" | b"UNKNOWN"]) | (b"LIBRARY", _):
                pass
            case _ if kind not in _IGNORED:
                raise ValueError("an unknown line")

    def _read_manager(self, words: list[bytes]) -> None:
        """TaskVine repeats its process id here, and Work Queue does not."""
        if b"START" in words:
            self.has_start = True
            self.engine = "wq" if words[0] == b"START" else "vine"
            self.tasks.sees_every_submission = self.engine == "vine"
        elif b"END" in words:
            self.exited = True
        else:
            raise ValueError("an unknown line")

    def _read_worker(self, now: int, words: list[bytes]) -> None:
        workers, notes = self.tasks.workers, self.tasks.notes
        match words:
            case [name, b"CONNECTION", address] | [name, address, b"CONNECTION"]:
                workers.join(now, name, address, notes)
            case [name, b"RESOURCES", *size]:
                workers.resize(now, name, fields.size(b"".join(size)))
            case [name, b"DISCONNECTION", reason] | [_, name, b"DISCONNECTION", reason]:
                if worker := workers.leave(now, name, reason, notes):
                    self.tasks.end_libraries(now, worker)
            case [_, b"CACHE-UPDATE", *_]:  # before its first release, TaskVine wrote all else as Work Queue does
                self.engine = "vine"
            case _:
                raise ValueError("an unknown line")

    def _advance(self, stamp: bytes, pid: bytes, kind: bytes) -> int:
        """Account for the time that has passed, before the line at its end changes anything."""
        if int(stamp) not in _STAMPS or not kind.isupper():
            raise ValueError("not a line of the log")
        now = int(stamp) // _TICK * _TICK + self.shift
        if self.first is None:
            self.pid, self._pid = int(pid[:9]), pid
            self.first = self.now = self._counted_still = self.tasks.timeline.start = now
        if abs(now - self.now) > _LONGEST_SILENCE:
            raise ValueError("not a time in this run")
        if pid != self._pid and pid.isdigit():
            self.has_other_writer = True
        elif now < self.now - SECOND:
            self.shift += self.now - now
            self.clock_steps += 1
        self.now = now = max(now, self.now)
        if not self.tasks.running:
            self._count_standstill(now)
        if now >= self._slice_end:
            self.tasks.timeline.advance(now, self.counts())
            self._slice_end = self.tasks.timeline.slice_end
        return now

    def _count_standstill(self, now: int) -> None:
        tasks = self.tasks
        since, self._counted_still = max(self._counted_still, tasks.still_since), now
        if now > since:
            why = self._why_still(examine=now - since >= SECOND)
            self.standstills.add(
                Stretch(since / SECOND, now / SECOND, why, tasks.waiting.count, len(tasks.workers.connected))
            )

    def _why_still(self, examine: bool) -> Standstill:
        tasks = self.tasks
        if tasks.ended:
            return Standstill.UNCOLLECTED
        if not tasks.waiting.count:
            return Standstill.NO_TASKS
        if not tasks.workers.connected:
            return Standstill.NO_WORKERS
        if tasks.starting:
            return Standstill.LIBRARIES
        if examine:  # comparing sizes is too slow to do for every line
            largest = Resources.most(worker.size for worker in tasks.workers.connected)
            too_big = all(request.size.over(largest) for request in tasks.waiting.requests())
        else:
            too_big = self.standstills.latest is Standstill.TOO_BIG
        return Standstill.TOO_BIG if too_big else Standstill.NOT_DISPATCHED
