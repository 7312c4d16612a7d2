"""--follow beside real Work Queue runs that have one port in turn."""

import json
from pathlib import Path

import pytest

from tests.live.lab import LAB, PREFIXES, WQTOP, eventually, running


@pytest.mark.parametrize("prefix", PREFIXES[:1] or [None])
def test_each_run_on_one_port_is_told_under_its_own_name(prefix):
    with running(prefix, "stages.py", "no-workers", settle=0) as lab:
        home = Path(lab.truths[0]["home"])
        lab.paste(f"exec {WQTOP} --follow --json --grace=0 --batch=none > {home}/events")

        def untold(kind, name):
            lines = lab.run(f"cat {home}/events").out.splitlines()
            return [] if (kind, name) in [(one["event"], one["name"]) for one in map(json.loads, lines)] else [kind]

        folders = [home.with_name(name) for name in ("first", "second")]
        for folder in folders:
            folder.mkdir()
        start = f"python3 {LAB}/applications.py logged wq true & echo $! > pid; wait"
        lab.paste("; ".join(f"cd {folder}; {start}" for folder in folders))  # the second begins as the first dies
        for folder in folders:
            assert eventually(lambda folder=folder: untold("stuck", f"applications.py ({folder.name})"), 90) == []
            lab.run(f"kill -9 $(cat {folder}/pid)")
        for folder in folders:
            assert eventually(lambda folder=folder: untold("ended", f"applications.py ({folder.name})"), 90) == []
        assert len({(folder / "port").read_text() for folder in folders}) == 1
