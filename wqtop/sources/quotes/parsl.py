"""Follows parsl.log, which alone shows that an app has raised."""

import math
import os
import re
from collections import Counter, deque
from pathlib import Path

from msgspec.structs import replace

from wqtop.model.quotes import Speaker
from wqtop.sources.logs.debug import BoundedDict
from wqtop.sources.logs.lines import LogFile
from wqtop.sources.quotes import files
from wqtop.sources.quotes.apps import OpenApps, time_of_record
from wqtop.sources.quotes.exceptions import Raised
from wqtop.sources.quotes.picking import Collector, Piece

_NEWEST_BYTES = 64 * 2**20
_BLOCK_BYTES = 2**20
_RECORD_BYTES = 2**16
_STREAMS_BYTES = 2048
_MOST_QUOTED = 200
_EVENT = re.compile(
    rb": Task (?P<task>\d{1,12}) (?:submitted for App (?P<app>[^\s,]+)|will be sent to executor (?P<executor>.+)"
    rb"|try \d+ failed(?P<type>.*)|failed after \d+ retry attempts\n(?P<trace>(?:(?!\d{10}\.).*\n)*))"
)
_LAUNCH = re.compile(rb"Parsl task (\d{1,12}) try \d+ launched on executor (.+) with executor id (\d{1,12})\n")
NEVER_SUBMITTED = re.compile(rb"task could not be (?:created|submit)")
_STREAM = re.compile(rb"Standard \w+ for task (\d+) will be redirected to (.+?)(?: with mode \w+)?\n")
_NOT_THE_APPS = re.compile(rb"TaskFailure|WorkQueueFailure|ManagerFailure|DependencyError|BadStateException")
"""Failures that are not counted here: the manager has logged such a task as failed, or never had it."""


def is_of_run(file: LogFile, started: float) -> bool:
    """Parsl starts before its manager, so a log that begins later is another run's."""
    return (time_of_record(file.read_at(0, 32), 0) or math.inf) <= started


class ParslLog:
    """Hands the exceptions of one manager's apps to `raised`, and their words to the collector."""

    def __init__(self, path: Path, transactions: Path, collector: Collector, raised: Raised) -> None:
        self.is_read = False
        self.skipped_start = False
        self.ids_match = True
        """Whether a task's id at the manager is its executor id plus 1. Libraries and unsent tasks break that."""
        self._path, self._collector, self._raised = path, collector, raised
        self._folders = {part.encode(errors="replace") for part in transactions.absolute().parts}
        self.open_apps = OpenApps(self._folders)
        self._offset = 0
        self._apps = BoundedDict[bytes, str]()
        self._executors = BoundedDict[bytes, bytes]()
        self._managers_ids = BoundedDict[bytes, int]()
        self._knows_its_executor = False
        self._streams = deque[tuple[Piece, Path]](maxlen=_MOST_QUOTED)

    def read(self, started: float) -> None:
        """Read what is new. Raises SourceError."""
        with LogFile(self._path) as file:
            if not is_of_run(file, started):
                return
            self.is_read, size = True, file.size
            if size - self._offset > _NEWEST_BYTES:
                self._offset, self.skipped_start = size - _NEWEST_BYTES, True
                self.open_apps.forget()
            failures: list[Piece] = []
            while self._offset < size:
                block = file.read_at(self._offset, _BLOCK_BYTES)
                # A record that begins near the end of a full block is left to the next, which has all of it.
                end = len(block) - _RECORD_BYTES if len(block) == _BLOCK_BYTES else block.rfind(b"\n") + 1
                if not end:
                    break
                for task, executor, number in _LAUNCH.findall(block):
                    if executor in self._folders:
                        self._managers_ids.keep(task, int(number) + 1)
                for event in _EVENT.finditer(block):
                    if event.start() < end and (failure := self._note(event, started)):
                        failures.append(failure)
                self.open_apps.read(block, end)
                self._offset += end
        self._quote(failures)

    def _note(self, event: re.Match[bytes], started: float) -> Piece | None:
        """Count the event. Returns the traceback, if an app has failed for good."""
        task, block = event["task"], event.string
        if event["app"]:
            self._apps.keep(task, event["app"].decode(errors="replace"))
            return None
        if event["executor"]:  # its logs lie in a folder of its name, unless they were moved
            self._executors.keep(task, event["executor"])
            self._knows_its_executor |= event["executor"] in self._folders
            return None
        at = time_of_record(block, event.start())
        is_anothers = (
            self._knows_its_executor and task in self._executors and self._executors[task] not in self._folders
        )
        if at is None or at < started or is_anothers:
            return None
        app, trace = self._apps.get(task), event["trace"]
        if trace is None:
            self._raised.tries[app] += not _NOT_THE_APPS.search(event["type"])
            return None
        if NEVER_SUBMITTED.search(trace):
            self.ids_match = False
        managers_id = self._managers_ids.get(task) if self.ids_match else None
        if not _NOT_THE_APPS.search(trace):
            self._raised.add(managers_id, app, at)
        text, offset = trace.decode(errors="replace"), self._offset + event.start()
        failure = Piece(text, str(self._path), offset=offset, task=managers_id, category=app, at=at)
        if stream := _last_stream(task, block[event.end() : event.end() + _STREAMS_BYTES]):
            self._streams.append((failure, self._path.absolute().parent.parent.parent / stream))
        return failure

    def _quote(self, failures: list[Piece]) -> None:
        """Quote the latest tracebacks, the latest kinds of the earlier ones, and the output that apps have kept."""
        earlier, latest = failures[:-_MOST_QUOTED], failures[-_MOST_QUOTED:]
        counts = Counter((one.category, one.text) for one in earlier)
        by_kind = {(one.category, one.text): one for one in earlier}
        for kind, one in list(by_kind.items())[-_MOST_QUOTED:]:
            self._collector.add_failure(replace(one, count=counts[kind]))
        for one in latest:
            self._collector.add_failure(one)
        while self._streams:
            failure, path = self._streams.popleft()
            if output := files.tail(path, Speaker.TASK):
                self._collector.add_failure(replace(output, task=failure.task, category=failure.category))


def _last_stream(task: bytes, records: bytes) -> str | None:
    """The file with the app's standard error or, if it keeps only that, its standard output."""
    paths = [path for its_task, path in _STREAM.findall(records) if its_task == task]
    return os.fsdecode(paths[-1]) if paths else None
