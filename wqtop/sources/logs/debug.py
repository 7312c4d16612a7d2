"""Finds facts in a debug log, and keeps them until the transactions log needs them.

The log's wording is no interface, so nothing depends on finding a phrase. It holds commands and environments in
clear: beyond what a pattern's groups capture, only `quotes` takes text from it, and makes that safe.
"""

import calendar
import math
import re
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator
from functools import lru_cache
from posixpath import basename
from typing import NamedTuple, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from wqtop import masking
from wqtop.model.causes import Cause
from wqtop.model.failures import Excess, Rejections
from wqtop.model.log import TEMPORARY_FILES, Arriving, Departure
from wqtop.model.manager import Application, Engine
from wqtop.sources.logs import fields

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_MOST_FACTS = 50_000
_MOST_UNTAKEN = 1000
_MOST_LIBRARY_LOGS = 20
_LONGEST_COMMAND = 2000
_MOST_COMMANDS = 5000
_MOST_FETCHES = 1000
_MOST_TIMES = 10_000
_SECONDS_APART = 30  # how far from a worker's error an attempt may end, and still be blamed on it
_PAUSE_SECONDS = 60

PREFIX = re.compile(rb"(\d{4}/\d\d/\d\d \d\d:\d\d):(\d\d\.\d\d) ([^\[\n]{1,80})\[(\d{1,9})\] ?\w+: ")
_ADDRESS = rb"(?P<address>[\w.:\[\]]{1,60})"
_WORKER = rb"(?P<host>\S{1,255}) \(" + _ADDRESS + rb"\)"
_TASK = rb"(?P<task>\d{1,12})"
_NUMBER = rb"(?P<number>\d{1,12})"
_SOON = rb".*\n(?:.*\n){0,40}?.{0,120}?"
_NEXT_TASK = rb".*\n(?:.*\n){0,40}?[^\]\n]*\] ?\w+: Task " + _TASK + rb" state change"
_LOOK_BACK_BYTES = 2**14
_ZONE_STEP = 900  # every time zone is a whole number of quarter hours from UTC
_OPENED_WITHIN_SECONDS = 120
_LISTENING = re.compile(
    rb"^\S+ \S+ [^\[\n]+\[(\d{1,9})\] ?(vine|wq): "
    rb"(?:(?:Manager|Work Queue) is listening on port |Master advertising as \S+:)(\d{1,5})\b",  # the last is Debian's
    re.MULTILINE,
)


class BoundedDict(OrderedDict[_Key, _Value]):
    """A dict that forgets its oldest keys."""

    def keep(self, key: _Key, value: _Value, most: int = _MOST_FACTS) -> None:
        self[key] = value
        self.move_to_end(key)
        if len(self) > most:
            self.popitem(last=False)


class Why(Struct, frozen=True, gc=False):
    """Why an attempt did not succeed. It has a `departure` if that was since its worker left, or was dropped."""

    cause: Cause | None = None
    name: str | None = None
    excess: Excess | None = None
    departure: Departure | None = None


class WorkerError(Struct, frozen=True, gc=False):
    """Something that went wrong on a worker, once or again and again, and that names no task."""

    first: float
    last: float
    why: Why


class Sent(Struct, frozen=True, gc=False):
    command: str
    category: str
    is_call: bool
    size: int
    """The bytes of the whole command."""


class CachedFile(Struct, gc=False):
    size: int
    since: float
    until: float = math.inf


