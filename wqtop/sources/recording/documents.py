"""The document that stands for each kind of reading in a recording, and the way back."""

from typing import Annotated, Any

import msgspec

from wqtop import words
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
from wqtop.sources.fields import LARGEST_NUMBER
from wqtop.sources.jx import Record
from wqtop.sources.summary import newest, read_manager, read_record

FORMAT = "wqtop recording"
NEWEST_VERSION = 2
MAX_LINE_BYTES = 128 * 2**20
MAX_MEMORY = 384 * 2**20
TOO_LARGE = f"its readings would take more than {words.size(MAX_MEMORY)} of memory"
_BYTES_FOR_A_VALUE = 64

# Saved field by field. Format 2 adds all but the first.
_PLAIN_KINDS: dict[str, type[Reading]] = {
    "trouble": Trouble,
    "processes": ProcessesReading,
    "log": LogReading,
    "batch": BatchReading,
}
_PLAIN_NAMES = {kind: name for name, kind in _PLAIN_KINDS.items()}
KINDS_WITH_RECORDS = ("catalog", "summary")

Documents = dict[tuple[str, str], Any]
"""The last document of each kind and source."""
_Moment = Annotated[float, msgspec.Meta(ge=0, le=2**35)]
_Amount = Annotated[float, msgspec.Meta(ge=0, le=2.0 * LARGEST_NUMBER)]


class Header(Value, frozen=True):
    format: str
    version: int
    user: str = ""
    start: _Moment = 0


class _Catalog(Value, frozen=True):
    clock: _Amount | None = None
    records: dict[str, Record] = msgspec.field(default_factory=dict)
    faults: tuple[tuple[str, str], ...] = ()


class _Summary(Value, frozen=True):
    record: Record
    period: _Moment | None = None


class _Lists(Value, frozen=True):
    workers: dict[str, Worker] | None = None
    groups: tuple[TaskGroup, ...] | None = None
    clock: float | None = None
    task_cost: _Amount | None = None
    faults: tuple[str, ...] = ()
    period: _Moment | None = None


def memory_for(text: bytes) -> int:
    """Roughly the bytes that this JSON takes once it is decoded, which can be 30 times its length."""
    return len(text) + _BYTES_FOR_A_VALUE * (text.count(b",") + text.count(b"{") + text.count(b"["))


def to_document(reading: Reading) -> tuple[str, Any]:
    """Its kind, and its content as plain JSON values."""
    match reading:
        case CatalogReading():
            found: list[Manager | Factory] = [*reading.managers, *reading.factories]
            records = {known.key: msgspec.Raw(known.record) for known in found}
            return "catalog", _plain({"clock": reading.clock, "records": records, "faults": reading.faults})
        case Named():
            return "named", _plain(reading.target)
        case SummaryReading():
            return "summary", _plain({"record": msgspec.Raw(reading.manager.record), "period": reading.period})
        case ListsReading(lists=lists):
            workers = None if lists.workers is None else {worker.address: worker for worker in lists.workers}
            saved = _Lists(workers, lists.groups, lists.clock, lists.task_cost, lists.faults, lists.period)
            return "lists", _plain(saved)
    document = _plain(reading)
    del document["at"], document["source"]
    return _PLAIN_NAMES[type(reading)], document


def _plain(content: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(content))


class Decoder:
    """Turns documents back into readings. A catalog's record that has not changed is read only once."""

    def __init__(self) -> None:
        self._records: dict[str, tuple[Record, Manager | Factory | None]] = {}

    def reading(self, kind: str, at: float, source: str, document: Any) -> Reading:
        """Raises ValueError or MsgspecError if the document is not of that kind."""
        match kind:
            case "catalog":
                catalog = msgspec.convert(document, _Catalog)
                managers, factories = newest(self._catalog_records(catalog.records))
                return CatalogReading(at, source, catalog.clock, managers, factories, catalog.faults)
            case "named":
                return Named(at, source, msgspec.convert(document, Target))
            case "summary":
                summary = msgspec.convert(document, _Summary)
                return SummaryReading(at, source, read_manager(summary.record), summary.period)
            case "lists":
                return ListsReading(at, source, _lists(msgspec.convert(document, _Lists)))
        if kind not in _PLAIN_KINDS or not isinstance(document, dict):
            raise ValueError("a reading is of no known kind")
        return msgspec.convert(document | {"at": at, "source": source}, _PLAIN_KINDS[kind], str_keys=True)

    def _catalog_records(self, records: dict[str, Record]) -> list[Manager | Factory | None]:
        before = self._records
        self._records = {
            key: before[key] if key in before and before[key][0] == record else (record, read_record(record))
            for key, record in records.items()
        }
        return [known for _, known in self._records.values()]


def _lists(saved: _Lists) -> Lists:
    workers = None if saved.workers is None else tuple(saved.workers[key] for key in sorted(saved.workers))
    return Lists(workers, saved.groups, None, saved.clock, saved.task_cost, saved.faults, saved.period)
