"""The recording format: its kinds of line, and the way between a reading and its JSON document.

A document's keys are the names of the reading's fields, so a new field with a default is recorded with no change here.
To rename a recorded field, keep its key: `new: int = msgspec.field(default=0, name="old")`.
"""

import json
import re
from typing import Annotated, Any

import msgspec

from wqtop.model import (
    CatalogReading,
    Factory,
    Lists,
    ListsReading,
    Manager,
    Named,
    Reading,
    SummaryReading,
    Target,
    TaskGroup,
    Trouble,
    Value,
    Worker,
)
from wqtop.model.batch import BatchReading
from wqtop.model.local import ProcessesReading
from wqtop.model.log import LogReading
from wqtop.model.quotes import OutputReading, Quote
from wqtop.model.value import NotRecorded, Redacted
from wqtop.model.views import ViewsReading
from wqtop.sources.jx import LARGEST_NUMBER, Record
from wqtop.sources.recording.privacy import without
from wqtop.sources.summary import newest, read_manager, read_record

FORMAT = "wqtop recording"
VERSION = 4
"""Raised once in a release that records a new kind or word, which an earlier release would take for damage."""

_Moment = Annotated[float, msgspec.Meta(ge=0, le=2**35)]
_Amount = Annotated[float, msgspec.Meta(ge=0, le=2.0 * LARGEST_NUMBER)]


class Header(Value, frozen=True):
    format: str
    version: int
    user: str = ""
    start: _Moment = 0


class _Catalog(Value, frozen=True):
    clock: _Amount | None = None
    records: dict[str, Record] = {}
    faults: tuple[tuple[str, str], ...] = ()


class _Summary(Value, frozen=True):
    record: Record
    period: _Moment | None = None


class _Lists(Value, frozen=True):
    """The recorded fields of `Lists`, with the workers by address so that a patch can name one."""

    workers: dict[str, Worker] | None = None
    groups: tuple[TaskGroup, ...] | None = None
    clock: float | None = None
    task_cost: _Amount | None = None
    faults: tuple[str, ...] = ()
    period: _Moment | None = None


KINDS: dict[str, type[Reading]] = {
    "catalog": CatalogReading,
    "named": Named,
    "summary": SummaryReading,
    "lists": ListsReading,
    "trouble": Trouble,
    "processes": ProcessesReading,
    "log": LogReading,
    "output": OutputReading,
    "batch": BatchReading,
    "views": ViewsReading,
}
_KIND_NAMES = {reading: name for name, reading in KINDS.items()}
_DOCUMENTS: dict[str, type[Value]] = {"catalog": _Catalog, "named": Target, "summary": _Summary, "lists": _Lists}
"""The kinds whose document is not simply their reading."""

# Python keeps each byte of a name that is not UTF-8 as a surrogate. A character for private use stands in for it.
_STAND_INS = {0xDC00 + byte: 0x10FE00 + byte for byte in range(128, 256)}
_SURROGATES = {stand_in: surrogate for surrogate, stand_in in _STAND_INS.items()}
_STAND_IN = re.compile(rb"\xf4\x8f[\xba\xbb]")


def to_document(reading: Reading, *, keep_quotes: bool = False) -> tuple[str, Any]:
    """The reading's kind, and its document as plain JSON values, without what is private."""
    content: object
    match reading:
        case CatalogReading():
            found: list[Manager | Factory] = [*reading.managers, *reading.factories]
            records = {known.key: msgspec.Raw(known.record) for known in found}
            content = {"clock": reading.clock, "records": records, "faults": reading.faults}
        case SummaryReading():
            content = {"record": msgspec.Raw(reading.manager.record), "period": reading.period}
        case ListsReading(lists=lists):
            workers = None if lists.workers is None else {worker.address: worker for worker in lists.workers}
            content = _Lists(workers, lists.groups, lists.clock, lists.task_cost, lists.faults, lists.period)
        case Named():
            content = reading.target
        case _:
            content = reading
    private = (NotRecorded, Redacted) if keep_quotes else (NotRecorded, Redacted, Quote)
    content = without(private, content)
    try:
        text = msgspec.json.encode(content)
    except UnicodeEncodeError:
        text = storable(json.dumps(msgspec.to_builtins(content), ensure_ascii=False)).encode()
    kind, document = _KIND_NAMES[type(reading)], msgspec.json.decode(text)
    if kind not in _DOCUMENTS:
        del document["at"], document["source"]  # the line has them
    return kind, document


def storable(text: str) -> str:
    """The text as valid Unicode, although a file's name in it may not be UTF-8."""
    return text.translate(_STAND_INS)


class Decoder:
    """Turns documents back into readings. A catalog's record that has not changed is read only once."""

    def __init__(self) -> None:
        self._records: dict[str, tuple[Record, Manager | Factory | None]] = {}

    def reading(self, kind: str, at: float, source: str, document: Any) -> Reading:
        """Raises ValueError or MsgspecError if the document is not of that kind."""
        if kind not in KINDS:
            raise ValueError("a reading is of no known kind")
        source = source.translate(_SURROGATES)
        if kind not in _DOCUMENTS and _STAND_IN.search(text := msgspec.json.encode(document)):
            document = json.loads(text.decode().translate(_SURROGATES))
        if kind not in _DOCUMENTS and isinstance(document, dict):
            document = document | {"at": at, "source": source}
        saved = msgspec.convert(document, _DOCUMENTS.get(kind, KINDS[kind]), str_keys=True)
        saved = without((NotRecorded,), saved)  # a file from someone else must not name commands to paste
        match saved:
            case _Catalog():
                managers, factories = newest(self._read_records(saved.records))
                return CatalogReading(at, source, saved.clock, managers, factories, saved.faults)
            case _Summary():
                return SummaryReading(at, source, read_manager(saved.record), saved.period)
            case _Lists():
                workers = None if saved.workers is None else tuple(saved.workers[key] for key in sorted(saved.workers))
                lists = Lists(workers, saved.groups, None, saved.clock, saved.task_cost, saved.faults, saved.period)
                return ListsReading(at, source, lists)
            case Target():
                return Named(at, source, saved)
        assert isinstance(saved, Reading)
        return saved

    def _read_records(self, records: dict[str, Record]) -> list[Manager | Factory | None]:
        before = self._records
        self._records = {
            key: before[key] if key in before and before[key][0] == record else (record, read_record(record))
            for key, record in records.items()
        }
        return [known for _, known in self._records.values()]
