"""A question has one answer, whichever source tells and wherever the answer is shown."""

import json
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.diagnosis import logged
from tests.diagnosis.scene import NOW, Watch, asked, found, queue, running, verdict, waiting, worker
from tests.logs import real
from tests.logs.written import Lines
from wqtop.cli import main
from wqtop.diagnosis.results import causes
from wqtop.model import Cause
from wqtop.model.log import RunTimes


@pytest.fixture
def opened(tmp_path, capfd):
    """The manager in the JSON report on a log."""

    def report(lines):
        path = lines if isinstance(lines, Path) else tmp_path / "transactions"
        if path is not lines:
            path.write_text("".join(lines))
        assert main([str(path), "--json"]) == 0
        return json.loads(capfd.readouterr().out)["managers"][0]

    return report


def codes(manager):
    return [finding["code"] for finding in manager["findings"]]


@pytest.mark.parametrize("has_log", [False, True])
def test_tasks_hang_while_another_category_flows_on_their_worker(has_log):
    hung = running(4, since=NOW - 900)
    groups = [waiting(9), hung, running(4, "other")]
    watch = asked(queue(groups, [worker(tasks=8)], succeeded=80, task_seconds=160))
    status = watch.snapshot.managers[0]
    if has_log:
        work = logged.category(waiting=9, running=4, succeeded=80, last_success=NOW - 900, run_times=RunTimes(2, 3, 4))
        holder = logged.node(running=8, oldest=NOW - 900, oldest_category="work", last_finish=NOW - 1)
        other = logged.category("other", running=4, succeeded=500)
        status = logged.read(logged.run(work, other, workers=[holder], groups=tuple(groups)), watch)
    assert verdict(status) == "warning stalled"
    assert found(status, "stalled").tasks == 4


def test_log_that_is_cut_short_does_not_show_a_death(opened):
    whole = next(real.folder("7.16.4/vine-finishes").rglob("transactions")).read_text()
    manager = opened([whole[: whole.index("RUNNING", len(whole) // 2)]])
    (end,) = (finding for finding in manager["findings"] if finding["code"] == "stale")
    assert (manager["run"]["ending"], end["cause"], end["certain"]) == ("unknown", None, False)
    assert "cut short" in end["summary"]


def test_wait_of_tasks_that_fit_no_worker_is_booked_as_their_finding_says(opened):
    log, size = Lines(), '"memory":[64000,"MB"],"cores":[8,"cores"]'
    workers = [log.join(0, 1, cores=4, memory=128_000), log.join(0, 2, cores=16, memory=32_000)]
    manager = opened([log.start(), *workers, log.submit(0, 1, size=size), log.submit(600, 2, size=size)])
    assert codes(manager) == ["stale", "too-big"]
    assert manager["run"]["time"] == {"running": 0, "too-big": 600}


def test_finding_and_account_advise_the_same_memory(opened):
    manager = opened(real.folder("7.16.4/wq-exhausts-memory"))
    (failing,) = (finding for finding in manager["findings"] if finding["code"] == "failing")
    (category,) = manager["run"]["categories"]
    assert f"specify_memory({category['advised']['memory']:.0f})" in failing["advice"]


@pytest.mark.parametrize("closes", [False, True], ids=["killed", "stopped with ctrl-c"])
def test_log_of_an_ended_run_shows_tasks_that_were_not_sent_beside_an_idle_worker(closes, opened):
    log = Lines()
    ending = [log.leave(420, 1, "EXPLICIT"), log.end(420)] if closes else [log.submit(420, 2)]
    manager = opened([log.start(), log.submit(0, 1), log.join(1, 1), *ending])
    assert (manager["state"], codes(manager)) == ("warning", ["stale", "not-dispatched"])
    assert manager["findings"][1]["summary"].startswith("At its end, ")


def test_tasks_that_go_back_to_the_queue_as_a_run_closes_down_were_not_held_back(opened):
    log = Lines()
    work = [log.submit(0, 1), log.submit(0, 2), log.join(1, 1, cores=1), log.run(1, 1, 1)]
    closing = [log.submit(420, 1), log.leave(420, 1, "EXPLICIT"), log.end(420)]
    assert codes(opened([log.start(), *work, *closing])) == ["stale"]


def test_watched_run_keeps_the_findings_of_its_last_moment():
    watch = Watch()
    assert verdict(watch.ask(queue([waiting(500, cores=1)], [worker()]), times=2)) == "stuck not-dispatched"
    status = watch.fail("refused")
    assert verdict(status) == "warning stale not-dispatched"
    assert status.why == "ended; has room but is not sent: work"


def test_ended_run_gets_no_command_and_does_not_wait_its_turn():
    full = queue([waiting(500, cores=1), running(8)], [worker(tasks=8)])
    assert verdict(asked(full).fail("refused")) == "warning stale"
    status = asked(queue([waiting(500, cores=1)])).fail("refused")
    assert [(finding.code, finding.command) for finding in status.findings] == [("stale", None), ("no-workers", None)]


@pytest.mark.parametrize("cause", sorted(set(Cause) - {Cause.TLS, Cause.PASSWORD, Cause.PROTOCOL}))
def test_every_cause_can_be_told_in_full(cause):
    run = asked(queue()).snapshot.managers[0].run
    failures = replace(logged.failures(3, cause), name="x")
    label, sentence = causes.label(failures), causes.sentence(failures, run)
    assert all((label, sentence))
    for text in (label, sentence, causes.cure(failures, run)):
        assert not re.search(r"[{}]|SUCCESS|None", text)
