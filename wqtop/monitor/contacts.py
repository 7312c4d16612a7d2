"""Which managers to ask directly. One that is known at two addresses is asked at one."""

from collections.abc import Collection, Sequence

from wqtop.model import Target
from wqtop.monitor.ledger import Entry
from wqtop.monitor.options import Options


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
    named = [entry for entry in entries if entry.dossier.named]
    # Until a named manager has told who it is, a record with its port may be the same one at another address.
    unknown = (one for one in named if not (one.dossier.answered or one.dossier.manager.run or _has_failed(one)))
    doubtful = {target.port for target in untried} | {entry.status.port for entry in unknown}
    listed = [
        entry
        for entry in entries
        if (options.live == "all" or entry.status.mine or entry.dossier.key == selected)
        and not entry.dossier.named
        and entry.status.port not in doubtful
    ]
    listed.sort(key=lambda entry: (_has_failed(entry), entry.dossier.key not in watched, entry.dossier.key))
    runs: dict[object, str] = {}
    for entry in (*named, *listed):
        runs.setdefault(entry.dossier.manager.run or entry.dossier.key, entry.dossier.key)
    return {*runs.values(), *(entry.dossier.key for entry in named)}


def standing(entry: Entry) -> object:
    """All that `to_ask` looks at in an entry."""
    return (
        entry.dossier.named,
        entry.dossier.answered,
        entry.dossier.manager.run,
        entry.status.mine,
        _has_failed(entry),
    )


def _has_failed(entry: Entry) -> bool:
    """Silence is no failure: the connection stays open."""
    return entry.dossier.trouble is not None and entry.dossier.trouble.cause != "silent"
