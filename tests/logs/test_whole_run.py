"""The account of a run."""

import gzip
import json

import pytest

from tests.diagnosis.logged import account_of
from tests.logs import real
from tests.logs.written import Lines, long_run, read
from wqtop.explain.account import Advised, Tail
from wqtop.model.resources import Resources
from wqtop.report import document, text


def told(log, alive=False):
    return "\n".join(text.whole_run(account_of(log, alive)))


@pytest.fixture
def log(tmp_path):
    """Eight tasks wait 100 s for two workers. One worker is lost, and one of its tasks then takes long."""
    lines = Lines()
    text = lines.start() + "".join(lines.submit(0, task) for task in range(8)) + lines.join(100, 0) + lines.join(100, 1)
    text += "".join(lines.run(100, task, task // 4) for task in range(8))
    text += lines.leave(150, 1) + "".join(lines.submit(150, task) for task in range(4, 8))
    text += "".join(lines.finish(200, task, 0, 100) + lines.run(200, task + 4, 0) for task in range(4))
    text += "".join(lines.finish(300, task, 0, 100, exit_code=task % 2) for task in range(4, 7))
    return read(tmp_path, text + lines.finish(500, 7, 0, 300) + lines.end(500))


def test_the_time_and_the_cores_add_up(log):
    run = account_of(log, None)
    assert (run.ending, run.seconds, run.time) == ("exited", 500, {"running": 400, "no-workers": 100})
    held = {key: seconds for key, seconds in run.core_seconds.items() if seconds}
    assert held == {"succeeded": 900, "failed": 100, "evicted": 200, "idle": 600}
    assert run.tail == Tail(200, 1)


def test_the_text_tells_what_happened(log):
    text = told(log)
    for sentence in (
        "It exited after 8 min 20 s.",
        "Tasks: 7 succeeded, 1 failed, 0 left.",
        '1 task of "fit": exit 1, on 10.0.0.0.',
        '4 attempts of "fit": the worker left. 3 of 4 tasks succeeded later.',
        "From the start, for 100 s: tasks waited for workers.",
        "11% work lost with workers that left",
        "The last 3 min 20 s (40%) went on 1 task at a time.",
    ):
        assert sentence in text
    assert "Ask for" not in text


def test_the_json_has_each_categorys_run_times(log):
    (category,) = json.loads(json.dumps(document.whole_run(account_of(log, None))))["categories"]
    assert category["run_seconds"] == {"median": 100, "p95": 300, "longest": 300}
    assert (category["used"], category["advised"]) == (None, None)


@pytest.mark.parametrize(("alive", "words"), [(False, "It died"), (True, "still runs"), (None, "no closing line")])
def test_a_log_without_a_closing_line_claims_no_more_than_is_known(alive, words):
    assert words in told(real.run_log("7.16.4/vine-killed"), alive)


def test_a_size_is_advised_from_use_and_is_only_the_least_where_tasks_were_stopped():
    finished = account_of(real.run_log("7.16.4/wq-outgrows-memory-once"), False)
    stopped = account_of(real.run_log("7.16.4/wq-exhausts-memory"), False)
    assert finished.advised == {"align": Advised(Resources(1, 150, 50), is_least=False)}
    assert stopped.advised == {"histogram": Advised(Resources(1, 150, 500), is_least=True)}


def test_parsls_tasks_are_not_called_successes():
    text = told(real.run_log("7.16.4/vine-parsl"))
    assert "3 returned" in text
    assert "succe" not in text.lower()


def test_a_run_that_left_nothing_is_not_said_to_have_died():
    assert account_of(real.run_log("7.16.4/wq-idles-out"), False).ending == "ended"


def test_libraries_are_told_apart_from_tasks():
    text = told(real.run_log("7.16.4/vine-library-exits"))
    assert "Tasks: 0 succeeded, 0 failed, 80 left." in text
    assert "Libraries: 4 sent, 4 started, 4 exited." in text


@pytest.mark.parametrize("pack", [gzip.compress, bytes])
def test_a_log_that_is_cut_short_does_not_show_that_the_run_died(tmp_path, pack):
    log = read(tmp_path, pack("".join(long_run("wq", 500, workers=2)).encode())[:-2000])
    whole = document.whole_run(account_of(log, False))
    assert (whole["ending"], whole["whole"]) == ("unknown", False)
    assert "does not show how the run went on" in told(log)


def test_a_manager_that_never_had_a_worker_waited_for_as_long_as_its_debug_log_goes_on(tmp_path):
    lines = Lines()
    (tmp_path / "debug").write_text(lines.debug(0) + lines.debug(7200) + Lines(pid=1).debug(9000))
    log = read(tmp_path, lines.start() + lines.submit(0, 1) + lines.submit(60, 2))
    assert account_of(log, False).time == {"running": 0, "no-workers": 7200}
    assert "It died while its tasks waited for workers. It ran for 2 h or more." in told(log)
    assert "From the start, for 2 h: tasks waited for workers." in told(log)


def test_tasks_hold_their_cores_until_the_debug_log_ends(tmp_path):
    lines = Lines()
    (tmp_path / "debug").write_text(lines.debug(0) + lines.debug(100))
    run = account_of(read(tmp_path, lines.start() + lines.submit(0, 1) + lines.join(0, 0) + lines.run(0, 1, 0)), False)
    assert (run.time, run.core_seconds["unfinished"], run.core_seconds["idle"]) == ({"running": 100}, 100, 300)


def test_a_debug_log_whose_zone_is_not_known_adds_no_time(tmp_path):
    lines = Lines()
    (tmp_path / "debug").write_text(lines.debug(7600) + lines.debug(200_000))
    assert account_of(read(tmp_path, lines.start() + lines.submit(5, 1)), False).seconds == 5


def test_a_manager_that_never_had_a_worker_is_not_said_to_have_run_for_no_time(tmp_path):
    lines = Lines()
    text = told(read(tmp_path, lines.start() + lines.submit(0.1, 1)))
    assert "No log shows how long it ran." in text
    assert "Where the time went" not in text


def test_a_task_that_lost_attempts_in_two_ways_has_succeeded_later_in_both(tmp_path):
    lines = Lines()
    text = lines.start() + lines.submit(0, 1) + lines.join(0, 0) + lines.join(0, 1)
    text += lines.run(1, 1, 0) + lines.leave(2, 0) + lines.submit(2, 1)
    text += "".join(lines.run(at, 1, 1) + lines.submit(at + 1, 1) for at in (3, 5))
    text = told(read(tmp_path, text + lines.run(7, 1, 1) + lines.finish(8, 1, 1)))
    assert '1 attempt of "fit": the worker left. 1 of 1 task succeeded later.' in text
    assert '2 attempts of "fit": the logs do not say why. 1 of 1 task succeeded later.' in text


@pytest.mark.parametrize(
    ("apart", "reason", "is_told"), [(0.1, "FAILURE", True), (1, "FAILURE", False), (0.1, "EXPLICIT", False)]
)
def test_only_workers_that_are_lost_at_once_are_an_eviction(tmp_path, apart, reason, is_told):
    lines = Lines()
    text = lines.start() + "".join(lines.join(0, worker) for worker in range(40))
    text += "".join(lines.leave(90 + worker * apart, worker, reason) for worker in range(30))
    text = told(read(tmp_path, text))
    assert ("were lost within" in text) == is_told
    assert ("About 91 s in, 30 of 40 workers were lost within 10 s." in text) == is_told
