"""One HTTP request to a catalog, by h11 over asyncio's streams. A whole client is too slow to import at each start."""

import asyncio
import base64
import logging
import re
import time
from contextlib import closing, suppress
from urllib.parse import unquote, urlsplit

import h11

from wqtop import __version__, words
from wqtop.model import Target
from wqtop.sources import jx
from wqtop.sources.failure import SourceError, reason

_CONNECT_SECONDS = 5
_NEXT_ADDRESS_SECONDS = 0.25
_CHUNK = 2**16
_HEADERS = {"User-Agent": f"wqtop/{__version__}", "Accept-Encoding": "identity", "Cache-Control": "no-cache"}

Reply = tuple[bytearray, str | None]
"""Its body and its Date."""

log = logging.getLogger(__name__)


class NoSuchPage(SourceError):
    """The answer of a catalog that is too old to filter."""


async def get(host: Target, path: str, proxy: str | None, limit: int) -> Reply:
    """The reply, of at most `limit` bytes. The caller sets the time-out for the whole request."""
    began, outcome = time.monotonic(), "no whole reply"
    try:
        reader, writer = await _connect(_proxy_address(proxy) if proxy else host)
        with closing(writer):
            connection = h11.Connection(h11.CLIENT)
            writer.write(connection.send(_request(host, path, proxy)))
            body, date = await _read_reply(reader, connection, limit)
        outcome = f"{len(body)} bytes"
        return body, date
    except h11.RemoteProtocolError:
        outcome = "sent no whole HTTP reply"
    except (OSError, UnicodeError, h11.LocalProtocolError) as error:
        outcome = reason(error)
    finally:
        log.debug("%s GET %s: %s in %.3f s", host, path, outcome, time.monotonic() - began)
    raise SourceError(outcome)


def _proxy_address(proxy: str) -> Target:
    """Its host and port. An error never quotes the URL, which may hold a password."""
    with suppress(ValueError):
        url = urlsplit(proxy)
        if url.hostname:
            return Target(url.hostname, url.port or 80)
    raise SourceError("not a valid URL")


async def _connect(target: Target) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            return await asyncio.open_connection(target.host, target.port, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS)
    except TimeoutError:
        raise SourceError(f"no connection in {words.duration(_CONNECT_SECONDS)}") from None
    except OSError as error:
        # For a host with several addresses, asyncio keeps their errors only as text.
        if error.errno is None and (first := re.search(r"\[Errno (\d+)\]", str(error))):
            error.errno = int(first[1])
        raise


def _request(host: Target, path: str, proxy: str | None) -> h11.Request:
    authority = str(Target(host.host.encode("idna").decode(), host.port))
    headers = {"Host": authority, **_HEADERS}
    if proxy and (url := urlsplit(proxy)).username:
        login = unquote(f"{url.username}:{url.password or ''}")
        headers["Proxy-Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    return h11.Request(method="GET", target=f"http://{authority}{path}" if proxy else path, headers=[*headers.items()])


async def _read_reply(reader: asyncio.StreamReader, connection: h11.Connection, limit: int) -> Reply:
    date = None
    with jx.ReplyBuffer(limit) as buffer:
        while not isinstance(event := connection.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                connection.receive_data(await reader.read(_CHUNK))
            elif isinstance(event, h11.Response):
                code, status = event.status_code, f"HTTP status {event.status_code}"
                if 400 <= code < 500:
                    raise NoSuchPage(status)
                if code != 200:
                    raise SourceError(f"{status}, a redirect" if 300 <= code < 400 else status)
                date = next((value.decode("latin-1") for name, value in event.headers if name == b"date"), None)
            elif isinstance(event, h11.Data):
                buffer.add(event.data)
                if buffer.data[:64].lstrip().startswith(b"<"):
                    raise NoSuchPage("sent HTML instead of records")
        jx.expect_records(buffer.data)
    return buffer.data, date
