"""Readings of real managers, on a made-up clock."""

from pathlib import Path

from msgspec.structs import replace

from tests.servers import captures, listed
from wqtop.model import CatalogReading, Lists, ListsReading, Named, Reading, SummaryReading, Target, Trouble
from wqtop.sources import jx
from wqtop.sources.lists import with_tasks, with_workers
from wqtop.sources.recording import Recorder
from wqtop.sources.summary import read_manager

START = 1_798_202_000
KEY = "127.0.0.1:9123"
IDENTITY = {
    "port": 9123,
    "project": "genome",
    "owner": "user1",
    "starttime": START - 3600,
    "working_dir": "/home/user1",
}


def round_of(stage: str, at: float) -> list[Reading]:
    real = captures("7.16.4")
    record = jx.decode(real[f"{stage}.resources_status"])[0] | IDENTITY
    lists = with_tasks(with_workers(Lists(), real[f"{stage}.worker_status"]), real[f"{stage}.task_status"])
    groups = tuple(replace(group, command="sleep ...") for group in lists.groups or ())  # as a recording keeps them
    lists = replace(lists, groups=groups, tasks=None, clock=at)
    return [SummaryReading(at, KEY, read_manager(record)), ListsReading(at, KEY, lists)]


def story() -> list[Reading]:
    """Ten minutes in which a manager is busy, becomes stuck, recovers and goes away."""
    other = read_manager(listed({"type": "wq_master", "project": "skim", "port": 1}) | {"lastheardfrom": START})
    readings = [
        CatalogReading(START, "catalog.example.edu:9097", START, (other,)),
        Named(START, KEY, Target("localhost", 9123)),
    ]
    for seconds in range(10, 600, 10):
        readings += round_of("vine-category-too-big" if 100 <= seconds < 400 else "vine-full", START + seconds)
    return [*readings, Trouble(START + 600, KEY, "refused", "connection refused")]


def record(path: Path, readings: list[Reading]) -> Path:
    recorder = Recorder(path, "user1", START)
    for reading in readings:
        recorder.add(reading)
    recorder.close()
    return path
