"""-T on a log, and --failed: a row for each task, written while the log is read."""

import csv
import io
import json
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any

from wqtop import masking, process, words
from wqtop.model.resources import RESOURCES
from wqtop.model.tasks import TaskRow
from wqtop.report import tables
from wqtop.report.ended_here import OpenFeed, is_absent, with_runs_here
from wqtop.report.run import CannotWrite, chosen, run_with_signals, write
from wqtop.settings import Settings
from wqtop.settings.hints import where_we_looked
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import runs
from wqtop.sources.logs.newest import newest
from wqtop.sources.tasks.rows import TaskRows

_ROWS_AT_ONCE = 2000
_TASKS: dict[str, Callable[[TaskRow], Any]] = {
    **{key: attrgetter(key) for key in ("id", "category", "outcome", "exit_code", "attempts", "host", "start", "end")},
    "seconds": lambda row: row.end and row.start and round(row.end - row.start, 2),
    **{resource: attrgetter(f"asked.{resource}") for resource in RESOURCES},
    **{f"{resource}_used": attrgetter(f"used.{resource}") for resource in ("cores", "memory", "disk")},
    "command": attrgetter("command"),
}
_FAILED: dict[str, Callable[[TaskRow], Any]] = {
    "id": lambda row: row.id if row.number is None else row.number,
    "name": lambda row: row.name or row.category,
    **{key: attrgetter(key) for key in ("cause", "exit_code")},
    "attempts": lambda row: row.tries or row.attempts,
    **{key: attrgetter(key) for key in ("host", "error", "inputs", "command")},
}
_TEXTS = {"category", "outcome", "host", "command", "name", "cause", "error", "inputs", "log", "start", "end"}

_RUN = "start the application with wqtop --run"
_SUPPLIED_BY = {
    ("script", "error"): _RUN,
    ("script", "inputs"): _RUN,
    ("script", "command"): _RUN,
    ("noted", "error"): "the notes of wqtop --run were full, or lack these tasks",
    ("noted", "inputs"): "the notes of wqtop --run were full, or lack these tasks",
    ("parsl", "command"): "only a bash app keeps it, in a file of its own: give it stderr=parsl.AUTO_LOGNAME",
    ("makeflow", "error"): "send Makeflow's output to a file in its folder, as in makeflow ... >makeflow.out 2>&1",
    ("makeflow", "inputs"): "they were in makeflow.failed.N, which a later run removes",
    ("tasks", "command"): 'it is in the debug log, which Work Queue writes only if given debug_log="debug"',
    ("tasks", "memory_used"): "the application must call enable_monitoring()",
}
"""What would supply a column, by the kind of run or table."""

Columns = dict[str, Sequence[Any]]


def run(settings: Settings, open_feed: OpenFeed) -> int:
    """Returns the exit status."""
    notices: dict[str, None] = {}
    try:
        found = _named_runs(settings) if settings.files else _managers_runs(settings, open_feed)
        getters = _FAILED if settings.output == "failed" else _TASKS
        keys = [*getters, "log"] if len(found) > 1 or settings.form != "text" else list(getters)
        parts = (part for one in found for part in _parts(one, getters, notices))
        for text in {"text": _as_text, "csv": _as_csv, "json": _as_json}[settings.form](keys, parts):
            write([masking.Masked(text)])
    except (SourceError, CannotWrite) as error:
        process.warn(f"wqtop: {'cannot write: ' * isinstance(error, CannotWrite)}{error}")
        return 1
    for notice in notices:
        process.warn(f"wqtop: {notice}")
    return 0


def _named_runs(settings: Settings) -> list[runs.FoundRun]:
    found: dict[object, runs.FoundRun] = {}
    for name in settings.files:
        try:
            found |= {(one.files.transactions.resolve(), one.span): one for one in newest(runs.find_runs(Path(name)))}
        except SourceError as error:
            raise SourceError(f"{name}: {error}") from None
    return list(found.values())


def _managers_runs(settings: Settings, open_feed: OpenFeed) -> list[runs.FoundRun]:
    with closing(open_feed(settings)) as feed:
        snapshot = run_with_signals(feed, feed.read_once())
    found = []
    for status in with_runs_here(chosen(snapshot, settings), settings, open_feed):
        name, log = words.name(status.name), status.run.log
        if is_absent(status):
            raise SourceError(f"{name}: {status.why}. For a run that has ended, name its folder: wqtop --failed ./PATH")
        if log is None:
            raise SourceError(f"{name}: only a log shows which tasks failed, and none was found: {_RUN}")
        found.append(min(runs.find_runs(Path(log.path)), key=lambda one: abs((one.started or 0) - (log.started or 0))))
    if not found:
        raise SourceError(where_we_looked(settings, snapshot)[0])
    return found


