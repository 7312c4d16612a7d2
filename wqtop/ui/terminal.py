"""Runs the app, and sees to it that it ends and gives the terminal back, whatever became of the terminal."""

import gc
import os
import select
import signal
import termios
import threading
from contextlib import suppress
from types import FrameType

from wqtop.settings import Settings
from wqtop.ui.app import Wqtop
from wqtop.ui.feed_thread import FeedThread
from wqtop.ui.workarounds import (
    RESTORE_TERMINAL,
    accept_any_input,
    around_ctrl_z,
    rest_between_keys,
    restart_once_on_continue,
)

_LAST_RESORT_SECONDS = 1.5


class _OnTerminal(Wqtop):
    CSS_PATH = Wqtop.CSS_PATH

    def __init__(self, feed_thread: FeedThread, settings: Settings) -> None:
        super().__init__(feed_thread, settings)
        self._tty_modes = termios.tcgetattr(0)
        self._last_resort = threading.Timer(_LAST_RESORT_SECONDS, self._force_exit)
        self._last_resort.daemon = True
        self.exit_status = 0
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        threading.Thread(target=self._await_hang_up, daemon=True).start()

    def on_mount(self) -> None:
        around_ctrl_z(self.feed_thread.suspended)
        restart_once_on_continue(self)
        gc.freeze()  # what was imported is never garbage, and looking it over would delay keys
        gc.enable()

    async def action_quit(self) -> None:
        self._leave()

    def _on_signal(self, number: int, _frame: FrameType | None) -> None:
        self.exit_status = 128 + number
        self._leave()

    def _await_hang_up(self) -> None:
        """With SIGHUP ignored or never sent, Textual would spin on a dead terminal for ever."""
        terminal = select.poll()
        terminal.register(0, select.POLLHUP)
        terminal.poll()
        self._force_exit()

    def _leave(self) -> None:
        with suppress(RuntimeError):  # already counting
            self._last_resort.start()
        self.feed_thread.stop()
        self.exit_soon()

    def _force_exit(self) -> None:
        """A terminal that does not read blocks Textual's own exit, so nothing here may wait for it."""
        with suppress(OSError, termios.error):
            termios.tcsetattr(0, termios.TCSANOW, self._tty_modes)
            termios.tcflush(0, termios.TCIOFLUSH)
            os.write(os.open(os.ttyname(0), os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY), RESTORE_TERMINAL)
        os._exit(self.exit_status)


def run(feed_thread: FeedThread, settings: Settings) -> int:
    accept_any_input()
    rest_between_keys()
    app = _OnTerminal(feed_thread, settings)
    try:
        app.run(mouse=settings.mouse)
    finally:
        feed_thread.stop()
        feed_thread.wait()
    return app.return_code or app.exit_status
