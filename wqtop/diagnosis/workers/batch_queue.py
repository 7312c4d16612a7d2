"""The rules that read the batch queue: why the workers that were submitted have not come, and which will end soon."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from wqtop import masking, words
from wqtop.advice import commands, submit
from wqtop.diagnosis import phrases
from wqtop.diagnosis.tasks.pace import task_seconds
from wqtop.model import Cause, Code, Finding, Resources, State, WaitingGroup
from wqtop.model.batch import SPENT_ALLOCATION, SYSTEM_NAMES, Batch, Job, JobState
from wqtop.model.lists import by_category, task_count
from wqtop.run.job_matching import factory_offers, is_loopback
from wqtop.run.run import Run

_LONG_WAIT_SECONDS = 4 * 3600  # an hour in the queue is ordinary
_START_UP_SECONDS = 60  # a worker connects in seconds, but a prolog or a shared disk can be slow
_QUICKEST_START_SECONDS = 5  # for a grace of 0
_FACTORY_START_SECONDS = 120
"""A factory acts every 30 s, on a catalog's record that may be a minute old."""
_REPEATED_DEATHS = 3  # one or two may be a bad node

_SHORTEST_TASK_TO_WARN_OF_SECONDS = 10  # losing a shorter one costs next to nothing

_JOB_ID = re.compile(r"\d+([._]\d+)?", re.ASCII)
_MOST_IDS = 100  # keeps a command pastable
_RELEASE = {"slurm": "scontrol release", "condor": "condor_release"}
_CANCEL = {"slurm": "scancel", "condor": "condor_rm"}
_REASON_WIDTH = 120  # HTCondor's reasons can run to paragraphs
_SAME_DAY_SECONDS = 12 * 3600  # beyond this, a time of day is ambiguous


def with_queue(finding: Finding, groups: Sequence[WaitingGroup], run: Run) -> Finding:
    """A finding whose cure is another worker, revised by what is known of the nodes and the submitted workers."""
    if finding.cause is not None:
        return finding
    cluster = run.batch.cluster
    possible = submit.servable(groups, cluster)
    if len(possible) == len(groups):
        return _Wait(finding, groups, run).explained()
    impossible = [group for group in groups if not submit.servable([group], cluster)]
    why = submit.why_unservable(impossible[0], cluster)
    if possible:
        rest = _Wait(finding, possible, run).explained()
        if rest.cause != "queued":
            return replace(rest, summary=f"{rest.summary} {why}")
    finding = phrases.about(impossible, replace(finding, summary=f"{finding.summary} {why}", command=None))
    if finding.state is not State.STUCK:
        return replace(finding, advice="No more workers of that size can be submitted.")
    return replace(finding, brief=phrases.brief(impossible[0].category, "fits no node"), advice="Lower the request.")


