import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.servers import FakeCatalog, FakeManager, array, closed_port, listed, summary
from tests.terminal import WQTOP
from wqtop.settings import DEMO

STUCK = {"tasks_waiting": 9}
FAILING = {"tasks_done": 8, "tasks_failed": 8}


def test_json_has_the_keys_of_the_contract(wqtop):
    with FakeManager.captured("7.16.4", "vine-category-too-big") as manager:
        report = wqtop(manager.address, "--json", "--grace=0").json
    (found,) = report["managers"]
    assert (report["schema"], report["errors"]) == (1, [])
    assert (
        found.items()
        >= {
            "project": "vine-category-too-big",
            "host": "127.0.0.1",
            "port": manager.port,
            "owner": "root",
            "engine": "vine",
            "version": "7.16.4",
            "source": "live",
            "state": "stuck",
            "workers": 1,
            "tasks": {"waiting": 20, "running": 0, "done": 0, "failed": 0, "succeeded": 0},
        }.items()
    )
    assert found["categories"][0].items() >= {"name": "assemble", "state": "stuck", "tasks": found["tasks"]}.items()
    (finding,) = found["findings"]
    assert (
        finding.items()
        >= {"code": "too-big", "category": "assemble", "tasks": 20, "resources": ["memory"], "certain": True}.items()
    )
    assert finding["advice"].endswith(f"vine_worker 127.0.0.1 {manager.port} --cores 1 --memory 64000")
    (group,) = found["explain"]["tasks"]
    assert group["ruled_out"] == {"cores": 0, "memory": 1, "disk": 0, "gpus": 0}
    assert (group["fit_if_empty"], group["room_now"], group["nearest_miss"]["short"]["memory"]) == (0, 0, 56_000)


def test_explain_sets_each_group_against_the_workers(wqtop):
    with FakeManager.captured("7.16.4", "wq-one-category-starves") as manager:
        text = wqtop(manager.address, "--explain").out
    assert "cores: rules out 1 of 1 worker" in text
    assert "1 of 1 worker would fit if empty" in text
    assert f"work_queue_factory 127.0.0.1 {manager.port} -T local" in text


def test_unknown_is_null_or_a_dash_and_never_zero(wqtop, tmp_path):
    (tmp_path / "saved").write_text('{"tasks_waiting": 3}')
    (found,) = wqtop("--file", tmp_path / "saved", "--json").json["managers"]
    assert (found["workers"], found["engine"], found["age_seconds"], found["tasks"]["running"]) == (None,) * 4
    assert "waiting 3, running -, workers -" in wqtop("--file", tmp_path / "saved").out


def test_piped_text_has_no_escapes_and_cuts_nothing(wqtop):
    name = "\x1b[2J" + "long" * 60
    with FakeManager(summary(project=name, **STUCK)) as manager:
        for flags in ([], ["-Q"], ["--explain"]):
            out = wqtop(manager.address, *flags).out
            assert "\x1b" not in out
            assert "\\x1b[2J" + "long" * 60 in out


def test_nothing_read_is_status_1_and_json_still_prints(wqtop):
    address = f"127.0.0.1:{closed_port()}"
    assert wqtop("-C", address) == (1, "", f"wqtop: {address}: connection refused\n")
    outcome = wqtop("-C", address, "--json")
    assert (outcome.status, outcome.json["errors"]) == (1, [{"source": address, "message": "connection refused"}])


def test_one_source_down_costs_only_itself(wqtop):
    with FakeManager() as manager:
        outcome = wqtop(manager.address, closed_port(), "--json")
    assert outcome.status == 0
    assert sorted(found["state"] for found in outcome.json["managers"]) == ["idle", "warning"]


@pytest.mark.parametrize(
    ("figures", "flags", "status", "start"),
    [
        ({}, [], 0, "WQTOP OK - genome idle"),
        (STUCK, ["--grace=7200"], 0, "WQTOP OK - genome pending"),
        (FAILING, [], 1, "WQTOP WARNING - genome warning: 8 of 8"),
        (STUCK, [], 2, "WQTOP CRITICAL - genome stuck: 9 tasks wait"),
        (STUCK | {"owner": "user2"}, [], 3, "WQTOP UNKNOWN - No manager of yours"),
        (STUCK | {"owner": "user2"}, ["-M", "gen.*"], 2, "WQTOP CRITICAL"),
        (STUCK, ["-M", "gen"], 3, "WQTOP UNKNOWN"),
        (STUCK, ["--grace=soon"], 3, "WQTOP UNKNOWN - argument --grace"),
        (STUCK | {"project": "a|b\nc"}, [], 2, "WQTOP CRITICAL - a/b\\nc stuck"),
    ],
)
def test_check_prints_one_line_and_exits_as_a_nagios_plugin(wqtop, figures, flags, status, start):
    with FakeCatalog(listed(summary(port=closed_port(), **figures))) as catalog:
        outcome = wqtop("--check", "-C", catalog.address, "--live=none", *flags)
    assert outcome.status == status
    assert outcome.out.startswith(start)
    assert outcome.out.count("\n") == 1


