"""What the views of processes add to a verdict."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.scene import KEY, NOW, Watch, first, queue, running, verdict, waiting, worker
from wqtop.model import Resources
from wqtop.model.batch import Destination, Machine
from wqtop.model.views import SeenWorker, View, ViewsReading, Wait
from wqtop.run.job_matching import Candidate
from wqtop.run.views import views_by_manager
from wqtop.sources.recording.format import Decoder, to_document

WORKER = "10.1.0.0:4000"
FULL = queue([running(2, since=NOW - 900), waiting(5, cores=1)], [worker(cores=2, tasks=2)])
LOCK = Wait("lock", 11, "flock", "/data/results.lock", 4127, "python3")
STOP = Wait("signal", 12, "sh")
CLOCK = Wait("clock", 13, "sleep")


def task(number, doing, wait=None, seconds=200, **fields):
    known = {"task": number, "category": "work", "worker": WORKER, "reserved": Resources(1), "is_here": True}
    return View("task", 100 + number, "sh", doing, NOW - seconds, NOW - 900, wait=wait, **known | fields)


def reading(*views):
    return ViewsReading(NOW, KEY, {view.key: view for view in views})


def seen(*views, state=FULL):
    watch = Watch()
    watch.ask(state, times=2)
    return watch.read(reading(*views))


def test_blocked_tasks_are_stalled_though_none_has_finished():
    status = seen(*(task(n, "blocked", LOCK, lines=("merging",), outputs=("/out",)) for n in (1, 2)))
    assert verdict(status) == "warning stalled"
    assert first(status).summary == (
        '2 "work" tasks have used no CPU for 3 min. They wait for a lock on results.lock, held by python3 (pid 4127).'
    )
    assert [(quote.text, quote.count) for quote in first(status).quotes] == [("merging", 2)]


@pytest.mark.parametrize(
    "views",
    [
        [task(1, "blocked", LOCK, seconds=100)],
        [task(1, "sleeps", CLOCK, written=NOW - 500)],
        [task(1, "computes", threads=2)],
        [task(1, "blocked", LOCK), task(2, "sleeps", CLOCK, pids=(4127,))],
        [task(1, "blocked", Wait("poll", 1, "curl", may_time_out=True))],
        [task(1, "computes", repeats_complaint=True, written=NOW)],
        [task(1, "blocked", LOCK, worker="a dropped one")],
    ],
    ids=["within the grace", "asleep", "computes", "takes turns", "may time out", "complains and works", "dropped"],
)
def test_look_alike_is_well(views):
    assert verdict(seen(*views)) == "busy workers-full"


@pytest.mark.parametrize("cores", [1, None], ids=["full", "whole worker"])
def test_tasks_that_have_long_only_slept_get_no_advice_to_run_more_of_them(cores):
    state = queue([running(1, since=NOW - 900), waiting(5, cores=cores)], [worker(cores=2, tasks=2)])
    status = seen(task(1, "sleeps", CLOCK), state=state)
    full, note = status.findings
    assert full.full_advice.endswith("So nothing shows that more workers would help.")
    assert (note.code, note.place) == ("long-tasks", "tasks")
    assert note.summary == "1 task has run for 15 min; none has finished yet. Task 1 sleeps by the clock."
    assert "long-tasks" not in verdict(seen(task(1, "awake", threads=0.5), state=state))


def test_tasks_that_wait_for_each_others_locks_are_stalled():
    one, other = (task(n, "blocked", replace(LOCK, holder=103 - n)) for n in (1, 2))
    assert first(seen(one, other)).tasks == 2


def test_task_that_only_complains_is_stalled():
    assert "one error over and over" in first(seen(task(1, "awake", repeats_complaint=True, written=NOW))).summary


def test_suspended_worker_is_blamed_in_place_of_its_tasks():
    stopped = replace(task(0, "suspended", STOP), role="worker", task=None)
    status = seen(stopped, task(1, "blocked", LOCK))
    assert (verdict(status), first(status).command) == ("warning stalled", "kill -CONT 12")
    assert first(status).summary == "A worker (pid 12) has been suspended for 3 min, with 2 tasks running there."


@pytest.mark.parametrize(
    ("threads", "starved", "expected", "says"),
    [
        (6, 0.7, "warning oversubscribed workers-full", "keeps 6 threads busy, with 1 core reserved"),
        (6, 0, "busy workers-full oversubscribed", "keeps 6 threads busy"),
        (1, 0.7, "busy workers-full oversubscribed", "waits for a CPU 70% of the time"),
    ],
)
def test_oversubscribed_warns_only_where_a_tasks_own_threads_wait(threads, starved, expected, says):
    status = seen(task(1, "computes", threads=threads, starved=starved))
    finding = next(one for one in status.findings if one.code == "oversubscribed")
    assert (verdict(status), says in finding.summary) == (expected, True)
    assert "reserve 6" not in finding.advice  # no worker has so many


def test_replay_has_the_verdict_without_the_output_or_a_command_for_a_pid():
    kind, document = to_document(reading(task(1, "suspended", STOP, lines=("private",), outputs=("/private",))))
    status = seen(*Decoder().reading(kind, NOW, KEY, document).views.values())
    assert "private" not in str(document)
    assert (verdict(status), first(status).command) == ("warning stalled", None)


def test_worker_belongs_to_the_manager_that_it_is_connected_to_or_else_seeks():
    managers = [Candidate(key, "wq", "genome", ("127.0.0.1",), port) for key, port in (("a", 1), ("b", 2))]
    view, seeks = View("worker", 5, "", "awake", 0, 0), Destination("wq", "gen.*")
    connected = SeenWorker(view, (task(1, "awake"),), seeks, {"10.0.0.9:2": "10.0.0.9:555"})
    found = views_by_manager([connected, SeenWorker(view, (), seeks, {})], managers, Machine(addresses=("10.0.0.9",)))
    assert {key: [(one.role, one.worker) for one in views] for key, views in found.items()} == {
        "a": [("worker", None)],
        "b": [("worker", "10.0.0.9:555"), ("task", "10.0.0.9:555"), ("worker", None)],
    }
