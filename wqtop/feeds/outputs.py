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
from wqtop.sources.processes.proc import PROC, Process
from wqtop.sources.quotes.outputs import read_outputs, speaker_of, written_between
from wqtop.sources.quotes.tracebacks import Tracebacks, size_if_older

_SECONDS = 3
_SECONDS_WHILE_WELL = 15
_START_UP_SECONDS = 60  # from the opening of an application's output to its manager's start
_PATIENCE_SECONDS = 1
_MOST_FILES = 5
_MOST_TRIED = 20
_WORKERS_STAY_SECONDS = 900
_SECONDS_APART = 5
_NOTHING = OutputReading(0, "")


class OutputPoller(Poller):
    """Reads a run's outputs while a finding could quote them, and at its end. Else it only looks for tracebacks."""

    name = "the outputs"
    comes_last = True

    def __init__(self, context: PollContext) -> None:
        super().__init__(context)
        self._disks = Disks(_PATIENCE_SECONDS)
        self._ended: set[str] = set()
        self._read_at: dict[str, float] = {}
        self._followed: dict[tuple[str, float], dict[str, Tracebacks]] = {}

    async def poll(self, *, urgent: bool) -> float:
        ended, followed, now = set(), {}, self.context.clock.now()
        for key, entry in list(self.context.entries.items()):
            run, event_waits = entry.status.run, entry.announced.held_back_since is not None
            if not run.mine or not (run.process or run.log or run.batch.jobs or run.views.workers):
                continue
            its_files = followed[key, _started(run)] = self._followed.get((key, _started(run)), {})
            speakers = set(Speaker) if event_waits else quotes.wanted(entry.status.findings)
            if not (speakers or urgent) and now - self._read_at.get(key, -inf) < _SECONDS_WHILE_WELL:
                continue
            if run.ending and not entry.observed.runs_here and not run.is_loading:
                ended.add(key)
                if key in self._ended and not (urgent or event_waits):
                    continue
            self._read_at[key] = now
            place = run.log.path if run.log else run.manager.working_dir or "/"
            found = await asyncio.to_thread(self._disks.read, place, partial(_read, run, speakers, its_files))
            if found is None:
                ended.discard(key)
            elif event_waits or found != replace(entry.observed.output or _NOTHING, at=0, source=""):
                await self.context.post(replace(found, at=self.context.clock.now(), source=key))
        self._ended, self._followed = ended, followed
        return _SECONDS

    def close(self) -> None:
        self._disks.close()


def _started(run: Run) -> float:
    return (run.log.started if run.log else None) or run.manager.started or 0


def _read(run: Run, speakers: set[Speaker], followed: dict[str, Tracebacks]) -> OutputReading:
    """The ends of the outputs if any `speakers` are wanted, and the tracebacks. Adds new files to those `followed`."""
    started = _started(run)
    outputs = dict(_left_in_its_folder(run)) if Speaker.WORKER in speakers else {}
    outputs |= dict(_outputs(run, started)) if speakers else {}
    reading = read_outputs(outputs.items(), started, is_makeflow=run.application == "makeflow")
    if run.parsl_log:
        followed.setdefault(run.parsl_log, Tracebacks(Path(run.parsl_log)))
    if run.process and run.application != "makeflow":  # what that prints is its rules'
        for path in set(run.process.outputs) - followed.keys():
            may_hold_earlier_runs = Process(PROC, run.process.pid).appends(2)  # as nohup.out does
            offset = size_if_older(Path(path), started - _START_UP_SECONDS) if may_hold_earlier_runs else 0
            followed[path] = Tracebacks(Path(path), offset)
    tracebacks = tuple(quote for file in followed.values() for quote in file.read(started))
    if not tracebacks:
        return reading
    is_fatal = any(quote.speaker is Speaker.THREAD for quote in tracebacks)
    return replace(reading, quotes=reading.quotes + tracebacks, traceback="thread" if is_fatal else "printed")


def _left_in_its_folder(run: Run) -> Iterator[tuple[Path, Speaker]]:
    """The outputs of workers and factories that may be gone, or on other machines."""
    program = run.manager.engine_facts.program
    if program and (run.process or run.log):
        folder = Path(run.process.folder) if run.process else _holder(Path(run.log.path if run.log else "")).parent
        latest = run.clock + _WORKERS_STAY_SECONDS if run.ending else inf
        for path in written_between(folder, _started(run), latest)[-_MOST_TRIED:]:
            if speaker := speaker_of(path, program, run.port):
                yield path, speaker


def _outputs(run: Run, started: float) -> Iterator[tuple[Path, Speaker]]:
    """Where several share a file, it counts as the last one's."""
    for view in (*run.views.workers[-_MOST_FILES:], *run.views.factories):
        yield from ((Path(path), Speaker(view.role)) for path in view.outputs if view.is_here)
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


def _holder(log: Path) -> Path:
    """What holds a log in its run's folder: `vine-run-info`, `runinfo`, or the log itself."""
    return next((folder for folder in log.absolute().parents if folder.name in RUN_FOLDERS), log.absolute())


def _written_at_its_end(log: RunLog) -> list[Path]:
    """The files that likely hold an ended run's output, by when they were written. If many, they are its results."""
    path, ended = Path(log.path).absolute(), log.last or 0
    holder = _holder(path)
    earliest = max((failures.last for failures in log.failures.values()), default=ended) - _SECONDS_APART
    is_newest = (holder / "most-recent").resolve().name == path.parent.parent.name
    # Workers may write to the file long after the end. But a late write may also be the traceback of a later run that
    # left no log, so it is accepted only for the newest run, and only if that went wrong anyway.
    went_wrong = log.tasks.failed or log.tasks.left or not log.tasks.succeeded
    latest = ended + (_WORKERS_STAY_SECONDS if is_newest and went_wrong else _SECONDS_APART)
    found = written_between(holder.parent, earliest, latest)
    return found if len(found) <= _MOST_FILES else []
