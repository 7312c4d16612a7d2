"""The recording format: its kinds of line, the keys of each document, and the way to and from readings.

`docs/recordings.md` describes it for users. Released kinds and keys never change: `tests/promises` holds them.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import inspect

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
    batch,
    local,
    log,
)
from wqtop.model.failures import Excess, Failures, Rejections, Retries, Rules, SystemErrors
from wqtop.model.inside import Inside, Need
from wqtop.model.quotes import OutputReading, Quote
from wqtop.sources.jx import LARGEST_NUMBER, Record
from wqtop.sources.summary import newest, read_manager, read_record

FORMAT = "wqtop recording"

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


class Kind(NamedTuple):
    reading: type[Reading]
    version: int
    """The first format whose readers can read it. A new kind, required key or word takes a new format."""
    document: type[Value] | None = None
    """The type of its document, where that is not the reading itself."""
    local: bool = False
    """It comes from this machine, and so never with --no-local."""


KINDS = {
    "catalog": Kind(CatalogReading, 1, _Catalog),
    "named": Kind(Named, 1, Target),
    "summary": Kind(SummaryReading, 1, _Summary),
    "lists": Kind(ListsReading, 1, _Lists),
    "trouble": Kind(Trouble, 1),
    "processes": Kind(local.ProcessesReading, 2, local=True),
    "log": Kind(log.LogReading, 3, local=True),
    "output": Kind(OutputReading, 3, local=True),
    "batch": Kind(batch.BatchReading, 2, local=True),
}
NEWEST_VERSION = max(kind.version for kind in KINDS.values())
_KIND_NAMES = {kind.reading: name for name, kind in KINDS.items()}

# The keys of each object in a recording. A key holds the field of that name, and `key=field` a field of another name.
# A field that is not listed is not recorded, and has its default in a replay.
KEYS: dict[type[Value], str] = {
    _Catalog: "clock records faults",
    Target: "host port",
    _Summary: "record period",
    _Lists: "workers groups clock task_cost faults period",
    Worker: "address host size used largest machines running libraries done started cache",
    TaskGroup: "category phase size count library is_library first_id last_id oldest newest command host worker",
    Trouble: "cause message here stranger held_back",
    # processes
    local.ProcessesReading: "managers factories host addresses lists_managers",
    local.LocalManager: """pid engine name folder application address port ports transactions_log debug_log
        performance_log parsl_log is_foreman doing""",
    local.LocalFactory: """pid engine program folder scratch config_file configured batch_type project host port size
        max_workers started""",
    # log
    log.LogReading: "log alive is_outdated",
    log.RunLog: """path name engine pid port version application application_log started last exited start_missing
        end_missing progress newest_only skipped clock_steps has_debug faults tasks categories failures retries
        rejections workers forgotten joined last_join departures libraries rules groups examples all_examples timeline
        stretches standstill core_seconds manager_time bytes_sent bytes_received
        phases files transfer_seconds sending awaited_workers last_moment
        workers_expire keeps_library_logs inside quotes commands application_log_read unseen_results system_errors""",
    SystemErrors: "count last",
    OutputReading: "quotes ends_in_traceback",
    Inside: "needs limits libraries workers_awaited drains_workers has_raised",
    Need: "category count features seconds library awaits producer",
    Quote: "text count file speaker offset lines tasks hosts category command at",
    log.Counts: "waiting running uncollected succeeded failed cancelled repeated",
    log.LoggedCategory: """name tasks recent dispatched exited_badly last_dispatch last_success last_failure run_times
        early_seconds request measured start_times cores_given""",
    log.Recent: "succeeded failed since seconds",
    log.RunTimes: "median p95 longest",
    log.Measured: "attempts most given",
    Failures: "category cause exit_code result tasks first last recent hosts host_count name excess",
    Retries: """category cause worker_left attempts first last since_success unfinished recovered most name excess
        seconds same_limit tasks""",
    Excess: "resource limit used",
    Rejections: "cause count first last host manager_has_it other_engine protocols",
    log.LoggedWorker: """id host address size used joined left why_left succeeded failed lost failed_in_a_row
        main_failure running libraries oldest oldest_category unstarted fetching last_finish row""",
    log.Libraries: "sent started exited",
    Rules: "at running complete failed total failing aborted",
    log.LoggedTask: "id category attempts attempt_count failure",
    log.Attempt: "worker host start end outcome cause exit_code phases",
    log.LastMoment: "workers groups",
    log.Arriving: "name since",
    log.Phases: "fetching executing retrieving",
    log.MovedFile: "name way size copies seconds quickest shared",
    log.Timeline: "start step slices hosts",
    log.Slice: "waiting running workers succeeded failed lost cells fetching retrieving",
    log.Stretch: "start end why waiting workers",
    log.CoreSeconds: "offered succeeded failed evicted retried unfinished libraries",
    # batch
    batch.BatchReading: "cluster machine jobs unread faults awaited",
    batch.Cluster: "system options nodes",
    batch.NodeKind: "size partition default open time_limit",
    batch.Machine: "host addresses utc_offset",
    batch.Job: """system id state destination starter count reason releasable size offers partition submitted starts
        deferred ends exit_code output folder""",
    batch.Destination: "engine project host port address",
}

_Translate = Callable[[Any], Any]
_LEFT_OUT = "..."
# Python keeps each byte of a name that is not UTF-8 as a surrogate. A character for private use stands in for it.
_STAND_INS = {0xDC00 + byte: 0x10FE00 + byte for byte in range(128, 256)}
_SURROGATES = {stand_in: surrogate for surrogate, stand_in in _STAND_INS.items()}
_STAND_IN = re.compile(rb"\xf4\x8f[\xba\xbb]")
_PROGRAM = re.compile(r"[\w./+-]+(?=\s|$)")
_SETS_ENVIRONMENT = re.compile(r"--export=|env(ironment)?\s*=", re.IGNORECASE)


def _program_only(command: str) -> str:
    """A command that begins with anything but a plain path, such as TOKEN=x, is left out whole."""
    if _PROGRAM.fullmatch(command):
        return command
    program = _PROGRAM.match(command)
    return f"{program[0]} {_LEFT_OUT}" if program else _LEFT_OUT


def _without_arguments(reason: str) -> str:
    """HTCondor's reason for a hold can quote the command that it could not run."""
    before, marker, _ = reason.partition(" with arguments ")
    return before + marker + _LEFT_OUT if marker else reason


