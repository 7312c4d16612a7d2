"""What the tasks of each category use, and a smaller request where that would let more of them run."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from wqtop import words
from wqtop.advice import applications
from wqtop.diagnosis import phrases
from wqtop.diagnosis.results.causes import MB_STEP
from wqtop.diagnosis.tasks.pace import paces, task_seconds
from wqtop.model import Cause, Code, Finding, Resources, State
from wqtop.model.failures import KILLED
from wqtop.model.lists import by_category
from wqtop.run.run import Run

_FEWEST_TASKS = 5  # fewer say little of the next
_FEWEST_VIEWED = 10  # each of these may have had a peak after our last look
_FEWEST_SAMPLES = 8  # a peak that lasts a quarter of a task's life is then seen nine times in ten
_MARGIN = 2  # times the highest peak, for tasks that differ and peaks that were missed
_SPARE_CORES = 0.25  # what a task of one thread may be measured to use beyond its core
_LEAST_GAIN = 1.25  # less is not worth a restart
_TIMES_THE_LONGEST = 2  # a task that has run longer is unlike those that have ended
_SOURCES = {"monitor": "the resource monitor", "view": "their processes", "slurm": "Slurm's figure for whole jobs"}


class Use(NamedTuple):
    """The most that one task of a category was seen to use."""

    source: Literal["monitor", "view", "slurm"]
    tasks: int
    """Those that were seen to their end."""
    memory: float
    cores: float | None
    is_enough: bool
    """So many tasks were seen, and so often, that a smaller request can be advised."""
    gap: float = 0
    """The seconds between two samples. A briefer peak may have been missed."""


class Smaller(NamedTuple):
    """A smaller request for a category's tasks."""

    category: str
    asked: Resources
    advised: Resources
    """Both have only the resources that change."""
    use: Use
    gain: float
    """How many times as many tasks would run at once."""


def used(run: Run) -> dict[str, Use]:
    """By category, where anything tells. Slurm's figure is of a whole job, so it serves for lack of a better one."""
    found: dict[str, list[Use]] = {}
    for category, use in (*_monitored(run), *_viewed(run), *_sampled_by_slurm(run)):
        found.setdefault(category, []).append(use)
    return {category: _merged(category, uses, run) for category, uses in found.items()}


def _merged(category: str, uses: list[Use], run: Run) -> Use:
    """The best of them, raised to whatever any single task has been seen to use."""
    best = next((use for use in uses if use.is_enough), uses[0])
    of_single_tasks = [best, *(use for use in uses if use.source != "slurm")]
    running = [view for view in run.views.tasks if view.category == category]
    memory = max([*(use.memory for use in of_single_tasks), *(view.peak for view in running)])
    cores = max([*(use.cores or 0 for use in of_single_tasks), *(view.threads for view in running)])
    return best._replace(memory=memory, cores=None if best.cores is None else cores)


def _monitored(run: Run) -> Iterator[tuple[str, Use]]:
    for name, one in run.log.categories.items() if run.log else ():
        if (measured := one.measured) and measured.most.memory:
            is_enough = measured.attempts >= _FEWEST_TASKS
            yield name, Use("monitor", measured.attempts, measured.most.memory, measured.most.cores, is_enough)


def _viewed(run: Run) -> Iterator[tuple[str, Use]]:
    for name, one in run.views.used.items():
        # Tasks of a few seconds are seen once each, and mostly as they start.
        is_enough = one.tasks >= _FEWEST_VIEWED and one.seconds >= one.tasks * one.gap
        yield name, Use("view", one.tasks, one.memory, one.cores, is_enough, one.gap)


def _sampled_by_slurm(run: Run) -> Iterator[tuple[str, Use]]:
    """A job's peak bounds that of each task that ran in it, whatever ran beside that."""
    batch, every = run.batch, run.batch.cluster and run.batch.cluster.sampled_every
    jobs = [job for job in batch.jobs if job.peak and job.starts]
    if not jobs or not every:
        return
    job_seconds = sum((batch.at or 0) - (job.starts or 0) for job in jobs)
    for name, tasks in run.observed.ended_in_measured_jobs.items():
        samples = min(job_seconds, tasks * (task_seconds(run, name) or 0)) / every
        is_enough = tasks >= _FEWEST_TASKS and samples >= _FEWEST_SAMPLES
        yield name, Use("slurm", tasks, max(job.peak or 0 for job in jobs), None, is_enough, every)


