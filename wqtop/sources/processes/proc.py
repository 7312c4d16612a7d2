"""What /proc and the kernel say of this machine: its processes, its listening ports and its addresses."""

# For thousands of processes, pathlib would cost more than the system calls.
# ruff: noqa: PTH115, PTH116, PTH123, PTH208

import os
import re
import socket
import stat
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import BinaryIO

from wqtop.model import Value

PROC = Path("/proc")

_CHUNK_BYTES = 2**16
_DEVICES = ("/dev/null", "/dev/pts/", "/dev/tty")
_FLAGS = re.compile(rb"^flags:\s*([0-7]+)", re.MULTILINE)

# From linux/netlink.h, linux/sock_diag.h and linux/inet_diag.h.
_AF_NETLINK = 16  # `socket` has the name only on Linux
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_DUMP_REQUEST = 0x301
_LISTENING = 10
_HEADER = struct.Struct("=IHHII")
_REQUEST = struct.Struct("=BBxxI2s46x")
_SOCKET = struct.Struct("=4x2s2x16s28x4xIIII")
_DONE = 3

_LOCAL_ROUTE = re.compile(r"-- ([\d.]+)\n(?: +/.*\n)*? +/32 host LOCAL")


class ProcFolder:
    """/proc, or a folder in it. Paths are relative to that, and what is gone or forbidden reads as empty."""

    def __init__(self, home: Path | str) -> None:
        self._home = str(home)

    def read(self, path: str) -> bytes:
        try:
            file = os.open(f"{self._home}/{path}", os.O_RDONLY)
            try:
                return b"".join(iter(partial(os.read, file, _CHUNK_BYTES), b""))
            finally:
                os.close(file)
        except OSError:
            return b""

    def text(self, path: str) -> str:
        return self.read(path).decode(errors="replace")

    def strings(self, path: str) -> list[str]:
        """Those in a `cmdline` or an `environ`."""
        return os.fsdecode(self.read(path)).rstrip("\0").split("\0")

    def variables(self, path: str) -> dict[str, str]:
        return dict(one.partition("=")[::2] for one in self.strings(path))

    def link(self, path: str) -> str:
        with suppress(OSError):
            return os.readlink(f"{self._home}/{path}")
        return ""

    def names(self, path: str) -> list[str]:
        with suppress(OSError):
            return os.listdir(f"{self._home}/{path}")
        return []


class Process(ProcFolder):
    """One process. It may end at any moment: from then on it has no name, no arguments and no files."""

    def __init__(self, proc: Path, pid: int) -> None:
        super().__init__(f"{proc}/{pid}")
        self.pid = pid
        self._proc = proc

    def belongs_to(self, uid: int) -> bool:
        with suppress(OSError):
            return os.stat(self._home).st_uid == uid
        return False

    def title(self) -> str:
        """The kernel's name for it, which is cut at 15 characters."""
        return self.text("comm").rstrip("\n")

    def arguments(self) -> list[str]:
        return self.strings("cmdline")

    def folder(self) -> str:
        return self.link("cwd")

    def starting_folder(self) -> str | None:
        """The folder in which it was started, by its shell's $PWD."""
        return self.variables("environ").get("PWD")

    def parent(self) -> "Process":
        return Process(self._proc, self._status_field(4))

    def age(self) -> float:
        return time.clock_gettime(time.CLOCK_BOOTTIME) - self._status_field(22) / os.sysconf("SC_CLK_TCK")

    def maps(self, library: re.Pattern[bytes]) -> bool:
        return library.search(self.read("maps")) is not None

    def memory(self) -> BinaryIO:
        return open(f"{self._home}/mem", "rb", buffering=0)

    def descriptors(self) -> dict[int, str]:
        """What each open descriptor leads to: a path, or a text such as "socket:[1234]"."""
        return {number: self.target(number) for number in sorted(map(int, self.names("fd")))}

    def target(self, descriptor: int) -> str:
        return self.link(f"fd/{descriptor}")

    def link_of(self, descriptor: int) -> str:
        """A path that leads to the open file while the process runs, even if the file has been deleted."""
        return f"{self._home}/fd/{descriptor}"

    def outputs(self) -> tuple[str, ...]:
        """The files that its standard output and error go to."""
        targets = dict.fromkeys((self.target(1), self.target(2)))
        return tuple(path for path in targets if path.startswith("/") and not path.startswith(_DEVICES))

    def is_non_blocking(self, descriptor: int) -> bool:
        return bool(self._flags(descriptor) & os.O_NONBLOCK)

    def appends(self, descriptor: int) -> bool:
        return bool(self._flags(descriptor) & os.O_APPEND)

    def is_write_only(self, descriptor: int) -> bool:
        return self._flags(descriptor) & os.O_ACCMODE == os.O_WRONLY

    def writes(self, file: os.stat_result) -> bool:
        """Whether it has the file open for writing."""
        for descriptor, target in self.descriptors().items():
            if not target.startswith("/") or self._flags(descriptor) & os.O_ACCMODE == os.O_RDONLY:
                continue
            # The inode's number is compared first, since a look at a file on a hung disk would never return.
            info = self.read(f"fdinfo/{descriptor}")
            if b"ino:" in info and b"ino:\t%d\n" % file.st_ino not in info:
                continue
            with suppress(OSError):
                if os.path.samestat(os.stat(self.link_of(descriptor)), file):
                    return True
        return False

    def path_of(self, descriptor: int) -> str | None:
        """A path at which we can open the same regular file. This touches its disk, which may hang."""
        target = self.target(descriptor)
        for path in (target, f"{self._home}/root{target}"):  # in a container it has other mounts than we
            with suppress(OSError):
                opened = os.stat(self.link_of(descriptor))
                if stat.S_ISREG(opened.st_mode) and os.path.samestat(opened, os.stat(path)):
                    return path
        return None

    def _flags(self, descriptor: int) -> int:
        flags = _FLAGS.search(self.read(f"fdinfo/{descriptor}"))
        return int(flags[1], 8) if flags else 0

    def _status_field(self, number: int) -> int:
        """A field of `stat`, numbered as in proc(5). The second is the title, which may hold spaces and brackets."""
        fields = self.read("stat").rpartition(b")")[2].split()
        return int(fields[number - 3]) if fields else 0


