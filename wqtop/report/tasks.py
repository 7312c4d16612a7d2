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
_TEXTS = {"category", "outcome", "host", "command", "name", "cause", "error", "inputs", "log"}
_TIMES = {"start", "end"}

_RUN = "start the application with wqtop --run"
_OF_FAILURES = {
    "script": dict.fromkeys(("error", "inputs", "command"), _RUN),
    "noted": dict.fromkeys(("error", "inputs", "command"), "the notes of wqtop --run have no more; see notes.md"),
    "parsl": {"command": "only a bash app keeps it, in a file of its own: give it stderr=parsl.AUTO_LOGNAME"},
    "makeflow": {
        "error": "send Makeflow's output to a file in its folder, as in makeflow ... >makeflow.out 2>&1",
        **dict.fromkeys(("inputs", "command"), "keep makeflow.failed.N, which the next run removes"),
    },
}
"""What would supply a column of --failed, by the kind of run."""
_OF_ALL_TASKS = {
    "memory_used": "the application must call enable_monitoring()",
    "command": 'it takes a debug log, which Work Queue writes if given debug_log="debug"',
}
_OF_ALL_RULES = {"command": "Makeflow logs them all only with -T vine"}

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
    rows, measured = iter(reading), False
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        columns: Columns = {key: list(map(getter, some)) for key, getter in getters.items()}
        ran = [row for row in some if reading.only_failed or row.outcome == "succeeded"]
        unknown |= {key for key in ("error", "inputs", "command") if None in map(attrgetter(key), ran)}
        measured |= any(columns.get("memory_used", ()))
        yield columns | {"log": [found.source] * len(some)}
    notices |= dict.fromkeys(_notices(reading, unknown if measured else {*unknown, "memory_used"}))


def _notices(reading: TaskRows, unknown: set[str]) -> Iterator[str]:
    log = reading.log
    if reading.only_failed:
        cures = _OF_FAILURES[log.application or ("noted" if reading.has_notes else "script")]
    else:
        cures = _OF_ALL_RULES if log.application == "makeflow" else _OF_ALL_TASKS
    for cure in dict.fromkeys(cures.values()):
        if keys := [key.upper() for key in cures if key in unknown and cures[key] == cure]:
            yield f"{words.listing(keys)} not always known: {cure}"
    if reading.hides_exceptions:
        cure = "--failed lists them, if parsl.log is there" if log.application else _RUN
        yield f"functions that raised an exception may count as succeeded: {cure}"
    if log.skipped or log.start_missing or log.end_missing:
        yield f"{reading.run.source} is damaged or incomplete, so tasks may be missing"
    if reading.only_failed and (left := log.rules.left if log.rules else log.tasks.left):
        yield f"not listed: {words.count(left, 'unfinished rule' if log.rules else 'unfinished task')}"
    yield from log.faults


@lru_cache(maxsize=4096)
def _shown(value: str | tuple[str, ...]) -> str:
    """A text as a cell. Inputs are quoted as for a shell."""
    return masking.Masked(words.printable(shlex.join(value) if isinstance(value, tuple) else value))


@lru_cache(maxsize=4096)
def _time(second: int) -> str:
    return words.time_of_day(second, "%Y-%m-%dT%H:%M:%S")


def _cells(key: str, values: Sequence[Any], show: Callable[[Any], Any]) -> Sequence[Any]:
    """A column of the text or the CSV, in which unknown values are still None."""
    if key in _TIMES:
        return [value and _time(int(value)) for value in values]
    return [None if value is None else show(value) for value in values] if key in _TEXTS else values


def _as_text(keys: list[str], parts: Iterable[Columns]) -> Iterator[str]:
    """Aligned lines. A column is as wide as its widest cell so far."""
    widths = {key: len(key) for key in keys}
    titles = [tuple(key.upper() for key in keys)]
    for part in parts:
        columns = [
            [words.UNKNOWN if one is None else str(one) for one in _cells(key, part[key], _shown)] for key in keys
        ]
        widths = {key: max(widths[key], *map(len, cells)) for key, cells in zip(keys, columns, strict=True)}
        layout = "  ".join(f"%{'-' if key in _TEXTS | _TIMES else ''}{width}s" for key, width in widths.items())
        yield "\n".join([(layout % row).rstrip() for row in (*titles, *zip(*columns, strict=True))])
        titles = []
    yield from map("  ".join, titles)


def _as_csv(keys: list[str], parts: Iterable[Columns]) -> Iterator[str]:
    yield from tables.as_csv([key.upper() for key in keys], [])
    as_cell = lru_cache(maxsize=4096)(lambda value: tables.without_formula(_shown(value)))
    for part in parts:
        lines, columns = io.StringIO(), [_cells(key, part[key], as_cell) for key in keys]
        csv.writer(lines, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(zip(*columns, strict=True))
        yield lines.getvalue().removesuffix("\n")


def _as_json(keys: list[str], parts: Iterable[Columns]) -> Iterator[str]:
    """One array, with a line for each task. Its texts are exact, but for their secrets."""
    opening, masked = "[", lru_cache(maxsize=4096)(masking.mask_json)
    for part in parts:
        columns = [map(masked, part[key]) if key in _TEXTS else part[key] for key in keys]
        array = json.dumps([dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)])
        yield opening + array[1:-1].replace('}, {"id": ', '}\n,{"id": ')  # within a text, a quote is escaped
        opening = ","
    yield "[]" if opening == "[" else "]"
