"""Applications end alike with and without `wqtop --run`: in status, both streams, the files left and memory."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from tests.inside.running import install
from tests.live.lab import LAB, PREFIXES

NEWEST = next(iter(PREFIXES), None)
_MORE_MEGABYTES = 12  # wqtop's own Python has about that before it becomes the command
_TIME_OR_ID = re.compile(r"\d{4}[/-]\d\d[/-]\d\d[ T][\d:.]+|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|-rnd-\w+|\[\d+]")
_WORKER = "work_queue_worker --cores=1 --workdir=$TMPDIR 127.0.0.1 9123 >/dev/null 2>&1 &"
_FILES = {
    "lib/mine.py": "print('found')",
    "flow.mf": "a:\n\tenv | cut -d= -f1 | sort > a\n\nb: a\n\tcat a > b\n",
    "flow.sh": f"#!/bin/sh\n{_WORKER}\nmakeflow -T wq -p 9123 flow.mf && cat b",
    "plain.sh": f"#!/bin/sh\nset -e\necho starting\npython3 {LAB}/twins.py tasks_print_their_environment",
    "workers.sh": f"""export PYTHONPATH=${{PYTHONPATH:-lib}} HAS_WORKER=1\npython3 -B -m mine\n{_WORKER}
        python3 {LAB}/twins.py tasks_print_their_environment""",
}


class Case(NamedTuple):
    command: str
    says: str
    """Part of its output, which shows that it did its work."""
    is_noted: bool = True
    disk: str = "4g"


def twin(name, says, **rest):
    return {name: Case(f"python3 {LAB}/twins.py {name}", says, **rest)}


CASES = {
    "parsl_wq": Case(f"python3 {LAB}/finite.py parsl wq", "0.25 ZeroDivisionError"),
    "parsl_vine": Case(f"python3 {LAB}/finite.py parsl vine", "0.25 ZeroDivisionError"),
    "dask": Case(f"python3 {LAB}/finite.py dask vine", "0.25"),
    **twin("one_worker_is_silent", "20"),
    **twin("quiet_calls", "150"),
    **twin("calls_that_print", "0"),
    **twin("signal_handler_raises", "False"),
    **twin("lists_its_folder", "[]"),
    **twin("large_output", "1"),
    **twin("chain_of_temporary_files", "30000"),
    **twin("fills_a_small_disk", "\n", is_noted=False, disk="1m"),
    **twin("tasks_print_their_environment", "WORK_QUEUE_SANDBOX"),
    "plain_wrapper": Case("./plain.sh", "WORK_QUEUE_SANDBOX"),
    "wrapper_with_workers": Case("./workers.sh", "found", is_noted=False),
    "makeflow": Case("./flow.sh", "nothing left to do", is_noted=False),
}


def observe(case, through, folder):
    (folder / "lib").mkdir()
    for name, text in _FILES.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    command = [sys.executable, LAB / "observed.py", case.disk, *through, *case.command.split()]
    environment = {"PATH": f"{NEWEST}/bin:{os.environ['PATH']}", "HOME": str(folder), "LANG": "C.UTF-8"}
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment))


@pytest.fixture(scope="module")
def runs(request, tmp_path_factory):
    """Both runs of each chosen case. They mostly wait, so they go side by side."""
    if NEWEST is None:
        pytest.skip("no CCTools: set WQTOP_CCTOOLS to its prefixes, separated by colons")
    ways = (["env"], [install(tmp_path_factory.mktemp("bin")), "--run"])
    chosen = [item.callspec.params["name"] for item in request.session.items if item.module is request.module]
    with ThreadPoolExecutor(8) as pool:
        yield {
            name: [pool.submit(observe, CASES[name], way, tmp_path_factory.mktemp(name)) for way in ways]
            for name in chosen
        }


def is_ours(file):
    return file.startswith("wqtop-run-info") or file.endswith(".wqtop-notes")


def without_ids(text):
    """File names hold times, process ids and hashes, which differ between any two runs."""
    return re.sub(r"[\da-f-]*\d[\dT:a-f-]*", "#", text)


@pytest.mark.parametrize("name", CASES)
def test_alike_with_and_without(name, runs):
    alone, through = (run.result() for run in runs[name])
    assert CASES[name].says in alone["out"], alone["err"]
    assert through["status"] == alone["status"]
    for stream in ("out", "err"):
        assert _TIME_OR_ID.sub("", through[stream]) == _TIME_OR_ID.sub("", alone[stream])
    theirs = {without_ids(file) for file in through["files"] if not is_ours(file)}
    assert theirs == set(map(without_ids, alone["files"]))
    assert any(file.endswith(".wqtop-notes") for file in through["files"]) == CASES[name].is_noted
    assert through["megabytes"] < alone["megabytes"] + _MORE_MEGABYTES
