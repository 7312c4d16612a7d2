from tests.fuzz.targets import TARGETS
from wqtop.sources.file import read_text


def test_stray_bracket_in_a_pasted_list_is_named_and_spares_the_other_rows() -> None:
    reading = read_text('| categories | [{"category":"a"]},{"category":"b"}] |\n| tasks_waiting | 3 |', "saved", 0)
    assert reading.managers[0].tasks.waiting == 3
    assert "damaged" in reading.faults[0]


def test_cell_that_closes_its_own_record_is_no_value() -> None:
    reading = read_text('| categories | [x]},{"a":1 |\n| tasks_waiting | 3 |', "saved", 0)
    assert (reading.managers[0].tasks.waiting, reading.managers[0].categories) == (3, ())


def test_fuzz_targets_still_run() -> None:
    for target in TARGETS.values():
        target(b'{"format":"wqtop recording","version":1,"tasks_waiting":1}\n')
