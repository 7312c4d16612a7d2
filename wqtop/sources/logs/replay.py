"""Plays a log as the readings that following it would have given."""

import copy
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from wqtop.model.log import LogReading, RunLog
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import transactions
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.follower import read_whole
from wqtop.sources.logs.reader import Reader
from wqtop.sources.logs.runs import Run
from wqtop.sources.logs.transactions import Transactions

_MOST_READINGS = 1000


class Bookmark(NamedTuple):
    at: float | None
    offset: int
    lines: list[bytes]
    run: Transactions


class LogReplay:
    """The readings are evenly spaced, and a second apart at least. The last one says that the manager has ended."""

    def __init__(self, run: Run) -> None:
        if run.started is None:
            raise SourceError("the log has no lines to replay")
        self.name, self.user, self.start = run.source, "", run.started
        self.fault: str | None = None
        self._run = run
        self._reader = Reader(run.files, run.span)
        self._at: float | None = None
        self._whole: RunLog | None = None
        self._lines: list[bytes] = []

    def close(self) -> None:
        self._reader.close()

    def end(self) -> float:
        whole = self._whole = self._whole or read_whole(self._run.files, self._run.span)
        return max([whole.last or self.start, *(rejections.last for rejections in whole.rejections.values())]) + 1

    def bookmark(self) -> Bookmark:
        return Bookmark(self._at, self._reader.file.offset, self._lines, _copy(self._reader.run))

    def go_to(self, bookmark: Bookmark) -> None:
        self._at, self._lines, self._reader.run = bookmark.at, bookmark.lines, _copy(bookmark.run)
        self._reader.file.seek(bookmark.offset)

    def readings(self, skim_until: float = 0) -> Iterator[LogReading]:
        """Each reading holds the whole past, so those before `skim_until` are left out."""
        try:
            end = self.end()
            step = max((end - self.start) / _MOST_READINGS, 1)
            while self._at != end:
                at = self._at = self.start if self._at is None else min(max(self._at + step, skim_until), end)
                log = self._whole if at == end and self._whole else self._read_until(at)
                yield LogReading(at, self._run.source, log, alive=at != end)
        except SourceError as error:
            self.fault = str(error)

    def _read_until(self, moment: float) -> RunLog:
        while (self._lines or self._read_block()) and (due := self._due(moment)):
            self._reader.run.read(b"".join(due))
            self._lines = self._lines[len(due) :]
        return self._reader.log(until=moment)

    def _due(self, moment: float) -> list[bytes]:
        stamp = moment * SECOND - self._reader.run.shift
        return list(takewhile(lambda line: not _is_later(line, stamp), self._lines))

    def _read_block(self) -> bool:
        block = self._reader.file.block(self._run.span.end)
        if block is None:
            return False
        if self._reader.run.pid is None and (first := transactions.LINE.search(block)):
            self._reader.begin(first)
            while self._reader.read_debug():
                pass
        self._lines = transactions.split(block).readlines() or [b"\n"]
        return True


def _is_later(line: bytes, stamp: float) -> bool:
    return line[:16].isdigit() and line[16:17] == b" " and int(line[:16]) > stamp + 1


def _copy(run: Transactions) -> Transactions:
    """The debug log's notes are complete from the start, and so are shared."""
    return copy.deepcopy(run, {id(run.tasks.notes): run.tasks.notes})