class _Wait:
    """Tasks that wait for a worker, their finding so far, and the jobs that were submitted for their manager."""

    def __init__(self, finding: Finding, groups: Sequence[WaitingGroup], run: Run) -> None:
        self.finding = finding
        self.groups = groups
        self.run = run
        self.batch = run.batch
        self.has_workers = run.machines != 0
        self.is_stuck = finding.state is State.STUCK
        # Grouped by state and size, so that thousands of jobs cost a few comparisons.
        self._alike: dict[tuple[object, ...], list[Job]] = {}
        for job in self.batch.jobs:
            if run.manager.engine in (None, job.destination.engine):
                self._alike.setdefault((job.state, job.offers, job.size), []).append(job)

    def explained(self) -> Finding:
        """The finding as revised by the first explanation that applies."""
        if self.batch.awaited:
            return replace(self.finding, state=min(self.finding.state, State.PENDING))
        if self.run.ending or not (self.batch.jobs or self.batch.factories):
            return self.finding
        found = (
            _not_connecting(self)
            or _dying(self)
            or _starting(self)
            or _queued(self)
            or _held(self)
            or _factory_too_small(self)
            or _factory_starting(self)
            or _queued_too_small(self)
            or _other_engine(self)
            or self.finding
        )
        return replace(found, label=found.cause) if found.cause and self.is_stuck else found

    def jobs(self, *states: JobState) -> list[Job]:
        return [job for alike in self._alike.values() if alike[0].state in states for job in alike]

    def useful(self, *states: JobState) -> list[Job]:
        """The jobs whose workers could take some of the tasks."""
        found = []
        for alike in self._alike.values():
            if alike[0].state in states and len(self.left_out(alike[:1])) < len(self.groups):
                found += alike
        return found

    def worker_sizes(self, jobs: Iterable[Job]) -> set[Resources]:
        """A worker that is not told its size takes the node's. Where that has proved too small, the job's counts."""
        sizes = {(job.offers, job.size) for job in jobs}
        if self.is_stuck and self.has_workers:
            return {offers.otherwise(size) for offers, size in sizes}
        return {offers for offers, _ in sizes}

    def left_out(self, jobs: Iterable[Job]) -> list[WaitingGroup]:
        """The tasks that none of these jobs could take."""
        sizes = self.worker_sizes(jobs)
        return [group for group in self.groups if all(group.size.over(size) for size in sizes)]

    def unconnected(self) -> list[Job]:
        """The running jobs that would help, and are surely not among the connected workers."""
        if not self.has_workers:
            return self.useful("running")
        lacking = self.finding.resources
        if not self.is_stuck or "disk" in lacking:  # a cache takes an unknown part of a disk
            return []
        # Only a job that was told the size that all connected workers lack cannot be one of them.
        return [job for job in self.useful("running") if None not in map(job.offers.get, lacking)]

    def revised(self, brief: str, news: str, advice: str, command: str | None = None) -> Finding:
        """The finding with this news added. If no worker is connected, it replaces the guesses at why."""
        known = self.finding.summary if self.has_workers else f"{phrases.waiting(self.run, self.groups)}."
        return replace(
            self.finding,
            brief=brief if self.is_stuck else self.finding.brief,
            summary=f"{known} {news}.",
            advice=phrases.lead_in(advice, command),
            command=command,
        )


def _not_connecting(wait: _Wait) -> Finding | None:
    known_until = min(wait.run.at, wait.batch.at or 0)

    def age(job: Job) -> float:
        return known_until - (job.starts or known_until)

    patience = max(min(wait.run.grace, _START_UP_SECONDS), _QUICKEST_START_SECONDS)
    late = [job for job in wait.unconnected() if age(job) >= patience]
    if not late:
        return None
    oldest = max(late, key=age)
    news = f"{_workers(late, 'runs', 'run')} in {_system(late)}, for up to {words.duration(age(oldest))}"
    news += ", but none is connected"
    if is_loopback(oldest.destination.host or ""):
        news += f". Job {oldest.id} seeks {words.name(str(oldest.destination))}, which on a node is that node itself"
    return replace(wait.revised("workers run but do not connect", news, *_read_output(oldest, wait)), at_least=None)


def _dying(wait: _Wait) -> Finding | None:
    manager = wait.run.manager

    def died_at_once(job: Job) -> bool:
        if (
            job.ended_by not in (None, "memory")
            or job.starts is None
            or job.ends is None
            or job.ends < (manager.started or 0)
        ):
            return False
        # A worker that exits in order may have done its work, if any has ever joined.
        has_failed = bool(job.exit_code) or manager.workers.joined == 0
        return has_failed and job.ends - job.starts < _START_UP_SECONDS

    dead = [job for job in wait.useful("ended") if died_at_once(job)]
    if not dead or not wait.is_stuck:
        return None
    last = max(dead, key=lambda job: job.ends or 0)
    # The user may have put right the jobs that were submitted since. A factory only submits the same again.
    submitted_since = any((job.submitted or 0) >= (last.ends or 0) for job in wait.useful("queued", "running", "held"))
    factory_keeps_failing = last.starter != "script" and _count(dead) >= _REPEATED_DEATHS
    if submitted_since and not factory_keeps_failing:
        return None
    how = f"{_reasons(dead)}, the last with exit code {last.exit_code}" if last.exit_code else ""
    news = f"{_workers(dead, 'has', 'have')} ended in {_system(dead)} within a minute of starting{how}"
    return wait.revised("workers die at once", news, *_read_output(last, wait))