def _without_environment(options: tuple[str, ...]) -> list[str]:
    """The site's other options stay, since verdicts depend on the partition."""
    kept = []
    for before, word in zip(("", *options), options, strict=False):
        if setting := _SETS_ENVIRONMENT.match(word):
            kept.append(setting[0] + _LEFT_OUT)
        else:
            kept.append(_LEFT_OUT if before in ("--export", "-v") else word)
    return kept


# Keys that hold only part of their field. A recording is made to be shared, and any argument may be a secret.
_REDACTED: dict[tuple[type[Value], str], _Translate] = {
    (TaskGroup, "command"): _program_only,
    (batch.Job, "reason"): _without_arguments,
    (batch.Cluster, "options"): _without_environment,
    (local.LocalFactory, "pid"): lambda _: None,  # in a replay, the number may be another process's
}


def to_document(reading: Reading) -> tuple[str, Any]:
    """The reading's kind, and its document as plain JSON values."""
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
    if isinstance(content, Value) and (write := _writer(type(content))):
        content = write(content)
    try:
        text = msgspec.json.encode(content)
    except UnicodeEncodeError:
        text = storable(json.dumps(msgspec.to_builtins(content), ensure_ascii=False)).encode()
    return _KIND_NAMES[type(reading)], msgspec.json.decode(text)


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
        if KINDS[kind].local and _STAND_IN.search(text := msgspec.json.encode(document)):
            document = json.loads(text.decode().translate(_SURROGATES))
        document_type = KINDS[kind].document or KINDS[kind].reading
        if read := _reader(document_type):
            document = read(document)
        if issubclass(document_type, Reading) and isinstance(document, dict):
            document = document | {"at": at, "source": source}
        match saved := msgspec.convert(document, document_type, str_keys=True):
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


def keys_of(struct: type[Value]) -> Iterator[tuple[str, inspect.Field]]:
    """Each of a type's recorded keys, with the field that it holds."""
    described = inspect.type_info(struct)
    assert isinstance(described, inspect.StructType)
    fields = {field.name: field for field in described.fields}
    for entry in KEYS[struct].split():
        key, _, name = entry.partition("=")
        yield key, fields[name or key]


@cache
def _writer(struct: type[Value]) -> _Translate | None:
    """The function from a value to its recorded keys, or None if msgspec writes just those itself, which is faster."""
    steps = []
    for key, field in keys_of(struct):
        default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        steps.append((key, field.name, default, _REDACTED.get((struct, key)) or _within(field.type, _writer)))
    if tuple(key for key, name, _, inner in steps if key == name and not inner) == struct.__struct_fields__:
        return None

    def write(value: Value) -> dict[str, Any]:
        document = {}
        for key, name, default, inner in steps:
            if (part := getattr(value, name)) != default:
                document[key] = inner(part) if inner else part
        return document

    return write


@cache
def _reader(struct: type[Value]) -> _Translate | None:
    """The function from recorded keys to the names of the fields, or None if they are the same."""
    steps = [(key, field.name, _within(field.type, _reader)) for key, field in keys_of(struct)]
    if tuple(key for key, name, inner in steps if key == name and not inner) == struct.__struct_fields__:
        return None

    def read(document: Any) -> Any:
        if not isinstance(document, dict):
            return document  # msgspec will say what is wrong with it
        return {name: inner(document[key]) if inner else document[key] for key, name, inner in steps if key in document}

    return read


def _within(described: inspect.Type, for_struct: Callable[[Any], _Translate | None]) -> _Translate | None:
    """The function that translates the structs within a field of this type, or None if none needs it."""
    match described:
        case inspect.StructType():
            return for_struct(described.cls)
        case inspect.UnionType(types=(present, inspect.NoneType())) if whole := _within(present, for_struct):
            return lambda value: None if value is None else whole(value)
        case inspect.CollectionType() if item := _within(described.item_type, for_struct):
            return lambda items: list(map(item, items)) if isinstance(items, tuple | list) else items
        case inspect.DictType() if inner := _within(described.value_type, for_struct):
            return lambda items: {key: inner(one) for key, one in items.items()} if isinstance(items, dict) else items
    return None
