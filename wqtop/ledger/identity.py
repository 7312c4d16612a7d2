"""Which readings are of the same manager, when it has restarted, and when it is dropped from the list."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from wqtop.diagnosis.batch.job_matching import is_here
from wqtop.model import Manager

if TYPE_CHECKING:
    from wqtop.ledger.observations import Observations

_STILL_ANSWERING_SECONDS = 120
_ENDED_KEPT = 100


def has_restarted(earlier: Manager, later: Manager) -> bool:
    """Another run has taken the same address and port."""
    return None not in (earlier.started, later.started) and earlier.started != later.started


def key_of(manager: Manager, keys: dict[object, str], own_addresses: Collection[str]) -> str:
    """A catalog may list a manager at another address than the one at which we ask it."""
    if manager.run in keys:
        return keys[manager.run]
    if manager.port in keys and is_here(manager.address or "", own_addresses):
        return keys[manager.port]
    return manager.key or ""


def keys_of_our_own(known: Iterable[Observations]) -> dict[object, str]:
    """The keys that did not come from a catalog, by their managers' runs and, on this machine, their ports."""
    keys: dict[object, str] = {}
    for one in known:
        if one.manager.run and (one.named or one.process):
            keys[one.manager.run] = one.key
        if one.process and one.process.port:
            keys[one.process.port] = one.key
    return keys


def stand_in_for(observed: Observations) -> str | None:
    """The key under which its process would be listed, were the manager not known otherwise."""
    process = observed.process
    return process.key if process and process.key != observed.key else None


def long_ended(known: Iterable[Observations]) -> list[str]:
    """Managers that were found on this machine stay listed after their end, but not without limit."""
    ended = [one for one in known if one.process_ended is not None and not one.named and not one.listing]
    ended.sort(key=lambda one: one.process_ended or 0)
    return [one.key for one in ended[:-_ENDED_KEPT]]


def twins(observed: Observations, answer: Manager, known: Iterable[Observations]) -> list[Observations]:
    """The entries that a named manager turns out to be, once its answer has told who it is."""
    if not observed.named or answer.run in (None, observed.manager.run):
        return []
    return [one for one in known if one.manager.run == answer.run]


def is_named_twice(observed: Observations, twin: Observations) -> bool:
    """Two names with different ports stay apart: one of them is a tunnel, which can fail on its own."""
    return observed.named is not None and twin.named is not None and observed.named.port == twin.named.port


def outlives_its_record(observed: Observations, at: float) -> bool:
    """Whether a manager stays on the list although the catalog does not have it."""
    if observed.named or observed.process or observed.opened or observed.source.is_saved:
        return True
    if observed.trouble:
        return observed.trouble.cause == "silent"
    if not observed.source.is_direct:
        return False
    overdue = at - (observed.heard or 0) - (observed.figures.period or 0)
    return overdue < _STILL_ANSWERING_SECONDS
