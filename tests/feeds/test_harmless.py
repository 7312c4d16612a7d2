import asyncio
import socket
import threading
import time
from typing import Any

import pytest

from tests.feeds.watching import monitor, some_rounds, watching
from tests.servers import LOOPBACK, REQUESTS, FakeCatalog, FakeManager, array, held, listed, silent, summary
from wqtop.feeds.poller import Poller
from wqtop.ledger.ledger import Ledger
from wqtop.model import Reading, Target
from wqtop.model.local import LocalManager, ProcessesReading

OTHER_ADDRESS = "127.0.0.2"


@pytest.mark.parametrize("tls", [False, True])
async def test_silent_manager_keeps_its_one_connection_whatever_the_user_does(tls: bool) -> None:
    gate = threading.Event()
    with (
        FakeManager(summary(owner="other", ssl=tls), tls=tls) as manager,
        FakeCatalog(listed(manager.record)) as catalog,
    ):
        manager.replies["resources_status"] = held(gate, array(manager.record | {"tasks_waiting": 7}))
        async with watching(monitor(catalogs=(catalog.target,), timeout=0.5)) as viewer:
            viewer.control(selected=manager.address)
            await viewer.until(lambda: f"{manager.address}: no reply in" in viewer.errors and manager.requests)
            for turn in range(1, 9):
                viewer.control(
                    selected=manager.address if turn % 2 == 0 else None, paused=turn % 3 == 0, refreshes=turn
                )
                viewer.control(task_fetches=turn, interval=2 + turn / 10)
                await asyncio.sleep(0.03)
            assert (manager.connections, manager.open) == (1, 1)
            gate.set()
            await viewer.until(lambda: viewer.waiting == [7] and not viewer.errors)
            await viewer.feed.suspend(60)  # as on quitting: a connection dropped before its request counts as lost
    assert manager.lost == 0


async def test_silent_manager_that_leaves_the_catalog_and_returns_keeps_its_connection() -> None:
    with FakeManager() as manager, FakeCatalog(listed(manager.record)) as catalog:
        manager.replies["resources_status"] = silent
        async with watching(monitor(catalogs=(catalog.target,))) as viewer:
            await viewer.until(lambda: manager.requests and viewer.waiting)
            catalog.records = []
            await viewer.until(lambda: not viewer.waiting)
            catalog.records = [listed(manager.record)]
            await viewer.until(lambda: viewer.waiting)
            await some_rounds()
            assert (manager.connections, manager.open) == (1, 1)


@pytest.mark.parametrize("named", [True, False])
async def test_silent_manager_at_two_addresses_gets_one_connection(named: bool) -> None:
    with (
        FakeManager(hosts=(LOOPBACK, OTHER_ADDRESS)) as manager,
        FakeCatalog(listed(manager.record, OTHER_ADDRESS)) as catalog,
    ):
        manager.replies["resources_status"] = silent
        catalog.records += [] if named else [listed(manager.record)]
        options: dict[str, Any] = {
            "catalogs": (catalog.target,),
            "named": (manager.target,) if named else (),
            "timeout": 0.5,
        }
        async with watching(monitor(**options)) as viewer:
            await viewer.until(lambda: "no reply in" in viewer.errors and len(viewer.waiting) == 2 and manager.requests)
            await some_rounds()
        assert manager.connections == 1
        await monitor(**options).read_once()
        assert manager.connections <= 2


async def test_named_manager_is_listed_once_at_whichever_address_the_catalog_has_it() -> None:
    with (
        FakeManager(hosts=(LOOPBACK, OTHER_ADDRESS)) as manager,
        FakeCatalog(listed(manager.record, OTHER_ADDRESS)) as catalog,
    ):
        names = (manager.target, Target("localhost", manager.port))
        async with watching(monitor(catalogs=(catalog.target,), named=names)) as viewer:
            await viewer.until(
                lambda: len(catalog.requests) > 1 and len(manager.requests) > 6 and viewer.waiting == [0]
            )
            manager.report(starttime=manager.record["starttime"] + 60, tasks_waiting=3)
            await viewer.until(lambda: 3 in viewer.waiting)
            catalog.records = [listed(manager.record, OTHER_ADDRESS)]
            await viewer.until(lambda: viewer.waiting == [3, 0])  # the run before keeps its row


