"""One manager's notes, and the logs that we turn on for it."""

from __future__ import annotations

import json
import os
import re
import stat
import time
from typing import Any, Callable

from . import FORMAT, SUFFIX, VERSION, disk, texts
from .harmless import harmlessly

_FOLDER = "wqtop-run-info"
_MB = 2**20
_TEXT_BYTES_PER_SECOND = 0.5
_TASK_BYTES = 2.5 * _MB  # with it, the notes of a million failures stay under 5 MB
_SECONDS_BETWEEN_LOOKS = 0.02
"""At the disk, which may mean asking a file server. No disk takes in the room that we leave within this time."""
_NUMBER_OR_ID = re.compile(r"[\da-f-]*\d[\da-f-]*")


class Notes:
    """Things that are each described once, and then have a number that changes."""

    def __init__(self, port: int | None) -> None:
        self.port = port
        """Work Queue's, which is otherwise only in its debug log."""
        self.pid, self.started = os.getpid(), time.time()
        self.has_manager = True
        self.has_log = self.has_performance_log = False
        self.path: str | None = None
        """Set if the file was written, and has not been given back."""
        self._file: disk.File | None = None
        self._logs: list[disk.File] = []
        self._own_folder: str | None = None
        self._indices: dict[object, int] = {}
        self._descriptions: list[bytes] = []
        self._values: list[list[float]] = []
        self._changed: set[int] = set()
        self._text_bytes = self._task_bytes = self._size = self._described = 0
        self._due = self._looked = 0.0
        self._size_limit = disk.size_limit()

    # Files

    def begin(self, transactions_log: str) -> None:
        """Write from now on beside this log, beginning with all that is known so far."""
        self.has_log = True
        self.close()
        log = os.path.abspath(transactions_log)
        is_file = stat.S_ISREG(os.stat(log).st_mode) and not log.startswith(("/dev/std", "/dev/fd/", "/proc/"))
        if is_file and disk.has_room_in(os.path.dirname(log)):
            self._file, self.path = disk.File(log + SUFFIX), log + SUFFIX
            self._described, self._changed = 0, set(range(len(self._values)))
            process = {"pid": os.getpid(), "parent": os.getppid()}
            header = line(format=FORMAT, version=VERSION, **process, at=time.time(), port=self.port)
            self._append(b"\n" + header)  # an earlier run may have left half a line
            self.write(at_once=True)

    def turn_logs_on(self, started_in: str, switches: dict[str, Callable[[str], object]]) -> None:
        """Have Work Queue write logs to a new folder. `switches` has, by a log's name, what takes its path."""
        self.has_log = True  # it is tried only once
        holder = os.path.abspath(os.path.join(started_in, _FOLDER))
        if not disk.has_room_in(os.path.dirname(holder)):
            return
        harmlessly(os.mkdir, holder)  # it may be there, and even lead to another disk
        if not disk.has_room_in(holder):
            return
        self._own_folder = f"{holder}/{time.strftime('%Y-%m-%dT%H%M%S')}-{os.urandom(4).hex()}"
        os.mkdir(self._own_folder, 0o700)
        for name, switch in switches.items():
            log = disk.File(f"{self._own_folder}/{name}")
            log.close()  # a file gets the lowest free number, so Work Queue's gets this one, and we can stop it
            self._logs.append(log)
            switch(log.path)
            if harmlessly(log.status):  # another thread has taken the number
                switch(os.devnull)
                return self.give_back()
            os.set_inheritable(log.number, False)
        self.begin(f"{self._own_folder}/transactions")

    def leave_room(self, at_once: bool = False) -> None:
        """Give everything back, for the rest of the run, once room is short."""
        is_due = time.monotonic() > self._looked + _SECONDS_BETWEEN_LOOKS or disk.size_limit() < self._size_limit
        files = [self._file, *self._logs] if self._file else self._logs
        if files and (is_due or at_once):
            self._looked, self._size_limit = time.monotonic(), disk.size_limit()
            if harmlessly(disk.insist_on_room, files):
                self.give_back()

    def give_back(self) -> None:
        """Remove all that was written because of us. A log that merely stopped would look like a run that has."""
        logs, notes, folder = self._logs, self._file, self._own_folder
        self._logs, self._file, self._own_folder, self.path = [], None, None, None
        for log in logs:
            harmlessly(log.give_back)
        if notes:
            harmlessly(notes.give_back)
        if folder:
            harmlessly(os.rmdir, folder)
            harmlessly(os.rmdir, os.path.dirname(folder))

    def has_own_log(self, path: str) -> None:
        """The application has turned on a transactions log, which takes the place of ours."""
        if self._logs:
            self.give_back()
        self.begin(path)

    def end(self) -> None:
        """The manager is gone, and has closed its logs."""
        self.has_manager, self._logs = False, []
        self.close()

    def close(self) -> None:
        self.write(at_once=True)
        file, self._file = self._file, None
        if file:
            file.close()

    def write(self, at_once: bool = False) -> None:
        """Append what has changed. Past 2 MB that happens ever more seldom, which bounds the file."""
        if self._file is None or not self._changed or os.getpid() != self.pid:  # a forked child's are out of date
            return
        if time.monotonic() < self._due and self._described == len(self._descriptions) and not at_once:
            return
        changed, descriptions = list(self._changed), self._descriptions[self._described :]
        self._append(b"".join(descriptions) + "".join([f"{self._values[index]}\n" for index in changed]).encode())
        self._described += len(descriptions)
        self._changed.difference_update(changed)
        megabytes = (self._size - self._task_bytes) / _MB
        if megabytes > 2:
            self._due = time.monotonic() + megabytes**3

    def _append(self, text: bytes) -> None:
        self._size += len(text)
        if self._file and harmlessly(self._file.append, text):
            self.give_back()

    # Things

    def has_text_under(self, megabytes: float) -> bool:
        """Whether descriptions take less than that. It grows slowly, so that a late fault is still described."""
        return self._text_bytes < megabytes * _MB + (time.time() - self.started) * _TEXT_BYTES_PER_SECOND

    def describe(self, key: object, **description: object) -> int:
        """Returns a thing's index. Once there is too much text, all new things of one kind count as one."""
        if key not in self._indices and not self.has_text_under(1.5):
            key, description = description["kind"], {"kind": description["kind"]}
        if key not in self._indices:
            index = len(self._values)
            self._values.append([index, 0])
            self._descriptions.append(line(index=index, **description))
            self._text_bytes += len(self._descriptions[-1])
            self._indices[key] = index
        return self._indices[key]

    def add(self, index: int, amount: int, *task_and_time: float) -> None:
        self._values[index] = [index, self._values[index][1] + amount, *task_and_time]
        self._changed.add(index)

    def put(self, kind: str, name: str, number: int) -> None:
        index = self.describe((kind, name), kind=kind, name=name)
        self.add(index, number - int(self._values[index][1]))

    def add_failure(self, kind: str, output: str, task: int, category: str, host: str, **own: Any) -> None:
        """The first failed tasks each have their own text, and later ones share that of the first alike.

        For a while those still get a short line with their `own` command and inputs, and the end of their output.
        """
        about = {"kind": kind, "category": category or "default"}
        if self.has_text_under(0.5):
            index = self.describe(object(), **about, output=output, host=host, **own)
        else:
            if self._task_bytes < _TASK_BYTES and os.getpid() == self.pid:
                short = line(kind="task", task=task, failed_as=kind, output=texts.last_lines(output), **own)
                self._task_bytes += len(short)
                self._append(short)
            alike = kind, category, _NUMBER_OR_ID.sub("", output[-200:])
            if alike not in self._indices and not self.has_text_under(1):
                alike, output = (kind, category, ""), ""
            index = self.describe(alike, **about, output=output)
        self.add(index, 1, task, round(time.time(), 2))
        self.write()


def line(**fields: object) -> bytes:
    kept = {key: value for key, value in fields.items() if value or (key in ("index", "inputs") and value is not None)}
    return json.dumps(kept, ensure_ascii=False).encode(errors="replace") + b"\n"
