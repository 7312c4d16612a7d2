"""A catalog's detail page, pasted as `| key | value |` rows or with tabs, whole or in part; and its /query.text."""

import re
from collections.abc import Iterator

from wqtop.sources import jx

_KEY = re.compile(r"[a-z][a-z0-9_]*")
_ROW = re.compile(rf"({_KEY.pattern})(?:[ \xa0]*+[|\t]|[ \xa0]++(?=[\[{{\d]))\s*+(.*)")
_TEXT_ROW = re.compile(rf"({_KEY.pattern})(?: +(.*))?")
# No detail page has these rows, for its cells are parted by a bar or a tab.
_TEXT_FORMAT = re.compile(r"^ *(?:type (?:wq|vine)_\w+|address [\d.:a-f]+)$", re.MULTILINE)
_NUMBER = re.compile(r"-?\d{1,19}(\.\d{1,19})?")
_TEXT_KEYS = {"project", "owner", "name", "version", "working_dir"}
_CATALOG_KEYS = {"name", "address", "lastheardfrom"}
_MOST_ITEMS = 100_000


def read_pages(text: str, most_rows: int, faults: list[str]) -> Iterator[jx.Record]:
    lines = text.split("\n", most_rows)[:most_rows]
    return _read_text_format(lines, faults) if _TEXT_FORMAT.search(text) else _read_detail_pages(lines, faults)


def _read_text_format(lines: list[str], faults: list[str]) -> Iterator[jx.Record]:
    """A line is a key, a space and the value, and an empty one ends a record. Of a repeated key, the first counts."""
    record: jx.Record = {}
    for line in map(str.strip, lines):
        if row := _TEXT_ROW.fullmatch(line):
            record.setdefault(row[1], _value(row[1], row[2] or "", faults))
        elif not line and record:
            yield record
            record = {}
    yield record


def _read_detail_pages(lines: list[str], faults: list[str]) -> Iterator[jx.Record]:
    """A key that comes again begins the next page.

    The catalog's own keys lead a page, but a sender may repeat them, so they count only by the row that follows.
    """
    record: jx.Record = {}
    repeated: jx.Record = {}
    for key, value in _rows(lines):
        if key in record and key in _CATALOG_KEYS:
            repeated.setdefault(key, _value(key, value, faults))
            continue
        if key in record:
            yield record
            record = repeated
        record[key], repeated = _value(key, value, faults), {}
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
