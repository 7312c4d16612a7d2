"""Flags to settings; then the screen, or a report."""

import gc
import io
import logging
import os
import resource
import signal
import sys
from collections.abc import Sequence
from contextlib import closing, suppress

from wqtop import words
from wqtop.feeds import machine
from wqtop.feeds.clock import Clock
from wqtop.feeds.feed import Feed
from wqtop.feeds.monitor import Monitor
from wqtop.feeds.player import Player
from wqtop.ledger.ledger import Ledger
from wqtop.report import check
from wqtop.settings import DEMO, Settings, UsageError, read
from wqtop.sources.failure import SourceError, reason
from wqtop.sources.file import read_file
from wqtop.sources.recording import Recorder, Recording

_DEMO_BEGINS = 25  # by then its first manager is stuck
# A full collection over 10,000 managers stops every thread, and frozen values leave it little to find.
_COLLECT_AFTER = (10_000, 20, 50)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        settings = read(arguments, os.environ, terminal=_has_terminal())
        _prepare_process(settings)
        with closing(open_feed(settings)) as feed:
            status = _show(feed, settings)
        sys.stdout.flush()
    except UsageError as error:
        print(words.printable(f"wqtop: {error}"), file=sys.stderr)
        if "--check" not in arguments:
            return 2
        print(check.unknown(str(error)))
        return check.UNKNOWN
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python's last flush would fail again, aloud
        if isinstance(error, BrokenPipeError):
            return 0
        print(f"wqtop: cannot write: {reason(error)}", file=sys.stderr)
        return 1
    return status


def _has_terminal() -> bool:
    """Textual draws on standard error."""
    return all(map(os.isatty, (0, 1, 2))) and os.environ.get("TERM") != "dumb"


def _prepare_process(settings: Settings) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="ascii" if settings.ascii else "utf-8", errors="backslashreplace")
    # Threads that parse long replies must hand the interpreter back quickly to those that read keys and sockets.
    sys.setswitchinterval(0.0005)
    gc.set_threshold(*_COLLECT_AFTER)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    if settings.debug_file is not None:
        streams = {":stderr": sys.stderr, ":stdout": sys.stdout}
        try:
            stream = streams.get(settings.debug_file)
            handler = logging.StreamHandler(stream) if stream else logging.FileHandler(settings.debug_file)
        except OSError as error:
            raise UsageError(f"--debug-file: {settings.debug_file}: {reason(error)}") from None
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        logging.raiseExceptions = False  # a full disk must not spill tracebacks on the screen
        logging.getLogger("wqtop").addHandler(handler)
        logging.getLogger("wqtop").setLevel(logging.DEBUG)


def open_feed(settings: Settings) -> Feed:
    options, clock = settings.options, Clock()
    ledger = Ledger(options, now := clock.now())
    if settings.replay:
        try:
            return Player(Recording(settings.replay), options, clock, _DEMO_BEGINS if settings.replay == DEMO else 1)
        except SourceError as error:
            ledger.complain(str(settings.replay), str(error))
    for path in settings.files:
        ledger.apply(read_file(path, now))
    if settings.replay or settings.files:
        return Feed(ledger.snapshot(now))
    try:
        version = 2 if options.local else 1
        recorder = Recorder(settings.record, options.user, now, version) if settings.record else None
    except SourceError as error:
        raise UsageError(f"--record: {settings.record}: {error}") from None
    return Monitor(options, clock, recorder, machine.pollers(options))


def _show(feed: Feed, settings: Settings) -> int:
    nothing_to_show = type(feed) is Feed and not feed.first.answered
    if settings.output == "screen" and not nothing_to_show:
        from wqtop.ui.terminal import run  # a report never pays for importing Textual
    else:
        from wqtop.report.run import run
    return run(feed, settings)
