"""The transactions log alone: its forms, its limits and bad input."""

import codecs
import gzip
import random
from unittest.mock import patch

import msgspec
import pytest

from tests.logs import real
from tests.logs.fuzzed import every_reader, mutated
from tests.logs.written import START, Lines, long_run, read
from wqtop.model.causes import Cause
from wqtop.model.log import Activity, Counts, Departure, Standstill
from wqtop.model.resources import Resources
from wqtop.sources.failure import SourceError
from wqtop.sources.logs.fields import public_url
from wqtop.sources.logs.lines import MAX_LINE_BYTES
from wqtop.sources.logs.state import MAX_CATEGORIES

ENGINES = pytest.mark.parametrize("engine", ["wq", "vine"])


def two_tasks(log: Lines) -> list[str]:
    return [
        log.start(),
        log.submit(0, 1) + log.submit(0, 2),
        log.join(30, 7),
        log.run(30, 1, 7) + log.run(30, 2, 7),
        log.finish(40, 1, 7, seconds=10),
        log.finish(50, 2, 7, seconds=20, exit_code=3),
        log.end(50),
    ]


@ENGINES
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: codecs.BOM_UTF8 + text,
        lambda text: text.replace(b" \n", b"\n"),
        lambda text: text.replace(b"  ", b" "),
        lambda text: text.replace(b"\n", b"\n\n"),
        lambda text: text.rstrip(),
        gzip.compress,
    ],
    ids=["crlf", "bom", "trimmed", "single-spaces", "blank-lines", "no-last-newline", "gzip"],
)
def test_a_log_as_people_save_it_reads_the_same(tmp_path, engine, saved):
    text = "".join(two_tasks(Lines(engine))).encode()
    clean = read(tmp_path, text)
    assert (clean.tasks, clean.exited) == (Counts(succeeded=1, failed=1), True)
    assert read(tmp_path, saved(text)) == clean


def test_taskvine_of_2023_reads_the_same(tmp_path):
    text = "".join(two_tasks(Lines()))
    old = text.replace("READY", "WAITING").replace("RESOURCES 1 ", "RESOURCES ").replace("START 0", "START")
    assert read(tmp_path, old) == read(tmp_path, text)
    assert read(tmp_path, old.replace("DONE SUCCESS  0", "DONE SUCCESS")).tasks.succeeded == 1


def test_an_old_library_that_waits_like_a_task_is_not_one(tmp_path):
    log = Lines()
    text = log.start() + log.join(0, 1) + log.submit(1, 9) + log.run(1, 9, 1) + log.line(2, "LIBRARY 9 STARTED w")
    assert read(tmp_path, text).tasks == Counts()


@ENGINES
def test_unknown_and_overlong_lines_are_counted_and_cost_nothing_else(tmp_path, engine):
    log = Lines(engine)
    lines = two_tasks(log)
    odd = [
        log.line(35, "COMET 1 SEEN"),
        "hello\n",
        "x" * 3 * MAX_LINE_BYTES + "\n",
        f"{'9' * 16} 4321 TASK 1 DONE X 0\n",
    ]
    known = [log.line(35, "APPLICATION a note"), log.line(35, "TRANSFER INPUT 1 0 0.001 0.0 a"), "# a comment\n"]
    result = read(tmp_path, "".join(lines[:4] + odd + known + lines[4:]))
    assert result == msgspec.structs.replace(read(tmp_path, "".join(lines)), skipped=4)


@ENGINES
def test_a_log_without_its_start_says_so(tmp_path, engine):
    result = read(tmp_path, "".join(two_tasks(Lines(engine))[2:])[25:])
    assert (result.start_missing, result.whole, result.engine, result.skipped) == (True, False, engine, 1)
    assert (result.tasks, list(result.categories)) == (Counts(succeeded=1, failed=1), [""])


@ENGINES
def test_a_log_cut_anywhere_never_counts_too_much(tmp_path, engine):
    text = "".join(two_tasks(Lines(engine)))
    for end in range(50, len(text), 29):
        tasks = read(tmp_path, text[:end]).tasks
        assert tasks.succeeded <= 1 and tasks.failed <= 1 and tasks.outcomes + tasks.left <= 2


def test_a_clock_that_steps_back_gives_no_negative_time(tmp_path):
    lines = two_tasks(Lines("wq"))[:5] + two_tasks(Lines("wq", start=START - 3600))[5:]
    result = read(tmp_path, "".join(lines))
    assert (result.clock_steps, result.last - result.started, result.tasks.failed) == (1, 40, 1)


