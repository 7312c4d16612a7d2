"""The app under Textual's pilot."""

import asyncio
import inspect
import os
import time
from contextlib import asynccontextmanager, closing
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from msgspec.structs import replace
from textual import events
from textual.keys import _character_to_key

from wqtop.feeds.feed import Feed
from wqtop.ledger.ledger import Ledger
from wqtop.ledger.snapshot import Playback
from wqtop.opening import open_feed
from wqtop.settings import DEMO, read
from wqtop.sources.recording import Recording
from wqtop.ui.app import Wqtop
from wqtop.ui.feed_thread import FeedThread

PATIENCE = 60


class PatientWqtop(Wqtop):
    """Its notifications stay, however long a busy machine keeps the test from looking."""

    CSS_PATH = Path(inspect.getfile(Wqtop)).with_name(Wqtop.CSS_PATH)
    NOTIFICATION_TIMEOUT = 3600


def key_event(key):
    return events.Key(_character_to_key(key), key) if len(key) == 1 else events.Key(key, None)


def settings(*arguments):
    return read([str(argument) for argument in arguments], os.environ, terminal=True)


@cache
def demo_at(seconds):
    """A feed that stands still at one moment of the demo."""
    with closing(Recording(DEMO)) as recording:
        start, end = recording.start, recording.end()
        ledger = Ledger(replace(settings("--demo").options, user=recording.user), start)
        for reading in recording.readings():
            if reading.at <= start + seconds:
                ledger.apply(reading)
    return Feed(replace(ledger.snapshot(start + seconds), playback=Playback(start, end, 1)))


class Timers:
    """Time that passes only when the test says so."""

    def __init__(self):
        self._due = {}

    def __call__(self, _seconds, action):
        self._due[action] = True
        return SimpleNamespace(stop=lambda: self._due.pop(action, None))

    def run_out(self):
        due, self._due = self._due, {}
        for action in due:
            action()


class User:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.strips]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def cursor(self):
        """The row under the focused table's cursor."""
        top = self.app.focused.region.y
        return next(line for line in self.lines[top:] if "▸" in line)

    async def press(self, *keys):
        for key in keys:
            self.app.post_message(key_event(key))
            await self.settle()

    async def settle(self):
        """The pilot's own pause guesses from the CPU's use that the app is done, which a busy machine misleads."""
        calm_turns, deadline = 0, time.monotonic() + PATIENCE
        while calm_turns < 2 and self.app.return_code is None:
            assert time.monotonic() < deadline, self.text
            await self.pilot.pause(0)
            calm_turns = 0 if self._has_work_left() else calm_turns + 1

    def _has_work_left(self):
        screen = self.app.screen
        nodes = [self.app, *screen.walk_children(with_self=True)]
        has_messages = any(node.message_queue_size or node._next_callbacks for node in nodes)
        return has_messages or screen._layout_required or screen._callbacks

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(0.03)
        await self.settle()

    async def sees(self, text):
        await self.until(lambda: text in self.text)


@asynccontextmanager
async def running(*arguments, feed=None, size=(80, 24), later=None):
    chosen = settings(*arguments)
    with closing(feed or open_feed(chosen)) as feed:
        feed_thread = FeedThread(feed)
        try:
            async with PatientWqtop(feed_thread, chosen, later).run_test(size=size, notifications=True) as pilot:
                await User(pilot).settle()
                yield User(pilot)
        finally:
            feed_thread.stop()
            feed_thread.wait()
