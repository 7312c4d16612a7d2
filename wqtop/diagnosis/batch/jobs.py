"""What to say of worker jobs, and the commands that show or release them."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from wqtop import words
from wqtop.model.batch import SYSTEM_NAMES, Batch, Job

_ID = re.compile(r"\d+([._]\d+)?", re.ASCII)
_MOST_IDS = 100
_REASON_WIDTH = 120
_SAME_DAY_SECONDS = 12 * 3600


def count(jobs: Sequence[Job]) -> int:
    return sum(job.count for job in jobs)


def workers(jobs: Sequence[Job], singular: str, plural: str) -> str:
    """'3 workers wait'."""
    return f"{words.count(count(jobs), 'worker')} {singular if count(jobs) == 1 else plural}"


def system(jobs: Sequence[Job]) -> str:
    return SYSTEM_NAMES[jobs[0].system]


def reasons(jobs: Sequence[Job]) -> str:
    """' (Resources, Priority)', the commonest first."""
    tally = Counter(job.reason for job in jobs if job.reason)
    told = [words.printable(reason[:_REASON_WIDTH]) for reason, _ in tally.most_common(2)]
    return f" ({', '.join(told)})" if told else ""


def expected_start(jobs: Sequence[Job], batch: Batch) -> float | None:
    return min((job.starts for job in jobs if job.starts and job.starts > (batch.at or 0)), default=None)


def waiting(jobs: Sequence[Job], batch: Batch) -> str:
    """'3 workers wait in Slurm (Resources), expected at 14:05'."""
    told = f"{workers(jobs, 'waits', 'wait')} in {system(jobs)}{reasons(jobs)}"
    start = expected_start(jobs, batch)
    if start is None:
        return told
    if (ahead := start - (batch.at or 0)) > _SAME_DAY_SECONDS:
        return f"{told}, expected in {words.duration(ahead)}"
    return f"{told}, expected at {datetime.fromtimestamp(start + batch.machine.utc_offset, UTC):%H:%M}"


def release_command(jobs: Sequence[Job]) -> str | None:
    ids = _ids(jobs)
    if not ids:
        return None
    return f"scontrol release {','.join(ids)}" if jobs[0].system == "slurm" else f"condor_release {' '.join(ids)}"


def show_command(job: Job) -> str | None:
    if not _ID.fullmatch(job.id):
        return None
    if job.system == "slurm":
        return f"scontrol show job {job.id}"
    return f"condor_q {'-hold' if job.state == 'held' else '-better-analyze'} {job.id}"


def output_command(job: Job) -> str | None:
    """HTCondor keeps a running job's output on its node."""
    if job.output is None or not job.output.isprintable():
        return None
    if job.system == "condor" and job.state == "running":
        return f"condor_tail -stderr {job.id}" if _ID.fullmatch(job.id) else None
    return shlex.join(["tail", job.output])


def _ids(jobs: Sequence[Job]) -> list[str]:
    return [job.id for job in jobs if job.system == jobs[0].system and _ID.fullmatch(job.id)][:_MOST_IDS]
