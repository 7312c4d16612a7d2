"""A lab whose managers wait for workers from a batch system."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.live.lab import DEBIAN, LAB, PREFIXES, Lab, eventually

WORKER = {"wq": "work_queue_worker", "vine": "vine_worker"}
FACTORY = {"wq": "work_queue_factory", "vine": "vine_factory"}
SMALL = "--cores 2 --memory 2000"
_PATIENCE = 180
"""A factory acts every 30 s, on a catalog record that is up to 60 s old and may still count a worker that has left."""


class Cluster:
    """Its managers are known by engine and stage."""

    def __init__(self, lab):
        self.lab = lab
        self.ports = {(truth["engine"], truth["stage"]): truth["port"] for truth in lab.truths}

    def run(self, command):
        outcome = self.lab.run(command)
        assert outcome.status == 0, (command, outcome.out, outcome.err)
        return outcome.out

    def report(self, flags=""):
        named = " ".join(
            f"localhost:{port}" for (_, stage), port in self.ports.items() if stage in ("nameless", "parsl")
        )
        document = json.loads(self.lab.wqtop(f"--json --grace=0 --live=all -C $CATALOG_HOST {named} {flags}"))
        by_port = {manager["port"]: manager for manager in document["managers"]}
        return {key: by_port.get(port) for key, port in self.ports.items()} | {"untied": document["untied_jobs"]}

    def report_once(self, stages, holds):
        """The first report in which it holds of the managers of all those stages, or the last one tried."""
        reports = []

        def lagging():
            reports.append(report := self.report())
            return [key for key in self.ports if key[1] in stages and not (report[key] and holds(report[key]))]

        eventually(lagging, _PATIENCE)
        return reports[-1]

    def kill(self, engine, stage):
        (pid,) = (truth["pid"] for truth in self.lab.truths if (truth["engine"], truth["stage"]) == (engine, stage))
        self.run(f"kill -9 {pid}")

    def finding_once(self, engine, stage, code):
        found = {}

        def is_missing():
            found.update({one["code"]: one for one in self.report()[engine, stage]["findings"]})
            return code not in found

        assert not eventually(is_missing), found
        return found[code]


@contextmanager
def running(*, only="", inside=(), **variables):
    """With the first CCTools that has both engines. `inside` is a program to start in the lab around the agent."""
    prefix = next((prefix for prefix in PREFIXES if prefix != DEBIAN), None)
    if prefix is None:
        pytest.skip("no CCTools with both engines: set WQTOP_CCTOOLS to its prefix")
    command = [sys.executable, LAB / "lab.py", f"--stages={LAB / 'cluster.py'}", f"--only={only}", "--settle=0", "--"]
    command += [*inside, sys.executable, LAB / "agent.py"]
    environment = os.environ | {"CCTOOLS_PREFIX": prefix, "LANG": "C.UTF-8", "XDG_CONFIG_HOME": str(LAB)} | variables
    environment.pop("WQTOP_NO_LOCAL", None)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as agent:
        yield Cluster(Lab(prefix, agent))


def finding(manager):
    return manager["findings"][0]


def verdict(manager):
    return manager["state"], finding(manager)["code"], finding(manager)["cause"]
