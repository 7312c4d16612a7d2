"""`wqtop --run COMMAND`: becomes the command, with `inside/sitecustomize.py` on the path of every Python it starts.

It imports next to nothing, because the application waits for it.
"""

# ruff: noqa: PTH123

import os
import signal
from collections.abc import Sequence
from contextlib import suppress

from wqtop.inside import sitecustomize

WRONG_CALL = 2
_NOT_EXECUTABLE = 126
_NOT_FOUND = 127


def run(arguments: Sequence[str]) -> tuple[str, int]:
    """Returns only if the command cannot be run: with why, and the exit status that a shell would give."""
    flag, *command = arguments
    if command[:1] == ["--"]:
        del command[0]
    if flag != "--run" or not command or not command[0]:
        return "--run comes first, and a command after it, as in: wqtop --run python analyse.py", WRONG_CALL

    environment = _own_environment()
    path = environment.get("PYTHONPATH")
    environment["PYTHONPATH"] = f"{sitecustomize.FOLDER}:{path}" if path else sitecustomize.FOLDER
    environment[sitecustomize.VARIABLE] = sitecustomize.PLACE
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the command would inherit that
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)
    except FileNotFoundError:
        return f"--run: {command[0]}: command not found", _NOT_FOUND
    except OSError as error:
        return f"--run: {command[0]}: {error.strerror}", _NOT_EXECUTABLE


def _own_environment() -> dict[str, str]:
    """The environment as it was given to us. In the C locale, Python adds LC_CTYPE to `os.environ`."""
    with suppress(OSError), open("/proc/self/environ", "rb") as file:
        variables = (variable.partition("=") for variable in os.fsdecode(file.read()).split("\0"))
        return {name: value for name, _, value in variables if name}
    return dict(os.environ)
