"""One HTTP request to a catalog."""

import logging
import sys
import time

from wqtop import words
from wqtop.model import Target
from wqtop.sources.failure import SourceError, reason
from wqtop.sources.reply_buffer import ReplyBuffer, expect_records

_CONNECT_SECONDS = 5
_HEADERS = {"Accept-Encoding": "identity", "Cache-Control": "no-cache"}

log = logging.getLogger(__name__)


class NoSuchPage(SourceError):
    """As a catalog answers that is too old to filter."""


async def get(host: Target, path: str, proxy: str | None, limit: int) -> tuple[bytearray, str | None]:
    """The records, and the reply's Date. The caller sets the time-out for the whole request."""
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
            if response.status_code != httpx.codes.OK:
                raise _refusal(response.status_code)
            with ReplyBuffer(limit) as buffer:
                async for chunk in response.aiter_raw():
                    buffer.add(chunk)
                    if buffer.data[:64].lstrip().startswith(b"<"):
                        raise NoSuchPage("sent HTML instead of records")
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


def _refusal(code: int) -> SourceError:
    if 300 <= code < 400:
        return SourceError(f"HTTP status {code}, a redirect")
    return NoSuchPage(f"HTTP status {code}") if 400 <= code < 500 else SourceError(f"HTTP status {code}")
