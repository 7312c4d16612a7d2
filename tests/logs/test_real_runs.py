"""What is read from logs that real managers wrote."""

import io
import json

import msgspec
import pytest

from tests.diagnosis.logged import account_of
from tests.logs import real
from wqtop.model.causes import Cause
from wqtop.model.failures import Excess
from wqtop.model.log import Activity, Departure, RunLog
from wqtop.model.resources import Resources
from wqtop.sources.logs.debug import DebugReader
from wqtop.sources.logs.runs import find_runs

URL = "http://127.0.0.1:1/genome.tar"
BOTH = ("7.16.4/wq", "7.16.4/vine")
VINES = ("7.16.4/vine", "7.10.0/vine")
ALL = (*BOTH, "7.10.0/vine")


def cases(*rows):
    return [(f"{build}-{stage}", *rest) for builds, stage, *rest in rows for build in builds]


@pytest.mark.parametrize("name", real.names("counts.json"))
def test_counts_are_those_that_the_application_saw(name):
    log, seen = real.run_log(name), json.loads((real.folder(name) / "counts.json").read_text())
    assert {"succeeded": log.tasks.succeeded, "failed": log.tasks.failed} == seen
    assert (log.exited, log.tasks.left, log.retries) == (True, 0, {})
    assert f"{log.engine}-{log.application or 'script'}" == name.partition("/")[2]


def test_every_real_log_is_understood_adds_up_and_survives_a_recording():
    for name in real.names():
        log = real.run_log(name)
        assert (log.skipped, log.clock_steps, log.faults, log.whole, log.has_debug) == (0, 0, (), True, True), name
        assert sum(failures.tasks for failures in log.failures.values()) == log.tasks.failed, name
        assert sum(worker.succeeded for worker in log.workers.values()) == log.tasks.succeeded, name
        assert sum(group.count for group in log.groups) == log.tasks.left, name
        assert msgspec.json.decode(msgspec.json.encode(log), type=RunLog) == log, name


def test_no_secret_leaves_the_debug_log_and_no_command_but_as_a_quote():
    for name in real.names():
        log = real.run_log(name)
        assert not any(secret in msgspec.json.encode(log) for secret in (b"hunter2", b"reader:", b"sesame")), name
        assert b"sleep " not in msgspec.json.encode(msgspec.structs.replace(log, commands={})), name


@pytest.mark.parametrize(
    ("name", "cause", "exit_code", "missing", "excess"),
    cases(
        (BOTH, "missing-module", Cause.EXIT_CODE, 1, None, None),
        (BOTH, "killed-children", Cause.EXIT_CODE, 137, None, None),
        (ALL, "input-missing", Cause.INPUT_MISSING, None, "reference.fa", None),
        (["7.16.4/wq"], "url-fails", Cause.INPUT_MISSING, None, URL, None),
        (BOTH, "a-third-fail", Cause.OUTPUT_MISSING, None, "frame", None),
        (BOTH, "exhausts-memory", Cause.MEMORY, None, None, Excess("memory", 30, 85)),
        (["7.16.4/wq"], "fills-its-disk", Cause.DISK, None, None, Excess("disk", 20, 37)),
        (BOTH, "runs-too-long", Cause.TIME_LIMIT, None, None, Excess("wall_time", 3)),
        (BOTH, "misses-its-deadline", Cause.TIME_LIMIT, None, None, Excess("end")),
        (["7.10.0/vine"], "manager-disk-full", Cause.MANAGER_DISK, None, "results/2", None),
    ),
)
def test_failures_have_their_cause(name, cause, exit_code, missing, excess):
    (failures,) = real.run_log(name).failures.values()
    assert (failures.cause, failures.exit_code, failures.name, failures.excess) == (cause, exit_code, missing, excess)


@pytest.mark.parametrize(
    ("name", "cause", "what", "excess"),
    cases(
        (VINES, "url-refused", Cause.INPUT_FETCH, URL, None),
        (["7.16.4/vine"], "library-exits", Cause.LIBRARY, "naps", None),
        (["7.10.0/vine"], "library-exits", Cause.LIBRARY, None, None),
        (["7.16.4/wq"], "outgrows-memory", Cause.MEMORY, None, Excess("memory", 30, 84)),
        (["7.16.4/vine"], "outgrows-memory", Cause.MEMORY, None, Excess("memory", 30)),
        (["7.16.4/vine"], "outgrows-sandbox", Cause.DISK, None, Excess("disk", 37, 48)),
        (["7.16.4/vine"], "manager-disk-full", Cause.MANAGER_DISK, "results/10", None),
        (ALL, "fills-the-worker", Cause.WORKER_DISK, None, Excess("disk", 20, 77)),
        (ALL, "short-lived-workers", Cause.WORKER_WALL_TIME, None, Excess("wall_time", 8)),
        (ALL, "guard-too-strict", Cause.SLOW_WORKER_GUARD, None, None),
        (BOTH, "one-eviction", None, None, None),
    ),
)
def test_lost_attempts_have_their_cause(name, cause, what, excess):
    (retries,) = real.run_log(name).retries.values()
    assert (retries.cause, retries.name, retries.excess) == (cause, what, excess)


