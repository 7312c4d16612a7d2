"""Which pollers read this machine."""

from wqtop.feeds.batch import BatchPoller
from wqtop.feeds.local import LogPoller, ProcessPoller
from wqtop.feeds.poller import Poller
from wqtop.ledger.options import Options


def pollers(options: Options) -> list[type[Poller]]:
    chosen: list[type[Poller]] = []
    if not options.local:
        return chosen
    chosen += [ProcessPoller, LogPoller]
    if options.batch != "none":
        chosen.append(BatchPoller)
    return chosen
