"""Each task's command and inputs, from the lines of a debug log in which the manager sends it to a worker."""

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from wqtop import masking
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import debug
from wqtop.sources.logs.lines import LogFile

Inputs = tuple[str, ...]

_TASK = re.compile(rb"\): task (?P<task>\d{1,12})\n.*: cmd (?P<length>\d{1,9})\n.*?(?:vine|wq): ")
_END = b"): end\n"
_LONGEST_TASK = 2**20
_VARIABLE = re.compile(rb"\): env \d+\n(?!CATEGORY=)\w{1,80}=(.+)")
_INPUT = re.compile(rb"\): infile ((?:file|url)-\S+) ")
"""The other kinds are buffers and what workers make, which have no name of the user's."""
_NAMES = (
    re.compile(rb" needs file (?P<name>.+?)(?: \(offset [\w ]+\))? as (?:'|.*\n.*: put )(?P<file>[^\s']+)"),
    re.compile(rb"\): puturl(?:_now)? (?!worker)(?P<name>\S+) (?P<file>\S+) "),
    re.compile(rb" sending back (?P<file>\S+) to (?P<name>.+)"),
)
_GRAPH_TASK = re.compile(rb'^TASK T(\d+) .*" INPUTS (.*)OUTPUTS', re.MULTILINE)
_GRAPH_FILE = re.compile(rb'^FILE ((?:file|url)-\S+) "(.+)" \d+$', re.MULTILINE)
_STAGED = re.compile(r"T\d{6}/staging/|/staging/.*[\da-f]{8}-[\da-f]{4}-|/wq-py-staging|/resource_monitor$")
"""The files in which CCTools passes a Python function and its arguments, and its monitor."""
_MONITORED = re.compile(r'\./cctools-monitor .*? --sh "(.*)"\s*', re.DOTALL)


class SentTasks:
    """Reads the debug log in step with the transactions log, so that it holds only the tasks that are on workers."""

    def __init__(self, file: LogFile, is_ours: Callable[[re.Match[bytes]], object], *, wants_inputs: bool) -> None:
        self._is_ours, self._wants_inputs = is_ours, wants_inputs
        self._names = debug.BoundedDict[bytes, bytes]()
        self._sent = debug.BoundedDict[int, tuple[str, Inputs | None]]()
        self._blocks = iter(file.block, None)
        self._rest = b""

    def take(self, task: int) -> tuple[str | None, Inputs | None]:
        """The command and the inputs of a task that has been sent."""
        while task not in self._sent and (block := next(self._blocks, None)) is not None:
            self._read(self._rest[-_LONGEST_TASK:] + block)
        return self._sent.pop(task, (None, None))

    def _read(self, text: bytes) -> None:
        whole = text.rfind(_END) + 1
        self._rest = text[whole:]
        for pattern in _NAMES if self._wants_inputs else ():
            for named in pattern.finditer(text, 0, whole):
                self._names.keep(named["file"], named["name"])
        for found in _TASK.finditer(text, 0, whole):
            prefix = debug.PREFIX.match(text, text.rfind(b"\n", 0, found.start()) + 1)
            if prefix and self._is_ours(prefix):
                lines = text[found.end() : text.find(_END, found.end())]
                inputs = self._inputs(lines) if self._wants_inputs else None
                self._sent.keep(int(found["task"]), (_command(lines, int(found["length"])), inputs))

    def _inputs(self, lines: bytes) -> Inputs | None:
        """None if one is never named, since its worker had it from an earlier run."""
        files = _INPUT.findall(lines)
        if not all(file in self._names for file in files):
            return None
        for file in files:
            self._names.move_to_end(file)  # one that all tasks share is named only once
        return users_own(os.fsdecode(self._names[file]) for file in files)


def _command(lines: bytes, length: int) -> str:
    """The command with which the lines begin, without the monitor and the values of the task's environment."""
    values = [value.decode(errors="replace") for value in _VARIABLE.findall(lines)]
    command = lines[:length].decode(errors="replace")
    if monitored := _MONITORED.fullmatch(command):
        command = re.sub(r"\\(.)", r"\1", monitored[1])
    return masking.without_values(command, sorted(values, key=len, reverse=True))


def inputs_in_graph(path: Path, tasks: Container[int]) -> dict[int, Inputs]:
    """The inputs of these tasks by TaskVine's taskgraph, from 7.15.12 on. It also has those that were never sent."""
    files = {int(task): its.split() for task, its in _find_all(_GRAPH_TASK, path) if int(task) in tasks}
    wanted = {file for its in files.values() for file in its}
    names = {file: os.fsdecode(name) for file, name in _find_all(_GRAPH_FILE, path) if file in wanted}
    return {task: users_own(names[file] for file in its if file in names) for task, its in files.items()}


def _find_all(pattern: re.Pattern[bytes], path: Path) -> Iterator[tuple[bytes, bytes]]:
    with suppress(SourceError), LogFile(path) as file:
        for block in iter(file.block, None):
            yield from pattern.findall(block)


def users_own(paths: Iterable[str]) -> Inputs:
    return tuple(path for path in dict.fromkeys(paths) if not _STAGED.search(path))
