"""Against the real Slurm that is first on the PATH.

One lab serves every test: first its node is full, then that job is cancelled.
"""

import os
import re
import shutil
import sys
import time
from pathlib import Path

import pytest

from tests.live.cluster import FACTORY, SMALL, WORKER, finding, running, verdict
from tests.live.lab import LAB, eventually

PARSL_PORT = {"wq": 9201, "vine": 9202}
SPARSE = ",".join(str(number**2) for number in range(2, 32))
PATTERNS = "%x-%u-%A-%3a-%j-%J-%N-%n-%t-%s-%%.out"

pytestmark = pytest.mark.parametrize("engine", WORKER)


def submit_as_users_do(cluster, engine):
    def at(stage):
        return f"login1 {cluster.ports[engine, stage]}"

    worker, factory = WORKER[engine], f"{FACTORY[engine]} -T slurm -w 1 -W 1"
    script = "vine_submit_workers -T slurm" if engine == "vine" else "bash $(which slurm_submit_workers)"
    # From one folder, where the second overwrites the first one's script.
    cluster.run(f"{script} {SMALL} -M {engine}-queued 3; {script} {SMALL} -M {engine}-closed -p --partition=closed 2")
    cluster.run(f"sbatch --hold --wrap '{worker} {SMALL} {at('held')}'")
    cluster.run(f"sbatch --begin now+1hour --wrap '{worker} {SMALL} {at('small')}'")
    cluster.run(f"sbatch --wrap '/nowhere/{worker} {at('dying')}'")
    cluster.run(f"sbatch --wrap '{worker} {SMALL} -M {engine}-astray -C 127.0.0.1:9'")
    cluster.run(f"sbatch --hold --wrap '{worker} -M {engine}-twin-.'")
    cluster.run(f"sbatch -a 3,5 --wrap '/nowhere/{worker} {at('dying-array')}'")
    cluster.run(f"sbatch --hold -a {SPARSE}%4 --wrap '{worker} {SMALL} {at('left')}'")
    cluster.run(f"sbatch -o '{PATTERNS}' -a 12 --wrap '{worker} {SMALL} {at('left')}'")
    cluster.run(f"sbatch --hold --wrap '{worker} {SMALL} -M {engine}-left'")
    cluster.lab.paste(f"{factory} {SMALL} {at('factory')}")
    cluster.lab.paste(f"{factory} {SMALL} -M {engine}-small-factory")
    settings = f'{{"manager-name": "{engine}-filed-factory", "cores": 2, "memory": 2000}}'
    cluster.lab.paste(f"echo '{settings}' > factory.json; {factory} -C factory.json")
    cluster.lab.paste(f"{factory} -w 2 -W 2 {SMALL} {at('busy-factory')}")
    if cluster.lab.run("python3 -c 'import parsl'").status == 0:
        cluster.ports[engine, "parsl"] = PARSL_PORT[engine]
        cluster.lab.paste(f"python3 {LAB / 'parsl_on_slurm.py'} {engine} {PARSL_PORT[engine]}")


@pytest.fixture(scope="module")
def cluster():
    if os.geteuid() or not shutil.which("slurmctld"):
        pytest.skip("needs root, and Debian's slurmctld, slurmd, slurm-client and munge")
    with running(inside=[sys.executable, LAB / "slurm.py"]) as lab:
        yield lab


@pytest.fixture(scope="module")
def full(cluster):
    cluster.run("sbatch --job-name hog --exclusive --wrap 'sleep 3600'")
    for engine in WORKER:
        submit_as_users_do(cluster, engine)
    stages = ("factory", "small-factory", "filed-factory", "busy-factory", "parsl")
    return cluster.report_once(stages, lambda manager: manager["batch"]["jobs"] and manager["tasks"]["waiting"])


CURED_BY_THE_ADVICE = ("bare", "nameless", "unsized", "tls", "too-big", "gpu", "held", "small", "small-factory")
CURED_BY_WAITING = ("queued", "factory")


def correct_the_file_and_restart(cluster, found):
    setting, file = re.match(r'Set ("memory": \d+) in (\S+), then restart', found["advice"]).groups()
    cluster.run(f"""sed -i 's/"memory": 2000/{setting}/' {file}""")
    cluster.lab.paste(found["command"])


@pytest.fixture(scope="module")
def free(cluster, full):
    """The report once the node is free, and all the advice has been pasted."""
    cluster.run("scancel --name hog")
    for engine in WORKER:
        for stage in CURED_BY_THE_ADVICE:
            paste = cluster.lab.paste if stage == "small-factory" else cluster.run
            paste(finding(full[engine, stage])["command"])
        cluster.lab.paste(full[engine, "explained"]["explain"]["tasks"][0]["factory_command"])
        cluster.lab.paste(finding(full[engine, "busy-factory"])["command"])
        correct_the_file_and_restart(cluster, finding(full[engine, "filed-factory"]))
    cluster.report_once(["busy-factory"], lambda manager: manager["tasks"]["running"] > 1)
    cluster.report_once(["astray"], lambda manager: manager["state"] == "stuck")
    stages = (*CURED_BY_THE_ADVICE, *CURED_BY_WAITING, "explained", "filed-factory")
    return cluster.report_once(stages, lambda manager: manager["tasks"]["running"])


