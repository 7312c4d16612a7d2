"""Runs a feed without a screen, and prints what was asked for."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Coroutine, Iterable
from typing import Any, TypeVar

from msgspec.structs import replace

from wqtop import words
from wqtop.feeds.feed import DRAIN_ON_EXIT, DRAIN_SECONDS, Feed, new_loop
from wqtop.ledger import roster
from wqtop.model import Event, Fault, Snapshot, Status
from wqtop.report import check, document, tables, text
from wqtop.settings import NARROW_OUTPUTS, TABLES, Settings
from wqtop.settings.hints import where_we_looked

T = TypeVar("T")


def run(feed: Feed, settings: Settings) -> int:
    """Returns the exit status."""
    if settings.output == "follow":
        return _drive(feed, _follow(feed, settings))
    snapshot = _drive(feed, feed.survey())
    managers = _chosen(snapshot, settings)
    if settings.output == "check":
        status, line = check.check(managers, snapshot.errors, where_we_looked(settings, snapshot)[0])
        print(line)
        return status
    snapshot = replace(snapshot, managers=managers, totals=roster.totals(managers))
    if settings.form == "json" and settings.output not in TABLES:
        if settings.saved or settings.record:
            _complain(snapshot.errors)
        print(json.dumps(document.report(snapshot), indent=1))
        return 0 if snapshot.answered else 1
    _complain(snapshot.errors)
    if not snapshot.answered:
        return 1
    return _print_table(snapshot, settings) if settings.output in TABLES else _print_text(snapshot, settings)


def _print_text(snapshot: Snapshot, settings: Settings) -> int:
    if not snapshot.managers:
        lines = where_we_looked(settings, snapshot)
    elif settings.output == "explain":
        lines = list(text.explanation(snapshot))
    else:
        lines = list(text.once(snapshot))
    print(*lines, sep="\n")
    return 0


def _print_table(snapshot: Snapshot, settings: Settings) -> int:
    managers, table = snapshot.managers, settings.output
    listed = (status.lists.groups if table == "tasks" else status.lists.workers for status in managers)
    if managers and settings.options.keep_records and all(rows is None for rows in listed):
        _complain([Fault(f"--{table}", "no manager gave its whole list")])
        return 1
    sys.stdout.writelines(f"{line}\n" for line in tables.lines(table, managers, settings.form))
    if not managers:
        print(*where_we_looked(settings, snapshot), sep="\n", file=sys.stderr)
    return 0


def _chosen(snapshot: Snapshot, settings: Settings) -> tuple[Status, ...]:
    """Narrow outputs take the named managers, else those asked for, else the user's own."""
    if settings.output in NARROW_OUTPUTS and settings.options.pinned:
        return tuple(status for status in snapshot.managers if status.named)
    if settings.only_own:
        return tuple(status for status in snapshot.managers if status.watched)
    return snapshot.managers


def _complain(faults: Iterable[Fault]) -> None:
    for fault in faults:
        print(words.printable(f"wqtop: {fault.source}: {fault.message}"), file=sys.stderr, flush=True)


async def _follow(feed: Feed, settings: Settings) -> int:
    """Printing happens in a thread: a full pipe must not keep us from reading a manager's reply."""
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
        for event in events:
            line = json.dumps(document.event(event)) if settings.form == "json" else text.event(event)
            # Unbuffered: a thread that a full pipe blocks in print() would hold a lock that the exit needs.
            os.write(1, f"{line}\n".encode(sys.stdout.encoding, "backslashreplace"))

    following = asyncio.create_task(feed.follow(publish))
    following.add_done_callback(lambda _: news.put_nowait(None))
    try:
        while item := await news.get():
            await asyncio.to_thread(tell, *item)
        following.result()
    finally:
        following.cancel()
    return 0 if latest.answered else 1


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
