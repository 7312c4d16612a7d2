"""Which quotes a finding gets, and `manager-errors`."""

import pytest

from tests.diagnosis.logged import category, failures, node, read, run
from tests.diagnosis.scene import NOW
from wqtop.model import Code
from wqtop.model.failures import SystemErrors
from wqtop.model.quotes import Quote, Speaker


def quoted(log):
    return {finding.code: [quote.text for quote in finding.quotes] for finding in read(log).findings}


def test_failing_category_gets_its_own_tasks_words_and_no_chatter():
    quotes = (
        Quote("chatter", speaker=Speaker.APPLICATION),
        Quote("of the others", category="other"),
        Quote("of the manager", speaker=Speaker.MANAGER, at=NOW - 9),
        Quote("its own", category="work"),
    )
    log = run(category(failed=9), category("other", succeeded=9), failed=[failures(9)], quotes=quotes)
    assert quoted(log) == {Code.FAILING: ["its own"]}


def test_healthy_run_gets_no_quote_whatever_is_said():
    quotes = tuple(Quote("error", speaker=speaker, at=NOW) for speaker in Speaker)
    assert not any(quoted(run(category(waiting=5, running=8, succeeded=50), workers=[node()], quotes=quotes)).values())


def test_managers_old_complaint_does_not_belong_to_a_present_fault():
    quotes = tuple(Quote(text, speaker=Speaker.MANAGER, at=NOW - age) for text, age in (("old", 3000), ("new", 5)))
    assert quoted(run(category(waiting=5), quotes=quotes)) == {Code.NO_WORKERS: ["new"]}


@pytest.mark.parametrize(
    ("count", "age", "code"), [(5, 10, Code.MANAGER_ERRORS), (4, 10, Code.NO_WORKERS), (50, 500, Code.NO_WORKERS)]
)
def test_manager_that_keeps_meeting_an_error_is_not_told_to_add_workers(count, age, code):
    log = run(category(waiting=5), system_errors={"EMFILE": SystemErrors(count, NOW - age)})
    assert list(quoted(log)) == [code]


def test_run_that_ends_with_failures_has_not_simply_exited():
    log = run(category(succeeded=98, failed=2), failed=[failures(2)], exited=True)
    assert read(log, alive=False).end.brief == "exited with 2 tasks failed"
