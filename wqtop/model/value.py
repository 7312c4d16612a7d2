"""The base of the model, and the marks that keep a field out of recordings.

A recording is made to be shared. It holds every field of a reading, except those marked here and those that hold a
`Quote`. So mark any field that may hold an argument, a variable or text that a program wrote.
"""

from collections.abc import Callable
from typing import Any

import msgspec


class Value(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A frozen value. These form no cycles, so the garbage collector need not pause for a million of them."""


class NotRecorded:
    """Marks a field that has its default in a replay: `outputs: Annotated[tuple[str, ...], NotRecorded] = ()`."""


class Redacted:
    """Marks a field of which only a part is recorded: `command: Annotated[str, Redacted(_program_only)]`."""

    def __init__(self, safe_part: Callable[[Any], Any]) -> None:
        self.safe_part = safe_part
