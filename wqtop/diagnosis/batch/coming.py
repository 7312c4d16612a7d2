"""What the batch queue says of tasks that wait for workers: some are on their way, or why they are not."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.batch import factories, jobs
from wqtop.diagnosis.batch.case import Case
from wqtop.diagnosis.batch.hosts import is_loopback
from wqtop.diagnosis.batch.supply import servable, supply, why_unservable
from wqtop.diagnosis.evidence import Evidence
from wqtop.model import Finding, Fit, Resources, State
from wqtop.model.batch import Job
from wqtop.model.cause import Cause
from wqtop.model.local import LocalFactory

LONG_WAIT_SECONDS = 4 * 3600
_START_UP_SECONDS = 60
_QUICKEST_START_SECONDS = 5
_FACTORY_START_SECONDS = 120
"""It acts every 30 s, on a catalog's record that may be a minute old."""
_REPEATED_DEATHS = 3
_MOST_KEPT_WORKERS = 10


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
    finding = phrases.about(impossible, replace(finding, summary=f"{finding.summary} {why}", command=None))
    if finding.state is not State.STUCK:
        return replace(finding, advice="No more workers of that size can be submitted.")
    return replace(finding, brief=f"{phrases.subject(impossible)} fits no node", advice="Lower the request.")


def _explained(finding: Finding, fits: Sequence[Fit], evidence: Evidence) -> Finding:
    batch = evidence.batch
    if batch.awaited:
        return replace(finding, state=min(finding.state, State.PENDING))
    if not batch.jobs and not batch.factories:
        return finding
    case = Case(finding, fits, evidence)
    revised = next((revised for explain in _EXPLANATIONS if (revised := explain(case))), finding)
    return replace(revised, label=revised.cause.value) if revised.cause and case.is_stuck else revised


def _not_connecting(case: Case) -> Finding | None:
    patience = max(min(case.evidence.grace, _START_UP_SECONDS), _QUICKEST_START_SECONDS)
    late = [job for job in case.unconnected() if case.age(job) >= patience]
    if not late:
        return None
    oldest = max(late, key=case.age)
    news = f"{jobs.workers(late, 'runs', 'run')} in {jobs.system(late)}, for up to {words.duration(case.age(oldest))}"
    news += ", but none is connected"
    if is_loopback(oldest.destination.host or ""):
        news += f". Job {oldest.id} seeks {words.name(str(oldest.destination))}, which on a node is that node itself"
    found = case.revised("workers run but do not connect", news, *_where_to_read(oldest, case))
    return replace(found, at_least=None)


def _dying(case: Case) -> Finding | None:
    dead = [job for job in case.useful("ended") if _died_at_once(job, case.evidence)]
    if not dead or not case.is_stuck:
        return None
    last = max(dead, key=lambda job: job.ends or 0)
    if _may_be_put_right(last, dead, case):
        return None
    how = f"{jobs.reasons(dead)}, the last with exit code {last.exit_code}" if last.exit_code else ""
    news = f"{jobs.workers(dead, 'has', 'have')} ended in {jobs.system(dead)} within a minute of starting{how}"
    return case.revised("workers die at once", news, *_where_to_read(last, case))


def _may_be_put_right(last: Job, dead: list[Job], case: Case) -> bool:
    """Others were submitted since. A factory, though, only submits the same again."""
    if last.starter != "script" and jobs.count(dead) >= _REPEATED_DEATHS:
        return False
    return any((job.submitted or 0) >= (last.ends or 0) for job in case.useful("queued", "running", "held"))


def _died_at_once(job: Job, evidence: Evidence) -> bool:
    """A worker that exits in order may have done its work, if any has ever joined."""
    if job.starts is None or job.ends is None:
        return False
    is_this_run = job.ends >= (evidence.manager.started or 0)
    has_failed = bool(job.exit_code) or evidence.manager.workers.joined == 0
    return is_this_run and has_failed and job.ends - job.starts < _START_UP_SECONDS


def _where_to_read(job: Job, case: Case) -> tuple[str, str | None]:
    if command := jobs.output_command(job):
        return f"Read the output of job {job.id}", command
    one = [replace(max(case.fits, key=lambda fit: fit.count), count=1)]
    return "Their output is thrown away. Submit a worker that keeps it", supply(one, case.evidence).command


def _starting(case: Case) -> Finding | None:
    young = case.unconnected()  # `_not_connecting` has found none of them late
    if not young or case.left_out(young):
        return None
    news = f"{jobs.workers(young, 'has', 'have')} just started in {jobs.system(young)}"
    found = case.revised("workers are starting", news, "Wait for them to connect")
    return replace(found, state=State.PENDING, cause=Cause.QUEUED)


def _queued(case: Case) -> Finding | None:
    queued = case.useful("queued")
    if not queued or case.left_out(queued):
        return None
    brief = f"{jobs.workers(queued, 'waits', 'wait')} in {jobs.system(queued)}"
    news = jobs.waiting(queued, case.evidence.batch)
    why = "they were submitted to start later" if all(job.deferred for job in queued) else "more would only queue too"
    found = case.revised(brief, news, f"Wait: {why}")
    found = replace(found, state=min(found.state, State.PENDING), cause=Cause.QUEUED)
    return _if_long(found, queued, case.evidence.batch.at or 0) if case.is_stuck else found


