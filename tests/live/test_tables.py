"""wqtop's tables beside those of work_queue_status and vine_status, on managers whose figures stand still."""

import csv
import json

import pytest

from tests.live.lab import DEBIAN, WQTOP, eventually, place, running

TOOLS = {"wq": "work_queue_status", "vine": "vine_status"}
# Their titles are cut to the columns' width, and INUSE follows what it measures.
TITLES = {"CORE_U": "CORE_USE", "CORE_A": "CORE_ALL", "MEM_U": "MEM_USE", "MEM_A": "MEM_ALL"}
TITLES |= {"DISK_U": "DISK_USE", "DISK_A": "DISK_ALL", "GPUS_U": "GPUS_USE", "GPUS_A": "GPUS_ALL"}
IN_USE = {"CORES": "CORES_INUSE", "MEM(GB)": "MEM_INUSE(GB)", "GPUS": "GPUS_INUSE", "DISK(GB)": "DISK_INUSE(GB)"}
ONLY_DEBIANS = {"DISK(GB)", "DISK_INUSE(GB)"}
UNKNOWN = "???"


@pytest.fixture(scope="module")
def lab(prefix):
    with running(prefix, "stages.py", "full,all-running" + ",tls" * (prefix != DEBIAN), settle=2) as lab:
        assert eventually(lambda: [one for one in lab.report().values() if not one["workers"]]) == []
        yield lab


def plain(lab):
    return [truth for truth in lab.truths if not truth["ssl"]]


def their_rows(lab, engine, flags):
    header, *lines = lab.run(f"{TOOLS[engine]} {flags}").out.replace("sleep 3600", "sleep").splitlines()
    words = header.split()
    titles = [IN_USE[words[at - 1]] if word == "INUSE" else TITLES.get(word, word) for at, word in enumerate(words)]
    rows = (zip(titles, line.replace("whole queue", "whole").split(), strict=True) for line in lines)
    return [{title: cell for title, cell in row if cell != UNKNOWN and title not in ONLY_DEBIANS} for row in rows]


def our_rows(lab, flags):
    text = lab.wqtop(f"--csv {flags}").replace("sleep 3600", "sleep").replace("whole queue", "whole")
    return list(csv.DictReader(text.splitlines()))


def assert_agree(ours, theirs):
    assert len(ours) == len(theirs)
    assert [row for row in theirs if not any(row.items() <= one.items() for one in ours)] == []


@pytest.mark.parametrize("flag", ["-Q", "-W", "-T", "-A", "-R"])
def test_table_of_one_manager_has_the_real_tools_figures(lab, flag):
    for truth in plain(lab):
        theirs = their_rows(lab, truth["engine"], f"{flag} 127.0.0.1 {truth['port']}")
        assert theirs
        assert_agree(our_rows(lab, f"{flag} {place(truth)}"), theirs)


@pytest.mark.parametrize("flags", ["-Q", "--capacity", "-Q --where 'tasks_waiting>30'", "-Q -M '.*-full'"])
def test_table_from_the_catalog_has_the_real_tools_figures(lab, flags):
    # Theirs show one engine each, and crash when asked for the capacity of a named manager.
    theirs = [row for engine in {one["engine"] for one in lab.truths} for row in their_rows(lab, engine, flags)]
    assert theirs
    assert_agree(our_rows(lab, f"--live=none {flags}"), theirs)


def test_raw_records_are_the_real_tools(lab):
    def steady(text):
        records = ({key: value for key, value in one.items() if key != "current_time"} for one in json.loads(text))
        return sorted(json.dumps(record, sort_keys=True) for record in records)

    for truth in plain(lab):
        theirs = lab.run(f"{TOOLS[truth['engine']]} -T -l 127.0.0.1 {truth['port']}").out
        assert steady(lab.wqtop(f"-T -l {place(truth)}")) == steady(theirs)


def test_watching_does_not_raise_workers_lost(lab):
    named = " ".join(map(place, lab.truths))

    def lost():
        return [one["workers_lost"] for one in json.loads(lab.wqtop("-Q -l --live=all"))]

    before = lost()
    lab.paste(f"{WQTOP} --follow -n 0.5 --live=all")
    lab.run("sleep 4")
    lab.wqtop(f"--json -C $CATALOG_HOST {named}")
    assert lost() == before == [0] * len(lab.truths)
