"""A real process on a pseudo-terminal: what it writes and when, and what it costs. Linux only.

with Terminal(wqtop("--demo")) as terminal:
    seconds = terminal.wait_for("Managers")
"""

import os
import queue
import re
import subprocess
import sys
import termios
import threading
import time
from contextlib import suppress
from pathlib import Path

_JUMP = re.compile(rb"\x1b\[\d+;\d+H")
_ESCAPE = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]")
_LONGEST_MATCH = 4096

# No settings file, no catalog but one that a benchmark names, and the wqtop of this checkout.
ENVIRONMENT = {
    "PYTHONPATH": str(Path(__file__).parents[2]),
    "XDG_CONFIG_HOME": os.devnull,
    "PATH": os.environ["PATH"],
    "LANG": "C.UTF-8",
    "TERM": "xterm-256color",
    "CATALOG_HOST": "127.0.0.1:1",
}


def wqtop(*arguments, local=False):
    """Unless `local`, it sees none of this machine's own managers, logs or batch jobs."""
    isolation = [] if local else ["--no-local"]
    return [str(Path(sys.executable).with_name("wqtop")), *isolation, *map(str, arguments)]


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


class Terminal:
    def __init__(self, command, columns=120, rows=40):
        self._ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (rows, columns))
        self._chunks = queue.SimpleQueue()
        self.received = 0
        self._since = time.perf_counter()
        streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
        self.process = subprocess.Popen(["setsid", "--ctty", *command], env=ENVIRONMENT, **streams)
        os.close(theirs)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        os.close(self._ours)

    def _read(self):
        with suppress(OSError):
            while chunk := os.read(self._ours, 2**16):
                self.received += len(chunk)
                self._chunks.put((time.perf_counter(), chunk))

    def press(self, keys):
        """Forgets what was written so far, and starts the clock again."""
        while not self._chunks.empty():
            self._chunks.get()
        self._since = time.perf_counter()
        os.write(self._ours, keys.encode())

    def wait_for(self, pattern, timeout=60):
        """Seconds from the start, or the last key, until this text was painted. `self.match` has it."""
        data, deadline = b"", time.perf_counter() + timeout
        while (left := deadline - time.perf_counter()) > 0:
            with suppress(queue.Empty):
                at, chunk = self._chunks.get(timeout=left)
                data = data[-_LONGEST_MATCH:] + chunk
                if match := re.search(pattern, _text(data)):
                    self.match = match
                    return at - self._since
        raise TimeoutError(f"{pattern!r} was not painted; last came {_text(data)[-300:]!r}")

    def cpu_seconds(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.process.args} has ended, and an ended process is cheap")
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self):
        return peak_megabytes(self.process.pid)


def _text(data):
    return _ESCAPE.sub(b"", _JUMP.sub(b"\n", data)).decode(errors="replace")


def rates(terminals, seconds):
    """Each one's percent of a core and bytes a second, over the same stretch of time."""
    before = [(one.cpu_seconds(), one.received) for one in terminals]
    time.sleep(seconds)
    return [
        (100 * (one.cpu_seconds() - cpu) / seconds, (one.received - received) / seconds)
        for one, (cpu, received) in zip(terminals, before, strict=True)
    ]
