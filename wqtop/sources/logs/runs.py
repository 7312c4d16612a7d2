"""Finds logs: which files belong together, which runs they hold, and which of them are a given manager's."""

import glob
import math
import os
import re
import time
from collections import deque
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

from wqtop import words
from wqtop.model.manager import Application
from wqtop.model.value import Value
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import debug, fields, lines
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.lines import LogFile, RefusedLog

Kind = Literal["transactions", "debug", "performance"]

_NAMES: tuple[dict[Kind, str], ...] = (
    {"transactions": "transactions", "debug": "debug", "performance": "performance"},
    {"transactions": "transaction_log", "debug": "debug_log", "performance": "master_log"},
)
_PERFORMANCE_HEADER = re.compile(rb"^# ?timestamp .*workers_", re.MULTILINE)
_TRANSACTIONS_HEADER = re.compile(rb"^# ?(?:date )?time (?:manager|master)[_-]pid ", re.MULTILINE)
_ALSO_PRINTED = (b"notice: ", b"error: ", b"fatal: ")
"""CCTools prints these lines even with its debug log off, so an application's redirected output has them too."""
_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".zip", ".bz2", ".xz", ".zst")
_COMPANIONS_NAME = {"debug": re.compile("debug"), "performance": re.compile("perf|stats|wqlog")}
_BETWEEN_WORDS = re.compile(r"[._-]")

MAX_RUNS = 200
_JOURNAL_SUFFIX = ".makeflowlog"
_JOURNAL_START = re.compile(rb"# (?:(?:STARTED|FILE) \d{16}|NODE\t)")
_MOST_JOURNALS = 200
_DEPTH = 5
_MOST_FOLDERS = 20_000
_MOST_OTHER_FILES = 2000
_LIKELY_NAME = re.compile(r"transaction|txn|\.tr\b", re.IGNORECASE)
_KNOWN_OTHERS = ("debug", "performance", "taskgraph", "workflow.json", "debug_log", "master_log", "parsl.log")
RUN_FOLDERS = ("vine-run-info", "runinfo", "wqtop-run-info")
_HOLDERS = (*RUN_FOLDERS, "vine-logs")
_WITHOUT_RUNS = ("staging", "vine-cache", "task_logs", "submit_scripts", "function_data", "most-recent")
"""Folders that are skipped. `most-recent` is a link, which in a copied folder leads back to the original."""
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
    may_be_quoted: bool = True
    is_journal: bool = False
    """There is no transactions log, and Makeflow's journal stands in for it."""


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
    files: LogFiles
    span: Span
    started: float | None


def kind_of(head: bytes) -> Kind | None:
    """Which log begins like this. Only the content tells, since applications rename them all."""
    if _PERFORMANCE_HEADER.search(head):
        return "performance"
    if debug.PREFIX.match(head) and _has_debug_lines(head):
        return "debug"
    if fields.LINE.search(head) or _TRANSACTIONS_HEADER.search(head):
        return "transactions"
    return "debug" if _has_debug_lines(head) else None


def _has_debug_lines(head: bytes) -> bool:
    return any(not line[0].endswith(_ALSO_PRINTED) for line in debug.PREFIX.finditer(head))


def _is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVES)


def _is_journal(path: Path, allow_other_owners: bool = True) -> bool:
    """Whether it is Makeflow's journal, to which a flag can give any name."""
    with suppress(SourceError):
        return bool(_JOURNAL_START.match(lines.head(path, allow_other_owners))) or path.suffix == _JOURNAL_SUFFIX
    return False


def journals_in(folder: Path, allow_other_owners: bool) -> list[Path]:
    likeliest_first = sorted(entries(folder), key=lambda path: (path.suffix != _JOURNAL_SUFFIX, "log" not in path.name))
    return [path for path in likeliest_first[:_MOST_JOURNALS] if _is_journal(path, allow_other_owners)]


def entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def is_log(path: Path) -> bool:
    """Whether to hand it to a `Search`: a folder, any log of a manager, or an archive (refused there, with advice)."""
    try:
        path, _ = _without_number(path)
        if path.is_dir() or _is_journal(path):
            return True
        return path.exists() if _is_archive(path) else kind_of(lines.head(path, allow_other_owners=True)) is not None
    except (SourceError, OSError) as error:
        return isinstance(error, RefusedLog)


def _without_number(path: Path) -> tuple[Path, str]:
    """A path such as `transactions#2` names one of the runs in a file. Returns the file, and the mark."""
    numbered = None if os.path.lexists(path) else re.fullmatch(r"(.+?) ?(#\d+)", str(path))
    return (Path(numbered[1]), f" {numbered[2]}") if numbered else (path, "")


def find_runs(path: Path) -> list[FoundRun]:
    """The runs at a path, the newest first and at most MAX_RUNS. With none, SourceError says what is needed."""
    search = Search(path)
    if runs := search.changed_runs():
        return runs
    raise SourceError(next(filter(None, search.left_out.values())))


def quick_refusal(path: Path, seconds: float) -> str | None:
    """Why there is no log at the path, if a look of so many seconds shows that."""
    deadline = time.monotonic() + seconds
    try:
        Finder(allow_other_owners=True, deadline=deadline).logs_at(_without_number(path)[0])
    except SourceError as error:
        return str(error) if time.monotonic() < deadline else None
    return None


class Search:
    """Looks for runs at one path, again and again. Only a log that is new or has changed is read through."""

    def __init__(self, path: Path, *, allow_other_owners: bool = True, most: int | None = None) -> None:
        self.path, self._number = _without_number(path)
        self.left_out: dict[str, str | None] = {}
        """By path, why something there was passed over. None withdraws an earlier reason."""
        self._allow_other_owners = allow_other_owners
        self._most = most or MAX_RUNS
        self._has_too_many = False
        self._written: dict[Path, float] = {}

    def changed_runs(self, followed: Container[Path] = ()) -> list[FoundRun]:
        """The newest runs in logs that have changed. One that is `followed` is left out, as it changes all the time."""
        finder = Finder(self._allow_other_owners)
        logs = finder.logs_at(self.path)
        self._has_too_many |= len(logs) > self._most
        runs: list[FoundRun] = []
        for log in logs[: self._most]:
            written = _modified(log)
            if log in followed or written == self._written.get(log):
                continue
            self._written[log] = written
            if str(log) in self.left_out:
                self.left_out[str(log)] = None
            if len(runs) > self._most:
                continue
            try:
                runs += [run for run in runs_in(finder.files_of(log)) if run.source.endswith(self._number)]
                if self._number and not runs:
                    raise SourceError(f"it has no run{self._number}")
            except SourceError as error:
                if len(logs) == 1:
                    del self._written[log]  # so that the next search says the same
                    raise
                self.left_out[str(log)] = str(error)
        self._has_too_many |= len(runs) > self._most
        too_many = f"only the newest {self._most} runs are listed; to see another, name its folder or log"
        self.left_out[str(self.path)] = "; ".join([too_many] * self._has_too_many + finder.passed_over()) or None
        return sorted(runs, key=lambda run: -(run.started or 0))[: self._most]


