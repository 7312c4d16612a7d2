"""Cures in the words of the application that runs the manager."""

import pytest

from tests.diagnosis.logged import category, failures, node, read, run
from tests.diagnosis.scene import NOW, TARGET, Watch, first, found, queue, report, running, waiting, worker
from wqtop.model import Cause, Resources
from wqtop.model.failures import Excess
from wqtop.model.local import LocalManager, ProcessesReading
from wqtop.sources.summary import read_manager

MEMORY = failures(9, Cause.MEMORY, excess=Excess("memory", 50, 60))


@pytest.mark.parametrize(
    ("application", "way", "cure"),
    [
        (None, MEMORY, "task.set_memory(100)"),
        ("makeflow", MEMORY, "MEMORY=100 directly above their rules"),
        ("parsl", MEMORY, " 'memory': 100 in the app's parsl_resource_specification"),
        ("makeflow", failures(9), "makeflow.failed.*"),
        ("parsl", failures(9), "Read /runs/000/parsl.log."),
    ],
)
def test_cure_is_spelled_for_the_application(application, way, cure):
    log = run(category(failed=9), failed=[way], application=application, application_log="/runs/000/parsl.log")
    assert cure in first(read(log)).advice


def test_process_tells_the_application_and_its_log():
    watch = Watch()
    parsl = LocalManager(7, "vine", "run.py", "/data", "parsl", TARGET.host, TARGET.port, parsl_log="/data/parsl.log")
    watch.read(ProcessesReading(NOW, "processes", (parsl,)))
    assert "only /data/parsl.log tells" in found(read(run(category(succeeded=9)), watch), "hidden-errors").summary


@pytest.mark.parametrize(
    ("application", "cure"),
    [
        (None, "Lower the request, or"),
        ("makeflow", "Lower the request (MEMORY=16000 directly above their rules), or"),
        ("parsl", "Lower the request ('memory': 16000 in the app's"),
    ],
)
def test_request_that_fits_no_worker_is_lowered_in_the_applications_words(application, cure):
    groups = (waiting(5, cores=1, memory=64_000),)
    log = run(category(waiting=5), workers=[node()], groups=groups, application=application)
    assert found(read(log), "too-big").advice.startswith(cure)


def test_makeflows_user_is_not_told_to_call_the_manager():
    pool = [node("good", succeeded=100), node("bad", failed=60, main_failure="0", last_finish=NOW)]
    log = run(category(succeeded=100, failed=60), workers=pool, failed=[failures(60)], application="makeflow")
    assert "exclude it in the batch system" in first(read(log)).advice


def test_parsl_is_told_the_whole_specification_for_a_task_that_requests_nothing():
    pool = [node(running=1, used=Resources(8, 16_000, 50_000))]
    log = run(category(waiting=5, running=1), workers=pool, groups=(waiting(5), running(1)), application="parsl")
    assert first(read(log)).advice.endswith("parsl_resource_specification={'cores': 1}")


def test_parsl_without_any_known_log_is_pointed_to_the_usual_place():
    watch = Watch()
    watch.read(
        ProcessesReading(NOW, "processes", (LocalManager(7, "wq", "run.py", "/", "parsl", TARGET.host, TARGET.port),))
    )
    assert "runinfo/NNN/parsl.log" in first(watch.ask(queue(succeeded=9))).summary


@pytest.mark.parametrize(
    ("name", "path", "is_jx"),
    [
        ("a.jx (data)", "log", True),
        (None, "/data/a.json.wqlog.tr", True),
        ("a.mf (b.jx)", "/b.jx/a.mf.wqlog.tr", False),
    ],
)
def test_workflow_in_jx_is_given_the_request_in_jx(name, path, is_jx):
    watch = Watch()
    if name:
        process = LocalManager(7, "vine", name, "/data", "makeflow", TARGET.host, TARGET.port)
        watch.read(ProcessesReading(NOW, "processes", (process,)))
    log = run(category(failed=9), failed=[MEMORY], application="makeflow", path=path)
    assert (
        found(read(log, watch), "failing").advice.endswith('"memory": 100 in the "resources" of their rules') == is_jx
    )


@pytest.mark.parametrize(
    ("record", "cure"),
    [
        ({"framework": "dask"}, 'resources={"cores": 1} in the call of compute() or get()'),
        ({"framework": "parsl"}, "parsl_resource_specification={'cores': 1}"),
        ({"framework": "makeflow"}, "CORES=1 directly above their rules"),
        ({}, "task.set_cores(1)"),
        ({"framework": ["dask"]}, "task.set_cores(1)"),
        ({"version": "7.10.0"}, ": 1 core for each task"),  # Makeflow did not name itself yet
        ({"project": None}, ": 1 core for each task"),  # nor does Parsl without a project
        ({"type": "wq_master"}, ": 1 core for each task"),
    ],
)
def test_summary_alone_gives_a_spelling_only_if_it_tells_the_application(record, cure):
    told = read_manager({"type": "vine_manager", "version": "7.16.4", "project": "genome"} | record)
    identity = {name: getattr(told, name) for name in ("engine", "framework", "release", "project")}
    state = queue([waiting(8), running(1)], [worker(tasks=1, each=(8, 16_000, 50_000, 0))], **identity)
    assert found(report(state), "whole-worker").advice.endswith(cure)


def test_log_alone_shows_dask_by_the_names_of_its_categories():
    log = run(category("subgraph_callable-1f", succeeded=9))
    assert read(log).run.application == "dask"


@pytest.mark.parametrize(
    ("engine", "other", "cure"),
    [
        ("wq", "preprocessing", "cores=1 in WorkQueueExecutor"),
        ("vine", "accumulating", "cores=1 in TaskVineExecutor"),
        ("wq", "plotting", "1 core for each task"),
    ],
)
def test_coffea_is_known_by_its_categories(engine, other, cure):
    groups = [waiting(8, "processing"), running(1, "processing"), waiting(1, other, cores=1)]
    state = queue(groups, [worker(tasks=1, each=(8, 16_000, 50_000, 0))], engine)
    assert found(report(state), "whole-worker").advice.endswith(cure)
