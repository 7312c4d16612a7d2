"""The apps that failed, from parsl.log."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from wqtop.model.causes import Cause
from wqtop.model.quotes import Speaker
from wqtop.model.tasks import TaskRow, Told
from wqtop.sources.failure import SourceError
from wqtop.sources.logs.lines import LogFile
from wqtop.sources.logs.runs import FoundRun
from wqtop.sources.quotes import files
from wqtop.sources.quotes.parsl import NEVER_SUBMITTED, is_of_run
from wqtop.sources.quotes.picking import Collector

_RECORD = re.compile(rb"\n(?=\d{10}\.\d+ )")
_EVENT = re.compile(
    rb": (?:Task (?P<task>\d{1,12}) (?:submitted for App (?P<app>[^\s,]+)|try \d+ fail(?P<try>ed)"
    rb"|will be sent to executor (?P<executor>.+)|changing state from \w+ to (?P<done>exec_done|memo_done|dep_fail)"
    rb"|failed after (?P<retries>\d{1,12}) retry attempts\n(?P<trace>(?s:.*)))"
    rb"|Parsl task (?P<launched>\d+) try \d+ launched on executor .+ with executor id (?P<id>\d{1,12})\b"
    rb"|Standard error for task (?P<writer>\d+) will be redirected to (?P<stderr>.+?)(?: with mode \w+)?$"
    rb"|NoOpFileStaging checking file <File at \w+ url=(?P<input>.+) scheme=)"
)
_EXIT_CODE = re.compile(r"BashExitFailure: .* exit code (-?\d{1,9})")
_LAST_TRY = re.compile(r"(?s).*--> executable follows <--\n(?P<command>.*?)\n--> end executable <--\n(?P<output>.*)")
"""How a bash app begins each try in its standard error."""


def failed_apps(run: FoundRun, path: Path, quoter: Collector, *, ids_match: bool) -> Told:
    """If `ids_match`, the manager numbers its tasks from 1 as the executor does from 0."""
    folders = set(map(os.fsencode, run.files.transactions.absolute().parts))
    told: Told = {}
    apps: dict[bytes, tuple[bytes, tuple[bytes, ...]]] = {}
    inputs: dict[bytes, list[bytes]] = {}  # by thread: those of the app that it is submitting
    ids: dict[bytes, int | None] = {}  # None for another executor's
    stderr: dict[bytes, bytes] = {}
    writers: dict[bytes, bytes | None] = {}  # None for a file that several apps share
    for event in filter(None, map(_EVENT.search, _records(path, run))):
        task, thread = event["task"], b"".join(event.string.split(b" ", 5)[3:5])
        if event["input"]:
            inputs.setdefault(thread, []).append(event["input"])
        elif event["app"]:
            apps[task] = event["app"], tuple(dict.fromkeys(inputs.pop(thread, ())))
        elif event["executor"] and event["executor"] not in folders:  # its logs lie in a folder of its name
            ids[task] = None
        elif event["launched"] and ids.get(event["launched"], 0) is not None:
            ids[event["launched"]] = int(event["id"]) + 1
        elif (writer := event["writer"]) and writers.setdefault(event["stderr"], writer) != writer:
            writers[event["stderr"]] = None
        elif writer:
            stderr[writer] = event["stderr"]
        elif event["done"]:
            for of_unfinished in (apps, ids, stderr):
                of_unfinished.pop(task, None)
        elif event["try"] and ids_match and (key := ids.get(task)):
            told[key] = TaskRow(outcome="retried")
        elif event["trace"] and ids.get(task, 0) is not None:
            if NEVER_SUBMITTED.search(event["trace"]):
                ids_match = False
            key = ids.get(task) if ids_match else None
            told[key or -1 - len(told)] = _failure(event, *apps.pop(task, (b"", ())), quoter)
    for key, row in told.items():
        if (file := stderr.get(b"%d" % row.number) if row.number is not None else None) and writers[file]:
            told[key] = _with_stderr(row, path.absolute().parents[2] / os.fsdecode(file), quoter)
    return told


def _records(path: Path, run: FoundRun) -> Iterator[bytes]:
    last = b""
    with LogFile(path, run.files.allow_other_owners) as file:
        if not is_of_run(file, run.started or 0):
            raise SourceError("it is another run's")
        while (block := file.block()) is not None:
            *records, last = _RECORD.split(last[-(2**20) :] + block)
            yield from records
    yield last


def _failure(event: re.Match[bytes], app: bytes, inputs: tuple[bytes, ...], quoter: Collector) -> TaskRow:
    trace = event["trace"].decode(errors="replace")
    exited = _EXIT_CODE.search(trace)
    return TaskRow(
        exit_code=int(exited[1]) if exited else None,
        cause=Cause.EXIT_CODE if exited else Cause.EXCEPTION,
        error=quoter.error_line(trace),
        inputs=tuple(map(os.fsdecode, inputs)),
        name=app.decode(errors="replace"),
        number=int(event["task"]),
        tries=int(event["retries"]) + 1,
    )


def _with_stderr(row: TaskRow, path: Path, quoter: Collector) -> TaskRow:
    if (piece := files.tail(path, Speaker.TASK)) is None:
        return row
    last_try = _LAST_TRY.match(piece.text)
    error = quoter.error_line(last_try["output"] if last_try else piece.text) if row.exit_code else None
    return replace(row, command=last_try["command"] if last_try else None, error=error or row.error)