class Finder:
    """One look for logs. It reads only their first and last lines, and notes what it has to pass over."""

    def __init__(self, allow_other_owners: bool, deadline: float = math.inf) -> None:
        self._deadline = deadline
        self._allow_other_owners = allow_other_owners
        self._unreadable: list[Path] = []
        self._caps: list[str] = []
        self._kind = cache(self._read_kind)
        self._entries = cache(entries)
        self._parsl_logs = cache(_parsl_logs)

    def passed_over(self) -> list[str]:
        if not self._unreadable:
            return self._caps
        return [f"permission denied for {words.listing(map(str, self._unreadable), most=2)}", *self._caps]

    def logs_at(self, path: Path) -> list[Path]:
        """The transactions logs at a path that the user named, the newest first: at least one, or SourceError."""
        if _is_journal(path):
            return [log for log in self.logs_under(path.parent, levels=0) if self._may_go_with(log, path)] or [path]
        if not path.is_dir():
            return self._logs_with(path)
        if logs := self.logs_under(path, levels=1):
            return logs
        if self._is_out_of_time():
            raise SourceError("the search ran out of time")
        if journals := journals_in(path, self._allow_other_owners):
            return journals
        self._caps, self._unreadable = [], []  # the deeper search meets them again
        if logs := self.logs_under(path, levels=_DEPTH):
            return logs
        if passed_over := self.passed_over():
            raise SourceError(f"no transactions log in what was searched: {'; '.join(passed_over)}")
        if parsl_logs := _parsl_logs(path / "runinfo"):
            raise SourceError(
                "no transactions log here, though Parsl has run. Whether it started Work Queue or TaskVine "
                f"shows in its output, or in {max(parsl_logs)[1]}"
            )
        raise SourceError(
            f"no transactions log here, down to {_DEPTH} levels. TaskVine writes one under vine-run-info, Parsl under "
            'runinfo, and Work Queue only under wqtop --run, or when given transactions_log="transactions"'
        )

    def _is_out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    def _may_go_with(self, log: Path, journal: Path) -> bool:
        """Whether a transactions log is Makeflow's, and not named after another journal."""
        if log.name.endswith(".wqlog.tr"):
            return journal.suffix != _JOURNAL_SUFFIX or log.name == f"{journal.stem}.wqlog.tr"
        return log.suffix == ".tr" or "vine-run-info" in log.parts

    def _logs_with(self, path: Path) -> list[Path]:
        """The transactions logs with which one file goes."""
        if _is_archive(path):
            raise SourceError("unpack this archive first; wqtop reads a folder, or one log that is plain or gzipped")
        kind = kind_of(lines.head(path, allow_other_owners=True))
        if kind is None:
            raise SourceError("not a transactions log of Work Queue or TaskVine")
        if kind == "transactions":
            return [path]
        beside = (log for log in self.logs_under(path.parent, levels=0) if log.parent == path.parent)
        logs = [log for log in beside if self._companion(log, kind) == path]
        if not logs:
            raise SourceError(f"this is a {kind} log; wqtop needs the run's transactions log, and none is beside it")
        return logs

    def logs_under(self, top: Path, levels: int) -> list[Path]:
        """The transactions logs, the newest first. Of the files whose names do not tell, the newest are opened."""
        likely: list[Path] = []
        others: list[os.DirEntry[str]] = []
        for file in self._files_under(top, levels):
            if self._is_out_of_time():
                return []
            if _LIKELY_NAME.search(file.name):
                likely.append(Path(file))
            elif file.name not in _KNOWN_OTHERS:
                others.append(file)
        if len(others) > _MOST_OTHER_FILES:
            others.sort(key=lambda file: ("log" in file.name, _modified(file)), reverse=True)
            self._caps.append(
                f"of {len(others):,} files without 'transactions' in their name, only {_MOST_OTHER_FILES:,} were opened"
            )
        opened = [*likely, *map(Path, others[:_MOST_OTHER_FILES])]
        logs = [path for path in opened if self._kind(path) == "transactions"]
        self._unreadable += [path for path in likely if os.access(path, os.F_OK) and not os.access(path, os.R_OK)]
        return sorted(logs, key=lambda log: (self._last_line(log), log), reverse=True)

    def _files_under(self, top: Path, levels: int) -> Iterator[os.DirEntry[str]]:
        """The files of all folders down to `levels` below `top`, and deeper of those in which applications keep logs.

        Those folders come first, and among equals the newest, so that the cap takes the least likely.
        """
        folders = [(top, 0)]
        seen: set[str] = set()
        while folders and not self._is_out_of_time():
            folder, depth = folders.pop()
            if (real := os.path.realpath(folder)) in seen:
                continue
            if len(seen) >= _MOST_FOLDERS:
                self._caps.append(f"only {_MOST_FOLDERS:,} folders were searched")
                return
            seen.add(real)
            children = []
            try:
                for entry in list(os.scandir(folder)):
                    if not _is_folder(entry):
                        yield entry
                    elif depth < _DEPTH and not entry.name.startswith(".") and entry.name not in _WITHOUT_RUNS:
                        children.append(entry)
            except PermissionError:
                self._unreadable.append(folder)
            except OSError:
                continue
            is_within_a_holder = any(part in _HOLDERS for part in real.split("/")[-3:])
            if depth >= levels and not (is_within_a_holder or _holds_runs(real)):
                children = [child for child in children if _holds_runs(child.path)]
            # A link comes last, so that a run is known by its own name.
            children.sort(key=lambda child: (not child.is_symlink(), child.name in _HOLDERS, _modified(child)))
            folders += [(Path(child), depth + 1) for child in children]

    def _read_kind(self, path: Path) -> Kind | None:
        if self._is_out_of_time():
            return None
        try:
            return None if _is_archive(path) else kind_of(lines.head(path, self._allow_other_owners))
        except SourceError as error:
            return "transactions" if isinstance(error, RefusedLog) else None  # reading it will tell why

    def _last_line(self, log: Path) -> float:
        """When the log was last written. Its own word comes first, since copies have new dates."""
        with suppress(SourceError), LogFile(log, self._allow_other_owners) as file:
            file.seek_to_last(lines.HEAD_BYTES)
            if not file.packed and (stamps := fields.LINE.findall(file.block() or b"")):
                return int(stamps[-1][0]) / SECOND
        return _modified(log)

    def files_of(self, log: Path) -> LogFiles:
        """A transactions log with the logs that go with it. Whether they are of its run is checked as they are read."""
        if _is_journal(log, self._allow_other_owners):
            return LogFiles(log, application="makeflow", allow_other_owners=self._allow_other_owners, is_journal=True)
        runinfo = next(filter(_is_parsls, log.absolute().parents[:5]), None)
        application: Application | None = None
        application_log = None
        if ".wqlog.tr" in log.name:
            application = "makeflow"
        elif runinfo:
            application, application_log = "parsl", self._parsl_log(log.absolute(), runinfo)
        debug_log, performance_log = self._companion(log, "debug"), self._companion(log, "performance")
        return LogFiles(log, debug_log, performance_log, application, application_log, self._allow_other_owners)

    def _companion(self, log: Path, kind: Kind) -> Path | None:
        """The log of that kind whose name is most like the transactions log's."""
        usual = [names[kind] for names in _NAMES if log.name.startswith(names["transactions"])]
        its_words = set(_BETWEEN_WORDS.split(log.name))

        def likeness(other: Path) -> tuple[bool, int, bool]:
            shared = its_words.intersection(_BETWEEN_WORDS.split(other.name))
            return other.name in usual, len(shared), bool(_COMPANIONS_NAME[kind].search(other.name))

        nearest = sorted(self._entries(log.parent), key=likeness, reverse=True)[:_MOST_OTHER_FILES]
        return next((other for other in nearest if self._kind(other) == kind), None)

    def _parsl_log(self, log: Path, runinfo: Path) -> Path | None:
        """The run's parsl.log. TaskVine's logs lie beside Parsl's numbered runs, so the nearest in time is taken."""
        own = runinfo / log.relative_to(runinfo).parts[0] / "parsl.log"
        if _modified(own):
            return own
        written = _modified(log)
        return min(self._parsl_logs(runinfo), key=lambda one: abs(one[0] - written), default=(0, None))[1]