class DebugFacts(Struct):
    """What a debug log says. Its dicts are by task id, by a worker's address, or by a file's name in the caches."""

    port: int | None = None
    version: str | None = None
    application: Application | None = None
    workers_expire: bool | None = None
    """Whether any worker has told of a time at which it will end."""
    keeps_library_logs: bool = False
    hosts: BoundedDict[str, str] = field(default_factory=BoundedDict)
    leaving: BoundedDict[str, Why] = field(default_factory=BoundedDict)
    worker_errors: BoundedDict[tuple[str, Cause], WorkerError] = field(default_factory=BoundedDict)
    urls: BoundedDict[bytes, str | None] = field(default_factory=BoundedDict)
    file_names: BoundedDict[bytes, str] = field(default_factory=BoundedDict)
    """The user's own names for downloads, outputs and large inputs."""
    shared: BoundedDict[bytes, None] = field(default_factory=BoundedDict)
    """The files that a worker was told to get from another."""
    fetching: BoundedDict[str, dict[bytes, float]] = field(default_factory=BoundedDict)
    """When each worker was told to fetch the files that it has not yet reported."""
    sending: Arriving | None = None
    awaited_workers: int | None = None
    max_workers: int | None = None
    missing: BoundedDict[int, str] = field(default_factory=BoundedDict)
    """The file or library that a task lacked."""
    exhausted: BoundedDict[tuple[int, str], Why] = field(default_factory=BoundedDict)
    too_slow: BoundedDict[int, Why] = field(default_factory=BoundedDict)
    libraries: BoundedDict[str, None] = field(default_factory=BoundedDict)
    recoveries: BoundedDict[int, tuple[float, bytes]] = field(default_factory=BoundedDict)
    """The tasks that make a lost temporary file again: when each was submitted, and for which file."""
    cached: BoundedDict[tuple[str, bytes], CachedFile] = field(default_factory=BoundedDict)
    """The files of 1 MB or more that a worker has held."""
    started: BoundedDict[str, int] = field(default_factory=BoundedDict)
    """How many tasks and libraries each worker last said that it runs."""
    sent: BoundedDict[int, Sent] = field(default_factory=BoundedDict)
    call_categories: BoundedDict[str, None] = field(default_factory=BoundedDict)
    variables: BoundedDict[str, None] = field(default_factory=BoundedDict)
    """The values in the tasks' environments."""
    # The newest that `quotes` has not taken yet:
    complaints: deque[tuple[float, str, bool]] = field(default_factory=lambda: deque(maxlen=_MOST_UNTAKEN))
    """When, the line, and whether a phrase has given it a cause."""
    results: deque[tuple[float, int, str, str]] = field(default_factory=lambda: deque(maxlen=_MOST_UNTAKEN))
    """When, the task, its host, and the name of its file in `staging/outputs`."""
    library_logs: deque[str] = field(default_factory=lambda: deque(maxlen=_MOST_LIBRARY_LOGS))
    _rejections: dict[str, tuple[Rejections, deque[float]]] = {}

    def add_worker_error(self, at: float, address: str, cause: Cause, why: Why) -> None:
        before = self.worker_errors.get((address, cause))
        self.worker_errors.keep((address, cause), WorkerError(before.first if before else at, at, why))

    def worker_error(self, at: float, address: str, cause: Cause) -> Why | None:
        found = self.worker_errors.get((address, cause))
        return found.why if found and found.first - _SECONDS_APART <= at <= found.last + _SECONDS_APART else None

    def caches(self, at: float) -> dict[str, Counter[str]]:
        """What each worker's cache held at that moment: bytes, by the files' own names."""
        caches = defaultdict[str, Counter[str]](Counter)
        if self.version is None:  # 7.10 names no version, and does not count a cache against the disk
            return caches
        for (address, file), held in self.cached.items():
            if held.since <= at < held.until:
                name = TEMPORARY_FILES if file.startswith(b"temp-") else self.file_names.get(file)
                caches[address][name or fields.text(file)] += held.size
        return caches

    def add_rejection(self, rejected: Rejections) -> None:
        key = _kind_of(rejected)
        times = self._rejections[key][1] if key in self._rejections else deque(maxlen=_MOST_TIMES)
        times.append(rejected.last)
        self._rejections[key] = rejected, times

    def take_back(self, rejected: Rejections) -> None:
        """Forget a rejection of a moment ago. A status tool, such as wqtop, tries without TLS and then with it."""
        last, times = self._rejections.get(_kind_of(rejected), (None, deque()))
        if last and times and last.host == rejected.host and rejected.last - times[-1] <= 1:
            times.pop()

    def rejections(self, until: float | None) -> dict[str, Rejections]:
        """The latest series of each kind. A replay asks for those `until` its moment."""
        found = {}
        for key, (rejected, times) in self._rejections.items():
            past = [at for at in times if until is None or at <= until]
            pauses = [index for index in range(1, len(past)) if past[index] - past[index - 1] > _PAUSE_SECONDS]
            if series := past[max(pauses, default=0) :]:
                found[key] = replace(rejected, count=len(series), first=series[0], last=series[-1])
        return found


def _kind_of(rejected: Rejections) -> str:
    return f"{rejected.cause} {rejected.manager_has_it} {rejected.other_engine}"


