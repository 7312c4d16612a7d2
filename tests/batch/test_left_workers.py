"""Jobs that outlive their manager. Only those that can serve no other are to be cancelled."""

import pytest
from msgspec.structs import replace

from tests.batch.scene import GENOME, MACHINE, ClusterWatch, factory, job
from tests.diagnosis.scene import NOW, TARGET, queue, waiting
from wqtop.model.batch import Destination
from wqtop.model.local import LocalManager

STATE = queue([waiting(20, cores=1)])
HERE = replace(MACHINE, addresses=(TARGET.host,))


def left(*jobs, trouble="refused", seconds=200, machine=HERE, then=None, **facts):
    watch = ClusterWatch()
    watch.ask(STATE)
    watch.fail(trouble)
    watch.fail(trouble, after=seconds)
    watch.jobs(*jobs, machine=machine, **facts)
    status = watch.ask(then) if then else watch.snapshot.managers[0]
    return next((found for found in status.findings if found.code == "workers-left"), None)


def test_running_waiting_and_held_jobs_are_cancelled():
    found = left(job("running", id="7_1"), job(id="7", count=3), job("held", id="8"), job("ended", id="9"))
    assert (found.state.word, found.brief, found.command) == (
        "warning",
        "5 workers are left in Slurm",
        "scancel 7_1 7 8",
    )


def test_condor_has_its_own_command():
    assert left(job(system="condor", id="7.0"), job(system="condor", id="7.1")).command == "condor_rm 7.0 7.1"


def test_command_that_cannot_name_all_says_so():
    found = left(*(job(id=str(number)) for number in range(1, 151)))
    assert (len(found.command.split()), "the first 100 jobs" in found.advice) == (101, True)


@pytest.mark.parametrize(
    "fields",
    [
        {"destination": Destination("wq", "genome")},
        {"destination": replace(GENOME, port=9124)},
        {"destination": replace(GENOME, host="login2")},
        {"destination": replace(GENOME, host="localhost")},
        {"destination": replace(GENOME, engine="vine")},
        {"starter": "factory"},
        {"submitted": NOW + 100},
        {"submitted": None},
    ],
)
def test_job_that_may_serve_another_manager_is_spared(fields):
    assert left(job(), job(id="12", **fields)).command == "scancel 11"


@pytest.mark.parametrize(
    "facts",
    [
        {"seconds": 30},
        {"trouble": "unreachable", "seconds": 600},
        {"machine": MACHINE},
        {"then": queue([waiting(20, cores=1)], started=NOW + 100)},
        {"managers": [LocalManager(5, "wq", "fit.py", "/home", ports=(80, TARGET.port))]},
        {"factories": [factory(project=None, host="login1", port=TARGET.port)]},
    ],
    ids=["just ended", "out of reach", "on another machine", "restarted", "port taken", "factory"],
)
def test_nothing_is_cancelled_unless_the_manager_is_surely_gone(facts):
    assert left(job(), **facts) is None
