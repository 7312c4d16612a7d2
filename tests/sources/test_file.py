import json
from collections.abc import Callable
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.servers import array, captures, listed, summary
from wqtop.model import FileReading
from wqtop.sources.file import read_file, read_text

RECORDS = Path(__file__).parents[1] / "records"
EXPECTED = json.loads((RECORDS / "expected.json").read_text())
SAVED: dict[str, Callable[[str], str]] = {
    "as it is": lambda text: text,
    "with CRLF": lambda text: text.replace("\n", "\r\n"),
    "with a byte-order mark": lambda text: "\ufeff" + text,
    "under a title": lambda text: "Catalog: login.example.edu [manager] 2024\n\n" + text,
    "between prompts": lambda text: f"[user@login ~]$ cat saved\n{text}\n[user@login ~]$ \n",
    "indented": lambda text: "    " + text.replace("\n", "\n    "),
}
PASTED = SAVED | {
    "with tabs": lambda text: "\n".join(line.strip("| ").replace(" | ", "\t") for line in text.splitlines()),
    "with blank lines": lambda text: text.replace("\n", "\n\n"),
}


def read(text: str, folder: Path) -> FileReading:
    (folder / "saved").write_bytes(text.encode())
    return read_file(str(folder / "saved"), 0)


@pytest.mark.parametrize("form", PASTED)
@pytest.mark.parametrize("name", EXPECTED)
def test_detail_page_reads_the_same_however_it_was_pasted(name: str, form: str, tmp_path: Path) -> None:
    reading = read(PASTED[form]((RECORDS / name).read_text()), tmp_path)
    (manager,) = reading.managers
    figures = (manager.tasks.waiting, manager.tasks.running, len(manager.categories))
    assert figures == tuple(EXPECTED[name][key] for key in ("waiting", "running", "categories"))
    assert (reading.faults, reading.managers) == ((), read_file(str(RECORDS / name), 0).managers)


@pytest.mark.parametrize("name", ["every-task-fails.txt", "never-a-worker.txt", "workers-come-and-go.txt"])
def test_part_of_a_page_gives_the_same_figures_or_none(name: str) -> None:
    rows = (RECORDS / name).read_text().splitlines()
    parts = [part for cut in range(len(rows)) for part in (rows[:cut], rows[cut:])]
    found = {manager.tasks.waiting for part in parts for manager in read_text("\n".join(part), name, 0).managers}
    assert found - {None} == {EXPECTED[name]["waiting"]}


def test_page_that_went_through_a_spreadsheet_keeps_its_categories() -> None:
    (manager,) = read_text('categories\t"[{""category"":""fit"",""tasks_waiting"":3}]"', "saved", 0).managers
    assert [(one.name, one.tasks.waiting) for one in manager.categories] == [("fit", 3)]


def test_category_list_that_was_cut_short_says_so() -> None:
    reading = read_text((RECORDS / "categories-only.txt").read_text()[:1000], "saved", 0)
    assert len(reading.managers[0].categories) == 2
    assert "cut short" in reading.faults[0]


def test_each_of_two_pages_keeps_its_own_address() -> None:
    page = "name\thost{0}\naddress\t10.0.0.{0}\ntasks_waiting\t{0}\nname\tclaimed\nport\t9123\n"
    managers = read_text(page.format(1) + page.format(2), "saved", 0).managers
    assert [(one.host, one.key, one.tasks.waiting) for one in managers] == [
        ("host1", "10.0.0.1:9123", 1),
        ("host2", "10.0.0.2:9123", 2),
    ]


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("indent", [None, 2])
def test_json_reads_the_same_however_it_was_saved(form: str, indent: int | None, tmp_path: Path) -> None:
    records = json.loads(captures("7.16.4")["wq-full.resources_status"])
    for saved in (records, records[0]):
        reading = read(SAVED[form](json.dumps(saved, indent=indent)), tmp_path)
        assert ([one.tasks.waiting for one in reading.managers], reading.faults) == ([36], ())


def test_catalog_reply_is_read_with_its_headers_and_escapes() -> None:
    reading = read_text(captures("7.16.4")["catalog"].decode(), "saved", 0)
    assert "wq-lab's-[red]run[/]" in {manager.project for manager in reading.managers}
    assert reading.faults == ()


def test_replies_saved_one_after_another_are_all_read() -> None:
    text = b"".join(array(listed(summary(port=port))) for port in (1, 2)).decode()
    assert [manager.port for manager in read_text(text, "saved", 0).managers] == [1, 2]


@pytest.mark.parametrize("data", [b"", b"hello", b"[]", array(summary()).decode().encode("utf-16"), b"[" * 99])
def test_file_without_a_record_says_so(data: bytes, tmp_path: Path) -> None:
    (tmp_path / "saved").write_bytes(data)
    reading = read_file(str(tmp_path / "saved"), 0)
    assert (reading.managers, len(reading.faults)) == ((), 1)


def test_folder_is_named_as_such(tmp_path: Path) -> None:
    assert read_file(str(tmp_path), 0).faults == ("is a directory",)


@pytest.mark.parametrize("gap", [" |", "\n|"])
def test_list_that_a_spreadsheet_quoted_with_its_padding_is_read(gap: str) -> None:
    page = f'| categories{gap}" [{{""category"":""fit"",""tasks_waiting"":3}}] "|'
    assert read_text(page, "page", 0).managers[0].tasks.waiting == 3


def test_page_without_one_readable_count_is_refused_rather_than_idle() -> None:
    reading = read_text("| categories | Remarks |", "page", 0)
    assert (reading.managers, len(reading.faults)) == ((), 1)


@pytest.mark.parametrize("saved", SAVED)
def test_catalogs_text_format_reads_as_its_json_does(saved: str, tmp_path: Path) -> None:
    text, as_json = ((RECORDS / f"query.{form}").read_text() for form in ("text", "json"))

    def figures(reading: FileReading) -> object:
        return [replace(manager, record=b"") for manager in reading.managers], reading.faults

    assert len(read(as_json, tmp_path).managers) == 2
    assert figures(read(SAVED[saved](text), tmp_path)) == figures(read(as_json, tmp_path))
