"""From the settings to the feed that they ask for. Each kind of feed imports its own readers, and only when opened."""

from pathlib import Path

from wqtop.feeds.feed import Feed
from wqtop.feeds.loop import Clock
from wqtop.feeds.monitor import Monitor
from wqtop.ledger.ledger import Ledger
from wqtop.model import FileReading
from wqtop.settings import DEMO, Settings, UsageError
from wqtop.sources.failure import SourceError
from wqtop.sources.read_ahead import ReadAhead

_DEMO_BEGINS = 41  # by then one manager is stuck, and another has an error to quote
_SECONDS_BEFORE_PAINTING = 0.1
"""A path that is found this soon to hold no log gets its error without a screen."""


def open_feed(settings: Settings, ahead: ReadAhead | None = None) -> Feed:
    clock = Clock()
    if settings.replay:
        return _replay(settings.replay, settings, clock)
    if settings.files:
        return _files(settings, clock)
    return _live(settings, clock, ahead)


def _replay(path: Path, settings: Settings, clock: Clock) -> Feed:
    """Of a log or folder with several runs, the newest is played."""
    from wqtop.feeds.player import Player, Readings
    from wqtop.sources.logs import runs
    from wqtop.sources.logs.reader import LogReplay
    from wqtop.sources.recording import Recording

    try:
        source: Readings = LogReplay(runs.find_runs(path)[0]) if runs.is_log(path) else Recording(path)
    except SourceError as error:
        return _fixed([FileReading(clock.now(), str(path), faults=(str(error),))], settings, clock)
    return Player(source, settings.options, clock, _DEMO_BEGINS if path == DEMO else 1)


def _files(settings: Settings, clock: Clock) -> Feed:
    from wqtop.feeds.logs import LogFeed
    from wqtop.sources.file import read_file
    from wqtop.sources.logs import runs

    logs, readings = [], []
    for name in settings.files:
        if name == "-" or not runs.is_log(Path(name)):
            readings.append(read_file(name, clock.now(), settings.options.timeout))
        elif settings.output == "screen" and (why := runs.quick_refusal(Path(name), _SECONDS_BEFORE_PAINTING)):
            readings.append(FileReading(clock.now(), name, faults=(why,)))
        else:
            logs.append(Path(name))
    return LogFeed(logs, readings, settings.options, clock) if logs else _fixed(readings, settings, clock)


def _fixed(readings: list[FileReading], settings: Settings, clock: Clock) -> Feed:
    ledger = Ledger(settings.options, readings[0].at)
    for reading in readings:
        ledger.apply(reading)
    return Feed(ledger.snapshot(clock.now()))


def _live(settings: Settings, clock: Clock, ahead: ReadAhead | None) -> Feed:
    options, recorder = settings.options, None
    if settings.record:
        from wqtop.sources.recording import Recorder

        try:
            recorder = Recorder(settings.record, options.user, clock.now())
        except SourceError as error:
            raise UsageError(f"--record: {settings.record}: {error}") from None
    pollers = []
    if options.local:
        from wqtop.feeds import local

        pollers = local.pollers(options)
    if settings.output == "screen" and settings.offers_runs:
        from wqtop.feeds.logs import OfferedRuns

        pollers.append(OfferedRuns)
    return Monitor(options, clock, recorder, pollers, ahead)
