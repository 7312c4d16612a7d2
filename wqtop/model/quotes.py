"""A run's own words. They illustrate findings and decide none, so a recording does without them."""

from enum import StrEnum
from typing import Literal

from wqtop.model.reading import Reading
from wqtop.model.value import Value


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
    def line(self) -> str:
        """As a report prints it."""
        return f"{self.lead} {self.text}  {self.file}"


class OutputReading(Reading, frozen=True):
    """What a manager's application, factories and workers' jobs have printed. `source` is the manager's key."""

    quotes: tuple[Quote, ...] = ()
    ends_in_traceback: bool = False
    traceback: Literal["thread", "printed"] | None = None
    """Whether the application has printed one of its own, and whether a thread died of it."""
