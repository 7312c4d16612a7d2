"""Replays a recording through the same ledger as a live pool."""

import asyncio
import bisect
import time
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from wqtop.feeds.feed import Feed, Publish, enter, sleep_until_woken
from wqtop.ledger.ledger import Ledger
from wqtop.ledger.options import Options
from wqtop.model import Controls, Playback, Reading, Seek, Snapshot, Value
from wqtop.sources.recording import Bookmark, Recording

_MOST_CHECKPOINTS = 64
_FRAME_SECONDS = 0.5
_WORK_SECONDS = 0.2


class _Checkpoint(Value, frozen=True):
    at: float
    bookmark: Bookmark
    ledger: Ledger


class Player(Feed):
    def __init__(self, recording: Recording, options: Options, begin: float = 0) -> None:
        """`begin` is the seconds into the recording at which a screen starts."""
        self._recording = recording
        self._ledger = Ledger(replace(options, user=recording.user, catalogs=(), named=()), recording.start)
        self._playback = Playback(recording.start, recording.start, 1)
        self._controls = Controls()
        self._seeks: list[Seek] = [Seek("seconds", begin)]
        self._alarm = asyncio.Event()
        self._position = self._applied = recording.start
        self._checkpoints = [_Checkpoint(recording.start, recording.bookmark(), self._ledger.copy())]
        self._spacing = 30.0
        self._readings: Iterator[Reading] = recording.readings()
        self._next: Reading | None = None
        super().__init__(self._snapshot())

    async def survey(self) -> Snapshot:
        await self.follow(lambda _: None)
        return self._snapshot()

    async def follow(self, publish: Publish) -> None:
        told = 0
        while self._step():
            self._position = self._applied
            if self._ledger.event_count != told:
                told = self._ledger.event_count
                publish(self._snapshot())
            await asyncio.sleep(0)
        self._playback = replace(self._playback, end=self._position)
        publish(self._snapshot())

    async def run(self, publish: Publish) -> None:
        end = await asyncio.to_thread(self._recording.end)
        self._playback = replace(self._playback, end=end)
        while True:
            while self._seeks:
                await self._seek(self._seeks.pop(0), publish)
            self._playback = replace(self._playback, speed=self._controls.speed)
            publish(self._snapshot())
            playing, began = not self._controls.paused and self._position < end, time.monotonic()
            await sleep_until_woken(self._alarm, _FRAME_SECONDS if playing else None)
            if playing:
                elapsed = min(time.monotonic() - began, 2 * _FRAME_SECONDS)
                await self._go_to(self._position + elapsed * self._playback.speed, publish)

    def steer(self, controls: Controls) -> None:
        if controls.seek and controls.seeks != self._controls.seeks:
            self._seeks.append(controls.seek)
        self._controls = controls
        self._alarm.set()

    def close(self) -> None:
        self._recording.close()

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
            self._recording.go_to(checkpoint.bookmark)
            self._ledger, self._applied = checkpoint.ledger.copy(), checkpoint.at
            self._readings, self._next = self._recording.readings(), None
        await self._advance(lambda reading: reading.at <= moment, publish)
        self._position = moment

    async def _advance(self, admits: Callable[[Reading], bool], publish: Publish) -> None:
        """A long jump shows its progress, and can be cancelled."""
        rested = time.monotonic()
        while (reading := self._peek()) and admits(reading):
            self._step()
            if time.monotonic() - rested > _WORK_SECONDS:
                self._position = self._applied
                publish(self._snapshot())
                await asyncio.sleep(0)
                rested = time.monotonic()

    def _peek(self) -> Reading | None:
        if self._next is None:
            self._next = next(self._readings, None)
            self._ledger.complain(str(self._recording.path), None if self._next else self._recording.fault)
        return self._next

    def _step(self) -> bool:
        if (reading := self._peek()) is None:
            return False
        enter(self._ledger, reading)
        self._next, self._applied = None, reading.at
        if reading.at >= self._checkpoints[-1].at + self._spacing:
            self._checkpoints.append(_Checkpoint(reading.at, self._recording.bookmark(), self._ledger.copy()))
            if len(self._checkpoints) > _MOST_CHECKPOINTS:
                self._checkpoints, self._spacing = self._checkpoints[::2], self._spacing * 2
        return True

    def _snapshot(self) -> Snapshot:
        return replace(self._ledger.snapshot(self._position), playback=self._playback)
