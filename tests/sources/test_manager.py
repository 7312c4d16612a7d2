import asyncio
import json

import pytest

from tests.servers import CAPTURES, REQUESTS, FakeManager, array, captures, summary
from wqtop.model import Lists, Target
from wqtop.sources.failure import NoManager, SourceError
from wqtop.sources.lists import with_tasks, with_workers
from wqtop.sources.manager import ManagerClient
from wqtop.sources.summary import read_manager


def line_to(server: FakeManager, *, tls: bool = False) -> ManagerClient:
    async def ignore(seconds: float) -> None:
        pass

    return ManagerClient(server.target, 20, ignore, tls=tls)


@pytest.mark.parametrize("version", CAPTURES)
async def test_real_managers_are_read_without_a_fault(version: str) -> None:
    for truth in json.loads(captures(version)["truth.json"]):
        if truth["code"] == "not-answering":
            continue
        with FakeManager.captured(version, f"{truth['engine']}-{truth['stage']}", tls=truth["ssl"]) as server:
            line = line_to(server)
            manager, _ = await line.summary(None)
            lists = with_tasks(with_workers(Lists(), (await line.workers()).data), (await line.tasks()).data)
        assert (manager.project, manager.engine, manager.port) == (truth["project"], truth["engine"], truth["port"])
        assert (manager.garbled, lists.faults) == ((), ())
        assert (server.requests, server.lost) == (list(REQUESTS), 0)
        if truth["stage"] == "full":
            assert (manager.tasks.waiting, manager.tasks.running) == (36, 4)
            assert {group.phase: group.count for group in lists.groups or ()} == {"waiting": 36, "running": 4}
            assert [(one.size.cores, one.used.cores, one.running) for one in lists.workers or ()] == [(4, 4, 4)]


async def test_tls_is_found_once_and_remembered() -> None:
    with FakeManager(tls=True) as server:
        line = line_to(server)
        for _ in range(3):
            await line.summary(None)
    assert server.connections == 4


async def test_record_that_says_tls_spares_the_plain_attempt() -> None:
    with FakeManager(tls=True) as server:
        await line_to(server).summary(read_manager(summary(ssl=True)))
    assert server.connections == 1


async def test_record_that_says_plain_is_never_met_with_tls() -> None:
    with FakeManager() as server, pytest.raises(SourceError, match="without a reply"):
        server.replies.clear()
        await line_to(server).summary(read_manager(summary()))
    assert (server.connections, server.lost) == (1, 0)


@pytest.mark.parametrize("on_record", [True, False])
async def test_manager_before_6_2_is_asked_for_queue_status(on_record: bool) -> None:
    old = summary(type="wq_master", version="6.0.14")
    with FakeManager(old) as server:
        server.replies["queue_status"] = server.replies.pop("resources_status")
        manager, _ = await line_to(server).summary(read_manager(old) if on_record else None)
    assert manager.version == "6.0.14"
    assert server.requests == (["queue_status"] if on_record else ["resources_status", "queue_status"])


@pytest.mark.parametrize("tls", [False, True])
async def test_password_is_named_and_not_tried_again(tls: bool) -> None:
    with FakeManager(tls=tls) as server, pytest.raises(SourceError, match="wants a password") as raised:
        server.replies["resources_status"] = b"auth password sha1\n"
        await line_to(server, tls=tls).summary(None)
    assert (raised.value.cause, server.connections) == ("password", 1)


@pytest.mark.parametrize("count", [1, 500])
@pytest.mark.parametrize(("before", "after"), [(b"send_results -1\n", b""), (b"check\ncheck\n", b"\nrelease\n")])
async def test_orders_to_workers_around_a_reply_are_passed_over(before, after, count):
    with FakeManager() as server:
        workers = array(*({"address_port": f"192.0.2.1:{port}"} for port in range(count)))
        server.replies["worker_status"] = before + workers + after
        lists = with_workers(Lists(), (await line_to(server).workers()).data)
    assert (len(lists.workers), lists.faults) == (count, ())


@pytest.mark.parametrize(
    ("reply", "timeout", "is_stranger"),
    [(b"-ERR unknown\r\n", 3600, True), (b'{"error": 1}', 1, True), (b"[{", 1, False), (b"check\n", 1, False)],
)
async def test_stranger_that_never_hangs_up_is_told_from_a_manager_that_stalls(reply, timeout, is_stranger):
    async def answer(reader, writer):
        writer.write(reply)
        await asyncio.gather(reader.read(), return_exceptions=True)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        client = ManagerClient(Target(*server.sockets[0].getsockname()), timeout, lambda _: asyncio.sleep(0))
        with pytest.raises(SourceError) as raised:
            await client.summary(None)
    assert isinstance(raised.value, NoManager) == is_stranger
