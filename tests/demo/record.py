"""Makes wqtop/demo.wqtop again, from real managers in the lab: CCTOOLS_PREFIX=DIR python tests/demo/record.py

It takes three minutes, and the prefix needs Parsl. Owners and folders are replaced; every figure is as it was measured.
Unlike other recordings, it keeps its quotes.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec.structs import replace

from wqtop.model import CatalogReading, ListsReading, SummaryReading
from wqtop.model.local import ProcessesReading
from wqtop.model.log import LogReading
from wqtop.model.quotes import OutputReading
from wqtop.model.views import ViewsReading
from wqtop.settings import DEMO
from wqtop.sources.recording import Recorder, Recording
from wqtop.sources.summary import read_record

SECONDS = 170
HERE = Path(__file__).parent
CATALOG = "127.0.0.1:9097"
USER = "user1"
OTHERS = {"skim": "user2", "model-search": "user3"}
WITH_LOCAL_WORKERS = ("climate", "variants")
KEEPING_QUOTES = """
import runpy
from wqtop.sources.recording import Recorder
Recorder.keeps_quotes = True
runpy.run_module("wqtop", run_name="__main__")
"""


def anonymous(found):
    record = json.loads(found.record)
    record["owner"] = OTHERS.get(record.get("project"), USER)
    if "working_dir" in record:
        record["working_dir"] = f"~/{record['project']}"
    return read_record(record)


def scrubbed(reading):
    if isinstance(reading, SummaryReading):
        return replace(reading, manager=anonymous(reading.manager))
    if isinstance(reading, ListsReading | LogReading | OutputReading | ViewsReading):
        text = re.sub(r"/[^\s\"]*/lab-\w+/(vine|wq)-", "~/", msgspec.json.encode(reading).decode())
        return msgspec.json.decode(text.replace(os.environ["CCTOOLS_PREFIX"], "~/env"), type=type(reading))
    if isinstance(reading, CatalogReading):
        managers, factories = tuple(map(anonymous, reading.managers)), tuple(map(anonymous, reading.factories))
        return replace(reading, managers=managers, factories=factories)
    return reading


def as_on_a_cluster(readings):
    """In the lab every process is ours and on this machine, even other users' managers and the nodes' workers."""
    projects = {}
    for reading in readings:
        if isinstance(reading, SummaryReading):
            projects[reading.source] = reading.manager.project
        is_far = isinstance(reading, ViewsReading) and projects.get(reading.source) not in WITH_LOCAL_WORKERS
        if not (is_far or isinstance(reading, ProcessesReading)):
            yield reading


def main():
    Recorder.keeps_quotes = True
    with tempfile.TemporaryDirectory() as scratch:
        raw = Path(scratch, "raw.wqtop")
        lab = [sys.executable, HERE.parent / "lab/lab.py", "--stages", HERE / "story.py", "--settle", "3", "--"]
        watch = [
            "timeout",
            str(SECONDS),
            sys.executable,
            "-c",
            KEEPING_QUOTES,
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
                for reading in as_on_a_cluster(recording.readings()):
                    recorder.add(scrubbed(reading))
    DEMO.chmod(0o644)
    print(f"{DEMO.name}: {DEMO.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
