"""The batch system's part of the JSON document."""

from typing import Any

from wqtop.model.batch import Batch, Job
from wqtop.model.local import LocalFactory

Json = dict[str, Any]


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
