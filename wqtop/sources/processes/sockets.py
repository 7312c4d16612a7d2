"""The TCP ports that listen on this machine, and its own addresses."""

import re
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from wqtop.model import Value

# From linux/netlink.h, linux/sock_diag.h and linux/inet_diag.h.
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_DUMP_REQUEST = 0x301
_LISTENING = 10
_HEADER = struct.Struct("=IHHII")
_REQUEST = struct.Struct("=BBxxI48x")
_SOCKET = struct.Struct("=4x2s2x16s28x8xIII")
_DONE = 3

_LOCAL_ROUTE = re.compile(r"-- ([\d.]+)\n(?: +/.*\n)*? +/32 host LOCAL")


class Listener(Value, frozen=True):
    inode: int
    uid: int
    address: str
    port: int
    backlog: int | None = None
    """None where the kernel would not tell."""


def listeners(proc: Path) -> list[Listener]:
    """Only netlink tells the backlog, and it skips the connections, of which a login node has thousands."""
    try:
        return [*_from_netlink(socket.AF_INET), *_from_netlink(socket.AF_INET6)]
    except OSError:
        return from_tables(proc)


def _from_netlink(family: int) -> Iterator[Listener]:
    request = _REQUEST.pack(family, socket.IPPROTO_TCP, 1 << _LISTENING)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.settimeout(1)
        kernel.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST, 0, 0) + request)
        for message in _replies(kernel):
            port, address, backlog, uid, inode = _SOCKET.unpack_from(message)
            packed = address[:4] if family == socket.AF_INET else address
            yield Listener(inode, uid, socket.inet_ntop(family, packed), int.from_bytes(port), backlog)


def _replies(kernel: socket.socket) -> Iterator[bytes]:
    while True:
        packet, start = kernel.recv(2**16), 0
        while start < len(packet):
            length, kind, *_ = _HEADER.unpack_from(packet, start)
            body = packet[start + _HEADER.size : start + length]
            if kind == _DONE and not any(body):
                return
            if kind != _SOCK_DIAG_BY_FAMILY:
                raise OSError("the kernel does not list sockets through netlink")
            yield body
            start += length


def from_tables(proc: Path) -> list[Listener]:
    found = []
    for table in ("tcp", "tcp6"):
        for line in _text(proc / "net" / table).splitlines()[1:]:
            fields = line.split()
            if int(fields[3], 16) == _LISTENING:
                address, port = fields[1].split(":")
                found.append(Listener(int(fields[9]), int(fields[7]), _table_address(address), int(port, 16)))
    return found


def _table_address(digits: str) -> str:
    words = (int(digits[start : start + 8], 16) for start in range(0, len(digits), 8))
    return str(ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words)))


def own_addresses(proc: Path = Path("/proc")) -> tuple[str, ...]:
    """Those of every interface, loopback included."""
    ipv4 = _LOCAL_ROUTE.findall(_text(proc / "net/fib_trie"))
    ipv6 = [str(ip_address(bytes.fromhex(line[:32]))) for line in _text(proc / "net/if_inet6").splitlines()]
    return tuple(sorted({*ipv4, *ipv6}))


def _text(path: Path) -> str:
    with suppress(OSError):  # a machine without IPv6 has no tables for it
        return path.read_text(errors="replace")
    return ""
