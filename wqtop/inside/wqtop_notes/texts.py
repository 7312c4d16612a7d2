"""What a task printed or raised: read without a copy of the whole, and without the values of its environment."""

from __future__ import annotations

import ctypes
import os
import pickletools
import re
import sys
from typing import Any, Iterable

from .disk import LIBC
from .harmless import harmlessly

LONGEST_OUTPUT = 2000
LONGEST_COMMAND = 500
_LONGEST_LINE = 240
LARGEST_PICKLE = 2**16
_PICKLE_HEAD = 400
_SHORTEST_SECRET = 4
"""To hide the 1 of OMP_NUM_THREADS=1 would garble every text, and keep nothing from anyone."""
_MASK = "[masked]"
_BROKEN_START = re.compile(r".*\n(?=\s*\S)|.{100}\S*")
"""A cut may have taken the `password=` by which wqtop knows a secret: so the first line goes, or its first words."""
_HIDDEN = re.compile("\0+")
_RAISED_IN_A_CALL = re.compile(rb"Result.{0,3}N.{1,5}Success.{0,3}\x89.{1,5}Reason", re.DOTALL)
_PICKLED_OBJECT = re.compile(rb"\x80.(\x95.{8})?\x8c.[\w.]+\x94\x8c.\w+\x94\x93\x94[^.]", re.DOTALL)


def secrets_in(values: Iterable[str]) -> set[str]:
    """Each line of each value, as it is and as Python shows it, since a task may print it either way."""
    lines = {line.strip() for value in values for line in value.splitlines()}
    return {form for line in lines if len(line) >= _SHORTEST_SECRET for form in (line, repr(line)[1:-1])}


def beginning(text: str, secrets: set[str]) -> str:
    return _HIDDEN.sub(_MASK, _blanked(text[: LONGEST_COMMAND + _longest(secrets)], secrets)[:LONGEST_COMMAND])


def end(text: str, secrets: set[str]) -> str:
    """Its last lines."""
    text = _blanked(text[-LONGEST_OUTPUT - 1 - _longest(secrets) :], secrets)
    if len(text) > LONGEST_OUTPUT:
        text = _BROKEN_START.sub("", text[-LONGEST_OUTPUT:], count=1)
    return _HIDDEN.sub(_MASK, text)


def last_lines(text: str) -> str:
    """The last two lines, each cut at its end, so that no secret loses the name by which it is known."""
    return "\n".join([one[:_LONGEST_LINE] for one in text.rstrip().splitlines()[-2:]])


def _longest(secrets: set[str]) -> int:
    return max(map(len, secrets), default=0)


def _blanked(text: str, secrets: set[str]) -> str:
    """With a NUL for each character of a secret. It keeps its length, so that no cut can leave a part of one."""
    blanked = text
    for secret in secrets:
        at = text.find(secret)
        while at >= 0:
            blanked = blanked[:at] + "\0" * len(secret) + blanked[at + len(secret) :]
            at = text.find(secret, at + len(secret))
    return blanked


class Outputs:
    """Reads the end of a task's output where CCTools keeps it. Its own getter would copy and decode all of it."""

    def __init__(self, extension: Any) -> None:
        self._c = extension
        self._length = LIBC["strlen"]
        self._length.argtypes, self._length.restype = [ctypes.c_void_p], ctypes.c_size_t
        self._getter: Any = None

    def last(self, task: int, secrets: set[str]) -> str:
        """Enough for `end`, of the task at this address."""
        self._getter = self._getter or (self._of_vine() if hasattr(self._c, "vine_submit") else self._of_work_queue())
        output = self._getter(task)
        if not output:
            return ""
        length = self._length(output)
        wanted = min(length, 4 * (LONGEST_OUTPUT + 1 + _longest(secrets)))  # a character has up to 4 bytes
        return ctypes.string_at(output + length - wanted, wanted).decode(errors="replace")

    def _of_vine(self) -> Any:
        getter = ctypes.PyDLL(self._c.__file__).vine_task_get_stdout
        getter.argtypes, getter.restype = [ctypes.c_void_p], ctypes.c_void_p
        return getter

    def _of_work_queue(self) -> Any:
        """It has a field and no getter. That is the one of a new task's first words that changes with its output."""
        task = self._c.work_queue_task_create("")
        words = (ctypes.c_void_p * 16).from_address(address(task))
        before = words[:]
        self._c.work_queue_task_output_set(task, "")
        (offset,) = [index * ctypes.sizeof(ctypes.c_void_p) for index in range(16) if words[index] != before[index]]
        self._c.work_queue_task_delete(task)
        return lambda task: ctypes.c_void_p.from_address(task + offset).value


def address(pointer: Any) -> int:
    return int(getattr(pointer, "this", pointer))


def first_bytes(path: str, count: int) -> bytes:
    file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        return os.pread(file, count, 0)  # which takes nothing out of a FIFO
    finally:
        os.close(file)


def traceback_in(result: bytes) -> str | None:
    """That in a function call's pickled result, if it raised."""
    return _strings(result[:LARGEST_PICKLE])[-1] if _RAISED_IN_A_CALL.search(result[:_PICKLE_HEAD]) else None


def exception_class(pickle: bytes) -> str | None:
    """The class of a pickled object, if it is an exception. Only modules that the application has imported are seen."""
    if not _PICKLED_OBJECT.match(pickle):
        return None
    module, name, *rest = _strings(pickle[:_PICKLE_HEAD])
    if name == "_make_skeleton_class":  # the script's own class: its metaclass, its name and its ancestors follow
        return rest[2] if [base for base in rest[3:8] if base.endswith(("Error", "Exception"))] else None
    found = vars(sys.modules[module]).get(name) if module in sys.modules else None
    is_exception = issubclass(found, BaseException) if isinstance(found, type) else name.endswith("Error")
    return name if is_exception else None


def _strings(pickle: bytes) -> list[str]:
    """The strings in a pickle's beginning. Loading it would run code, and a result can be huge."""
    arguments: list[object] = []
    harmlessly(arguments.extend, (argument for _, argument, _ in pickletools.genops(pickle)))  # it may be cut short
    return [argument for argument in arguments if isinstance(argument, str)]
