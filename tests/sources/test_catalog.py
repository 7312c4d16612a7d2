import asyncio
import base64
import json
import socket
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.servers import CAPTURES, LOOPBACK, FakeCatalog, array, captures, closed_port, headers, listed, summary
from wqtop.model import CatalogReading, Target
from wqtop.model.options import ProjectPattern
from wqtop.sources.catalog import Catalog, query_paths

GENOME = listed(summary(port=9123))


def catalog(*servers: FakeCatalog, projects: str | None = None, where: str | None = None) -> Catalog:
    return Catalog([server.target for server in servers], 20, ProjectPattern(projects) if projects else None, where)


async def read(reply: bytes) -> CatalogReading:
    with FakeCatalog() as server:
        server.reply = reply
        return await catalog(server).read()


def projects(reading: CatalogReading) -> list[str | None]:
    return [manager.project for manager in reading.managers]


@pytest.mark.parametrize("version", CAPTURES)
async def test_real_catalogs_are_read_without_a_fault(version: str) -> None:
    reading = await read(captures(version)["catalog"])
    truths = [one for one in json.loads(captures(version)["truth.json"]) if one["in_catalog"]]
    found = {(one.project, one.engine, one.key) for one in reading.managers}
    assert found == {(one["project"], one["engine"], f"127.0.0.1:{one['port']}") for one in truths}
    assert bool(reading.factories) == any("factory" in one["stage"] for one in truths)
    assert (reading.faults, {one.garbled for one in reading.managers}) == ((), {()})


async def test_first_catalog_that_answers_is_used_and_a_failed_one_is_tried_last() -> None:
    with FakeCatalog() as broken, FakeCatalog(GENOME) as backup, FakeCatalog() as spare:
        broken.reply = headers(status="500 Oops")
        source = catalog(broken, backup, spare)
        first, second = await source.read(), await source.read()
    assert (first.source, first.faults) == (backup.address, ((broken.address, "HTTP status 500"),))
    assert (second.source, second.faults, projects(second)) == (backup.address, (), ["genome"])
    assert (broken.connections, spare.connections) == (1, 0)


async def test_old_catalog_is_asked_for_everything_from_then_on() -> None:
    with FakeCatalog(GENOME, listed({"type": "chirp", "port": 1}), old=True) as server:
        source = catalog(server)
        readings = [await source.read() for _ in range(2)]
    assert [(projects(reading), reading.faults) for reading in readings] == [(["genome"], ())] * 2
    assert server.requests[1:] == ["/query.json"] * 2


async def test_where_is_asked_of_managers_and_not_of_factories() -> None:
    with FakeCatalog(GENOME) as server:
        await catalog(server, where="tasks_waiting>0").read()
    assert [("tasks_waiting>0" in query, "factory" in query) for query in server.queries] == [
        (True, False),
        (False, True),
    ]


async def test_where_is_refused_rather_than_ignored_by_an_old_catalog() -> None:
    with FakeCatalog(GENOME, old=True) as server:
        reading = await catalog(server, where="port>0").read()
    assert reading.clock is None
    assert "cannot evaluate --where" in reading.faults[0][1]


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126)) | st.text('?\\"a'))
def test_query_holds_no_slash_and_keeps_its_meaning(text: str) -> None:
    encoded = query_paths(f"project=={json.dumps(text)}")[0].removeprefix("/query/")
    assert "/" not in encoded
    assert json.loads(base64.b64decode(encoded).decode().partition("project==")[2][:-1]) == text


async def test_project_regex_must_match_the_whole_name() -> None:
    with FakeCatalog(GENOME, listed(summary(port=1, project="genome2"))) as server:
        assert projects(await catalog(server, projects="gen.me").read()) == ["genome"]


async def test_sender_cannot_replace_the_address_or_name() -> None:
    claimed = array(GENOME).replace(b"}", b',"address":"127.0.0.9","name":"other"}')
    (manager,) = (await read(headers() + claimed)).managers
    assert (manager.address, manager.host, json.loads(manager.record)["address"]) == (
        "127.0.0.1",
        "localhost",
        "127.0.0.1",
    )


async def test_bad_record_costs_only_itself() -> None:
    reading = await read(headers() + b'[\n{"type":oops},\n' + array(GENOME, listed(summary()))[2:])
    assert projects(reading) == ["genome"]
    assert [fault for _, fault in reading.faults] == [
        "skipped 1 record: not valid JSON",
        "skipped 1 record: no address or port",
    ]


async def test_newest_record_of_an_address_and_port_wins() -> None:
    earlier = GENOME | {"project": "earlier", "lastheardfrom": GENOME["lastheardfrom"] - 600}
    assert projects(await read(headers() + array(GENOME, earlier))) == ["genome"]


