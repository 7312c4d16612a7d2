import pytest
from msgspec.structs import replace

from tests.batch.scene import MACHINE, NOW, SLURM, factory, job
from wqtop.model import Resources
from wqtop.model.batch import BatchReading, Destination
from wqtop.model.local import ProcessesReading
from wqtop.run.job_matching import Candidate, is_here, match_jobs

MANAGERS = (
    Candidate("here", "wq", "genome", ("127.0.0.1",), 9123),
    Candidate("there", "wq", "genome2", ("10.0.0.2", "login2.example.org"), 9123),
    Candidate("vine", "vine", "genome", ("10.0.0.2",), 9124),
)


def owners(*jobs, factories=()):
    processes = ProcessesReading(NOW, "processes", factories=tuple(factories))
    ties = match_jobs(BatchReading(NOW, "batch", SLURM, MACHINE, jobs), processes, MANAGERS)
    found = {one.id: manager.key for manager in MANAGERS for one in ties.of(manager.key).jobs}
    assert {one.id for one in ties.unmatched} == {one.id for one in jobs} - found.keys()
    return [found.get(one.id) for one in jobs]


@pytest.mark.parametrize(
    ("destination", "owner"),
    [
        (Destination("wq", "genome"), "here"),
        (Destination("vine", "genome"), "vine"),
        (Destination("wq", "gen.*[[:digit:]]"), "there"),
        (Destination("wq", None, "login1.example.org", 9123), "here"),
        (Destination("wq", None, "localhost", 9123), "here"),
        (Destination("wq", None, "login1-ib", 9123, "10.0.0.9"), "here"),
        (Destination("wq", None, "LOGIN2", 9123), "there"),
        (Destination("wq", None, "login2.example.com", 9123), None),
        (Destination("wq", None, "login1", 9124), None),
        (Destination("wq", "genome.*"), None),
        (Destination("wq", "geno"), None),
        (Destination("wq", "("), None),
        (Destination("wq", "((a{999}){999}){999}"), None),
        (Destination("wq"), None),
    ],
)
def test_job_belongs_to_the_one_manager_that_its_worker_would_find(destination, owner):
    assert owners(job(destination=destination)) == [owner]


def factory_job(name, memory):
    return job(id=name, destination=Destination(), folder="/home/scratch", size=Resources(1, memory))


def test_factorys_job_is_tied_by_its_folder_while_the_factory_runs():
    assert owners(factory_job("1", 8000), factories=[factory()]) == ["here"]
    assert owners(factory_job("1", 8000), factories=[factory(scratch="/elsewhere")]) == [None]


def test_factories_in_one_folder_are_told_apart_by_size_or_age_or_not_at_all():
    other = factory(project="genome2")
    larger, later = replace(other, size=Resources(memory=9000)), replace(other, started=NOW)
    assert owners(factory_job("1", 8000), factory_job("2", 9000), factories=[factory(), larger]) == ["here", "there"]
    assert owners(factory_job("1", 8000), factories=[factory(), later]) == ["here"]
    assert owners(factory_job("1", 8000), factories=[factory(), other]) == [None]


@pytest.mark.parametrize(
    ("host", "here"),
    [("127.0.1.1", True), ("::1", True), ("localhost", True), ("10.0.0.9", True), ("127.example.org", False)],
)
def test_loopback_in_any_spelling_is_this_machine(host, here):
    assert is_here(host, ("10.0.0.9",)) == here
