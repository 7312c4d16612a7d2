"""Real workloads from tests/recordings, judged at every reading."""

from itertools import groupby

import pytest

from tests.diagnosis.timeline import RECORDINGS, one_shots, timeline
from wqtop.model import State

VIEWS = ["both", "named", "catalog"]
HEALTHY = ["wq-makeflow", "vine-makeflow", "vine-dask", "vine-function-calls", "wq-exhaust-once", "vine-exhaust-once"]
# The cause that the wire shows. Where workers are killed it shows none, and a bad URL leaves no trace there.
LOOPS = {
    "vine-library-crashes": None,
    "vine-library-raises": "library",
    "wq-worker-killer": None,
    "vine-worker-killer": None,
    "vine-bad-url": None,
}
every_view = pytest.mark.parametrize("view", VIEWS)
both_engines = pytest.mark.parametrize("engine", ["wq", "vine"])


def watched(name, view="both", grace=120):
    return timeline(RECORDINGS / f"{name}.wqtop", grace, view)


def reported(name, view="both", grace=120):
    return one_shots(RECORDINGS / f"{name}.wqtop", grace, view)


def states(moments):
    return [state.word for state, _ in groupby(moment.state for moment in moments)]


def kinds(events):
    return [event.kind for event in events]


def once_found(code, moments):
    """Every moment from the first with this finding, which none of them may lack."""
    start = next(index for index, moment in enumerate(moments) if code in moment.codes)
    assert [moment.at for moment in moments[start:] if moment.codes[:1] != (code,)] == []
    return moments[start:]


@every_view
@pytest.mark.parametrize("grace", [120, 5])
@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_run_is_never_worse_than_pending_and_finishes_once(name, view, grace):
    moments, events = watched(name, view, grace)
    assert max(moment.state for moment in moments + reported(name, view, grace)) <= State.PENDING
    # Only a last record tells how a manager ended that was at work when last asked.
    cannot_tell = view == "named" and moments[-1].status.tasks.unfinished
    assert (moments[-1].state, kinds(events)) == (State.IDLE, ["ended" if cannot_tell else "finished"])


@every_view
@both_engines
def test_second_wave_is_pending_then_busy_without_an_alert(engine, view):
    moments, events = watched(f"{engine}-second-wave", view)
    assert (states(moments)[-2:], events) == (["pending", "busy"], [])
    assert max(moment.state for moment in moments) is State.PENDING


@every_view
@pytest.mark.parametrize("name", LOOPS)
def test_loop_is_a_steady_retrying_that_becomes_stuck(name, view):
    moments, events = watched(name, view)
    retrying = once_found("retrying", moments)
    assert retrying[0].at < (65 if view == "catalog" else 15)
    assert (states(retrying), kinds(events).count("stuck")) == (["warning", "stuck"], 1)
    assert not any(moment.status.findings[0].command for moment in retrying)
    assert {moment.status.findings[0].cause for moment in retrying} == {LOOPS[name]}


@every_view
@pytest.mark.parametrize("name", LOOPS)
def test_any_single_report_finds_a_loop_after_its_first_rounds(name, view):
    late = [moment for moment in reported(name, view) if moment.at > 30 and moment.status.run.heard > moment.origin]
    assert {moment.codes[0] for moment in late} == {"retrying"}


@every_view
def test_work_queue_fails_tasks_whose_url_cannot_be_fetched(view):
    assert states(once_found("failing", watched("wq-bad-url-fails", view).moments)) == ["warning"]


@every_view
@both_engines
def test_worker_of_the_other_engine_is_said_to_come_without_joining(engine, view):
    moments, events = watched(f"{engine}-wrong-engine", view)
    assert (states(once_found("no-workers", moments)), kinds(events)) == (["pending", "stuck"], ["stuck"])
    assert "without joining" in moments[-1].status.findings[0].summary


@every_view
@both_engines
@pytest.mark.parametrize("application", ["slow", "bursty"])
def test_application_that_seldom_waits_is_manager_bound(application, engine, view):
    moments, events = watched(f"{engine}-{application}-application", view)
    assert states(once_found("manager-bound", moments)) == ["warning"]
    assert {event.kind for event in events} == {"warning"}
    assert ["time goes to" in event.text for event in events].count(True) == 1


@every_view
@both_engines
def test_stopped_worker_stalls_its_category(engine, view):
    # Work Queue drops the worker after about two minutes of silence.
    moments = [moment for moment in watched(f"{engine}-stopped-worker", view).moments if moment.at < 130]
    stalled = once_found("stalled", moments)
    assert states(stalled) == ["warning"]
    assert view == "catalog" or (stalled[0].at < 50 and "has the oldest" in stalled[-1].status.findings[0].summary)


@both_engines
def test_password_leaves_the_catalogs_figures_and_says_why(engine):
    moments, events = watched(f"{engine}-password")
    last = moments[-1].status
    assert (states(moments), events, last.tasks.running) == (["pending", "busy"], [], 4)
    assert "password" in last.limits[0]


@both_engines
@pytest.mark.parametrize(
    ("end", "view"), [*(("exits", view) for view in VIEWS), ("killed", "both"), ("killed", "named")]
)
def test_manager_that_ends_with_tasks_waiting_is_stale(engine, end, view):
    moments, events = watched(f"{engine}-{end}", view)
    assert (states(once_found("stale", moments)), kinds(events)) == (["warning"], ["ended"])
    assert len(states(moments)) == 2


@every_view
@both_engines
def test_mistyped_command_gets_a_note(engine, view):
    last = watched(f"{engine}-instant", view).moments[-1]
    assert (last.state, last.codes) == (State.IDLE, ("instant-tasks",))


def test_manager_with_a_foreman_is_busy_throughout():
    moments, events = watched("wq-named-foreman", "named", grace=0)
    assert (states(moments), events) == (["busy"], [])
