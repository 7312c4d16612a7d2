"""Bounded memory for the replies that are arriving."""

from types import TracebackType
from typing import ClassVar, Self

from wqtop import words
from wqtop.sources.failure import SourceError

MAX_IN_FLIGHT = 640 * 2**20
_ALWAYS_ADMITTED = 2**20


class ReplyBuffer:
    """One reply's bytes. Besides its own limit, all large replies share one, so that endless ones cannot add up."""

    _in_flight: ClassVar[int] = 0

    def __init__(self, limit: int) -> None:
        self.data = bytearray()
        self._limit = limit

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        ReplyBuffer._in_flight -= len(self.data)
        if error:
            self.data = bytearray()  # the traceback would keep it alive

    def add(self, chunk: bytes) -> None:
        size = len(self.data) + len(chunk)
        if size > self._limit:
            raise SourceError(f"the reply is larger than {words.size(self._limit)}")
        if size > _ALWAYS_ADMITTED and ReplyBuffer._in_flight + len(chunk) > MAX_IN_FLIGHT:
            raise SourceError(f"the replies under way are larger than {words.size(MAX_IN_FLIGHT)} together")
        self.data += chunk
        ReplyBuffer._in_flight += len(chunk)


def expect_records(data: bytes | bytearray) -> None:
    """Refuse what is plainly no array of records, saying what it is."""
    start = bytes(data[:1024]).lstrip()
    if not start:
        raise SourceError("closed the connection without a reply")
    if start.startswith(b"HTTP/"):
        raise SourceError("this is a web server or a catalog, not a manager")
    if start.startswith(b"<"):
        raise SourceError("sent HTML instead of records")
    if not start.startswith((b"[", b"{")):
        raise SourceError(f"sent {start[:24].decode(errors='replace')!a} instead of records")
