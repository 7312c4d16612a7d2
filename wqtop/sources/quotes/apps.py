"""Counts the apps in parsl.log that have no result yet. The manager knows only those that it has been given."""

import re

from wqtop.model.flow import Apps

_CHANGE = re.compile(
    rb"(?:Task (?P<task>\d{1,12}) (?:(?P<new>submitted for App)|(?P<retry>try \d+ failed)"
    rb"|completed \(|failed (?:after|due)|changing state from \w+ to (?:exec_done|memo_done|failed|dep_fail|joining)\n)"
    rb"|Parsl task (?P<launched>\d{1,12}) try \d+ launched on executor (?P<executor>.+?)(?: with executor id .*)?\n)"
)
_STAMP = re.compile(rb"\d{10}\.\d+(?= )")


def time_of_record(block: bytes, position: int) -> float | None:
    """The time with which the line at that position begins."""
    stamp = _STAMP.match(block, block.rfind(b"\n", 0, position) + 1)
    return float(stamp[0]) if stamp else None


class OpenApps:
    """Follows the apps of one executor, which is known by the names of the folders in which its logs lie."""

    def __init__(self, folders: set[bytes]) -> None:
        self._folders = folders
        self._held: set[int] = set()
        self._launched: set[int] = set()
        self._at: float | None = None

    def read(self, block: bytes, end: int) -> None:
        """Apply the records that begin before `end`."""
        last = None
        for change in _CHANGE.finditer(block):
            if change.start() >= end:
                break
            task = int(change["task"] or change["launched"])
            if change["new"]:
                if task not in self._launched:
                    self._held.add(task)
                continue
            last = change
            self._held.discard(task)
            self._launched.discard(task)
            if change["retry"]:
                self._held.add(task)
            elif change["executor"] in self._folders:
                self._launched.add(task)
        if last:
            self._at = time_of_record(block, last.start()) or self._at

    def forget(self) -> None:
        """A part of the log is skipped, in which any of them may have ended."""
        self._held.clear()
        self._launched.clear()

    def counted(self) -> Apps | None:
        return None if self._at is None else Apps(self._at, len(self._launched), len(self._held))
