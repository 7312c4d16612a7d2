"""Causes and their absence, as a run's two logs state them. The phrases are those of 7.16.4."""

import pytest

from tests.logs.written import SIZE, START, Lines
from wqtop.model import Cause
from wqtop.sources.logs.reader import read_whole
from wqtop.sources.logs.runs import LogFiles

LOG = Lines()
WORKER = "node (10.0.0.1:40001)"


def read(folder, transactions, *said):
    (folder / "transactions").write_text(LOG.start() + transactions)
    (folder / "debug").write_text(LOG.debug(0) + "".join(LOG.debug(at).replace("a note", text) for at, text in said))
    return read_whole(LogFiles(folder / "transactions", folder / "debug"))


@pytest.mark.parametrize(
    ("at", "text", "cause"),
    [
        (20, f"Removing worker {WORKER}: hasn't responded to keepalive check for more than 30 s", Cause.KEEPALIVE),
        (20, f"Library tables failed on worker {WORKER}", Cause.LIBRARY),
        (10, f"Library tables failed on worker {WORKER}", None),
        (20, "Library tables failed on worker node (10.0.0.2:40002)", None),
    ],
    ids=["keepalive", "library", "a library well before", "another worker's library"],
)
def test_why_a_worker_was_dropped(tmp_path, at, text, cause):
    lost = LOG.submit(0, 1) + LOG.join(1, 1) + LOG.run(1, 1, 1) + LOG.leave(20.4, 1) + LOG.submit(20.4, 1)
    (retries,) = read(tmp_path, lost, (at, text)).retries.values()
    assert retries.cause is cause


@pytest.mark.parametrize(
    ("starts", "times"),
    [((None,), (0, 0)), ((50, 90), (START + 90, START + 90)), ((None, 90), (0, START + 90))],
)
def test_start_times_of_waiting_tasks(tmp_path, starts, times):
    sizes = (SIZE if start is None else f'"start":[{START + start},"s"],{SIZE}' for start in starts)
    log = read(tmp_path, "".join(LOG.submit(0, task, size=size) for task, size in enumerate(sizes, 1)))
    assert (log.categories["fit"].start_times, len(log.groups)) == (times, 1)


@pytest.mark.parametrize(("ends", "expire"), [((), None), ((0, 0), False), ((START + 60, 0), True)])
def test_whether_any_worker_will_end(tmp_path, ends, expire):
    said = [(1, f"rx from {WORKER}: info worker-end-time {end}") for end in ends]
    assert read(tmp_path, LOG.join(1, 1), *said).workers_expire is expire


@pytest.mark.parametrize(
    ("text", "kept"),
    [(", check the library log file a/library-task-1.log", True), (", enable watch-library-logfiles for debug", False)],
)
def test_whether_library_logs_are_kept(tmp_path, text, kept):
    assert read(tmp_path, LOG.join(1, 1), (1, text)).keeps_library_logs is kept


@pytest.mark.parametrize(("size", "cause"), [(171_521, Cause.COMMAND_TOO_LONG), (100_000, Cause.EXIT_CODE)])
def test_exit_127_is_blamed_on_the_commands_length_only_beyond_the_kernels_limit(tmp_path, size, cause):
    said = [(1, text) for text in (f"tx to {WORKER}: task 1", f"tx to {WORKER}: cmd {size}", "")]
    ran = LOG.submit(0, 1) + LOG.join(1, 1) + LOG.run(1, 1, 1) + LOG.finish(2, 1, 1, exit_code=127)
    (failures,) = read(tmp_path, ran, *said, (1, f"tx to {WORKER}: category fit")).failures.values()
    assert failures.cause is cause


@pytest.mark.parametrize(("file", "cause"), [("task-rnd-a", Cause.MINI_TASK), ("url-rnd-a", Cause.INPUT_FETCH)])
def test_input_that_a_mini_task_did_not_make_is_no_failed_download(tmp_path, file, cause):
    handed_back = LOG.finish(2, 1, 1).splitlines(keepends=True)[0] + LOG.submit(2, 1)
    ran = LOG.submit(0, 1) + LOG.join(1, 1) + LOG.run(1, 1, 1) + handed_back
    (retries,) = read(tmp_path, ran, (2, f"{WORKER} invalidated {file} with error: no")).retries.values()
    assert retries.cause is cause
