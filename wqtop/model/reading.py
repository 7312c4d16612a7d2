"""What the sources deliver. Verdicts follow from readings alone, so a recording of them replays exactly."""

from enum import StrEnum
from typing import Literal

from wqtop.model.lists import Lists
from wqtop.model.manager import Factory, Manager, endpoint
from wqtop.model.value import Value

CATALOG_PORT = 9097
PUBLIC_CATALOGS = ("catalog.cse.nd.edu", "backup-catalog.cse.nd.edu")

TroubleKind = Literal["refused", "unreachable", "silent", "password", "nonsense"]


class Source(StrEnum):
    """Where a manager's figures come from. The words are public."""

    LIVE = "live"
    CATALOG = "catalog"
    FILE = "file"
    LOG = "log"

    @property
    def is_record(self) -> bool:
        """They are a report that the manager sent out when it chose to, a minute apart at best."""
        return self in (Source.CATALOG, Source.FILE)


class Target(Value, frozen=True):
    host: str
    port: int

    def __str__(self) -> str:
        return endpoint(self.host, self.port)


class Reading(Value, frozen=True):
    at: float
    source: str
    """A catalog's host and port, a manager's key or a file's name."""


class CatalogReading(Reading, frozen=True):
    """A catalog's answer or, with `clock` None, only the reasons that none came."""

    clock: float | None = None
    """The time against which the records' own are measured."""
    managers: tuple[Manager, ...] = ()
    factories: tuple[Factory, ...] = ()
    faults: tuple[tuple[str, str], ...] = ()


class FileReading(Reading, frozen=True):
    managers: tuple[Manager, ...] = ()
    factories: tuple[Factory, ...] = ()
    faults: tuple[str, ...] = ()


class Named(Reading, frozen=True):
    """The user named this manager. `source` is its key once the name has been resolved."""

    target: Target


class SummaryReading(Reading, frozen=True):
    manager: Manager
    period: float | None = None
    """Seconds between readings, if they are spaced out beyond the interval to spare the manager."""


class ListsReading(Reading, frozen=True):
    lists: Lists


class Trouble(Reading, frozen=True):
    """A manager was asked and gave no summary."""

    cause: TroubleKind
    message: str
    here: bool = False
    """Its address is one of this machine's, so no firewall stands in between."""
    stranger: bool = False
    """What answered is surely no manager."""
    held_back: bool = False
    """It was not asked this time, since earlier connections still wait for it. The cause is then `silent`."""
