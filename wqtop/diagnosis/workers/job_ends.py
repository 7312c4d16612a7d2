"""Tasks that were lost because the batch system ended their workers' jobs: why it did, and what would avoid it."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from wqtop import words
from wqtop.advice import submit
from wqtop.diagnosis import phrases
from wqtop.diagnosis.results import causes
from wqtop.diagnosis.results.failing import what_fails
from wqtop.diagnosis.tasks.pace import task_seconds
from wqtop.model import Cause, Code, Finding
from wqtop.model.batch import SYSTEM_NAMES, EndedBy, JobEnd
from wqtop.model.failures import KILLED, Failures
from wqtop.model.log import Departure
from wqtop.run.run import Run

_CLOCKS_APART_SECONDS = 5  # a job's end is in whole seconds, and by another machine's clock
_NOTICED_WITHIN_SECONDS = 120  # a manager notices only inside wait(), and HTCondor checks its limits once a minute
_HOW: dict[EndedBy, tuple[str, str]] = {
    "time-limit": ("job's time limit", "{system} ended {jobs} at {its} time limit"),
    "memory": ("job out of memory", "{system} ended {jobs} for using more memory than was asked for"),
    "preemption": ("job preempted", "{system} preempted {jobs}"),
    "node-failure": ("node failed", "{system} ended {jobs} when a node failed"),
    "requeue": ("job requeued", "{system} requeued {jobs}"),
    "cancel": ("job cancelled", "{jobs} {was} cancelled in {system}"),
}
_CAUSES: dict[EndedBy, Cause] = {"time-limit": Cause.WORKER_WALL_TIME, "memory": Cause.MEMORY}


class Loss(NamedTuple):
    """The jobs that were ended for the same reason as that of the worker that was last lost."""

    last: JobEnd
    jobs: int
    lasted: float | None
    """How long that worker was connected, if a log tells."""


def _loss_of(run: Run, killed: list[Failures]) -> Loss | None:
    ends, lasted = _job_ends(run), None
    if not ends:
        return None
    if run.log:
        lost = [worker for worker in run.log.workers.values() if worker.lost and worker.why_left is Departure.LOST]
        lost += [worker for worker in run.log.workers.values() if killed and worker.failed]
        worker = max(lost, key=lambda one: one.left or math.inf, default=None)
        left = max(one.last for one in killed) if killed else (worker and worker.left) or 0
        its_own = _just_before(left, ends)
        lasted = left - worker.joined if worker and worker.joined else None
    else:
        its_own = ends if run.manager.workers.lost else []
    last = max(its_own, key=lambda end: end.at, default=None)
    return Loss(last, sum(end.by == last.by for end in ends), lasted) if last else None


def _just_before(moment: float, ends: list[JobEnd]) -> list[JobEnd]:
    return [end for end in ends if -_CLOCKS_APART_SECONDS <= moment - end.at <= _NOTICED_WITHIN_SECONDS]


def _killed_with_a_job(finding: Finding, run: Run) -> list[Failures]:
    """The finding's failures, if all are signals that came with a job's end.

    The log alone does not tell if they were the last tasks: the manager then exits before it misses their worker.
    """
    if finding.code not in (Code.FAILING, Code.FEW_FAILURES) or finding.cause is not Cause.EXIT_CODE or not run.log:
        return []
    ends = _job_ends(run)
    ways = [one for one in run.log.failures.values() if finding.category in (None, one.category)]
    signals = [one for one in ways if one.exit_code in KILLED or one.cause is Cause.WORKER_ENDED]
    return ways if all(one in signals and _just_before(one.first, ends) for one in ways) else []


def _job_ends(run: Run) -> list[JobEnd]:
    """Those since the run began. The queue knows a job's limit, and its output knows why it was cancelled."""
    ends = {end.id: end for end in run.observed.output.job_ends} if run.observed.output else {}
    for job in run.batch.jobs:
        number = str(job.number or job.id)
        if job.ended_by and job.ends and not (job.ended_by == "cancel" and number in ends):
            ends[number] = JobEnd(job.system, job.id, job.ended_by, job.ends, job.time_limit)
    began = (run.log and run.log.started) or run.manager.started or 0
    return [end for end in ends.values() if end.at >= began]


