"""Which readings are of the same manager, when it has restarted, and when it is dropped from the list."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from wqtop.model import Manager

if TYPE_CHECKING:
    from wqtop.ledger.observations import Observations

_STILL_ANSWERING_SECONDS = 120


def has_restarted(earlier: Manager, later: Manager) -> bool:
    """Another run has taken the same address and port."""
    return None not in (earlier.started, later.started) and earlier.started != later.started


def key_of(manager: Manager, keys_by_run: dict[object, str]) -> str:
    """A catalog may list a manager at another address than the one at which we ask it."""
    return keys_by_run.get(manager.run) or manager.key or ""


def keys_by_run(known: Iterable[Observations]) -> dict[object, str]:
    """Of the managers whose address did not come from a catalog."""
    return {one.manager.run: one.key for one in known if one.named and one.manager.run}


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
    if observed.named or observed.source.is_saved:
        return True
    if observed.trouble:
        return observed.trouble.cause == "silent"
    if not observed.source.is_direct:
        return False
    overdue = at - (observed.heard or 0) - (observed.figures.period or 0)
    return overdue < _STILL_ANSWERING_SECONDS
