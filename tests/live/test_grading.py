"""The fault injector's judge, which must not be easy to please."""

from dataclasses import replace
from importlib import import_module

import pytest

from tests.live.lab import LAB

HANGS = {"outcome": "hangs", "failed": None, "flowing": 100}
FINISHED = HANGS | {"outcome": "finished", "failed": 0}
WITH_FAILURES = FINISHED | {"failed": 3}


@pytest.fixture
def grading(monkeypatch):
    monkeypatch.syspath_prepend(LAB)
    return import_module("grading")


@pytest.fixture
def plan(grading):
    return replace(import_module("faults").plan_of(1), target="application", action="stop")


def report(state, *findings):
    keys = ("state", "code", "place")
    return {"managers": [{"state": state, "findings": [dict(zip(keys, one, strict=False)) for one in findings]}]}


def events(*names, time=200):
    return [{"event": name, "time": time} for name in names]


RIGHT = ("stuck", "no-progress", "application")
ELSEWHERE = ("stuck", "no-workers", "workers")


@pytest.mark.parametrize(
    ("truth", "said", "mark"),
    [
        (HANGS, report("stuck", RIGHT), "right"),
        (HANGS, report("stuck", ("stuck", "stale", None), RIGHT), "right"),
        (HANGS, report("stuck", ELSEWHERE, RIGHT), "WRONG-PLACE"),
        (HANGS, report("warning", ("warning", "not-answering")), "NO-PLACE"),
        (HANGS, report("pending", ("pending", "no-progress", "application")), "CALLED-WELL"),
        (HANGS, {"managers": []}, "CALLED-WELL"),
        (FINISHED, report("idle", ("note", "few-failures", "results")), "quiet"),
        (FINISHED, report("warning", ("warning", "failing", "results")), "FALSE-ALARM"),
        (WITH_FAILURES, report("warning", ("warning", "failing", "results")), "quiet"),
        (WITH_FAILURES, report("stuck", ELSEWHERE), "FALSE-ALARM"),
    ],
)
def test_a_report_is_held_to_the_outcome(grading, plan, truth, said, mark):
    assert grading.grade_report(plan, truth, said).mark == mark


def test_a_watcher_must_have_told_of_a_stop_and_not_taken_it_back(grading, plan):
    def mark(*names):
        return grading.grade_watcher(plan, HANGS, report("stuck", RIGHT), events(*names)).mark

    assert [mark(), mark("stuck", "recovered"), mark("stuck")] == ["CALLED-WELL", "CALLED-WELL", "right"]


def test_a_passing_alarm_is_false_only_while_an_untouched_run_flows(grading, plan):
    def mark(plan, told):
        return grading.grade_watcher(plan, FINISHED, report("idle"), told).mark

    untouched = replace(plan, target=None, action=None)
    assert mark(plan, events("stuck")) == "FALSE-ALARM"
    assert mark(plan, events("stuck", "finished")) == "quiet"
    assert mark(untouched, events("stuck", "finished")) == "FALSE-ALARM"
    assert mark(untouched, events("stuck", "finished", time=50)) == "quiet"
