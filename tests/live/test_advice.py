"""The advised commands, pasted into a shell as they are."""

import pytest

from tests.live.lab import DEBIAN, eventually, place, running

DEBIAN_STAGES = "no-workers,too-big,needs-gpu,needs-cores,unlisted-no-workers,dotted-name,factory,factory-unlisted"


@pytest.fixture(scope="module")
def lab(prefix):
    with running(prefix, "remedies.py", DEBIAN_STAGES if prefix == DEBIAN else "") as lab:
        yield lab


def stuck_categories(lab, truths):
    report = lab.report()
    findings = {truth["port"]: report[truth["port"]]["findings"][0] for truth in truths}
    assert [finding["code"] for finding in findings.values()] == [truth["code"] for truth in truths]
    return findings


def not_started(lab, findings):
    report = lab.report()
    return [
        f"{report[port]['project']}: {finding['advice']}"
        for port, finding in findings.items()
        if not any(one["name"] == finding["category"] and one["tasks"]["running"] for one in report[port]["categories"])
    ]


def test_advised_worker_starts_the_tasks(lab):
    findings = stuck_categories(lab, [truth for truth in lab.truths if not truth["stage"].startswith("factory")])
    for finding in findings.values():
        assert finding["advice"].endswith(finding["command"])
        lab.paste(finding["command"])
    assert eventually(lambda: not_started(lab, findings)) == []


def test_advised_factory_starts_the_tasks(lab):
    truths = [truth for truth in lab.truths if truth["stage"].startswith("factory")]
    findings = stuck_categories(lab, truths)
    for truth in truths:
        whom = f"-M {truth['project']}" if truth["in_catalog"] else place(truth)
        (command,) = (line for line in lab.wqtop(f"--explain {whom}").splitlines() if "_factory " in line)
        lab.paste(command)
    assert eventually(lambda: not_started(lab, findings)) == []
