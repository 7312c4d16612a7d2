"""A manager that keeps meeting one error of the operating system."""

import errno
import os
from collections.abc import Iterator

from wqtop import words
from wqtop.facts.run import Run
from wqtop.model import Code, Finding, State

_MANY = 5
_LATELY_SECONDS = 120
_MESSAGES = {name: os.strerror(number) for number, name in errno.errorcode.items()}


def manager_errors(run: Run) -> Iterator[Finding]:
    for name, met in run.system_errors.items():
        if met.count >= _MANY and run.clock - met.last <= _LATELY_SECONDS:
            message = _MESSAGES.get(name) or words.name(name)
            yield Finding(
                Code.MANAGER_ERRORS,
                State.WARNING,
                f"the manager meets: {message}",
                f'The manager has met "{message}" {met.count:,} times.',
                "Mend that on the manager's own machine. Its debug log says what it was doing.",
                advice_if_quoted="Mend that on the manager's own machine.",
            )
