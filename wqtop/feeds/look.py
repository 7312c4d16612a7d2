"""Looks inside the batch jobs of running tasks. That starts job steps, so it happens only when the user asks."""

import asyncio

from msgspec.structs import replace

from wqtop.diagnosis.tasks.look import jobs_to_look_into
from wqtop.feeds.poller import PollContext, Poller
from wqtop.ledger.snapshot import Status
from wqtop.model.batch import Job
from wqtop.model.views import ViewsReading
from wqtop.run.views import categories_of_tasks
from wqtop.sources.batch.look import copy_of_node, workers_in
from wqtop.sources.batch.reader import TIMEOUT
from wqtop.sources.batch.scheduler import SchedulerError

_MOST_STEPS = 4  # a site accounts for each
_SECONDS_TO_AWAIT_JOBS = 2
_SECONDS_UNASKED = 3600  # the key wakes it


class LookPoller(Poller):
    """Looks once for --look, as soon as there is a job to look into, and once for each press of the key."""

    name = "the batch jobs"
    comes_last = True

    def __init__(self, context: PollContext) -> None:
        super().__init__(context)
        self._owes_first_look = context.options.look
        self._presses = 0

    async def poll(self, *, urgent: bool) -> float:
        controls = self.context.controls
        is_pressed, self._presses = controls.looks != self._presses, controls.looks
        statuses = [
            entry.status
            for key, entry in list(self.context.entries.items())
            if self._owes_first_look or (is_pressed and key == controls.selected)
        ]
        looks = [
            (status, job)
            for status in sorted(statuses, key=lambda status: -status.state)
            for job in jobs_to_look_into(status.run, status.findings)
            if job.number is not None
        ]
        await asyncio.gather(*(self._look(status, job) for status, job in looks[:_MOST_STEPS]))
        self._owes_first_look &= not looks
        return _SECONDS_TO_AWAIT_JOBS if self._owes_first_look else _SECONDS_UNASKED

    async def _look(self, status: Status, job: Job) -> None:
        run, now = status.run, self.context.clock.now
        reading = ViewsReading(now(), run.key, job=job.id)
        try:
            copy = await copy_of_node(job.number or 0, min(self.context.options.timeout, TIMEOUT))
            workers = await asyncio.to_thread(workers_in, copy, reading.at)
        except SchedulerError as error:
            await self.context.post(replace(reading, refusal=str(error)))
            return
        addresses = {worker.address for worker in run.lists.workers or ()}
        views = [
            replace(view, worker=address)
            for worker in workers
            for address in addresses.intersection(worker.connections.values())
            for view in (worker.view, *worker.tasks)
        ]
        categories = categories_of_tasks(run.observed, {view.task for view in views if view.task is not None})
        views = [replace(view, category=categories.get(view.task)) for view in views]
        await self.context.post(replace(reading, at=now(), views={view.key: view for view in views}))
