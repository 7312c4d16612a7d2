"""A bare wqtop beside real applications that have no name, with no catalog to reach."""

import json
from pathlib import Path

import pytest

from tests.live.lab import DEBIAN, LAB, PREFIXES, WQTOP, eventually, running

BARE = f"CATALOG_HOST=127.0.0.1:9 {WQTOP}"


@pytest.fixture(scope="module")
def lab(prefix):
    with running(prefix, "stages.py", "no-workers", settle=0) as lab:
        yield lab


def engines(lab):
    return ["wq"] if lab.prefix == DEBIAN else ["wq", "vine"]


def start(lab, kind, engine, command="sleep 3600"):
    """Gives its folder, once it listens."""
    folder = Path(lab.truths[0]["home"]).with_name(f"{kind}-{engine}")
    folder.mkdir()
    lab.paste(f"cd {folder}; exec python3 {LAB}/applications.py {kind} {engine} '{command}'")
    assert lab.run(f"until [ -s {folder}/port ]; do sleep 0.05; done").status == 0
    return folder


def seen(lab, folder, wqtop=BARE):
    managers = json.loads(lab.run(f"{wqtop} --json --grace=0").out)["managers"]
    return [one for one in managers if one["name"].endswith(f"({folder.name})")]


def port_of(folder):
    return int((folder / "port").read_text())


def unanswered_connections(lab, folder):
    ports = (folder / "decoys").read_text().split()
    return [int(lab.run(f"ss -Hltn sport = {port}").out.split()[1]) for port in ports]


def test_scripts_makeflow_and_dask_are_each_listed_once_and_asked(lab):
    kinds = [(kind, engine) for kind in ("script", "forked") for engine in engines(lab)] + [("threaded", "wq")]
    if lab.prefix != DEBIAN:  # whose Makeflow needs an MPI launcher
        kinds += [("makeflow", "wq"), ("makeflow", "vine"), ("dask", "vine")]
    expected = {}
    for kind, engine in kinds:
        folder = start(lab, kind, engine)
        script = "blast.mf" if kind == "makeflow" else "applications.py"
        expected[port_of(folder)] = (f"{script} ({folder.name})", engine, "live", 5)

    def differences():
        managers = json.loads(lab.run(f"{BARE} --json").out)["managers"]
        found = [
            (one["port"], (one["name"], one["engine"], one["source"], one["tasks"]["waiting"])) for one in managers
        ]
        return [(one, found) for one in expected.items() if found.count(one) != 1]

    assert eventually(differences, 15) == []


def test_manager_that_a_catalog_lists_too_is_listed_once(lab):
    managers = json.loads(lab.wqtop("--json"))["managers"]
    assert sorted(one["project"] for one in managers if one["project"]) == sorted(one["project"] for one in lab.truths)


def test_decoys_in_a_managers_process_are_never_touched(lab):
    for engine in engines(lab):
        plain, alike = start(lab, "decoy", engine), start(lab, "look-alike", engine)
        assert [one["port"] for one in seen(lab, plain)] == [port_of(plain)]
        assert [one["port"] for one in seen(lab, alike)] == [port_of(alike)]
        assert unanswered_connections(lab, plain) + unanswered_connections(lab, alike) == [0, 0, 0, 0]
    decoy = (plain / "decoys").read_text().split()[0]
    lab.run(f"python3 -c 'import socket; socket.create_connection((\"127.0.0.1\", {decoy})).close()'")
    assert unanswered_connections(lab, plain) == [1, 0, 0]  # so a touch would have shown


def test_program_that_only_imports_work_queue_is_no_manager(lab):
    assert seen(lab, start(lab, "only-imports", "wq")) == []


@pytest.mark.parametrize("kind", ["imports-and-listens", "deleted-without-log"])
def test_look_alike_in_a_process_without_a_queue_is_listed_and_never_touched(lab, kind):
    folder = start(lab, kind, "wq")
    [listed] = seen(lab, folder)
    assert (listed["port"], unanswered_connections(lab, folder)) == (None, [0])
    assert "name it: wqtop PORT" in json.dumps(listed)


