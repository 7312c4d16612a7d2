"""Why Slurm ended a worker's job, from the job's output, which outlasts the five minutes that squeue remembers it."""

import re
from contextlib import suppress
from datetime import datetime

from wqtop.model.batch import EndedBy, JobEnd

_CANCELLED = re.compile(
    r"\*\*\* JOB (\d{1,11}) ON \S+ CANCELLED AT (\S+)(?: DUE TO ([A-Z ]+?))?(?:,.*| DUE to .*)? \*\*\*"
)
_OUT_OF_MEMORY = re.compile(r"exceeded (job )?memory limit|oom.kill event", re.IGNORECASE)
_REASONS: dict[str, EndedBy] = {
    "TIME LIMIT": "time-limit",
    "PREEMPTION": "preemption",
    "NODE FAILURE": "node-failure",
    "JOB REQUEUE": "requeue",
}


def job_ends_in(output: str) -> list[JobEnd]:
    """Slurm writes the time in the node's zone, which is taken to be ours."""
    otherwise: EndedBy = "memory" if _OUT_OF_MEMORY.search(output) else "cancel"
    ends = []
    for job, time, reason in _CANCELLED.findall(output):
        with suppress(ValueError, OverflowError):
            ends.append(JobEnd("slurm", job, _REASONS.get(reason, otherwise), datetime.fromisoformat(time).timestamp()))
    return ends
