"""Follows an application's output or parsl.log for the tracebacks that are its own, and not a task's."""

import ctypes
import os
import re
import struct
from contextlib import suppress
from pathlib import Path

from wqtop.model.quotes import Quote, Speaker
from wqtop.sources.failure import SourceError
from wqtop.sources.logs.lines import LogFile
from wqtop.sources.quotes.picking import Collector, Piece

_NEWEST_BYTES = 16 * 2**20  # about 15 hours of an idle parsl.log
_MOST_QUOTED = 50
_STATX_BTIME, _BTIME_OFFSET = 0x800, 80
_ONE = rb"Traceback \(most recent call last\):\n(?:[ \t].*\n)+.*\n"
_CHAIN = re.compile(rb"%s(?:(?:.*\n){1,6}?(?:During handling of the|The) above exception.*\n\n%s)*" % (_ONE, _ONE))
_ENDS_A_THREAD = re.compile(rb"^Exception in thread |^Process .*:$|: Exceptional ending for ")
"""The line before it, as `threading`, `multiprocessing` and Parsl write it."""
_HARMLESS = re.compile(rb"^Exception ignored | DEBUG: |: Task \d+ failed after ")
"""The same, for one that Python or Parsl has dealt with. `parsl.py` quotes the apps that failed."""
_IN_A_SANDBOX = re.compile(rb'.*\n  File ".*/(?:t|task|libr)\.\d+/')


def size_if_older(path: Path, moment: float) -> int:
    """The size of a file that was created before that moment. 0 for a newer one, and where the system does not tell."""
    status = ctypes.create_string_buffer(256)
    with suppress(AttributeError, OSError):  # Python has no call for it, nor has glibc before 2.28
        ctypes.CDLL(None).statx(0, os.fsencode(path.absolute()), 0, _STATX_BTIME, status)
        if 0 < struct.unpack_from("q", status, _BTIME_OFFSET)[0] < moment:
            return path.stat().st_size
    return 0


class Tracebacks:
    """Those of one file, from `offset` on. A run may write for hours after one, so its tail would not do."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self._path, self._offset, self._collector = path, offset, Collector()

    def read(self, since: float) -> tuple[Quote, ...]:
        """Read what is new, if the file was written `since` the run began. Returns the quotes of all so far."""
        with suppress(SourceError, ValueError), LogFile(self._path) as file:
            status = file.status()
            start = max(self._offset if self._offset <= status.st_size else 0, status.st_size - _NEWEST_BYTES)
            text = file.read_at(start, status.st_size - start) if status.st_mtime >= since else b""
            found = list(_CHAIN.finditer(text))
            for traceback in found[:_MOST_QUOTED] + found[_MOST_QUOTED:][-_MOST_QUOTED:]:
                self._take(traceback, start)
            # The last lines may be the beginning of one, so they are read again.
            self._offset = start + max(found[-1].end() if found else 0, len(text) - 2**14)
        return self._collector.quotes()

    def _take(self, traceback: re.Match[bytes], start: int) -> None:
        text, begin = traceback.string, traceback.start()
        before = text[text.rfind(b"\n", 0, max(begin - 1, 0)) + 1 : begin].rstrip()
        if _HARMLESS.search(before) or _IN_A_SANDBOX.match(traceback[0]):
            return
        last = traceback[0][traceback[0].rindex(b"Traceback (most") :].decode(errors="replace")
        speaker = Speaker.THREAD if _ENDS_A_THREAD.search(before) else Speaker.TRACEBACK
        self._collector.add_failure(Piece(last, str(self._path), speaker, start + begin))
