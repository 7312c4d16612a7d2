"""Finds logs: which files belong together, which runs they hold, and which of them are a given manager's."""

import os
import re
from collections import deque
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from wqtop.model.manager import Application
from wqtop.model.value import Value
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import debug, fields, lines
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.lines import LogFile

Kind = Literal["transactions", "debug", "performance"]

_NAMES: tuple[dict[Kind, str], ...] = (
    {"transactions": "transactions", "debug": "debug", "performance": "performance"},
    {"transactions": "transaction_log", "debug": "debug_log", "performance": "master_log"},
)
_PERFORMANCE_HEADER = re.compile(rb"^# ?timestamp .*workers_", re.MULTILINE)
_TRANSACTIONS_HEADER = re.compile(rb"^# ?(?:date )?time (?:manager|master)[_-]pid ", re.MULTILINE)
_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".zip", ".bz2", ".xz", ".zst")
_MOST_NEIGHBOURS = 200

MAX_RUNS = 200
JOURNAL_SUFFIX = ".makeflowlog"
_DEPTH = 5
_MOST_FOLDERS = 2000
_HOLDERS = ("vine-run-info", "runinfo", "vine-logs")
_WITHOUT_RUNS = ("staging", "vine-cache", "most-recent")
"""The last is a link to a run beside it, but in a copy of the folder it leads back to the original."""
_PLAIN_NAMES = (
    *_HOLDERS,
    "transactions",
    "transactions.gz",
    "transaction_log",
    "WorkQueueExecutor",
    "TaskVineExecutor",
)

_SECONDS_APART = 2
_SECONDS_OF_SKEW = 600
"""A file server's clock may differ from the manager's."""


class LogFiles(Value, frozen=True):
    """A transactions log, and the logs that go with it."""

    transactions: Path
    debug: Path | None = None
    performance: Path | None = None
    application: Application | None = None
    application_log: Path | None = None
    allow_other_owners: bool = False
    """Set where the user named the path: then the files need not be the user's own."""


class Span(Value, frozen=True):
    """One run's part of a transactions log, in unpacked bytes."""

    begin: int = 0
    end: int | None = None
    next_start: float | None = None
    """When the run after it started."""
    name: str | None = None


class FoundRun(Value, frozen=True):
    """One run in a log, before it is read."""

    source: str
    name: str
    files: LogFiles
    span: Span
    started: float | None
    pid: int | None


def kind_of(head: bytes) -> Kind | None:
    """Which log begins like this. Only the content tells, since applications rename them all."""
    if _PERFORMANCE_HEADER.search(head):
        return "performance"
    if debug.PREFIX.match(head):
        return "debug"
    if fields.LINE.search(head) or _TRANSACTIONS_HEADER.search(head):
        return "transactions"
    return "debug" if debug.PREFIX.search(head) else None


def _is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVES)


def _is_journal(path: Path) -> bool:
    return path.suffix == JOURNAL_SUFFIX and path.is_file()


def _logs_in(folder: Path, allow_other_owners: bool, named: dict[Path, Kind] | None = None) -> Iterator[LogFiles]:
    """Each transactions log in a folder, with the logs that go with it. `named` are logs that are known already.

    Whether they are of the same run is checked as they are read.
    """

    def unlikeliness(path: Path) -> tuple[bool, bool]:
        name = path.name.lower()
        return not re.search(r"trans|txn|\.tr\b|debug|perf|stats|wqlog", name), "log" not in name

    kinds: dict[Path, Kind] = {}
    for path in sorted(entries(folder), key=unlikeliness)[:_MOST_NEIGHBOURS]:
        with suppress(SourceError):
            if not _is_archive(path) and (kind := kind_of(lines.head(path, allow_other_owners))):
                kinds[path] = kind
    kinds |= named or {}
    for path in (path for path, kind in kinds.items() if kind == "transactions"):
        runinfo = next((parent for parent in path.absolute().parents[:5] if parent.name == "runinfo"), None)
        application: Application | None = None
        application_log = None
        if ".wqlog.tr" in path.name:
            application = "makeflow"
        elif runinfo:
            application, application_log = "parsl", _parsl_log(path.absolute(), runinfo)
        debug_log, performance_log = _companion(path, kinds, "debug"), _companion(path, kinds, "performance")
        yield LogFiles(path, debug_log, performance_log, application, application_log, allow_other_owners)


def entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _companion(path: Path, neighbours: dict[Path, Kind], kind: Kind) -> Path | None:
    """The log of that kind whose name is most like the transactions log's."""

    def likeness(other: Path) -> tuple[bool, int]:
        usual = any(path.name.startswith(names["transactions"]) and other.name == names[kind] for names in _NAMES)
        return usual, len(set(re.split(r"[._-]", other.name)) & set(re.split(r"[._-]", path.name)))

    return max((other for other, its_kind in neighbours.items() if its_kind == kind), key=likeness, default=None)


def _parsl_log(path: Path, runinfo: Path) -> Path | None:
    """The run's parsl.log. TaskVine's logs lie beside Parsl's numbered runs, so the nearest in time is taken."""
    with suppress(OSError):
        own = runinfo / path.relative_to(runinfo).parts[0] / "parsl.log"
        if own.is_file():
            return own
        written = path.stat().st_mtime
        candidates = [log for folder in entries(runinfo) if (log := folder / "parsl.log").is_file()]
        return min(candidates, key=lambda log: abs(log.stat().st_mtime - written), default=None)
    return None


def is_log(path: Path) -> bool:
    """Whether `logs_at` takes it: a folder, any of a manager's logs, or an archive, which it refuses with advice."""
    try:
        if path.is_dir() or _is_journal(path):
            return True
        return path.exists() if _is_archive(path) else kind_of(lines.head(path, allow_other_owners=True)) is not None
    except (SourceError, OSError):
        return False


def find_runs(path: Path) -> list[FoundRun]:
    """The runs at a path, the newest first and at most MAX_RUNS. With none, SourceError says what is needed."""
    return _newest_runs(logs_at(path))


class Search:
    """Looks for runs at one path, again and again. Only a log that is new or has changed is read through."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._written: dict[Path, float] = {}

    def changed_runs(self, followed: Container[Path]) -> list[FoundRun]:
        """The runs in logs that have changed. One that is being `followed` is left out, as it changes all the time."""
        logs = [log for log in logs_at(self.path) if log.transactions not in followed]
        written = {log.transactions: _last_written(log) for log in logs}
        changed = [log for log in logs if written[log.transactions] != self._written.get(log.transactions)]
        self._written |= written
        return _newest_runs(changed) if changed else []


def _newest_runs(logs: Iterable[LogFiles]) -> list[FoundRun]:
    """The newest runs in these logs. Beside others, a refused log counts as one run, so that reading it tells why."""
    runs: list[FoundRun] = []
    refusals = []
    for log in last_written_first(logs):
        try:
            runs += runs_in(log)
        except SourceError as error:
            refusals.append(error)
            runs.append(_as_one_run(log))
        if len(runs) >= MAX_RUNS:
            break
    if len(refusals) == len(runs):
        raise refusals[0]
    return sorted(runs, key=lambda run: -(run.started or 0))[:MAX_RUNS]


def logs_at(path: Path) -> Iterator[LogFiles]:
    """The logs at a path that the user named: at least one, or SourceError. Only their first lines are read."""
    if _is_journal(path):
        path = path.parent
    if not path.is_dir():
        yield from _logs_with(path)
        return
    logs = logs_under(path, allow_other_owners=True)
    if first := next(logs, None):
        yield first
        yield from logs
        return
    for folder in _folders(path, levels=1):
        for entry in (folder, *entries(folder)):
            if os.access(entry, os.F_OK) and not os.access(entry, os.R_OK):
                raise SourceError(f"no transactions log that you may read: permission denied for {entry}")
    raise SourceError(
        "no transactions log here. TaskVine writes one under vine-run-info, Parsl under runinfo, "
        'and Work Queue only when given transactions_log="transactions"'
    )


def _logs_with(path: Path) -> list[LogFiles]:
    """The sets of logs to which one file belongs."""
    if _is_archive(path):
        raise SourceError("unpack this archive first; wqtop reads a folder, or one log that is plain or gzipped")
    kind = kind_of(lines.head(path, allow_other_owners=True))
    if kind is None:
        raise SourceError("not a transactions log of Work Queue or TaskVine")
    neighbours = _logs_in(path.parent, allow_other_owners=True, named={path: kind})
    logs = [log for log in neighbours if path in (log.transactions, log.debug, log.performance)]
    if not logs:
        raise SourceError(f"this is a {kind} log; wqtop needs the run's transactions log, and none is beside it")
    return logs


def logs_under(top: Path, allow_other_owners: bool, levels: int = 1) -> Iterator[LogFiles]:
    for folder in _folders(top, levels):
        yield from _logs_in(folder, allow_other_owners)


def _folders(top: Path, levels: int) -> Iterator[Path]:
    """The folders to search: all that are `levels` below `top`, and deeper those in which applications keep logs."""
    folders = deque([(top, 0)])
    seen: set[Path] = set()
    while folders and len(seen) < _MOST_FOLDERS:
        folder, depth = folders.popleft()
        real = folder.resolve()
        if real in seen:
            continue
        seen.add(real)
        yield folder
        if depth >= _DEPTH:
            continue
        children = [child for child in reversed(entries(folder)) if not child.name.startswith(".")]
        if depth >= levels and not any(part in _HOLDERS for part in real.parts[-3:]):
            children = [child for child in children if child.name in _HOLDERS]
        children = [child for child in children if child.name not in _WITHOUT_RUNS and os.path.isdir(child)]  # noqa: PTH112
        # A link comes last, so that a run is known by its own name.
        children.sort(key=lambda child: (child.name not in _HOLDERS, child.is_symlink()))
        folders += [(child, depth + 1) for child in children]


def last_written_first(logs: Iterable[LogFiles]) -> list[LogFiles]:
    return sorted(logs, key=_last_written, reverse=True)


def _last_written(log: LogFiles) -> float:
    with suppress(OSError):
        return log.transactions.stat().st_mtime
    return 0


def runs_in(log: LogFiles) -> list[FoundRun]:
    """The runs in the order of the file. Work Queue appends each run to the log of the one before."""
    with LogFile(log.transactions, log.allow_other_owners) as file:
        beginnings = list(deque(_beginnings(file), MAX_RUNS))
    name, source = _name(log.transactions), str(log.transactions)
    if not beginnings:
        return [_as_one_run(log)]
    runs = []
    for (number, offset, started, pid), following in zip(beginnings, [*beginnings[1:], None], strict=True):
        mark = f" #{number}" if len(beginnings) > 1 else ""
        end, next_start = following[1:3] if following else (None, None)
        span = Span(offset, end, next_start, name + mark)
        runs.append(FoundRun(source + mark, name + mark, log, span, started, pid))
    return runs


def _as_one_run(log: LogFiles) -> FoundRun:
    name = _name(log.transactions)
    return FoundRun(str(log.transactions), name, log, Span(name=name), None, None)


def _beginnings(file: LogFile) -> Iterator[tuple[int, int, float, int]]:
    """Each run's number, offset, time and process. The first may have lost its START line."""
    number = 0
    while (block := file.block()) is not None:
        starts = fields.starts(block)
        if not number and (first := fields.LINE.search(block)):
            starts = [first, *(line for line in starts if line.start() > first.start())]
        for line in starts:
            number += 1
            offset = file.end_of_block - len(block) + line.start() if number > 1 else 0
            yield number, offset, int(line[1]) / SECOND, int(line[2])


