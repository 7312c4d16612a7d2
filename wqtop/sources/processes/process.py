"""What /proc says of one process."""

# For thousands of processes, pathlib would cost more than the system calls.
# ruff: noqa: PTH115, PTH116, PTH123, PTH208

import os
import re
import stat
import time
from contextlib import suppress
from pathlib import Path

_FLAGS = re.compile(rb"^flags:\s*([0-7]+)", re.MULTILINE)


class Process:
    """A process may end at any moment: from then on it has no name, no arguments and no files."""

    def __init__(self, proc: Path, pid: int) -> None:
        self.pid = pid
        self._proc = proc
        self._home = f"{proc}/{pid}"

    def belongs_to(self, uid: int) -> bool:
        with suppress(OSError):
            return os.stat(self._home).st_uid == uid
        return False

    def title(self) -> str:
        """The kernel's name for it, which is cut at 15 characters."""
        return self._read("comm").decode(errors="replace").rstrip("\n")

    def arguments(self) -> list[str]:
        return self._read("cmdline").decode(errors="replace").rstrip("\0").split("\0")

    def folder(self) -> str:
        return self._link("cwd")

    def starting_folder(self) -> str | None:
        """As the shell that started it said."""
        for variable in self._read("environ").split(b"\0"):
            if variable.startswith(b"PWD="):
                return variable.removeprefix(b"PWD=").decode(errors="replace")
        return None

    def parent(self) -> "Process":
        return Process(self._proc, self._status_field(4))

    def age(self) -> float:
        return time.clock_gettime(time.CLOCK_BOOTTIME) - self._status_field(22) / os.sysconf("SC_CLK_TCK")

    def maps(self, library: re.Pattern[bytes]) -> bool:
        return library.search(self._read("maps")) is not None

    def descriptors(self) -> dict[int, str]:
        """What each open descriptor leads to: a path, or a text such as "socket:[1234]"."""
        with suppress(OSError):
            return {number: self.target(number) for number in sorted(map(int, os.listdir(f"{self._home}/fd")))}
        return {}

    def target(self, descriptor: int) -> str:
        return self._link(f"fd/{descriptor}")

    def is_non_blocking(self, descriptor: int) -> bool:
        return bool(self._flags(descriptor) & os.O_NONBLOCK)

    def writes_to(self, descriptor: int) -> bool:
        return self._flags(descriptor) & os.O_ACCMODE == os.O_WRONLY

    def path_of(self, descriptor: int) -> str | None:
        """Where we can open the same regular file. This touches its disk, which may hang."""
        target = self.target(descriptor)
        for path in (target, f"{self._home}/root{target}"):  # in a container it has other mounts than we
            with suppress(OSError):
                opened = os.stat(f"{self._home}/fd/{descriptor}")
                if stat.S_ISREG(opened.st_mode) and os.path.samestat(opened, os.stat(path)):
                    return path
        return None

    def _flags(self, descriptor: int) -> int:
        flags = _FLAGS.search(self._read(f"fdinfo/{descriptor}"))
        return int(flags[1], 8) if flags else 0

    def _status_field(self, number: int) -> int:
        """Numbered as in proc(5). The second is the title, which may hold spaces and brackets."""
        fields = self._read("stat").rpartition(b")")[2].split()
        return int(fields[number - 3]) if fields else 0

    def _link(self, name: str) -> str:
        with suppress(OSError):
            return _as_text(os.readlink(f"{self._home}/{name}"))
        return ""

    def _read(self, name: str) -> bytes:
        with suppress(OSError), open(f"{self._home}/{name}", "rb", buffering=0) as file:
            return file.read()
        return b""


def _as_text(path: str) -> str:
    """The surrogates in which Python keeps a name that is not UTF-8 cannot be written as JSON."""
    return path.encode(errors="replace").decode()