@ENGINES
def test_time_without_a_running_task_has_its_reason(tmp_path, engine):
    log = Lines(engine)
    text = (
        log.start()
        + log.submit(15, 1)
        + log.join(45, 1, memory=100)
        + log.join(65, 2)
        + log.run(90, 1, 2)
        + log.leave(100, 2)
        + log.submit(100, 1)
        + log.end(100)
    )
    result = read(tmp_path, text)
    assert [(one.why, one.start - START, one.end - START) for one in result.stretches] == [
        (Standstill.NO_TASKS, 0, 15),
        (Standstill.NO_WORKERS, 15, 45),
        (Standstill.TOO_BIG, 45, 65),
        (Standstill.NOT_DISPATCHED, 65, 90),
    ]
    assert (result.core_seconds.offered, result.core_seconds.evicted) == (4 * 55 + 4 * 35, 10)
    assert result.departures == {Departure.LOST: 1}


EIGHT_CORES_AND_64_GB = '"memory":[64000,"MB"],"cores":[8,"cores"]'


@ENGINES
@pytest.mark.parametrize(
    ("workers", "why"),
    [
        ([(4, 128_000), (16, 32_000)], Standstill.TOO_BIG),
        ([(4, 32_000)], Standstill.TOO_BIG),
        ([(4, 128_000), (16, 32_000), (8, 64_000)], Standstill.NOT_DISPATCHED),
        ([(1000 - short, 1000 + short) for short in range(200)] + [(8, 64_000)], Standstill.NOT_DISPATCHED),
    ],
    ids=["each short of one", "one short of both", "one just fits", "the last of many sizes fits"],
)
def test_a_wait_is_too_big_only_if_no_single_worker_holds_the_task(tmp_path, engine, workers, why):
    log = Lines(engine)
    joins = "".join(log.join(0, number, cores, memory) for number, (cores, memory) in enumerate(workers))
    result = read(tmp_path, log.start() + joins + log.submit(0, 1, size=EIGHT_CORES_AND_64_GB) + log.end(60))
    assert result.standstill == {why: 60}


def test_a_wait_becomes_too_big_when_the_only_worker_that_fits_leaves(tmp_path):
    log = Lines()
    joins = log.join(0, 1, 4, 128_000) + log.join(0, 2, 16, 32_000) + log.join(0, 3, 8, 64_000)
    waits = log.submit(0, 1, size=EIGHT_CORES_AND_64_GB) + log.leave(20, 3)
    result = read(tmp_path, log.start() + joins + waits + log.end(60))
    assert result.standstill == {Standstill.NOT_DISPATCHED: 20, Standstill.TOO_BIG: 40}


def test_not_every_request_is_compared_with_every_worker(tmp_path):
    log = Lines()
    joins = "".join(log.join(0, n, 4, 128_000 + n) + log.join(0, 500 + n, 16, 32_000 + n) for n in range(250))
    waits = "".join(log.submit(0, n, size=f'"memory":[{64_000 + n},"MB"],"cores":[8,"cores"]') for n in range(500))
    with patch.object(Resources, "over", autospec=True, side_effect=Resources.over) as compared:
        assert read(tmp_path, log.start() + joins + waits + log.end(60)).standstill == {Standstill.TOO_BIG: 60}
    assert compared.call_count < 5000


@ENGINES
def test_a_task_that_a_signal_ended_has_failed_by_its_exit_code(tmp_path, engine):
    log = Lines(engine)
    killed = log.finish(5, 1, 1, exit_code=11).replace("SUCCESS", "SIGNAL")
    result = read(tmp_path, log.start() + log.submit(0, 1) + log.join(0, 1) + log.run(1, 1, 1) + killed)
    assert [(one.result, one.cause, one.exit_code) for one in result.failures.values()] == [
        ("SIGNAL", Cause.EXIT_CODE, 11)
    ]


@pytest.mark.parametrize(("logged", "exit_code"), [(768, 3), (256, 1), (65280, 255), (255, 255), (9, 9)])
def test_a_function_calls_wait_status_is_read_as_its_exit_code(tmp_path, logged, exit_code):
    log = Lines()
    failed = log.finish(5, 1, 1, exit_code=logged)
    result = read(tmp_path, log.start() + log.submit(0, 1) + log.join(0, 1) + log.run(1, 1, 1) + failed)
    assert [one.exit_code for one in result.failures.values()] == [exit_code]


