"""What the first release with format 2 wrote and read keeps working. Its files are never regenerated.

The recording is of real managers with their logs, beside a factory and a Slurm.
"""

import json
from pathlib import Path

from tests.promises.keys import typed_keys
from wqtop.cli import main

HERE = Path(__file__).parent
RELEASE = json.loads((HERE / "release-format-2.json").read_text())
REPLAY = ["--replay", str(HERE / "recording-format-2.wqtop"), "--grace=20", "--json"]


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
