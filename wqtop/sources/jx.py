"""From the bytes of a reply to typed values. CCTools prints JX, which is almost JSON.

`ReplyBuffer` collects a reply, `Reply` splits it into records, and `Fields` reads the values of one.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any, ClassVar, Self

import msgspec

from wqtop import masking, words
from wqtop.model import RESOURCES, Resources
from wqtop.sources.failure import NoManager, SourceError

Record = dict[str, Any]

MAX_DEPTH = 64
MAX_RECORD_BYTES = 16 * 2**20
MAX_IN_FLIGHT = 640 * 2**20
LARGEST_NUMBER = 2**63
_ALWAYS_ADMITTED = 2**20
_MAX_FAULTS = 1_000
_LONGEST_TEXT = 4_096
_LONGEST_FLAT_RECORD = 4_096

_STRING = rb'"(?:[^"\\\n]++|\\.)*+"'
_RECORD_START = re.compile(rb"[\s,\[\]]*+")
_TO_BRACKETS = re.compile(rb'(?:[^"\[\]{}]++|' + _STRING + rb")*+(?:([\[{]++)|[\]}])")
_NEXT_RECORD = re.compile(rb"[,\n]\s{0,64}+(?=\{)")
_NEXT_LINE_RECORD = re.compile(rb"\n(?=\{)")
_ESCAPE = re.compile(
    rb"\\(?:uffffff([89a-f][0-9a-f])|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|('))|\\.", re.IGNORECASE | re.DOTALL
)
_NOT_A_NUMBER = re.compile(_STRING + rb"|(-?(?:nan|inf)\b)")


class ReplyBuffer:
    """One reply's bytes. Besides its own limit, all large replies share one, so that endless ones cannot add up."""

    _in_flight: ClassVar[int] = 0

    def __init__(self, limit: int) -> None:
        self.data = bytearray()
        self._limit = limit

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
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
    """Refuses what is plainly no array of records, saying what it is."""
    start = bytes(data[:1024]).lstrip()
    if not start:
        raise SourceError("closed the connection without a reply")
    if start.startswith(b"HTTP/"):
        raise NoManager("this is a web server or a catalog, not a manager")
    if start.startswith(b"<"):
        raise NoManager("sent HTML instead of records")
    if not start.startswith((b"[", b"{")):
        raise NoManager(f"sent {start[:24].decode(errors='replace')!a} instead of records")


def _repair_escape(escape: re.Match[bytes]) -> bytes:
    r"""JSON for \' and for a byte that comes as \uffffffc3. Half a surrogate pair is no text, and is replaced."""
    byte, half_pair, apostrophe = escape.groups()
    if byte:
        return bytes.fromhex(byte.decode())
    return rb"\ufffd" if half_pair else apostrophe or escape[0]


def _first_key_wins(pairs: list[tuple[str, Any]]) -> Record:
    """A record with the first value of a repeated key: the catalog puts the true `address` before a sender's."""
    record = dict(pairs)
    if len(record) < len(pairs):
        record.update(reversed(pairs))
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_first_key_wins, strict=False)


def decode(text: bytes) -> Any:
    """One JX value. The caller has checked its depth. Raises ValueError."""
    if b"\\" in text:
        text = _ESCAPE.sub(_repair_escape, text)
    else:
        with suppress(ValueError, msgspec.MsgspecError):  # most records are plain JSON, which this reads far faster
            value = msgspec.json.decode(text)
            if msgspec.json.encode(value).count(b",") == text.count(b","):  # a repeated key would have lost its comma
                return value
    try:
        return _DECODER.decode(text.decode(errors="replace"))
    except json.JSONDecodeError:
        # C prints a ratio of nothing as a bare nan or inf.
        return _DECODER.decode(_NOT_A_NUMBER.sub(lambda m: b"null" if m[1] else m[0], text).decode(errors="replace"))


