"""Asking a catalog for its managers and factories."""

import asyncio
import base64
import email.utils
import re
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC

from msgspec.structs import replace

from wqtop import words
from wqtop.model import CatalogReading, Factory, Manager, Target
from wqtop.model.pattern import ProjectPattern
from wqtop.sources import jx, web
from wqtop.sources.failure import SourceError, unforeseen
from wqtop.sources.summary import FACTORY_TYPES, MANAGER_TYPES, newest, read_record

MAX_BYTES = 256 * 2**20
MAX_RECORDS = 100_000
_RECORD_LIFETIME = 1800
_REPORT_PERIOD = 60
_SKEW_TOLERATED = 5
_EVERYTHING = "/query.json"

_Known = dict[int, Manager | Factory | None]
"""What records were read as, by the hash of their text."""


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
        if host not in self._old:
            try:
                return [await web.get(host, path, proxy, MAX_BYTES) for path in query_paths(self._where)]
            except web.NoSuchPage as refusal:
                if self._where is not None:
                    raise SourceError(f"cannot evaluate --where: {refusal}") from None
        reply = await web.get(host, _EVERYTHING, proxy, MAX_BYTES)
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
        return self._projects is None or self._projects.matches(manager.project or "")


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
    latest = _latest(reported, theirs, now)
    in_step = (theirs - now + _SKEW_TOLERATED) % 900 <= 2 * _SKEW_TOLERATED
    if (in_step and now >= min(reported) - _SKEW_TOLERATED) or -_SKEW_TOLERATED <= now - latest <= _REPORT_PERIOD:
        return now  # the Date or the records agree with us, so the other is what is off
    return latest + max((theirs - latest + _SKEW_TOLERATED) % _RECORD_LIFETIME - _SKEW_TOLERATED, 0)


def _latest(reported: list[float], date: float, now: float) -> float:
    """The latest record's time, leaving out any that lie in the future.

    Each zone that the Date may be in gives a half hour that ends now. The true one holds the most records.
    """
    half_hours: dict[float, list[float]] = {}
    for moment in reported:
        half_hours.setdefault((date + _SKEW_TOLERATED - moment) // _RECORD_LIFETIME, []).append(moment)
    fullest = max(half_hours.values(), key=lambda moments: (len(moments), -abs(max(moments) - now)))
    return max(fullest)
