"""What a sleeping thread waits for: the kind of thing, and then which file, which peer and whose lock."""

import re
from functools import cached_property
from typing import NamedTuple, cast

from wqtop.model.manager import endpoint
from wqtop.model.views import Wait, WaitKind
from wqtop.sources.processes.files import ProcFiles
from wqtop.sources.processes.proc import address_in_table

# Parts of the names of the kernel's functions, which differ between its versions. The first that matches counts.
_KINDS: dict[WaitKind, str] = {
    "signal": "signal_stop|ptrace_stop|freezer|refrigerator",
    "lock": "locks_|flock_|fcntl_setlk",
    "clock": "nanosleep",
    "fifo": "wait_for_partner|fifo_open",
    "pipe": "pipe_",
    "socket": "sk_wait|sk_stream|skb_|unix_|inet_|tcp_",
    "input": "tty_read",
    "poll": "poll|do_select",
    "thread": "futex",
    "child": "do_wait|kernel_wait|sigsuspend",
}
_KIND = re.compile("|".join(f"(?P<{kind}>{names})" for kind, names in _KINDS.items()))
# By the number of each kind of poll, select and futex: which of its arguments is the time limit.
_LIMIT_ARGUMENTS = {
    "x86_64": {7: 2, 23: 4, 202: 3, 232: 3, 270: 4, 271: 2, 281: 3, 441: 3},
    "aarch64": {22: 3, 72: 4, 73: 2, 98: 3, 441: 3},
}
_NO_LIMIT = (0, 2**32 - 1, 2**64 - 1)  # a null pointer, or -1
_LOCK = re.compile(r"^(\d+): +(-> +)?\w+ +\w+ +\w+ +(-?\d+) \w+:\w+:(\d+) ", re.MULTILINE)


class Call(NamedTuple):
    """The system call in which a thread sleeps."""

    kind: WaitKind
    function: str
    descriptor: int | None = None
    """Its first argument. None where the system hides the arguments, as Ubuntu does by default."""
    may_time_out: bool = False


class Connection(NamedTuple):
    local: str
    peer: str


def call_of(files: ProcFiles, thread: str, state: str) -> Call:
    """`thread` is its folder, and `state` the letter in its `stat`."""
    function = files.read(f"{thread}/wchan").decode(errors="replace")
    if state in "Tt":
        return Call("signal", function)
    fields = files.read(f"{thread}/syscall").split()
    number, *arguments = [int(field, 0) for field in fields] if len(fields) > 6 else [-1]
    descriptor = arguments[0] if arguments else None
    found = _KIND.search(function)
    kind = cast("WaitKind", found.lastgroup if found else "other")
    if kind in ("poll", "thread"):
        place = _LIMIT_ARGUMENTS.get(files.architecture, {}).get(number)
        if place is None:
            return Call(kind, function, may_time_out=True)
        return Call(kind if arguments[place] in _NO_LIMIT else "clock", function)
    if kind == "other" and state == "D":
        kind = "disk"
    elif function == "wait_woken":  # both sockets and terminals sleep there, and a terminal is usually the input
        is_terminal = files.link(f"{thread}/fd/{descriptor or 0}").startswith(("/dev/pts", "/dev/tty"))
        kind = "input" if is_terminal else "socket"
    return Call(kind, function, descriptor, may_time_out=function in ("", "0") or "timedwait" in function)


class Tables:
    """The machine's locks and connections during one look. Both are costly, and are read only when asked for."""

    def __init__(self, files: ProcFiles, before: "Tables | None") -> None:
        self._files = files
        self._known: dict[str, Connection | None] = before._asked if before else {}
        self._asked: dict[str, Connection | None] = {}

    def wait(self, pid: int, parent: int, program: str, call: Call) -> Wait:
        on, holder = None, None
        target = self._files.link(f"{pid}/fd/{call.descriptor}")
        if call.kind == "lock":
            holder, inode = self._locks.get(pid, (None, None))
            on = target or self._file_with(pid, inode)
            if not (holder and self._files.read(f"{holder}/stat")):  # `flock 9` ends, and leaves its shell the lock
                holder = self._holders.get(on or "")
        elif call.kind == "socket" and (connection := self._connection(target)):
            on = connection.peer
        elif call.kind in ("pipe", "disk") and target.startswith("/"):
            on = target
        elif call.kind == "poll" or (call.kind == "socket" and call.descriptor is None):
            inherited = self.connections_of(parent)  # a worker hands on its connection to the manager
            peers = {connection.peer for connection in self.connections_of(pid) if connection not in inherited}
            on = peers.pop() if len(peers) == 1 else None
        elif call.kind == "other" and call.function != "0":
            on = call.function
        return Wait(call.kind, pid, program, on or None, holder, may_time_out=call.may_time_out)

    def connections_of(self, pid: int) -> list[Connection]:
        targets = (self._files.link(f"{pid}/fd/{name}") for name in self._files.names(f"{pid}/fd"))
        return [connection for target in targets if (connection := self._connection(target))]

    def _connection(self, target: str) -> Connection | None:
        if not target.startswith("socket:"):
            return None
        self._asked[target] = self._known[target] if target in self._known else self._parsed(target)
        return self._asked[target]

    def _parsed(self, target: str) -> Connection | None:
        if (row := self._sockets.get(target)) is None:
            return None
        (address, port), (peer, peer_port) = address_in_table(row[1]), address_in_table(row[2])
        return Connection(endpoint(address, port), endpoint(peer, peer_port)) if peer_port else None

    @cached_property
    def _sockets(self) -> dict[str, list[str]]:
        lines = (self._files.read("net/tcp") + self._files.read("net/tcp6")).decode().splitlines()
        return {f"socket:[{row[9]}]": row for row in map(str.split, lines) if len(row) > 9}

    @cached_property
    def _locks(self) -> dict[int, tuple[int | None, str]]:
        """For each process that waits for a lock: its holder, and the file's inode."""
        rows = _LOCK.findall(self._files.read("locks").decode())
        holders = {number: int(pid) for number, waits, pid, _ in rows if not waits and int(pid) > 0}
        return {int(pid): (holders.get(number), inode) for number, waits, pid, inode in rows if waits}

    @cached_property
    def _holders(self) -> dict[str, int]:
        """For each file on which one of the user's processes has a lock: that process. It reads all their files."""
        files = self._files
        opened = ((pid, name) for pid in sorted(files.pids(), reverse=True) for name in files.names(f"{pid}/fd"))
        locked = ((pid, name) for pid, name in opened if b"\nlock:" in files.read(f"{pid}/fdinfo/{name}"))
        return {files.link(f"{pid}/fd/{name}"): pid for pid, name in locked}

    def _file_with(self, pid: int, inode: str | None) -> str | None:
        for name in self._files.names(f"{pid}/fd"):
            if f"ino:\t{inode}\n".encode() in self._files.read(f"{pid}/fdinfo/{name}"):
                return self._files.link(f"{pid}/fd/{name}")
        return None
