"""Runs a feed without a screen, and prints what was asked for."""

import asyncio
import os
import select
import signal
import sys
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from msgspec.structs import replace

from wqtop import masking, process, words
from wqtop.feeds.feed import DRAIN_ON_EXIT, DRAIN_SECONDS, Feed
from wqtop.feeds.loop import new_loop
from wqtop.ledger import roster
from wqtop.ledger.snapshot import Event, Fault, Snapshot, Status
from wqtop.report import check, document, tables, text
from wqtop.settings import NARROW_OUTPUTS, TABLES, Settings, UsageError
from wqtop.settings.hints import where_we_looked
from wqtop.sources.failure import reason

T = TypeVar("T")
_LOOK_FOR_READER_SECONDS = 0.5


class CannotWrite(Exception):
    """Standard output is closed or full. A reader that has left is no failure, and raises BrokenPipeError."""


def run(feed: Feed, settings: Settings) -> int:
    """Returns the exit status."""
    try:
        if settings.output == "follow":
            return run_with_signals(feed, _follow(feed, settings))
        snapshot = run_with_signals(feed, feed.read_once())
        if (pattern := settings.options.projects) and pattern.too_slow:
            raise UsageError(f"-M: {pattern.complaint}")
        managers = chosen(snapshot, settings)
        if settings.output != "check":
            return _report(replace(snapshot, managers=managers, totals=roster.totals(managers)), settings)
        status, line = check.check(managers, snapshot.errors, where_we_looked(settings, snapshot)[0])
        with suppress(CannotWrite, BrokenPipeError):  # the verdict stands whether or not its line can be written
            write([line])
        return status
    except CannotWrite as error:
        process.warn(f"wqtop: cannot write: {error}")
        return 1


def _report(snapshot: Snapshot, settings: Settings) -> int:
    if settings.form == "json" and settings.output not in TABLES:
        if settings.saved or settings.record:
            _complain(snapshot.errors)
        write([tables.as_json(document.report(snapshot), indent=1)])
        return 0 if snapshot.answered else 1
    _complain(snapshot.errors)
    if not snapshot.answered:
        looked = where_we_looked(settings, snapshot) if settings.options.discover else []
        for line in (*looked, *_runs_here(snapshot, settings)):
            process.warn(line)
        return 1
    if settings.output in TABLES:
        return _print_table(snapshot, settings)
    if not snapshot.managers:
        lines = where_we_looked(settings, snapshot)
    elif settings.output == "explain":
        lines = list(text.explanation(snapshot))
    else:
        lines = list(text.once(snapshot))
    write([*lines, *_runs_here(snapshot, settings)])
    return 0


def _runs_here(snapshot: Snapshot, settings: Settings) -> list[str]:
    """A line that names the logs in this folder. They get no rows, which a script would take for managers."""
    if not settings.offers_runs or any(status.run.watched for status in snapshot.managers):
        return []
    from wqtop.feeds.logs import logs_here  # the log readers are slow to import

    logs = [words.printable(str(path)) for path in logs_here()]
    return [f"This folder holds {words.listing(logs, most=2)}. To see what happened: wqtop ."] if logs else []


def _print_table(snapshot: Snapshot, settings: Settings) -> int:
    managers, table = snapshot.managers, settings.output
    listed = (status.run.lists.groups if table == "tasks" else status.run.lists.workers for status in managers)
    if managers and settings.options.keep_records and all(rows is None for rows in listed):
        _complain([Fault(f"--{table}", "no manager gave its whole list")])
        return 1
    write(tables.lines(table, managers, settings.form))
    if names := [words.name(status.name) for status in managers if tables.has_only_a_log(status)]:
        process.warn(f"wqtop: no row for {words.listing(names)}: a log lacks this table; --once shows what it has")
    if not managers:
        for line in where_we_looked(settings, snapshot):
            process.warn(line)
    return 0


def chosen(snapshot: Snapshot, settings: Settings) -> tuple[Status, ...]:
    """The managers to report on: for a narrow output those that were named, if any; else the user's own, or all."""
    if settings.output in NARROW_OUTPUTS and settings.options.pinned:
        return tuple(status for status in snapshot.managers if status.run.named)
    if settings.only_own:
        return tuple(status for status in snapshot.managers if status.run.watched)
    return snapshot.managers


async def _follow(feed: Feed, settings: Settings) -> int:
    """Prints each event as a line, until the feed ends or the reader leaves. Returns the exit status."""
    news = asyncio.Queue[tuple[list[Event], list[Fault]] | None]()
    latest = Snapshot(0)

    def publish(snapshot: Snapshot) -> None:
        nonlocal latest
        events = [one for one in snapshot.events_since(latest.event_count) if one.watched or not settings.mine]
        failing = {fault.source for fault in latest.errors}
        faults = [fault for fault in snapshot.errors if fault.source not in failing]
        latest = snapshot
        if events or faults:
            news.put_nowait((events, faults))

    def tell(events: list[Event], faults: list[Fault]) -> None:
        _complain(faults)
        write(tables.as_json(document.event(one)) if settings.form == "json" else text.event(one) for one in events)

    tasks = [asyncio.create_task(feed.follow(publish)), asyncio.create_task(_raise_once_reader_leaves())]
    for task in tasks:
        task.add_done_callback(lambda _: news.put_nowait(None))
    try:
        while item := await news.get():
            await asyncio.to_thread(tell, *item)  # a full pipe must not keep us from reading a manager's reply
        await next(task for task in tasks if task.done())
    finally:
        await feed.suspend(DRAIN_ON_EXIT)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    return 0 if latest.answered else 1


async def _raise_once_reader_leaves() -> None:
    """Raises what the next write would, since the next event may be days away."""
    output = select.poll()
    output.register(1, select.POLLERR | select.POLLHUP)
    while not any(state & (select.POLLERR | select.POLLHUP) for _, state in output.poll(0)):
        await asyncio.sleep(_LOOK_FOR_READER_SECONDS)
    raise BrokenPipeError


def run_with_signals(feed: Feed, work: Coroutine[Any, Any, T]) -> T:
    """Runs the work. A signal waits for requests under way, since a dropped one can stall its manager."""

    async def suspend() -> None:
        await feed.suspend(DRAIN_SECONDS)
        os.kill(os.getpid(), signal.SIGSTOP)
        feed.resume()

    async def end(number: int) -> None:
        await feed.suspend(DRAIN_ON_EXIT)
        asyncio.get_running_loop().call_soon(sys.exit, 128 + number)

    with asyncio.Runner(loop_factory=new_loop) as runner:
        loop, handling = runner.get_loop(), []
        loop.add_signal_handler(signal.SIGTSTP, lambda: handling.append(loop.create_task(suspend())))
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) is not signal.SIG_IGN:
                loop.add_signal_handler(number, lambda heard: handling.append(loop.create_task(end(heard))), number)
        return runner.run(work)


def write(lines: Iterable[str]) -> None:
    """The one way to standard output, which masks every line.

    It is unbuffered: a thread that a full pipe blocks must hold no lock that the exit needs.
    """
    masked = "".join(f"{masking.mask(line)}\n" for line in lines)
    data = memoryview(masked.encode(sys.stdout.encoding, "backslashreplace"))
    try:
        while data:
            data = data[os.write(1, data) :]
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CannotWrite(reason(error)) from error


def _complain(faults: Iterable[Fault]) -> None:
    for fault in faults:
        process.warn(f"wqtop: {fault.source}: {fault.message}")
