"""Runs a feed without a screen, and prints what was asked for."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from msgspec.structs import replace

from wqtop import process, words
from wqtop.feeds.feed import DRAIN_ON_EXIT, DRAIN_SECONDS, Feed
from wqtop.feeds.logs import logs_here
from wqtop.feeds.loop import new_loop
from wqtop.ledger import roster
from wqtop.model import Fault, Snapshot, Status
from wqtop.report import check, document, tables, text
from wqtop.report.follow import follow
from wqtop.report.output import CannotWrite, complain, write
from wqtop.settings import NARROW_OUTPUTS, TABLES, Settings, UsageError
from wqtop.settings.hints import where_we_looked

T = TypeVar("T")


def run(feed: Feed, settings: Settings) -> int:
    """Returns the exit status."""
    try:
        if settings.output == "follow":
            return _drive(feed, follow(feed, settings))
        snapshot = _drive(feed, feed.read_once())
        if (pattern := settings.options.projects) and pattern.too_slow:
            raise UsageError(f"-M: {pattern.complaint}")
        if settings.output == "check":
            return _check(snapshot, settings)
        return _report(snapshot, settings)
    except CannotWrite as error:
        process.warn(f"wqtop: cannot write: {error}")
        return 1


def _check(snapshot: Snapshot, settings: Settings) -> int:
    """The verdict stands whether or not its line can be written."""
    status, line = check.check(_chosen(snapshot, settings), snapshot.errors, where_we_looked(settings, snapshot)[0])
    with suppress(CannotWrite, BrokenPipeError):
        write([line])
    return status


def _report(snapshot: Snapshot, settings: Settings) -> int:
    managers = _chosen(snapshot, settings)
    snapshot = replace(snapshot, managers=managers, totals=roster.totals(managers))
    if settings.form == "json" and settings.output not in TABLES:
        if settings.saved or settings.record:
            complain(snapshot.errors)
        write([json.dumps(document.report(snapshot), indent=1)])
        return 0 if snapshot.answered else 1
    complain(snapshot.errors)
    if not snapshot.answered:
        looked = where_we_looked(settings, snapshot) if settings.options.discover else []
        for line in (*looked, *_offer(snapshot, settings)):
            process.warn(line)
        return 1
    return _print_table(snapshot, settings) if settings.output in TABLES else _print_text(snapshot, settings)


def _print_text(snapshot: Snapshot, settings: Settings) -> int:
    if not snapshot.managers:
        lines = where_we_looked(settings, snapshot)
    elif settings.output == "explain":
        lines = list(text.explanation(snapshot))
    else:
        lines = list(text.once(snapshot))
    write([*lines, *_offer(snapshot, settings)])
    return 0


def _offer(snapshot: Snapshot, settings: Settings) -> list[str]:
    """The screen lists such runs. A report only names them, as a script would take their rows for managers."""
    if not settings.offers_runs or any(status.watched for status in snapshot.managers):
        return []
    logs = [words.printable(str(path)) for path in logs_here()]
    return [f"This folder holds {words.listing(logs, most=2)}. To see what happened: wqtop ."] if logs else []


def _print_table(snapshot: Snapshot, settings: Settings) -> int:
    managers, table = snapshot.managers, settings.output
    listed = (status.lists.groups if table == "tasks" else status.lists.workers for status in managers)
    if managers and settings.options.keep_records and all(rows is None for rows in listed):
        complain([Fault(f"--{table}", "no manager gave its whole list")])
        return 1
    write(tables.lines(table, managers, settings.form))
    if names := [words.name(status.name) for status in managers if tables.has_only_a_log(status)]:
        process.warn(f"wqtop: no row for {words.listing(names)}: a log lacks this table; --once shows what it has")
    if not managers:
        for line in where_we_looked(settings, snapshot):
            process.warn(line)
    return 0


def _chosen(snapshot: Snapshot, settings: Settings) -> tuple[Status, ...]:
    """Narrow outputs take the named managers, else those asked for, else the user's own."""
    if settings.output in NARROW_OUTPUTS and settings.options.pinned:
        return tuple(status for status in snapshot.managers if status.named)
    if settings.only_own:
        return tuple(status for status in snapshot.managers if status.watched)
    return snapshot.managers


def _drive(feed: Feed, work: Coroutine[Any, Any, T]) -> T:
    """Signals wait for requests under way: one that is dropped can stall its manager, or count as a lost worker."""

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