async def test_only_named_own_and_selected_managers_are_contacted() -> None:
    theirs = summary(owner="other")
    with (
        FakeManager() as mine,
        FakeManager(theirs) as named,
        FakeManager(theirs) as chosen,
        FakeManager(theirs) as rest,
    ):
        records = [listed(manager.record) for manager in (mine, named, chosen, rest)]
        with FakeCatalog(*records) as catalog:
            await monitor(catalogs=(catalog.target,), named=(named.target,)).read_once()
            assert [one.requests for one in (mine, named, chosen)] == [list(REQUESTS), list(REQUESTS), []]
            async with watching(monitor(catalogs=(catalog.target,), named=(named.target,))) as viewer:
                viewer.control(selected=chosen.address)
                await viewer.until(lambda: all(len(one.requests) > 4 for one in (mine, named, chosen)))
                viewer.control(selected=None)
                asked = chosen.requests.count("resources_status")
                rounds = mine.requests.count("resources_status")
                await viewer.until(lambda: mine.requests.count("resources_status") > rounds + 5)
                assert chosen.requests.count("resources_status") <= asked + 1  # one may have been under way
                await viewer.feed.suspend(60)
    assert rest.connections == 0
    assert [(one.most_open, one.lost) for one in (mine, named, chosen)] == [(1, 0)] * 3


async def test_live_none_contacts_nobody() -> None:
    with FakeManager() as manager, FakeCatalog(listed(manager.record)) as catalog:
        async with watching(monitor(catalogs=(catalog.target,), named=(manager.target,), live="none")) as viewer:
            viewer.control(selected=manager.address, refreshes=1, task_fetches=1)
            await viewer.until(lambda: len(catalog.requests) > 2)
    assert manager.connections == 0


async def test_pause_asks_nothing_but_what_the_user_requests() -> None:
    with FakeManager() as manager, FakeCatalog() as catalog:
        async with watching(monitor(catalogs=(catalog.target,), named=(manager.target,))) as viewer:
            viewer.control(paused=True, selected=manager.address)
            await viewer.until(lambda: viewer.snapshot.catalog_heard and viewer.waiting)
            await some_rounds()
            assert (manager.connections, catalog.connections) == (0, 1)
            viewer.control(refreshes=1)
            await viewer.until(lambda: viewer.waiting == [0] and catalog.connections == 2)


async def test_failing_manager_is_retried_ever_more_slowly() -> None:
    times: list[float] = []

    def refuse(link: socket.socket) -> None:
        times.append(feed.clock.now())
        link.sendall(b"go away")

    with FakeManager() as manager:
        manager.replies["resources_status"] = refuse
        async with watching(feed := monitor(named=(manager.target,))) as viewer:
            await viewer.until(lambda: len(times) >= 5)
    assert all(times[turn + 1] - times[turn] >= 1.99 * 2**turn for turn in range(4))


async def test_long_task_list_is_fetched_only_on_request() -> None:
    with FakeManager(summary(tasks_waiting=100_000)) as manager:
        manager.replies["task_status"] = array({"task_id": 1, "state": "READY"})
        async with watching(monitor(named=(manager.target,))) as viewer:
            await viewer.until(lambda: viewer.waiting and viewer.status.run.lists.workers is not None)
            assert "task_status" not in manager.requests
            assert "about 2.0 s" in viewer.status.limits[0]
            viewer.control(selected=manager.address, task_fetches=1)
            await viewer.until(lambda: viewer.status.run.lists.tasks)
            await some_rounds()
    assert manager.requests.count("task_status") == 1