def _name(path: Path) -> str:
    """The last two parts of the path that are not the same for every run, such as `genome/2026-03-01T101500`."""
    return (
        "/".join([part for part in path.absolute().resolve().parts[1:] if part not in _PLAIN_NAMES][-2:]) or path.name
    )


def logs_of_manager(working_dir: str, started: float, port: int | None) -> LogFiles | None:
    """The user's own logs whose last run began when the manager did. None if there is no such log, or several.

    What a manager says of itself comes from the network, so nothing is taken on trust.
    """
    if not working_dir.startswith("/") or "\0" in working_dir:
        return None
    found = []
    with suppress(OSError, RuntimeError, UnicodeError):  # RuntimeError is a loop of links
        for log in logs_under(Path(working_dir), allow_other_owners=False, levels=0):
            with suppress(SourceError):
                began = _last_start(log, written_since=started - _SECONDS_OF_SKEW)
                if began is None or abs(began - started) >= _SECONDS_APART:
                    continue
                # Only TaskVine's debug log is surely of one run.
                ports = debug.listening_ports(lines.head(log.debug), "vine") if log.debug else ()
                if port is None or all(named == port for named in ports):
                    found.append(log)
    return found[0] if len(found) == 1 else None


def _last_start(log: LogFiles, written_since: float) -> float | None:
    """When the log's last run began. None, and without reading it, if the log has not been written since then."""
    last = None
    with LogFile(log.transactions) as file:
        if file.status().st_mtime < written_since:
            return None
        while (block := file.block()) is not None:
            for start in fields.starts(block):
                last = int(start[1]) / SECOND
                if start[0].split()[3] != b"START":  # TaskVine, whose log has one run, need not be read to its end
                    return last
    return last