def _read_output(job: Job, wait: _Wait) -> tuple[str, str | None]:
    """The advice and the command that show the worker's messages."""
    if job.system == "slurm" and "%S" in (job.output or ""):  # a value that squeue is not asked for, as few know it
        return f"Read the output of job {job.id}, whose name this shows", _show_command(job)
    if job.output is not None and job.output.isprintable():
        advice = f"Read the output of job {job.id}"
        still_on_its_node = job.system == "condor" and job.state == "running"
        if not still_on_its_node:
            return advice, shlex.join(["tail", job.output])
        if _JOB_ID.fullmatch(job.id):
            return advice, f"condor_tail -stderr {job.id}"
    one_task = replace(max(wait.groups, key=lambda group: group.count), count=1)
    return "Their output is thrown away. Submit a worker that keeps it", submit.supply([one_task], wait.run).command


def _starting(wait: _Wait) -> Finding | None:
    young = wait.unconnected()  # `_not_connecting` has found none of them late
    if not young or wait.left_out(young):
        return None
    news = f"{_workers(young, 'has', 'have')} just started in {_system(young)}"
    found = wait.revised("workers are starting", news, "Wait for them to connect")
    return replace(found, state=State.PENDING, cause="queued")


def _queued(wait: _Wait) -> Finding | None:
    queued = wait.useful("queued")
    if not queued or wait.left_out(queued):
        return None
    brief = f"{_workers(queued, 'waits', 'wait')} in {_system(queued)}"
    why = "they were submitted to start later" if all(job.deferred for job in queued) else "more would only queue too"
    found = wait.revised(brief, _waiting(queued, wait.batch), f"Wait: {why}")
    found = replace(found, state=min(found.state, State.PENDING), cause="queued")

    now = wait.batch.at or 0
    oldest = min(queued, key=lambda job: job.submitted or now)
    waited = now - (oldest.submitted or now)
    has_waited_long = waited >= _LONG_WAIT_SECONDS
    will_wait_long = all(job.deferred and (job.starts or now) - now >= _LONG_WAIT_SECONDS for job in queued)
    if not wait.is_stuck or not (has_waited_long or will_wait_long):
        return found
    if has_waited_long:
        found = replace(found, summary=f"{found.summary} The first was submitted {words.duration(waited)} ago.")
    command = _show_command(oldest)
    advice = phrases.lead_in("That is a long wait. See what holds them back", command)
    return replace(found, state=State.WARNING, advice=advice, command=command)


def _held(wait: _Wait) -> Finding | None:
    held = [job for job in wait.useful("held") if job.ended_by != "time-limit"]  # those are told as lost workers
    if not held or wait.left_out(wait.useful("held", "queued")):
        return None
    if releasable := [job for job in held if job.releasable]:
        advice, command = "Release them", _command_for(releasable, _RELEASE)
    elif spent := [job for job in held if SPENT_ALLOCATION.fullmatch(job.reason or "")]:
        advice = "Their allocation has too little left. Ask your site for more, or use another. To see which it is"
        command = _show_command(spent[0])
    else:
        advice, command = "They cannot start as they are. See why, then change or cancel them", _show_command(held[0])
    brief = f"{_workers(held, 'is', 'are')} held in {_system(held)}"
    return replace(wait.revised(brief, brief + _reasons(held), advice, command), cause="held")


def _factory_too_small(wait: _Wait) -> Finding | None:
    batch, run = wait.batch, wait.run
    need = Resources.most(group.size for group in wait.groups)
    if not wait.is_stuck or not all(need.over(factory_offers(one)) for one in batch.factories):
        return None
    # Larger workers must not be started on a login node.
    factory = next((one for one in batch.factories if not batch.cluster or one.batch_type != "local"), None)
    if factory is None:
        return None

    other_workers = (run.manager.workers.connected or 0) + batch.count("queued")
    if not run.tasks.running:
        advice, command = submit.restart_factory(factory, wait.groups, batch.cluster)
    elif factory.config_file or other_workers >= commands.MOST_KEPT_WORKERS:
        # A second factory would take the old size from the file, or keep a large minimum alive once the others left.
        more = submit.supply(wait.groups, run)
        advice, command = f"To lose no running task, leave it running and {more.fitting}", more.command
    else:
        advice, command = submit.second_factory(factory, wait.groups, batch.cluster, other_workers)

    size = factory_offers(factory)
    lacking = need.over(size)
    brief = wait.finding.brief if wait.has_workers else "its factory's workers are too small"
    news = f"Its factory starts workers with {size.only(lacking).spelled()}"
    return replace(wait.revised(brief, news, advice, command), resources=lacking)


