"""The event loop that feeds run on, and the time that they go by."""

import asyncio
import functools
import socket
import time
from contextlib import suppress
from typing import Any

from wqtop.sources.disks import DaemonPool

# Unlike CLOCK_MONOTONIC, it goes on while the machine sleeps.
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)

_WORK_THREADS = 6
_LOOK_UP_THREADS = 6
_HEARTBEAT = 0.5


class Clock:
    """The wall time at which we started, advanced by a clock that cannot jump.

    Every wait between two readings goes through it, so a higher `speed` runs the same schedule in less time.
    """

    def __init__(self, speed: float = 1) -> None:
        self._speed = speed
        self._start = time.time()
        self._steady_start = time.clock_gettime(_STEADY)

    def now(self) -> float:
        """Seconds since 1970, in whole milliseconds as a recording keeps them."""
        elapsed = (time.clock_gettime(_STEADY) - self._steady_start) * self._speed
        return round((self._start + elapsed) * 1000) / 1000

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds / self._speed)

    async def wait(self, event: asyncio.Event, seconds: float | None) -> None:
        """Wait until the event is set or the time is up. None waits without limit."""
        with suppress(TimeoutError):
            async with asyncio.timeout(None if seconds is None else seconds / self._speed):
                await event.wait()

    async def sleep_until_woken(self, alarm: asyncio.Event, seconds: float | None) -> None:
        """Wait for the alarm or the time, and then clear the alarm so that it can be set again."""
        await self.wait(alarm, seconds)
        alarm.clear()


class _FeedLoop(asyncio.SelectorEventLoop):
    """A loop whose time stands still while the process is stopped, so that Ctrl-Z makes no manager look slow.

    It sees a stop by a missed heartbeat. Name look-ups cannot be interrupted, and so have threads of their own.
    """

    def __init__(self) -> None:
        self._last_seen = super().time()
        self._stopped_for = 0.0
        super().__init__()
        self._work = DaemonPool(_WORK_THREADS)
        self._look_ups = DaemonPool(_LOOK_UP_THREADS)
        self.set_default_executor(self._work)
        self._beat()

    def time(self) -> float:
        now = super().time()
        if now - self._last_seen > 2 * _HEARTBEAT:
            self._stopped_for += now - self._last_seen
        self._last_seen = now
        return now - self._stopped_for

    def _beat(self) -> None:
        self.call_later(_HEARTBEAT, self._beat)

    async def getaddrinfo(self, host: Any, port: Any, **hints: int) -> Any:
        return await self.run_in_executor(self._look_ups, functools.partial(socket.getaddrinfo, host, port, **hints))

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        """End the pools without the extra thread that asyncio would start to wait for them."""
        self._work.shutdown()
        self._look_ups.shutdown()


def new_loop() -> asyncio.AbstractEventLoop:
    return _FeedLoop()
