"""Which pollers read this machine."""

from wqtop.feeds.poller import Poller
from wqtop.ledger.options import Options


def pollers(options: Options) -> list[type[Poller]]:
    """They are imported only if they are used, as that takes a tenth of the start."""
    if not options.local:
        return []
    from wqtop.feeds.batch import BatchPoller
    from wqtop.feeds.local import LogPoller, ProcessPoller

    return [ProcessPoller, LogPoller] if options.batch == "none" else [ProcessPoller, LogPoller, BatchPoller]
