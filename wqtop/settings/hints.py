"""What to say when there is no manager to show."""

from wqtop import words
from wqtop.model import Snapshot
from wqtop.settings import NARROW_OUTPUTS, Settings


def where_we_looked(settings: Settings, snapshot: Snapshot) -> list[str]:
    options = settings.options
    saved = settings.files or (["the recording"] if settings.replay else [])
    catalogs = [f"the catalog at {host}" for host in ([snapshot.catalog] if snapshot.answered else options.catalogs)]
    places = words.printable(words.listing(saved or catalogs or ["the named places"]))
    if not snapshot.answered and not snapshot.errors:
        return [f"Asking {places}."]
    whose = (
        " of yours"
        if settings.mine or (settings.output in NARROW_OUTPUTS and not options.projects and not saved)
        else ""
    )
    lines = [f"No manager{whose} found in {places}." if snapshot.answered else f"Could not read {places}."]
    if options.projects:
        lines.append(
            words.printable(f"-M has to match a project's whole name: try -M '.*{options.projects.pattern}.*'")
        )
    if not saved:
        lines.append("A manager without a project name is in no catalog. Name it: wqtop HOST:PORT")
        lines.append("For another catalog: wqtop -C HOST:PORT. To look around first: wqtop --demo")
    return lines