def test_a_library_that_a_signal_ended_has_exited_and_is_no_failed_task(tmp_path):
    log = Lines()
    killed = log.finish(5, 1, 1, exit_code=11).replace("SUCCESS", "SIGNAL")
    result = read(tmp_path, log.start() + log.join(0, 1) + log.run(1, 1, 1) + killed)
    assert (result.libraries.exited, result.tasks) == (1, Counts())


@pytest.mark.parametrize(("exit_codes", "streak"), [((1, 1, 1), 3), ((1, 1, 0), 0), ((1, 1, 0, 1), 1)])
def test_a_success_ends_a_workers_streak_of_failures(tmp_path, exit_codes, streak):
    log = Lines()
    tasks = "".join(
        log.submit(task, task) + log.run(task, task, 1) + log.finish(task + 0.5, task, 1, exit_code=code)
        for task, code in enumerate(exit_codes, start=1)
    )
    (worker,) = read(tmp_path, log.start() + log.join(0, 1) + tasks).workers.values()
    assert worker.failed_in_a_row == streak


def test_a_success_ends_a_categorys_streak_of_lost_attempts(tmp_path):
    log = Lines()
    text = log.start() + log.join(0, 1) + log.submit(0, 1) + log.submit(0, 2)
    text += "".join(log.run(at, 1, 1) + log.submit(at + 1, 1) for at in (1, 3, 5))
    (before,) = read(tmp_path, text).retries.values()
    (after,) = read(tmp_path, text + log.run(7, 2, 1) + log.finish(8, 2, 1)).retries.values()
    assert (before.since_success, after.since_success, after.attempts) == (3, 0, 3)


@ENGINES
def test_a_worker_that_connects_again_before_it_is_missed_is_two_connections(tmp_path, engine):
    log = Lines(engine)
    again = log.join(5, 1).replace(":40001", ":50000")
    result = read(tmp_path, log.start() + log.join(0, 1) + again + log.leave(9, 1))
    assert [worker.address for worker in result.connected] == ["10.0.0.1:50000"]


def test_a_long_run_has_a_bounded_timeline_and_near_quantiles(tmp_path):
    result = read(tmp_path, "".join(long_run("wq", 13_000, workers=20)))
    timeline, times = result.timeline, result.categories["fit"].run_times
    assert result.tasks == Counts(succeeded=12_740, failed=260)
    assert 256 <= len(timeline.slices) <= 512
    assert timeline.start + timeline.step * len(timeline.slices) >= result.last
    assert Activity.RUNNING | Activity.CONNECTED in timeline.slices[100].activity(19)
    assert (times.median, times.p95, times.longest) == pytest.approx((120, 174, 180), rel=0.02)
    assert len(result.examples) <= 1000 + 3 * 20 + 2 * 20 and not result.all_examples


def test_what_is_kept_is_bounded(tmp_path):
    log = Lines()
    comers = (log.join(n, 1) + log.submit(n, n, f"kind {n}") + log.leave(n, 1) for n in range(1, 1300))
    result = read(tmp_path, log.start() + "".join(comers))
    assert (result.joined, len(result.workers), len(result.timeline.hosts)) == (1299, 1000, 1000)
    assert (result.tasks.waiting, len(result.categories)) == (1299, MAX_CATEGORIES + 1)


def test_a_packed_log_that_is_cut_gives_what_it_has(tmp_path):
    result = read(tmp_path, gzip.compress("".join(long_run("wq", 500, workers=2)).encode())[:-2000])
    assert result.faults == ("log is cut short.",)
    assert 0 < result.tasks.succeeded < 490


def test_a_file_that_unpacks_without_end_is_refused(tmp_path):
    with pytest.raises(SourceError, match="more than 200 times its size"):
        read(tmp_path, gzip.compress(Lines().start().encode() + b"\n" * 2**25, 1) * 4)


@pytest.mark.parametrize(
    ("url", "shown"),
    [(b"https://me:secret@host/a?key=secret#secret", "https://host/a"), (b"https://me:se/cret@host/a", None)],
)
def test_a_url_loses_its_secrets(url, shown):
    assert public_url(url) == shown


@pytest.mark.parametrize(
    "name", ["vine-library-exits", "wq-short-lived-workers", "vine-outgrows-sandbox", "wq-url-fails"]
)
def test_damaged_logs_raise_nothing_but_a_source_error(name):
    chance, folder = random.Random(name), real.folder(f"7.16.4/{name}")
    logs = [next(folder.rglob(kind)).read_bytes() for kind in ("transactions", "debug")]
    read_ones = sum(every_reader(b"\0\1".join(mutated(log, chance) for log in logs)) for _ in range(15))
    assert read_ones >= 10
