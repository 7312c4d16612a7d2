import gzip
import json
import os
import resource
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.servers import summary
from tests.sources.readings import KEY, START, record, story
from wqtop.model import Lists, ListsReading, Reading, Resources, SummaryReading, TaskGroup
from wqtop.model.batch import BatchReading, Cluster, Job
from wqtop.model.local import LocalFactory, LocalManager, ProcessesReading
from wqtop.model.log import Departure, LogReading, RunLog, Slice, Timeline
from wqtop.sources.failure import SourceError
from wqtop.sources.recording import Recorder, Recording, patch
from wqtop.sources.summary import read_manager

STORY = story()
DOCUMENTS = st.recursive(
    st.none() | st.integers(2, 2**70) | st.text("ab0", max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab0", max_size=1), inner),
)


def comparable(readings: list[Reading]) -> list[object]:
    """The order of a record's keys is not kept."""
    return [
        (replace(one, manager=replace(one.manager, record=b"")), json.loads(one.manager.record))
        if isinstance(one, SummaryReading)
        else one
        for one in readings
    ]


def read(path: Path) -> tuple[list[object], str | None]:
    with closing(Recording(path)) as recording:
        return comparable(list(recording.readings())), recording.fault


@given(DOCUMENTS, DOCUMENTS)
def test_patch_turns_any_document_into_any_other(old: Any, new: Any) -> None:
    assert patch.apply(old, patch.diff(old, new)) == new


def test_readings_come_back_as_they_were(tmp_path: Path) -> None:
    assert read(record(tmp_path / "run", STORY)) == (comparable(STORY), None)


def test_format_1_opens_for_ever() -> None:
    with closing(Recording(Path(__file__).with_name("format-1.wqtop"))) as recording:
        readings = list(recording.readings())
    assert (recording.user, recording.fault, len(readings), readings[-1].at) == ("user1", None, 121, START + 600)
    first, lists = readings[2:4]
    assert isinstance(first, SummaryReading)
    assert isinstance(lists, ListsReading)
    assert (first.manager.project, first.manager.tasks.waiting) == ("genome", 36)
    assert [(one.phase, one.count) for one in lists.lists.groups or ()] == [("running", 4), ("waiting", 36)]
    assert [one.size.memory for one in lists.lists.workers or ()] == [8000]


def test_file_cut_at_any_byte_keeps_every_whole_reading(tmp_path: Path) -> None:
    readings, whole, cut = [STORY[0], STORY[1], STORY[3], STORY[5], STORY[-1]], tmp_path / "whole", tmp_path / "cut"
    recorder = Recorder(whole, "user1", START)
    ends = [whole.stat().st_size]
    for reading in readings:
        ends.append(ends[-1] + recorder.add(reading))
    recorder.close()
    data = whole.read_bytes()
    for length in range(len(data) + 1):
        cut.write_bytes(data[:length])
        try:
            found, fault = read(cut)
        except SourceError:
            assert length < ends[0]
            continue
        assert (found, fault) == (readings[: len(found)], None)
        assert len(found) >= sum(end <= length for end in ends[1:])


def test_recording_that_was_never_closed_is_whole(tmp_path: Path) -> None:
    script = (
        "import os, pathlib, sys; from tests.sources.readings import *\n"
        "recorder = Recorder(pathlib.Path(sys.argv[1]), '', START)\n"
        "[recorder.add(reading) for reading in story()]; os.kill(os.getpid(), 9)"
    )
    killed = subprocess.run([sys.executable, "-c", script, tmp_path / "run"], cwd=Path(__file__).parents[2])
    assert (killed.returncode, read(tmp_path / "run")) == (-9, (comparable(STORY), None))


def test_full_disk_stops_the_recording_and_keeps_what_was_written(tmp_path: Path) -> None:
    recorder, limits = Recorder(tmp_path / "run", "", START), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        for reading in STORY:
            recorder.add(reading)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (recorder.add(STORY[-1]), recorder.failure) == (0, "the recording stopped: file too large")
    recorder.close()
    found, fault = read(tmp_path / "run")
    assert (found, fault) == (comparable(STORY)[: len(found)], None)
    assert 4 < len(found) < len(STORY)


def test_recording_is_private_and_overwrites_nothing(tmp_path: Path) -> None:
    path = record(tmp_path / "run", STORY[:2])
    before = path.read_bytes()
    (tmp_path / "link").symlink_to(tmp_path / "absent")
    for taken in (path, tmp_path / "link"):
        with pytest.raises(SourceError, match="never overwrites"):
            Recorder(taken, "", START)
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (before, 0o600)


def test_reading_that_arrives_after_closing_is_dropped(tmp_path: Path) -> None:
    recorder = Recorder(tmp_path / "run", "", START)
    recorder.close()
    assert (recorder.add(STORY[0]), read(tmp_path / "run")) == (0, ([], None))


def test_absurd_figures_from_one_manager_do_not_end_the_recording(tmp_path: Path) -> None:
    absurd = read_manager(summary(tasks_waiting=2**62, huge=10**400, tiny=-(10**30), ratio=float("inf")))
    readings = [SummaryReading(START, KEY, absurd), ListsReading(START, KEY, Lists(task_cost=1e14)), STORY[2]]
    assert read(record(tmp_path / "run", readings)) == (comparable(readings), None)


def test_damage_is_named_and_what_came_before_is_kept(tmp_path: Path) -> None:
    path = record(tmp_path / "run", STORY[:2])
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()) + b'[0,"summary","x",{"record":1}]\n'))
    assert read(path) == (STORY[:2], "damaged after 0 s: a change does not match the reading before it")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not a wqtop recording"),
        (b"[]", "not a wqtop recording"),
        (gzip.compress(b'{"format":"other","version":1}\n'), "not a wqtop recording"),
        (gzip.compress(b'{"format":"wqtop recording","version":99}\n'), "written by a newer wqtop"),
    ],
    ids=["empty", "JSON", "other", "newer"],
)
def test_other_files_are_refused(data: bytes, message: str, tmp_path: Path) -> None:
    (tmp_path / "run").write_bytes(data)
    with pytest.raises(SourceError, match=message):
        Recording(tmp_path / "run")


