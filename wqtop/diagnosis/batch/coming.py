"""What the batch queue says of tasks that wait for workers: some are on their way, or why they are not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.batch import factories, jobs
from wqtop.diagnosis.batch.hosts import is_loopback
from wqtop.diagnosis.batch.supply import servable, supply, why_unservable
from wqtop.diagnosis.evidence import Evidence
from wqtop.model import Finding, Fit, Resources, State
from wqtop.model.batch import Job, JobState
from wqtop.model.cause import Cause

LONG_WAIT_SECONDS = 4 * 3600
_START_UP_SECONDS = 60
_REPEATED_DEATHS = 3


def with_queue(finding: Finding, fits: Sequence[Fit], evidence: Evidence) -> Finding:
    """A finding whose cure is another worker, put right by what is known of the workers that were submitted."""
    if finding.cause is not None:
        return finding
    possible = servable(fits, evidence.batch.cluster)
    if len(possible) == len(fits):
        return _explained(finding, fits, evidence)
    impossible = [fit for fit in fits if not servable([fit], evidence.batch.cluster)]
    why = why_unservable(impossible[0], evidence.batch.cluster)
    if possible and (rest := _explained(finding, possible, evidence)).cause is not Cause.QUEUED:
        return replace(rest, summary=f"{rest.summary} {why}")
    advice = "Lower the request." if finding.state is State.STUCK else "No more workers of that size can be submitted."
    return phrases.about(impossible, replace(finding, summary=f"{finding.summary} {why}", advice=advice, command=None))


def _explained(finding: Finding, fits: Sequence[Fit], evidence: Evidence) -> Finding:
    batch = evidence.batch
    if batch.awaited:
        return replace(finding, state=min(finding.state, State.PENDING))
    if not batch.jobs and not batch.factories:
        return finding
    case = _Case(finding, fits, evidence)
    return next((revised for explain in _EXPLANATIONS if (revised := explain(case))), finding)


@dataclass(frozen=True)
class _Case:
    """A finding and its tasks, beside the manager's jobs."""

    finding: Finding
    fits: Sequence[Fit]
    evidence: Evidence

    @property
    def has_workers(self) -> bool:
        return self.evidence.machines != 0

    @property
    def is_stuck(self) -> bool:
        return self.finding.state is State.STUCK

    @cached_property
    def own_jobs(self) -> list[Job]:
        """Those of the manager's engine."""
        engine = self.evidence.manager.engine
        return [job for job in self.evidence.batch.jobs if engine in (None, job.destination.engine)]

    @cached_property
    def _sizes(self) -> set[Resources]:
        return {fit.size for fit in self.fits}

    def room_in(self, job: Job) -> Resources:
        """A worker that is not told its size takes the node's. Where that has proved too small, the job's counts."""
        return job.offers.otherwise(job.size) if self.finding.resources and self.is_stuck else job.offers

    def useful(self, *states: JobState) -> list[Job]:
        """The jobs whose workers could take some of the tasks."""
        found = [job for job in self.own_jobs if job.state in states]
        rooms = {room for room in set(map(self.room_in, found)) if any(not need.over(room) for need in self._sizes)}
        return [job for job in found if self.room_in(job) in rooms]

    def left_out(self, found: Sequence[Job]) -> list[Fit]:
        rooms = set(map(self.room_in, found))
        return [fit for fit in self.fits if all(fit.size.over(room) for room in rooms)]

    def age(self, job: Job) -> float:
        """For how long it is known to have run without being connected."""
        known_until = min(self.evidence.at, self.evidence.batch.at or 0)
        return max(known_until - (job.starts or known_until), 0)

    def revised(self, brief: str, news: str, advice: str, command: str | None = None) -> Finding:
        """Without any worker, the news replaces the guesses at why there is none."""
        known = self.finding.summary if self.has_workers else f"{phrases.waiting(self.fits, 'wait')}."
        return replace(
            self.finding,
            brief=brief if self.is_stuck else self.finding.brief,
            summary=f"{known} {news}.",
            advice=phrases.lead_in(advice, command),
            command=command,
        )


def _not_connecting(case: _Case) -> Finding | None:
    running = [] if case.has_workers else case.useful("running")
    late = [job for job in running if case.age(job) >= min(case.evidence.grace, _START_UP_SECONDS)]
    if not late:
        return None
    oldest = max(late, key=case.age)
    news = f"{jobs.workers(late, 'runs', 'run')} in {jobs.system(late)}, for up to {words.duration(case.age(oldest))}"
    news += ", but none is connected"
    if is_loopback(oldest.destination.host or ""):
        news += f". Job {oldest.id} seeks {words.name(str(oldest.destination))}, which on a node is that node itself"
    found = case.revised("workers run but do not connect", news, *_where_to_read(oldest, case))
    return replace(found, at_least=None)


def _dying(case: _Case) -> Finding | None:
    dead = [job for job in case.own_jobs if _died_at_once(job, case.evidence)]
    if not dead or not case.is_stuck:
        return None
    last = max(dead, key=lambda job: job.ends or 0)
    # Jobs that were submitted since may have been put right. A factory only submits the same again.
    is_repeated = last.starter != "script" and jobs.count(dead) >= _REPEATED_DEATHS
    if not is_repeated and any((job.submitted or 0) >= (last.ends or 0) for job in case.useful("queued", "running")):
        return None
    how = jobs.reasons(dead) if last.exit_code else ""
    if last.exit_code:
        how += f", the last with exit code {last.exit_code}"
    news = f"{jobs.workers(dead, 'has', 'have')} ended in {jobs.system(dead)} within a minute of starting{how}"
    return case.revised("workers die at once", news, *_where_to_read(last, case))