def _is_parsls(folder: Path) -> bool:
    """Whether Parsl keeps its runs in it. `run_dir` can give it any name."""
    return folder.name == "runinfo" or bool(_modified(folder / "000" / "parsl.log"))


def _parsl_logs(runinfo: Path) -> list[tuple[float, Path]]:
    return [(written, log) for folder in entries(runinfo) if (written := _modified(log := folder / "parsl.log"))]


def _holds_runs(folder: str) -> bool:
    """Whether applications keep runs in it. TaskVine's folder can have any name, and is then known by its link."""
    return folder.rpartition("/")[2] in _HOLDERS or os.path.lexists(f"{folder}/most-recent")


def _is_folder(entry: os.DirEntry[str]) -> bool:
    with suppress(OSError):  # a link may lead in a circle, or where we may not look
        return entry.is_dir()
    return False


def _modified(path: Path | os.DirEntry[str]) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0


def runs_in(log: LogFiles) -> list[FoundRun]:
    """The runs in the order of the file. Work Queue appends each run to the log of the one before."""
    with LogFile(log.transactions, log.allow_other_owners) as file:
        if file.size > lines.MAX_UNPACKED_BYTES:
            raise RefusedLog(f"{log.transactions.name} is larger than {words.size(lines.MAX_UNPACKED_BYTES)}")
        beginnings = list(deque(_beginnings(file), MAX_RUNS + 1))  # one more shows that there are too many
    name, source = _name(log.transactions), str(log.transactions)
    if not beginnings:
        return [FoundRun(source, log, Span(name=name), None)]
    runs = []
    for (number, offset, started), following in zip(beginnings, [*beginnings[1:], None], strict=True):
        mark = f" #{number}" if len(beginnings) > 1 else ""
        end, next_start = following[1:] if following else (None, None)
        span = Span(offset, end, next_start, name + mark)
        runs.append(FoundRun(source + mark, log, span, started))
    return runs


