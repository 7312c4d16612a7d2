"""Reads the notes that `wqtop --run` keeps beside a transactions log. `docs/notes.md` describes their format."""

import re
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
from msgspec.structs import replace

from wqtop import words
from wqtop.inside.wqtop_notes import FORMAT, SUFFIX, VERSION
from wqtop.model.inside import Inside, Need
from wqtop.model.log import Moment
from wqtop.model.quotes import Speaker
from wqtop.sources.failure import SourceError
from wqtop.sources.logs.lines import LogFile
from wqtop.sources.quotes.exceptions import Raised
from wqtop.sources.quotes.picking import Collector, Piece

_SECONDS_APART = 10
_MOST_THINGS = 100_000
_FAILURES = ("failure", "traceback", "exception")
_HEADER = re.compile(rb'\{"format": .*')
_NONSENSE = (msgspec.DecodeError, UnicodeError, RecursionError)


class Description(Need, frozen=True):
    """A line that is a JSON object: a run's header, or a thing to be counted, such as a need or a failure."""

    format: str = ""
    version: int = 0
    pid: int = 0
    at: Moment = 0
    index: int | None = None
    kind: str = ""
    name: str = ""
    output: str = ""
    host: str | None = None
    command: str | None = None
    inputs: tuple[str, ...] | None = None
    port: int | None = None
    task: int | None = None
    failed_as: str = ""


class _Number(NamedTuple):
    """A line that is a JSON list: a thing's index and its new number. For a failure, also its latest task."""

    thing: int
    value: Annotated[int, msgspec.Meta(ge=-(2**31), le=2**40)]
    task: int | None = None
    at: Moment | None = None


_decode = msgspec.json.Decoder(Description | _Number).decode


def _is_header_of(note: Description, pid: int | None, started: float) -> bool:
    return note.pid == pid and 0 <= note.at - started < _SECONDS_APART


def _part_of_run(file: LogFile, pid: int | None, started: float) -> tuple[int, int | None]:
    """Where a run's notes begin, and where the next run's do. If it has none yet, they can only follow the last."""
    headers = _headers(file.path, file.size, file.status().st_mtime)
    for (begin, header), following in zip_longest(headers, headers[1:]):
        if following is None or _is_header_of(header, pid, started):
            return begin, following and following[0]
    return 0, None


@lru_cache(maxsize=8)
def _headers(path: Path, *_version: float) -> list[tuple[int, Description]]:
    """Each run's header and its offset. They are sought once for all the runs that share the file."""
    found = []
    with LogFile(path) as file:
        for block in iter(file.block, None):
            for line in _HEADER.finditer(block):
                with suppress(*_NONSENSE):
                    header = msgspec.json.decode(line[0], type=Description)
                    found.append((file.end_of_block - len(block) + line.start(), header))
    return found


def failures_noted(transactions: Path, pid: int | None, started: float) -> dict[int, Description] | None:
    """What a run's notes say of each failed task, by its id. None if it has no notes."""
    things: dict[int | None, Description] = {}
    noted: dict[int, Description] = {}
    with suppress(SourceError), LogFile(Path(f"{transactions}{SUFFIX}")) as file:
        begin, end = _part_of_run(file, pid, started)
        file.seek(begin)
        for line in (line for block in iter(lambda: file.block(end), None) for line in block.splitlines()):
            with suppress(*_NONSENSE):
                note = _decode(line)
                if isinstance(note, _Number):
                    if note.task is not None and (thing := things.get(note.thing)):
                        noted.setdefault(note.task, thing)
                elif note.format and not (_is_header_of(note, pid, started) and note.version <= VERSION):
                    return None
                elif note.task is not None:
                    noted[note.task] = replace(note, kind=note.failed_as)
                else:
                    things[note.index] = note
    return noted if things else None


