"""Requests of unusual shape against workers in use, and what only a summary shows of them."""

import pytest
from msgspec.structs import replace

from tests.diagnosis.scene import first, queue, running, summary, verdict, waiting, watched, worker
from wqtop.advice import commands
from wqtop.advice.route import route_to
from wqtop.model import Category, Resources, TaskCounts


def fit(size, one, allocation="shares", declared=None, **fields):
    work = Category("work", TaskCounts(2, one.running), declared or Resources(), **fields)
    groups = [waiting(2, **size), *[running(1, "other")] * bool(one.running)]
    engine = "vine" if allocation == "exact" else "wq"
    return watched(queue(groups, [one], engine, allocation=allocation, categories=(work,))).run.waiting[0]


def using(*each, **fields):
    return worker(gpus=2, tasks=1, each=each, **fields)


@pytest.mark.parametrize(
    ("size", "one", "allocation", "has_room"),
    [
        pytest.param({"gpus": 1}, using(8, 0, 0, 0), "shares", True, id="a task on a GPU needs no core"),
        pytest.param({"gpus": 1, "cores": 1}, using(8, 0, 0, 0), "exact", False, id="unless it asks for one"),
        pytest.param({"gpus": 1, "cores": 1}, using(7, 0, 0, 0), "shares", False, id="then it gets its share of them"),
        pytest.param({"memory": 10}, using(8, 0, 0, 0), "exact", False, id="any other does"),
        pytest.param({"cores": 2, "memory": 9, "disk": 9}, using(7, 0, 0, 0), "exact", False, id="too few cores"),
        pytest.param({"cores": 1, "memory": 900, "disk": 9}, using(1, 15_500, 0, 0), "exact", False, id="memory"),
        pytest.param({"cores": 1, "memory": 9, "disk": 900}, using(1, 0, 49_500, 0), "exact", False, id="disk"),
        pytest.param({"cores": 4, "memory": 9}, using(1, 9000, 0, 0), "shares", False, id="its share of the memory"),
        pytest.param({"cores": 4, "memory": 9}, using(1, 9000, 0, 0), "unrequested", True, id="7.3 gives the request"),
        pytest.param({"cores": 4}, using(1, 9000, 0, 0), "exact", False, id="a share of what it did not request"),
        pytest.param(
            {"cores": 4}, using(1, 0, 30_000, 0), "shares", False, id="Work Queue gives a whole share of disk"
        ),
    ],
)
def test_room_in_a_worker_that_is_in_use(size, one, allocation, has_room):
    assert bool(fit(size, one, allocation).room) == has_room


def test_taskvine_pads_what_the_category_declares_but_not_what_the_task_requests():
    size, one = {"cores": 4, "memory": 9}, using(1, 9000, 0, 0)
    assert fit(size, one, "exact", measured=Resources(disk=50)).room
    assert not fit(size, one, "exact", declared=Resources(memory=9)).room


@pytest.mark.parametrize(("allocation", "doubtful"), [("shares", True), ("exact", False)])
def test_only_some_versions_list_a_minimum_like_a_request(allocation, doubtful):
    assert fit({"cores": 1}, using(1, 0, 0, 0), allocation).may_need_whole_worker == doubtful


def test_lacking_is_what_no_worker_has_rather_than_what_some_lack():
    status = watched(queue([waiting(2, cores=4, memory=99_000)], [worker(), worker(2)]))
    assert first(status).resources == ("memory",)


@pytest.mark.parametrize(
    ("allocation", "declared", "size", "hidden"),
    [
        ("shares", None, Resources(64), ("memory",)),
        ("shares", Resources(memory=16_000), Resources(64, 16_000), ()),
        ("shares", Resources(memory=900), Resources(64, 900), ()),
        ("unrequested", None, Resources(64, 16_000), ()),
    ],
)
def test_memory_of_the_largest_worker_is_a_request_only_if_declared_or_the_version_is_old(
    allocation, declared, size, hidden
):
    found = fit({"cores": 64, "memory": 16_000}, worker(), allocation, declared)
    assert (found.size, found.hidden) == (size, hidden)


@pytest.mark.parametrize(
    ("able", "learning", "too_big"),
    [(0, False, True), (1, False, False), (0, True, False)],
    ids=["none is able", "one is", "its first try is smaller"],
)
def test_taskvine_record_shows_a_task_between_the_average_worker_and_all_as_too_big(able, learning, too_big):
    work = Category("work", TaskCounts(5, 0), Resources(12), workers_able=able, learning=learning)
    assert ("too-big" in verdict(summary(queue([waiting(5)], [worker()] * 2, "vine", categories=(work,))))) == too_big


