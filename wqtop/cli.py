"""Flags to settings; then the screen, or a report.

Each step imports what it needs when it begins, so that --run and --version do not wait for the settings, nor a report
for Textual.
"""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress

from wqtop import VERSION_LINE, launch, masking, process

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from wqtop.settings import Settings
    from wqtop.sources.read_ahead import ReadAhead

_FAILED, _UNKNOWN = 1, 3


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    not_run = launch.run(arguments) if "--run" in arguments else None
    process.open_closed_streams()
    try:
        if not_run:
            return _fail(*not_run, arguments[: arguments.index("--run")])
        if list(arguments) == ["--version"]:
            print(VERSION_LINE)
            return 0
        return _run(arguments)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 0
    except Exception as error:
        from wqtop.settings import UsageError

        if isinstance(error, UsageError):
            return _fail(str(error), launch.WRONG_CALL, arguments)
        return _fail(_what_failed(error), _FAILED, arguments)
    finally:
        process.discard_unwritable()


def _run(arguments: Sequence[str]) -> int:
    from wqtop.settings import read

    # Textual draws on standard error.
    has_terminal = all(map(os.isatty, (0, 1, 2))) and os.environ.get("TERM") != "dumb"
    settings = read(arguments, os.environ, terminal=has_terminal)
    process.tune()
    if settings.output == "screen":
        gc.disable()  # until the app is mounted: imports leave next to no garbage
    process.set_encoding("ascii" if settings.ascii else "utf-8")
    if settings.debug_file is not None:
        _log_to(settings.debug_file)
    from wqtop.sources.read_ahead import ReadAhead

    with ExitStack() as stack:
        ahead = None
        if settings.output == "screen" and settings.options.catalogs and not (settings.replay or settings.files):
            with suppress(OSError):
                ahead = stack.enter_context(closing(ReadAhead(settings.options)))
        return _show(settings, ahead)


def _show(settings: "Settings", ahead: "ReadAhead | None") -> int:
    from wqtop.feeds.feed import Feed
    from wqtop.opening import open_feed

    if settings.output == "wait":
        from wqtop.report import wait

        return wait.run(settings, open_feed)
    if settings.output == "failed" or (settings.output == "tasks" and settings.files):
        from wqtop.report import tasks

        return tasks.run(settings, open_feed)
    with closing(open_feed(settings, ahead)) as feed:
        nothing_to_show = type(feed) is Feed and not feed.first.answered
        if settings.output != "screen" or nothing_to_show:
            from wqtop.report.run import run

            return run(feed, settings)

        from wqtop.ui import terminal
        from wqtop.ui.feed_thread import FeedThread

        return terminal.run(FeedThread(feed), settings)


def _fail(message: str, status: int, arguments: Sequence[str]) -> int:
    """Says what failed and returns the exit status. To --check and --wait, any other than 3 would be a verdict."""
    process.warn(f"wqtop: {message}")
    if any(word.startswith("--wa") and "--wait".startswith(word) for word in arguments):
        return _UNKNOWN
    if not any(word.startswith("--ch") and "--check".startswith(word) for word in arguments):
        return status
    from wqtop.report import check

    with suppress(OSError):
        print(check.unknown(message))
    return check.UNKNOWN


def _what_failed(error: Exception) -> str:
    import logging

    from wqtop.sources.failure import reason

    logging.getLogger(__name__).debug("unforeseen error", exc_info=error)
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, OSError | MemoryError | ImportError):
        return reason(error)
    return f"internal error ({type(error).__name__}; --debug-file has the details)"


def _log_to(name: str) -> None:
    import logging

    from wqtop.settings import UsageError
    from wqtop.sources.failure import reason

    stream = {":stderr": sys.stderr, ":stdout": sys.stdout}.get(name)
    try:
        handler = logging.StreamHandler(stream) if stream else logging.FileHandler(name)
    except OSError as error:
        raise UsageError(f"--debug-file: {name}: {reason(error)}") from None

    class Masking(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return masking.mask(super().format(record))

    handler.setFormatter(Masking("%(asctime)s %(message)s"))
    logging.raiseExceptions = False  # a full disk must not spill tracebacks on the screen
    logging.getLogger("wqtop").addHandler(handler)
    logging.getLogger("wqtop").setLevel(logging.DEBUG)
