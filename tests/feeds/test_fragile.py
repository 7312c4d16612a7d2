"""Work Queue after 7.17.1, which a request for its summary can crash."""

import subprocess
import sys

import pytest

from tests.feeds.watching import monitor, some_rounds, watching
from tests.servers import LOOPBACK, FakeCatalog, FakeManager, array, listed, summary
from wqtop.model import Code, Target
from wqtop.sources import fragile
from wqtop.sources.listen_queue import local_listener
from wqtop.sources.summary import read_manager

NEWEST = {"type": "wq_master", "version": "8.0.0 DEVELOPMENT", "protocol": 11}


@pytest.fixture
def manager():
    with FakeManager(summary(**NEWEST)) as manager:
        manager.replies["worker_status"] = array({"address_port": "10.0.0.1:1", "hostname": "n1", "cores_total": 4})
        manager.replies["task_status"] = array({"taskid": 1, "state": "WAITING", "category": "fit", "cores": 8})
        yield manager


@pytest.mark.parametrize(
    ("changes", "is_fragile"),
    [
        ({}, True),
        ({"version": "7.17.2 FINAL"}, True),
        ({"version": "7.17.1 FINAL"}, False),
        ({"protocol": None}, False),
        ({"type": "vine_manager"}, False),
    ],
)
def test_version_tells(changes, is_fragile):
    assert fragile.is_fragile(read_manager(NEWEST | changes)) is is_fragile


@pytest.mark.parametrize(("code", "is_fragile"), [(b"hash_table_foreach_ro", True), (b"hash_table_firstkey", False)])
def test_library_of_a_local_process_tells(tmp_path, code, is_fragile):
    (library := tmp_path / "_cwork_queue.so").write_bytes(code)
    script = """if True:
        import mmap, socket, sys
        file, listener = open(sys.argv[1], "r+b"), socket.create_server(("127.0.0.1", 0))
        mapped = mmap.mmap(file.fileno(), 0)
        print(listener.getsockname()[1], flush=True)
        sys.stdin.read()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, library], **pipes) as process:
        listener = local_listener(Target(LOOPBACK, int(process.stdout.readline())))
        assert bool(fragile.fragile_queue(listener, None)) is is_fragile


async def test_listed_manager_is_judged_by_its_lists_alone_and_that_is_said(manager):
    with FakeCatalog(listed(manager.record)) as catalog:
        [status] = (await monitor(catalogs=(catalog.target,)).read_once()).managers
    assert set(manager.requests) == {"worker_status", "task_status"}
    assert (status.name, status.run.tasks.waiting, status.findings[0].code) == ("genome", 1, Code.TOO_BIG)
    assert status.run.manager.allocation == "shares"
    assert any("can crash Work Queue" in limit for limit in status.limits)


@pytest.mark.parametrize(("failed", "shown"), [(30, 30), (1, None)])
async def test_record_supplies_blocked_hosts_and_failures_where_most_tasks_fail(manager, failed, shown):
    manager.report(tasks_done=40, tasks_failed=failed, workers_blocked=["n1"])
    with FakeCatalog(listed(manager.record)) as catalog:
        [status] = (await monitor(catalogs=(catalog.target,)).read_once()).managers
    assert (status.run.manager.tasks.failed, status.run.manager.blocked_hosts) == (shown, ("n1",))


async def test_unknown_manager_is_asked_for_one_summary_by_all_calls_together(manager):
    async with watching(monitor(named=(manager.target,))) as viewer:
        await viewer.until(lambda: viewer.waiting == [1])
        await some_rounds()
        await viewer.feed.suspend(60)
    [status] = (await monitor(named=(manager.target,)).read_once()).managers
    assert (manager.requests.count("resources_status"), status.run.tasks.waiting) == (1, 1)
