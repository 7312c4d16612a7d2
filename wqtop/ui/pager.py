"""Hands the terminal to the user's pager, at a place in a file."""

import os
import shlex
import shutil
import signal
import subprocess
from typing import NamedTuple


class Place(NamedTuple):
    path: str
    line: int | None = None
    """None for the end of the file."""


class PagerError(Exception):
    """Why a file cannot be shown, in a sentence for the user."""


def pager_command(place: Place) -> list[str]:
    """The arguments that show the place. No shell sees them, and an absolute path cannot pass for a flag."""
    try:
        pager = shlex.split(os.environ.get("PAGER", "")) or ["less"]
    except ValueError as error:
        raise PagerError(f"$PAGER cannot be read: {str(error).lower()}.") from error
    if shutil.which(pager[0]) is None:
        raise PagerError(f'The pager "{pager[0]}" was not found. Set $PAGER to one that is installed.')
    path = os.path.abspath(place.path)
    if not os.path.isfile(path):
        raise PagerError(f"There is no such file here: {path}")
    if not os.access(path, os.R_OK):
        raise PagerError(f"You may not read {path}")
    if os.path.basename(pager[0]) == "less":
        # -+F: it must not quit at once on a short file, as $LESS often asks. -j.5: show what leads up to the line.
        return [*pager, "-+F", "-j.5", f"+{place.line or 'G'}", path]
    return [*pager, f"+{place.line}", path] if place.line else [*pager, path]


def run_pager(command: list[str]) -> str | None:
    """Waits for the pager, and returns what went wrong, if anything. Ctrl-C is the pager's meanwhile."""
    on_interrupt = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        status = subprocess.run(command, check=False).returncode
    except OSError as error:
        return f'The pager "{command[0]}" did not start: {error.strerror}.'
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
    return f'The pager "{command[0]}" ended with status {status}.' if status > 0 else None
