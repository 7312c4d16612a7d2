"""Saved records: a catalog's or a manager's JSON, or a pasted detail page."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

from wqtop import words
from wqtop.model import Factory, FileReading, Manager, TaskCounts
from wqtop.sources import jx
from wqtop.sources.catalog import MAX_BYTES, MAX_RECORDS
from wqtop.sources.failure import reason
from wqtop.sources.logs import transactions
from wqtop.sources.page import read_pages
from wqtop.sources.summary import read_record

_MOST_ROWS = 1_000_000
_JSON_START = re.compile(rb'^[ \t]*+(?:\[\s*+[\[\]{]|\{\s*+")', re.MULTILINE)
# What a terminal shows below the records is no part of them.
_PROMPT = re.compile(rb'}[\s\]]*+(?!,)([^"{}]*+)\Z')
_LONGEST_PROMPT = 1024
_LOG_HEAD = 8192


def read_file(path: str, at: float) -> FileReading:
    """A file that cannot be read gives a reading with nothing but the reason."""
    name = "standard input" if path == "-" else path
    try:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        return FileReading(at, name, faults=(reason(error),))
    if len(data) > MAX_BYTES:
        return FileReading(at, name, faults=(f"larger than {words.size(MAX_BYTES)}",))
    if transactions.LINE.search(data, 0, _LOG_HEAD) and (path == "-" or not Path(path).is_file()):
        return FileReading(at, name, faults=("a log cannot be read from a pipe: name its file, gzipped or not",))
    if data.startswith(b"\x1f\x8b"):
        return FileReading(at, name, faults=("compressed, and no log: a recording needs --replay, and records gunzip",))
    return read_text(data.decode("utf-8-sig", errors="replace"), name, at)


def read_text(text: str, name: str, at: float) -> FileReading:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    found, faults = _read_json(text.encode())
    if not found:
        page_faults: list[str] = []
        found = _recognised(read_pages(text, _MOST_ROWS, page_faults))
        if found:
            faults = page_faults[:1]
    managers = tuple(one for one in found if isinstance(one, Manager) and _says_anything(one))
    if not managers and not faults:
        faults = ["no manager's record found: expected a log, JSON or a catalog's detail page, as UTF-8 text"]
    factories = tuple(one for one in found if isinstance(one, Factory))
    return FileReading(at, name, managers, factories, tuple(faults))


def _read_json(data: bytes) -> tuple[list[Manager | Factory], list[str]]:
    start = _JSON_START.search(data)
    if start is None:
        return [], []
    prompt = _PROMPT.search(data, max(len(data) - _LONGEST_PROMPT, start.start()))
    reply = jx.Reply(data[start.start() : prompt.start(1) if prompt else None], MAX_RECORDS)
    return _recognised(reply.records()), reply.faults


def _recognised(records: Iterable[jx.Record]) -> list[Manager | Factory]:
    return [known for record in records if (known := read_record(record, typed=False))]


def _says_anything(manager: Manager) -> bool:
    """With neither a type nor a count, it would pass for an idle manager."""
    return manager.engine is not None or manager.tasks != TaskCounts()
