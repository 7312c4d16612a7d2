"""Asking a manager directly: one line out, and the reply read at full speed until it closes."""

import asyncio
import functools
import ipaddress
import logging
import re
import socket
import ssl
import sys
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, nullcontext, suppress
from typing import Any, NamedTuple

from wqtop import words
from wqtop.model import Manager, Target, Value
from wqtop.run.job_matching import is_loopback
from wqtop.sources import fragile, jx, listen_queue
from wqtop.sources.failure import NoManager, SourceError, is_out_of_descriptors, reason
from wqtop.sources.listen_queue import HeldBack, Unanswered, empty_queue, local_listener
from wqtop.sources.processes.managers import may_be_a_managers
from wqtop.sources.processes.proc import Listener
from wqtop.sources.summary import read_record, release

MAX_LIST_BYTES = 512 * 2**20
_CHUNK = 2**20
_READ_IN_A_THREAD = 2**16
_FOR_EVER = 10**9
_LEAST_PATIENCE = 0.5
_TURN_SECONDS = 5
"""How long a request waits for those before it. A manager inside wait() answers far sooner."""
_LOOK_SECONDS = 0.1
_ORDERS_TO_WORKERS = re.compile(rb"(?:(?:send_results -?\d+|check|release|exit)?\n)*+")
"""A manager counts us among its workers until it has read the request, and may send us what it sends them."""
_MANAGERS_START = re.compile(rb'\s*+(?:\[\s*+\{\s*+"|[\[{\s]*+\Z)')
"""How a manager's reply begins, even if it is cut off."""

log = logging.getLogger(__name__)


class Answer(Value, frozen=True):
    data: bytearray
    elapsed: float
    """From the request to the end of the reply: the most that the manager can have spent on it."""
    sending: float
    """From the reply's first byte to its last: the least."""


class _Dialect(NamedTuple):
    tls: bool
    summary_request: str


class _HungUp(SourceError):
    """Closed without a word, as a manager does that speaks another dialect."""


async def resolve(target: Target) -> Target:
    """The target with an address for its host: IPv4 if there is one, as CCTools listens on that by default."""
    with suppress(ValueError):  # an address must not queue behind look-ups that hang
        return Target(str(ipaddress.IPv4Address(target.host)), target.port)
    try:
        found = await asyncio.get_running_loop().getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise SourceError(reason(error), "unreachable") from error
    return Target(str(min(found, key=lambda entry: entry[0] != socket.AF_INET)[4][0]), target.port)


def is_this_machine(host: str) -> bool:
    """Whether a host is this machine, as far as that can be known without asking a name server.

    The route to one of our own addresses starts at that address. To connect a UDP socket sends nothing.
    """
    if is_loopback(host) or host == socket.gethostname():
        return True
    try:
        address = ipaddress.ip_address(host)
        with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6, socket.SOCK_DGRAM) as probe:
            probe.connect((host, 1))
            return ipaddress.ip_address(probe.getsockname()[0]) == address
    except (ValueError, OSError):
        return False


