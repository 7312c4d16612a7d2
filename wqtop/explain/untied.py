"""Batch jobs whose workers look for none of the managers that are listed."""

from collections.abc import Iterable
from difflib import get_close_matches

from wqtop import words
from wqtop.model.batch import Job


def looks_for(job: Job, projects: Iterable[str | None]) -> str:
    """What the job looks for and, if that is a near miss, which of the `projects` was likely meant."""
    sought = job.destination
    if sought.port or not sought.project:
        return f"Job {words.name(job.id)} looks for {words.name(str(sought))}."
    meant = get_close_matches(sought.project, filter(None, projects), n=1, cutoff=0.75)
    question = f' Did you mean "{words.name(meant[0])}"?' if meant and meant[0] != sought.project else ""
    return f'Job {words.name(job.id)} looks for "{words.name(sought.project)}".{question}'
