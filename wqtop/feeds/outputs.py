"""Reads what the user's own applications, factories and workers' jobs print to files, and posts the quotes."""

import asyncio
from collections.abc import Iterator
from functools import partial
from math import inf
from pathlib import Path

from msgspec.structs import replace

from wqtop.diagnosis import quotes
from wqtop.feeds.poller import PollContext, Poller
from wqtop.model.log import RunLog
from wqtop.model.quotes import OutputReading, Speaker
from wqtop.run.run import Run
from wqtop.sources.disks import Disks
from wqtop.sources.logs.runs import RUN_FOLDERS
from wqtop.sources.quotes.outputs import read_outputs, written_between

_SECONDS = 3
_PATIENCE_SECONDS = 1
_MOST_FILES = 5
_WORKERS_STAY_SECONDS = 900
_SECONDS_APART = 5


class OutputPoller(Poller):
    """Reads a run's outputs while it has a finding that quotes could go with, and once more when it has ended."""

    name = "the outputs"
    comes_last = True

    def __init__(self, context: PollContext) -> None:
        super().__init__(context)
        self._disks = Disks(_PATIENCE_SECONDS)
        self._ended: set[str] = set()

    async def poll(self, *, urgent: bool) -> float:
        ended = set()
        for key, entry in list(self.context.entries.items()):
            run, event_waits = entry.status.run, entry.announced.held_back_since is not None
            is_wanted = event_waits or quotes.are_wanted(entry.status.findings)
            if not run.mine or not (run.process or run.log or run.batch.jobs) or not is_wanted:
                continue
            if run.ending and not entry.observed.runs_here and not run.is_loading:
                ended.add(key)
                if key in self._ended and not (urgent or event_waits):
                    continue
            place = run.log.path if run.log else run.manager.working_dir or "/"
            found = await asyncio.to_thread(self._disks.read, place, partial(_read, run))
            before = entry.observed.output or OutputReading(0, key)
            if found is None:
                ended.discard(key)
            elif event_waits or (found.quotes, found.ends_in_traceback) != (before.quotes, before.ends_in_traceback):
                await self.context.post(replace(found, at=self.context.clock.now(), source=key))
        self._ended = ended
        return _SECONDS

    def close(self) -> None:
        self._disks.close()


def _read(run: Run) -> OutputReading:
    started = (run.log.started if run.log else None) or run.manager.started or 0
    return read_outputs(dict(_outputs(run, started)).items(), started, is_makeflow=run.application == "makeflow")


def _outputs(run: Run, started: float) -> Iterator[tuple[Path, Speaker]]:
    for factory in run.batch.factories:
        yield from ((Path(path), Speaker.FACTORY) for path in factory.outputs)
    jobs = [job for job in run.batch.jobs if job.state not in ("queued", "held")]
    yield from ((Path(job.output), Speaker.WORKER) for job in jobs[-_MOST_FILES:] if job.output)
    if run.parsl_log:
        yield Path(run.parsl_log), Speaker.FACTORY  # its provider submits the workers
        blocks = written_between(Path(run.parsl_log).with_name("submit_scripts"), started, inf)
        yield from ((path, Speaker.WORKER) for path in blocks[-_MOST_FILES:])
    if run.process:
        yield from ((Path(path), Speaker.APPLICATION) for path in run.process.outputs)
    elif run.log and run.ending:
        yield from ((path, Speaker.APPLICATION) for path in _written_at_its_end(run.log))


def _written_at_its_end(log: RunLog) -> list[Path]:
    """The files that likely hold an ended run's output, by when they were written. If many, they are its results."""
    path, ended = Path(log.path).absolute(), log.last or 0
    holder = next((folder for folder in path.parents if folder.name in RUN_FOLDERS), path)
    earliest = max((failures.last for failures in log.failures.values()), default=ended) - _SECONDS_APART
    is_newest = (holder / "most-recent").resolve().name == path.parent.parent.name
    # Workers may write to the file long after the end. But a late write may also be the traceback of a later run that
    # left no log, so it is accepted only for the newest run, and only if that went wrong anyway.
    went_wrong = log.tasks.failed or log.tasks.left or not log.tasks.succeeded
    latest = ended + (_WORKERS_STAY_SECONDS if is_newest and went_wrong else _SECONDS_APART)
    found = written_between(holder.parent, earliest, latest)
    return found if len(found) <= _MOST_FILES else []
