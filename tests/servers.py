"""Managers and catalogs on loopback, well-behaved or not, and the replies that real ones gave.

with FakeManager(summary(tasks_waiting=5)) as manager:
    manager.replies["resources_status"] = silent
"""

import base64
import contextlib
import functools
import json
import select
import shutil
import socket
import ssl
import subprocess
import tarfile
import tempfile
import threading
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from wqtop.model import Target

LOOPBACK = "127.0.0.1"
CAPTURES = ("7.17.1", "7.16.4", "7.10.0", "debian")
REQUESTS = ("resources_status", "worker_status", "task_status")
HTML = b"<html>\n<head><title>catalog server</title></head>\n<body></body>\n</html>\n"
STARTED = int(time.time()) - 3600

Record = dict[str, Any]
Behaviour = Callable[[socket.socket], None]
Reply = bytes | Behaviour


@functools.cache
def captures(version: str) -> dict[str, bytes]:
    """By name: `truth.json`, `catalog` (with its headers), and such as `wq-full.task_status`."""
    with tarfile.open(Path(__file__).with_name("captures") / f"{version}.tar.gz") as archive:
        return {member.name: file.read() for member in archive if (file := archive.extractfile(member))}


def summary(**changes: Any) -> Record:
    """A TaskVine manager that is an hour old and has nothing to do."""
    identity = {"type": "vine_manager", "project": "genome", "owner": "user1", "version": "7.16.4 FINAL"}
    counts = ("tasks_waiting", "tasks_running", "tasks_done", "tasks_failed", "workers_connected", "workers_joined")
    return identity | {"starttime": STARTED} | dict.fromkeys(counts, 0) | changes


def listed(record: Record, address: str = LOOPBACK) -> Record:
    """The record as a catalog gives it, just after hearing from it."""
    return {"name": "localhost", "address": address, "lastheardfrom": int(time.time())} | record


def array(*records: Record) -> bytes:
    return b"[\n" + b",\n".join(json.dumps(record).encode() for record in records) + b"\n]\n"


def headers(content_type: str = "text/plain", status: str = "200 OK") -> bytes:
    """As a real catalog's: bare line feeds, no length, and a date without a zone."""
    lines = (f"HTTP/1.1 {status}", f"Date: {time.ctime()}", "Connection: close", f"Content-type: {content_type}")
    return "\n".join(lines).encode() + b"\n\n"


def closed_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def silent(link: socket.socket) -> None:
    """Says nothing until the client hangs up."""
    while link.recv(4096):
        pass


def held(gate: threading.Event, reply: bytes) -> Behaviour:
    """Answers once the gate is set, as a manager does whose application returns to wait()."""

    def behave(link: socket.socket) -> None:
        while not gate.wait(0.01):
            if _has_hung_up(link):
                return
        link.sendall(reply)

    return behave


def stalling(start: bytes = b'[{"tasks_waiting":') -> Behaviour:
    def behave(link: socket.socket) -> None:
        link.sendall(start)
        silent(link)

    return behave


def dripping(start: bytes = b"[") -> Behaviour:
    return endless(start, b" ", pause=0.02)


def endless(start: bytes = b"[", chunk: bytes = b'{"a":1},\n' * 8192, pause: float = 0) -> Behaviour:
    def behave(link: socket.socket) -> None:
        link.sendall(start)
        while True:
            link.sendall(chunk)
            time.sleep(pause)

    return behave


def _has_hung_up(link: socket.socket) -> bool:
    watch = select.poll()
    watch.register(link, select.POLLIN)
    return bool(watch.poll(0)) and not socket.socket.recv(link, 1, socket.MSG_PEEK)


