"""Applications that have run to their end, opened afterwards."""

import json
from pathlib import Path

import pytest

from tests.live.lab import DEBIAN, LAB, PREFIXES, eventually, running

RECENT = [prefix for prefix in PREFIXES if prefix != DEBIAN]  # Debian's logs are older than 2023


@pytest.fixture(scope="module", params=RECENT, ids=lambda prefix: Path(prefix).name)
def lab(request):
    with running(request.param, "stages.py", "no-workers", settle=0) as lab:
        yield lab


@pytest.mark.parametrize("engine", ["wq", "vine"])
@pytest.mark.parametrize("kind", ["script", "makeflow"])
def test_a_finished_run_gives_the_counts_that_its_application_saw(lab, tmp_path, kind, engine):
    outcome = lab.run(f"cd {tmp_path} && PATH={lab.prefix}/bin:$PATH python3 {LAB / 'finished.py'} {kind} {engine}")
    assert outcome.status == 0, outcome.err
    (manager,) = json.loads(lab.wqtop(f"--json --file {tmp_path}"))["managers"]
    seen = json.loads((tmp_path / "counts.json").read_text())
    assert manager["run"]["tasks"] == seen | {"cancelled": 0, "left": 0}
    assert {(one["exit_code"], one["tasks"]) for one in manager["failures"]} == {(3, 2), (127, 1)}
    assert (manager["engine"], manager["run"]["ending"]) == (engine, "exited")
    assert manager["run"]["rules"] == ({"complete": 9, "failed": 3, "left": 0} if kind == "makeflow" else None)


def start_makeflow(lab, folder, engine):
    (folder / "port").unlink(missing_ok=True)
    lab.paste(f"cd {folder}; echo $$ >pid; exec nice makeflow -T {engine} -Z port --retry-count=0 flow.mf")
    assert lab.run(f"until [ -s {folder}/port ]; do sleep 0.05; done").status == 0
    worker = "vine_worker" if engine == "vine" else "work_queue_worker"
    lab.paste(f"cd {folder}; exec {worker} --single-shot --cores=1 --memory=500 --disk=500 127.0.0.1 $(cat port)")


@pytest.mark.parametrize("engine", ["wq", "vine"])
def test_makeflow_that_hangs_behind_a_failed_rule_is_stuck_until_the_advice_is_taken(lab, tmp_path, engine):
    flow = tmp_path / "flow.mf"
    flow.write_text("a:\n\ttouch a\nb: a\n\texit 3\nc: b\n\ttouch c\n")

    def differs_from(state, ending, complete):
        newest = json.loads(lab.wqtop(f"--json --grace=0 --file {tmp_path}"))["managers"][0]
        seen = (newest["state"], newest["run"]["ending"], (newest["run"]["rules"] or {}).get("complete"))
        return [] if seen == (state, ending, complete) else [seen]

    start_makeflow(lab, tmp_path, engine)
    assert eventually(lambda: differs_from("stuck", "running", 1), 90) == []
    lab.run(f"kill -INT $(cat {tmp_path}/pid)")
    assert eventually(lambda: differs_from("warning", "exited", 1), 90) == []
    flow.write_text(flow.read_text().replace("exit 3", "touch b"))
    start_makeflow(lab, tmp_path, engine)
    assert eventually(lambda: differs_from("idle", "exited", 3), 90) == []
