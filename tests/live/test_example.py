"""The manual's first page, against a real manager."""

import json
import shlex
from pathlib import Path

from tests.live.lab import DEBIAN, PREFIXES, eventually, running

PAGE = Path(__file__).parents[2] / "wqtop" / "docs" / "start.md"
SCRIPT = """
import ndcctools.taskvine as vine

manager = vine.Manager(9123)
for _ in range(20):
    manager.submit(vine.Task("sleep 2", category="assemble", cores=1, memory=12000))
while not manager.empty():
    manager.wait(5)
"""
SMALL_WORKER = "vine_worker localhost 9123 --cores 4 --memory 8000 --disk 4000"


def is_too_big(manager):
    return any(finding["code"] == "too-big" for finding in manager["findings"])


def test_worked_example_shows_the_real_finding_and_its_command_fixes_the_run(tmp_path):
    prefix = next((prefix for prefix in PREFIXES if prefix != DEBIAN), None)
    page = " ".join(PAGE.read_text().replace("$ ", "").split())
    (tmp_path / "assemble.py").write_text(SCRIPT)
    with running(prefix, "stages.py", only="no-workers", settle=0) as lab:

        def manager():
            managers = json.loads(lab.wqtop("--json --grace=0"))["managers"]
            return next((one for one in managers if one["port"] == 9123), {"findings": []})

        lab.paste(f"cd {shlex.quote(str(tmp_path))} && python3 assemble.py")
        lab.paste(SMALL_WORKER)
        assert eventually(lambda: [] if is_too_big(manager()) else ["the small worker has not joined"]) == []
        finding = manager()["findings"][0]
        assert " ".join(f"{finding['summary']} {finding['advice']}".split()) in page

        lab.paste(finding["command"])
        assert eventually(lambda: [] if manager()["tasks"]["done"] else ["no task is done"]) == []
        assert manager()["state"] == "busy"
