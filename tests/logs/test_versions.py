"""What only some versions write. The lines are those of real runs, with shorter ids and times."""

from pathlib import Path

import pytest

from tests.logs.written import Lines, read
from wqtop.model.causes import Cause
from wqtop.model.log import Counts, Libraries, RunLog, Standstill

LOG = Lines()
JOINED = """
    0 MANAGER 4321 START 0
    0 WORKER worker-1 CONNECTION 10.0.0.1:4000
    0 WORKER worker-1 RESOURCES {"memory":[1000,"MB"],"disk":[2000,"MB"],"cores":[4,"cores"]}"""
LIBRARY_OF_7_5 = """
    0 TASK 4 WAITING default FIRST_RESOURCES 1 {"memory":[200,"MB"],"disk":[200,"MB"],"cores":[2,"cores"]}
    0 TASK 4 RUNNING worker-1  FIRST_RESOURCES {"memory":[200,"MB"],"gpus":[0,"gpus"],"cores":[2,"cores"]}
    0 LIBRARY 4 SENT worker-1"""
LIBRARY_OF_7_6 = """
    0 TASK 4 RUNNING worker-1  FIRST_RESOURCES {"memory":[200,"MB"],"gpus":[0,"gpus"],"cores":[2,"cores"]}
    0 LIBRARY 4 SENT worker-1"""
WAITS = """
    0 TASK 1 WAITING fit FIRST_RESOURCES 1 {"memory":[50,"MB"],"cores":[1,"cores"]}"""
RUNS = """
    0 TASK 1 RUNNING worker-1  FIRST_RESOURCES {"memory":[50,"MB"],"gpus":[0,"gpus"],"cores":[1,"cores"]}"""


def run(folder: Path, events: str, debug: str = "") -> RunLog:
    """Each line of the events begins with its seconds from the start."""
    notes = [LOG.debug(0).replace("vine: a note", f" {line.strip()}") for line in debug.strip().splitlines()]
    (folder / "debug").write_text(LOG.debug(0) + "".join(notes))
    timed = [line.split(maxsplit=1) for line in events.strip().splitlines()]
    return read(folder, "".join(LOG.line(float(at), text) for at, text in timed))


@pytest.mark.parametrize("sent", [LIBRARY_OF_7_5, LIBRARY_OF_7_6], ids=["7.5", "7.6"])
def test_a_library_that_is_done_as_it_starts_is_no_failed_task(tmp_path, sent):
    starts = """
    3 TASK 4 DONE UNKNOWN  -1
    3 LIBRARY 4 STARTED worker-1"""
    log = run(tmp_path, JOINED + sent + starts)
    assert (log.tasks, log.failures, log.libraries) == (Counts(), {}, Libraries(sent=1, started=1))


@pytest.mark.parametrize("sent", [LIBRARY_OF_7_5, LIBRARY_OF_7_6], ids=["7.5", "7.6"])
def test_a_library_ends_with_its_worker_though_no_line_says_so(tmp_path, sent):
    leaves = """
    10 WORKER worker-1 DISCONNECTION FAILURE
    10 WORKER worker-2 CONNECTION 10.0.0.2:4000
    10 WORKER worker-2 RESOURCES {"memory":[1000,"MB"],"disk":[2000,"MB"],"cores":[4,"cores"]}
    40 MANAGER 4321 END 40000000"""
    log = run(tmp_path, JOINED + sent + WAITS + leaves)
    assert (log.tasks, log.core_seconds.libraries) == (Counts(waiting=1), 20)
    assert log.standstill == {Standstill.LIBRARIES: 10, Standstill.NOT_DISPATCHED: 30}


def test_a_call_that_is_sent_like_a_library_in_7_10_is_still_a_task(tmp_path):
    log = run(tmp_path, JOINED + WAITS + "\n0 LIBRARY 1 SENT worker-1" + RUNS)
    assert (log.tasks, log.libraries) == (Counts(running=1), Libraries())


@pytest.mark.parametrize(("result", "exited"), [("SUCCESS  1", 1), ("LIBRARY_EXIT  -1", 1), ("UNKNOWN  -1", 0)])
def test_a_library_that_crashes_has_exited_also_before_7_9(tmp_path, result, exited):
    ends = f"""
    1 LIBRARY 4 STARTED worker-1
    1 TASK 4 RETRIEVED {result}  {{}} {{}}
    1 TASK 4 DONE {result}"""
    log = run(tmp_path, JOINED + LIBRARY_OF_7_6 + ends)
    assert (log.tasks, log.libraries) == (Counts(), Libraries(sent=1, started=1, exited=exited))