def _factory_starting(wait: _Wait) -> Finding | None:
    if not wait.batch.cluster or not wait.is_stuck:
        return None
    patience = min(wait.run.grace, _FACTORY_START_SECONDS)
    for factory in wait.batch.factories:
        is_young = factory.started and max(wait.run.at - factory.started, 0) < patience
        size = factory_offers(factory)
        # Beside workers that are too small, only a factory that was told a larger size does better.
        was_told_size = None not in map(size.get, wait.finding.resources)
        if is_young and was_told_size and not any(group.size.over(size) for group in wait.groups):
            found = wait.revised("its factory has just started", "Its factory has just started", "Wait for its workers")
            return replace(found, state=State.PENDING)
    return None


def _queued_too_small(wait: _Wait) -> Finding | None:
    coming = wait.jobs("queued", "held")
    left_out = wait.left_out(coming)
    if not coming or not left_out or not wait.is_stuck:
        return None
    need = Resources.most(group.size for group in left_out)
    largest = Resources.most(wait.worker_sizes(coming))
    lacking = need.over(largest)
    news = f"{_workers(coming, 'is', 'are')} on the way in {_system(coming)}, but too small for "
    news += words.tasks(task_count(left_out), left_out[0].category if len(left_out) == 1 else None)
    if lacking:
        news += f": {largest.only(lacking).spelled()} against {need.only(lacking).spelled()}"
    more = submit.supply(left_out, wait.run)
    found = wait.revised("queued workers are too small", news, more.fitting.capitalize(), more.command)
    return phrases.about(left_out, replace(found, resources=found.resources or lacking))


def _other_engine(wait: _Wait) -> Finding | None:
    engine, facts = wait.run.manager.engine, wait.run.manager.engine_facts
    wrong = [job for job in wait.batch.jobs if job.state != "ended" and engine not in (None, job.destination.engine)]
    if not wrong or wait.has_workers:
        return None
    news = f"In {_system(wrong)}, {_workers(wrong, 'is', 'are')} {facts.other_name}'s, and cannot join it"
    more = submit.supply(wait.groups, wait.run)
    advice = f"Cancel those, and {more.action} for {facts.name}"
    found = wait.revised(f"its workers are {facts.other_name}'s", news, advice, more.command)
    return replace(found, cause=Cause.PROTOCOL)


# Connected workers whose jobs end sooner than a task takes


def workers_expiring(run: Run) -> Iterator[Finding]:
    running = run.batch.in_state("running")
    if not running or not run.machines:
        return
    sizes = {job.offers for job in running}
    # Only waiting tasks count: those that already run may well end in time.
    for groups in by_category(run.waiting).values():
        category = groups[0].category
        seconds = task_seconds(run, category)
        if seconds is None or seconds < _SHORTEST_TASK_TO_WARN_OF_SECONDS:
            continue
        large_enough = {size for size in sizes if any(not group.size.over(size) for group in groups)}
        able = [job for job in running if job.offers in large_enough]
        ending = [job for job in able if job.ends_before(run.at + seconds)]
        if not ending or len(ending) < len(able) / 2:  # in a large pool a few are always ending
            continue
        left = words.duration(max(job.seconds_left(run.at) or 0 for job in ending))
        task = f'"{words.name(category)}" task' if category else "task"
        advice, command = _advice_on_expiry(groups, seconds, run)
        finding = Finding(
            Code.WORKERS_EXPIRING,
            State.WARNING,
            f"workers end within {left}",
            f"{_workers(ending, 'reaches its', 'reach their')} time limit in {_system(ending)} within {left}, "
            f"and a {task} takes {words.duration(seconds)}. What they start now will be lost.",
            phrases.lead_in(advice, command),
            command,
            cause=Cause.WORKER_WALL_TIME,
            label="expiring",
        )
        yield phrases.about(groups, finding)


