"""Whether a process is blocked, and on what. Inside wait(), a manager wakes every second."""

import re
from time import monotonic

from wqtop.model.local import Doing
from wqtop.sources.processes.proc import Process

_LEAST_SECONDS = 3
_STATUS = re.compile(rb"^State:\s*(\w).*^voluntary_ctxt_switches:\s*(\d+)", re.MULTILINE | re.DOTALL)
_BY_STATE: dict[bytes, Doing] = {b"T": "suspended", b"t": "suspended", b"D": "disk", b"R": "awake"}
_BY_KERNEL_FUNCTION: dict[bytes, Doing] = {b"nanosleep": "sleep", b"futex": "lock", b"do_wait": "child"}


class Blocking:
    """Tells whether one process is blocked, by whether its main thread still wakes up and goes back to sleep."""

    def __init__(self) -> None:
        self._sleeps: bytes | None = None
        self._since = 0.0
        self._doing: Doing | None = None

    def look(self, process: Process) -> Doing | None:
        """What it does. None until two looks lie far enough apart, or where /proc does not tell."""
        if (status := _STATUS.search(process.read("status"))) is None:
            return None
        state, sleeps, now = status[1], status[2], monotonic()
        if sleeps != self._sleeps:
            self._doing = None if self._sleeps is None else "awake"
            self._sleeps, self._since = sleeps, now
        elif now - self._since >= _LEAST_SECONDS:
            where = process.read("wchan")
            waits_for = next((doing for name, doing in _BY_KERNEL_FUNCTION.items() if name in where), None)
            self._doing = _BY_STATE.get(state) or waits_for or "blocked"
        return self._doing