class ManagerClient:
    """The way to one manager. Its caller makes one request at a time.

    A manager that has accepted the connection is waited for without limit, because abandoned connections fill its
    listen queue; `on_silence` is told the seconds after each `timeout` of that.
    """

    def __init__(
        self,
        target: Target,
        timeout: float,
        on_silence: Callable[[float], Awaitable[None]],
        *,
        tls: bool = False,
        server_name: str | None = None,
    ) -> None:
        self._target = target
        self._can_see_queue = sys.platform == "linux" and is_this_machine(target.host)
        self._timeout = timeout
        self._on_silence = on_silence
        self._always_tls = tls
        self._server_name = server_name
        self._dialect: _Dialect | None = None
        self._examined: tuple[int, fragile.FragileQueue | None] | None = None
        """The last local socket whose program was looked at, and its queue if that is fragile."""
        self.patience: float | None = None
        """Seconds of silence left before giving up after all, as a report must."""
        self.last_in_wait = 0.0
        """The last time at which the manager is known to have been inside wait()."""
        self.ignores_unanswered = False
        """The user has asked for this very request, however many a manager elsewhere has left unanswered."""

    async def is_fragile(self, known: Manager | None, *, may_read_processes: bool, pid: int | None) -> bool:
        """Whether a request for its summary could crash it. `known` is a catalog's record or an earlier reply."""
        listener = self._listener() if may_read_processes else None
        if listener and may_be_a_managers(listener):
            if self._examined is None or self._examined[0] != listener.inode:
                self._examined = listener.inode, await asyncio.to_thread(fragile.fragile_queue, listener, pid)
            if self._examined[1]:
                return True
        if known and known.version:
            return fragile.is_fragile(known)
        return listen_queue.was_noted_as_fragile(listen_queue.name_of(self._target, self._listener()))

    async def counters(self) -> dict[str, Any] | None:
        """Those of a fragile manager on this machine, from its memory."""
        queue = self._examined and self._examined[1]
        return await asyncio.to_thread(queue.counters) if queue else None

    async def summary(self, record: Manager | None) -> tuple[Manager, Answer]:
        answer = await self._ask_in_any_dialect(record, None, jx.MAX_RECORD_BYTES)
        is_long = len(answer.data) > _READ_IN_A_THREAD
        manager = await asyncio.to_thread(_read_summary, answer.data) if is_long else _read_summary(answer.data)
        if fragile.is_fragile(manager):
            listen_queue.note_as_fragile(listen_queue.name_of(self._target, self._listener()))
        return manager, answer

    async def workers_first(self, record: Manager | None) -> Answer:
        """The worker list, of a manager whose dialect is not known since it was never asked for a summary."""
        return await self._ask_in_any_dialect(record, "worker_status", MAX_LIST_BYTES)

    async def _ask_in_any_dialect(self, record: Manager | None, request: str | None, limit: int) -> Answer:
        """Asks, by default for the summary, in each dialect that it may speak. A catalog's `record` narrows those."""
        dialects = [self._dialect] if self._dialect else self._guesses(record)
        self._dialect = None
        for dialect in dialects:
            try:
                answer = await self._ask(request or dialect.summary_request, dialect.tls, limit)
            except _HungUp as error:
                if len(dialects) == 1:
                    raise SourceError(str(error)) from error
                continue
            self._dialect = dialect
            return answer
        raise NoManager("closed the connection without a reply")

    async def workers(self) -> Answer:
        return await self._ask("worker_status", self._speaks_tls(), MAX_LIST_BYTES)

    async def tasks(self) -> Answer:
        return await self._ask("task_status", self._speaks_tls(), MAX_LIST_BYTES)

    def _speaks_tls(self) -> bool:
        return self._dialect is not None and self._dialect.tls

    def _guesses(self, record: Manager | None) -> list[_Dialect]:
        """The dialects to try. Plain before TLS, because a handshake on a plain port counts as a lost worker."""
        if self._always_tls or (record and record.tls):
            return [_Dialect(True, "resources_status")]
        version = record and release(record.version)
        if version:
            return [_Dialect(False, "queue_status" if version < (6, 2) else "resources_status")]
        return [
            _Dialect(False, "resources_status"),
            _Dialect(True, "resources_status"),
            _Dialect(False, "queue_status"),
        ]

    async def _ask(self, request: str, tls: bool, limit: int) -> Answer:
        now = asyncio.get_running_loop().time  # the clock by which the time-outs go too
        began, outcome, writer, line = now(), "cancelled", None, f"{request}\n".encode()
        try:
            reader, writer, unanswered = await self._connect_in_turn(b"" if tls else line)
            connected = now()
            try:
                first = await self._first_bytes(reader, writer, line, tls)
            except _HungUp:
                unanswered.clear()
                raise
            unanswered.clear()
            first_byte = now()
            if self.patience is not None:
                self.patience = max(self.patience - (first_byte - connected), _LEAST_PATIENCE)
            data = await self._receive(reader, first, limit)
            last_byte, outcome = now(), f"{len(data)} bytes"
            return Answer(data, last_byte - connected, last_byte - first_byte)
        except SourceError as error:
            outcome = str(error)
            raise
        finally:
            if writer:
                writer.transport.abort()
            asked = f"{request} (TLS)" if tls else request
            log.debug("%s %s: %s in %.3f s", self._target, asked, outcome, now() - began)

    async def _first_bytes(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, line: bytes, tls: bool
    ) -> bytes:
        """The start of the reply. A plain request has gone with the connection, and one over TLS is sent here."""
        reminder = asyncio.create_task(self._remind())
        try:
            async with asyncio.timeout(self.patience) as silence:
                if tls:
                    context, name = _tls_context(), self._server_name
                    await writer.start_tls(context, server_hostname=name, ssl_handshake_timeout=_FOR_EVER)
                    writer.write(line)
                first = await reader.read(_CHUNK)
        except (OSError, UnicodeError) as error:
            if silence.expired():
                raise SourceError(f"no reply in {words.duration(self.patience or 0)}", "silent") from None
            raise _HungUp(reason(error)) from error
        finally:
            reminder.cancel()
        if not first or first.startswith(b"\x15\x03"):  # a TLS alert
            raise _HungUp("closed the connection without a reply")
        return first

    async def _connect_in_turn(self, line: bytes) -> tuple[asyncio.StreamReader, asyncio.StreamWriter, Unanswered]:
        """Connects once that cannot crowd workers out of the listen queue."""
        now = asyncio.get_running_loop().time
        deadline = now() + (self.patience or _TURN_SECONDS)
        while True:
            try:
                return await self._connect_if_room(line)
            except HeldBack:
                if now() >= deadline:
                    raise
            except OSError as error:
                raise SourceError(f"wqtop cannot look at the listen queue: {reason(error)}") from error
            await asyncio.sleep(_LOOK_SECONDS)
            if self.patience is not None:
                self.patience = max(deadline - now(), _LEAST_PATIENCE)

    async def _connect_if_room(self, line: bytes) -> tuple[asyncio.StreamReader, asyncio.StreamWriter, Unanswered]:
        with empty_queue(self._target) if self._can_see_queue else nullcontext() as listener:
            unanswered = Unanswered(listen_queue.name_of(self._target, listener))
            if listener is None or not may_be_a_managers(listener):  # a tunnel accepts at once, and passes it on
                self._count(unanswered)
            try:
                return *await self._connect(line), unanswered
            except SourceError as error:
                if error.cause == "refused":
                    unanswered.clear()
                else:
                    unanswered.withdraw()
                raise

    def _listener(self) -> Listener | None:
        return local_listener(self._target) if self._can_see_queue else None

    def _count(self, unanswered: Unanswered) -> None:
        """Count the request as unanswered. If that fails, a watcher asks anyway, since it never abandons a request."""
        try:
            unanswered.add(self.last_in_wait, insist=self.ignores_unanswered)
        except OSError as error:
            if self.patience is not None:
                raise SourceError(
                    "not asked, as wqtop cannot write in /tmp or $TMPDIR to count its requests"
                ) from error

    async def _connect(self, line: bytes) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        limit = self._timeout if self.patience is None else self.patience
        try:
            async with asyncio.timeout(limit):
                reader, writer = await asyncio.open_connection(sock=await _connected(self._target, line), limit=_CHUNK)
        except TimeoutError:
            raise SourceError(f"no connection in {words.duration(limit)}", "unreachable") from None
        except OSError as error:
            if is_out_of_descriptors(error):
                raise SourceError(f"wqtop has {reason(error)} (see ulimit -n)") from error
            refused = isinstance(error, ConnectionRefusedError)
            raise SourceError(reason(error), "refused" if refused else "unreachable") from error
        # Without probes, a host that dies while we wait would stay "silent" for ever.
        connection = writer.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if hasattr(socket, "TCP_KEEPIDLE"):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
        return reader, writer

    async def _remind(self) -> None:
        """Call `on_silence` after each time-out, until cancelled."""
        waited = 0.0
        while self.patience is None:
            await asyncio.sleep(self._timeout)
            waited += self._timeout
            await self._on_silence(waited)

    async def _receive(self, reader: asyncio.StreamReader, chunk: bytes, limit: int) -> bytearray:
        start = bytearray()
        with jx.ReplyBuffer(limit) as buffer:
            try:
                async with asyncio.timeout(self._timeout):
                    while chunk:
                        buffer.add(chunk)
                        if buffer.data.startswith(b"auth password"):
                            raise SourceError("wants a password", "password")
                        start = _without_orders(buffer.data[:1024]).lstrip()
                        if b"\n" in start or len(buffer.data) >= 1024:  # a stranger may never hang up
                            jx.expect_records(start)
                        chunk = await reader.read(_CHUNK)
            except TimeoutError:
                kind = SourceError if _MANAGERS_START.match(start) else NoManager
                raise kind(f"the reply did not end in {words.duration(self._timeout)}") from None
            except OSError:
                pass  # what arrived tells whether it is whole: a TLS manager closes without a goodbye
        jx.expect_records(_without_orders(buffer.data))
        return buffer.data