def _parts(found: runs.FoundRun, getters: dict[str, Any], notices: dict[str, None]) -> Iterator[Columns]:
    """The run's table, some rows at a time. What it lacks is added to `notices`."""
    reading, unknown = TaskRows(found, only_failed=getters is _FAILED), set[str]()
    rows = iter(reading)
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        columns: Columns = {key: list(map(getter, some)) for key, getter in getters.items()}
        judged = some if getters is _FAILED else [row for row in some if row.outcome == "succeeded"]
        unknown |= {key for _, key in _SUPPLIED_BY if key in getters and None in map(getters[key], judged)}
        yield columns | {"log": [found.source] * len(some)}
    log = reading.log
    kind = "tasks" if getters is _TASKS else log.application or ("noted" if reading.has_notes else "script")
    lacking: dict[str, list[str]] = {}
    for key in filter(lambda key: key in unknown and (kind, key) in _SUPPLIED_BY, getters):
        lacking.setdefault(_SUPPLIED_BY[kind, key], []).append(key.upper())
    said = [f"{words.listing(keys)} not known: {cure}" for cure, keys in lacking.items()]
    if reading.hides_exceptions:
        cure = "only --failed shows them, from parsl.log" if kind != "script" and log.application else _RUN
        said.append(f"functions that raised an exception may count as succeeded: {cure}")
    if log.skipped or log.start_missing or log.end_missing:
        said.append(f"{found.source} is damaged or incomplete, so tasks may be missing")
    if getters is _FAILED and (left := log.rules.left if log.rules else log.tasks.left):
        said.append(f"not listed: {words.count(left, 'unfinished rule' if log.rules else 'unfinished task')}")
    notices |= dict.fromkeys([*said, *log.faults])


@lru_cache(maxsize=4096)
def _shown(value: str | float | tuple[str, ...]) -> str:
    """A cell that is not a number, as text. The time is local, and the inputs are quoted as for a shell."""
    if isinstance(value, tuple):
        return words.printable(shlex.join(value))
    return words.printable(value) if isinstance(value, str) else words.time_of_day(value, "%Y-%m-%dT%H:%M:%S")


def _as_text(keys: list[str], parts: Iterable[Columns]) -> Iterator[str]:
    """Aligned lines. A column is as wide as its widest cell so far."""
    widths = dict.fromkeys(keys, 0)
    titles = {key: [key.upper()] for key in keys}
    for part in parts:
        columns = []
        for key in keys:
            show, pad = (_shown, str.ljust) if key in _TEXTS else (str, str.rjust)
            cells = titles.pop(key, []) + [words.UNKNOWN if one is None else show(one) for one in part[key]]
            width = widths[key] = max(widths[key], *map(len, cells))
            columns.append([pad(cell, width) for cell in cells])
        yield "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
    if titles:
        yield "  ".join(keys).upper()


def _as_csv(keys: list[str], parts: Iterable[Columns]) -> Iterator[str]:
    yield from tables.as_csv([key.upper() for key in keys], [])
    for part in parts:
        columns = [map(_csv_text, part[key]) if key in _TEXTS else part[key] for key in keys]
        lines = io.StringIO()
        csv.writer(lines, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(zip(*columns, strict=True))
        yield lines.getvalue().removesuffix("\n")


@lru_cache(maxsize=4096)
def _csv_text(value: str | float | tuple[str, ...] | None) -> tables.Cell:
    return None if value is None else tables.without_formula(masking.Masked(_shown(value)))


def _as_json(keys: list[str], parts: Iterable[Columns]) -> Iterator[str]:
    """One array, with a line for each task. Its texts are exact, but for their secrets."""
    opening, masked = "[", lru_cache(maxsize=4096)(masking.mask_json)
    for part in parts:
        columns = [map(masked, part[key]) if key in _TEXTS - {"start", "end"} else part[key] for key in keys]
        rows = (json.dumps(dict(zip(keys, row, strict=True))) for row in zip(*columns, strict=True))
        yield opening + "\n,".join(rows)
        opening = ","
    yield "[]" if opening == "[" else "]"
