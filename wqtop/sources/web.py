"""One plain HTTP request, directly or through a proxy.

h11 speaks the protocol. A whole client such as httpx takes more CPU to import than a minute of watching does.
"""

import asyncio
import base64
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import h11

from wqtop import words
from wqtop.model import Target
from wqtop.sources.failure import SourceError, reason

_CONNECT_SECONDS = 5  # then the next catalog is tried
_NEXT_ADDRESS_SECONDS = 0.25  # as RFC 8305 advises for a host with several
_CHUNK = 2**18


class Response(NamedTuple):
    status: int
    date: str | None
    body: AsyncIterator[bytes]


@asynccontextmanager
async def get(host: Target, path: str, proxy: str | None) -> AsyncIterator[Response]:
    """The response, whose body is read within the block. Raises SourceError. The caller sets the time-out."""
    headers = {"Host": str(host), "Accept-Encoding": "identity", "Cache-Control": "no-cache", "Connection": "close"}
    peer = host
    if proxy:
        peer, credentials = _read_proxy(proxy)
        headers |= credentials
        path = f"http://{host}{path}"
    reader, writer = await _connect(peer)
    try:
        client = h11.Connection(h11.CLIENT)
        writer.write(client.send(h11.Request(method="GET", target=path, headers=list(headers.items()))))
        while not isinstance(head := await _next_event(client, reader), h11.Response):
            pass  # such as "100 Continue"
        date = dict(head.headers).get(b"date")
        yield Response(head.status_code, date.decode("latin-1") if date else None, _body(client, reader))
    finally:
        writer.transport.abort()


def _read_proxy(url: str) -> tuple[Target, dict[str, str]]:
    """Where the proxy is, and the header with its user and password, if it has any."""
    try:
        parts = urlsplit(url)
        peer = Target(parts.hostname or "", parts.port or 80)
    except ValueError:  # its message may quote the password
        raise SourceError("not a valid URL") from None
    if not peer.host:
        raise SourceError("not a valid URL")
    if parts.username is None:
        return peer, {}
    login = f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode(errors="surrogateescape")
    return peer, {"Proxy-Authorization": f"Basic {base64.b64encode(login).decode()}"}


async def _connect(peer: Target) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            return await asyncio.open_connection(
                peer.host, peer.port, limit=_CHUNK, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS
            )
    except TimeoutError:
        raise SourceError(f"no connection in {words.duration(_CONNECT_SECONDS)}") from None
    except (OSError, UnicodeError) as error:
        raise SourceError(reason(error)) from error


async def _body(client: h11.Connection, reader: asyncio.StreamReader) -> AsyncIterator[bytes]:
    while isinstance(event := await _next_event(client, reader), h11.Data):
        yield event.data


async def _next_event(client: h11.Connection, reader: asyncio.StreamReader) -> object:
    try:
        while (event := client.next_event()) is h11.NEED_DATA:
            client.receive_data(await reader.read(_CHUNK))
    except h11.RemoteProtocolError:
        raise SourceError("sent no whole HTTP reply") from None
    except OSError as error:
        raise SourceError(reason(error)) from error
    return event
