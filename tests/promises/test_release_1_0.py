"""What release 1.0 wrote and read keeps working. The files beside this one came from it, and are never regenerated."""

import json
import shutil
from pathlib import Path

from tests.promises.keys import typed_keys
from wqtop.cli import main
from wqtop.settings import read
from wqtop.settings.flags import parser

HERE = Path(__file__).parent
RELEASE = json.loads((HERE / "release-1.0.json").read_text())
REPLAY = ["--replay", str(HERE / "recording-1.0.wqtop"), "--grace=20", "--json"]


def test_its_recording_gives_the_same_figures_under_the_same_keys(capfd):
    assert main(REPLAY) == 0
    report = json.loads(capfd.readouterr().out)
    assert (report["schema"], report["errors"]) == (1, [])
    assert set(RELEASE["report"]) - set(typed_keys(report)) == set()
    figures = {one["project"]: one["tasks"] | {"workers": one["workers"]} for one in report["managers"]}
    assert figures.keys() == RELEASE["figures"].keys()
    for project, then in RELEASE["figures"].items():
        assert figures[project].items() >= then.items()


def test_events_keep_their_keys(capfd):
    assert main([*REPLAY, "--follow"]) == 0
    events = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    assert set(RELEASE["events"]) - set(typed_keys(events)) == set()


def test_its_flags_remain():
    assert set(RELEASE["flags"]) - set(parser()._option_string_actions) == set()


def test_its_settings_file_means_the_same(tmp_path):
    (tmp_path / "wqtop").mkdir()
    shutil.copy(HERE / "config-1.0.toml", tmp_path / "wqtop" / "config.toml")
    settings = read([], {"XDG_CONFIG_HOME": str(tmp_path), "LANG": "C.UTF-8"}, terminal=True)
    options = settings.options
    assert [str(one) for one in options.catalogs] == ["catalog.example.edu:9097"]
    assert [str(one) for one in options.named] == ["login.example.edu:9123", "localhost:9124"]
    assert (options.interval, options.grace, settings.theme, settings.sort) == (5, 60, "light", "waiting")
    assert (settings.ascii, settings.mouse, settings.bell) == (True, False, True)
