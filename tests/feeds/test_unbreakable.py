import json
import time
from typing import NoReturn

import pytest

from tests import servers
from tests.feeds.watching import monitor, watching
from tests.servers import HTML, LOOPBACK, FakeCatalog, FakeManager, Reply, array, headers, listed, summary
from wqtop import cli, process
from wqtop.model import Target
from wqtop.sources import catalog as catalog_source
from wqtop.sources import jx
from wqtop.sources import manager as manager_source

REDIRECT = b"HTTP/1.1 302 Found\nLocation: /elsewhere\n\n"


def misbehaviour(head: bytes) -> dict[str, tuple[Reply, str]]:
    """With the words that name each."""
    return {
        "hangs": (servers.silent, "reply in"),
        "drips": (servers.dripping(head + b"["), " in "),
        "stalls": (servers.stalling(head + b"[{"), " in "),
        "stops": (head + b'[{"tasks_waiting":', "cut off"),
        "redirects": (REDIRECT, "a redirect" if head else "web server"),
        "sends HTML": (head + HTML, "HTML"),
        "sends nothing": (head, "without a reply"),
        "sends noise": (head + bytes(range(255, 0, -1)), "instead of records"),
        "never ends": (servers.endless(head + b"["), "larger than"),
        "nests arrays": (head + b"[" * 100_000 + b"]" * 100_000, "nested deeper"),
        "nests objects": (head + b"[" + b'{"a":' * 10_000 + b"1" + b"}" * 10_000 + b"]", "nested deeper"),
    }


OF_MANAGERS, OF_CATALOGS = misbehaviour(b""), misbehaviour(headers())
SLOW = ("hangs", "drips", "stalls")


def timeout(kind: str) -> float:
    return 0.3 if kind in SLOW else 20


