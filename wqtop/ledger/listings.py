"""From the records of a catalog or a file to what they say of each manager."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from wqtop.diagnosis.evidence import FRESH_SECONDS
from wqtop.ledger.combine import Listing
from wqtop.model import CatalogReading, Factory, FileReading, Manager, Source
from wqtop.model.reading import CATALOG_PORT, PUBLIC_CATALOGS

_PUBLIC = {f"{host}:{CATALOG_PORT}" for host in PUBLIC_CATALOGS}


def of_catalog(reading: CatalogReading, clock: float) -> Iterator[Listing]:
    """`clock` is the catalog's time, by which its records are aged."""

    def age(record: Manager | Factory) -> float:
        return max(clock - (record.reported or clock), 0)

    serving = _factories(factory for factory in reading.factories if age(factory) <= FRESH_SECONDS)
    namesakes = Counter((one.project, one.engine) for one in reading.managers if age(one) <= FRESH_SECONDS)
    catalog = None if reading.source in _PUBLIC else reading.source
    for manager in reading.managers:
        unique = namesakes[manager.project, manager.engine] <= 1
        yield Listing(manager, reading.at - age(manager), Source.CATALOG, serving(manager), unique, catalog)


def of_file(reading: FileReading) -> Iterator[Listing]:
    """Oldest first: records of one manager, saved at different times, are its successive readings."""
    serving = _factories(reading.factories)
    for manager in sorted(reading.managers, key=lambda manager: manager.reported or 0):
        factories = serving(manager) if reading.factories else None
        yield Listing(manager, manager.reported or reading.at, Source.FILE, factories)


def _factories(factories: Iterable[Factory]) -> Callable[[Manager], tuple[Factory, ...]]:
    """By the managers that each factory says it serves: its regex comes from the network, and is never run."""
    serving: dict[tuple[str | None, str | None, int | None], list[Factory]] = {}
    for factory in factories:
        for project, port in set(factory.serves):
            serving.setdefault((factory.engine, project, port), []).append(factory)
    return lambda manager: tuple(serving.get((manager.engine, manager.project, manager.port), ()))
