"""Everything that leans on how Textual works inside. Check this module when Textual is upgraded."""

import asyncio
import codecs
import os
import selectors
import signal
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from types import FrameType, SimpleNamespace
from typing import Protocol, runtime_checkable

from rich.text import Text
from textual import events
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.binding import Binding
from textual.drivers import linux_driver
from textual.widget import Widget

from wqtop import masking

# What Textual's driver switches on, for an exit that cannot wait for it: mouse, bracketed paste, focus and resize
# reports off; wrapping on; the usual keyboard, screen and cursor.
RESTORE_TERMINAL = b"\x1b[?1000;1003;1006;1015;2004;1004;2048l\x1b[?7h\x1b[<u\x1b[?1049l\x1b[?25h"
_WAITS_UNTIL_IDLE = 10
_IDLE_WAIT_SECONDS = 0.5  # an exit by a signal waits this long for the driver


def bind(keys: str, action: str) -> Binding:
    """A binding whose keys take effect in the order typed, though a slow link delivers several at once.

    Textual acts on an ordinary binding only after the key has passed through the focused widget, by when later keys
    have gone to the same widget, even if the first one opens another screen.
    """
    return Binding(keys, action, priority=True)


@runtime_checkable
class TakesInput(Protocol):
    async def take(self, event: events.Key | events.Paste) -> bool:
        """Sees input before any binding does, and says whether it has used it."""


class SteadyApp(App[None]):
    """An App whose screens see input first, that respects NO_COLOR, and that no input can bring down."""

    ALLOW_SELECT = False  # a click that begins a selection fails on a widget that was just removed

    def __init__(self) -> None:
        if not os.environ.get("NO_COLOR"):
            os.environ.pop("NO_COLOR", None)  # empty means unset to everyone but Textual
        # Otherwise Textual answers NO_COLOR with greys, and the terminal's own colours all become black.
        super().__init__(ansi_color=True if os.environ.get("NO_COLOR") else None)

    async def on_event(self, event: events.Event) -> None:
        if not (isinstance(event, events.Key | events.Paste) and await self._screen_takes(event)):
            await super().on_event(event)

    async def _screen_takes(self, event: events.Key | events.Paste) -> bool:
        return not event.is_forwarded and isinstance(self.screen, TakesInput) and await self.screen.take(event)

    def exit_soon(self) -> None:
        """An exit that is safe in a signal handler, where `exit` would leave the loop asleep."""
        if self._loop:
            self._loop.call_soon_threadsafe(self.exit)

    def _fatal_error(self) -> None:
        """Textual's own traceback shows every local variable, and so whole commands with their secrets."""
        self._exit_renderables.append(Text(masking.mask(traceback.format_exc())))
        self._close_messages_no_wait()


class _ForgivingParser(XTermParser):
    def _parse_extended_key(self, sequence: str) -> list[events.Key] | None:  # type: ignore[override]
        try:
            return super()._parse_extended_key(sequence)
        except (ValueError, OverflowError):  # a key code that is no character
            return []


def accept_any_input() -> None:
    """Textual's driver ends the app on a byte that is not UTF-8, and on some malformed key reports."""
    vars(linux_driver).update(
        getincrementaldecoder=lambda encoding: partial(codecs.getincrementaldecoder(encoding), errors="replace"),
        XTermParser=_ForgivingParser,
    )


class _RestfulSelector(selectors.SelectSelector):
    """Waits longer once no input has come for a while. Input still ends the wait at once."""

    _empty_waits = 0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        is_idle = self._empty_waits >= _WAITS_UNTIL_IDLE and bool(self.get_map())
        ready = super().select(_IDLE_WAIT_SECONDS if is_idle else timeout)
        self._empty_waits = 0 if ready else self._empty_waits + 1
        return ready


def rest_between_keys() -> None:
    """Textual's driver wakes ten times a second to see whether it should end: half the cost of an idle screen."""
    vars(linux_driver)["selectors"] = SimpleNamespace(**vars(selectors) | {"SelectSelector": _RestfulSelector})


def restart_once_on_continue(app: App[None]) -> None:
    """After SIGSTOP, which it never sees, Textual's driver would start its threads beside those that still run."""
    driver, start = app._driver, signal.getsignal(signal.SIGCONT)
    if not (isinstance(driver, linux_driver.LinuxDriver) and callable(start)):
        return

    loop = asyncio.get_running_loop()

    def restart() -> None:
        driver.suspend_application_mode()
        driver._must_signal_resume = True
        start(signal.SIGCONT, None)

    def handle(number: int, frame: FrameType | None) -> None:
        if _in_background():
            os.kill(os.getpid(), signal.SIGSTOP)
        elif driver._key_thread and driver._key_thread.is_alive():
            loop.call_soon_threadsafe(restart)  # it may have stopped in mid-paint, holding a lock that this needs
        else:
            start(number, frame)

    signal.signal(signal.SIGCONT, handle)


def _in_background() -> bool:
    try:
        return os.tcgetpgrp(0) != os.getpgrp()
    except OSError:  # it is not our controlling terminal
        return False


def drop_painted_lines(screen: Widget) -> None:
    """Textual keeps the painted lines of its last thousand widgets, even closed ones. A refresh drops them."""
    for widget in screen.walk_children(Widget, with_self=True):
        widget.refresh()


def around_ctrl_z(context: Callable[[], AbstractContextManager[object]]) -> None:
    """Wraps the handler that Textual's driver sets, so call it once the app is mounted."""
    stop_process = signal.getsignal(signal.SIGTSTP)

    def handle(number: int, frame: FrameType | None) -> None:
        with context():
            if callable(stop_process):
                stop_process(number, frame)

    signal.signal(signal.SIGTSTP, handle)