def test_check_judges_only_the_named_managers(wqtop):
    with (
        FakeManager(summary(project="fine")) as manager,
        FakeCatalog(listed(summary(port=closed_port(), **STUCK))) as catalog,
    ):
        assert wqtop("--check", manager.address, "-C", catalog.address).status == 0
    assert wqtop("--check", manager.address).status == 3


def test_demo_tells_its_story_and_reports_its_end(wqtop):
    events = [json.loads(line) for line in wqtop("--demo", "--follow", "--json").out.splitlines()]
    assert {(event["project"], event["event"]) for event in events} == {
        ("genome", "stuck"),
        ("force-fit", "stuck"),
        ("force-fit", "recovered"),
        ("classifier", "stuck"),
        ("render", "finished"),
        ("climate", "warning"),
        ("docking", "warning"),
        ("spectra", "warning"),
        ("model-search", "warning"),
    }
    states = {found["project"]: found["state"] for found in wqtop("--demo", "--json").json["managers"]}
    assert states.items() >= {"genome": "stuck", "classifier": "stuck", "skim": "busy", "render": "idle"}.items()
    assert DEMO.stat().st_size < 10**6


def test_follow_prints_an_event_as_it_happens_and_ends_on_sigterm():
    with FakeManager(summary(**STUCK)) as manager:
        manager.replies["task_status"] = b'[{"task_id":1,"state":"READY"}]'
        in_background = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"]  # as a script's `&` leaves it
        command = [*in_background, *WQTOP, manager.address, "--follow"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            line = process.stdout.readline()
            process.terminate()
            assert process.communicate(timeout=30) == ("", "")
    assert process.returncode == 143
    assert "genome is stuck" in line


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_follow_reads_the_reply_under_way_before_it_ends(number, tmp_path):
    log = tmp_path / "log"
    with FakeManager() as manager:

        def signal_and_answer(link):
            process.send_signal(number)
            time.sleep(0.1)
            link.sendall(array(manager.record))

        manager.replies["resources_status"] = signal_and_answer
        command = [*WQTOP, manager.address, "--follow", "-o", log]
        with subprocess.Popen(command) as process:
            assert process.wait(30) == 128 + number
    assert " bytes in " in log.read_text().splitlines()[0]


def test_closed_pipe_is_silent():
    reading, writing = os.pipe()
    os.close(reading)
    for flags in ([], ["--follow"], ["--json"], ["--help"]):
        done = subprocess.run(
            [*WQTOP, "--demo", *flags], stdout=writing, stderr=subprocess.PIPE, timeout=60, check=False
        )
        assert (done.returncode, done.stderr) == (0, b"")
    os.close(writing)


def test_report_never_imports_textual():
    probe = "import sys, wqtop.cli; wqtop.cli.main(['--demo', '--once']); sys.exit('textual' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", probe], capture_output=True, timeout=60, check=False)
    assert (done.returncode, b"genome" in done.stdout) == (0, True)


def test_debug_file_logs_each_request_with_its_duration(tmp_path):
    with FakeManager() as manager:
        subprocess.run([*WQTOP, manager.address, "--debug-file", tmp_path / "log"], check=True, capture_output=True)
    lines = (tmp_path / "log").read_text().splitlines()
    assert [line.split()[3] for line in lines] == [f"{request}:" for request in manager.requests]
    assert all(line.endswith(" s") for line in lines)


@pytest.mark.parametrize(("problems", "ending"), [(1, ". | "), (3, " (2 more with problems) | ")])
def test_check_counts_the_other_managers_with_problems(wqtop, problems, ending):
    stuck = [listed(summary(port=port, **STUCK)) for port in range(1, 1 + problems)]
    with FakeCatalog(*stuck, listed(summary(port=9))) as catalog:
        line = wqtop("--check", "-C", catalog.address, "--live=none").out
    assert f"{ending}stuck={problems} warning=0 waiting={9 * problems} running=0 workers=0 pending=0\n" in line
