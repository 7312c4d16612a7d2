"""Notes of `wqtop --run` in version 1 stay readable. Those beside this file have every kind, and are never changed."""

import json
import shutil
from pathlib import Path

import pytest

from wqtop.cli import main
from wqtop.model.inside import Inside, Need
from wqtop.sources.logs.reader import read_whole
from wqtop.sources.logs.runs import LogFiles


@pytest.fixture
def folder(tmp_path):
    """A copy, since only the user's own files are quoted."""
    return shutil.copytree(Path(__file__).with_name("notes-1"), tmp_path / "run")


def test_every_kind_is_read(folder):
    log = read_whole(LogFiles(folder / "transactions"))
    needs = (Need("license", 1, ("matlab",), 60, "tables"), Need("plot", 1, awaits="failed", producer=1))
    assert log.inside == Inside(needs, {"fit": 3}, ("tables",), workers_awaited=1, has_raised=True)
    assert sorted((one.cause, one.tasks) for one in log.failures.values()) == [
        ("exception", 1),
        ("exception", 1),
        ("exit-code", 1),
    ]
    assert {quote.text for quote in log.quotes} == {
        "sh: 1: blastp: not found",
        "KeyError: 'energy'",
        "ValueError: no peak",
        "LookupError: no year 2024",
    }
    assert log.commands[1].text == "blastp q.fa"
    assert log.faults == ("The notes of wqtop --run lack something (FileNotFoundError).",)


def test_ended_run_keeps_the_causes_of_its_last_moment(folder, capfd, monkeypatch):
    monkeypatch.delenv("WQTOP_NO_LOCAL", raising=False)
    assert main([str(folder), "--json"]) == 0
    (manager,) = json.loads(capfd.readouterr().out)["managers"]
    quoted = {one["cause"]: [quote["text"] for quote in one["quotes"]] for one in manager["findings"]}
    assert quoted["input-not-produced"] == ["sh: 1: blastp: not found", "blastp q.fa"]
    assert quoted["exited"] == ["LookupError: no year 2024"]
    assert "feature" in quoted
