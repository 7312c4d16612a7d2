"""Which quotes a finding gets, and `manager-errors`."""

import pytest

from tests.diagnosis.logged import category, failures, node, read, run
from tests.diagnosis.scene import KEY, NOW, Watch
from wqtop.diagnosis.quotes import last_words
from wqtop.model import Code
from wqtop.model.failures import SystemErrors
from wqtop.model.quotes import OutputReading, Quote, Speaker
from wqtop.sources.quotes.picking import Collector, Piece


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


def with_traceback(log, kind, **how):
    watch = Watch()
    read(log, watch)
    speaker = Speaker.THREAD if kind == "thread" else Speaker.TRACEBACK
    watch.read(OutputReading(watch.now, KEY, (Quote("KeyError: 7", speaker=speaker),), traceback=kind))
    return read(log, watch, **how)


@pytest.mark.parametrize(
    ("kind", "failed", "is_told"),
    [("thread", 0, True), ("thread", 1, True), ("printed", 0, True), ("printed", 1, False)],
)
def test_traceback_is_a_note_while_the_run_goes_on_unless_it_may_be_a_failed_tasks(kind, failed, is_told):
    log = run(category(running=8, succeeded=50, failed=failed), workers=[node()], failed=[failures(1)] * failed)
    status = with_traceback(log, kind)
    told = [quote.text for one in status.findings if one.code is Code.TRACEBACK for quote in one.quotes]
    assert (status.state.word, told) == ("running", ["KeyError: 7"] * is_told)


def test_finding_at_the_application_quotes_the_traceback_in_place_of_the_note():
    (finding,) = with_traceback(run(category(running=2), exited=True), "thread").findings
    assert (finding.code, finding.quotes[0].text) == (Code.STALE, "KeyError: 7")


def test_tasks_page_has_its_own_line_and_never_anothers():
    collector = Collector()
    for task in (1, 2):
        collector.add_failure(Piece(f"cannot open in{task}.fa", f"{task}.err", task=task))
    quotes = (*collector.quotes(), Quote("cannot draw the progress bar", speaker=Speaker.APPLICATION))
    log = run(category(failed=9), failed=[failures(9)], quotes=quotes)
    judged, (failure,) = read(log).run, log.failures
    own = last_words(judged, 1, failure)
    assert (own.text, own.file, own.lines) == ("cannot open in1.fa", "1.err", ("cannot open in1.fa",))
    assert last_words(judged, 3, failure) is None
