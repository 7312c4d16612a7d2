"""The batch system's part of the reports."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from wqtop import words
from wqtop.model.batch import SYSTEM_NAMES, Batch, Job
from wqtop.model.local import LocalFactory

Json = dict[str, Any]
_MOST_UNTIED_LINES = 5


def untied_lines(jobs: Sequence[Job]) -> Iterator[str]:
    """The worker jobs that fit no manager or several, by what they look for."""
    if not jobs:
        return
    tally = Counter[str]()
    for job in jobs:
        tally[f"{job.state} in {SYSTEM_NAMES[job.system]}, for {words.name(str(job.destination))}"] += job.count
    yield ""
    yield f"{words.count(tally.total(), 'worker job')} cannot be tied to one of the managers listed:"
    yield from (f"  {count:,} {kind}" for kind, count in tally.most_common(_MOST_UNTIED_LINES))


def batch_document(batch: Batch, at: float) -> Json | None:
    """None if no batch system has answered, and no factory on this machine serves the manager."""
    if batch.cluster is None and not batch.factories:
        return None
    counts = {state: None if batch.at is None else batch.count(state) for state in ("queued", "held", "running")}
    return {
        "system": batch.cluster.system if batch.cluster else None,
        **counts,
        "jobs": [job_document(job, at) for job in batch.jobs],
        "factories": [_factory_document(factory) for factory in batch.factories],
    }


def job_document(job: Job, at: float) -> Json:
    destination, left = job.destination, job.seconds_left(at)
    return {
        "system": job.system,
        "id": job.id,
        "count": job.count,
        "state": job.state,
        "reason": job.reason,
        "started_by": job.starter,
        "engine": destination.engine,
        "seeks": {"project": destination.project, "host": destination.host, "port": destination.port},
        "size": job.size._asdict(),
        "partition": job.partition,
        "submitted": job.submitted,
        "start": job.starts,
        "seconds_left": None if left is None else round(left),
        "exit_code": job.exit_code,
        "output": job.output,
    }


def _factory_document(factory: LocalFactory) -> Json:
    return {
        "pid": factory.pid,
        "batch_type": factory.batch_type,
        "size": factory.size._asdict(),
        "max_workers": factory.max_workers,
    }