def _is_about_lost_workers(finding: Finding, run: Run) -> bool:
    if finding.code is Code.NO_WORKERS:  # with other jobs on their way, the question is why those have not come
        return finding.cause is None and not (run.batch.count("queued") or run.batch.count("running"))
    if finding.code is Code.RETRYING and (finding.cause is None or not finding.certain):
        return run.log is None or any(one.worker_left and one.unfinished for one in run.log.retries.values())
    return finding.cause is Cause.WORKER_ENDED


def explained(finding: Finding, run: Run) -> Finding:
    """A finding on lost workers or on their tasks, with why the workers' jobs ended, if that shows."""
    killed = _killed_with_a_job(finding, run)
    if not (killed or _is_about_lost_workers(finding, run)) or (loss := _loss_of(run, killed)) is None:
        return finding
    if killed:
        lost = replace(killed[0], cause=Cause.WORKER_ENDED, exit_code=None)
        summary = f"{words.tasks(finding.tasks or 0, finding.category, what_fails(run))} {causes.sentence(lost, run)}"
        finding = replace(finding, summary=summary, advice=causes.cure(lost, run), command=None, cause=lost.cause)
    last, has_failed_tasks = loss.last, finding.cause is Cause.WORKER_ENDED
    finding = replace(finding, brief=f"lost: {_HOW[last.by][0]}", summary=f"{finding.summary} {_sentence(loss)}")
    finding = replace(finding, cause=_CAUSES.get(last.by, Cause.WORKER_ENDED), certain=True)
    if has_failed_tasks and run.waiting and not run.machines and not run.ending:
        return finding  # `no-workers` has the command, which must not be pasted twice
    if last.by == "memory":
        advice, command = "Give each job the memory that all its tasks use together.", None
    elif last.by == "time-limit":
        advice, command = _more_time(last.time_limit or loss.lasted or 0, finding.category or "", loss, run)
    else:
        return replace(finding, advice="") if finding.code is Code.RETRYING else finding
    return replace(finding, advice=f"{finding.advice} {advice}" if has_failed_tasks else advice, command=command)


def _sentence(loss: Loss) -> str:
    last, is_one = loss.last, loss.jobs == 1
    text = _HOW[last.by][1].format(
        system=SYSTEM_NAMES[last.system],
        jobs=f"their worker's job {words.name(last.id)}" if is_one else f"{loss.jobs:,} of their workers' jobs",
        its="its" if is_one else "their",
        was="was" if is_one else "were",
    )
    if last.time_limit:
        text += f" of {words.span(last.time_limit)}"
    elif loss.lasted and last.by == "time-limit":
        text += f", after {words.span(loss.lasted)}"
    return f"{text[0].upper()}{text[1:]}."


def _more_time(limit: float, category: str, loss: Loss, run: Run) -> tuple[str, str | None]:
    """The advice and the command. A task that has never ended takes at least as long as the limit."""
    usual = task_seconds(run, category)
    nodes = submit.usable_nodes(run.batch.cluster)
    allowed = max((node.time_limit or math.inf for node in nodes), default=math.inf)
    if allowed <= limit and usual is None:
        return "No partition allows a longer job: make the tasks shorter.", None
    seconds = min(max(submit.job_seconds(usual or limit), limit), allowed)
    minutes = math.ceil(seconds / 60)
    option = f"-t {minutes}" if loss.last.system == "slurm" else f"allowed_execute_duration={60 * minutes}"
    if seconds <= limit:
        leaving = f"--wall-time {submit.wall_time(limit):.0f}"
        return f"Give the workers {leaving}: they then leave in time, and their tasks are sent again.", None
    if run.application == "parsl":
        return f'Give the jobs more time: walltime="{minutes // 60:02}:{minutes % 60:02}:00" in its provider.', None
    if run.batch.factories:
        return f"Restart its factory with more time for each job: -B '{option}'", None
    more = submit.supply(run.waiting, run, seconds=seconds)
    if run.ending or not run.batch.cluster or not more.command:
        return f"Submit the workers with more time: {'sbatch ' * (loss.last.system == 'slurm')}{option}", None
    return phrases.lead_in(f"{more.action.capitalize()} with more time", more.command), more.command