class Found(NamedTuple):
    """A phrase that was found in a block of lines, and when it was written."""

    at: float
    match: re.Match[bytes]

    def text(self, group: str) -> str:
        return fields.text(self.match[group])

    def number(self, group: str = "number") -> int:
        return int(self.match[group])

    def earlier(self, words: bytes) -> bytes | None:
        """What follows the words on the nearest line before this one that has them."""
        block, here = self.match.string, self.match.start()
        start = block.rfind(words, max(here - _LOOK_BACK_BYTES, 0), here)
        return None if start < 0 else block[start + len(words) : block.index(b"\n", start)].rstrip()


_Handler = Callable[[DebugFacts, Found], None]


def _port(facts: DebugFacts, found: Found) -> None:
    facts.port = found.number()


def _version(facts: DebugFacts, found: Found) -> None:
    facts.version = found.text("version")


def _host(facts: DebugFacts, found: Found) -> None:
    facts.hosts.keep(found.text("address"), found.text("host"))


def _url(facts: DebugFacts, found: Found) -> None:
    file, url = found.match["file"], fields.public_url(found.match["url"])
    if found.match["url"].startswith(b"worker"):
        facts.shared.keep(file, None)
    elif url:
        facts.file_names.keep(file, basename(url.rstrip("/")))
    if file.startswith(b"url-"):
        facts.urls.keep(file, url)


def _file_name(facts: DebugFacts, found: Found) -> None:
    facts.file_names.keep(found.match["file"], basename(found.text("name").rstrip("/")))


def _fetching(facts: DebugFacts, found: Found) -> None:
    files = facts.fetching.get(found.text("address"), {})
    if len(files) < _MOST_FETCHES:
        facts.fetching.keep(found.text("address"), files | {found.match["file"]: found.at})


def _fetched(facts: DebugFacts, found: Found) -> None:
    files = facts.fetching.get(found.text("address"), {})
    if files.get(found.match["file"], math.inf) <= found.at:  # else this is an earlier copy
        del files[found.match["file"]]


def _sending(facts: DebugFacts, found: Found) -> None:
    facts.sending = Arriving(basename(found.text("name").rstrip("/")), found.at)


def _awaited(facts: DebugFacts, found: Found) -> None:
    facts.awaited_workers = found.number()


def _fetch_failed(facts: DebugFacts, found: Found) -> None:
    file = found.match["file"]
    is_made = file.startswith(b"task-")
    why = Why(Cause.MINI_TASK, facts.file_names.get(file)) if is_made else Why(Cause.INPUT_FETCH, facts.urls.get(file))
    facts.add_worker_error(found.at, found.text("address"), Cause.INPUT_FETCH, why)


def _library_failed(facts: DebugFacts, found: Found) -> None:
    facts.add_worker_error(found.at, found.text("address"), Cause.LIBRARY, Why(Cause.LIBRARY, found.text("name")))


def _library_reported_failed(facts: DebugFacts, found: Found) -> None:
    """Note a failed library in 7.13, where the line names no worker but follows that worker's report."""
    if worker := re.match(_WORKER, found.earlier(b" rx from ") or b""):
        facts.add_worker_error(
            found.at, fields.text(worker["address"]), Cause.LIBRARY, Why(Cause.LIBRARY, found.text("name"))
        )


def _missing(facts: DebugFacts, found: Found) -> None:
    facts.missing.keep(found.number("task"), found.text("name"))


def _output_missing(facts: DebugFacts, found: Found) -> None:
    if name := found.earlier(b" sending back %s to " % found.match["file"]):
        facts.missing.keep(found.number("task"), fields.text(name))


def _exhausted(facts: DebugFacts, found: Found) -> None:
    if excess := fields.excess(found.match["limits"]):
        why = Why(fields.EXCESS_CAUSES.get(excess.resource), excess=excess)
        facts.exhausted.keep((found.number("task"), found.text("address")), why)


def _sandbox_full(facts: DebugFacts, found: Found) -> None:
    block, here = found.match.string, found.match.start()
    report = re.compile(rb"\): complete (?:-?\d+ ){6}(\d{1,12}) %s\s" % found.match["task"])
    reported = report.findall(block, max(here - _LOOK_BACK_BYTES, 0), here)
    excess = Excess("disk", used=int(reported[-1]) if reported else None)
    facts.exhausted.keep((found.number("task"), found.text("address")), Why(Cause.DISK, excess=excess))