async def test_suspend_reads_a_reply_under_way_and_asks_no_more_until_resumed() -> None:
    gate = threading.Event()
    with FakeManager() as manager:
        manager.replies["resources_status"] = held(gate, array(summary(tasks_waiting=7)))
        async with watching(feed := monitor(named=(manager.target,))) as viewer:
            await viewer.until(lambda: manager.requests)
            asyncio.get_running_loop().call_later(0.1, gate.set)
            await feed.suspend(60)
            await viewer.until(lambda: viewer.waiting == [7])
            await some_rounds()
            assert (manager.connections, manager.open) == (1, 0)
            feed.resume()
            await viewer.until(lambda: "task_status" in manager.requests)


async def test_suspend_closes_a_connection_that_stays_silent() -> None:
    with FakeManager() as manager:
        manager.replies["resources_status"] = silent
        async with watching(feed := monitor(named=(manager.target,))) as viewer:
            await viewer.until(lambda: manager.requests)
            await feed.suspend(0.05)
            assert manager.open == 0


async def test_report_that_was_suspended_asks_again() -> None:
    with FakeManager() as manager:
        manager.replies["resources_status"] = silent
        survey = asyncio.create_task((feed := monitor(named=(manager.target,))).read_once())
        while not manager.requests:
            await asyncio.sleep(0.01)
        await feed.suspend(0.05)
        assert manager.open == 0
        manager.report(tasks_waiting=7)
        feed.resume()
        assert (await survey).managers[0].run.manager.tasks.waiting == 7


async def test_manager_that_wants_a_password_is_asked_again_only_on_request_or_after_a_restart() -> None:
    with FakeManager() as manager, FakeCatalog(listed(manager.record)) as catalog:
        manager.replies["resources_status"] = b"auth password sha1\n"
        async with watching(monitor(catalogs=(catalog.target,))) as viewer:
            await viewer.until(lambda: "wants a password" in viewer.errors and len(catalog.requests) > 1)
            assert manager.connections == 1
            viewer.control(selected=manager.address, refreshes=1)
            await viewer.until(lambda: len(manager.requests) == 2)
            manager.report(starttime=manager.record["starttime"] + 60)
            catalog.records = [listed(manager.record) | {"lastheardfrom": int(time.time()) + 1}]
            await viewer.until(lambda: not viewer.errors)


async def test_long_judgement_of_one_manager_does_not_keep_a_reply_of_another_unread(monkeypatch: Any) -> None:
    judging, delivered, in_time = threading.Event(), threading.Event(), []
    apply = Ledger.apply

    def slow(ledger: Ledger, reading: Reading) -> None:
        entry = ledger.entries.get(large.address)
        if reading.source == large.address and entry and entry.observed.lists.workers and not in_time:
            judging.set()
            in_time.append(delivered.wait(20))
        apply(ledger, reading)

    def more_than_a_socket_holds(link: socket.socket) -> None:
        judging.wait(60)
        link.sendall(array(other.record).ljust(15 * 2**20))
        delivered.set()

    monkeypatch.setattr(Ledger, "apply", slow)
    with FakeManager() as large, FakeManager() as other:
        large.replies["worker_status"] = array(*({"addrport": f"10.0.0.1:{n}", "cores_total": 1} for n in range(500)))
        other.replies["resources_status"] = more_than_a_socket_holds
        async with watching(monitor(named=(large.target, other.target))) as viewer:
            await viewer.until(lambda: in_time)
    assert in_time == [True]


async def test_report_waits_only_briefly_for_a_silent_manager_that_nobody_named() -> None:
    class Finder(Poller):
        finds_managers = True

        async def poll(self, *, urgent: bool) -> float:
            found = LocalManager(7, "wq", "fit.py", "/home/user1", address=LOOPBACK, port=manager.port)
            await self.context.post(ProcessesReading(self.context.clock.now(), "processes", (found,)))
            return 60

    with FakeManager() as manager, pytest.MonkeyPatch.context() as patch:
        patch.setattr("wqtop.feeds.monitor._LITTLE_PATIENCE", 1)
        manager.replies["resources_status"] = silent
        (status,) = (await monitor(pollers=[Finder], local=True, discover=True).read_once()).managers
    assert status.run.trouble.message == "no reply in 1 s"
