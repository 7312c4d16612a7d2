"""Saved records: JSON, a catalog's /query.text, or its detail page as pasted, whole or in part."""

import os
import re
import select
import sys
import time
from collections.abc import Iterable, Iterator
from io import BufferedReader
from pathlib import Path
from typing import cast

from wqtop import words
from wqtop.model import Factory, FileReading, Manager, TaskCounts
from wqtop.sources import jx
from wqtop.sources.catalog import MAX_BYTES, MAX_RECORDS
from wqtop.sources.failure import SourceError, reason
from wqtop.sources.logs.fields import LINE as LOG_LINE
from wqtop.sources.summary import read_record

_MOST_ROWS = 1_000_000
_JSON_START = re.compile(rb'^[ \t]*+(?:\[\s*+[\[\]{]|\{\s*+")', re.MULTILINE)
# What a terminal shows below the records is no part of them.
_PROMPT = re.compile(rb'}[\s\]]*+(?!,)([^"{}]*+)\Z')
_LONGEST_PROMPT = 1024
_LOG_HEAD = 8192
_SECONDS_FOR_A_WRITER = 2

_KEY = re.compile(r"[a-z][a-z0-9_]*")
_ROW = re.compile(rf"({_KEY.pattern})(?:[ \xa0]*+[|\t]|[ \xa0]++(?=[\[{{\d]))\s*+(.*)")
_TEXT_ROW = re.compile(rf"({_KEY.pattern})(?: +(.*))?")
# No detail page has these rows, for its cells are parted by a bar or a tab.
_TEXT_FORMAT = re.compile(r"^ *(?:type (?:wq|vine)_\w+|address [\d.:a-f]+)$", re.MULTILINE)
_NUMBER = re.compile(r"-?\d{1,19}(\.\d{1,19})?")
_TEXT_KEYS = {"project", "owner", "name", "version", "working_dir"}
_CATALOG_KEYS = {"name", "address", "lastheardfrom"}
_MOST_ITEMS = 100_000


def read_file(path: str, at: float, timeout: float = 30) -> FileReading:
    """The records in a file, or in standard input for "-". If it cannot be read, the reading has only the reason."""
    name = "standard input" if path == "-" else path
    data = bytearray()
    try:
        chunks = iter(cast(BufferedReader, sys.stdin.buffer).read1, b"") if path == "-" else _chunks(path, timeout)
        for chunk in chunks:
            data += chunk
            if len(data) > MAX_BYTES or LOG_LINE.search(data, 0, _LOG_HEAD):  # `tail -f` never ends
                break
    except (OSError, SourceError) as error:
        return FileReading(at, name, faults=(reason(error),))
    if len(data) > MAX_BYTES:
        return FileReading(at, name, faults=(f"larger than {words.size(MAX_BYTES)}",))
    if LOG_LINE.search(data, 0, _LOG_HEAD):
        return FileReading(at, name, faults=("a log cannot be read from a pipe: name its file, gzipped or not",))
    if data.startswith(b"\x1f\x8b"):
        return FileReading(at, name, faults=("compressed, and no log: a recording needs --replay, and records gunzip",))
    return read_text(data.decode("utf-8-sig", errors="replace"), name, at)


def _chunks(path: str, timeout: float) -> Iterator[bytes]:
    """A file's bytes. It may be a pipe, to which nothing writes, or whose writer never ends."""
    deadline = time.monotonic() + timeout
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
        has_a_writer = select.select([file], [], [], _SECONDS_FOR_A_WRITER)[0]
        chunk = file.read(2**20)
        if chunk == b"" and not has_a_writer:
            raise SourceError("nothing writes to this pipe")
        while chunk != b"":
            yield chunk or b""
            left = deadline - time.monotonic()
            if not select.select([file], [], [], max(left, 0))[0] or (left < 0 and not Path(path).is_file()):
                raise SourceError(f"the pipe did not end in {words.duration(timeout)}; --timeout waits longer")
            chunk = file.read(2**20)


def read_text(text: str, name: str, at: float) -> FileReading:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    found, faults = _read_json(text.encode())
    if not found:
        page_faults: list[str] = []
        lines = text.split("\n", _MOST_ROWS)[:_MOST_ROWS]
        read_rows = _read_text_format if _TEXT_FORMAT.search(text) else _read_detail_pages
        found = _recognised(read_rows(lines, page_faults))
        if found:
            faults = page_faults[:1]
    # A record with neither a type nor a count would pass for an idle manager.
    managers = tuple(one for one in found if isinstance(one, Manager) and (one.engine or one.tasks != TaskCounts()))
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


def _read_text_format(lines: list[str], faults: list[str]) -> Iterator[jx.Record]:
    """The records of /query.text: lines of "key value", and an empty one after each. A key's first value counts."""
    record: jx.Record = {}
    for line in map(str.strip, lines):
        if row := _TEXT_ROW.fullmatch(line):
            record.setdefault(row[1], _value(row[1], row[2] or "", faults))
        elif not line and record:
            yield record
            record = {}
    yield record


def _read_detail_pages(lines: list[str], faults: list[str]) -> Iterator[jx.Record]:
    """The records of pasted detail pages, whose rows are `| key | value |` or have tabs.

    A key that comes again begins the next page. The catalog's own keys lead a page, but a sender may also repeat
    them within one, so they are held back until the next row shows which it is.
    """
    record: jx.Record = {}
    held_back: jx.Record = {}
    for key, value in _rows(lines):
        if key in record and key in _CATALOG_KEYS:
            held_back.setdefault(key, _value(key, value, faults))
            continue
        if key in record:
            yield record
            record = held_back
        record[key], held_back = _value(key, value, faults), {}
    yield record


def _rows(lines: list[str]) -> Iterator[tuple[str, str]]:
    lone_key = None
    for raw_line in lines:
        line = raw_line.strip().strip("|").strip()
        if row := _ROW.fullmatch(line):
            yield row[1], row[2]
        elif lone_key and line.lstrip('" ').startswith(("[", "{")):  # a long value is pasted on a line of its own
            yield lone_key, line
        if line:
            lone_key = line if _KEY.fullmatch(line) else None


def _value(key: str, text: str, faults: list[str]) -> object:
    if text.startswith('"') and text.endswith('"') and '""' in text:  # a spreadsheet quotes a cell that holds quotes
        text = text[1:-1].replace('""', '"').strip()
    if key in _TEXT_KEYS:
        return text
    if text.startswith(("[", "{")):
        return _structure(key, text, faults)
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[1] else int(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _structure(key: str, text: str, faults: list[str]) -> object:
    """A list or an object. Of a list that was cut short, the whole items."""
    whole = next(jx.Reply(b'{"value":%b}' % text.encode(), 1).records(), {})
    if "value" in whole:
        return whole["value"]
    if key == "categories":
        faults.append("the list of categories is cut short or damaged; only its whole items were read")
    return list(jx.Reply(text.encode(), _MOST_ITEMS).records()) or text
