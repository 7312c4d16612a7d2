"""Logs that real CCTools wrote: the stages of `tests/lab/field.py` and `causes.py`, and the runs of `finished.py`.

The runs of `slow.py` are named as in `slow-7.16.4/vine-download`.

A run is named as in `7.16.4/vine-black-hole`. Its folder has `truth.json` if it is a stage, else `counts.json`.
"""

import json
import os
import tarfile
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from tests.logs.capture import ARCHIVE
from wqtop.model.log import RunLog
from wqtop.sources.logs.reader import read_whole
from wqtop.sources.logs.runs import find_runs


@cache
def _unpacked() -> tempfile.TemporaryDirectory[str]:
    scratch = tempfile.TemporaryDirectory(prefix="wqtop-logs-")
    for packed in ARCHIVE.parent.glob("*.tar.xz"):
        with tarfile.open(packed) as archive:
            for member in archive:
                path = Path(scratch.name, member.name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.mkdir() if member.isdir() else path.write_bytes(archive.extractfile(member).read())
                os.utime(path, (0, 0))
    return scratch


def folder(name: str) -> Path:
    """Shared by all tests: copy it to change it."""
    return Path(_unpacked().name, name)


def names(marker: str = "truth.json") -> list[str]:
    return sorted(str(path.parent.relative_to(folder(""))) for path in folder("").glob(f"*/*/{marker}"))


def truth(name: str) -> dict[str, Any]:
    return json.loads((folder(name) / "truth.json").read_text())


@cache
def run_log(name: str) -> RunLog:
    return only_run_in(folder(name))


def only_run_in(path: Path) -> RunLog:
    (run,) = find_runs(path)
    return read_whole(run.files, run.span)
