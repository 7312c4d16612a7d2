"""Against HTCondor's real condor_submit and condor_q, which keep their jobs in a file: it has no daemons here."""

import getpass
import os
import sys

import pytest

from tests.live.cluster import FACTORY, SMALL, WORKER, finding, running, verdict
from tests.live.lab import LAB

CURED = ("bare", "nameless", "too-big", "gpu")

pytestmark = pytest.mark.parametrize("engine", WORKER)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if "WQTOP_HTCONDOR" not in os.environ:
        pytest.skip("set WQTOP_HTCONDOR to a prefix with conda-forge's htcondor-utils")
    folder = tmp_path_factory.mktemp("condor")
    (folder / "jobs").touch()
    stand_in = f"{sys.executable} {LAB / 'condor.py'} {folder}/jobs"
    programs = {
        "condor_q": f"$WQTOP_HTCONDOR/bin/condor_q -jobads {folder}/jobs",
        "condor_submit": f"{stand_in} submit",
        "pool": stand_in,
    }
    for name, command in programs.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / name).chmod(0o755)
    # The scripts keep their files in /tmp/$USER-workers, so the name has to be this test's own.
    variables = {"PATH": f"{folder}:{os.environ['PATH']}", "USER": os.path.relpath(folder / "user", "/tmp")}
    only = ",".join([*CURED, "queued", "held", "factory"])
    with running(
        only=only, inside=["env", f"CONDOR_CONFIG={os.devnull}"], LOGNAME=getpass.getuser(), **variables
    ) as lab:
        yield lab


@pytest.fixture(scope="module")
def idle(cluster):
    for engine in WORKER:
        script = "vine_submit_workers -T condor" if engine == "vine" else "condor_submit_workers"
        cluster.run(f"{script} {SMALL} -M {engine}-queued 3")
        cluster.run(f"{script} {SMALL} -M {engine}-held 2; pool hold {engine}-held")
        cluster.lab.paste(f"{FACTORY[engine]} -T condor -w 1 -W 1 {SMALL} -M {engine}-factory")
    return cluster.report_once(["factory"], lambda manager: manager["batch"]["jobs"])


@pytest.fixture(scope="module")
def started(cluster, idle):
    advised = cluster.report("--batch-options accounting_group=lab")
    for engine in WORKER:
        for stage in CURED:
            cluster.run(finding(advised[engine, stage])["command"])
    cluster.run("pool start")
    return cluster.report_once(CURED, lambda manager: manager["tasks"]["running"])


@pytest.mark.parametrize(("stage", "starter", "count"), [("queued", "script", 3), ("factory", "factory", 1)])
def test_idle_jobs_give_queued(idle, engine, stage, starter, count):
    assert verdict(idle[engine, stage]) == ("pending", "no-workers", "queued")
    assert [job["started_by"] for job in idle[engine, stage]["batch"]["jobs"]] == [starter] * count


def test_held_jobs_give_held_and_their_release(idle, engine):
    manager = idle[engine, "held"]
    assert verdict(manager) == ("stuck", "no-workers", "held")
    assert "2 workers are held in HTCondor (via condor_hold)" in finding(manager)["summary"]
    assert finding(manager)["command"].split() == ["condor_release", *(job["id"] for job in manager["batch"]["jobs"])]


@pytest.mark.parametrize("stage", CURED)
def test_advised_job_starts_the_tasks_when_it_is_run(started, engine, stage):
    assert started[engine, stage]["tasks"]["running"], started[engine, stage]["findings"]


def test_advised_job_requests_what_the_tasks_need(cluster, started, engine):
    assert started[engine, "too-big"]["batch"]["jobs"][0]["size"]["memory"] == 64_000
    job = started[engine, "gpu"]["batch"]["jobs"][0]
    assert job["size"]["gpus"] == 1
    assert cluster.run(f"condor_q {job['id']} -af AcctGroup").strip() == "lab"
