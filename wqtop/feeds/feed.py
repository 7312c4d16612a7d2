"""What the screen and the reports draw Snapshots from."""

from collections.abc import Callable

from wqtop.ledger.ledger import Ledger
from wqtop.ledger.snapshot import Snapshot
from wqtop.model import Controls, Reading
from wqtop.sources.failure import unforeseen

DRAIN_ON_EXIT = 0.5
DRAIN_SECONDS = 3
"""How long Ctrl-Z waits for replies under way: a list of 100,000 tasks takes two."""

Publish = Callable[[Snapshot], None]


class Feed:
    """One Snapshot that never changes. Its subclasses follow a live pool or a recording."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.first = snapshot
        """What to show until `run` has published."""

    async def read_once(self) -> Snapshot:
        """One Snapshot for a report."""
        return self.first

    async def run(self, publish: Publish) -> None:
        """Publish Snapshots for a screen until cancelled. `publish` must not block."""

    async def follow(self, publish: Publish) -> None:
        """Publish Snapshots so that no event is missed, and return if there can be no more."""
        publish(self.first)

    def steer(self, controls: Controls) -> None:
        """Called on the feed's own loop."""

    async def suspend(self, seconds: float) -> None:
        """Ask nothing more, and leave no manager with a reply that nobody reads."""

    def resume(self) -> None:
        """Undo `suspend`."""

    def close(self) -> None:
        """Release what the feed holds open."""


def enter(ledger: Ledger, reading: Reading) -> None:
    """Apply a reading to the ledger. One that cannot be judged is named as a fault, and the feed goes on."""
    source = f"judging {reading.source}"  # apart from the faults that the reading itself carries
    try:
        ledger.apply(reading)
    except Exception as error:
        ledger.complain(source, unforeseen(error))
    else:
        ledger.complain(source, None)
