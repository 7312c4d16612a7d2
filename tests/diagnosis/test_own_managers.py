"""A manager that is known from several sources: its process, its log, a catalog and its own answers."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.scene import KEY, NOW, TARGET, Watch, first, queue, running, verdict, waiting, worker
from wqtop.model import SummaryReading, Trouble
from wqtop.model.local import LocalManager, ProcessesReading
from wqtop.model.log import Counts, LoggedCategory, LogReading, RunLog

FULL = queue([waiting(10, cores=1), running(8)], [worker(tasks=8)])
PROCESS = LocalManager(7, "wq", "fit.py (genome)", "/data/genome", address="127.0.0.1", port=TARGET.port)
HERE = PROCESS.key


def processes(watch, *managers, lists=True):
    reading = ProcessesReading(watch.now + 1, "processes", managers, addresses=(TARGET.host,), lists_managers=lists)
    return watch.read(reading)


def logged(watch, key=HERE, *, alive=None, exited=False, last=NOW, **counts):
    tasks = Counts(**counts)
    work = LoggedCategory("work", tasks, dispatched=tasks.outcomes + tasks.running, exited_badly=tasks.failed)
    work = replace(work, last_dispatch=last if work.dispatched else None)
    log = RunLog("log", "wq", started=NOW - 900, last=last, exited=exited, tasks=tasks, categories={"work": work})
    return watch.read(LogReading(watch.now + 1, key, log, alive))


def trouble(watch, kind):
    return watch.read(Trouble(watch.now + 1, HERE, kind, kind))


def test_nameless_manager_is_called_by_its_script_and_is_mine():
    status = processes(Watch(), PROCESS)
    assert (status.name, status.run.mine) == ("fit.py (genome)", True)
    assert "It writes no log" in status.limits[0]


@pytest.mark.parametrize("process", [PROCESS, replace(PROCESS, address=None, port=None, ports=(1, TARGET.port))])
@pytest.mark.parametrize("catalog_first", [False, True])
def test_manager_in_a_catalog_and_among_the_processes_is_listed_once(process, catalog_first):
    watch = Watch()
    if catalog_first:
        watch.catalog(FULL)
    processes(watch, process)
    watch.catalog(FULL)
    assert [(one.name, one.run.process.name) for one in watch.snapshot.managers] == [("genome", "fit.py (genome)")]


def test_manager_on_another_machine_with_the_same_port_is_another():
    watch = Watch()
    processes(watch, PROCESS)
    watch.catalog(queue(address="10.9.9.9"))
    assert len(watch.snapshot.managers) == 2


def test_processes_list_nothing_when_the_user_chose_what_to_watch():
    assert processes(Watch(), PROCESS, lists=False) is None


def test_found_manager_stays_through_a_catalog_refresh_and_ends_with_its_process():
    watch = Watch()
    processes(watch, PROCESS)
    watch.read(SummaryReading(watch.now, HERE, FULL[0]))
    watch.catalog()
    assert (verdict(processes(watch)), watch.told) == ("warning stale", ["ended"])


def test_new_process_on_the_same_port_begins_afresh():
    watch = Watch()
    processes(watch, PROCESS)
    logged(watch, alive=False, waiting=5)
    status = processes(watch, replace(PROCESS, pid=8))
    assert (status.ended, status.run.log) == (False, None)


def test_only_the_last_hundred_ended_managers_stay():
    watch = Watch()
    for port in range(1, 120):
        processes(watch, replace(PROCESS, port=port))
    assert len(watch.snapshot.managers) == 101


@pytest.mark.parametrize(("exited", "cause", "event"), [(True, "exited", "finished"), (False, "died", "ended")])
def test_end_is_told_only_once_the_rest_of_the_log_has_been_read(exited, cause, event):
    watch = Watch()
    processes(watch, PROCESS)
    watch.read(SummaryReading(watch.now, HERE, FULL[0]))
    logged(watch, running=2)
    assert (processes(watch).ended, watch.told) == (False, [])
    status = logged(watch, alive=False, exited=exited, running=0 if exited else 2)
    assert (first(status).cause, watch.told) == (cause, [event])


def test_log_takes_bad_exits_out_of_the_successes_and_leaves_the_managers_counts():
    watch = Watch()
    watch.ask(queue([running(8)], [worker(tasks=8)], succeeded=100))
    status = logged(watch, KEY, running=8, succeeded=60, failed=40)
    for tasks in (status.tasks, status.categories[0].tasks):
        assert (status.run.source, tasks.done, tasks.failed, tasks.succeeded) == ("live", 100, 0, 60)


def test_manager_with_a_password_gets_its_figures_from_its_log():
    watch = Watch()
    processes(watch, PROCESS)
    trouble(watch, "password")
    status = logged(watch, running=4, succeeded=7)
    assert (verdict(status), status.run.source, status.tasks.running, watch.snapshot.errors) == (
        "running",
        "log",
        4,
        (),
    )


@pytest.mark.parametrize(
    ("counts", "quiet", "expected"),
    [({}, 600, "idle"), ({"waiting": 5}, 600, "warning not-answering"), ({"waiting": 5}, 1, "busy not-answering")],
    ids=["between phases", "outside wait()", "flat out"],
)
def test_silence_is_judged_by_what_the_log_shows(counts, quiet, expected):
    watch = Watch()
    processes(watch, PROCESS)
    trouble(watch, "silent")
    assert verdict(logged(watch, last=NOW - quiet, succeeded=9, **counts)) == expected


@pytest.mark.parametrize(("quiet", "expected"), [(50, "running"), (3600, "warning stale")])
def test_log_whose_writer_is_unknown_has_likely_ended_after_long_silence(quiet, expected):
    status = logged(Watch(), last=NOW - quiet, running=2)
    assert (verdict(status), [finding.cause for finding in status.findings if finding.certain]) == (expected, [])