def _died_at_once(job: Job, evidence: Evidence) -> bool:
    """A worker that exits in order may have done its work, if any has ever joined."""
    if job.state != "ended" or job.starts is None or job.ends is None:
        return False
    is_this_run = job.ends >= (evidence.manager.started or 0)
    has_failed = bool(job.exit_code) or evidence.manager.workers.joined == 0
    return is_this_run and has_failed and job.ends - job.starts < _START_UP_SECONDS


def _where_to_read(job: Job, case: _Case) -> tuple[str, str | None]:
    if command := jobs.output_command(job):
        return f"Read the output of job {job.id}", command
    one = [replace(max(case.fits, key=lambda fit: fit.count), count=1)]
    return "Their output is thrown away. Submit a worker that keeps it", supply(one, case.evidence).command


def _starting(case: _Case) -> Finding | None:
    """Beside connected workers, only a job that is sure to fit is sure not to be one of them."""
    young = [job for job in case.useful("running") if case.age(job) < _START_UP_SECONDS]
    if case.has_workers:
        young = [job for job in young if None not in map(case.room_in(job).get, case.finding.resources)]
    if not young or not case.is_stuck or case.left_out(young) or (case.has_workers and not case.finding.resources):
        return None
    news = f"{jobs.workers(young, 'has', 'have')} just started in {jobs.system(young)}"
    found = case.revised("workers are starting", news, "Wait for them to connect")
    return replace(found, state=State.PENDING, cause=Cause.QUEUED)


def _queued(case: _Case) -> Finding | None:
    queued, batch = case.useful("queued"), case.evidence.batch
    if not queued or case.left_out(queued):
        return None
    brief, news = f"{jobs.workers(queued, 'waits', 'wait')} in {jobs.system(queued)}", jobs.waiting(queued, batch)
    now = batch.at or 0
    oldest = min(queued, key=lambda job: job.submitted or now)
    waited = now - (oldest.submitted or now)
    if not case.is_stuck or max(waited, (jobs.expected_start(queued, batch) or now) - now) < LONG_WAIT_SECONDS:
        found = case.revised(brief, news, "Wait: more jobs would only queue behind these")
        return replace(found, state=min(found.state, State.PENDING), cause=Cause.QUEUED)
    if waited >= LONG_WAIT_SECONDS:
        news += f". The first was submitted {words.duration(waited)} ago"
    found = case.revised(brief, news, "That is a long wait. See what holds them back", jobs.show_command(oldest))
    return replace(found, state=State.WARNING, cause=Cause.QUEUED)


def _held(case: _Case) -> Finding | None:
    held = case.useful("held")
    if not held or case.left_out(case.useful("held", "queued")):
        return None
    if releasable := [job for job in held if job.releasable]:
        advice, command = "Release them", jobs.release_command(releasable)
    else:
        advice, command = "They cannot start until that is put right, or they are replaced", jobs.show_command(held[0])
    where = f"held in {jobs.system(held)}"
    news = f"{jobs.workers(held, 'is', 'are')} {where}{jobs.reasons(held)}"
    return replace(case.revised(f"{jobs.workers(held, 'is', 'are')} {where}", news, advice, command), cause=Cause.HELD)


def _factory_too_small(case: _Case) -> Finding | None:
    batch = case.evidence.batch
    factory = factories.undersized(case.fits, batch) if case.is_stuck else None
    if factory is None:
        return None
    lacking = Resources.most(fit.size for fit in case.fits).over(factories.offers(factory))
    size = factories.offers(factory).only(lacking).spelled()
    found = case.revised("its factory's workers are too small", f"Its factory starts workers with only {size}", "")
    advice, command = factories.correction(factory, case.fits, batch.cluster)
    brief = case.finding.brief if case.has_workers else found.brief
    return replace(found, brief=brief, advice=advice, command=command, resources=lacking)


def _too_small(case: _Case) -> Finding | None:
    coming = [job for job in case.own_jobs if job.state in ("queued", "held")]
    left_out = case.left_out(coming)
    if not coming or not left_out or not case.is_stuck:
        return None
    need = Resources.most(fit.size for fit in left_out)
    room = Resources.most(map(case.room_in, coming))
    lacking = need.over(room)
    news = f"{jobs.workers(coming, 'is', 'are')} on the way in {jobs.system(coming)}, but too small for "
    news += phrases.tasks(phrases.count(left_out), left_out[0].category if len(left_out) == 1 else None)
    if lacking:
        news += f": {room.only(lacking).spelled()} against {need.only(lacking).spelled()}"
    more = supply(left_out, case.evidence)
    found = case.revised("queued workers are too small", news, more.fitting.capitalize(), more.command)
    return phrases.about(left_out, replace(found, resources=found.resources or lacking))


def _other_engine(case: _Case) -> Finding | None:
    engine, facts = case.evidence.manager.engine, case.evidence.manager.engine_facts
    live = [job for job in case.evidence.batch.jobs if job.state != "ended"]
    strangers = [job for job in live if engine not in (None, job.destination.engine)]
    if not strangers or case.has_workers:
        return None
    news = f"{jobs.workers(strangers, 'is', 'are')} {facts.other_name}'s in {jobs.system(strangers)}"
    more = supply(case.fits, case.evidence)
    advice = f"Cancel those, and {more.action} for {facts.name}"
    found = case.revised(f"its workers are {facts.other_name}'s", f"{news}, and cannot join it", advice, more.command)
    return replace(found, cause=Cause.PROTOCOL)


_EXPLANATIONS: tuple[Callable[[_Case], Finding | None], ...] = (
    _not_connecting,
    _dying,
    _starting,
    _queued,
    _held,
    _factory_too_small,
    _too_small,
    _other_engine,
)
"""The first that has something to say is right."""
