"""Hands the terminal to the user's pager, at a place in a file."""

import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

_MOST_BYTES_SEARCHED = 2**23
_MOST_BYTES_COUNTED = 2**26
_TELLING_LENGTH = 40


class Place(NamedTuple):
    path: str
    text: str = ""
    """Words that stand there: the last time that they do, after `offset` or else near the end of the file."""
    offset: int | None = None
    search: str | None = None
    """Or a pattern for the pager to look for. It is wqtop's own, and never text from a log."""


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
    path = Path(place.path).absolute()
    try:
        if not path.is_file():
            raise PagerError(f"There is no such file here: {path}")
        flags = _flags(Path(pager[0]).name, path, place)
    except OSError as error:
        raise PagerError(f"{error.strerror}: {path}") from error
    return [*pager, *flags, str(path)]


def _flags(pager: str, path: Path, place: Place) -> list[str]:
    """`less` can go to a byte. Other pagers take a line, which is counted unless the file is too long for that."""
    # It must not quit at once on a short file, as $LESS often asks; and a traceback stands above its last line.
    flags = ["-+F", "-j.7"] if pager == "less" else []
    with path.open("rb") as file:
        if place.search:
            return [*flags, f"+/{place.search}"]
        size = path.stat().st_size
        start = file.seek(max(size - _MOST_BYTES_SEARCHED, 0) if place.offset is None else min(place.offset, size))
        found = file.read(_MOST_BYTES_SEARCHED).rfind(place.text[:_TELLING_LENGTH].encode())
        offset = start + found if found >= 0 else place.offset
        if pager == "less":
            return [*flags, "+G" if offset is None else f"+{offset}P"]
        if offset is None or offset > _MOST_BYTES_COUNTED:
            return []
        file.seek(0)
        lines_before = file.read(offset).count(b"\n")
    return [f"+{lines_before + 1}"]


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