@pytest.fixture(autouse=True)
def small_limits(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(catalog_source, "MAX_BYTES", 2**20)
    monkeypatch.setattr(manager_source, "MAX_LIST_BYTES", 2**20)


@pytest.mark.parametrize("kind", OF_MANAGERS)
async def test_misbehaving_manager_is_named_keeps_its_figures_and_recovers(kind: str) -> None:
    reply, words = OF_MANAGERS[kind]
    with FakeManager(summary(tasks_waiting=5)) as manager:
        async with watching(monitor(named=(manager.target,), timeout=timeout(kind))) as viewer:
            await viewer.until(lambda: viewer.waiting == [5])
            manager.replies["resources_status"] = reply
            await viewer.until(lambda: viewer.errors.startswith(manager.address) and words in viewer.errors)
            assert viewer.waiting == [5]
            assert "its last figures" in viewer.status.limits[0]
            manager.close()
            with FakeManager(summary(tasks_waiting=6), port=manager.port):
                await viewer.until(lambda: viewer.waiting == [6] and not viewer.errors)


@pytest.mark.parametrize("kind", [kind for kind in OF_MANAGERS if kind != "hangs"])
async def test_bad_list_is_named_and_costs_only_itself(kind: str) -> None:
    reply, words = OF_MANAGERS[kind]
    with FakeManager(summary(tasks_waiting=5)) as manager:
        manager.replies["task_status"] = reply
        async with watching(monitor(named=(manager.target,), timeout=timeout(kind))) as viewer:
            await viewer.until(lambda: "task list: " in viewer.errors and words in viewer.errors)
            assert (viewer.waiting, viewer.status.run.lists.workers, viewer.status.run.lists.groups) == ([5], (), None)
            manager.replies["task_status"] = array()
            await viewer.until(lambda: viewer.status.run.lists.groups == () and not viewer.errors)


@pytest.mark.parametrize("kind", OF_CATALOGS)
async def test_misbehaving_catalog_is_named_keeps_its_figures_and_recovers(kind: str) -> None:
    reply, words = OF_CATALOGS[kind]
    with FakeCatalog(listed(summary(port=1, tasks_waiting=5))) as catalog:
        async with watching(monitor(catalogs=(catalog.target,), live="none", timeout=timeout(kind))) as viewer:
            await viewer.until(lambda: viewer.waiting == [5])
            catalog.reply = reply
            await viewer.until(lambda: viewer.errors.startswith(catalog.address) and words in viewer.errors)
            assert viewer.waiting == [5]
            catalog.records, catalog.reply = [listed(summary(port=1, tasks_waiting=6))], None
            await viewer.until(lambda: viewer.waiting == [6] and not viewer.errors)
    assert "/elsewhere" not in catalog.requests


@pytest.mark.parametrize("kind", OF_CATALOGS)
def test_json_report_is_json_whatever_the_sources_do(
    kind: str, capfd: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(process, "tune", lambda: None)
    with FakeManager() as manager, FakeCatalog() as catalog:
        manager.replies["resources_status"], catalog.reply = OF_MANAGERS[kind][0], OF_CATALOGS[kind][0]
        assert cli.main(["--json", "-t", "0.2", "-C", catalog.address, manager.address]) == 1
    errors = json.loads(capfd.readouterr().out)["errors"]
    assert {error["source"] for error in errors} == {manager.address, catalog.address}


async def test_endless_replies_share_one_limit(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(jx, "MAX_IN_FLIGHT", 2**21)
    with FakeManager() as endless, FakeManager(summary(tasks_waiting=5)) as sound:
        endless.replies["resources_status"] = servers.endless()
        snapshot = await monitor(named=(endless.target, sound.target)).read_once()
    assert [(fault.source, "together" in fault.message) for fault in snapshot.errors] == [(endless.address, True)]
    assert jx.ReplyBuffer._in_flight == 0


async def test_manager_that_starts_later_and_restarts_with_tls_is_followed() -> None:
    port = servers.closed_port()
    async with watching(monitor(named=(Target(LOOPBACK, port),))) as viewer:
        await viewer.until(lambda: "connection refused" in viewer.errors)
        with FakeManager(summary(tasks_waiting=1), port=port):
            await viewer.until(lambda: viewer.waiting == [1])
        with FakeManager(summary(tasks_waiting=2, starttime=servers.STARTED + 60), port=port, tls=True):
            await viewer.until(lambda: viewer.waiting == [2, 1] and not viewer.errors)  # the first run stays
    assert "restarted" in [event.kind for event in viewer.snapshot.events]


async def test_silent_manager_holds_up_no_other() -> None:
    with FakeManager() as quiet, FakeManager() as busy:
        quiet.replies["resources_status"] = servers.silent
        async with watching(monitor(named=(quiet.target, busy.target))) as viewer:
            await viewer.until(lambda: busy.requests.count("resources_status") >= 3)


@pytest.mark.parametrize(
    "place",
    [
        "wqtop.sources.summary.read_manager",
        "wqtop.feeds.watcher.with_workers",
        "wqtop.ledger.ledger.Ledger._read_summary",
        "wqtop.ledger.ledger.Ledger._read_catalog",
        "wqtop.sources.catalog.newest",
    ],
)
async def test_fault_of_our_own_is_named_and_ends_nothing(place: str) -> None:
    def fail(*arguments: object, **keywords: object) -> NoReturn:
        raise ZeroDivisionError

    with FakeManager() as manager, FakeCatalog() as catalog:
        async with watching(monitor(named=(manager.target,), catalogs=(catalog.target,))) as viewer:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(place, fail)
                await viewer.until(lambda: "ZeroDivisionError" in viewer.errors)
            manager.report(tasks_waiting=6)
            await viewer.until(lambda: viewer.waiting == [6] and not viewer.errors)


@pytest.mark.parametrize("jump", [-7500, 7500])
async def test_jump_of_the_clock_changes_no_age_and_stops_no_polling(
    jump: int, monkeypatch: pytest.MonkeyPatch
) -> None:
    with FakeManager() as manager, FakeCatalog(listed(summary(port=1, owner="other"))) as catalog:
        async with watching(monitor(named=(manager.target,), catalogs=(catalog.target,), speed=1)) as viewer:
            await viewer.until(lambda: viewer.waiting == [0, 0])
            record, true_time = listed(summary(port=1, owner="other", tasks_waiting=1)), time.time
            monkeypatch.setattr(time, "time", lambda: true_time() + jump)
            catalog.records = [record]
            manager.report(tasks_waiting=1)
            viewer.control(refreshes=1, interval=0.1)
            await viewer.until(lambda: viewer.waiting == [1, 1])
    assert all((viewer.snapshot.age(status) or 0) < 120 for status in viewer.snapshot.managers)


@pytest.mark.parametrize("skew", [-600, 600])
async def test_uptime_is_right_although_the_managers_clock_is_off(skew: int) -> None:
    now = int(time.time()) + skew
    with FakeManager(summary(starttime=now - 10, tasks_waiting=1)) as manager:
        manager.replies["task_status"] = array({"task_id": 1, "state": "READY", "current_time": now * 10**6})
        (status,) = (await monitor(named=(manager.target,), speed=1).read_once()).managers
    assert status.run.uptime == pytest.approx(10, abs=60)
    assert status.state.name == "PENDING"


@pytest.mark.parametrize(("other_catalogs", "here"), [((), True), ((Target("catalog.invalid", 9097),), False)])
async def test_refusal_on_loopback_proves_an_end_only_if_the_catalog_is_here_too(
    other_catalogs: tuple[Target, ...], here: bool
) -> None:
    with FakeCatalog(listed(summary(port=servers.closed_port(), tasks_waiting=5))) as catalog:
        feed = monitor(catalogs=(catalog.target, *other_catalogs))  # the first answers, so no other is asked
        (status,) = (await feed.read_once()).managers
    assert (feed.entries[status.key].observed.trouble.here, status.ended) == (here, here)
