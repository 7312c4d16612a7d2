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
    doubtful = _doubtful_ports(named, untried)
    listed = [
        entry
        for entry in entries
        if not entry.observed.named and entry.status.port not in doubtful and _is_of_interest(entry, options, selected)
    ]
    listed.sort(key=lambda entry: (_has_failed(entry), entry.observed.key not in watched, entry.observed.key))
    return {entry.observed.key for entry in named} | _first_of_each_run([*named, *listed])


def contact_facts(entry: Entry | None) -> object:
    """All that `to_ask` looks at in an entry."""
    if entry is None:
        return None
    observed = entry.observed
    identity = (observed.named, observed.answered, observed.manager.run, entry.status.mine)
    return (*identity, _has_failed(entry), _may_be_asked(entry))


def _doubtful_ports(named: Sequence[Entry], untried: Collection[Target]) -> set[int | None]:
    """Until a named manager has told who it is, a record with its port may be the same one at another address."""
    ports = {entry.status.port for entry in named if _is_unidentified(entry)}
    return ports | {target.port for target in untried}


def _is_unidentified(entry: Entry) -> bool:
    return not (entry.observed.answered or entry.observed.manager.run or _has_failed(entry))


def _is_of_interest(entry: Entry, options: Options, selected: str | None) -> bool:
    if not _may_be_asked(entry):
        return False
    return options.live == "all" or entry.status.mine or entry.observed.key == selected


def _may_be_asked(entry: Entry) -> bool:
    """Only a port that is surely a manager's. Once its process has ended, anything may take the port."""
    observed = entry.observed
    if observed.process is None:
        return not observed.opened
    return observed.runs_here and (observed.process.port is not None or observed.listing is not None)


def _first_of_each_run(entries: Sequence[Entry]) -> set[str]:
    keys: dict[object, str] = {}
    for entry in entries:
        keys.setdefault(entry.observed.manager.run or entry.observed.key, entry.observed.key)
    return set(keys.values())


def _has_failed(entry: Entry) -> bool:
    """Silence is no failure: the connection stays open."""
    return entry.observed.trouble is not None and entry.observed.trouble.cause != "silent"