@pytest.mark.parametrize(
    ("name", "cause", "manager_has_it", "other_engine"),
    cases(
        (ALL, "worker-without-tls", Cause.TLS, True, False),
        (BOTH, "unwanted-tls", Cause.TLS, False, False),
        (ALL, "wrong-password", Cause.PASSWORD, True, False),
        (BOTH, "unwanted-password", Cause.PASSWORD, False, False),
        (ALL, "other-engine", Cause.PROTOCOL, None, True),
        (BOTH, "old-protocol", Cause.PROTOCOL, None, False),
    ),
)
def test_connections_that_were_turned_away_are_not_workers(name, cause, manager_has_it, other_engine):
    log = real.run_log(name)
    (turned,) = log.rejections.values()
    assert (turned.cause, turned.manager_has_it, turned.other_engine) == (cause, manager_has_it, other_engine)
    assert log.started <= turned.last <= log.started + 80
    assert (log.joined, log.departures) == (0, {})


@pytest.mark.parametrize(
    "name", [name for (name,) in cases((ALL, "exits-early"), (ALL, "cancels"), (BOTH, "stray-connections"))]
)
def test_an_exit_a_cancelled_task_and_a_stray_connection_are_no_setbacks(name):
    log = real.run_log(name)
    assert (log.failures, log.retries, log.rejections) == ({}, {}, {})
    assert log.tasks.cancelled == (2 if "cancels" in name else 0)


@pytest.mark.parametrize("build", ALL)
def test_an_idle_worker_is_not_lost_and_a_name_may_hold_anything(build):
    assert real.run_log(f"{build}-idles-out").departures == {Departure.IDLE: 1}
    assert list(real.run_log(f"{build}-cancels").categories) == ["a name {with} spaces é"]


@pytest.mark.parametrize("build", BOTH)
def test_a_black_hole_stands_out_among_the_workers_of_one_host(build):
    log = real.run_log(f"{build}-black-hole")
    *good, bad = sorted(log.workers.values(), key=lambda worker: worker.failed)
    assert [(worker.succeeded, worker.failed) for worker in good] == [(12, 0), (12, 0)]
    assert (bad.host, bad.succeeded, bad.failed_in_a_row) == ("node1", 0, 450)
    assert log.failures[bad.main_failure].exit_code == 127
    failing = {row for one in log.timeline.slices.values() for row in range(3) if Activity.FAILED in one.activity(row)}
    assert failing == {bad.row}


@pytest.mark.parametrize("build", VINES)
def test_libraries_are_not_tasks_and_calls_that_never_start_are_seen(build):
    healthy, stuck = real.run_log(f"{build}-function-calls"), real.run_log(f"{build}-library-never-starts")
    assert healthy.tasks.outcomes + healthy.tasks.left == 80
    assert [(one.running, one.libraries, one.unstarted) for one in healthy.connected] == [(4, 1, 0)]
    assert [(one.running, one.libraries, one.unstarted) for one in stuck.connected] == [(4, 1, 4)]
    assert [group.library for group in healthy.groups if group.phase == "waiting"] == ["naps"]


def test_use_is_reported_only_where_it_was_measured():
    assert real.run_log("7.16.4/vine-finishes").categories["count"].measured is None
    assert real.run_log("7.16.4/vine-exhausts-memory").categories["histogram"].measured.most.memory == 85


def test_a_retried_task_keeps_its_attempts():
    task = real.run_log("7.16.4/vine-outgrows-sandbox").examples[1]
    assert [(one.outcome, one.cause) for one in task.attempts] == [("lost", Cause.DISK), ("succeeded", None)]


@pytest.mark.parametrize("build", BOTH)
def test_a_manager_is_rebuilt_as_it_counts_itself(build):
    log = real.run_log(f"{build}-missing-module")
    run = account_of(log, alive=False).run
    manager, (worker,) = run.manager, run.lists.workers
    assert msgspec.structs.astuple(manager.tasks) == (260, 4, 136, 0, 0)
    assert (worker.size, worker.used.cores, worker.running) == (Resources(4, 8000, 4000), 4, 4)


@pytest.mark.parametrize("name", ["7.16.4/vine-script", "7.16.4/wq-script", "7.10.0/wq-parsl"])
def test_the_performance_log_adds_how_the_manager_spent_its_time(name):
    assert dict(real.run_log(name).manager_time)["waiting"] > 0


def test_a_task_that_makes_a_lost_file_again_is_not_the_applications():
    log = real.run_log("7.16.4/vine-loses-a-temporary-file")
    assert (sum(one.dispatched for one in log.categories.values()), log.tasks.succeeded, log.tasks.left) == (3, 2, 0)


def test_a_small_run_has_every_task_as_an_example():
    log = real.run_log("7.16.4/wq-a-third-fail")
    assert (log.all_examples, len(log.examples)) == (True, log.tasks.outcomes + log.tasks.running)


@pytest.mark.parametrize(
    "stage", ["vine-input-missing", "wq-input-missing", "vine-node-without-outputs", "vine-manager-disk-full"]
)
def test_a_phrase_of_several_lines_is_found_wherever_a_block_ends(stage):
    (run,) = find_runs(real.folder(f"7.16.4/{stage}"))
    text = run.files.debug.read_bytes()
    pid = real.run_log(f"7.16.4/{stage}").pid
    at_once, by_line = (DebugReader(pid, 0, None, None) for _ in range(2))
    at_once.read(text, newest=False)
    for line in io.BytesIO(text):
        by_line.read(line, newest=False)
    assert at_once.facts.missing or at_once.facts.leaving
    assert by_line.facts == at_once.facts