def route(manager=None, **fields):
    manager, _ = queue(engine="vine", **manager or {})
    return route_to(manager, **{"by_name": False, "catalog": None, "host": "login1", "port": 9123} | fields)


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({"tls": True}, ("--ssl",)),
        ({"manager": {"tls": True}}, ("--ssl",)),
        ({"password": True}, ("-P", "PASSWORD_FILE")),
        ({"server_name": "a;b"}, ()),
    ],
)
def test_worker_gets_the_options_that_its_manager_needs(fields, options):
    assert route(**fields) == ("login1", "9123", *options)


@pytest.mark.parametrize("fields", [{"port": None}, {"host": "--evil"}])
def test_no_route_leads_to_half_an_address_or_to_an_option(fields):
    assert route(**fields) is None


def test_factory_is_given_the_catalog_by_its_own_option():
    way = route(by_name=True, catalog="catalog:9097")
    assert " -M genome --catalog catalog:9097 " in commands.factory_command(queue()[0], way, [Resources(1)])


@pytest.mark.parametrize(("by_name", "prefix"), [(True, "env CCTOOLS_IP_MODE=AUTO"), (False, "work_queue_worker")])
def test_ipv6_is_turned_on_only_if_the_worker_will_get_such_an_address(by_name, prefix):
    manager, _ = queue(address="2001:db8::1")
    assert commands.worker_command(manager, route(by_name=by_name), [Resources(1)]).startswith(prefix)


@pytest.mark.parametrize(
    ("size", "declared", "allocation", "needs"),
    [
        pytest.param({"cores": 2}, Resources(1, 900), "shares", Resources(2, 900), id="Work Queue lists only its own"),
        pytest.param({"cores": 2}, Resources(1, 900), "exact", Resources(2), id="TaskVine lists all that applies"),
        pytest.param({"library": "lib"}, Resources(1, 900), "shares", Resources(), id="a call takes only a slot"),
        pytest.param(
            {"cores": 2}, Resources(0.5), "shares", Resources(2), id="it asks for more than the part of a core"
        ),
    ],
)
def test_what_the_category_declares_fills_in_a_listed_request(size, declared, allocation, needs):
    assert fit(size, worker(), allocation, declared).size == needs


def test_library_that_waits_is_no_task():
    library = replace(waiting(1, "libraries", library="lib", cores=64), is_library=True)
    assert watched(queue([library], [worker()], "vine")).run.waiting == ()


def test_tasks_that_started_between_the_summary_and_the_list_do_not_wait():
    before, after = queue([waiting(2, cores=1)], [worker()]), queue([], [worker()])
    assert watched((before[0], after[1])).run.waiting == ()
    assert watched((before[0], queue()[1])).run.waiting
    assert watched((after[0], before[1])).run.waiting == ()
    other = queue([waiting(2, "other", cores=1), running(1)], [worker()])
    assert watched((other[0], before[1])).run.waiting == ()


def test_request_for_nothing_is_no_minimum():
    assert not fit({}, using(0, 0, 0, 0)).may_need_whole_worker


def test_worker_that_has_not_reported_its_disk_is_not_ruled_out_by_it():
    assert fit({"cores": 1}, using(1, 0, 0, 0, disk=None)).room


def test_one_resource_beyond_the_average_worker_cannot_have_inflated_itself():
    work = Category("work", TaskCounts(5, 0))
    state = queue([waiting(5)], [worker()] * 2, "vine", categories=(work,), requested=Resources(5 * 12))
    assert summary(state).run.waiting[0].size == Resources(12)


def test_taskvine_lists_an_unrequested_disk_as_the_largest_workers_less_its_cache():
    assert fit({"cores": 64, "disk": 49_000}, worker(used=Resources(0, 0, 1000)), "exact").hidden == ("disk",)
    assert fit({"cores": 64, "disk": 49_000}, worker(used=Resources(0, 0, 1000))).hidden == ()
    state = queue([waiting(5)], [worker()], "vine", requested=Resources(5 * 64, 0, 5 * 49_000), cache=1000)
    assert summary(state).run.waiting[0].hidden == ("disk",)


def test_foreman_shares_out_its_largest_worker_rather_than_their_sum():
    foreman = worker(16, 32_000, tasks=1, each=(1, 26_000, 0, 0), largest=Resources(4, 16_000, 9000, 0), machines=4)
    assert not fit({"cores": 2}, foreman).room