def _too_slow(facts: DebugFacts, found: Found) -> None:
    facts.too_slow.keep(found.number("task"), Why(Cause.SLOW_WORKER_GUARD))


def _recovery(facts: DebugFacts, found: Found) -> None:
    facts.recoveries.keep(found.number("task"), (found.at, found.match["file"]))


def _cached(facts: DebugFacts, found: Found) -> None:
    key = found.text("address"), found.match["file"]
    if key not in facts.cached or facts.cached[key].until <= found.at:
        facts.cached.keep(key, CachedFile(found.number(), found.at))


def _uncached(facts: DebugFacts, found: Found) -> None:
    if held := facts.cached.get(key := (found.text("address"), found.match["file"])):
        held.until = found.at
        facts.cached.move_to_end(key, last=False)  # to be forgotten first


def _max_workers(facts: DebugFacts, found: Found) -> None:
    facts.max_workers = found.number()


def _wall_time(facts: DebugFacts, found: Found) -> None:
    why = Why(Cause.WORKER_WALL_TIME, excess=Excess("wall_time", found.number()), departure=Departure.WALL_TIME)
    facts.leaving.keep(found.text("address"), why)


def _keepalive(facts: DebugFacts, found: Found) -> None:
    why = Why(Cause.KEEPALIVE, excess=Excess("wall_time", found.number()), departure=Departure.LOST)
    facts.leaving.keep(found.text("address"), why)


def _worker_disk(facts: DebugFacts, found: Found) -> None:
    why = Why(Cause.WORKER_DISK, excess=Excess("disk", used=found.number()), departure=Departure.DISK)
    facts.leaving.keep(found.text("address"), why)


def _manager_disk(facts: DebugFacts, found: Found) -> None:
    facts.leaving.keep(found.text("address"), Why(Cause.MANAGER_DISK, found.text("name"), None, Departure.MANAGER_DISK))


def _end_time(facts: DebugFacts, found: Found) -> None:
    facts.workers_expire = facts.workers_expire or found.number() > 0


def _library_log(facts: DebugFacts, found: Found) -> None:
    facts.keeps_library_logs = True
    facts.library_logs.append(found.text("name"))


def _idle(facts: DebugFacts, found: Found) -> None:
    facts.leaving.keep(found.text("address"), Why(departure=Departure.IDLE))


def _stays(facts: DebugFacts, found: Found) -> None:
    facts.leaving.pop(found.text("address"), None)


def _rejected(cause: Cause, manager_has_it: bool | None = None, other_engine: bool = False) -> _Handler:
    def note(facts: DebugFacts, found: Found) -> None:
        host = fields.host(found.text("address"))
        protocols = (found.number("theirs"), found.number()) if "theirs" in found.match.re.groupindex else None
        facts.add_rejection(Rejections(cause, 1, found.at, found.at, host, manager_has_it, other_engine, protocols))

    return note


def _tls_completed(facts: DebugFacts, found: Found) -> None:
    facts.take_back(Rejections(Cause.TLS, 1, found.at, found.at, fields.host(found.text("address")), True))


def _library(facts: DebugFacts, found: Found) -> None:
    facts.libraries.keep(found.text("name"), None)


def _started(facts: DebugFacts, found: Found) -> None:
    facts.started.keep(found.text("address"), int(found.match["number"] or 0))  # a greeting has no number


def _sent(facts: DebugFacts, found: Found) -> None:
    command = masking.cut(found.match["rest"][: found.number()].decode(errors="replace").strip(), _LONGEST_COMMAND)
    # A function that raises is logged as a success: in a library, and in Work Queue's PythonTask.
    is_call = b"): needs_library " in found.match["rest"] or " pytask_wrapper_" in command
    sent = Sent(command, found.text("category"), is_call, found.number())
    facts.sent.keep(found.number("task"), sent, _MOST_COMMANDS)
    if sent.is_call:
        facts.call_categories.keep(sent.category, None)


def _variable(facts: DebugFacts, found: Found) -> None:
    facts.variables.keep(found.match["value"].decode(errors="replace"), None, _MOST_UNTAKEN)


def _result(facts: DebugFacts, found: Found) -> None:
    facts.results.append((found.at, found.number("task"), found.text("host"), found.text("name")))