class _Server:
    """Listens from its creation until `close`, with a thread for each connection."""

    def __init__(self, port: int, hosts: tuple[str, ...] = (LOOPBACK,)) -> None:
        self.connections = 0
        self.most_open = 0
        self.requests: list[str] = []
        self._links: set[socket.socket] = set()
        self._lock = threading.Lock()
        self._listeners = []
        for host in hosts:
            self._listeners.append(listener := socket.create_server((host, port)))
            port = listener.getsockname()[1]
            threading.Thread(target=self._accept, args=(listener,), daemon=True).start()
        self.port = port
        self.target = Target(hosts[0], port)
        self.address = str(self.target)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def open(self) -> int:
        """Connections that neither side has closed."""
        with self._lock:
            return sum(map(self._is_open, self._links))

    def close(self) -> None:
        with self._lock:
            for link in (*self._listeners, *self._links):
                with contextlib.suppress(OSError):
                    link.shutdown(socket.SHUT_RDWR)
        for listener in self._listeners:
            listener.close()

    @staticmethod
    def _is_open(link: socket.socket) -> bool:
        with contextlib.suppress(OSError):
            return not _has_hung_up(link)
        return False

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                link, _ = listener.accept()
                with self._lock:
                    self.connections += 1
                    self.most_open = max(self.most_open, 1 + sum(map(self._is_open, self._links)))
                    self._links.add(link)
                threading.Thread(target=self._serve, args=(link,), daemon=True).start()

    def _serve(self, link: socket.socket) -> None:
        with contextlib.suppress(OSError):
            self._converse(link)
        with self._lock:
            self._links.remove(link)
            link.close()

    def _converse(self, link: socket.socket) -> None:
        raise NotImplementedError

    @staticmethod
    def _send(link: socket.socket, reply: Reply) -> None:
        if isinstance(reply, bytes):
            link.sendall(reply)
        else:
            reply(link)


class FakeManager(_Server):
    """`replies` holds, by request, bytes or a behaviour. `lost` counts as a real manager's `workers_lost` would."""

    def __init__(
        self, record: Record | None = None, *, tls: bool = False, port: int = 0, hosts: tuple[str, ...] = (LOOPBACK,)
    ) -> None:
        self.replies: dict[str, Reply] = {"worker_status": array(), "task_status": array()}
        self.lost = 0
        self._tls = _tls_context() if tls else None
        super().__init__(port, hosts)
        self.record = {"port": self.port}
        self.report(**(record or summary()))

    @classmethod
    def captured(cls, version: str, stage: str, *, tls: bool = False) -> Self:
        """`stage` is such as `wq-full`."""
        manager = cls(tls=tls)
        manager.replies = {request: captures(version)[f"{stage}.{request}"] for request in REQUESTS}
        return manager

    def report(self, **changes: Any) -> None:
        """Change figures of its summary, and answer with it from now on."""
        self.record = self.record | changes
        self.replies["resources_status"] = array(self.record)

    def _converse(self, link: socket.socket) -> None:
        if self._tls:
            with self._tls.wrap_socket(link.dup(), server_side=True) as secured:
                self._answer(secured)
        else:
            self._answer(link)

    def _answer(self, link: socket.socket) -> None:
        line = link.recv(4096)
        request = line.decode(errors="replace").strip()
        if line.endswith(b"\n") and request.isidentifier():
            self.requests.append(request)
            self._send(link, self.replies.get(request, b""))
        else:
            self.lost += 1


class FakeCatalog(_Server):
    """Serves `records` whatever the query, or `reply`, headers and all. An `old` one answers queries with HTML."""

    def __init__(self, *records: Record, old: bool = False, port: int = 0) -> None:
        self.records = list(records)
        self.reply: Reply | None = None
        self._old = old
        super().__init__(port)

    @property
    def queries(self) -> list[str]:
        """The JX expressions that were asked for."""
        paths = (path.removeprefix("/query/") for path in self.requests if path.startswith("/query/"))
        return [base64.b64decode(path).decode() for path in paths]

    def _converse(self, link: socket.socket) -> None:
        with link.makefile("rb") as request:
            path = request.readline().decode().partition(" ")[2].partition(" ")[0]
            while request.readline().strip():
                pass
        self.requests.append(path)
        if self._old and path != "/query.json":
            link.sendall(headers("text/html") + HTML)
        else:
            self._send(link, headers() + array(*self.records) if self.reply is None else self.reply)


@functools.cache
def _tls_context() -> ssl.SSLContext:
    if not shutil.which("openssl"):
        raise unittest.SkipTest("openssl is needed to make a certificate")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem"
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["openssl", *request.split()], cwd=folder, check=True, capture_output=True)
        context.load_cert_chain(Path(folder, "cert.pem"), Path(folder, "key.pem"))
    return context
