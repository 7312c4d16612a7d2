"""Workers in the jobs of a real Slurm, whose processes wqtop cannot see. All runs start at once, in one lab."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.live.cluster import WORKER, running
from tests.live.lab import LAB, eventually

OUT_OF_SIGHT = ["unshare", "--pid", "--fork", "--mount-proc"]
SIZE = "--cores 4 --memory 800"
HOLDS_300_MB = "python3 -Sc \"import time; data = b'x' * 300_000_000; time.sleep(3)\""
HANGS = (
    "python3 -Sc \"import socket; print('asking for a licence', flush=True); "
    "server = socket.create_server(('127.0.0.1', 0)); socket.create_connection(server.getsockname()).recv(1)\""
)
PATIENCE = 150


class Script:
    """One run of plain.py, with a worker of its own."""

    def __init__(self, cluster, folder: Path, engine, port, count, memory, command, job="-t 30"):
        self.cluster, self.folder, self.port = cluster, folder / str(port), port
        self.folder.mkdir()
        arguments = shlex.join([str(LAB / "plain.py"), engine, str(port), str(count), str(memory), command])
        cluster.lab.paste(f"cd {self.folder}; python3 {arguments} >seconds")
        worker = f"{WORKER[engine]} {SIZE} login1 {port}"
        self.job = cluster.run(f"cd {self.folder}; sbatch --parsable -c 4 --mem 800 {job} --wrap '{worker}'").strip()

    def report(self, flags="", where=None):
        found = json.loads(self.cluster.lab.wqtop(f"{where or self.port} --json --grace=0 {flags}"))
        return found["managers"][0]

    def finding(self, holds, flags="", where=None):
        """The first of which it holds, as soon as there is one."""
        found = []

        def is_missing():
            found[:] = self.report(flags, where)["findings"]
            return not any(map(holds, found))

        assert not eventually(is_missing, PATIENCE), found
        return next(filter(holds, found))

    def seconds(self):
        printed = self.folder / "seconds"
        assert not eventually(lambda: not (printed.exists() and printed.read_text()), PATIENCE)
        return float(printed.read_text().split()[-1])

    def steps(self):
        """How many steps its job has had. Slurm numbers them from 0, and asking takes one."""
        return int(self.cluster.run(f"srun --overlap --jobid {self.job} printenv SLURM_STEP_ID"))


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    if os.geteuid() or not shutil.which("slurmctld"):
        pytest.skip("needs root, and Debian's slurmctld, slurmd, slurm-client and munge")
    folder, ports = tmp_path_factory.mktemp("runs"), iter(range(9400, 9500))
    with running(only="bare", inside=[sys.executable, LAB / "slurm.py", *OUT_OF_SIGHT]) as cluster:
        yield lambda engine, *tasks, **job: Script(cluster, folder, engine, next(ports), *tasks, **job)


@pytest.fixture(scope="module")
def runs(start):
    return {
        **{engine: start(engine, 8, 200, "sleep 200", job="-t 1") for engine in WORKER},
        "all killed": start("vine", 4, 200, "sleep 200", job="-t 1"),
        "oversized": start("vine", 400, 400, "sleep 3"),
        "fitting": start("wq", 400, 400, HOLDS_300_MB),
        "hung": start("wq", 2, 200, HANGS),
        "cancelled": start("vine", 8, 200, "sleep 200"),
    }


def test_oversized_request_is_named_without_a_step_and_the_advised_size_is_faster(runs, start):
    found = runs["oversized"].finding(lambda one: one["code"] == "oversized")
    assert "reserves 400 MB" in found["summary"]
    assert "2 more would run at once" in found["summary"]
    assert [one["code"] for one in runs["oversized"].report()["findings"]] == ["oversized"]
    assert runs["oversized"].steps() == 0
    advised = int(re.search(r"set_memory\((\d+)\)", found["advice"])[1])
    before, after = (start("vine", 8, memory, "sleep 3") for memory in (400, advised))
    assert after.seconds() < 0.75 * before.seconds()


def test_fitting_request_is_left_alone(runs):
    assert not eventually(lambda: runs["fitting"].report()["tasks"]["succeeded"] < 14, PATIENCE)
    manager = runs["fitting"].report()
    assert manager["categories"][0]["used"]["memory"] > 300
    assert [one["code"] for one in manager["findings"]] == ["workers-full"]


def test_cancelled_job_is_named(runs):
    script = runs["cancelled"]
    script.finding(lambda one: one["code"] == "workers-full")
    script.cluster.run(f"scancel {script.job}")
    found = script.finding(lambda one: one["cause"] == "worker-ended" and "cancelled" in one["summary"])
    assert f"job {script.job} was cancelled in Slurm" in found["summary"]


def test_look_shows_the_last_line_of_a_hung_task(runs):
    script = runs["hung"]
    assert not [view for view in script.report()["processes"] if view["role"] == "task"]
    assert script.steps() == 0
    found = script.finding(lambda one: one["code"] == "stalled", "--look")
    assert "the connection to 127.0.0.1" in found["summary"]
    assert found["quotes"][0]["text"] == "asking for a licence"


@pytest.mark.parametrize("engine", WORKER)
def test_time_limit_is_named_and_the_advised_job_is_longer(runs, engine):
    script = runs[engine]
    found = script.finding(lambda one: "time limit of 60 s" in one["summary"])
    assert found["cause"] == "worker-wall-time"
    assert not re.search("exit|command fail", json.dumps(script.report()["findings"]))
    job = script.cluster.run(f"cd {script.folder}; {found['command']}").split()[-1]
    assert not eventually(lambda: not script.report()["tasks"]["running"], PATIENCE)
    assert script.cluster.run(f"squeue -h -o %l -j {job}").split()[0] == "1:00:00"


def test_folder_of_an_ended_run_names_the_time_limit(runs):
    script = runs["all killed"]
    found = script.finding(lambda one: "at its time limit" in one["summary"], where=script.folder)
    assert "sbatch -t 60" in found["advice"]
