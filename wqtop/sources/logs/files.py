"""Which logs belong together, by the names that CCTools, Parsl and Makeflow give them."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from wqtop.model.log import Application
from wqtop.model.value import Value
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import debug, lines, transactions

Kind = Literal["transactions", "debug", "performance"]

_NAMES: tuple[dict[Kind, str], ...] = (
    {"transactions": "transactions", "debug": "debug", "performance": "performance"},
    {"transactions": "transaction_log", "debug": "debug_log", "performance": "master_log"},
)
_PERFORMANCE_HEADER = re.compile(rb"^# ?timestamp .*workers_", re.MULTILINE)
_TRANSACTIONS_HEADER = re.compile(rb"^# ?(?:date )?time (?:manager|master)[_-]pid ", re.MULTILINE)
_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".zip", ".bz2", ".xz", ".zst")
_MOST_NEIGHBOURS = 200
_TAIL_BYTES = 8192


class LogFiles(Value, frozen=True):
    transactions: Path
    debug: Path | None = None
    performance: Path | None = None
    application: Application | None = None
    application_log: Path | None = None
    anyones: bool = False
    """The user named the path, so the files need not be the user's own."""


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVES)


def kind_of(path: Path, anyones: bool) -> Kind | None:
    """By its content, since applications rename them all."""
    if is_archive(path):
        return None
    head = lines.head(path, anyones)
    if _PERFORMANCE_HEADER.search(head):
        return "performance"
    if debug.PREFIX.match(head):
        return "debug"
    if transactions.LINE.search(head) or _TRANSACTIONS_HEADER.search(head):
        return "transactions"
    return "debug" if debug.PREFIX.search(head) else None


def last_lines(path: Path, anyones: bool) -> list[bytes]:
    with lines.LogFile(path, anyones) as file:
        file.seek_to_last(_TAIL_BYTES)
        tail = b""
        while (block := file.block()) is not None:
            tail = (tail + block)[-_TAIL_BYTES:]
    return tail.splitlines()


def logs_in(folder: Path, anyones: bool) -> dict[Path, Kind]:
    """Of a folder with very many files, only those with the likeliest names are opened."""
    found = {}
    for path in sorted(entries(folder), key=_unlikely_name)[:_MOST_NEIGHBOURS]:
        with suppress(SourceError):
            if kind := kind_of(path, anyones):
                found[path] = kind
    return found


def entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _unlikely_name(path: Path) -> tuple[bool, bool]:
    name = path.name.lower()
    return not re.search(r"trans|txn|\.tr\b|debug|perf|stats|wqlog", name), "log" not in name


def beside(path: Path, neighbours: dict[Path, Kind], anyones: bool) -> LogFiles:
    """The logs that go with a transactions log. Whether they are of the same run is checked as they are read."""
    application, application_log = _application(path.absolute())
    return LogFiles(
        path,
        _companion(path, neighbours, "debug"),
        _companion(path, neighbours, "performance"),
        application,
        application_log,
        anyones,
    )


def _companion(path: Path, neighbours: dict[Path, Kind], kind: Kind) -> Path | None:
    """The one whose name is most like the transactions log's."""

    def likeness(other: Path) -> tuple[bool, int]:
        usual = any(path.name.startswith(names["transactions"]) and other.name == names[kind] for names in _NAMES)
        return usual, len(set(re.split(r"[._-]", other.name)) & set(re.split(r"[._-]", path.name)))

    return max((other for other, its_kind in neighbours.items() if its_kind == kind), key=likeness, default=None)


def _application(path: Path) -> tuple[Application | None, Path | None]:
    if ".wqlog.tr" in path.name:
        return "makeflow", None
    for folder in path.parents[:5]:
        if folder.name == "runinfo":
            return "parsl", _parsl_log(path, folder)
    return None, None


def _parsl_log(path: Path, runinfo: Path) -> Path | None:
    """Parsl puts TaskVine's logs beside its numbered runs, not in them. The run that ended with them is theirs."""
    with suppress(OSError):
        own = runinfo / path.relative_to(runinfo).parts[0] / "parsl.log"
        if own.is_file():
            return own
        written = path.stat().st_mtime
        candidates = [log for folder in entries(runinfo) if (log := folder / "parsl.log").is_file()]
        return min(candidates, key=lambda log: abs(log.stat().st_mtime - written), default=None)
    return None