def test_checks_leave_one_connection_at_a_manager_outside_wait_and_a_worker_gets_in(lab):
    engine = engines(lab)[-1]
    folder = start(lab, "outside-wait", engine)
    port, worker = port_of(folder), "vine_worker" if engine == "vine" else "work_queue_worker"
    check = f"{BARE} --check --timeout=1 {port}"

    def queued():
        return int(lab.run(f"ss -Hltn sport = {port}").out.split()[1])

    lab.run(f"for _ in 1 2 3; do {check} & {check} --no-local & done; wait")
    last = lab.run(check)
    assert (queued(), last.status > 0, "no reply to 1 earlier connection" in last.out) == (1, True, True), last.out
    lab.paste(f"cd {folder}; exec {worker} --cores=1 --workdir={folder} 127.0.0.1 {port}")
    assert eventually(lambda: [] if queued() == 2 else ["the worker has not connected"], 20) == []
    (folder / "go").touch()
    assert eventually(lambda: [] if "workers=1" in (out := lab.run(check).out) else [out], 20) == []


def test_request_is_not_taken_for_the_last_worker_that_a_manager_waits_for(lab):
    engine = engines(lab)[-1]
    folder = start(lab, "awaits-workers", engine)
    port, worker = port_of(folder), "vine_worker" if engine == "vine" else "work_queue_worker"
    lab.paste(f"cd {folder}; exec {worker} --cores=1 --workdir={folder} 127.0.0.1 {port}")
    assert eventually(lambda: [] if "workers=1" in (out := lab.run(f"{BARE} --check {port}").out) else [out]) == []
    lab.run(f"{BARE} --json {port}")
    lacks_the_setting = lab.prefix == DEBIAN
    assert [one["tasks"]["running"] for one in seen(lab, folder)] == [int(lacks_the_setting)]


def test_queue_that_has_cancelled_a_waiting_task_outlives_being_watched(lab):
    folder = start(lab, "cancels", "wq")
    for wqtop in (BARE, f"{BARE} {port_of(folder)}") * 2:
        assert [(one["source"], one["tasks"]["waiting"]) for one in seen(lab, folder, wqtop)] == [("live", 4)]


def test_look_alike_after_a_deleted_queue_is_never_touched(lab):
    folder = start(lab, "deleted", "wq")
    assert (seen(lab, folder), unanswered_connections(lab, folder)) == ([], [0])


def test_moved_log_in_a_folder_whose_name_is_not_utf8_is_read(lab):
    folder = start(lab, "logged", engines(lab)[-1])
    port, log = port_of(folder), "$(find . -name a.txt -o -name transactions)"
    lab.run(f"cd {folder} && log={log} && mv $log $log.1 && touch $log && mv {folder} {folder}$(printf '\\351')")

    def differences():
        managers = json.loads(lab.run(f"{BARE} --json").out)["managers"]
        logs = [one["log"] or "" for one in managers if one["port"] == port]
        return [] if [("\udce9" in log, log[-2:]) for log in logs] == [(True, ".1")] else [logs]

    assert eventually(differences, 15) == []


@pytest.mark.parametrize("engine", ["wq", "vine"])
@pytest.mark.parametrize("with_parsl", [one for one in PREFIXES if one != DEBIAN][:1] or [None], ids=["conda"])
def test_parsl_with_its_default_settings_is_found(with_parsl, engine):
    with running(with_parsl, "stages.py", "no-workers", settle=0) as lab:
        folder = start(lab, "parsl", engine)

        def differences():
            found = [(one["application"], one["engine"], one["port"], one["source"]) for one in seen(lab, folder)]
            return [] if found == [("parsl", engine, 9123, "live")] else [found]

        assert eventually(differences, 30) == []


def test_no_local_finds_nothing(lab):
    assert json.loads(lab.run(f"{BARE} --json --no-local").out)["managers"] == []
