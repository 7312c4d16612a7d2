"""What tasks need, and which of them wait for another's file. Tasks and files are known by their addresses."""

from __future__ import annotations

from .notes import Notes

_MOST_FILES = 10_000
"""Of those that have not been made yet. To follow so many takes about 5 MB."""
_MOST_INPUTS = 20_000
"""Of those that no task is known to make, over all unfinished tasks. To remember so many takes about as much."""


class Task:
    """What was said of a task that needs more than room, or has a file or an environment. There may be millions."""

    __slots__ = "features seconds library category values inputs outputs awaited producer result notes _index".split()  # noqa: SIM905

    def __init__(self) -> None:
        self.features: tuple[str, ...] = ()
        self.seconds = 0
        self.library = self.category = ""
        self.values: tuple[str, ...] = ()
        """Those of its environment variables."""
        self.inputs: tuple[int, ...] = ()
        """Those that no task was known to make when it was given them."""
        self.outputs: tuple[int, ...] = ()
        self.awaited = 0
        """How many of its inputs have not been made."""
        self.producer = 0
        """The id of a task that has failed to make one."""
        self.result: str | int | None = None
        """Where a Python task's pickled result will be: a path, or the address of a file that is in memory."""
        self.notes: Notes | None = None
        """Its manager's, from its submission until it returns."""
        self._index: int | None = None

    def count(self, notes: Notes | None) -> None:
        """Count it among the unfinished tasks that have the same needs, in these notes or in none."""
        if self.notes and self._index is not None:
            self.notes.add(self._index, -1)
        self.notes, self._index = notes, None
        if notes and (self.features or self.seconds or self.library or self.awaited):
            awaits = "failed" if self.producer else "unfinished" if self.awaited else ""
            need = {"category": self.category, "features": self.features, "seconds": self.seconds}
            need.update(library=self.library, awaits=awaits, producer=self.producer if notes.has_text_under(1) else 0)
            self._index = notes.describe(tuple(need.values()), kind="need", **need)
            notes.add(self._index, 1)


class Files:
    """Those that a task is yet to make.

    A file's readers may be known before its producer: tasks are built in any order, and from 7.17 an output
    reaches the extension only as its task is submitted.
    """

    def __init__(self) -> None:
        self.consumers: dict[int, list[Task]] = {}
        self._failed_producers: dict[int, int] = {}
        self._readers: dict[int, list[Task]] = {}
        """Of the other files."""
        self._inputs = 0

    def expect(self, file: int) -> bool:
        """Returns whether it is followed."""
        if len(self.consumers) < _MOST_FILES:
            self.consumers.setdefault(file, [])
            for task in self._readers.pop(file, ()):
                self.is_read_by(file, task)
        return file in self.consumers

    def forget(self, file: int) -> None:
        self.consumers.pop(file, None)
        self._failed_producers.pop(file, None)
        self._readers.pop(file, None)

    def follows_readers_of(self, file: int) -> bool:
        return file in self.consumers or (len(self.consumers) < _MOST_FILES and self._inputs < _MOST_INPUTS)

    def forget_reader(self, task: Task) -> None:
        for file in task.inputs:
            readers = self._readers.get(file, [])
            if task in readers:
                readers.remove(task)
            if not readers:
                self._readers.pop(file, None)
        self._inputs -= len(task.inputs)
        task.inputs = ()

    def is_read_by(self, file: int, task: Task) -> None:
        if file not in self.consumers:
            self._readers.setdefault(file, []).append(task)
            task.inputs += (file,)
            self._inputs += 1
            return
        self.consumers[file].append(task)
        task.awaited += 1
        task.producer = task.producer or self._failed_producers.get(file, 0)

    def tell_consumers(self, producer: Task, failed: int = 0, made: bool = False) -> None:
        """Its outputs are made, or it has `failed` with that id, or else it has been submitted."""
        for file in producer.outputs:
            failed_before = self._failed_producers.pop(file, 0)
            if failed and file in self.consumers:
                self._failed_producers[file] = failed
            for consumer in self.consumers.pop(file, []) if made else self.consumers.get(file, []):
                if consumer.producer in (0, failed_before):
                    consumer.producer = failed
                consumer.awaited -= made
                consumer.count(consumer.notes)
