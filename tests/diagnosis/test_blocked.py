"""What is said of tasks, workers and libraries that are seen to stand still: who, for how long, and what to type."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.logged import category, node, read, run
from tests.diagnosis.scene import NOW, Watch, first, found, queue, running, verdict, waiting, worker
from tests.diagnosis.test_flow import process
from tests.diagnosis.test_views import CLOCK, LOCK, STOP, WORKER, reading, seen, task
from wqtop.diagnosis.tasks.blocked import doing
from wqtop.model import State
from wqtop.model.log import Arriving, RunTimes
from wqtop.model.views import Wait

OTHER = "10.1.0.1:4000"
PIPE, DISK = Wait("pipe", 14, "cat"), Wait("disk", 15, "cp")
HOSTS = [worker(2, tasks=2, host="near"), worker(2, tasks=2, host="far"), worker(2, host="empty")]
POOL = queue([running(2, since=NOW - 900), running(2, "other", since=NOW - 900)], HOSTS)


def stall(*views, state=POOL):
    return found(seen(*views, state=state), "stalled")


def host(role="worker", wait=STOP, at=WORKER, pid=7, **fields):
    view = process(role, "suspended" if wait is STOP else "blocked", worker=at, is_here=True, **fields)
    return replace(view, pid=pid, wait=replace(wait, pid=pid))


# Tasks


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (task(1, "computes"), "computes"),
        (task(1, "awake"), "is awake, and uses little CPU"),
        (task(1, "sleeps", CLOCK), "sleeps by the clock"),
        (task(1, "suspended", STOP), "is suspended"),
        (task(1, "blocked"), "is blocked"),
        (task(1, "blocked", PIPE), "waits for a pipe"),
        (task(1, "blocked", Wait("fifo", 1, "cat", "/in")), "waits for a named pipe that no other process opens"),
    ],
)
def test_what_a_task_does_is_told_in_words(view, expected):
    assert doing(view) == expected


def test_suspended_tasks_get_the_command_that_resumes_them():
    one, other = task(1, "suspended", STOP, seconds=600), task(2, "suspended", replace(STOP, pid=22))
    assert stall(one).full_advice == "Resume it: kill -CONT 12"
    both = stall(one, other)
    assert both.summary == '2 "work" tasks have been suspended for 3 min.'
    assert both.full_advice == "Resume them: kill -CONT 12 22"
    assert stall(one, replace(other, is_here=False)).command is None


def test_blocked_task_is_named_with_its_host_its_process_and_its_files():
    finding = stall(task(1, "blocked", PIPE, sandbox="/w/t.1", job="77"))
    assert (finding.hosts, finding.categories, finding.task_ids) == (("near",), ("work",), (1,))
    assert (finding.brief, finding.place) == ("work waits for a pipe", "tasks")
    assert finding.summary.endswith("It waits for a pipe.")
    assert finding.advice == "Look at cat (pid 14) in batch job 77, of task 1. Its files are in /w/t.1."


def test_tasks_are_told_together_only_as_far_as_they_wait_alike():
    assert stall(task(1, "blocked", LOCK), task(2, "blocked", PIPE)).tasks == 1
    two_locks = stall(task(1, "blocked", LOCK), task(2, "blocked", replace(LOCK, on="/other.lock")))
    assert (two_locks.tasks, "Task 1 waits for a lock on results.lock" in two_locks.summary) == (2, True)


def test_lock_that_a_tasks_own_process_holds_is_no_stall():
    assert not stall(task(1, "blocked", LOCK, pids=(4127,)))


@pytest.mark.parametrize(
    "difference",
    [{"repeats_complaint": False}, {"written": NOW - 700}, {"threads": 0.5}, {"started": NOW - 60}],
    ids=["its lines differ", "it has stopped printing", "it also works", "it has only begun"],
)
def test_task_that_does_more_than_complain_is_well(difference):
    complains = task(1, "awake", repeats_complaint=True, written=NOW)
    assert stall(complains).brief == "work repeats an error"
    assert not stall(replace(complains, **difference))


def logged(*views, longest=2, **fields):
    """Two tasks have run for long on one worker, where 80 took a second each."""
    times = replace(RunTimes(*[1] * len(RunTimes.__struct_fields__)), longest=longest)
    work = category(running=2, succeeded=80, run_times=times, last_success=NOW - 550, last_dispatch=NOW - 600)
    busy = node(address=WORKER, running=2, oldest=NOW - 600, oldest_category="work", **fields)
    watch = Watch()
    read(run(work, workers=[busy]), watch)
    return watch.read(reading(*views))


@pytest.mark.parametrize(("longest", "is_stalled"), [(240, True), (260, False)])
def test_task_may_wait_twice_as_long_as_the_longest_of_its_kind_took(longest, is_stalled):
    status = logged(task(1, "blocked", PIPE, seconds=500), longest=longest)
    assert bool(found(status, "stalled")) == is_stalled


def overdue(*views):
    groups = [waiting(9, cores=1), running(2, since=NOW - 900, first_id=1, last_id=2)]
    return seen(*views, state=queue(groups, [worker(2, tasks=2)], succeeded=80, task_seconds=80))


def test_overdue_tasks_that_still_compute_are_only_a_note():
    assert verdict(overdue()) == "warning stalled"
    status = overdue(task(1, "computes", sandbox="/w/t.1"), task(2, "computes"))
    assert verdict(status) == "busy workers-full slowed-down"
    note = found(status, "slowed-down")
    assert (note.state, note.brief, note.task_ids) == (State.NOTE, "work takes longer", (1, 2))
    assert note.summary.endswith("They still compute.")
    assert note.advice == "Look at sh (pid 101), of task 1. Its files are in /w/t.1."


def test_overdue_task_that_does_not_compute_stays_a_stall_beside_one_that_does():
    finding = found(overdue(task(1, "computes"), task(2, "sleeps", CLOCK)), "stalled")
    assert finding.summary.endswith("Task 2 sleeps by the clock.")
    assert finding.advice.startswith("Look at sleep (pid 13), of task 2.")
    assert first(overdue(task(1, "gone"))).summary.endswith("Task 1 has ended, and its worker has not told.")


def test_another_task_that_computes_does_not_excuse_the_overdue_ones():
    assert verdict(overdue(task(3, "computes"))) == "warning stalled"


# Workers and libraries that have stopped


def test_suspended_worker_is_told_with_its_own_host_and_tasks():
    finding = stall(host(), task(1, "awake"), task(2, "awake", category="other", worker=OTHER))
    assert (finding.place, finding.hosts, finding.categories, finding.tasks) == ("workers", ("near",), ("work",), 2)
    assert finding.full_advice == "Resume it: kill -CONT 7"
    assert stall(host()).categories == ("other", "work")  # with no task in sight, it may hold either


def test_suspended_libraries_stop_the_work_at_the_tasks():
    finding = stall(host("library", seconds=600), host("library", at=OTHER, pid=8))
    assert finding.summary == "2 libraries (pid 7 and pid 8) have been suspended for 3 min, with 4 tasks running there."
    assert (finding.place, finding.full_advice) == ("tasks", "Resume them: kill -CONT 7 8")


def test_worker_that_waits_for_a_disk_is_not_to_be_resumed():
    finding = stall(host(wait=DISK))
    assert finding.brief == "a worker is waiting for a disk"
    assert finding.full_advice == "No result comes from there meanwhile."


@pytest.mark.parametrize(
    "view",
    [host(seconds=100), host(at="10.1.0.2:4000"), host("library", PIPE)],
    ids=["within the grace", "it holds no task", "a library waits for its next call"],
)
def test_host_that_holds_nothing_up_is_well(view):
    assert not stall(view)


# Workers that have lost touch

IDLE = process("worker", "awake", worker=WORKER)


def is_out_of_touch(status):
    return any(finding.brief.startswith("no result from") for finding in status.findings)


def test_worker_that_has_lost_touch_is_told_with_its_host_and_tasks():
    finding = stall(IDLE)
    assert finding.summary.startswith("The manager counts 2 tasks as running on 1 worker (pid 7), which runs no task.")
    assert (finding.hosts, finding.tasks, finding.provisional) == (("near",), 2, True)


def test_workers_are_said_to_have_ended_only_if_all_have():
    gone = replace(IDLE, doing="gone", pids=(20, 21))
    assert "which has ended." in stall(gone).summary
    assert "which have ended." in stall(gone, replace(gone, pid=8, worker=OTHER)).summary
    assert "which run no task." in stall(gone, replace(IDLE, pid=8, worker=OTHER)).summary


@pytest.mark.parametrize(("children", "expected"), [((8,), True), ((8, 9), False)])
def test_transfer_server_of_a_taskvine_worker_is_no_work(children, expected):
    assert is_out_of_touch(logged(replace(IDLE, pids=children))) == expected


@pytest.mark.parametrize("fields", [{"fetching": Arriving("big.tar", NOW - 20)}, {"unstarted": 2}])
def test_worker_whose_tasks_have_yet_to_start_has_not_lost_touch(fields):
    assert not is_out_of_touch(logged(IDLE, **fields))


@pytest.mark.parametrize(
    ("library", "usual", "expected"),
    [
        ({}, 80, True),
        ({}, 100, False),
        ({"threads": 0.5}, 1, False),
        ({"doing": "sleeps"}, 1, False),
        ({"doing": "gone"}, 100, True),
        ({"doing": "computes", "worker": OTHER}, 100, True),
    ],
    ids=["ten times a call's time", "less", "it works", "a call sleeps", "it has ended", "it is another worker's"],
)
def test_idle_library_may_run_a_call_itself_until_that_is_long_overdue(library, usual, expected):
    state = queue([waiting(5, cores=1), running(4, since=NOW - 900)], HOSTS[:2], succeeded=5, task_seconds=5 * usual)
    view = replace(process("library", "awake", worker=WORKER), **library)
    assert is_out_of_touch(seen(IDLE, view, state=state)) == expected


def test_worker_has_not_lost_touch_within_the_grace():
    def after(seconds):
        return is_out_of_touch(seen(IDLE, task(1, "gone", seconds=seconds)))

    assert (after(100), after(130)) == (False, True)


def test_workers_that_have_lost_touch_are_told_with_the_time_that_holds_for_all():
    finding = stall(IDLE, replace(IDLE, pid=8, worker=OTHER), task(1, "gone"))
    assert finding.summary.endswith("No result has come from there for 3 min.")


def test_idle_worker_is_not_blamed_while_the_manager_collects_no_results():
    watch = Watch()
    watch.ask(POOL, times=2)
    assert is_out_of_touch(watch.read(reading(IDLE)))
    assert not is_out_of_touch(watch.fail("silent"))
