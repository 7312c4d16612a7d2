"""Makeflow's journal. Only it knows of the rules that never became tasks. Times are in microseconds."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from wqtop.model.failures import Rules
from wqtop.model.value import Value
from wqtop.sources.failure import SourceError
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.lines import LogFile
from wqtop.sources.logs.runs import LogFiles, journals_in
from wqtop.sources.logs.transactions import TICK, Transactions

_HEAD_START = 10 * SECOND
"""Makeflow submits its first rules before it opens Work Queue's log."""
_SEARCHES = 3
_LINE = re.compile(
    rb"^(?:# (?P<event>STARTED|COMPLETED|FAILED|ABORTED) (?P<time>\d{16})"
    rb"|(?P<changed>\d{16}) (?P<rule>\d{1,12}) (?P<state>[1-9]) -?\d+(?P<counts>(?: \d{1,12}){6}))",
    re.MULTILINE,
)
"""The counts are of the rules that wait, run, are complete, have failed and were aborted, and of all.

A rule that is reset to state 0 is passed over, since a Makeflow that resumes does that before it writes STARTED.
"""
_COMPLETE, _FAILED = b"2", b"3"


class Workflow(Value, frozen=True):
    """What the journal says of one run."""

    path: Path
    started: float
    rules: Rules
    is_over: bool
    submitted_early: int
    """The rules that were submitted before the transactions log began, and so never wait in it."""
    lacks_log: bool
    """There is no transactions log, and the journal stands in for it."""


class _Part:
    """Reads one run's part of a journal: that of the log which `began` at that time, or else the last."""

    def __init__(self, path: Path, began: int | None) -> None:
        self.path, self.began = path, began
        self._offset = 0
        self._begin_again()

    def _begin_again(self) -> None:
        self.first: int | None = None
        self.rules: Rules | None = None
        self.is_over = False
        self.submitted_early = 0
        self._failing: set[bytes] = set()

    def read(self, allow_other_owners: bool) -> None:
        with suppress(SourceError), LogFile(self.path, allow_other_owners) as file:
            file.seek(self._offset)
            while not (self.is_over and self.began) and (block := file.block()) is not None:
                for line in _LINE.finditer(block):
                    self._read_line(line, int(line["time"] or line["changed"]))
            self._offset = file.offset

    def _read_line(self, line: re.Match[bytes], at: int) -> None:
        if self.began and (self.is_over or at < self.began - _HEAD_START):
            return
        is_before_the_log = self.began is None or at < self.began + TICK
        if line["event"] == b"STARTED" and (is_before_the_log or self.first is None):
            self._begin_again()
            self.first = at
        elif line["event"] and self.began and is_before_the_log:
            self._begin_again()
        elif line["event"]:
            self.is_over = True
            self.rules = self.rules and replace(self.rules, aborted=line["event"] == b"ABORTED")
        else:
            self.first = self.first or at
            self._change_state(line, at, is_before_the_log)

    def _change_state(self, line: re.Match[bytes], at: int, is_before_the_log: bool) -> None:
        waiting, running, complete, failed, aborted, total = map(int, line["counts"].split())
        if waiting + running + complete + failed + aborted != total:  # the line is cut
            return
        if line["state"] == _FAILED:
            self._failing.add(line["rule"])
        elif line["state"] == _COMPLETE:
            self._failing.discard(line["rule"])
        self.rules = Rules(at / SECOND, running, complete, failed, total, len(self._failing))
        if is_before_the_log:
            self.submitted_early = running


class Journal:
    """Finds and follows the journal that belongs to a transactions log, or that was opened in place of one."""

    def __init__(self, files: LogFiles) -> None:
        self._files = files
        self._part = _Part(files.transactions, None) if files.is_journal else None
        self._searches = 0

    def read(self, run: Transactions) -> Workflow | None:
        """How far the workflow has got. None if the run is not Makeflow's, or its journal cannot be read."""
        if self._part and self._part.began != run.first:
            self._part, self._searches = None, 0
        if self._part is None and run.first and self._searches < _SEARCHES:
            self._searches += 1
            found = list(self._that_begin_with(run, run.first))
            self._part = found[0] if len(found) == 1 else None
        if (part := self._part) is None:
            return None
        part.read(self._files.allow_other_owners)
        if part.rules is None:
            return None
        started = (part.first or 0) / SECOND
        return Workflow(part.path, started, part.rules, part.is_over, part.submitted_early, self._files.is_journal)

    def _that_begin_with(self, run: Transactions, began: int) -> Iterator[_Part]:
        """The journals' parts that started when the log did. Flags can give the journal and the log any names."""
        path, allow_other_owners = self._files.transactions.absolute(), self._files.allow_other_owners
        folder = next((one.parent for one in path.parents if one.name == "vine-run-info"), path.parent)
        if "makeflow" not in (self._files.application, run.tasks.debug.application) and path.suffix != ".tr":
            return
        journals = journals_in(folder, allow_other_owners)
        for journal in [one for one in journals if one.stem == path.name.removesuffix(".wqlog.tr")] or journals:
            part = _Part(journal, began)
            part.read(allow_other_owners)
            if part.first and part.first <= max(run.now, began + _HEAD_START):
                yield part