async def test_reply_that_was_cut_off_drops_no_manager() -> None:
    with FakeCatalog(GENOME, listed(summary(port=1))) as server:
        source = catalog(server)
        await source.read()
        server.reply = headers() + array(*server.records)[:-20]
        assert (await source.read()).clock is None


async def test_full_catalog_is_accepted() -> None:
    reading = await read(headers() + array(*(listed(summary(port=port)) for port in range(1, 10_001))))
    assert (len(reading.managers), reading.faults) == (10_000, ())


@pytest.mark.parametrize("zone", [0, -5 * 3600, 5.5 * 3600])
@pytest.mark.parametrize("skew", [0, 240, -240, 1200, -1200, 86_400 + 300])
async def test_records_are_aged_by_the_catalogs_clock(zone: float, skew: int) -> None:
    theirs = int(time.time()) + skew
    head = f"HTTP/1.1 200 OK\nDate: {time.asctime(time.gmtime(theirs + zone))}\n\n".encode()
    reading = await read(head + array(GENOME | {"lastheardfrom": theirs - 400}))
    assert reading.clock == pytest.approx(theirs, abs=6)


@pytest.mark.parametrize(("date_off", "record_off"), [(-700, 0), (0, 10**9)])
async def test_one_wrong_time_does_not_age_the_other_records(date_off: int, record_off: int) -> None:
    now = int(time.time())
    head = f"HTTP/1.1 200 OK\nDate: {time.ctime(now + date_off)}\n\n".encode()
    reading = await read(
        head + array(GENOME | {"lastheardfrom": now}, GENOME | {"port": 1, "lastheardfrom": now + record_off})
    )
    assert reading.clock == pytest.approx(now, abs=6)


@pytest.mark.parametrize("ahead", [700, 4000, 10**9])
@pytest.mark.parametrize("skew", [240, -240])
async def test_record_from_the_future_does_not_age_the_others_when_our_clock_is_off_too(skew: int, ahead: int) -> None:
    theirs = int(time.time()) + skew
    head = f"HTTP/1.1 200 OK\nDate: {time.asctime(time.gmtime(theirs))}\n\n".encode()
    heard = (theirs - 10, theirs - 40, theirs + ahead)
    reading = await read(head + array(*(GENOME | {"port": n + 1, "lastheardfrom": at} for n, at in enumerate(heard))))
    assert reading.clock == pytest.approx(theirs, abs=6)


async def test_catalog_that_cannot_be_reached_directly_is_asked_through_the_first_proxy_that_works() -> None:
    walled_off = Target(LOOPBACK, closed_port())
    with FakeCatalog(GENOME) as proxy:
        proxies = [f"http://{LOOPBACK}:{closed_port()}", f"http://{proxy.address}"]
        reading = await Catalog([walled_off], 20, None, None, proxies).read()
    assert (projects(reading), reading.faults) == (["genome"], ())
    assert proxy.requests[0].startswith(f"http://{walled_off}/query/")


async def test_proxy_is_left_alone_while_the_catalog_answers_directly() -> None:
    with FakeCatalog(GENOME) as server, FakeCatalog() as proxy:
        reading = await Catalog([server.target], 20, None, None, [f"http://{proxy.address}"]).read()
    assert (projects(reading), proxy.connections) == (["genome"], 0)


@pytest.mark.parametrize("proxy", ["http://me:secret@127.0.0.1:{port}", "http://me:secret@127.0.0.1:port", "http://"])
async def test_failing_proxy_is_named_without_its_password(proxy: str) -> None:
    source = Catalog([Target(LOOPBACK, closed_port())], 20, None, None, [proxy.format(port=closed_port())])
    ((_, message),) = (await source.read()).faults
    assert message.startswith("connection refused; through HTTP_PROXY: ")
    assert "secret" not in message


async def test_proxy_gets_its_password_and_may_send_the_reply_in_chunks() -> None:
    heard = bytearray()

    async def proxy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        heard.extend(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for part in (array(GENOME)[:50], array(GENOME)[50:], b""):
            writer.write(b"%x\r\n%b\r\n" % (len(part), part))
        writer.close()

    async with await asyncio.start_server(proxy, LOOPBACK, 0) as server:
        url = f"http://me:a%40b@{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
        reading = await Catalog([Target(LOOPBACK, closed_port())], 20, None, None, [url]).read()
    assert projects(reading) == ["genome"]
    assert b"Proxy-Authorization: Basic " + base64.b64encode(b"me:a@b") in heard


async def test_host_whose_addresses_all_refuse_gets_one_plain_reason(monkeypatch: pytest.MonkeyPatch) -> None:
    found = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (LOOPBACK, closed_port())) for _ in range(3)]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: found)
    reading = await Catalog([Target("catalog.test", 9097)], 20, None, None).read()
    assert reading.faults == (("catalog.test:9097", "connection refused"),)
