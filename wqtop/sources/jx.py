"""Records out of JX, the almost-JSON that CCTools prints."""

import json
import re
from collections.abc import Iterator
from typing import Any

from wqtop import key_priority, words

Record = dict[str, Any]

MAX_DEPTH = 64
MAX_RECORD_BYTES = 16 * 2**20
_MAX_FAULTS = 1_000

_STRING = rb'"(?:[^"\\\n]++|\\.)*+"'
_RECORD_START = re.compile(rb"[\s,\[\]]*+")
_TO_BRACKETS = re.compile(rb'(?:[^"\[\]{}]++|' + _STRING + rb")*+(?:([\[{]++)|[\]}])")
_NEXT_RECORD = re.compile(rb"[,\n]\s{0,64}+(?=\{)")
_NEXT_LINE_RECORD = re.compile(rb"\n(?=\{)")
_ESCAPE = re.compile(
    rb"\\(?:uffffff([89a-f][0-9a-f])|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|('))|\\.", re.IGNORECASE | re.DOTALL
)
_NOT_A_NUMBER = re.compile(_STRING + rb"|(-?(?:nan|inf)\b)")


def repair(text: bytes) -> bytes:
    r"""Turn \' and the bytes that come as \uffffffc3 into JSON. Half a surrogate pair is no text, and is replaced."""

    def mend(escape: re.Match[bytes]) -> bytes:
        byte, half_pair, apostrophe = escape.groups()
        if byte:
            return bytes.fromhex(byte.decode())
        return rb"\ufffd" if half_pair else apostrophe or escape[0]

    return _ESCAPE.sub(mend, text) if b"\\" in text else text


def _first_key_wins(pairs: list[tuple[str, Any]]) -> Record:
    """The catalog puts the true `address` and `name` in front of those that a sender claims."""
    record = dict(pairs)
    if len(record) < len(pairs):
        record.update(reversed(pairs))
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_first_key_wins, strict=False)


def decode(text: bytes) -> Any:
    """One value, whose depth is already known to be within bounds. Raises ValueError."""
    text = repair(text)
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
        """A reply of nothing but bad records must not pass for an empty one."""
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
        """Counting is quick, and spares decoding millions of records only to refuse them."""
        if self._data.count(b"{") > self._most and sum(1 for _ in Reply(self._data, self._most).texts()) > self._most:
            self.unfinished = f"more than {self._most:,} records"
            return iter(())
        return self.records()

    def texts(self) -> Iterator[bytes]:
        data, position = self._data, 0
        for _ in range(self._most + 1):
            key_priority.pause_for_keys()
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
        position, depth, deepest = _match_brackets(data, start, limit)
        if deepest > MAX_DEPTH:
            return None if depth else position, f"nested deeper than {MAX_DEPTH} levels"
        if depth or data[position - 1] != ord("}"):  # a bracket left open would swallow the rest of the array
            return None, f"larger than {words.size(MAX_RECORD_BYTES)}" if len(data) > limit else "incomplete"
        return position, None


def _match_brackets(data: bytes | bytearray, position: int, limit: int) -> tuple[int, int, int]:
    """Goes on until the bracket at `position` closes. Returns where it stopped, the depth there, and the deepest."""
    depth = deepest = 0
    while (step := _TO_BRACKETS.match(data, position, limit)) and deepest < _MAX_FAULTS * MAX_DEPTH:
        position = step.end()
        if step.lastindex:
            depth += position - step.start(1)
            deepest = max(deepest, depth)
        elif (depth := depth - 1) == 0:
            break
    return position, depth, deepest
