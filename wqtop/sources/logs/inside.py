"""Reads the notes that `wqtop --run` keeps beside a transactions log. `docs/run.md` describes their format."""

from collections.abc import Iterator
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
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.lines import LogFile
from wqtop.sources.logs.runs import LogFiles
from wqtop.sources.logs.transactions import Transactions
from wqtop.sources.quotes.picking import Piece

_SECONDS_APART = 10
_MOST_THINGS = 100_000
_FAILURES = ("failure", "traceback", "exception")


class _Description(Need, frozen=True):
    """A line that is an object: a run's header, or a thing of any kind."""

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


class _Number(NamedTuple):
    """A line that is a list. A failure's also tells of its latest task."""

    thing: int
    value: Annotated[int, msgspec.Meta(ge=-(2**31), le=2**40)]
    task: int | None = None
    at: Moment | None = None


_decode = msgspec.json.Decoder(_Description | _Number).decode


class InsideReader:
    """Follows one run's notes. The file also has those of the other runs in the same log."""

    def __init__(self, files: LogFiles) -> None:
        self._path, self._allow_other_owners = Path(f"{files.transactions}{SUFFIX}"), files.allow_other_owners
        self._begin(None)

    def _begin(self, run: Transactions | None) -> None:
        self.inside: Inside | None = None
        self.faults: tuple[str, ...] = ()
        self._run, self._offset, self._is_ours = run, 0, False
        self._things: dict[int | None, _Description] = {}
        self._values: dict[int | None, int] = {}

    def read(self, run: Transactions) -> Iterator[tuple[str, Piece]]:
        """Bring `inside` and `faults` up to date. Yields each new failure's kind and text."""
        if run is not self._run:
            self._begin(run)
        if run.first is None or not run.has_start or not self._path.exists():
            return
        before = self._offset
        try:
            with LogFile(self._path, self._allow_other_owners) as file:
                file.seek(self._offset)
                while (block := file.block()) is not None:
                    self._offset = file.offset
                    for line in filter(None, block.splitlines()):
                        yield from self._take(line, run.pid, run.first / SECOND)
        except SourceError as error:
            self._fault(f"were not read: {error}")
        if self.inside is not None and self._offset != before:
            self.inside = self._summary()

    def _take(self, line: bytes, pid: int | None, started: float) -> Iterator[tuple[str, Piece]]:
        try:
            note = _decode(line)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            if self._is_ours:
                self._fault("have lines that make no sense")
            return
        if isinstance(note, _Description) and note.format == FORMAT:
            self._is_ours = self.inside is None and note.pid == pid and 0 <= note.at - started < _SECONDS_APART
            if self._is_ours and note.version > VERSION:
                self._is_ours = False
                self._fault(f"are of version {note.version}, which takes a newer wqtop")
            self.inside = Inside() if self._is_ours else self.inside
        elif not self._is_ours:
            return
        elif isinstance(note, _Number):
            thing, more = self._things.get(note.thing), note.value - self._values.get(note.thing, 0)
            if thing is None:
                return
            self._values[note.thing] = note.value
            if thing.kind in _FAILURES and more > 0:
                piece = Piece(thing.output, str(self._path), category=thing.category or None, host=thing.host)
                yield thing.kind, replace(piece, task=note.task, at=note.at, command=thing.command, count=more)
        elif len(self._things) < _MOST_THINGS:
            self._things[note.index] = note
            if note.kind == "fault":
                self._fault(f"lack something, since noting it failed ({words.name(note.name)})")
            elif note.kind == "uncaught":
                yield note.kind, Piece(note.output, str(self._path), Speaker.APPLICATION, at=note.at)

    def _fault(self, what: str) -> None:
        self.faults = tuple(dict.fromkeys((*self.faults, f"The notes of wqtop --run {what}.")))[:5]

    def _summary(self) -> Inside:
        def of_kind(kind: str, least: int = 1) -> list[tuple[_Description, int]]:
            things = ((self._things[index], value) for index, value in self._values.items() if value >= least)
            return [(thing, value) for thing, value in things if thing.kind == kind]

        needs = (replace(thing, count=count) for thing, count in of_kind("need"))
        return Inside(
            needs=tuple(Need(*(getattr(need, field) for field in Need.__struct_fields__)) for need in needs),
            limits={thing.name: most for thing, most in of_kind("limit", least=0)},
            libraries=tuple(thing.name for thing, _ in of_kind("library")),
            workers_awaited=sum(workers for _, workers in of_kind("wait-for-workers")),
            drains_workers=bool(of_kind("draining")),
            has_raised=None in self._things and self._things[None].kind == "uncaught",
        )
