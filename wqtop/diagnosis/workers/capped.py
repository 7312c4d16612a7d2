"""A TaskVine manager that takes no more workers, since it has as many as its setting max-workers allows."""

from msgspec.structs import replace

from wqtop.advice.applications import tuning
from wqtop.model import Code, Finding
from wqtop.run.run import Run


def is_capped(run: Run) -> bool:
    """Only the debug log tells. More workers than it names show that the setting was raised since."""
    return run.log is not None and run.log.max_workers is not None and run.log.max_workers == run.machines


def with_cap(finding: Finding, run: Run) -> Finding:
    """A finding that advises another worker, with the setting that would keep that worker out."""
    if not is_capped(run) or not run.machines:
        return finding
    summary = f"{finding.summary} The manager turns further workers away: its max-workers is {run.machines:,}."
    advice = f"To let them in, raise it{tuning(run, 'max-workers', 2 * run.machines)}"
    if finding.code is Code.WORKERS_FULL:  # those that were turned away keep knocking
        return replace(finding, summary=summary, advice=advice, command=None, cause="max-workers")
    return replace(finding, summary=summary, advice=f"{advice.rstrip('.')}. {finding.advice}")