def _advice_on_expiry(groups: list[WaitingGroup], usual_seconds: float, run: Run) -> tuple[str, str | None]:
    batch = run.batch
    nodes = submit.usable_nodes(batch.cluster)
    if nodes and all(node.time_limit and node.time_limit < usual_seconds for node in nodes):
        return "No partition allows a job that long: make the tasks shorter", None
    if queued := batch.in_state("queued"):
        return f"{_waiting(queued, batch)}, to take their place", None
    if batch.factories:
        return "Its factory will replace them. A longer time limit in its -B would lose fewer tasks", None
    more = submit.supply(groups, run, seconds=submit.job_seconds(usual_seconds))
    return f"{more.action.capitalize()} with more time", more.command


# Workers that outlive their manager


def workers_left(run: Run) -> Iterator[Finding]:
    """Batch jobs that still seek a manager that has ended. The grace leaves time to start it again."""
    jobs = run.batch.jobs
    if not jobs or run.gone_since is None or not run.is_past_grace((run.batch.at or 0) - run.gone_since):
        return
    brief = f"{_workers(jobs, 'is', 'are')} left in {_system(jobs)}"
    command = _command_for(jobs, _CANCEL)
    which = f"the first {_MOST_IDS} jobs, and look again" if len(jobs) > _MOST_IDS else "them"
    yield Finding(
        Code.WORKERS_LEFT,
        State.WARNING,
        brief,
        f"{brief}, seeking {words.name(str(jobs[0].destination))}, where the manager has ended. "
        "A worker that runs uses your allocation until it gives up.",
        phrases.lead_in(f"Unless you will start a manager on that port again, cancel {which}", command),
        command,
        label="ended",
    )


# Words and commands for jobs


def _count(jobs: Sequence[Job]) -> int:
    return sum(job.count for job in jobs)


def _workers(jobs: Sequence[Job], singular: str, plural: str) -> str:
    """'3 workers wait'."""
    return f"{words.count(_count(jobs), 'worker')} {singular if _count(jobs) == 1 else plural}"


def _system(jobs: Sequence[Job]) -> str:
    return SYSTEM_NAMES[jobs[0].system]


def _reasons(jobs: Sequence[Job]) -> str:
    """' (Resources, Priority)', the commonest first."""
    tally = Counter(job.reason for job in jobs if job.reason)
    told = [words.printable(masking.cut(reason, _REASON_WIDTH)) for reason, _ in tally.most_common(2)]
    return f" ({', '.join(told)})" if told else ""


def _waiting(jobs: Sequence[Job], batch: Batch) -> str:
    """'3 workers wait in Slurm (Resources), expected at 14:05'."""
    told = f"{_workers(jobs, 'waits', 'wait')} in {_system(jobs)}{_reasons(jobs)}"
    now = batch.at or 0
    start = min((job.starts for job in jobs if job.starts and job.starts > now), default=None)
    if start is None:
        return told
    if start - now > _SAME_DAY_SECONDS:
        return f"{told}, expected in {words.duration(start - now)}"
    return f"{told}, expected at {datetime.fromtimestamp(start + batch.machine.utc_offset, UTC):%H:%M}"


def _command_for(jobs: Sequence[Job], programs: dict[str, str]) -> str | None:
    """The command for those of the jobs that are in the first one's system."""
    system = jobs[0].system
    ids = [job.id for job in jobs if job.system == system and _JOB_ID.fullmatch(job.id)][:_MOST_IDS]
    if not ids or system not in programs:
        return None
    separator = "," if programs[system].startswith("scontrol") else " "
    return f"{programs[system]} {separator.join(ids)}"


def _show_command(job: Job) -> str | None:
    if not _JOB_ID.fullmatch(job.id):
        return None
    if job.system == "slurm":
        return f"scontrol show job {job.id}"
    return f"condor_q {'-hold' if job.state == 'held' else '-better-analyze'} {job.id}"
