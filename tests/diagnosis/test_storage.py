"""TaskVine's temporary files and caches, its max-workers, and the times in an account."""

import re

import pytest

from tests.diagnosis.logged import account_of, read
from tests.diagnosis.scene import Watch, first, found, queue, report, running, verdict, waiting, worker
from tests.logs import real
from tests.logs.test_stated_causes import LOG, WORKER
from tests.logs.test_stated_causes import read as read_logs
from tests.logs.written import START, Lines
from tests.logs.written import read as read_transactions
from wqtop.explain.account import sections
from wqtop.model import Lists, Resources
from wqtop.sources.fragile import counted_summary
from wqtop.sources.logs.reader import read_whole
from wqtop.sources.logs.runs import find_runs
from wqtop.sources.summary import read_manager

MB = 2**20
UNITS = {"d": 86_400, "h": 3600, "min": 60, "s": 1}


def told(log):
    return "\n".join(line for section in sections(account_of(log, False)) for line in section.lines)


def judged(log, at, state=None):
    watch = Watch(grace=30)
    watch.now = START + at
    if state:
        watch.ask(state, after=0)
    return read(log, watch)


def evicted(folder, times, then=lambda at: "", reason="FAILURE"):
    """Task 1 makes a file for task 2, whose worker is lost so many times, every 20 s."""
    lines = LOG.submit(0, 1, "make") + LOG.submit(0, 2, "use") + LOG.join(1, 0) + LOG.run(1, 1, 0) + LOG.finish(2, 1, 0)
    lines, said = lines + LOG.run(3, 2, 0), []
    for turn in range(1, times + 1):
        at, task = 20 * turn, 2 + turn
        lines += LOG.leave(at, turn - 1, reason)
        lines += LOG.submit(at, 2, "use") + LOG.join(at, turn) + LOG.submit(at, task, "make")
        lines += LOG.run(at, task, turn) + LOG.finish(at + 2, task, turn, 2) + LOG.run(at + 3, 2, turn)
        said.append((at, f"Submitted recovery task {task} (a\nb) to re-create lost temporary file temp-rnd-a."))
    return read_logs(folder, lines + then(20 * times), *said)


def test_recovery_tasks_are_not_the_users(tmp_path):
    log, state = evicted(tmp_path, 3), queue([running(1)], [worker(tasks=1)], "vine", succeeded=4, recoveries=3)
    assert judged(log, 65, state).tasks.succeeded == report(state).tasks.succeeded == 1
    assert "3 tasks had to run again" in told(log)


def cached(folder, *later, end="", greeting="TaskVine version 7.16.4 FINAL"):
    """Files of 3,900 MB on a worker of 4,000 MB, and from the second 2 on a task that needs 500 MB."""
    said = [(0, greeting), (1, f"tx to {WORKER}: puturl http://data/genome.fa url-rnd-a 1 0 0644 X")]
    sizes = {"url-rnd-a": 3000, "temp-rnd-a": 400, "temp-rnd-b": 500}
    said += [(1, f"rx from {WORKER}: cache-update {name} 1 1 {size * MB} 0 5 6 X") for name, size in sizes.items()]
    return read_logs(folder, LOG.join(1, 1) + LOG.submit(2, 1) + (end or LOG.end(90)), *said, *later)


@pytest.mark.parametrize("is_closed_down", [False, True])
def test_ended_run_keeps_the_full_cache_as_its_cause(tmp_path, is_closed_down):
    emptied = [(90, f"tx to {WORKER}: unlink url-rnd-a")] * is_closed_down
    log = cached(tmp_path, *emptied, end=LOG.leave(90, 1, "EXPLICIT") * is_closed_down + LOG.end(90))
    finding = found(judged(log, 100), "too-big")
    assert finding.cause == "cache-full"
    assert '3.9 GB, most of all "genome.fa" (3 GB) and temporary files (900 MB)' in finding.summary
    assert "for 88 s: the workers' caches left too little disk" in told(log)


def test_cache_is_not_blamed_in_a_version_that_ignores_it(tmp_path):
    log = cached(tmp_path, greeting="no version")
    assert "caches" not in told(log)
    assert not found(judged(log, 100), "too-big")


def test_file_that_was_removed_takes_no_room(tmp_path):
    log = cached(tmp_path, (2, f"tx to {WORKER}: unlink url-rnd-a"))
    assert [one.cache for one in log.connected] == [900]
    assert "caches" not in told(log)


@pytest.mark.parametrize(("disk", "cause"), [(200, "cache-full"), (500, None)])
def test_request_that_only_the_cache_keeps_out_is_not_taken_for_made_up(disk, cause):
    idle = worker(4, 8000, 400, used=Resources(0, 0, 270, 0))
    status = report(queue([waiting(5, cores=1, memory=8000, disk=disk)], [idle], "vine"))
    assert (verdict(status), first(status).cause) == ("stuck too-big", cause)


