"""--wait: waits until the chosen managers have ended, and gives one line and an exit status for their outcome."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress

from wqtop import words
from wqtop.feeds.feed import DRAIN_ON_EXIT, Feed
from wqtop.ledger.snapshot import Snapshot, Status
from wqtop.model import State
from wqtop.report.ended_here import OpenFeed, for_this_folder, is_absent, with_runs_here
from wqtop.report.run import CannotWrite, chosen, run_with_signals, write
from wqtop.settings import Settings
from wqtop.settings.hints import where_we_looked
from wqtop.sources.processes.starting import Program, programs_in

_SUCCEEDED, _FAILED, _STUCK, _UNKNOWN = range(4)
_WORDS = {_SUCCEEDED: "succeeded", _UNKNOWN: "unknown", _FAILED: "failed", _STUCK: "stuck"}
"""The worst last."""
_PATIENCE_SECONDS = 10  # for a manager of which there is no sign
_STARTING_SECONDS = 120  # for a program to create its manager: imports from a shared disk can take a minute
_RECORD_SECONDS = 15  # the ledger gives a refusing manager 10 s before it has ended
_SETTLE_SECONDS = 3.5  # for the last of an ended run's logs and output, which are read every 2 and 3 s


def run(settings: Settings, open_feed: OpenFeed) -> int:
    status, line = _wait(settings, open_feed)
    with suppress(CannotWrite, BrokenPipeError):  # the outcome stands whether or not its line can be written
        write([words.printable(f"{_WORDS[status]}: {line}")])
    return status


def _wait(settings: Settings, open_feed: OpenFeed) -> tuple[int, str]:
    """Look until a run is found. One that has ended answers at once, unless a later program may be starting another."""
    began, seen = time.time(), dict[int, Program]()
    paths = [os.path.realpath(name) for name in (".", *settings.files)]
    folders = {*paths, *map(os.path.dirname, paths[1:])} if settings.options.local else set()
    while True:
        programs = {pid: one for pid, one in programs_in(folders).items() if _may_start_a_run(one, began)}
        seen |= programs
        with closing(open_feed(settings)) as feed:
            snapshot, managers, has_watched = run_with_signals(feed, _until_none_runs(feed, settings))
        managers = with_runs_here(managers, settings, open_feed)
        if not has_watched and any(one.run.observed.opened and not one.ended for one in managers):
            settings = for_this_folder(settings)  # a manager on another node writes here
            continue
        last_end = max(map(_last_sign, managers), default=0)
        is_starting = any(one.began > last_end for one in programs.values())
        is_found = bool(managers) and not any(map(is_absent, managers))
        waited = time.time() - began
        if has_watched or (is_found and not is_starting):
            break
        if waited > (_STARTING_SECONDS if is_starting else _PATIENCE_SECONDS):
            break
        time.sleep(0.5 + waited / 10)
    if not managers:
        faults = [f"{fault.source}: {fault.message}" for fault in snapshot.errors]
        return _UNKNOWN, [*faults, *where_we_looked(settings, snapshot)][0]
    later = [one.name for one in seen.values() if one.is_application and one.began > last_end]
    if later and is_found and not has_watched:
        return _UNKNOWN, f"{later[0]} started here after the last run had ended, and no run of it was found"
    return _worst(managers)


def _may_start_a_run(program: Program, began: float) -> bool:
    """Whether it is a young application, or any program that was started together with wqtop, such as a script."""
    return began - program.began < (_STARTING_SECONDS if program.is_application else _PATIENCE_SECONDS)


def _last_sign(status: Status) -> float:
    return 0 if is_absent(status) else (status.run.log and status.run.log.last) or status.run.at


async def _until_none_runs(feed: Feed, settings: Settings) -> tuple[Snapshot, Sequence[Status], bool]:
    """Follow the feed until no chosen manager runs, or one is stuck. Also returns whether any was seen to run."""
    latest, watched = deque([feed.first], maxlen=1), set[str]()
    following = asyncio.create_task(feed.follow(latest.append))
    began = busy_at = time.monotonic()
    try:
        while True:
            await asyncio.wait([following], timeout=0.25)
            (snapshot,) = latest
            managers = _current(snapshot, settings, watched)
            running = [one for one in managers if _runs(one)]
            watched |= {one.key for one in running if _surely_runs(one, time.monotonic() - began)}
            is_reading = bool(settings.files) or not (snapshot.answered or snapshot.errors)
            if running or is_reading:
                busy_at = time.monotonic()
            is_quiet = time.monotonic() - busy_at > (1 if all(map(is_absent, managers)) else _SETTLE_SECONDS)
            if following.done():
                following.result()
            if following.done() or is_quiet or any(one.state is State.STUCK for one in managers):
                return snapshot, managers, bool(watched)
    finally:
        await feed.suspend(DRAIN_ON_EXIT)
        following.cancel()
        await asyncio.gather(following, return_exceptions=True)


def _current(snapshot: Snapshot, settings: Settings, watched: set[str]) -> Sequence[Status]:
    """The chosen managers, without those that a catalog still lists from an earlier run."""
    managers = chosen(snapshot, settings)
    if settings.saved:
        return managers
    if not watched:
        oldest_first = sorted(managers, key=lambda one: one.run.manager.started or 0)
        return list({one.key if one.run.named or one.run.process else one.name: one for one in oldest_first}.values())
    lost_its_port = [one for one in snapshot.managers if one.run.observed.former_key in watched]
    return [*lost_its_port, *(one for one in managers if one.key in watched or one.run.named or _runs(one))]


def _runs(status: Status) -> bool:
    """Whether it runs, or more is about to be known of how it ended."""
    run = status.run
    if run.ending is None:
        return not is_absent(status)
    return run.ending.provisional or (run.log is not None and run.log.progress is not None)


def _surely_runs(status: Status, seconds_seen: float) -> bool:
    """A catalog's record may be of a run that died before the wait began, which takes a while to show."""
    observed = status.run.observed
    is_there = observed.process is not None or observed.answered or observed.opened
    return not status.ended and (is_there or (observed.listing is not None and seconds_seen > _RECORD_SECONDS))


def _worst(managers: Sequence[Status]) -> tuple[int, str]:
    status, line = max(map(_outcome, managers), key=lambda outcome: list(_WORDS).index(outcome[0]))
    return status, line if len(managers) == 1 else f"{line} (the worst of {len(managers):,} runs)"


def _outcome(status: Status) -> tuple[int, str]:
    """A script that has run no task may have crashed, whereas Makeflow may have had nothing left to do."""
    name, run, outcome = words.name(status.name), status.run, status.outcome
    finding = next((one for one in status.findings if one is not status.end and one.state >= State.WARNING), None)
    why = f" {finding.summary}" if finding else ""
    if status.state is State.STUCK:
        return _STUCK, f"{name}:{why}"
    if outcome is None:
        hint = ". For a run that has ended, name its folder: wqtop --wait ./PATH" if is_absent(status) else ""
        return _UNKNOWN, f"{name}: {status.why}{hint}"
    line = f"{name}: {outcome.brief}, {words.time_of_day(_last_sign(status), '%Y-%m-%d %H:%M')}."
    if outcome.kind in ("failed", "died"):
        return _FAILED, line + why
    if outcome.kind == "done" and (run.tasks.succeeded or run.application == "makeflow"):
        return _SUCCEEDED, line
    if run.log is None:
        return _UNKNOWN, f"{name} has ended, and only a log would show how. Start it with wqtop --run."
    return _UNKNOWN, " ".join([line, *status.limits[:1]])
