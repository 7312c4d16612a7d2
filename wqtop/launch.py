"""`wqtop --run COMMAND`: becomes the command, with `inside/sitecustomize.py` on the path of its Python.

It imports next to nothing, because the application waits for it.
"""

import binascii
import errno
import os
import signal
from collections.abc import Sequence
from contextlib import suppress

from wqtop import wrappers
from wqtop.inside import sitecustomize

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from typing import NoReturn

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

    environment = _given_environment()
    path = wrappers.find(command[0])
    if path and os.path.basename(environment.get("_", "")) == "wqtop":  # a shell names there the program that it starts
        environment["_"] = path
    if wrappers.only_python_would_see(command) and os.pathsep not in sitecustomize.FOLDER:
        with suppress(FileNotFoundError):  # the current folder has been removed
            environment = sitecustomize.with_us(environment, os.getcwd())
    _restore_signals()
    try:
        _become(path, command, environment)
    except FileNotFoundError:
        return f"--run: {command[0]}: {'its interpreter was' if path else 'command'} not found", _NOT_FOUND
    except OSError as error:
        return f"--run: {command[0]}: {error.strerror}", _NOT_EXECUTABLE


def _become(path: str | None, command: list[str], environment: dict[str, str]) -> "NoReturn":
    try:
        os.execvpe(path or command[0], command, environment)
    except OSError as error:
        if error.errno != errno.ENOEXEC or not path or "\0" in wrappers.head(path).partition("\n")[0]:
            raise
    # A script with no #! line: bash runs it itself, and other shells leave it to sh.
    shell = environment.get("SHELL", "")
    shell = shell if os.path.basename(shell) == "bash" else "/bin/sh"
    os.execve(shell, [shell, path, *command[1:]], environment)


def _given_environment() -> dict[str, str]:
    """The environment before `bin/wqtop` and Python changed it: a shell drops some names, and Python adds LC_CTYPE."""
    parts: list[str] = []
    while part := os.environ.get(f"WQTOP_GIVEN_{len(parts)}"):
        parts.append(part)
    try:
        with open("/proc/self/environ", "rb") as file:
            given = binascii.a2b_base64("".join(parts)) if parts else file.read()
    except OSError:
        return dict(os.environ)
    variables = (variable.partition("=") for variable in os.fsdecode(given).split("\0"))
    return {name: value for name, _, value in variables if name}


def _restore_signals() -> None:
    """Python ignores two and a shell may unblock all, which the command would inherit."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_IGN if number in _signals_in("WQTOP_IGNORED") else signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, _signals_in("WQTOP_BLOCKED"))


def _signals_in(variable: str) -> set[int]:
    mask = int(os.environ.get(variable, "0"), 16)
    return {number for number in signal.valid_signals() if mask >> (number - 1) & 1}