def _smaller(run: Run, category: str, asked: Resources, use: Use | None, workers: Counter[Resources]) -> Smaller | None:
    """The largest request with which the workers would hold as many tasks as is safe.

    A still smaller one would run no more of them, and only leave each less room.
    """
    able = [size for size in workers if size.cores and size.memory and _slots(asked, size)]
    if use is None or not use.is_enough or not able:
        return None
    cores = asked.cores if use.cores is None else math.ceil(use.cores - _SPARE_CORES)
    least = asked._replace(cores=cores or 1, memory=MB_STEP * math.ceil(_MARGIN * use.memory / MB_STEP))
    shares = [(size, max(_slots(least, size), 1)) for size in able]
    share = Resources(
        cores=min((size.cores or 0) // slots for size, slots in shares),
        memory=min((size.memory or 0) / slots // MB_STEP * MB_STEP for size, slots in shares),
    )
    enough = Resources.most((share, least))
    lowered = asked.over(enough)
    before = sum(_slots(asked, size) * workers[size] for size in able)
    after = sum(_slots(enough.only(lowered).otherwise(asked), size) * workers[size] for size in able)
    if after < _LEAST_GAIN * before or _may_need_more(run, category):
        return None
    return Smaller(category, asked.only(lowered), enough.only(lowered), use, after / before)


def smaller_requests_of_log(run: Run) -> dict[str, Smaller]:
    """By category, for all the workers that the run has had."""
    if (log := run.log) is None or not (uses := used(run)):
        return {}
    workers = Counter(worker.size for worker in log.workers.values())
    found = (_smaller(run, name, one.request, uses.get(name), workers) for name, one in log.categories.items())
    return {smaller.category: smaller for smaller in found if smaller}


def _slots(task: Resources, worker: Resources) -> int:
    needs = zip(task.otherwise(Resources(cores=1)), worker, strict=True)
    return min(int(has // need) for need, has in needs if need and has is not None)


def _may_need_more(run: Run, category: str) -> bool:
    """Whether something shows that the tasks that have ended well do not speak for the others."""
    for pace in paces(run):
        if pace.category == category and (pace.oldest or 0) > _TIMES_THE_LONGEST * max(pace.longest, pace.usual):
            return True
    if any(job.ended_by == "memory" for job in run.batch.jobs):
        return True
    if (log := run.log) is None:
        return bool(run.manager.exhausted or run.manager.final_failures)
    failures = [one for one in log.failures.values() if one.category == category]
    retries = [one for one in log.retries.values() if one.category == category]
    was_killed = any(one.exit_code in KILLED for one in failures)
    ran_out = Cause.MEMORY in [one.cause for one in failures] + [one.cause for one in retries]
    return was_killed or ran_out or (category in log.categories and log.categories[category].requests_differ)


def evidence(smaller: Smaller, run: Run) -> str:
    """The sentence on what a category reserves and what it uses."""
    use = smaller.use
    peak = Resources(round(use.cores or 0, 1) if smaller.advised.cores else None, math.ceil(use.memory))
    reserves, has_used = ("reserved", "used") if run.ending else ("reserves", "has used")
    return (
        f'Each "{words.name(smaller.category)}" task {reserves} {smaller.asked.brief()}, and {has_used} at most '
        f"{peak.brief()} ({use.tasks:,} that ended, by {_SOURCES[use.source]})."
    )


def setting(smaller: Smaller, run: Run) -> str:
    amounts = {name: int(amount) for name, amount in smaller.advised._asdict().items() if amount}
    gap = smaller.use.gap
    unless = f", unless they have peaks briefer than the {words.duration(gap)} between samples" if gap else ""
    return f"Ask for less{unless}: {' and '.join(applications.request(run, *one) for one in amounts.items())}"


def oversized(run: Run) -> Iterator[Finding]:
    """Tasks wait for room that others of their category reserve and do not use."""
    if not run.lists.workers or not run.waiting or not (uses := used(run)):
        return
    workers = Counter(worker.size for worker in run.lists.workers if worker.largest is None)
    for category, groups in by_category(run.waiting).items():
        group, running = groups[0], run.running[category]
        if len(groups) > 1 or not group.key or group.library or not running:
            continue
        smaller = _smaller(run, category, group.size, uses.get(category), workers)
        if smaller is None:
            continue
        more = min(max(round(running * (smaller.gain - 1)), 1), group.count)
        finding = Finding(
            Code.OVERSIZED,
            State.BUSY,
            phrases.brief(category, "asks for too much"),
            f"{evidence(smaller, run)} With {smaller.advised.brief()}, {more:,} more would run at once; "
            f"{group.count:,} {words.agree(group.count, 'wait')}.",
            setting(smaller, run),
            resources=smaller.asked.over(smaller.advised),
            certain=not smaller.use.gap,
        )
        yield phrases.about(groups, finding)
