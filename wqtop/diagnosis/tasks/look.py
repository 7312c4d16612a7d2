"""Tasks that run out of sight, in batch jobs: which jobs to look into, and the advice to do so."""

import shlex
from collections.abc import Iterable, Iterator
from math import inf

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis.tasks.pace import busy_workers
from wqtop.model import Code, Finding
from wqtop.model.batch import Job
from wqtop.model.manager import endpoint
from wqtop.run.run import Run
from wqtop.run.views import LOOK_SECONDS


def jobs_to_look_into(run: Run, findings: Iterable[Finding]) -> list[Job]:
    """A running job on each node, since one shows all that the user runs there.

    The nodes that a finding names come first, and then those whose tasks have run longest.
    """
    if run.ending or not run.tasks.running or not run.lists.workers:
        return []
    oldest_first = sorted(busy_workers(run), key=lambda worker: -(worker.oldest or 0))
    hosts = [host for finding in findings if finding.phase == "running" for host in finding.hosts]
    hosts += [worker.host or "" for worker in oldest_first]
    names = {worker.address.rpartition(":")[0]: worker.host for worker in run.lists.workers}  # a log has addresses
    ranks = {_short(names.get(host) or host): rank for rank, host in reversed(list(enumerate(hosts)))}
    by_node = {_short(job.host or job.id): job for job in reversed(run.batch.in_state("running"))}
    return [by_node[node] for node in sorted(by_node, key=lambda node: ranks.get(node, inf))]


def _short(host: str) -> str:
    return host.lower().partition(".")[0]


def with_offer(finding: Finding, run: Run) -> Finding:
    """A finding on tasks that cannot be seen, with the way to see them as its advice, if they run in batch jobs."""
    if finding.code not in (Code.STALLED, Code.LONG_TASKS) or finding.place != "tasks":
        return finding
    if any(view.task in finding.task_ids or view.job for view in run.views.tasks):
        return finding
    if finding.code is Code.STALLED and not (finding.task_ids or finding.groups):  # they have not started
        return finding
    job = next(iter(jobs_to_look_into(run, [finding])), None)
    if job and job.system == "condor":
        advice = f"To see what the tasks do, open a shell in job {job.id}, and look at them with top:"
        return replace(finding, advice=advice, command=shlex.join(["condor_ssh_to_job", job.id]))
    if job is None or not (run.address and run.port) or any(limits_of_looks(run)):
        return finding
    advice = "To see what the tasks do, look inside their jobs, which starts a job step. Press L, or type:"
    return replace(
        finding, advice=advice, command=shlex.join(["wqtop", endpoint(run.address, run.port), "--once", "--look"])
    )


def limits_of_looks(run: Run) -> Iterator[str]:
    """Sentences on the looks that showed nothing."""
    for job, reading in run.observed.views.items():
        if job and not reading.views and run.at - reading.at <= LOOK_SECONDS:
            why = reading.refusal or "no worker of this manager was seen there"
            yield f"Looked into job {words.name(job)} in vain: {words.printable(why).rstrip('.')}."
