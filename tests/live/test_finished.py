"""Applications that have run to their end, opened afterwards."""

import json
from pathlib import Path

import pytest

from tests.live.lab import DEBIAN, LAB, PREFIXES, running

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
