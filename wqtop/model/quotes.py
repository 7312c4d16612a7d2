"""A run's own words. They illustrate findings and decide none, so a recording does without them."""

import re
from enum import StrEnum
from pathlib import PurePath
from typing import Literal

from wqtop.model.batch import JobEnd
from wqtop.model.reading import Reading
from wqtop.model.value import Value

_STAGED = re.compile(r"/staging/(?:.*/)?[^/]*[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LONGEST_BRIEF_FILE = 30  # it fits beside a short quote in 80 columns


class Speaker(StrEnum):
    """Whose words they are."""

    TASK = "task"
    """What a failed task printed or raised."""
    COMMAND = "command"
    """What a task was to run."""
    LIBRARY = "library"
    WORKER = "worker"
    FACTORY = "factory"
    MANAGER = "manager"
    APPLICATION = "application"
    THREAD = "thread"
    """The traceback of which one of the application's threads or child processes has died."""
    TRACEBACK = "traceback"
    """Any other of the application's own."""
    EXIT = "exit"
    """The traceback or complaint in which the application's output ends."""


class OwnLine(Value, frozen=True):
    """One task's part in a `Quote`, with the fields that may differ from task to task."""

    task: int
    text: str
    file: str
    offset: int | None
    lines: tuple[str, ...]


class Quote(Value, frozen=True):
    """Lines that differ only in numbers, paths and ids. All text is printable, short and without secrets."""

    text: str
    """With what differs among them in braces."""
    count: int = 1
    file: str = ""
    """A path that can be opened."""
    speaker: Speaker = Speaker.TASK
    offset: int | None = None
    """The byte in the file at which the latest, or its traceback, begins."""
    lines: tuple[str, ...] = ()
    """The last few lines up to it, such as the end of a traceback."""
    tasks: tuple[int, ...] = ()
    """The manager's ids of the latest tasks that it belongs to, where they are known."""
    hosts: tuple[str, ...] = ()
    category: str | None = None
    of_each: tuple[OwnLine, ...] = ()
    at: float | None = None
    """When the latest was written."""

    @property
    def lead(self) -> str:
        """What stands before it: its count, or the tasks whose command it is."""
        if self.speaker is not Speaker.COMMAND:
            return f"{self.count:,}×"
        return f"{'task' if len(self.tasks) == 1 else 'tasks'} {', '.join(map(str, self.tasks))} ran:"

    @property
    def readable_file(self) -> str:
        """Its file, unless that is one of TaskVine's staging files, whose name is a UUID and tells nothing."""
        return "" if _STAGED.search(self.file) else self.file

    def brief_file(self, folder: str | None = None) -> str:
        """Its file as seen from the run's folder or, if that is long, the end of it.

        >>> Quote("", file="/data/fit/runinfo/000/parsl.log").brief_file("/data/fit")
        'runinfo/000/parsl.log'
        >>> Quote("", file="/data/fit/vine-run-info/2026-03-01T101500/vine-logs/debug").brief_file("/data/fit")
        '.../vine-logs/debug'
        """
        if not self.readable_file:
            return ""
        path = PurePath(self.file)
        if folder and path.is_relative_to(folder):
            path = path.relative_to(folder)
        ways = (str(path) if len(path.parts) > 1 else f"./{path}", f".../{PurePath(*path.parts[-2:])}")
        return next((way for way in ways if len(way) <= _LONGEST_BRIEF_FILE), f".../{path.name}")

    @property
    def line(self) -> str:
        """As an event or `--check` tells it."""
        return f"{self.lead} {self.text}  {self.brief_file()}".rstrip()


class OutputReading(Reading, frozen=True):
    """What a manager's application, factories and workers' jobs have printed. `source` is the manager's key."""

    quotes: tuple[Quote, ...] = ()
    ends_in_traceback: bool = False
    job_ends: tuple[JobEnd, ...] = ()
    traceback: Literal["thread", "printed"] | None = None
    """Whether the application has printed one of its own, and whether a thread died of it."""
