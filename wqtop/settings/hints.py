"""What to say when there is no manager to show."""

from wqtop import words
from wqtop.ledger.snapshot import Snapshot
from wqtop.settings import Settings


def where_we_looked(settings: Settings, snapshot: Snapshot) -> list[str]:
    """Lines that say where wqtop looked, and what to try. The first can stand alone."""
    places = _places(settings, snapshot)
    if snapshot.answered:
        whose = " of yours" if settings.only_own else ""
        where = [f" in {places}"] if places else []
        if settings.options.discover:
            where.append(" on this machine")
        return [f"No manager{whose} found{' or'.join(where)}.", *_what_to_try(settings)]
    places = places or "the named places"
    if not snapshot.errors:
        return [f"{'Reading' if settings.saved else 'Asking'} {places}."]
    here = "No manager of yours found on this machine. " if settings.options.discover else ""
    return [f"{here}Could not read {places}.", *_what_to_try(settings)]


def _places(settings: Settings, snapshot: Snapshot) -> str | None:
    if settings.saved:
        places = list(settings.files) or ["the recording"]
    elif snapshot.answered:
        places = [f"the catalog at {snapshot.catalog}"] if snapshot.catalog_heard else []
    else:
        places = [f"the catalog at {host}" for host in settings.options.catalogs]
    return words.printable(words.listing(places)) if places else None


def _what_to_try(settings: Settings) -> list[str]:
    lines = []
    if projects := settings.options.projects:
        lines.append(words.printable(f"-M has to match a project's whole name: try -M '.*{projects.pattern}.*'"))
    if not settings.saved:
        lines.append("A manager without a project name is in no catalog. Name it: wqtop HOST:PORT")
        lines.append("For a run that has ended, name its folder or log: wqtop ./PATH")
        lines.append("For another catalog: wqtop -C HOST:PORT. To look around first: wqtop --demo")
    return lines
