"""Which managers to ask directly. One that is known at two addresses is asked at one."""

from collections.abc import Collection, Sequence

from wqtop.ledger.ledger import Entry
from wqtop.ledger.options import Options
from wqtop.model import Target


def to_ask(
    entries: Sequence[Entry],
    options: Options,
    selected: str | None,
    untried: Collection[Target],
    watched: Collection[str],
) -> set[str]:
    """`untried` are the named managers whose address is still being looked up; `watched`, those being asked now."""
    if options.live == "none":
        return set()
    named = [entry for entry in entries if entry.observed.named]
    # Until a named manager has told who it is, a record with its port may be the same one at another address.
    unknown = (one for one in named if not (one.observed.answered or one.observed.manager.run or _has_failed(one)))
    doubtful = {target.port for target in untried} | {entry.status.port for entry in unknown}
    listed = [
        entry
        for entry in entries
        if (options.live == "all" or entry.status.mine or entry.observed.key == selected)
        and not entry.observed.named
        and entry.status.port not in doubtful
    ]
    listed.sort(key=lambda entry: (_has_failed(entry), entry.observed.key not in watched, entry.observed.key))
    runs: dict[object, str] = {}
    for entry in (*named, *listed):
        runs.setdefault(entry.observed.manager.run or entry.observed.key, entry.observed.key)
    return {*runs.values(), *(entry.observed.key for entry in named)}


def standing(entry: Entry) -> object:
    """All that `to_ask` looks at in an entry."""
    return (
        entry.observed.named,
        entry.observed.answered,
        entry.observed.manager.run,
        entry.status.mine,
        _has_failed(entry),
    )


def _has_failed(entry: Entry) -> bool:
    """Silence is no failure: the connection stays open."""
    return entry.observed.trouble is not None and entry.observed.trouble.cause != "silent"
