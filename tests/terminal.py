"""A program on a pseudo-terminal, and what a user would see there."""

import fcntl
import os
import pty
import select
import signal
import struct
import subprocess
import sys
import termios
import time

import pyte

WQTOP = (sys.executable, "-m", "wqtop")


class Terminal:
    def __init__(self, *command, size=(80, 24), environment=None, ignore_hang_up=False):
        self._master, self._slave = pty.openpty()
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self.received = b""
        self.resize(*size)
        self._modes = termios.tcgetattr(self._slave)

        def take_terminal():
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            signal.signal(signal.SIGHUP, signal.SIG_IGN if ignore_hang_up else signal.SIG_DFL)

        inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            env=inherited | (environment or {}),
            start_new_session=True,
            preexec_fn=take_terminal,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()
        os.close(self._slave)

    @property
    def text(self):
        return "\n".join(self._screen.display)

    @property
    def restored(self):
        """As a shell needs it: the modes it had, the main screen, and a cursor."""
        last = self.received.rfind
        shown = last(b"\x1b[?1049l") > last(b"\x1b[?1049h") and last(b"\x1b[?25h") > last(b"\x1b[?25l")
        return shown and termios.tcgetattr(self._slave) == self._modes

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._slave)[3] & termios.ECHO)

    def read(self, seconds=0.05):
        if self._master is not None and select.select([self._master], [], [], seconds)[0]:
            self.received += (data := os.read(self._master, 2**16))
            self._stream.feed(data)
            return True
        return False

    def until(self, condition, *, reading=True):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, self.text
            self.read() if reading and self._master is not None else time.sleep(0.02)

    def sees(self, text):
        self.until(lambda: text in self.text)

    def exit_status(self, *, reading=True):
        self.until(lambda: self.process.poll() is not None, reading=reading)
        while self.read(0):
            pass
        return self.process.returncode

    def type(self, keys):
        self.send(keys.encode())

    def send(self, data):
        os.write(self._master, data)

    def resize(self, columns, rows):
        self._screen.resize(rows, columns)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def clear(self):
        while self.read(0.2):
            pass
        self._screen.reset()

    def freeze(self):
        """As Ctrl-S or a stalled link does: whatever the program writes from now on blocks it."""
        termios.tcflow(self._slave, termios.TCOOFF)

    def hang_up(self):
        if self._master is not None:
            os.close(self._master)
            self._master = None