_COMMAND = rb"\n.*: cmd " + _NUMBER + rb"\n.*?(?:vine|wq): ?(?P<rest>(?:.*\n){1,40}?).*\): category (?P<category>.*)"
_STRANGER = rb"Invalid message from worker unknown \(" + _ADDRESS + rb"\): "
_DROPPED = _SOON + rb"Failed to receive output from worker " + _WORKER
_NEEDS_FILE = _WORKER + rb" needs file (?P<name>.{1,500}?)(?: \(offset [\w ]{1,60}\))? as .*\n"
_WILL_PRODUCE = _WORKER + rb" will produce (?P<name>.{1,500}) via mini task\n"
_LOST_FILE = rb"(?:.*\n){0,40}?.* to re-create lost temporary file (?P<file>\S{1,200})\."
_MEGABYTES = rb"(?P<number>\d{7,15})\s"  # in bytes, a million or more
_DISK_FULL = rb"(?:No space left|Disk quota exceeded)"

# A search for plain words is many times faster than a pattern, so each row begins with words that its line has.
# Rows share these where they can, since each costs one pass over the log.
_PHRASES: tuple[tuple[bytes, bytes, _Handler], ...] = (
    (b" is listening on", rb"(?:Manager|Work Queue) is listening on port (?P<number>\d{1,5})\.", _port),
    (b" version ", rb"TaskVine version (?P<version>[\d.]{1,20}) ", _version),
    (b" version ", _WORKER + rb" running CCTools version ", _host),
    (b": puturl ", rb"tx to " + _WORKER + rb": puturl (?P<url>\S+) (?P<file>\S{1,200}) ", _url),
    (b" needs file ", _NEEDS_FILE + rb".*: put (?P<file>\S{1,200}) \d+ \d{6}", _file_name),
    (b" sending back ", _WORKER + rb" sending back (?P<file>\S{1,200}) to (?P<name>.+)", _file_name),
    (b" via mini task", _WILL_PRODUCE + rb".*: mini_task \S+ (?P<file>task-\S{1,200}) ", _file_name),
    (b"Target number of", rb"Target number of workers reached \(" + _NUMBER, _awaited),
    (b"nvalid", _WORKER + rb" invalidated (?P<file>\S+) with error", _fetch_failed),
    (b"nvalid", _STRANGER + rb"\x16\x03", _rejected(Cause.TLS, manager_has_it=False)),
    (b"nvalid", _STRANGER + rb"(?:workqueue|taskvine) \d", _rejected(Cause.PROTOCOL, other_engine=True)),
    (b" ssl connection", rb"worker " + _ADDRESS + rb" failed ssl", _rejected(Cause.TLS, manager_has_it=True)),
    (b" ssl connection", rb"worker " + _ADDRESS + rb" completed ssl", _tls_completed),
    (b"provides_library", rb"tx to " + _WORKER + rb": provides_library (?P<name>\S{1,200})", _library),
    (b" failed", rb"Library (?P<name>.{1,200}) failed on worker " + _WORKER, _library_failed),
    (b" failed", rb"Task \d+ library (?P<name>.{1,200}) failed\s", _library_reported_failed),
    (b" password", rb"worker " + _ADDRESS + rb" presented the wrong", _rejected(Cause.PASSWORD, manager_has_it=True)),
    (b" password", rb"worker \(" + _ADDRESS + rb"\) is attempting", _rejected(Cause.PASSWORD, manager_has_it=False)),
    (
        b"rejecting worker",
        rb"rejecting worker \(" + _ADDRESS + rb"\) as it uses protocol (?P<theirs>\d{1,9})\D+" + _NUMBER,
        _rejected(Cause.PROTOCOL),
    ),
    (b"ouldn't ", rb"input file (?P<name>.+) couldn't be accessed" + _NEXT_TASK, _missing),
    (b"ouldn't ", rb"Couldn't access input file (?P<name>.+): " + _NEXT_TASK, _missing),
    (b"ould not ", rb"Could not stat (?P<name>.+): " + _NEXT_TASK, _missing),
    (b"ould not ", _WORKER + rb": could not access requested file (?P<file>\S+) " + _NEXT_TASK, _output_missing),
    (b"ould not ", rb"Could not receive file (?P<name>.+), not enough disk space" + _DROPPED, _manager_disk),
    (b"ould not ", rb"Could not write file (?P<name>.+): " + _DISK_FULL + _DROPPED, _manager_disk),
    (b"library named", rb"task " + _TASK + rb' does not match any submitted library named "(?P<name>.+)"', _missing),
    (b"exhausted", rb"Task " + _TASK + rb" exhausted resources on " + _WORKER + rb": (?P<limits>.*)", _exhausted),
    (b"exhausted", rb"Task " + _TASK + rb" exhausted disk sandbox on " + _WORKER, _sandbox_full),
    (b"exhausted", rb"rx from " + _WORKER + rb": info wall_time_exhausted " + _NUMBER, _wall_time),
    (b"exhausted", rb"rx from " + _WORKER + rb": info disk_exhausted " + _NUMBER, _worker_disk),
    (b"Submitted recovery task", rb"Submitted recovery task " + _TASK + _LOST_FILE, _recovery),
    (
        b": cache-update ",
        rb"rx from " + _WORKER + rb": cache-update (?P<file>\S{1,200}) \d+ \d+ " + _MEGABYTES,
        _cached,
    ),
    (b" needs file ", _NEEDS_FILE + rb".*: put (?P<file>\S{1,200}) \d+ " + _MEGABYTES, _cached),
    (b"): unlink ", rb"tx to " + _WORKER + rb": unlink (?P<file>\S{1,200})", _uncached),
    (b"as max-workers", rb"draining worker .* as max-workers \(" + _NUMBER, _max_workers),
    (b"is taking too long", rb"Task " + _TASK + rb" is taking too long", _too_slow),
    (b"Removing worker", rb"Removing worker " + _WORKER + rb": hasn't responded to keepalive\D+" + _NUMBER, _keepalive),
    (b"worker-end-time", rb"rx from " + _WORKER + rb": info worker-end-time " + _NUMBER, _end_time),
    (b"library log file", rb", check the library log file (?P<name>.+)", _library_log),
    (b"disconnect", rb"rx from " + _WORKER + rb": info idle-disconnect", _idle),
    (b"disconnect", rb"Rejecting disconnect request from worker " + _WORKER, _stays),
)
# These come with every task, and only each worker's last one counts.
_FREQUENT_PHRASES: tuple[tuple[bytes, bytes, _Handler], ...] = (
    (b"): info ", rb"rx from " + _WORKER + rb": info (?:worker-id |tasks_running " + _NUMBER + rb")", _started),
    (b"): task ", rb"tx to " + _WORKER + rb": task " + _TASK + _COMMAND, _sent),
    (b"): env ", rb"tx to .*: env \d+\n(?!CATEGORY=)\w{1,80}=(?P<value>.{1,2000})", _variable),
    (b" sending back ", _WORKER + rb" sending back \S+ to .*/staging/outputs/(?P<name>[\w-]+)" + _NEXT_TASK, _result),
    (b": puturl ", rb"tx to " + _WORKER + rb": puturl \S+ (?P<file>\S{1,200}) ", _fetching),
    (b"): cache-", rb"rx from " + _WORKER + rb": cache-(?:update|invalid) (?P<file>\S{1,200}) ", _fetched),
    (b" needs file ", _NEEDS_FILE + rb"(?:(?=.*(?:: put |: file |: dir |: end| transfer )).*\n)+\Z", _sending),
)
_COMPLAINING = (b"rror", b"ail", b"ould", b"annot", b"n't ", b"nvalid", b"nable", b"exceed", b"exhaust", b" too ")
"""Parts of words, of which a line that complains has one."""
_CHANNELS = (b"vine: ", b"wq: ", b"notice: ", b"error: ", b"fatal: ")
_ROUTINE = re.compile(
    rb"[tr]x (to|from) |.* busy on '|Failed to (insert key|read from worker|send task|receive output)|This usually"
    rb"|Setting transfer failure|.* failed to (return|send) output|Cannot stat file \S+: No such file"
    rb"|.* access requested file .*No such file|.* failed ssl|.*\): \x16\x03|(will retry failed )?job "
)
"""Lines that are no complaints: the protocol, commands, the effects of status requests, and repeated outcomes."""


