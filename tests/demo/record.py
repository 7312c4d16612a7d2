"""Makes wqtop/demo.wqtop again, from real managers in the lab: CCTOOLS_PREFIX=DIR python tests/demo/record.py

It takes three minutes. Owners and working directories are replaced; every figure is as it was measured.
"""

import json
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from wqtop.model import CatalogReading, SummaryReading
from wqtop.model.local import ProcessesReading
from wqtop.model.log import LogReading
from wqtop.settings import DEMO
from wqtop.sources.recording import Recorder, Recording
from wqtop.sources.summary import read_record

SECONDS = 170
HERE = Path(__file__).parent
CATALOG = "127.0.0.1:9097"
USER = "user1"
OTHERS = {"skim": "user2", "model-search": "user3"}


def anonymous(found):
    record = json.loads(found.record)
    record["owner"] = OTHERS.get(record.get("project"), USER)
    if "working_dir" in record:
        record["working_dir"] = f"~/{record['project']}"
    return read_record(record)


def scrubbed(reading):
    if isinstance(reading, SummaryReading):
        return replace(reading, manager=anonymous(reading.manager))
    if isinstance(reading, LogReading):
        folder = Path(reading.log.path).parts[-5].removeprefix("vine-")
        return replace(
            reading, log=replace(reading.log, path=f"~/{folder}/vine-run-info/most-recent/vine-logs/transactions")
        )
    if isinstance(reading, CatalogReading):
        managers, factories = tuple(map(anonymous, reading.managers)), tuple(map(anonymous, reading.factories))
        return replace(reading, managers=managers, factories=factories)
    return reading


def main():
    with tempfile.TemporaryDirectory() as scratch:
        raw = Path(scratch, "raw.wqtop")
        lab = [sys.executable, HERE.parent / "lab/lab.py", "--stages", HERE / "story.py", "--settle", "3", "--"]
        watch = [
            "timeout",
            str(SECONDS),
            sys.executable,
            "-m",
            "wqtop",
            "--follow",
            "--grace=20",
            "--record",
            raw,
            "-C",
            CATALOG,
        ]
        subprocess.run([*lab, *watch], check=False)
        with closing(Recording(raw)) as recording:
            DEMO.unlink(missing_ok=True)
            with closing(Recorder(DEMO, USER, recording.start)) as recorder:
                for reading in recording.readings():
                    if not isinstance(reading, ProcessesReading):  # in the lab, the other users' are ours too
                        recorder.add(scrubbed(reading))
    DEMO.chmod(0o644)
    print(f"{DEMO.name}: {DEMO.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