def _if_long(finding: Finding, queued: list[Job], now: float) -> Finding:
    oldest = min(queued, key=lambda job: job.submitted or now)
    waited = now - (oldest.submitted or now)
    if waited >= LONG_WAIT_SECONDS:
        finding = replace(finding, summary=f"{finding.summary} The first was submitted {words.duration(waited)} ago.")
    elif not all(job.deferred and (job.starts or now) - now >= LONG_WAIT_SECONDS for job in queued):
        return finding
    command = jobs.show_command(oldest)
    advice = phrases.lead_in("That is a long wait. See what holds them back", command)
    return replace(finding, state=State.WARNING, advice=advice, command=command)


def _held(case: Case) -> Finding | None:
    held = case.useful("held")
    if not held or case.left_out(case.useful("held", "queued")):
        return None
    if releasable := [job for job in held if job.releasable]:
        advice, command = "Release them", jobs.release_command(releasable)
    else:
        advice, command = (
            "They cannot start as they are. See why, then change or cancel them",
            jobs.show_command(held[0]),
        )
    where = f"held in {jobs.system(held)}"
    news = f"{jobs.workers(held, 'is', 'are')} {where}{jobs.reasons(held)}"
    return replace(case.revised(f"{jobs.workers(held, 'is', 'are')} {where}", news, advice, command), cause=Cause.HELD)


def _factory_too_small(case: Case) -> Finding | None:
    batch = case.evidence.batch
    factory = factories.undersized(case.fits, batch) if case.is_stuck else None
    if factory is None:
        return None
    lacking = Resources.most(fit.size for fit in case.fits).over(factories.offers(factory))
    size = factories.offers(factory).only(lacking).spelled()
    brief = case.finding.brief if case.has_workers else "its factory's workers are too small"
    cure = _cure_for(factory, case)
    return replace(case.revised(brief, f"Its factory starts workers with {size}", *cure), resources=lacking)


def _factory_starting(case: Case) -> Finding | None:
    batch, now = case.evidence.batch, case.evidence.at
    patience = min(case.evidence.grace, _FACTORY_START_SECONDS) if batch.cluster and case.is_stuck else 0
    young = [one for one in batch.factories if one.started and max(now - one.started, 0) < patience]
    if not any(factories.is_sure_to_serve(one, case) for one in young):
        return None
    found = case.revised("its factory has just started", "Its factory has just started", "Wait for its workers")
    return replace(found, state=State.PENDING)


def _cure_for(factory: LocalFactory, case: Case) -> tuple[str, str | None]:
    """A second factory would take the old size from a file, and keep its minimum alive when the others have left."""
    batch = case.evidence.batch
    if not case.evidence.tasks.running:
        return factories.restart(factory, case.fits, batch.cluster)
    others = (case.evidence.manager.workers.connected or 0) + batch.count("queued")
    if factory.config_file or others >= _MOST_KEPT_WORKERS:
        more = supply(case.fits, case.evidence)
        return f"To lose no running task, leave it running and {more.fitting}", more.command
    return factories.second(factory, case.fits, batch.cluster, others)


def _too_small(case: Case) -> Finding | None:
    coming = case.jobs("queued", "held")
    left_out = case.left_out(coming)
    if not coming or not left_out or not case.is_stuck:
        return None
    need = Resources.most(fit.size for fit in left_out)
    room = Resources.most(case.rooms(coming))
    lacking = need.over(room)
    news = f"{jobs.workers(coming, 'is', 'are')} on the way in {jobs.system(coming)}, but too small for "
    news += phrases.tasks(phrases.count(left_out), left_out[0].category if len(left_out) == 1 else None)
    if lacking:
        news += f": {room.only(lacking).spelled()} against {need.only(lacking).spelled()}"
    more = supply(left_out, case.evidence)
    found = case.revised("queued workers are too small", news, more.fitting.capitalize(), more.command)
    return phrases.about(left_out, replace(found, resources=found.resources or lacking))


def _other_engine(case: Case) -> Finding | None:
    engine, facts = case.evidence.manager.engine, case.evidence.manager.engine_facts
    live = [job for job in case.evidence.batch.jobs if job.state != "ended"]
    strangers = [job for job in live if engine not in (None, job.destination.engine)]
    if not strangers or case.has_workers:
        return None
    news = f"In {jobs.system(strangers)}, {jobs.workers(strangers, 'is', 'are')} {facts.other_name}'s"
    more = supply(case.fits, case.evidence)
    advice = f"Cancel those, and {more.action} for {facts.name}"
    found = case.revised(f"its workers are {facts.other_name}'s", f"{news}, and cannot join it", advice, more.command)
    return replace(found, cause=Cause.PROTOCOL)


_EXPLANATIONS: tuple[Callable[[Case], Finding | None], ...] = (
    _not_connecting,
    _dying,
    _starting,
    _queued,
    _held,
    _factory_too_small,
    _factory_starting,
    _too_small,
    _other_engine,
)
"""The first that has something to say is right."""
