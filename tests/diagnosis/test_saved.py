"""Real records, judged with nothing else to go by."""

import json
import tarfile
from pathlib import Path

import pytest

from wqtop.ledger.ledger import Ledger
from wqtop.model import State
from wqtop.model.options import Options
from wqtop.sources.file import read_text

TESTS = Path(__file__).parent.parent
EXPECTED = json.loads((TESTS / "records" / "expected.json").read_text())
PLAINLY_UNWELL = {
    "no-workers",
    "category-too-big",
    "task-needs-gpu",
    "missing-feature",
    "blocked-host",
    "library-too-big",
}


def judged(text, grace=120):
    ledger = Ledger(Options(grace=grace), 0)
    ledger.apply(read_text(text, "saved", 0))
    return ledger.snapshot(0).managers


@pytest.mark.parametrize("name", EXPECTED)
def test_catalog_page_gets_its_expected_verdict(name):
    (status,) = judged((TESTS / "records" / name).read_text())
    seen = {
        "state": status.state.word,
        "codes": [finding.code for finding in status.findings],
        "waiting": status.tasks.waiting,
        "running": status.tasks.running,
        "categories": len(status.categories),
    }
    assert seen == {key: EXPECTED[name][key] for key in seen}, EXPECTED[name]["why"]


@pytest.mark.parametrize("grace", [0, 30])
@pytest.mark.parametrize("version", ["7.16.4", "7.10.0", "debian"])
def test_summary_alone_flags_no_healthy_manager_and_every_plainly_unwell_one(version, grace):
    with tarfile.open(TESTS / "captures" / f"{version}.tar.gz") as archive:
        replies = {member.name: archive.extractfile(member).read().decode() for member in archive}
    listed = {status.run.port: status for status in judged(replies["catalog"].partition("\n\n")[2], grace)}
    wrong = []
    for truth in json.loads(replies["truth.json"]):
        healthy = truth["state"] in ("busy", "running")
        if healthy or truth["stage"] in PLAINLY_UNWELL:
            statuses = [*judged(replies[f"{truth['engine']}-{truth['stage']}.resources_status"], grace)]
            statuses += [listed[truth["port"]]] if truth["in_catalog"] else []
            wrong += [(one.name, one.state.word, one.why) for one in statuses if (one.state < State.WARNING) != healthy]
    assert wrong == []
