#!/usr/bin/env python3
"""Record the lab's workloads again, one file for each: `record.py [FOLDER]`, about four minutes.

Run it with the Python that has wqtop. CCTOOLS_PREFIX needs dask-core beside ndcctools 7.16.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from wqtop.model import CatalogReading, ListsReading, Manager, Reading, SummaryReading
from wqtop.sources.recording import Recorder, Recording

LAB = Path(__file__).resolve().parent.parent / "lab"
SECONDS = 180
USER = "user1"
# Managers start one after another, so those whose story is soon over come last.
WORKLOADS = (
    "password,named-foreman,wrong-engine,bad-url,bad-url-fails,library-raises,library-crashes,worker-killer,"
    "slow-application,bursty-application,second-wave,stopped-worker,makeflow,dask,function-calls,exhaust-once,"
    "exits,killed,instant"
)
_PATH = re.compile(r"(?<![\w:/.])(?:/[\w.+-]+)+/")


def anonymous(record: bytes) -> bytes:
    fields = json.loads(_PATH.sub("/lab/", record.decode()))
    return json.dumps(fields | {"owner": USER}).encode()


def share(readings: Iterable[Reading], project: str) -> Iterable[Reading]:
    """What concerns one manager and its foremen, without this machine's paths and user."""

    def ours(manager: Manager) -> bool:
        return manager.project in (project, f"{project}-rack")

    readings = list(readings)
    keys = {one.key for reading in readings for one in getattr(reading, "managers", ()) if ours(one)}
    for reading in readings:
        match reading:
            case CatalogReading():
                factories = (one for one in reading.factories if json.loads(one.record).get("project_regex") == project)
                yield replace(
                    reading,
                    managers=tuple(replace(one, record=anonymous(one.record)) for one in reading.managers if ours(one)),
                    factories=tuple(replace(one, record=anonymous(one.record)) for one in factories),
                )
            case _ if reading.source not in keys:
                continue
            case SummaryReading(manager=manager):
                yield replace(reading, manager=replace(manager, record=anonymous(manager.record)))
            case ListsReading(lists=lists) if lists.groups:
                groups = tuple(replace(one, command=_PATH.sub("/lab/", one.command)) for one in lists.groups)
                yield replace(reading, lists=replace(lists, groups=groups))
            case _:
                yield reading


def watch(folder: Path) -> None:
    truths = json.loads(Path(os.environ["LAB_TRUTH"]).read_text())
    named = [f"127.0.0.1:{truth['port']}" for truth in truths]
    with tempfile.TemporaryDirectory() as scratch:
        whole = Path(scratch, "whole")
        flags = ["--follow", "--live=all", "-C", os.environ["CATALOG_HOST"], "--record", str(whole)]
        with subprocess.Popen([sys.executable, "-m", "wqtop", *flags, *named]) as wqtop:
            time.sleep(SECONDS)
            wqtop.kill()  # a recording is whole up to its last reading
        recording = Recording(whole)
        readings = list(recording.readings())
    for truth in truths:
        path = folder / f"{truth['project']}.wqtop"
        path.unlink(missing_ok=True)
        recorder = Recorder(path, USER, recording.start)
        for reading in share(readings, truth["project"]):
            recorder.add(reading)
        recorder.close()


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent).resolve()
    if "LAB_TRUTH" in os.environ:
        return watch(folder)
    lab = [LAB / "lab.py", "--stages", LAB / "workloads.py", "--only", WORKLOADS, "--settle", "0"]
    subprocess.run([sys.executable, *lab, "--", sys.executable, Path(__file__).resolve(), folder], check=True)


if __name__ == "__main__":
    main()