def pids(proc: Path) -> set[int]:
    return {int(name) for name in os.listdir(proc) if name.isdecimal()}


def find_writer(file: os.stat_result) -> int | None:
    """The id of a process that has the file open for writing."""
    with suppress(OSError):
        return next((pid for pid in sorted(pids(PROC)) if Process(PROC, pid).writes(file)), None)
    return None


class Listener(Value, frozen=True):
    inode: int
    uid: int
    address: str
    port: int
    backlog: int | None = None
    """None where the kernel would not tell."""
    waiting: int = 0
    """The connections that it has not yet accepted."""


def listeners(proc: Path, port: int = 0) -> list[Listener]:
    """The TCP sockets that listen, on any port or on one.

    Netlink tells their backlog, and skips a login node's thousands of connections.
    """
    try:
        return [*_from_netlink(socket.AF_INET, port), *_from_netlink(socket.AF_INET6, port)]
    except OSError:
        return [one for one in from_tables(proc) if port in (0, one.port)]


def _from_netlink(family: int, only_port: int) -> Iterator[Listener]:
    request = _REQUEST.pack(family, socket.IPPROTO_TCP, 1 << _LISTENING, only_port.to_bytes(2))
    with socket.socket(_AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.settimeout(1)
        kernel.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST, 0, 0) + request)
        packet, start = b"", 0
        while True:
            if start >= len(packet):
                packet, start = kernel.recv(2**16), 0
            length, kind, *_ = _HEADER.unpack_from(packet, start)
            body = packet[start + _HEADER.size : start + length]
            start += length
            if kind == _DONE and not any(body):
                return
            if kind != _SOCK_DIAG_BY_FAMILY:
                raise OSError("the kernel does not list sockets through netlink")
            port, address, waiting, backlog, uid, inode = _SOCKET.unpack_from(body)
            packed = address[:4] if family == socket.AF_INET else address
            yield Listener(inode, uid, socket.inet_ntop(family, packed), int.from_bytes(port), backlog, waiting)


def from_tables(proc: Path) -> list[Listener]:
    found = []
    for table in ("tcp", "tcp6"):  # a machine without IPv6 has no tables for it
        for line in ProcFolder(proc).text(f"net/{table}").splitlines()[1:]:
            fields = line.split()
            if int(fields[3], 16) == _LISTENING:
                address, port = address_in_table(fields[1])
                waiting = int(fields[4].partition(":")[2], 16)
                found.append(Listener(int(fields[9]), int(fields[7]), address, port, None, waiting))
    return found


def address_in_table(field: str) -> tuple[str, int]:
    """The address and port in a field of /proc/net/tcp: "0100007F:2389" is 127.0.0.1 and 9097."""
    digits, port = field.split(":")
    words = (int(digits[start : start + 8], 16) for start in range(0, len(digits), 8))
    address = ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))
    return str(getattr(address, "ipv4_mapped", None) or address), int(port, 16)


def own_addresses(proc: Path = PROC) -> tuple[str, ...]:
    """The addresses of every interface, loopback included."""
    net = ProcFolder(proc / "net")
    ipv4 = _LOCAL_ROUTE.findall(net.text("fib_trie"))
    ipv6 = [str(ip_address(bytes.fromhex(line[:32]))) for line in net.text("if_inet6").splitlines()]
    return tuple(sorted({*ipv4, *ipv6}))