def ran(report: str, at: float = 60, result: str = "SUCCESS  0") -> str:
    return f"""{WAITS}{RUNS}
    {at} TASK 1 WAITING_RETRIEVAL worker-1
    {at} TASK 1 RETRIEVED {result}  {report}
    {at} TASK 1 DONE {result}"""


@pytest.mark.parametrize(
    ("times", "seconds"),
    [
        ('"time_worker_end":[1798200005.5,"s"],"time_worker_start":[1798200001.25,"s"]', 4.25),
        ('"time_worker_start":[1798200001,"s"],"time_worker_end":[1798200005.25,"s"]', 4.25),
        ('"time_worker_start":[0,"s"],"time_worker_end":[1798200005.25,"s"]', 60),
    ],
    ids=["7.5.0", "later", "without-a-start"],
)
def test_a_run_time_before_7_14_is_without_transfers_and_the_wait_for_the_manager(tmp_path, times, seconds):
    log = run(tmp_path, JOINED + ran(f'{{}} {{{times},"time_output_mgr":[0.000285,"s"]}}'))
    assert log.categories["fit"].run_times.median == seconds


def test_a_missing_input_is_named_before_7_9(tmp_path):
    debug = """
    notice: Couldn't access input file absent.dat: No such file or directory
    vine: Task 1 state change: WAITING (1) to RUNNING (2)"""
    log = run(tmp_path, JOINED + ran("{} {}", 0, "INPUT_MISSING  -1"), debug)
    assert [(one.cause, one.name) for one in log.failures.values()] == [(Cause.INPUT_MISSING, "absent.dat")]


def test_calls_that_come_back_before_their_library_ends_in_7_13_have_that_cause(tmp_path):
    debug = """
    vine: rx from node (10.0.0.1:4000): complete 96 1 0 0 1798200000435349 1798200000437946 4
    vine: Task 4 library lib failed"""
    comes_back = """
    3 TASK 1 WAITING_RETRIEVAL worker-1
    3 TASK 1 READY fit FIRST_RESOURCES 1 {"memory":[0,"MB"],"disk":[0,"MB"],"gpus":[0,"gpus"],"cores":[0,"cores"]}
    3 TASK 4 WAITING_RETRIEVAL worker-1
    3 TASK 4 DONE LIBRARY_EXIT  -1"""
    log = run(tmp_path, JOINED + LIBRARY_OF_7_6 + WAITS + RUNS + comes_back, debug)
    assert [(one.cause, one.name) for one in log.retries.values()] == [(Cause.LIBRARY, "lib")]


def test_taskvine_of_january_2023_is_known_by_its_cache_updates(tmp_path):
    events = """
    0 MANAGER START
    1 WORKER (null) CACHE-UPDATE . 14.5 17.5
    1 WORKER worker-1 10.0.0.1:4000  CONNECTION"""
    log = run(tmp_path, events)
    assert (log.engine, log.skipped, log.joined) == ("vine", 0, 1)


@pytest.mark.parametrize(
    ("result", "limits", "seconds", "measured"),
    [
        ("SUCCESS  0", "{}", 3.2, False),
        ("SUCCESS  1", "{}", 3.2, False),
        ("SUCCESS  0", "{}", 11.8, True),
        ("RESOURCE_EXHAUSTION  143", '{"memory":[50,"MB"]}', 0.1, True),
    ],
)
def test_tasks_that_end_before_the_monitor_looks_again_were_not_measured(tmp_path, result, limits, seconds, measured):
    used = f'{{"wall_time":[{seconds},"s"],"cpu_time":[0.01,"s"],"memory":[58,"MB"],"disk":[1,"MB"]}}'
    log = run(tmp_path, JOINED + ran(f"{limits} {used}", result=result))
    assert (log.categories["fit"].measured is not None) == measured


@pytest.mark.parametrize(("result", "recovered"), [("SUCCESS  0", 1), ("SUCCESS  1", 0)])
def test_a_recovery_task_that_lost_its_worker_can_succeed_later(tmp_path, result, recovered):
    debug = "notice: Submitted recovery task 1 (make) to re-create lost temporary file temp-rnd-a."
    replaced = """
    0 WORKER worker-1 DISCONNECTION FAILURE
    0 WORKER worker-2 CONNECTION 10.0.0.2:4000"""
    again = ran("{} {}", result=result).replace("worker-1", "worker-2")
    log = run(tmp_path, JOINED + WAITS + RUNS + replaced + again, debug)
    assert log.tasks == Counts()
    assert [(one.attempts, one.recovered, one.unfinished) for one in log.retries.values()] == [(1, recovered, 0)]
