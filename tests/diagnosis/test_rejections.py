"""Workers that a manager turns away, and the status tools that look like them."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.logged import category, read, run
from tests.diagnosis.scene import NOW, Watch, first, queue, waiting
from wqtop.model import Cause
from wqtop.model.failures import Rejections


def knocks(cause=Cause.TLS, **fields):
    return replace(Rejections(cause, 10, NOW - 60, NOW - 1), **fields)


def told(rejected, **fields):
    return first(read(run(category(waiting=5), rejected=[rejected], groups=(waiting(5),), **fields)))


@pytest.mark.parametrize(
    ("rejected", "brief", "cure"),
    [
        (knocks(manager_has_it=True), "lack TLS", "need --ssl"),
        (knocks(manager_has_it=False), "use TLS", "must not have --ssl"),
        (knocks(Cause.PASSWORD, manager_has_it=True), "lack the password", "password file with -P"),
        (knocks(Cause.PASSWORD, manager_has_it=False), "have a password", "must not have -P"),
        (knocks(Cause.PROTOCOL, other_engine=True), "are Work Queue's", "cannot serve"),
        (knocks(Cause.PROTOCOL, count=1), "are of another version", "CCTools (7.16.4)."),
    ],
)
def test_cure_is_for_the_side_that_differs(rejected, brief, cure):
    finding = told(rejected, version="7.16.4")
    assert (finding.brief, cure in finding.advice) == (f"workers {brief}", True)


@pytest.mark.parametrize(
    ("rejected", "fields"),
    [
        pytest.param(knocks(count=2, first=NOW - 2), {}, id="someone ran a status tool twice"),
        pytest.param(knocks(first=NOW - 500), {}, id="a monitor asks now and then"),
        pytest.param(knocks(first=NOW - 1060, last=NOW - 1000), {}, id="they gave up long ago"),
        pytest.param(knocks(last=NOW - 20), {"last_join": NOW - 10}, id="it was put right, and one has joined since"),
    ],
)
def test_rejections_are_not_given_as_the_cause(rejected, fields):
    assert told(rejected, **fields).cause is None


def test_rejections_in_the_log_outweigh_a_first_record():
    watch = Watch()
    watch.catalog(queue([waiting(5)], time=(("application", 7200), ("waiting", 0))), after=1)
    assert first(read(run(category(waiting=5), rejected=[knocks()]), watch)).certain