class Reply:
    """The objects of a JX array, one at a time, so that a bad one costs only itself and no step holds the GIL long."""

    def __init__(self, data: bytes | bytearray, most: int) -> None:
        self._data = data
        self._most = most
        self._skipped: dict[str, int] = {}
        self.unfinished: str | None = None
        """Why the reply was not read to its end."""

    @property
    def faults(self) -> list[str]:
        faults = [f"skipped {words.count(times, 'record')}: {why}" for why, times in self._skipped.items()]
        return [*faults, self.unfinished] if self.unfinished else faults

    def require_some(self, found: object) -> None:
        """Marks a reply of nothing but bad records as unfinished, so that it does not pass for an empty one."""
        if self._skipped and not found:
            self.unfinished = self.unfinished or "no record could be read"

    def skip(self, why: str) -> None:
        self._skipped[why] = self._skipped.get(why, 0) + 1

    def decode(self, text: bytes) -> Record | None:
        try:
            record: Record = decode(text)
        except ValueError:
            self.skip("not valid JSON")
            return None
        return record

    def records(self) -> Iterator[Record]:
        return (record for text in self.texts() if (record := self.decode(text)) is not None)

    def records_unless_too_many(self) -> Iterator[Record]:
        """All records, or none if there are too many. They are counted first, which is quicker than to decode them."""
        if self._data.count(b"{") > self._most and sum(1 for _ in Reply(self._data, self._most).texts()) > self._most:
            self.unfinished = f"more than {self._most:,} records"
            return iter(())
        return self.records()

    def texts(self) -> Iterator[bytes]:
        """The text of each whole record. After one that has no end, it goes on where the next seems to begin."""
        data, position = self._data, 0
        for _ in range(self._most + 1):
            gap = _RECORD_START.match(data, position)
            assert gap
            start = gap.end()
            if self._ends_at(position, start):
                return
            end, fault = self._measure(start)
            if end is None:
                resumed = (_NEXT_LINE_RECORD if data[start] == ord("{") else _NEXT_RECORD).search(data, start + 1)
                if not resumed:
                    self.unfinished = f"the reply was cut off at a record that is {fault}"
                    return
                end = resumed.end()
            if fault:
                self.skip(fault)
            else:
                yield bytes(data[start:end])
            position = end
        self.unfinished = f"more than {self._most:,} records; the rest was not read"

    def _ends_at(self, gap_start: int, gap_end: int) -> bool:
        """Whether to stop at this gap between records. If that is too early, `unfinished` says why."""
        data = self._data
        if data.count(b"[", gap_start, gap_end) > MAX_DEPTH:
            self.unfinished = f"the reply is nested deeper than {MAX_DEPTH} levels"
        elif gap_end == len(data):
            if data[:64].lstrip().startswith(b"[") and data.find(b"]", gap_start) < 0:
                self.unfinished = "the reply was cut off"
        elif sum(self._skipped.values()) >= _MAX_FAULTS:
            self.unfinished = "the rest was not read"
        else:
            return False
        return True

    def _measure(self, start: int) -> tuple[int | None, str | None]:
        """Where the record ends, if it does, and what is wrong with it."""
        data, limit = self._data, start + MAX_RECORD_BYTES
        if data[start] != ord("{"):
            return None, "not an object"
        end = data.find(b"}", start, start + _LONGEST_FLAT_RECORD) + 1
        if end and _is_flat(data[start + 1 : end - 1]):
            return end, None
        position, depth, deepest = start, 0, 0
        while (step := _TO_BRACKETS.match(data, position, limit)) and deepest < _MAX_FAULTS * MAX_DEPTH:
            position = step.end()
            if step.lastindex:  # a run of opening brackets
                depth += position - step.start(1)
                deepest = max(deepest, depth)
            elif (depth := depth - 1) == 0:
                break
        if deepest > MAX_DEPTH:
            return None if depth else position, f"nested deeper than {MAX_DEPTH} levels"
        if depth or data[position - 1] != ord("}"):  # a bracket left open would swallow the rest of the array
            return None, f"larger than {words.size(MAX_RECORD_BYTES)}" if len(data) > limit else "incomplete"
        return position, None


def _is_flat(inside: bytes | bytearray) -> bool:
    """Whether the text between two braces surely is a whole record. Most are, and this is quicker than to scan it."""
    return len(inside.translate(None, b"{[]\\\n")) == len(inside) and inside.count(b'"') % 2 == 0


class Fields:
    """A record, read key by key. A value of the wrong type reads as absent, and its key is noted in `garbled`."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.garbled: list[str] = []

    def number(self, key: str) -> float | None:
        """The number, unless it is negative, which is CCTools' way to say 'none'."""
        value: Any = self.record.get(key)
        if (type(value) is int or type(value) is float) and -LARGEST_NUMBER < value < LARGEST_NUMBER:
            return value if value >= 0 else None
        if value is not None:
            self.garbled.append(key)
        return None

    def count(self, *keys: str) -> int | None:
        """The first of the keys that holds a number."""
        for key in keys:
            if (value := self.number(key)) is not None:
                return int(value)
        return None

    def seconds(self, key: str) -> float | None:
        """The seconds in a key that holds microseconds."""
        value = self.number(key)
        return None if value is None else value / 1e6

    def text(self, *keys: str) -> str | None:
        for key in keys:
            value = self.record.get(key)
            if isinstance(value, str):
                return value if len(value) <= _LONGEST_TEXT else masking.cut(value, _LONGEST_TEXT)
            if value is not None:
                self.garbled.append(key)
        return None

    def items(self, key: str) -> list[Any]:
        value = self.record.get(key)
        if isinstance(value, list):
            return value
        if value is not None:
            self.garbled.append(key)
        return []

    def parts(self, key: str) -> list["Fields"]:
        return [Fields(item) for item in self.items(key) if isinstance(item, dict)]

    def resources(self, pattern: str = "{}") -> Resources:
        """The four resources, whose keys follow a pattern such as "{}_total"."""
        return Resources(*map(self.number, _resource_keys(pattern)))


@cache
def _resource_keys(pattern: str) -> tuple[str, ...]:
    return tuple(pattern.format(resource) for resource in RESOURCES)
