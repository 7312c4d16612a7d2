"""Replays a recorded workload as a user would have met it: watched throughout, or by one report at any moment."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from wqtop.ledger.ledger import Ledger
from wqtop.ledger.snapshot import Event, Status
from wqtop.model import CatalogReading, Depth, ListsReading, Named, Reading, State, SummaryReading, Trouble
from wqtop.model.options import Options
from wqtop.sources.recording import Recording

RECORDINGS = Path(__file__).parent.parent / "recordings"

View = Literal["both", "named", "catalog"]


class Moment(NamedTuple):
    origin: float
    at: float
    """Seconds since the recording's start, its `origin`."""
    status: Status

    @property
    def state(self) -> State:
        return self.status.state

    @property
    def codes(self) -> tuple[str, ...]:
        return tuple(finding.code for finding in self.status.findings)


class Timeline(NamedTuple):
    moments: list[Moment]
    events: list[Event]


@cache
def _recorded(path: Path) -> tuple[Reading, ...]:
    recording = Recording(path)
    readings = tuple(recording.readings())
    recording.close()
    assert recording.fault is None
    return readings


def _seen(path: Path, view: View) -> list[Reading]:
    return [
        one for one in _recorded(path) if view in ("both", "catalog" if isinstance(one, CatalogReading) else "named")
    ]


def timeline(path: Path, grace: float, view: View = "both") -> Timeline:
    origin = _recorded(path)[0].at
    ledger, moments = Ledger(Options(grace=grace), origin), []
    for reading in _seen(path, view):
        ledger.apply(reading)
        managers = ledger.snapshot(reading.at).managers
        if managers and managers[0].run.depth is not Depth.NOTHING:
            moments.append(Moment(origin, reading.at - origin, managers[0]))
    return Timeline(moments, list(ledger.snapshot(origin).events))


def one_shots(path: Path, grace: float, view: View = "both") -> list[Moment]:
    origin, moments = _recorded(path)[0].at, []
    for readings in _visits(_seen(path, view)):
        ledger = Ledger(Options(grace=grace), readings[0].at)
        for reading in readings:
            ledger.apply(reading)
        managers = ledger.snapshot(readings[-1].at).managers
        if managers and managers[0].run.depth is not Depth.NOTHING:
            moments.append(Moment(origin, readings[-1].at - origin, managers[0]))
    return moments


def _visits(readings: list[Reading]) -> Iterator[list[Reading]]:
    """What a report would read at each moment: the catalog, then two rounds of summary and lists, or the trouble."""
    names = [one for one in readings if isinstance(one, Named)]
    catalog: list[Reading] = []
    lists: dict[str, ListsReading] = {}
    rounds: list[list[Reading]] = []
    for reading, following in zip(readings, [*readings[1:], None], strict=True):
        match reading:
            case CatalogReading():
                catalog = [reading]
                if not names:
                    yield catalog
            case ListsReading():
                lists[reading.source] = reading
            case SummaryReading() if reading.source == names[0].source:
                # The watcher skips lists that cannot have changed, and a report never does.
                listed = following if isinstance(following, ListsReading) else lists.get(reading.source)
                rounds = [*rounds[-1:], [reading, *([_at(listed, reading.at)] if listed else [])]]
                if len(rounds) == 2 and rounds[1][0].at - rounds[0][0].at < 5:
                    yield [*names, *catalog, *rounds[0], *rounds[1]]
            case Trouble():
                yield [*names, *catalog, reading]


def _at(reading: ListsReading, at: float) -> ListsReading:
    lists = reading.lists
    return replace(reading, at=at, lists=replace(lists, clock=lists.clock and lists.clock + at - reading.at))