def _beginnings(file: LogFile) -> Iterator[tuple[int, int, float]]:
    """Each run's number, offset and time. The first may have lost its START line."""
    number = 0
    while (block := file.block()) is not None:
        starts = fields.starts(block)
        if not number and (first := fields.LINE.search(block)):
            starts = [first, *(line for line in starts if line.start() > first.start())]
        for line in starts:
            number += 1
            offset = file.end_of_block - len(block) + line.start() if number > 1 else 0
            yield number, offset, int(line[1]) / SECOND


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
    found, finder = [], Finder(allow_other_owners=False)
    with suppress(OSError, RuntimeError, UnicodeError):  # RuntimeError is a loop of links
        # A reply has U+FFFD for the bytes of a name that are not UTF-8.
        folders = glob.iglob(glob.escape(working_dir).replace("\ufffd", "[\udc80-\udcff\ufffd]"))  # noqa: PTH207
        for path in (log for folder in folders for log in finder.logs_under(Path(folder), levels=0)):
            with suppress(SourceError):
                began = _last_start(path, written_since=started - _SECONDS_OF_SKEW)
                if began is None or abs(began - started) >= _SECONDS_APART:
                    continue
                log = finder.files_of(path)
                # Only TaskVine's debug log is surely of one run.
                ports = debug.listening_ports(lines.head(log.debug), "vine") if log.debug else ()
                if port is None or all(named == port for named in ports):
                    found.append(log)
    return found[0] if len(found) == 1 else None


def _last_start(log: Path, written_since: float) -> float | None:
    """When the log's last run began. None, and without reading it, if the log has not been written since then."""
    last = None
    with LogFile(log) as file:
        if file.status().st_mtime < written_since:
            return None
        while (block := file.block()) is not None:
            for start in fields.starts(block):
                last = int(start[1]) / SECOND
                if start[0].split()[3] != b"START":  # TaskVine, whose log has one run, need not be read to its end
                    return last
    return last