@lru_cache
def _table(frequent: bool) -> dict[bytes, list[tuple[re.Pattern[bytes], _Handler]]]:
    table = defaultdict(list)
    for words, pattern, handler in _PHRASES + _FREQUENT_PHRASES if frequent else _PHRASES:
        table[words].append((re.compile(pattern), handler))
    return table


@lru_cache(maxsize=64)
def _minute(stamp: bytes) -> int:
    return calendar.timegm(tuple(map(int, re.split(rb"\D", stamp + b":0"))))


def local_time(prefix: re.Match[bytes]) -> float | None:
    """A line's time, as if the manager's zone were UTC. None for a date that does not exist."""
    try:
        return _minute(prefix[1]) + float(prefix[2])
    except ValueError:
        return None


def listening_ports(head: bytes, engine: Engine, pid: int | None = None) -> tuple[int, ...]:
    """The ports on which the start of a debug log says that a manager listens, or with `pid` that process.

    Work Queue appends to the log of an earlier run. TaskVine's has one port, unless managers that started in the
    same second and folder have written over each other's logs.
    """
    return tuple(
        int(port)
        for writer, subject, port in _LISTENING.findall(head)
        if subject == engine.encode() and pid in (None, int(writer))
    )


def proven_zone(head: bytes, first_transaction: float) -> float | None:
    """The seconds by which the debug log's times are ahead of UTC. It names no zone, but both logs begin at one time.

    None if they do not, whatever the zone.
    """
    prefix = PREFIX.search(head)
    written = local_time(prefix) if prefix else None
    if written is None or abs(written - first_transaction) >= 15 * 3600:
        return None
    ahead = round((written - first_transaction) / _ZONE_STEP) * _ZONE_STEP
    return ahead if abs(written - ahead - first_transaction) < _OPENED_WITHIN_SECONDS else None


