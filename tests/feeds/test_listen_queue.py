"""Reports on a manager that is outside wait(), each by a Monitor of its own, as from cron."""

import asyncio
import os
import socket
import time
from pathlib import Path

import pytest

from tests.feeds.watching import monitor, watching
from tests.servers import LOOPBACK, FakeCatalog, FakeManager, listed, silent, summary
from wqtop.model import Code, State, Target
from wqtop.sources import listen_queue
from wqtop.sources.processes import proc


async def report(target, **options):
    return (await monitor(named=(target,), timeout=0.2, **options).read_once()).managers[0]


def let_pass(seconds):
    for path in Path(listen_queue._SHARED_FOLDER).glob("*/*"):
        os.utime(path, (time.time(), path.stat().st_mtime - seconds))


@pytest.fixture
def here():
    """The port of a manager on this machine that accepts nothing."""
    with socket.create_server(("0.0.0.0", 0), backlog=5) as listener:
        yield Target(LOOPBACK, listener.getsockname()[1])


@pytest.fixture
def elsewhere(monkeypatch):
    monkeypatch.setattr("wqtop.sources.manager.is_this_machine", lambda _: False)
    with FakeManager(summary(tasks_waiting=5)) as manager:
        manager.replies["resources_status"] = silent
        yield manager


@pytest.mark.parametrize("has_netlink", [True, False])
async def test_any_number_of_reports_leave_one_connection_on_this_machine(here, has_netlink, monkeypatch):
    if not has_netlink:
        monkeypatch.setattr(proc, "_AF_NETLINK", 255)
    await asyncio.gather(*(report(Target(f"127.0.0.{number}", here.port)) for number in range(1, 9)))
    last = await report(here)
    assert listen_queue.local_listener(here).waiting == 1
    assert (last.state, last.run.trouble.message) == (State.WARNING, "no reply to 1 earlier connection")


async def test_report_that_holds_back_is_not_ok_and_blames_no_worker(here):
    record = listed(summary(port=here.port, tasks_waiting=5))
    with FakeCatalog(record) as catalog, socket.create_connection((here.host, here.port)):
        status = await report(here, catalogs=(catalog.target,))
    assert (status.state, [one.code for one in status.findings]) == (State.WARNING, [Code.NOT_ANSWERING])


@pytest.mark.parametrize("seconds_apart", [0, 60, 300, 600])
async def test_eight_reports_leave_three_connections_at_most_elsewhere(elsewhere, seconds_apart):
    for _ in range(8):
        status = await report(elsewhere.target)
        let_pass(seconds_apart)
    assert elsewhere.connections == (3 if seconds_apart else 2)
    assert "earlier requests, so it is not asked for" in status.findings[0].summary


async def test_reports_at_once_and_through_a_tunnel_are_counted_too():
    with FakeManager() as tunnel:
        tunnel.replies["resources_status"] = silent
        await asyncio.gather(*(report(tunnel.target) for _ in range(8)))
        assert tunnel.connections == 2


async def test_one_answer_ends_the_holding_back(elsewhere):
    await asyncio.gather(report(elsewhere.target), report(elsewhere.target))
    elsewhere.report()
    let_pass(60)
    await monitor(named=(elsewhere.target,)).read_once()
    assert elsewhere.requests[2:4] == ["resources_status", "worker_status"]
    assert list(Path(listen_queue._SHARED_FOLDER).glob("*/*")) == []


@pytest.mark.parametrize(("record_age", "connections"), [(0, 3), (50, 2)])
async def test_newer_catalog_record_shows_that_it_has_been_in_wait(elsewhere, record_age, connections):
    await asyncio.gather(report(elsewhere.target), report(elsewhere.target))
    let_pass(20)
    with FakeCatalog(listed(elsewhere.record) | {"lastheardfrom": int(time.time()) - record_age}) as catalog:
        await report(elsewhere.target, catalogs=(catalog.target,), speed=1)
    assert elsewhere.connections == connections


async def test_screen_holds_back_too_until_the_user_asks(elsewhere, monkeypatch):
    monkeypatch.setattr("wqtop.sources.manager._TURN_SECONDS", 0.1)
    await asyncio.gather(report(elsewhere.target), report(elsewhere.target))
    elsewhere.report()
    async with watching(monitor(named=(elsewhere.target,))) as viewer:
        await viewer.until(lambda: "2 earlier requests" in viewer.errors)
        viewer.control(selected=elsewhere.address, refreshes=1)
        await viewer.until(lambda: viewer.waiting == [5])


async def test_where_nothing_can_be_counted_only_the_screen_asks(elsewhere, monkeypatch, tmp_path):
    monkeypatch.delenv("TMPDIR", raising=False)
    Path(listen_queue._SHARED_FOLDER, f"wqtop-{os.geteuid()}").symlink_to(tmp_path)
    elsewhere.report()
    assert "cannot write in /tmp" in (await report(elsewhere.target)).run.trouble.message
    assert (elsewhere.connections, list(tmp_path.iterdir())) == (0, [])
    async with watching(monitor(named=(elsewhere.target,))) as viewer:
        await viewer.until(lambda: viewer.waiting == [5])
