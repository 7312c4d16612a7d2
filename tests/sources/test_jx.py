import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wqtop.sources import jx

_ESCAPES = {'"': '\\"', "'": "\\'", "\\": "\\\\", "\b": "\\b", "\f": "\\f", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
TRICKY = st.lists(st.sampled_from(["\\", "'", '"', "uffffffc3", "ud800", "é", "数", "nan", "{", "]", "\n", "\x1b"]))


def as_cctools_prints(text: str) -> bytes:
    def escaped(byte: int) -> str:
        if byte >= 0x80:
            return f"\\uffffff{byte:02x}"
        return _ESCAPES.get(chr(byte)) or (chr(byte) if chr(byte).isprintable() else f"\\u{byte:04x}")

    return f'"{"".join(map(escaped, text.encode()))}"'.encode()


def read(data: bytes) -> tuple[list[jx.Record], list[str]]:
    reply = jx.Reply(data, 100)
    return list(reply.records()), reply.faults


@given(st.text() | TRICKY.map("".join))
def test_any_text_survives_the_repair(text: str) -> None:
    assert read(b'[{"a":%b,"b":nan}]' % as_cctools_prints(text)) == ([{"a": text, "b": None}], [])


@given(st.text() | TRICKY.map("".join), st.booleans())
def test_repair_leaves_standard_json_alone(text: str, ascii_only: bool) -> None:
    assert read(json.dumps([{"a": text}], ensure_ascii=ascii_only).encode()) == ([{"a": text}], [])


def test_half_a_character_is_replaced() -> None:
    assert read(rb'[{"a":"\ud800 \uffffffc3"}]')[0] == [{"a": "\ufffd \ufffd"}]


def test_first_of_two_equal_keys_wins() -> None:
    assert read(rb'[{"address":"true","address":"claimed","\u0061ddress":"hidden"}]')[0] == [{"address": "true"}]


@pytest.mark.parametrize(
    "bad",
    [
        b'{"a":oops}',
        b'{"a":"unclosed}',
        b'{"a":[1}',
        b"17",
        b'{"a":%b}' % (b"[" * 99 + b"]" * 99),
        b'{"a":%b}' % (b"9" * 5000),
    ],
    ids=["word", "quote", "bracket", "number", "nesting", "digits"],
)
def test_bad_record_costs_only_itself(bad: bytes) -> None:
    records, faults = read(b'[\n{"n":1},\n%b,\n{"n":2}\n]' % bad)
    assert records == [{"n": 1}, {"n": 2}]
    assert [fault.partition(":")[0] for fault in faults] == ["skipped 1 record"]


def test_reply_cut_anywhere_is_known_to_be_unfinished() -> None:
    whole = b'[{"a":[1,{"b":"]}"}]},{"c":2}]'
    for length in range(1, len(whole)):
        reply = jx.Reply(whole[:length], 100)
        records = list(reply.records())
        assert records == json.loads(whole)[: len(records)]
        assert reply.unfinished, whole[:length]


def test_deep_empty_arrays_do_not_pass_for_an_empty_list() -> None:
    assert read(b"[" * 10_000 + b"]" * 10_000) == ([], ["the reply is nested deeper than 64 levels"])


def test_records_beyond_the_limit_are_named() -> None:
    assert read(json.dumps([{}] * 100).encode())[1] == []
    assert read(json.dumps([{}] * 102).encode())[1] == ["more than 100 records; the rest was not read"]