def _without_orders(data: bytearray) -> bytearray:
    """The same reply, from which the orders before and after its records have been deleted."""
    if orders := _ORDERS_TO_WORKERS.match(data):
        del data[: orders.end()]
    end = data.rfind(b"]") + 1
    if end and _ORDERS_TO_WORKERS.fullmatch(data, end):
        del data[end:]
    return data


def _read_summary(data: bytearray) -> Manager:
    reply = jx.Reply(data, 1)
    manager = read_record(next(reply.records(), {}), typed=False)
    if isinstance(manager, Manager):
        return manager
    kind = SourceError if reply.faults and _MANAGERS_START.match(data) else NoManager
    raise kind("; ".join(reply.faults) or "the reply is not a manager's summary")


@functools.cache
def _tls_context() -> ssl.SSLContext:
    """Checks no certificate, like CCTools' own clients: managers sign their own, and nothing secret is sent."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


async def _connected(target: Target, line: bytes) -> socket.socket:
    """A socket on which the line, if any, has been sent. The connection reaches the manager only together with it.

    A manager counts a connection as a worker until it has read the request. One that came a moment early would
    start a run that still waits for its last worker (wait-for-workers).
    """
    loop, failure = asyncio.get_running_loop(), OSError("no address")
    try:  # an address needs no look-up, and so no thread
        addresses = socket.getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
    except socket.gaierror:
        addresses = await loop.getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM)
    for family, kind, protocol, _, address in addresses:
        with ExitStack() as unless_connected:
            try:
                connection = unless_connected.enter_context(socket.socket(family, kind, protocol))
                connection.setblocking(False)
                if line and hasattr(socket, "TCP_DEFER_ACCEPT"):  # Linux then holds back the handshake's last step
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 1)
                await loop.sock_connect(connection, address)
                await loop.sock_sendall(connection, line)
            except OSError as error:
                failure = failure if isinstance(failure, ConnectionRefusedError) else error
                continue
            unless_connected.pop_all()
            return connection
    raise failure
