"""--follow: each event as a line."""

import asyncio
import json
import select

from wqtop.feeds.feed import DRAIN_ON_EXIT, Feed
from wqtop.model import Event, Fault, Snapshot
from wqtop.report import document, text
from wqtop.report.output import complain, write
from wqtop.settings import Settings

_LOOK_FOR_READER_SECONDS = 0.5


async def follow(feed: Feed, settings: Settings) -> int:
    """Ends with the feed, or with whoever reads the lines. Returns the exit status."""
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
        complain(faults)
        write(json.dumps(document.event(one)) if settings.form == "json" else text.event(one) for one in events)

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
    """The next write would tell too, but the next event may be days away."""
    output = select.poll()
    output.register(1, select.POLLERR | select.POLLHUP)
    while not any(state & (select.POLLERR | select.POLLHUP) for _, state in output.poll(0)):
        await asyncio.sleep(_LOOK_FOR_READER_SECONDS)
    raise BrokenPipeError