def test_pipe_is_refused(tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(SourceError, match="a pipe"):
        Recording(tmp_path / "pipe")


@pytest.mark.parametrize(("lines", "items"), [(1, 20_000_000), (40, 400_000)])
def test_small_file_that_would_fill_the_memory_is_refused(lines: int, items: int, tmp_path: Path) -> None:
    path = record(tmp_path / "run", STORY[:2])
    padding = b"{}," * items
    bomb = b"".join(b'[0,"summary","%d",[{"record":{},"x":[%b0]}]]\n' % (n, padding) for n in range(lines))
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()) + bomb, 1))
    assert read(path)[1] == "refused after 0 s: its readings would take more than 384.0 MiB of memory"


def test_readings_of_this_machine_come_back_as_they_were(tmp_path: Path) -> None:
    run = RunLog(
        "transactions", "vine", timeline=Timeline(slices={0: Slice(waiting=3)}), departures={Departure.LOST: 1}
    )
    readings = [
        ProcessesReading(START, "processes", (LocalManager(7, "vine", "fit.py", "/home/user1"),)),
        BatchReading(START + 1, "batch", Cluster("slurm"), jobs=(Job("slurm", "12", "queued"),)),
        LogReading(START + 2, KEY, run, alive=True),
        LogReading(START + 3, KEY, replace(run, exited=True, departures={})),
    ]
    assert read(record(tmp_path / "run", readings)) == (readings, None)


def recorded(reading: Reading, tmp_path: Path) -> Any:
    path = record(tmp_path / "run", [reading])
    assert b"hunter2" not in gzip.decompress(path.read_bytes())
    return read(path)[0][0]


@pytest.mark.parametrize("name", ["--env", "--extra-options", "--wrapper", "--batch-options", "--password", "--newer"])
def test_factorys_arguments_are_not_recorded(name: str, tmp_path: Path) -> None:
    factory = LocalFactory(7, "vine", "vine_factory", ((name, "TOKEN=hunter2"),), project="fit", size=Resources(4))
    reading = recorded(ProcessesReading(START, "processes", factories=(factory,)), tmp_path)
    assert reading.factories == (replace(factory, pid=None, options=()),)


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("./fit.sh --token hunter2", "./fit.sh ..."),
        ("TOKEN=hunter2 ./fit.sh", "..."),
        ("fit<<<hunter2", "..."),
        ("./fit.sh", "./fit.sh"),
        ("", ""),
    ],
)
def test_only_the_program_of_a_task_is_recorded(command: str, kept: str, tmp_path: Path) -> None:
    group = TaskGroup("fit", "waiting", Resources(), 3, command=command)
    reading = recorded(ListsReading(START, KEY, Lists(groups=(group,))), tmp_path)
    assert reading.lists.groups == (replace(group, command=kept),)


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        (("--export=ALL,TOKEN=hunter2", "-p", "gpu"), ("--export=...", "-p", "gpu")),
        (("--export", "TOKEN=hunter2", "-A", "lab"), ("--export", "...", "-A", "lab")),
        (("-l", "h_rt=600", "-v", "TOKEN=hunter2"), ("-l", "h_rt=600", "-v", "...")),
        (("Environment = TOKEN=hunter2",), ("Environment =...",)),
    ],
)
def test_environment_in_the_sites_options_is_not_recorded(
    given: tuple[str, ...], kept: tuple[str, ...], tmp_path: Path
) -> None:
    assert recorded(BatchReading(START, "batch", Cluster("slurm", given)), tmp_path).cluster.options == kept


def test_arguments_that_a_hold_quotes_are_not_recorded(tmp_path: Path) -> None:
    held = Job("condor", "12.0", "held", reason="Failed to execute 'w.sh' with arguments hunter2: (errno=2)")
    (job,) = recorded(BatchReading(START, "batch", Cluster("condor"), jobs=(held,)), tmp_path).jobs
    assert job.reason == "Failed to execute 'w.sh' with arguments ..."


@pytest.mark.parametrize("number", [b"1e30", b"-1e30", b"-9300000000000000000"])
def test_number_that_no_clock_or_counter_holds_is_damage(number: bytes, tmp_path: Path) -> None:
    path = record(tmp_path / "run", STORY[:2])
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()) + b'[0,"lists","x",[{"clock":%b}]]\n' % number))
    assert read(path) == (STORY[:2], "damaged after 0 s: a number is out of range")


def test_skimming_keeps_the_last_two_readings_of_every_five_minutes(tmp_path: Path) -> None:
    readings = [ListsReading(START + seconds, KEY, Lists()) for seconds in range(0, 700, 50)]
    with closing(Recording(record(tmp_path / "run", readings))) as recording:
        kept = [reading.at - START for reading in recording.readings(skim_until=START + 550)]
    assert kept == [200, 250, 450, 500, 550, 600, 650]
