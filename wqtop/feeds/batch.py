"""Asks the batch system for the user's jobs: once a minute, and only while one of their managers is listed."""

import asyncio

from msgspec.structs import replace

from wqtop.feeds.poller import PollContext, Poller
from wqtop.model import Status
from wqtop.model.batch import BatchReading
from wqtop.sources.batch.reader import TIMEOUT, BatchReader

BATCH_SECONDS = 60
_SECONDS_BETWEEN_REFRESHES = 3


class BatchPoller(Poller):
    """Posts a BatchReading after each question, and one without jobs while there is no reason to ask."""

    name = "the batch system"

    def __init__(self, context: PollContext) -> None:
        super().__init__(context)
        self._reader: BatchReader | None = None
        self._asked: float | None = None
        self._is_resting = False

    async def poll(self, *, urgent: bool) -> float:
        reader = await self._open()
        if wait := self._seconds_until_allowed(urgent):
            if not urgent:
                return wait
            await self.context.clock.sleep(wait)
        if self._has_reason_to_ask(reader):
            await self._ask(reader)
        else:
            await self._rest(replace(reader.unasked(), awaited=reader.has_scheduler))
        return BATCH_SECONDS

    async def survey(self) -> None:
        reader = await self._open()
        if self._has_reason_to_ask(reader):
            await self._ask(reader)
        else:
            await self._rest(reader.unasked())

    async def _open(self) -> BatchReader:
        if self._reader is None:
            options = self.context.options
            timeout = min(options.timeout, TIMEOUT)
            self._reader = await asyncio.to_thread(BatchReader, options.batch, options.batch_options, timeout)
        return self._reader

    def _seconds_until_allowed(self, urgent: bool) -> float:
        if self._asked is None:
            return 0
        rest = _SECONDS_BETWEEN_REFRESHES if urgent else BATCH_SECONDS
        return max(self._asked + rest - self.context.clock.now(), 0)

    def _has_reason_to_ask(self, reader: BatchReader) -> bool:
        return reader.has_scheduler and any(status.watched for status in self._running_managers())

    def _running_managers(self) -> list[Status]:
        return [entry.status for entry in list(self.context.entries.values()) if not entry.status.ended]

    async def _ask(self, reader: BatchReader) -> None:
        self._is_resting = False
        try:
            reading = await reader.read({status.port for status in self._running_managers()})
        except Exception:
            await self._post(reader.unasked())  # no verdict may go on waiting for this answer
            raise
        finally:
            self._asked = self.context.clock.now()
        await self._post(reading)

    async def _rest(self, reading: BatchReading) -> None:
        """Jobs that are no longer asked for would go out of date, so they are withdrawn."""
        if not self._is_resting and (reading.cluster or reading.awaited):
            await self._post(reading)
        self._is_resting = True

    async def _post(self, reading: BatchReading) -> None:
        await self.context.post(replace(reading, at=self.context.clock.now()))
