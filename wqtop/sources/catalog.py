"""Asking a catalog for its managers and factories."""

import asyncio
import base64
import logging
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC

from msgspec.structs import replace

from wqtop import words
from wqtop.model import CatalogReading, Factory, Manager, Target
from wqtop.model.options import ProjectPattern
from wqtop.sources import jx
from wqtop.sources.failure import SourceError, reason, unforeseen
from wqtop.sources.summary import FACTORY_TYPES, MANAGER_TYPES, newest, read_record

MAX_BYTES = 256 * 2**20
MAX_RECORDS = 100_000
_RECORD_LIFETIME = 1800  # seconds after which a catalog drops a record
_REPORT_PERIOD = 60  # seconds between two reports of a manager
_SKEW_TOLERATED = 5
_CONNECT_SECONDS = 5
_HEADERS = {"Accept-Encoding": "identity", "Cache-Control": "no-cache"}

log = logging.getLogger(__name__)


class _NoSuchPage(SourceError):
    """The answer of a catalog that is too old to filter."""


def query_paths(where: str | None) -> list[str]:
    """The paths that ask for managers and factories.

    A record fails any expression that names a key it lacks, so with `where` the factories need a query of their own.
    """

    def of_type(kinds: Iterable[str]) -> str:
        return " || ".join(f'type=="{kind}"' for kind in kinds)

    if where is None:
        return [_path(of_type([*MANAGER_TYPES, *FACTORY_TYPES]))]
    return [_path(f"({of_type(MANAGER_TYPES)}) && ({where})"), _path(of_type(FACTORY_TYPES))]


def _path(expression: str) -> str:
    """The path of one query. Its base64 may hold no slash, which in printable ASCII only a "?" can produce."""
    escaped = re.sub(r"\\\?|\\.|\?", lambda found: r"\u003f" if found[0].endswith("?") else found[0], expression)
    return "/query/" + base64.b64encode(escaped.encode()).decode()


class Catalog:
    """A failover list: the first host that answers is used, and those that failed are tried last next time."""

    def __init__(
        self,
        hosts: Sequence[Target],
        timeout: float,
        projects: ProjectPattern | None,
        where: str | None,
        proxies: Sequence[str] = (),
    ) -> None:
        self._hosts = list(hosts)
        self._routes: list[str | None] = [None, *proxies]
        """Directly, or through a proxy. The one that worked last comes first."""
        self._timeout = timeout
        self._projects = projects
        self._where = where
        self._too_old_to_filter: set[Target] = set()
        self.known: dict[int, Manager | Factory | None] = {}
        """The last reply's records, by the hash of their text. Most come again, as they change once a minute."""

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
        failures = []
        for proxy in self._routes:
            try:
                async with asyncio.timeout(self._timeout):
                    replies = await self._query(host, proxy)
            except (SourceError, TimeoutError) as error:
                why = str(error) or f"no whole reply in {words.duration(self._timeout)}"
                failures.append(f"through HTTP_PROXY: {why}" if proxy else why)
            else:
                self._routes = list(dict.fromkeys([proxy, *self._routes]))
                return await asyncio.to_thread(self._parse, str(host), [data for data, _ in replies], replies[0][1])
        raise SourceError("; ".join(failures))

    async def _query(self, host: Target, proxy: str | None) -> list[tuple[bytearray, str | None]]:
        if host not in self._too_old_to_filter:
            try:
                return [await _get(host, path, proxy) for path in query_paths(self._where)]
            except _NoSuchPage as refusal:
                if self._where is not None:
                    raise SourceError(f"cannot evaluate --where: {refusal}") from None
        reply = await _get(host, "/query.json", proxy)
        self._too_old_to_filter.add(host)
        return [reply]

    def _parse(self, source: str, replies: list[bytearray], date: str | None) -> CatalogReading:
        known: dict[int, Manager | Factory | None] = {}
        faults: list[str] = []
        for data in replies:
            reply = jx.Reply(data, MAX_RECORDS)
            for text in reply.texts():
                digest = hash(text)
                if digest in self.known:
                    known[digest] = self.known[digest]
                elif (record := reply.decode(text)) is not None:
                    found = read_record(record)
                    if isinstance(found, Manager) and found.key is None:
                        reply.skip("no address or port")
                    else:
                        known[digest] = found
            reply.require_some(known)
            has_less_than_before = not known or len(known) < len(self.known)
            if reply.unfinished and has_less_than_before:
                raise SourceError("; ".join(reply.faults))
            faults += reply.faults
        self.known = known
        managers, factories = newest(known.values())
        clock = _clock(date, [manager.reported for manager in managers if manager.reported])
        if self._projects:
            managers = tuple(manager for manager in managers if self._projects.matches(manager.project or ""))
        return CatalogReading(0, source, clock, managers, factories, tuple((source, fault) for fault in faults))


async def _get(host: Target, path: str, proxy: str | None) -> tuple[bytearray, str | None]:
    """One HTTP request: the reply's body and its Date. The caller sets the time-out for the whole request."""
    # Where click is installed, httpx would load its own command line, which takes longer than all the rest.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    import httpx  # slow to import, and the screen should be up first

    began, outcome = time.monotonic(), "no whole reply"
    timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
    try:
        # The protocol is plain HTTP, so no certificates are loaded.
        async with (
            httpx.AsyncClient(verify=False, trust_env=False, proxy=proxy, timeout=timeout) as web,
            web.stream("GET", f"http://{host}{path}", headers=_HEADERS) as response,
        ):
            status = f"HTTP status {response.status_code}"
            if response.is_client_error:
                raise _NoSuchPage(status)
            if response.status_code != httpx.codes.OK:
                raise SourceError(f"{status}, a redirect" if response.is_redirect else status)
            with jx.ReplyBuffer(MAX_BYTES) as buffer:
                async for chunk in response.aiter_raw():
                    buffer.add(chunk)
                    if buffer.data[:64].lstrip().startswith(b"<"):
                        raise _NoSuchPage("sent HTML instead of records")
                jx.expect_records(buffer.data)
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
    import email.utils  # the first rows need not wait for it

    now = time.time()
    try:
        theirs = email.utils.parsedate_to_datetime(date or "").replace(tzinfo=UTC).timestamp()
    except (ValueError, OverflowError):
        return now
    if not reported:
        return now

    # Each zone that the Date may be in gives a half hour that ends now. The true one holds the most records,
    # which leaves out any that lie in the future.
    half_hours: dict[float, list[float]] = {}
    for moment in reported:
        half_hours.setdefault((theirs + _SKEW_TOLERATED - moment) // _RECORD_LIFETIME, []).append(moment)
    fullest = max(half_hours.values(), key=lambda moments: (len(moments), -abs(max(moments) - now)))
    latest = max(fullest)

    date_agrees = (theirs - now + _SKEW_TOLERATED) % 900 <= 2 * _SKEW_TOLERATED  # but for its zone
    all_in_the_future = now < min(reported) - _SKEW_TOLERATED
    records_agree = -_SKEW_TOLERATED <= now - latest <= _REPORT_PERIOD
    if records_agree or (date_agrees and not all_in_the_future):
        return now
    return latest + max((theirs - latest + _SKEW_TOLERATED) % _RECORD_LIFETIME - _SKEW_TOLERATED, 0)
