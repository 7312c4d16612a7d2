"""Why tasks wait beside workers that are in use, and the words for it."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.scene import (
    NOW,
    Watch,
    asked,
    factory,
    first,
    found,
    queue,
    report,
    running,
    summary,
    verdict,
    waiting,
    watched,
    without_tasks,
    worker,
)
from wqtop.model import Category, Resources, TaskCounts, WorkerCounts

WHOLE = worker(tasks=1, each=(8, 16_000, 50_000, 0))
FULL = queue([waiting(10, cores=1), running(8)], [worker(tasks=8)])
NOTHING = Resources(0, 0, 0, 0)


@pytest.mark.parametrize(
    ("workers", "requested", "is_told"),
    [
        pytest.param([WHOLE], NOTHING, True, id="one task on each worker"),
        pytest.param([worker(tasks=2, each=(4, 1, 1, 0))], NOTHING, False, id="two share a worker"),
        pytest.param([WHOLE], Resources(5, 0), False, id="some ask for cores"),
        pytest.param([WHOLE], Resources(0, 5), False, id="some ask for memory"),
        pytest.param([worker()], NOTHING, False, id="none runs"),
    ],
)
def test_record_shows_that_tasks_take_whole_workers(workers, requested, is_told):
    groups = [waiting(10), *(running(one.running) for one in workers if one.running)]
    assert bool(found(summary(queue(groups, workers, requested=requested)), "whole-worker")) == is_told


def test_tasks_that_request_nothing_wait_their_turn_only_behind_a_task():
    behind_another = queue([waiting(10), running(1, "other")], [WHOLE], requested=NOTHING)
    assert verdict(report(behind_another)) == "busy whole-worker"
    assert verdict(report(without_tasks(behind_another))) == "busy workers-full"
    assert verdict(watched(queue([waiting(10), running(1, "other")], [WHOLE, worker()]))) == "busy"
    assert verdict(watched(queue([waiting(10)], [WHOLE]))) == "busy"


@pytest.mark.parametrize(
    ("pool", "size", "brief", "use"),
    [
        (worker(tasks=8), {"cores": 1}, "all 8 cores reserved", "all 8 cores reserved"),
        (worker(1, tasks=1), {"cores": 1}, "1 core reserved", "1 core reserved"),
        (worker(20, 99_000, tasks=19), {"cores": 2}, "19 of 20 cores reserved", "19 of 20 cores reserved"),
        (
            worker(tasks=5),
            {"cores": 4},
            "tasks wait for free cores",
            "no worker that fits has their share of cores free",
        ),
    ],
)
def test_full_workers_are_told_with_what_is_reserved(pool, size, brief, use):
    finding = first(report(queue([waiting(10, **size), running(pool.running)], [pool])))
    assert (finding.brief, finding.summary, finding.label) == (brief, f'10 "work" tasks wait for room: {use}.', "full")


def half_used(sent, idle=0):
    workers = [worker(tasks=4), *[worker()] * idle]
    return queue([waiting(10, cores=1), running(4)], workers, dispatched=sent, submitted=None)


@pytest.mark.parametrize(
    ("later", "briefs"),
    [(half_used(9), ["the workers are busy"]), (half_used(5), []), (half_used(9, idle=1), [])],
    ids=["tasks flow", "none was sent", "a worker is idle"],
)
def test_records_of_half_used_workers_say_busy_only_if_tasks_flow_through_all(later, briefs):
    watch = Watch()
    watch.catalog(half_used(5))
    assert [(one.brief, one.label) for one in watch.catalog(later).findings] == [(brief, None) for brief in briefs]


def test_record_without_any_figure_of_use_says_only_that_the_workers_are_busy():
    state = queue([waiting(10), running(4)], [worker(tasks=4)], used=Resources())
    assert first(summary(state)).brief == "the workers are busy"


def test_no_more_workers_are_advised_while_one_has_room():
    workers = [*[worker(tasks=8)] * 10, worker()]
    state = queue([waiting(10, cores=1), running(80)], workers)
    assert (first(watched(state)).command, first(summary(state)).command) == (None, None)
    assert first(summary(queue([waiting(10, cores=1), running(8)], [worker(tasks=8)], succeeded=5))).command
    assert first(watched(queue([waiting(10, cores=2), running(80)], [*workers[:10], worker(1)], succeeded=5))).command


@pytest.mark.parametrize(
    ("early", "succeeded", "is_told"),
    [
        pytest.param(waiting(5, "early", cores=1), 9, True, id="later ones start"),
        pytest.param(waiting(5, "early", cores=1), 0, False, id="no slot has come free yet"),
        pytest.param(waiting(500, "early", cores=1), 9, False, id="they are not all earlier"),
        pytest.param(waiting(5, "early", cores=2), 9, False, id="they are larger"),
        pytest.param(waiting(5, "old", cores=1), 9, False, id="some of their category run"),
        pytest.param(waiting(5, cores=1), 9, False, id="some of their category have succeeded"),
    ],
)
def test_tasks_that_later_ones_overtake_get_no_more_workers(early, succeeded, is_told):
    groups = [early, running(4, "old", first_id=2), running(4, "late", first_id=100)]
    finding = first(report(queue(groups, [worker(tasks=8)], succeeded=succeeded)))
    assert ("came before some that run" in finding.advice) == is_told


def test_full_workers_tell_of_those_that_a_factory_has_on_the_way():
    coming = factory(submitted=3, to_connect=2, max_workers=9)
    assert first(summary(FULL, factories=[coming])).summary.endswith("Its factory has 2 workers on the way.")


@pytest.mark.parametrize(
    ("groups", "workers", "said"),
    [
        ([waiting(5, gpus=1)], [worker()], "need 1 GPU. No worker has a GPU."),
        ([waiting(5, gpus=2)], [worker(gpus=1)], "need 2 GPUs. The largest worker has 1 GPU."),
        (
            [waiting(5, cores=9), waiting(5, cores=12)],
            [worker()],
            "need up to 12 cores. The largest worker has 8 cores.",
        ),
        ([waiting(5, disk=60_000)], [worker(tasks=1)], "has 50 GB of disk."),
        ([waiting(5, disk=60_000)], [worker()], "has 50 GB of disk."),
        ([waiting(5, cores=9)], [worker(used=Resources(0, 0, 900))], "has 8 cores."),
    ],
)
def test_too_big_compares_the_need_with_the_largest_worker(groups, workers, said):
    finding = first(report(queue(groups, workers)))
    assert (finding.summary.endswith(said), "MB free" in finding.advice) == (True, "disk" in said)


@pytest.mark.parametrize(
    ("workers", "said"), [(1, "The largest worker has 8 cores."), (2, "No worker is able to take")]
)
def test_taskvine_record_shows_the_largest_worker_only_if_it_is_the_only_one(workers, said):
    assert (
        said in first(summary(queue([waiting(5)], [worker()] * workers, "vine", requested=(5 * 64, 0, 0, 0)))).summary
    )


def test_too_big_is_only_likely_without_the_task_list():
    finding = first(report(without_tasks(queue([waiting(5)], [worker()], requested=(5 * 64, 0, 0, 0)))))
    assert (finding.brief, finding.certain) == ("likely needs more cores: work", False)


@pytest.mark.parametrize(
    ("fields", "brief", "said"),
    [
        ({"started": NOW - 60}, "no worker has joined yet", "no worker has joined in 64 s."),
        ({}, "no worker has joined in 2 hours", "no worker has joined in 2 hours."),
        ({"workers": WorkerCounts(0, machines=0)}, "no workers", "no worker is connected."),
        ({"workers": WorkerCounts(0, machines=0, joined=1)}, "all workers have left", "its only worker has left."),
        ({"workers": WorkerCounts(0, machines=0, joined=3, slow=1, dismissed=2)}, None, "(3 removed by the manager)."),
    ],
)
def test_no_workers_says_no_more_than_the_counters_show(fields, brief, said):
    manager, lists = queue([waiting(5)])
    finding = first(report((replace(manager, **fields), lists)))
    assert (finding.brief, finding.summary.endswith(said)) == (brief or "all workers have left", True)


def test_foreman_without_workers_is_named_unless_the_list_shows_that_it_has_gone():
    manager, lists = queue([waiting(5, gpus=2)], [worker(0, 0, 0, machines=0)])
    finding = first(report((manager, lists)))
    assert (finding.brief, "up to 2 GPUs each" in finding.summary) == ("its foreman has no workers", True)
    assert first(report((manager, replace(lists, workers=())))).brief == "all workers have left"


@pytest.mark.parametrize(("engine", "logs"), [("wq", "-o worker.log'."), ("vine", "--debug-workers.")])
def test_factory_whose_workers_never_come_gets_a_pointer_to_their_logs(engine, logs):
    serving = replace(factory(submitted=4), engine=engine)
    assert logs in first(summary(queue([waiting(5)], engine=engine), factories=[serving])).advice


def test_strangers_are_to_be_checked_before_the_factory():
    status = summary(queue([waiting(5)], counts={"never_joined": 9}), factories=[factory(submitted=4)])
    assert first(status).advice.startswith("If those were workers")


def test_factory_that_serves_others_too_is_not_said_to_have_lost_its_workers():
    shared = replace(factory(submitted=20, to_connect=3), serves=(("genome", 9123), ("other", 9124)))
    assert (
        "serves other managers too, and has 3 workers"
        in first(summary(queue([waiting(5)]), factories=[shared])).summary
    )


def test_only_a_first_record_is_too_early_to_show_a_worker():
    starting = queue([waiting(5)], time=(("application", 7200), ("waiting", 0)))
    assert (first(summary(starting)).brief, verdict(report(starting))) == ("likely no worker yet", "stuck no-workers")
    assert verdict(summary(queue([waiting(5)], time=(("application", 5), ("waiting", 0))))) == "stuck no-workers"


def test_stuck_since_its_start_only_if_no_worker_ever_joined():
    never, left = (watched(queue([waiting(5)], counts={"joined": joined})).since for joined in (0, 2))
    assert (never, left) == (NOW - 7200, NOW + 2)


def test_record_without_categories_speaks_of_the_queue():
    state = queue([waiting(5)], [worker()], categories=(), requested=(5 * 64, 0, 0, 0))
    finding = first(summary(state))
    assert (finding.brief, finding.categories, finding.groups) == ("the queue likely needs more cores", (), ())


def test_tasks_that_run_refute_a_size_that_is_inferred_without_categories():
    state = queue([waiting(5), running(1)], [worker(tasks=1)], categories=(), requested=(5 * 64, 0, 0, 0))
    assert "too-big" not in verdict(summary(state))


def test_finding_names_a_category_only_if_it_is_the_only_one():
    assert first(report(queue([waiting(5), waiting(5, "other")]))).summary.startswith("10 tasks wait")


def rows(status):
    return {row.name: (row.state.word, row.finding and row.finding.code) for row in status.categories}


def test_each_category_gets_its_own_finding_and_the_worst_comes_first():
    groups = [waiting(5, "big", cores=64), waiting(9, cores=1), running(4), running(4, "last")]
    assert list(rows(report(queue(groups, [worker(tasks=8)]))).items()) == [
        ("big", ("stuck", "too-big")),
        ("work", ("busy", "workers-full")),
        ("last", ("running", None)),
    ]


def test_end_concerns_only_the_categories_that_had_tasks_left():
    status = asked(queue([waiting(500, "left", cores=1)], [worker()], succeeded=5)).fail("refused")
    assert rows(status) == {"left": ("warning", "stale"), "work": ("idle", None)}
    assert [row.fits for row in status.categories] == [None, None]


def test_silence_is_no_finding_of_any_category():
    assert rows(asked(queue([running(1)], [worker(tasks=1)])).fail("silent")) == {"work": ("running", None)}


def test_task_list_supplies_the_categories_that_the_summary_leaves_out():
    status = report(
        queue([waiting(3, "a", cores=1), waiting(9, "b", cores=1), running(8)], [worker(tasks=8)], categories=())
    )
    assert [(row.name, row.tasks.waiting) for row in status.categories] == [("b", 9), ("a", 3), ("work", 0)]
    assert summary(queue([waiting(3)], categories=())).categories == ()


def test_category_shows_what_it_needs_and_how_many_workers_fit():
    status = report(
        queue([waiting(5, "big", cores=4), waiting(5, "any"), running(9)], [worker(tasks=8), worker(1, tasks=1)])
    )
    assert {row.name: (row.needs, row.fits) for row in status.categories} == {
        "big": (Resources(4), 1),
        "any": (Resources(), 2),
        "work": (Resources(1, 1000, 1000), None),
    }


@pytest.mark.parametrize(("request_", "needs", "fits"), [(Resources(), None, 3), (Resources(64), Resources(64), 0)])
def test_record_shows_only_the_needs_that_a_category_declares(request_, needs, fits):
    work = Category("work", TaskCounts(5, 0), request_, workers_able=3)
    (row,) = summary(queue([waiting(5)], [worker()] * 3, categories=(work,))).categories
    assert (row.needs, row.fits) == (needs, fits)


def test_quick_tasks_that_are_never_seen_running_still_wait_their_turn():
    states = (queue([waiting(9, cores=1)], [worker(tasks=8)], dispatched=sent) for sent in (5, 9))
    assert verdict(watched(*states)) == "busy workers-full"


def test_missing_gpus_are_spelled_as_such():
    assert first(report(queue([waiting(5, gpus=1)], [worker()]))).brief == "work needs more GPUs"


def test_foreman_without_workers_is_not_the_largest_worker():
    gone = worker(64, machines=0)
    assert first(report(queue([waiting(5, cores=99)], [worker(), gone]))).summary.endswith("has 8 cores.")


def test_worker_list_without_the_task_list_does_not_show_that_tasks_request_nothing():
    state = queue([waiting(10), running(8)], [worker(tasks=8)], requested=NOTHING)
    assert not found(watched(without_tasks(state)), "whole-worker")


def test_overtaken_tasks_that_request_nothing_may_just_need_a_whole_worker():
    groups = [waiting(5, "early"), running(1, "late", first_id=100)]
    assert "came before" not in first(report(queue(groups, [worker(1, tasks=1)], succeeded=9))).advice
