"""A running lab, seen from outside its namespaces."""

import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pytest

LAB = Path(__file__).resolve().parent.parent / "lab"
WQTOP = f"{shlex.quote(sys.executable)} -m wqtop"
DEBIAN = "/usr"
PREFIXES = [one for one in os.environ.get("WQTOP_CCTOOLS", os.environ.get("CCTOOLS_PREFIX", "")).split(":") if one]

Json = dict[str, Any]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class Lab:
    def __init__(self, prefix: str, agent: subprocess.Popen[str]) -> None:
        self.prefix = prefix
        self._agent = agent
        self.truths: list[Json] = self._answer()

    def run(self, command: str) -> Outcome:
        return self._ask(command, wait=True)

    def paste(self, command: str) -> None:
        """Leaves it running."""
        self._ask(command, wait=False)

    def wqtop(self, flags: str) -> str:
        outcome = self.run(f"{WQTOP} {flags}")
        assert outcome.status == 0, outcome.err
        return outcome.out

    def report(self, flags: str = "") -> dict[int, Json]:
        """Every manager by its port, those that no catalog lists included."""
        named = " ".join(place(truth) for truth in self.truths if not truth["in_catalog"])
        document = json.loads(self.wqtop(f"--json --grace=0 --live=all -C $CATALOG_HOST {named} {flags}"))
        return {manager["port"]: manager for manager in document["managers"]}

    def _ask(self, command: str, wait: bool) -> Outcome:
        print(json.dumps([command, wait]), file=self._agent.stdin, flush=True)
        return Outcome(*self._answer())

    def _answer(self) -> Any:
        line = self._agent.stdout.readline()
        assert line, "the lab has ended: its reason is in the captured standard error"
        return json.loads(line)


def place(truth: Json) -> str:
    return f"127.0.0.1:{truth['port']}"


def eventually(faults: Callable[[], list[str]], seconds: float = 40) -> list[str]:
    """What is still wrong when time is up."""
    deadline = time.monotonic() + seconds
    while (found := faults()) and time.monotonic() < deadline:
        time.sleep(2)
    return found


@contextmanager
def running(prefix: str | None, stages: str, only: str = "", settle: float = 4, through: str = "") -> Iterator[Lab]:
    if prefix is None:
        pytest.skip("no CCTools: set WQTOP_CCTOOLS to its prefixes, separated by colons")
    flags = [f"--stages={LAB / stages}", f"--settle={settle}", f"--only={only}", *["--engine=wq"] * (prefix == DEBIAN)]
    command = [sys.executable, LAB / "lab.py", *flags, f"--through={through}", "--", sys.executable, LAB / "agent.py"]
    environment = os.environ | {"CCTOOLS_PREFIX": prefix, "LANG": "C.UTF-8", "XDG_CONFIG_HOME": str(LAB)}
    environment.pop("WQTOP_NO_LOCAL", None)  # the lab's processes are its own
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as agent:
        yield Lab(prefix, agent)
