"""What the first release with format 2 wrote and read keeps working. Its files are never regenerated.

The recording is of real managers with their logs, beside a factory and a Slurm.
"""

import json
import re
from pathlib import Path

import pytest
from msgspec import inspect

import wqtop.sources
from tests.promises.keys import typed_keys
from tests.promises.shape import shape
from wqtop.cli import main
from wqtop.model import Cause
from wqtop.sources.recording.format import KINDS, keys_of

HERE = Path(__file__).parent
RELEASE = json.loads((HERE / "release-format-2.json").read_text())
REPLAY = ["--replay", str(HERE / "recording-format-2.wqtop"), "--grace=20", "--json"]
RELEASED_SHAPE = {
    f"{path}: {fact}"
    for path, facts in (line.split(": ") for line in (HERE / "shape-format-2.txt").read_text().splitlines())
    for fact in facts.split("; ")
}
FORMAT_1 = {"catalog", "named", "summary", "lists", "trouble"}
FORMAT_2 = {*FORMAT_1, "processes", "log", "batch"}


def shape_of(name):
    return set(shape(inspect.type_info(KINDS[name].document or KINDS[name].reading), name, keys_of))


def test_its_recording_gives_the_same_verdicts_under_the_same_keys(capfd):
    assert main(REPLAY) == 0
    report = json.loads(capfd.readouterr().out)
    assert (report["schema"], report["errors"]) == (1, [])
    assert set(RELEASE["report"]) - set(typed_keys(report)) == set()
    managers = {manager["project"]: manager for manager in report["managers"]}
    assert managers.keys() == RELEASE["managers"].keys()
    for project, then in RELEASE["managers"].items():
        now = managers[project]
        findings = {f"{one['code']} {one['cause']}" if one["cause"] else one["code"] for one in now["findings"]}
        assert (now["state"], [job["id"] for job in now["batch"]["jobs"]]) == (then["state"], then["jobs"])
        assert findings >= set(then["findings"])
        assert now["tasks"].items() >= then["tasks"].items()


def test_events_keep_their_keys(capfd):
    assert main([*REPLAY, "--follow"]) == 0
    events = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    assert set(RELEASE["events"]) - set(typed_keys(events)) == set()


def test_released_keys_keep_their_types_defaults_and_words():
    assert RELEASED_SHAPE - set().union(*map(shape_of, KINDS)) == set()


def test_new_kind_takes_a_new_format():
    assert {name for name, kind in KINDS.items() if kind.version <= 1} <= FORMAT_1
    assert {name for name, kind in KINDS.items() if kind.version <= 2} <= FORMAT_2


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind.version <= 2])
def test_kind_of_a_released_format_gains_only_optional_keys(name):
    """The release would call anything else damaged. Give the kind a new version instead."""
    added = shape_of(name) - RELEASED_SHAPE
    optional = [line.partition(":")[0] for line in added if ": optional" in line]
    within_optional = tuple(path + after for path in optional for after in ":.[{")
    causes = tuple(f".cause: word {cause.value}" for cause in Cause)  # the next test has those that can be recorded
    assert {line for line in added if not line.startswith(within_optional) and not line.endswith(causes)} == set()


def test_sources_name_only_causes_that_format_2_has():
    """A cause that only a rule gives is never recorded. One that a source gives needs a new version of `log`."""
    code = "".join(path.read_text() for path in Path(wqtop.sources.__file__).parent.rglob("*.py"))
    named = {Cause[name].value for name in re.findall(r"\bCause\.([A-Z_]+)", code)}
    new = {cause for cause in named if f"log.log.rejections{{}}.cause: word {cause}" not in RELEASED_SHAPE}
    assert "memory" in named
    assert not new or KINDS["log"].version > 2
