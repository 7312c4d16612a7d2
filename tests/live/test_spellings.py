"""Every cell of the table of spellings, applied to the real application."""

import json
import shlex

from tests.live.lab import DEBIAN, LAB, PREFIXES, eventually, running
from wqtop.advice.spellings import SPELLINGS

ALONE = ("function-slots", "factory-limit", "attempt-schedule-depth", "temp-replica-count")
"""Each needs a run of its own."""


def trials(rows):
    for row in rows:
        application, _, engine = row.partition("-")
        cells = SPELLINGS[row]
        parts = [{name: cells[name]} for name in ALONE if name in cells]
        for part in [{name: words for name, words in cells.items() if name not in ALONE}, *parts]:
            for one in [engine] if engine else ["vine"] if application == "dask" else ["wq", "vine"]:
                yield application, one, part


def without_effect(prefix, folder, trials):
    with running(prefix, "stages.py", "no-workers", settle=0) as lab:
        expected = {}
        for application, engine, cells in trials:
            home = folder / f"{application}-{engine}-{next(iter(cells))}"
            home.mkdir()
            expected[home / "seen"] = set(cells)
            command = shlex.join(["python3", str(LAB / "spelled.py"), application, engine, json.dumps(cells)])
            lab.paste(f"cd {home}; TMPDIR={home} {command} >part; mv part seen")
        assert eventually(lambda: [path for path in expected if not path.exists()], 600) == []
    missing = {path.parent.name: cells - set(json.loads(path.read_text())) for path, cells in expected.items()}
    return {name: cells for name, cells in missing.items() if cells}


def test_every_spelling_takes_effect(tmp_path):
    """coffea is too large to install for this, and no release up to 7.16.4 was seen to copy a temporary file."""
    prefix = next((one for one in PREFIXES if one != DEBIAN), None)
    rows = [row for row in SPELLINGS if not row.startswith("coffea")]
    possible = [trial for trial in trials(rows) if "temp-replica-count" not in trial[2]]
    assert without_effect(prefix, tmp_path, possible) == {}
