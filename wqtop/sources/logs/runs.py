"""Finds the runs in a log or a folder."""

import os
from collections import deque
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from wqtop.model.value import Value
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import files, makeflow, transactions
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.files import LogFiles
from wqtop.sources.logs.lines import LogFile

MAX_RUNS = 200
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


class Span(Value, frozen=True):
    """One run's part of a transactions log, in unpacked bytes."""

    begin: int = 0
    end: int | None = None
    next_start: float | None = None
    """When the run after it started."""
    name: str | None = None


class Run(Value, frozen=True):
    source: str
    name: str
    files: LogFiles
    span: Span
    started: float | None
    pid: int | None


def is_log(path: Path) -> bool:
    """A folder, any of a manager's logs, or an archive, which `logs_at` refuses with advice."""
    try:
        if path.is_dir() or _is_journal(path):
            return True
        return (path.exists() and files.is_archive(path)) or files.kind_of(path, anyones=True) is not None
    except (SourceError, OSError):
        return False


def _is_journal(path: Path) -> bool:
    return path.suffix == makeflow.SUFFIX and path.is_file()


def find_runs(path: Path) -> list[Run]:
    """The newest first, and at most MAX_RUNS. Raises SourceError, with what is needed, if there is none."""
    return _newest_runs(logs_at(path))


class Search:
    """Looks for runs at one path, again and again. Only a log that is new or has changed is read through."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._written: dict[Path, float] = {}

    def changed_runs(self, followed: Container[Path]) -> list[Run]:
        """A log that is being `followed` waits until that has ended, since it changes all the time."""
        logs = [log for log in logs_at(self.path) if log.transactions not in followed]
        written = {log.transactions: _last_written(log) for log in logs}
        changed = [log for log in logs if written[log.transactions] != self._written.get(log.transactions)]
        self._written |= written
        return _newest_runs(changed) if changed else []


def _newest_runs(logs: Iterable[LogFiles]) -> list[Run]:
    """Beside others, a log that is refused counts as one run, so that reading it tells why."""
    runs: list[Run] = []
    refusals = []
    for log in last_written_first(logs):
        try:
            runs += runs_in(log)
        except SourceError as error:
            refusals.append(error)
            runs.append(_whole_file(log))
        if len(runs) >= MAX_RUNS:
            break
    if len(refusals) == len(runs):
        raise refusals[0]
    return sorted(runs, key=lambda run: -(run.started or 0))[:MAX_RUNS]


def logs_at(path: Path) -> Iterator[LogFiles]:
    """At least one, or SourceError. Only their first lines are read."""
    if _is_journal(path):
        path = path.parent
    if not path.is_dir():
        yield from _logs_beside(path)
        return
    logs = logs_under(path, anyones=True)
    if (first := next(logs, None)) is None:
        raise SourceError(_why_none_is_found(path))
    yield first
    yield from logs


def _why_none_is_found(top: Path) -> str:
    for folder in _folders(top, levels=1):
        for path in (folder, *files.entries(folder)):
            if os.access(path, os.F_OK) and not os.access(path, os.R_OK):
                return f"no transactions log that you may read: permission denied for {path}"
    return (
        "no transactions log here. TaskVine writes one under vine-run-info, Parsl under runinfo, "
        'and Work Queue only when given transactions_log="transactions"'
    )


def _logs_beside(path: Path) -> Iterator[LogFiles]:
    if files.is_archive(path):
        raise SourceError("unpack this archive first; wqtop reads a folder, or one log that is plain or gzipped")
    kind = files.kind_of(path, anyones=True)
    if kind is None:
        raise SourceError("not a transactions log of Work Queue or TaskVine")
    neighbours = files.logs_in(path.parent, anyones=True) | {path: kind}
    if kind == "transactions":
        yield files.beside(path, neighbours, anyones=True)
        return
    logs = [files.beside(other, neighbours, True) for other, its in neighbours.items() if its == "transactions"]
    logs = [log for log in logs if path in (log.debug, log.performance)]
    if not logs:
        raise SourceError(f"this is a {kind} log; wqtop needs the run's transactions log, and none is beside it")
    yield from logs


def logs_under(top: Path, anyones: bool, levels: int = 1) -> Iterator[LogFiles]:
    for folder in _folders(top, levels):
        neighbours = files.logs_in(folder, anyones)
        yield from (
            files.beside(log, neighbours, anyones) for log, kind in neighbours.items() if kind == "transactions"
        )


def _folders(top: Path, levels: int) -> Iterator[Path]:
    """Looks `levels` below a folder, and deeper only along the folders in which applications keep their logs."""
    folders = deque([(top, 0)])
    seen: set[Path] = set()
    while folders and len(seen) < _MOST_FOLDERS:
        folder, depth = folders.popleft()
        if folder.resolve() in seen:
            continue
        seen.add(folder.resolve())
        yield folder
        if depth < _DEPTH:
            folders += [(child, depth + 1) for child in _worth_entering(folder, depth < levels)]


def last_written_first(logs: Iterable[LogFiles]) -> list[LogFiles]:
    return sorted(logs, key=_last_written, reverse=True)


def _last_written(log: LogFiles) -> float:
    with suppress(OSError):
        return log.transactions.stat().st_mtime
    return 0


def _worth_entering(folder: Path, any_child: bool) -> list[Path]:
    inside_holder = any(part in _HOLDERS for part in folder.resolve().parts[-3:])
    children = [child for child in reversed(files.entries(folder)) if not child.name.startswith(".")]
    wanted = [child for child in children if any_child or inside_holder or child.name in _HOLDERS]
    # A link comes last, so that a run is known by its own name.
    return sorted(filter(_is_folder, wanted), key=lambda child: (child.name not in _HOLDERS, child.is_symlink()))


def _is_folder(path: Path) -> bool:
    try:
        return path.name not in _WITHOUT_RUNS and path.is_dir()
    except OSError:
        return False


def runs_in(log: LogFiles) -> list[Run]:
    """In the order of the file. Work Queue appends each run to the log of the one before."""
    with LogFile(log.transactions, log.anyones) as file:
        beginnings = list(deque(_beginnings(file), MAX_RUNS))
    name, source = _name(log.transactions), str(log.transactions)
    if not beginnings:
        return [_whole_file(log)]
    runs = []
    for (number, offset, started, pid), following in zip(beginnings, [*beginnings[1:], None], strict=True):
        mark = f" #{number}" if len(beginnings) > 1 else ""
        end, next_start = following[1:3] if following else (None, None)
        span = Span(offset, end, next_start, name + mark)
        runs.append(Run(source + mark, name + mark, log, span, started, pid))
    return runs


def _whole_file(log: LogFiles) -> Run:
    name = _name(log.transactions)
    return Run(str(log.transactions), name, log, Span(name=name), None, None)


def _beginnings(file: LogFile) -> Iterator[tuple[int, int, float, int]]:
    """Each run's number, offset, time and process. The first may have lost its START line."""
    number = 0
    while (block := file.block()) is not None:
        lines = transactions.starts(block)
        if not number and (first := transactions.LINE.search(block)):
            lines = [first, *(line for line in lines if line.start() > first.start())]
        for line in lines:
            number += 1
            offset = file.end_of_block - len(block) + line.start() if number > 1 else 0
            yield number, offset, int(line[1]) / SECOND, int(line[2])


def _name(path: Path) -> str:
    """The last two parts of the path that are not the same for every run, such as `genome/2026-03-01T101500`."""
    return (
        "/".join([part for part in path.absolute().resolve().parts[1:] if part not in _PLAIN_NAMES][-2:]) or path.name
    )
