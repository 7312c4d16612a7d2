"""The advised commands, pasted into a shell as they are."""

import json
import re
import shlex

import pytest

from tests.live.lab import DEBIAN, eventually, place, running

IPV6_CATALOGS = {"wq": "[::1]:9098", "vine": "[::1]:9198"}
DEBIAN_STAGES = (
    "no-workers,too-big,inflated,needs-gpu,needs-cores,unlisted-no-workers,dotted-name,ipv6,factory,factory-unlisted"
)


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
    truths = [truth for truth in lab.truths if not truth["stage"].startswith(("factory", "ipv6"))]
    findings = stuck_categories(lab, truths)
    commands = {truth["stage"]: findings[truth["port"]]["command"] for truth in truths}
    assert commands["inflated"].endswith(":9097 --memory 64000")
    for finding in findings.values():
        assert finding["advice"].endswith(finding["command"])
        lab.paste(finding["command"])
    assert eventually(lambda: not_started(lab, findings)) == []


def test_advised_factory_starts_the_tasks(lab):
    truths = [truth for truth in lab.truths if truth["stage"].startswith("factory")]
    findings = stuck_categories(lab, truths)
    for truth in truths:
        whom = f"-M {shlex.quote(re.escape(truth['project']))}" if truth["in_catalog"] else place(truth)
        (command,) = (line for line in lab.wqtop(f"--explain {whom}").splitlines() if "_factory " in line)
        lab.paste(command)
    assert eventually(lambda: not_started(lab, findings)) == []


def test_advised_worker_reaches_a_manager_that_is_listed_in_an_ipv6_catalog(lab):
    engines = [truth["engine"] for truth in lab.truths if truth["stage"] == "ipv6"]

    def managers():
        documents = (lab.wqtop(f"--json --grace=0 --live=all -C '{IPV6_CATALOGS[engine]}'") for engine in engines)
        return [manager for document in documents for manager in json.loads(document)["managers"]]

    listed = managers()
    assert [manager["engine"] for manager in listed] == engines != []
    for manager in listed:
        lab.paste(manager["findings"][0]["command"])
    assert eventually(lambda: [one["project"] for one in managers() if not one["tasks"]["running"]], 15) == []
