"""One manager's entry in the ledger: its observations are merged into a `Run`, which is judged and then announced."""

from msgspec.structs import replace

from wqtop.diagnosis.verdict import Verdict, concerns_every_task, judge
from wqtop.ledger import trend
from wqtop.ledger.events import Announced, events
from wqtop.ledger.progress import outcome_of, progress_of
from wqtop.ledger.snapshot import CategoryStatus, Event, Status
from wqtop.model import Depth, Finding, Resources, Source, State, TaskCounts, Value
from wqtop.model.lists import by_category
from wqtop.run.observations import Observations
from wqtop.run.run import Run


class Entry(Value, frozen=True):
    """What is shown of a manager, and what its next verdict and events depend on."""

    status: Status
    verdict: Verdict
    announced: Announced
    samples: trend.Samples

    @property
    def observed(self) -> Observations:
        return self.status.run.observed


def judged(run: Run, before: Entry | None, now: float, watched_since: float) -> tuple[Entry, list[Event]]:
    """The entry for a run as it is now, and the events since the entry `before`."""
    same_run = before if before and before.observed.history.first_seen == run.history.first_seen else None
    verdict = judge(run, same_run.verdict if same_run else None)

    samples = before.samples if before else trend.Samples()
    own = samples.own
    if run.depth is not Depth.NOTHING:
        succeeded_before = same_run.status.tasks.succeeded if same_run else None
        new = 0 if succeeded_before is None else (run.tasks.succeeded or 0) - succeeded_before
        own = trend.extended(own, run.history.at, run.tasks, run.manager.workers.connected, new)
    samples = trend.Samples(own, trend.of_slices(run.log, samples.logged))
    status = _status(run, verdict, samples)

    announced = before.announced if before else Announced()
    if run.is_loading:
        return Entry(status, verdict, announced, samples), []  # what is read now happened long ago
    saw_onset = any(onset.witnessed for onset in verdict.onsets.values())
    announced, happened = events(announced, before.status if before else None, status, now, watched_since, saw_onset)
    return Entry(status, verdict, announced, samples), happened


def _status(run: Run, verdict: Verdict, samples: trend.Samples) -> Status:
    whole_run = trend.of_log(run.log, samples.logged, run.clock) if run.log else ()
    recent = trend.for_rates(samples.own, whole_run)
    this_run = whole_run or tuple(one for one in samples.own if one.at >= run.history.first_seen)
    is_moving = verdict.state < State.PENDING and (run.trouble is None or run.source is Source.LOG)
    return Status(
        key=run.key,
        name=run.name,
        run=run,
        state=verdict.state,
        findings=verdict.findings,
        since=verdict.since,
        tasks=_stopped(run.tasks, run.ending.left) if run.ending else run.tasks,
        categories=_categories(run, verdict.findings),
        trend=whole_run or samples.own,
        per_minute=None if run.ending else trend.per_minute(recent),
        progress=progress_of(run, this_run if is_moving else ()),
        outcome=outcome_of(run),
    )


def _stopped(tasks: TaskCounts, left: int) -> TaskCounts:
    """The counts after the end: nothing runs, and all that was left waits."""
    return replace(tasks, waiting=left, running=tasks.running and 0) if left else tasks


def _categories(run: Run, findings: tuple[Finding, ...]) -> tuple[CategoryStatus, ...]:
    """Each category's share of the verdict, the worst first."""
    waiting = by_category(run.waiting)
    given = {group.category: group.size for group in run.running_tasks}
    worst = {name: finding for finding in reversed(findings) for name in finding.categories}
    general = next((one for one in findings if concerns_every_task(one) and not one.categories), None)
    rows = []
    for category in run.categories:
        name, tasks, groups = category.name, category.tasks, waiting.get(category.name, [])
        finding = general if general and tasks.unfinished else worst.get(name)
        # What its waiting tasks ask for or, if none waits, what it declares and its running tasks were given.
        needs = Resources.most([group.size for group in groups] or [category.request, given.get(name, Resources())])
        if run.ending or not groups:
            fits = None
        elif groups[0].ruled_out is None:
            fits = 0 if groups[0].lacking else category.workers_able or None
        else:
            fits = min(len(group.if_empty) for group in groups)
        rows.append(
            CategoryStatus(
                name=name,
                state=max(State.IDLE if run.ending else State.of(tasks), finding.state if finding else State.IDLE),
                tasks=_stopped(tasks, tasks.unfinished) if run.ending else tasks,
                needs=needs if any(needs) or any(group.key for group in groups) else None,
                library=any(group.library for group in groups),
                fits=fits,
                finding=finding,
            )
        )
    return tuple(sorted(rows, key=lambda row: (-row.state, -(row.tasks.waiting or 0), row.name)))
