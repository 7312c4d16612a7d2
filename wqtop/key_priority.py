"""Lets a key go first. Threads share one interpreter, so a long parse would otherwise slow every repaint."""

import threading
import time

_KEY_SECONDS = 0.03
_OWN_TURN_SECONDS = 0.01  # however fast keys repeat, the work goes on


class _Turns(threading.local):
    may_pause = False
    own_until = 0.0


_turns = _Turns()
_key_until = 0.0


def key_pressed() -> None:
    global _key_until
    _key_until = time.monotonic() + _KEY_SECONDS


def allow_pauses() -> None:
    """From now on `pause_for_keys` may pause this thread. One that reads sockets must never be paused."""
    _turns.may_pause = True


def pause_for_keys() -> None:
    """Called at each step of long work."""
    now = time.monotonic()
    if (left := _key_until - now) > 0 and _turns.may_pause and now > _turns.own_until:
        time.sleep(left)
        _turns.own_until = time.monotonic() + _OWN_TURN_SECONDS
