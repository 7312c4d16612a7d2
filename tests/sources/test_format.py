"""The definition of the recording format, against the model and the manual."""

import gzip
import json
import re
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from msgspec import inspect

import wqtop
from tests.sources.readings import START, record
from wqtop.model import Reading, Value
from wqtop.sources.failure import SourceError
from wqtop.sources.recording import Recorder, Recording, format

# Fields of recorded types that are left out on purpose. All others must have a key in `format.KEYS`.
NOT_RECORDED = {"LocalManager.launch", "LocalManager.outputs", "LocalFactory.outputs", "LocalFactory.options"}


def structs_in(described, *, in_reach=True):
    """Each struct, and whether it lies where the format's translation reaches it."""
    match described:
        case inspect.StructType():
            yield described.cls, in_reach
            for _, field in format.keys_of(described.cls):
                yield from structs_in(field.type)
        case inspect.UnionType(types=(present, inspect.NoneType())) | inspect.CollectionType(item_type=present):
            yield from structs_in(present, in_reach=in_reach)
        case inspect.DictType():
            yield from structs_in(described.value_type, in_reach=in_reach)
        case inspect.UnionType(types=parts) | inspect.TupleType(item_types=parts):
            for part in parts:
                yield from structs_in(part, in_reach=False)
        case inspect.NamedTupleType() | inspect.DataclassType():
            for field in described.fields:
                yield from structs_in(field.type, in_reach=False)


def test_definition_has_exactly_the_types_that_the_kinds_hold():
    documents = (inspect.type_info(kind.document or kind.reading) for kind in format.KINDS.values())
    assert {found for one in documents for found in structs_in(one)} == {(struct, True) for struct in format.KEYS}


def test_each_field_is_recorded_or_left_out_on_purpose_and_then_has_a_default():
    left_out = {}
    for struct in format.KEYS:
        accounted_for = {field.name for _, field in format.keys_of(struct)}
        if issubclass(struct, Reading):
            accounted_for |= {"at", "source"}
        fields = msgspec.structs.fields(struct)
        left_out |= {f"{struct.__name__}.{one.name}": one.required for one in fields if one.name not in accounted_for}
    assert left_out == dict.fromkeys(NOT_RECORDED, False)


def test_manual_lists_the_keys_of_each_object():
    manual = (Path(wqtop.__file__).parent / "docs" / "recordings.md").read_text()
    rows = [set(re.findall(r"`(\w+)`", line.split("|")[-2])) for line in manual.splitlines() if line.startswith("| ")]
    keys = [{key for key, _ in format.keys_of(struct)} for struct in format.KEYS]
    assert [one for one in keys if one not in rows] == []


class Tank(Value, frozen=True):
    litres: int
    quote: str = ""


class Cellar(Reading, frozen=True):
    main: Tank | None = None
    row: tuple[Tank, ...] = ()
    named: dict[str, Tank] = {}


@pytest.fixture
def with_cellar(monkeypatch):
    """A new source, added as the architecture's recipe says. `litres` is renamed, and `quote` is not listed."""
    monkeypatch.setitem(format.KINDS, "cellar", format.Kind(Cellar, format.NEWEST_VERSION + 1, local=True))
    monkeypatch.setitem(format._KIND_NAMES, Cellar, "cellar")
    monkeypatch.setitem(format.KEYS, Cellar, "main row named")
    monkeypatch.setitem(format.KEYS, Tank, "volume=litres")


def lines_of(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def cellar(quote=""):
    return Cellar(START, "here", Tank(1, quote), (Tank(2, quote),), {"a": Tank(3, quote)})


@pytest.mark.usefixtures("with_cellar")
def test_renamed_field_keeps_its_key_and_unlisted_field_is_neither_written_nor_read(tmp_path):
    document = {"main": {"volume": 1}, "row": [{"volume": 2}], "named": {"a": {"volume": 3}}}
    assert lines_of(record(tmp_path / "run", [cellar("text of a log")]))[1] == [0, "cellar", "here", [document]]
    document["main"]["quote"] = "from a newer wqtop"
    assert format.Decoder().reading("cellar", START, "here", document) == cellar()


@pytest.mark.usefixtures("with_cellar")
@pytest.mark.parametrize(
    "document", [7, {"main": []}, {"row": 7}, {"row": [7]}, {"named": []}, {"main": {"litres": 1}}]
)
def test_translated_document_of_the_wrong_shape_is_damage(document):
    with pytest.raises(msgspec.ValidationError):
        format.Decoder().reading("cellar", START, "here", document)


@pytest.mark.usefixtures("with_cellar")
def test_recording_with_a_new_kind_is_newer_and_not_damaged_to_a_reader_without_it(tmp_path):
    with pytest.raises(SourceError, match="written by a newer wqtop"):
        Recording(record(tmp_path / "run", [cellar()]))


@pytest.mark.parametrize(("local", "version"), [(False, 1), (True, format.NEWEST_VERSION)])
def test_recording_without_local_readings_is_of_format_1(local, version, tmp_path):
    Recorder(tmp_path / "run", "", START, local=local).close()
    assert lines_of(tmp_path / "run")[0]["version"] == version


def test_real_recording_is_written_again_with_the_same_readings(tmp_path):
    def local_readings(path):
        with closing(Recording(path)) as recording:
            return [one for one in recording.readings() if not hasattr(one, "manager") and not hasattr(one, "clock")]

    readings = local_readings(Path(__file__).parents[1] / "promises" / "recording-format-2.wqtop")
    assert len(readings) > 200
    assert local_readings(record(tmp_path / "run", readings)) == readings
