"""What a recording leaves out, and how a new kind joins the format."""

import gzip
import json
from typing import Annotated

import pytest

from tests.sources.readings import START, record
from wqtop.model import Reading, Value
from wqtop.model.quotes import Quote
from wqtop.model.value import NotRecorded, Redacted
from wqtop.sources.recording import format


class Tank(Value, frozen=True):
    litres: int
    code: Annotated[str, NotRecorded] = ""
    label: Annotated[str, Redacted(lambda label: label[:1])] = ""
    said: Quote | None = None


class Cellar(Reading, frozen=True):
    main: Tank | None = None
    row: tuple[Tank, ...] = ()
    named: dict[str, tuple[int, Tank]] = {}
    spare: Annotated[Tank | None, NotRecorded] = None
    quotes: dict[int, Quote] = {}


@pytest.fixture(autouse=True)
def with_cellar(monkeypatch):
    monkeypatch.setitem(format.KINDS, "cellar", Cellar)
    monkeypatch.setitem(format._KIND_NAMES, Cellar, "cellar")


def test_marked_fields_and_quotes_are_left_out_however_deep_they_lie(tmp_path):
    tank = Tank(1, "1234", "wine", Quote("text of a log"))
    cellar = Cellar(START, "here", tank, (tank,), {"a": (7, tank)}, tank, {1: Quote("a command")})
    line = gzip.decompress(record(tmp_path / "run", [cellar]).read_bytes()).splitlines()[1]
    kept = {"litres": 1, "label": "w"}
    assert json.loads(line) == [0, "cellar", "here", [{"main": kept, "row": [kept], "named": {"a": [7, kept]}}]]


def test_unknown_keys_and_those_of_unrecorded_fields_are_not_read():
    document = {"main": {"litres": 1, "code": "1234", "colour": "red"}}
    assert format.Decoder().reading("cellar", START, "here", document) == Cellar(START, "here", Tank(1))
