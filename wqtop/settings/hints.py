"""What to say when there is no manager to show."""

from wqtop import words
from wqtop.model import Snapshot
from wqtop.settings import Settings


def where_we_looked(settings: Settings, snapshot: Snapshot) -> list[str]:
    places = words.printable(words.listing(_places(settings, snapshot)))
    if snapshot.answered:
        whose = " of yours" if settings.only_own else ""
        return [f"No manager{whose} found in {places}.", *_what_to_try(settings)]
    if snapshot.errors:
        return [f"Could not read {places}.", *_what_to_try(settings)]
    return [f"{'Reading' if settings.saved else 'Asking'} {places}."]


def _places(settings: Settings, snapshot: Snapshot) -> list[str]:
    if settings.saved:
        return list(settings.files) or ["the recording"]
    hosts = [snapshot.catalog] if snapshot.catalog_heard else settings.options.catalogs
    if snapshot.answered and not snapshot.catalog_heard:
        hosts = []  # no catalog has been read
    places = [f"the catalog at {host}" for host in hosts]
    if settings.options.discover:
        return ["this machine's processes", *places]
    return places or ["the named places"]


def _what_to_try(settings: Settings) -> list[str]:
    lines = []
    if projects := settings.options.projects:
        lines.append(words.printable(f"-M has to match a project's whole name: try -M '.*{projects.pattern}.*'"))
    if not settings.saved:
        lines.append("A manager without a project name is in no catalog. Name it: wqtop HOST:PORT")
        lines.append("For a run that has ended, name its folder or log: wqtop ./PATH")
        lines.append("For another catalog: wqtop -C HOST:PORT. To look around first: wqtop --demo")
    return lines