class InsideNotes:
    """Follows one run's notes. The file also has those of the other runs in the same log."""

    def __init__(self, transactions: Path, collector: Collector, raised: Raised) -> None:
        self.path = Path(f"{transactions}{SUFFIX}")
        self.inside: Inside | None = None
        self.commands: dict[int, str] = {}
        """The commands of the first tasks that failed, by id."""
        self.port: int | None = None
        self.offset = 0
        self._collector, self._raised = collector, raised
        self._is_ours = False
        self._faults: dict[str, None] = {}
        self._things: dict[int | None, Description] = {}
        self._values = Counter[int | None]()

    def read(self, pid: int | None, started: float) -> None:
        """Read the new notes of the run that process `pid` began at `started`."""
        size = self._size()
        if size < self.offset:  # what they said of waiting tasks would soon be wrong
            self.inside, self.offset, self._is_ours = None, 0, False
            self._faults["were removed, as they are when the disk runs short of room"] = None
        if not size:
            return
        offset, values, latest = self.offset, self._values.copy(), {}
        try:
            with LogFile(self.path) as file:
                begin, end = _part_of_run(file, pid, started) if not self.offset else (self.offset, None)
                file.seek(begin)
                while (self._is_ours or not self.inside) and (block := file.block(end)) is not None:
                    self.offset = file.offset
                    for line in filter(None, block.splitlines()):
                        if failure := self._take(line, pid, started):
                            latest[failure.thing] = failure
        except SourceError as error:
            self._faults[f"were not read: {error}"] = None
        for index, failure in latest.items():
            thing, count = self._things[index], failure.value - values[index]
            piece = Piece(thing.output, str(self.path), category=thing.category or None, host=thing.host)
            self._collector.add_failure(replace(piece, task=failure.task, at=failure.at, count=max(count, 1)))
            if thing.command and failure.task is not None:
                self.commands[failure.task] = thing.command
        if self.inside is not None and self.offset != offset:
            self.inside = self._summary()

    def _size(self) -> int:
        try:
            return self.path.stat().st_size
        except OSError:
            return 0

    def _take(self, line: bytes, pid: int | None, started: float) -> _Number | None:
        """Apply one line of the notes. Returns it if it raises a count of failures."""
        try:
            note = _decode(line)
        except _NONSENSE:
            if self._is_ours:
                self._faults["have lines that make no sense"] = None
            return None
        if isinstance(note, Description) and note.format == FORMAT:
            self._is_ours = self.inside is None and _is_header_of(note, pid, started)
            if self._is_ours and note.version > VERSION:
                self._is_ours = False
                self._faults[f"are of version {note.version}, which takes a newer wqtop"] = None
            if self._is_ours:
                self.inside, self.port = Inside(), note.port
        elif self._is_ours and isinstance(note, Description) and len(self._things) < _MOST_THINGS:
            self._things[note.index] = note
            if note.kind == "fault":
                self._faults[f"lack something ({words.printable(note.name[:200])})"] = None
            elif note.kind == "uncaught":
                self._collector.add_failure(Piece(note.output, str(self.path), Speaker.EXIT, at=note.at))
        elif self._is_ours and isinstance(note, _Number) and (thing := self._things.get(note.thing)):
            more, self._values[note.thing] = note.value - self._values[note.thing], note.value
            if more > 0 and thing.kind == "exception":
                self._raised.add(note.task, thing.category or None, note.at or started, more)
            return note if more > 0 and thing.kind in _FAILURES else None
        return None

    def _of_kind(self, kind: str, least: int = 1) -> list[tuple[Description, int]]:
        things = ((self._things[index], value) for index, value in self._values.items() if value >= least)
        return [(thing, value) for thing, value in things if thing.kind == kind]

    def _summary(self) -> Inside:
        needs = (replace(thing, count=count) for thing, count in self._of_kind("need"))
        return Inside(
            needs=tuple(msgspec.convert(msgspec.to_builtins(need), Need) for need in needs),
            limits={thing.name: most for thing, most in self._of_kind("limit", least=0)},
            libraries=tuple(thing.name for thing, _ in self._of_kind("library")),
            workers_awaited=sum(workers for _, workers in self._of_kind("wait-for-workers")),
            drains_workers=bool(self._of_kind("draining")),
            has_raised=any(thing.kind == "uncaught" for thing in self._things.values()),
        )

    def tracebacks(self) -> Counter[str]:
        """By category, how many of the failed tasks left a traceback."""
        counts = Counter[str]()
        for thing, count in self._of_kind("traceback"):
            counts[thing.category] += count
        return counts

    def faults(self) -> list[str]:
        return [f"The notes of wqtop --run {fault}." for fault in list(self._faults)[:5]]