def test_workers_that_max_workers_turned_away_are_not_called_lost(tmp_path):
    state = queue([running(1)], [worker(tasks=1)], "vine", counts={"joined": 12, "lost": 11})
    log = read_logs(tmp_path, LOG.join(1, 1), (1, f"draining worker {WORKER} as max-workers (1) has been reached."))
    assert found(report(state), "worker-churn")
    assert not found(judged(log, 5, state), "worker-churn")


def test_failure_that_the_newest_taskvine_counts_twice_is_one():
    tasks = {"tasks_waiting": 0, "tasks_running": 0, "tasks_done": 23, "tasks_successful": 20}
    record = {"type": "vine_manager", "address": "10.0.0.1", "port": 9123, "tasks_submitted": 23, "tasks_failed": 6}
    manager = read_manager(record | tasks | {"categories": [tasks | {"category": "fit", "tasks_failed": 3}]})
    status = report((manager, Lists((), ())))
    assert (status.run.failed, first(status).brief) == (3, "13% failed")


def test_successes_of_a_manager_that_is_not_asked_for_its_summary_are_kept():
    tidy = {"category": "tidy", "tasks_done": 6, "tasks_failed": 0}
    record = {"type": "wq_master", "lastheardfrom": 1, "tasks_done": 14, "tasks_failed": 8, "categories": [tidy]}
    assert counted_summary(Lists((), ()), read_manager(record), None).tasks.succeeded == 6


def test_monitor_that_leaves_no_report_is_the_cause_and_the_exit_code_is_kept(tmp_path):
    log = Lines("wq")
    tasks = (log.submit(1, one) + log.run(1, one, 1) + log.finish(1, one, 1, exit_code=139) for one in range(1, 9))
    lines = log.start() + log.join(0, 1) + "".join(tasks).replace("SUCCESS", "MONITOR_ERROR")
    finding = found(judged(read_transactions(tmp_path, lines), 5), "failing")
    assert finding.cause == "monitor"
    assert "139" in finding.summary
    assert "monitoring" in finding.advice


def warm_pool(folder):
    """Workers 0 to 29 announce a file that they kept. Twelve more fetch it, and the last of those takes 192 s."""
    lines, ends = LOG.start(), []
    for one in range(42):
        wait = 0 if one < 30 else 192 if one == 41 else 30
        lines += LOG.submit(0, one + 1) + LOG.join(0, one, cores=1) + LOG.run(0, one + 1, one)
        fetched = LOG.transfer(wait + 0.1, one + 1, one, "", "url-md5-a", 200 * MB, wait or 1400)
        ends += [(wait + 0.1, fetched), (wait + 4, LOG.finish(wait + 4, one + 1, one, 3))]
    lines += LOG.line(0, "WORKER (null) CACHE_UPDATE url-md5-a 200.0 1162.0")
    return read_transactions(folder, lines + "".join(line for _, line in sorted(ends)) + LOG.end(197))


def test_files_that_workers_already_held_are_no_transfers(tmp_path):
    assert [file.copies for file in warm_pool(tmp_path).files] == [12]


def test_straggler_behind_a_slow_wave_is_named_and_peer_transfers_are_not_advised(tmp_path):
    account = told(warm_pool(tmp_path))
    assert "Task 42 spent 3 min 13 s fetching" in account
    assert "peer" not in account


def assert_within_the_run(log):
    account = account_of(log, False)
    assert sum(account.time.values()) <= log.seconds + 1
    assert sum(account.core_seconds.values()) <= log.core_seconds.offered + 1
    for span in re.findall(r"(?:\b[\d.]+ (?:d|h|min|s)\b ?)+", told(log)):
        assert sum(float(amount) * UNITS[unit] for amount, unit in re.findall(r"(\S+) (\w+)", span)) <= log.seconds + 1


def test_no_time_in_an_account_exceeds_what_the_run_had(tmp_path):
    assert_within_the_run(warm_pool(tmp_path))
    for name in (*real.names(), *real.names("counts.json")):
        for run in find_runs(real.folder(name)) if any(real.folder(name).rglob("*transaction*")) else ():
            assert_within_the_run(read_whole(run.files, run.span))


def test_file_that_the_manager_sent_is_in_the_cache_without_a_word_from_the_worker(tmp_path):
    log = cached(tmp_path, (1, f"{WORKER} needs file in/a.db as a.db"), (1, f"tx to {WORKER}: put file-a 1 {50 * MB}"))
    assert log.connected[0].cached["a.db"] == 50


@pytest.mark.parametrize(("workers", "is_capped"), [(1, True), (2, False)])
def test_no_worker_is_advised_that_max_workers_would_turn_away(tmp_path, workers, is_capped):
    lines = LOG.submit(0, 99) + "".join(LOG.join(1, one, cores=1) for one in range(workers))
    lines += "".join(LOG.submit(1, one + 1) + LOG.run(1, one + 1, one) for one in range(workers))
    log = read_logs(tmp_path, lines, (1, f"draining worker {WORKER} as max-workers (1) has been reached."))
    finding = found(judged(log, 5), "workers-full")
    assert ('tune("max-workers", 2)' in finding.advice, finding.cause == "max-workers") == (is_capped, is_capped)
