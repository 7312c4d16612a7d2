"""Asking a catalog for its managers and factories."""

import asyncio
import base64
import email.utils
import logging
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC

from msgspec.structs import replace

from wqtop import words
from wqtop.model import CatalogReading, Factory, Manager, Target
from wqtop.sources import jx
from wqtop.sources.failure import SourceError, reason, unforeseen
from wqtop.sources.reply_buffer import ReplyBuffer, expect_records
from wqtop.sources.summary import FACTORY_TYPES, MANAGER_TYPES, newest, read_record

MAX_BYTES = 256 * 2**20
MAX_RECORDS = 100_000
_CONNECT_SECONDS = 5
_RECORD_LIFETIME = 1800
_REPORT_PERIOD = 60
_SKEW_TOLERATED = 5
_EVERYTHING = "/query.json"

_Known = dict[int, Manager | Factory | None]
"""What records were read as, by the hash of their text."""

log = logging.getLogger(__name__)


class _NoQueries(SourceError):
    """The catalog is too old to filter."""


def query_paths(where: str | None) -> list[str]:
    """A record fails any expression that names a key it lacks, so with `where` the factories need their own query."""

    def of_type(kinds: Iterable[str]) -> str:
        return " || ".join(f'type=="{kind}"' for kind in kinds)

    if where is None:
        return [_path(of_type([*MANAGER_TYPES, *FACTORY_TYPES]))]
    return [_path(f"({of_type(MANAGER_TYPES)}) && ({where})"), _path(of_type(FACTORY_TYPES))]


def _path(expression: str) -> str:
    """The base64 may hold no slash, and in printable ASCII only a question mark can produce one."""
    escaped = re.sub(r"\\\?|\\.|\?", lambda found: r"\u003f" if found[0].endswith("?") else found[0], expression)
    return "/query/" + base64.b64encode(escaped.encode()).decode()


class Catalog:
    """A failover list: the first host that answers is used, and those that failed are tried last next time."""

    def __init__(
        self, hosts: Sequence[Target], timeout: float, projects: re.Pattern[str] | None, where: str | None
    ) -> None:
        self._hosts = list(hosts)
        self._timeout = timeout
        self._projects = projects
        self._where = where
        self._old: set[Target] = set()
        self._known: _Known = {}

    async def read(self, now: Callable[[], float] = time.time) -> CatalogReading:
        faults: list[tuple[str, str]] = []
        for host in list(self._hosts):
            try:
                reading = await self._read(host)
            except Exception as error:
                faults.append((str(host), str(error) if isinstance(error, SourceError) else unforeseen(error)))
                self._hosts.append(self._hosts.pop(self._hosts.index(host)))
            else:
                return replace(reading, at=now(), faults=(*faults, *reading.faults))
        return CatalogReading(now(), faults[0][0], faults=tuple(faults))

    async def _read(self, host: Target) -> CatalogReading:
        try:
            async with asyncio.timeout(self._timeout):
                replies = await self._query(host)
        except TimeoutError:
            raise SourceError(f"no whole reply in {words.duration(self._timeout)}") from None
        return await asyncio.to_thread(self._parse, str(host), [data for data, _ in replies], replies[0][1])

    async def _query(self, host: Target) -> list[tuple[bytearray, str | None]]:
        if host not in self._old:
            try:
                return [await _get(host, path) for path in query_paths(self._where)]
            except _NoQueries as refusal:
                if self._where is not None:
                    raise SourceError(f"cannot evaluate --where: {refusal}") from None
        reply = await _get(host, _EVERYTHING)
        self._old.add(host)
        return [reply]

    def _parse(self, source: str, replies: list[bytearray], date: str | None) -> CatalogReading:
        known: _Known = {}
        faults: list[str] = []
        for data in replies:
            reply = jx.Reply(data, MAX_RECORDS)
            self._read_records(reply, known)
            reply.require_some(known)
            if reply.unfinished and (not known or len(known) < len(self._known)):
                raise SourceError("; ".join(reply.faults))
            faults += reply.faults
        self._known = known
        managers, factories = newest(known.values())
        return CatalogReading(
            at=0,
            source=source,
            clock=_clock(date, [manager.reported for manager in managers if manager.reported]),
            managers=tuple(filter(self._is_chosen, managers)),
            factories=factories,
            faults=tuple((source, fault) for fault in faults),
        )

    def _read_records(self, reply: jx.Reply, known: _Known) -> None:
        for text in reply.texts():
            digest = hash(text)
            # Records change once a minute at most, so half of each reply has been read before.
            if digest in self._known:
                known[digest] = self._known[digest]
            elif (record := reply.decode(text)) is not None:
                found = read_record(record)
                if isinstance(found, Manager) and found.key is None:
                    reply.skip("no address or port")
                else:
                    known[digest] = found

    def _is_chosen(self, manager: Manager) -> bool:
        return self._projects is None or self._projects.fullmatch(manager.project or "") is not None


async def _get(host: Target, path: str) -> tuple[bytearray, str | None]:
    # Where click is installed, httpx would load its own command line, which takes longer than all the rest.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    import httpx  # slow to import, and the screen should be up first

    began, outcome = time.monotonic(), "no whole reply"
    try:
        # The protocol is plain HTTP, so no certificates are loaded. The caller's time-out covers the whole request.
        async with (
            httpx.AsyncClient(
                verify=False, trust_env=False, timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS)
            ) as web,
            web.stream("GET", f"http://{host}{path}", headers={"Accept-Encoding": "identity"}) as response,
        ):
            if response.status_code != httpx.codes.OK:
                status = f"HTTP status {response.status_code}"
                if response.is_redirect:
                    status += ", a redirect"
                raise _NoQueries(status) if response.is_client_error else SourceError(status)
            with ReplyBuffer(MAX_BYTES) as buffer:
                async for chunk in response.aiter_raw():
                    buffer.add(chunk)
                    if buffer.data[:64].lstrip().startswith(b"<"):
                        raise _NoQueries("sent HTML instead of records")
                expect_records(buffer.data)
            outcome = f"{len(buffer.data)} bytes"
            return buffer.data, response.headers.get("date")
    except httpx.ConnectTimeout:
        outcome = f"no connection in {words.duration(_CONNECT_SECONDS)}"
    except httpx.RemoteProtocolError:
        outcome = "sent no whole HTTP reply"
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        outcome = reason(error)
    finally:
        log.debug("%s GET %s: %s in %.3f s", host, path, outcome, time.monotonic() - began)
    raise SourceError(outcome)


def _clock(date: str | None, reported: list[float]) -> float:
    """The catalog's time, by which its records are aged: ours may be minutes off, or jump.

    Its Date has no zone. But zones differ by half hours, and the latest record is under half an hour old.
    """
    now = time.time()
    try:
        theirs = email.utils.parsedate_to_datetime(date or "").replace(tzinfo=UTC).timestamp()
    except (ValueError, OverflowError):
        return now
    if not reported:
        return now
    latest, in_step = max(reported), (theirs - now + _SKEW_TOLERATED) % 900 <= 2 * _SKEW_TOLERATED
    if (in_step and now >= min(reported) - _SKEW_TOLERATED) or -_SKEW_TOLERATED <= now - latest <= _REPORT_PERIOD:
        return now  # the Date or the records agree with us, so the other is what is off
    return latest + max((theirs - latest + _SKEW_TOLERATED) % _RECORD_LIFETIME - _SKEW_TOLERATED, 0)
