"""The time that the feeds go by."""

import asyncio
import time
from contextlib import suppress

# Unlike CLOCK_MONOTONIC, it goes on while the machine sleeps.
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class Clock:
    """The wall time at which we started, advanced by a clock that cannot jump.

    Every wait between two readings goes through it, so a higher `speed` runs the same schedule in less time.
    """

    def __init__(self, speed: float = 1) -> None:
        self._speed = speed
        self._start = time.time()
        self._steady_start = time.clock_gettime(_STEADY)

    def now(self) -> float:
        """In whole milliseconds, as a recording keeps it."""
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
        """As `wait`, and the alarm can then be set again."""
        await self.wait(alarm, seconds)
        alarm.clear()