def test_full_node_gives_queued_and_no_advice_to_submit_more(full, engine):
    manager = full[engine, "queued"]
    assert verdict(manager) == ("pending", "no-workers", "queued")
    assert "3 workers wait in Slurm (" in finding(manager)["summary"]
    assert finding(manager)["command"] is None


def test_closed_partition_gives_held_and_a_command_that_shows_why(cluster, full, engine):
    manager = full[engine, "closed"]
    assert verdict(manager) == ("stuck", "no-workers", "held")
    assert "2 workers are held in Slurm (PartitionDown)" in finding(manager)["summary"]
    assert "Reason=PartitionDown" in cluster.run(finding(manager)["command"])


def test_jobs_of_two_managers_are_not_confused(full, engine):
    counts = {stage: full[engine, stage]["batch"] for stage in ("queued", "closed", "bare")}
    assert {stage: (one["queued"], one["held"]) for stage, one in counts.items()} == {
        "queued": (3, 0),
        "closed": (0, 2),
        "bare": (0, 0),
    }


def test_job_that_fits_two_managers_excuses_neither(full, engine):
    assert {verdict(full[engine, twin]) for twin in ("twin-1", "twin-2")} == {("stuck", "no-workers", None)}
    assert [job["seeks"]["project"] for job in full["untied"] if job["engine"] == engine] == [f"{engine}-twin-."]


@pytest.mark.parametrize("starter", ["factory", "parsl"])
def test_jobs_of_a_factory_and_of_parsl_are_matched(cluster, full, engine, starter):
    if (engine, starter) not in cluster.ports:
        pytest.skip("this CCTools has no Parsl")
    assert verdict(full[engine, starter]) == ("pending", "no-workers", "queued")
    assert [job["started_by"] for job in full[engine, starter]["batch"]["jobs"]] == [starter]


def test_queued_workers_that_are_too_small_excuse_nothing(full, engine):
    assert verdict(full[engine, "small"]) == ("stuck", "no-workers", None)
    assert "2 GB of memory against 64 GB" in finding(full[engine, "small"])["summary"]


def test_request_beyond_every_node_gets_no_command(full, engine):
    assert "the largest has 1,536 GB of memory" in finding(full[engine, "beyond"])["summary"]
    assert finding(full[engine, "beyond"])["command"] is None


def test_advice_names_a_host_that_other_nodes_can_reach(full, engine):
    manager = full[engine, "nameless"]
    assert f"login1 {manager['port']}" in finding(manager)["command"]


@pytest.mark.parametrize("stage", [*CURED_BY_THE_ADVICE, *CURED_BY_WAITING, "explained", "filed-factory"])
def test_tasks_start(free, engine, stage):
    assert free[engine, stage]["tasks"]["running"], finding(free[engine, stage])["summary"]


def test_second_factory_starts_the_large_tasks_beside_the_running_one(full, free, engine):
    assert finding(full[engine, "busy-factory"])["advice"].startswith("Start a second factory")
    assert free[engine, "busy-factory"]["tasks"]["running"] > 1


def test_slurm_is_asked_for_what_the_worker_claims(free, engine):
    sizes = {stage: free[engine, stage]["batch"]["jobs"][0]["size"] for stage in ("bare", "too-big", "gpu")}
    assert (sizes["bare"]["cores"], sizes["bare"]["memory"]) == (8, 8000)
    assert (sizes["too-big"]["memory"], sizes["gpu"]["gpus"]) == (64_000, 1)


@pytest.mark.parametrize("stage", ["dying", "dying-array"])
def test_worker_that_dies_at_once_leads_to_its_output(cluster, free, engine, stage):
    found = finding(free[engine, stage])
    assert "exit code 127" in found["summary"]
    assert "not found" in cluster.run(found["command"])


def test_worker_that_runs_without_connecting_leads_to_its_output(cluster, free, engine):
    manager = free[engine, "astray"]
    assert verdict(manager) == ("stuck", "no-workers", None)
    assert "but none is connected" in finding(manager)["summary"]
    assert Path(manager["batch"]["jobs"][0]["output"]).is_file()
    cluster.run(finding(manager)["command"])


def test_sparse_array_is_counted_whole(full, engine):
    assert full[engine, "left"]["batch"]["held"] == 30 + 1


def test_every_pattern_in_the_name_of_an_output_is_filled_in(free, engine):
    (job,) = (job for job in free[engine, "left"]["batch"]["jobs"] if job["state"] == "running")
    assert Path(job["output"]).is_file()


def test_workers_of_a_killed_manager_are_cancelled_but_not_one_that_seeks_its_name(cluster, free, engine):
    jobs = free[engine, "left"]["batch"]["jobs"]
    submitted = max(job["submitted"] for job in jobs)

    def lacks_a_later_record():
        """Without one, the jobs might have been submitted after its end, for the next run."""
        manager = cluster.report("--live=none --no-local")[engine, "left"]
        return time.time() - manager["age_seconds"] < submitted + 10

    assert not eventually(lacks_a_later_record, 120)
    cluster.kill(engine, "left")
    found = cluster.finding_once(engine, "left", "workers-left")
    assert found["summary"].startswith("31 workers are left in Slurm")
    cluster.run(found["command"])
    listing = f"squeue -h -o %F -j {','.join(job['id'].partition('_')[0] for job in jobs)}"
    by_name = [job["id"] for job in jobs if job["seeks"]["project"]]
    assert not eventually(lambda: cluster.run(listing).split() != by_name)