class DebugReader:
    """Reads the lines that one process wrote between two times: a log may hold other runs too."""

    def __init__(self, pid: int, ahead: float, since: float | None, until: float | None) -> None:
        self.facts = DebugFacts()
        self.matched = False
        """Whether any line was written by this run's process."""
        self._pid = b"%d" % pid
        self._ahead, self._since, self._until = ahead, since, until
        self._last_lines = b""

    def read(self, block: bytes, newest: bool) -> None:
        """Read a block of lines. Phrases that come with every task are sought only in the `newest`."""
        if not self.matched:
            self.matched = any(self._lines_with(b"[%s]" % self._pid, block))
            if self.matched and re.search(rb"\[%s\] ?makeflow: " % self._pid, block):
                self.facts.application = "makeflow"
        if block:  # a manager logs nothing else until it has sent a file
            self.facts.sending = None
        if not newest:  # what has arrived is not sought there
            self.facts.fetching.clear()
        # A phrase can span lines, so the end of the block before is searched again.
        text, already_read = self._last_lines + block, len(self._last_lines)
        explained = set()
        for words, phrases in _table(newest).items():
            for prefix in self._lines_with(words, text):
                for pattern, handler in phrases:
                    match = pattern.match(text, prefix.end())
                    if match and match.end() > already_read and (at := self.time_of(prefix)):
                        handler(self.facts, Found(at, match))
                        explained.add(prefix.start())
        if newest:
            self._note_complaints(text, already_read, explained)
        is_long = len(text) > _LOOK_BACK_BYTES
        self._last_lines = text[text.index(b"\n", -_LOOK_BACK_BYTES) + 1 :] if is_long else text

    def _note_complaints(self, text: bytes, start: int, explained: set[int]) -> None:
        prefixes = {prefix.start(): prefix for words in _COMPLAINING for prefix in self._lines_with(words, text)}
        for begin, prefix in sorted(prefixes.items()):
            if begin < start or not prefix[0].endswith(_CHANNELS) or _ROUTINE.match(text, prefix.end()):
                continue
            is_command = b"): cmd " in text[text.rfind(b"\n", 0, max(begin - 1, 0)) + 1 : begin]
            if not is_command and (at := self.time_of(prefix)):
                line = text[prefix.end() : text.index(b"\n", begin)].decode(errors="replace")
                self.facts.complaints.append((at, line, begin in explained))

    def skip(self) -> None:
        """Forget the last block, because the next does not follow it."""
        self._last_lines = b""

    def _lines_with(self, words: bytes, block: bytes) -> Iterator[re.Match[bytes]]:
        found = block.find(words)
        while found >= 0:
            prefix = PREFIX.match(block, block.rfind(b"\n", 0, found) + 1)
            if prefix and prefix[4] == self._pid:
                yield prefix
            found = block.find(words, block.index(b"\n", found))

    def time_of(self, prefix: re.Match[bytes]) -> float | None:
        """When the line was written. None if that was not during this run."""
        if (written := local_time(prefix)) is None:
            return None
        at = written - self._ahead
        too_early = self._since is not None and at < self._since
        too_late = self._until is not None and at > self._until
        return None if too_early or too_late else at
