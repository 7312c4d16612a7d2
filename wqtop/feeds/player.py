"""Replays saved readings through the same ledger as a live pool."""

import asyncio
import bisect
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from msgspec.structs import replace

from wqtop.feeds.feed import Feed, Publish, enter
from wqtop.feeds.loop import Clock
from wqtop.ledger.ledger import Ledger
from wqtop.ledger.snapshot import Playback, Snapshot
from wqtop.model import Controls, Reading, Seek, Value
from wqtop.model.local import ProcessesReading
from wqtop.model.options import Options

_MOST_CHECKPOINTS = 64  # past that, every other one is dropped
_FRAME_SECONDS = 0.5
_WORK_SECONDS = 0.2  # a long jump shows its progress this often
_JUDGED_IN_FULL_SECONDS = 900  # a report skims what is older


class Readings(Protocol):
    """Readings in the order of their time, with a position that can be saved and returned to."""

    name: str
    user: str
    """Whose managers count as the viewer's own."""
    start: float
    fault: str | None
    """Why the readings ended early."""

    def end(self) -> float:
        """The time of the last reading. It may take long, and leaves the position as it is."""

    def readings(self, skim_until: float = 0) -> Iterator[Reading]:
        """Those after the position, which moves with them. Of those before `skim_until`, many may be left out."""

    def bookmark(self) -> Any:
        """The position, for `go_to`."""

    def go_to(self, bookmark: Any) -> None: ...

    def close(self) -> None: ...


class _Checkpoint(Value, frozen=True):
    at: float
    bookmark: object
    ledger: Ledger


class Player(Feed):
    """The feed of saved readings. It keeps copies of the ledger along the way, so that seeking back is quick."""

    def __init__(self, source: Readings, options: Options, clock: Clock, begin: float = 0) -> None:
        """`begin` is the seconds into the readings at which a screen starts."""
        self._source = source
        self._clock = clock
        self._judged_in_full = _JUDGED_IN_FULL_SECONDS + options.grace
        self._ledger = Ledger(replace(options, user=source.user, catalogs=(), named=()), source.start)
        self._playback = Playback(source.start, source.start, 1)
        self._controls = Controls()
        self._seeks: list[Seek] = [Seek("seconds", begin)]
        self._alarm = asyncio.Event()
        self._position = self._applied = source.start
        self._checkpoints = [_Checkpoint(source.start, source.bookmark(), self._ledger.copy())]
        self._spacing = 30.0
        self._readings: Iterator[Reading] = source.readings()
        self._next: Reading | None = None
        super().__init__(self._snapshot())

    async def read_once(self) -> Snapshot:
        """The Snapshot at the end. Its verdicts rest on the last minutes and on totals, so the rest is skimmed."""
        end = await asyncio.to_thread(self._source.end)
        await self._play_through(self._source.readings(skim_until=end - self._judged_in_full), None)
        return self._snapshot()

    async def follow(self, publish: Publish) -> None:
        await self._play_through(self._readings, publish)
        publish(self._snapshot())

    async def _play_through(self, readings: Iterator[Reading], on_event: Publish | None) -> None:
        told = 0
        for reading in readings:
            enter(self._ledger, _as_past(reading))
            self._position = reading.at
            if on_event and self._ledger.event_count != told:
                told = self._ledger.event_count
                on_event(self._snapshot())
            await asyncio.sleep(0)
        self._ledger.complain(self._source.name, self._source.fault)
        self._playback = replace(self._playback, end=self._position)

    async def run(self, publish: Publish) -> None:
        end = await asyncio.to_thread(self._source.end)
        self._playback = replace(self._playback, end=end)
        while True:
            while self._seeks:
                await self._seek(self._seeks.pop(0), publish)
            self._playback = replace(self._playback, speed=self._controls.speed)
            publish(self._snapshot())
            playing, began = not self._controls.paused and self._position < end, self._clock.now()
            await self._clock.sleep_until_woken(self._alarm, _FRAME_SECONDS if playing else None)
            if playing:
                elapsed = min(self._clock.now() - began, 2 * _FRAME_SECONDS)
                await self._go_to(self._position + elapsed * self._playback.speed, publish)

    def steer(self, controls: Controls) -> None:
        if controls.seek and controls.seeks != self._controls.seeks:
            self._seeks.append(controls.seek)
        self._controls = controls
        self._alarm.set()

    def close(self) -> None:
        self._source.close()

    async def _seek(self, seek: Seek, publish: Publish) -> None:
        if seek.unit == "seconds":
            await self._go_to(self._position + seek.amount, publish)
        elif seek.unit == "events" and seek.amount < 0:
            earlier = [event.at for event in self._snapshot().events if event.at < self._position - 1]
            await self._go_to(earlier[-1] if earlier else self._playback.start, publish)
        elif seek.unit == "events":
            told, end = self._ledger.event_count, self._playback.end  # the file may have grown since
            await self._advance(lambda reading: self._ledger.event_count == told and reading.at <= end, publish)
            self._position = max(self._position, self._applied)
        elif seek.amount < 0:
            await self._go_to(self._applied - _FRAME_SECONDS, publish)
        elif upcoming := self._peek():
            await self._go_to(upcoming.at + _FRAME_SECONDS, publish)  # the whole round of readings that it opens

    async def _go_to(self, moment: float, publish: Publish) -> None:
        moment = min(max(moment, self._playback.start), self._playback.end)
        index = bisect.bisect_right(self._checkpoints, moment, key=lambda checkpoint: checkpoint.at) - 1
        checkpoint = self._checkpoints[index]
        if moment < self._applied or checkpoint.at > self._applied:
            self._source.go_to(checkpoint.bookmark)
            self._ledger, self._applied = checkpoint.ledger.copy(), checkpoint.at
            self._readings, self._next = self._source.readings(), None
        await self._advance(lambda reading: reading.at <= moment, publish)
        self._position = moment

    async def _advance(self, admits: Callable[[Reading], bool], publish: Publish) -> None:
        """Apply readings for as long as they are admitted. A long jump shows its progress, and can be cancelled."""
        rested = self._clock.now()
        while (reading := self._peek()) and admits(reading):
            self._step(reading)
            if self._clock.now() - rested > _WORK_SECONDS:
                self._position = self._applied
                publish(self._snapshot())
                await asyncio.sleep(0)
                rested = self._clock.now()

    def _peek(self) -> Reading | None:
        if self._next is None:
            self._next = next(self._readings, None)
            self._ledger.complain(self._source.name, None if self._next else self._source.fault)
        return self._next

    def _step(self, reading: Reading) -> None:
        enter(self._ledger, _as_past(reading))
        self._next, self._applied = None, reading.at
        if reading.at >= self._checkpoints[-1].at + self._spacing:
            self._checkpoints.append(_Checkpoint(reading.at, self._source.bookmark(), self._ledger.copy()))
            if len(self._checkpoints) > _MOST_CHECKPOINTS:
                self._checkpoints, self._spacing = self._checkpoints[::2], self._spacing * 2

    def _snapshot(self) -> Snapshot:
        return replace(self._ledger.snapshot(self._position), playback=self._playback)


def _as_past(reading: Reading) -> Reading:
    """The reading without its factories' process ids: those are handed out again, so no advice may name one."""
    if not isinstance(reading, ProcessesReading):
        return reading
    return replace(reading, factories=tuple(replace(factory, pid=None) for factory in reading.factories))
