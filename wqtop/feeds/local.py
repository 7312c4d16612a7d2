"""The pollers that read this machine: its processes, its batch system and, in `logs`, its disks."""

import asyncio

from msgspec.structs import replace

from wqtop.feeds.logs import LogPoller
from wqtop.feeds.look import LookPoller
from wqtop.feeds.outputs import OutputPoller
from wqtop.feeds.poller import PollContext, Poller
from wqtop.feeds.views import ViewPoller
from wqtop.model.batch import BatchReading
from wqtop.model.local import ProcessesReading
from wqtop.model.options import Options
from wqtop.run.run import Run
from wqtop.sources.batch.reader import TIMEOUT, BatchReader
from wqtop.sources.processes.scanner import Scanner

_SCAN_SECONDS = 4  # a scan reads /proc for each process of the user
_NEW_PORT_SECONDS = 1  # a look for new ports is far cheaper
_PATIENCE = 5

_LATELY_SECONDS = 86_400
BATCH_SECONDS = 60  # a scheduler is shared by the whole cluster
_SECONDS_BETWEEN_REFRESHES = 3


class ProcessPoller(Poller):
    """Scans the user's processes in a thread, and posts what it found whenever that has changed."""

    name = "processes"
    finds_managers = True

    def __init__(self, context: PollContext, scanner: Scanner | None = None) -> None:
        super().__init__(context)
        self._scanner = scanner or Scanner()
        self._scan: asyncio.Task[ProcessesReading | None] | None = None
        self._posted: ProcessesReading | None = None
        self._due = 0.0

    async def poll(self, *, urgent: bool) -> float:
        """Scan if that is due, or if there is a new port: a short run would otherwise come and go unseen.

        /proc can hang on a process that waits for a disk: then the same scan is waited for again.
        """
        is_due = urgent or self._scan or self.context.clock.now() >= self._due
        if not is_due and not await asyncio.to_thread(self._scanner.has_new_port):
            return _NEW_PORT_SECONDS
        self._due = self.context.clock.now() + _SCAN_SECONDS
        scan = self._scan = self._scan or asyncio.create_task(asyncio.to_thread(self._scanner.scan))
        await asyncio.wait([scan], timeout=_PATIENCE)
        self.context.complain("/proc", None if scan.done() else "no answer, so new managers are not found")
        if scan.done():
            self._scan = None
            found = scan.result()
            if found is not None and found != self._posted:
                self._posted, self._due = found, 0  # a new manager may be about to open its logs
                now, discover = self.context.clock.now(), self.context.options.discover
                await self.context.post(replace(found, at=now, lists_managers=discover))
        stuck = self._scanner.disks.stuck
        self.context.complain("disk", f"no answer on {', '.join(stuck)}" if stuck else None)
        return _NEW_PORT_SECONDS

    def close(self) -> None:
        self._scanner.disks.close()


class BatchPoller(Poller):
    """Asks the batch system for the user's jobs: once a minute, and only while one of their managers is listed."""

    name = "the batch system"

    def __init__(self, context: PollContext) -> None:
        super().__init__(context)
        self._reader: BatchReader | None = None
        self._asked: float | None = None
        self._is_resting = False

    async def poll(self, *, urgent: bool) -> float:
        reader = await self._open()
        rest = _SECONDS_BETWEEN_REFRESHES if urgent else BATCH_SECONDS
        if self._asked is not None and (wait := self._asked + rest - self.context.clock.now()) > 0:
            if not urgent:
                return wait
            await self.context.clock.sleep(wait)
        await self._ask_or_rest(reader, awaited=reader.has_scheduler)
        return BATCH_SECONDS

    async def read_once(self) -> None:
        await self._ask_or_rest(await self._open(), awaited=False)

    async def _open(self) -> BatchReader:
        if self._reader is None:
            options = self.context.options
            timeout = min(options.timeout, TIMEOUT)
            self._reader = await asyncio.to_thread(BatchReader, options.batch, options.batch_options, timeout)
        return self._reader

    async def _ask_or_rest(self, reader: BatchReader, *, awaited: bool) -> None:
        """Ask for the jobs. With no reason to, withdraw those that were posted, as they would go out of date."""
        runs = [entry.status.run for entry in list(self.context.entries.values())]
        runs = [run for run in runs if not run.ending or self._may_have_left_workers(run)]
        if not reader.has_scheduler or not any(run.watched for run in runs):
            no_jobs = replace(reader.unasked(), awaited=awaited)
            if not self._is_resting and (no_jobs.cluster or awaited):
                await self._post(no_jobs)
            self._is_resting = True
            return
        self._is_resting = False
        if awaited and self._asked is None:  # no verdict advises a worker before the queue has been seen
            await self._post(replace(reader.unasked(), awaited=True))
        try:
            reading = await reader.read({run.port for run in runs}, measure=any(map(_has_tasks_that_ended, runs)))
        except Exception:
            await self._post(reader.unasked())  # no verdict may go on waiting for this answer
            raise
        finally:
            self._asked = self.context.clock.now()
        await self._post(reading)

    def _may_have_left_workers(self, run: Run) -> bool:
        """A run that has ended lately is worth one look, and more for as long as it has jobs."""
        unseen_since = self._asked or self.context.clock.now() - _LATELY_SECONDS
        return bool(run.batch.jobs) or (run.gone_since or 0) > unseen_since

    async def _post(self, reading: BatchReading) -> None:
        await self.context.post(replace(reading, at=self.context.clock.now()))


def _has_tasks_that_ended(run: Run) -> bool:
    """Only then does the peak of its jobs tell what a task uses."""
    return run.watched and not run.ending and bool(run.tasks.succeeded)


def pollers(options: Options) -> list[type[Poller]]:
    if not options.local:
        return []
    return [
        ProcessPoller,
        LogPoller,
        *([] if options.batch == "none" else [BatchPoller, LookPoller]),
        ViewPoller,
        OutputPoller,
    ]
