"""The logs of staged faults and of healthy look-alikes, as real CCTools wrote them, judged by themselves."""

import pytest

from tests.diagnosis.scene import Watch
from tests.lab.check import matches
from tests.logs import real
from wqtop.model.log import LogReading
from wqtop.report import document, text

STAGED = real.names()


def judged(name, *, alive, quiet=2):
    """Twice, `quiet` seconds after its last line, as a report reads it."""
    log, watch = real.run_log(name), Watch(grace=0)
    for seconds in (quiet - 2, quiet):
        watch.read(LogReading(log.last + seconds, name, log, alive))
    return watch.snapshot


def while_it_ran(name):
    truth = real.truth(name)
    # These hang, which only the silence after the log's last line can show.
    return judged(name, alive=truth["code"] != "stale", quiet=60 if truth["code"] == "stalled" else 2)


@pytest.mark.parametrize("name", STAGED)
def test_log_alone_gives_the_staged_state_and_cause(name):
    truth, (manager,) = real.truth(name), document.report(while_it_ran(name))["managers"]
    assert manager["state"] in truth["state"].split("|"), manager["findings"]
    if truth["cause"] or truth["code"] == "stalled":
        assert any(matches(truth | {"resources": []}, finding) for finding in manager["findings"]), manager["findings"]


@pytest.mark.parametrize("name", [name for name in STAGED if real.truth(name)["cause"]])
def test_run_that_was_killed_keeps_its_cause_and_gets_no_command(name):
    (status,) = judged(name, alive=False).managers
    assert real.truth(name)["cause"] in [finding.cause for finding in status.findings]
    assert (status.ended, status.tasks.running) == (True, 0)
    assert status.state.word in ("warning", "idle")
    assert not any(finding.command for finding in status.findings)


@pytest.mark.parametrize("name", [name for name in STAGED if not real.truth(name)["code"]])
def test_healthy_run_that_was_killed_is_blamed_for_nothing_else(name):
    (status,) = judged(name, alive=False).managers
    assert [finding.code for finding in status.findings if finding.state.word != "note"] == ["stale"]


@pytest.mark.parametrize("name", real.names("counts.json"))
def test_finished_application_has_ended_with_nothing_left(name):
    snapshot = judged(name, alive=False)
    (end,) = (finding for finding in snapshot.managers[0].findings if finding.code == "stale")
    assert (end.tasks, end.state.word) == (0, "idle")
    assert ("parsl.log" in "\n".join(text.once(snapshot))) == ("parsl" in name)
