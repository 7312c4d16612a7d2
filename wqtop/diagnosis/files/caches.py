"""Tasks that would fit a worker, if its cache did not take the disk."""

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis.phrases import verb
from wqtop.model import Finding, WaitingGroup
from wqtop.model.log import TEMPORARY_FILES
from wqtop.run.run import Run


def with_full_cache(finding: Finding, groups: list[WaitingGroup], run: Run) -> Finding:
    """The `too-big` finding, with the cache as its cause where that is so."""
    workers = run.lists.workers or ()
    fitting = [one for one in workers if one.disk_for_cache and any(not group.size.over(one.size) for group in groups)]
    if finding.resources != ("disk",) or not fitting:
        return finding
    worker = min(fitting, key=lambda one: one.disk_for_cache - (one.size.disk or 0))
    summary = f"{finding.summary} Its cache {verb(run, 'take')} {words.storage(worker.disk_for_cache)}"
    logged = run.log.before_closing().connected if run.log else []
    if cached := next((one.cached for one in logged if one.address == worker.address), None):
        files = (f"{_name(name)} ({words.storage(megabytes)})" for name, megabytes in cached.items())
        summary += f", most of all {words.listing(files)}"
    advice = finding.advice
    if run.is_script and any(name != TEMPORARY_FILES for name in cached or ()):
        # undeclare_file() is no cure: a manager counts an idle worker's disk again only when a task has run there.
        advice = f"Declare inputs that few tasks read with cache=False. {advice}"
    return replace(finding, brief="workers' caches are full", summary=f"{summary}.", advice=advice, cause="cache-full")


def _name(file: str) -> str:
    return "temporary files" if file == TEMPORARY_FILES else f'"{words.name(file)}"'
